package fileset.flink;

import fileset.Description;
import fileset.Field;
import fileset.Filesets;
import fileset.Lookup;
import fileset.Stage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.RowType;

/**
 * A table's columns, checked against its reference. Each is one that the lookup reads, which a join
 * must give, or one that it adds.
 *
 * @param inputs the declared columns that it reads
 * @param sources the lookup's name for each of the other declared columns
 * @param added all that it adds, as the options stand
 * @param directOrder the inputs as key and point, if a {@link Lookup} can serve; else null
 */
record Declaration(
        TableOptions options,
        boolean asksDatabase,
        List<Field> inputs,
        Map<String, String> sources,
        List<Field> added,
        List<String> directOrder,
        boolean hasPoint) {

    static Declaration check(TableOptions given, RowType declared, int[] primaryKey) {
        try {
            Description fileset = Filesets.describe(given.path());
            TableOptions options = given;
            if (fileset == null && primaryKey.length > 0 && !options.hasAny("on", "range", "as_of")) {
                List<String> names = Arrays.stream(primaryKey).mapToObj(declared.getFieldNames()::get).toList();
                options = options.withDefault("key", TableOptions.quoted(names));
            }
            boolean asksDatabase = options.hasAny("table", "query");
            // A miss that was remembered would be the answer to each of Flink's retries too.
            if (asksDatabase && !options.hasAny("cache_ttl")) {
                options = options.withDefault("cache_size", "0");
            }
            // Flink makes the nulls of a miss itself.
            if (!options.hasAny("default", "on_hit")) {
                options = options.withDefault("on_miss", "drop");
            }
            try (Stage stage = Stage.open(options.path(), options.json())) {
                Description plain = given.hasOnly("on", "at") ? fileset : null;
                return of(stage, options, asksDatabase, declared, plain);
            }
        } catch (Lookup.Failure failure) {
            throw new ValidationException(failure.getMessage(), failure);
        }
    }

    /** @param plain the fileset, if no option stands between it and a {@link Lookup} */
    private static Declaration of(
            Stage stage, TableOptions options, boolean asksDatabase, RowType declared, Description plain) {
        List<String> names = declared.getFieldNames();
        List<String> read = stage.inputs(names);
        List<Field> inputs = new ArrayList<>();
        for (String name : read) {
            inputs.add(new Field(name, KeyType.of(name, declared.getTypeAt(names.indexOf(name))).type()));
        }
        List<Field> added = stage.bind(inputs).added();
        List<String> addedNames = added.stream().map(Field::name).toList();
        Map<String, String> sources = new LinkedHashMap<>();
        for (RowType.RowField column : declared.getFields()) {
            if (!read.contains(column.getName())) {
                int place = find(addedNames, column.getName());
                if (place < 0) {
                    throw new ValidationException("the table declares the column `" + column.getName()
                            + "`, but the lookup reads " + read + " and adds " + addedNames);
                }
                Readers.of(column.getName(), added.get(place).type(), column.getType());
                sources.put(column.getName(), addedNames.get(place));
            }
        }
        boolean hasPoint = plain != null && plain.hasPoints();
        List<Integer> order = stage.inputs().stream().map(name -> find(read, name)).toList();
        boolean isDirect = plain != null && !order.contains(-1) && order.size() == plain.key().size() + (hasPoint ? 1 : 0);
        List<String> directOrder = isDirect ? order.stream().map(read::get).toList() : null;
        return new Declaration(options, asksDatabase, inputs, sources, added, directOrder, hasPoint);
    }

    /** As the library finds a column: exactly, or else without case if only one fits. Else -1. */
    static int find(List<String> names, String wanted) {
        List<String> alike = names.stream().filter(wanted::equalsIgnoreCase).toList();
        return names.indexOf(alike.size() == 1 ? alike.get(0) : wanted);
    }

    /** Plans a join that needs these columns, and has values for those at {@code keys}. */
    Join join(RowType projected, int[] keys) {
        List<String> keyNames = Arrays.stream(keys).mapToObj(projected.getFieldNames()::get).toList();
        for (Field input : inputs) {
            if (!keyNames.contains(input.name())) {
                throw new ValidationException("the join must set `" + input.name()
                        + "` equal to a column of the same type, since the lookup reads it");
            }
        }
        List<String> wanted = projected.getFieldNames().stream().map(sources::get).toList();
        List<Field> needed = added.stream().filter(field -> wanted.contains(field.name())).toList();
        // To select nothing would select all.
        List<Field> read = needed.isEmpty() ? added.stream().limit(1).toList() : needed;
        List<String> stored = new ArrayList<>(read.stream().map(Field::name).toList());
        stored.remove(options.flags().get("source_column"));
        boolean narrows = !options.hasAny("select", "default", "on_hit")
                && stored.stream().noneMatch(name -> name.matches(".*_right\\d*"));
        TableOptions narrowed = narrows ? options.withDefault("select", TableOptions.quoted(stored)) : options;
        boolean isDirect = directOrder != null && narrows && needed.stream().noneMatch(it -> it.type().isNested());
        List<String> order = isDirect ? directOrder : inputs.stream().map(Field::name).toList();
        int[] inputKeys = order.stream().mapToInt(keyNames::indexOf).toArray();
        return new Join(narrowed, projected, wanted.toArray(String[]::new), keys, inputKeys, isDirect, hasPoint);
    }
}
