//! Turns a chunk of whole lines into a batch.

use arrow_schema::SchemaRef;

use super::FOLD;
use super::widths::Widths;
use crate::block::Block;
use crate::locations::Place;
use crate::records::{Faults, RowPositions};
use crate::text_column::TextColumn;
use crate::text_file::{byte_order_marks, check_utf8, excerpt};
use crate::{Batch, Error, Notes};

/// Where the line at `start` ends, and where the next one starts.
#[inline]
pub(super) fn line_end(text: &[u8], start: usize) -> (usize, usize) {
    match memchr::memchr2(b'\n', b'\r', &text[start..]).map(|len| start + len) {
        Some(end) => (end, end + 1 + usize::from(text[end..].starts_with(b"\r\n"))),
        None => (text.len(), text.len()),
    }
}

#[inline]
fn unpadded_len(cell: &[u8]) -> usize {
    cell.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)
}

pub(super) struct Decoder {
    pub(super) widths: Widths,
    pub(super) schema: SchemaRef,
    /// The field of each column that is decoded.
    pub(super) fields: Vec<usize>,
    pub(super) comment: Option<u8>,
    pub(super) nulls: Vec<String>,
    pub(super) notes: Notes,
}

impl Decoder {
    pub(super) fn decode(
        &self,
        text: &Block,
        (place, first_line): (&Place, u64),
        mut faults: Faults,
    ) -> Vec<Result<Batch, Error>> {
        let is_ascii = text.is_ascii();
        let mut columns: Vec<_> = self.fields.iter().map(|_| TextColumn::new()).collect();
        let (mut positions, mut wide_offsets) = (RowPositions::default(), Vec::new());
        let (mut next, mut number, mut blank_rows) = (0, first_line - 1, 0);
        while next < text.len() && faults.end().is_none() {
            let start = if is_ascii { next } else { next + byte_order_marks(&text[next..]) };
            let end;
            ((end, next), number) = (line_end(text, start), number + 1);
            let (line, position) = (&text[start..end], place.position(number));
            let len = unpadded_len(line);
            if len == 0 || Some(line[0]) == self.comment {
                blank_rows += u64::from(len == 0);
                continue;
            }
            let offsets = if is_ascii || line.is_ascii() {
                &self.widths.bounds
            } else if let Err((_, reason)) = check_utf8(line) {
                faults.add(position, line, place.error_at(number, reason));
                continue;
            } else if let Err(reason) =
                self.widths.locate_wide(&String::from_utf8_lossy(line), &mut wide_offsets)
            {
                // If the unit is wrong, other lines may be misread with no sign of it.
                faults.fail(position, place.error_at(number, reason));
                continue;
            } else {
                &wide_offsets
            };
            if len > offsets[offsets.len() - 1] {
                let reason = self.too_long(&line[offsets[offsets.len() - 1]..len], number);
                faults.add(position, line, place.error_at(number, reason));
                continue;
            }
            positions.push(position);
            for (column, &field) in columns.iter_mut().zip(&self.fields) {
                // Editors drop the padding at the end of a line.
                let (from, to) = (offsets[field].min(len), offsets[field + 1].min(len));
                match unpadded_len(&line[from..to]) {
                    0 => column.push_null(),
                    len => {
                        column.push(text.padded(), start + from..start + from + len);
                        if !self.nulls.is_empty() {
                            column.null_if_among(&self.nulls);
                        }
                    }
                }
            }
            if positions.rows() == 64 {
                columns.iter_mut().for_each(|column| column.expect(next, text.len()));
            }
        }
        self.notes.add_blank_rows(blank_rows);
        let arrays = columns.into_iter().map(TextColumn::finish).collect::<Result<_, _>>();
        let batch =
            arrays.and_then(|arrays| positions.into_batch(self.schema.clone(), arrays, None));
        faults.around(batch, &self.notes)
    }

    #[cold]
    fn too_long(&self, rest: &[u8], line: u64) -> String {
        let total = self.widths.total();
        let fold = if line == 1 && rest.len() >= total { FOLD } else { "" };
        format!(
            "\"{}\" follows the last column, which ends at {total}; check --widths, where a width \
             with no name, such as :5, is skipped{fold}",
            excerpt(rest)
        )
    }
}
