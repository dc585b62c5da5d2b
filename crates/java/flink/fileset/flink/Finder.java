package fileset.flink;

import fileset.Batch;
import fileset.Field;
import fileset.Found;
import fileset.Json;
import fileset.Lookup;
import fileset.Probe;
import fileset.Row;
import fileset.Stage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.UnaryOperator;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.FunctionContext;

/** A {@link Join} that one task has opened. For one thread at a time. */
final class Finder implements AutoCloseable {
    private final Join join;
    private final KeyType[] keyTypes;
    private final List<UnaryOperator<Object>> conforming = new ArrayList<>();
    private final Counter hits;
    private final Counter databaseHits;
    private final Counter misses;
    /** For each column of a match, null where it repeats the join's value; and its place in the answer. */
    private final Readers.Reader[] readers;

    private final int[] places;

    /** Either this, or the next three. */
    private Lookup lookup;

    private Stage stage;
    private Probe probe;
    private Batch batch;
    private long reloadedNanos = System.nanoTime();

    Finder(Join join, FunctionContext context) {
        this.join = join;
        MetricGroup metrics = context.getMetricGroup().addGroup("fileset");
        hits = metrics.counter("hits");
        databaseHits = metrics.counter("databaseHits");
        misses = metrics.counter("misses");
        keyTypes = Arrays.stream(join.inputs()).mapToObj(join::keyType).toArray(KeyType[]::new);
        Arrays.stream(join.keys()).forEach(column -> conforming.add(KeyType.conforming(join.columns().getTypeAt(column))));
        readers = new Readers.Reader[join.sources().length];
        places = new int[readers.length];
        try {
            pair(join.isDirect() ? openLookup() : openStage());
        } catch (RuntimeException failure) {
            close();
            throw failure;
        }
    }

    private List<Field> openLookup() {
        lookup = Lookup.open(join.options().path(), Json.of(Map.of("select", join.options().flags().get("select"))));
        return lookup.fields();
    }

    private List<Field> openStage() {
        List<Field> inputs = new ArrayList<>();
        for (int key : join.inputs()) {
            inputs.add(new Field(join.keyName(key), join.keyType(key).type()));
        }
        stage = Stage.open(join.options().path(), join.options().json());
        probe = stage.bind(inputs);
        batch = new Batch(inputs);
        return probe.added();
    }

    /** The fileset may have been built again since the job was planned, so its types are checked again. */
    private void pair(List<Field> added) {
        List<String> names = added.stream().map(Field::name).toList();
        for (int column = 0; column < readers.length; column++) {
            String source = join.sources()[column];
            if (source != null) {
                places[column] = Declaration.find(names, source);
                if (places[column] < 0) {
                    throw new ValidationException("the lookup no longer adds the column `" + source + "`");
                }
                readers[column] = Readers.of(source, added.get(places[column]).type(), join.columns().getTypeAt(column));
            }
        }
    }

    /** The values that a join gives, or null if one is null, so that nothing can match. Any thread may call it. */
    Object[] valuesOf(RowData keys) {
        Object[] values = new Object[join.keys().length];
        for (int key = 0; key < values.length; key++) {
            Object value = ((GenericRowData) keys).getField(key);
            values[key] = value == null ? null : conforming.get(key).apply(value);
            if (values[key] == null) {
                return null;
            }
        }
        return values;
    }

    /** To look for a new generation takes longer than many lookups, so it goes by the clock. */
    private void reloadIfDue() {
        if (join.options().reloadEvery() != null && System.nanoTime() - reloadedNanos >= join.options().reloadEvery().toNanos()) {
            if (lookup != null) {
                lookup.reload();
            } else {
                stage.reload();
            }
            reloadedNanos = System.nanoTime();
        }
    }

    Collection<RowData> find(Object[] values) {
        if (lookup == null) {
            return findAll(List.<Object[]>of(values)).get(0);
        }
        reloadIfDue();
        Object[] key = new Object[keyTypes.length - (join.hasPoint() ? 1 : 0)];
        for (int part = 0; part < key.length; part++) {
            key[part] = boxed(values, part);
        }
        List<Row> rows = lookup.rowsAt(join.hasPoint() ? boxed(values, key.length) : null, key);
        (rows.isEmpty() ? misses : hits).inc();
        List<RowData> matches = new ArrayList<>(rows.size());
        for (Row row : rows) {
            GenericRowData match = new GenericRowData(readers.length);
            for (int column = 0; column < readers.length; column++) {
                match.setField(column, readers[column] == null ? null : readers[column].read(row, places[column]));
            }
            addIfJoined(match, values, matches);
        }
        return matches;
    }

    private Object boxed(Object[] values, int input) {
        return keyTypes[input].boxer().apply(values[join.inputs()[input]]);
    }

    /** The matches of each row. The misses go to any database together. */
    List<List<RowData>> findAll(List<Object[]> rows) {
        reloadIfDue();
        batch.clear();
        List<List<RowData>> matches = new ArrayList<>(rows.size());
        for (Object[] values : rows) {
            for (int input = 0; input < keyTypes.length; input++) {
                keyTypes[input].writer().accept(batch.column(input), values[join.inputs()[input]]);
            }
            matches.add(new ArrayList<>(1));
        }
        Found found = probe.run(batch);
        hits.inc(found.hits());
        databaseHits.inc(found.databaseHits());
        misses.inc(found.misses());
        for (int row = 0; row < found.size(); row++) {
            GenericRowData match = new GenericRowData(readers.length);
            for (int column = 0; column < readers.length; column++) {
                match.setField(column, readers[column] == null ? null : readers[column].read(found.column(places[column]), row));
            }
            addIfJoined(match, rows.get(found.inputRow(row)), matches.get(found.inputRow(row)));
        }
        return matches;
    }

    /** Flink leaves every equality of the join to the table, even one on a column that the lookup adds. */
    private void addIfJoined(GenericRowData match, Object[] values, List<RowData> matches) {
        for (int key = 0; key < values.length; key++) {
            int column = join.keys()[key];
            if (readers[column] == null) {
                match.setField(column, values[key]);
            } else if (!Objects.deepEquals(match.getField(column), values[key])) {
                return;
            }
        }
        matches.add(match);
    }

    @Override
    public void close() {
        if (lookup != null) {
            lookup.close();
        }
        if (stage != null) {
            stage.close();
        }
    }
}
