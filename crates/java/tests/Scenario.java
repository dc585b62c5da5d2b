import fileset.Json;
import fileset.Lookup;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDateTime;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** One of the scenarios that every front end shares, as {@code unpack_scenarios} has written it. */
record Scenario(Path folder) {
    interface FrontEnd {
        /** The output's rows, with no header; or null if the scenario does not apply. */
        List<List<Object>> run(Scenario scenario, String fileset) throws Exception;
    }

    static void runAll(String name, FrontEnd frontEnd) throws IOException {
        List<Path> folders;
        try (Stream<Path> listed = Files.list(Path.of("scenarios"))) {
            folders = listed.sorted().toList();
        }
        Check.require(folders.size() > 10, "the scenarios");
        for (Path folder : folders) {
            try {
                new Scenario(folder).check(folder.resolve(name + ".fs").toString(), frontEnd);
            } catch (Exception | AssertionError failure) {
                throw new AssertionError(folder.toString(), failure);
            }
        }
    }

    private void check(String fileset, FrontEnd frontEnd) throws Exception {
        Check.Action build = () -> Lookup.build(folder.resolve("reference.csv").toString(), fileset, Json.of(options("build")));
        List<String> error = lines("error");
        if (!error.isEmpty()) {
            Check.equal(error.get(0), Check.thrown(Lookup.Failure.class, error.get(1), () -> {
                build.run();
                frontEnd.run(this, fileset);
            }).kind());
            return;
        }
        build.run();
        List<List<Object>> got = frontEnd.run(this, fileset);
        if (got == null) {
            return;
        }
        List<List<String>> wanted = rows("output");
        Check.require(wanted.size() == got.size(), got);
        for (int row = 0; row < got.size(); row++) {
            Check.require(wanted.get(row).size() == got.get(row).size(), got);
            for (int column = 0; column < got.get(row).size(); column++) {
                Object value = got.get(row).get(column);
                Check.equal(like(value, wanted.get(row).get(column)), value);
            }
        }
    }

    /** The text, as a value of the other's class. */
    private static Object like(Object other, String text) {
        if (text == null || other == null || other instanceof String) {
            return text;
        } else if (other instanceof Double) {
            return Double.valueOf(text);
        } else if (other instanceof LocalDateTime) {
            return LocalDateTime.parse(text);
        } else if (other instanceof Instant) {
            return Instant.parse(text);
        }
        return other.toString().equals(text) ? other : text;
    }

    List<String> lines(String part) {
        Path file = folder.resolve(part + ".csv");
        try {
            return Files.exists(file) ? Files.readAllLines(file) : List.of();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    Map<String, String> options(String part) {
        Map<String, String> options = new TreeMap<>();
        lines(part).forEach(line -> options.put(line.split("=", 2)[0], line.split("=", 2)[1]));
        return options;
    }

    static List<String> cells(String line) {
        return Arrays.stream(line.split(",", -1)).map(cell -> cell.isEmpty() ? null : cell).toList();
    }

    List<String> names(String part) {
        return cells(lines(part).get(0));
    }

    List<List<String>> rows(String part) {
        return lines(part).stream().skip(1).map(Scenario::cells).toList();
    }
}
