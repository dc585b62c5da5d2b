package fileset;

import java.io.Serializable;
import java.util.Objects;

/** The name and type of a column. Any column may hold nulls. */
public final class Field implements Serializable {
    private static final long serialVersionUID = 1;

    private final String name;
    private final Type type;

    public Field(String name, Type type) {
        this.name = Objects.requireNonNull(name);
        this.type = Objects.requireNonNull(type);
    }

    public String name() {
        return name;
    }

    public Type type() {
        return type;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Field && name.equals(((Field) other).name) && type.equals(((Field) other).type);
    }

    @Override
    public int hashCode() {
        return Objects.hash(name, type);
    }

    @Override
    public String toString() {
        return name + ": " + type;
    }
}
