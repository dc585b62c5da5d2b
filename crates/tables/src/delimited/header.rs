//! Finds the header and the separator, by the names of the key columns.

use std::cmp::Reverse;
use std::time::Duration;

use fileset_values::NameIndex;

use super::dialect::{Dialect, can_separate, parse_separator};
use super::doubts::{QUOTES_MAY_BE_TEXT, advice, escapes_kept, row_too_long};
use super::names::{distinct, repeated_key};
use super::scan::past_line_end;
use super::survey::{Candidate, Survey};
use crate::input::Feed;
use crate::text_file::{check_utf8, count_lines, excerpt};
use crate::{Error, Format, Notes, ReadOptions};

/// How long a live pipe may be silent before the rows so far must hold the header.
const PATIENCE: Duration = Duration::from_secs(2);
/// With the header found, no more than this is read to see the rows after it.
const SAMPLE_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Header {
    pub(super) dialect: Dialect,
    /// As written.
    pub(super) labels: Vec<String>,
    /// Distinct, and none empty.
    pub(super) names: Vec<String>,
    /// How many empty fields a row may have after its last column.
    pub(super) spare_fields: usize,
    /// The line on which the data starts.
    pub(super) next_line: u64,
    /// The header ended in CR, so an LF may still belong to it.
    pub(super) after_return: bool,
}

/// Leaves `feed` at the first row of data.
pub(super) fn read(
    feed: &mut Feed,
    format: Format,
    options: &ReadOptions,
    notes: &Notes,
) -> Result<Header, Error> {
    let is_sheet = format == Format::Xlsx;
    let announced = if is_sheet { None } else { skip_sep_line(feed)? };
    let first_line = 1 + u64::from(announced.is_some());
    let given = options.delimiter.as_deref().map(parse_separator).transpose()?.or(announced);
    let dialects = match (format, given) {
        (Format::Xlsx, _) => vec![Dialect::SHEET],
        (_, Some(separator)) => Dialect::candidates(options, &[separator])?,
        (Format::Tsv, None) => Dialect::candidates(options, b"\t,;|")?,
        (_, None) => Dialect::candidates(options, b",;\t|")?,
    };
    let expected = if options.no_header { &[][..] } else { &options.expected_columns };
    let record_bytes = options.record_bytes();
    let surveys = survey(feed, &dialects, (!options.no_header).then_some(expected), record_bytes)?;
    let survey = choose(&surveys, expected).map_err(|reason| feed.place.error(reason))?;
    let at_line =
        |line: u32, reason: String| feed.place.error_at(first_line + u64::from(line), reason);

    // A fault above the header may be why it was not found.
    let found = survey.candidate.as_ref().map(|candidate| candidate.found);
    if let Some(fault) = survey.fault.as_ref().filter(|_| found != Some(expected.len())) {
        return Err(at_line(fault.line, fault.reason.clone()));
    }
    let Some(candidate) = &survey.candidate else {
        return Err(match feed.held().len() > record_bytes {
            true => at_line(survey.rows.len() as u32, row_too_long(record_bytes)),
            false if feed.has_ended() && !survey.is_complete() => {
                Error::Empty { name: feed.place.name().to_owned() }
            }
            false => feed.place.error(format!("the first {} rows are blank", survey.rows.len())),
        });
    };
    let (above, row) = (&survey.rows[..candidate.index], survey.rows[candidate.index]);
    let head = &feed.held()[..candidate.next];
    check_utf8(head).map_err(|(at, reason)| at_line(count_lines(&head[..at]) as u32, reason))?;
    if !options.no_header && head.contains(&0) {
        let reason = "the header holds NUL bytes; if this is UTF-16 text with no byte-order mark, \
                      set --encoding utf-16le or utf-16be";
        return Err(at_line(row.line, reason.to_owned()));
    }

    let header_line = first_line + u64::from(row.line);
    let titles: Vec<_> = above.iter().filter(|above| above.filled > 0).collect();
    if let Some(title) = titles.iter().find(|title| title.filled >= row.filled) {
        let text = &head[title.start..title.end];
        let reason = format!(
            "\"{}\" has as many values as the header on line {header_line} below it, so it may be \
             data; remove it, or use --no-header if the file has no header{}",
            excerpt(text),
            if text.starts_with(b"#") && !is_sheet { advice(text, survey.dialect) } else { "" }
        );
        return Err(at_line(title.line, reason));
    }
    notes.add_blank_rows((above.len() - titles.len()) as u64);
    if let Some(first) = titles.first() {
        let rows = if titles.len() == 1 { "row" } else { "rows" };
        notes.add(format!(
            "{}: skipped {} {rows} above the header, starting with \"{}\"",
            feed.place.name(),
            titles.len(),
            excerpt(&head[first.start..first.end])
        ));
    }

    let (width, spare_fields) = measure(survey, candidate, options.no_header);
    let labels = candidate.labels[..width].to_vec();
    if let Some(reason) = repeated_key(&labels, expected) {
        return Err(at_line(row.line, reason));
    }
    // A program that quotes every text quotes the names too.
    if let Some(quoted) =
        survey.data_rows().find(|data| data.quotes.needless && !row.quotes.needless)
    {
        if survey.data_rows().any(|data| data.quotes.bare) {
            let reason =
                format!("other quotes in this file are ordinary characters; {QUOTES_MAY_BE_TEXT}");
            return Err(at_line(quoted.line, reason));
        }
        notes
            .add(at_line(quoted.line, format!("dropped quotes; {QUOTES_MAY_BE_TEXT}")).to_string());
    }
    let (skipped, next_line) = match (options.no_header, is_sheet) {
        (true, _) => (row.start, header_line),
        (false, true) => (candidate.next, header_line + 1),
        (false, false) => (candidate.next, first_line + count_lines(head)),
    };
    let after_return = head[..skipped].ends_with(b"\r");
    let dialect = Dialect { padded: candidate.padded, ..survey.dialect };
    let first_rows = &feed.held()[..survey.rows.last().map_or(0, |last| last.end)];
    if dialect.is_assumed
        && let Some(note) = escapes_kept(first_rows, dialect)
    {
        notes.add(format!("{}: {note}", feed.place.name()));
    }
    feed.skip(skipped);
    let names = distinct(&labels, expected);
    Ok(Header { dialect, labels, names, spare_fields, next_line, after_return })
}

/// The row of a sheet's text that would be its header, from 0, and its cells.
pub(crate) fn sheet_header(text: &[u8], expected: &[String]) -> Option<(u32, NameIndex)> {
    let survey = Survey::take(text, true, Dialect::SHEET, Some(expected));
    let candidate = survey.candidate?;
    Some((survey.rows[candidate.index].line, NameIndex::new(distinct(&candidate.labels, expected))))
}

/// Excel's `sep=;` line.
fn skip_sep_line(feed: &mut Feed) -> Result<Option<u8>, Error> {
    for prefix in [&b"sep="[..], b"SEP=", b"Sep=", b"\"sep="] {
        if !feed.starts_with(prefix)? {
            continue;
        }
        // The byte after a CR tells whether the line end is over.
        let line_end = |held: &[u8]| memchr::memchr2(b'\n', b'\r', &held[..held.len() - 1]);
        while !feed.has_ended() && line_end(feed.held()).is_none() && feed.held().len() < 1 << 16 {
            feed.fill_more(None)?;
        }
        let Some(end) = memchr::memchr2(b'\n', b'\r', feed.held()) else { break };
        if let [separator, rest @ ..] = &feed.held()[prefix.len()..end]
            && can_separate(*separator)
            && rest.iter().all(|byte| byte == separator || b"\" ".contains(byte))
        {
            let separator = *separator;
            feed.skip(past_line_end(feed.held(), end));
            return Ok(Some(separator));
        }
    }
    Ok(None)
}

/// Reads until the header is in sight, or cannot be.
fn survey(
    feed: &mut Feed,
    dialects: &[Dialect],
    expected: Option<&[String]>,
    record_bytes: usize,
) -> Result<Vec<Survey>, Error> {
    let mut has_lingered = false;
    loop {
        let take = |&dialect| Survey::take(feed.held(), feed.has_ended(), dialect, expected);
        let surveys: Vec<Survey> = dialects.iter().map(take).collect();
        let best = best(&surveys);
        let found = best.candidate.as_ref().filter(|it| it.found == expected.map_or(0, <[_]>::len));
        let is_done = match found {
            // Whether an unnamed last column is real shows only in the rows.
            Some(found) if feed.is_live() => {
                has_lingered || found.labels.last().is_some_and(|label| !label.is_empty())
            }
            Some(_) => best.is_complete() || feed.held().len() > SAMPLE_BYTES,
            None => surveys.iter().all(Survey::is_complete),
        };
        if is_done || feed.has_ended() || feed.held().len() > record_bytes {
            return Ok(surveys);
        }
        if found.is_some() && feed.is_live() {
            feed.fill(SAMPLE_BYTES)?;
            has_lingered = true;
        } else if !feed.fill_more(best.candidate.as_ref().map(|_| PATIENCE))? {
            return Ok(surveys);
        }
    }
}

/// Most names found, then the earliest row, then the most cells, then the likeliest separator.
fn best(surveys: &[Survey]) -> &Survey {
    let rank = |survey: &&Survey| {
        let Some(candidate) = &survey.candidate else { return (survey.fault.is_some(), None) };
        let row = survey.rows[candidate.index];
        // A row that no separator splits must not hide one that is too wide under the right one.
        (
            candidate.found > 0 || row.fields > 1,
            Some((candidate.found, Reverse(row.start), row.used)),
        )
    };
    surveys.iter().rev().max_by_key(rank).unwrap_or(&surveys[0])
}

/// With no names to look for, the separator is the one that gives every row as many fields.
fn choose<'a>(surveys: &'a [Survey], expected: &[String]) -> Result<&'a Survey, String> {
    let is_even = |survey: &&Survey| {
        let fields = survey.candidate.as_ref().map_or(0, |candidate| candidate.labels.len());
        fields > 1 && survey.data_rows().all(|row| row.fields == fields)
    };
    let even: Vec<&Survey> = surveys.iter().filter(is_even).collect();
    match even[..] {
        _ if !expected.is_empty() => Ok(best(surveys)),
        [] => Ok(best(surveys)),
        [only] => Ok(only),
        // Values seldom hold a tab.
        _ if let Some(tabs) = even.iter().find(|survey| survey.dialect.separator == b'\t') => {
            Ok(tabs)
        }
        [first, second, ..] => Err(format!(
            "the separator could be '{}' or '{}'; set --delimiter",
            char::from(first.dialect.separator),
            char::from(second.dialect.separator)
        )),
    }
}

/// The number of columns, and of empty fields that trailing separators add to a row.
fn measure(survey: &Survey, candidate: &Candidate, no_header: bool) -> (usize, usize) {
    let (header, rows) = (survey.rows[candidate.index], survey.data_rows());
    let used = rows.clone().map(|row| row.used).fold(header.used, usize::max);
    let width = if no_header { header.fields } else { used.min(header.fields) };
    // One odd row is more likely to hold an unquoted separator.
    let all_trail = rows.clone().next().is_some()
        && used <= width
        && rows.clone().all(|row| row.fields == header.fields + 1);
    (width, header.fields - width + usize::from(all_trail))
}
