//! Telling the URL of an object from a path, and showing it safely.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const SCHEMES: [&str; 8] = ["s3", "s3a", "gs", "az", "abfs", "abfss", "http", "https"];

fn is_among(scheme: &str, schemes: &[&str]) -> bool {
    schemes.iter().any(|known| known.eq_ignore_ascii_case(scheme))
}

fn is_web(url: &str) -> bool {
    url.split_once("://").is_some_and(|(scheme, _)| is_among(scheme, &["http", "https"]))
}

/// Whether it names something in an object store or on the web.
pub fn is_remote(text: impl AsRef<OsStr>) -> bool {
    let parts = text.as_ref().to_str().and_then(|text| text.split_once("://"));
    parts.is_some_and(|(scheme, _)| is_among(scheme, &SCHEMES))
}

/// `path` from the folder `base`, unless it is remote.
pub fn resolve(base: &Path, path: &Path) -> PathBuf {
    if is_remote(path) { path.to_owned() } else { base.join(path) }
}

/// A URL up to its query, and the rest. In a store, `?` is part of a key or of a pattern unless
/// `name=` follows it.
pub fn split_query(url: &str) -> (&str, &str) {
    let is_name = |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    let begins_query = |&(at, mark): &(usize, &str)| {
        is_web(url) || mark == "?" && url[at + 1..].split_once('=').is_some_and(|it| is_name(it.0))
    };
    url.split_at(url.match_indices(['?', '#']).find(begins_query).map_or(url.len(), |it| it.0))
}

/// A remote URL with no user, password or query. Other text stays as it is.
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    let Some((scheme, rest)) = text.split_once("://").filter(|_| is_remote(text)) else {
        return text.into();
    };
    // A query may follow the host with no slash between, and may hold an `@`.
    let authority = split_query(text).0.split('/').nth(2).unwrap_or_default();
    let has_port = |(_, port): (&str, &str)| is_web(text) && port.parse::<u16>().is_ok();
    let login_end = match authority.rsplit_once('@') {
        // Azure writes its container as a user.
        Some((user, _)) if is_among(scheme, &["az", "abfs", "abfss"]) && !user.contains(':') => {
            None
        }
        Some((login, _)) => Some(login.len()),
        // A secret key may well have a slash in it.
        None if !authority.ends_with(']') && !authority.rsplit_once(':').is_none_or(has_port) => {
            rest.find('@')
        }
        None => None,
    };
    match login_end {
        Some(end) => split_query(&format!("{scheme}://{}", &rest[end + 1..])).0.to_owned().into(),
        None => split_query(text).0.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_all_else_stays() {
        for (url, shown) in [
            ("https://me:pw@host:8443/a.csv?X-Amz-Signature=f#x", "https://host:8443/a.csv"),
            ("HTTPS://token@host/a@b.csv?token", "HTTPS://host/a@b.csv"),
            ("s3://AKIA:se/cret@bucket/a.csv", "s3://bucket/a.csv"),
            ("s3://AKIA:/secret@bucket/a.csv", "s3://bucket/a.csv"),
            ("s3://AKIA:7/secret@bucket/a.csv", "s3://bucket/a.csv"),
            ("https://me:se?cret@host/a.csv", "https://host/a.csv"),
            ("https://host:8443?user=me@mail&sig=secret", "https://host:8443"),
            ("https://me:pw@host?user=me@mail&sig=secret", "https://host"),
            ("az://box/a.fs?sv=2024&sig=secret", "az://box/a.fs"),
        ] {
            assert_eq!(without_secrets(url), shown);
        }
        for text in [
            "s3://bucket/part-?/day=1/#1.csv",
            "s3://bucket/a.fs@3",
            "http://[::1]/a.fs@3",
            "http://host:8080/a.fs@3",
            "abfss://box@account.dfs.core.windows.net/a",
            "what?a=b",
        ] {
            assert_eq!(without_secrets(text), text);
        }
    }
}
