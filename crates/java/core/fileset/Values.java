package fileset;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.Arrays;

/**
 * Typed values by their places, counted from 0: a {@link Row}'s columns, or a {@link Column}'s rows.
 *
 * <p>A getter of a primitive gives nothing of meaning for a null, so ask {@link #isNull} first.
 */
public abstract class Values {
    Values() {}

    public abstract int size();

    public abstract boolean isNull(int at);

    /** The array in which text, as UTF-8, and bytes lie. Do not change it. */
    public abstract byte[] bytes();

    /** Where a value starts in {@link #bytes}; or for a list or a map, in the column's children. */
    public abstract int start(int at);

    /** How far it goes on there. */
    public abstract int length(int at);

    abstract Type typeAt(int at);

    /** The one long of a value. */
    abstract long word(int at);

    /** Half of a wide decimal: 0 for the low. */
    abstract long half(int at, int half);

    /** An integer, a date's days, a time's ticks, or the digits of a decimal that has up to 18. */
    public final long getLong(int at) {
        if (!typeAt(at).isLong) {
            throw typeAt(at).isNot("a long");
        }
        return word(at);
    }

    public final boolean getBoolean(int at) {
        return getLong(at) != 0;
    }

    public final double getDouble(int at) {
        if (!typeAt(at).isDouble) {
            throw typeAt(at).isNot("a float");
        }
        return Double.longBitsToDouble(word(at));
    }

    /** A decimal or an integer. */
    public final BigDecimal getDecimal(int at) {
        Type type = typeAt(at);
        if (isNull(at)) {
            return null;
        }
        if (!type.isWide) {
            return BigDecimal.valueOf(getLong(at), type.scale());
        }
        byte[] digits = ByteBuffer.allocate(16).putLong(half(at, 1)).putLong(half(at, 0)).array();
        return new BigDecimal(new BigInteger(digits), type.scale());
    }

    public final String getText(int at) {
        return hasBytes(at) ? new String(bytes(), start(at), length(at), UTF_8) : null;
    }

    public final byte[] getBytes(int at) {
        return hasBytes(at) ? Arrays.copyOfRange(bytes(), start(at), start(at) + length(at)) : null;
    }

    private boolean hasBytes(int at) {
        if (isNull(at)) {
            return false;
        }
        if (!typeAt(at).isBytes) {
            throw typeAt(at).isNot("text or bytes");
        }
        return true;
    }

    /** Any value, boxed. Every integer is a Long, and times are those of {@code java.time}. */
    public Object get(int at) {
        if (isNull(at)) {
            return null;
        }
        switch (typeAt(at).kind()) {
            case BOOLEAN:
                return getBoolean(at);
            case FLOAT32:
                return (float) getDouble(at);
            case FLOAT64:
                return getDouble(at);
            case DECIMAL:
                return getDecimal(at);
            case TEXT:
            case OTHER:
                return getText(at);
            case BYTES:
                return getBytes(at);
            case DATE:
                return LocalDate.ofEpochDay(getLong(at));
            case TIME:
                // A database's 24:00 is the nearest time that Java has.
                return span(at).toDays() > 0 ? LocalTime.MAX : LocalTime.MIDNIGHT.plus(span(at));
            case TIMESTAMP:
                return LocalDateTime.ofInstant(Instant.EPOCH.plus(span(at)), ZoneOffset.UTC);
            case INSTANT:
                return Instant.EPOCH.plus(span(at));
            case DURATION:
                return span(at);
            default:
                return getLong(at);
        }
    }

    private Duration span(int at) {
        long ticks = getLong(at);
        long perSecond = typeAt(at).ticksPerSecond();
        long nanos = Math.floorMod(ticks, perSecond) * (1_000_000_000 / perSecond);
        return Duration.ofSeconds(Math.floorDiv(ticks, perSecond), nanos);
    }

    @Override
    public final String toString() {
        Object[] all = new Object[size()];
        Arrays.setAll(all, this::get);
        return Arrays.deepToString(all);
    }
}
