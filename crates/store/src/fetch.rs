//! Bringing in the bytes of remote partitions. For a local one, there is nothing to do.
#![cfg_attr(not(feature = "remote"), expect(unused_variables, reason = "no partition is remote"))]

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use fileset_format::Supply;

use crate::error::Error;
use crate::layer::OpenLayer;
use crate::memory::PartitionBytes;
#[cfg(feature = "remote")]
use crate::remote::RemotePartition;

impl PartitionBytes {
    /// Whether none of it remains to be fetched.
    #[inline]
    pub fn is_all_here(&self) -> bool {
        if_remote!(self, remote => remote.is_whole());
        true
    }

    /// Fetches ranges, all at once. Those of one partition must be adjacent.
    pub fn fetch(ranges: &[(&Self, Range<usize>)]) -> Result<(), Error> {
        #[cfg(feature = "remote")]
        RemotePartition::fetch(&Vec::from_iter(
            ranges.iter().filter_map(|(it, range)| Some((it.remote.as_ref()?, range.clone()))),
        ))?;
        Ok(())
    }

    /// Fetches partitions whole, several at once.
    pub fn fetch_whole<'a>(partitions: impl IntoIterator<Item = &'a Self>) -> Result<(), Error> {
        #[cfg(feature = "remote")]
        RemotePartition::fetch_whole(
            &Vec::from_iter(partitions.into_iter().flat_map(|it| &it.remote)),
            false,
        )?;
        Ok(())
    }

    /// As [`Self::fetch_whole`], but from the store even where the cache has them.
    pub fn fetch_afresh<'a>(partitions: impl IntoIterator<Item = &'a Self>) -> Result<(), Error> {
        #[cfg(feature = "remote")]
        RemotePartition::fetch_whole(
            &Vec::from_iter(partitions.into_iter().flat_map(|it| &it.remote)),
            true,
        )?;
        Ok(())
    }

    pub(crate) fn supply(&self) -> Option<Arc<dyn Supply>> {
        if_remote!(self, remote => Some(Arc::new(remote.clone())));
        None
    }

    pub(crate) fn set_scanned(&self, is_scanned: bool) {
        if_remote!(self, remote => remote.set_scanned(is_scanned));
    }

    fn most_requests(&self) -> usize {
        if_remote!(self, remote => remote.most_requests());
        0
    }
}

impl OpenLayer {
    /// Whether none of it remains to be fetched.
    pub fn is_all_here(&self) -> bool {
        self.bytes.iter().all(PartitionBytes::is_all_here)
    }

    /// Whether so many different keys would cost more in requests than the whole layer does. Points
    /// often keep to a few partitions, which are left to decide for themselves.
    pub fn pays_to_fetch_whole(&self, keys: u64) -> bool {
        /// A line and a slot.
        const REQUESTS_PER_KEY: u64 = 2;
        let most: usize = self.bytes.iter().map(PartitionBytes::most_requests).sum();
        !self.is_fenced() && keys.saturating_mul(REQUESTS_PER_KEY) > most as u64
    }

    /// When a fetch last failed, and why.
    pub(crate) fn failure(&self) -> Option<(Instant, Error)> {
        if_remote!(self.bytes.first()?, remote => remote.failure());
        None
    }
}
