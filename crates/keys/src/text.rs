//! The rules of text keys.

use caseless::Caseless;
use fileset_values::trim;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// Appends `text` as the rules clean it, which may leave nothing.
pub(crate) fn write_clean(text: &str, exact: bool, nocase: bool, key: &mut Vec<u8>) {
    let text = if exact { text } else { trim(text) };
    if text.is_ascii() {
        let start = key.len();
        key.extend_from_slice(text.as_bytes());
        if nocase {
            key[start..].make_ascii_lowercase();
        }
        return;
    }
    match (exact, nocase) {
        (true, true) => write_chars(text.chars().default_case_fold(), key),
        // Folding does not keep canonical equivalence unless the text is decomposed first.
        (false, true) => write_chars(text.nfd().default_case_fold().nfc(), key),
        (false, false) if is_nfc_quick(text.chars()) != IsNormalized::Yes => {
            write_chars(text.nfc(), key);
        }
        (_, false) => key.extend_from_slice(text.as_bytes()),
    }
}

fn write_chars(characters: impl Iterator<Item = char>, key: &mut Vec<u8>) {
    for character in characters {
        key.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
}

/// Whether ASCII text is a key with nothing to trim.
#[inline]
pub(crate) fn has_clean_ends(text: &[u8]) -> bool {
    matches!((text.first(), text.last()), (Some(b'!'..), Some(b'!'..)))
}

/// Whether only case could set text apart from its key.
#[inline]
pub(crate) fn is_clean(text: &[u8]) -> bool {
    has_clean_ends(text) && text.is_ascii()
}
