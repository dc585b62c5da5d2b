package fileset.spark;

import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.unsafe.Platform;

/** Holds rows a batch at a time. They are copied, since Spark writes each over the one before. */
final class RowBatches {
    static final int MOST_ROWS = 8192;
    static final int MOST_BYTES = 4 << 20;

    private final Iterator<InternalRow> rows;
    private final DataType[] types;
    private final UnsafeRow current;
    private final int[] starts = new int[MOST_ROWS + 1];
    private byte[] bytes = new byte[1 << 16];
    private UnsafeProjection toUnsafe;
    private int size;

    RowBatches(Iterator<InternalRow> rows, List<DataType> types) {
        this.rows = rows;
        this.types = types.toArray(DataType[]::new);
        current = new UnsafeRow(types.size());
    }

    /** Moves to the next batch, unless the rows have ended. */
    boolean advance() {
        for (size = 0; size < MOST_ROWS && starts[size] < MOST_BYTES && rows.hasNext(); size++) {
            UnsafeRow row = unsafe(rows.next());
            int end = Math.addExact(starts[size], row.getSizeInBytes());
            if (end > bytes.length) {
                bytes = Arrays.copyOf(bytes, Math.max(end, 2 * starts[size]));
            }
            row.writeToMemory(bytes, (long) Platform.BYTE_ARRAY_OFFSET + starts[size]);
            starts[size + 1] = end;
        }
        return size > 0;
    }

    private UnsafeRow unsafe(InternalRow row) {
        if (row instanceof UnsafeRow already) {
            return already;
        }
        if (toUnsafe == null) {
            toUnsafe = UnsafeProjection.create(types);
        }
        return toUnsafe.apply(row);
    }

    int size() {
        return size;
    }

    /** Good until the next call. */
    UnsafeRow get(int row) {
        current.pointTo(bytes, (long) Platform.BYTE_ARRAY_OFFSET + starts[row], starts[row + 1] - starts[row]);
        return current;
    }
}
