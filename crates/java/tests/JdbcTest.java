import fileset.Filesets;
import fileset.Jdbc;
import fileset.Json;
import fileset.Lookup;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.sql.Statement;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import javax.sql.DataSource;

/** What is particular to the JVM, on H2. The databases' own suite has the rules that all drivers share. */
public final class JdbcTest {
    private static String database(String name, String... statements) throws SQLException {
        String url = "jdbc:h2:mem:" + name + ";DB_CLOSE_DELAY=-1";
        try (Connection connection = DriverManager.getConnection(url); Statement statement = connection.createStatement()) {
            for (String sql : statements) {
                statement.execute(sql);
            }
        }
        return url;
    }

    private static <T> T proxy(Class<T> type, InvocationHandler handler) {
        return type.cast(Proxy.newProxyInstance(JdbcTest.class.getClassLoader(), new Class<?>[] {type}, handler));
    }

    public static void aDataSourceIsASourceAndAFallbackAndGetsItsConnectionsBackAsTheyWere() throws SQLException {
        String url = database("pool", "CREATE TABLE t (id BIGINT PRIMARY KEY, v VARCHAR(9))", "INSERT INTO t VALUES (1, 'a')");
        AtomicInteger lent = new AtomicInteger();
        AtomicInteger outages = new AtomicInteger(2);
        DataSource pool = proxy(DataSource.class, (self, call, none) -> {
            if (outages.getAndDecrement() > 0) {
                throw new SQLTransientConnectionException("not yet");
            }
            Connection real = DriverManager.getConnection(url);
            real.setAutoCommit(false);
            lent.incrementAndGet();
            return proxy(Connection.class, (same, method, arguments) -> {
                if (method.getName().equals("close") && !real.getAutoCommit()) {
                    lent.decrementAndGet();
                }
                try {
                    return method.invoke(real, arguments);
                } catch (InvocationTargetException failure) {
                    throw failure.getCause();
                }
            });
        });
        String named = Jdbc.url(pool);
        Filesets.build(named, "pool.fs", Json.of(Map.of("table", "t", "key", "id")));
        try (Lookup lookup = Lookup.open("pool.fs", Json.of(Map.of("fallback", named, "table", "t", "cache_size", 0)))) {
            Check.equal(null, lookup.get("2"));
            database("pool", "INSERT INTO t VALUES (2, 'b')");
            Check.equal("a b", lookup.get("1")[0] + " " + lookup.get("02")[0]);
            Check.require(lent.get() > 0, "a connection in use");
        }
        // The thread of the build's scan may still be ending.
        for (long end = System.nanoTime() + 5_000_000_000L; lent.get() > 0 && System.nanoTime() < end; ) {
            Thread.yield();
        }
        Check.equal(0, lent.get());
        Jdbc.forget(pool);
        Check.thrown(Lookup.Failure.class, "no such DataSource", () -> Filesets.build(named, "pool.fs", Json.of(Map.of("table", "t", "key", "id"))));
    }

    public static void noValuePassesThroughTheJvmsZoneOrCalendar() throws SQLException {
        String url = database("times", "CREATE TABLE t (at TIMESTAMP, born DATE, zoned TIMESTAMP WITH TIME ZONE, x REAL, yes BOOLEAN, raw VARBINARY(2))",
                "INSERT INTO t VALUES ('2024-03-31 02:30:00.000001', '1582-10-10', '1500-01-01 00:00:00+02:00', 0.1, TRUE, X'ff00')");
        try (Lookup lookup = Lookup.open(url, Json.of(Map.of("table", "t", "key", "at,born,zoned")))) {
            Check.equal(new String[] {"0.1", "true", "ff00"}, lookup.get("2024-03-31 02:30:00.000001", "1582-10-10", "1499-12-31T22:00:00Z"));
        }
    }

    public static void aFaultIsNoMissAndShowsNoPassword() throws SQLException {
        String url = database("faults", "CREATE TABLE t (id INT, v INT)");
        String options = Json.of(Map.of("table", "t", "key", "id"));
        try (Lookup lookup = Lookup.open(url, options)) {
            database("faults", "DROP TABLE t");
            Check.equal("Database", Check.thrown(Lookup.Failure.class, "not found", () -> lookup.get("1")).kind());
        }
        String message = Check.thrown(Lookup.Failure.class, "Wrong user", () -> Lookup.open(url + ";USER=ann;PASSWORD=s3cret", options)).getMessage();
        Check.require(!message.contains("s3cret"), message);
        Check.thrown(Lookup.Failure.class, "class path", () -> Lookup.open("jdbc:nobody:x", options));
    }
}
