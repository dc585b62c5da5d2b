//! A look at the first rows under one separator.

use fileset_values::NameIndex;

use super::dialect::{Bare, Dialect};
use super::names::{distinct, numbered};
use super::scan::past_line_end;
use super::signs::{has_escapes, has_needless_quotes};
use super::split::{Fault, Record, Splitter, too_many_columns};
use crate::limits::{self, HEADER_ROWS};

#[derive(Debug, Clone, Copy)]
pub(super) struct Row {
    pub(super) line: u32,
    pub(super) start: usize,
    /// Before the line end.
    pub(super) end: usize,
    pub(super) fields: usize,
    pub(super) filled: usize,
    /// The fields up to the last filled one.
    pub(super) used: usize,
}

/// The row that holds most of the expected names, or else the first that is not blank.
#[derive(Debug)]
pub(super) struct Candidate {
    /// Among [`Survey::rows`].
    pub(super) index: usize,
    pub(super) found: usize,
    pub(super) labels: Vec<String>,
    /// A space follows each separator.
    pub(super) padded: bool,
    pub(super) has_needless_quotes: bool,
    /// After the line end.
    pub(super) next: usize,
}

#[derive(Debug)]
pub(super) struct Survey {
    pub(super) dialect: Dialect,
    /// Up to `HEADER_ROWS` that may be the header, and as many after the candidate.
    pub(super) rows: Vec<Row>,
    pub(super) candidate: Option<Candidate>,
    /// What ended the survey.
    pub(super) fault: Option<Fault>,
    /// The faults that it went on after.
    pub(super) passed: Vec<Fault>,
}

impl Survey {
    /// `expected` is `None` if the text has no header.
    pub(super) fn take(
        bytes: &[u8],
        (is_whole, passes_faults): (bool, bool),
        dialect: Dialect,
        expected: Option<&[String]>,
    ) -> Self {
        let (rows, candidate, fault, passed) = Default::default();
        let mut survey = Self { dialect, rows, candidate, fault, passed };
        let (mut splitter, mut records) = (Splitter::new(bytes, dialect, is_whole), Vec::new());
        while !survey.is_complete() {
            match splitter.advance(&mut records) {
                Ok(true) => {}
                Ok(false) => break,
                Err(fault) if passes_faults && survey.passed.len() < HEADER_ROWS => {
                    survey.passed.push(fault);
                }
                Err(fault) => survey.fault = Some(fault),
            }
            for record in &records {
                if !survey.is_complete() {
                    survey.add(&splitter, record, expected);
                }
            }
        }
        if passes_faults && expected.is_none() {
            survey.take_usual_width();
        }
        survey
    }

    /// With no header, the first row may be the malformed one.
    fn take_usual_width(&mut self) {
        let widths = || self.rows.iter().filter(|row| row.filled > 0).map(|row| row.fields);
        let count = |&width: &usize| widths().filter(|&other| other == width).count();
        if let Some(candidate) = &mut self.candidate
            && let Some(usual) = widths().rev().max_by_key(count)
            && usual != candidate.labels.len()
        {
            (candidate.labels, candidate.padded) = ((0..usual).map(numbered).collect(), false);
        }
    }

    /// Whether more bytes would add nothing.
    pub(super) fn is_complete(&self) -> bool {
        let wanted = self.candidate.as_ref().map_or(0, |candidate| candidate.index) + HEADER_ROWS;
        self.fault.is_some() || self.rows.len() >= wanted
    }

    /// The rows after the candidate that are not blank.
    pub(super) fn data_rows(&self) -> impl Iterator<Item = &Row> + Clone {
        let after = self.candidate.as_ref().map_or(0, |candidate| candidate.index + 1);
        self.rows[after..].iter().filter(|row| row.filled > 0)
    }

    fn add(&mut self, splitter: &Splitter, record: &Record, wanted: Option<&[String]>) {
        let expected = wanted.unwrap_or_default();
        let fields = record.fields as usize;
        let (start, end) = (record.start as usize, splitter.field(record, fields - 1).end);
        let fault = |reason| Some(Fault { line: record.line, text: start..end, reason });
        if fields > limits::COLUMNS {
            self.fault = fault(too_many_columns());
            return;
        }
        // Another separator's blank row is no header under this one.
        let is_bare =
            wanted.is_some() && splitter.bytes[start..end].iter().all(|it| b",;|\t ".contains(it));
        let filled = (0..fields).filter(|&field| !is_bare && splitter.is_filled(record, field));
        let (filled, used) = filled.fold((0, 0), |(count, _), field| (count + 1, field + 1));
        if self.dialect.escapes_bare && has_escapes(splitter, record, Bare::Lone) {
            self.dialect.escapes_bare = false;
        }
        let index = self.rows.len();
        self.rows.push(Row { line: record.line, start, end, fields, filled, used });

        let best = self.candidate.as_ref().map(|candidate| candidate.found);
        if filled == 0 || index >= HEADER_ROWS || best == Some(expected.len()) {
            return;
        }
        if wanted.is_some() && end - start > limits::HEADER_BYTES {
            let reason = format!(
                "the header is longer than {} MiB, which is the limit",
                limits::HEADER_BYTES >> 20
            );
            self.fault = fault(reason);
            return;
        }
        let label =
            |field| if wanted.is_some() { splitter.label(record, field) } else { numbered(field) };
        let labels: Vec<String> = (0..fields).map(label).collect();
        let names = NameIndex::new(distinct(&labels, expected));
        let found = expected.iter().filter(|key| !names.is_missing(key)).count();
        if Some(found) > best {
            let is_padded = |field| splitter.bytes[splitter.field(record, field)].starts_with(b" ");
            let padded = used > 1 && (1..used).all(is_padded);
            let next = past_line_end(splitter.bytes, end).min(splitter.bytes.len());
            let has_needless_quotes = has_needless_quotes(splitter, record, self.dialect.separator);
            self.candidate =
                Some(Candidate { index, found, labels, padded, has_needless_quotes, next });
        }
    }
}
