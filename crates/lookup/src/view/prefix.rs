//! The longest stored prefix. Prefixes are stored as plain keys whose last part is the text, so the
//! beginnings of a probed key are keys too, and are tried from the longest down.

use std::collections::BTreeSet;

use fileset_format::{Damage, Matches, hash_key};
use fileset_keys::{Keys, key_part};
use fileset_probe::{Prober, Questions, Wanted, each_key};

use super::View;

/// To hash every beginning of a key takes quadratic time. Past this size, the fileset is read once
/// to learn which sizes it has.
const MAX_BLIND_BYTES: usize = 1024;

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

    /// The size and the hash of the longest beginning of `key`, of at most `size` bytes, that the
    /// layers' filters do not rule out.
    #[inline]
    fn candidate(&self, key: &[u8], size: usize) -> Result<Option<(usize, u64)>, Damage> {
        let (parts, stored) = (self.key_encoder().parts().len(), &self.opened.key_sizes);
        let text_start = key.len() - key_part(key, parts - 1, parts).map_or(0, <[u8]>::len);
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
}
