//! Values of any Arrow type as plain text or as JSON. Nested values are JSON in both.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayAccessor, downcast_integer_array, downcast_run_array};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_cast::display::ArrayFormatter;
use arrow_schema::{ArrowError, DataType, Field, TimeUnit};
use fileset_values::{display_uuid, is_uuid, least_places, text_formatter};

use super::digits;
use crate::block::Block;
use crate::json::{holds_json, is_value, write_compact};
use crate::masks::find_json_special;

type Rendered = Result<(), ArrowError>;
pub(in crate::write) type Renderer<'a> = Box<dyn Render + 'a>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::write) enum Style {
    /// Null is nothing, and text is not escaped.
    Plain,
    Json,
}

pub(in crate::write) trait Render {
    fn value(&self, row: usize, target: &mut Block) -> Rendered;

    /// Every value, with no dynamic call for each.
    fn column(&self, rows: usize, target: &mut Block, ends: &mut Vec<i32>) -> Rendered {
        for row in 0..rows {
            self.value(row, target)?;
            ends.push(target.len() as i32);
        }
        Ok(())
    }
}

struct Nullable<F> {
    nulls: Option<NullBuffer>,
    style: Style,
    render: F,
}

impl<F: Fn(usize, &mut Block) -> Rendered> Render for Nullable<F> {
    #[inline]
    fn value(&self, row: usize, target: &mut Block) -> Rendered {
        if self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            return (self.render)(row, target);
        }
        if self.style == Style::Json {
            target.extend(b"null");
        }
        Ok(())
    }
}

fn each<'a>(
    array: &dyn Array,
    style: Style,
    render: impl Fn(usize, &mut Block) -> Rendered + 'a,
) -> Renderer<'a> {
    Box::new(Nullable { nulls: array.logical_nulls(), style, render })
}

pub(in crate::write) fn renderer<'a>(
    field: &Field,
    array: &'a dyn Array,
    style: Style,
) -> Result<Renderer<'a>, ArrowError> {
    Ok(match array.data_type() {
        DataType::Utf8 => text(field, array.as_string::<i32>(), style),
        DataType::LargeUtf8 => text(field, array.as_string::<i64>(), style),
        DataType::Utf8View => text(field, array.as_string_view(), style),
        DataType::List(item) => {
            let list = array.as_list::<i32>();
            items(array, item, list.values(), style, between(list.value_offsets()))?
        }
        DataType::LargeList(item) => {
            let list = array.as_list::<i64>();
            items(array, item, list.values(), style, between(list.value_offsets()))?
        }
        DataType::ListView(item) => {
            let list = array.as_list_view::<i32>();
            items(array, item, list.values(), style, sized(list.offsets(), list.sizes()))?
        }
        DataType::LargeListView(item) => {
            let list = array.as_list_view::<i64>();
            items(array, item, list.values(), style, sized(list.offsets(), list.sizes()))?
        }
        DataType::FixedSizeList(item, size) => {
            let (values, size) = (array.as_fixed_size_list().values(), *size as usize);
            items(array, item, values, style, move |row| row * size..(row + 1) * size)?
        }
        DataType::Struct(_) => object(array, style)?,
        DataType::Map(..) => map(array, style)?,
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (values, keys) = (renderer(field, dictionary.values(), style)?, dictionary.keys());
            downcast_integer_array!(
                keys => each(keys, style, move |row, target| values.value(keys.value(row).as_usize(), target)),
                _ => scalar(field, array, style)?
            )
        }
        DataType::RunEndEncoded(..) => downcast_run_array!(
            array => {
                let values = renderer(field, array.values(), style)?;
                each(array, style, move |row, target| values.value(array.get_physical_index(row), target))
            },
            _ => scalar(field, array, style)?
        ),
        DataType::Union(fields, _) => {
            let union = array.as_union();
            let arms =
                fields.iter().map(|(id, field)| Ok((id, renderer(field, union.child(id), style)?)));
            let arms = arms.collect::<Result<Vec<_>, ArrowError>>()?;
            each(array, style, move |row, target| {
                let mut chosen = arms.iter().filter(|(id, _)| *id == union.type_id(row));
                chosen.try_for_each(|(_, arm)| arm.value(union.value_offset(row), target))
            })
        }
        _ => scalar(field, array, style)?,
    })
}

fn text<'a>(
    field: &Field,
    array: impl ArrayAccessor<Item = &'a str> + Copy + 'a,
    style: Style,
) -> Renderer<'a> {
    let is_json = holds_json(field);
    each(&array, style, move |row, target| {
        let value = array.value(row).as_bytes();
        match style {
            Style::Plain => target.extend(value),
            Style::Json if is_json && is_value(value) => write_compact(value, target),
            Style::Json => write_json_string(value, target),
        }
        Ok(())
    })
}

#[inline]
pub(super) fn write_json_string(text: &[u8], target: &mut Block) {
    target.push(b'"');
    let mut start = 0;
    while let Some(at) = find_json_special(text, start) {
        target.extend(&text[start..at]);
        match text[at] {
            b'\n' => target.extend(b"\\n"),
            b'\r' => target.extend(b"\\r"),
            b'\t' => target.extend(b"\\t"),
            mark @ (b'"' | b'\\') => target.extend(&[b'\\', mark]),
            control => target.extend(format!("\\u{control:04x}").as_bytes()),
        }
        start = at + 1;
    }
    target.extend(&text[start..]);
    target.push(b'"');
}

fn scalar<'a>(
    field: &Field,
    array: &'a dyn Array,
    style: Style,
) -> Result<Renderer<'a>, ArrowError> {
    let data_type = array.data_type();
    let is_quoted =
        style == Style::Json && !data_type.is_numeric() && *data_type != DataType::Boolean;
    let scalars = Scalars { array, style, is_quoted, formatter: text_formatter(array)? };
    macro_rules! quick {
        ($type:ty, $write:expr) => {{
            let (values, write) = (array.as_primitive::<$type>().values(), $write);
            scalars.with(move |row, target| write(values[row], target))
        }};
    }
    macro_rules! timestamp {
        ($type:ty, $ticks:expr, $zone:expr) => {{
            let is_utc = $zone.is_some();
            quick!($type, move |it, to: &mut Block| digits::timestamp::<$ticks>(it, is_utc, to))
        }};
    }
    Ok(match *data_type {
        DataType::Int32 => quick!(Int32Type, digits::integer),
        DataType::Int64 => quick!(Int64Type, digits::integer),
        DataType::UInt32 => quick!(UInt32Type, digits::integer),
        DataType::UInt64 => quick!(UInt64Type, digits::integer),
        DataType::Float32 => quick!(Float32Type, digits::float),
        DataType::Float64 => quick!(Float64Type, digits::float),
        DataType::Date32 => {
            quick!(Date32Type, |it: i32, to: &mut Block| digits::date(it.into(), to))
        }
        DataType::Decimal64(_, scale) => {
            let write = move |it: i64, to: &mut Block| digits::decimal(it.into(), scale, to);
            quick!(Decimal64Type, write)
        }
        DataType::Decimal128(_, scale @ 0..) if let Some(least) = least_places(field) => {
            quick!(Decimal128Type, move |it, to: &mut Block| digits::trimmed(it, scale, least, to))
        }
        DataType::Decimal128(_, scale) => {
            quick!(Decimal128Type, move |it, to: &mut Block| digits::decimal(it, scale, to))
        }
        DataType::Timestamp(unit, ref zone)
            if matches!(zone.as_deref(), None | Some("UTC" | "+00:00")) =>
        {
            match unit {
                TimeUnit::Second => timestamp!(TimestampSecondType, 1, zone),
                TimeUnit::Millisecond => timestamp!(TimestampMillisecondType, 1_000, zone),
                TimeUnit::Microsecond => timestamp!(TimestampMicrosecondType, 1_000_000, zone),
                TimeUnit::Nanosecond => timestamp!(TimestampNanosecondType, 1_000_000_000, zone),
            }
        }
        DataType::FixedSizeBinary(16) if is_uuid(field) => {
            let uuids = array.as_fixed_size_binary().value_data().as_chunks().0;
            scalars.with(move |row, target| write!(target, "{}", display_uuid(uuids[row])).is_ok())
        }
        _ => scalars.with(|_, _| false),
    })
}

struct Scalars<'a> {
    array: &'a dyn Array,
    style: Style,
    is_quoted: bool,
    formatter: ArrayFormatter<'a>,
}

impl<'a> Scalars<'a> {
    /// `quick` declines a value by returning false.
    fn with(self, quick: impl Fn(usize, &mut Block) -> bool + 'a) -> Renderer<'a> {
        each(self.array, self.style, move |row, target| {
            if self.is_quoted {
                target.push(b'"');
            }
            if !quick(row, target) {
                self.slowly(row, target)?;
            }
            if self.is_quoted {
                target.push(b'"');
            }
            Ok(())
        })
    }

    #[inline(never)]
    fn slowly(&self, row: usize, target: &mut Block) -> Rendered {
        let start = target.len();
        self.formatter.value(row).write(target)?;
        // JSON has no number for NaN or infinity.
        if self.style == Style::Json && self.array.data_type().is_numeric() {
            let number = &target[start..];
            if number == b"NaN" || !is_value(number) {
                let number = number.to_vec();
                target.truncate(start);
                write_json_string(&number, target);
            }
        }
        Ok(())
    }
}

type Range = std::ops::Range<usize>;

fn between<O: ArrowNativeType>(offsets: &[O]) -> impl Fn(usize) -> Range {
    move |row| offsets[row].as_usize()..offsets[row + 1].as_usize()
}

fn sized<O: ArrowNativeType>(offsets: &[O], sizes: &[O]) -> impl Fn(usize) -> Range {
    move |row| offsets[row].as_usize()..offsets[row].as_usize() + sizes[row].as_usize()
}

fn enclose(
    [open, close]: &[u8; 2],
    range: Range,
    target: &mut Block,
    render: impl Fn(usize, &mut Block) -> Rendered,
) -> Rendered {
    target.push(*open);
    for index in range.clone() {
        if index > range.start {
            target.push(b',');
        }
        render(index, target)?;
    }
    target.push(*close);
    Ok(())
}

fn items<'a>(
    list: &dyn Array,
    item: &Field,
    values: &'a dyn Array,
    style: Style,
    range: impl Fn(usize) -> Range + 'a,
) -> Result<Renderer<'a>, ArrowError> {
    let values = renderer(item, values, Style::Json)?;
    Ok(each(list, style, move |row, target| {
        enclose(b"[]", range(row), target, |index, target| values.value(index, target))
    }))
}

fn object(array: &dyn Array, style: Style) -> Result<Renderer<'_>, ArrowError> {
    let (fields, columns) = (array.as_struct().fields(), array.as_struct().columns());
    let members =
        fields.iter().zip(columns).map(|(field, column)| renderer(field, column, Style::Json));
    let members = members.collect::<Result<Vec<_>, _>>()?;
    Ok(each(array, style, move |row, target| {
        enclose(b"{}", 0..members.len(), target, |index, target| {
            write_json_string(fields[index].name().as_bytes(), target);
            target.push(b':');
            members[index].value(row, target)
        })
    }))
}

fn map(array: &dyn Array, style: Style) -> Result<Renderer<'_>, ArrowError> {
    let map = array.as_map();
    let (key, value) = map.entries_fields();
    let (keys, values) =
        (renderer(key, map.keys(), Style::Plain)?, renderer(value, map.values(), Style::Json)?);
    Ok(each(array, style, move |row, target| {
        enclose(b"{}", between(map.value_offsets())(row), target, |index, target| {
            let mut name = Block::default();
            keys.value(index, &mut name)?;
            write_json_string(&name, target);
            target.push(b':');
            values.value(index, target)
        })
    }))
}
