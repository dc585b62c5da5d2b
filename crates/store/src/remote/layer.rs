//! The partitions of a remote layer, whose pages arrive as they are needed.

use std::collections::HashMap;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fileset_format::{PartitionInfo, Supply};
use fileset_remote::{Kind, Pinned, read_many};

use super::cache::{self, PAGES, WHOLE};
use super::region::Region;
use super::{Remote, Site, failed, lock};
use crate::error::Error;
use crate::memory::{PAGE_BYTES, PartitionBytes};

/// Where bytes came from, from the least to be trusted to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Cache,
    Store,
}

#[derive(Debug)]
pub(super) struct RemoteLayer {
    pub(super) site: Arc<Site>,
    pub(super) parts: Vec<Part>,
    /// The latest fetch that failed.
    failure: Mutex<Option<Failure>>,
}

#[derive(Debug, Clone)]
struct Failure {
    at: Instant,
    path: PathBuf,
    kind: Kind,
    cause: String,
}

/// One partition.
#[derive(Debug)]
pub(super) struct Part {
    pub(super) path: PathBuf,
    pub(super) pinned: Pinned,
    entry_name: String,
    pub(super) len: usize,
    /// The requests for pages that cost as much as fetching it whole.
    most_requests: usize,
    pub(super) is_whole: AtomicBool,
    pub(super) has_changed: AtomicBool,
    is_scanned: AtomicBool,
    pub(super) state: Mutex<State>,
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) region: Region,
    /// Of the pages that are not in `pages`.
    pub(super) whole: Option<Origin>,
    pub(super) pages: HashMap<usize, Origin>,
    requests: usize,
}

/// Pages are worth a request each until the requests cost as much as the whole layer would.
fn most_requests(layer_bytes: u64) -> u64 {
    /// What a link carries in the time that each of many requests adds.
    const REQUEST_BYTES: u64 = 256 << 10;
    /// The first requests all go at once, and so cost less.
    const FIRST_REQUESTS: u64 = 1024;
    (layer_bytes / REQUEST_BYTES).max((layer_bytes / (REQUEST_BYTES / 8)).min(FIRST_REQUESTS))
}

/// One page that is waited for alone costs as much as this many that are asked for together.
const LONE_REQUEST_WEIGHT: usize = 4;

impl Remote {
    /// Maps the partitions of a layer, which takes no request.
    pub(crate) fn map(
        &self,
        files: Vec<(PathBuf, PartitionInfo)>,
    ) -> Result<Vec<PartitionBytes>, Error> {
        let own = files.iter().map(|(path, _)| lock(&self.site.unpublished).bytes(path));
        if let Some(own) = own.collect() {
            return Ok(own);
        }
        let (folder, layer_bytes) =
            (self.site.cache.folder(), files.iter().map(|it| it.1.bytes).sum());
        let open = |(path, info): (PathBuf, PartitionInfo)| {
            let (entry_name, len) = (cache::entry_name(&info), info.bytes as usize);
            let entry = folder.map(|folder| folder.join(format!("{entry_name}.{WHOLE}")));
            let cached = entry.and_then(|entry| cache::open_entry(&entry));
            let cached = cached.filter(|(_, metadata)| metadata.len() == info.bytes);
            let cached = cached.and_then(|(file, _)| Region::of_file(&file, len).ok());
            let whole = cached.as_ref().map(|_| Origin::Cache);
            let region = cached.map_or_else(|| Region::of_zeros(len), Ok);
            let region = region.map_err(Error::io("map", &path))?;
            let share = info.bytes as f64 / layer_bytes as f64;
            Ok(Part {
                pinned: self.site.object(&path).map_err(failed("read", &path))?.sized(info.bytes),
                path,
                entry_name,
                len,
                most_requests: (most_requests(layer_bytes) as f64 * share) as usize,
                is_whole: whole.is_some().into(),
                has_changed: whole.is_none().into(),
                is_scanned: false.into(),
                state: Mutex::new(State { region, whole, pages: HashMap::new(), requests: 0 }),
            })
        };
        let parts = files.into_iter().map(open).collect::<Result<_, Error>>()?;
        let layer =
            Arc::new(RemoteLayer { site: self.site.clone(), parts, failure: Mutex::default() });
        let bytes = |(number, part): (usize, &Part)| {
            let mapping = lock(&part.state).region.mapping().clone();
            let partition = RemotePartition { layer: layer.clone(), number };
            PartitionBytes::remote(mapping, part.len, partition)
        };
        Ok(layer.parts.iter().enumerate().map(bytes).collect())
    }
}

impl Part {
    pub(super) fn entry(&self, folder: &Path, extension: &str) -> PathBuf {
        folder.join(format!("{}.{extension}", self.entry_name))
    }

    fn bytes_of(&self, pages: &Range<usize>) -> Range<usize> {
        pages.start * PAGE_BYTES..(pages.end * PAGE_BYTES).min(self.len)
    }

    /// The pages of these ranges that have not come from `least` or better, and the requests that they are worth.
    fn lacking(state: &State, ranges: &[Range<usize>], least: Origin) -> (Vec<usize>, usize) {
        let lacks = |page: &usize| state.pages.get(page).copied().max(state.whole) < Some(least);
        let of_range =
            |range: &Range<usize>| range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES);
        let distinct = |mut pages: Vec<usize>| {
            pages.sort_unstable();
            pages.dedup();
            pages
        };
        let firsts = distinct(ranges.iter().filter_map(|it| of_range(it).find(lacks)).collect());
        let pages = distinct(ranges.iter().flat_map(of_range).filter(lacks).collect());
        let requests = firsts.len() + (pages.len() - firsts.len()) / 16;
        (pages, requests)
    }

    /// Copies in those that the cache has, and leaves the others. A page of zeros is a hole.
    fn read_cached(&self, state: &mut State, folder: &Path, pages: &mut Vec<usize>) {
        let Some((file, _)) = cache::open_entry(&self.entry(folder, PAGES)) else { return };
        let mut buffer = [0; PAGE_BYTES];
        pages.retain(|&page| {
            let range = self.bytes_of(&(page..page + 1));
            let bytes = &mut buffer[..range.len()];
            let is_read = file.read_exact_at(bytes, range.start as u64).is_ok()
                && *bytes != [0; PAGE_BYTES][..range.len()]
                && state.region.write(range.start, bytes).is_ok();
            if is_read {
                state.pages.insert(page, Origin::Cache);
            }
            !is_read
        });
    }

    /// Takes pages that the store has sent.
    pub(super) fn accept(&self, at: usize, bytes: &[u8]) -> std::io::Result<()> {
        let mut state = lock(&self.state);
        if state.whole != Some(Origin::Store) {
            self.has_changed.store(true, SeqCst);
            state.region.write(at, bytes)?;
            let pages = at / PAGE_BYTES..(at + bytes.len()).div_ceil(PAGE_BYTES);
            state.pages.extend(pages.map(|page| (page, Origin::Store)));
        }
        Ok(())
    }
}

impl From<Failure> for Error {
    fn from(Failure { path, kind, cause, .. }: Failure) -> Self {
        const MISSING: &str =
            "the file is missing, or its generation was retired longer ago than FILESET_RETAIN";
        match kind {
            Kind::NotFound => Self::damaged(&path, MISSING),
            Kind::Changed => {
                Self::damaged(&path, "it does not have the size that its manifest gives")
            }
            _ => Self::io("fetch", &path)(std::io::Error::other(cause)),
        }
    }
}

/// One of a [`RemoteLayer`]'s partitions.
#[derive(Debug, Clone)]
pub(crate) struct RemotePartition {
    pub(super) layer: Arc<RemoteLayer>,
    pub(super) number: usize,
}

impl RemotePartition {
    pub(super) fn part(&self) -> &Part {
        &self.layer.parts[self.number]
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.part().is_whole.load(Relaxed)
    }

    /// The requests for pages that cost as much as fetching it whole.
    pub(crate) fn most_requests(&self) -> usize {
        self.part().most_requests
    }

    /// While it is being scanned, the need of any page fetches it whole.
    pub(crate) fn set_scanned(&self, is_scanned: bool) {
        self.part().is_scanned.store(is_scanned, Relaxed);
    }

    /// Why a fetch in its layer last failed, and when.
    pub(crate) fn failure(&self) -> Option<(Instant, Error)> {
        lock(&self.layer.failure).clone().map(|failure| (failure.at, failure.into()))
    }

    /// Remembers why a fetch failed, for the reader who will find its bytes lacking.
    pub(super) fn fail(&self, kind: Kind, cause: String) -> Error {
        let failure = Failure { at: Instant::now(), path: self.part().path.clone(), kind, cause };
        lock(&self.layer.failure).insert(failure).clone().into()
    }

    /// Its readers should not each wait through the same retries.
    pub(super) fn check_recent_failure(&self) -> Result<(), Error> {
        let recent = self.failure().filter(|(at, _)| at.elapsed() < Duration::from_millis(250));
        recent.map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Fetches ranges of any partitions, all at once. Those of one partition must be adjacent.
    pub(crate) fn fetch(ranges: &[(&Self, Range<usize>)]) -> Result<(), Error> {
        Self::fetch_from(ranges, Origin::Cache, 1)
    }

    fn fetch_from(
        ranges: &[(&Self, Range<usize>)],
        least: Origin,
        weight: usize,
    ) -> Result<(), Error> {
        let Some((first, _)) = ranges.first() else { return Ok(()) };
        let folder = first.layer.site.cache.folder();
        let (mut wholes, mut runs) = (Vec::new(), Vec::new());
        for ranges in ranges.chunk_by(|one, next| std::ptr::eq(one.0.part(), next.0.part())) {
            let (partition, part) = (ranges[0].0, ranges[0].0.part());
            let within = |(_, it): &(_, Range<usize>)| it.start.min(part.len)..it.end.min(part.len);
            let ranges: Vec<_> = ranges.iter().map(within).filter(|it| !it.is_empty()).collect();
            let mut state = lock(&part.state);
            let (mut pages, requests) = Part::lacking(&state, &ranges, least);
            if pages.is_empty() {
                continue;
            }
            state.requests += requests * weight;
            // A whole file that has failed a checksum is replaced.
            if state.requests > part.most_requests
                || state.whole.is_some()
                || part.is_scanned.load(Relaxed)
            {
                wholes.push(partition.clone());
                continue;
            }
            if let Some(folder) = folder.filter(|_| least == Origin::Cache) {
                part.read_cached(&mut state, folder, &mut pages);
            }
            let adjacent = pages.chunk_by(|page, next| page + 1 == *next);
            runs.extend(
                adjacent.map(|run| (partition, part.bytes_of(&(run[0]..run[0] + run.len())))),
            );
        }
        if let [scanned] = &wholes[..]
            && scanned.part().is_scanned.load(Relaxed)
            && least == Origin::Cache
        {
            // A scan goes on to the next partitions.
            let layer = scanned.layer.clone();
            let next = (scanned.number + 1..layer.parts.len()).take(super::download::LANES - 1);
            wholes.extend(next.map(|number| Self { layer: layer.clone(), number }));
        }
        Self::fetch_whole_from(&Vec::from_iter(&wholes), least)?;
        let mut rest = &runs[..];
        while !rest.is_empty() {
            let mut room = first.layer.site.cache.transfer_bytes();
            let fits = |(_, range): &&(_, Range<usize>)| {
                room.checked_sub(range.len()).map(|left| room = left).is_some()
            };
            let count = rest.iter().take_while(fits).count().max(1);
            Self::fetch_pages(&rest[..count], folder)?;
            rest = &rest[count..];
        }
        Ok(())
    }

    fn fetch_pages(runs: &[(&Self, Range<usize>)], folder: Option<&Path>) -> Result<(), Error> {
        runs.iter().try_for_each(|(partition, _)| partition.check_recent_failure())?;
        let asked =
            runs.iter().map(|(it, run)| (&it.part().pinned, run.start as u64..run.end as u64));
        let fetched = read_many(&Vec::from_iter(asked)).map_err(|error| {
            let is_its = |(it, _): &&(&Self, _)| error.url() == it.part().pinned.object.to_string();
            runs.iter().find(is_its).unwrap_or(&runs[0]).0.fail(error.kind(), error.cause().into())
        })?;
        for ((partition, run), bytes) in runs.iter().zip(&fetched) {
            let (part, cache) = (partition.part(), &partition.layer.site.cache);
            part.accept(run.start, bytes)
                .map_err(|it| partition.fail(Kind::Failed, it.to_string()))?;
            if let Some(folder) = folder.filter(|_| cache::may_have_size(run.end as u64)) {
                cache.with_room(folder, bytes.len() as u64, || {
                    cache::open_to_write(&part.entry(folder, PAGES))?
                        .write_all_at(bytes, run.start as u64)
                });
            }
        }
        Ok(())
    }
}

impl Supply for RemotePartition {
    fn bring(&self, range: Range<usize>, afresh: bool) -> bool {
        let least = if afresh { Origin::Store } else { Origin::Cache };
        Self::fetch_from(&[(self, range)], least, LONE_REQUEST_WEIGHT).is_ok()
    }

    fn has_changed(&self) -> bool {
        // The bytes in question were read before this.
        fence(Acquire);
        self.part().has_changed.load(Relaxed)
    }
}
