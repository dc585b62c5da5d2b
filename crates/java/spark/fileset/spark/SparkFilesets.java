package fileset.spark;

import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.classic.Dataset$;
import org.apache.spark.sql.classic.SparkSession;
import scala.jdk.javaapi.CollectionConverters;

/**
 * Lookups and builds in Spark's own JVMs. Options have the names and meanings of the command's
 * flags, with {@code _} for {@code -}.
 *
 * <pre>{@code
 * SparkFilesets.build(customers, "/shared/customers.fs", Map.of("key", "id"));
 * SparkFilesets.enrich(orders, "/shared/customers.fs", Map.of("on", "customer=id"));
 * }</pre>
 */
public final class SparkFilesets {
    private SparkFilesets() {}

    /**
     * Adds the looked-up columns to a batch or streaming Dataset. Every task uses the generation
     * that is current at this call, or with {@code reload} the newest. {@code executor_path} is
     * where the executors see the fileset, if not at the driver's path.
     */
    public static Dataset<Row> enrich(Dataset<?> rows, String reference, Map<String, ?> options) {
        SparkSession session = (SparkSession) rows.sparkSession();
        LookupStrategy.addTo(session);
        return Dataset$.MODULE$.ofRows(
                session, LookupGenerator.over(rows.queryExecution().commandExecuted(), reference, options));
    }

    /** The same, for Scala. */
    public static Dataset<Row> enrich(Dataset<?> rows, String reference, scala.collection.Map<String, ?> options) {
        return enrich(rows, reference, CollectionConverters.asJava(options));
    }

    /** The same, with the options as a JSON object. */
    public static Dataset<Row> enrich(Dataset<?> rows, String reference, String options) {
        return enrich(rows, reference, Options.parse(options));
    }

    /**
     * Builds a fileset, or its next generation, in a folder that every node can write to, and
     * returns its counts as JSON. {@code partitions} is the number of tasks that write. After a
     * failure the old generation is still current.
     */
    public static String build(Dataset<?> rows, String path, Map<String, ?> options) {
        return Build.run(rows, path, options);
    }

    /** The same, for Scala. */
    public static String build(Dataset<?> rows, String path, scala.collection.Map<String, ?> options) {
        return build(rows, path, CollectionConverters.asJava(options));
    }

    /** The same, with the options as a JSON object. */
    public static String build(Dataset<?> rows, String path, String options) {
        return build(rows, path, Options.parse(options));
    }
}
