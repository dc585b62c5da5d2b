package fileset;

import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;

/** One connection. The library writes its SQL, and it goes back to any pool as it came. */
final class JdbcSession {
    private static final int FETCH_ROWS = 4096;
    private static final int FETCH_BYTES = 1 << 20;
    /** After a statement's own limit, how long the server has to say that it has stopped. */
    private static final int GRACE_MILLIS = 2000;

    private interface Step {
        void run() throws SQLException;
    }

    final String product;
    final String quote;

    private final Connection connection;
    /** MySQL's own driver streams only under a fetch size of its own choosing. */
    private final int scanFetchSize;
    /** In the order in which the changes were made. */
    private final List<Step> undoing = new ArrayList<>();

    private int limitSeconds;
    private Statement statement;
    private ResultSet result;
    private JdbcValues values;

    JdbcSession(Connection connection) throws SQLException {
        this.connection = connection;
        try {
            DatabaseMetaData about = connection.getMetaData();
            product = about.getDatabaseProductName();
            quote = about.getIdentifierQuoteString();
            scanFetchSize = about.getDriverName().startsWith("MySQL") ? Integer.MIN_VALUE : FETCH_ROWS;
            // An open transaction would hide the rows that are added later.
            if (!connection.getAutoCommit()) {
                connection.setAutoCommit(true);
                undoing.add(() -> connection.setAutoCommit(false));
            }
            if (connection.getTransactionIsolation() == Connection.TRANSACTION_READ_UNCOMMITTED) {
                connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
                undoing.add(() -> connection.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED));
            }
        } catch (SQLException | RuntimeException failure) {
            connection.close();
            throw failure;
        }
    }

    void serve(String name, Parcel.Reader request, Parcel reply) throws SQLException {
        switch (name) {
            case "set up":
                for (String sql : request.list(Parcel.Reader::text)) {
                    execute(sql);
                }
                String undo = request.text();
                undoing.add(() -> execute(undo));
                break;
            case "limit":
                limit(request.count());
                break;
            case "describe":
                describe(request.text(), request.flag(), reply);
                break;
            case "start":
                start(request.text(), request.flag(), request);
                break;
            case "read":
                read(reply);
                break;
            case "stop":
                stop();
                break;
            default:
                throw new IllegalArgumentException("there is no call " + name);
        }
    }

    private void execute(String sql) throws SQLException {
        try (Statement once = connection.createStatement()) {
            once.execute(sql);
        }
    }

    /** A server that has gone silent does not answer a statement's limit, so the socket gets one too. */
    private void limit(int seconds) throws SQLException {
        try {
            if (limitSeconds == 0) {
                int before = connection.getNetworkTimeout();
                undoing.add(() -> connection.setNetworkTimeout(Runnable::run, before));
            }
            connection.setNetworkTimeout(Runnable::run, 1000 * seconds + GRACE_MILLIS);
        } catch (SQLFeatureNotSupportedException | AbstractMethodError unsupported) {
            // An embedded database has no socket, and an old driver no such call.
        }
        limitSeconds = seconds;
    }

    private void describe(String sql, boolean runs, Parcel reply) throws SQLException {
        ResultSetMetaData columns;
        if (runs) {
            statement = connection.createStatement();
            statement.setQueryTimeout(limitSeconds);
            columns = statement.executeQuery(sql).getMetaData();
        } else {
            statement = connection.prepareStatement(sql);
            columns = ((PreparedStatement) statement).getMetaData();
        }
        if (columns == null) {
            throw new SQLException("the driver cannot describe the query");
        }
        reply.putNumber(columns.getColumnCount());
        for (int at = 1; at <= columns.getColumnCount(); at++) {
            reply.putText(columns.getColumnLabel(at)).putNumber(columns.getColumnType(at));
            reply.putText(columns.getColumnTypeName(at)).putNumber(columns.getPrecision(at));
            reply.putNumber(columns.getScale(at)).putFlag(columns.isSigned(at));
        }
        stop();
    }

    private void start(String sql, boolean isScan, Parcel.Reader request) throws SQLException {
        // PostgreSQL's driver streams only within a transaction.
        if (isScan && product.equals("PostgreSQL")) {
            connection.setAutoCommit(false);
        }
        int parameters = request.count();
        // With no parameters, a question mark in the user's query may be an operator.
        statement = parameters == 0 ? connection.createStatement() : connection.prepareStatement(sql);
        for (int number = 1; number <= parameters; number++) {
            JdbcValues.bind((PreparedStatement) statement, number, request);
        }
        values = new JdbcValues(request);
        statement.setQueryTimeout(limitSeconds);
        // Oracle's driver would make a round trip for every ten rows.
        if (isScan || product.equals("Oracle")) {
            statement.setFetchSize(scanFetchSize);
        }
        result = parameters == 0 ? statement.executeQuery(sql) : ((PreparedStatement) statement).executeQuery();
    }

    private void read(Parcel reply) throws SQLException {
        values.clear();
        boolean isLast = false;
        for (int rows = 0; rows < FETCH_ROWS && values.bytes() < FETCH_BYTES && !isLast; rows++) {
            isLast = !result.next();
            if (!isLast) {
                values.addRow(result);
            }
        }
        values.put(reply.putFlag(isLast));
        if (isLast) {
            stop();
        }
    }

    private void stop() throws SQLException {
        Statement last = statement;
        statement = null;
        result = null;
        if (last != null) {
            last.close();
        }
        if (!connection.getAutoCommit()) {
            connection.rollback();
            connection.setAutoCommit(true);
        }
    }

    void close() throws SQLException {
        try {
            // Closing a result that streams would read the rest of it.
            if (result != null) {
                statement.cancel();
            }
            stop();
            for (int at = undoing.size() - 1; at >= 0; at--) {
                undoing.get(at).run();
            }
        } catch (SQLException failure) {
            // No pool may hand on a connection that still has our settings.
            connection.abort(Runnable::run);
        } finally {
            connection.close();
        }
    }
}
