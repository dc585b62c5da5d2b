//! Writes a layer's partitions on all threads.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use arrow_buffer::{Buffer, MutableBuffer};
use fileset_build::{Duplicates, Error as BuildError, PartitionWriter, Screen, Sink, Staged};
use fileset_common::{Error, Phase, Result, parallel};
use fileset_format::{Definition, PartitionInfo};
use fileset_platform::FileExt;
use fileset_store::{OpenLayer, PartitionBytes, Transaction};

use super::Loading;

/// Where a layer's partitions go.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// Into a fileset, as part of its next generation.
    Fileset(&'a Transaction),
    /// Onto the heap, or if they are too large into nameless files, which vanish with the process.
    ThisRun,
}

/// A layer that has been written.
pub struct Written {
    /// The layer.
    pub layer: OpenLayer,
    /// Its keys, tombstones included.
    pub keys: u64,
    /// What the duplicate policy met.
    pub duplicates: Duplicates,
}

/// A file, and its path for messages.
pub(crate) struct FileSink(pub(crate) File, pub(crate) PathBuf);

impl FileSink {
    fn failed(&self, error: &io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {:?}: {error}", self.1))
    }
}

impl Sink for FileSink {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).map_err(|error| self.failed(&error))
    }

    fn replace_start(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, 0).map_err(|error| self.failed(&error))
    }
}

/// A file that may be synced as it is written. Other writers' syncs then wait behind a few megabytes,
/// and not behind a whole partition.
struct PacedSink {
    file: FileSink,
    /// What has not been synced, if it is paced.
    unsynced_bytes: Option<usize>,
}

impl Sink for PacedSink {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        const MOST_UNSYNCED_BYTES: usize = 4 << 20;
        self.file.append(bytes)?;
        let Some(unsynced) = &mut self.unsynced_bytes else { return Ok(()) };
        *unsynced += bytes.len();
        if *unsynced >= MOST_UNSYNCED_BYTES {
            *unsynced = 0;
            self.file.0.sync_data().map_err(|error| self.file.failed(&error))?;
        }
        Ok(())
    }

    fn replace_start(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.replace_start(bytes)
    }
}

impl Loading {
    fn fill<S: Sink>(
        &self,
        (staged, number, salt): (&Staged<'_>, usize, u64),
        screen: Option<Screen<'_>>,
        sink: S,
    ) -> Result<(S, PartitionInfo, Duplicates), BuildError> {
        let mut writer = PartitionWriter::new(sink, salt, &staged.plan, &self.budget);
        let progress = |bytes| self.monitor.advance(bytes).is_ok();
        let duplicates = staged.write(number, &mut writer, screen, progress)?;
        writer.finish().map(|(sink, info)| (sink, info, duplicates))
    }

    /// Writes one partition to a file.
    pub(crate) fn write_partition(
        &self,
        (staged, number): (&Staged<'_>, usize),
        file: FileSink,
    ) -> Result<(FileSink, PartitionInfo, Duplicates), BuildError> {
        self.fill((staged, number, staged.salt(number, self.seed)), None, file)
    }

    pub(super) fn write_layer(
        &self,
        staged: Staged<'_>,
        definition: &Definition,
        destination: Destination<'_>,
        screen: Option<Screen<'_>>,
        explained: &(dyn Fn(BuildError) -> Error + Sync),
    ) -> Result<Written> {
        let (staged_bytes, failed) = (staged.bytes(), fileset_store::Error::io);
        self.monitor.begin(Phase::Writing, Some(staged_bytes));
        let written = parallel::each(1 << staged.plan.bits, self.budget.threads, |number| {
            let salt = staged.salt(number, self.seed);
            let partition = (&staged, number, salt);
            Ok(match destination {
                Destination::Fileset(transaction) => {
                    let (folder, token) = (transaction.folder(), transaction.token(salt));
                    let path = folder.partition_path(transaction.generation(), number, token);
                    let file = FileSink(folder.create(&path)?, path);
                    let unsynced_bytes = (self.is_paced && !folder.is_remote()).then_some(0);
                    let sink = PacedSink { file, unsynced_bytes };
                    let (PacedSink { file: FileSink(file, path), .. }, info, duplicates) =
                        self.fill(partition, screen, sink).map_err(explained)?;
                    transaction.sync_in_background(file, path)?;
                    (None, PartitionInfo { token, ..info }, duplicates)
                }
                Destination::ThisRun if staged_bytes <= self.budget.resident_bytes as u64 => {
                    let sink = MutableBuffer::new(staged.partition_bytes(number) as usize);
                    let (mut sink, info, duplicates) =
                        self.fill(partition, screen, sink).map_err(explained)?;
                    sink.shrink_to_fit();
                    (Some(Buffer::from(sink).into()), info, duplicates)
                }
                Destination::ThisRun => {
                    let folder = &self.budget.spill_folder;
                    let file = tempfile::tempfile_in(folder);
                    let sink = FileSink(
                        file.map_err(failed("create a temporary file in", folder))?,
                        folder.clone(),
                    );
                    let (sink, info, duplicates) =
                        self.fill(partition, screen, sink).map_err(explained)?;
                    (
                        Some(PartitionBytes::map(&sink.0).map_err(failed("map", folder))?),
                        info,
                        duplicates,
                    )
                }
            })
        })?;
        let (mut bytes, mut partitions, mut duplicates) = (vec![], vec![], Duplicates::default());
        for (partition, info, met) in written {
            bytes.extend(partition);
            partitions.push(info);
            duplicates.absorb(met);
        }
        let layer = match destination {
            Destination::Fileset(transaction) => {
                let layer = staged.plan.layer(transaction.generation(), partitions);
                OpenLayer::map(transaction.folder(), &layer, definition.shape())?
            }
            Destination::ThisRun => {
                OpenLayer::new(staged.plan.layer(0, partitions), definition.shape(), bytes)
            }
        };
        // Between fences, a key is in many partitions.
        let keys =
            if layer.is_fenced() { staged.plan.keys } else { layer.layer.total(|info| info.keys) };
        Ok(Written { layer, keys, duplicates })
    }
}
