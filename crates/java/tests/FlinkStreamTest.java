import fileset.Filesets;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.util.ratelimit.RateLimiterStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/** Jobs that run while their reference changes. The mini cluster shares these static fields. */
public final class FlinkStreamTest {
    private static final int ROWS = 400;
    private static final String JOIN = " FROM o LEFT JOIN r FOR SYSTEM_TIME AS OF o.t ON o.f0 = r.id";
    private static final String RETRY = "SELECT /*+ LOOKUP('table'='r', 'retry-predicate'='lookup_miss', "
            + "'retry-strategy'='fixed_delay', 'fixed-delay'='100ms', 'max-attempts'='200'%s) */ r.v" + JOIN;

    private static final List<Long> SEEN_AFTER_THE_KILL = new CopyOnWriteArrayList<>();
    private static final Semaphore ARRIVED = new Semaphore(0);

    private static StreamTableEnvironment tables(StreamExecutionEnvironment cluster, DataStream<Long> ids, String options) {
        StreamTableEnvironment tables = StreamTableEnvironment.create(cluster);
        tables.createTemporaryView("o", ids, Schema.newBuilder().columnByExpression("t", "PROCTIME()").build());
        tables.executeSql("CREATE TABLE r (id BIGINT, v STRING) WITH ('connector' = 'fileset', " + options + ")");
        return tables;
    }

    private static void publish(String value) {
        StringBuilder csv = new StringBuilder("id,v\n");
        for (int id = 0; id < ROWS; id++) {
            csv.append(id).append(',').append(value).append('\n');
        }
        Check.build("stream.fs", "{'key': 'id:int'}", csv.toString());
    }

    /** Publishes a generation early on, and fails its task once, after a checkpoint with rows of the new one. */
    private static final class Saboteur extends RichMapFunction<Row, String> implements CheckpointListener {
        private static final long serialVersionUID = 1;
        private static final AtomicBoolean IS_KILLED = new AtomicBoolean();
        private static final AtomicLong CHECKPOINTS_SINCE_NEW = new AtomicLong(-1);

        @Override
        public String map(Row row) {
            long id = row.getFieldAs(0);
            if (IS_KILLED.get()) {
                SEEN_AFTER_THE_KILL.add(id);
            } else if (id == 10) {
                publish("new");
            } else if (CHECKPOINTS_SINCE_NEW.get() >= 2 && !IS_KILLED.getAndSet(true)) {
                throw new IllegalStateException("killed");
            } else if ("new".equals(row.getField(1))) {
                CHECKPOINTS_SINCE_NEW.compareAndSet(-1, 0);
            }
            return id + " " + row.getField(1);
        }

        @Override
        public void notifyCheckpointComplete(long id) {
            CHECKPOINTS_SINCE_NEW.updateAndGet(count -> count < 0 ? count : count + 1);
        }
    }

    public static void aJobFollowsANewGenerationAndRestartsFromItsCheckpoint() throws Exception {
        publish("old");
        Configuration settings = new Configuration();
        settings.setString("restart-strategy.type", "fixed-delay");
        settings.setString("restart-strategy.fixed-delay.attempts", "1");
        settings.setString("restart-strategy.fixed-delay.delay", "0s");
        settings.setString("execution.checkpointing.dir", Path.of("checkpoints").toUri().toString());
        StreamExecutionEnvironment cluster = StreamExecutionEnvironment.getExecutionEnvironment(settings).setParallelism(1);
        cluster.enableCheckpointing(50);
        // Paced by the checkpoints, so that a slow machine changes nothing.
        DataGeneratorSource<Long> ids = new DataGeneratorSource<>(id -> id, ROWS, RateLimiterStrategy.perCheckpoint(20), Types.LONG);
        StreamTableEnvironment tables = tables(cluster, cluster.fromSource(ids, WatermarkStrategy.noWatermarks(), "ids"),
                "'path' = 'stream.fs', 'reload' = 'true'");
        List<String> rows = tables.toDataStream(tables.sqlQuery("SELECT o.f0, r.v" + JOIN)).map(new Saboteur()).executeAndCollect(2 * ROWS);

        int old = (int) rows.stream().filter(row -> row.endsWith("old")).count();
        List<String> wanted = new ArrayList<>();
        for (int id = 0; id < ROWS; id++) {
            wanted.add(id + (id < old ? " old" : " new"));
        }
        Check.equal(wanted, rows);
        Check.require(old > 10 && !SEEN_AFTER_THE_KILL.isEmpty() && SEEN_AFTER_THE_KILL.get(0) > old, old + " " + SEEN_AFTER_THE_KILL);
    }

    /** Looks up the key 2, which {@code add} adds once the first try has had time to miss. */
    private static void retry(String options, String hint, Check.Action add) throws Exception {
        StreamExecutionEnvironment cluster = StreamExecutionEnvironment.getExecutionEnvironment().setParallelism(1);
        DataStream<Long> ids = cluster.fromData(2L).map(id -> {
            ARRIVED.release();
            return id;
        }).returns(Types.LONG);
        CloseableIterator<Row> rows = tables(cluster, ids, options).executeSql(RETRY.formatted(hint)).collect();
        Check.require(ARRIVED.tryAcquire(1, TimeUnit.MINUTES), "the row");
        Thread.sleep(400);
        add.run();
        Check.equal("late", rows.next().getField(0));
    }

    public static void aRetryFindsAKeyThatComesLate() throws Exception {
        Check.build("late.fs", "{'key': 'id:int'}", "id,v\n1,early\n");
        String url = "jdbc:h2:mem:late";
        try (Connection connection = DriverManager.getConnection(url); Statement sql = connection.createStatement()) {
            sql.execute("CREATE TABLE t (id BIGINT PRIMARY KEY, v VARCHAR)");
            for (String hint : List.of("", ", 'async'='false'")) {
                sql.execute("DELETE FROM t");
                retry("'path' = 'late.fs', 'table' = 't', 'fallback' = '" + url + "'", hint, () -> sql.execute("INSERT INTO t VALUES (2, 'late')"));
            }
        }
        retry("'path' = 'late.fs', 'reload' = 'true'", "", () -> Filesets.update(Check.write("late.csv", "id,v\n2,late\n"), "late.fs", null));
    }
}
