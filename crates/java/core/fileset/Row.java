package fileset;

/** One match of a {@link Lookup}. It never changes, and outlives the lookup. */
public final class Row extends Values {
    private final Type[] types;
    private final byte[] cells;
    /** Of each value, which follows its length. */
    private final int[] starts;

    /** Reads the cells that begin at {@code from}. */
    Row(Type[] types, byte[] cells, int from) {
        this.types = types;
        this.cells = cells;
        starts = new int[types.length + 1];
        starts[0] = from + Integer.BYTES;
        for (int column = 0; column < types.length; column++) {
            starts[column + 1] = starts[column] + length(column) + Integer.BYTES;
        }
    }

    /** Where the next row begins. */
    int end() {
        return starts[types.length] - Integer.BYTES;
    }

    static int intAt(byte[] bytes, int at) {
        return bytes[at] & 0xff | (bytes[at + 1] & 0xff) << 8 | (bytes[at + 2] & 0xff) << 16 | bytes[at + 3] << 24;
    }

    @Override
    public int size() {
        return types.length;
    }

    @Override
    public boolean isNull(int column) {
        return cells[starts[column] - 1] < 0;
    }

    @Override
    public byte[] bytes() {
        return cells;
    }

    @Override
    public int start(int column) {
        return starts[column];
    }

    @Override
    public int length(int column) {
        return Math.max(0, intAt(cells, starts[column] - Integer.BYTES));
    }

    @Override
    Type typeAt(int column) {
        return types[column];
    }

    @Override
    long word(int column) {
        return isNull(column) ? 0 : half(column, 0);
    }

    @Override
    long half(int column, int half) {
        int at = starts[column] + half * Long.BYTES;
        return intAt(cells, at) & 0xffffffffL | (long) intAt(cells, at + Integer.BYTES) << 32;
    }
}
