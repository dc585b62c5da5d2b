package fileset.spark;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.ObjectMapper;
import fileset.Lookup;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkEnv;
import scala.jdk.javaapi.CollectionConverters;

/** Options as the driver takes them, made fit to send to executors. */
final class Options {
    private static final Pattern URL = Pattern.compile("(?is).*://.*|(odbc|env|jdbc):.*");
    private static final Pattern SQLITE = Pattern.compile("(?is)sqlite:(?://)?(.*)");

    private Options() {}

    static Lookup.Failure usage(String message) {
        return new Lookup.Failure(Lookup.Failure.USAGE, message);
    }

    static Map<String, Object> parse(String json) {
        try {
            return new ObjectMapper().readValue(json, new TypeReference<Map<String, Object>>() {});
        } catch (JsonProcessingException failure) {
            // The text may hold a password.
            throw usage("the options are not a JSON object");
        }
    }

    /** A copy of Java's own collections, with no nulls, and with the threads that a task has. */
    static Map<String, Object> forTasks(Map<String, ?> given) {
        Map<String, Object> options = copy(given);
        double cores = SparkEnv.get().conf().getDouble("spark.task.cpus", 1);
        options.putIfAbsent("threads", (int) Math.ceil(cores));
        return options;
    }

    static Map<String, Object> copy(Map<?, ?> given) {
        Map<String, Object> options = new TreeMap<>();
        given.forEach((name, value) -> {
            if (value != null) {
                options.put(name.toString().replace('-', '_'), plain(value));
            }
        });
        return options;
    }

    private static Object plain(Object value) {
        if (value instanceof scala.collection.Map<?, ?> map) {
            return plain(CollectionConverters.asJava(map));
        }
        if (value instanceof scala.collection.Seq<?> items) {
            return plain(CollectionConverters.asJava(items));
        }
        if (value instanceof Map<?, ?> map) {
            Map<Object, Object> copy = new java.util.LinkedHashMap<>();
            map.forEach((name, each) -> copy.put(name, plain(each)));
            return copy;
        }
        if (value instanceof List<?> items) {
            List<Object> copy = new ArrayList<>();
            items.forEach(each -> copy.add(plain(each)));
            return copy;
        }
        return value;
    }

    /** A path that means the same in an executor, which has another working folder. */
    static String anchored(String reference) {
        Matcher sqlite = SQLITE.matcher(reference);
        if (sqlite.matches()) {
            return "sqlite:" + anchored(sqlite.group(1));
        }
        return URL.matcher(reference).matches() ? reference : Path.of(reference).toAbsolutePath().toString();
    }
}
