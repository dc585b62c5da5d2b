import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.LocalDate;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.lookup.PartialCachingLookupProvider;
import org.apache.flink.table.connector.source.lookup.cache.DefaultLookupCache;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.types.Row;

/**
 * Both sides of {@code flink}: Joins fileset|cached-jdbc PATH|URL KEYS.
 *
 * <p>A first job lets the JVM compile the code. The second prints "ready" at its first row, waits for a
 * line of input, and prints the hits and a checksum at its last row.
 */
public final class Joins {
    private static final int WARM_UP_ROWS = 100_000;

    private static long[] keys;
    private static long seen;
    private static long hits;
    private static long checksum;

    private static void run(String connector, String path, int rows, boolean isTimed) throws Exception {
        seen = hits = checksum = 0;
        StreamExecutionEnvironment cluster = StreamExecutionEnvironment.getExecutionEnvironment().setParallelism(1);
        cluster.getConfig().enableObjectReuse();
        DataStream<Long> ids = cluster.fromSequence(0, rows - 1).map(row -> {
            if (isTimed && row == 0) {
                System.out.println("ready");
                if (System.in.read() < 0) {
                    Runtime.getRuntime().halt(0);
                }
            }
            return keys[row.intValue()];
        }).returns(Types.LONG);
        StreamTableEnvironment tables = StreamTableEnvironment.create(cluster);
        tables.createTemporaryView("o", ids, Schema.newBuilder().columnByExpression("t", "PROCTIME()").build());
        tables.executeSql("CREATE TABLE r (id BIGINT, name STRING, segment STRING, score DOUBLE, joined DATE) "
                + "WITH ('connector' = '" + connector + "', 'path' = '" + path + "')");
        String query = "SELECT r.name, r.segment, r.score, r.joined FROM o LEFT JOIN r FOR SYSTEM_TIME AS OF o.t ON o.f0 = r.id";
        tables.toDataStream(tables.sqlQuery(query)).filter(row -> {
            count(row);
            if (++seen == rows && isTimed) {
                System.out.println(hits + " " + Long.toHexString(checksum));
            }
            return false;
        }).sinkTo(new DiscardingSink<>());
        cluster.execute();
    }

    private static void count(Row row) {
        hits += row.getField(0) == null ? 0 : 1;
        for (int column = 0; column < row.getArity(); column++) {
            checksum = 31 * checksum + (row.getField(column) == null ? 0 : row.getField(column).hashCode());
        }
    }

    public static void main(String[] arguments) throws Exception {
        keys = Files.readAllLines(Path.of(arguments[2])).stream().mapToLong(Long::parseLong).toArray();
        run(arguments[0], arguments[1], Math.min(keys.length, WARM_UP_ROWS), false);
        run(arguments[0], arguments[1], keys.length, true);
    }

    /** What Flink's JDBC connector does: a prepared query a key, behind Flink's cache, here with room for every key. */
    public static final class CachedJdbc implements DynamicTableSourceFactory {
        public CachedJdbc() {}

        @Override
        public String factoryIdentifier() {
            return "cached-jdbc";
        }

        @Override
        public Set<ConfigOption<?>> requiredOptions() {
            return Set.of();
        }

        @Override
        public Set<ConfigOption<?>> optionalOptions() {
            return Set.of();
        }

        @Override
        public DynamicTableSource createDynamicTableSource(Context context) {
            return new Source(context.getCatalogTable().getOptions().get("path"));
        }
    }

    private record Source(String url) implements LookupTableSource {
        @Override
        public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
            return PartialCachingLookupProvider.of(
                    new Query(url), DefaultLookupCache.newBuilder().maximumSize(Integer.MAX_VALUE).cacheMissingKey(true).build());
        }

        @Override
        public DynamicTableSource copy() {
            return this;
        }

        @Override
        public String asSummaryString() {
            return "cached JDBC";
        }
    }

    public static final class Query extends LookupFunction {
        private static final long serialVersionUID = 1;

        private final String url;
        private transient PreparedStatement statement;

        Query(String url) {
            this.url = url;
        }

        @Override
        public void open(FunctionContext context) throws SQLException {
            statement = DriverManager.getConnection(url).prepareStatement("SELECT name, segment, score, joined FROM r WHERE id = ?");
        }

        @Override
        public Collection<RowData> lookup(RowData key) throws IOException {
            try {
                statement.setLong(1, key.getLong(0));
                try (ResultSet row = statement.executeQuery()) {
                    return !row.next() ? List.of() : List.of(GenericRowData.of(
                            key.getLong(0), StringData.fromString(row.getString(1)), StringData.fromString(row.getString(2)),
                            row.getDouble(3), (int) row.getObject(4, LocalDate.class).toEpochDay()));
                }
            } catch (SQLException failure) {
                throw new IOException(failure);
            }
        }

        @Override
        public void close() throws SQLException {
            statement.getConnection().close();
        }
    }
}
