package fileset.spark;

import fileset.Found;
import java.io.Serializable;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;
import scala.collection.immutable.HashMap;
import scala.collection.immutable.Map;

/** A lookup's counts, as Spark shows them on its node of the plan. */
record Metrics(SQLMetric rows, SQLMetric hits, SQLMetric databaseHits, SQLMetric misses, SQLMetric skipped)
        implements Serializable {

    static Metrics in(SparkContext context) {
        return new Metrics(
                SQLMetrics.createMetric(context, "number of output rows"),
                SQLMetrics.createMetric(context, "number of hits"),
                SQLMetrics.createMetric(context, "number of database hits"),
                SQLMetrics.createMetric(context, "number of misses"),
                SQLMetrics.createMetric(context, "number of skipped rows"));
    }

    Map<String, SQLMetric> byName() {
        return new HashMap<String, SQLMetric>()
                .updated("numOutputRows", rows)
                .updated("hits", hits)
                .updated("databaseHits", databaseHits)
                .updated("misses", misses)
                .updated("skipped", skipped);
    }

    void add(Found found) {
        rows.add(found.size());
        hits.add(found.hits());
        databaseHits.add(found.databaseHits());
        misses.add(found.misses());
        skipped.add(found.skipped());
    }
}
