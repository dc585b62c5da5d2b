//! What to ask MongoDB for.

use std::collections::BTreeSet;

use bson::oid::ObjectId;
use bson::spec::BinarySubtype;
use bson::{Binary, Bson, DateTime, Document, Regex, Uuid, UuidRepresentation, doc};
use mongodb::options::{Collation, CollationStrength, FindOptions, Hint};

use crate::database::candidates::{Candidates, Param};
use crate::database::column::SourceColumn;
use crate::database::driver::{Extent, Folding, Part, SAMPLE_ROWS, Scan, Select};

/// Well within what the server compiles.
const PATTERN_BYTES: usize = 4096;

/// Whether a filter would take `name` for that field, rather than for a path or an operator.
pub(super) fn is_addressable(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('$') && !name.contains(['.', '\0'])
}

pub(super) fn for_keys(
    select: &Select,
    keys: &Candidates,
    legacy: Option<UuidRepresentation>,
) -> (Document, FindOptions) {
    let mut options = FindOptions::default();
    // Where all the known fields are wanted, whole documents show whether there are more.
    if select.columns.len() < select.table.columns.len() {
        options.projection = projection(&select.columns);
    }
    if select.parts.iter().any(|part| part.nocase && part.folding != Folding::None) {
        let collation = Collation::builder().locale("en").strength(CollationStrength::Secondary);
        options.collation = Some(collation.build());
    }

    let field = |at: usize, keys_of_part: std::ops::Range<usize>| {
        let params: Vec<_> = keys_of_part.flat_map(|key| keys.of(key, at)).collect();
        (select.parts[at].column.name.clone(), condition(&select.parts[at], &params, legacy).into())
    };
    let filter = match select.parts.len() {
        1 => Document::from_iter([field(0, 0..keys.len())]),
        parts => {
            let branch = |key| (0..parts).map(|at| field(at, key..key + 1)).collect();
            doc! { "$or": (0..keys.len()).map(branch).collect::<Vec<Document>>() }
        }
    };
    (filter, options)
}

fn condition(part: &Part, params: &[&Param], legacy: Option<UuidRepresentation>) -> Document {
    let mut values = Vec::new();
    params.iter().for_each(|param| add_values(param, &part.column, legacy, &mut values));
    if part.nocase && part.folding == Folding::None {
        values.extend(caseless_patterns(params));
    }
    match values.iter().any(|value| matches!(value, Bson::Array(_))) {
        true => doc! { "$in": values },
        // An array would match through any of its elements.
        false => doc! { "$in": values, "$not": { "$type": "array" } },
    }
}

/// Patterns that match the texts, whatever their case, and nothing else.
fn caseless_patterns(params: &[&Param]) -> impl Iterator<Item = Bson> {
    let mut patterns: Vec<String> = Vec::new();
    for param in params {
        let Param::Text(text) = param else { continue };
        let escape = |it: char| match it.is_ascii() && !it.is_ascii_alphanumeric() {
            true => format!("\\x{:02x}", u32::from(it)),
            false => it.to_string(),
        };
        let escaped: String = text.chars().map(escape).collect();
        match patterns.last_mut() {
            Some(last) if last.len() + escaped.len() < PATTERN_BYTES => {
                *last += &format!("|{escaped}")
            }
            _ => patterns.push(escaped),
        }
    }
    patterns.into_iter().filter_map(|choices| {
        let pattern = format!("^(?:{choices})\\z").try_into().ok()?;
        Some(Regex { pattern, options: "i".try_into().ok()? }.into())
    })
}

/// The first documents in the order of storage, or with -1 the last.
pub(super) fn from_one_end(direction: i32, count: usize) -> FindOptions {
    let hint = Hint::Keys(doc! { "$natural": direction });
    FindOptions::builder().limit(count as i64).hint(hint).build()
}

pub(super) fn for_scan(scan: &Scan) -> (Document, FindOptions) {
    let mut options = match scan.extent {
        Extent::First => from_one_end(1, SAMPLE_ROWS),
        Extent::Last => from_one_end(-1, SAMPLE_ROWS),
        Extent::All | Extent::Since(..) => FindOptions::default(),
    };
    if !scan.all_columns {
        options.projection = projection(&scan.columns);
    }
    let mut filter = Document::new();
    if let Some((column, bound)) = scan.bound().filter(|(it, _)| is_addressable(&it.name)) {
        let mut values = Vec::new();
        add_values(bound, column, None, &mut values);
        // `$gte` would also drop every value of another type, unseen.
        let at_least = |value| (column.name.clone(), doc! { "$not": { "$lt": value } }.into());
        filter.extend(values.pop().map(at_least));
    }
    (filter, options)
}

fn projection(columns: &[SourceColumn]) -> Option<Document> {
    let mut fields = doc! { "_id": 0 };
    for column in columns {
        fields.insert(Some(&column.name).filter(|name| is_addressable(name))?, 1);
    }
    Some(fields)
}

/// Appends each value that is read as `param`.
fn add_values(
    param: &Param,
    column: &SourceColumn,
    legacy: Option<UuidRepresentation>,
    values: &mut Vec<Bson>,
) {
    let binary = |subtype, bytes: &[u8]| Bson::Binary(Binary { subtype, bytes: bytes.to_vec() });
    match param {
        Param::Bool(flag) => values.push(Bson::Boolean(*flag)),
        Param::Int(whole) => values.extend(i64::try_from(*whole).ok().map(Bson::Int64)),
        Param::Float(float) => values.push(Bson::Double(*float)),
        Param::Decimal(digits) => values.extend(digits.parse().ok().map(Bson::Decimal128)),
        Param::Date(days) => values.push(DateTime::from_millis(days * 86_400_000).into()),
        Param::Timestamp(micros) => {
            values
                .extend((micros % 1000 == 0).then(|| DateTime::from_millis(micros / 1000).into()));
        }
        Param::Uuid(bytes) => {
            let legacy = legacy.unwrap_or(UuidRepresentation::PythonLegacy);
            values.push(
                Binary::from_uuid_with_representation(Uuid::from_bytes(*bytes), legacy).into(),
            );
            values
                .extend([BinarySubtype::Uuid, BinarySubtype::Generic].map(|it| binary(it, bytes)));
        }
        Param::Bytes(bytes) => {
            let seen = column.comparison.split(' ').filter_map(|it| it.parse::<u8>().ok());
            let usual = [0].into_iter().chain((bytes.len() == 16).then_some(3));
            let subtypes: BTreeSet<_> = seen.chain(usual).collect();
            values.extend(subtypes.into_iter().map(|it| binary(it.into(), bytes)));
        }
        Param::Text(text) => {
            values.push(Bson::String(text.clone()));
            values.extend(written_as(text));
        }
    }
}

/// The ObjectId, document or array that is read as `text`. Never an operator or a pattern.
fn written_as(text: &str) -> Option<Bson> {
    if !text.starts_with(['{', '[']) {
        return Some(text)
            .filter(|text| text.len() == 24)?
            .parse::<ObjectId>()
            .ok()
            .map(Bson::ObjectId);
    }
    match Bson::try_from(serde_json::from_str::<serde_json::Value>(text).ok()?).ok()? {
        Bson::Document(fields) if fields.keys().any(|name| name.starts_with('$')) => None,
        Bson::RegularExpression(_) | Bson::Undefined | Bson::Null => None,
        // A name with a NUL in it cannot be sent.
        value => doc! { "value": &value }.to_vec().is_ok().then_some(value),
    }
}
