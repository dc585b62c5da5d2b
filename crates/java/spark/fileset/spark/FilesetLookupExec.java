package fileset.spark;

import static fileset.spark.Seqs.list;
import static fileset.spark.Seqs.seq;

import java.util.List;
import java.util.Objects;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.AttributeSet$;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.collection.immutable.IndexedSeq;
import scala.collection.immutable.Map;
import scala.collection.immutable.Seq;

/** A lookup in a physical plan. It takes columns from a scan that has them, and else rows. */
public final class FilesetLookupExec extends SparkPlan {
    private static final long serialVersionUID = 1;

    private final PlannedLookup lookup;
    private final Seq<Expression> keys;
    private final Seq<Attribute> kept;
    private final Seq<Attribute> added;
    private final SparkPlan child;
    private Metrics metrics;

    /** Spark copies a node through its public constructor. */
    public FilesetLookupExec(
            PlannedLookup lookup, Seq<Expression> keys, Seq<Attribute> kept, Seq<Attribute> added, SparkPlan child) {
        this.lookup = lookup;
        this.keys = keys;
        this.kept = kept;
        this.added = added;
        this.child = child;
    }

    @Override
    public boolean supportsColumnar() {
        return child.supportsColumnar() && list(keys).stream().allMatch(key -> key instanceof Attribute);
    }

    @Override
    public RDD<ColumnarBatch> doExecuteColumnar() {
        // Locals, so that tasks are not sent the whole plan.
        PlannedLookup lookup = this.lookup;
        Metrics metrics = ownMetrics();
        int[] keyPlaces = places(keys);
        int[] keptPlaces = places(kept);
        return child.executeColumnar()
                .toJavaRDD()
                .mapPartitions(batches -> new LookupTask(lookup, metrics).enrich(batches, keyPlaces, keptPlaces))
                .rdd();
    }

    private int[] places(Seq<? extends Expression> columns) {
        List<?> ids = list(child.output()).stream().map(Attribute::exprId).toList();
        return list(columns).stream().mapToInt(it -> ids.indexOf(((Attribute) it).exprId())).toArray();
    }

    @Override
    public RDD<InternalRow> doExecute() {
        PlannedLookup lookup = this.lookup;
        Metrics metrics = ownMetrics();
        Seq<Expression> keys = this.keys;
        Seq<Expression> output = Seqs.concat(kept, added);
        Seq<Attribute> input = child.output();
        Seq<Attribute> joined = Seqs.concat(input, added);
        return child.execute()
                .toJavaRDD()
                .mapPartitions(rows -> new LookupTask(lookup, metrics)
                        .enrich(
                                new RowBatches(rows, list(input).stream().map(Attribute::dataType).toList()),
                                UnsafeProjection.create(keys, input),
                                UnsafeProjection.create(output, joined)))
                .rdd();
    }

    private synchronized Metrics ownMetrics() {
        if (metrics == null) {
            metrics = Metrics.in(sparkContext());
        }
        return metrics;
    }

    @Override
    public Map<String, SQLMetric> metrics() {
        return ownMetrics().byName();
    }

    @Override
    public Seq<Attribute> output() {
        return Seqs.concat(kept, added);
    }

    @Override
    public AttributeSet producedAttributes() {
        return AttributeSet$.MODULE$.apply(Seqs.<Expression>seq(list(added)));
    }

    @Override
    public Partitioning outputPartitioning() {
        return child.outputPartitioning();
    }

    @Override
    public Seq<SortOrder> outputOrdering() {
        return child.outputOrdering();
    }

    @Override
    public Seq<SparkPlan> children() {
        return seq(List.of(child));
    }

    @Override
    public SparkPlan withNewChildrenInternal(IndexedSeq<SparkPlan> children) {
        return new FilesetLookupExec(lookup, keys, kept, added, children.head());
    }

    // The rest is what Scala would write for a case class.

    private List<Object> elements() {
        return List.of(lookup, keys, kept, added, child);
    }

    @Override
    public int productArity() {
        return elements().size();
    }

    @Override
    public Object productElement(int place) {
        return elements().get(place);
    }

    @Override
    public boolean canEqual(Object other) {
        return other instanceof FilesetLookupExec;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof FilesetLookupExec that && elements().equals(that.elements());
    }

    @Override
    public int hashCode() {
        return Objects.hash(elements());
    }
}
