package fileset.flink;

import fileset.Column;
import fileset.Type;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalTime;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/**
 * How Flink's values of one type become keys. None is null.
 *
 * @param writer adds one to a column
 * @param boxer gives it as {@link fileset.Lookup#row} takes it
 */
record KeyType(Type type, BiConsumer<Column, Object> writer, UnaryOperator<Object> boxer) {
    private static final long NANOS_PER_MILLI = 1_000_000;

    static KeyType of(String name, LogicalType declared) {
        return switch (declared.getTypeRoot()) {
            case BOOLEAN -> new KeyType(Type.BOOLEAN, (out, it) -> out.addBoolean((Boolean) it), it -> it);
            case TINYINT, SMALLINT, INTEGER, BIGINT -> whole(Type.INT64, it -> it);
            case FLOAT -> floating(Type.FLOAT32);
            case DOUBLE -> floating(Type.FLOAT64);
            case DECIMAL -> new KeyType(
                    Type.decimal(((DecimalType) declared).getPrecision(), ((DecimalType) declared).getScale()),
                    (out, it) -> out.addDecimal(((DecimalData) it).toBigDecimal()),
                    it -> ((DecimalData) it).toBigDecimal());
            case CHAR, VARCHAR -> new KeyType(Type.TEXT, (out, it) -> add(out, ((StringData) it).toBytes()), Object::toString);
            case BINARY, VARBINARY -> new KeyType(Type.BYTES, (out, it) -> add(out, (byte[]) it), it -> it);
            case DATE -> whole(Type.DATE, it -> LocalDate.ofEpochDay((Integer) it));
            case TIME_WITHOUT_TIME_ZONE -> whole(Type.time(3), it -> LocalTime.ofNanoOfDay((Integer) it * NANOS_PER_MILLI));
            case TIMESTAMP_WITHOUT_TIME_ZONE -> moment(Type.timestamp(digits(declared)), it -> ((TimestampData) it).toLocalDateTime());
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> moment(Type.instant(digits(declared)), it -> ((TimestampData) it).toInstant());
            default -> throw new ValidationException("the lookup reads `" + name + "`, and no key is of the type " + declared);
        };
    }

    /** Flink passes a constant in the literal's own type, which may not be the column's. */
    static UnaryOperator<Object> conforming(LogicalType declared) {
        return switch (declared.getTypeRoot()) {
            case TINYINT -> it -> ((Number) it).byteValue();
            case SMALLINT -> it -> ((Number) it).shortValue();
            case INTEGER -> it -> ((Number) it).intValue();
            case BIGINT -> it -> it instanceof Long ? it : (Object) ((Number) it).longValue();
            case DECIMAL -> it -> {
                BigDecimal value = ((DecimalData) it).toBigDecimal();
                DecimalType type = (DecimalType) declared;
                DecimalData same = DecimalData.fromBigDecimal(value, type.getPrecision(), type.getScale());
                return same != null && same.toBigDecimal().compareTo(value) == 0 ? same : null;
            };
            default -> it -> it;
        };
    }

    private static int digits(LogicalType timestamp) {
        return (LogicalTypeChecks.getPrecision(timestamp) + 2) / 3 * 3;
    }

    private static void add(Column out, byte[] bytes) {
        out.addBytes(bytes, 0, bytes.length);
    }

    private static KeyType whole(Type type, UnaryOperator<Object> boxer) {
        return new KeyType(type, (out, it) -> out.addLong(((Number) it).longValue()), boxer);
    }

    private static KeyType floating(Type type) {
        return new KeyType(type, (out, it) -> out.addDouble(((Number) it).doubleValue()), it -> it);
    }

    private static KeyType moment(Type type, UnaryOperator<Object> boxer) {
        long perSecond = type.ticksPerSecond();
        BiConsumer<Column, Object> writer = (out, it) -> {
            TimestampData moment = (TimestampData) it;
            long nanos = Math.floorMod(moment.getMillisecond(), 1000) * NANOS_PER_MILLI + moment.getNanoOfMillisecond();
            long whole = Math.multiplyExact(Math.floorDiv(moment.getMillisecond(), 1000), perSecond);
            out.addLong(Math.addExact(whole, nanos / (1000 * NANOS_PER_MILLI / perSecond)));
        };
        return new KeyType(type, writer, boxer);
    }
}
