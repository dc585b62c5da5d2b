//! What a fileset remembers of the table that it follows, and how the table may have changed since.

use std::path::Path;

use fileset_common::{BuildOptions, Error, quoted};
use fileset_fallback::feed::{ColumnShape, FeedError, TableShape};
use fileset_format::{Manifest, hash_key};
use fileset_lookup::derived::Lets;
use fileset_lookup::properties::Properties;
use fileset_lookup::rows::KeyPlan;
use fileset_store::Folder;
use fileset_values::NameIndex;
use serde::{Deserialize, Serialize};

use crate::build::stored_columns;
use crate::provenance::FOLLOWS;

/// What the options of a build need of the table.
pub(super) struct Needs {
    /// The columns that are read, unless all are.
    columns: Option<Vec<String>>,
    /// The columns that are stored, unless all are.
    stored: Option<Vec<String>>,
    /// Those that say which stored rows a change is of.
    naming: Vec<String>,
    /// Whether several rows can have the same of those.
    has_rivals: bool,
}

impl Needs {
    pub(super) fn of(recipe: &BuildOptions) -> Result<Self, Error> {
        let (keys, plan, lets) =
            (&recipe.keys, KeyPlan::new(&recipe.keys)?, Lets::parse(&recipe.lets)?);
        let policy = keys.on_duplicate.as_deref().unwrap_or("error").trim().to_ascii_lowercase();
        let is_ordered = keys.as_of.is_some()
            || !keys.range.is_empty()
            || keys.key.iter().any(|key| key.to_ascii_lowercase().contains(":cidr"));
        if !is_ordered && !["error", "all"].contains(&&*policy) {
            return Err(Error::usage(format!(
                "--on-duplicate {policy} drops rows that a later deletion would call for; follow a \
                 unique key, or keep every row with --on-duplicate all"
            )));
        }
        // A range is named by its start alone.
        let mut naming = plan.expected_columns();
        naming.truncate(plan.key_names().len() + 1);
        let stored = stored_columns(&plan, &lets, recipe);
        let columns = stored.as_ref().map(|stored| lets.inputs(stored));
        Ok(Self { columns, stored, naming: lets.inputs(&naming), has_rivals: policy != "error" })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Column {
    name: String,
    number: i16,
    #[serde(rename = "type")]
    sql_type: String,
    stamp: String,
    /// Whether the log must have its old value.
    identity: bool,
    /// How many labels its enum has, and their hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    labels: Option<(usize, u64)>,
}

impl Column {
    /// What must stay as it is.
    fn shape(&self) -> ColumnShape {
        ColumnShape {
            name: self.name.clone(),
            sql_type: self.sql_type.clone(),
            is_identity: self.identity,
            ..ColumnShape::default()
        }
    }
}

/// Tells whether any of an enum's first labels has been renamed.
fn digest(labels: &[String], count: usize) -> Option<(usize, u64)> {
    let first = labels.get(..count).filter(|it| !it.is_empty())?;
    Some((count, hash_key(first.join("\0").as_bytes())))
}

/// The property `follows`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) slot: String,
    pub(super) table: String,
    /// Where the fileset was when it was last followed.
    #[serde(default)]
    pub(super) folder: String,
    pub(super) system: String,
    pub(super) id: u32,
    membership: Option<u32>,
    storage: String,
    /// Whether the fileset has every column, so that it would lack a new one.
    pub(super) whole: bool,
    columns: Vec<Column>,
}

impl Record {
    pub(super) fn stored(manifest: &Manifest) -> Option<Self> {
        serde_json::from_str(manifest.properties.get(FOLLOWS)?).ok()
    }

    /// As [`Self::stored`], but `None` in a copy whose original still has the slot.
    pub(super) fn owned(manifest: Option<&Manifest>, folder: &str) -> Option<Self> {
        let own = Self::stored(manifest?)?;
        let original = || {
            let (original, this) = (Path::new(&own.folder), Path::new(folder));
            let is_same =
                original.canonicalize().is_ok_and(|it| this.canonicalize().ok() == Some(it));
            let original =
                Some(Folder::new(original)).filter(|_| own.folder != folder && !is_same)?;
            Self::stored(&original.manifest(original.pointer().ok()?.current).ok()?)
        };
        let is_copy = original().is_some_and(|it| it.slot == own.slot);
        (!is_copy).then_some(own)
    }

    pub(super) fn properties(&self) -> Properties {
        [(FOLLOWS.to_owned(), serde_json::json!(self).to_string())].into()
    }

    /// Fails, with what to do, unless the log says enough to keep such a fileset equal to the table.
    pub(super) fn new(
        (slot, folder, system): (&str, &str, String),
        table: &TableShape,
        needs: &Needs,
    ) -> Result<Self, String> {
        let names = NameIndex::new(table.columns.iter().map(|it| it.name.clone()));
        let places = |wanted: &[String]| {
            wanted
                .iter()
                .map(|name| names.find(name).map_err(|it| it.to_string()))
                .collect::<Result<Vec<_>, _>>()
        };
        let all = || Ok((0..table.columns.len()).collect());
        let (read, mut naming) =
            (needs.columns.as_deref().map_or_else(all, places)?, places(&needs.naming)?);
        let full = format!("run ALTER TABLE {} REPLICA IDENTITY FULL", table.name);
        if let Some(&at) = naming.iter().find(|&&at| !table.columns[at].is_identity) {
            return Err(format!(
                "the log does not give the old {} of a row that is changed or deleted; key the fileset by \
                 the primary key, or {full}",
                quoted(&table.columns[at].name)
            ));
        }
        if needs.has_rivals {
            let identity = |at: &usize| table.columns[*at].is_identity;
            let is_stored = |at: &usize| {
                needs
                    .stored
                    .as_ref()
                    .is_none_or(|all| all.iter().any(|it| names.get(it) == Some(*at)))
            };
            let is_full = (0..table.columns.len()).all(|at| identity(&at));
            let lacking = (0..table.columns.len()).filter(identity).find(|at| !is_stored(at));
            if let Some(at) = lacking.filter(|_| !is_full) {
                return Err(format!(
                    "only {} tells the rows of one key apart; add it to --select, or {full}",
                    quoted(&table.columns[at].name)
                ));
            }
            naming.extend(read.iter().copied().filter(identity));
        }
        let mut columns = Vec::new();
        for (at, column) in table.columns.iter().enumerate().filter(|(at, _)| read.contains(at)) {
            let ColumnShape { name, number, sql_type, stamp, labels, is_generated, .. } =
                column.clone();
            if is_generated {
                return Err(format!(
                    "the log leaves out the generated column {}; leave it out with --select, and compute \
                     it with --let",
                    quoted(&name)
                ));
            }
            let (identity, labels) = (naming.contains(&at), digest(&labels, labels.len()));
            columns.push(Column { name, number, sql_type, stamp, identity, labels });
        }
        Ok(Self {
            slot: slot.into(),
            table: table.name.clone(),
            folder: folder.into(),
            system,
            id: table.id,
            membership: table.membership,
            storage: table.storage.clone(),
            whole: needs.columns.is_none(),
            columns,
        })
    }

    /// The columns to read from the log.
    pub(super) fn shapes(&self) -> Vec<ColumnShape> {
        self.columns.iter().map(Column::shape).collect()
    }

    /// Takes note of the table as it is now. Returns false if its rows may have changed with no word in
    /// the log, and fails if it can no longer be followed.
    pub(super) fn keep_up(&mut self, table: &TableShape) -> Result<bool, FeedError> {
        if let Some(obstacle) = &table.obstacle {
            return Err(FeedError::Changed(obstacle.clone()));
        }
        let (mut is_altered, mut is_relabelled) = (false, false);
        for own in &mut self.columns {
            let now =
                table.columns.iter().find(|it| (&it.name, it.number) == (&own.name, own.number));
            let now = own.shape().check(now)?;
            is_altered |= std::mem::replace(&mut own.stamp, now.stamp.clone()) != now.stamp;
            is_relabelled |= own.labels.is_some_and(|it| digest(&now.labels, it.0) != Some(it));
            own.labels = digest(&now.labels, now.labels.len());
        }
        if let Some(new) = table.columns.get(self.columns.len()).filter(|_| self.whole) {
            return Err(new.as_new());
        } else if table.is_suspended {
            return Ok(false);
        } else if table.membership != self.membership {
            let slot = &self.slot;
            return Err(FeedError::Lost(format!(
                "the publication {slot} has been dropped or altered"
            )));
        }
        // New files alone are a VACUUM FULL, or a truncation, which is logged unless it is a partition's.
        let is_rewritten =
            std::mem::replace(&mut self.storage, table.storage.clone()) != table.storage;
        self.table.clone_from(&table.name);
        Ok(!(is_relabelled || is_rewritten && (is_altered || table.is_partitioned)))
    }
}
