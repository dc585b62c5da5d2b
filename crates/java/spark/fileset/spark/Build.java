package fileset.spark;

import fileset.Batch;
import fileset.BuildPlan;
import fileset.Field;
import fileset.Json;
import fileset.Load;
import fileset.Lookup;
import fileset.SharedBuild;
import fileset.Type;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;

/**
 * A build: executors write hash ranges on a shared path, and only the driver publishes.
 *
 * <p>Rows are shuffled in blocks, which spares Spark its work for each record. In a block, a row's
 * place in the source and its size come before it.
 */
record Build(byte[] plan, StructType schema, int[] keyPlaces) implements Serializable {
    private static final int SAMPLE_ROWS = 16_384;
    private static final int PARTITIONS_PER_CORE = 2;
    private static final int MOST_PARTITIONS = 256;
    private static final int HEADER_BYTES = 2 * Long.BYTES;

    /** A place in the source has the row in these bits, and its Spark partition above them. */
    private static final int ROW_BITS = 33;

    static String run(Dataset<?> rows, String path, Map<String, ?> given) {
        if (rows.isStreaming()) {
            throw Options.usage("a stream has no end to build at; build or update in foreachBatch");
        }
        Map<String, Object> options = Options.forTasks(given);
        int partitions = partitions(options.remove("partitions"), rows);
        Batch sample = new Batch(Types.fields(rows.schema()));
        for (InternalRow row : rows.limit(SAMPLE_ROWS).queryExecution().executedPlan().executeCollect()) {
            add(sample, row);
        }
        try (SharedBuild shared = SharedBuild.begin(sample, "Spark", Options.anchored(path), partitions, Json.of(options))) {
            // A new plan, since one that has run would give what it had read then.
            JavaRDD<InternalRow> source = rows.toDF().queryExecution().toRdd().toJavaRDD();
            Build build = new Build(shared.plan(), rows.schema(), keyPlaces(shared.plan(), sample.fields()));
            return shared.publish(build.writePartitions(source));
        }
    }

    private static int partitions(Object given, Dataset<?> rows) {
        if (given == null) {
            int cores = rows.sparkSession().sparkContext().defaultParallelism();
            return Math.min(PARTITIONS_PER_CORE * cores, MOST_PARTITIONS);
        }
        if (!given.toString().matches("[1-9][0-9]{0,8}")) {
            throw Options.usage("partitions must be a whole number, and at least 1");
        }
        return Math.min(Integer.parseInt(given.toString()), MOST_PARTITIONS);
    }

    /** The columns that routing reads: those that it cannot do without, in any case of their names. */
    private static int[] keyPlaces(byte[] plan, List<Field> fields) {
        try (BuildPlan router = new BuildPlan(plan)) {
            int[] places = IntStream.range(0, fields.size())
                    .filter(place -> !routes(router, fields.stream()
                            .filter(it -> !it.name().strip().equalsIgnoreCase(fields.get(place).name().strip()))
                            .toList()))
                    .toArray();
            // Ranges with no key need none, but a batch has its size from its columns.
            return places.length > 0 ? places : new int[] {0};
        }
    }

    private static boolean routes(BuildPlan router, List<Field> fields) {
        try {
            router.partitionOf(new Batch(fields));
            return true;
        } catch (Lookup.Failure lacking) {
            return false;
        }
    }

    private static void add(Batch batch, InternalRow row) {
        for (int place = 0; place < row.numFields(); place++) {
            Types.add(batch.column(place), row, place);
        }
    }

    /** The receipts. Spark takes one attempt's for each partition. */
    private List<String> writePartitions(JavaRDD<InternalRow> source) {
        try (BuildPlan own = new BuildPlan(plan)) {
            return source.mapPartitionsToPair(this::route)
                    .partitionBy(new HashPartitioner(own.partitions()))
                    .values()
                    .mapPartitions(blocks -> List.of(write(blocks)).iterator())
                    .collect();
        } catch (Exception failure) {
            for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
                if (cause instanceof Lookup.Failure own) {
                    throw inSourceTerms(own);
                }
            }
            throw failure;
        }
    }

    private static Lookup.Failure inSourceTerms(Lookup.Failure failure) {
        // A place among shuffled rows means nothing to the caller.
        String message = failure.getMessage().replaceFirst("^the source, row \\d+", "the source");
        message = Pattern.compile("the row numbered (\\d+)").matcher(message).replaceAll(numbered -> {
            long place = Long.parseLong(numbered.group(1));
            return "row " + (place % (1L << ROW_BITS) + 1) + " of Spark partition " + (place >> ROW_BITS);
        });
        return new Lookup.Failure(failure.status, message);
    }

    private Iterator<Tuple2<Integer, byte[]>> route(Iterator<InternalRow> rows) {
        BuildPlan router = new BuildPlan(plan);
        TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> router.close());
        RowBatches input = new RowBatches(rows, Arrays.stream(schema.fields()).map(StructField::dataType).toList());
        Batch keys = new Batch(Arrays.stream(keyPlaces).mapToObj(Types.fields(schema)::get).toList());
        return new Iterator<>() {
            private Iterator<Tuple2<Integer, byte[]>> blocks = Collections.emptyIterator();
            private long place = (long) TaskContext.getPartitionId() << ROW_BITS;

            @Override
            public boolean hasNext() {
                if (!blocks.hasNext() && input.advance()) {
                    keys.clear();
                    for (int part = 0; part < keyPlaces.length; part++) {
                        for (int row = 0; row < input.size(); row++) {
                            Types.add(keys.column(part), input.get(row), keyPlaces[part]);
                        }
                    }
                    blocks = split(input, place, router.partitionOf(keys), router.partitions()).iterator();
                    place += input.size();
                }
                return blocks.hasNext();
            }

            @Override
            public Tuple2<Integer, byte[]> next() {
                hasNext();
                return blocks.next();
            }
        };
    }

    private static List<Tuple2<Integer, byte[]>> split(RowBatches input, long first, int[] partitionOf, int partitions) {
        int[] sizes = new int[partitions];
        for (int row = 0; row < input.size(); row++) {
            sizes[partitionOf[row]] += HEADER_BYTES + input.get(row).getSizeInBytes();
        }
        byte[][] blocks = Arrays.stream(sizes).mapToObj(byte[]::new).toArray(byte[][]::new);
        int[] filled = new int[partitions];
        for (int row = 0; row < input.size(); row++) {
            UnsafeRow values = input.get(row);
            byte[] block = blocks[partitionOf[row]];
            long at = (long) Platform.BYTE_ARRAY_OFFSET + filled[partitionOf[row]];
            Platform.putLong(block, at, first + row);
            Platform.putLong(block, at + Long.BYTES, values.getSizeInBytes());
            values.writeToMemory(block, at + HEADER_BYTES);
            filled[partitionOf[row]] += HEADER_BYTES + values.getSizeInBytes();
        }
        List<Tuple2<Integer, byte[]>> numbered = new ArrayList<>();
        for (int partition = 0; partition < partitions; partition++) {
            if (sizes[partition] > 0) {
                numbered.add(new Tuple2<>(partition, blocks[partition]));
            }
        }
        return numbered;
    }

    /** Each attempt writes a file of its own name, which counts only once its receipt is published. */
    private String write(Iterator<byte[]> blocks) {
        List<Field> fields = new ArrayList<>(Types.fields(schema));
        fields.add(new Field("_fileset_order", Type.INT64));
        Batch batch = new Batch(fields);
        UnsafeRow row = new UnsafeRow(schema.size());
        try (BuildPlan own = new BuildPlan(plan);
                Load load = own.write(TaskContext.getPartitionId(), fields)) {
            long heldBytes = 0;
            while (blocks.hasNext()) {
                byte[] block = blocks.next();
                long end = (long) Platform.BYTE_ARRAY_OFFSET + block.length;
                for (long at = Platform.BYTE_ARRAY_OFFSET; at < end; at += HEADER_BYTES + row.getSizeInBytes()) {
                    row.pointTo(block, at + HEADER_BYTES, (int) Platform.getLong(block, at + Long.BYTES));
                    add(batch, row);
                    batch.column(row.numFields()).addLong(Platform.getLong(block, at));
                }
                heldBytes += block.length;
                if (batch.size() >= RowBatches.MOST_ROWS || heldBytes >= RowBatches.MOST_BYTES || !blocks.hasNext()) {
                    load.add(batch);
                    batch.clear();
                    heldBytes = 0;
                }
            }
            return load.finish();
        }
    }
}
