//! Turns a segment of JSON records into batches.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{ArrayBuilder, BooleanBuilder, Float64Builder, Int64Builder};
use arrow_schema::SchemaRef;
use fileset_values::{fold_name, parse_plain_integer, printable};

use super::cut::Segment;
use super::framing::Framing;
use super::infer::{Type, fits_float, is_null, parse_float};
use super::names::NameCache;
use super::nested::{REPEATED, Scanned};
use super::scan::{Kind, Member, write_compact};
use super::walk::{Walk, unquote};
use crate::block::{Block, Pool};
use crate::records::{Faults, Records, RowPositions};
use crate::text_column::TextColumn;
use crate::text_file::excerpt;
use crate::{Batch, Error, Notes};

const SCAN_FIRST: &str = "piped JSON takes its columns from its first records, so save it to a \
                          file, which is scanned whole, or write JSON";

/// Where a field's values go.
#[derive(Debug, Clone, Copy)]
pub(super) enum Target {
    Column(usize),
    /// A column whose name differs in case or spaces, unless the record has that name too.
    Like(usize),
    Ignored,
    /// Every field is wanted, and this one has no column.
    Unforeseen,
}

#[derive(Debug)]
pub(super) struct Decoder {
    pub(super) schema: SchemaRef,
    pub(super) types: Vec<Type>,
    /// By exact name.
    pub(super) targets: HashMap<String, Target>,
    /// Columns by folded name, for fields that `targets` lacks.
    pub(super) likes: HashMap<String, usize>,
    /// The names that may be those of nested fields, each with its column. One with no column is
    /// taken from others later, when a record's fault could no longer be placed.
    pub(super) nested: Vec<(Option<usize>, String)>,
    pub(super) is_complete: bool,
    /// Whether a field with no column is a fault, since the output would lose it.
    pub(super) refuses_new: bool,
    /// Whether the types come from every record, so that numbers need no second check.
    pub(super) is_scanned: bool,
    pub(super) keeps_records: bool,
    pub(super) batch_rows: usize,
    pub(super) nulls: Vec<String>,
    pub(super) notes: Notes,
    pub(super) pool: Pool,
}

impl Decoder {
    pub(super) fn decode(
        self: Arc<Self>,
        segment: Segment,
    ) -> impl Iterator<Item = Result<Batch, Error>> {
        let mut state = Some((segment, None));
        let batches = std::iter::from_fn(move || {
            let (mut segment, walk) = state.take()?;
            let begin = || Walk::new(&segment).listing_inner(!self.nested.is_empty());
            let mut walk = walk.unwrap_or_else(begin);
            let rows = self.read_rows(&segment, &mut walk);
            let faults =
                std::mem::replace(&mut walk.faults, Faults::new(segment.options.rejects_malformed));
            let batch;
            if rows.positions.rows() == self.batch_rows && faults.end().is_none() {
                batch = self.finish(rows, &segment, None);
                state = Some((segment, Some(walk)));
            } else {
                self.notes.add_blank_rows(walk.blank_lines);
                let text = std::mem::take(&mut segment.text);
                batch = self.finish(rows, &segment, Some(text));
            }
            Some(faults.around(batch, &self.notes))
        });
        batches.flatten()
    }

    fn target(&self, name: &str) -> Target {
        let like = || self.likes.get(&fold_name(name)).map(|&column| Target::Like(column));
        let other = if self.refuses_new { Target::Unforeseen } else { Target::Ignored };
        self.targets.get(name).copied().or_else(like).unwrap_or(other)
    }

    fn read_rows(&self, segment: &Segment, walk: &mut Walk) -> Rows {
        let columns = self.types.iter().map(|&kind| ColumnBuilder::new(kind)).collect();
        let mut rows = Rows {
            columns,
            positions: RowPositions::default(),
            bounds: Vec::new(),
            names: NameCache::new(),
            spoilt: Vec::new(),
        };
        let mut likes = Vec::new();
        while rows.positions.rows() < self.batch_rows {
            let Some(object) = walk.next(segment) else { break };
            if let Err(reason) = self.add_record(walk.scanned(segment), &mut rows, &mut likes) {
                walk.refuse(segment, object.clone(), reason);
                rows.spoil();
                likes.clear();
            }
            rows.positions.push(segment.place.position(walk.number));
            if self.keeps_records {
                let end = walk.members.last().map_or(object.start + 1, |last| last.value.end);
                rows.bounds.push([object.start as u32, end as u32]);
            }
        }
        rows
    }

    #[inline]
    fn add_record(
        &self,
        record @ Scanned { text, members, .. }: Scanned<'_>,
        rows: &mut Rows,
        likes: &mut Vec<(usize, usize)>,
    ) -> Result<(), String> {
        let row = rows.positions.rows();
        let about = |member: &Member, problem: &str| about(text, member, problem);
        let add = |column: &mut ColumnBuilder, member: &Member| {
            if column.len() > row {
                return Err(about(member, REPEATED));
            }
            column.push(text, member, self).map_err(|problem| about(member, &problem))
        };
        for (place, member) in members.iter().enumerate() {
            match rows.names.get(place, &text[member.name.clone()], |name| self.target(name))? {
                Target::Column(column) => add(&mut rows.columns[column], member)?,
                Target::Like(column) => likes.push((column, place)),
                Target::Ignored => {}
                Target::Unforeseen => return Err(about(member, &format!("is new; {SCAN_FIRST}"))),
            }
        }
        if !likes.is_empty() {
            likes.retain(|&(column, _)| self.is_complete || rows.columns[column].len() == row);
            for (column, place) in likes.drain(..) {
                add(&mut rows.columns[column], &members[place])?;
            }
        }
        for (column, path) in &self.nested {
            record.find(path, &mut |text, member| {
                let is_taken = !is_null(text, member, &self.nulls);
                if let Some(column) = column.filter(|_| is_taken) {
                    let pushed = rows.columns[column].push(text, member, self);
                    pushed.map_err(|problem| self::about(text, member, &problem))?;
                }
                Ok(is_taken)
            })?;
        }
        for column in &mut rows.columns {
            if column.len() == row {
                column.push_null();
            }
        }
        Ok(())
    }

    /// `whole_text` is the segment's, if no other batch needs it.
    fn finish(
        &self,
        rows: Rows,
        segment: &Segment,
        whole_text: Option<Block>,
    ) -> Result<Batch, Error> {
        let Rows { columns, positions, mut bounds, names, spoilt } = rows;
        let records = self.keeps_records.then(|| match whole_text {
            Some(text) if segment.framing == Framing::Lines => {
                Records::new(Arc::new(text), bounds, names.fields())
            }
            _ => {
                let (text, mut copy) =
                    (whole_text.as_ref().unwrap_or(&segment.text), self.pool.block());
                for [start, end] in &mut bounds {
                    let record = &text[*start as usize..*end as usize];
                    *start = copy.len() as u32;
                    match memchr::memchr2(b'\n', b'\r', record) {
                        Some(_) => write_compact(record, &mut copy),
                        None => copy.extend(record),
                    }
                    *end = copy.len() as u32;
                }
                Records::new(Arc::new(copy), bounds, names.fields())
            }
        });
        let arrays = columns.into_iter().map(ColumnBuilder::finish).collect::<Result<_, _>>()?;
        let batch = positions.into_batch(self.schema.clone(), arrays, records)?;
        if spoilt.is_empty() {
            return Ok(batch);
        }
        let sound = (0..batch.len() as u32).filter(|row| spoilt.binary_search(row).is_err());
        batch.take(&sound.collect::<Vec<_>>())
    }
}

#[cold]
pub(super) fn about(text: &[u8], member: &Member, problem: &str) -> String {
    let name = String::from_utf8_lossy(&text[member.name.clone()]);
    format!("the field {} {problem}", printable(&name))
}

struct Rows {
    columns: Vec<ColumnBuilder>,
    positions: RowPositions,
    bounds: Vec<[u32; 2]>,
    names: NameCache<Target>,
    /// Rows that proved faulty when some of their values had been added.
    spoilt: Vec<u32>,
}

impl Rows {
    fn spoil(&mut self) {
        let row = self.positions.rows();
        self.columns.iter_mut().filter(|it| it.len() == row).for_each(ColumnBuilder::push_null);
        self.spoilt.push(row as u32);
    }
}

/// Adds a string's text, or any other value as it is written.
#[inline(always)]
pub(super) fn push_text(
    column: &mut TextColumn,
    text: &[u8],
    member: &Member,
) -> Result<(), String> {
    let range = member.value.clone();
    match member.kind {
        Kind::Text => column.push(text, range.start + 1..range.end - 1),
        Kind::EscapedText => {
            let unquoted = unquote(&text[range]).map_err(|it| format!("is unreadable: {it}"))?;
            column.bytes.extend(unquoted.as_bytes());
            column.end_value();
        }
        Kind::Nested => {
            write_compact(&text[range], &mut column.bytes);
            column.end_value();
        }
        _ => column.push(text, range),
    }
    Ok(())
}

enum ColumnBuilder {
    Bool(BooleanBuilder),
    Int(Int64Builder),
    Float(Float64Builder),
    Json(TextColumn),
    Text(TextColumn),
}

impl ColumnBuilder {
    fn new(kind: Type) -> Self {
        match kind {
            Type::Bool => Self::Bool(BooleanBuilder::with_capacity(0)),
            Type::SmallInt | Type::Int => Self::Int(Int64Builder::with_capacity(0)),
            Type::Float => Self::Float(Float64Builder::with_capacity(0)),
            Type::Json => Self::Json(TextColumn::new()),
            Type::Null | Type::Text => Self::Text(TextColumn::new()),
        }
    }

    #[inline]
    fn len(&self) -> usize {
        match self {
            Self::Bool(column) => column.len(),
            Self::Int(column) => column.len(),
            Self::Float(column) => column.len(),
            Self::Json(column) | Self::Text(column) => column.len(),
        }
    }

    fn push_null(&mut self) {
        match self {
            Self::Bool(column) => column.append_null(),
            Self::Int(column) => column.append_null(),
            Self::Float(column) => column.append_null(),
            Self::Json(column) | Self::Text(column) => column.push_null(),
        }
    }

    #[inline]
    fn push(&mut self, text: &[u8], member: &Member, decoder: &Decoder) -> Result<(), String> {
        let range = member.value.clone();
        let value = &text[range.clone()];
        let misfit =
            || format!("holds {}, unlike its earlier values; {SCAN_FIRST}", excerpt(value));
        match (&mut *self, member.kind) {
            _ if is_null(text, member, &decoder.nulls) => self.push_null(),
            (Self::Json(column), Kind::Text | Kind::EscapedText) => column.push(text, range),
            (Self::Text(column) | Self::Json(column), _) => push_text(column, text, member)?,
            (Self::Bool(column), Kind::Bool) => column.append_value(value[0] == b't'),
            (Self::Int(column), Kind::Number) => {
                column.append_value(parse_plain_integer(value).ok_or_else(misfit)?)
            }
            (Self::Float(column), Kind::Number) if decoder.is_scanned || fits_float(value) => {
                column.append_value(parse_float(value).ok_or_else(misfit)?);
            }
            _ => return Err(misfit()),
        }
        Ok(())
    }

    fn finish(self) -> Result<ArrayRef, Error> {
        Ok(match self {
            Self::Bool(mut column) => Arc::new(column.finish()),
            Self::Int(mut column) => Arc::new(column.finish()),
            Self::Float(mut column) => Arc::new(column.finish()),
            Self::Json(column) | Self::Text(column) => column.finish()?,
        })
    }
}
