//! The one writer of a fileset: lock, write new files, publish by rename, clean up.
//!
//! An object store has no lock and no rename. `remote/writing.rs` has what takes their place.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{self, JoinHandle};

use fileset_format::{Manifest, Pointer};
use fileset_values::is_remote;

use crate::folder::Kind;
use crate::pin::bar_readers;
use crate::{Error, Folder, Location, Snapshot, history};

/// The right to change a fileset. Dropping it removes whatever was not published.
#[derive(Debug)]
pub struct Transaction {
    folder: Folder,
    made_folder: bool,
    /// `None` before the first generation, and if the pointer is damaged.
    pointer: Option<Pointer>,
    generation: u64,
    supersedes: bool,
    syncs: Mutex<Vec<JoinHandle<Result<(), Error>>>>,
    role: Role,
}

#[derive(Debug)]
enum Role {
    /// It publishes and clears up, but leaves the files of the branches that are alive.
    Main { lock: Option<File>, branches: Vec<Weak<u64>> },
    /// It only writes partitions, under a generation's number that is its own.
    Branch { _number: Arc<u64> },
}

impl Transaction {
    /// Begins a build: in a new or empty folder, or over a fileset, even a damaged one.
    pub fn create(path: &Path) -> Result<Self, Error> {
        if is_remote(path) {
            return Self::begin(Folder::new(path).hold()?, false);
        }
        let made_folder = match fs::create_dir(path) {
            Ok(()) => true,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            Err(error) => return Err(Error::io("create", path)(error)),
        };
        let folder = Folder::new(path).hold().map_err(|error| match error {
            Error::NotAFileset(path) => Error::Occupied(path),
            other => other,
        })?;
        // Listed first, because a writer that starts meanwhile makes its lock before all else.
        if !(folder.files()?.is_empty() || folder.is_fileset()) {
            return Err(Error::Occupied(path.to_owned()));
        }
        Self::begin(folder, made_folder)
    }

    /// Begins a change to a fileset that exists.
    pub fn change(path: &Path) -> Result<Self, Error> {
        let folder = Folder::new(path).hold()?;
        folder.pointer()?;
        Self::begin(folder, false)
    }

    fn begin(folder: Folder, made_folder: bool) -> Result<Self, Error> {
        let lock = if folder.is_remote() { None } else { Some(lock(&folder)?) };
        let pointer = match folder.pointer() {
            Ok(pointer) => Some(pointer),
            Err(Error::NotAFileset(_) | Error::Damaged { .. }) => None,
            Err(error) => return Err(error),
        };
        let (syncs, role) = (Mutex::default(), Role::Main { lock, branches: Vec::new() });
        let mut this =
            Self { folder, made_folder, pointer, generation: 0, supersedes: false, syncs, role };
        if_remote!(this.folder, remote => {
            this.generation = remote.begin(&this.folder, this.pointer.as_ref())?;
            Ok(this)
        });
        this.clear_debris()?;
        let on_disk = this.folder.files()?.into_iter().filter_map(|(_, kind)| kind.generation());
        let kept = this.pointer.iter().flat_map(|pointer| pointer.kept.iter().copied());
        this.generation = on_disk.chain(kept).max().unwrap_or(0).saturating_add(1);
        Ok(this)
    }

    /// The folder that is locked, wherever its path may lead by now.
    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// The generation that is being written.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// What tells a new partition's file from other attempts at it, given its salt.
    pub fn token(&self, salt: u64) -> u64 {
        if_remote!(self.folder, remote => remote.token(salt));
        salt
    }

    /// The current generation's manifest, unless there is none or it is damaged.
    pub fn previous(&self) -> Result<Option<Manifest>, Error> {
        let Some(pointer) = &self.pointer else { return Ok(None) };
        self.sound_manifest(pointer.current)
    }

    /// Opens a generation that is kept, or with `None` the current one.
    pub fn open(&self, generation: Option<u64>) -> Result<Snapshot, Error> {
        Snapshot::open(&Location { folder: self.folder.clone(), generation })
    }

    /// The sound manifests of all the generations that are kept, even those that were rolled back.
    pub fn kept(&self) -> Result<Vec<Manifest>, Error> {
        let kept = self.pointer.iter().flat_map(|pointer| &pointer.kept);
        kept.filter_map(|&generation| self.sound_manifest(generation).transpose()).collect()
    }

    /// Makes the new generation take the current one's place among those that are kept.
    pub fn supersede(&mut self) {
        self.supersedes = true;
    }

    fn sound_manifest(&self, generation: u64) -> Result<Option<Manifest>, Error> {
        match self.folder.manifest(generation) {
            Err(Error::Damaged { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Syncs a finished partition while the next is written. Publishing waits for it.
    pub fn sync_in_background(&self, file: File, path: PathBuf) -> Result<(), Error> {
        const MOST_UPLOADS: usize = 8;
        let (sync, is_remote) = (self.folder.finishing(file, path)?, self.folder.is_remote());
        let handle = thread::Builder::new()
            .stack_size(if is_remote { 1 << 20 } else { 64 << 10 })
            .spawn(sync);
        let handle = handle.map_err(Error::io("sync", self.folder.path()))?;
        let mut syncs = self.syncs.lock().unwrap_or_else(PoisonError::into_inner);
        syncs.push(handle);
        if is_remote && syncs.len() > MOST_UPLOADS { join(syncs.remove(0)) } else { Ok(()) }
    }

    /// Waits until the partitions that have been written are durable.
    pub fn finish_syncs(&mut self) -> Result<(), Error> {
        let syncs = self.syncs.get_mut().unwrap_or_else(PoisonError::into_inner);
        let outcomes: Vec<_> = syncs.drain(..).map(join).collect();
        outcomes.into_iter().collect()
    }

    /// Moves on to the next generation's number. What was written under this one can still be published.
    pub fn skip_generation(&mut self) {
        self.generation += 1;
    }

    /// For writing a layer on another thread, while this one goes on publishing. Its files stay for as
    /// long as the branch lives, which must be until a published generation has them.
    pub fn branch(&mut self) -> Self {
        let number = Arc::new(self.generation);
        if let Role::Main { branches, .. } = &mut self.role {
            branches.retain(|branch| branch.strong_count() > 0);
            branches.push(Arc::downgrade(&number));
        }
        self.skip_generation();
        Self {
            folder: self.folder.clone(),
            made_folder: false,
            pointer: None,
            generation: *number,
            supersedes: false,
            syncs: Mutex::default(),
            role: Role::Branch { _number: number },
        }
    }

    /// Makes `manifest` current, keeping `keep` generations, and as many that differ in their files.
    /// Those that were rolled back go. The next generation may follow, under the same lock.
    pub fn publish(&mut self, manifest: &Manifest, keep: usize) -> Result<(), Error> {
        self.finish_syncs()?;
        let mut kept: Vec<u64> = self.pointer.as_ref().map_or_else(Vec::new, |pointer| {
            pointer.kept.iter().copied().filter(|&kept| kept <= pointer.current).collect()
        });
        kept.pop_if(|_| std::mem::take(&mut self.supersedes));
        kept.push(self.generation);
        history::retain(&self.folder, &mut kept, manifest, keep.max(1));
        self.commit(manifest, Pointer { current: self.generation, kept })?;
        self.skip_generation();
        Ok(())
    }

    fn commit(&mut self, manifest: &Manifest, pointer: Pointer) -> Result<(), Error> {
        if_remote!(self.folder, remote => {
            remote.publish(&self.folder, manifest, &pointer).map(|()| self.pointer = Some(pointer))
        });
        self.write_synced(&self.folder.manifest_path(self.generation), &manifest.to_bytes())?;
        self.folder.sync()?;
        if self.pointer.is_none() {
            self.folder.sync_parent()?;
        }
        self.point_at(pointer)
    }

    /// The generation that a rollback would make current.
    pub fn earlier_generation(&self) -> Result<u64, Error> {
        let earlier = |it: &Pointer| self.folder.earlier(&it.kept, it.current, 1);
        let earlier = self.pointer.as_ref().and_then(earlier);
        earlier.ok_or_else(|| Error::NothingEarlier(self.folder.path().to_owned()))
    }

    /// Makes the generation before the current one current. Both stay until the next publication.
    pub fn roll_back(mut self) -> Result<(), Error> {
        let current = self.earlier_generation()?;
        let kept = self.pointer.iter().flat_map(|pointer| pointer.kept.clone()).collect();
        if_remote!(self.folder, remote => {
            remote.require(self.folder.partition_paths(&self.folder.manifest(current)?))?;
            remote.point_at(&self.folder, &Pointer { current, kept })
        });
        self.point_at(Pointer { current, kept })
    }

    fn point_at(&mut self, pointer: Pointer) -> Result<(), Error> {
        let (next, current) = (self.folder.next_pointer_path(), self.folder.pointer_path());
        self.write_synced(&next, &pointer.to_bytes())?;
        self.folder.rename(&next, &current)?;
        self.pointer = Some(pointer);
        self.folder.sync().map_err(|error| match error {
            Error::Io { source, .. } => {
                Error::io("sync the new pointer, which readers already follow,", &current)(source)
            }
            other => other,
        })
    }

    fn write_synced(&self, path: &Path, bytes: &[u8]) -> Result<(), Error> {
        let mut file = self.folder.create(path)?;
        file.write_all(bytes).and_then(|()| file.sync_all()).map_err(Error::io("write", path))
    }

    /// Removes every file of ours that no kept or pinned generation uses, and no branch.
    pub fn clear_debris(&self) -> Result<(), Error> {
        let Role::Main { branches, .. } = &self.role else { return Ok(()) };
        let branches: Vec<u64> = branches.iter().flat_map(Weak::upgrade).map(|it| *it).collect();
        if_remote!(self.folder, remote => remote.clear_debris(&branches));
        // What damage hides may yet be recovered by hand, so it stays until it is replaced.
        let mut unknown_up_to = match &self.pointer {
            None if self.folder.has(&self.folder.pointer_path()) => self.generation.wrapping_sub(1),
            _ => 0,
        };
        let (mut needed, mut barred, mut used) = (Vec::new(), Vec::new(), HashSet::new());
        if let Some(pointer) = &self.pointer {
            needed.clone_from(&pointer.kept);
            for generation in self.folder.spared(pointer)? {
                match bar_readers(&self.folder, generation)? {
                    Some(bar) => barred.push(bar),
                    None => needed.push(generation),
                }
            }
        }
        for generation in needed {
            used.insert(self.folder.manifest_path(generation));
            match self.sound_manifest(generation)? {
                Some(manifest) => {
                    used.extend(self.folder.partition_paths(&manifest).map(|it| it.0))
                }
                None => unknown_up_to = unknown_up_to.max(generation),
            }
        }
        let mut debris = self.folder.files()?;
        debris.retain(|(path, kind)| match *kind {
            Kind::NextPointer => true,
            Kind::Of(generation) => {
                generation > unknown_up_to
                    && !used.contains(path)
                    && !branches.contains(&generation)
            }
            Kind::Permanent | Kind::Foreign => false,
        });
        // Manifests go first, so that one that is there has all its files.
        debris.sort_by_key(|(path, _)| path.extension().is_none_or(|it| it != "manifest"));
        if !debris.is_empty() {
            // A pointer that is not yet durable could give way, in a crash, to one that needs them.
            self.folder.sync()?;
        }
        debris.iter().try_for_each(|(path, _)| self.folder.remove(path))
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.folder.is_remote() {
            // A file that is still on its way could not be removed.
            let _ = self.finish_syncs();
            let _ = self.clear_debris();
        }
        let Role::Main { lock, .. } = &mut self.role else { return };
        let Some(lock) = lock.take() else { return };
        // The next writer clears whatever cannot be cleared now.
        let is_abandoned = self.clear_debris().is_ok()
            && self.pointer.is_none()
            && !self.folder.has(&self.folder.pointer_path());
        if is_abandoned {
            let _ = self.folder.remove(&self.folder.lock_path());
        }
        // Closing is not enough: a child that was forked meanwhile shares the lock.
        let _ = lock.unlock();
        // On Windows its name may last until it is closed.
        drop(lock);
        if is_abandoned && self.made_folder && !self.folder.is_switched() {
            let _ = fs::remove_dir(self.folder.path());
        }
    }
}

fn join(sync: JoinHandle<Result<(), Error>>) -> Result<(), Error> {
    sync.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn lock(folder: &Folder) -> Result<File, Error> {
    let path = folder.lock_path();
    let locked = || Error::Locked(folder.path().to_owned());
    let file = folder.open_lock().map_err(Error::io("lock", &path))?;
    file.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => locked(),
        TryLockError::Error(error) => Error::io("lock", &path)(error),
    })?;
    // A first build that fails removes its lock file, perhaps after we opened it.
    let is_removed = fileset_platform::is_removed(&file).map_err(Error::io("lock", &path))?;
    if is_removed { Err(locked()) } else { Ok(file) }
}
