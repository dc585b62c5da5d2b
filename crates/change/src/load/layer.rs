//! Writes a layer's partitions on all threads.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fileset_build::{Budget, Duplicates, PartitionWriter, Staged};
use fileset_common::{Monitor, Phase, Result, parallel};
use fileset_format::{Layer, PartitionInfo};
use fileset_store::{OpenLayer, PartitionBytes, Transaction};

/// Where a layer's partitions go.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// Into a fileset, as part of its next generation.
    Fileset(&'a Transaction),
    /// Into nameless files in a folder, which vanish with the process however it ends.
    Temporary(&'a Path),
    /// Onto the heap.
    Memory,
}

pub(crate) enum Sink {
    File(File, PathBuf),
    Memory(Vec<u8>),
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file, path) => file.write(bytes).map_err(|error| {
                io::Error::new(error.kind(), format!("cannot write {path:?}: {error}"))
            }),
            Self::Memory(held) => held.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct LayerWriter<'a> {
    destination: Destination<'a>,
    budget: &'a Budget,
    expected_bytes: u64,
    pub(crate) partition_bits: u32,
}

impl<'a> LayerWriter<'a> {
    pub(crate) fn new(
        destination: Destination<'a>,
        budget: &'a Budget,
        expected_bytes: u64,
        monitor: &Monitor,
    ) -> Self {
        monitor.begin(Phase::Writing, Some(expected_bytes));
        Self {
            destination,
            budget,
            expected_bytes,
            partition_bits: Staged::partition_bits(expected_bytes),
        }
    }

    /// Has `fill` write the entries of each partition.
    pub(crate) fn write_all(
        &self,
        salt: impl Fn(usize) -> u64 + Sync,
        fill: impl Fn(usize, &mut PartitionWriter<Sink>) -> Result<Duplicates> + Sync,
    ) -> Result<(OpenLayer, Duplicates)> {
        let written = parallel::each(1 << self.partition_bits, self.budget.threads, |number| {
            let salt = salt(number);
            let mut writer = PartitionWriter::new(self.create(number, salt)?, salt, self.budget);
            let duplicates = fill(number, &mut writer)?;
            let (sink, info) = writer.finish(self.partition_bits)?;
            Ok((self.close(sink)?, info, duplicates))
        })?;
        let (mut bytes, mut partitions) = (Vec::new(), Vec::<PartitionInfo>::new());
        let mut all_duplicates = Duplicates::default();
        for (partition, info, duplicates) in written {
            bytes.extend(partition);
            partitions.push(info);
            all_duplicates.absorb(duplicates);
        }
        let layer = match self.destination {
            Destination::Fileset(transaction) => {
                let layer = Layer { generation: transaction.generation(), partitions };
                OpenLayer::map(transaction.folder(), &layer)?
            }
            _ => OpenLayer { layer: Layer { generation: 0, partitions }, bytes },
        };
        Ok((layer, all_duplicates))
    }

    fn create(&self, number: usize, token: u64) -> Result<Sink> {
        Ok(match self.destination {
            Destination::Fileset(transaction) => {
                let path =
                    transaction.folder().partition_path(transaction.generation(), number, token);
                Sink::File(transaction.folder().create(&path)?, path)
            }
            Destination::Temporary(folder) => {
                let failed = fileset_store::Error::io("create a temporary file in", folder);
                Sink::File(tempfile::tempfile_in(folder).map_err(failed)?, folder.to_owned())
            }
            Destination::Memory => Sink::Memory(Vec::with_capacity(
                (self.expected_bytes >> self.partition_bits) as usize,
            )),
        })
    }

    fn close(&self, sink: Sink) -> Result<Option<PartitionBytes>> {
        Ok(match (sink, self.destination) {
            (Sink::File(file, path), Destination::Fileset(transaction)) => {
                transaction.sync_in_background(file, path)?;
                None
            }
            (Sink::File(file, path), _) => {
                Some(PartitionBytes::map(&file).map_err(fileset_store::Error::io("map", &path))?)
            }
            (Sink::Memory(bytes), _) => Some(PartitionBytes::Owned(bytes)),
        })
    }
}
