import static java.nio.charset.StandardCharsets.UTF_8;

import fileset.Filesets;
import fileset.Lookup;
import fileset.Stage;
import java.io.PrintStream;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Scanner;

/** Does the work of commands for {@code tests/tests/databases/jvm.rs}, and answers each with a line. */
public final class Commands {
    private static void run(String[] words) throws SQLException {
        switch (words[0]) {
            case "build" -> Filesets.build(words[1], words[2], words[3]);
            case "update" -> Filesets.update(words[2], words[1], words[3]);
            case "probe" -> {
                try (Stage stage = Stage.open(words[1], words[3])) {
                    stage.run(words[2], words[4]);
                }
            }
            case "sql" -> {
                try (Connection connection = DriverManager.getConnection(words[1]); Statement sql = connection.createStatement()) {
                    for (int at = 2; at < words.length; at++) {
                        sql.execute(words[at]);
                    }
                }
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
    }

    public static void main(String[] none) {
        PrintStream out = new PrintStream(System.out, true, UTF_8);
        for (Scanner in = new Scanner(System.in, UTF_8).useDelimiter("\u001e"); in.hasNext(); ) {
            try {
                run(in.next().split("\u001f"));
                out.println("0 ");
            } catch (Lookup.Failure | SQLException failure) {
                boolean brokeRule = failure instanceof Lookup.Failure ours && ours.status >= Lookup.Failure.DUPLICATE_KEY;
                out.println((brokeRule ? "1 " : "2 ") + failure.getMessage().replace('\n', ' '));
            }
        }
    }
}
