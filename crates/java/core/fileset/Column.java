package fileset;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The values of one column, in plain arrays: it needs no closing, and outlives what it came from.
 * {@code columns.rs} is the other end.
 */
public final class Column extends Values {
    private static final int FIRST_ROOM = 16;

    private final Type type;
    private final Column[] children;
    private int size;
    /** Null until there is one. It may be shorter than the column. */
    private boolean[] nulls;

    private long[] longs;
    /** Where each value starts in the bytes or the children, and where the last ends. */
    private int[] offsets;

    private byte[] bytes;

    public Column(Type type) {
        this.type = type;
        children = type.children().stream().map(child -> new Column(child.type())).toArray(Column[]::new);
        longs = hasLongs() ? new long[FIRST_ROOM] : null;
        offsets = hasOffsets() ? new int[FIRST_ROOM] : null;
        bytes = type.isBytes ? new byte[FIRST_ROOM] : null;
    }

    Column(Type type, Parcel.Reader in) {
        this.type = type;
        size = in.count();
        nulls = in.array(boolean[].class);
        longs = hasLongs() ? in.array(long[].class) : null;
        offsets = hasOffsets() ? in.array(int[].class) : null;
        bytes = type.isBytes ? in.array(byte[].class) : null;
        children = new Column[type.children().size()];
        Arrays.setAll(children, at -> new Column(type.children().get(at).type(), in));
    }

    void put(Parcel out) {
        out.putNumber(size).put(nulls == null || nulls.length >= size ? nulls : Arrays.copyOf(nulls, size), size);
        if (longs != null) {
            out.put(longs, type.isWide ? 2 * size : size);
        }
        if (offsets != null) {
            out.put(offsets, size + 1);
        }
        if (bytes != null) {
            out.put(bytes, offsets[size]);
        }
        for (Column child : children) {
            child.put(out);
        }
    }

    private boolean hasLongs() {
        return type.isLong || type.isDouble || type.isWide;
    }

    private boolean hasOffsets() {
        return type.isBytes || type.kind() == Type.Kind.LIST || type.kind() == Type.Kind.MAP;
    }

    long[] toLongs() {
        return Arrays.copyOf(longs, size);
    }

    public Type type() {
        return type;
    }

    /** A list's elements, a map's keys or values, or a struct's field. */
    public Column child(int at) {
        return children[at];
    }

    public boolean hasNulls() {
        return nulls != null;
    }

    @Override
    public int size() {
        return size;
    }

    @Override
    public boolean isNull(int row) {
        return nulls != null && row < nulls.length && nulls[row];
    }

    @Override
    public byte[] bytes() {
        return bytes;
    }

    @Override
    public int start(int row) {
        return offsets[row];
    }

    @Override
    public int length(int row) {
        return offsets[row + 1] - offsets[row];
    }

    @Override
    Type typeAt(int row) {
        return type;
    }

    @Override
    long word(int row) {
        return longs[row];
    }

    @Override
    long half(int row, int half) {
        return longs[2 * row + half];
    }

    /** A list is a List, and a map or a struct is a Map. */
    @Override
    public Object get(int row) {
        if (isNull(row) || !type.isNested()) {
            return super.get(row);
        }
        Map<Object, Object> entries = new LinkedHashMap<>();
        if (offsets == null) {
            for (int at = 0; at < children.length; at++) {
                entries.put(type.children().get(at).name(), children[at].get(row));
            }
            return entries;
        }
        List<Object> elements = new ArrayList<>();
        for (int at = offsets[row]; at < offsets[row + 1]; at++) {
            if (children.length == 1) {
                elements.add(children[0].get(at));
            } else {
                entries.put(children[0].get(at), children[1].get(at));
            }
        }
        return children.length == 1 ? elements : entries;
    }

    /** Removes every value, and keeps the room. */
    public void clear() {
        size = 0;
        nulls = null;
        for (Column child : children) {
            child.clear();
        }
    }

    private static int roomFor(int needed) {
        return (int) Math.max(needed, Math.min(2L * needed, Integer.MAX_VALUE - 8));
    }

    private void addWord(long word) {
        if (size == longs.length) {
            longs = Arrays.copyOf(longs, roomFor(size + 1));
        }
        longs[size++] = word;
    }

    private void addHalves(long low, long high) {
        if (2 * size == longs.length) {
            longs = Arrays.copyOf(longs, 2 * roomFor(size + 1));
        }
        longs[2 * size] = low;
        longs[2 * size++ + 1] = high;
    }

    private void addEnd(int end) {
        if (size + 1 == offsets.length) {
            offsets = Arrays.copyOf(offsets, roomFor(size + 2));
        }
        offsets[++size] = end;
    }

    public void addNull() {
        if (nulls == null || size >= nulls.length) {
            nulls = Arrays.copyOf(nulls == null ? new boolean[0] : nulls, roomFor(size + 1));
        }
        nulls[size] = true;
        if (type.isWide) {
            addHalves(0, 0);
        } else if (longs != null) {
            addWord(0);
        } else if (offsets != null) {
            addEnd(offsets[size]);
        } else {
            size++;
            for (Column child : children) {
                child.addNull();
            }
        }
    }

    /** An integer, a date's days, a time's ticks, or a decimal's digits. */
    public void addLong(long value) {
        if (type.isLong) {
            addWord(value);
        } else if (type.isWide) {
            addHalves(value, value >> 63);
        } else {
            throw type.isNot("a long");
        }
    }

    public void addBoolean(boolean value) {
        addLong(value ? 1 : 0);
    }

    public void addDouble(double value) {
        if (!type.isDouble) {
            throw type.isNot("a float");
        }
        addWord(Double.doubleToRawLongBits(value));
    }

    /** Fails if the value would have to be rounded. Here and in {@link #addText}, null adds a null. */
    public void addDecimal(BigDecimal value) {
        if (type.kind() != Type.Kind.DECIMAL) {
            throw type.isNot("a decimal");
        }
        if (value == null) {
            addNull();
            return;
        }
        BigDecimal least = value.scale() == type.scale() ? value : value.stripTrailingZeros();
        long wholeDigits = value.signum() == 0 ? 0 : (long) least.precision() - least.scale();
        if (least.scale() > type.scale() || wholeDigits > type.precision() - type.scale()) {
            throw new Lookup.Failure(Lookup.Failure.BAD_VALUE, value + " does not fit the type " + type);
        }
        BigInteger digits = least.setScale(type.scale()).unscaledValue();
        if (type.isWide) {
            addHalves(digits.longValue(), digits.shiftRight(Long.SIZE).longValue());
        } else {
            addWord(digits.longValue());
        }
    }

    public void addText(String value) {
        if (value == null) {
            addNull();
        } else {
            byte[] encoded = Parcel.utf8(value);
            addBytes(encoded, 0, encoded.length);
        }
    }

    /** Bytes, or text as UTF-8. */
    public void addBytes(byte[] source, int from, int length) {
        int at = addRoom(length);
        System.arraycopy(source, from, bytes, at, length);
    }

    /** Adds text or bytes for the caller to fill in, and returns their start in {@link #bytes}. */
    public int addRoom(int length) {
        if (!type.isBytes) {
            throw type.isNot("text or bytes");
        }
        int start = offsets[size];
        int end = Math.addExact(start, length);
        if (end > bytes.length) {
            bytes = Arrays.copyOf(bytes, roomFor(end));
        }
        addEnd(end);
        return start;
    }

    /** Adds a list, a map or a struct, of what has been added to the children since the last. */
    public void addNested() {
        if (!type.isNested()) {
            throw type.isNot("a list, a map or a struct");
        }
        if (offsets == null) {
            size++;
        } else {
            addEnd(children[0].size);
        }
    }
}
