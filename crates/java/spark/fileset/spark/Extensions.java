package fileset.spark;

import static fileset.spark.Seqs.list;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.SparkSessionExtensionsProvider;
import org.apache.spark.sql.catalyst.FunctionIdentifier;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.ExpressionInfo;
import org.apache.spark.sql.catalyst.expressions.FunctionTableSubqueryArgumentExpression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.NamedArgumentExpression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructType;
import scala.Function1;
import scala.Tuple3;
import scala.collection.immutable.Seq;
import scala.runtime.BoxedUnit;

/** Adds the table function {@code fileset_enrich} to SQL. Spark finds this class in the jar. */
public final class Extensions implements SparkSessionExtensionsProvider {
    private static final String NAME = "fileset_enrich";
    private static final String FORM = NAME + "(TABLE(input), 'path', option => constant, ...)";

    /** For Spark to call. */
    public Extensions() {}

    @Override
    public BoxedUnit apply(SparkSessionExtensions extensions) {
        Function1<Seq<Expression>, LogicalPlan> plan = arguments -> plan(list(arguments));
        ExpressionInfo info = new ExpressionInfo(
                Extensions.class.getName(), null, NAME, FORM + " - Adds looked-up columns.", "", "", "", "", "", "", "built-in");
        extensions.injectTableFunction(new Tuple3<>(new FunctionIdentifier(NAME), info, plan));
        extensions.injectPlannerStrategy(session -> LookupStrategy.INSTANCE);
        return BoxedUnit.UNIT;
    }

    private static LogicalPlan plan(List<Expression> arguments) {
        if (arguments.size() < 2
                || !(arguments.get(0) instanceof FunctionTableSubqueryArgumentExpression input)
                || input.hasRepartitioning()
                || !(constant(arguments.get(1)) instanceof String reference)) {
            throw Options.usage("write " + FORM);
        }
        Map<String, Object> options = new LinkedHashMap<>();
        for (Expression argument : arguments.subList(2, arguments.size())) {
            if (!(argument instanceof NamedArgumentExpression named)) {
                throw Options.usage("options need names; write " + FORM);
            }
            if (options.put(named.key().toLowerCase(Locale.ROOT), constant(named.value())) != null) {
                throw Options.usage(named.key() + " is given twice; give an array(...)");
            }
        }
        return LookupGenerator.over(input.plan(), reference, options);
    }

    private static Object constant(Expression value) {
        if (!value.foldable()) {
            throw Options.usage("a path or an option must be a constant; write " + FORM);
        }
        return plain(value.eval(null), value.dataType());
    }

    private static Object plain(Object value, DataType type) {
        if (value == null || value instanceof Boolean) {
            return value;
        }
        if (type instanceof ArrayType array) {
            return items((ArrayData) value, array.elementType());
        }
        Map<Object, Object> table = new LinkedHashMap<>();
        if (type instanceof MapType map) {
            List<Object> values = items(((MapData) value).valueArray(), map.valueType());
            items(((MapData) value).keyArray(), map.keyType()).forEach(key -> table.put(key, values.get(table.size())));
            return table;
        }
        if (type instanceof StructType struct) {
            for (int at = 0; at < struct.size(); at++) {
                DataType inner = struct.fields()[at].dataType();
                table.put(struct.fields()[at].name(), plain(((InternalRow) value).get(at, inner), inner));
            }
            return table;
        }
        // As text, a date is spelled out, where its value would be a number of days.
        return type instanceof StringType ? value.toString() : new Literal(value, type).toString();
    }

    private static List<Object> items(ArrayData values, DataType type) {
        List<Object> items = new ArrayList<>();
        for (int at = 0; at < values.numElements(); at++) {
            items.add(plain(values.get(at, type), type));
        }
        return items;
    }
}
