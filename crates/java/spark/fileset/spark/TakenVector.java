package fileset.spark;

import fileset.Found;
import java.util.stream.IntStream;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarArray;
import org.apache.spark.sql.vectorized.ColumnarMap;
import org.apache.spark.unsafe.types.CalendarInterval;
import org.apache.spark.unsafe.types.UTF8String;

/** An input column, less the rows that a lookup dropped, and with those that it repeated. */
final class TakenVector extends ColumnVector {
    private final ColumnVector input;
    private final Found found;

    TakenVector(ColumnVector input, Found found) {
        super(input.dataType());
        this.input = input;
        this.found = found;
    }

    /** The input's maker closes it. */
    @Override
    public void close() {}

    @Override
    public boolean hasNull() {
        return input.hasNull() && numNulls() > 0;
    }

    @Override
    public int numNulls() {
        return (int) IntStream.range(0, found.size()).filter(this::isNullAt).count();
    }

    @Override
    public boolean isNullAt(int row) {
        return input.isNullAt(found.inputRow(row));
    }

    @Override
    public boolean getBoolean(int row) {
        return input.getBoolean(found.inputRow(row));
    }

    @Override
    public byte getByte(int row) {
        return input.getByte(found.inputRow(row));
    }

    @Override
    public short getShort(int row) {
        return input.getShort(found.inputRow(row));
    }

    @Override
    public int getInt(int row) {
        return input.getInt(found.inputRow(row));
    }

    @Override
    public long getLong(int row) {
        return input.getLong(found.inputRow(row));
    }

    @Override
    public float getFloat(int row) {
        return input.getFloat(found.inputRow(row));
    }

    @Override
    public double getDouble(int row) {
        return input.getDouble(found.inputRow(row));
    }

    @Override
    public UTF8String getUTF8String(int row) {
        return input.getUTF8String(found.inputRow(row));
    }

    @Override
    public byte[] getBinary(int row) {
        return input.getBinary(found.inputRow(row));
    }

    @Override
    public CalendarInterval getInterval(int row) {
        return input.getInterval(found.inputRow(row));
    }

    @Override
    public ColumnarArray getArray(int row) {
        return input.getArray(found.inputRow(row));
    }

    @Override
    public ColumnarMap getMap(int row) {
        return input.getMap(found.inputRow(row));
    }

    @Override
    public Decimal getDecimal(int row, int precision, int scale) {
        return input.getDecimal(found.inputRow(row), precision, scale);
    }

    @Override
    public ColumnVector getChild(int place) {
        return new TakenVector(input.getChild(place), found);
    }
}
