package fileset.spark;

import fileset.Description;
import fileset.Filesets;
import fileset.Json;
import fileset.Lookup;
import fileset.Stage;
import java.io.File;
import java.io.Serializable;
import java.lang.ref.Cleaner;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.spark.SparkFiles;

/**
 * What an executor opens. Tasks with equal recipes share a mapping, connections and a cache.
 *
 * @param executorPath where executors see the reference, or null if where the driver does
 * @param pin the {@code @GENERATION} that follows either path, if any
 * @param identity tells apart what the paths and the options do not
 */
public record Recipe(String reference, String executorPath, String pin, String options, String identity)
        implements Serializable {
    private static final Cleaner CLEANER = Cleaner.create();
    private static final List<String> WHOLE_INPUT_OPTIONS = List.of("rejects", "max_miss_rate", "save_fetched", "stats");

    /** On the driver: chooses the generation of the reference, and of each alternative. */
    static Recipe of(String given, Map<String, Object> options) {
        List<Stage> holds = new ArrayList<>();
        Runnable letGo = () -> holds.forEach(Stage::close);
        try {
            Recipe recipe = choose(given, options, holds);
            // Every plan that has the lookup refers to its recipe.
            CLEANER.register(recipe, letGo);
            return recipe;
        } catch (RuntimeException failure) {
            letGo.run();
            throw failure;
        }
    }

    private static Recipe choose(String given, Map<String, Object> options, List<Stage> holds) {
        if (options.containsKey("mint")) {
            throw Options.usage(
                    "mint numbers keys in input order, and tasks have none; mint the distinct keys on the driver first");
        }
        for (String name : WHOLE_INPUT_OPTIONS) {
            if (options.containsKey(name)) {
                throw Options.usage(name + " needs the whole input, and a task sees a part; "
                        + "add source_column, and filter or count by it");
            }
        }
        Object executorPath = options.remove("executor_path");
        options.computeIfPresent("fallback", (name, url) -> Options.anchored(url.toString()));

        String reference = Options.anchored(given);
        String pin = "";
        // A plain file may have changed since the last call.
        String identity = UUID.randomUUID().toString();
        Description current = Filesets.describe(reference);
        if (current != null) {
            boolean isPinned = reference.matches("(?s).*@-?\\d+") && !new File(reference).exists();
            if (isPinned || !reloads(options)) {
                pin = "@" + current.generation();
                // No writer removes a generation that is open by its number.
                holds.add(Stage.open(current.path() + pin, current.hasPoints() ? "{\"at\": \"any\"}" : null));
            }
            reference = current.path();
            identity = current.identity();
        }
        if (options.get("otherwise") instanceof List<?> others) {
            List<Object> pinned = new ArrayList<>();
            for (Object other : others) {
                if (other instanceof Map<?, ?> table && table.get("reference") != null) {
                    Map<String, Object> own = Options.copy(table);
                    if (reloads(options)) {
                        own.put("reload", true);
                    }
                    Recipe recipe = choose(own.get("reference").toString(), own, holds);
                    own.put("reference", recipe.reference + recipe.pin);
                    identity += "," + recipe.identity;
                    other = own;
                }
                pinned.add(other);
            }
            options.put("otherwise", pinned);
        }
        return new Recipe(reference, executorPath == null ? null : executorPath.toString(), pin, Json.of(options), identity);
    }

    private static boolean reloads(Map<String, Object> options) {
        return Boolean.parseBoolean(String.valueOf(options.get("reload")));
    }

    /** Whether it is the same lookup as another, perhaps in another generation. */
    boolean isLike(Recipe other) {
        return reference.equals(other.reference) && options.equals(other.options);
    }

    Stage openOnDriver() {
        return Stage.open(reference + pin, options);
    }

    Stage openOnExecutor() {
        String path = executorPath == null ? reference : executorPath;
        if (executorPath != null && !new File(path).isAbsolute() && new File(SparkFiles.get(path)).exists()) {
            path = SparkFiles.get(path);
        }
        try {
            return Stage.open(path + pin, options);
        } catch (Lookup.Failure failure) {
            if (failure.status != Lookup.Failure.NOT_FOUND) {
                throw failure;
            }
            String hint = "; every executor must see the fileset at this path, or at executor_path"
                    + (pin.isEmpty() ? "" : "; if the generation is gone, use reload=True or build with a larger keep");
            throw new Lookup.Failure(failure.status, failure.getMessage() + hint);
        }
    }

    /** For plans, which are shown and logged: a URL or an option may hold a password. */
    @Override
    public String toString() {
        return new File(reference).isAbsolute() ? reference + pin : reference.split(":", 2)[0] + ":..." + pin;
    }
}
