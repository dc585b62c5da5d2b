//! Rendered columns, interleaved into rows.

use super::cells::Cells;
use crate::block::{Block, copy};
use crate::records::Records;
use crate::vector::accelerated;

/// Some rows: each one's own record if it is kept, then its cells.
pub(super) struct Slab<'a> {
    pub(super) rows: usize,
    pub(super) records: Option<&'a Records>,
    pub(super) columns: &'a [Cells<'a>],
}

impl Slab<'_> {
    fn value_bytes(&self) -> usize {
        let cells: usize = self.columns.iter().map(|cells| cells.text().len()).sum();
        cells + self.records.map_or(0, Records::memory_bytes)
    }

    pub(super) fn write_delimited(&self, separator: u8, text: &mut Block) {
        let (source, spans) =
            self.records.map_or((&[][..], &[][..]), |it| (it.bytes.padded(), it.spans()));
        let columns: Vec<_> = self.columns.iter().map(Cells::parts).collect();
        let most = self.value_bytes() + self.rows * (columns.len() + 3);
        text.fill(most, |target, mut at| {
            accelerated(
                #[inline(always)]
                move || {
                    for row in 0..self.rows {
                        let row_start = at;
                        if let Some(&[start, end]) = spans.get(row) {
                            at = copy(target, at, source, start as usize..end as usize);
                            at = put(target, at, &[separator]);
                        }
                        for (offsets, bytes) in &columns {
                            at = copy(
                                target,
                                at,
                                bytes,
                                offsets[row] as u32 as usize..offsets[row + 1] as u32 as usize,
                            );
                            at = put(target, at, &[separator]);
                        }
                        // Readers skip a blank line, so a lone null takes quotes.
                        if at - row_start <= 1 {
                            at = put(target, row_start, b"\"\"\n");
                        }
                        target[at - 1] = b'\n';
                    }
                    at
                },
            )
        });
    }

    /// `prefixes` holds `,"name":` for each column.
    pub(super) fn write_json(&self, prefixes: &[Block], is_array: bool, text: &mut Block) {
        let (source, spans) =
            self.records.map_or((&b"{"[..], &[][..]), |it| (it.bytes.padded(), it.spans()));
        let columns = self.columns.iter().zip(prefixes);
        let columns: Vec<_> = columns
            .map(|(cells, prefix)| (cells, cells.parts(), prefix.padded(), prefix.len()))
            .collect();
        let marks: usize = prefixes.iter().map(|prefix| prefix.len() + b"null".len()).sum();
        text.fill(self.value_bytes() + self.rows * (marks + 4), |target, mut at| {
            accelerated(
                #[inline(always)]
                move || {
                    for row in 0..self.rows {
                        let record = spans
                            .get(row)
                            .map_or(0..1, |&[start, end]| start as usize..end as usize);
                        // The first field of an object takes no comma.
                        let mut skip = usize::from(record.len() == 1);
                        at = copy(target, at, source, record);
                        for &(cells, (offsets, bytes), prefix, prefix_len) in &columns {
                            at = copy(target, at, prefix, std::mem::take(&mut skip)..prefix_len);
                            let value =
                                offsets[row] as u32 as usize..offsets[row + 1] as u32 as usize;
                            if !cells.are_bare_strings {
                                at = copy(target, at, bytes, value);
                            } else if cells.is_null(row) {
                                at = put(target, at, b"null");
                            } else {
                                at = put(target, at, b"\"");
                                at = copy(target, at, bytes, value);
                                at = put(target, at, b"\"");
                            }
                        }
                        at = if is_array {
                            put(target, at, b"},\n")
                        } else {
                            put(target, at, b"}\n")
                        };
                    }
                    at
                },
            )
        });
    }
}

#[inline(always)]
fn put<const N: usize>(target: &mut [u8], at: usize, marks: &[u8; N]) -> usize {
    target[at..at + N].copy_from_slice(marks);
    at + N
}
