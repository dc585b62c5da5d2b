//! Cuts one file at the ends of records.

use std::sync::Arc;

use super::decode::{Decoder, Found, Wanted};
use super::doubts::{row_too_long, rows_follow};
use super::header::Header;
use super::scan::{past_line_end, whole_records};
use super::split::{Splitter, spans_lines};
use crate::block::Block;
use crate::input::{Feed, Partitions, find_columns};
use crate::partitioned::folder_value;
use crate::records::{Faults, long_line, patience_left};
use crate::text_file::count_lines;
use crate::{Chunk, Error};

pub(super) struct Cutter {
    feed: Feed,
    decoder: Arc<Decoder>,
    line: u64,
    after_return: bool,
    /// Lines above the header that have been set aside, and are in no chunk yet.
    above: Option<Faults>,
}

impl Cutter {
    pub(super) fn new(
        feed: Feed,
        header: Header,
        (names, partitions): (&[String], &Partitions),
        wanted: &Arc<Wanted>,
    ) -> Result<Self, Error> {
        let fields = find_columns(names, &header.names, wanted.is_union, &feed.place)?;
        let found = |(field, name): (Option<usize>, &String)| {
            field.map_or_else(
                || Found::Absent(folder_value(partitions, name).map(Into::into)),
                Found::Field,
            )
        };
        let decoder = Arc::new(Decoder {
            wanted: wanted.clone(),
            place: feed.place.clone(),
            dialect: header.dialect,
            order: fields.into_iter().zip(names).map(found).collect(),
            width: header.labels.len() + header.added_fields,
            spare_fields: header.spare_fields,
            labels: header.labels,
            signs: header.signs,
        });
        let above = Some(header.faults).filter(|faults| faults.set_aside_count() > 0);
        Ok(Self { feed, decoder, line: header.next_line, after_return: header.after_return, above })
    }

    pub(super) fn next(&mut self, chunk_bytes: usize) -> Result<Option<Chunk>, Error> {
        if let Some(faults) = self.above.take() {
            return Ok(Some(self.chunk(Block::default(), faults)));
        }
        // Lines that are left over on a live pipe must not wait for more to come.
        if !(self.feed.is_live() && spans_lines(self.feed.held())) {
            self.feed.fill(chunk_bytes)?;
        }
        let Wanted { record_bytes, rejects_malformed, .. } = *self.decoder.wanted;
        let mut open_since = None;
        let (len, lines) = loop {
            if !self.feed.held().is_empty()
                && std::mem::take(&mut self.after_return)
                && self.feed.held()[0] == b'\n'
            {
                self.feed.skip(1);
            }
            self.feed.drop_end_mark();
            if let Some(cut) = self.find_cut() {
                break cut;
            }
            let held = self.feed.held();
            if self.feed.has_ended() {
                self.decoder.wanted.notes.add_blank_rows(count_lines(held));
                return Ok(None);
            }
            let first_line =
                memchr::memchr2(b'\n', b'\r', held).map(|end| past_line_end(held, end));
            if held.len() > record_bytes {
                let error = self.feed.place.error_at(self.line, row_too_long(record_bytes));
                match first_line {
                    _ if !rejects_malformed => return Err(error),
                    Some(len) => break (len, 1),
                    None => return self.pass_long_line(error).map(Some),
                }
            }
            // An open quote must not hold up the rows after it. Alone, its line is a fault.
            let Some(len) = first_line.filter(|_| self.holds_up_rows()) else {
                self.feed.fill_more(None)?;
                continue;
            };
            match self.feed.fill_more(Some(patience_left(&mut open_since))) {
                Ok(true) => {}
                Err(error) if !error.is_stop() => return Err(error),
                _ => break (len, 1),
            }
        };
        let text = self.feed.take(len);
        self.after_return = text.ends_with(b"\r");
        let chunk = self.chunk(text, Faults::new(rejects_malformed));
        self.line += lines;
        Ok(Some(chunk))
    }

    fn chunk(&self, text: Block, faults: Faults) -> Chunk {
        let (decoder, line) = (self.decoder.clone(), self.line);
        let batches = std::iter::once_with(move || decoder.decode(text, line, faults));
        Chunk::new(self.feed.take_progress(), batches.flatten())
    }

    fn pass_long_line(&mut self, error: Error) -> Result<Chunk, Error> {
        let (start, ending) = long_line(&mut self.feed, b"\n\r")?;
        let mut faults = Faults::new(true);
        faults.add(self.feed.place.position(self.line), &start, error);
        self.after_return = ending == Some(b'\r');
        self.line += 1;
        Ok(self.chunk(Block::default(), faults))
    }

    /// Whether a live pipe has rows behind a quote that is not closed.
    fn holds_up_rows(&self) -> bool {
        let Decoder { dialect, wanted, width, .. } = &*self.decoder;
        self.feed.is_live()
            && (dialect.is_assumed || wanted.rejects_malformed)
            && rows_follow(self.feed.held(), *width, dialect.separator)
    }

    /// How many bytes and lines to hand over.
    fn find_cut(&self) -> Option<(usize, u64)> {
        let (held, dialect) = (self.feed.held(), self.decoder.dialect);
        let (len, lines) = if self.feed.has_ended() {
            (held.len(), count_lines(held))
        } else if self.decoder.wanted.rejects_malformed && held.contains(&dialect.quote) {
            // Quotes pair differently after a line that is set aside.
            let lines = &held[..=memchr::memrchr2(b'\n', b'\r', held)?];
            Splitter::new(lines, dialect, false).measure()
        } else {
            whole_records(held, dialect)?
        };
        if self.decoder.width > 1 {
            return (len > 0).then_some((len, lines));
        }
        // With one column, a blank line is a row only if another row follows it.
        let filled = Some(held[..len].trim_ascii_end().len()).filter(|&filled| filled > 0)?;
        let end = memchr::memchr2(b'\n', b'\r', &held[filled..len]);
        let end = end.map_or(len, |end| past_line_end(held, filled + end));
        Some((end, lines - count_lines(&held[end..len])))
    }
}
