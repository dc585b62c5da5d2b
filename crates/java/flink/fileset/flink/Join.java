package fileset.flink;

import java.io.Serializable;
import org.apache.flink.table.types.logical.RowType;

/**
 * One lookup join, as the planner sends it to the tasks.
 *
 * @param columns those of a match
 * @param sources the lookup's name for each of them, or null where it repeats the join's value
 * @param keys the place among the columns of each value that the join gives
 * @param inputs the place among those values of each that the lookup reads
 * @param isDirect whether those are a key's parts, and any point, with no option in the way
 */
record Join(
        TableOptions options,
        RowType columns,
        String[] sources,
        int[] keys,
        int[] inputs,
        boolean isDirect,
        boolean hasPoint)
        implements Serializable {

    String keyName(int key) {
        return columns.getFieldNames().get(keys[key]);
    }

    KeyType keyType(int key) {
        return KeyType.of(keyName(key), columns.getTypeAt(keys[key]));
    }
}
