//! Ways into the parsers that otherwise need a server.

use std::time::{Duration, Instant};

use arrow_array::RecordBatch;

use super::decoder::Decoder;
use super::login::log_in;
use super::stream::Stream;
use super::wire::Wire;
use super::{Changes, ColumnShape, ReadLimits};
use crate::Error;
use crate::database::column::{Kind, SourceColumn};
use crate::database::rows::Rows;

/// Reads a database's URL and its client's files, without connecting.
pub fn parse_url(url: &str) -> Result<(), Error> {
    let mentions = |scheme| url.to_ascii_lowercase().contains(scheme);
    let parsed = if mentions("mongodb") {
        // The rest is its driver's work, which may look up hosts.
        crate::mongodb::settings::for_driver(url).map(drop)
    } else if mentions("sqlite") {
        Ok(())
    } else {
        crate::database::choose_driver(url, None).map(drop)
    };
    parsed.map_err(|failure| failure.at(url))
}

/// What the name of a table may mean.
pub fn table_paths(name: &str) -> Vec<Vec<String>> {
    crate::database::sql::table_paths(name)
}

/// Reads the messages of a replication connection's login, and the values of its first query.
pub fn read_login(messages: Vec<u8>) -> Option<Vec<String>> {
    let (mut wire, host) = (Wire::replaying(messages), "user=ann password=x".parse().ok()?);
    log_in(&mut wire, &host, None, Instant::now()).ok()?;
    wire.query("", || false).ok()
}

/// Of the table with the number 1.
fn columns() -> Vec<SourceColumn> {
    vec![
        SourceColumn::new("a", Kind::Int64, "int8"),
        SourceColumn::new("b", Kind::decimal(9, 2), "numeric"),
        SourceColumn::new("c", Kind::Date, "date"),
        SourceColumn::new("d", Kind::Timestamp { zoned: true }, "timestamptz"),
        SourceColumn::new("e", Kind::Numeric, "money"),
        SourceColumn::new("f", Kind::Bytes, "bytea"),
        SourceColumn::new("g", Kind::PaddedText, "bpchar"),
    ]
}

/// Reads the messages of a replication connection, up to the first commit.
pub fn read_log(messages: Vec<u8>) -> Option<Changes> {
    let shape = |column: SourceColumn| ColumnShape {
        is_identity: column.kind == Kind::Int64,
        name: column.name,
        sql_type: "0".into(),
        ..ColumnShape::default()
    };
    let shapes = columns().into_iter().map(shape).collect();
    let decoder = Decoder {
        table: 1,
        columns: columns(),
        shapes,
        width: None,
        money_places: 2,
        places: vec![],
    };
    let wire = Wire::replaying(messages);
    let later = Instant::now() + Duration::from_secs(60);
    let limits = ReadLimits {
        earliest: later,
        has_changes: false,
        latest: later,
        position: 1,
        bytes: 1 << 20,
    };
    Stream { wire, decoder, position: 0, confirmed: 0, is_in_transaction: false }.read(limits).ok()
}

/// Reads one row of a binary `COPY`.
pub fn read_copy(message: &[u8]) -> Option<RecordBatch> {
    let columns = columns();
    let mut rows = Rows::new(&columns, 1);
    super::super::values::push_copied(&mut rows, message, &columns).ok()?.then(|| rows.end_row());
    rows.finish().ok()
}
