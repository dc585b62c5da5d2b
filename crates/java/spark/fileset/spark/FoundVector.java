package fileset.spark;

import fileset.Column;
import java.util.stream.IntStream;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarArray;
import org.apache.spark.sql.vectorized.ColumnarMap;
import org.apache.spark.unsafe.types.UTF8String;

/** A looked-up column, which Spark reads where it lies. */
final class FoundVector extends ColumnVector {
    private final Column column;
    private final FoundVector[] children;

    FoundVector(DataType type, Column column) {
        super(type);
        this.column = column;
        DataType[] inner = {};
        if (type instanceof ArrayType array) {
            inner = new DataType[] {array.elementType()};
        } else if (type instanceof MapType map) {
            inner = new DataType[] {map.keyType(), map.valueType()};
        } else if (type instanceof StructType struct) {
            inner = java.util.Arrays.stream(struct.fields()).map(it -> it.dataType()).toArray(DataType[]::new);
        }
        children = new FoundVector[inner.length];
        for (int place = 0; place < inner.length; place++) {
            children[place] = new FoundVector(inner[place], column.child(place));
        }
    }

    @Override
    public void close() {}

    @Override
    public boolean hasNull() {
        return column.hasNulls();
    }

    @Override
    public int numNulls() {
        return (int) IntStream.range(0, column.size()).filter(column::isNull).count();
    }

    @Override
    public boolean isNullAt(int row) {
        return column.isNull(row);
    }

    @Override
    public boolean getBoolean(int row) {
        return column.getBoolean(row);
    }

    @Override
    public byte getByte(int row) {
        return (byte) column.getLong(row);
    }

    @Override
    public short getShort(int row) {
        return (short) column.getLong(row);
    }

    @Override
    public int getInt(int row) {
        return (int) column.getLong(row);
    }

    @Override
    public long getLong(int row) {
        return column.getLong(row);
    }

    @Override
    public float getFloat(int row) {
        return (float) column.getDouble(row);
    }

    @Override
    public double getDouble(int row) {
        return column.getDouble(row);
    }

    @Override
    public Decimal getDecimal(int row, int precision, int scale) {
        if (isNullAt(row)) {
            return null;
        }
        return precision <= Decimal.MAX_LONG_DIGITS()
                ? Decimal.createUnsafe(column.getLong(row), precision, scale)
                : Decimal.apply(column.getDecimal(row), precision, scale);
    }

    @Override
    public UTF8String getUTF8String(int row) {
        return isNullAt(row) ? null : UTF8String.fromBytes(column.bytes(), column.start(row), column.length(row));
    }

    @Override
    public byte[] getBinary(int row) {
        return isNullAt(row) ? null : column.getBytes(row);
    }

    @Override
    public ColumnarArray getArray(int row) {
        return isNullAt(row) ? null : new ColumnarArray(children[0], column.start(row), column.length(row));
    }

    @Override
    public ColumnarMap getMap(int row) {
        return isNullAt(row) ? null : new ColumnarMap(children[0], children[1], column.start(row), column.length(row));
    }

    @Override
    public ColumnVector getChild(int place) {
        return children[place];
    }
}
