//! What a fileset is, for people and for scripts.

use std::time::{Duration, UNIX_EPOCH};

use fileset_change::provenance::{self, SourceState};
use fileset_common::Result;
use fileset_format::Manifest;
use fileset_lookup::properties::age;
use serde::Serialize;

use super::matching::MatchingOptions;
use crate::fileset::Fileset;

/// One column.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// Its name.
    pub name: String,
    /// Its Arrow type.
    #[serde(rename = "type")]
    pub data_type: String,
}

/// One generation that is kept.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct GenerationInfo {
    /// Its number.
    pub generation: u64,
    /// Whether readers get it.
    pub current: bool,
    /// Whether it is no longer kept, and stays only because a reader had it pinned at the last write.
    pub spared: bool,
    /// Its rows.
    pub rows: u64,
    /// When its data was read from the source, in RFC 3339.
    pub loaded_at: String,
    /// `build`, `update`, `mint`, `follow` or `compact`.
    pub made_by: String,
}

/// A description of a fileset. Options are spelled as `build` takes them.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// The version of the format.
    pub format_version: u32,
    /// The generation described.
    pub generation: u64,
    /// The columns.
    pub columns: Vec<ColumnInfo>,
    /// Each key column, with its type and rules.
    pub key: Vec<String>,
    /// The two columns of a range.
    pub range: Option<[String; 2]>,
    /// `exclusive` or `inclusive`.
    pub range_end: Option<&'static str>,
    /// The as-of column.
    pub as_of: Option<String>,
    /// The duplicate policy.
    pub on_duplicate: String,
    /// The rows.
    pub rows: u64,
    /// The distinct keys.
    pub keys: u64,
    /// The size of the generation's partitions.
    pub bytes: u64,
    /// The part of that which is index, and should fit in memory.
    pub index_bytes: u64,
    /// One for the build, and one for each update that is not yet merged.
    pub layers: usize,
    /// The partitions of all layers.
    pub partitions: usize,
    /// What it was built from, with no password.
    pub source: String,
    /// Whether that has changed since.
    pub source_state: SourceState,
    /// The PostgreSQL table that it follows.
    pub follows: Option<String>,
    /// The name of the replication slot and the publication for that.
    pub slot: Option<String>,
    /// How far a follower has got in its source's log.
    pub position: Option<String>,
    /// When its data was last read from a source, or known to be current, in RFC 3339.
    pub loaded_at: String,
    /// The time since then.
    pub age_seconds: u64,
    /// The generations that are kept, oldest first.
    pub generations: Vec<GenerationInfo>,
}

fn loaded_at(manifest: &Manifest) -> String {
    const LAST_MILLI_OF_9999: u64 = 253_402_300_799_999;
    let since = Duration::from_millis(manifest.loaded_unix_millis.min(LAST_MILLI_OF_9999));
    humantime::format_rfc3339_seconds(UNIX_EPOCH + since).to_string()
}

fn property(manifest: &Manifest, name: &str) -> String {
    manifest.properties.get(name).cloned().unwrap_or_default()
}

impl Fileset {
    /// Describes this generation, and lists those that are kept now.
    pub fn info(&self) -> Result<Info> {
        let (manifest, definition) = (self.view.manifest(), self.view.definition());
        let MatchingOptions { key, range, range_end, as_of, on_duplicate } =
            MatchingOptions::of(definition);
        let column = |field: &arrow_schema::FieldRef| ColumnInfo {
            name: field.name().clone(),
            data_type: field.data_type().to_string(),
        };
        let files = manifest.files();
        let follows: serde_json::Value =
            serde_json::from_str(&property(manifest, provenance::FOLLOWS)).unwrap_or_default();
        Ok(Info {
            format_version: manifest.version(),
            generation: manifest.generation,
            columns: definition.schema.fields().iter().map(column).collect(),
            key,
            range,
            range_end,
            as_of,
            on_duplicate,
            rows: manifest.rows,
            keys: manifest.keys,
            bytes: files.iter().flat_map(|(_, files)| files).map(|(_, bytes)| bytes).sum(),
            index_bytes: self
                .view
                .layers()
                .iter()
                .map(|open| open.layer.total(|info| info.index_bytes()))
                .sum(),
            layers: files.len(),
            partitions: files.iter().map(|(_, files)| files.len()).sum(),
            source: property(manifest, provenance::SOURCE),
            source_state: provenance::source_state(&manifest.properties),
            follows: follows["table"].as_str().map(String::from),
            slot: follows["slot"].as_str().map(String::from),
            position: manifest.properties.get(provenance::POSITION).cloned(),
            loaded_at: loaded_at(manifest),
            age_seconds: age(manifest).as_secs(),
            generations: self.generations()?,
        })
    }

    /// Leaves out one that cannot be read, which a writer may just have retired; `verify` tells.
    fn generations(&self) -> Result<Vec<GenerationInfo>> {
        let folder = self.view.snapshot().folder.hold()?;
        let pointer = folder.pointer()?;
        let describe = |manifest: Manifest| GenerationInfo {
            generation: manifest.generation,
            current: manifest.generation == pointer.current,
            spared: !pointer.kept.contains(&manifest.generation),
            rows: manifest.rows,
            loaded_at: loaded_at(&manifest),
            made_by: property(&manifest, provenance::MADE_BY),
        };
        // Reading a fileset takes no right to list its folder.
        let mut all = [folder.spared(&pointer).unwrap_or_default(), pointer.kept.clone()].concat();
        all.sort_unstable();
        Ok(all
            .into_iter()
            .flat_map(|generation| folder.manifest(generation))
            .map(describe)
            .collect())
    }
}
