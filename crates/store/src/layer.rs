//! A layer with its partitions' bytes.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use fileset_format::{
    Layer, Layout, Partition, PartitionInfo, Shape, Storage, hash_range, partition_of,
};
use fileset_keys::{Point, Span};

use crate::error::Error;
use crate::folder::Folder;
use crate::memory::PartitionBytes;

/// A layer that can be read.
#[derive(Debug)]
pub struct OpenLayer {
    /// What the manifest says of it.
    pub layer: Layer,
    /// One for each partition.
    pub bytes: Vec<PartitionBytes>,
    /// The same bytes, with their meaning.
    pub partitions: Vec<Partition>,
    bits: u32,
    is_large: bool,
}

/// Maps the partitions that a generation wrote.
pub(crate) fn map_files(
    folder: &Folder,
    generation: u64,
    files: &[PartitionInfo],
) -> Result<Vec<PartitionBytes>, Error> {
    let name = |(number, info): (usize, &PartitionInfo)| {
        (folder.partition_path(generation, number, info.token), *info)
    };
    let files = files.iter().enumerate().map(name);
    if_remote!(folder, remote => remote.map(files.collect()));
    let map = |(path, PartitionInfo { bytes: expected, .. }): (PathBuf, _)| {
        let file = folder.open(&path).map_err(Error::reading(&path))?;
        let bytes = PartitionBytes::map(&file).map_err(Error::io("map", &path))?;
        match bytes.len() as u64 {
            found if found == expected => Ok(bytes),
            found => Err(Error::damaged(&path, format!("it has {found} bytes, not {expected}"))),
        }
    };
    files.map(map).collect()
}

impl OpenLayer {
    /// Takes bytes of the sizes that `layer` gives.
    pub fn new(layer: Layer, shape: Shape, bytes: Vec<PartitionBytes>) -> Self {
        let (layout, bits) = (Arc::new(Layout::new(&layer.profile)), layer.partition_bits());
        let partitions = layer.partitions.iter().zip(&bytes).map(|(info, bytes)| {
            let storage = Storage::new(bytes.buffer().clone(), layout.clone(), info.salt);
            Partition::new(storage.supplied_by(bytes.supply()), info, bits, shape)
        });
        let is_large = layer.total(|info| info.bytes) > 512 << 10;
        Self { partitions: partitions.collect(), layer, bytes, bits, is_large }
    }

    /// Maps a layer's files.
    pub fn map(folder: &Folder, layer: &Layer, shape: Shape) -> Result<Self, Error> {
        Ok(Self::new(layer.clone(), shape, map_files(folder, layer.generation, &layer.partitions)?))
    }

    /// The layout of its slots.
    pub fn layout(&self) -> &Arc<Layout> {
        self.partitions[0].storage().layout()
    }

    /// Whether it outgrows the processor's nearer caches, so that asking ahead pays.
    #[inline(always)]
    pub fn is_large(&self) -> bool {
        self.is_large
    }

    /// Whether points choose the partition, and not hashes.
    #[inline(always)]
    pub fn is_fenced(&self) -> bool {
        !self.layer.fences.is_empty()
    }

    /// The partition that answers for a hash, in a layer that is not fenced.
    #[inline(always)]
    pub fn partition_for(&self, hash: u64) -> &Partition {
        &self.partitions[partition_of(hash, self.bits)]
    }

    /// The number of the partition that answers for a hash at a point.
    #[inline(always)]
    pub fn number_for(&self, hash: u64, point: Point) -> usize {
        partition_of(hash, self.bits) + self.layer.fences.partition_point(|&fence| fence <= point)
    }

    /// The hashes and the points that a partition answers for.
    pub fn domain(&self, number: usize) -> (RangeInclusive<u64>, Span) {
        let fences = &self.layer.fences;
        let hashes = hash_range(if self.is_fenced() { 0 } else { number }, self.bits);
        (hashes, Layer::between_fences(fences, number))
    }

    /// The size of its files.
    pub fn file_bytes(&self) -> u64 {
        self.layer.total(|info| info.bytes)
    }
}
