package fileset;

import java.util.Collection;
import java.util.Map;
import java.util.StringJoiner;

/** Writes options as the calls take them. */
public final class Json {
    private Json() {}

    /** A value is null, a boolean, a list or a map; anything else goes as its text, which serves for a number. */
    public static String of(Map<String, ?> options) {
        return write(options);
    }

    private static String write(Object value) {
        if (value == null || value instanceof Boolean) {
            return String.valueOf(value);
        }
        if (value instanceof Map) {
            StringJoiner pairs = new StringJoiner(",", "{", "}");
            ((Map<?, ?>) value).forEach((name, each) -> pairs.add(quoted(name.toString()) + ":" + write(each)));
            return pairs.toString();
        }
        if (value instanceof Collection) {
            StringJoiner items = new StringJoiner(",", "[", "]");
            ((Iterable<?>) value).forEach(each -> items.add(write(each)));
            return items.toString();
        }
        return quoted(value.toString());
    }

    private static String quoted(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char unit : text.toCharArray()) {
            boolean isPlain = unit >= ' ' && unit != '"' && unit != '\\';
            quoted.append(isPlain ? String.valueOf(unit) : String.format("\\u%04x", (int) unit));
        }
        return quoted.append('"').toString();
    }
}
