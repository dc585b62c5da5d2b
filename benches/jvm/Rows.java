import fileset.Lookup;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** The Java side of {@code row:java}: Rows FILESET KEYS. It does what get/rows.c does, with a fresh handle each round. */
public final class Rows {
    private static String round(String fileset, Path keys) throws IOException {
        long hits = 0;
        long checksum = 0;
        try (Lookup lookup = Lookup.open(fileset, null); BufferedReader lines = Files.newBufferedReader(keys)) {
            for (String key; (key = lines.readLine()) != null; ) {
                String[] row = lookup.get(key);
                if (row != null) {
                    hits++;
                    for (String value : row) {
                        checksum += value == null ? 0 : value.length() + 256 * value.charAt(0);
                    }
                }
            }
        }
        return hits + " " + Long.toHexString(checksum);
    }

    public static void main(String[] arguments) throws IOException {
        System.out.println("ready");
        while (System.in.read() >= 0) {
            System.out.println(round(arguments[0], Path.of(arguments[1])));
        }
    }
}
