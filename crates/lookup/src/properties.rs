//! What lookups read of a manifest, beside its definition.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fileset_format::Manifest;

/// A manifest's properties.
pub type Properties = BTreeMap<String, String>;

/// The zone of the source's timestamps that had no offset.
pub const TIMEZONE: &str = "timezone";

/// The time, as a manifest holds it.
pub fn now_unix_millis() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// The time since the data was read from its source.
pub fn age(manifest: &Manifest) -> Duration {
    Duration::from_millis(now_unix_millis().saturating_sub(manifest.loaded_unix_millis))
}
