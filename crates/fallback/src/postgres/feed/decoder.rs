//! The rows in the messages of `pgoutput`, PostgreSQL's own plugin.

use fileset_values::Scalar;

use super::FeedError;
use super::shape::{ColumnShape, type_name};
use super::text::push_text;
use super::wire::{Body, malformed};
use crate::database::column::SourceColumn;
use crate::database::driver::Failure;
use crate::database::rows::Rows;

/// What a row of the log is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RowChange {
    /// It has left the table. Only the columns of the replica identity have values.
    Removed,
    /// It has joined the table. If it takes the place of the one before it, the log may leave out these
    /// of its columns, whose long values are as they were.
    Added(Vec<usize>),
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Null,
    Unchanged,
    Text(&'a [u8]),
}

fn tuple<'a>(body: &mut Body<'a>) -> Result<Vec<Value<'a>>, Failure> {
    let count = body.number(2)?;
    let value = |_| match body.byte()? {
        b'n' => Ok(Value::Null),
        b'u' => Ok(Value::Unchanged),
        b't' => body.number(4).and_then(|size| body.bytes(size as usize)).map(Value::Text),
        _ => Err(malformed()),
    };
    (0..count).map(value).collect()
}

/// The columns that are read, of one table.
pub(super) struct Decoder {
    pub(super) table: u32,
    pub(super) columns: Vec<SourceColumn>,
    /// The same, as they must stay.
    pub(super) shapes: Vec<ColumnShape>,
    /// How many columns the table must keep, if a new one would be missed.
    pub(super) width: Option<usize>,
    pub(super) money_places: usize,
    /// Where the log's rows have each column.
    pub(super) places: Vec<usize>,
}

impl Decoder {
    /// Takes the description that comes before a table's first change, and after each `ALTER`.
    pub(super) fn describe(&mut self, mut body: Body<'_>) -> Result<(), FeedError> {
        let _names_and_identity = (body.text()?, body.text()?, body.byte()?);
        let mut found = Vec::new();
        for _ in 0..body.number(2)? {
            let (is_identity, name) = (body.byte()? & 1 == 1, body.text()?);
            let sql_type = type_name(body.number(4)? as u32, body.number(4)? as i32);
            found.push(ColumnShape { name, sql_type, is_identity, ..ColumnShape::default() });
        }
        let place = |own: &ColumnShape| {
            let at = found.iter().position(|it| it.name == own.name);
            own.check(at.map(|at| &found[at])).map(|_| at.unwrap_or_default())
        };
        self.places = self.shapes.iter().map(place).collect::<Result<_, _>>()?;
        self.width.and_then(|width| found.get(width)).map_or(Ok(()), |new| Err(new.as_new()))
    }

    /// An update is a removal and an addition. Its old row comes only if the identity has changed, or is
    /// long, or is the whole row.
    pub(super) fn push(
        &self,
        (tag, mut body): (u8, Body<'_>),
        rows: &mut Rows<'_>,
        kinds: &mut Vec<RowChange>,
    ) -> Result<(), Failure> {
        let (mut old, mut new) = (None, None);
        while !body.0.is_empty() {
            let is_new = body.byte()? == b'N';
            *(if is_new { &mut new } else { &mut old }) = Some(tuple(&mut body)?);
        }
        let width = [&old, &new].into_iter().flatten().map(Vec::len).min().unwrap_or(0);
        if self.places.len() < self.columns.len() || self.places.iter().any(|&it| it >= width) {
            return Err(malformed());
        }
        let mut push_row = |is_added: bool| {
            let mut unchanged = Vec::new();
            for (at, column) in self.columns.iter().enumerate() {
                let [old, new] = [&old, &new].map(|row| Some(row.as_ref()?[self.places[at]]));
                let chosen = match (old, new) {
                    (Some(Value::Text(old)), Some(Value::Unchanged)) => Some(Value::Text(old)),
                    (_, new) if is_added => new,
                    (old, new) => old.or(new.filter(|_| self.shapes[at].is_identity)),
                };
                match chosen {
                    Some(Value::Text(text)) => {
                        push_text(rows, (at, column), text, self.money_places)?
                    }
                    other => {
                        unchanged.extend(matches!(other, Some(Value::Unchanged)).then_some(at));
                        rows.push(at, Scalar::Null)?;
                    }
                }
            }
            rows.end_row();
            kinds.push(if is_added { RowChange::Added(unchanged) } else { RowChange::Removed });
            Ok::<_, Failure>(())
        };
        if tag != b'I' {
            push_row(false)?;
        }
        if tag == b'D' { Ok(()) } else { push_row(true) }
    }
}
