import fileset.Lookup;
import fileset.Stage;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;

/** In each folder that is named: builds a fileset, reads it on many threads, and builds it again. */
public final class InStore {
    public static void main(String[] folders) throws Exception {
        assert folders.length > 0;
        for (String folder : folders) {
            String url = folder + "/java.fs";
            Lookup.build("rows.csv", url, "{\"key\": \"id:int\"}");
            try (Lookup lookup = Lookup.open(url, null); Stage stage = Stage.open(url, null)) {
                IntStream.rangeClosed(1, 40).map(n -> n * 1237).parallel().forEach(id -> {
                    try (Lookup own = lookup.copy()) {
                        assert own.row(id).get(0).equals("v" + id) && own.row(-id) == null : id;
                    }
                });
                Lookup.build("changes.csv", url, "{\"key\": \"id:int\"}");
                stage.run("keys.csv", "out.csv");
                assert Files.readString(Path.of("out.csv")).equals("id,v\n7,v7\n0,\n43210,v43210\n");
                assert lookup.reload() && lookup.get("7")[0].equals("new") && lookup.get("8") == null;
            }
        }
    }
}
