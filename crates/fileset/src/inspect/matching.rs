//! How a fileset matches, spelled as `build` takes it.

use fileset_format::{Definition, Matching, OnDuplicate};

#[derive(PartialEq)]
pub(super) struct MatchingOptions {
    pub(super) key: Vec<String>,
    pub(super) range: Option<[String; 2]>,
    pub(super) range_end: Option<&'static str>,
    pub(super) as_of: Option<String>,
    pub(super) on_duplicate: String,
}

impl MatchingOptions {
    pub(super) fn of(definition: &Definition) -> Self {
        let name = |column: usize| definition.schema.field(column).name().clone();
        let (range, range_end, as_of) = match &definition.matching {
            Matching::Key => (None, None, None),
            Matching::Range { from, to, inclusive } => {
                let end = if *inclusive { "inclusive" } else { "exclusive" };
                (Some([from.part.to_string(), name(*to)]), Some(end), None)
            }
            Matching::AsOf(column) => (None, None, Some(column.part.to_string())),
        };
        let on_duplicate = match definition.on_duplicate {
            OnDuplicate::Error => "error".into(),
            OnDuplicate::First => "first".into(),
            OnDuplicate::Last => "last".into(),
            OnDuplicate::All => "all".into(),
            OnDuplicate::Best { greatest, column, key_type } => {
                let key_type = key_type.map(|key_type| format!(":{key_type}")).unwrap_or_default();
                format!("{}:{}{key_type}", if greatest { "max" } else { "min" }, name(column))
            }
        };
        let key = definition.key.iter().map(|column| column.part.to_string()).collect();
        Self { key, range, range_end, as_of, on_duplicate }
    }
}
