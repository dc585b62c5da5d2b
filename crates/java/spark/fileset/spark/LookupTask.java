package fileset.spark;

import fileset.Batch;
import fileset.Column;
import fileset.Found;
import fileset.Probe;
import fileset.Type;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** One task's lookups. Only the keys leave Spark's memory. */
final class LookupTask {
    private final PlannedLookup lookup;
    private final Metrics metrics;
    private final Probe probe;
    private final Batch keys;

    LookupTask(PlannedLookup lookup, Metrics metrics) {
        this.lookup = lookup;
        this.metrics = metrics;
        probe = lookup.bind();
        keys = new Batch(lookup.keys());
    }

    private Found lookUp() {
        Found found = probe.run(keys);
        keys.clear();
        metrics.add(found);
        return found;
    }

    /** The added columns, after room for so many others. */
    private ColumnVector[] vectors(Found found, int room) {
        ColumnVector[] vectors = new ColumnVector[room + lookup.stored().size()];
        for (int place = 0; room + place < vectors.length; place++) {
            vectors[room + place] = new FoundVector(lookup.addedType(place), found.column(place));
        }
        return vectors;
    }

    /** The input's columns pass through with no copy. */
    Iterator<ColumnarBatch> enrich(Iterator<ColumnarBatch> batches, int[] keyPlaces, int[] keptPlaces) {
        return new Iterator<>() {
            @Override
            public boolean hasNext() {
                return batches.hasNext();
            }

            @Override
            public ColumnarBatch next() {
                ColumnarBatch input = batches.next();
                for (int part = 0; part < keyPlaces.length; part++) {
                    addAll(keys.column(part), input, keyPlaces[part]);
                }
                Found found = lookUp();
                ColumnVector[] vectors = vectors(found, keptPlaces.length);
                for (int place = 0; place < keptPlaces.length; place++) {
                    ColumnVector kept = input.column(keptPlaces[place]);
                    vectors[place] = found.isOneForOne() ? kept : new TakenVector(kept, found);
                }
                return new ColumnarBatch(vectors, found.size());
            }
        };
    }

    private static void addAll(Column column, ColumnarBatch input, int place) {
        ColumnVector vector = input.column(place);
        boolean isPlain = column.type().kind() == Type.Kind.INT64 && !vector.hasNull();
        for (int row = 0; row < input.numRows(); row++) {
            if (isPlain) {
                column.addLong(vector.getLong(row));
            } else {
                Types.add(column, input.getRow(row), place);
            }
        }
    }

    /** {@code toOutput} reads an input row that the added columns follow. */
    Iterator<InternalRow> enrich(RowBatches input, UnsafeProjection toKeys, UnsafeProjection toOutput) {
        return new Iterator<>() {
            private final JoinedRow joined = new JoinedRow();
            private ColumnarBatch added = new ColumnarBatch(new ColumnVector[0]);
            private Found found;
            private int next;

            @Override
            public boolean hasNext() {
                while (next == added.numRows() && input.advance()) {
                    int parts = lookup.keys().size();
                    for (int row = 0; row < input.size(); row++) {
                        InternalRow key = toKeys.apply(input.get(row));
                        for (int part = 0; part < parts; part++) {
                            Types.add(keys.column(part), key, part);
                        }
                    }
                    found = lookUp();
                    added = new ColumnarBatch(vectors(found, 0), found.size());
                    next = 0;
                }
                return next < added.numRows();
            }

            @Override
            public InternalRow next() {
                if (!hasNext()) {
                    throw new NoSuchElementException();
                }
                return toOutput.apply(joined.apply(input.get(found.inputRow(next)), added.getRow(next++)));
            }
        };
    }
}
