import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Objects;

/**
 * Runs each public static method of the named classes, in the working folder. An argument that is no
 * class's name keeps only the methods that hold it.
 */
public final class Check {
    interface Action {
        void run() throws Exception;
    }

    static void require(boolean holds, Object what) {
        if (!holds) {
            throw new AssertionError(what);
        }
    }

    static void equal(Object wanted, Object got) {
        require(Objects.deepEquals(wanted, got), "wanted " + wanted + ", got " + got);
    }

    /** The exception, or else its cause, that is of this kind and has these words. */
    static <T extends Throwable> T thrown(Class<T> kind, String words, Action action) {
        try {
            action.run();
        } catch (Exception failure) {
            for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
                if (kind.isInstance(cause) && String.valueOf(cause.getMessage()).contains(words)) {
                    return kind.cast(cause);
                }
            }
            throw new AssertionError("wanted a " + kind.getName() + " with " + words, failure);
        }
        throw new AssertionError("nothing was thrown; wanted " + words);
    }

    /** JSON, written with single quotes. */
    static String json(String text) {
        return text.replace('\'', '"');
    }

    static String write(String name, String text) {
        try {
            return Files.writeString(Path.of(name), text).toString();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static String build(String path, String options, String csv) {
        fileset.Lookup.build(write("source.csv", csv), path, json(options));
        return path;
    }

    public static void main(String[] arguments) throws ReflectiveOperationException {
        String filter = Arrays.stream(arguments).filter(it -> !it.endsWith("Test")).findAny().orElse("");
        int passed = 0;
        int failed = 0;
        for (String name : Arrays.stream(arguments).filter(it -> it.endsWith("Test")).toList()) {
            Method[] methods = Class.forName(name).getDeclaredMethods();
            Arrays.sort(methods, Comparator.comparing(Method::getName));
            for (Method method : methods) {
                if (Modifier.isPublic(method.getModifiers()) && method.getName().contains(filter)) {
                    try {
                        method.invoke(null);
                        passed++;
                    } catch (InvocationTargetException failure) {
                        System.err.println("FAILED " + name + "." + method.getName());
                        failure.getCause().printStackTrace();
                        failed++;
                    }
                }
            }
        }
        System.out.println(String.join(" ", arguments) + ": " + passed + " passed, " + failed + " failed");
        System.exit(failed > 0 || passed == 0 ? 1 : 0);
    }
}
