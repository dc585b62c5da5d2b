//! `--since`: only the rows at or past the highest value seen.

use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, StringArray};
use fileset_common::parallel::lock;
use fileset_common::{Error, Resources, Result, Table, UpdateOptions};
use fileset_format::{Manifest, OnDuplicate};
use fileset_keys::{KeySpec, Keys, RankEncoder, rank_class};
use fileset_lookup::View;
use fileset_lookup::properties::Properties;
use fileset_lookup::rows::Fault;
use fileset_values::{BadValue, Converter, Spelling, display_value};

use crate::scan::scan_columns;

const UNMIXED_LAYER: &str = "unmixed_layer";

/// A value of the column, as it ranks and as it is written.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    rank: Vec<u8>,
    text: String,
}

pub(crate) struct Since {
    pub(crate) name: String,
    pub(crate) column: usize,
    /// The highest value before this update, as one row of the column's type.
    pub(crate) least: Option<ArrayRef>,
    least_rank: Vec<u8>,
    encoder: RankEncoder,
    highest: Mutex<Option<Mark>>,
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
    View::new(snapshot, None, Spelling::default())
}

/// Notes when a build read its source, which it has just finished doing.
pub(crate) fn note_build(properties: &mut Properties, started_unix_millis: u64) {
    let ended = fileset_lookup::properties::now_unix_millis();
    properties.insert("read_unix_millis".into(), format!("[{started_unix_millis},{ended}]"));
}

impl Since {
    /// `None` unless the options ask for it. Call it before the source is opened.
    pub(crate) fn begin(
        options: &UpdateOptions,
        _source: &Table,
        fileset: &View,
        spelling: &Spelling,
    ) -> Result<Option<Self>> {
        let begin = |spec| Self::new(spec, fileset, spelling, &options.resources);
        options.since.as_deref().map(begin).transpose()
    }

    /// The column, and a value below which a database may leave rows out.
    pub(crate) fn floor(&self) -> Option<(&str, &ArrayRef)> {
        Some((&self.name, self.least.as_ref()?))
    }

    /// The highest value is the one that the last such update recorded, or else the build's.
    pub(crate) fn new(
        spec: &str,
        fileset: &View,
        spelling: &Spelling,
        resources: &Resources,
    ) -> Result<Self> {
        if fileset.definition().on_duplicate == OnDuplicate::All {
            return Err(Error::usage(
                "--since cannot update a fileset built with --on-duplicate all: the recent rows \
                 would replace the older rows of their keys",
            ));
        }
        let spec: KeySpec = spec.parse()?;
        let column = fileset.column(&spec.name).map_err(|error| error.within("--since"))?;
        let field = fileset.definition().schema.field(column);
        let encoder = RankEncoder::new(spec.key_type, field.data_type(), spelling)?;
        let (name, highest) = (field.name().clone(), Mutex::default());
        let mut this = Self { name, column, least: None, least_rank: Vec::new(), encoder, highest };
        let place = |fault: Fault| fault.at(|_| "the fileset".into());
        let typed = |text: &str| {
            let text: ArrayRef = Arc::new(StringArray::from(vec![text]));
            let converted =
                Converter::to_type(field.data_type(), &spelling.timezone_only()).convert(&text);
            converted.map_err(Fault::in_column(field.name())).map_err(place)
        };
        match fileset.manifest().properties.get(&this.property()) {
            Some(recorded) => drop(this.recent_rows(&typed(recorded)?).map_err(place)?),
            None => {
                let unmixed = unmixed_rows(fileset)?;
                for batch in scan_columns(&unmixed, vec![column], resources, 1 << 20, Ok)? {
                    this.recent_rows(batch?.column(0)).map_err(place)?;
                }
            }
        }
        let highest = lock(&this.highest).clone();
        if let Some(Mark { rank, text }) = highest {
            (this.least_rank, this.least) = (rank, Some(typed(&text)?));
        }
        Ok(this)
    }

    fn property(&self) -> String {
        format!("since:{}", self.name)
    }

    /// The rows of the column that are to be taken. Notes the highest.
    pub(crate) fn recent_rows(&self, column: &ArrayRef) -> Result<Vec<u32>, Fault> {
        let mut ranks = Keys::default();
        self.encoder.encode(column, &mut ranks).map_err(Fault::in_column(&self.name))?;
        let mut highest = lock(&self.highest);
        let ranked = || (0..ranks.len()).filter(|&row| !ranks.get(row).is_empty());
        let Some(best) = ranked().max_by_key(|&row| ranks.get(row)) else { return Ok(Vec::new()) };
        let known = highest.as_ref().map_or(ranks.get(best), |mark| &mark.rank);
        if let Some(row) = ranked().find(|&row| ranks.get(row)[0] != known[0]) {
            let reason =
                format!("is not {}, as others are; write --since COL:TYPE", rank_class(known));
            let value = BadValue { row, value: display_value(column, row), reason };
            return Err(Fault::in_column(&self.name)(value));
        }
        let mark = Mark { rank: ranks.get(best).to_vec(), text: display_value(column, best) };
        *highest = highest.take().max(Some(mark));
        Ok(ranked()
            .filter(|&row| *ranks.get(row) >= *self.least_rank)
            .map(|row| row as u32)
            .collect())
    }

    pub(crate) fn record(&self, properties: &mut Properties) {
        properties.extend(lock(&self.highest).clone().map(|mark| (self.property(), mark.text)));
    }
}
