//! Formats that are not read, known so that each is refused by its name.

use std::path::Path;

use super::Feed;
use crate::layout::extension;
use crate::{Error, ReadOptions};

const CONVERT: &str = "convert it to Parquet or CSV";
const DECOMPRESS: &str = "decompress it, or use gzip, zstd or zip";

/// First bytes that no text has.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (
        b"\xD0\xCF\x11\xE0",
        "an old or password-protected Excel file",
        "save it as plain xlsx or CSV",
    ),
    (b"\xFD7zXZ\0", "compressed with xz", DECOMPRESS),
    (b"\x04\x22\x4D\x18", "compressed with LZ4", DECOMPRESS),
    (b"\xFF\x06\0\0sNaPpY", "compressed with Snappy", DECOMPRESS),
    (b"7z\xBC\xAF\x27\x1C", "a 7z archive", "unpack it"),
    (b"Rar!\x1A\x07", "a RAR archive", "unpack it"),
    (b"SQLite format 3\0", "an SQLite database", "write its path as sqlite:PATH, and add --table"),
    (b"\xFF\xFE\0\0", "UTF-32, which --encoding cannot read", "save it as UTF-8"),
    (b"\0\0\xFE\xFF", "UTF-32, which --encoding cannot read", "save it as UTF-8"),
    (b"\x89HDF\r\n", "an HDF5 file, which is not read", CONVERT),
    (b"\x93NUMPY", "a NumPy array, which is not read", CONVERT),
    (b"<stata_dta>", "a Stata file, which is not read", CONVERT),
    (b"HEADER RECORD*******LIB", "a SAS transport file, which is not read", CONVERT),
    (b"%PDF-1.", "a PDF document, which is not read", CONVERT),
];

/// Marks that text could have too, with their offsets. They count only in a file that is no text.
const WEAK_SIGNATURES: &[(usize, &[u8], &str, &str)] = &[
    (0, b"ORC", "an ORC file, which is not read", CONVERT),
    (0, b"BZh", "compressed with bzip2", DECOMPRESS),
    (0, b"FEA1", "a Feather file of version 1, which is not read", CONVERT),
    (0, b"SEQ", "a Hadoop sequence file, which is not read", CONVERT),
    (0, b"$FL", "an SPSS file, which is not read", CONVERT),
    (0, b"PARE", "encrypted Parquet, which is not read", "decrypt it"),
    (8, b"DUCK", "a DuckDB database, which is not read", CONVERT),
    (257, b"ustar", "a tar archive", "unpack it"),
];

/// Formats of text that hold no table of ours, by extension.
const MARKUP: &str = "htm html kml sql toml xml yaml yml";

fn is_binary(bytes: &[u8]) -> bool {
    // Separators, and the control characters that turn up in text, are left out.
    bytes.iter().take(1 << 10).any(|byte| matches!(byte, 0 | 2..=8 | 0x0E..=0x19))
}

/// Refuses what the first bytes show to be such a format.
pub(super) fn check_signature(feed: &mut Feed) -> Result<(), Error> {
    for (signature, what, remedy) in SIGNATURES {
        if feed.starts_with(signature)? {
            return Err(feed.place.error(format!("this is {what}; {remedy}")));
        }
    }
    let head = feed.held();
    let has = |offset: usize, mark| head.get(offset..).is_some_and(|rest| rest.starts_with(mark));
    match WEAK_SIGNATURES.iter().find(|(offset, mark, ..)| has(*offset, mark)) {
        Some((.., what, remedy)) if is_binary(head) || head.get(4..10) == Some(b"1AY&SY") => {
            Err(feed.place.error(format!("this is {what}; {remedy}")))
        }
        _ => Ok(()),
    }
}

/// Refuses what is about to be taken for a table of text, if its name or its start says otherwise.
/// Many a file that is named `.xls` or `.db` is delimited text, so the name alone is not enough.
pub(super) fn check_text(
    feed: &Feed,
    path: Option<&Path>,
    options: &ReadOptions,
) -> Result<(), Error> {
    if options.format.is_some() {
        return Ok(());
    }
    let head = feed.held().trim_ascii_start();
    let opens_with =
        |tag: &[u8]| head.get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag));
    let extension = path.and_then(extension).unwrap_or_default().to_ascii_lowercase();
    let is_among = |names: &str| names.split(' ').any(|name| name == extension);
    let what = if opens_with(b"<!doctype html") || opens_with(b"<html") {
        "an HTML page".to_owned()
    } else if opens_with(b"<?xml") {
        "XML".to_owned()
    } else if is_among(MARKUP) && !options.describes_delimited()
        || is_binary(head) && crate::layout::UNWRITTEN.into_iter().any(is_among)
    {
        format!("a .{extension} file")
    } else {
        return Ok(());
    };
    Err(feed.place.error(format!(
        "this is {what}, which is not read; {CONVERT}, or set --input-format if it is a table of text"
    )))
}
