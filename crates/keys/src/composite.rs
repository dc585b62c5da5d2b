//! Keys of several parts, each but the last after its length: joined, and taken apart.

use crate::{KeyState, Keys};

/// The lengths that take one byte of LEB128.
const SHORT: usize = 0x80;

/// Fills `keys`, which must be clear. It goes part by part, so that a loop serves one width.
pub(crate) fn join(parts: &mut [Keys], rows: usize, keys: &mut Keys) {
    let fixed = |part: &Keys| part.fixed_width().map(|(width, _)| width).filter(|&it| it < SHORT);
    match parts.iter().map(fixed).sum::<Option<usize>>() {
        Some(widths) => join_fixed(parts, widths + parts.len() - 1, rows, keys),
        None => join_varying(parts, rows, keys),
    }
    parts.iter_mut().for_each(|part| keys.faults.append(&mut part.faults));
    keys.faults.sort_by_key(|fault| fault.value.row);
    keys.faults.dedup_by_key(|fault| fault.value.row);
}

fn join_fixed(parts: &[Keys], key_width: usize, rows: usize, keys: &mut Keys) {
    keys.bytes.resize(key_width * rows, 0);
    let mut at = 0;
    for (index, (width, bytes)) in parts.iter().filter_map(Keys::fixed_width).enumerate() {
        let start = at + usize::from(index + 1 < parts.len());
        for (key, part) in keys.bytes.chunks_exact_mut(key_width).zip(bytes.chunks_exact(width)) {
            // The last part overwrites this.
            key[at] = width as u8;
            copy(&mut key[start..], part);
        }
        at = start + width;
    }
    keys.set_fixed(key_width, rows);
}

fn join_varying(parts: &[Keys], rows: usize, keys: &mut Keys) {
    let Keys { bytes, ends, states, .. } = keys;
    for part in parts {
        states.resize(states.len().max(part.states.len()), KeyState::Key);
        states.iter_mut().zip(&part.states).for_each(|(state, own)| *state = *own.max(state));
    }
    let is_key = |row: usize| states.get(row).is_none_or(|&state| state == KeyState::Key);
    // `ends` holds each key's size, then its start, and then where its next part goes.
    ends.resize(rows, 0);
    for (index, part) in parts.iter().enumerate() {
        let has_length = index + 1 < parts.len();
        part.each(ends, |_, size, part| {
            *size += part.len() + if has_length { length_bytes(part.len()).count() } else { 0 };
        });
    }
    let mut total = 0;
    for (row, end) in ends.iter_mut().enumerate() {
        total += std::mem::replace(end, total) * usize::from(is_key(row));
    }
    bytes.resize(total, 0);
    let bytes = &mut bytes[..];
    for (index, part) in parts.iter().enumerate() {
        let has_length = index + 1 < parts.len();
        part.each(ends, |row, end, part| {
            if is_key(row) {
                let mut at = *end;
                for byte in length_bytes(part.len()).take_while(|_| has_length) {
                    bytes[at] = byte;
                    at += 1;
                }
                copy(&mut bytes[at..], part);
                *end = at + part.len();
            }
        });
    }
    keys.len = rows;
}

/// Copies to the start of `target`, with no call to memcpy for the commonest sizes.
#[inline(always)]
fn copy(target: &mut [u8], source: &[u8]) {
    #[inline(always)]
    fn copy_ends<const N: usize>(target: &mut [u8], source: &[u8]) {
        let last = source.len() - N;
        target[..N].copy_from_slice(&source[..N]);
        target[last..].copy_from_slice(&source[last..]);
    }
    let target = &mut target[..source.len()];
    match source.len() {
        8..=16 => copy_ends::<8>(target, source),
        4..8 => copy_ends::<4>(target, source),
        2..4 => copy_ends::<2>(target, source),
        17..=32 => copy_ends::<16>(target, source),
        _ => target.copy_from_slice(source),
    }
}

/// LEB128.
#[inline(always)]
fn length_bytes(length: usize) -> impl Iterator<Item = u8> {
    std::iter::successors(Some(length), |&rest| (rest >= SHORT).then_some(rest >> 7))
        .map(|rest| if rest < SHORT { rest as u8 } else { rest as u8 | 0x80 })
}

/// Replaces the byte at `at` with the length of all that follows it.
#[inline]
pub(crate) fn set_length(key: &mut Vec<u8>, at: usize) {
    match key.len() - at - 1 {
        length @ ..SHORT => key[at] = length as u8,
        length => drop(key.splice(at..=at, length_bytes(length))),
    }
}

/// The first part of a composite, and the rest.
fn split_part(key: &[u8]) -> Option<(&[u8], &[u8])> {
    let last = key.iter().take(9).position(|byte| byte & 0x80 == 0)?;
    let (length, rest) = key.split_at(last + 1);
    let length = length.iter().rfold(0_u64, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
    rest.split_at_checked(length.try_into().ok()?)
}

/// The bytes of one part of a key that has `parts` parts. `None` for malformed bytes.
#[inline]
pub fn key_part(key: &[u8], part: usize, parts: usize) -> Option<&[u8]> {
    let rest = (0..part).try_fold(key, |rest, _| Some(split_part(rest)?.1))?;
    match parts.checked_sub(part)? {
        0 => None,
        1 => Some(rest),
        _ => Some(split_part(rest)?.0),
    }
}
