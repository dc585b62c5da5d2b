//! Telling whether two paths or URLs lead to one place.

use std::path::{Path, PathBuf};

use fileset_values::{is_remote, without_secrets};

/// One spelling for all the names of a file or an object, which need not exist yet.
pub fn one_spelling(path: &Path) -> PathBuf {
    if is_remote(path) {
        let text = path.to_string_lossy();
        let url = without_secrets(&text);
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (host, key) = rest.split_once('/').unwrap_or((rest, ""));
        let (scheme, host) = match &*scheme.to_ascii_lowercase() {
            "s3a" => ("s3".to_owned(), host),
            "az" | "abfs" | "abfss" => ("az".to_owned(), host.split('@').next().unwrap_or(host)),
            other => (other.to_owned(), host),
        };
        return format!("{scheme}://{host}/{}", key.trim_matches('/')).into();
    }
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let in_real_folder =
        || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| absolute.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_has_one_spelling_and_no_other_has_it() {
        let spelt = |url: &str| one_spelling(url.as_ref());
        assert_eq!(spelt("S3A://lake/a.csv/"), spelt("s3://lake/a.csv"));
        assert_eq!(spelt("abfss://box@me.dfs.core.windows.net/a?sig=1"), spelt("az://box/a"));
        assert_ne!(spelt("s3://lake/A.csv"), spelt("s3://lake/a.csv"));
        assert_ne!(spelt("gs://lake/a.csv"), spelt("s3://lake/a.csv"));
    }
}
