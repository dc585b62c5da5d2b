//! The fallback's rows become slots, just as a build would make them, so that one piece of code
//! matches, chooses and gathers both.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};
use fileset_build::{Rules, SmallPartition};
use fileset_common::{Error, Result};
use fileset_fallback::{Assemble, BoxError, Fallback, Settings};
use fileset_format::{Damage, Matches, OnDuplicate, Run, Storage, hash_key};
use fileset_keys::{KeyType, Keys, Point};
use fileset_values::Spelling;

use crate::answers::Asked;
use crate::properties::TIMEZONE;
use crate::rows::{RowMaker, check_duplicates, explain};
use crate::saved::Saved;
use crate::setup::Setup;
use crate::view::View;

const PLACE: &str = "the database";

/// One key's slots, on the heap.
#[derive(Clone)]
pub struct Fetched {
    storage: Storage,
    count: usize,
    weight_bytes: usize,
}

impl Fetched {
    /// Its rows, or for ranges those at a point.
    pub(crate) fn matches(
        &self,
        point: Option<Point>,
        several: bool,
    ) -> Result<Option<Matches<'_>>, Damage> {
        let run = Run { storage: &self.storage, at: 0, count: self.count };
        let found = match point {
            Some(point) => fileset_probe::search(run, point, several, false)?,
            None => Some(Matches { first: run.row(0)?, count: run.count }),
        };
        Ok(found.filter(|found| found.count > 0))
    }
}

/// Makes slots of the rows that a fallback fetched.
pub struct Assembler {
    fileset: View,
    rules: Rules,
    columns: Vec<usize>,
    spelling: Spelling,
    /// For the first schema seen, which is nearly always the only one.
    maker: OnceLock<(SchemaRef, RowMaker)>,
    saved: Option<Arc<Saved>>,
}

/// A lookup's fallback, with its connections and cache.
pub struct DatabaseLookup(pub Fallback<Assembler>);

impl DatabaseLookup {
    pub(crate) fn open(setup: &Setup, fileset: &View, selected: &[usize]) -> Result<Option<Self>> {
        let Some(source) = setup.source.clone() else { return Ok(None) };
        let (definition, options) = (fileset.definition(), &setup.options);
        if definition.key.iter().all(|column| column.part.key_type == KeyType::Cidr) {
            return Err(Error::usage(
                "a database can be asked only by an equality key, and this lookup has none; \
                 build a fileset from the whole table instead",
            ));
        }
        if definition.has_prefix() && options.save_fetched.is_some() {
            return Err(Error::usage(
                "--save-fetched cannot go with a prefix key: in the fileset, the saved rows would \
                 hide the database's longer prefixes",
            ));
        }
        // Each beginning of a text is asked for by equality.
        let mut key = definition.key_parts();
        let prefixes = key.iter_mut().filter(|part| part.key_type == KeyType::Prefix);
        prefixes.for_each(|part| part.key_type = KeyType::Text);
        let saved = options.save_fetched.as_ref().map(|_| setup.saved.clone());
        let matching = definition.matching_columns();
        let selected: HashSet<_> = selected.iter().collect();
        let is_needed = |column: &usize| {
            saved.is_some() || selected.contains(column) || matching.contains(column)
        };
        let columns: Vec<usize> = (0..definition.schema.fields().len()).filter(is_needed).collect();
        let names: Vec<_> =
            columns.iter().map(|&column| definition.schema.field(column).name().clone()).collect();
        // The database's naive times mean what the source's did.
        let spelling = match fileset.manifest().properties.get(TIMEZONE) {
            Some(zone) => Spelling::new(None, Some(zone), None)?,
            None => setup.spelling.timezone_only(),
        };
        let settings = Settings {
            batch_size: options.batch_size.map(usize::from),
            connections: options.connections.map(usize::from),
            cache_bytes: Some(setup.cache_bytes),
            cache_ttl: options.cache_ttl.map(|period| period.0),
            query_timeout: options.relation.query_timeout.map(|period| period.0),
        };
        let assembler = |saved| Assembler {
            fileset: fileset.clone(),
            rules: Rules::of(definition),
            columns: columns.clone(),
            spelling: spelling.clone(),
            maker: OnceLock::new(),
            saved,
        };
        let fallback = Fallback::new(source, &key, &names, &spelling, &settings, assembler(saved))?;
        if let Some(types) = fallback.source_types() {
            let fields =
                names.iter().zip(types).map(|(name, data_type)| Field::new(name, data_type, true));
            assembler(None).maker_for(&Schema::new(fields.collect::<Vec<_>>()))?;
        }
        Ok(Some(Self(fallback)))
    }

    /// What the database has for each of some rows.
    pub(crate) fn resolve(
        &self,
        fileset: &View,
        asked: &Asked,
        rows: &[u32],
    ) -> Result<Vec<Option<Fetched>>> {
        let fetch = |keys: &Keys, given: &[ArrayRef], rows: &[u32]| {
            Ok(self.0.resolve(keys, given, rows)?)
        };
        match fileset.definition().has_prefix() {
            true => fileset.fetch_prefixes((&asked.keys, &asked.columns, rows), fetch),
            false => fetch(&asked.keys, &asked.columns, rows),
        }
    }
}

impl Assembler {
    fn maker_for(&self, schema: &Schema) -> Result<RowMaker> {
        RowMaker::for_existing(self.fileset.definition(), schema, &self.columns, &self.spelling)
            .map_err(|error| error.within(PLACE))
    }

    /// The rows, and the key of each that has one.
    fn stage(&self, rows: &RecordBatch) -> Result<(SmallPartition<'_>, Vec<Option<Vec<u8>>>)> {
        if self.maker.get().is_none() {
            let _ = self.maker.set((rows.schema(), self.maker_for(rows.schema_ref())?));
        }
        let maker = match self.maker.get() {
            Some((schema, maker)) if schema == rows.schema_ref() => maker,
            _ => &self.maker_for(rows.schema_ref())?,
        };
        let converted = maker.convert(rows).map_err(|fault| {
            fault.at(|_| PLACE.into()).with_hint("give the reference's column a wider --type")
        })?;
        let (mut staged, mut keys) =
            (SmallPartition::new(&self.rules), vec![None; rows.num_rows()]);
        let encoded = maker.each_row(
            &converted,
            |row| row as u64,
            |row, key, bytes| {
                keys[row] = Some(key.to_vec());
                staged.push(hash_key(key), row as u64, bytes);
                Ok(())
            },
        );
        encoded.map_err(|fault| fault.at(|_| PLACE.into()))?;
        self.saved.as_ref().map_or(Ok(()), |saved| saved.offer(&converted, &keys))?;
        Ok((staged, keys))
    }

    fn slots(
        &self,
        rows: &RecordBatch,
        owners: &[u32],
        count: usize,
    ) -> Result<Vec<Option<Fetched>>> {
        /// About what a column adds to a layout, which the keys of one query share.
        const FIELD_BYTES: usize = 128;
        let mut found = vec![None; count];
        if rows.num_rows() == 0 {
            return Ok(found);
        }
        let (definition, place) = (self.fileset.definition(), |_| PLACE.to_owned());
        let (staged, keys) = self.stage(rows)?;
        let (partition, duplicates) =
            staged.finish().map_err(|error| explain(error, definition, &place))?;
        check_duplicates(&duplicates, definition, &place)?;
        let layout = partition.storage().layout();
        let shared_bytes = FIELD_BYTES * (8 + layout.columns()) / count.min(rows.num_rows());
        let copy = |key: &[u8]| {
            let Some(run) = partition.find(key, hash_key(key))? else { return Ok(None) };
            let mut bytes = Vec::with_capacity(run.bytes());
            run.copy(&mut bytes)?;
            let weight_bytes = bytes.capacity() + size_of::<Storage>() + shared_bytes;
            let storage = Storage::new(bytes.into(), layout.clone(), 0);
            Ok(Some(Fetched { storage, count: run.count, weight_bytes }))
        };
        for (&owner, key) in owners.iter().zip(&keys) {
            if let (home @ None, Some(key)) = (&mut found[owner as usize], key) {
                *home = copy(key).map_err(|damage| self.fileset.damaged(damage))?;
            }
        }
        Ok(found)
    }
}

impl Assemble for Assembler {
    type Found = Fetched;

    fn assemble(
        &self,
        rows: &RecordBatch,
        owners: &[u32],
        keys: usize,
    ) -> Result<Vec<Option<Fetched>>, BoxError> {
        Ok(self.slots(rows, owners, keys)?)
    }

    fn any_order(&self) -> bool {
        self.fileset.definition().on_duplicate == OnDuplicate::Error
    }

    fn weight_bytes(found: &Fetched) -> usize {
        found.weight_bytes
    }
}
