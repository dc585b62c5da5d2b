package fileset;

import java.util.Arrays;
import java.util.List;

/** The columns that a {@link Probe} adds to a batch, and the input row of each of their rows. */
public final class Found {
    private final long hits;
    private final long databaseHits;
    private final long misses;
    private final long skipped;
    private final int size;
    /** Null if each is the row's own number. */
    private final int[] inputRows;

    private final Column[] columns;

    Found(List<Field> fields, Parcel.Reader in) {
        hits = in.number();
        databaseHits = in.number();
        misses = in.number();
        skipped = in.number();
        size = in.count();
        inputRows = in.array(int[].class);
        columns = new Column[fields.size()];
        Arrays.setAll(columns, at -> new Column(fields.get(at).type(), in));
    }

    public int size() {
        return size;
    }

    public Column column(int at) {
        return columns[at];
    }

    /** These never decrease. Several matches repeat a row, and one that is dropped leaves a gap. */
    public int inputRow(int row) {
        return inputRows == null ? row : inputRows[row];
    }

    /** Whether every input row gave exactly one row. */
    public boolean isOneForOne() {
        return inputRows == null;
    }

    /** The input rows that a fileset answered. Like the other counts, it sums over a job's lookups. */
    public long hits() {
        return hits;
    }

    public long databaseHits() {
        return databaseHits;
    }

    /** Null keys count too. */
    public long misses() {
        return misses;
    }

    /** The input rows that failed a {@code when} test. */
    public long skipped() {
        return skipped;
    }
}
