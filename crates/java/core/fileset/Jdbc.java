package fileset;

import java.net.SocketTimeoutException;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLRecoverableException;
import java.sql.SQLTimeoutException;
import java.sql.SQLTransientConnectionException;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import javax.sql.DataSource;

/**
 * Databases through your own JDBC driver. A {@code jdbc:} URL serves wherever a database URL does, and
 * {@link #url} makes one of a DataSource.
 */
public final class Jdbc {
    private static final String SOURCE_PREFIX = "jdbc:datasource:";
    /** How deep to follow an exception's causes, which may form a circle. */
    private static final int MOST_CAUSES = 8;

    private static final AtomicLong LAST_NUMBER = new AtomicLong();
    private static final Map<String, DataSource> SOURCES = new ConcurrentHashMap<>();
    /** The connectors and sessions that the library holds by number. {@code jdbc.rs} is the other end. */
    private static final Map<Long, Object> HELD = new ConcurrentHashMap<>();

    private Jdbc() {}

    /** A URL that stands for the DataSource in this JVM, until you {@link #forget} it. */
    public static synchronized String url(DataSource source) {
        Objects.requireNonNull(source);
        for (Map.Entry<String, DataSource> known : SOURCES.entrySet()) {
            if (known.getValue() == source) {
                return known.getKey();
            }
        }
        String url = SOURCE_PREFIX + LAST_NUMBER.incrementAndGet();
        SOURCES.put(url, source);
        return url;
    }

    /** Lookups that are open go on using it. */
    public static synchronized void forget(DataSource source) {
        SOURCES.values().removeIf(known -> known == source);
    }

    private interface Opener {
        Connection open() throws SQLException;
    }

    /** Opens connections on the library's threads, as the thread that named the URL would. */
    private static final class Connector {
        private final ClassLoader loader = Thread.currentThread().getContextClassLoader();
        private final Opener opener;

        Connector(Opener opener) {
            this.opener = opener;
        }

        JdbcSession connect() throws SQLException {
            ClassLoader before = Thread.currentThread().getContextClassLoader();
            Thread.currentThread().setContextClassLoader(loader);
            try {
                return new JdbcSession(opener.open());
            } finally {
                Thread.currentThread().setContextClassLoader(before);
            }
        }
    }

    /** The reply starts with whether the call failed. */
    static Parcel serve(Parcel.Reader request) {
        try {
            Parcel reply = new Parcel().putFlag(false);
            serve(request.text(), request.number(), request, reply);
            return reply;
        } catch (SQLException | RuntimeException | LinkageError failure) {
            return refusal(failure);
        }
    }

    private static void serve(String name, long handle, Parcel.Reader request, Parcel reply) throws SQLException {
        switch (name) {
            case "find":
                Opener opener = find(request.text(), request.list(in -> new String[] {in.text(), in.text()}));
                reply.putNumber(opener == null ? 0 : hold(new Connector(opener)));
                break;
            case "connect":
                JdbcSession session = ((Connector) HELD.get(handle)).connect();
                reply.putNumber(hold(session)).putText(session.product).putText(session.quote);
                break;
            case "close":
                Object held = HELD.remove(handle);
                if (held instanceof JdbcSession) {
                    ((JdbcSession) held).close();
                }
                break;
            default:
                ((JdbcSession) HELD.get(handle)).serve(name, request, reply);
        }
    }

    private static long hold(Object object) {
        long handle = LAST_NUMBER.incrementAndGet();
        HELD.put(handle, object);
        return handle;
    }

    private static Opener find(String url, List<String[]> defaults) throws SQLException {
        if (url.startsWith(SOURCE_PREFIX)) {
            DataSource source = SOURCES.get(url);
            if (source == null) {
                throw new SQLException("this JVM has no such DataSource");
            }
            return source::getConnection;
        }
        Driver driver = driverFor(url);
        return driver == null ? null : () -> {
            // A driver may write to its properties.
            Properties properties = new Properties();
            defaults.forEach(pair -> properties.setProperty(pair[0], pair[1]));
            return driver.connect(url, properties);
        };
    }

    /** DriverManager hides a driver that only the job's own class loader has, so that is asked too. */
    private static Driver driverFor(String url) throws SQLException {
        for (Driver driver : Collections.list(DriverManager.getDrivers())) {
            if (driver.acceptsURL(url)) {
                return driver;
            }
        }
        for (Iterator<Driver> drivers = ServiceLoader.load(Driver.class).iterator(); drivers.hasNext(); ) {
            try {
                Driver driver = drivers.next();
                if (driver.acceptsURL(url)) {
                    return driver;
                }
            } catch (ServiceConfigurationError broken) {
                // Another database's driver that cannot load is no concern of this URL's.
                continue;
            }
        }
        return null;
    }

    /** Some drivers tell a time limit or a lost connection only by the exception's class. */
    private static Parcel refusal(Throwable failure) {
        String state = failure instanceof SQLException ? ((SQLException) failure).getSQLState() : null;
        boolean isLost = failure instanceof SQLRecoverableException
                || failure instanceof SQLTransientConnectionException
                || failure instanceof SQLNonTransientConnectionException;
        if (state == null) {
            state = isLost ? "08000" : "";
        }
        StringBuilder message = new StringBuilder();
        Throwable cause = failure;
        for (int depth = 0; cause != null && depth < MOST_CAUSES; depth++, cause = cause.getCause()) {
            String text = cause instanceof SQLException && cause.getMessage() != null ? cause.getMessage() : cause.toString();
            if (message.indexOf(text) < 0) {
                message.append(depth == 0 ? "" : ": ").append(text);
            }
            if (cause instanceof SQLTimeoutException || cause instanceof SocketTimeoutException && isRead(cause)) {
                state = "HYT00";
            }
        }
        int code = failure instanceof SQLException ? ((SQLException) failure).getErrorCode() : 0;
        return new Parcel().putFlag(true).putText(state).putNumber(code).putText(message.toString());
    }

    /** To time out while connecting is worth another try. */
    private static boolean isRead(Throwable timeout) {
        return String.valueOf(timeout.getMessage()).startsWith("Read");
    }
}
