//! The Arrow types that keep the meaning of a Parquet file's columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_schema::{DataType, Field, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit};
use fileset_values::{child_fields, value_type, with_child_fields};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int96Type;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, Type};
use serde_json::Value;

use super::footer::Footer;
use super::pages::PageSource;
use crate::conventions::calendar::Calendars;
use crate::conventions::{convert, logical, spark};
use crate::input::Stored;
use crate::typed::{Budget, Fault};

pub(super) struct Columns {
    pub(super) schema: SchemaRef,
    /// The Arrow fields that the file was written from, if it says.
    pub(super) hint: Option<Fields>,
    pub(super) calendars: Calendars,
}

impl Columns {
    pub(super) fn of(file: &Stored, footer: &Footer, budget: &Budget) -> Result<Self, Fault> {
        let stated = footer.metadata.file_metadata();
        let Schema { fields, mut metadata } =
            parquet_to_arrow_schema(&footer.decoded, stated.key_value_metadata())?;
        let mut pairs = stated.key_value_metadata().into_iter().flatten();
        let hint = pairs.rfind(|pair| pair.key == ARROW_SCHEMA_META_KEY);
        let hint = hint.and_then(|pair| pair.value.as_deref()).map(decode_hint).transpose()?;
        let calendars = Calendars::of(&metadata);
        // Arrow's writers copy Spark's schema along, whatever they did to the columns.
        let spark_fields = spark::take_fields(&mut metadata).filter(|_| hint.is_none());

        let mut walk = Walk {
            leaves: stated.schema_descr().columns(),
            next_leaf: 0,
            groups: HashMap::new(),
            needs_nanos: Vec::new(),
            is_sparks: spark_fields.is_some(),
        };
        walk.list_groups(stated.schema(), &mut 0);
        for (leaf, column) in walk.leaves.iter().enumerate() {
            let is_open =
                column.physical_type() == Physical::INT96 && hint.is_none() && !walk.is_sparks;
            walk.needs_nanos.push(is_open && has_nanos(file, footer, leaf, budget)?);
        }
        let fields = fields.iter().enumerate().map(|(index, field)| {
            let spark = spark_fields.as_ref().and_then(|fields| fields.get(field.name()));
            let hint = hint.as_ref().and_then(|fields| fields.get(index));
            let field = walk.field(field, hint.map(AsRef::as_ref), spark.map(|it| &it["type"]));
            spark::mark(field, spark)
        });
        let schema = Arc::new(Schema::new_with_metadata(Fields::from_iter(fields), metadata));
        Ok(Self { schema, hint, calendars })
    }
}

fn decode_hint(text: &str) -> Result<Fields, Fault> {
    let bytes = BASE64_STANDARD.decode(text).map_err(|_| "its Arrow schema is malformed")?;
    let message = bytes.strip_prefix(&[0xFF; 4]).and_then(|it| it.get(4..)).unwrap_or(&bytes);
    Ok(arrow_ipc::convert::try_schema_from_flatbuffer_bytes(message)?.fields)
}

/// An INT96 has both the range of microseconds and the digits of nanoseconds, and nothing but its
/// values tells which of them its writer used.
fn has_nanos(file: &Stored, footer: &Footer, leaf: usize, budget: &Budget) -> Result<bool, Fault> {
    const STEP_ROWS: usize = 8 << 10;
    let largest_page_bytes = budget.most_bytes() / 2;
    let source = Arc::new(PageSource { stored: file.clone(), start: 0, largest_page_bytes });
    let mut groups = footer.groups.clone();
    while let Some(group) = groups.next()? {
        let pages = SerializedPageReader::new(source.clone(), group.column(leaf), 0, None)?;
        let column = footer.metadata.file_metadata().schema_descr().column(leaf);
        let mut reader = ColumnReaderImpl::<Int96Type>::new(column, Box::new(pages));
        loop {
            let (mut defined, mut repeated, mut values) = Default::default();
            let (rows, ..) = reader.read_records(
                STEP_ROWS,
                Some(&mut defined),
                Some(&mut repeated),
                &mut values,
            )?;
            let nanos = |words: &[u32]| i64::from(words[1]) << 32 | i64::from(words[0]);
            if values.iter().any(|value| nanos(value.data()) % 1000 != 0) {
                return Ok(true);
            }
            if rows == 0 {
                break;
            }
        }
    }
    Ok(false)
}

/// Goes through the library's Arrow fields, whose leaves are the file's own, in order.
struct Walk<'a> {
    leaves: &'a [ColumnDescPtr],
    next_leaf: usize,
    /// The annotated groups, by their first leaf and their name.
    groups: HashMap<(usize, String), &'a LogicalType>,
    needs_nanos: Vec<bool>,
    is_sparks: bool,
}

impl<'a> Walk<'a> {
    fn list_groups(&mut self, node: &'a Type, next_leaf: &mut usize) {
        let Type::GroupType { basic_info, fields } = node else { return *next_leaf += 1 };
        if let Some(kind @ (LogicalType::Variant(_) | LogicalType::File)) =
            basic_info.logical_type_ref()
        {
            self.groups.insert((*next_leaf, node.name().to_owned()), kind);
        }
        fields.iter().for_each(|field| self.list_groups(field, next_leaf));
    }

    fn field(&mut self, decoded: &Field, hint: Option<&Field>, spark: Option<&Value>) -> Field {
        let first_leaf = self.next_leaf;
        if child_fields(decoded.data_type()).is_empty() {
            self.next_leaf += 1;
            let data_type = self.leaf_type(first_leaf, decoded.data_type(), hint, spark);
            let field = decoded.clone().with_data_type(data_type);
            return convert::with_runs(logical::mark_leaf(field, &self.leaves[first_leaf]));
        }
        let mut hints =
            hint.map(|hint| child_fields(hint.data_type())).unwrap_or_default().into_iter();
        let mut sparks = spark::children(spark, decoded.data_type()).into_iter();
        let data_type = with_child_fields(decoded.data_type(), |child| {
            self.field(child, hints.next().as_deref(), sparks.next()).into()
        });
        let field = decoded.clone().with_data_type(data_type);
        match self.groups.remove(&(first_leaf, field.name().clone())) {
            Some(kind) => logical::mark(field, kind),
            None => field,
        }
    }

    fn leaf_type(
        &self,
        leaf: usize,
        decoded: &DataType,
        hint: Option<&Field>,
        spark: Option<&Value>,
    ) -> DataType {
        use DataType::*;
        let (column, hint) = (&self.leaves[leaf], hint.map(|hint| value_type(hint.data_type())));
        if column.physical_type() == Physical::INT96 {
            let unit =
                if self.needs_nanos[leaf] { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
            return match hint {
                Some(hint @ Timestamp(..)) => hint.clone(),
                // Spark writes only instants in this way.
                _ => Timestamp(unit, self.is_sparks.then(|| "UTC".into())),
            };
        }
        match (decoded, hint) {
            (_, Some(hint @ Interval(_))) if column.converted_type() == ConvertedType::INTERVAL => {
                hint.clone()
            }
            _ if column.converted_type() == ConvertedType::INTERVAL => {
                Interval(IntervalUnit::MonthDayNano)
            }
            // Parquet has no seconds, so they were stored as milliseconds.
            (Timestamp(TimeUnit::Millisecond, _), Some(hint @ Timestamp(TimeUnit::Second, _)))
            | (Time32(_), Some(hint @ Time32(TimeUnit::Second)))
            | (Int32, Some(hint @ Interval(IntervalUnit::YearMonth))) => hint.clone(),
            (Timestamp(unit, Some(_)), Some(Timestamp(_, zone @ Some(_)))) => {
                Timestamp(*unit, zone.clone())
            }
            _ => spark::interval_type(spark, decoded).unwrap_or_else(|| decoded.clone()),
        }
    }
}
