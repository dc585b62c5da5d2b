//! What the readers of delimited text and JSON share.

use fileset_values::printable;

use crate::limits;

pub(crate) const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// The line breaks in `bytes`: LF, CRLF or CR.
pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    let lone = |&at: &usize| bytes.get(at + 1) != Some(&b'\n');
    let returns = memchr::memchr_iter(b'\r', bytes).filter(lone).count();
    (memchr::memchr_iter(b'\n', bytes).count() + returns) as u64
}

/// The offset of the first byte that is not UTF-8, and what to say about it.
pub(crate) fn check_utf8(bytes: &[u8]) -> Result<(), (usize, String)> {
    let Err(error) = simdutf8::compat::from_utf8(bytes) else { return Ok(()) };
    let at = error.valid_up_to();
    let near = &bytes[at.saturating_sub(24)..at];
    let start = memchr::memrchr2(b'\n', b'\r', near).map_or(0, |end| end + 1);
    let before = printable(String::from_utf8_lossy(&near[start..]).trim_start_matches('\u{FFFD}'));
    let reason = format!(
        "the bytes after \"{before}\" are not UTF-8, or not in the encoding given; name the file's \
         encoding with --encoding, such as --encoding windows-1252"
    );
    Err((at, reason))
}

/// The start of some text, for a message.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    const SHOWN_BYTES: usize = 60;
    let shown = String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN_BYTES)]);
    let more = if bytes.len() > SHOWN_BYTES { "…" } else { "" };
    printable(shown.trim_end_matches('\u{FFFD}')) + more
}

pub(crate) fn record_too_long(most_bytes: usize) -> String {
    let limit = match most_bytes {
        limits::RECORD_BYTES => format!("{} MiB, which is the limit", most_bytes >> 20),
        _ => format!("{} KiB, which is its share of --memory", most_bytes >> 10),
    };
    format!("this record is longer than {limit}; a quote may be left open")
}

/// The length of the byte-order marks that `bytes` start with. `cat` leaves one for each file.
pub(crate) fn byte_order_marks(bytes: &[u8]) -> usize {
    3 * bytes.chunks(3).take_while(|&three| three == BYTE_ORDER_MARK).count()
}
