package fileset;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.sql.Types;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Date;
import java.util.GregorianCalendar;
import java.util.List;
import java.util.TimeZone;

/** A statement's parameters and its rows, on their way between the library and a driver. */
final class JdbcValues {
    /** {@code host.rs} has these in the same order, and says what each is for. */
    private enum Getter {
        BOOLEAN(Type.INT64),
        LONG(Type.INT64),
        DATE(Type.INT64),
        TIMESTAMP(Type.INT64),
        INSTANT(Type.INT64),
        BY_CALENDAR(Type.INT64),
        FLOAT(Type.FLOAT64),
        DOUBLE(Type.FLOAT64),
        DECIMAL(Type.TEXT),
        TEXT(Type.TEXT),
        BYTES(Type.BYTES);

        final Type type;

        Getter(Type type) {
            this.type = type;
        }
    }

    private static final long MICROS_PER_SECOND = 1_000_000;

    private final int[] positions;
    private final Getter[] getters;
    private final Batch rows;
    private final GregorianCalendar utc = new GregorianCalendar(TimeZone.getTimeZone("UTC"));

    /** Takes the position and the getter of each column. */
    JdbcValues(Parcel.Reader request) {
        positions = new int[request.count()];
        getters = new Getter[positions.length];
        List<Field> fields = new ArrayList<>();
        for (int at = 0; at < positions.length; at++) {
            positions[at] = request.count() + 1;
            getters[at] = Getter.values()[request.count()];
            fields.add(new Field("", getters[at].type));
        }
        rows = new Batch(fields);
        utc.setGregorianChange(new Date(Long.MIN_VALUE));
    }

    static void bind(PreparedStatement statement, int number, Parcel.Reader request) throws SQLException {
        switch (request.count()) {
            case 'Z':
                statement.setBoolean(number, request.flag());
                break;
            case 'J':
                statement.setLong(number, request.number());
                break;
            case 'd':
                statement.setObject(number, LocalDate.ofEpochDay(request.number()));
                break;
            case 't':
                statement.setObject(number, moment(request.number()).toLocalDateTime());
                break;
            case 'i':
                statement.setObject(number, moment(request.number()));
                break;
            case 'D':
                statement.setDouble(number, Double.longBitsToDouble(request.number()));
                break;
            case 'N':
                statement.setBigDecimal(number, new BigDecimal(request.text()));
                break;
            case 'W':
                statement.setNString(number, request.text());
                break;
            case 'U':
                statement.setObject(number, request.text(), Types.OTHER);
                break;
            case 'B':
                statement.setBytes(number, request.array(byte[].class));
                break;
            default:
                statement.setString(number, request.text());
        }
    }

    private static OffsetDateTime moment(long micros) {
        return Instant.ofEpochSecond(micros / MICROS_PER_SECOND, micros % MICROS_PER_SECOND * 1000).atOffset(ZoneOffset.UTC);
    }

    /** PostgreSQL's driver gives the furthest of Java's times for infinity. */
    private static long micros(int year, long seconds, int nanos) {
        return Math.abs(year) == LocalDate.MAX.getYear()
                ? Integer.signum(year) * Long.MAX_VALUE
                : Math.addExact(Math.multiplyExact(seconds, MICROS_PER_SECOND), nanos / 1000);
    }

    void addRow(ResultSet row) throws SQLException {
        for (int at = 0; at < positions.length; at++) {
            Object value = get(row, positions[at], getters[at]);
            Column column = rows.column(at);
            if (value == null || row.wasNull()) {
                column.addNull();
            } else if (value instanceof Long) {
                column.addLong((Long) value);
            } else if (value instanceof Double) {
                column.addDouble((Double) value);
            } else if (value instanceof byte[]) {
                column.addBytes((byte[]) value, 0, ((byte[]) value).length);
            } else {
                column.addText((String) value);
            }
        }
    }

    private Object get(ResultSet row, int position, Getter getter) throws SQLException {
        switch (getter) {
            case BOOLEAN:
                return row.getBoolean(position) ? 1L : 0L;
            case LONG:
                return row.getLong(position);
            case DATE:
                LocalDate date = row.getObject(position, LocalDate.class);
                return date == null ? null : (Object) Math.max(-Integer.MAX_VALUE, Math.min(date.toEpochDay(), Integer.MAX_VALUE));
            case TIMESTAMP:
                LocalDateTime local = row.getObject(position, LocalDateTime.class);
                return local == null ? null : (Object) micros(local.getYear(), local.toEpochSecond(ZoneOffset.UTC), local.getNano());
            case INSTANT:
                OffsetDateTime zoned = row.getObject(position, OffsetDateTime.class);
                return zoned == null ? null : (Object) micros(zoned.getYear(), zoned.toEpochSecond(), zoned.getNano());
            case BY_CALENDAR:
                Timestamp stamp = row.getTimestamp(position, utc);
                return stamp == null ? null : (Object) micros(0, Math.floorDiv(stamp.getTime(), 1000L), stamp.getNanos());
            case FLOAT:
                return (double) row.getFloat(position);
            case DOUBLE:
                return row.getDouble(position);
            case DECIMAL:
                return digits(row.getObject(position));
            case BYTES:
                return row.getBytes(position);
            default:
                return row.getString(position);
        }
    }

    /** PostgreSQL's NaN is no BigDecimal, and MySQL's bits come as bytes or as a boolean. */
    private static String digits(Object number) {
        if (number instanceof BigDecimal) {
            return ((BigDecimal) number).toPlainString();
        } else if (number instanceof byte[]) {
            return new BigInteger(1, (byte[]) number).toString();
        } else if (number instanceof Boolean) {
            return (Boolean) number ? "1" : "0";
        }
        return number == null ? null : number.toString();
    }

    /** Of the text and bytes so far. */
    long bytes() {
        long bytes = 0;
        for (int at = 0; at < getters.length; at++) {
            bytes += getters[at].type.isBytes ? rows.column(at).start(rows.size()) : 0;
        }
        return bytes;
    }

    void clear() {
        rows.clear();
    }

    void put(Parcel reply) {
        Type.putFields(reply, rows.fields());
        for (int at = 0; at < getters.length; at++) {
            rows.column(at).put(reply);
        }
    }
}
