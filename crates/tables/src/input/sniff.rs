//! What a file's first bytes say: compression, format and byte-order mark.

use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::transcode::Transcoder;
use super::{Feed, archive, probing, unread};
use crate::{Error, Format, ReadOptions};

const SIGNATURES: &[(&[u8], Format)] = &[
    (b"PAR1\x15", Format::Parquet),
    (b"ARROW1\0\0", Format::Arrow),
    (b"\xFF\xFF\xFF\xFF", Format::ArrowStream),
    (b"Obj\x01", Format::Avro),
    (archive::SIGNATURE, Format::Xlsx),
];

/// Settles the format, and leaves the feed giving plain bytes, or UTF-8 for text.
pub(super) fn settle_format(
    feed: &mut Feed,
    path: Option<&Path>,
    options: &ReadOptions,
    encoding: Option<&'static Encoding>,
) -> Result<Format, Error> {
    feed.stop = options.stop.clone();
    let format_of = |path: Option<&Path>| options.format.or(path.and_then(Format::of_path));
    decompress(feed)?;
    let mut member = None;
    if format_of(path) != Some(Format::Xlsx) && feed.starts_with(archive::SIGNATURE)? {
        member = archive::unwrap(feed, options.memory_bytes())?;
        decompress(feed)?;
    }
    let path = member.as_deref().or(path);
    for (signature, format) in SIGNATURES {
        if feed.starts_with(signature)? {
            return Ok(*format);
        }
    }
    unread::check_signature(feed)?;
    if let Some(format) = probing::rejects_format(feed, options)? {
        return decode_text(feed, None).map(|()| format);
    }
    let named = format_of(path);
    if let Some(format) = named.filter(|format| !format.is_text()) {
        return Ok(format);
    }
    decode_text(feed, encoding)?;
    let first = first_character(feed, options)?;
    unread::check_text(feed, path, options)?;
    match named {
        _ if !options.widths.is_empty() => Ok(Format::Csv),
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

fn decompress(feed: &mut Feed) -> Result<(), Error> {
    if feed.starts_with(b"\x1F\x8B")? {
        feed.decode_with(|stream| Ok(flate2::read::MultiGzDecoder::new(stream)))?;
    } else if feed.starts_with(b"\x28\xB5\x2F\xFD")? || feed.starts_with(b"\x50\x2A\x4D\x18")? {
        feed.decode_with(zstd::Decoder::new)?;
    }
    Ok(())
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
