package fileset;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * Looks up one row at a time: as text with {@link #get}, or in the columns' own types with {@link #row}.
 *
 * <p>Threads that share one take turns. To run them at once, give each a {@link #copy}.
 */
public final class Lookup implements AutoCloseable {
    /** A failed call, to any class of this package. */
    public static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;

        public static final int USAGE = 1;
        public static final int TABLE = 2;
        public static final int IO = 3;
        public static final int NOT_FOUND = 4;
        public static final int DAMAGED = 5;
        public static final int VERSION = 6;
        public static final int LOCKED = 7;
        public static final int DATABASE = 8;
        public static final int INTERNAL = 9;
        public static final int DUPLICATE_KEY = 100;
        public static final int BAD_VALUE = 101;
        public static final int MISS = 102;
        public static final int GUARD = 103;

        private static final String[] FAULTS = {
            "Usage", "Table", "Io", "NotFound", "Damaged", "Version", "Locked", "Database", "Internal"
        };
        private static final String[] BROKEN_RULES = {"DuplicateKey", "BadValue", "Miss", "Guard"};

        /** A FilesetStatus of fileset.h. From 100 up, the data broke a rule. */
        public final int status;

        public Failure(int status, String message) {
            super(message);
            this.status = status;
        }

        /** The status by its name in Rust and Python, such as "DuplicateKey". */
        public String kind() {
            return status < DUPLICATE_KEY ? FAULTS[status - USAGE] : BROKEN_RULES[status - DUPLICATE_KEY];
        }
    }

    private final List<Field> fields;
    private final List<String> columns;
    private final Type[] types;
    private final long cursor;
    private final Exchange exchange;

    private Lookup(List<Field> stored, long cursor) {
        List<Field> flat = new ArrayList<>();
        List<String> names = new ArrayList<>();
        for (Field field : stored) {
            flat.add(field.type().isNested() ? new Field(field.name(), Type.TEXT) : field);
            names.add(field.name());
        }
        fields = Collections.unmodifiableList(flat);
        columns = Collections.unmodifiableList(names);
        types = flat.stream().map(Field::type).toArray(Type[]::new);
        this.cursor = cursor;
        exchange = new Exchange(cursor);
    }

    /**
     * Opens a fileset, a plain file or a database URL.
     *
     * @param options a JSON object with the names of the flags of {@code fileset probe}, or null
     */
    public static Lookup open(String reference, String options) {
        Parcel.Reader opened = Native.call(Native.request("open cursor", reference, options));
        return new Lookup(Type.takeFields(opened), opened.number());
    }

    /**
     * Builds a fileset, or its next generation, from a file or a database URL.
     *
     * @param options a JSON object with the names of the flags of {@code fileset build}
     */
    public static void build(String source, String path, String options) {
        Filesets.build(source, path, options);
    }

    /** One for another thread, which shares this one's generation, connections and cache. */
    public synchronized Lookup copy() {
        exchange.checkOpen();
        return new Lookup(fields, Native.call(Native.request("copy cursor", cursor)).number());
    }

    /** The names of the values of a row. */
    public List<String> columns() {
        return columns;
    }

    /** The same with their types. A list, a map or a struct comes as text; a {@link Stage} gives it whole. */
    public List<Field> fields() {
        return fields;
    }

    /** The first row that matches, or null. Give one value for each key column. */
    public synchronized String[] get(String... key) {
        if (ask(Exchange.TEXTS, null, key) == 0) {
            return null;
        }
        String[] row = new String[types.length];
        readTexts(exchange.cells(), 0, row);
        return row;
    }

    /** Every row that matches, in source order. */
    public List<String[]> matches(String... key) {
        return matchesAt(null, key);
    }

    /** Every row that holds at a point, in a range or as-of reference. */
    public synchronized List<String[]> matchesAt(String at, String... key) {
        int count = ask(Exchange.TEXTS, at, key);
        byte[] cells = exchange.cells();
        List<String[]> rows = new ArrayList<>(count);
        for (int start = 0; rows.size() < count; ) {
            String[] row = new String[types.length];
            start = readTexts(cells, start, row);
            rows.add(row);
        }
        return rows;
    }

    /** The first row that matches an integer key, or null. */
    public synchronized Row row(long key) {
        exchange.begin(Exchange.TYPED, 1);
        exchange.addLong(key);
        exchange.addText(null);
        return first(exchange.send());
    }

    /**
     * The first row that matches, or null. A key's value is text, a number, a boolean, bytes, a UUID,
     * or a date or time of {@code java.time}.
     */
    public synchronized Row row(Object... key) {
        return first(ask(Exchange.TYPED, null, key));
    }

    /** Every row that matches, in source order. */
    public List<Row> rows(Object... key) {
        return rowsAt(null, key);
    }

    /** Every row that holds at a point, in a range or as-of reference. */
    public synchronized List<Row> rowsAt(Object at, Object... key) {
        return all(ask(Exchange.TYPED, at, key));
    }

    /** All of a key's ranges or as-of rows, in order of start. It allows no option but {@code select}. */
    public synchronized List<Row> history(Object... key) {
        return all(ask(Exchange.TYPED | Exchange.HISTORY, null, key));
    }

    /** Moves this and its copies to the current generation. Returns whether they moved. */
    public synchronized boolean reload() {
        exchange.checkOpen();
        return Native.call(Native.request("reload cursor", cursor)).flag();
    }

    /** Waits for a call that is under way. Any later one throws an IllegalStateException. */
    @Override
    public synchronized void close() {
        exchange.close();
        Native.close(cursor);
    }

    private int ask(int form, Object at, Object[] key) {
        exchange.begin(form, key.length);
        for (Object value : key) {
            exchange.addValue(value);
        }
        exchange.addValue(at);
        return exchange.send();
    }

    /** Returns where the next row starts. */
    private static int readTexts(byte[] cells, int start, String[] row) {
        for (int column = 0; column < row.length; column++) {
            int length = Row.intAt(cells, start);
            start += Integer.BYTES;
            if (length >= 0) {
                row[column] = new String(cells, start, length, UTF_8);
                start += length;
            }
        }
        return start;
    }

    private Row first(int count) {
        return count == 0 ? null : new Row(types, exchange.cells(), 0);
    }

    private List<Row> all(int count) {
        byte[] cells = exchange.cells();
        List<Row> rows = new ArrayList<>(count);
        for (int start = 0; rows.size() < count; start = rows.get(rows.size() - 1).end()) {
            rows.add(new Row(types, cells, start));
        }
        return rows;
    }
}
