//! Documents as rows.

use std::collections::BTreeSet;

use bson::spec::BinarySubtype;
use bson::{Bson, RawBsonRef, RawDocument, UuidRepresentation};
use fileset_values::{Scalar, display_uuid};
use hashbrown::HashMap;

use super::records::RECORD_ID;
use crate::database::column::{Kind, SourceColumn, Survey};
use crate::database::driver::Failure;
use crate::database::rows::{Rows, moment};
use crate::database::scan::OBJECT_IDS;

pub(super) fn unseen_column(name: &str) -> SourceColumn {
    SourceColumn { loose: true, ..SourceColumn::new(name, Kind::Text, "") }
}

/// A value, and the kind of a column of such values. `text` holds it if it has to be written out.
fn scalar<'a>(
    value: RawBsonRef<'a>,
    legacy: Option<UuidRepresentation>,
    text: &'a mut String,
) -> Result<(Scalar<'a>, Kind), Failure> {
    let (written, kind) = match value {
        RawBsonRef::Null | RawBsonRef::Undefined => return Ok((Scalar::Null, Kind::Text)),
        RawBsonRef::Boolean(flag) => return Ok((Scalar::Bool(flag), Kind::Bool)),
        RawBsonRef::Int32(whole) => return Ok((Scalar::Int(whole.into()), Kind::Int64)),
        RawBsonRef::Int64(whole) => return Ok((Scalar::Int(whole.into()), Kind::Int64)),
        RawBsonRef::Double(float) => return Ok((Scalar::Float64(float), Kind::Float64)),
        RawBsonRef::String(text) => return Ok((Scalar::Text(text), Kind::Text)),
        RawBsonRef::DateTime(time)
            if let Some(micros) = time.timestamp_millis().checked_mul(1000) =>
        {
            return Ok((Scalar::Timestamp(moment(micros, true)), Kind::Timestamp { zoned: true }));
        }
        RawBsonRef::Binary(binary) => match (binary.subtype, binary.bytes.try_into()) {
            (BinarySubtype::Uuid, Ok(bytes)) => (display_uuid(bytes).to_string(), Kind::Uuid),
            (BinarySubtype::UuidOld, Ok(_)) if let Some(legacy) = legacy => {
                let uuid = binary.to_binary().to_uuid_with_representation(legacy);
                (uuid.map_err(Failure::lasting)?.to_string(), Kind::Uuid)
            }
            _ => return Ok((Scalar::Bytes(binary.bytes), Kind::Bytes)),
        },
        RawBsonRef::ObjectId(id) => (id.to_hex(), Kind::Text),
        RawBsonRef::Decimal128(number) => (number.to_string(), Kind::Numeric),
        other => {
            let json = Bson::try_from(other).map_err(Failure::lasting)?.into_relaxed_extjson();
            (json.to_string(), Kind::Text)
        }
    };
    *text = written;
    Ok((Scalar::Text(text), kind))
}

/// What has been seen of one field.
#[derive(Default)]
struct Seen {
    survey: Survey,
    has_object_ids: bool,
    has_others: bool,
    binary_subtypes: BTreeSet<u8>,
}

/// Finds the columns of some documents.
pub(super) struct Sample {
    columns: Vec<(SourceColumn, Seen)>,
    positions: HashMap<String, usize>,
    takes_new_fields: bool,
    legacy_uuids: Option<UuidRepresentation>,
}

impl Sample {
    pub(super) fn new(
        known: &[SourceColumn],
        takes_new_fields: bool,
        legacy_uuids: Option<UuidRepresentation>,
    ) -> Self {
        Self {
            columns: known.iter().map(|column| (column.clone(), Seen::default())).collect(),
            positions: known.iter().map(|column| column.name.clone()).zip(0..).collect(),
            takes_new_fields,
            legacy_uuids,
        }
    }

    pub(super) fn see(&mut self, document: &RawDocument) -> Result<(), Failure> {
        let mut text = String::new();
        for field in document {
            let (name, value) = field.map_err(Failure::lasting)?;
            let position = match self.positions.get(name.as_str()) {
                Some(&position) => position,
                None if self.takes_new_fields => {
                    self.positions.insert(name.as_str().to_owned(), self.columns.len());
                    self.columns.push((unseen_column(name.as_str()), Seen::default()));
                    self.columns.len() - 1
                }
                None => continue,
            };
            let seen = &mut self.columns[position].1;
            seen.binary_subtypes.extend(value.as_binary().map(|it| u8::from(it.subtype)));
            seen.has_object_ids |= matches!(value, RawBsonRef::ObjectId(_));
            seen.has_others |= !matches!(value, RawBsonRef::ObjectId(_) | RawBsonRef::Null);
            let (value, kind) = scalar(value, self.legacy_uuids, &mut text)?;
            seen.survey.see(value, kind);
        }
        Ok(())
    }

    /// A column's `comparison` lists its subtypes of binary.
    pub(super) fn columns(self) -> Vec<SourceColumn> {
        let settle = |(column, seen): (SourceColumn, Seen)| {
            let are_ids = seen.has_object_ids && !seen.has_others;
            SourceColumn {
                kind: seen.survey.kind().unwrap_or(column.kind),
                native: if are_ids { OBJECT_IDS } else { "" }.to_owned(),
                // Else an ObjectId of digits alone would rank as a number.
                key_type: are_ids.then_some("text"),
                comparison: seen.binary_subtypes.iter().map(|it| format!("{it} ")).collect(),
                ..column
            }
        };
        self.columns.into_iter().map(settle).collect()
    }
}

/// Puts documents' fields in the order of some columns.
pub(super) struct Fields<'a> {
    positions: HashMap<&'a str, usize>,
    /// For each column, the position of the last one with its name.
    sources: Vec<usize>,
    legacy_uuids: Option<UuidRepresentation>,
}

impl<'a> Fields<'a> {
    pub(super) fn new(
        columns: &'a [SourceColumn],
        legacy_uuids: Option<UuidRepresentation>,
    ) -> Self {
        let names = columns.iter().map(|column| column.name.as_str());
        let positions: HashMap<_, _> = names.clone().zip(0..).collect();
        Self { sources: names.map(|name| positions[name]).collect(), positions, legacy_uuids }
    }

    /// Adds a document's values, with null for a missing field. `other` hears of the rest.
    pub(super) fn push(
        &self,
        rows: &mut Rows<'_>,
        document: &RawDocument,
        mut other: impl FnMut(&str),
    ) -> Result<(), Failure> {
        let mut values = vec![RawBsonRef::Null; self.sources.len()];
        for field in document {
            let (name, value) = field.map_err(Failure::lasting)?;
            match self.positions.get(name.as_str()) {
                Some(&position) => values[position] = value,
                None if name.as_str() == RECORD_ID => {}
                None => other(name.as_str()),
            }
        }
        let mut text = String::new();
        for (at, &source) in self.sources.iter().enumerate() {
            rows.push(at, scalar(values[source], self.legacy_uuids, &mut text)?.0)?;
        }
        Ok(())
    }
}
