package fileset;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;

/** No user's call is known to panic, so these break the protocol. A panic that got out would end the JVM. */
public final class PanicTest {
    public static void aPanicInACallIsAFailure() {
        try {
            Native.call(Native.request("nonsense", "", null));
        } catch (Lookup.Failure failure) {
            if (failure.status == Lookup.Failure.INTERNAL && failure.getMessage().contains("nonsense")) {
                return;
            }
        }
        throw new AssertionError("no internal failure");
    }

    public static void aPanicInARowLookupIsAFailure() throws java.io.IOException {
        Files.writeString(Path.of("panic.csv"), "id,v\n1,a\n");
        Parcel.Reader opened = Native.call(Native.request("open cursor", "panic.csv", "{\"key\": \"id\"}"));
        Type.takeFields(opened);
        long rows = Native.openRows(opened.number());
        ByteBuffer buffer = ByteBuffer.allocateDirect(256).order(ByteOrder.LITTLE_ENDIAN);
        buffer.putInt(1, 1000);
        Native.get(rows, Native.address(buffer), buffer.capacity());
        Native.closeRows(rows);
        if (buffer.getInt(0) != -Lookup.Failure.INTERNAL) {
            throw new AssertionError(buffer.getInt(0));
        }
    }
}
