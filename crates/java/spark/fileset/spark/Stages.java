package fileset.spark;

import fileset.Stage;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;

/** The stages that an executor keeps open between tasks. */
final class Stages {
    private static final int KEPT = 16;

    /** The least recently used comes first. */
    private static final Map<Recipe, Shared> OPEN = new LinkedHashMap<>(KEPT, 0.75f, true);

    private Stages() {}

    private static final class Shared {
        private int tasks;
        private Stage stage;

        /** Under a lock of its own, since a plain file takes a while to load. */
        synchronized Stage open(Recipe recipe) {
            if (stage == null) {
                stage = recipe.openOnExecutor();
            }
            return stage;
        }

        synchronized void close() {
            if (stage != null) {
                stage.close();
            }
        }
    }

    /** A stage that stays open at least until the current task ends. */
    static Stage forTask(Recipe recipe) {
        Shared shared;
        synchronized (OPEN) {
            shared = OPEN.computeIfAbsent(recipe, absent -> new Shared());
            shared.tasks++;
        }
        TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> release(recipe, shared));
        return shared.open(recipe);
    }

    /** Closes the idle stages that are too many, or that hold another generation of the same lookup. */
    private static void release(Recipe recipe, Shared shared) {
        synchronized (OPEN) {
            shared.tasks--;
            for (var entries = OPEN.entrySet().iterator(); entries.hasNext(); ) {
                Map.Entry<Recipe, Shared> entry = entries.next();
                Shared other = entry.getValue();
                if (other != shared && other.tasks == 0 && (OPEN.size() > KEPT || entry.getKey().isLike(recipe))) {
                    entries.remove();
                    other.close();
                }
            }
        }
    }
}
