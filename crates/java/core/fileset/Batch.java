package fileset;

import java.util.List;

/** Rows, as columns of equal size. Fill each {@link #column}, pass it to a call, and clear it. */
public final class Batch {
    private final List<Field> fields;
    private final Column[] columns;

    public Batch(List<Field> fields) {
        this.fields = Type.struct(fields).children();
        columns = fields.stream().map(field -> new Column(field.type())).toArray(Column[]::new);
    }

    public List<Field> fields() {
        return fields;
    }

    public Column column(int at) {
        return columns[at];
    }

    public int size() {
        return columns.length == 0 ? 0 : columns[0].size();
    }

    /** Removes every row, and keeps the room. */
    public void clear() {
        for (Column column : columns) {
            column.clear();
        }
    }

    /** Puts the rows, for a call that has been told of these fields. */
    Parcel put(Parcel out, List<Field> expected) {
        if (!fields.equals(expected)) {
            throw new IllegalArgumentException("the batch has the columns " + fields + ", not " + expected);
        }
        out.putNumber(size());
        for (Column column : columns) {
            if (column.size() != size()) {
                throw new IllegalArgumentException("the batch's columns differ in size");
            }
            column.put(out);
        }
        return out;
    }

    Parcel putWithFields(Parcel out) {
        return put(Type.putFields(out, fields), fields);
    }
}
