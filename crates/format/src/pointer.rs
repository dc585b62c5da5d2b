//! The pointer: the one small file that says which generations exist and which is current.

use xxhash_rust::xxh3::xxh3_64;

use crate::checksum::Damage;
use crate::manifest::{FORMAT_VERSION, OpenError};

/// The contents of a fileset's pointer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pointer {
    /// The generation that readers get.
    pub current: u64,
    /// Every generation that is kept, oldest first.
    pub kept: Vec<u64>,
}

fn checksum_line(body: &str) -> String {
    format!("checksum {:016x}\n", xxh3_64(body.as_bytes()))
}

impl Pointer {
    /// The pointer as text.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.to_bytes_with("")
    }

    /// The same, with more lines, which [`Self::from_bytes`] passes over.
    pub fn to_bytes_with(&self, lines: &str) -> Vec<u8> {
        let kept: String = self.kept.iter().map(|generation| format!(" {generation}")).collect();
        let body =
            format!("fileset {FORMAT_VERSION}\ncurrent {}\nkept{kept}\n{lines}", self.current);
        [body.as_bytes(), checksum_line(&body).as_bytes()].concat()
    }

    /// Reads and checks a pointer.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, OpenError> {
        let damage = || OpenError::Damage(Damage::of("the pointer"));
        let text = str::from_utf8(bytes).map_err(|_| damage())?;
        let (body, last_line) = text.split_at(text.rfind("checksum ").ok_or_else(damage)?);
        if last_line != checksum_line(body) {
            return Err(damage());
        }
        let numbers = |name: &str| -> Option<Vec<u64>> {
            let line = body.lines().find_map(|line| line.strip_prefix(name))?;
            line.split_whitespace().map(|number| number.parse().ok()).collect()
        };
        match (numbers("fileset").as_deref(), numbers("current").as_deref(), numbers("kept")) {
            (Some(&[version]), ..) if !(1..=u64::from(FORMAT_VERSION)).contains(&version) => {
                Err(OpenError::Version(version))
            }
            (Some([_]), Some(&[current]), Some(kept)) if kept.contains(&current) => {
                Ok(Self { current, kept })
            }
            _ => Err(damage()),
        }
    }
}
