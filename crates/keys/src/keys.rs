//! The encoded keys of a run of rows.

use fileset_values::BadValue;

/// What became of one row's key. Of a composite's parts, the one latest in this list decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyState {
    /// It has bytes to look up.
    Key,
    /// It is readable but equals no key, as 9.5 equals no integer.
    NoMatch,
    /// A part is null or blank.
    Null,
    /// A part cannot be read as its type.
    Unreadable,
}

/// A key part that cannot be read as its type.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{value}")]
pub struct KeyFault {
    /// Which part, from 0.
    pub part: usize,
    /// The row, the value and the reason.
    pub value: BadValue,
}

/// Whether two keys are equal, with no call to memcmp for the commonest sizes.
#[inline(always)]
pub fn same_key(left: &[u8], right: &[u8]) -> bool {
    fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.first_chunk::<N>() == right.first_chunk()
            && left.last_chunk::<N>() == right.last_chunk()
    }
    match left.len() {
        len if len != right.len() => false,
        // On an empty slice's dangling address, memcmp is slow.
        0 => true,
        1..=3 => [0, left.len() / 2, left.len() - 1].iter().all(|&at| left[at] == right[at]),
        4..=7 => same_ends::<4>(left, right),
        8..=16 => same_ends::<8>(left, right),
        17..=32 => same_ends::<16>(left, right),
        _ => left == right,
    }
}

/// Reusable buffers that hold the keys of a run of rows.
#[derive(Debug, Clone, Default)]
pub struct Keys {
    pub(crate) bytes: Vec<u8>,
    /// Where each key ends. Empty while every key has `width` bytes.
    pub(crate) ends: Vec<usize>,
    width: usize,
    pub(crate) len: usize,
    /// Stops at the last row that has no key.
    pub(crate) states: Vec<KeyState>,
    pub(crate) faults: Vec<KeyFault>,
    /// Room for the parts of a composite.
    pub(crate) parts: Vec<Keys>,
}

impl Keys {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// What became of a row's key.
    #[inline]
    pub fn state(&self, row: usize) -> KeyState {
        self.states.get(row).copied().unwrap_or(KeyState::Key)
    }

    /// A row's key: empty unless its state is [`KeyState::Key`].
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        if self.ends.is_empty() {
            return &self.bytes[row * self.width..][..self.width];
        }
        let start = self.ends.get(row.wrapping_sub(1)).copied().unwrap_or(0);
        &self.bytes[start..self.ends[row]]
    }

    /// Whether every row's state is [`KeyState::Key`].
    #[inline]
    pub fn all_keys(&self) -> bool {
        self.states.is_empty()
    }

    /// The width and all the bytes, if every row has a key and all have one width, above zero.
    #[inline]
    pub fn fixed_width(&self) -> Option<(usize, &[u8])> {
        (self.ends.is_empty() && self.width > 0).then_some((self.width, &self.bytes))
    }

    /// One fault for each unreadable row, in row order.
    pub fn faults(&self) -> &[KeyFault] {
        &self.faults
    }

    /// Adds a row that has this key.
    #[inline]
    pub fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.end_key();
    }

    /// Removes every row, and keeps the buffers.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.states.clear();
        self.faults.clear();
        (self.width, self.len) = (0, 0);
    }

    /// Visits each row's number, slot and key.
    #[inline(always)]
    pub(crate) fn each<T>(&self, slots: &mut [T], mut visit: impl FnMut(usize, &mut T, &[u8])) {
        let mut start = 0;
        for (row, slot) in slots.iter_mut().enumerate() {
            let end = self.ends.get(row).copied().unwrap_or(start + self.width);
            visit(row, slot, &self.bytes[start..end]);
            start = end;
        }
    }

    /// Ends a row whose key is what was added to `bytes` since the last.
    #[inline]
    pub(crate) fn end_key(&mut self) {
        if !self.ends.is_empty() {
            self.ends.push(self.bytes.len());
        } else if self.bytes.len() != (self.len + 1) * self.width {
            self.change_width();
        }
        self.len += 1;
    }

    #[cold]
    fn change_width(&mut self) {
        if self.len == 0 {
            self.width = self.bytes.len();
        } else {
            self.ends.extend((1..=self.len).map(|rows| rows * self.width));
            self.ends.push(self.bytes.len());
        }
    }

    /// Ends a row in any state. One that has no key must have added no bytes.
    #[inline]
    pub(crate) fn end_row(&mut self, state: KeyState) {
        if state != KeyState::Key {
            self.states.resize(self.len, KeyState::Key);
            self.states.push(state);
        }
        self.end_key();
    }

    /// Declares `bytes` to be all the keys, each of `width` bytes.
    pub(crate) fn set_fixed(&mut self, width: usize, rows: usize) {
        (self.width, self.len) = (width, rows);
    }

    /// Declares `bytes` to be all the keys, ending at `ends`.
    pub(crate) fn set_ends(&mut self, ends: impl Iterator<Item = usize>) {
        self.ends.extend(ends);
        self.len = self.ends.len();
    }
}

#[cfg(test)]
mod tests {
    use super::same_key;

    #[test]
    fn keys_that_differ_in_any_one_byte_or_in_size_are_not_the_same() {
        for len in 0..40 {
            let key = vec![7; len];
            assert!(same_key(&key, &key.clone()) && !same_key(&key, &vec![7; len + 1]));
            for at in 0..len {
                let mut other = key.clone();
                other[at] = 8;
                assert!(!same_key(&key, &other), "byte {at} of {len}");
            }
        }
    }
}
