package fileset;

import java.util.Collections;
import java.util.List;

/** One generation of a fileset, as an engine's planner needs to know it. */
public final class Description {
    private final String path;
    private final String identity;
    private final long generation;
    private final boolean hasPoints;
    private final List<Field> columns;
    private final List<String> key;

    Description(Parcel.Reader in) {
        path = in.text();
        identity = in.text();
        generation = in.number();
        hasPoints = in.flag();
        columns = Type.takeFields(in);
        key = Collections.unmodifiableList(in.list(Parcel.Reader::text));
    }

    /** With no {@code @GENERATION}. */
    public String path() {
        return path;
    }

    /** Unlike the generation's number, this differs after the folder is deleted and built again. */
    public String identity() {
        return identity;
    }

    public long generation() {
        return generation;
    }

    /** Whether it has ranges or as-of rows. */
    public boolean hasPoints() {
        return hasPoints;
    }

    /** The key's too. */
    public List<Field> columns() {
        return columns;
    }

    public List<String> key() {
        return key;
    }
}
