package fileset.flink;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.AsyncLookupFunction;
import org.apache.flink.table.functions.FunctionContext;

/**
 * Answers the rows that arrive during one query with the next, so no row waits for a timer.
 * Flink's generated code needs it public.
 */
public final class BatchedLookup extends AsyncLookupFunction {
    private static final long serialVersionUID = 1;

    private record Waiting(Object[] values, CompletableFuture<Collection<RowData>> matches) {}

    private final Join join;
    private transient Finder finder;
    /** Flink bounds it, by the capacity of the join. */
    private transient BlockingQueue<Waiting> queue;

    private transient Thread worker;

    BatchedLookup(Join join) {
        this.join = join;
    }

    @Override
    public void open(FunctionContext context) {
        finder = new Finder(join, context);
        queue = new LinkedBlockingQueue<>();
        worker = new Thread(this::work, "fileset lookups");
        worker.setDaemon(true);
        worker.start();
    }

    @Override
    public CompletableFuture<Collection<RowData>> asyncLookup(RowData keys) {
        Object[] values = finder.valuesOf(keys);
        if (values == null) {
            return CompletableFuture.completedFuture(List.of());
        }
        Waiting waiting = new Waiting(values, new CompletableFuture<>());
        queue.add(waiting);
        return waiting.matches();
    }

    private void work() {
        List<Waiting> batch = new ArrayList<>();
        while (true) {
            try {
                batch.add(queue.take());
            } catch (InterruptedException closed) {
                return;
            }
            queue.drainTo(batch);
            try {
                List<List<RowData>> matches = finder.findAll(batch.stream().map(Waiting::values).toList());
                for (int row = 0; row < batch.size(); row++) {
                    batch.get(row).matches().complete(matches.get(row));
                }
            } catch (RuntimeException | Error failure) {
                batch.forEach(waiting -> waiting.matches().completeExceptionally(failure));
            }
            batch.clear();
        }
    }

    /** A query that is under way is left to end by itself. */
    @Override
    public void close() {
        if (worker != null) {
            worker.interrupt();
            finder.close();
        }
    }
}
