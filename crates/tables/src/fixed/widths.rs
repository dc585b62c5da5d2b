//! Where the columns lie in a line.

use encoding_rs::{Encoding, UTF_8};
use fileset_values::{NameIndex, printable};

use crate::text_file::excerpt;
use crate::{Error, ReadOptions};

/// What a width counts.
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Characters,
    /// Of the file's own encoding.
    Bytes,
}

pub(super) struct Widths {
    pub(super) names: Vec<String>,
    /// For each name, its number among the fields. A field with no name is skipped.
    pub(super) fields: Vec<usize>,
    /// Each field's start, and then the end of the last.
    pub(super) bounds: Vec<usize>,
    /// Unless it is given, it is characters, and a line that seems to mean bytes is an error.
    measure: Option<Measure>,
    encoding: &'static Encoding,
}

impl Widths {
    pub(super) fn parse(
        options: &ReadOptions,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, Error> {
        let usage = |reason: String| Error::Usage(format!("--widths: {reason}"));
        if options.delimiter.is_some() || options.quote.is_some() || options.escape.is_some() {
            return Err(usage("such text has no --delimiter, --quote or --escape".to_owned()));
        }
        let measure = match options.width_unit.as_deref().map(str::to_ascii_lowercase).as_deref() {
            None => None,
            Some("characters" | "chars") => Some(Measure::Characters),
            Some("bytes") => Some(Measure::Bytes),
            Some(other) => {
                let other = printable(other);
                let reason = format!("--width-unit is characters or bytes, not \"{other}\"");
                return Err(Error::Usage(reason));
            }
        };
        let (mut names, mut fields, mut bounds) = (NameIndex::default(), Vec::new(), vec![0]);
        for (field, item) in options.widths.iter().enumerate() {
            let parts = item.rsplit_once(':').and_then(|(name, width)| {
                Some((name.trim(), width.trim().parse::<u32>().ok().filter(|&width| width > 0)?))
            });
            let Some((name, width)) = parts else {
                let item = printable(item);
                return Err(usage(format!("\"{item}\" is not NAME:WIDTH, as in id:4,name:10")));
            };
            if names.has_exactly(name) {
                return Err(usage(format!("\"{}\" comes twice", printable(name))));
            }
            if !name.is_empty() {
                names.push(name);
                fields.push(field);
            }
            bounds.push(bounds[field] + width as usize);
        }
        if fields.is_empty() {
            return Err(usage("no column has a name".to_owned()));
        }
        let (names, encoding) = (names.names().to_vec(), encoding.unwrap_or(UTF_8));
        Ok(Self { names, fields, bounds, measure, encoding })
    }

    pub(super) fn total(&self) -> usize {
        self.bounds[self.bounds.len() - 1]
    }

    fn stored_bytes(&self, text: &str) -> usize {
        self.encoding.encode(text).0.len()
    }

    /// The offset in `line` of each bound. False if one falls inside a character.
    fn locate(&self, line: &str, measure: Measure, offsets: &mut Vec<usize>) -> bool {
        let (mut characters, mut passed) = (line.chars(), 0);
        offsets.clear();
        self.bounds.iter().all(|&bound| {
            while passed < bound
                && let Some(character) = characters.next()
            {
                passed += match measure == Measure::Bytes && !character.is_ascii() {
                    true => self.stored_bytes(character.encode_utf8(&mut [0; 4])),
                    false => 1,
                };
            }
            offsets.push(line.len() - characters.as_str().len());
            passed <= bound
        })
    }

    /// As [`Self::locate`], for a line that is not ASCII alone.
    pub(super) fn locate_wide(&self, line: &str, offsets: &mut Vec<usize>) -> Result<(), String> {
        if !self.locate(line, self.measure.unwrap_or(Measure::Characters), offsets) {
            return Err("a column ends inside a character; check --widths and --width-unit".into());
        }
        if self.measure.is_some() || self.stored_bytes(line) != self.total() {
            return Ok(());
        }
        let mut in_bytes = Vec::new();
        let cells = |offsets: &[usize]| -> Vec<_> {
            offsets.windows(2).map(|it| line[it[0]..it[1]].trim_end_matches(' ')).collect()
        };
        if self.locate(line, Measure::Bytes, &mut in_bytes) && cells(&in_bytes) != cells(offsets) {
            return Err(format!(
                "\"{}\" fills the widths in bytes, but not in characters; say which they count, \
                 with --width-unit bytes or --width-unit characters",
                excerpt(line.as_bytes())
            ));
        }
        Ok(())
    }

    /// Whether a line holds the columns' names, each in its place.
    pub(super) fn is_header(&self, line: &str) -> bool {
        let mut offsets = Vec::new();
        self.locate(line, Measure::Characters, &mut offsets);
        let cell = |&field: &usize| line[offsets[field]..offsets[field + 1]].trim().to_lowercase();
        let cells: Vec<_> = self.fields.iter().map(cell).collect();
        let fits =
            |(cell, name): (&String, &String)| cell.is_empty() || *cell == name.to_lowercase();
        cells.iter().any(|cell| !cell.is_empty()) && cells.iter().zip(&self.names).all(fits)
    }

    /// Whether a line names columns as delimited text or JSON would.
    pub(super) fn is_other_header(&self, line: &str) -> bool {
        let names = NameIndex::new(&self.names);
        let words = line.split([',', ';', '|', '\t', '"', '{', ':']);
        let known = words.filter(|word| !names.is_missing(word)).count();
        line.trim_end().contains([',', ';', '|', '\t', '"']) && known >= self.names.len().min(2)
    }
}
