//! `--since`: only the rows that may have changed since the source was last read.

mod clock;
mod marks;

use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, BinaryArray, Decimal128Array, StringArray, TimestampSecondArray};
use arrow_schema::Field;
use fileset_common::parallel::lock;
use fileset_common::{Error, Result, Table, UpdateOptions};
use fileset_format::{Manifest, OnDuplicate};
use fileset_keys::{
    KEY_TYPE_METADATA, KeySpec, KeyType, Keys, RankEncoder, rank_class, rank_class_code,
};
use fileset_lookup::View;
use fileset_lookup::properties::{Properties, now_unix_millis};
use fileset_lookup::rows::Fault;
use fileset_values::{
    BadValue, Cells, Converter, INFINITE_DAYS, Kind, Scalar, Spelling, display_value,
};

use crate::publish::view_of;
use crate::scan::scan_columns;
use clock::Clock;
use marks::Marks;
pub(crate) use marks::note_build;

const UNMIXED_LAYER: &str = "unmixed_layer";
const OVERLAP_MILLIS: u64 = 3_600_000;

/// A value of the column, as it ranks and as it is written.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Ranked {
    rank: Vec<u8>,
    text: String,
}

/// Where an update starts.
#[derive(Default)]
struct Floor {
    rank: Vec<u8>,
    /// One row at or below it, whose type has the order in which the column is ranked.
    value: Option<ArrayRef>,
}

pub(crate) struct Since {
    pub(crate) column: usize,
    field: Field,
    key_type: Option<KeyType>,
    spelling: Spelling,
    encoder: RankEncoder,
    floor: Floor,
    highest: Mutex<Option<Ranked>>,
    earlier: Option<Marks>,
    overlap_millis: u64,
    began_unix_millis: u64,
}

/// Notes that rows from elsewhere are coming. They may be newer than rows that the source has yet to
/// give, so they must not set a first mark.
pub(crate) fn note_other_rows(manifest: &mut Manifest) {
    let base = manifest.layers[0].generation.to_string();
    manifest.properties.entry(UNMIXED_LAYER.into()).or_insert(base);
}

/// The layers that hold no rows from elsewhere: none, once those have been merged into the base.
fn unmixed_rows(fileset: &View) -> Result<View> {
    let mut snapshot = fileset.snapshot().clone();
    if let Some(unmixed) = fileset.manifest().properties.get(UNMIXED_LAYER) {
        snapshot.layers.retain(|open| open.layer.generation.to_string() == *unmixed);
    }
    view_of(snapshot)
}

impl Since {
    /// `None` unless the options ask for it. Call it before the source is opened.
    pub(crate) fn begin(
        options: &UpdateOptions,
        source: &Table,
        fileset: &View,
        spelling: &Spelling,
    ) -> Result<Option<Self>> {
        let Some(spec) = &options.since else {
            return match options.overlap {
                Some(_) => Err(Error::usage("--overlap needs --since")),
                None => Ok(None),
            };
        };
        if fileset.definition().on_duplicate == OnDuplicate::All {
            return Err(Error::usage(
                "--since cannot update a fileset built with --on-duplicate all: the recent rows \
                 would replace the older rows of their keys",
            ));
        }
        let overlap = options.overlap.map(|span| span.0.as_millis().try_into().unwrap_or(u64::MAX));
        let mut since = Self::new(&spec.parse()?, fileset, spelling, overlap)?;
        let marks = match Marks::recorded(fileset.manifest(), since.field.name()) {
            Some(marks) => marks,
            None => {
                let (unmixed, columns) = (unmixed_rows(fileset)?, vec![since.column]);
                for batch in scan_columns(&unmixed, columns, &options.resources, 1 << 20, Ok)? {
                    since
                        .recent_rows(batch?.column(0))
                        .map_err(|it| it.at(|_| "the fileset".into()))?;
                }
                Marks::of_build(fileset.manifest(), lock(&since.highest).take().map(|it| it.text))
            }
        };
        // A mark that no longer reads, under other flags, only makes this update take more rows.
        if let Some(highest) = marks.marks.last().and_then(|mark| since.read(&mark.value)) {
            since.recent_rows(&highest).map_err(|it| it.at(|_| "the fileset".into()))?;
            let is_database = matches!(source, Table::Database(_));
            since.floor = match since.time_floor(&highest, &marks, is_database) {
                Some(floor) => floor,
                // Older rows in a file may well be older states of their keys.
                None if overlap.map_or(!is_database, |millis| millis == 0) => {
                    since.floor_at(highest)
                }
                None => (marks.settled(since.overlap_millis))
                    .and_then(|at| since.read(&marks.marks[at].value))
                    .map(|mark| since.floor_at(mark))
                    .unwrap_or_default(),
            };
        }
        Ok(Some(Self { earlier: Some(marks), ..since }))
    }

    fn new(
        spec: &KeySpec,
        fileset: &View,
        spelling: &Spelling,
        overlap_millis: Option<u64>,
    ) -> Result<Self> {
        let column = fileset.column(&spec.name).map_err(|error| error.within("--since"))?;
        let field = fileset.definition().schema.field(column).clone();
        // Text with a type of its own was written by a program.
        let own_type = field.metadata().get(KEY_TYPE_METADATA).and_then(|name| name.parse().ok());
        let spelling = if own_type.is_some() { spelling.timezone_only() } else { spelling.clone() };
        let key_type = spec.key_type.or(own_type);
        Ok(Self {
            encoder: RankEncoder::new(key_type, field.data_type(), &spelling)?,
            column,
            field,
            key_type,
            spelling,
            floor: Floor::default(),
            highest: Mutex::default(),
            earlier: None,
            overlap_millis: overlap_millis.unwrap_or(OVERLAP_MILLIS),
            began_unix_millis: now_unix_millis(),
        })
    }

    /// The column, and a value below which a database may leave rows out.
    pub(crate) fn floor(&self) -> Option<(&str, &ArrayRef)> {
        Some((self.field.name(), self.floor.value.as_ref()?))
    }

    /// A mark as one row that ranks as it did.
    fn read(&self, text: &str) -> Option<ArrayRef> {
        let value: ArrayRef = match Kind::of(self.field.data_type()) {
            Kind::Bytes => {
                let digits: Vec<_> = text.chars().filter_map(|it| it.to_digit(16)).collect();
                let bytes = digits.as_chunks().0.iter().map(|[high, low]| (high << 4 | low) as u8);
                Arc::new(BinaryArray::from_iter_values([bytes.collect::<Vec<_>>()]))
            }
            _ => {
                let converter =
                    Converter::to_type(self.field.data_type(), &self.spelling.timezone_only());
                converter.convert(&(Arc::new(StringArray::from(vec![text])) as ArrayRef)).ok()?
            }
        };
        rank_class_code(&rank_of(&self.encoder, &value)).map(|_| value)
    }

    /// `other` as a floor in place of `mark`, if the column is ranked as values of its type are.
    fn floor_like(&self, mark: &ArrayRef, other: ArrayRef) -> Option<Floor> {
        let rank =
            rank_of(&RankEncoder::new(None, other.data_type(), &Spelling::default()).ok()?, &other);
        (rank_class_code(&rank) == rank_class_code(&rank_of(&self.encoder, mark)))
            .then_some(Floor { rank, value: Some(other) })
    }

    /// `None` unless the column ranks as times, which need no history of marks.
    fn time_floor(&self, highest: &ArrayRef, marks: &Marks, is_database: bool) -> Option<Floor> {
        let cells = Cells::new(highest);
        let written = self.spelling.moment(cells.get(0).present()?).ok()?;
        let zoned = written.is_zoned() || self.spelling.timezone().is_some();
        let mark = self.spelling.timestamp(Scalar::Timestamp(written), zoned).ok()?.seconds;
        let clock = Clock::of(written, zoned);
        let seconds = clock.floor(mark, marks, self.overlap_millis, is_database);
        let time =
            TimestampSecondArray::from(vec![seconds]).with_timezone_opt(zoned.then_some("UTC"));
        let mut floor = self.floor_like(highest, Arc::new(time))?;
        if seconds == mark {
            floor.rank = rank_of(&self.encoder, highest);
        }
        // Text in a format of the user's does not sort by time.
        if self.spelling.has_date_format() && Kind::of(self.field.data_type()) == Kind::Text {
            floor.value = None;
        }
        Some(floor)
    }

    fn floor_at(&self, mark: ArrayRef) -> Floor {
        let cells = Cells::new(&mark);
        // Any column of numbers can be compared with a whole one.
        let whole = cells.get(0).present().and_then(|value| {
            let number = self.spelling.number(value).ok().filter(|number| number.is_finite())?;
            let text = number.to_string();
            let (digits, fraction) = text.split_once('.').unwrap_or((&text, ""));
            let whole = digits.parse::<i128>().ok()?
                - i128::from(number.is_negative() && !fraction.is_empty());
            let whole = Decimal128Array::from(vec![whole]).with_precision_and_scale(38, 0).ok()?;
            self.floor_like(&mark, Arc::new(whole))?.value
        });
        let is_itself = match cells.get(0) {
            Scalar::Text(_) => self.key_type == Some(KeyType::Text),
            Scalar::Bytes(_) => self.key_type.is_none_or(|it| it == KeyType::Bytes),
            _ => false,
        };
        Floor {
            rank: rank_of(&self.encoder, &mark),
            value: whole.or(is_itself.then(|| mark.clone())),
        }
    }

    /// The rows of the column that are to be taken. Notes the highest.
    pub(crate) fn recent_rows(&self, column: &ArrayRef) -> Result<Vec<u32>, Fault> {
        let (mut ranks, cells) = (Keys::default(), Cells::new(column));
        self.encoder.encode(column, &mut ranks).map_err(Fault::in_column(self.field.name()))?;
        let classed = || (0..ranks.len()).filter(|&row| rank_class_code(ranks.get(row)).is_some());
        // No later row would pass an infinite mark.
        let best =
            classed().filter(|&row| is_finite(cells.get(row))).max_by_key(|&row| ranks.get(row));
        if let Some(best) = best {
            let mut highest = lock(&self.highest);
            let known = highest.as_ref().map_or(ranks.get(best), |mark| &mark.rank);
            if let Some(row) = classed().find(|&row| ranks.get(row)[0] != known[0]) {
                let reason =
                    format!("is not {}, as others are; write --since COL:TYPE", rank_class(known));
                let value = BadValue { row, value: display_value(column, row), reason };
                return Err(Fault::in_column(self.field.name())(value));
            }
            let mark = Ranked { rank: ranks.get(best).to_vec(), text: display_value(column, best) };
            *highest = highest.take().max(Some(mark));
        }
        let is_recent = |rank: &[u8]| !rank.is_empty() && *rank >= *self.floor.rank;
        Ok((0..ranks.len() as u32).filter(|&row| is_recent(ranks.get(row as usize))).collect())
    }

    /// Call it once the source has been read, whether or not any row has changed.
    pub(crate) fn record(&self, properties: &mut Properties) {
        let highest = lock(&self.highest).clone().map(|mark| mark.text);
        let read = (self.began_unix_millis, now_unix_millis());
        if let Some(earlier) = &self.earlier {
            earlier.after(read, highest, self.overlap_millis).record(self.field.name(), properties);
        }
    }
}

/// The rank of an array's one row; empty if it has none.
fn rank_of(encoder: &RankEncoder, value: &ArrayRef) -> Vec<u8> {
    let mut ranks = Keys::default();
    encoder.encode(value, &mut ranks).map(|()| ranks.get(0).to_vec()).unwrap_or_default()
}

fn is_finite(value: Scalar<'_>) -> bool {
    match value {
        Scalar::Float32(float) => float.is_finite(),
        Scalar::Float64(float) => float.is_finite(),
        Scalar::Date(days) => days.abs() != INFINITE_DAYS,
        Scalar::Timestamp(moment) => !moment.is_infinite(),
        _ => true,
    }
}
