package fileset;

import java.util.List;

/**
 * Makes, changes and describes filesets.
 *
 * <p>Options are a JSON object with the names of the command's flags, or null. Reports are JSON too.
 */
public final class Filesets {
    private Filesets() {}

    /** Builds a fileset, or its next generation, from a file or a database URL. */
    public static String build(String source, String path, String options) {
        return Native.call(Native.request("build", path, options).putText(source)).text();
    }

    /** The same, from rows that you add. */
    public static Load build(List<Field> fields, String path, String options) {
        return new Load(Native.request("load build", path, options), fields);
    }

    /** Inserts or replaces the rows of a file or a database URL. */
    public static String update(String source, String path, String options) {
        return update(source, null, path, options);
    }

    /** Deletes the keys in the table {@code deleted} first. Either table may be null. */
    public static String update(String source, String deleted, String path, String options) {
        return Native.call(Native.request("update", path, options).putText(source).putText(deleted)).text();
    }

    /** Inserts or replaces the rows that you add. */
    public static Load update(List<Field> fields, String path, String options) {
        return new Load(Native.request("load update", path, options), fields);
    }

    /** Deletes the keys that you add. */
    public static Load delete(List<Field> key, String path, String options) {
        return new Load(Native.request("load delete", path, options), key);
    }

    /** Merges the layers that updates have added. */
    public static String compact(String path, String options) {
        return Native.call(Native.request("compact", path, options)).text();
    }

    /** Makes the generation before the current one current, and returns its number. */
    public static long rollback(String path) {
        return Native.call(Native.request("rollback", path, null)).number();
    }

    /** Reads and checks every byte. */
    public static void verify(String path, String options) {
        Native.call(Native.request("verify", path, options));
    }

    /** What {@code fileset info --json} prints. */
    public static String info(String path) {
        return Native.call(Native.request("info", path, null)).text();
    }

    /** Null for a reference that is a plain file or a database URL. */
    public static Description describe(String reference) {
        Parcel.Reader reply = Native.call(Native.request("describe", reference, null));
        return reply.flag() ? new Description(reply) : null;
    }
}
