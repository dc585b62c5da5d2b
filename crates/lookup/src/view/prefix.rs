//! The longest stored prefix. Prefixes are stored as plain keys whose last part is the text, so the
//! beginnings of a probed key are keys too, and are tried from the longest down.

use std::collections::BTreeSet;

use arrow_array::{ArrayRef, UInt32Array};
use fileset_common::Result;
use fileset_format::{Damage, Matches, hash_key};
use fileset_keys::{Keys, key_part};
use fileset_probe::{Prober, Questions, Wanted, each_key};

use super::View;

/// To hash every beginning of a key takes quadratic time. Past this size, the fileset is read once
/// to learn which sizes it has.
const MAX_BLIND_BYTES: usize = 1024;

/// A database is asked for no longer prefix.
const MAX_FETCHED_BYTES: usize = 1024;

impl View {
    /// The sizes of its keys, where they are above [`MAX_BLIND_BYTES`].
    fn long_key_sizes(&self) -> Result<&BTreeSet<usize>, Damage> {
        let sizes = self.opened.long_key_sizes.get_or_init(|| {
            let mut sizes = BTreeSet::new();
            each_key(self.layers(), &(0..=u64::MAX), |_, first| {
                sizes.extend(Some(first.key()?.len()).filter(|&size| size > MAX_BLIND_BYTES));
                Ok(())
            })
            .map(|()| sizes)
        });
        sizes.as_ref().map_err(|&damage| damage)
    }

    /// Where a key's last part begins.
    #[inline]
    fn text_start(&self, key: &[u8]) -> usize {
        let parts = self.key_encoder().parts().len();
        key.len() - key_part(key, parts - 1, parts).map_or(0, <[u8]>::len)
    }

    /// The size and the hash of the longest beginning of `key`, of at most `size` bytes, that the
    /// layers' filters do not rule out.
    #[inline]
    fn candidate(&self, key: &[u8], size: usize) -> Result<Option<(usize, u64)>, Damage> {
        let (text_start, stored) = (self.text_start(key), &self.opened.key_sizes);
        let (least, mut size) = (*stored.start().max(&(text_start + 1)), size.min(*stored.end()));
        loop {
            if size > MAX_BLIND_BYTES {
                let long = self.long_key_sizes()?.range(..=size).next_back();
                size = long.copied().unwrap_or(MAX_BLIND_BYTES);
            }
            if size < least {
                return Ok(None);
            }
            let splits_a_character = key.get(size).is_some_and(|byte| byte & 0xc0 == 0x80);
            if !splits_a_character {
                let hash = hash_key(&key[..size]);
                if !self.layers().iter().all(|it| it.partition_for(hash).surely_lacks(hash)) {
                    return Ok(Some((size, hash)));
                }
            }
            size -= 1;
        }
    }

    pub(super) fn find_prefix(&self, key: &[u8]) -> Result<Option<Matches<'_>>, Damage> {
        let mut most = key.len();
        while let Some((size, hash)) = self.candidate(key, most)? {
            if let found @ Some(_) = self.index().find(&key[..size], hash, 0)? {
                return Ok(found);
            }
            most = size - 1;
        }
        Ok(None)
    }

    /// Looks up each key's best candidate, in rounds. Few keys need a second.
    #[inline(never)]
    pub(super) fn find_prefixes<'a>(
        &'a self,
        prober: &mut Prober<'a>,
        keys: &Keys,
        wanted: &[Wanted],
        mut hit: impl FnMut(usize, Matches<'a>),
    ) -> Result<(), Damage> {
        // Each row that has no answer yet, with the most bytes of its key that could match.
        let mut open: Vec<_> = wanted.iter().map(|it| (it.row, keys.get(it.row).len())).collect();
        let (mut candidates, mut wanted) = (Keys::default(), Vec::with_capacity(open.len()));
        while !open.is_empty() {
            candidates.clear();
            wanted.clear();
            for at in 0..open.len() {
                let (row, most) = open[at];
                if let Some((size, hash)) = self.candidate(keys.get(row), most)? {
                    open[wanted.len()] = (row, size - 1);
                    wanted.push(Wanted { hash, row: wanted.len() });
                    candidates.push(&keys.get(row)[..size]);
                }
            }
            open.truncate(wanted.len());
            prober.find(
                Questions { keys: &candidates, points: &[] },
                &mut wanted,
                |at, found| {
                    open[at].1 = 0;
                    hit(open[at].0, found);
                },
            )?;
            open.retain(|&(_, most)| most > 0);
        }
        Ok(())
    }

    /// The beginnings of a key that could be keys themselves, from the longest down.
    fn beginnings<'k>(&self, key: &'k [u8]) -> impl Iterator<Item = &'k [u8]> + use<'k> {
        let is_trimmed = self.key_encoder().parts().last().is_some_and(|part| !part.exact);
        let start = self.text_start(key);
        let text = str::from_utf8(&key[start..]).unwrap_or_default();
        let text = &text[..text.floor_char_boundary(MAX_FETCHED_BYTES)];
        let lasts =
            text.char_indices().rev().filter(move |it| !is_trimmed || !it.1.is_whitespace());
        lasts.map(move |(at, last)| &key[..start + at + last.len_utf8()])
    }

    /// For each of some rows, what `fetch` gives for the longest beginning of its key. `fetch` takes
    /// keys, the input's columns for their equality parts, and the rows among those to answer.
    pub(crate) fn fetch_prefixes<T: Clone>(
        &self,
        (keys, given, rows): (&Keys, &[ArrayRef], &[u32]),
        fetch: impl Fn(&Keys, &[ArrayRef], &[u32]) -> Result<Vec<Option<T>>>,
    ) -> Result<Vec<Option<T>>> {
        /// A few rows ask for all their beginnings at once, and many for one each.
        const ROUND_KEYS: usize = 4096;
        let mut found = vec![None; rows.len()];
        let beginnings = |&row: &u32| self.beginnings(keys.get(row as usize)).peekable();
        let mut open: Vec<_> = rows.iter().map(beginnings).enumerate().collect();
        while !open.is_empty() {
            let (each, mut asked, mut owners) =
                (ROUND_KEYS.div_ceil(open.len()), Keys::default(), Vec::new());
            for (at, beginnings) in &mut open {
                beginnings.take(each).for_each(|beginning| asked.push(beginning));
                owners.resize(asked.len(), *at);
            }
            let taken = UInt32Array::from_iter_values(owners.iter().map(|&at| rows[at]));
            let given = arrow_select::take::take_arrays(&given[..given.len() - 1], &taken, None)?;
            let answers = fetch(&asked, &given, &Vec::from_iter(0..asked.len() as u32))?;
            for (at, answer) in owners.into_iter().zip(answers) {
                found[at] = found[at].take().or(answer);
            }
            open.retain_mut(|(at, beginnings)| found[*at].is_none() && beginnings.peek().is_some());
        }
        Ok(found)
    }
}
