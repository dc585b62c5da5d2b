package fileset;

import java.util.List;

/** A build or an update that takes its rows batch by batch. Nothing is published before {@link #finish}. */
public final class Load implements AutoCloseable {
    private final List<Field> fields;
    private final long handle;

    Load(Parcel opening, List<Field> fields) {
        this.fields = Type.struct(fields).children();
        handle = Native.call(Type.putFields(opening, fields)).number();
    }

    /** Copies the rows. The work runs a few batches behind, so a later call may report their fault. */
    public void add(Batch rows) {
        Native.call(rows.put(Native.request("add", handle), fields));
    }

    /** Returns the report as JSON, or a partition's receipt. */
    public String finish() {
        try {
            return Native.call(Native.request("finish", handle)).text();
        } finally {
            close();
        }
    }

    /** Abandons the work, unless it has finished. */
    @Override
    public void close() {
        Native.close(handle);
    }
}
