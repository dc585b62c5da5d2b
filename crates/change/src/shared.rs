//! A build that many machines share: each writes whole partitions, and one publishes them.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int32Array, RecordBatch, RecordBatchReader};
use fileset_build::{Budget, Plan, Rules, Staged};
use fileset_common::{BuildOptions, Error, ErrorKind, Opening, Result, StatsFile, Table, shown};
use fileset_format::{Guide, Layer, Manifest, PartitionInfo, hash_key, partition_of};
use fileset_keys::Keys;
use fileset_lookup::derived::{Lets, Projection};
use fileset_lookup::properties::now_unix_millis;
use fileset_lookup::rows::{KeyPlan, RowCounts, RowMaker, check_duplicates, explain};
use fileset_store::{Folder, OpenLayer, Transaction};
use fileset_tables::{Batch, Reader};
use fileset_values::{counted, is_remote};
use serde::{Deserialize, Serialize};

use crate::build::{BuildReport, FirstLayer, stored_columns};
use crate::load::{FileSink, Loading, SourceRows};
use crate::provenance;
use crate::publish::{begin_build, budget, writable};

const SAME_PATH_HINT: &str = "every worker must see the output at the same path";

/// The coordinator of a shared build. It holds the writer's lock until it publishes or is dropped.
///
/// Send [`Self::plan`] to the workers, who must all see the output folder at the same path. They
/// route rows by [`BuildPlan::partition_of`], and call [`BuildPlan::write_partition`] for each
/// partition. Any attempt may fail or be repeated: only the receipts that are published count.
#[derive(Debug)]
pub struct SharedBuild {
    transaction: Transaction,
    first: FirstLayer,
    /// Has no partitions yet.
    layer: Layer,
    settings: Settings,
    stats: StatsFile,
}

#[derive(Clone, Serialize, Deserialize)]
struct Settings {
    folder: PathBuf,
    /// A file that is in the locked folder until the build ends, and in no other.
    claim: PathBuf,
    partition_bits: u32,
    options: BuildOptions,
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Settings").field(&shown(&self.folder)).field(&self.options).finish()
    }
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    number: usize,
    /// The fields of [`PartitionInfo`], in order.
    info: ([u64; 7], [u32; 16], u32),
    longest_texts: Vec<u32>,
    null_keys: u64,
    duplicates: u64,
}

fn new_token() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

fn garbled(what: &str) -> Error {
    Error::usage(format!("{what} of a shared build cannot be read"))
}

impl SharedBuild {
    /// Begins a build with at least `partitions` partitions, up to 256. `sample` has the source's
    /// columns and some thousands of its rows; `source` names it for `info`.
    pub fn begin(
        sample: &RecordBatch,
        source: &str,
        output: impl AsRef<Path>,
        partitions: usize,
        options: &BuildOptions,
    ) -> Result<Self> {
        let (output, plan) = (writable(output.as_ref())?, KeyPlan::new(&options.keys)?);
        let stats = StatsFile::begin(options.stats.as_deref(), [])?;
        let reader = Table::from(sample.clone());
        let (reader, _) = reader.open(Opening::new(&options.read, &options.resources, &[]))?;
        let (lets, spelling) = (Lets::parse(&options.lets)?, options.read.spelling()?);
        let columns = stored_columns(&plan, &lets, options);
        let mut rows = SourceRows::computing(reader, columns, &lets, &spelling)?;
        let (defined, memory) =
            (rows.define(&plan, &spelling)?, (Budget::unlimited(), &options.resources.monitor));
        let definition = defined.definition.clone();
        // Every worker must lay its slots out alike, so they have room for any row.
        let (sampled, ..) =
            Loading::of_source(rows, (defined, &spelling), memory, &mut Default::default())?;
        let mut census = sampled.staging.census()?;
        census.expect_any_row();
        let properties = provenance::of_build(source.to_owned(), &[], &[], options);
        let folder = match is_remote(output) {
            true => output.to_owned(),
            false => {
                std::path::absolute(output).map_err(fileset_store::Error::io("find", output))?
            }
        };
        let partition_bits = partitions.next_power_of_two().ilog2().min(Staged::MAX_PARTITION_BITS);
        let transaction = begin_build(output, &options.guards, &options.resources)?;
        // Named as a partition that no generation uses, it goes as any debris does.
        let claim = transaction.folder().partition_path(transaction.generation(), 0, new_token());
        transaction.folder().finishing(transaction.folder().create(&claim)?, claim.clone())?()?;
        let layer = Layer {
            generation: transaction.generation(),
            profile: census.profile(),
            fences: vec![],
            partitions: vec![],
        };
        Ok(Self {
            stats,
            transaction,
            layer,
            first: FirstLayer { definition, properties, started_unix_millis: now_unix_millis() },
            settings: Settings { folder, claim, partition_bits, options: options.clone() },
        })
    }

    /// What the workers need, for [`BuildPlan::from_bytes`] in the same release.
    pub fn plan(&self) -> Result<Vec<u8>> {
        let settings = serde_json::to_vec(&self.settings).map_err(|_| garbled("the path"))?;
        // The profile travels in a layer, which must have a partition.
        let unwritten = PartitionInfo { bytes: 1 << 10, lines: 1, ..PartitionInfo::default() };
        let layer = Layer { partitions: vec![unwritten], ..self.layer.clone() };
        let manifest = self.first.clone().manifest(self.transaction.generation(), layer, 0);
        Ok([settings, vec![0], manifest.to_bytes()].concat())
    }

    /// Publishes the partitions of these receipts: exactly one for each.
    pub fn publish(mut self, receipts: &[String]) -> Result<BuildReport> {
        let read = |text: &String| serde_json::from_str(text).map_err(|_| garbled("a receipt"));
        let mut receipts = receipts.iter().map(read).collect::<Result<Vec<Receipt>>>()?;
        receipts.sort_unstable_by_key(|receipt| receipt.number);
        let count: usize = 1 << self.settings.partition_bits;
        if !receipts.iter().map(|receipt| receipt.number).eq(0..count) {
            let all = counted(count as u64, "partition");
            return Err(Error::usage(format!(
                "the build has {all}, and needs one receipt for each"
            )));
        }
        let info = |receipt: &Receipt| {
            let ([token, salt, bytes, lines, keys, rows, digest], posts, reach) = receipt.info;
            let guide = Guide { posts, reach };
            PartitionInfo { token, salt, bytes, lines, keys, rows, digest, guide }
        };
        let partitions = receipts.iter().map(info).collect();
        let mut layer = Layer { partitions, ..self.layer };
        layer.profile.learn_longest_texts(receipts.iter().map(|it| &it.longest_texts[..]));
        let keys = layer.total(|info| info.keys);
        OpenLayer::map(self.transaction.folder(), &layer, self.first.definition.shape())
            .map_err(|error| Error::from(error).with_hint(SAME_PATH_HINT))?;
        let built =
            self.first.publish((layer, keys), &mut self.transaction, &self.settings.options)?;
        let report = BuildReport {
            null_keys: receipts.iter().map(|receipt| receipt.null_keys).sum(),
            duplicates: receipts.iter().map(|receipt| receipt.duplicates).sum(),
            duration_seconds: self.stats.seconds(),
            ..built
        };
        self.stats.finish(report)
    }
}

/// A worker's part in a [`SharedBuild`].
#[derive(Debug, Clone)]
pub struct BuildPlan {
    settings: Settings,
    manifest: Arc<Manifest>,
}

impl BuildPlan {
    /// Reads what [`SharedBuild::plan`] gave.
    pub fn from_bytes(plan: &[u8]) -> Result<Self> {
        let read = || {
            let (settings, manifest) = plan.split_at(plan.iter().position(|&byte| byte == 0)?);
            let manifest = Arc::new(Manifest::from_bytes(&manifest[1..]).ok()?);
            Some(Self { settings: serde_json::from_slice(settings).ok()?, manifest })
        };
        read().ok_or_else(|| garbled("the plan"))
    }

    /// The number of partitions.
    pub fn partitions(&self) -> usize {
        1 << self.settings.partition_bits
    }

    /// What makes these columns of a source's, and what makes rows of them.
    fn maker(
        &self,
        source: &arrow_schema::Schema,
        columns: &[usize],
    ) -> Result<(Projection, RowMaker)> {
        let (options, definition) = (&self.settings.options, &self.manifest.definition);
        let (lets, spelling) = (Lets::parse(&options.lets)?, options.read.spelling()?);
        let names: Vec<_> =
            columns.iter().map(|&at| definition.schema.field(at).name().clone()).collect();
        let projection = Projection::new(source, (&names, false), &lets, &spelling)?;
        let maker = RowMaker::for_existing(definition, &projection.schema, columns, &spelling)?;
        Ok((projection, maker))
    }

    /// The partition of each row.
    pub fn partition_of(&self, batch: &RecordBatch) -> Result<Int32Array> {
        let columns: Vec<_> =
            self.manifest.definition.key.iter().map(|column| column.index).collect();
        let ((projection, maker), mut keys) =
            (self.maker(batch.schema_ref(), &columns)?, Keys::default());
        let converted = projection.apply(batch).and_then(|batch| maker.convert(&batch));
        let encoded = converted.and_then(|batch| maker.encode_keys(&batch, &mut keys));
        encoded.map_err(|fault| fault.at(|_| "the source".into()))?;
        let partition =
            |row| partition_of(hash_key(keys.get(row)), self.settings.partition_bits) as i32;
        Ok((0..keys.len()).map(partition).collect())
    }

    /// Writes and syncs one partition from all of its rows, and returns its receipt. The rows' last
    /// column is an `Int64` that rises in the source's order.
    pub fn write_partition(
        &self,
        number: usize,
        rows: impl RecordBatchReader + Send + 'static,
    ) -> Result<String> {
        let Settings { folder, claim, partition_bits: bits, options } = &self.settings;
        let definition = &self.manifest.definition;
        if number >= self.partitions() {
            return Err(Error::usage(format!("there is no partition {number}")));
        }
        let named = Folder::new(folder);
        let held = if named.is_remote() { Some(named.hold()?) } else { named.hold().ok() };
        let folder = held.filter(|held| held.has(claim)).ok_or_else(|| {
            let message = format!("{:?} is not the folder that the build has locked", named.path());
            Error::new(ErrorKind::NotFound, message).with_hint(SAME_PATH_HINT)
        })?;
        let (budget, rules) = (budget(&options.resources, &folder)?, Rules::of(definition));
        let loading = Loading::new(budget, rules, &options.resources.monitor);
        let all: Vec<usize> = (0..definition.schema.fields().len()).collect();
        let ((projection, maker), loader) = (self.maker(&rows.schema(), &all)?, loading.clone());
        let rows = SourceRows::new(Reader::from_arrow(Box::new(rows), "the source"), None)?;
        let add = move |batch: &Batch| {
            let order = batch
                .columns()
                .columns()
                .last()
                .and_then(|last| last.as_primitive_opt::<Int64Type>());
            let order =
                order.ok_or_else(|| Error::usage("the last column must be the rows' order"))?;
            let converted = maker.convert(&projection.apply(batch.columns())?)?;
            loader.add(&maker, &converted, |row| order.value(row) as u64)
        };
        let mut counted = rows.map(loading.budget.threads, &loading.monitor, add);
        let counts = counted
            .try_fold(RowCounts::default(), |sum, counts| counts.map(|counts| sum + counts))?;

        let (mut staged, profile) =
            (loading.staging.finish(false)?, self.manifest.layers[0].profile.clone());
        let longest_texts = staged.plan.profile.longest_texts();
        staged.plan = Plan::with_profile(loading.staging.rules(), profile, *bits, staged.plan.keys);
        if staged.partition_bytes(number) != staged.bytes() {
            let message = format!("partition {number} was given rows of another partition");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let token = new_token();
        let path = folder.partition_path(self.manifest.generation, number, token);
        let place = |order| format!("the row numbered {order}");
        let written =
            loading.write_partition((&staged, number), FileSink(folder.create(&path)?, path));
        let (FileSink(file, path), info, duplicates) =
            written.map_err(|error| explain(error, definition, &place))?;
        check_duplicates(&duplicates, definition, &place)?;
        folder.finishing(file, path)?()?;
        let PartitionInfo { salt, bytes, lines, keys, rows, digest, guide, .. } = info;
        let info = ([token, salt, bytes, lines, keys, rows, digest], guide.posts, guide.reach);
        let receipt = Receipt {
            number,
            info,
            longest_texts,
            null_keys: counts.null_keys,
            duplicates: duplicates.rows_dropped,
        };
        serde_json::to_string(&receipt).map_err(|_| garbled("a receipt"))
    }
}
