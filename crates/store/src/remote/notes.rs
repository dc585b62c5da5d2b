//! What a pointer in a store says beyond its generations.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};

use base64::prelude::{BASE64_STANDARD, Engine};
use xxhash_rust::xxh3::xxh3_64;

/// The state of the fileset at one time. What it did not need then, no reader has opened since.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Mark {
    pub(super) unix_seconds: u64,
    /// Files of later generations were not yet accounted for.
    pub(super) up_to: u64,
    pub(super) kept: Vec<u64>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Notes {
    /// Of each kept generation's manifest.
    pub(super) digests: BTreeMap<u64, u64>,
    /// The current generation's manifest, which saves a new reader a round trip.
    pub(super) copy: Option<Vec<u8>>,
    pub(super) mark: Option<Mark>,
}

pub(super) fn random() -> u64 {
    // A forked child would otherwise repeat its parent's numbers.
    RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now()))
}

impl Notes {
    /// Lines that cannot be read are passed over. The pointer's checksum is for others to check.
    pub(super) fn read(pointer: &[u8]) -> Self {
        let mut notes = Self::default();
        for line in String::from_utf8_lossy(pointer).lines() {
            let (name, rest) = line.split_once(' ').unwrap_or_default();
            let numbers: Result<Vec<u64>, _> = rest.split(' ').map(str::parse).collect();
            match (name, numbers.as_deref()) {
                ("manifest", Ok(&[generation, digest])) => {
                    notes.digests.insert(generation, digest);
                }
                ("mark", Ok(&[unix_seconds, up_to, ref kept @ ..])) => {
                    notes.mark = Some(Mark { unix_seconds, up_to, kept: kept.to_vec() });
                }
                ("copy", _) => notes.copy = BASE64_STANDARD.decode(rest).ok(),
                _ => {}
            }
        }
        notes
    }

    /// Takes the manifest of the generation that is becoming current.
    pub(super) fn set_current(&mut self, generation: u64, manifest: &[u8]) {
        /// Every reload fetches the pointer, so it must stay small.
        const MOST_COPIED_BYTES: usize = 48 << 10;
        self.digests.insert(generation, xxh3_64(manifest));
        self.copy = (manifest.len() <= MOST_COPIED_BYTES).then(|| manifest.to_vec());
    }

    /// No two calls give the same text, so a pointer never returns to a version that it had.
    pub(super) fn to_lines(&self) -> String {
        let mut lines = format!("write {}\n", random());
        for (generation, digest) in &self.digests {
            let _ = writeln!(lines, "manifest {generation} {digest}");
        }
        if let Some(Mark { unix_seconds, up_to, kept }) = &self.mark {
            let kept: String = kept.iter().map(|generation| format!(" {generation}")).collect();
            let _ = writeln!(lines, "mark {unix_seconds} {up_to}{kept}");
        }
        if let Some(manifest) = &self.copy {
            let _ = writeln!(lines, "copy {}", BASE64_STANDARD.encode(manifest));
        }
        lines
    }
}
