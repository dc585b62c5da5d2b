package fileset;

import java.util.List;

/**
 * The coordinator of a build that many machines share. It holds the writer's lock until it publishes
 * or is closed. Send {@link #plan} to the workers, who must see the folder at the same path.
 */
public final class SharedBuild implements AutoCloseable {
    private final byte[] plan;
    private final long handle;

    private SharedBuild(Parcel.Reader opened) {
        plan = opened.array(byte[].class);
        handle = opened.number();
    }

    /**
     * Begins a build of at least this many partitions, up to 256.
     *
     * @param sample some thousands of the source's rows
     * @param sourceName what {@code fileset info} is to show
     */
    public static SharedBuild begin(Batch sample, String sourceName, String path, int partitions, String options) {
        if (partitions < 1) {
            throw new IllegalArgumentException("partitions must be at least 1");
        }
        Parcel request = Native.request("begin shared", path, options).putText(sourceName).putNumber(partitions);
        return new SharedBuild(Native.call(sample.putWithFields(request)));
    }

    /** For {@link BuildPlan#BuildPlan}. */
    public byte[] plan() {
        return plan.clone();
    }

    /** Takes exactly one receipt for each partition. Returns the report, as JSON. */
    public String publish(List<String> receipts) {
        return Native.call(Native.request("publish", handle).putList(receipts, Parcel::putText)).text();
    }

    @Override
    public void close() {
        Native.close(handle);
    }
}
