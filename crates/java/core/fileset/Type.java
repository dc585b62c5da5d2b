package fileset;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Collectors;

/** The type of a column. A stored type that is not among these arrives as the nearest that holds it. */
public final class Type implements Serializable {
    /** {@code types.rs} has these in the same order. */
    public enum Kind {
        /** Every value is null. */
        NULL,
        BOOLEAN,
        INT8,
        INT16,
        INT32,
        INT64,
        FLOAT32,
        FLOAT64,
        DECIMAL,
        TEXT,
        BYTES,
        /** Days since 1970. */
        DATE,
        /** Ticks since midnight. */
        TIME,
        /** Ticks since 1970, on a clock with no zone. */
        TIMESTAMP,
        /** Ticks since 1970 in UTC. */
        INSTANT,
        /** Ticks. */
        DURATION,
        LIST,
        MAP,
        STRUCT,
        /** Intervals and unions, which arrive as text. */
        OTHER
    }

    private static final long serialVersionUID = 1;
    private static final int MOST_DIGITS = 38;
    /** A decimal of more digits takes two longs. */
    private static final int LONG_DIGITS = 18;

    public static final Type NULL = new Type(Kind.NULL, 0, 0);
    public static final Type BOOLEAN = new Type(Kind.BOOLEAN, 0, 0);
    public static final Type INT8 = new Type(Kind.INT8, 0, 0);
    public static final Type INT16 = new Type(Kind.INT16, 0, 0);
    public static final Type INT32 = new Type(Kind.INT32, 0, 0);
    public static final Type INT64 = new Type(Kind.INT64, 0, 0);
    public static final Type FLOAT32 = new Type(Kind.FLOAT32, 0, 0);
    public static final Type FLOAT64 = new Type(Kind.FLOAT64, 0, 0);
    public static final Type TEXT = new Type(Kind.TEXT, 0, 0);
    public static final Type BYTES = new Type(Kind.BYTES, 0, 0);
    public static final Type DATE = new Type(Kind.DATE, 0, 0);

    private final Kind kind;
    private final int precision;
    private final int scale;
    private final Field[] children;

    /** How a value is held: as one long, as the bits of a double, as two longs, or as bytes. */
    final boolean isLong;

    final boolean isDouble;
    final boolean isWide;
    final boolean isBytes;

    private Type(Kind kind, int precision, int scale, Field... children) {
        this.kind = kind;
        this.precision = precision;
        this.scale = scale;
        this.children = children;
        isDouble = kind == Kind.FLOAT32 || kind == Kind.FLOAT64;
        isWide = precision > LONG_DIGITS;
        isBytes = kind == Kind.TEXT || kind == Kind.BYTES || kind == Kind.OTHER;
        isLong = !(isDouble || isWide || isBytes || isNested() || kind == Kind.NULL);
    }

    public static Type decimal(int precision, int scale) {
        if (precision < 1 || precision > MOST_DIGITS || scale < 0 || scale > precision) {
            throw new IllegalArgumentException("there is no decimal(" + precision + ", " + scale + ")");
        }
        return new Type(Kind.DECIMAL, precision, scale);
    }

    /** A tick has this many places of a second: 0, 3, 6 or 9. So too for the next three. */
    public static Type time(int digits) {
        return ticking(Kind.TIME, digits);
    }

    public static Type timestamp(int digits) {
        return ticking(Kind.TIMESTAMP, digits);
    }

    public static Type instant(int digits) {
        return ticking(Kind.INSTANT, digits);
    }

    public static Type duration(int digits) {
        return ticking(Kind.DURATION, digits);
    }

    private static Type ticking(Kind kind, int digits) {
        if (digits < 0 || digits > 9 || digits % 3 != 0) {
            throw new IllegalArgumentException("a tick has 0, 3, 6 or 9 places, not " + digits);
        }
        return new Type(kind, 0, digits);
    }

    public static Type list(Type element) {
        return new Type(Kind.LIST, 0, 0, new Field("element", element));
    }

    public static Type map(Type key, Type value) {
        return new Type(Kind.MAP, 0, 0, new Field("key", key), new Field("value", value));
    }

    public static Type struct(List<Field> fields) {
        return new Type(Kind.STRUCT, 0, 0, fields.toArray(new Field[0]));
    }

    public Kind kind() {
        return kind;
    }

    /** Of a decimal. */
    public int precision() {
        return precision;
    }

    /** The places of a decimal, or of a tick. */
    public int scale() {
        return scale;
    }

    /** A list's element, a map's key and value, or a struct's fields. */
    public List<Field> children() {
        return Collections.unmodifiableList(Arrays.asList(children));
    }

    public boolean isNested() {
        return kind == Kind.LIST || kind == Kind.MAP || kind == Kind.STRUCT;
    }

    /** Of a time, a timestamp, an instant or a duration. */
    public long ticksPerSecond() {
        return scale == 0 ? 1 : scale == 3 ? 1_000 : scale == 6 ? 1_000_000 : 1_000_000_000;
    }

    IllegalStateException isNot(String wanted) {
        return new IllegalStateException("a value of type " + this + " is not " + wanted);
    }

    static void put(Parcel out, Type type) {
        out.putNumber(type.kind.ordinal()).putNumber(type.precision).putNumber(type.scale);
        out.putList(type.children(), (same, child) -> put(same.putText(child.name()), child.type()));
    }

    static Type take(Parcel.Reader in) {
        Kind kind = Kind.values()[in.count()];
        int precision = in.count();
        int scale = in.count();
        return new Type(kind, precision, scale, in.list(same -> new Field(same.text(), take(same))).toArray(new Field[0]));
    }

    static Parcel putFields(Parcel out, List<Field> fields) {
        put(out, struct(fields));
        return out;
    }

    static List<Field> takeFields(Parcel.Reader in) {
        return take(in).children();
    }

    @Override
    public boolean equals(Object other) {
        if (!(other instanceof Type)) {
            return false;
        }
        Type that = (Type) other;
        return kind == that.kind
                && precision == that.precision
                && scale == that.scale
                && Arrays.equals(children, that.children);
    }

    @Override
    public int hashCode() {
        return Objects.hash(kind.ordinal(), precision, scale, Arrays.hashCode(children));
    }

    @Override
    public String toString() {
        String name = kind.name().toLowerCase(Locale.ROOT);
        switch (kind) {
            case DECIMAL:
                return name + "(" + precision + ", " + scale + ")";
            case TIME:
            case TIMESTAMP:
            case INSTANT:
            case DURATION:
                return name + "(" + scale + ")";
            default:
                return !isNested() ? name
                        : children().stream().map(Field::toString).collect(Collectors.joining(", ", name + "<", ">"));
        }
    }
}
