package fileset;

import java.util.List;

/**
 * Open lookups, for batches and files. Any number of threads may share one, and with it the mapping,
 * the connections and the cache. Calls that are under way when it is closed still finish.
 */
public final class Stage implements AutoCloseable {
    final long handle;

    private Stage(Parcel opening) {
        handle = Native.call(opening).number();
    }

    /**
     * Opens a fileset, a plain file or a database URL.
     *
     * @param options a JSON object with the names of the flags of {@code fileset probe}, or null
     */
    public static Stage open(String reference, String options) {
        return new Stage(Native.request("open stage", reference, options));
    }

    /** Opens the lookups of a TOML job file. */
    public static Stage openJob(String path) {
        return openJob(path, null);
    }

    /** With the options of {@code fileset probe --job}. */
    public static Stage openJob(String path, String options) {
        return new Stage(Native.request("open job", path, options));
    }

    private Parcel.Reader ask(String name) {
        return Native.call(Native.request(name, handle));
    }

    /** The names that it reads: the key's parts, the point, then any others. */
    public List<String> inputs() {
        return ask("input names").list(Parcel.Reader::text);
    }

    /** Those of a table's columns that it reads, in their order. */
    public List<String> inputs(List<String> available) {
        Parcel request = Native.request("inputs", handle).putList(available, Parcel::putText);
        return Native.call(request).list(reply -> available.get(reply.count()));
    }

    /** Prepares for batches of these columns, and checks that their types can serve. */
    public Probe bind(List<Field> input) {
        Parcel.Reader reply = Native.call(Type.putFields(Native.request("bind", handle), input));
        return new Probe(this, reply.count(), Type.struct(input).children(), Type.takeFields(reply));
    }

    /** Enriches a file into another, in the format of its extension. Returns the counts, as JSON. */
    public String run(String input, String output) {
        return Native.call(Native.request("run", handle).putText(input).putText(output)).text();
    }

    /** Whether an input row may be left out of the output. */
    public boolean dropsRows() {
        return ask("drops rows").flag();
    }

    /** Whether an input row may have several matches. */
    public boolean repeatsRows() {
        return ask("repeats rows").flag();
    }

    /** Whether a miss is an error. */
    public boolean failsOnMiss() {
        return ask("fails on miss").flag();
    }

    /** Moves to the current generations. Returns whether any lookup moved. */
    public boolean reload() {
        return ask("reload").flag();
    }

    @Override
    public void close() {
        Native.close(handle);
    }
}
