package fileset;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.temporal.TemporalAccessor;
import java.util.UUID;

/**
 * The buffer through which one row's request and answer cross, so that the library makes no call to
 * the JVM. {@code rows.rs} is the other end, and gives the layout. For one thread at a time.
 */
final class Exchange {
    /** The bits of a request's form. */
    static final int TEXTS = 0;

    static final int TYPED = 1;
    static final int HISTORY = 2;
    private static final byte AGAIN = 4;

    private static final int FIRST_BYTES = 1024;

    /** The library's half, or 0 once it is freed. */
    private long rows;

    private ByteBuffer buffer;
    private long address;
    private int end;
    private int answerBytes;

    Exchange(long cursor) {
        allocate(FIRST_BYTES);
        rows = Native.openRows(cursor);
    }

    void close() {
        Native.closeRows(rows);
        rows = 0;
    }

    void checkOpen() {
        if (rows == 0) {
            throw new IllegalStateException("the lookup is closed");
        }
    }

    private void allocate(int bytes) {
        buffer = ByteBuffer.allocateDirect(bytes).order(ByteOrder.LITTLE_ENDIAN);
        address = Native.address(buffer);
    }

    /** Starts a request for a key of this many values. A point, or a null, must follow them. */
    void begin(int form, int values) {
        buffer.put(0, (byte) form).putInt(1, values + 1);
        end = 1 + Integer.BYTES;
    }

    /** Adds a value's tag and room for the rest, and returns where that is. */
    private int add(char tag, int bytes) {
        int start = end;
        end = Math.addExact(start + 1, bytes);
        if (end > buffer.capacity()) {
            ByteBuffer smaller = buffer;
            allocate(Math.max(end, 2 * end));
            ((Buffer) smaller).limit(start).position(0);
            buffer.put(smaller);
        }
        buffer.put(start, (byte) tag);
        return start + 1;
    }

    private void addWord(char tag, long word) {
        int at = add(tag, Long.BYTES);
        buffer.putLong(at, word);
    }

    private void addBytes(char tag, byte[] bytes) {
        int at = add(tag, Integer.BYTES + bytes.length);
        ((Buffer) buffer.putInt(at, bytes.length)).position(at + Integer.BYTES);
        buffer.put(bytes);
    }

    void addLong(long value) {
        addWord('J', value);
    }

    void addText(String text) {
        if (text == null) {
            add('0', 0);
            return;
        }
        int start = end;
        int length = text.length();
        int at = add('T', Integer.BYTES + length);
        buffer.putInt(at, length);
        // Most keys are short and ASCII, and need no array.
        for (int place = 0; place < length; place++) {
            char unit = text.charAt(place);
            if (unit >= 0x80) {
                end = start;
                addBytes('T', Parcel.utf8(text));
                return;
            }
            buffer.put(at + Integer.BYTES + place, (byte) unit);
        }
    }

    void addValue(Object value) {
        if (value == null || value instanceof String) {
            addText((String) value);
        } else if (value instanceof Long || value instanceof Integer || value instanceof Short || value instanceof Byte) {
            addLong(((Number) value).longValue());
        } else if (value instanceof Double) {
            addWord('D', Double.doubleToRawLongBits((Double) value));
        } else if (value instanceof Boolean) {
            addWord('Z', (Boolean) value ? 1 : 0);
        } else if (value instanceof byte[]) {
            addBytes('B', (byte[]) value);
        } else {
            addText(spelled(value));
        }
    }

    private static String spelled(Object value) {
        if (value instanceof BigDecimal) {
            return ((BigDecimal) value).toPlainString();
        } else if (value instanceof LocalTime) {
            return DateTimeFormatter.ISO_LOCAL_TIME.format((LocalTime) value);
        } else if (value instanceof LocalDateTime) {
            return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format((LocalDateTime) value);
        } else if (value instanceof OffsetDateTime || value instanceof ZonedDateTime) {
            // Against dates, a time counts as its day in its own zone.
            return DateTimeFormatter.ISO_OFFSET_DATE_TIME.format((TemporalAccessor) value);
        } else if (value instanceof LocalDate
                || value instanceof Instant
                || value instanceof BigInteger
                || value instanceof Float
                || value instanceof UUID
                || value instanceof Character
                || value instanceof CharSequence) {
            return value.toString();
        }
        throw new IllegalArgumentException("a " + value.getClass().getName() + " cannot be a key's value");
    }

    /** Sends the request, and returns the number of matches. */
    int send() {
        checkOpen();
        answerBytes = Native.get(rows, address, buffer.capacity());
        if (answerBytes > buffer.capacity()) {
            allocate(Math.max(answerBytes, 2 * answerBytes));
            buffer.put(0, AGAIN);
            Native.get(rows, address, buffer.capacity());
        }
        int count = buffer.getInt(0);
        if (count < 0) {
            throw new Lookup.Failure(-count, new String(cells(), UTF_8));
        }
        return count;
    }

    /** A copy of the matches' cells. */
    byte[] cells() {
        byte[] cells = new byte[answerBytes - Integer.BYTES];
        ((Buffer) buffer).position(Integer.BYTES);
        buffer.get(cells);
        return cells;
    }
}
