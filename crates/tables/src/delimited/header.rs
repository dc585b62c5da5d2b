//! Finds the header and the separator, by the names of the key columns.

use std::borrow::Cow;
use std::cmp::Reverse;

use fileset_values::{NameIndex, counted};

use super::dialect::{Dialect, can_separate, parse_separator};
use super::doubts::{advice, row_too_long};
use super::names::{distinct, repeated_key};
use super::scan::past_line_end;
use super::signs::Signs;
use super::split::Fault;
use super::survey::{Candidate, Row, Survey};
use crate::input::Feed;
use crate::input::probing::{own_columns, rejects_separator};
use crate::records::{Faults, patience_left};
use crate::text_file::{check_utf8, count_lines, excerpt};
use crate::{Error, Format, Notes, ReadOptions};

/// With the header found, no more than this is read to see the rows after it.
const SAMPLE_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Header {
    pub(super) dialect: Dialect,
    /// As written.
    pub(super) labels: Vec<String>,
    /// Distinct, and none empty.
    pub(super) names: Vec<String>,
    /// How many columns a rejects file has after these.
    pub(super) added_fields: usize,
    /// How many empty fields a row may have after its last column.
    pub(super) spare_fields: usize,
    /// The line on which the data starts.
    pub(super) next_line: u64,
    /// The header ended in CR, so an LF may still belong to it.
    pub(super) after_return: bool,
    pub(super) signs: Signs,
    /// The lines above it that were set aside.
    pub(super) faults: Faults,
}

/// Leaves `feed` at the first row of data.
pub(super) fn read(
    feed: &mut Feed,
    format: Format,
    options: &ReadOptions,
    notes: &Notes,
) -> Result<Header, Error> {
    let is_sheet = format == Format::Xlsx;
    let as_we_write = if is_sheet { None } else { rejects_separator(feed, options)? };
    let options = &as_we_write.map_or(Cow::Borrowed(options), |separator| {
        Cow::Owned(ReadOptions {
            delimiter: Some(char::from(separator).into()),
            quote: Some('"'.into()),
            escape: None,
            comment: None,
            no_header: false,
            ..options.clone()
        })
    });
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
    let surveys = survey(feed, &dialects, options)?;
    let survey = choose(&surveys, expected, options.rejects_malformed)
        .map_err(|reason| feed.place.error(reason))?;
    let at_line =
        |line: u32, reason: String| feed.place.error_at(first_line + u64::from(line), reason);

    // A fault above the header may be why it was not found.
    let found = survey.candidate.as_ref().map(|candidate| candidate.found);
    let fault = survey.fault.as_ref().or(survey.passed.first().filter(|_| found.is_none()));
    if let Some(fault) = fault.filter(|_| found != Some(expected.len())) {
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
    let mut faults = Faults::new(options.rejects_malformed);
    // A first row of data is checked with the others.
    let checked = match (faults.rejects(), options.no_header) {
        (false, _) => 0..head.len(),
        (true, false) => row.start..head.len(),
        (true, true) => 0..0,
    };
    check_utf8(&head[checked.clone()])
        .map_err(|(at, reason)| at_line(count_lines(&head[..checked.start + at]) as u32, reason))?;
    if !options.no_header && head[checked].contains(&0) {
        let reason = "the header holds NUL bytes; if this is UTF-16 text with no byte-order mark, \
                      set --encoding utf-16le or utf-16be";
        return Err(at_line(row.line, reason.to_owned()));
    }

    let header_line = first_line + u64::from(row.line);
    let position = |line: u32| feed.place.position(first_line + u64::from(line));
    for Fault { line, text, reason } in survey.passed.iter().filter(|it| it.line < row.line) {
        faults.add(position(*line), &head[text.clone()], at_line(*line, reason.clone()));
    }
    let (titles, data): (Vec<&Row>, Vec<&Row>) =
        above.iter().filter(|above| above.filled > 0).partition(|it| it.filled < row.filled);
    for data in &data {
        let text = &head[data.start..data.end];
        let reason = format!(
            "\"{}\" has as many values as the header on line {header_line} below it, so it may be \
             data; remove it, or use --no-header if the file has no header{}",
            excerpt(text),
            if text.starts_with(b"#") && !is_sheet { advice(text, survey.dialect) } else { "" }
        );
        if !faults.rejects() {
            return Err(at_line(data.line, reason));
        }
        faults.add(position(data.line), text, at_line(data.line, reason));
    }
    notes.add_blank_rows((above.len() - titles.len() - data.len()) as u64);
    if let Some(first) = titles.first() {
        notes.add(format!(
            "{}: skipped {} above the header, starting with \"{}\"",
            feed.place.name(),
            counted(titles.len() as u64, "row"),
            excerpt(&head[first.start..first.end])
        ));
    }

    let (width, spare_fields) = measure(survey, candidate, options.no_header);
    let own = own_columns(&candidate.labels[..width], options).max(width.min(1));
    let (labels, added_fields) = (candidate.labels[..own].to_vec(), width - own);
    if let Some(reason) = repeated_key(&labels, expected) {
        return Err(at_line(row.line, reason));
    }
    let (skipped, next_line) = match (options.no_header, is_sheet) {
        (true, _) => (row.start, header_line),
        (false, true) => (candidate.next, header_line + 1),
        (false, false) => (candidate.next, first_line + count_lines(head)),
    };
    let after_return = head[..skipped].ends_with(b"\r");
    let dialect = Dialect { padded: candidate.padded, ..survey.dialect };
    let first_rows = &feed.held()[..survey.rows.last().map_or(0, |last| last.end)];
    let signs = Signs::new(dialect, first_rows, candidate.has_needless_quotes);
    feed.skip(skipped);
    let names = distinct(&labels, expected);
    Ok(Header {
        dialect,
        labels,
        names,
        added_fields,
        spare_fields,
        next_line,
        after_return,
        signs,
        faults,
    })
}

/// The row of a sheet's text that would be its header, from 0, and its cells.
pub(crate) fn sheet_header(text: &[u8], expected: &[String]) -> Option<(u32, NameIndex)> {
    let survey = Survey::take(text, (true, false), Dialect::SHEET, Some(expected));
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
    options: &ReadOptions,
) -> Result<Vec<Survey>, Error> {
    let expected = (!options.no_header).then_some(&options.expected_columns[..]);
    let (mut has_lingered, mut is_overdue, mut first_line_at) = (false, false, None);
    loop {
        let lines_end = memchr::memrchr2(b'\n', b'\r', feed.held()).map(|at| at + 1);
        // A quote that is still open by then is taken to stay so.
        let text = &feed.held()[..lines_end.filter(|_| is_overdue).unwrap_or(feed.held().len())];
        let ending = (feed.has_ended() || is_overdue, options.rejects_malformed);
        let take = |&dialect| Survey::take(text, ending, dialect, expected);
        let surveys: Vec<Survey> = dialects.iter().map(take).collect();
        let best = best(&surveys);
        let found = best.candidate.as_ref().filter(|it| it.found == expected.map_or(0, <[_]>::len));
        // It takes two more rows to outvote a malformed first one.
        let needs_votes =
            options.no_header && options.rejects_malformed && best.data_rows().count() < 2;
        let is_done = match found {
            Some(_) if needs_votes => best.is_complete(),
            // Whether an unnamed last column is real shows only in the rows.
            Some(found) if feed.is_live() => {
                has_lingered || found.labels.last().is_some_and(|label| !label.is_empty())
            }
            Some(_) => best.is_complete() || feed.held().len() > SAMPLE_BYTES,
            None => surveys.iter().all(Survey::is_complete),
        };
        let is_decided = is_overdue && (best.candidate.is_some() || best.fault.is_some());
        if is_done || is_decided || feed.has_ended() || feed.held().len() > options.record_bytes() {
            return Ok(surveys);
        }
        if found.is_some() && feed.is_live() && !needs_votes {
            feed.fill(SAMPLE_BYTES)?;
            has_lingered = true;
        } else {
            // Counted from the first line, so that a trickle of rows does not put off the error.
            let patience =
                lines_end.filter(|_| !is_overdue).map(|_| patience_left(&mut first_line_at));
            is_overdue = match feed.fill_more(patience) {
                Err(error) if error.is_stop() && found.is_some() => true,
                has_more => !has_more?,
            };
            first_line_at = first_line_at.filter(|_| !is_overdue);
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

/// With no names to look for, the separator is the one that gives every row as many fields, or
/// most rows if some may be malformed.
fn choose<'a>(
    surveys: &'a [Survey],
    expected: &[String],
    allows_odd: bool,
) -> Result<&'a Survey, String> {
    let is_even = |survey: &&Survey| {
        let fields = survey.candidate.as_ref().map_or(0, |candidate| candidate.labels.len());
        let odd = survey.data_rows().filter(|row| row.fields != fields).count();
        fields > 1 && (odd == 0 || allows_odd && 2 * odd <= survey.data_rows().count())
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
    let fields = candidate.labels.len();
    let width = if no_header { fields } else { used.min(fields) };
    // One odd row is more likely to hold an unquoted separator.
    let all_trail = rows.clone().next().is_some()
        && used <= width
        && rows.clone().all(|row| row.fields == fields + 1);
    (width, fields - width + usize::from(all_trail))
}
