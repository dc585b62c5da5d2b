//! What a file's first bytes say: compression, format and byte-order mark.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::transcode::Transcoder;
use super::{Feed, probing};
use crate::{Error, Format, ReadOptions};

const SIGNATURES: &[(&[u8], Format)] = &[
    (b"PAR1\x15", Format::Parquet),
    (b"ARROW1\0\0", Format::Arrow),
    (b"\xFF\xFF\xFF\xFF", Format::ArrowStream),
    (b"PK\x03\x04", Format::Xlsx),
];

const UNREAD: &[(&[u8], &str)] = &[
    (b"\xD0\xCF\x11\xE0", "an old or password-protected Excel file; save it as plain xlsx or CSV"),
    (b"\xFD7zXZ\0", "compressed with xz; decompress it, or use gzip or zstd"),
    (b"BZh91AY&SY", "compressed with bzip2; decompress it, or use gzip or zstd"),
    (b"SQLite format 3\0", "an SQLite database; write its path as sqlite:PATH, and add --table"),
    (b"\xFF\xFE\0\0", "UTF-32, which --encoding cannot read; save it as UTF-8"),
    (b"\0\0\xFE\xFF", "UTF-32, which --encoding cannot read; save it as UTF-8"),
];

/// Settles the format, and leaves the feed giving plain bytes, or UTF-8 for text.
/// `named` is the format that the option or the extension names.
pub(super) fn settle_format(
    feed: &mut Feed,
    named: Option<Format>,
    options: &ReadOptions,
    encoding: Option<&'static Encoding>,
) -> Result<Format, Error> {
    probing::begin(feed, options);
    if feed.starts_with(b"\x1F\x8B")? {
        feed.decode_with(|stream| Ok(flate2::read::MultiGzDecoder::new(stream)))?;
    } else if feed.starts_with(b"\x28\xB5\x2F\xFD")? || feed.starts_with(b"\x50\x2A\x4D\x18")? {
        feed.decode_with(zstd::Decoder::new)?;
    }
    for (signature, format) in SIGNATURES {
        if feed.starts_with(signature)? {
            return Ok(*format);
        }
    }
    for (signature, what) in UNREAD {
        if feed.starts_with(signature)? {
            return Err(feed.place.error(format!("this is {what}")));
        }
    }
    if let Some(format) = probing::rejects_format(feed, named, options)? {
        return decode_text(feed, None).map(|()| format);
    }
    if let Some(format @ (Format::Parquet | Format::Arrow | Format::ArrowStream | Format::Xlsx)) =
        named
    {
        return Ok(format);
    }
    decode_text(feed, encoding)?;
    let first = first_character(feed, options)?;
    match named {
        Some(format) => Ok(format),
        None if options.describes_delimited() => Ok(Format::Csv),
        None if probing::is_json_after_noise(feed, options)? => Ok(Format::JsonLines),
        None => Ok(match first {
            Some(b'{') => Format::JsonLines,
            Some(b'[') => Format::Json,
            _ => Format::Csv,
        }),
    }
}

fn decode_text(feed: &mut Feed, mut encoding: Option<&'static Encoding>) -> Result<(), Error> {
    let marks = [(&b"\xEF\xBB\xBF"[..], UTF_8), (b"\xFF\xFE", UTF_16LE), (b"\xFE\xFF", UTF_16BE)];
    for (mark, marked) in marks {
        if feed.starts_with(mark)? {
            feed.skip(mark.len());
            encoding = Some(marked);
            break;
        }
    }
    if let Some(encoding) = encoding.filter(|&encoding| encoding != UTF_8) {
        feed.decode_with(|stream| Ok(Transcoder::new(stream, encoding)))?;
    }
    Ok(())
}

fn first_character(feed: &mut Feed, options: &ReadOptions) -> Result<Option<u8>, Error> {
    loop {
        let first = feed.held().trim_ascii_start().first().copied();
        if first.is_some() || feed.has_ended() || feed.held().len() > options.record_bytes() {
            return Ok(first);
        }
        feed.fill_more(None)?;
    }
}
