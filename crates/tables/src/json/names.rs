//! Looks up field names, which mostly come in the same order in every record.

use std::collections::HashMap;
use std::sync::Arc;

use super::walk::unquote;
use crate::limits;
use crate::records::Fields;

/// Remembers what was made of each name as written.
#[derive(Debug)]
pub(super) struct NameCache<T> {
    /// For each place in a record, the name last seen there.
    recent: Vec<(Vec<u8>, T)>,
    known: HashMap<Vec<u8>, T>,
}

impl<T: Copy> NameCache<T> {
    pub(super) fn new() -> Self {
        Self { recent: Vec::new(), known: HashMap::new() }
    }

    /// `place` counts a record's fields from 0, in order. `make` gets the name without escapes.
    #[inline(always)]
    pub(super) fn get(
        &mut self,
        place: usize,
        quoted: &[u8],
        make: impl FnOnce(&str) -> T,
    ) -> Result<T, String> {
        match self.recent.get(place) {
            Some((name, made)) if is_same(name, quoted) => Ok(*made),
            _ => self.learn(place, quoted, make),
        }
    }

    /// Every name that has been looked up.
    pub(super) fn fields(&self) -> Fields {
        if self.known.len() == limits::COLUMNS {
            return Fields::TooMany;
        }
        let names = self.known.keys().filter_map(|quoted| Some(unquote(quoted).ok()?.into_owned()));
        Fields::Among(Arc::new(names.collect()))
    }

    #[inline(never)]
    fn learn(
        &mut self,
        place: usize,
        quoted: &[u8],
        make: impl FnOnce(&str) -> T,
    ) -> Result<T, String> {
        let made = match self.known.get(quoted) {
            Some(made) => *made,
            None => {
                let made = make(&unquote(quoted)?);
                if self.known.len() < limits::COLUMNS {
                    self.known.insert(quoted.to_vec(), made);
                }
                made
            }
        };
        match self.recent.get_mut(place) {
            Some(recent) => {
                quoted.clone_into(&mut recent.0);
                recent.1 = made;
            }
            None => self.recent.push((quoted.to_vec(), made)),
        }
        Ok(made)
    }
}

/// Names are short, so two overlapping words beat a call to `memcmp`.
#[inline(always)]
fn is_same(left: &[u8], right: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (bytes.first_chunk(), bytes.last_chunk())
    }
    left.len() == right.len()
        && match left.len() {
            2..4 => ends::<2>(left) == ends(right),
            4..8 => ends::<4>(left) == ends(right),
            8..=16 => ends::<8>(left) == ends(right),
            _ => left == right,
        }
}
