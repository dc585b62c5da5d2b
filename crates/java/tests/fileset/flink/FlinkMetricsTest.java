package fileset.flink;

import fileset.Lookup;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.SimpleCounter;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.RowType;

/** A task's counters, which a mini cluster shows only to a reporter. */
public final class FlinkMetricsTest {
    private static FunctionContext contextOf(Map<String, Counter> counters) {
        MetricGroup group = new UnregisteredMetricsGroup() {
            @Override
            public MetricGroup addGroup(String name) {
                return this;
            }

            @Override
            public Counter counter(String name) {
                return counters.computeIfAbsent(name, same -> new SimpleCounter());
            }
        };
        return new FunctionContext(null) {
            @Override
            public MetricGroup getMetricGroup() {
                return group;
            }
        };
    }

    public static void hitsAndMissesAreCountedOnEitherRoute() throws IOException {
        Lookup.build(Files.writeString(Path.of("counted.csv"), "id,v\n1,a\n").toString(), "counted.fs", "{\"key\": \"id:int\"}");
        RowType columns = new RowType(List.of(new RowType.RowField("id", new BigIntType())));
        for (Map<String, String> options : List.of(Map.of("path", "counted.fs"), Map.of("path", "counted.fs", "max-age", "1h"))) {
            Join join = Declaration.check(TableOptions.of(options), columns, new int[0]).join(columns, new int[] {0});
            Map<String, Counter> counters = new TreeMap<>();
            try (Finder finder = new Finder(join, contextOf(counters))) {
                List.of(1L, 2L, 3L).forEach(id -> finder.find(finder.valuesOf(GenericRowData.of(id))));
            }
            List<Long> counts = counters.values().stream().map(Counter::getCount).toList();
            if (join.isDirect() != (options.size() == 1) || !counts.equals(List.of(0L, 1L, 2L))) {
                throw new AssertionError(counters.keySet() + " are " + counts + " under " + options);
            }
        }
    }
}
