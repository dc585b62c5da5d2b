//! Values that we wrote as text, read as the types that they had.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, Int64Array, ListArray, MapArray, StringArray, StructArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef, Fields};
use fileset_values::{
    Converter, Kind, NameIndex, Spelling, cast_strictly, is_uuid, printable, ticks_per_second,
    value_type,
};

use crate::json::{holds_json, items_of, members_of, unquote};

/// Why some value cannot be read.
type Read<T> = Result<T, String>;

/// `texts` are spelled as the cells of delimited text are.
pub(super) fn read_back(texts: &StringArray, field: &Field) -> Read<ArrayRef> {
    use DataType::*;
    let (target, whole): (_, ArrayRef) = (value_type(field.data_type()), Arc::new(texts.clone()));
    let values: ArrayRef = match target {
        Struct(fields) => {
            let (columns, nulls) = (read_members(texts, fields)?, texts.nulls().cloned());
            let structs =
                StructArray::try_new_with_length(fields.clone(), columns, nulls, texts.len());
            Arc::new(structs.map_err(told)?)
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => list(texts, item)?,
        FixedSizeList(item, _) => list(texts, item)?,
        Map(entry, is_sorted) if let Struct(pair) = entry.data_type() => {
            let rows = each(texts, "a JSON object", members_of)?;
            let members = || rows.iter().flatten().flatten();
            let keys = StringArray::from_iter_values(members().map(|(key, _)| key));
            let values = read_json(members().map(|(_, value)| Some(*value)), &pair[1])?;
            let columns = vec![read_back(&keys, &pair[0])?, values];
            let entries = StructArray::try_new(pair.clone(), columns, None).map_err(told)?;
            let nulls = texts.nulls().cloned();
            let map = MapArray::try_new(entry.clone(), offsets(&rows), entries, nulls, *is_sorted);
            Arc::new(map.map_err(told)?)
        }
        Duration(unit) => {
            let read = |text| ticks(text, ticks_per_second(*unit));
            cast(&Int64Array::from(each(texts, "a duration such as PT1.5S", read)?), target)?
        }
        Interval(_) => whole,
        _ if Kind::of(target) == Kind::Bytes && !is_uuid(field) => {
            let bytes = each(texts, "hexadecimal", |text| hex::decode(text).ok())?;
            cast(&bytes.into_iter().collect::<BinaryArray>(), target)?
        }
        _ => {
            let converter = Converter::to_type(target, &Spelling::default());
            converter.convert(&whole).map_err(|value| value.to_string())?
        }
    };
    cast(&cast(&values, target)?, field.data_type())
}

/// A column for each of the `fields`, from JSON objects.
pub(super) fn read_members(objects: &StringArray, fields: &Fields) -> Read<Vec<ArrayRef>> {
    let names = NameIndex::new(fields.iter().map(|field| field.name()));
    let mut columns = vec![vec![None; objects.len()]; fields.len()];
    for (row, members) in each(objects, "a JSON object", members_of)?.into_iter().enumerate() {
        for (name, value) in members.into_iter().flatten() {
            columns[names.find(&name).map_err(told)?][row] = Some(value);
        }
    }
    let read = |(values, field): (Vec<_>, &FieldRef)| {
        read_json(values.into_iter(), field)
            .map_err(|why| format!("in \"{}\", {why}", printable(field.name())))
    };
    columns.into_iter().zip(fields).map(read).collect()
}

fn read_json<'a>(values: impl Iterator<Item = Option<&'a str>>, field: &Field) -> Read<ArrayRef> {
    let as_cell = |value: &'a str| match value.starts_with('"') && !holds_json(field) {
        true => unquote(value.as_bytes()),
        false => Ok(Cow::Borrowed(value)),
    };
    let cells = values.map(|value| value.filter(|it| *it != "null").map(as_cell).transpose());
    read_back(&cells.collect::<Read<StringArray>>()?, field)
}

fn list(texts: &StringArray, item: &FieldRef) -> Read<ArrayRef> {
    let rows = each(texts, "a JSON array", items_of)?;
    let items = read_json(rows.iter().flatten().flatten().map(|item| Some(*item)), item)?;
    let list = ListArray::try_new(item.clone(), offsets(&rows), items, texts.nulls().cloned());
    Ok(Arc::new(list.map_err(told)?))
}

fn offsets<T>(rows: &[Option<Vec<T>>]) -> OffsetBuffer<i32> {
    OffsetBuffer::from_lengths(rows.iter().map(|row| row.as_ref().map_or(0, Vec::len)))
}

/// Of a duration as Arrow spells it.
fn ticks(text: &str, per_second: i64) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let seconds = if text == "P0D" { "0" } else { text.strip_prefix("PT")?.strip_suffix('S')? };
    let (whole, places) = seconds.split_once('.').unwrap_or((seconds, ""));
    let wanted = per_second.ilog10() as usize;
    let digits = (places.len() <= wanted).then(|| format!("{whole}{places:0<wanted$}"))?;
    (sign * digits.parse::<i128>().ok()?).try_into().ok()
}

fn each<'a, T>(
    texts: &'a StringArray,
    expected: &str,
    read: impl Fn(&'a str) -> Option<T>,
) -> Read<Vec<Option<T>>> {
    let read =
        |text| read(text).ok_or_else(|| format!("\"{}\" is not {expected}", printable(text)));
    texts.iter().map(|text| text.map(read).transpose()).collect()
}

fn cast(values: &dyn Array, target: &DataType) -> Read<ArrayRef> {
    cast_strictly(values, target).map_err(told)
}

fn told(error: impl ToString) -> String {
    printable(&error.to_string())
}
