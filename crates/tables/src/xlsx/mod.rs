//! A workbook's sheet as delimited text, so that one reader finds headers and rows in both.

mod cell_text;
mod merges;
mod sheet;

use std::io::{self, BufRead, BufReader, Cursor, Read};

use bytes::Bytes;
use calamine::{Reader, SheetType, SheetVisible, Xlsx};
use fileset_values::{find_name, printable};

use self::sheet::{Sheet, too_large};
use crate::Error;
use crate::guard::guarded;
use crate::input::{Feed, Inputs};

type Workbook = Xlsx<Cursor<Bytes>>;
type Failure = Box<dyn std::error::Error>;

/// Makes `feed` give the chosen sheet, one record a row.
pub(crate) fn replace_with_text(feed: &mut Feed, inputs: &Inputs) -> Result<(), Error> {
    let bytes = feed.whole(inputs.memory_bytes())?;
    let place = &feed.place;
    let unreadable = |cause| place.error(format!("cannot be read as an xlsx workbook: {cause}"));
    // The shared strings, the cells' text and its padded copy are held at once.
    let most_bytes = inputs.memory_bytes() / 3;
    let cell_bytes = inputs.options.record_bytes();
    let mut workbook = guarded(|| open(bytes, most_bytes, cell_bytes)).map_err(unreadable)?;
    let sheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let names: Vec<String> = sheets.clone().map(|sheet| sheet.name.clone()).collect();
    let visible: Vec<String> = sheets
        .filter(|sheet| sheet.visible == SheetVisible::Visible)
        .map(|sheet| sheet.name.clone())
        .collect();
    let keys = &inputs.options.expected_columns;
    let has_header = !inputs.options.no_header;

    let name = if let Some(asked) = &inputs.options.sheet {
        let by_number = || names.get(asked.trim().parse::<usize>().ok()?.checked_sub(1)?);
        let by_name = find_name(&names, asked).ok().map(|index| &names[index]);
        by_name.or_else(by_number).ok_or_else(|| {
            let (asked, names) = (printable(asked), printable(&names.join("\", \"")));
            place.error(format!("--sheet: there is no \"{asked}\"; the sheets are \"{names}\""))
        })?
    } else {
        let mut chosen =
            visible.first().ok_or_else(|| place.error("no sheet is visible; set --sheet"))?;
        if visible.len() > 1 {
            for name in &visible {
                let mut sheet =
                    Sheet { workbook: &mut workbook, name, keys, has_header, most_bytes };
                if guarded(|| sheet.header()).map_err(unreadable)?.has_every_key {
                    chosen = name;
                    break;
                }
            }
            inputs.notes.add(format!(
                "{}: read only the sheet \"{}\", one of {}; --sheet names another",
                place.name(),
                printable(chosen),
                visible.len()
            ));
        }
        chosen
    };
    let mut sheet = Sheet { workbook: &mut workbook, name, keys, has_header, most_bytes };
    let reading = guarded(|| sheet.read()).map_err(unreadable)?;
    if let Some((row, reason)) = reading.fault {
        return Err(place.error_at(u64::from(row) + 1, reason));
    }
    for note in reading.notes {
        inputs.notes.add(format!("{}: {note}", place.name()));
    }
    feed.replace(reading.text);
    Ok(())
}

/// `most_bytes` bounds the shared strings, and `cell_bytes` any one text of a sheet.
fn open(bytes: Bytes, most_bytes: usize, cell_bytes: usize) -> Result<Workbook, Failure> {
    // Sheets are streamed, but the library loads each cell, the shared strings and the styles whole.
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes.clone()))?;
    for index in 0..archive.len() {
        let name =
            archive.name_for_index(index).transpose()?.unwrap_or_default().to_ascii_lowercase();
        let (is_whole, is_sheet) = (
            ["xl/sharedstrings.xml", "xl/styles.xml"].contains(&&*name),
            name.starts_with("xl/worksheets/"),
        );
        if !is_whole && !is_sheet {
            continue;
        }
        let part = archive.by_index(index)?;
        if is_whole && part.size() > most_bytes as u64 {
            return Err(too_large(most_bytes).into());
        }
        if part.size() > cell_bytes as u64 && has_text_over(cell_bytes, part)? {
            let size = cell_bytes >> 10;
            return Err(format!(
                "a cell in {name} is longer than {size} KiB, its share of --memory"
            )
            .into());
        }
    }
    Ok(Xlsx::new(Cursor::new(bytes))?)
}

fn has_text_over(most_bytes: usize, xml: impl Read) -> io::Result<bool> {
    let (mut xml, mut since_tag) = (BufReader::with_capacity(64 << 10, xml), 0);
    while since_tag <= most_bytes {
        let bytes = xml.fill_buf()?;
        let len = bytes.len();
        if len == 0 {
            return Ok(false);
        }
        since_tag = memchr::memrchr(b'<', bytes).map_or(since_tag + len, |tag| len - tag);
        xml.consume(len);
    }
    Ok(true)
}
