//! The columns that are read from events, and the rows that have been read so far.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field};
use fileset_common::{FollowOptions, Result, quoted};
use fileset_format::OnDuplicate;
use fileset_lookup::View;
use fileset_lookup::derived::Lets;
use fileset_values::{Cells, Kind, Scalar, Spelling, find_name};
use serde_json::value::RawValue;

use super::encoding::{Encoding, Schema};
use super::envelope::{Object, key_fields, object, unquoted};
use super::value::{Target, Value, is_placeholder};
use crate::columns::{all_columns, deleting_columns, names};
use crate::scan::scan_columns;

/// What PostgreSQL's connector puts in place of an old value that it lacks, if the column has no default.
fn is_stand_in(value: &RawValue) -> bool {
    ["null", "0", "0.0", "false", "\"\"", "\"AA==\"", "\"1970-01-01T00:00:00Z\""]
        .contains(&value.get())
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Naming,
    Version,
    Other,
}

struct Column {
    name: String,
    target: Target,
    role: Role,
}

/// A row of an event.
#[derive(Clone, Copy)]
pub(super) struct Image<'a> {
    pub(super) fields: &'a Object<'a>,
    pub(super) schema: Option<&'a Schema>,
    /// Whether it is MongoDB's, which may lack any field.
    pub(super) is_document: bool,
}

pub(super) struct Columns(Vec<Column>);

/// What every stored value of a column of text is, so that an encoded one shows among them.
fn apparent_kind(sample: &ArrayRef, built: &Spelling) -> Kind {
    let (cells, plain) = (Cells::new(sample), built.timezone_only());
    let values: Vec<_> = (0..sample.len()).filter_map(|row| cells.get(row).present()).collect();
    // The build's rows are in its spelling, and those of earlier events in the plain one.
    let all = |reads: fn(&Spelling, Scalar<'_>) -> bool| {
        values.iter().all(|&it| reads(built, it) || reads(&plain, it))
    };
    let is_dated = all(|spelling, it| spelling.moment(it).is_ok());
    let is_day = |it: &Scalar<'_>| !it.to_string().contains(':');
    match () {
        () if values.is_empty() => Kind::Text,
        () if all(|spelling, it| spelling.number(it).is_ok())
            && !(is_dated && built.has_date_format()) =>
        {
            Kind::Decimal
        }
        () if is_dated && values.iter().all(is_day) => Kind::Date,
        () if is_dated => Kind::Timestamp,
        () if all(|spelling, it| spelling.time(it).is_ok()) => Kind::Time,
        () => Kind::Text,
    }
}

impl<'a> Image<'a> {
    /// A name with dots may be that of a field inside another.
    fn find(&self, name: &str) -> Option<(&'a RawValue, Option<&'a Schema>)> {
        let own = |fields: &Object<'a>, schema: Option<&'a Schema>, name: &str| {
            let (name, value) = fields.get_key_value(name).or_else(|| {
                fields.iter().nth(find_name(&fields.keys().collect::<Vec<_>>(), name).ok()?)
            })?;
            Some((*value, schema.and_then(|it| it.member(name))))
        };
        own(self.fields, self.schema, name).or_else(|| {
            let mut path = name.split('.');
            let outer = own(self.fields, self.schema, path.next()?)?;
            path.try_fold(outer, |(value, schema), name| match object(value.get()) {
                Some(fields) => own(&fields, schema, name),
                None => Some((value, None)).filter(|_| value.get() == "null"),
            })
        })
    }
}

impl Columns {
    pub(super) fn of(view: &View, options: &FollowOptions, spelling: &Spelling) -> Result<Self> {
        let (lets, definition) = (Lets::stored(&view.manifest().properties)?, view.definition());
        let inputs = |columns: &[usize]| lets.inputs(&names(view, columns));
        let (all, deleting) = (all_columns(view), deleting_columns(definition));
        let is_versioned = matches!(definition.on_duplicate, OnDuplicate::Best { .. });
        let (naming, version) = deleting.split_at(deleting.len() - usize::from(is_versioned));
        let (read, naming, version) = (inputs(&all), inputs(naming), inputs(version));
        let encodings = Encoding::given(&options.encoded, &read)?;
        let sample =
            scan_columns(view, all, &options.resources, 64 << 10, Ok)?.next().transpose()?;
        let column = |(name, encoding): (String, _)| {
            let stored = view.column(&name).ok().filter(|_| !lets.names().any(|it| *it == name));
            let text = Field::new(&name, DataType::Utf8, true);
            let mut target =
                Target::of(stored.map_or(&text, |at| definition.schema.field(at)), encoding);
            if let Some((at, sample)) =
                stored.zip(sample.as_ref()).filter(|_| target.meaning == Kind::Text)
            {
                target.meaning = apparent_kind(sample.column(at), spelling);
            }
            let role = match () {
                () if naming.contains(&name) => Role::Naming,
                () if version.contains(&name) => Role::Version,
                () => Role::Other,
            };
            Column { name, target, role }
        };
        Ok(Self(read.into_iter().zip(encodings).map(column).collect()))
    }

    /// What a person should know of rows like this one.
    pub(super) fn notes(&self, image: Image<'_>) -> Vec<String> {
        let outer = |name: &str| name.split('.').next().unwrap_or_default().trim().to_lowercase();
        let note = |field: &String| {
            let name = quoted(field);
            if !self.0.iter().any(|column| outer(&column.name) == outer(field)) {
                return Some(format!("left out the column {name}, which the fileset lacks"));
            }
            image.schema?.member(field)?.may_hide_nulls().then(|| {
                format!(
                    "a null in the column {name} arrives as its default, unless the connector has \
                     value.converter.replace.null.with.default=false"
                )
            })
        };
        image.fields.keys().filter_map(note).collect()
    }

    fn value(
        column: &Column,
        image: Image<'_>,
        found: (&RawValue, Option<&Schema>),
    ) -> Result<Value, String> {
        let value = column.target.read(found.0, found.1, image.is_document);
        let name = &column.name;
        value.map_err(|why| {
            format!(
                "column {}: {}",
                quoted(name),
                why.replacen("--encoded COL", &format!("--encoded {name}"), 1)
            )
        })
    }

    /// A row as it is now, and the columns that it says are as they were.
    pub(super) fn new_row(&self, image: Image<'_>) -> Result<(Vec<Value>, Vec<usize>), String> {
        let (mut values, mut lacking) = (Vec::with_capacity(self.0.len()), Vec::new());
        for (at, column) in self.0.iter().enumerate() {
            values.push(match image.find(&column.name) {
                Some((value, _)) if is_placeholder(value) => {
                    lacking.push(at);
                    Value::Null
                }
                Some(found) => Self::value(column, image, found)?,
                None if image.is_document => Value::Null,
                None => {
                    return Err(format!(
                        "the row lacks the column {}; if the table has changed, build the fileset anew",
                        quoted(&column.name)
                    ));
                }
            });
        }
        Ok((values, lacking))
    }

    /// Whether the key in an old row of PostgreSQL's may only stand in for one that is not logged. A
    /// true value outside the message's `key` shows that the whole row is.
    pub(super) fn may_lack_key(&self, image: Image<'_>, key: Option<&str>) -> bool {
        let mut naming = self.0.iter().filter(|column| column.role == Role::Naming);
        if !naming.all(|it| image.find(&it.name).is_some_and(|(value, _)| is_stand_in(value))) {
            return false;
        }
        let mut real = image.fields.iter().filter(|(_, value)| !is_stand_in(value));
        match key.and_then(key_fields) {
            Some((key, _)) => real.all(|(name, _)| key.contains_key(name)),
            None => real.next().is_some(),
        }
    }

    /// The row that a Kafka message's key names. MongoDB's has the document's `_id`, as JSON, in `id`.
    pub(super) fn row_of_key(&self, key: &str) -> Result<Option<Vec<Value>>, String> {
        let Some((fields, schema)) = key_fields(key) else { return Ok(None) };
        let image = Image { fields: &fields, schema: schema.as_ref(), is_document: false };
        let own = self.old_row(image, false)?;
        let Some(id) = fields.get("id").filter(|_| own.is_none() && fields.len() == 1) else {
            return Ok(own);
        };
        let document = format!("{{\"_id\":{}}}", unquoted(id));
        let Some(fields) = object(&document) else { return Ok(None) };
        self.old_row(Image { fields: &fields, schema: None, is_document: true }, false)
    }

    /// What names a row as it was, and its version if that can be trusted. `None` unless the image has
    /// its key.
    pub(super) fn old_row(
        &self,
        image: Image<'_>,
        has_version: bool,
    ) -> Result<Option<Vec<Value>>, String> {
        let mut values = Vec::with_capacity(self.0.len());
        for column in &self.0 {
            let found = image.find(&column.name).filter(|_| column.role != Role::Other);
            values.push(match (column.role, found) {
                (Role::Naming, None) => return Ok(None),
                (Role::Version, Some((value, _))) if !has_version || is_stand_in(value) => {
                    Value::Null
                }
                (_, Some(found)) => Self::value(column, image, found)?,
                (_, None) => Value::Null,
            });
        }
        let mut naming =
            self.0.iter().zip(&values).filter(|(column, _)| column.role == Role::Naming);
        let is_named =
            naming.any(|(_, value)| ![Value::Null, Value::Text(String::new())].contains(value));
        Ok(is_named.then_some(values))
    }

    pub(super) fn batch(&self, rows: &[Vec<Value>], spelling: &Spelling) -> Result<RecordBatch> {
        let array = |(at, column): (usize, &Column)| {
            let values: Vec<_> = rows.iter().map(|row| &row[at]).collect();
            Ok((column.name.clone(), column.target.array(&values, spelling)?, true))
        };
        let arrays = self.0.iter().enumerate().map(array).collect::<Result<Vec<_>>>()?;
        Ok(RecordBatch::try_from_iter_with_nullable(arrays)?)
    }
}
