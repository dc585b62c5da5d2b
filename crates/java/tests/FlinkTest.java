import fileset.Batch;
import fileset.Field;
import fileset.Filesets;
import fileset.Json;
import fileset.Load;
import fileset.Stage;
import fileset.Type;
import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/** The SQL connector, on a mini cluster. */
public final class FlinkTest {
    private static final String JOIN = " LEFT JOIN r FOR SYSTEM_TIME AS OF o.t ON ";
    private static final Map<String, String> SQL_TYPES = Map.of(
            "int64", "BIGINT", "double", "DOUBLE", "decimal128(10, 2)", "DECIMAL(10, 2)", "date32[day]", "DATE",
            "timestamp[us]", "TIMESTAMP(6)", "timestamp[us, tz=UTC]", "TIMESTAMP_LTZ(6)", "bool", "BOOLEAN");

    private static StreamExecutionEnvironment cluster() {
        return StreamExecutionEnvironment.getExecutionEnvironment().setParallelism(1);
    }

    /** The stream {@code o} has the column {@code id}, and the table {@code r} these columns and options. */
    private static StreamTableEnvironment tables(long ids, String columns, String options) {
        StreamExecutionEnvironment cluster = cluster();
        StreamTableEnvironment tables = StreamTableEnvironment.create(cluster);
        Schema schema = Schema.newBuilder().columnByExpression("t", "PROCTIME()").build();
        tables.createTemporaryView("o", tables.fromDataStream(cluster.fromSequence(1, ids), schema).as("id", "t"));
        tables.executeSql("CREATE TABLE r (" + columns + ") WITH ('connector' = 'fileset', " + options + ")");
        return tables;
    }

    private static List<List<Object>> rows(StreamTableEnvironment tables, String query) {
        List<List<Object>> rows = new ArrayList<>();
        CloseableIterator<Row> results = tables.executeSql(query).collect();
        results.forEachRemaining(row -> rows.add(IntStream.range(0, row.getArity()).mapToObj(row::getField).toList()));
        return rows;
    }

    private static String each(List<String> names, String separator, String form) {
        return names.stream().map(name -> form.replace("#", "`" + name + "`")).collect(Collectors.joining(separator));
    }

    public static void theSharedScenarios() throws IOException {
        Scenario.runAll("flink", (scenario, fileset) -> {
            List<String> names = scenario.names("input");
            Map<String, String> options = scenario.options("probe");
            List<String> read;
            List<String> added;
            try (Stage stage = Stage.open(fileset, Json.of(options))) {
                read = stage.inputs(names);
                List<Field> input = read.stream().map(name -> new Field(name, Type.TEXT)).toList();
                added = options.containsKey("mint") ? List.of() : stage.bind(input).added().stream().map(Field::name).toList();
            }
            List<String> types = scenario.lines("types");
            String columns = each(read, ", ", "# STRING");
            for (int at = 0; at < added.size(); at++) {
                columns += ", `" + added.get(at) + "` " + (types.isEmpty() ? "STRING" : SQL_TYPES.getOrDefault(types.get(at), "STRING"));
            }
            // Only the table can make a row for a miss that says so.
            if (options.containsKey("source_column")) {
                options.putIfAbsent("on_miss", "keep");
            }
            String with = options.entrySet().stream()
                    .map(it -> ", '" + it.getKey().replace('_', '-') + "' = '" + it.getValue() + "'").collect(Collectors.joining());

            StreamExecutionEnvironment cluster = cluster();
            StreamTableEnvironment tables = StreamTableEnvironment.create(cluster);
            TypeInformation<?>[] texts = names.stream().map(name -> Types.STRING).toArray(TypeInformation<?>[]::new);
            List<Row> input = scenario.rows("input").stream().map(row -> Row.of(row.toArray())).toList();
            tables.createTemporaryView("o", cluster.fromData(input, Types.ROW_NAMED(names.toArray(String[]::new), texts)),
                    Schema.newBuilder().columnByExpression("t", "PROCTIME()").build());
            tables.executeSql("CREATE TABLE r (" + columns + ") WITH ('connector' = 'fileset', 'path' = '" + fileset + "'" + with + ")");
            String join = "drop".equals(options.get("on_miss")) ? JOIN.replace("LEFT", "") : JOIN;
            String query = "SELECT " + each(names, ", ", "o.#") + each(added, "", ", r.#") + " FROM o" + join + each(read, " AND ", "o.# = r.#");
            if (options.containsKey("mint")) {
                Check.thrown(ValidationException.class, "input order", () -> tables.explainSql(query));
                return null;
            }
            return rows(tables, query);
        });
    }

    public static void whatDoesNotFitFailsWhenTheJobIsPlanned() {
        Check.build("plan.fs", "{'key': 'id:int', 'type': 'n:int,price:decimal(10,2),at:timestamp'}", "id,name,n,price,at\n1,a,1,1,2024-01-01 00:00:00\n");
        String[][] cases = {
            {"id BIGINT, name BIGINT", "", "declare it STRING"},
            {"id BIGINT, n INT", "", "declare it BIGINT"},
            {"id BIGINT, n STRING", "", "declare it BIGINT"},
            {"id BIGINT, price DECIMAL(10, 1)", "", "DECIMAL(10, 2)"},
            {"id BIGINT, at_ TIMESTAMP(6)", "", "`at_`"},
            {"id BIGINT, `at` TIMESTAMP(3)", "", "TIMESTAMP(6)"},
            {"id BIGINT, `at` TIMESTAMP_LTZ(6)", "", "TIMESTAMP(6)"},
            {"id BIGINT", ", 'relaod' = 'true'", "no option \"relaod\""},
            {"id BIGINT", ", 'reload' = 'yes'", "'true' or 'false'"},
        };
        for (String[] each : cases) {
            StreamTableEnvironment tables = tables(1, each[0], "'path' = 'plan.fs'" + each[1]);
            Check.thrown(ValidationException.class, each[2], () -> tables.explainSql("SELECT o.id FROM o" + JOIN + "o.id = r.id"));
        }
        StreamTableEnvironment tables = tables(1, "id BIGINT, n BIGINT", "'path' = 'plan.fs'");
        Check.thrown(ValidationException.class, "must set `id`", () -> tables.explainSql("SELECT o.id FROM o" + JOIN + "o.id = r.n"));
        Check.thrown(ValidationException.class, "\"id\"", () -> tables(1, "id TIME", "'path' = 'plan.fs'").explainSql("SELECT * FROM r"));
        Check.thrown(ValidationException.class, "none.fs", () -> tables(1, "id BIGINT", "'path' = 'none.fs'").explainSql("SELECT * FROM r"));
    }

    public static void aJoinReadsWhatItNeedsAndKeepsAllItsConditions() {
        Check.build("shops.fs", "{'key': 'id:int', 'type': 'n:int', 'on_duplicate': 'all'}", "id,Tier,n,note\n1,gold,1,\n1,tin,2,\n2,tin,2,\n3,gold,4,\n");
        // To read the note would fail.
        StreamTableEnvironment tables = tables(4, "note STRING NOT NULL, tier STRING, id BIGINT, n BIGINT", "'path' = 'shops.fs'");
        Check.equal("[[1, 1], [2, null], [3, 4], [4, null]]", rows(tables, "SELECT o.id, r.n FROM o" + JOIN + "o.id = r.id AND r.tier = 'gold'").toString());
        Check.equal("[[1, gold], [2, tin], [3, null], [4, null]]", rows(tables, "SELECT o.id, r.tier FROM o" + JOIN + "o.id = r.n AND o.id = r.id").toString());
        Check.equal("[[1], [2], [3], [3], [4]]", rows(tables, "SELECT o.id FROM o" + JOIN + "o.id - 2 = r.id").toString());
        Check.equal("[[2], [2], [2], [2]]", rows(tables, "SELECT r.id FROM o" + JOIN + "r.id = 2").toString());
        Check.thrown(fileset.Lookup.Failure.class, "NOT NULL", () -> rows(tables, "SELECT r.note FROM o" + JOIN + "o.id = r.id"));
    }

    public static void keysAndPointsOfEveryTypeOnEitherRoute() {
        Check.build("keys.fs", "{'key': 'a:decimal,b:date,c:timestamp,d:bool,e,f:time', 'as_of': 'since:timestamp'}",
                "a,b,c,d,e,f,since,v\n1.5,1969-12-31,1969-12-31 23:59:59.123456,true,é,12:30:00,2024-01-01T00:00:00Z,hit\n");
        String columns = "a DECIMAL(5, 2), b DATE, c TIMESTAMP(6), d BOOLEAN, e STRING, f TIME, moment TIMESTAMP_LTZ(3), v STRING";
        String keys = "SELECT t, CAST(id * 1.5 AS DECIMAL(5, 2)) a, DATE '1969-12-31' b, TIMESTAMP '1969-12-31 23:59:59.123456' c, id > 0 d,"
                + " IF(id > 0, 'é', 'x') e, TIME '12:30:00' f, TO_TIMESTAMP_LTZ(1704067200000 + id, 3) moment FROM o";
        for (String more : List.of("", ", 'default.v' = 'null'")) {
            StreamTableEnvironment tables = tables(2, columns, "'path' = 'keys.fs', 'at' = 'moment'" + more);
            String on = each(List.of("a", "b", "c", "d", "e", "f", "moment"), " AND ", "o.# = r.#");
            Check.equal("[[hit], [null]]", rows(tables, "SELECT r.v FROM (" + keys + ") o" + JOIN + on).toString());
        }
    }

    public static void nestedValuesArriveWhole() {
        Type place = Type.struct(List.of(new Field("unused", Type.INT8), new Field("City", Type.TEXT)));
        Batch batch = new Batch(List.of(new Field("id", Type.INT64), new Field("tags", Type.list(Type.INT16)),
                new Field("rates", Type.map(Type.TEXT, Type.FLOAT32)), new Field("place", place)));
        batch.column(0).addLong(1);
        batch.column(1).child(0).addLong(7);
        batch.column(1).child(0).addNull();
        batch.column(2).child(0).addText("eur");
        batch.column(2).child(1).addDouble(0.5);
        batch.column(3).child(0).addNull();
        batch.column(3).child(1).addText("Oslo");
        IntStream.of(1, 2, 3).forEach(column -> batch.column(column).addNested());
        try (Load load = Filesets.build(batch.fields(), "nested.fs", Check.json("{'key': 'id'}"))) {
            load.add(batch);
            load.finish();
        }
        StreamTableEnvironment tables = tables(1, "id BIGINT, tags ARRAY<INT>, rates MAP<STRING, DOUBLE>, place ROW<city STRING>", "'path' = 'nested.fs'");
        List<Object> row = rows(tables, "SELECT r.tags, r.rates, r.place.city FROM o" + JOIN + "o.id = r.id").get(0);
        Check.equal("[[7, null], {eur=0.5}, Oslo]", Arrays.deepToString(row.toArray()));
    }

    public static void aPlainFileIsKeyedByThePrimaryKey() {
        Check.write("plain.csv", "id,v\n2,b\n");
        StreamTableEnvironment tables = tables(2, "id BIGINT PRIMARY KEY NOT ENFORCED, v STRING", "'path' = 'plain.csv'");
        Check.equal("[[null], [b]]", rows(tables, "SELECT r.v FROM o" + JOIN + "o.id = r.id").toString());
    }

    public static void missesGoToTheDatabaseTogether() throws Exception {
        String url = "jdbc:h2:mem:flink;DB_CLOSE_DELAY=-1";
        Check.build("half.fs", "{'key': 'id:int'}", "id,v\n1,stored\n");
        try (Connection connection = DriverManager.getConnection(url); Statement sql = connection.createStatement()) {
            sql.execute("CREATE TABLE t (id BIGINT PRIMARY KEY, v VARCHAR) AS SELECT x, 'v' || x FROM SYSTEM_RANGE(1, 2999)");
            sql.execute("SET QUERY_STATISTICS TRUE");
            StreamTableEnvironment tables = tables(3000, "id BIGINT, v STRING", "'path' = 'half.fs', 'table' = 't', 'fallback' = '" + url + "'");
            List<String> wanted = IntStream.rangeClosed(1, 3000).mapToObj(id -> id == 1 ? "stored" : id < 3000 ? "v" + id : null).toList();
            Check.equal(wanted, rows(tables, "SELECT r.v FROM o" + JOIN + "o.id = r.id").stream().map(row -> row.get(0)).toList());
            ResultSet count = sql.executeQuery("SELECT SUM(execution_count) FROM information_schema.query_statistics WHERE sql_statement LIKE '%t.\"ID\"%'");
            Check.require(count.next() && count.getInt(1) > 0 && count.getInt(1) < 1000, count.getInt(1) + " queries");
        }
    }
}
