//! The fields that records hold, and a type for each that loses none of its values.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef};
use fileset_values::parse_plain_integer;

use super::cut::Segment;
use super::names::NameCache;
use super::scan::{Kind, Member};
use super::walk::{Walk, too_many_fields, unquote};
use crate::layout::Syntax;
use crate::{Error, limits};

const JSON_EXTENSION: &str = "arrow.json";

/// Whether a column of text holds JSON values, which JSON output then writes as they are.
pub(crate) fn holds_json(field: &Field) -> bool {
    field.extension_type_name() == Some(JSON_EXTENSION)
}

pub(crate) fn json_field(name: &str) -> Field {
    Type::Json.field(name)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Type {
    #[default]
    Null,
    Bool,
    /// An integer that a float holds exactly too.
    SmallInt,
    Int,
    Float,
    /// Nested values, long numbers and mixtures without text, kept as written.
    Json,
    Text,
}

impl Type {
    #[inline]
    fn of(text: &[u8], member: &Member) -> Self {
        match member.kind {
            Kind::Null => Self::Null,
            Kind::Bool => Self::Bool,
            Kind::Nested => Self::Json,
            Kind::Text | Kind::EscapedText => Self::Text,
            Kind::Number => {
                let number = &text[member.value.clone()];
                match parse_plain_integer(number) {
                    Some(value) if value.unsigned_abs() <= 1 << 53 => Self::SmallInt,
                    Some(_) => Self::Int,
                    None if fits_float(number) => Self::Float,
                    None => Self::Json,
                }
            }
        }
    }

    #[inline]
    fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Null, only) | (only, Self::Null) => only,
            (Self::Text, _) | (_, Self::Text) => Self::Text,
            (Self::SmallInt, number @ (Self::Int | Self::Float))
            | (number @ (Self::Int | Self::Float), Self::SmallInt) => number,
            _ => Self::Json,
        }
    }

    /// The type to use where only the rejects keep types, and the output is text. It spells each
    /// value as the output must, and takes whatever a pipe may bring later.
    pub(super) fn beside_text(self, output: Syntax, is_scanned: bool) -> Self {
        match (self, output, is_scanned) {
            (Self::Text, ..) | (_, Syntax::Delimited(_), false) => Self::Text,
            (_, Syntax::Json, false) | (Self::Float, Syntax::Delimited(_), true) => Self::Json,
            _ => self,
        }
    }

    pub(super) fn field(self, name: &str) -> Field {
        let data_type = match self {
            Self::Bool => DataType::Boolean,
            Self::SmallInt | Self::Int => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Null | Self::Json | Self::Text => DataType::Utf8,
        };
        let field = Field::new(name, data_type, true);
        match self {
            Self::Json => field.with_metadata(HashMap::from([
                (EXTENSION_TYPE_NAME_KEY.to_owned(), JSON_EXTENSION.to_owned()),
                (EXTENSION_TYPE_METADATA_KEY.to_owned(), String::new()),
            ])),
            _ => field,
        }
    }
}

/// Whether a value is null, or one that `--null` names.
#[inline]
pub(super) fn is_null(text: &[u8], member: &Member, nulls: &[String]) -> bool {
    let value = || &text[member.value.clone()];
    member.kind == Kind::Null
        || nulls.iter().any(|null| match member.kind {
            Kind::Text | Kind::EscapedText => unquote(value()).is_ok_and(|text| text == *null),
            _ => value() == null.as_bytes(),
        })
}

pub(super) fn parse_float(number: &[u8]) -> Option<f64> {
    str::from_utf8(number).ok()?.parse().ok()
}

/// Whether the number's digits survive a trip through a float.
#[inline]
pub(super) fn fits_float(number: &[u8]) -> bool {
    let is_plain = !number.iter().any(|byte| byte | 0x20 == b'e');
    if is_plain && number.len() <= 15 {
        return true;
    }
    let is_whole = is_plain && !number.contains(&b'.');
    let significant = |number: &[u8]| -> Vec<u8> {
        let mantissa = number.iter().take_while(|&byte| byte | 0x20 != b'e');
        let digits = mantissa.copied().filter(u8::is_ascii_digit);
        let mut digits: Vec<u8> = digits.skip_while(|&digit| digit == b'0').collect();
        digits.truncate(digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1));
        digits
    };
    parse_float(number).is_some_and(|value| match is_whole {
        true => value.abs() < (1u64 << 53) as f64,
        false => significant(format!("{value:e}").as_bytes()) == significant(number),
    })
}

/// Fields in the order of their first appearance.
#[derive(Debug, Default)]
pub(super) struct Census {
    index: HashMap<String, usize>,
    fields: Vec<Counted>,
}

#[derive(Debug)]
struct Counted {
    name: String,
    /// The position of the first record that has it, and its place in that record.
    first: (u64, usize),
    joined: Type,
    /// Whether any of its values is neither null nor a string.
    has_bare: bool,
}

impl Census {
    /// Counts up to `records` records of a segment, and says how many it held. With a fault, it has
    /// counted those before it.
    pub(super) fn add(
        &mut self,
        segment: &Segment,
        records: usize,
        nulls: &[String],
    ) -> (usize, Option<Error>) {
        let (mut walk, mut cache, mut count) = (Walk::new(segment), NameCache::new(), 0);
        while count < records
            && let Some(object) = walk.next(segment)
        {
            let mut add = |(place, member): (usize, &Member)| {
                let enter =
                    |name: &str| self.enter(name, (segment.place.position(walk.number), place));
                let index = cache.get(place, &segment.text[member.name.clone()], enter)?;
                let field = &mut self.fields[index];
                field.has_bare |= matches!(member.kind, Kind::Bool | Kind::Number | Kind::Nested);
                if field.joined != Type::Text && !is_null(&segment.text, member, nulls) {
                    field.joined = field.joined.join(Type::of(&segment.text, member));
                }
                Ok(())
            };
            match walk.members.iter().enumerate().try_for_each(&mut add) {
                Ok(()) => count += 1,
                Err(reason) => walk.refuse(segment, object, reason),
            }
            if self.is_too_wide() {
                return (0, Some(segment.place.error_at(walk.number, too_many_fields())));
            }
        }
        (count, walk.faults.into_failure())
    }

    pub(super) fn is_too_wide(&self) -> bool {
        self.fields.len() > limits::COLUMNS
    }

    fn enter(&mut self, name: &str, first: (u64, usize)) -> usize {
        *self.index.entry(name.to_owned()).or_insert_with(|| {
            self.fields.push(Counted {
                name: name.to_owned(),
                first,
                joined: Type::Null,
                has_bare: false,
            });
            self.fields.len() - 1
        })
    }

    fn merge(&mut self, other: Self) {
        for counted in other.fields {
            let index = self.enter(&counted.name, counted.first);
            let field = &mut self.fields[index];
            field.has_bare |= counted.has_bare;
            (field.first, field.joined) =
                (field.first.min(counted.first), field.joined.join(counted.joined));
        }
    }

    /// Counts every segment, on several threads.
    pub(super) fn of_all(
        segments: impl Iterator<Item = Result<Segment, Error>> + Send,
        threads: usize,
        nulls: &[String],
    ) -> Result<Self, Error> {
        let segments = Mutex::new(Some(segments.enumerate()));
        let lock = || segments.lock().unwrap_or_else(PoisonError::into_inner);
        let count = || {
            let mut census = Self::default();
            loop {
                let Some((index, segment)) = lock().as_mut().and_then(Iterator::next) else {
                    break;
                };
                if let Some(error) =
                    segment.map_or_else(Some, |segment| census.add(&segment, usize::MAX, nulls).1)
                {
                    *lock() = None;
                    return Err((index, error));
                }
            }
            Ok(census)
        };
        let mut outcomes: Vec<_> = std::thread::scope(|scope| {
            let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(count)).collect();
            let joined = helpers.into_iter().map(|helper| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            std::iter::once(count()).chain(joined).collect()
        });
        // The fault to tell is the earliest in the input.
        outcomes.sort_by_key(|outcome| outcome.as_ref().err().map(|(index, _)| *index));
        let mut total = Self::default();
        for outcome in outcomes {
            total.merge(outcome.map_err(|(_, error)| error)?);
        }
        Ok(total)
    }

    /// The fields that hold only strings, as text, and those that hold none, as JSON.
    pub(super) fn unmixed_fields(&self) -> Vec<FieldRef> {
        let field = |it: &Counted| match (it.joined, it.has_bare) {
            (Type::Null, _) | (Type::Text, true) => None,
            (Type::Text, false) => Some(Type::Text.field(&it.name)),
            _ => Some(json_field(&it.name)),
        };
        self.fields.iter().filter_map(field).map(FieldRef::new).collect()
    }

    pub(super) fn into_fields(mut self) -> Vec<(String, Type)> {
        self.fields.sort_by_key(|field| field.first);
        self.fields.into_iter().map(|field| (field.name, field.joined)).collect()
    }
}
