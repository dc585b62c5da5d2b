//! A look at the first rows under one separator.

use fileset_values::NameIndex;

use super::dialect::Dialect;
use super::doubts::{QuoteUse, is_often_unquoted};
use super::names::{distinct, numbered};
use super::scan::past_line_end;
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
    /// Looked at only where the text may have no quoting.
    pub(super) quotes: QuoteUse,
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
    /// After the line end.
    pub(super) next: usize,
}

#[derive(Debug)]
pub(super) struct Survey {
    pub(super) dialect: Dialect,
    /// Up to `HEADER_ROWS` that may be the header, and as many after the candidate.
    pub(super) rows: Vec<Row>,
    pub(super) candidate: Option<Candidate>,
    pub(super) fault: Option<Fault>,
}

impl Survey {
    /// `expected` is `None` if the text has no header.
    pub(super) fn take(
        bytes: &[u8],
        is_whole: bool,
        dialect: Dialect,
        expected: Option<&[String]>,
    ) -> Self {
        let mut survey = Self { dialect, rows: Vec::new(), candidate: None, fault: None };
        let (mut splitter, mut records) = (Splitter::new(bytes, dialect, is_whole), Vec::new());
        while !survey.is_complete() {
            match splitter.advance(&mut records) {
                Ok(true) => {}
                Ok(false) => break,
                Err(fault) => survey.fault = Some(fault),
            }
            for record in &records {
                if !survey.is_complete() {
                    survey.add(&splitter, record, expected);
                }
            }
        }
        survey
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
        if fields > limits::COLUMNS {
            self.fault = Some(Fault { line: record.line, reason: too_many_columns() });
            return;
        }
        let (start, end) = (record.start as usize, splitter.field(record, fields - 1).end);
        // Another separator's blank row is no header under this one.
        let is_bare =
            wanted.is_some() && splitter.bytes[start..end].iter().all(|it| b",;|\t ".contains(it));
        let filled = (0..fields).filter(|&field| !is_bare && splitter.is_filled(record, field));
        let (filled, used) = filled.fold((0, 0), |(count, _), field| (count + 1, field + 1));
        let Dialect { separator, is_assumed, .. } = self.dialect;
        let doubted = if is_assumed && is_often_unquoted(separator) { fields } else { 0 };
        let quotes = (0..doubted)
            .map(|field| splitter.cell(record, field))
            .fold(QuoteUse::default(), |quotes, cell| {
                quotes.add((&splitter.bytes[cell.range], cell.quoted), separator)
            });
        let index = self.rows.len();
        self.rows.push(Row { line: record.line, start, end, fields, filled, used, quotes });

        let best = self.candidate.as_ref().map(|candidate| candidate.found);
        if filled == 0 || index >= HEADER_ROWS || best == Some(expected.len()) {
            return;
        }
        if wanted.is_some() && end - start > limits::HEADER_BYTES {
            let reason = format!(
                "the header is longer than {} MiB, which is the limit",
                limits::HEADER_BYTES >> 20
            );
            self.fault = Some(Fault { line: record.line, reason });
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
            self.candidate = Some(Candidate { index, found, labels, padded, next });
        }
    }
}
