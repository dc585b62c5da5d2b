package fileset.flink;

import fileset.Column;
import fileset.Field;
import fileset.Lookup;
import fileset.Type;
import fileset.Values;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericArrayData;
import org.apache.flink.table.data.GenericMapData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Stored values as Flink's. A declared type fits if it holds every value of the stored one. */
final class Readers {
    interface Reader {
        Object read(Values values, int at);
    }

    private static final long NANOS_PER_MILLI = 1_000_000;

    private Readers() {}

    static Reader of(String name, Type stored, LogicalType declared) {
        Reader present = stored.kind() == Type.Kind.NULL ? (values, at) -> null : ofPresent(name, stored, declared);
        if (present == null) {
            String hint = stored.equals(Type.TEXT) ? ", or give it a type when you build the fileset" : "";
            throw new ValidationException("the column `" + name + "` is declared " + declared + ", which does not fit the stored "
                    + stored + "; declare it " + sql(stored) + hint);
        }
        boolean isNullable = declared.isNullable();
        return (values, at) -> {
            if (!values.isNull(at)) {
                return present.read(values, at);
            }
            if (isNullable) {
                return null;
            }
            throw unfit(name, "is declared NOT NULL, and holds a null");
        };
    }

    private static Lookup.Failure unfit(String name, String problem) {
        return new Lookup.Failure(Lookup.Failure.BAD_VALUE, "the column `" + name + "` " + problem);
    }

    /** The digits before the point; or more than any type has, if it is no exact number. */
    private static int wholeDigits(Type type) {
        return switch (type.kind()) {
            case INT8 -> 3;
            case INT16 -> 5;
            case INT32 -> 10;
            case INT64 -> 19;
            case DECIMAL -> type.precision() - type.scale();
            default -> Integer.MAX_VALUE;
        };
    }

    private static boolean fitsInteger(Type stored, Type declared) {
        // A decimal of as many digits may be beyond the integer's range.
        int spare = stored.kind() == Type.Kind.DECIMAL ? 1 : 0;
        return stored.scale() == 0 && wholeDigits(stored) <= wholeDigits(declared) - spare;
    }

    /** Null if the type does not fit. */
    private static Reader ofPresent(String name, Type stored, LogicalType declared) {
        Type.Kind kind = stored.kind();
        return switch (declared.getTypeRoot()) {
            case BOOLEAN -> kind == Type.Kind.BOOLEAN ? Values::getBoolean : null;
            case TINYINT -> fitsInteger(stored, Type.INT8) ? (values, at) -> (byte) values.getLong(at) : null;
            case SMALLINT -> fitsInteger(stored, Type.INT16) ? (values, at) -> (short) values.getLong(at) : null;
            case INTEGER -> fitsInteger(stored, Type.INT32) ? (values, at) -> (int) values.getLong(at) : null;
            case BIGINT -> fitsInteger(stored, Type.INT64) ? Values::getLong : null;
            case FLOAT -> kind == Type.Kind.FLOAT32 ? (values, at) -> (float) values.getDouble(at) : null;
            case DOUBLE -> switch (kind) {
                case FLOAT32, FLOAT64 -> Values::getDouble;
                case INT8, INT16, INT32 -> (values, at) -> (double) values.getLong(at);
                default -> null;
            };
            case DECIMAL -> decimal(stored, (DecimalType) declared);
            case CHAR, VARCHAR -> switch (kind) {
                case TEXT, OTHER -> (values, at) -> StringData.fromBytes(values.bytes(), values.start(at), values.length(at));
                // Flink's own times end at milliseconds.
                case TIME, DURATION -> (values, at) -> StringData.fromString(values.get(at).toString());
                default -> null;
            };
            case BINARY, VARBINARY -> kind == Type.Kind.BYTES ? Values::getBytes : null;
            case DATE -> kind == Type.Kind.DATE ? (values, at) -> (int) values.getLong(at) : null;
            case TIME_WITHOUT_TIME_ZONE -> kind == Type.Kind.TIME ? (values, at) -> (int) millis(name, stored, values.getLong(at)) : null;
            case INTERVAL_DAY_TIME -> kind == Type.Kind.DURATION ? (values, at) -> millis(name, stored, values.getLong(at)) : null;
            case TIMESTAMP_WITHOUT_TIME_ZONE -> kind == Type.Kind.TIMESTAMP ? timestamp(stored, declared) : null;
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> kind == Type.Kind.INSTANT ? timestamp(stored, declared) : null;
            case ARRAY -> kind == Type.Kind.LIST ? list(child(name, stored, declared, 0)) : null;
            case MAP -> kind == Type.Kind.MAP ? map(child(name, stored, declared, 0), child(name, stored, declared, 1)) : null;
            case ROW -> kind == Type.Kind.STRUCT ? struct(name, stored, (RowType) declared) : null;
            default -> null;
        };
    }

    private static Reader decimal(Type stored, DecimalType declared) {
        int precision = declared.getPrecision();
        int scale = declared.getScale();
        if (stored.scale() > scale || wholeDigits(stored) > precision - scale) {
            return null;
        }
        return DecimalData.isCompact(precision) && stored.scale() == scale
                ? (values, at) -> DecimalData.fromUnscaledLong(values.getLong(at), precision, scale)
                : (values, at) -> DecimalData.fromBigDecimal(values.getDecimal(at), precision, scale);
    }

    private static long millis(String name, Type stored, long ticks) {
        if (stored.scale() == 0) {
            return Math.multiplyExact(ticks, 1000);
        }
        long perMilli = stored.ticksPerSecond() / 1000;
        if (ticks % perMilli != 0) {
            throw unfit(name, "holds a time finer than Flink's milliseconds; declare it STRING");
        }
        return ticks / perMilli;
    }

    private static Reader timestamp(Type stored, LogicalType declared) {
        if (stored.scale() > LogicalTypeChecks.getPrecision(declared)) {
            return null;
        }
        if (stored.scale() == 0) {
            return (values, at) -> TimestampData.fromEpochMillis(Math.multiplyExact(values.getLong(at), 1000));
        }
        long perMilli = stored.ticksPerSecond() / 1000;
        return (values, at) -> {
            long ticks = values.getLong(at);
            long nanos = Math.floorMod(ticks, perMilli) * (NANOS_PER_MILLI / perMilli);
            return TimestampData.fromEpochMillis(Math.floorDiv(ticks, perMilli), (int) nanos);
        };
    }

    private static Reader child(String name, Type stored, LogicalType declared, int at) {
        Field field = stored.children().get(at);
        return of(name + "." + field.name(), field.type(), declared.getChildren().get(at));
    }

    private static Reader list(Reader element) {
        return (values, at) -> {
            Object[] elements = new Object[values.length(at)];
            Arrays.setAll(elements, place -> element.read(((Column) values).child(0), values.start(at) + place));
            return new GenericArrayData(elements);
        };
    }

    private static Reader map(Reader key, Reader value) {
        return (values, at) -> {
            Map<Object, Object> entries = new LinkedHashMap<>();
            for (int entry = values.start(at); entry < values.start(at) + values.length(at); entry++) {
                entries.put(key.read(((Column) values).child(0), entry), value.read(((Column) values).child(1), entry));
            }
            return new GenericMapData(entries);
        };
    }

    /** Fields are found by name, and need not all be declared. */
    private static Reader struct(String name, Type stored, RowType declared) {
        List<String> names = stored.children().stream().map(Field::name).toList();
        int[] places = declared.getFieldNames().stream().mapToInt(field -> Declaration.find(names, field)).toArray();
        if (Arrays.stream(places).anyMatch(place -> place < 0)) {
            return null;
        }
        Reader[] readers = new Reader[places.length];
        Arrays.setAll(readers, field -> {
            Field source = stored.children().get(places[field]);
            return of(name + "." + source.name(), source.type(), declared.getTypeAt(field));
        });
        return (values, at) -> {
            GenericRowData row = new GenericRowData(readers.length);
            for (int field = 0; field < readers.length; field++) {
                row.setField(field, readers[field].read(((Column) values).child(places[field]), at));
            }
            return row;
        };
    }

    private static String sql(Type type) {
        List<String> children = type.children().stream().map(child -> sql(child.type())).toList();
        return switch (type.kind()) {
            case INT8 -> "TINYINT";
            case INT16 -> "SMALLINT";
            case INT32 -> "INT";
            case INT64 -> "BIGINT";
            case FLOAT32 -> "FLOAT";
            case FLOAT64 -> "DOUBLE";
            case DECIMAL -> "DECIMAL(" + type.precision() + ", " + type.scale() + ")";
            case BOOLEAN, BYTES, DATE -> type.kind().name();
            case TIME -> "TIME(3)";
            case TIMESTAMP -> "TIMESTAMP(" + type.scale() + ")";
            case INSTANT -> "TIMESTAMP_LTZ(" + type.scale() + ")";
            case DURATION -> "INTERVAL DAY TO SECOND";
            case LIST -> "ARRAY<" + children.get(0) + ">";
            case MAP -> "MAP<" + String.join(", ", children) + ">";
            case STRUCT -> type.children().stream()
                    .map(child -> "`" + child.name() + "` " + sql(child.type()))
                    .collect(Collectors.joining(", ", "ROW<", ">"));
            case NULL, TEXT, OTHER -> "STRING";
        };
    }
}
