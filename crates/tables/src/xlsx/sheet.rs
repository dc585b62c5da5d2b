//! One sheet's cells as delimited text, one record a row.

use std::collections::HashSet;

use calamine::DataRef;
use fileset_values::NameIndex;

use super::cell_text::{Rounding, rounding, show};
use super::merges::{Merges, Row};
use super::{Failure, Workbook};
use crate::block::Block;
use crate::delimited::{numbered, sheet_header, write_field};
use crate::limits;

const SHEET_ROWS: u32 = 1 << 20;

pub(super) struct Sheet<'a> {
    pub(super) workbook: &'a mut Workbook,
    pub(super) name: &'a str,
    /// The key columns, by which the header is found.
    pub(super) keys: &'a [String],
    pub(super) has_header: bool,
    pub(super) most_bytes: usize,
}

#[derive(Default)]
pub(super) struct Header {
    pub(super) has_every_key: bool,
    first_data_row: u32,
    key_columns: HashSet<u32>,
}

#[derive(Default)]
pub(super) struct Reading {
    pub(super) text: Vec<u8>,
    pub(super) notes: Vec<String>,
    /// A row, from 0, whose value the workbook does not hold, and why.
    pub(super) fault: Option<(u32, String)>,
}

impl Sheet<'_> {
    pub(super) fn header(&mut self) -> Result<Header, Failure> {
        let grid = self.grid(limits::HEADER_ROWS as u32, Merges::default(), |_, _| ())?;
        let keys = if self.has_header { self.keys } else { &[] };
        let Some((row, names)) = sheet_header(&grid.padded()?, keys) else {
            return Ok(Header::default());
        };
        let has_every_key = keys.iter().all(|key| !names.is_missing(key));
        let (first_data_row, names) = match self.has_header {
            true => (row + 1, names),
            false => (0, NameIndex::new((0..names.names().len()).map(numbered))),
        };
        let left = grid.columns().0;
        let key_columns = self.keys.iter().filter_map(|key| Some(left + names.get(key)? as u32));
        Ok(Header { has_every_key, first_data_row, key_columns: key_columns.collect() })
    }

    pub(super) fn read(&mut self) -> Result<Reading, Failure> {
        let Header { first_data_row, key_columns, .. } = self.header()?;
        let mut reading = Reading::default();
        // A title that filled its row would pass for data.
        let (ranges, above): (Vec<_>, Vec<_>) =
            (self.workbook.merge_cells_by_sheet_name(self.name)?)
                .into_iter()
                .partition(|range| range.start.0 >= first_data_row);
        if let Some(range) = above.iter().find(|range| range.end.0 >= first_data_row) {
            reading.notes.push(format!(
                "the merged heading in {} spans rows, but only row {first_data_row} is the header",
                address(range.start)
            ));
        }
        let (mut has_gaps, mut rounded) = (false, None);
        let grid = self.grid(SHEET_ROWS, Merges::new(ranges), |cell @ (row, column), value| {
            has_gaps |= *value == DataRef::Empty;
            match rounding(value).filter(|_| row >= first_data_row) {
                Some(Rounding::Cut) if key_columns.contains(&column) => {
                    reading.fault.get_or_insert_with(|| (row, too_many_digits(cell)));
                }
                Some(_) => rounded = rounded.or(Some(cell)),
                None => {}
            }
        })?;
        reading.notes.extend(rounded.map(too_many_digits));
        if has_gaps && let Some(cell) = self.unsaved_formula(first_data_row.saturating_sub(1))? {
            let reason = format!(
                "the formula in {} has no saved result; open the workbook in a spreadsheet program \
                 and save it again",
                address(cell)
            );
            reading.fault = Some((cell.0, reason));
        }
        Ok(Reading { text: grid.padded()?, ..reading })
    }

    /// Programs that write workbooks seldom compute them.
    fn unsaved_formula(&mut self, first_row: u32) -> Result<Option<(u32, u32)>, Failure> {
        let mut cells = self.workbook.worksheet_cells_reader(self.name)?;
        while let Some(cell) = cells.next_cell_with_formula_metadata()? {
            if cell.formula.is_some() && cell.value == DataRef::Empty && cell.pos.0 >= first_row {
                return Ok(Some(cell.pos));
            }
        }
        Ok(None)
    }

    /// The first `rows` rows. `inspect` sees each saved cell.
    fn grid(
        &mut self,
        rows: u32,
        mut merges: Merges,
        mut inspect: impl FnMut((u32, u32), &DataRef),
    ) -> Result<Grid, Failure> {
        let mut cells = self.workbook.worksheet_cells_reader(self.name)?;
        let mut grid =
            Grid { text: Block::default(), lines: Vec::new(), most_bytes: self.most_bytes };
        let (mut number, mut row, mut row_bytes, mut value) = (0, Row::new(), 0, String::new());
        while let Some((cell, style)) = cells.next_cell_with_style_id()? {
            let (at, column) = cell.get_position();
            match rows {
                _ if at < rows => inspect((at, column), cell.get_value()),
                SHEET_ROWS => return Err("it has more rows than a sheet can".into()),
                _ => break,
            }
            let format = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
            value.clear();
            show(cell.get_value(), format.map_or("", |format| &format.format_code), &mut value)?;
            if value.is_empty() {
                continue;
            }
            if at > number {
                grid.push(number, std::mem::take(&mut row), &mut merges)?;
                (number, row_bytes) = (at, 0);
            }
            if at < number
                || column as usize > limits::COLUMNS
                || row.insert(column, (*value).into()).is_some()
            {
                return Err("its cells are out of order".into());
            }
            row_bytes += value.len();
            grid.check(row_bytes)?;
        }
        grid.push(number, row, &mut merges)?;
        Ok(grid)
    }
}

/// Rows as text, without the separators before their first value and after their last.
struct Grid {
    text: Block,
    /// For each row: where its text starts, and its first and last filled columns.
    lines: Vec<(usize, Option<(u32, u32)>)>,
    most_bytes: usize,
}

impl Grid {
    fn check(&self, bytes: usize) -> Result<(), Failure> {
        if bytes > self.most_bytes { Err(too_large(self.most_bytes).into()) } else { Ok(()) }
    }

    /// A row with no value of its own stays blank, as the lower half of a tall row should.
    fn push(&mut self, number: u32, mut row: Row, merges: &mut Merges) -> Result<(), Failure> {
        if row.is_empty() {
            return Ok(());
        }
        merges.fill(number, &mut row);
        let (start, mut columns) = (self.text.len(), None);
        for (column, value) in row {
            let (first, last) = columns.unwrap_or((column, column));
            columns = Some((first, column));
            (last..column).for_each(|_| self.text.push(b','));
            write_field(value.as_bytes(), b',', &mut self.text);
            self.check(self.text.len())?;
        }
        self.lines.resize(number as usize, (start, None));
        self.lines.push((start, columns));
        Ok(())
    }

    /// The first and last columns that any row fills.
    fn columns(&self) -> (u32, u32) {
        let columns = self.lines.iter().filter_map(|(_, columns)| *columns);
        columns.reduce(|all, own| (all.0.min(own.0), all.1.max(own.1))).unwrap_or_default()
    }

    /// Every row at one width, without the empty columns to the left of them.
    fn padded(&self) -> Result<Vec<u8>, Failure> {
        let (left, right) = self.columns();
        let mut padded = Vec::with_capacity(self.text.len() + self.lines.len());
        for (row, &(start, columns)) in self.lines.iter().enumerate() {
            if let Some((first, last)) = columns {
                let end = self.lines.get(row + 1).map_or(self.text.len(), |next| next.0);
                padded.resize(padded.len() + (first - left) as usize, b',');
                padded.extend_from_slice(&self.text[start..end]);
                padded.resize(padded.len() + (right - last) as usize, b',');
            }
            padded.push(b'\n');
            self.check(padded.len())?;
        }
        Ok(padded)
    }
}

pub(super) fn too_large(most_bytes: usize) -> String {
    format!("its text is over {} MiB; raise --memory, or save it as CSV", most_bytes >> 20)
}

fn too_many_digits(cell: (u32, u32)) -> String {
    format!(
        "the number in {} has more than the 15 digits that Excel keeps, so its last ones may be \
         lost; enter long codes as text",
        address(cell)
    )
}

/// Such as `AB12`.
fn address((row, column): (u32, u32)) -> String {
    let places = std::iter::successors(Some(column), |rest| (rest / 26).checked_sub(1));
    let letters: Vec<_> = places.map(|rest| char::from(b'A' + (rest % 26) as u8)).collect();
    format!("{}{}", String::from_iter(letters.iter().rev()), u64::from(row) + 1)
}
