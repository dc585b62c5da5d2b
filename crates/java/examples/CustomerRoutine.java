import fileset.Lookup;

/**
 * A Talend routine: a tMap expression calls {@code CustomerRoutine.name(row1.customer)}.
 *
 * <p>A DataStage Java stage opens its Lookup in initialize() and closes it in terminate().
 */
public final class CustomerRoutine {
    private static final Lookup SHARED = Lookup.open("customers.fs", "{\"select\": \"name\"}");
    private static final ThreadLocal<Lookup> CUSTOMERS = ThreadLocal.withInitial(SHARED::copy);

    /** The customer's name, or null. */
    public static String name(String id) {
        String[] row = CUSTOMERS.get().get(id);
        return row == null ? null : row[0];
    }

    public static void main(String[] ids) {
        for (String id : ids) {
            System.out.println(id + ": " + name(id));
        }
    }
}
