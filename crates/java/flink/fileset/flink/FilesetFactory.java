package fileset.flink;

import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.types.logical.RowType;

/** The connector {@code fileset}: a table for lookup joins. */
public final class FilesetFactory implements DynamicTableSourceFactory {
    private static final ConfigOption<String> PATH = ConfigOptions.key("path")
            .stringType()
            .noDefaultValue()
            .withDescription("A fileset, a plain file or a database URL.");

    @Override
    public String factoryIdentifier() {
        return "fileset";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of(PATH);
    }

    /** The others are the flags of {@code fileset probe}, which the library checks. */
    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of();
    }

    @Override
    public DynamicTableSource createDynamicTableSource(Context context) {
        if (!context.getCatalogTable().getOptions().containsKey(PATH.key())) {
            throw new ValidationException("the connector fileset needs the option 'path'");
        }
        RowType declared = (RowType) context.getPhysicalRowDataType().getLogicalType();
        // A JDBC driver may be among the job's own jars.
        Thread thread = Thread.currentThread();
        ClassLoader before = thread.getContextClassLoader();
        thread.setContextClassLoader(context.getClassLoader());
        try {
            TableOptions options = TableOptions.of(context.getCatalogTable().getOptions());
            return new FilesetSource(Declaration.check(options, declared, context.getPrimaryKeyIndexes()), declared);
        } finally {
            thread.setContextClassLoader(before);
        }
    }
}
