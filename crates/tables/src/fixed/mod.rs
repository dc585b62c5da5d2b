//! Fixed-width text: a record a line, whose columns are known by their places.

mod decode;
mod widths;

use std::sync::Arc;

use self::decode::{Decoder, line_end};
use self::widths::Widths;
use crate::block::Block;
use crate::input::{Feed, Input, Inputs};
use crate::locations::Unit;
use crate::reader::Table;
use crate::records::{Faults, long_line, text_schema};
use crate::text_file::{count_lines, excerpt};
use crate::{Chunk, Chunks, Error, Format, Layout, ReadPlan, Shape};

const FOLD: &str = "; if the records have no line ends, add them with `fold -b -w WIDTH`";

pub(crate) struct FixedTable {
    widths: Widths,
    comment: Option<u8>,
    cutter: Cutter,
    inputs: Inputs,
}

impl FixedTable {
    pub(crate) fn open(first: Input, inputs: Inputs) -> Result<Self, Error> {
        let widths = Widths::parse(&inputs.options, inputs.encoding)?;
        let comment = inputs.options.comment.as_deref().map(|mark| match *mark.as_bytes() {
            [mark] if mark.is_ascii_punctuation() => Ok(mark),
            _ => Err(Error::Usage("--comment takes one ASCII punctuation mark".to_owned())),
        });
        let comment = comment.transpose()?;
        Ok(Self { cutter: Cutter::new(first, &widths, &inputs)?, widths, comment, inputs })
    }
}

impl Table for FixedTable {
    fn names(&self) -> Vec<String> {
        self.widths.names.clone()
    }

    fn layout(&self) -> Option<Layout> {
        Some(Layout::plain(Format::Csv))
    }

    fn chunks(self: Box<Self>, plan: ReadPlan) -> Result<Chunks, Error> {
        let Self { widths, comment, mut cutter, mut inputs } = *self;
        let names = widths.names.clone();
        let projection = plan.projection(&names, None, cutter.feed.place.name())?;
        let schema = text_schema(&names, &projection);
        let decoder = Arc::new(Decoder {
            schema: schema.clone(),
            fields: projection.iter().map(|&at| widths.fields[at]).collect(),
            widths,
            comment,
            nulls: inputs.options.nulls.clone(),
            notes: inputs.notes.clone(),
        });
        Ok(Chunks::new(Shape::of(schema), names, inputs.notes.clone(), move || {
            loop {
                let (line, mut faults) =
                    (cutter.line, Faults::new(inputs.options.rejects_malformed));
                if let Some(text) = cutter.next(plan.chunk_bytes, &mut faults)? {
                    let (decoder, place) = (decoder.clone(), cutter.feed.place.clone());
                    let batches =
                        std::iter::once_with(move || decoder.decode(&text, (&place, line), faults));
                    return Ok(Some(Chunk::new(cutter.feed.take_progress(), batches.flatten())));
                }
                let Some(input) = inputs.open_like(Format::Csv)? else { return Ok(None) };
                cutter = Cutter::new(input, &decoder.widths, &inputs)?;
            }
        }))
    }
}

/// Cuts one file at the ends of lines.
struct Cutter {
    feed: Feed,
    line: u64,
    record_bytes: usize,
}

impl Cutter {
    fn new(input: Input, widths: &Widths, inputs: &Inputs) -> Result<Self, Error> {
        let place = input.feed.place.clone();
        if !input.format.is_text() {
            return Err(place.error("this is a workbook, among files of fixed-width text"));
        }
        place.count_in(Unit::Line);
        let mut this =
            Self { feed: input.feed, line: 1, record_bytes: inputs.options.record_bytes() };
        let whole = this.whole_lines()?.unwrap_or(0);
        let (end, next) = line_end(&this.feed.held()[..whole], 0);
        let first = String::from_utf8_lossy(&this.feed.held()[..end]);
        if widths.is_header(&first) {
            inputs.notes.add(format!("{}: skipped line 1, which names the columns", place.name()));
            this.feed.skip(next);
            this.line = 2;
        } else if widths.is_other_header(&first) {
            let first = excerpt(first.as_bytes());
            let reason = format!("\"{first}\" is not fixed-width text; read it without --widths");
            return Err(place.error_at(1, reason));
        }
        Ok(this)
    }

    /// Reads until a line is whole, and gives the length of all that are. `None` if it is too long.
    fn whole_lines(&mut self) -> Result<Option<usize>, Error> {
        loop {
            self.feed.drop_end_mark();
            let held = self.feed.held();
            // An LF may yet follow a last CR.
            let settled = held.strip_suffix(b"\r").unwrap_or(held);
            match memchr::memrchr2(b'\n', b'\r', settled) {
                _ if self.feed.has_ended() => return Ok(Some(held.len())),
                Some(end) => return Ok(Some(end + 1)),
                None if held.len() > self.record_bytes => return Ok(None),
                None => self.feed.fill_more(None)?,
            };
        }
    }

    fn next(&mut self, chunk_bytes: usize, faults: &mut Faults) -> Result<Option<Block>, Error> {
        self.feed.fill(chunk_bytes)?;
        let Some(len) = self.whole_lines()? else {
            self.pass_long_line(faults)?;
            return Ok(Some(Block::default()));
        };
        let text = (len > 0).then(|| self.feed.take(len));
        self.line += text.as_deref().map_or(0, count_lines);
        Ok(text)
    }

    fn pass_long_line(&mut self, faults: &mut Faults) -> Result<(), Error> {
        let size = self.record_bytes >> 10;
        let reason = format!("this line is longer than {size} KiB, its share of --memory{FOLD}");
        let error = self.feed.place.error_at(self.line, reason);
        if !faults.rejects() {
            return Err(error);
        }
        let (start, ending) = long_line(&mut self.feed, b"\n\r")?;
        if ending == Some(b'\r') && self.feed.starts_with(b"\n")? {
            self.feed.skip(1);
        }
        faults.add(self.feed.place.position(self.line), &start, error);
        self.line += 1;
        Ok(())
    }
}
