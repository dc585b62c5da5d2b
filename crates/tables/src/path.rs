//! What the spelling of a path says.

use std::borrow::Cow;
use std::path::Path;

use fileset_values::{is_remote, without_secrets};

pub(crate) fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

pub(crate) fn is_web(path: &Path) -> bool {
    is_remote(path) && path.as_os_str().as_encoded_bytes()[..4].eq_ignore_ascii_case(b"http")
}

pub(crate) fn is_zip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
}

/// Whether a table at `path` could only be a local file or folder of that very name: it is no
/// standard input, URL, pattern or member of an archive.
pub fn is_literal_path(path: &Path) -> bool {
    path != "-"
        && !is_remote(path)
        && !has_wildcard(&path.to_string_lossy())
        && !path.ancestors().skip(1).any(is_zip)
}

/// A URL without its login and its query, so that it ends with its file's name.
pub(crate) fn bare(path: &Path) -> Cow<'_, Path> {
    match path.to_str().map(without_secrets) {
        Some(Cow::Owned(url)) => Cow::Owned(url.into()),
        Some(Cow::Borrowed(text)) => Path::new(text).into(),
        None => path.into(),
    }
}

/// For messages and rejects. It has `/` on Windows too, since it may be a URL.
#[cfg(feature = "files")]
pub(crate) fn shown_path(path: &Path) -> String {
    // By component, since long text is cut short and the file's own name matters most.
    let path = bare(path).to_string_lossy().into_owned();
    path.split(std::path::is_separator).map(fileset_values::printable).collect::<Vec<_>>().join("/")
}
