//! The partitions of a remote layer: what has arrived of each, and why the rest has not.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fileset_format::PartitionInfo;
use fileset_platform::{PAGE_BYTES, Region};
use fileset_remote::{Kind, Pinned};
use xxhash_rust::xxh3::Xxh3Default;

use super::cache::{self, PAGES, WHOLE};
use super::{Remote, Site, failed, lock, pages};
use crate::error::Error;
use crate::memory::PartitionBytes;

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
    /// Of its partitions' names in the cache.
    digest: u64,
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
    pub(super) info: PartitionInfo,
    pub(super) len: usize,
    /// Where it begins in the cache's file of its layer's pages.
    pub(super) cached_at: u64,
    /// Whether a line is fetched together with its rows, and not with its page of the index.
    pub(super) is_guided: bool,
    /// The requests for pages that cost as much as fetching it whole.
    pub(super) most_requests: usize,
    pub(super) is_whole: AtomicBool,
    pub(super) has_changed: AtomicBool,
    pub(super) is_scanned: AtomicBool,
    pub(super) state: Mutex<State>,
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) region: Region,
    /// Of the pages that are not in `pages`.
    pub(super) whole: Option<Origin>,
    pub(super) pages: HashMap<usize, Origin>,
    /// The offsets of lines that have come without their pages. Each has passed its checksum.
    pub(super) lines: HashSet<usize>,
    pub(super) requests: usize,
    /// The pages and lines that the cache has given.
    pub(super) copies: usize,
}

/// Pages are worth a request each until the requests cost as much as the whole layer would.
fn most_requests(layer_bytes: u64) -> u64 {
    /// What a link carries in the time that each of many requests adds.
    const REQUEST_BYTES: u64 = 256 << 10;
    /// The first requests all go at once, and so cost less.
    const FIRST_REQUESTS: u64 = 1024;
    (layer_bytes / REQUEST_BYTES).max((layer_bytes / (REQUEST_BYTES / 8)).min(FIRST_REQUESTS))
}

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
        let (mut digest, mut cached_end) = (Xxh3Default::new(), 0);
        let open = |(path, info): (PathBuf, PartitionInfo)| {
            let (cached_at, len) = (cached_end, info.bytes as usize);
            cached_end += info.bytes.next_multiple_of(PAGE_BYTES as u64);
            digest.update(cache::entry_name(&info).as_bytes());
            let cached = folder.and_then(|it| cache::open_entry(&cache::entry(it, &info, WHOLE)));
            let cached = cached.filter(|(_, metadata)| metadata.len() == info.bytes);
            let cached = cached.and_then(|(file, _)| Region::of_file(&file, len).ok());
            let whole = cached.as_ref().map(|_| Origin::Cache);
            let region = cached.map_or_else(|| Region::of_zeros(len), Ok);
            let region = region.map_err(Error::io("map", &path))?;
            let share = info.bytes as f64 / layer_bytes as f64;
            let (pages, lines) = Default::default();
            Ok(Part {
                pinned: self.site.object(&path).map_err(failed("read", &path))?.sized(info.bytes),
                path,
                info,
                len,
                cached_at,
                is_guided: pages::is_guided(&info),
                most_requests: (most_requests(layer_bytes) as f64 * share) as usize,
                is_whole: whole.is_some().into(),
                has_changed: whole.is_none().into(),
                is_scanned: false.into(),
                state: Mutex::new(State { region, whole, pages, lines, requests: 0, copies: 0 }),
            })
        };
        let parts = files.into_iter().map(open).collect::<Result<_, Error>>()?;
        let (site, digest) = (self.site.clone(), digest.digest());
        let layer = Arc::new(RemoteLayer { site, parts, digest, failure: Mutex::default() });
        let bytes = |(number, part): (usize, &Part)| {
            let mapping = lock(&part.state).region.mapping().clone();
            let partition = RemotePartition { layer: layer.clone(), number };
            PartitionBytes::remote(mapping, part.len, partition)
        };
        Ok(layer.parts.iter().enumerate().map(bytes).collect())
    }
}

impl RemoteLayer {
    /// One file has the pages of all partitions, since opening one for each costs more than reading them.
    pub(super) fn pages_entry(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{:016x}.{PAGES}", self.digest))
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
}
