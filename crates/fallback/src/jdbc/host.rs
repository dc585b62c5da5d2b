//! What a JVM provides: the calls of `java.sql`, with no knowledge of any database.

use std::sync::OnceLock;

use arrow_array::ArrayRef;

pub(super) static HOST: OnceLock<&'static dyn Host> = OnceLock::new();

/// From now on, a `jdbc:` URL goes to the host's driver for it, if it has one.
pub fn set_host(host: &'static dyn Host) {
    _ = HOST.set(host);
}

/// An `SQLException`.
#[derive(Debug)]
pub struct Refusal {
    /// Its SQLSTATE.
    pub state: String,
    /// The server's own code.
    pub code: i32,
    /// Its message, and those of its causes.
    pub message: String,
}

/// The result of a call to the JVM.
pub type Result<T> = std::result::Result<T, Refusal>;

/// The JVM.
pub trait Host: Sync {
    /// The driver or `DataSource` that takes this URL. The URL wins over the `defaults`.
    fn find(&self, url: &str, defaults: &[(&str, &str)]) -> Result<Option<Box<dyn Connector>>>;
}

/// Makes connections.
pub trait Connector: Send + Sync {
    /// Also gives the product's name, and its quote for identifiers.
    fn connect(&self) -> Result<(Box<dyn Connection>, String, String)>;
}

/// A connection, with one result at a time. Dropping it closes it.
pub trait Connection: Send {
    /// Runs statements now, and `undo` before the connection goes back to its pool.
    fn set_up(&mut self, statements: &[&str], undo: &str) -> Result<()>;

    /// For each later statement.
    fn set_time_limit(&mut self, seconds: usize) -> Result<()>;

    /// The columns of a query, which is run or else only prepared.
    fn describe(&mut self, sql: &str, runs: bool) -> Result<Vec<Described>>;

    /// Runs a query. `reads` has each wanted column's position, from 0, and its getter.
    fn start(
        &mut self,
        sql: &str,
        values: &[Bound<'_>],
        reads: &[(usize, Getter)],
        is_scan: bool,
    ) -> Result<()>;

    /// Some more rows, a column for each read; and whether they are the last.
    fn read(&mut self) -> Result<(Vec<ArrayRef>, bool)>;

    /// Ends a query whose last rows have not been read.
    fn stop(&mut self) -> Result<()>;
}

/// A column, by `ResultSetMetaData`.
#[derive(Debug, Default)]
pub struct Described {
    /// Its label.
    pub name: String,
    /// Its `java.sql.Types`.
    pub code: i64,
    /// The server's name for the type.
    pub type_name: String,
    /// Its digits or its length.
    pub precision: i64,
    /// Its places.
    pub scale: i64,
    /// Of a number.
    pub is_signed: bool,
}

/// How a value is read. The first six give `Int64`, the next two `Float64`, then text and bytes.
/// `JdbcValues.java` has them in the same order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Getter {
    /// 0 or 1.
    Boolean,
    /// An integer.
    Long,
    /// Days since 1970.
    Date,
    /// Microseconds since 1970, with no zone.
    Timestamp,
    /// Microseconds since 1970.
    Instant,
    /// As `Timestamp`, from a driver that would pass it through the JVM's zone.
    ByCalendar,
    /// A float of 32 bits.
    Float,
    /// A float of 64 bits.
    Double,
    /// Plain digits.
    Decimal,
    /// Text.
    Text,
    /// Bytes.
    Bytes,
}

/// A parameter.
#[derive(Debug, PartialEq)]
pub enum Bound<'a> {
    /// A boolean.
    Boolean(bool),
    /// An integer.
    Long(i64),
    /// Days since 1970.
    Date(i64),
    /// Microseconds since 1970, with no zone.
    Timestamp(i64),
    /// Microseconds since 1970.
    Instant(i64),
    /// A float.
    Double(f64),
    /// Plain digits.
    Decimal(String),
    /// Text.
    Text(String),
    /// Text in national characters.
    WideText(String),
    /// Text that the server is to read as the column's type.
    Untyped(String),
    /// Bytes.
    Bytes(&'a [u8]),
}
