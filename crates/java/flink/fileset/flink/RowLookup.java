package fileset.flink;

import java.util.Collection;
import java.util.List;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;

/** Answers each row at once, on the task's own thread. Flink's generated code needs it public. */
public final class RowLookup extends LookupFunction {
    private static final long serialVersionUID = 1;

    private final Join join;
    private transient Finder finder;

    RowLookup(Join join) {
        this.join = join;
    }

    @Override
    public void open(FunctionContext context) {
        finder = new Finder(join, context);
    }

    @Override
    public Collection<RowData> lookup(RowData keys) {
        Object[] values = finder.valuesOf(keys);
        return values == null ? List.of() : finder.find(values);
    }

    @Override
    public void close() {
        if (finder != null) {
            finder.close();
        }
    }
}
