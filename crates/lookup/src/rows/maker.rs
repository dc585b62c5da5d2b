//! From Arrow columns to loose rows, with their keys, ranks and spans.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;
use fileset_common::{Error, ErrorKind, Result, quoted};
use fileset_format::{Codec, Definition, EncodedRows, Matching, OnDuplicate, RowEncoder};
use fileset_keys::{
    KeyEncoder, KeyState, Keys, Point, PointEncoder, RankEncoder, Span, network_spans,
};
use fileset_values::{BadValue, Converter, NameIndex, Spelling, counted, display_value};

use super::categories::Categories;
use super::define::Defined;
use super::fault::Fault;

/// Rows are encoded this many at a time, which keeps them in cache.
const BLOCK_ROWS: usize = 384;

/// The rows that a source had.
#[derive(Debug, Clone, Copy, Default)]
pub struct RowCounts {
    /// All of them.
    pub rows: u64,
    /// Those left out for a null key.
    pub null_keys: u64,
}

impl RowCounts {
    /// What to say of those with a null key, if there are any.
    pub fn note(&self) -> Option<String> {
        let rows = (self.null_keys > 0).then(|| counted(self.null_keys, "row"))?;
        Some(format!("left out {rows} whose key is null"))
    }
}

impl std::ops::Add for RowCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, null_keys: self.null_keys + other.null_keys }
    }
}

/// Turns a source's batches into the rows of one definition.
pub struct RowMaker {
    definition: Definition,
    /// For each column of the definition: where the source has it, and how it is converted.
    /// One that the source lacks is null.
    sources: Vec<(Option<usize>, Converter)>,
    encoder: RowEncoder,
    keys: KeyEncoder,
    points: Option<PointEncoder>,
    ranks: Option<(usize, RankEncoder)>,
    /// Of the rows that have been converted.
    pub categories: Arc<Categories>,
}

impl RowMaker {
    /// For the source from which the definition was made.
    pub fn for_new(defined: Defined, spelling: &Spelling) -> Result<Self> {
        let sources = (0..).map(Some).zip(defined.converters).collect();
        Self::new(defined.definition, sources, spelling)
    }

    /// For other rows, whose columns are found by name. Only the `required` ones are read.
    pub fn for_existing(
        definition: &Definition,
        source: &Schema,
        required: &[usize],
        spelling: &Spelling,
    ) -> Result<Self> {
        let (mut sources, names) = (Vec::new(), NameIndex::of(source));
        let required: HashSet<_> = required.iter().collect();
        for (index, field) in definition.schema.fields().iter().enumerate() {
            let found = required.contains(&index).then(|| names.find(field.name()));
            let (found, converter) =
                (found.transpose()?, Converter::to_type(field.data_type(), spelling));
            if let Some(given) = found.map(|found| source.field(found).data_type())
                && !converter.accepts(given)
            {
                let (name, own) = (quoted(field.name()), field.data_type());
                return Err(Error::usage(format!(
                    "the column {name} has the type {given}, which does not fit the fileset's {own}"
                )));
            }
            sources.push((found, converter));
        }
        Self::new(definition.clone(), sources, spelling)
    }

    fn new(
        definition: Definition,
        sources: Vec<(Option<usize>, Converter)>,
        spelling: &Spelling,
    ) -> Result<Self> {
        let points =
            definition.ordered_column().map(|column| PointEncoder::new(&column.part, spelling));
        let points = points.transpose()?;
        if let (Some(points), Matching::Range { to, .. }) = (&points, &definition.matching) {
            points.check(definition.schema.field(*to).data_type())?;
        }
        let ranks = match definition.on_duplicate {
            OnDuplicate::Best { column, key_type, .. } => {
                let data_type = definition.schema.field(column).data_type();
                Some((column, RankEncoder::new(key_type, data_type, spelling)?))
            }
            _ => None,
        };
        let encoder = RowEncoder::new(Arc::new(Codec::new(&definition)));
        let keys = KeyEncoder::new(&definition.key_parts(), spelling);
        let categories = Arc::new(Categories::new(&definition));
        Ok(Self { definition, sources, encoder, keys, points, ranks, categories })
    }

    fn fault(&self, column: usize) -> impl FnOnce(BadValue) -> Fault {
        Fault::in_column(self.definition.schema.field(column).name())
    }

    /// A source's batch, with the definition's columns and types.
    pub fn convert(&self, batch: &RecordBatch) -> Result<RecordBatch, Fault> {
        let convert =
            |(column, (source, converter)): (usize, &(Option<usize>, Converter))| match source {
                Some(source) => {
                    converter.convert(batch.column(*source)).map_err(self.fault(column))
                }
                None => Ok(arrow_array::new_null_array(converter.data_type(), batch.num_rows())),
            };
        let columns = self.sources.iter().enumerate().map(convert).collect::<Result<_, _>>()?;
        let batch =
            RecordBatch::try_new(self.definition.schema.clone(), columns).map_err(Error::from)?;
        self.categories.note(&batch);
        Ok(batch)
    }

    /// The keys of converted rows. A value that is no key of its type is a fault.
    pub fn encode_keys(&self, batch: &RecordBatch, keys: &mut Keys) -> Result<(), Fault> {
        let key = &self.definition.key;
        let columns: Vec<_> = key.iter().map(|column| batch.column(column.index).clone()).collect();
        self.keys.encode(&columns, batch.num_rows(), keys);
        if let Some(fault) = keys.faults().first() {
            return Err(self.fault(key[fault.part].index)(fault.value.clone()));
        }
        let unmatchable = |row: &usize| keys.state(*row) == KeyState::NoMatch;
        let Some(row) = (0..if keys.all_keys() { 0 } else { keys.len() }).find(unmatchable) else {
            return Ok(());
        };
        let is_culprit = |part: &usize| {
            let mut alone = Keys::default();
            let encoder = KeyEncoder::new(&[key[*part].part.clone()], &Spelling::default());
            encoder.encode(&[columns[*part].slice(row, 1)], 1, &mut alone);
            alone.state(0) == KeyState::NoMatch
        };
        let part = (0..key.len()).find(is_culprit).unwrap_or(0);
        let reason = format!(
            "cannot be held exactly by a key of type {}; see --key",
            key[part].part.key_type
        );
        let value = display_value(&columns[part], row);
        Err(self.fault(key[part].index)(BadValue { row, value, reason }))
    }

    /// Gives `each` the number, key and bytes of every converted row that has a key. `position`
    /// gives a row's place in the source's order.
    pub fn each_row(
        &self,
        batch: &RecordBatch,
        position: impl Fn(usize) -> u64,
        mut each: impl FnMut(usize, &[u8], &[u8]) -> Result<()>,
    ) -> Result<RowCounts, Fault> {
        let (mut block, mut null_keys) = (Block::default(), 0);
        for start in (0..batch.num_rows()).step_by(BLOCK_ROWS) {
            let rows = batch.slice(start, BLOCK_ROWS.min(batch.num_rows() - start));
            self.encode(&rows, &mut block).map_err(|fault| fault.after(start))?;
            let Block { keys, rows, spans, .. } = &mut block;
            for row in 0..keys.len() {
                if keys.state(row) != KeyState::Key || spans.get(row) == Some(&None) {
                    null_keys += 1;
                    continue;
                }
                if let Some(&Some(span)) = spans.get(row) {
                    self.encoder.codec().place(
                        rows.get_mut(row),
                        span,
                        position(start + row).into(),
                    );
                }
                each(start + row, keys.get(row), rows.get(row))?;
            }
        }
        Ok(RowCounts { rows: batch.num_rows() as u64, null_keys })
    }

    fn encode(&self, batch: &RecordBatch, block: &mut Block) -> Result<(), Fault> {
        self.encode_keys(batch, &mut block.keys)?;
        self.spans(batch.columns(), &mut block.spans)?;
        if let Some((column, encoder)) = &self.ranks {
            encoder.encode(batch.column(*column), &mut block.ranks).map_err(self.fault(*column))?;
        }
        let encoded =
            self.encoder.encode(batch.columns(), (&block.keys, &block.ranks), &mut block.rows);
        encoded.map_err(|too_large| Fault::Row {
            row: too_large.row,
            error: Error::new(ErrorKind::Table, too_large.to_string()),
        })
    }

    /// The points that each row covers: `None` for a row that has no place. Empty for plain keys.
    fn spans(&self, columns: &[ArrayRef], spans: &mut Vec<Option<Span>>) -> Result<(), Fault> {
        spans.clear();
        if let Some(part) = self.definition.network_part() {
            let column = self.definition.key[part].index;
            return network_spans(&columns[column], spans).map_err(self.fault(column));
        }
        let (Some(encoder), Some(from)) = (&self.points, self.definition.ordered_column()) else {
            return Ok(());
        };
        let bounds = |column: usize| {
            let mut points = Vec::new();
            encoder
                .bounds(&columns[column], &mut points)
                .map_err(self.fault(column))
                .map(|()| points)
        };
        let starts = bounds(from.index)?;
        let Matching::Range { to, inclusive, .. } = self.definition.matching else {
            spans.extend(
                starts.iter().map(|start| start.map(|first| Span { first, last: Point::MAX })),
            );
            return Ok(());
        };
        for (row, (start, end)) in starts.into_iter().zip(bounds(to)?).enumerate() {
            let first = start.unwrap_or(Point::MIN);
            if end.is_some_and(|end| end < first) {
                let start = quoted(&display_value(&columns[from.index], row));
                let reason = format!("is before the range's start, {start}; see --range");
                return Err(self.fault(to)(BadValue {
                    row,
                    value: display_value(&columns[to], row),
                    reason,
                }));
            }
            let last = end.map_or(Some(Point::MAX), |end| end.checked_sub((!inclusive).into()));
            spans.push(Some(last.map_or(Span { first: 1, last: 0 }, |last| Span { first, last })));
        }
        Ok(())
    }
}

#[derive(Default)]
struct Block {
    keys: Keys,
    rows: EncodedRows,
    ranks: Keys,
    spans: Vec<Option<Span>>,
}
