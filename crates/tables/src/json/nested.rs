//! Finds a field inside nested objects, by a name with dots.
//!
//! A record must give the same field whether it passes through or becomes a row of a table. A row
//! cannot tell a null field from an absent one, nor an object from a string that spells one, so
//! neither does the search.

use std::cmp::Reverse;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use fileset_values::printable;

use super::decode::{about, push_text};
use super::infer::is_null;
use super::scan::{Inner, Kind, Member, scan_listing, scan_object, skip_space};
use super::walk::unquote;
use crate::Error;
use crate::fields::rank_as_start;
use crate::records::Records;
use crate::text_column::TextColumn;

pub(super) const REPEATED: &str = "comes twice in this record";

/// Whether a field was taken, which ends the search; or what is wrong with the record.
type Taken = Result<bool, String>;

/// A record that has been scanned.
#[derive(Clone, Copy)]
pub(super) struct Scanned<'a> {
    pub(super) text: &'a [u8],
    pub(super) members: &'a [Member],
    pub(super) inner: &'a [Inner],
}

impl<'a> Scanned<'a> {
    /// Offers each field that `path` could mean, the likeliest first, with the text that it lies in.
    #[inline]
    pub(super) fn find(self, path: &str, take: &mut impl FnMut(&[u8], &Member) -> Taken) -> Taken {
        self.among(self.members.iter(), 1, path, take)
    }

    #[inline(always)]
    fn among(
        self,
        members: impl Iterator<Item = &'a Member> + Clone,
        depth: usize,
        path: &str,
        take: &mut impl FnMut(&[u8], &Member) -> Taken,
    ) -> Taken {
        let (mut only, mut count) = (None, 0);
        for member in members.clone() {
            let name = &self.text[member.name.start + 1..member.name.end - 1];
            // Names are short, so a loop beats a call to `memcmp`.
            if (name.len() == path.len() || path.as_bytes().get(name.len()) == Some(&b'.'))
                && name.iter().zip(path.bytes()).all(|(a, b)| *a == b)
            {
                (only, count) = (Some((member, name.len())), count + 1);
            }
        }
        let only = only.filter(|_| count == 1);
        if let Some((member, len)) = only
            && self.enter(member, depth, path.get(len + 1..), take)?
        {
            return Ok(true);
        }
        let is_untried = |it: &&Member| only.is_none_or(|(tried, _)| tried.name != it.name);
        self.among_all(members.filter(is_untried), depth, path, take)
    }

    #[inline(never)]
    fn among_all(
        self,
        members: impl Iterator<Item = &'a Member>,
        depth: usize,
        path: &str,
        take: &mut impl FnMut(&[u8], &Member) -> Taken,
    ) -> Taken {
        let rank = |member: &'a Member| {
            Some((rank_as_start(&unquote(&self.text[member.name.clone()]).ok()?, path)?, member))
        };
        let mut starts: Vec<_> = members.filter_map(rank).collect();
        starts.sort_by_key(|(rank, _)| *rank);
        for alike in starts.chunk_by(|(one, _), (other, _)| one == other) {
            let [((_, Reverse(len)), member)] = alike else {
                return Err(about(self.text, alike[1].1, REPEATED));
            };
            if self.enter(member, depth, path.get(len + 1..), take)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Offers the member itself, or what the `rest` of a path names inside it.
    #[inline(always)]
    fn enter(
        self,
        member: &Member,
        depth: usize,
        rest: Option<&str>,
        take: &mut impl FnMut(&[u8], &Member) -> Taken,
    ) -> Taken {
        match (rest, member.kind) {
            (None, _) => take(self.text, member),
            (Some(rest), Kind::Nested) => self.inside(member, depth + 1, rest, take),
            (Some(rest), Kind::EscapedText) => {
                Scratch::default().find(&self.text[member.value.clone()], rest, take)
            }
            _ => Ok(false),
        }
    }

    fn inside(
        self,
        object: &Member,
        depth: usize,
        path: &str,
        take: &mut impl FnMut(&[u8], &Member) -> Taken,
    ) -> Taken {
        let is_own =
            |it: &&Inner| it.depth == depth && object.value.contains(&it.member.name.start);
        self.among(self.inner.iter().filter(is_own).map(|it| &it.member), depth, path, take)
    }
}

/// For scanning values that stand alone.
#[derive(Default)]
struct Scratch {
    members: Vec<Member>,
    inner: Vec<Inner>,
}

impl Scratch {
    /// As [`Scanned::find`], in an object or in a string that spells one.
    fn find(
        &mut self,
        text: &[u8],
        path: &str,
        take: &mut impl FnMut(&[u8], &Member) -> Taken,
    ) -> Taken {
        let Self { members, inner } = self;
        match scan_listing(text, skip_space(text, 0), members, inner) {
            Ok(end) if skip_space(text, end) == text.len() => {
                Scanned { text, members, inner }.find(path, take)
            }
            _ => string_in(text).map_or(Ok(false), |it| self.find(it.as_bytes(), path, take)),
        }
    }
}

/// The text of a JSON value, if it is a string.
fn string_in(value: &[u8]) -> Option<String> {
    value.starts_with(b"\"").then(|| serde_json::from_slice(value).ok())?
}

/// The text of the field at `path`, in each value of a column of JSON that is an object and has it.
pub(crate) fn extract(values: &ArrayRef, path: &str, nulls: &[String]) -> Result<ArrayRef, Error> {
    let values = arrow_cast::cast(values, &DataType::Utf8)?;
    let (mut column, mut scratch) = (TextColumn::new(), Scratch::default());
    for value in values.as_string::<i32>() {
        let mut take = |text: &[u8], member: &Member| match is_null(text, member, nulls) {
            true => Ok(false),
            false => push_text(&mut column, text, member).map(|()| true),
        };
        let taken = scratch.find(value.unwrap_or_default().as_bytes(), path, &mut take);
        if !taken.map_err(|reason| Error::input(printable(path), reason))? {
            column.push_null();
        }
    }
    column.finish()
}

/// A column of JSON as text, in which strings have lost their quotes.
pub(crate) fn unquoted(values: &ArrayRef) -> Result<ArrayRef, Error> {
    let (values, mut column) = (arrow_cast::cast(values, &DataType::Utf8)?, TextColumn::new());
    if memchr::memchr(b'"', values.as_string::<i32>().value_data()).is_none() {
        return Ok(values);
    }
    for value in values.as_string::<i32>() {
        let Some(value) = value else {
            column.push_null();
            continue;
        };
        column.bytes.extend(string_in(value.as_bytes()).as_deref().unwrap_or(value).as_bytes());
        column.end_value();
    }
    column.finish()
}

/// Which of some kept records have a field of this very name, and its values as text.
pub(crate) fn own_field(records: &Records, name: &str) -> Result<(Vec<bool>, ArrayRef), Error> {
    let (mut present, mut column) = (Vec::new(), TextColumn::new());
    let (mut text, mut members) = (Vec::new(), Vec::new());
    for &[start, end] in records.spans() {
        records.bytes[start as usize..end as usize].clone_into(&mut text);
        text.push(b'}');
        _ = scan_object(&text, 0, &mut members);
        let is_it = |it: &&Member| unquote(&text[it.name.clone()]).is_ok_and(|own| own == name);
        let found = members.iter().find(is_it);
        present.push(found.is_some());
        match found.filter(|found| found.kind != Kind::Null) {
            Some(found) => push_text(&mut column, &text, found)
                .map_err(|reason| Error::input(printable(name), reason))?,
            None => column.push_null(),
        }
    }
    Ok((present, column.finish()?))
}
