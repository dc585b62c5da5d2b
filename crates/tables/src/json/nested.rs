//! Finds a field inside nested objects, by a name with dots.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use super::decode::push_text;
use super::scan::{Inner, Kind, Member, scan_listing, scan_object, skip_space};
use super::walk::unquote;
use crate::Error;
use crate::records::Records;
use crate::text_column::TextColumn;

/// A record that has been scanned.
#[derive(Clone, Copy)]
pub(super) struct Scanned<'a> {
    pub(super) text: &'a [u8],
    pub(super) members: &'a [Member],
    pub(super) inner: &'a [Inner],
}

impl<'a> Scanned<'a> {
    /// The field at `path`: by its exact names, or else ignoring case.
    #[inline]
    pub(super) fn find(self, path: &str) -> Option<&'a Member> {
        let exact = |quoted: &[u8], path: &str| {
            let name = &quoted[1..quoted.len() - 1];
            // Names are short, so a loop beats a call to `memcmp`.
            let is_start =
                name.len() <= path.len() && name.iter().zip(path.bytes()).all(|(a, b)| *a == b);
            is_start.then_some(name.len())
        };
        self.among(self.members.iter(), 1, path, &exact).or_else(|| self.find_loosely(path))
    }

    fn find_loosely(self, path: &str) -> Option<&'a Member> {
        let loose = |quoted: &[u8], path: &str| {
            let name = unquote(quoted).ok()?;
            let (name, start) = (name.trim(), path.get(..name.trim().len())?);
            let is_same = start.eq_ignore_ascii_case(name)
                || !name.is_ascii() && start.to_lowercase() == name.to_lowercase();
            is_same.then_some(name.len())
        };
        self.among(self.members.iter(), 1, path, &loose)
    }

    /// `begins` says how much of a path a field's name spells. The very name wins over a part.
    #[inline]
    fn among(
        self,
        members: impl Iterator<Item = &'a Member>,
        depth: usize,
        path: &str,
        begins: &impl Fn(&[u8], &str) -> Option<usize>,
    ) -> Option<&'a Member> {
        let mut found = None;
        for member in members {
            match begins(&self.text[member.name.clone()], path).and_then(|len| path.get(len..)) {
                Some("") => return Some(member),
                Some(rest)
                    if found.is_none()
                        && let Some(rest) = rest.strip_prefix('.') =>
                {
                    found = self.inside(&member.value, depth + 1, rest, begins);
                }
                _ => {}
            }
        }
        found
    }

    fn inside(
        self,
        object: &Range<usize>,
        depth: usize,
        path: &str,
        begins: &impl Fn(&[u8], &str) -> Option<usize>,
    ) -> Option<&'a Member> {
        let is_own = |it: &&Inner| it.depth == depth && object.contains(&it.member.name.start);
        self.among(self.inner.iter().filter(is_own).map(|it| &it.member), depth, path, begins)
    }
}

/// The text of the field at `path`, in each value of a column of JSON that is an object and has it.
pub(crate) fn extract(values: &ArrayRef, path: &str) -> Result<ArrayRef, Error> {
    let values = arrow_cast::cast(values, &DataType::Utf8)?;
    let (mut column, mut members, mut inner) = (TextColumn::new(), Vec::new(), Vec::new());
    for value in values.as_string::<i32>() {
        let text = value.unwrap_or_default().as_bytes();
        let scanned = scan_listing(text, skip_space(text, 0), &mut members, &mut inner).ok();
        let record = Scanned { text, members: &members, inner: &inner };
        match scanned.and_then(|_| record.find(path)).filter(|found| found.kind != Kind::Null) {
            Some(found) => push_text(&mut column, text, found)
                .map_err(|reason| Error::input(fileset_values::printable(path), reason))?,
            None => column.push_null(),
        }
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
                .map_err(|reason| Error::input(fileset_values::printable(name), reason))?,
            None => column.push_null(),
        }
    }
    Ok((present, column.finish()?))
}
