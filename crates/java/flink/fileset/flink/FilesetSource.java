package fileset.flink;

import java.util.Arrays;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.abilities.SupportsProjectionPushDown;
import org.apache.flink.table.connector.source.lookup.AsyncLookupFunctionProvider;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.functions.AsyncLookupFunction;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;

/** The table, as Flink's planner sees it. */
final class FilesetSource implements LookupTableSource, SupportsProjectionPushDown {
    private final Declaration declaration;
    private RowType projected;

    FilesetSource(Declaration declaration, RowType projected) {
        this.declaration = declaration;
        this.projected = projected;
    }

    @Override
    public boolean supportsNestedProjection() {
        return false;
    }

    @Override
    public void applyProjection(int[][] places, DataType produced) {
        projected = (RowType) produced.getLogicalType();
    }

    @Override
    public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
        if (Arrays.stream(context.getKeys()).anyMatch(path -> path.length > 1)) {
            throw new ValidationException("a fileset cannot be joined on a field inside a row");
        }
        Join join = declaration.join(projected, Arrays.stream(context.getKeys()).mapToInt(path -> path[0]).toArray());
        return declaration.asksDatabase() ? new Either(join) : LookupFunctionProvider.of(new RowLookup(join));
    }

    /** Flink takes the asynchronous one, which batches its queries, unless a hint says otherwise. */
    private record Either(Join join) implements LookupFunctionProvider, AsyncLookupFunctionProvider {
        @Override
        public LookupFunction createLookupFunction() {
            return new RowLookup(join);
        }

        @Override
        public AsyncLookupFunction createAsyncLookupFunction() {
            return new BatchedLookup(join);
        }
    }

    @Override
    public DynamicTableSource copy() {
        return new FilesetSource(declaration, projected);
    }

    @Override
    public String asSummaryString() {
        return "fileset";
    }
}
