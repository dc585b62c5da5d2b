package fileset.spark;

import static fileset.spark.Seqs.list;
import static fileset.spark.Seqs.seq;

import fileset.Field;
import fileset.Stage;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Generator;
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenContext;
import org.apache.spark.sql.catalyst.expressions.codegen.ExprCode;
import org.apache.spark.sql.catalyst.plans.logical.Generate;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.trees.TreePattern;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import scala.Enumeration;
import scala.Option;
import scala.collection.IterableOnce;
import scala.collection.immutable.IndexedSeq;
import scala.collection.immutable.Seq;

/**
 * A lookup in a logical plan. Like {@code explode}, it makes any number of rows of each input row,
 * so Spark's own rules move filters and projections past it. {@link LookupStrategy} makes it run.
 */
public final class LookupGenerator extends Expression implements Generator, Serializable {
    private static final long serialVersionUID = 1;

    private final PlannedLookup lookup;
    private final Seq<Expression> keys;

    /** Spark copies a node through its public constructor. */
    public LookupGenerator(PlannedLookup lookup, Seq<Expression> keys) {
        this.lookup = lookup;
        this.keys = keys;
    }

    /** Checks the options, the columns' names and any fallback's table. */
    static LogicalPlan over(LogicalPlan input, String reference, Map<String, ?> given) {
        Map<String, Object> options = Options.forTasks(given);
        Recipe recipe = Recipe.of(reference, options);
        List<Attribute> columns = list(input.output());
        List<String> names = columns.stream().map(Attribute::name).toList();
        // A stage of its own, so that the driver keeps no connection open.
        try (Stage stage = recipe.openOnDriver()) {
            List<String> read = stage.inputs(names);
            List<Attribute> keys = columns.stream().filter(it -> read.contains(it.name())).toList();
            List<Field> fields = keys.stream().map(it -> new Field(it.name(), Types.ours(it.name(), it.dataType()))).toList();
            List<Field> stored = addedBy(stage, fields, names);
            PlannedLookup lookup = new PlannedLookup(recipe, fields, stored, distinct(names, stored), stage.failsOnMiss());
            Seq<Attribute> added = seq(list(DataTypeUtils.toAttributes(lookup.added())));
            return new Generate(new LookupGenerator(lookup, seq(keys)), seq(List.of()), false, Option.empty(), added, input);
        }
    }

    private static List<Field> addedBy(Stage stage, List<Field> keys, List<String> names) {
        try {
            return new ArrayList<>(stage.bind(keys).added());
        } catch (fileset.Lookup.Failure failure) {
            // Once more with every name, so that a message about a wrong one lists them all.
            List<Field> all = new ArrayList<>(keys);
            names.stream()
                    .filter(name -> keys.stream().noneMatch(key -> key.name().equals(name)))
                    .forEach(name -> all.add(new Field(name, fileset.Type.NULL)));
            stage.bind(all);
            throw failure;
        }
    }

    /** Spark ignores case in names, so those that differ only in case need the suffix too. */
    private static StructType distinct(List<String> taken, List<Field> added) {
        Set<String> used = new HashSet<>(taken.stream().map(it -> it.toLowerCase(Locale.ROOT)).toList());
        StructType schema = new StructType();
        for (Field field : added) {
            String name = field.name();
            for (int tries = 1; !used.add(name.toLowerCase(Locale.ROOT)); tries++) {
                name = field.name() + "_right" + (tries == 1 ? "" : tries);
            }
            schema = schema.add(name, Types.sparks(name, field.type()));
        }
        return schema;
    }

    PlannedLookup lookup() {
        return lookup;
    }

    @Override
    public StructType elementSchema() {
        return lookup.added();
    }

    @Override
    public DataType dataType() {
        return Generator.super.dataType();
    }

    @Override
    public boolean nullable() {
        return false;
    }

    /** Spark moves no filter past what is not deterministic, and none may hide a miss that fails. */
    @Override
    public boolean deterministic() {
        return !lookup.failsOnMiss() && super.deterministic();
    }

    @Override
    public boolean supportCodegen() {
        return false;
    }

    @Override
    public IterableOnce<InternalRow> eval(InternalRow row) {
        throw unplanned();
    }

    @Override
    public ExprCode doGenCode(CodegenContext context, ExprCode code) {
        throw unplanned();
    }

    private static RuntimeException unplanned() {
        return Options.usage("this session cannot plan a fileset's lookup; start it with the jar in spark.jars");
    }

    @Override
    public String prettyName() {
        return "fileset_enrich";
    }

    @Override
    public Seq<Expression> children() {
        return keys;
    }

    @Override
    public Expression withNewChildrenInternal(IndexedSeq<Expression> children) {
        return new LookupGenerator(lookup, children);
    }

    // The rest is what Scala would write for a case class.

    @Override
    public Seq<Enumeration.Value> nodePatterns() {
        return seq(List.of(TreePattern.GENERATOR()));
    }

    @Override
    public void org$apache$spark$sql$catalyst$expressions$Generator$_setter_$nodePatterns_$eq(Seq<Enumeration.Value> patterns) {}

    @Override
    public int productArity() {
        return 2;
    }

    @Override
    public Object productElement(int place) {
        return List.of(lookup, keys).get(place);
    }

    @Override
    public boolean canEqual(Object other) {
        return other instanceof LookupGenerator;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof LookupGenerator that && lookup.equals(that.lookup) && keys.equals(that.keys);
    }

    @Override
    public int hashCode() {
        return Objects.hash(lookup, keys);
    }
}
