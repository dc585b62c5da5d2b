//! Fetching parts of partitions, from the cache or else from the store.
//!
//! Most come as pages. A line of the index comes with its rows, in one request, where it can.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::fence;

use fileset_format::line::LINE_BYTES;
use fileset_format::{PartitionInfo, Supply};
use fileset_platform::{FileExt, PAGE_BYTES, may_have_size, open_sparse};
use fileset_remote::{Kind, read_many};

use super::layer::{Origin, Part, RemotePartition, State};
use super::{cache, download, lock};
use crate::error::Error;

/// One page that is waited for alone costs as much as this many that are asked for together.
const LONE_REQUEST_WEIGHT: usize = 4;
/// So many pages count as one request where they need none of their own.
const PAGES_PER_REQUEST: usize = 16;

pub(super) fn is_guided(info: &PartitionInfo) -> bool {
    /// A larger window takes longer than the round trip that it saves.
    const MOST_WINDOW_BYTES: u64 = 64 << 10;
    // The cache's pages of rows must be whole, so they may have no lines in them.
    let filter_bytes = info.index_bytes() - info.lines * LINE_BYTES as u64;
    filter_bytes >= PAGE_BYTES as u64 && info.window_bytes() <= MOST_WINDOW_BYTES
}

fn pages_of(range: &Range<usize>) -> Range<usize> {
    range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES)
}

fn distinct(numbers: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

/// What a partition lacks of some ranges.
struct Lack {
    /// By their offsets.
    lines: Vec<usize>,
    pages: Vec<usize>,
    /// What they are worth.
    requests: usize,
}

struct Request<'a> {
    partition: &'a RemotePartition,
    /// Whole pages.
    range: Range<usize>,
    /// The offset of the line whose window this is.
    line: Option<usize>,
}

impl Part {
    fn bytes_of(&self, pages: Range<usize>) -> Range<usize> {
        pages.start * PAGE_BYTES..(pages.end * PAGE_BYTES).min(self.len)
    }

    /// Whether an offset is among lines that come one by one.
    fn is_among_lone_lines(&self, offset: usize) -> bool {
        self.is_guided && offset < self.info.lines as usize * LINE_BYTES
    }

    /// What has not come from `least` or better.
    fn lack(&self, state: &State, ranges: &[Range<usize>], least: Origin) -> Lack {
        let lacks = |page: &usize| state.pages.get(page).copied().max(state.whole) < Some(least);
        let (lines, others): (Vec<&Range<usize>>, Vec<&Range<usize>>) =
            ranges.iter().partition(|it| {
                let is_line = it.len() == LINE_BYTES && it.start.is_multiple_of(LINE_BYTES);
                least == Origin::Cache && is_line && self.is_among_lone_lines(it.start)
            });
        let lacks_line = |at: &usize| !state.lines.contains(at) && lacks(&(at / PAGE_BYTES));
        let lines = distinct(lines.iter().map(|it| it.start).filter(lacks_line));
        let firsts = distinct(others.iter().filter_map(|it| pages_of(it).find(lacks))).len();
        let pages = distinct(others.into_iter().flat_map(pages_of).filter(lacks));
        let requests = lines.len() + firsts + (pages.len() - firsts) / PAGES_PER_REQUEST;
        Lack { lines, pages, requests }
    }

    /// Copies in what the cache has. A page of zeros is a hole.
    fn read_cached(&self, state: &mut State, file: &File, lack: &Lack) {
        let read =
            |at: usize, out: &mut [u8]| file.read_exact_at(out, self.cached_at + at as u64).is_ok();
        let (mut line, mut buffer) = ([0; LINE_BYTES], [0; PAGE_BYTES]);
        for &at in &lack.lines {
            if read(at, &mut line)
                && self.info.is_line(at, &line)
                && state.region.write(at, &line).is_ok()
            {
                state.lines.insert(at);
                state.copies += 1;
            }
        }
        for &page in lack.pages.iter().filter(|&it| !self.is_among_lone_lines(it * PAGE_BYTES)) {
            let range = self.bytes_of(page..page + 1);
            let bytes = &mut buffer[..range.len()];
            if read(range.start, bytes)
                && *bytes != [0; PAGE_BYTES][..range.len()]
                && state.region.write(range.start, bytes).is_ok()
            {
                state.pages.insert(page, Origin::Cache);
                state.copies += 1;
            }
        }
    }

    /// Takes whole pages, or one line, that the store has sent.
    pub(super) fn accept(&self, at: usize, bytes: &[u8]) -> io::Result<()> {
        let mut state = lock(&self.state);
        if state.whole != Some(Origin::Store) {
            self.has_changed.store(true, SeqCst);
            state.region.write(at, bytes)?;
            if bytes.len() == LINE_BYTES && self.is_among_lone_lines(at) {
                state.lines.insert(at);
            } else {
                let pages = pages_of(&(at..at + bytes.len()));
                state.pages.extend(pages.map(|page| (page, Origin::Store)));
            }
        }
        Ok(())
    }
}

impl Request<'_> {
    /// The parts of its reply that are wanted, by their offsets. If a window has no sound copy of its
    /// line there are none, and the reader then asks for the line afresh.
    fn wanted<'a>(&self, reply: &'a [u8]) -> Vec<(usize, &'a [u8])> {
        let (part, start) = (self.partition.part(), self.range.start);
        let Some(at) = self.line else { return vec![(start, reply)] };
        part.info.find_stretch(at, (start, reply)).map_or_else(Vec::new, |(line, stretch)| {
            let rows = part.bytes_of(pages_of(&stretch));
            // Rows first, for another thread may find the line at once.
            vec![(rows.start, &reply[rows.start - start..rows.end - start]), (at, &line[..])]
        })
    }
}

impl RemotePartition {
    /// Fetches ranges of any partitions, all at once. Those of one partition must be adjacent.
    pub(crate) fn fetch(ranges: &[(&Self, Range<usize>)]) -> Result<(), Error> {
        Self::fetch_from(ranges, Origin::Cache, 1)
    }

    fn is_of_layer(&self, other: &Self) -> bool {
        std::sync::Arc::ptr_eq(&self.layer, &other.layer)
    }

    /// Takes what it can from the cache, and gives the requests for the rest. `None` if the partition
    /// should come whole.
    fn plan<'a>(
        &self,
        ranges: &[Range<usize>],
        (least, weight): (Origin, usize),
        cached: impl FnOnce() -> Option<&'a File>,
    ) -> Option<Vec<Request<'_>>> {
        let part = self.part();
        let mut state = lock(&part.state);
        let mut lack = part.lack(&state, ranges, least);
        if lack.requests == 0 {
            return Some(Vec::new());
        }
        // A whole file that has failed a checksum is replaced.
        if state.whole.is_some() || part.is_scanned.load(Relaxed) {
            return None;
        }
        if let Some(file) = (least == Origin::Cache).then(cached).flatten() {
            part.read_cached(&mut state, file, &lack);
            lack = part.lack(&state, ranges, least);
        }
        state.requests += lack.requests * weight;
        if state.requests + state.copies / PAGES_PER_REQUEST > part.most_requests {
            return None;
        }
        let request = |pages, line| Request { partition: self, range: part.bytes_of(pages), line };
        let lines = lack.lines.iter().map(|&at| request(pages_of(&part.info.window(at)), Some(at)));
        let adjacent = lack.pages.chunk_by(|page, next| page + 1 == *next);
        Some(lines.chain(adjacent.map(|run| request(run[0]..run[0] + run.len(), None))).collect())
    }

    fn fetch_from(
        ranges: &[(&Self, Range<usize>)],
        least: Origin,
        weight: usize,
    ) -> Result<(), Error> {
        let Some((first, _)) = ranges.first() else { return Ok(()) };
        let cache = &first.layer.site.cache;
        let (mut wholes, mut requests) = (Vec::new(), Vec::new());
        for ranges in ranges.chunk_by(|one, next| one.0.is_of_layer(next.0)) {
            let file = std::cell::LazyCell::new(|| {
                Some(cache::open_entry(&ranges[0].0.layer.pages_entry(cache.folder()?))?.0)
            });
            for ranges in ranges.chunk_by(|one, next| one.0.number == next.0.number) {
                let (partition, len) = (ranges[0].0, ranges[0].0.part().len);
                let within = ranges.iter().map(|(_, it)| it.start.min(len)..it.end.min(len));
                let ranges = Vec::from_iter(within.filter(|it| !it.is_empty()));
                match partition.plan(&ranges, (least, weight), || file.as_ref()) {
                    Some(more) => requests.extend(more),
                    None => wholes.push(partition.clone()),
                }
            }
        }
        if let [scanned] = &wholes[..]
            && scanned.part().is_scanned.load(Relaxed)
            && least == Origin::Cache
        {
            // A scan goes on to the next partitions.
            let layer = scanned.layer.clone();
            let next = (scanned.number + 1..layer.parts.len()).take(download::LANES - 1);
            wholes.extend(next.map(|number| Self { layer: layer.clone(), number }));
        }
        let wholes = Vec::from_iter(&wholes);
        if wholes.is_empty() || requests.is_empty() {
            return Self::fetch_whole_from(&wholes, least).and_then(|()| Self::send(&requests));
        }
        // Small upper layers come whole, and should not add a round trip.
        let fetch_wholes = || Self::fetch_whole_from(&wholes, least);
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, fetch_wholes);
            Self::send(&requests)?;
            thread.map_or_else(|_| fetch_wholes(), download::join)
        })
    }

    /// Sends as many at once as memory allows.
    fn send(mut requests: &[Request<'_>]) -> Result<(), Error> {
        while let Some(first) = requests.first() {
            let mut room = first.partition.layer.site.cache.transfer_bytes();
            let fits = |request: &&Request<'_>| {
                room.checked_sub(request.range.len()).map(|left| room = left).is_some()
            };
            let count = requests.iter().take_while(fits).count().max(1);
            Self::send_together(&requests[..count])?;
            requests = &requests[count..];
        }
        Ok(())
    }

    fn send_together(requests: &[Request<'_>]) -> Result<(), Error> {
        requests.iter().try_for_each(|it| it.partition.check_recent_failure())?;
        let asked = requests.iter().map(|Request { partition, range, .. }| {
            (&partition.part().pinned, range.start as u64..range.end as u64)
        });
        let replies = read_many(&Vec::from_iter(asked)).map_err(|error| {
            let mut partitions = requests.iter().map(|it| it.partition);
            let failed = partitions.find(|it| error.url() == it.part().pinned.object.to_string());
            failed.unwrap_or(requests[0].partition).fail(error.kind(), error.cause().into())
        })?;
        let mut pieces = Vec::new();
        for (request @ Request { partition, .. }, reply) in requests.iter().zip(&replies) {
            for (at, bytes) in request.wanted(reply) {
                let accepted = partition.part().accept(at, bytes);
                accepted.map_err(|error| partition.fail(Kind::Failed, error.to_string()))?;
                pieces.push((*partition, partition.part().cached_at + at as u64, bytes));
            }
        }
        if let Some(folder) = requests[0].partition.layer.site.cache.folder() {
            let of_layers = pieces.chunk_by(|one, next| one.0.is_of_layer(next.0));
            of_layers.for_each(|pieces| Self::save(folder, pieces));
        }
        Ok(())
    }

    /// Gives the cache pieces of one layer, if it has room.
    fn save(folder: &Path, pieces: &[(&Self, u64, &[u8])]) {
        let layer = &pieces[0].0.layer;
        let end = pieces.iter().map(|(_, at, bytes)| at + bytes.len() as u64).max().unwrap_or(0);
        let bytes: usize = pieces.iter().map(|it| it.2.len().next_multiple_of(PAGE_BYTES)).sum();
        if may_have_size(end) {
            layer.site.cache.with_room(folder, bytes as u64, || {
                let file = open_sparse(&layer.pages_entry(folder))?;
                pieces.iter().try_for_each(|(_, at, bytes)| file.write_all_at(bytes, *at))
            });
        }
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
