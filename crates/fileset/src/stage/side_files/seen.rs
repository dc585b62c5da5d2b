//! The keys that `--save-fetched` has saved, in memory that does not grow with them.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use tempfile::SpooledTempFile;

const DIGEST_BYTES: usize = 16;
const BUCKET_BYTES: usize = 64 * DIGEST_BYTES;
/// Beyond this the table moves to a nameless file.
const MEMORY_BYTES: usize = 1 << 20;

type Bucket = [[u8; DIGEST_BYTES]; BUCKET_BYTES / DIGEST_BYTES];

/// A hash table of digests that are too long ever to collide. A digest's first bits choose its
/// bucket, so the table doubles in one pass, whenever a bucket is full.
pub(super) struct Seen {
    hashers: [RandomState; 2],
    table: SpooledTempFile,
    bits: u32,
    folder: PathBuf,
}

impl Seen {
    pub(super) fn new(folder: PathBuf) -> io::Result<Self> {
        let mut table = SpooledTempFile::new_in(MEMORY_BYTES, &folder);
        table.write_all(&[0; BUCKET_BYTES])?;
        Ok(Self { hashers: Default::default(), table, bits: 0, folder })
    }

    /// For each key, whether it was unknown before this call.
    pub(super) fn add(&mut self, keys: &[Option<Vec<u8>>]) -> io::Result<Vec<bool>> {
        let digest = |key: &Vec<u8>| {
            let [high, low] = self.hashers.each_ref().map(|hasher| hasher.hash_one(key));
            // A free place is all zeros.
            u128::from(high) << 64 | u128::from(low) | 1
        };
        let digests =
            keys.iter().enumerate().filter_map(|(row, it)| Some((digest(it.as_ref()?), row)));
        let (mut digests, mut is_new) = (Vec::from_iter(digests), vec![false; keys.len()]);
        digests.sort_unstable();
        for rows in digests.chunk_by(|(one, _), (other, _)| one == other) {
            let was_unknown = self.insert(rows[0].0)?;
            rows.iter().for_each(|&(_, row)| is_new[row] = was_unknown);
        }
        Ok(is_new)
    }

    fn insert(&mut self, digest: u128) -> io::Result<bool> {
        let (bytes, mut bucket) = (digest.to_be_bytes(), Self::EMPTY);
        loop {
            let start = (digest >> 1 >> (127 - self.bits)) as u64 * BUCKET_BYTES as u64;
            self.table.seek(SeekFrom::Start(start))?;
            self.table.read_exact(bucket.as_flattened_mut())?;
            match bucket.iter().position(|it| *it == bytes || *it == [0; DIGEST_BYTES]) {
                Some(at) if bucket[at] == bytes => return Ok(false),
                Some(at) => {
                    self.table.seek(SeekFrom::Start(start + (at * DIGEST_BYTES) as u64))?;
                    return self.table.write_all(&bytes).map(|()| true);
                }
                None => self.double()?,
            }
        }
    }

    const EMPTY: Bucket = [[0; DIGEST_BYTES]; BUCKET_BYTES / DIGEST_BYTES];

    fn double(&mut self) -> io::Result<()> {
        let mut doubled = SpooledTempFile::new_in(MEMORY_BYTES, &self.folder);
        self.table.rewind()?;
        for _ in 0..1u64 << self.bits {
            let (mut bucket, mut halves, mut counts) = (Self::EMPTY, [Self::EMPTY; 2], [0; 2]);
            self.table.read_exact(bucket.as_flattened_mut())?;
            for digest in bucket.into_iter().take_while(|it| *it != [0; DIGEST_BYTES]) {
                let half = (u128::from_be_bytes(digest) << self.bits >> 127) as usize;
                halves[half][counts[half]] = digest;
                counts[half] += 1;
            }
            doubled.write_all(halves.as_flattened().as_flattened())?;
        }
        (self.table, self.bits) = (doubled, self.bits + 1);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_new_once_and_many_keys_leave_the_memory() {
        let mut seen = Seen::new(std::env::temp_dir()).unwrap();
        let keys = |range: std::ops::Range<u32>| -> Vec<_> {
            range.map(|it| Some(it.to_le_bytes().to_vec())).collect()
        };
        let first = [Some(vec![]), None, Some(vec![])];
        assert_eq!(seen.add(&first).unwrap(), [true, false, true]);
        assert!(seen.add(&keys(0..70_000)).unwrap().iter().all(|&is_new| is_new));
        assert!(seen.table.is_rolled());
        let again = seen.add(&keys(0..70_010)).unwrap();
        assert!(again.iter().enumerate().all(|(at, &is_new)| is_new == (at >= 70_000)));
        assert_eq!(seen.add(&first).unwrap(), [false; 3]);
    }
}
