import fileset.Batch;
import fileset.Field;
import fileset.Found;
import fileset.Json;
import fileset.Lookup;
import fileset.Probe;
import fileset.Row;
import fileset.Stage;
import fileset.Type;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** The shared scenarios, through each kind of call. */
public final class ScenarioTest {
    public static void byFile() throws IOException {
        Scenario.runAll("file", (scenario, fileset) -> {
            try (Stage stage = Stage.open(fileset, Json.of(scenario.options("probe")))) {
                stage.run(scenario.folder() + "/input.csv", scenario.folder() + "/written.csv");
            }
            Check.equal(scenario.names("output"), scenario.names("written"));
            return scenario.rows("written").stream().<List<Object>>map(ArrayList::new).toList();
        });
    }

    public static void byBatch() throws IOException {
        Scenario.runAll("batch", (scenario, fileset) -> {
            List<List<String>> input = scenario.rows("input");
            Batch batch = new Batch(scenario.names("input").stream().map(name -> new Field(name, Type.TEXT)).toList());
            input.forEach(row -> IntStream.range(0, row.size()).forEach(at -> batch.column(at).addText(row.get(at))));
            try (Stage stage = Stage.open(fileset, Json.of(scenario.options("probe")))) {
                Probe probe = stage.bind(batch.fields());
                Found found = probe.run(batch);
                List<List<Object>> rows = new ArrayList<>();
                for (int row = 0; row < found.size(); row++) {
                    rows.add(new ArrayList<>(input.get(found.inputRow(row))));
                    for (int column = 0; column < probe.added().size(); column++) {
                        rows.get(row).add(found.column(column).get(row));
                    }
                }
                return rows;
            }
        });
    }

    public static void byRowAsText() throws IOException {
        Scenario.runAll("texts", (scenario, fileset) -> byRow(scenario, fileset, false));
    }

    public static void byRowInTypes() throws IOException {
        Scenario.runAll("typed", (scenario, fileset) -> byRow(scenario, fileset, true));
    }

    private static List<List<Object>> byRow(Scenario scenario, String fileset, boolean isTyped) {
        Map<String, String> options = scenario.options("probe");
        // A key's values alone leave no column for these to read.
        if (options.containsKey("when") || options.containsKey("let")) {
            return null;
        }
        List<String> names = scenario.names("input");
        String[] on = options.containsKey("on") ? options.remove("on").split(",") : new String[0];
        int point = names.indexOf(options.remove("at"));
        List<List<Object>> rows = new ArrayList<>();
        try (Lookup lookup = Lookup.open(fileset, Json.of(options))) {
            for (List<String> input : scenario.rows("input")) {
                String[] key = Arrays.stream(on).map(item -> input.get(names.indexOf(item.split("=")[0]))).toArray(String[]::new);
                String at = point < 0 ? null : input.get(point);
                List<List<?>> matches = new ArrayList<>();
                if (isTyped) {
                    for (Row row : lookup.rowsAt(at, (Object[]) key)) {
                        matches.add(IntStream.range(0, row.size()).mapToObj(row::get).toList());
                    }
                } else {
                    lookup.matchesAt(at, key).forEach(row -> matches.add(Arrays.asList(row)));
                }
                if (matches.isEmpty() && !"drop".equals(options.get("on_miss"))) {
                    List<Object> miss = new ArrayList<>(Collections.nCopies(lookup.columns().size(), null));
                    if (options.containsKey("source_column")) {
                        miss.set(miss.size() - 1, "miss");
                    }
                    matches.add(miss);
                }
                for (List<?> match : matches) {
                    rows.add(new ArrayList<>(input));
                    rows.get(rows.size() - 1).addAll(match);
                }
            }
        }
        return rows;
    }
}
