//! Ways into the parsers that otherwise need a server.

use std::io::Cursor;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use socket2::{Domain, Socket, Type};

use super::decoder::Decoder;
use super::stream::Stream;
use super::wire::Wire;
use super::{Changes, ColumnShape, ReadLimits};
use crate::Error;
use crate::database::column::{Kind, SourceColumn};
use crate::database::rows::Rows;

/// Reads a database's URL and its client's files, without connecting.
pub fn parse_url(url: &str) -> Result<(), Error> {
    // MongoDB's driver would connect at once, and SQLite's has only a path to read.
    if ["mongodb", "sqlite"].iter().any(|scheme| url.to_ascii_lowercase().contains(scheme)) {
        return Ok(());
    }
    crate::database::choose_driver(url, None).map(drop).map_err(|failure| failure.at(url))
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
    let unconnected = Socket::new(Domain::IPV4, Type::STREAM, None).ok()?;
    let wire = Wire::new(unconnected, Box::new(Cursor::new(messages)));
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
