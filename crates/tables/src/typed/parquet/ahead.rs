//! Fetches the wanted columns of an object's next row groups while earlier ones are decoded.

use std::collections::VecDeque;
use std::sync::Arc;

use super::decode::Decoder;
use super::footer::Groups;
use super::pages::HEADER_STEP_BYTES;
use crate::input::{Fetched, Medium, Stored};
use crate::typed::Fault;

/// Small row groups are fetched together, up to about this much.
const HAUL_BYTES: u64 = 16 << 20;
/// The present haul, and the next.
const HAULS: usize = 2;

/// Adjacent row groups that are fetched together.
struct Haul {
    groups: usize,
    fetched: Option<Fetched>,
}

pub(super) struct Ahead {
    medium: Arc<dyn Medium>,
    haul_bytes: u64,
    /// Those after the hauls.
    groups: Groups,
    hauls: VecDeque<Haul>,
}

impl Ahead {
    /// `None` for a local file.
    pub(super) fn of(file: &Stored, groups: &Groups) -> Option<Self> {
        let Stored::File(source, _) = file else { return None };
        let (medium, room) = (source.medium.clone(), source.medium.fetch_room()?);
        let haul_bytes = HAUL_BYTES.min(room / 4);
        Some(Self { medium, haul_bytes, groups: groups.clone(), hauls: VecDeque::new() })
    }

    /// Called for each row group in turn.
    pub(super) fn next(&mut self, decoder: &Decoder) -> Result<Option<Fetched>, Fault> {
        while self.hauls.len() < HAULS
            && let Some(haul) = self.start(decoder)?
        {
            self.hauls.push_back(haul);
        }
        let Some(haul) = self.hauls.front_mut() else { return Ok(None) };
        let fetched = haul.fetched.clone();
        haul.groups -= 1;
        if haul.groups == 0 {
            self.hauls.pop_front();
        }
        Ok(fetched)
    }

    fn start(&mut self, decoder: &Decoder) -> Result<Option<Haul>, Fault> {
        const MOST_RANGES: usize = 1 << 12;
        let (mut groups, mut ranges, mut bytes) = (0, Vec::new(), 0);
        while bytes < self.haul_bytes
            && ranges.len() < MOST_RANGES
            && let Some(group) = self.groups.next()?
        {
            for (start, len) in decoder.columns(&group).map(|column| column.byte_range()) {
                // A page's header is read with some of what follows it.
                ranges.push(start..start.saturating_add(len + HEADER_STEP_BYTES));
                bytes = bytes.saturating_add(len);
            }
            groups += 1;
        }
        Ok((groups > 0).then(|| Haul { groups, fetched: self.medium.fetch(&ranges) }))
    }
}
