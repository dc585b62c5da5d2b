//! The functions of text. Places and lengths count characters.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::{ArrowError, DataType};
use arrow_string::concat_elements::concat_elements_utf8_many;
use arrow_string::substring::substring_by_char;
use fileset_values::{Misread, display_value, string_array};

use crate::cast::cast;
use crate::expression::{Arguments, Expression};
use crate::functions::{Bound, Context};

/// The most that `lpad` and `replace` make of a shorter value, which bounds a batch's memory.
const MAX_GROWN_BYTES: usize = 4096;

/// Reads an argument that is text. A constant serves every row.
#[inline]
pub(crate) fn texts<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> &'a str {
    let (array, mask) = (array.as_string::<i32>(), if array.len() == 1 { 0 } else { usize::MAX });
    move |row| array.value(row & mask)
}

#[inline]
fn counts(array: &ArrayRef) -> impl Fn(usize) -> i64 {
    let values = array.as_primitive::<Int64Type>().values();
    let mask = if values.len() == 1 { 0 } else { usize::MAX };
    move |row| values[row & mask]
}

/// A column of what `write` adds for each row in which no argument is null.
#[inline]
pub(crate) fn build(
    arguments: &mut Arguments,
    mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<(), Misread>,
) -> Result<ArrayRef, ArrowError> {
    let nulls = arguments.nulls();
    let mut bytes = Vec::with_capacity(16 * arguments.rows);
    let mut offsets = Vec::with_capacity(arguments.rows + 1);
    offsets.push(0);
    for row in 0..arguments.rows {
        let start = bytes.len();
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
            && let Err(misread) = write(row, &mut bytes)
        {
            bytes.truncate(start);
            let first = &arguments.arrays[0];
            arguments.faults.push(misread.at(row, display_value(first, row.min(first.len() - 1))));
        }
        offsets.push(bytes.len().try_into().map_err(|_| ArrowError::OffsetOverflowError(start))?);
    }
    Ok(Arc::new(string_array(offsets, bytes, nulls)?))
}

/// A function whose result is a part of its first argument.
#[inline]
pub(crate) fn parts<'a>(
    arguments: &mut Arguments,
    first: &'a ArrayRef,
    mut part: impl FnMut(usize, &'a str) -> &'a [u8],
) -> Result<ArrayRef, ArrowError> {
    let text = texts(first);
    build(arguments, |row, out| {
        out.extend_from_slice(part(row, text(row)));
        Ok(())
    })
}

/// `kernel` is also given the arguments' arrays, to read while it adds faults.
pub(crate) fn function(
    arguments: Vec<Expression>,
    kernel: impl Fn(&mut Arguments, &[ArrayRef]) -> Result<ArrayRef, ArrowError> + Send + Sync + 'static,
) -> Bound {
    Expression::strict(arguments, DataType::Utf8, move |arguments| {
        let arrays = arguments.arrays.clone();
        kernel(arguments, &arrays)
    })
}

fn is_ascii(array: &ArrayRef) -> bool {
    array.as_string::<i32>().is_ascii()
}

/// A count that is the same in every row.
fn constant(array: &ArrayRef) -> Option<i64> {
    (array.len() == 1 && array.is_valid(0)).then(|| counts(array)(0))
}

/// Arrow's kernel, which takes one place for all rows. A negative one counts back from the end.
fn substring(array: &ArrayRef, start: i64, length: Option<i64>) -> Result<ArrayRef, ArrowError> {
    let length = length.map(i64::cast_unsigned);
    Ok(Arc::new(substring_by_char(array.as_string::<i32>(), start, length)?))
}

/// The characters that `range` chooses, given how many there are.
#[inline]
fn characters(
    arguments: &mut Arguments,
    first: &ArrayRef,
    range: impl Fn(usize, i64) -> Range<i64>,
) -> Result<ArrayRef, ArrowError> {
    let is_ascii = is_ascii(first);
    parts(arguments, first, |row, text| {
        let count = if is_ascii { text.len() } else { text.chars().count() };
        let Range { start, end } = range(row, count as i64);
        let [start, end] = [start, end.max(start)].map(|at| at.clamp(0, count as i64) as usize);
        let byte = |at| text.char_indices().nth(at).map_or(text.len(), |(byte, _)| byte);
        &text.as_bytes()[if count == text.len() { start..end } else { byte(start)..byte(end) }]
    })
}

pub(crate) fn substr(arguments: Vec<Expression>, _: &Context) -> Bound {
    function(arguments, |arguments, arrays| {
        if let (Some(from @ 1..), length @ (None | Some(Some(0..)))) =
            (constant(&arrays[1]), arrays.get(2).map(constant))
        {
            return substring(&arrays[0], from - 1, length.flatten());
        }
        let (from, length) = (counts(&arrays[1]), arrays.get(2).map(counts));
        characters(arguments, &arrays[0], |row, count| {
            let start = if from(row) < 0 { count + from(row) } else { from(row) - 1 };
            let end = length.as_ref().map_or(i64::MAX, |length| start.saturating_add(length(row)));
            start.min(end)..start.max(end)
        })
    })
}

pub(crate) fn left(arguments: Vec<Expression>, _: &Context) -> Bound {
    function(arguments, |arguments, arrays| {
        if let taken @ Some(0..) = constant(&arrays[1]) {
            return substring(&arrays[0], 0, taken);
        }
        let taken = counts(&arrays[1]);
        characters(arguments, &arrays[0], |row, count| match taken(row) {
            left_out @ ..0 => 0..count + left_out,
            taken => 0..taken,
        })
    })
}

pub(crate) fn right(arguments: Vec<Expression>, _: &Context) -> Bound {
    function(arguments, |arguments, arrays| {
        if let Some(taken @ 1..) = constant(&arrays[1]) {
            return substring(&arrays[0], -taken, None);
        }
        let taken = counts(&arrays[1]);
        characters(arguments, &arrays[0], |row, count| match taken(row) {
            left_out @ ..0 => left_out.saturating_neg()..count,
            taken => count - taken..count,
        })
    })
}

fn too_long() -> Misread {
    Misread::Unfit(format!("would grow past {MAX_GROWN_BYTES} bytes, which is the limit"))
}

#[inline]
fn push(character: char, out: &mut Vec<u8>) {
    match character.is_ascii() {
        true => out.push(character as u8),
        false => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
    }
}

pub(crate) fn lpad(arguments: Vec<Expression>, _: &Context) -> Bound {
    function(arguments, |arguments, arrays| {
        let (text, width, fill) = (texts(&arrays[0]), counts(&arrays[1]), texts(&arrays[2]));
        let is_ascii = is_ascii(&arrays[0]);
        build(arguments, |row, out| {
            let (text, width, fill) = (text(row), width(row).max(0) as usize, fill(row));
            let count = if is_ascii { text.len() } else { text.chars().count() };
            match (width.checked_sub(count), fill.as_bytes()) {
                (None, _) => {
                    text.chars().take(width).for_each(|character| push(character, out));
                    return Ok(());
                }
                (Some(1..), []) => return Err(Misread::unfit("cannot be padded with empty text")),
                (Some(1..), _) if width > MAX_GROWN_BYTES => return Err(too_long()),
                (Some(missing), &[byte]) => out.resize(out.len() + missing, byte),
                (Some(missing), _) => {
                    fill.chars().cycle().take(missing).for_each(|it| push(it, out))
                }
            }
            out.extend_from_slice(text.as_bytes());
            Ok(())
        })
    })
}

/// One character for one, where Rust would give several.
fn upper(character: char) -> char {
    let mut full = character.to_uppercase();
    let simple = match u32::from(character) {
        _ if full.len() == 1 => full.next(),
        0xDF => Some('ẞ'),
        code @ (0x1F80..=0x1F87 | 0x1F90..=0x1F97 | 0x1FA0..=0x1FA7) => char::from_u32(code + 8),
        code @ (0x1FB3 | 0x1FC3 | 0x1FF3) => char::from_u32(code + 9),
        _ => None,
    };
    simple.unwrap_or(character)
}

pub(crate) fn recase<const UPPER: bool>(arguments: Vec<Expression>, _: &Context) -> Bound {
    function(arguments, |arguments, arrays| {
        if is_ascii(&arrays[0]) {
            let array = arrays[0].as_string::<i32>();
            let (first, last) = (array.value_offsets()[0], array.value_offsets()[array.len()]);
            let offsets = array.value_offsets().iter().map(|offset| offset - first).collect();
            let bytes = &array.value_data()[first as usize..last as usize];
            let bytes = if UPPER { bytes.to_ascii_uppercase() } else { bytes.to_ascii_lowercase() };
            return Ok(Arc::new(string_array(offsets, bytes, array.nulls().cloned())?));
        }
        let text = texts(&arrays[0]);
        build(arguments, |row, out| {
            let recase =
                |it: char| if UPPER { upper(it) } else { it.to_lowercase().next().unwrap_or(it) };
            text(row).chars().for_each(|character| push(recase(character), out));
            Ok(())
        })
    })
}

pub(crate) fn trim<const START: bool, const END: bool>(
    arguments: Vec<Expression>,
    _: &Context,
) -> Bound {
    function(arguments, |arguments, arrays| {
        let unwanted = arrays.get(1).map(texts);
        parts(arguments, &arrays[0], |row, text| {
            let goes = |character: char| match &unwanted {
                Some(unwanted) => unwanted(row).chars().any(|it| it == character),
                // Unicode's spaces, but no tab or line end.
                None => {
                    character.is_whitespace()
                        && !matches!(character, '\t'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
                }
            };
            let text = if START { text.trim_start_matches(goes) } else { text };
            if END { text.trim_end_matches(goes) } else { text }.as_bytes()
        })
    })
}

/// The pieces between the places of `mark`, which is not empty. Values are too short to repay the
/// setting up of a searcher.
#[inline]
fn pieces<'a>(text: &'a str, mark: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let (mut rest, mark) = (Some(text.as_bytes()), mark.as_bytes());
    std::iter::from_fn(move || {
        let text = rest?;
        let is_mark = |&at: &usize| mark.len() == 1 || text[at..].starts_with(mark);
        let end = memchr::memchr_iter(mark[0], text).find(is_mark);
        rest = end.map(|end| &text[end + mark.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

pub(crate) fn replace(arguments: Vec<Expression>, _: &Context) -> Bound {
    function(arguments, |arguments, arrays| {
        let [text, old, new] = [0, 1, 2].map(|at| texts(&arrays[at]));
        build(arguments, |row, out| {
            let (text, old, new) = (text(row), old(row), new(row));
            if old.is_empty() {
                out.extend_from_slice(text.as_bytes());
                return Ok(());
            }
            let limit = out.len() + MAX_GROWN_BYTES.max(2 * text.len());
            for (at, piece) in pieces(text, old).enumerate() {
                out.extend_from_slice(if at == 0 { &[] } else { new.as_bytes() });
                out.extend_from_slice(piece);
                if out.len() > limit {
                    return Err(too_long());
                }
            }
            Ok(())
        })
    })
}

pub(crate) fn split_part(arguments: Vec<Expression>, _: &Context) -> Bound {
    /// Numbers count from 1, or back from -1.
    #[inline]
    fn numbered<'a, I: Iterator<Item = &'a [u8]>>(all: impl Fn() -> I, number: i64) -> &'a [u8] {
        let at = if number < 0 { all().count() as i64 + number } else { number - 1 };
        usize::try_from(at).ok().and_then(|at| all().nth(at)).unwrap_or_default()
    }
    function(arguments, |arguments, arrays| {
        let (mark, number) = (texts(&arrays[1]), counts(&arrays[2]));
        parts(arguments, &arrays[0], |row, text| match mark(row) {
            "" => numbered(|| text.split_inclusive(|_| true).map(str::as_bytes), number(row)),
            mark => numbered(|| pieces(text, mark), number(row)),
        })
    })
}

pub(crate) fn concat(arguments: Vec<Expression>, context: &Context) -> Bound {
    let arguments = arguments.into_iter().map(|argument| cast(argument, &DataType::Utf8, context));
    function(arguments.collect::<Result<_, _>>()?, |arguments, arrays| {
        let full = |array: &ArrayRef| match array.len() == arguments.rows {
            true => array.as_string().clone(),
            false => StringArray::new_repeated(texts(array)(0), arguments.rows),
        };
        let parts: Vec<_> = arrays.iter().map(full).collect();
        Ok(Arc::new(concat_elements_utf8_many(&Vec::from_iter(&parts))?))
    })
}
