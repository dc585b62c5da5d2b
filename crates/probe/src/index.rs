//! The layers of a generation, and the lookup of one key in them.

use std::sync::Arc;

use fileset_format::{Damage, Matches, Partition, Run, Shape};
use fileset_keys::{Keys, Point};
use fileset_store::OpenLayer;

use crate::paging::Paging;
use crate::screen::Screen;
use crate::search::search;

/// A key to look up.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wanted {
    /// Its hash.
    pub hash: u64,
    /// Its place among the keys and the answers.
    pub row: usize,
}

/// What some rows ask.
#[derive(Debug, Clone, Copy)]
pub struct Questions<'a> {
    /// The key of each.
    pub keys: &'a Keys,
    /// The point of each. Empty for plain keys.
    pub points: &'a [Option<Point>],
}

impl Questions<'_> {
    #[inline(always)]
    pub(crate) fn point(&self, row: usize) -> Point {
        self.points.get(row).copied().flatten().unwrap_or(Point::MIN)
    }
}

/// Layers, and what lookups have learnt about their pages. Shared by all threads.
#[derive(Debug)]
pub struct Index {
    pub(crate) layers: Vec<Arc<OpenLayer>>,
    pub(crate) shape: Shape,
    /// Whether several rows can answer for one point.
    pub(crate) several: bool,
    pub(crate) paging: Paging,
    pub(crate) screen: Screen,
}

impl Index {
    /// Takes layers, oldest first.
    pub fn new(layers: Vec<Arc<OpenLayer>>, shape: Shape, several: bool) -> Self {
        Self {
            paging: Paging::new(layers.first()),
            layers,
            shape,
            several,
            screen: Screen::default(),
        }
    }

    /// Takes over what an earlier generation's lookups have learnt, if the two have one base.
    pub fn inherit(&self, earlier: &Self) {
        let bases = self.layers.first().zip(earlier.layers.first());
        if bases.is_some_and(|(own, other)| Arc::ptr_eq(own, other)) {
            self.paging.inherit(&earlier.paging);
            self.screen.inherit(&earlier.screen);
        }
    }

    /// The rows of one key, or for ranges those at a point. `None` is a miss.
    #[inline(always)]
    pub fn find(&self, key: &[u8], hash: u64, point: Point) -> Result<Option<Matches<'_>>, Damage> {
        if let Some(base) = self.layers.first().filter(|it| it.is_large() && !it.is_fenced()) {
            base.partition_for(hash).prefetch_near(hash);
        }
        for (number, layer) in self.layers.iter().enumerate().rev() {
            let found = match self.shape {
                _ if number > 0 && layer.partition_for(hash).surely_lacks(hash) => None,
                Shape::Single => find_single(layer.partition_for(hash), key, hash)?,
                _ => self.find_in(layer, key, hash, point)?,
            };
            if let Some(found) = found {
                return Ok(Some(found).filter(is_hit));
            }
        }
        Ok(None)
    }

    /// What one layer says, with every step checked. `None` leaves it to the layers below.
    #[inline(never)]
    pub(crate) fn find_in<'a>(
        &self,
        layer: &'a OpenLayer,
        key: &[u8],
        hash: u64,
        point: Point,
    ) -> Result<Option<Matches<'a>>, Damage> {
        match layer.partitions[layer.number_for(hash, point)].find(key, hash)? {
            Some(run) if self.shape == Shape::Ordered => search(run, point, self.several, true),
            run => run.map(whole).transpose(),
        }
    }
}

/// Whether what a layer said is a row, and not that there is none.
#[inline(always)]
pub(crate) fn is_hit(found: &Matches<'_>) -> bool {
    (found.count > 0) & !found.first.is_tombstone()
}

#[inline(always)]
pub(crate) fn whole(run: Run<'_>) -> Result<Matches<'_>, Damage> {
    Ok(Matches { first: run.row(0)?, count: run.count })
}

#[inline(always)]
fn find_single<'a>(
    partition: &'a Partition,
    key: &[u8],
    hash: u64,
) -> Result<Option<Matches<'a>>, Damage> {
    let at = partition.locate(hash);
    partition.storage().prefetch(at, partition.entry_bytes());
    match partition.storage().sound_slot(at) {
        Some(first) if first.has_key(key)? => Ok(Some(Matches { first, count: 1 })),
        Some(_) if partition.is_located_surely(hash) => Ok(None),
        _ => partition.find(key, hash)?.map(whole).transpose(),
    }
}
