import fileset.Lookup;
import fileset.Row;
import java.math.BigDecimal;
import java.net.URL;
import java.net.URLClassLoader;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;

/** One row at a time. */
public final class LookupTest {
    private static final String SHOPS = "{'key': 'city,n:int', 'on_duplicate': 'all'}";

    private static void same(String wanted, List<String[]> rows) {
        Check.equal(wanted, Arrays.deepToString(rows.toArray()));
    }

    private static Lookup shops(String path) {
        Check.build(path, SHOPS, "city,n,shop,note\nKöln,1,Café 🍰,\nKöln,1,Zwei,x\nOslo,2,To,y\n");
        return Lookup.open(path, null);
    }

    public static void valuesGoInAndComeOutAsText() {
        try (Lookup shops = shops("text.fs")) {
            Check.equal(List.of("shop", "note"), shops.columns());
            same("[[Café 🍰, null], [Zwei, x]]", shops.matches("Köln", "01"));
            same("[[To, y]]", shops.matches("Oslo\0\0" + " ".repeat(5000), "2"));
            same("[[To, y]]", shops.matches("Oslo", " ".repeat(50_000) + "2\u00a0"));
            same("[]", shops.matches("Oslo\0x", "2"));
            Check.equal(null, shops.get("Oslo", null));
            Check.equal(null, shops.get("🍰", "1"));
            for (String half : List.of("\ud83d", "\ud83dx", "🍰\udf70")) {
                Check.thrown(Lookup.Failure.class, "surrogate", () -> shops.get(half, "1"));
            }
            Check.equal(101, Check.thrown(Lookup.Failure.class, "zwölf", () -> shops.get("Oslo", "zwölf")).status);
            Check.equal("Usage", Check.thrown(Lookup.Failure.class, "2 values", () -> shops.get("Oslo")).kind());
            Check.require(IntStream.range(0, 20_000).parallel().allMatch(n -> shops.get("Oslo", "2")[0].equals("To")), "threads");
        }
        Check.equal(4, Check.thrown(Lookup.Failure.class, "none.fs", () -> Lookup.open("none.fs", null)).status);
        Check.thrown(Lookup.Failure.class, "is null", () -> Lookup.open(null, null));
        Check.thrown(IllegalArgumentException.class, "NUL", () -> Lookup.open("a\0b", null));
    }

    public static void theExampleRoutineGivesNames() {
        Check.build("customers.fs", "{'key': 'id'}", "id,tier,name\n42,gold,Globex\n");
        Check.equal("Globex null", CustomerRoutine.name("42") + " " + CustomerRoutine.name("5"));
    }

    public static void eachClassLoaderGetsALibraryOfItsOwn() throws Exception {
        shops("loaders.fs").close();
        URL[] jar = {Lookup.class.getProtectionDomain().getCodeSource().getLocation()};
        for (int loaders = 0; loaders < 2; loaders++) {
            Class<?> other = new URLClassLoader(jar, ClassLoader.getPlatformClassLoader()).loadClass("fileset.Lookup");
            Object shops = other.getMethod("open", String.class, String.class).invoke(null, "loaders.fs", null);
            Check.equal(new String[] {"To", "y"}, other.getMethod("get", String[].class).invoke(shops, (Object) new String[] {"Oslo", "2"}));
        }
    }

    public static void anAnswerMayBeOfAnySize() {
        String note = "é".repeat(300_000);
        Check.build("long.fs", "{'key': 'id', 'on_duplicate': 'all'}", "id,note\n1," + note + "\n" + "2,x\n".repeat(5000));
        try (Lookup notes = Lookup.open("long.fs", null)) {
            Check.equal(5000, notes.matches("2").size());
            Check.equal(note, notes.get("1")[0]);
            Check.equal(note, notes.row("1").getText(0));
            Check.equal("x", notes.rows(2).get(4999).getText(0));
        }
    }

    public static void copiesReloadTogetherAndCloseApart() {
        Lookup shops = shops("copies.fs");
        try (Lookup copy = shops.copy()) {
            Check.build("copies.fs", SHOPS, "city,n,shop,note\nOslo,2,Ny,z\n");
            same("[[To, y]]", copy.matches("Oslo", "2"));
            Row kept = shops.row("Oslo", 2);
            Check.require(shops.reload() && !shops.reload(), "reload");
            shops.close();
            shops.close();
            same("[[Ny, z]]", copy.matches("Oslo", "2"));
            Check.equal("[To, y]", kept.toString());
        }
        for (Check.Action use : List.<Check.Action>of(() -> shops.get("Oslo", "2"), () -> shops.row(2), shops::copy, shops::reload)) {
            Check.thrown(IllegalStateException.class, "closed", use);
        }
    }

    public static void anotherThreadMayCloseIt() throws InterruptedException {
        shops("closing.fs").close();
        for (int round = 0; round < 50; round++) {
            Lookup shops = Lookup.open("closing.fs", null);
            CountDownLatch started = new CountDownLatch(1);
            CompletableFuture<Void> user = CompletableFuture.runAsync(() -> {
                while (true) {
                    started.countDown();
                    Check.equal("To", shops.get("Oslo", "2")[0]);
                }
            });
            started.await();
            shops.close();
            Check.thrown(IllegalStateException.class, "closed", user::join);
        }
    }

    public static void rowsHaveTheColumnsOwnTypesOnEitherRoute() {
        String types = "n:int,x:float,small:decimal(9,2),wide:decimal(30,4),day:date,at:timestamp,zoned:timestamp,yes:bool,token:uuid,clock:time";
        String uuid = "123e4567-e89b-12d3-a456-426614174000";
        Check.build("typed.fs", "{'key': 'id:int', 'type': '" + types + "'}",
                "id,n,x,small,wide,day,at,zoned,yes,token,clock\n"
                        + "1,-9007199254740993,0.1,-1.5,-12345678901234567890123.4567,1969-12-31,1969-12-31 23:59:59.5,"
                        + "2024-03-01T12:30:00+02:00,true," + uuid + ",12:30:01\n2,,,,,,,,,,\n");
        for (String options : new String[] {null, Check.json("{'reload': 'true'}")}) {
            try (Lookup typed = Lookup.open("typed.fs", options)) {
                Row row = typed.row(1);
                Check.equal("[-9007199254740993, 0.1, -1.50, -12345678901234567890123.4567, 1969-12-31, 1969-12-31T23:59:59.500, "
                        + "2024-03-01T10:30:00Z, true, " + uuid + ", 12:30:01]", row.toString());
                Check.equal(List.of(-9007199254740993L, -150L, -1L), List.of(row.getLong(0), row.getLong(2), row.getLong(4)));
                Check.equal(Arrays.toString(new Object[10]), typed.row(2).toString());
                Check.equal(null, typed.row(3));
                Check.thrown(IllegalStateException.class, "float64 is not a long", () -> row.getLong(1));
                Check.thrown(IllegalStateException.class, "not text", () -> row.getText(0));
            }
        }
    }

    public static void keysMayBeTyped() {
        UUID uuid = UUID.fromString("123e4567-e89b-12d3-a456-426614174000");
        Check.build("keys.fs", "{'key': 'a:decimal,b:date,c:timestamp,d:timestamp,e:uuid,f:bool'}",
                "a,b,c,d,e,f,v\n1200,2024-02-29,2024-03-01 12:00:00,2024-03-01T10:00:00Z," + uuid + ",true,hit\n");
        for (String options : new String[] {null, Check.json("{'default': 'v=miss'}")}) {
            try (Lookup keys = Lookup.open("keys.fs", options)) {
                for (Object number : List.of(new BigDecimal("1.2E+3"), 1200, 1200.0, "1200")) {
                    for (Object zoned : List.of(Instant.parse("2024-03-01T10:00:00Z"), OffsetDateTime.parse("2024-03-01T12:00+02:00"))) {
                        Row row = keys.row(number, LocalDate.of(2024, 2, 29), LocalDateTime.of(2024, 3, 1, 12, 0), zoned, uuid, true);
                        Check.equal("[hit]", String.valueOf(row));
                    }
                }
                Check.thrown(IllegalArgumentException.class, "java.util.Date", () -> keys.row(new java.util.Date()));
            }
        }
    }

    public static void aPointChoosesAmongAHistory() {
        Check.build("rates.fs", "{'as_of': 'day:date'}", "day,rate\n2024-02-01,1.2\n2024-01-01,1.1\n");
        try (Lookup rates = Lookup.open("rates.fs", Check.json("{'select': 'rate', 'default': {'rate': 1}}"))) {
            same("[[1.1]]", rates.matchesAt("2024-01-31"));
            same("[[1]]", rates.matchesAt("2023-01-31"));
        }
        try (Lookup rates = Lookup.open("rates.fs", Check.json("{'select': 'rate'}"))) {
            Check.equal("[[1.2]]", rates.rowsAt(LocalDate.of(2024, 2, 1)).toString());
            OffsetDateTime morning = OffsetDateTime.parse("2024-02-01T08:00+09:00");
            Check.equal("[[1.2]] [[1.2]]", rates.rowsAt(morning) + " " + rates.rowsAt(morning.toZonedDateTime()));
            Check.equal("[[1.1], [1.2]]", rates.history().toString());
        }
        try (Lookup rates = Lookup.open("rates.fs", Check.json("{'select': 'rate', 'direction': 'forward'}"))) {
            Check.equal("[[1.2]]", rates.rowsAt(LocalDate.of(2024, 1, 2)).toString());
        }
    }
}
