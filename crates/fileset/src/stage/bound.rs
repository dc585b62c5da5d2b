//! A stage inside a query engine, which brings its own threads and hands over only the keys.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{Schema, SchemaRef};
use fileset_common::{Error, OnMiss, Options, Result};
use fileset_lookup::{Binding, Emitted, Engine, Names, Outcome};
use fileset_tables::{Batch, Reader, outer_column, plain_batch, plain_schema};
use fileset_values::{NameIndex, batch_of};

use super::Stage;
use super::chain::{Chain, in_lookup};
use super::minting::ByBatch;
use super::pipeline::guess_total_rows;

/// Well within what Arrow's offsets can address.
const PIECE_BYTES: usize = 1 << 29;

/// A [`Stage`] that is tied to the columns of one input. It works on its caller's thread, and any
/// number of threads may call it at once.
pub struct BoundStage {
    chain: Chain,
    bindings: Vec<Binding>,
    keys: SchemaRef,
    /// What `keys` are read as, if that differs.
    plain: Option<SchemaRef>,
    added: SchemaRef,
    rows_seen: AtomicU64,
    minting: ByBatch,
}

/// What a [`BoundStage`] makes of a batch.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Found {
    /// The added columns of the output rows, in pieces.
    pub pieces: Vec<RecordBatch>,
    /// The input row of each output row. A dropped row leaves a gap, and several matches repeat it.
    pub input_rows: Vec<u32>,
    /// Rows that a fileset answered. Like the other counts, it sums over the lookups.
    pub hits: u64,
    /// Rows that a database answered.
    pub database_hits: u64,
    /// Rows whose key was null, or matched nothing.
    pub misses: u64,
    /// Rows that failed a `when` test.
    pub skipped: u64,
}

impl Stage {
    /// The names that the lookups read, once each: a key's parts, its point, then any others.
    pub fn input_names(&self) -> Vec<String> {
        let (engines, mut seen) = (self.chain.engines(), BTreeSet::new());
        let names = engines.iter().flat_map(|engine| engine.input_names());
        names.filter(|name| seen.insert(name.clone())).collect()
    }

    /// The places, among an input's columns, of those that the lookups read.
    pub fn input_columns(&self, names: &[String]) -> Vec<usize> {
        let known = NameIndex::new(names);
        let place = |name: &String| Some(outer_column(&known, name).ok()?.0);
        self.input_names().iter().filter_map(place).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether an input row may be left out of the output.
    pub fn drops_rows(&self) -> bool {
        self.any_engine(|it| it.setup.drops_hits || it.setup.on_miss == OnMiss::Drop)
    }

    /// Whether an input row may have several matches.
    pub fn repeats_rows(&self) -> bool {
        self.any_engine(|it| it.several)
    }

    /// Whether a miss is an error, so that an engine must not filter rows out ahead of the lookup.
    pub fn fails_on_miss(&self) -> bool {
        self.any_engine(|it| it.setup.on_miss == OnMiss::Fail)
    }

    /// Whether a batch may have to wait for a database, or for another source of rows.
    pub fn has_fallback(&self) -> bool {
        self.any_engine(|it| it.database.is_some())
    }

    fn any_engine(&self, test: impl Fn(&Engine) -> bool) -> bool {
        self.chain.engines().iter().flat_map(|engine| engine.with_alternatives()).any(test)
    }

    /// Whether a lookup mints. Numbers follow the order of the batches, so an engine that has none
    /// must not bind it.
    pub fn mints(&self) -> bool {
        self.any_engine(|it| it.mint.is_some())
    }

    /// An option that makes sense only for an input as a whole, which [`Self::bind`] refuses.
    pub fn whole_input_option(&self) -> Option<String> {
        const NAMES: [&str; 4] = ["rejects", "max_miss_rate", "save_fetched", "stats"];
        let engines = self.chain.engines();
        let given = engines.iter().flat_map(|engine| engine.setup.options.given());
        let named = given.chain(self.chain.options.given()).find(|name| NAMES.contains(&&**name));
        let rejects =
            self.any_engine(|it| it.setup.rejects()) || !self.chain.rejects_files().is_empty();
        named.or(rejects.then(|| "rejects".into()))
    }

    /// Ties the lookups to an input that has these columns. `keys` describes the batches to come,
    /// which need only its [`Self::input_columns`].
    pub fn bind(&self, names: &[String], keys: SchemaRef) -> Result<BoundStage> {
        if let Some(name) = self.whole_input_option() {
            return Err(Error::usage(format!(
                "{name} needs the whole input, in order, and an engine gives a part at a time"
            )));
        }
        let no_rows = Box::new(RecordBatchIterator::new([], keys.clone()));
        let places = Reader::from_arrow(no_rows, "a batch of keys").places();
        let plain = plain_schema(&keys);
        let fields = plain.as_ref().unwrap_or(&keys).fields().to_vec();
        let (engines, mut names) = (self.chain.engines(), Names::new(names.to_vec(), fields));
        // An engine may bind once for each of many tasks, so each gets little.
        let copy_bytes = self.chain.options.resources.memory_bytes()? / 32 / engines.len();
        let bind = |(at, engine): (usize, &Arc<Engine>)| {
            Binding::new(engine, &mut names, places.clone(), PIECE_BYTES)
                .map(|binding| binding.copying_within(copy_bytes))
                .map_err(in_lookup(at, engines.len()))
        };
        let bindings = engines.iter().enumerate().map(bind).collect::<Result<Vec<_>>>()?;
        let added: Vec<_> = bindings.iter().flat_map(|binding| binding.added.clone()).collect();
        let added = Arc::new(Schema::new(added));
        Ok(BoundStage {
            chain: self.chain.clone(),
            bindings,
            keys,
            plain,
            added,
            rows_seen: 0.into(),
            minting: ByBatch::new(&self.chain),
        })
    }
}

impl BoundStage {
    /// The columns that it adds, with a suffix where the input has the name.
    pub fn added(&self) -> &SchemaRef {
        &self.added
    }

    /// For an engine that keeps the added columns apart from the input's, so that they need no suffix.
    pub fn apart(self) -> Self {
        let (engines, mut names) = (self.chain.engines(), Names::new(Vec::new(), Vec::new()));
        let added = engines.iter().flat_map(|it| it.added_fields()).map(|field| names.add(&field));
        Self { added: Arc::new(Schema::new(added.collect::<Vec<_>>())), ..self }
    }

    /// Looks a batch up. Its misses go to any fallback together.
    pub fn run(&self, keys: &RecordBatch) -> Result<Found> {
        let (given, bound) = (keys.schema_ref().fields(), self.keys.fields());
        if !given.iter().map(|it| it.data_type()).eq(bound.iter().map(|it| it.data_type())) {
            return Err(Error::usage("the keys are not of the types that were bound"));
        }
        let plain = self.plain.as_ref().map(|it| plain_batch(keys, &self.keys, it)).transpose()?;
        let keys = plain.as_ref().unwrap_or(keys);
        let (engines, _) = self.chain.refresh(|engine| engine.setup.starts_afresh())?;
        let rows = keys.num_rows();
        let so_far = self.rows_seen.fetch_add(rows as u64, Ordering::Relaxed) + rows as u64;
        let (mut found, mut batches) = (Found::default(), vec![Batch::from_arrow(keys.clone())]);
        for (at, (engine, binding)) in engines.iter().zip(&self.bindings).enumerate() {
            let mint = |_| self.minting.prepare((&self.chain, at, binding), &mut batches);
            let minted = engine.mint.as_ref().map(mint).transpose()?;
            let engine = minted.as_ref().unwrap_or(engine);
            engine.with_alternatives().try_for_each(Engine::check_age)?;
            engine.fileset.index().expect_keys(guess_total_rows(rows, so_far));
            for batch in std::mem::take(&mut batches) {
                let (counts, _) = binding.run(engine, None, &batch, &mut |emitted| {
                    if let Emitted::Rows(rows) = emitted {
                        batches.push(rows);
                    }
                    Ok(())
                })?;
                let count = |outcome: Outcome| counts[outcome as usize];
                found.hits += count(Outcome::Hit) + count(Outcome::Minted);
                found.database_hits += count(Outcome::DatabaseHit);
                found.misses += count(Outcome::Miss) + count(Outcome::NullKey);
                found.skipped += count(Outcome::Skipped);
            }
        }
        for batch in batches {
            found.input_rows.extend((0..batch.len()).map(|row| batch.position(row) as u32));
            let columns = batch.columns().columns()[keys.num_columns()..].to_vec();
            found.pieces.push(batch_of(self.added.clone(), columns, batch.len())?);
        }
        Ok(found)
    }
}
