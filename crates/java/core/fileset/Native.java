package fileset;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Locale;

/** The native library. {@code bridge.rs} is the other end. */
final class Native {
    /** The status of a call on an object that is closed. */
    private static final int CLOSED = -1;

    /** How the folders begin into which the library is unpacked. */
    private static final String UNPACKED = "fileset-library";

    /** A younger folder may be of a JVM that is about to load its library. */
    private static final long LOADING_MILLIS = 60_000;

    static {
        String given = System.getProperty("fileset.library");
        if (given == null) {
            loadFromJar();
        } else {
            System.load(Paths.get(given).toAbsolutePath().toString());
        }
        start();
    }

    private Native() {}

    /** The JVM gives a file to one class loader only, so each unpacks its own. */
    private static void loadFromJar() {
        String system = System.getProperty("os.name").toLowerCase(Locale.ROOT).split(" ")[0];
        String processor = System.getProperty("os.arch").replace("amd64", "x86_64").replace("arm64", "aarch64");
        String name = System.mapLibraryName("fileset_java");
        String platform = system + "-" + processor;
        try (InputStream packed = Native.class.getResourceAsStream("native/" + platform + "/" + name)) {
            if (packed == null) {
                throw new UnsatisfiedLinkError("this fileset.jar has no library for " + platform
                        + "; build it there, or name a library with -Dfileset.library");
            }
            // Only its owner may enter the folder.
            Path folder = Files.createTempDirectory(UNPACKED);
            Path file = folder.resolve(name);
            try {
                Files.copy(packed, file);
                System.load(file.toAbsolutePath().toString());
            } finally {
                if (!remove(folder.toFile(), name)) {
                    removeEarlier(folder.toFile().getParentFile(), name);
                }
            }
        } catch (IOException failure) {
            throw new UnsatisfiedLinkError("cannot unpack fileset's library into java.io.tmpdir: " + failure);
        }
    }

    private static boolean remove(File folder, String library) {
        new File(folder, library).delete();
        return folder.delete();
    }

    /** Windows removes no library that is loaded, so each start clears up after the JVMs that have ended. */
    private static void removeEarlier(File parent, String library) {
        long before = System.currentTimeMillis() - LOADING_MILLIS;
        File[] earlier = parent.listFiles(it -> it.getName().startsWith(UNPACKED) && it.lastModified() < before);
        for (File folder : earlier == null ? new File[0] : earlier) {
            remove(folder, library);
        }
    }

    /** Begins a call that concerns no object. */
    static Parcel request(String name, String path, String options) {
        if (path != null && path.indexOf(0) >= 0 || options != null && options.indexOf(0) >= 0) {
            throw new IllegalArgumentException("a path or option holds a NUL");
        }
        return request(name, 0).putText(path).putText(options);
    }

    static Parcel request(String name, long handle) {
        return new Parcel().putText(name).putNumber(handle);
    }

    static Parcel.Reader call(Parcel request) {
        Parcel.Reader reply = new Parcel.Reader(call(request.pack()));
        int status = reply.count();
        if (status == CLOSED) {
            throw new IllegalStateException("it is closed");
        }
        if (status != 0) {
            throw new Lookup.Failure(status, reply.text());
        }
        return reply;
    }

    static void close(long handle) {
        call(request("close", handle));
    }

    /** The library calls this, on any thread. */
    private static Object[] serve(Object[] request) {
        return Jdbc.serve(new Parcel.Reader(request)).pack();
    }

    private static native void start();

    private static native Object[] call(Object[] request);

    static native long address(ByteBuffer direct);

    static native long openRows(long cursor);

    static native int get(long rows, long buffer, int capacity);

    static native void closeRows(long rows);
}
