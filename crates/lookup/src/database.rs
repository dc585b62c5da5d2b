//! The fallback's rows become entries, just as a build would make them, so that one piece of code
//! matches, chooses and gathers both.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
use fileset_build::{Budget, PartitionWriter, Records, Rules};
use fileset_common::{Error, Result};
use fileset_fallback::{Assemble, BoxError, Fallback, Settings};
use fileset_format::{Entry, Partition};
use fileset_keys::KeyType;
use fileset_values::Spelling;

use crate::properties::TIMEZONE;
use crate::rows::{RowMaker, check_duplicates, explain};
use crate::saved::Saved;
use crate::setup::Setup;
use crate::view::View;

const PLACE: &str = "the database";

/// One key's entry, on the heap.
#[derive(Clone)]
pub struct Fetched {
    bytes: Arc<[u8]>,
    seal: u64,
}

impl Fetched {
    pub(crate) fn entry(&self) -> Entry<'_> {
        Entry::new(&self.bytes, self.seal)
    }
}

/// Makes entries of the rows that a fallback fetched.
pub struct Assembler {
    fileset: View,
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
            columns: columns.clone(),
            spelling: spelling.clone(),
            maker: OnceLock::new(),
            saved,
        };
        let fallback = Fallback::new(
            source,
            &definition.key_parts(),
            &names,
            &spelling,
            &settings,
            assembler(saved),
        )?;
        if let Some(types) = fallback.source_types() {
            let fields =
                names.iter().zip(types).map(|(name, data_type)| Field::new(name, data_type, true));
            assembler(None).maker_for(&Schema::new(fields.collect::<Vec<_>>()))?;
        }
        Ok(Some(Self(fallback)))
    }
}

impl Assembler {
    fn maker_for(&self, schema: &Schema) -> Result<RowMaker> {
        RowMaker::for_existing(
            self.fileset.definition(),
            schema,
            &self.columns,
            &self.spelling,
            false,
        )
        .map_err(|error| error.within(PLACE))
    }

    fn records(&self, rows: &RecordBatch, owners: &[u32]) -> Result<Records> {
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
        let (mut records, mut keys) = (Records::default(), vec![None; rows.num_rows()]);
        let encoded = maker.each_row(&converted, |row, key, bytes, annex| {
            keys[row] = self.saved.is_some().then(|| key.to_vec());
            // With the owner in place of a hash, the entries come out in the owners' order.
            records.push(owners[row].into(), row as u64, bytes, annex);
            Ok(())
        });
        encoded.map_err(|fault| fault.at(|_| PLACE.into()))?;
        self.saved.as_ref().map_or(Ok(()), |saved| saved.offer(&converted, keys))?;
        Ok(records)
    }

    fn entries(
        &self,
        rows: &RecordBatch,
        owners: &[u32],
        keys: usize,
    ) -> Result<Vec<Option<Fetched>>> {
        let mut found = vec![None; keys];
        if rows.num_rows() == 0 {
            return Ok(found);
        }
        let (definition, place) = (self.fileset.definition(), |_| PLACE.to_owned());
        let records = self.records(rows, owners)?;
        let mut writer = PartitionWriter::new(Vec::new(), 0, &Budget::unlimited());
        let duplicates = writer.add_all(&records, Rules::of(definition));
        check_duplicates(
            &duplicates.map_err(|error| explain(error, definition, &place))?,
            definition,
            &place,
        )?;
        let (bytes, info) = writer.finish(0)?;
        for (owner, entry) in
            records.hashes().into_iter().zip(Partition::new(&bytes, &info, 0).entries(0..=u64::MAX))
        {
            let entry = entry.map_err(|damage| self.fileset.damaged(damage))?;
            found[owner as usize] =
                Some(Fetched { bytes: entry.as_bytes().into(), seal: entry.seal() });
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
        Ok(self.entries(rows, owners, keys)?)
    }

    fn weight_bytes(found: &Fetched) -> usize {
        found.bytes.len()
    }
}
