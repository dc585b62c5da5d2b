//! One opened generation, with what reads its keys and rows.

mod direction;
mod prefix;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use arrow_array::ArrayRef;
use arrow_schema::{ArrowError, SchemaRef};
use fileset_common::{Error, ReadOptions, Result};
use fileset_format::{
    Codec, Damage, Definition, Gather, GatherError, Manifest, Matches, OnDuplicate, Row, Shape,
    hash_key,
};
use fileset_keys::{Direction, KeyEncoder, KeyState, Keys, Point, PointEncoder, Span};
use fileset_probe::{History, Index, Prober, Questions, Wanted};
use fileset_store::{Location, OpenLayer, Snapshot};
use fileset_values::{Spelling, find_column};

/// One generation of a fileset, mapped into memory.
///
/// It never changes, whatever is published meanwhile. Clones are cheap and share everything, and
/// any number of threads may use it at once.
#[derive(Debug, Clone)]
pub struct View {
    opened: Arc<Opened>,
    /// How [`Self::get`] reads its arguments.
    spelling: Spelling,
    keys: Arc<KeyEncoder>,
    points: Option<Arc<PointEncoder>>,
    direction: Direction,
}

#[derive(Debug)]
struct Opened {
    /// `None` for a reference that exists for one run.
    location: Option<Location>,
    snapshot: Snapshot,
    shape: Shape,
    codec: Arc<Codec>,
    index: Index,
    has_prefix: bool,
    /// No key has a size outside these.
    key_sizes: RangeInclusive<usize>,
    long_key_sizes: OnceLock<Result<BTreeSet<usize>, Damage>>,
}

impl View {
    /// A view of `snapshot`, which was opened at `location`.
    pub fn new(snapshot: Snapshot, location: Option<Location>, spelling: Spelling) -> Result<Self> {
        let definition = &snapshot.manifest.definition;
        let (shape, codec) = (definition.shape(), Arc::new(Codec::new(definition)));
        let several = definition.on_duplicate == OnDuplicate::All;
        let index = Index::new(snapshot.layers.clone(), shape, several);
        let sizes = snapshot.layers.iter().map(|open| open.layer.key_sizes().into_inner());
        let (least, most) =
            sizes.fold((usize::MAX, 0), |all, it| (all.0.min(it.0), all.1.max(it.1)));
        let opened = Opened {
            has_prefix: definition.has_prefix(),
            key_sizes: least..=most,
            long_key_sizes: OnceLock::new(),
            location,
            snapshot,
            shape,
            codec,
            index,
        };
        Self::spelled(Arc::new(opened), spelling)
    }

    fn spelled(opened: Arc<Opened>, spelling: Spelling) -> Result<Self> {
        let definition = &opened.snapshot.manifest.definition;
        let keys = Arc::new(KeyEncoder::new(&definition.key_parts(), &spelling));
        let points =
            definition.ordered_column().map(|column| PointEncoder::new(&column.part, &spelling));
        let points = points.transpose()?.map(Arc::new);
        Ok(Self { opened, spelling, keys, points, direction: Direction::Backward })
    }

    /// The same fileset, reading the text of keys by these options' date format, time zone and
    /// decimal mark.
    pub fn reading(&self, options: &ReadOptions) -> Result<Self> {
        Self::spelled(self.opened.clone(), options.spelling()?)?.looking(self.direction())
    }

    /// Where it was opened, unless it exists for one run.
    pub fn location(&self) -> Option<&Location> {
        self.opened.location.as_ref()
    }

    /// How the text of keys is read.
    pub fn spelling(&self) -> &Spelling {
        &self.spelling
    }

    /// The fileset's folder.
    pub fn path(&self) -> &Path {
        self.opened.snapshot.folder.path()
    }

    /// The number of this generation.
    pub fn generation(&self) -> u64 {
        self.manifest().generation
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.manifest().rows
    }

    /// Whether the two come from one opening of a generation.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.opened, &other.opened)
    }

    /// No key is longer.
    pub(crate) fn longest_key(&self) -> usize {
        *self.opened.key_sizes.end()
    }

    /// About how many rows a lookup finds.
    pub fn rows_per_match(&self) -> usize {
        let Manifest { rows, keys, .. } = self.manifest();
        if self.shape() == Shape::Group { (rows / keys.max(&1)).max(1) as usize } else { 1 }
    }

    /// The columns, key columns included.
    pub fn schema(&self) -> SchemaRef {
        self.definition().schema.clone()
    }

    /// The place of a column in the schema.
    pub fn column(&self, name: &str) -> Result<usize> {
        Ok(find_column(&self.definition().schema, name)?)
    }

    /// Its manifest and mapped files.
    pub fn snapshot(&self) -> &Snapshot {
        &self.opened.snapshot
    }

    /// What it holds.
    pub fn manifest(&self) -> &Manifest {
        &self.opened.snapshot.manifest
    }

    /// Its columns, and how rows are matched.
    pub fn definition(&self) -> &Definition {
        &self.manifest().definition
    }

    /// Its layers, oldest first.
    #[inline]
    pub fn layers(&self) -> &[Arc<OpenLayer>] {
        &self.opened.snapshot.layers
    }

    /// What it holds for a key.
    #[inline]
    pub fn shape(&self) -> Shape {
        self.opened.shape
    }

    /// What decodes its rows.
    #[inline]
    pub fn codec(&self) -> &Arc<Codec> {
        &self.opened.codec
    }

    /// What finds keys.
    #[inline]
    pub fn index(&self) -> &Index {
        &self.opened.index
    }

    /// What turns values into its keys.
    pub fn key_encoder(&self) -> &KeyEncoder {
        &self.keys
    }

    /// What turns values into its points, if it has ranges or as-of rows.
    pub fn point_encoder(&self) -> Option<&PointEncoder> {
        self.points.as_deref()
    }

    /// What tells a row from the others of its key: where it starts, or its whole network.
    pub fn identity(&self, span: Span) -> (Point, Point) {
        (span.first, if self.definition().network_part().is_some() { span.last } else { 0 })
    }

    /// Whether its index's answer is the lookup's, as it is but for prefixes and directions.
    #[inline(always)]
    pub fn is_direct(&self) -> bool {
        !self.opened.has_prefix && self.direction == Direction::Backward
    }

    /// The rows that answer for one key at a point.
    #[inline(always)]
    pub(crate) fn find_one(&self, key: &[u8], point: Point) -> Result<Option<Matches<'_>>, Damage> {
        let hash = hash_key(key);
        if self.is_direct() {
            self.index().find(key, hash, point)
        } else {
            self.find_one_indirectly((key, hash), point)
        }
    }

    #[inline(never)]
    fn find_one_indirectly(
        &self,
        (key, hash): (&[u8], u64),
        point: Point,
    ) -> Result<Option<Matches<'_>>, Damage> {
        if self.opened.has_prefix {
            return self.find_prefix(key);
        }
        self.turn((key, hash), point, self.index().find(key, hash, point)?)
    }

    /// As [`Prober::find`], by prefix or in its direction if it has either.
    #[inline(always)]
    pub fn find_each<'a>(
        &'a self,
        prober: &mut Prober<'a>,
        questions: Questions<'_>,
        wanted: &mut [Wanted],
        hit: impl FnMut(usize, Matches<'a>),
    ) -> Result<(), Damage> {
        if self.is_direct() {
            prober.find(questions, wanted, hit)
        } else if self.opened.has_prefix {
            self.find_prefixes(prober, questions.keys, wanted, hit)
        } else {
            self.find_turning(prober, questions, wanted, hit)
        }
    }

    /// Whether a key of ranges, as-of rows or networks has any row.
    pub fn has_history(&self, key: &[u8]) -> Result<bool> {
        let hash = hash_key(key);
        let has = || match self.layers() {
            [base] if !base.is_fenced() => Ok(base.partition_for(hash).find(key, hash)?.is_some()),
            layers => Ok(History::new(layers, key)?.rows().next().transpose()?.is_some()),
        };
        has().map_err(|damage| self.damaged(damage))
    }

    /// Why a row missed, for the rejects. A fallback may have `fetched` rows of its key.
    pub fn why_missed(&self, keys: &Keys, row: usize, fetched: bool) -> Result<&'static str> {
        let is_known = self.points.is_some()
            && !self.definition().is_keyless()
            && keys.state(row) == KeyState::Key
            && (fetched || self.has_history(keys.get(row))?);
        Ok(if is_known { "no row at that point" } else { "miss" })
    }

    /// Whether it has each key, at whatever point.
    pub fn has_keys(&self, keys: &Keys) -> Result<Vec<bool>> {
        let (mut has, damaged) = (vec![false; keys.len()], |damage| self.damaged(damage));
        let keyed = (0..keys.len()).filter(|&row| keys.state(row) == KeyState::Key);
        if self.shape() == Shape::Ordered {
            for row in keyed {
                has[row] = self.has_history(keys.get(row))?;
            }
            return Ok(has);
        }
        let mut wanted: Vec<_> =
            keyed.map(|row| Wanted { hash: hash_key(keys.get(row)), row }).collect();
        let (mut prober, questions) =
            (Prober::new(self.index(), &[], None), Questions { keys, points: &[] });
        prober.find(questions, &mut wanted, |row, _| has[row] = true).map_err(damaged)?;
        Ok(has)
    }

    /// These columns of some of its rows.
    pub fn gather(&self, columns: &[usize], rows: &[Row<'_>]) -> Result<Vec<ArrayRef>> {
        let mut gather = Gather::new(self.codec(), columns, rows.len());
        gather.append(rows).and_then(|()| gather.finish()).map_err(|error| self.ungathered(error))
    }

    /// The most that these columns take in one row, once they are gathered.
    pub fn widest_row_bytes(&self, columns: &[usize]) -> usize {
        self.widest_in(&Gather::new(self.codec(), columns, 0)).unwrap_or(0)
    }

    fn widest_in(&self, gather: &Gather<'_>) -> Option<usize> {
        self.layers().iter().map(|layer| gather.widest_row_bytes(layer.layout())).max()
    }

    /// The most room that a row takes in a gather, if a block of such rows is well within a limit.
    pub fn narrow_row_bytes(&self, gather: &Gather<'_>, limit_bytes: usize) -> Option<usize> {
        self.widest_in(gather)
            .map(|bytes| bytes + 1)
            .filter(|&bytes| bytes <= limit_bytes / 2 / Gather::BLOCK_ROWS)
    }

    /// What a person should know of it.
    pub fn notes(&self) -> Vec<String> {
        let is_old = self.manifest().format1.is_some();
        let note = || {
            let path = self.path();
            format!(
                "{path:?} has format 1, which is converted at every open; `fileset compact` converts it for good"
            )
        };
        is_old.then(note).into_iter().collect()
    }

    /// Names the file and offset of damage.
    #[cold]
    pub fn damaged(&self, damage: Damage) -> Error {
        self.opened.snapshot.locate(damage).into()
    }

    /// The error for rows that could not be copied.
    #[cold]
    pub fn uncopied(&self, error: fileset_build::Error) -> Error {
        match error {
            fileset_build::Error::Damage(damage) => self.damaged(damage),
            other => other.into(),
        }
    }

    /// The error for rows that could not be made into columns.
    #[cold]
    pub fn ungathered(&self, error: GatherError) -> Error {
        match error {
            GatherError::Damage(damage) => self.damaged(damage),
            GatherError::Arrow(error @ ArrowError::DictionaryKeyOverflowError) => {
                Error::from(error).with_hint(
                    "a column has more categories than its index holds; build with --type COL:text",
                )
            }
            GatherError::Arrow(error) => error.into(),
        }
    }
}
