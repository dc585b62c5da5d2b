//! JSON records that pass through keep their own fields, so the writer adds any suffix record by
//! record. A name that a later lookup reads therefore has its meaning record by record too.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_schema::{Field, FieldRef};
use fileset_common::{Error, ErrorKind, Result, quoted};
use fileset_lookup::Names;
use fileset_tables::{Batch, FieldPath, Format, Layout, Places};
use fileset_values::{Converter, NameIndex, Spelling, display_value, without_suffix};

use super::chain::Engines;

/// Whether added names must be left as they were asked for, whatever fields the input has.
pub(super) fn names_by_record(input: Option<&Layout>, output: Option<&Layout>) -> bool {
    let is_json = |layout: &Layout| matches!(layout.format(), Format::Json | Format::JsonLines);
    input.is_some_and(is_json) && output.is_some_and(is_json)
}

/// A name that means a record's own field if it has one, and otherwise an added one.
struct Shared {
    /// Of the column that stands for it during one lookup.
    field: FieldRef,
    /// The names that added fields take before they take this one: `name`, before `name_right`.
    earlier: Vec<String>,
    /// The places, among the added columns, of those that ask for the first of those names.
    added: Vec<usize>,
}

/// What each lookup of a job reads.
pub(super) struct ByRecord {
    /// The names that only the input can have.
    pub(super) own: Vec<String>,
    /// Every added column, under the name that it asks for.
    added: Vec<FieldRef>,
    /// For each lookup: how many columns have been added before it, and the names that it shares.
    lookups: Vec<(usize, Vec<Shared>)>,
    spelling: Spelling,
    places: Places,
}

impl ByRecord {
    pub(super) fn new(engines: &Engines, spelling: Spelling, places: Places) -> Self {
        let (own, added, lookups) = Default::default();
        let (mut this, mut names) =
            (Self { own, added, lookups, spelling, places }, NameIndex::default());
        for engine in engines.iter() {
            let mut shared: Vec<Shared> = Vec::new();
            for name in engine.input_names() {
                match this.shared(&name, &names) {
                    Some(it)
                        if shared.iter().any(|known| known.field.name() == it.field.name()) => {}
                    Some(it) => shared.push(it),
                    None => this.own.push(name),
                }
            }
            this.lookups.push((this.added.len(), shared));
            for field in engine.added_fields() {
                if !names.has_exactly(field.name()) {
                    names.push(field.name());
                }
                this.added.push(field);
            }
        }
        this
    }

    /// `None` if no earlier lookup adds what `name` could mean. `names` has each added name once.
    fn shared(&self, name: &str, names: &NameIndex) -> Option<Shared> {
        let dots = name.rmatch_indices('.').map(|(dot, _)| (&name[..dot], Some(&name[dot + 1..])));
        [(name, None)].into_iter().chain(dots).find_map(|(outer, inner)| {
            let stem = Some(outer).filter(|it| !names.is_missing(it)).or(without_suffix(outer))?;
            let stem = &names.names()[names.get(stem)?];
            let added: Vec<_> =
                (0..self.added.len()).filter(|&at| self.added[at].name() == stem).collect();
            // Only where several ask for one name does it matter which names are free.
            let mut series = Names::new(Vec::new(), Vec::new());
            let series =
                std::iter::repeat_with(|| series.add(&self.added[added[0]]).name().clone());
            let is_suffixed = names.is_missing(outer) && added.len() > 1;
            let earlier: Vec<_> =
                series.take(2 * added.len()).take_while(|it| is_suffixed && it != outer).collect();
            let field = &self.added[added[earlier.len().min(added.len() - 1)]];
            let fits = inner.is_none_or(|inner| FieldPath::new(field, inner).is_ok());
            let field = Arc::new(field.as_ref().clone().with_name(outer).with_nullable(true));
            fits.then_some(Shared { field, earlier, added })
        })
    }

    /// The added columns, as they are called in a record that has none of their names.
    pub(super) fn added(&self) -> Vec<FieldRef> {
        let mut names = Names::new(Vec::new(), Vec::new());
        self.added.iter().map(|field| names.add(field)).collect()
    }

    /// The columns that a lookup sees, given the input's names and its decoded columns.
    pub(super) fn names(&self, lookup: usize, input: &[String], decoded: &[FieldRef]) -> Names {
        let (before, shared) = &self.lookups[lookup];
        let is_shared = |name: &String| shared.iter().any(|it| it.field.name() == name);
        let hidden = |field: &FieldRef| Arc::new(field.as_ref().clone().with_name("\0"));
        let fields =
            decoded.iter().map(|it| if is_shared(it.name()) { hidden(it) } else { it.clone() });
        let fields = fields.chain(self.added[..*before].iter().map(hidden));
        let all = input
            .iter()
            .filter(|name| !is_shared(name))
            .chain(shared.iter().map(|it| it.field.name()));
        Names::new(
            all.cloned().collect(),
            fields.chain(shared.iter().map(|it| it.field.clone())).collect(),
        )
    }

    /// Takes the output of one lookup, and trades the columns of its shared names for the next one's.
    pub(super) fn after(&self, lookup: usize, mut batch: Batch) -> Result<Batch> {
        let (before, shared) = &self.lookups[lookup];
        let next = self.lookups.get(lookup + 1);
        let added = next.map_or(self.added.len(), |(added, _)| *added);
        let decoded = batch.columns().num_columns() - added - shared.len();
        if !shared.is_empty() {
            let (start, count) = (decoded + before, batch.columns().num_columns());
            let kept: Vec<_> = (0..start).chain(start + shared.len()..count).collect();
            let columns = batch.columns().project(&kept)?;
            batch = batch.with_columns(columns);
        }
        let Some((_, shared)) = next.filter(|(_, shared)| !shared.is_empty()) else {
            return Ok(batch);
        };
        let arrays =
            shared.iter().map(|it| self.values(it, &batch, decoded)).collect::<Result<_>>()?;
        let fields: Vec<_> = shared.iter().map(|it| it.field.clone()).collect();
        Ok(batch.append(&fields, arrays)?)
    }

    /// What the name holds in each record. `decoded` columns come before the added ones.
    fn values(&self, shared: &Shared, batch: &Batch, decoded: usize) -> Result<ArrayRef> {
        let Shared { field, earlier, added } = shared;
        let own = batch.own_field(field.name())?;
        let taken = earlier.iter().filter_map(|name| batch.own_field(name).transpose());
        let taken = taken.collect::<Result<Vec<_>, _>>()?;
        let column = |place: usize| batch.columns().column(decoded + added[place]);
        let place = |taken: usize| (earlier.len() - taken).min(added.len() - 1);
        if own.is_none() && taken.is_empty() {
            return Ok(column(place(0)).clone());
        }
        let source = |row: usize| match &own {
            Some((present, _)) if present[row] => added.len(),
            _ => place(taken.iter().filter(|(present, _)| present[row]).count()),
        };
        let rows: Vec<_> = (0..batch.len()).map(|row| (source(row), row)).collect();
        let sources = (0..added.len()).map(column).chain(own.as_ref().map(|(_, values)| values));
        let convert = |(at, values)| match rows.iter().any(|(source, _)| *source == at) {
            true => self.convert(values, field, batch),
            false => Ok(column(place(0)).clone()),
        };
        let sources = sources.enumerate().map(convert).collect::<Result<Vec<_>>>()?;
        let sources: Vec<&dyn Array> = sources.iter().map(AsRef::as_ref).collect();
        Ok(arrow_select::interleave::interleave(&sources, &rows)?)
    }

    /// A lookup's column has one type, which is that of the added field.
    fn convert(&self, values: &ArrayRef, field: &Field, batch: &Batch) -> Result<ArrayRef> {
        let converted = Converter::to_type(field.data_type(), &self.spelling).convert(values);
        // As a key of text, 007 is not 7.
        let converted = converted.map_err(|bad| bad.row).and_then(|converted| {
            let is_changed = |&row: &usize| {
                values.is_valid(row) && display_value(values, row) != display_value(&converted, row)
            };
            let checked = if field.data_type().is_integer() { values.len() } else { 0 };
            (0..checked).find(is_changed).map_or_else(|| Ok(converted.clone()), Err)
        });
        converted.map_err(|row| {
            let (place, name) = (self.places.describe(batch.position(row)), quoted(field.name()));
            let message = format!(
                "{place}: the field {name} holds {}, which is unlike the {name} that an earlier \
                 lookup adds; give that one another name with select",
                quoted(&display_value(values, row))
            );
            Error::new(ErrorKind::BadValue, message)
        })
    }
}
