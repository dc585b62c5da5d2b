//! The rows of a format 1 fileset, in order. They are loaded into the present format to be used.

use std::iter::Peekable;
use std::ops::{Range, RangeInclusive};

use fileset_keys::{Point, Span};
use rkyv::{Archive, Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::checksum::{Damage, bytes_at, hash_key};
use crate::codec::{self, Codec, Form, LooseCell, Stored, fixed_width};
use crate::leb128;
use crate::manifest::Shape;
use crate::partition::{hash_range, partition_of};

const BUCKET_BYTES: usize = 64;
const INTERVAL_BYTES: usize = 32;

#[derive(Debug, Clone, PartialEq, Archive, Serialize, Deserialize)]
pub(crate) struct Coding {
    kept: codec::Coding,
    symbols: Vec<u64>,
    symbol_lengths: Vec<u8>,
}

impl Coding {
    /// What the present format still has of it.
    pub(crate) fn kept(&self) -> codec::Coding {
        self.kept.clone()
    }

    /// Appends the text that FSST codes spell.
    fn spell(&self, codes: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let mut codes = codes.iter().map(|&code| usize::from(code));
        while let Some(code) = codes.next() {
            if code == 255 {
                out.push(codes.next()? as u8);
            } else {
                let len = usize::from(*self.symbol_lengths.get(code)?);
                out.extend_from_slice(self.symbols.get(code)?.to_le_bytes().get(..len)?);
            }
        }
        Some(())
    }
}

#[derive(Debug, Clone, PartialEq, Archive, Serialize, Deserialize)]
pub(crate) struct Layer {
    generation: u64,
    partitions: Vec<PartitionInfo>,
}

#[derive(Debug, Clone, Copy, PartialEq, Archive, Serialize, Deserialize)]
struct PartitionInfo {
    token: u64,
    salt: u64,
    entry_bytes: u64,
    home_buckets: u64,
    overflow_buckets: u64,
    keys: u64,
    rows: u64,
}

impl PartitionInfo {
    fn index_start(&self) -> u64 {
        self.entry_bytes.next_multiple_of(BUCKET_BYTES as u64)
    }

    fn file_bytes(&self) -> u64 {
        self.index_start() + (self.home_buckets + self.overflow_buckets) * BUCKET_BYTES as u64
    }
}

/// What a format 1 manifest says of its rows.
#[derive(Debug, Clone, PartialEq)]
pub struct Contents {
    codings: Vec<Coding>,
    layers: Vec<Layer>,
}

impl Contents {
    pub(crate) fn new(codings: Vec<Coding>, layers: Vec<Layer>) -> Option<Self> {
        let is_plausible = |info: &PartitionInfo| {
            [info.entry_bytes, info.home_buckets, info.overflow_buckets]
                .iter()
                .all(|&size| size < 1 << 48)
                && info.home_buckets > 0
        };
        let is_sound = |Layer { partitions, .. }: &Layer| {
            partitions.len().is_power_of_two() && partitions.iter().all(is_plausible)
        };
        (!layers.is_empty() && layers.iter().all(is_sound)).then_some(Self { codings, layers })
    }

    pub(crate) fn files(&self) -> Vec<(u64, Vec<(u64, u64)>)> {
        let files = |Layer { generation, partitions }: &Layer| {
            (*generation, partitions.iter().map(|info| (info.token, info.file_bytes())).collect())
        };
        self.layers.iter().map(files).collect()
    }

    /// The salt of each file, by layer.
    pub fn salts(&self) -> impl Iterator<Item = u64> {
        self.layers.iter().flat_map(|layer| &layer.partitions).map(|info| info.salt)
    }

    /// The pieces that can be read apart from each other.
    pub fn pieces(&self) -> usize {
        self.layers[0].partitions.len()
    }

    /// Checks one piece, and gives `each` its live rows as loose ones, after the hash of the key and
    /// the place among the rows of that key.
    pub fn read<'a, E: From<Damage>>(
        &'a self,
        files: &'a [Vec<&'a [u8]>],
        (codec, shape): (&Codec, Shape),
        piece: usize,
        mut each: impl FnMut(u64, u64, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let hashes = hash_range(piece, self.pieces().ilog2());
        let layers = self.layers.iter().zip(files).rev();
        let mut layers: Vec<Peekable<_>> = layers
            .map(|(layer, files)| entries(layer, files, shape, hashes.clone()).peekable())
            .collect();
        let (mut loose, mut texts) = (Vec::new(), Vec::new());
        loop {
            // Each layer is in order of hash and then key. Of equals the first, and newest, counts.
            let heads = layers.iter_mut().filter_map(|entries| entries.peek().cloned());
            let Some(entry) = heads.min_by_key(|entry| entry.as_ref().ok().map(Entry::order))
            else {
                return Ok(());
            };
            let entry = entry?;
            for (place, row) in (0..).zip(entry.rows(shape)) {
                let (row, damage) = (row?, || Damage::of("a row"));
                if row[0] & 1 == 0 {
                    loose.clear();
                    self.loosen(row, (codec, place), &mut texts, &mut loose).ok_or_else(damage)?;
                    each(entry.hash, place, &loose)?;
                }
            }
            for entries in &mut layers {
                let is_same = |it: &Result<Entry<'_>, _>| {
                    it.as_ref().is_ok_and(|it| it.order() == entry.order())
                };
                if let Some(Ok(hidden)) =
                    entries.next_if(is_same).filter(|_| shape != Shape::Single)
                {
                    hidden.rows(shape).try_for_each(|row| row.map(drop))?;
                }
            }
        }
    }

    /// `texts` is room for the values that symbols spell.
    fn loosen(
        &self,
        mut row: &[u8],
        (codec, place): (&Codec, u64),
        texts: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let (mut rank, mut span) = (&[][..], None);
        if codec.is_ordered() {
            let tail = row.split_off(row.len().checked_sub(36)?..)?;
            let rank_len = u32::from_le_bytes(bytes_at(tail, 0)) as usize;
            rank = row.split_off(row.len().checked_sub(rank_len)?..)?;
            let [first, last] = [4, 20].map(|at| Point::from_le_bytes(bytes_at(tail, at)));
            span = Some(Span { first, last });
        }
        let (key, mut row) = split_key(row)?;
        let columns = || codec.columns.iter().zip(&self.codings);
        let has_second_flag = |form: &Form, coding: &Coding| {
            matches!(form, Form::KeyText(_)) || !coding.symbols.is_empty()
        };
        let flag_count =
            columns().map(|((_, form), it)| 1 + usize::from(has_second_flag(form, it)));
        let flags = row.split_off(..flag_count.sum::<usize>().div_ceil(8))?;
        let mut flags = (0..).map(|at: usize| flags[at / 8] >> (at % 8) & 1 == 1);
        let field_bytes = |((data_type, form), coding): (&(_, Form), &Coding)| match form {
            Form::InKey { .. } => 0,
            _ => {
                fixed_width(data_type).unwrap_or(1 + usize::from(coding.kept.word_ends.len() > 127))
            }
        };
        let mut fields = row.split_off(..columns().map(field_bytes).sum())?;
        texts.clear();
        let mut cells: Vec<Result<LooseCell<'_>, Range<usize>>> =
            Vec::with_capacity(self.codings.len());
        for column @ ((data_type, form), coding) in columns() {
            let (is_null, field) = (flags.next()?, fields.split_off(..field_bytes(column))?);
            let second_flag = has_second_flag(form, coding) && flags.next()?;
            let (code, words) =
                (u16::from_le_bytes(bytes_at(field, 0)), coding.kept.word_ends.len());
            let stored = match usize::from(code) {
                _ if is_null => Stored::Null,
                _ if second_flag && coding.symbols.is_empty()
                    || matches!(form, Form::InKey { .. }) =>
                {
                    cells.push(Ok(LooseCell::InKey));
                    continue;
                }
                _ if fixed_width(data_type).is_some() => Stored::of_fixed(field),
                word if (1..=words).contains(&word) => Stored::Number(word as i128),
                _ if field.iter().all(|&byte| byte == 0xff) => {
                    let len = u32::from_le_bytes(bytes_at(row.split_off(..4)?, 0));
                    Stored::Bytes(row.split_off(..len as usize)?)
                }
                code => Stored::Bytes(row.split_off(..code.saturating_sub(words))?),
            };
            cells.push(match stored {
                Stored::Bytes(codes) if !coding.symbols.is_empty() && !second_flag => {
                    let start = texts.len();
                    coding.spell(codes, texts)?;
                    Err(start..texts.len())
                }
                stored => Ok(LooseCell::Value(stored)),
            });
        }
        let spelled = |range| LooseCell::Value(Stored::Bytes(&texts[range]));
        codec.write_row(
            (key, rank),
            cells.into_iter().map(|cell| cell.unwrap_or_else(spelled)),
            out,
        );
        span.inspect(|&span| codec.place(out, span, place.into()));
        Some(())
    }
}

fn split_key(row: &[u8]) -> Option<(&[u8], &[u8])> {
    let (head, head_len) = leb128::read(row)?;
    row[head_len..].split_at_checked(head >> 1)
}

#[derive(Clone, Copy)]
struct File<'a> {
    bytes: &'a [u8],
    salt: u64,
}

impl<'a> File<'a> {
    fn damage(self, at: usize) -> Damage {
        Damage::at("a part", self.salt.wrapping_add(at.min(self.bytes.len() - 1) as u64))
    }

    /// The bytes of a range before its checksum.
    fn sealed(self, range: Range<usize>) -> Result<&'a [u8], Damage> {
        let seal = self.salt.wrapping_add(range.start as u64);
        match self.bytes.get(range.clone()).and_then(<[u8]>::split_last_chunk) {
            Some((bytes, &sum))
                if xxh3_64_with_seed(bytes, seal) as u32 == u32::from_le_bytes(sum) =>
            {
                Ok(bytes)
            }
            _ => Err(self.damage(range.start)),
        }
    }

    /// Where the entries of a home bucket's chain lie.
    fn extents(self, info: &PartitionInfo, home: u64) -> Result<Vec<Range<usize>>, Damage> {
        let (mut extents, mut number, mut far_start) = (Vec::new(), home, None);
        let padding = &self.bytes[info.entry_bytes as usize..info.index_start() as usize];
        if home == 0 && padding.iter().any(|&byte| byte != 0) {
            return Err(self.damage(info.entry_bytes as usize));
        }
        loop {
            let at = (info.index_start() + number * BUCKET_BYTES as u64) as usize;
            let bucket = self.sealed(at..at + BUCKET_BYTES)?;
            let base = u64::from_le_bytes(bytes_at(bucket, 16)) as usize % (1 << 48);
            extents.extend(far_start.take().map(|start| start..base));
            let mut start = base;
            for slot in (0..16).take_while(|&slot| bucket[slot] != 0) {
                match u16::from_le_bytes(bytes_at(bucket, 24 + 2 * slot)) {
                    u16::MAX => far_start = Some(start),
                    end => {
                        extents.push(std::mem::replace(&mut start, base + usize::from(end))..start)
                    }
                }
            }
            match u64::from(u32::from_le_bytes(bytes_at(bucket, 56))) {
                0 => return Ok(extents),
                next if info.home_buckets + next - 1 > number => {
                    number = info.home_buckets + next - 1
                }
                _ => return Err(self.damage(at)),
            }
        }
    }
}

/// All that a partition has for one key.
#[derive(Clone)]
struct Entry<'a> {
    file: File<'a>,
    /// Of its rows.
    extent: Range<usize>,
    hash: u64,
    key: &'a [u8],
}

impl<'a> Entry<'a> {
    fn new(file: File<'a>, mut extent: Range<usize>, shape: Shape) -> Result<Self, Damage> {
        if shape == Shape::Ordered {
            let count_at = extent.end.saturating_sub(12);
            let count =
                u64::from_le_bytes(bytes_at(file.sealed(count_at..extent.end)?, 0)) as usize;
            extent.end = count_at.saturating_sub(count.saturating_mul(INTERVAL_BYTES));
            for at in (extent.end..count_at).step_by(INTERVAL_BYTES) {
                file.sealed(at..at + INTERVAL_BYTES)?;
            }
        }
        let entry = Self { file, extent, hash: 0, key: &[] };
        let key = entry.rows(shape).next().transpose()?.and_then(split_key);
        let (key, _) = key.ok_or_else(|| file.damage(entry.extent.start))?;
        Ok(Self { hash: hash_key(key), key, ..entry })
    }

    fn order(&self) -> (u64, &'a [u8]) {
        (self.hash, self.key)
    }

    fn rows(&self, shape: Shape) -> impl Iterator<Item = Result<&'a [u8], Damage>> + use<'a> {
        let (file, mut rest) = (self.file, self.extent.clone());
        std::iter::from_fn(move || {
            let start = Some(rest.start).filter(|_| !rest.is_empty())?;
            let (skipped, len) = match shape {
                Shape::Single => (0, rest.len()),
                _ => (4, 8 + u32::from_le_bytes(bytes_at(file.bytes, start)) as usize),
            };
            rest.start += len;
            let row = file.sealed(start..rest.start).map(|bytes| &bytes[skipped..]);
            Some(row.and_then(|row| if row.is_empty() { Err(file.damage(start)) } else { Ok(row) }))
        })
    }
}

/// A layer's entries for a range of hashes, in order.
fn entries<'a>(
    layer: &'a Layer,
    files: &'a [&'a [u8]],
    shape: Shape,
    hashes: RangeInclusive<u64>,
) -> impl Iterator<Item = Result<Entry<'a>, Damage>> {
    let (bits, (first, last)) = (layer.partitions.len().ilog2(), hashes.clone().into_inner());
    let buckets = (partition_of(first, bits)..=partition_of(last, bits)).flat_map(move |number| {
        let (info, own) = (&layer.partitions[number], hash_range(number, bits));
        let home = |hash: u64| crate::line_of(hash, bits, info.home_buckets as usize) as u64;
        let homes = home(first.max(*own.start()))..=home(last.min(*own.end()));
        homes.map(move |home| (File { bytes: files[number], salt: info.salt }, info, home))
    });
    let entries = buckets.flat_map(move |(file, info, home)| match file.extents(info, home) {
        Ok(extents) => extents.into_iter().map(|extent| Entry::new(file, extent, shape)).collect(),
        Err(damage) => vec![Err(damage)],
    });
    entries.filter(move |entry| entry.as_ref().map_or(true, |entry| hashes.contains(&entry.hash)))
}
