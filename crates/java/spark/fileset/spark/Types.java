package fileset.spark;

import fileset.Column;
import fileset.Field;
import fileset.Type;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DayTimeIntervalType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;

/** Spark's types and values, as a fileset's, and back. */
final class Types {
    private static final int MICROS = 6;
    private static final int NANOS = 9;

    private Types() {}

    static List<Field> fields(StructType schema) {
        return Arrays.stream(schema.fields()).map(it -> new Field(it.name(), ours(it.name(), it.dataType()))).toList();
    }

    static Type ours(String column, DataType type) {
        if (type instanceof UserDefinedType<?> own) {
            return ours(column, own.sqlType());
        } else if (type instanceof StringType) {
            return Type.TEXT;
        } else if (type instanceof DecimalType decimal) {
            return Type.decimal(decimal.precision(), decimal.scale());
        } else if (type instanceof DayTimeIntervalType) {
            return Type.duration(MICROS);
        } else if (type instanceof ArrayType array) {
            return Type.list(ours(column, array.elementType()));
        } else if (type instanceof MapType map) {
            return Type.map(ours(column, map.keyType()), ours(column, map.valueType()));
        } else if (type instanceof StructType struct) {
            return Type.struct(fields(struct));
        } else if (type.typeName().startsWith("time(")) {
            // Its class is newer than the oldest Spark.
            return Type.time(NANOS);
        }
        return switch (type.typeName()) {
            case "void" -> Type.NULL;
            case "boolean" -> Type.BOOLEAN;
            case "byte" -> Type.INT8;
            case "short" -> Type.INT16;
            case "integer" -> Type.INT32;
            case "long" -> Type.INT64;
            case "float" -> Type.FLOAT32;
            case "double" -> Type.FLOAT64;
            case "binary" -> Type.BYTES;
            case "date" -> Type.DATE;
            case "timestamp" -> Type.instant(MICROS);
            case "timestamp_ntz" -> Type.timestamp(MICROS);
            default -> throw Options.usage(
                    "a fileset has no type for the column '" + column + "' (" + type.simpleString() + "); cast it first");
        };
    }

    /** The type that holds the same values in Spark. */
    static DataType sparks(String column, Type type) {
        return switch (type.kind()) {
            case NULL -> DataTypes.NullType;
            case BOOLEAN -> DataTypes.BooleanType;
            case INT8 -> DataTypes.ByteType;
            case INT16 -> DataTypes.ShortType;
            case INT32 -> DataTypes.IntegerType;
            case INT64 -> DataTypes.LongType;
            case FLOAT32 -> DataTypes.FloatType;
            case FLOAT64 -> DataTypes.DoubleType;
            case DECIMAL -> DataTypes.createDecimalType(type.precision(), type.scale());
            // Spark's own type for times is off by default.
            case TEXT, TIME -> DataTypes.StringType;
            case BYTES -> DataTypes.BinaryType;
            case DATE -> DataTypes.DateType;
            case TIMESTAMP -> DataTypes.TimestampNTZType;
            case INSTANT -> DataTypes.TimestampType;
            case DURATION -> DataTypes.createDayTimeIntervalType();
            case LIST -> DataTypes.createArrayType(sparks(column, child(type, 0)));
            case MAP -> DataTypes.createMapType(sparks(column, child(type, 0)), sparks(column, child(type, 1)));
            case STRUCT -> DataTypes.createStructType(type.children().stream()
                    .map(it -> DataTypes.createStructField(it.name(), sparks(column, it.type()), true))
                    .toList());
            case OTHER -> throw Options.usage(
                    "Spark has no type for the column '" + column + "'; leave it out with select");
        };
    }

    private static Type child(Type type, int place) {
        return type.children().get(place).type();
    }

    /** Appends one of a row's or an array's values. */
    static void add(Column column, SpecializedGetters values, int at) {
        if (values.isNullAt(at)) {
            column.addNull();
            return;
        }
        switch (column.type().kind()) {
            case INT64, TIME, TIMESTAMP, INSTANT, DURATION -> column.addLong(values.getLong(at));
            case INT32, DATE -> column.addLong(values.getInt(at));
            case TEXT -> {
                UTF8String text = values.getUTF8String(at);
                int start = column.addRoom(text.numBytes());
                text.writeToMemory(column.bytes(), (long) Platform.BYTE_ARRAY_OFFSET + start);
            }
            default -> addRarer(column, values, at);
        }
    }

    /** Apart, so that the usual keys' code is small enough to be inlined. */
    private static void addRarer(Column column, SpecializedGetters values, int at) {
        Type type = column.type();
        switch (type.kind()) {
            case BOOLEAN -> column.addBoolean(values.getBoolean(at));
            case INT8 -> column.addLong(values.getByte(at));
            case INT16 -> column.addLong(values.getShort(at));
            case FLOAT32 -> column.addDouble(values.getFloat(at));
            case FLOAT64 -> column.addDouble(values.getDouble(at));
            case DECIMAL -> {
                Decimal decimal = values.getDecimal(at, type.precision(), type.scale());
                column.addDecimal(decimal.toJavaBigDecimal());
            }
            case BYTES -> {
                byte[] bytes = values.getBinary(at);
                column.addBytes(bytes, 0, bytes.length);
            }
            case LIST -> {
                addAll(column.child(0), values.getArray(at));
                column.addNested();
            }
            case MAP -> {
                MapData map = values.getMap(at);
                addAll(column.child(0), map.keyArray());
                addAll(column.child(1), map.valueArray());
                column.addNested();
            }
            case STRUCT -> {
                int width = type.children().size();
                SpecializedGetters struct = values.getStruct(at, width);
                for (int field = 0; field < width; field++) {
                    add(column.child(field), struct, field);
                }
                column.addNested();
            }
            default -> column.addNull();
        }
    }

    private static void addAll(Column column, ArrayData values) {
        for (int at = 0; at < values.numElements(); at++) {
            add(column, values, at);
        }
    }
}
