package fileset.spark;

import fileset.Field;
import fileset.Probe;
import fileset.Stage;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/**
 * A lookup, as the driver has checked it against an input.
 *
 * @param keys the columns that it reads
 * @param stored those that it adds, as the fileset had them
 * @param added the same, as Spark has them
 */
public record PlannedLookup(Recipe recipe, List<Field> keys, List<Field> stored, StructType added, boolean failsOnMiss)
        implements Serializable {

    /** On an executor. */
    Probe bind() {
        Stage stage = Stages.forTask(recipe);
        Probe probe = stage.bind(keys);
        if (!probe.added().equals(stored)) {
            throw Options.usage("the columns of " + recipe
                    + " are no longer those that the query was planned with; call enrich again");
        }
        return probe.as(Types.fields(added).stream().map(Field::type).toList());
    }

    DataType addedType(int place) {
        return added.fields()[place].dataType();
    }

    @Override
    public String toString() {
        return recipe.toString();
    }
}
