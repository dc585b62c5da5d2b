package fileset;

import java.util.List;

/** A worker's part in a {@link SharedBuild}. Any attempt at a partition may fail or be repeated. */
public final class BuildPlan implements AutoCloseable {
    private final int partitions;
    private final long handle;

    public BuildPlan(byte[] plan) {
        Parcel.Reader opened = Native.call(Native.request("open plan", "", null).put(plan, plan.length));
        partitions = opened.count();
        handle = opened.number();
    }

    public int partitions() {
        return partitions;
    }

    /** The partition of each row. The key's columns are enough. */
    public int[] partitionOf(Batch rows) {
        return Native.call(rows.putWithFields(Native.request("partition of", handle))).array(int[].class);
    }

    /** Writes a partition from all of its rows. Their last column is an int64 that rises in the source's order. */
    public Load write(int partition, List<Field> fields) {
        if (partition < 0) {
            throw new IllegalArgumentException("there is no partition " + partition);
        }
        return new Load(Native.request("load partition", handle).putNumber(partition), fields);
    }

    @Override
    public void close() {
        Native.close(handle);
    }
}
