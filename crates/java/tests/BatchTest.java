import fileset.Batch;
import fileset.BuildPlan;
import fileset.Column;
import fileset.Description;
import fileset.Field;
import fileset.Filesets;
import fileset.Found;
import fileset.Load;
import fileset.Lookup;
import fileset.Probe;
import fileset.SharedBuild;
import fileset.Stage;
import fileset.Type;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;

/** Batches, in lookups and in builds. */
public final class BatchTest {
    private static final Field ID = new Field("id", Type.INT64);
    private static final String BY_ID = Check.json("{'key': 'id'}");
    private static final List<Type> FLAT = List.of(
            Type.BOOLEAN, Type.INT8, Type.INT16, Type.INT32, Type.INT64, Type.FLOAT32, Type.FLOAT64, Type.TEXT, Type.BYTES,
            Type.decimal(18, 3), Type.decimal(38, 10), Type.DATE, Type.time(0), Type.time(9), Type.timestamp(3),
            Type.instant(6), Type.duration(6));

    static Batch ids(long... ids) {
        Batch batch = new Batch(List.of(ID));
        Arrays.stream(ids).forEach(batch.column(0)::addLong);
        return batch;
    }

    private static void addRandom(Column column, Random random, boolean mayBeNull) {
        Type type = column.type();
        if (type.kind() == Type.Kind.NULL || mayBeNull && random.nextInt(5) == 0) {
            column.addNull();
            return;
        }
        switch (type.kind()) {
            case BOOLEAN -> column.addBoolean(random.nextBoolean());
            case INT8 -> column.addLong((byte) random.nextInt());
            case INT16, DATE -> column.addLong((short) random.nextInt());
            case INT32 -> column.addLong(random.nextInt());
            case INT64, DURATION -> column.addLong(random.nextLong());
            case FLOAT32 -> column.addDouble(random.nextFloat());
            case FLOAT64 -> column.addDouble(random.nextGaussian());
            case TEXT -> column.addText("é🍰\0a".repeat(random.nextInt(20)));
            case BYTES -> column.addBytes(new byte[] {-1, 0, (byte) random.nextInt()}, 0, random.nextInt(4));
            case DECIMAL -> {
                BigInteger digits = new BigInteger(130, random).mod(BigInteger.TEN.pow(type.precision()));
                column.addDecimal(new BigDecimal(random.nextBoolean() ? digits : digits.negate(), type.scale()));
            }
            case TIME -> column.addLong(random.nextLong(86_400 * type.ticksPerSecond()));
            case TIMESTAMP, INSTANT -> column.addLong(random.nextLong() >> 20);
            default -> {
                for (int left = type.kind() == Type.Kind.STRUCT ? 1 : random.nextInt(4); left > 0; left--) {
                    for (int child = 0; child < type.children().size(); child++) {
                        addRandom(column.child(child), random, type.kind() != Type.Kind.MAP || child > 0);
                    }
                }
                column.addNested();
            }
        }
    }

    /** Bytes within lists and maps would compare by their addresses. */
    private static String show(Object value) {
        return value instanceof byte[] bytes ? Arrays.toString(bytes) : String.valueOf(value);
    }

    public static void everyTypeComesBackAsItWentIn() {
        List<Type> types = new ArrayList<>(FLAT);
        Type pair = Type.struct(List.of(new Field("a", Type.decimal(20, 0)), new Field("b", Type.list(Type.TEXT))));
        types.addAll(List.of(Type.list(Type.INT32), Type.map(Type.TEXT, Type.FLOAT64), pair, Type.list(pair)));
        List<Field> fields = new ArrayList<>(List.of(ID));
        types.forEach(type -> fields.add(new Field("c" + fields.size(), type)));
        Batch rows = new Batch(fields);
        Random random = new Random(7);
        for (int id = 0; id < 500; id++) {
            rows.column(0).addLong(id);
            IntStream.range(1, fields.size()).forEach(column -> addRandom(rows.column(column), random, true));
        }
        try (Load load = Filesets.build(fields, "types.fs", BY_ID)) {
            load.add(rows);
            Check.require(load.finish().contains("\"rows\":500"), "the report");
        }
        Check.equal(fields, Filesets.describe("types.fs").columns());
        long[] keys = random.longs(2000, 0, 600).toArray();
        try (Stage stage = Stage.open("types.fs", null); Lookup lookup = Lookup.open("types.fs", null)) {
            Found found = stage.bind(List.of(ID)).run(ids(keys));
            Check.require(found.isOneForOne(), "one for one");
            Check.equal(Arrays.stream(keys).filter(key -> key < 500).count(), found.hits());
            for (int row = 0; row < keys.length; row++) {
                fileset.Row single = lookup.row(keys[row]);
                for (int column = 0; column < types.size(); column++) {
                    String wanted = show(keys[row] < 500 ? rows.column(column + 1).get((int) keys[row]) : null);
                    Check.equal(wanted, show(found.column(column).get(row)));
                    if (single != null && column < FLAT.size()) {
                        Check.equal(wanted, show(single.get(column)));
                    }
                }
            }
        }
    }

    public static void matchesSayWhichRowTheyAnswer() {
        Check.build("many.fs", "{'key': 'id:int', 'on_duplicate': 'all'}", "id,v\n1,a\n2,b\n1,c\n");
        try (Stage stage = Stage.open("many.fs", Check.json("{'on': 'ID', 'on_miss': 'drop'}"))) {
            Check.equal(List.of("id"), stage.inputs(List.of("x", "id", "v")));
            Check.require(stage.dropsRows() && stage.repeatsRows() && !stage.failsOnMiss(), "its traits");
            Probe probe = stage.bind(List.of(ID));
            Found found = probe.run(ids(9, 1, 2));
            Check.equal("[a, c, b]", found.column(0).toString());
            Check.equal(List.of(1, 1, 2), IntStream.range(0, 3).mapToObj(found::inputRow).toList());
            Check.equal(List.of(2L, 1L), List.of(found.hits(), found.misses()));
            Check.equal(0, probe.run(ids()).size() + probe.run(ids(9)).size());
        }
    }

    public static void aConversionLosesNothingOrFails() {
        Check.build("as.fs", "{'key': 'id:int', 'type': 'n:int,at:timestamp'}",
                "id,n,at\n1,5,2024-01-01 00:00:01\n2,300,2024-01-01 00:00:00\n3,1,2024-01-01 00:00:00.000001\n");
        try (Stage stage = Stage.open("as.fs", null)) {
            Probe narrow = stage.bind(List.of(ID)).as(List.of(Type.INT8, Type.timestamp(3)));
            Check.equal(1_704_067_201_000L, narrow.run(ids(1)).column(1).getLong(0));
            Check.equal(101, Check.thrown(Lookup.Failure.class, "300", () -> narrow.run(ids(2))).status);
            Check.thrown(Lookup.Failure.class, "\"at\"", () -> narrow.run(ids(3)));
            Check.equal("[300, null]", narrow.as(List.of(Type.TEXT, Type.TEXT)).run(ids(2, 9)).column(0).toString());
        }
    }

    public static void aMalformedBatchIsRefused() {
        Check.build("bad.fs", "{'key': 'id'}", "id,v\n1,a\n");
        try (Stage stage = Stage.open("bad.fs", null)) {
            Batch texts = new Batch(List.of(new Field("id", Type.TEXT)));
            texts.column(0).addBytes(new byte[] {-1}, 0, 1);
            Check.thrown(Lookup.Failure.class, "UTF8", () -> stage.bind(texts.fields()).run(texts));
            Check.thrown(IllegalArgumentException.class, "has the columns", () -> stage.bind(texts.fields()).run(ids(1)));
            Batch bytes = new Batch(List.of(new Field("id", Type.INT8)));
            bytes.column(0).addLong(300);
            Check.thrown(Lookup.Failure.class, "300", () -> stage.bind(bytes.fields()).run(bytes));
            Batch uneven = new Batch(List.of(ID, new Field("x", Type.TEXT)));
            uneven.column(0).addLong(1);
            Check.thrown(IllegalArgumentException.class, "differ in size", () -> stage.bind(uneven.fields()).run(uneven));
            Check.thrown(Lookup.Failure.class, "1.005", () -> new Column(Type.decimal(5, 2)).addDecimal(new BigDecimal("1.005")));
        }
    }

    public static void anotherThreadMayCloseAStage() throws InterruptedException {
        Check.build("stage.fs", "{'key': 'id:int'}", "id,v\n1,a\n");
        for (int round = 0; round < 50; round++) {
            Stage stage = Stage.open("stage.fs", null);
            Probe probe = stage.bind(List.of(ID));
            CountDownLatch started = new CountDownLatch(1);
            CompletableFuture<Void> user = CompletableFuture.runAsync(() -> {
                while (true) {
                    started.countDown();
                    Check.equal("[a, null]", probe.run(ids(1, 2)).column(0).toString());
                }
            });
            started.await();
            stage.close();
            Check.thrown(IllegalStateException.class, "closed", user::join);
        }
    }

    private static String load(Load load, long... ids) {
        try (load) {
            load.add(ids(ids));
            return load.finish();
        }
    }

    public static void aLoadPublishesOnlyWhenItFinishes() {
        List<Field> fields = List.of(ID);
        load(Filesets.build(fields, "load.fs", BY_ID), 1, 2);
        Description first = Filesets.describe("load.fs");
        Check.equal(List.of("id"), first.key());
        Load abandoned = Filesets.build(fields, "load.fs", BY_ID);
        abandoned.add(ids(3));
        abandoned.close();
        Check.thrown(IllegalStateException.class, "closed", abandoned::finish);
        Check.equal(100, Check.thrown(Lookup.Failure.class, "7", () -> load(Filesets.build(fields, "load.fs", BY_ID), 7, 7)).status);
        Check.equal(first.identity(), Filesets.describe("load.fs").identity());

        load(Filesets.update(fields, "load.fs", null), 3);
        load(Filesets.delete(fields, "load.fs", null), 1);
        Filesets.compact("load.fs", null);
        Filesets.verify("load.fs", null);
        try (Lookup lookup = Lookup.open("load.fs", null)) {
            Check.equal(List.of(0, 1, 1), IntStream.of(1, 2, 3).mapToObj(id -> lookup.rows(id).size()).toList());
        }
        Check.equal(null, Filesets.describe(Check.write("plain.csv", "id\n")));
    }

    public static void workersShareABuild() {
        List<Field> numbered = List.of(ID, new Field("order", Type.INT64));
        long[] all = IntStream.range(0, 3000).asLongStream().toArray();
        try (SharedBuild build = SharedBuild.begin(ids(1, 2), "a test", "shared.fs", 3, BY_ID);
                BuildPlan plan = new BuildPlan(build.plan())) {
            int[] partitions = plan.partitionOf(ids(all));
            List<String> receipts = new ArrayList<>();
            for (int partition = 0; partition < plan.partitions(); partition++) {
                Batch rows = new Batch(numbered);
                for (int id = 0; id < all.length; id++) {
                    if (partitions[id] == partition) {
                        rows.column(0).addLong(id);
                        rows.column(1).addLong(id);
                    }
                }
                try (Load load = plan.write(partition, numbered)) {
                    load.add(rows);
                    receipts.add(load.finish());
                }
            }
            build.publish(receipts);
        }
        try (Stage stage = Stage.open("shared.fs", null)) {
            Check.equal(3000L, stage.bind(List.of(ID)).run(ids(all)).hits());
        }
    }
}
