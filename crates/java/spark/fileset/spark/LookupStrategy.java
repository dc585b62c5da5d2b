package fileset.spark;

import static fileset.spark.Seqs.seq;

import java.util.List;
import org.apache.spark.sql.ExperimentalMethods;
import org.apache.spark.sql.catalyst.plans.logical.Generate;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.classic.SparkSession;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import scala.collection.immutable.Seq;

/** Plans a lookup as an operator that works on batches, where Spark's own would go row by row. */
final class LookupStrategy extends SparkStrategy {
    static final LookupStrategy INSTANCE = new LookupStrategy();

    private LookupStrategy() {}

    /** For a session that was made without {@link Extensions}. */
    static synchronized void addTo(SparkSession session) {
        ExperimentalMethods methods = session.experimental();
        if (!methods.extraStrategies().contains(INSTANCE)) {
            methods.extraStrategies_$eq(Seqs.concat(methods.extraStrategies(), seq(List.of(INSTANCE))));
        }
    }

    @Override
    public Seq<SparkPlan> apply(LogicalPlan plan) {
        if (plan instanceof Generate generate && generate.generator() instanceof LookupGenerator generator) {
            return seq(List.of(new FilesetLookupExec(
                    generator.lookup(),
                    generator.children(),
                    generate.requiredChildOutput(),
                    generate.qualifiedGeneratorOutput(),
                    planLater(generate.child()))));
        }
        return seq(List.of());
    }
}
