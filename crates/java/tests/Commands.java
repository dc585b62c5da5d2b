import static java.nio.charset.StandardCharsets.UTF_8;

import fileset.Filesets;
import fileset.Jdbc;
import fileset.Json;
import fileset.Lookup;
import fileset.Stage;
import java.io.PrintStream;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Map;
import java.util.Scanner;
import javax.sql.DataSource;

/** Does the work of commands for {@code tests/tests/databases/jvm.rs}, and answers each with a line. */
public final class Commands {
    /** Lends one connection to a lookup. Gives what a query shows of it before, meanwhile and after. */
    private static String lend(Connection connection, String table, String change, String show) throws SQLException {
        Statement sql = connection.createStatement();
        sql.execute(change);
        ClassLoader loader = Commands.class.getClassLoader();
        Object lent = Proxy.newProxyInstance(loader, new Class<?>[] {Connection.class},
                (self, method, arguments) -> method.getName().equals("close") ? null : method.invoke(connection, arguments));
        Object pool = Proxy.newProxyInstance(loader, new Class<?>[] {DataSource.class}, (self, method, none) -> lent);
        String before = text(sql, show);
        Lookup lookup = Lookup.open(Jdbc.url((DataSource) pool), Json.of(Map.of("table", table, "key", "id")));
        lookup.get("1");
        String during = text(sql, show);
        lookup.close();
        return before + "|" + during + "|" + text(sql, show);
    }

    private static String text(Statement sql, String query) throws SQLException {
        ResultSet row = sql.executeQuery(query);
        return row.next() ? row.getString(1) : null;
    }

    private static String run(String[] words) throws SQLException {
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
            case "lend" -> {
                try (Connection connection = DriverManager.getConnection(words[1])) {
                    return lend(connection, words[2], words[3], words[4]);
                }
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
        return "";
    }

    public static void main(String[] none) {
        PrintStream out = new PrintStream(System.out, true, UTF_8);
        for (Scanner in = new Scanner(System.in, UTF_8).useDelimiter("\u001e"); in.hasNext(); ) {
            try {
                out.println("0 " + run(in.next().split("\u001f")));
            } catch (Lookup.Failure | SQLException failure) {
                boolean brokeRule = failure instanceof Lookup.Failure ours && ours.status >= Lookup.Failure.DUPLICATE_KEY;
                out.println((brokeRule ? "1 " : "2 ") + failure.getMessage().replace('\n', ' '));
            }
        }
    }
}
