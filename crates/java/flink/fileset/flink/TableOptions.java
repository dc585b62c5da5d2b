package fileset.flink;

import fileset.Json;
import java.io.Serializable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.util.TimeUtils;

/**
 * A table's options.
 *
 * @param reloadEvery null if the table keeps to its generation
 * @param flags the others, each with its one value or a list
 */
record TableOptions(String path, Duration reloadEvery, TreeMap<String, Object> flags) implements Serializable {
    private static final String LOCAL_BATCH_WAIT = "100ms";
    /** Each look at an object store holds the task up for a request. */
    private static final String REMOTE_BATCH_WAIT = "1s";
    /** The flags that may be repeated, as in {@code 'default.tier' = 'none'}. */
    private static final Set<String> PAIRS = Set.of("default", "let", "when", "reference_option");

    static TableOptions of(Map<String, String> given) {
        TreeMap<String, Object> flags = new TreeMap<>();
        Map<String, List<String>> lists = new TreeMap<>();
        new TreeMap<>(given).forEach((key, value) -> {
            String[] parts = key.split("\\.", 2);
            String name = parts[0].replace('-', '_');
            if (PAIRS.contains(name)) {
                lists.computeIfAbsent(name, same -> new ArrayList<>()).add(parts.length == 1 ? value : parts[1] + "=" + value);
            } else {
                flags.put(key.replace('-', '_'), value);
            }
        });
        flags.putAll(lists);
        if (flags.containsKey("mint")) {
            throw new ValidationException("mint numbers keys in input order, and tasks have none; mint before the job, or in one fileset.Probe");
        }
        flags.remove("connector");
        String path = (String) flags.remove("path");
        String reload = (String) flags.remove("reload");
        String wait = (String) flags.remove("batch_wait");
        if (reload != null && !reload.equalsIgnoreCase("true") && !reload.equalsIgnoreCase("false")) {
            throw new ValidationException("the option 'reload' is 'true' or 'false'");
        }
        String usualWait = path.contains("://") ? REMOTE_BATCH_WAIT : LOCAL_BATCH_WAIT;
        Duration every = TimeUtils.parseDuration(wait == null ? usualWait : wait);
        return new TableOptions(path, Boolean.parseBoolean(reload) ? every : null, flags);
    }

    boolean hasAny(String... names) {
        return Arrays.stream(names).anyMatch(flags::containsKey);
    }

    boolean hasOnly(String... names) {
        return List.of(names).containsAll(flags.keySet());
    }

    /** The same, with this flag unless it is given. */
    TableOptions withDefault(String name, Object value) {
        TreeMap<String, Object> more = new TreeMap<>(flags);
        more.putIfAbsent(name, value);
        return new TableOptions(path, reloadEvery, more);
    }

    /** Column names as a list flag takes them, whatever they hold. */
    static List<String> quoted(List<String> names) {
        return names.stream().map(name -> '"' + name.replace("\"", "\"\"") + '"').toList();
    }

    String json() {
        return Json.of(flags);
    }

    /** A URL may hold a password. */
    @Override
    public String toString() {
        return "options " + flags.keySet();
    }
}
