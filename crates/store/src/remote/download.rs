//! Fetching partitions whole: into the cache, or else a nameless file, or else memory.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use fileset_format::line::LINE_BYTES;
use fileset_platform::{FileExt, may_have_size, open_sparse};
use fileset_remote::Kind;

use super::cache::{self, TURN, WHOLE};
use super::layer::{Origin, Part, RemotePartition};
use super::lock;
use crate::error::Error;
use crate::memory::available_memory_bytes;

/// The partitions that come down at once.
pub(super) const LANES: usize = 8;

enum Stop {
    Store(fileset_remote::Error),
    /// There may be another place to put it.
    Here(io::Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Here(error)
    }
}

/// What a thread gave. Its panic goes on in this one.
pub(super) fn join<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// One process's turn at fetching a partition, so that others need not fetch it too.
struct Turn(File);

impl Turn {
    /// Gives up on a process that seems to have stopped.
    fn take(path: &Path) -> Option<Self> {
        let (file, began) = (open_sparse(path).ok()?, Instant::now());
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock))
            && began.elapsed().as_secs() < 30
        {
            thread::sleep(Duration::from_millis(5));
        }
        Some(Self(file))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing is not enough: a child that was forked meanwhile shares the lock.
        let _ = self.0.unlock();
    }
}

impl Part {
    fn has_whole(&self, least: Origin) -> bool {
        lock(&self.state).whole >= Some(least)
    }

    /// Gives `each` the bytes in order, in pieces that begin on pages.
    fn stream(
        &self,
        memory_bytes: usize,
        mut each: impl FnMut(usize, &[u8]) -> io::Result<()>,
    ) -> Result<(), Stop> {
        let (mut download, mut at) = (self.pinned.stream(0, memory_bytes), 0);
        while at < self.len {
            let count = match download.fill_buf() {
                Ok([]) => return Err(Stop::Here(io::ErrorKind::UnexpectedEof.into())),
                Ok(bytes) => each(at, bytes).map(|()| bytes.len())?,
                Err(error) => return Err(download.error().map_or(Stop::Here(error), Stop::Store)),
            };
            download.consume(count);
            at += count;
        }
        Ok(())
    }

    fn fill(&self, file: &File, memory_bytes: usize) -> Result<(), Stop> {
        self.stream(memory_bytes, |at, bytes| file.write_all_at(bytes, at as u64))?;
        Ok(self.adopt(Some(file), Origin::Store)?)
    }

    /// Notes that it is whole: in this file, or else in its region.
    fn adopt(&self, file: Option<&File>, origin: Origin) -> io::Result<()> {
        let mut state = lock(&self.state);
        self.has_changed.store(true, SeqCst);
        file.map_or(Ok(()), |file| state.region.replace(file, self.len))?;
        state.whole = Some(origin);
        (state.pages, state.lines) = Default::default();
        self.is_whole.store(true, SeqCst);
        Ok(())
    }

    /// Takes the whole file that another process has fetched, if it agrees with every page that
    /// readers may already have checked.
    fn adopt_cached(&self, path: &Path) -> Option<()> {
        let (file, _) = cache::open_entry(path).filter(|(_, it)| it.len() == self.len as u64)?;
        let mut state = lock(&self.state);
        let mut cached = [0; crate::PAGE_BYTES];
        let pages = state.pages.keys().map(|page| (page * crate::PAGE_BYTES, crate::PAGE_BYTES));
        for (start, len) in pages.chain(state.lines.iter().map(|&line| (line, LINE_BYTES))) {
            let own = &state.region.mapping()[start..self.len.min(start + len)];
            file.read_exact_at(&mut cached[..own.len()], start as u64).ok()?;
            (*own == cached[..own.len()]).then_some(())?;
        }
        state.region.replace(&file, self.len).ok()?;
        state.whole = Some(Origin::Cache);
        self.is_whole.store(true, SeqCst);
        Some(())
    }
}

impl RemotePartition {
    /// Fetches partitions whole, several at once. With `afresh`, the cache does not serve.
    pub(crate) fn fetch_whole(partitions: &[&Self], afresh: bool) -> Result<(), Error> {
        Self::fetch_whole_from(partitions, if afresh { Origin::Store } else { Origin::Cache })
    }

    pub(super) fn fetch_whole_from(partitions: &[&Self], least: Origin) -> Result<(), Error> {
        let mut lanes: [Vec<&Self>; LANES] = Default::default();
        for &partition in partitions.iter().filter(|it| !it.part().has_whole(least)) {
            lanes[partition.lane()].push(partition);
        }
        let fetch = |lane: &[&Self]| lane.iter().try_for_each(|it| it.download(least));
        let mut lanes = lanes.iter().filter(|lane| !lane.is_empty());
        let Some(own) = lanes.next() else { return Ok(()) };
        thread::scope(|scope| {
            let spawn =
                |lane| (lane, thread::Builder::new().spawn_scoped(scope, move || fetch(lane)));
            let others: Vec<_> = lanes.map(Vec::as_slice).map(spawn).collect();
            fetch(own)?;
            others
                .into_iter()
                .try_for_each(|(lane, thread)| thread.map_or_else(|_| fetch(lane), join))
        })
    }

    /// Layers of one partition each should not all share a lane.
    fn lane(&self) -> usize {
        (self.number + self.layer.parts[0].len / 8 % 1021) % LANES
    }

    fn download(&self, least: Origin) -> Result<(), Error> {
        let _lane = lock(&self.layer.site.lanes[self.lane()]);
        if self.part().has_whole(least) {
            return Ok(());
        }
        self.check_recent_failure()?;
        self.place(least).map_err(|stop| match stop {
            Stop::Store(error) => self.fail(error.kind(), error.cause().into()),
            Stop::Here(error) => self.fail(Kind::Failed, error.to_string()),
        })
    }

    fn place(&self, least: Origin) -> Result<(), Stop> {
        let (part, cache) = (self.part(), &self.layer.site.cache);
        let (folder, bytes) = (cache.folder(), part.len as u64);
        let memory_bytes = cache.transfer_bytes() / self.layer.parts.len().min(LANES);
        if let Some(folder) = folder {
            let [whole, turn] = [WHOLE, TURN].map(|it| cache::entry(folder, &part.info, it));
            let _turn = Turn::take(&turn);
            let filled = if least == Origin::Cache && part.adopt_cached(&whole).is_some() {
                Some(Ok(()))
            } else {
                let _ = fileset_platform::remove_name(&whole);
                cache.new_file(folder, bytes).map(|file| {
                    part.fill(file.as_file(), memory_bytes).map(|()| drop(file.persist(whole)))
                })
            };
            let _ = fs::remove_file(turn);
            if self.layer.parts.iter().all(|part| part.is_whole.load(SeqCst)) {
                let _ = fs::remove_file(self.layer.pages_entry(folder));
            }
            if let Some(outcome @ (Ok(()) | Err(Stop::Store(_)))) = filled {
                return outcome;
            }
        }
        for folder in folder.map(Path::to_owned).into_iter().chain([cache::temporary_folder()]) {
            if may_have_size(bytes)
                && cache::free_bytes(&folder) > bytes
                && let Ok(file) = tempfile::tempfile_in(folder)
                && let outcome @ (Ok(()) | Err(Stop::Store(_))) = part.fill(&file, memory_bytes)
            {
                return outcome;
            }
        }
        if bytes * 2 * LANES as u64 > available_memory_bytes() {
            let cause = "there is no room for it on disk or in memory; set FILESET_CACHE";
            return Err(io::Error::other(cause).into());
        }
        part.stream(memory_bytes, |at, bytes| part.accept(at, bytes))?;
        Ok(part.adopt(None, Origin::Store)?)
    }
}
