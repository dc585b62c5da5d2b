//! Recognises database URLs, and keeps their passwords out of sight.

use std::collections::HashSet;
use std::ops::Range;

use percent_encoding::percent_decode_str;

const MASK: &str = "***";

/// Splits off the scheme, in lower case.
pub(crate) fn split_scheme(url: &str) -> Option<(String, &str)> {
    let (scheme, rest) = url.split_once(':')?;
    Some((scheme.to_ascii_lowercase(), rest))
}

/// Whether the URL begins with `jdbc:`; the scheme after that, in lower case; and the rest.
pub(crate) fn split_jdbc(url: &str) -> (bool, (String, &str)) {
    match split_scheme(url).unwrap_or_default() {
        (scheme, rest) if scheme == "jdbc" => (true, split_scheme(rest).unwrap_or_default()),
        plain => (false, plain),
    }
}

/// Whether `text` is a URL rather than a path.
///
/// Schemes that no driver serves count too, so that their passwords are masked in the refusal.
pub fn is_url(text: &str) -> bool {
    split_scheme(text.trim_start()).is_some_and(|(scheme, rest)| {
        let is_scheme = |byte: u8| byte.is_ascii_alphanumeric() || b"+-._".contains(&byte);
        let known = "sqlite odbc env jdbc postgres postgresql mysql mongodb oracle";
        known.split(' ').any(|it| it == scheme)
            || (scheme.len() > 1 && scheme.bytes().all(is_scheme) && rest.starts_with("//"))
    })
}

/// `url` with anything that may be a password replaced, however malformed the URL is.
pub fn mask_url(url: &str) -> String {
    mask(url, secret_spans(url))
}

/// Spans that overlap get one mask.
fn mask(text: &str, mut secrets: Vec<Range<usize>>) -> String {
    secrets.sort_by_key(|secret| secret.start);
    let mut masked = String::new();
    let mut shown_to = 0;
    for secret in secrets {
        if secret.start >= shown_to {
            masked += &text[shown_to..secret.start];
            masked += MASK;
        }
        shown_to = shown_to.max(secret.end);
    }
    masked + &text[shown_to..]
}

/// Removes the passwords of `url` from a driver's message, which may quote it whole or in pieces.
pub(crate) fn scrub(message: &str, url: &str) -> String {
    let mut secrets = HashSet::new();
    for span in secret_spans(url) {
        let raw = &url[span];
        for form in [raw, &percent_decode_str(raw).decode_utf8_lossy()] {
            let pieces = form.split(|character| ":/?#@&=;,{}'\"".contains(character));
            secrets.extend(pieces.chain([form]).map(str::to_ascii_lowercase));
        }
    }
    secrets.remove("");
    // All are found before any is masked, since a password may hold the mask's own character.
    let lower = message.to_ascii_lowercase();
    mask(message, secrets.iter().flat_map(|secret| places_of(secret, &lower)).collect())
}

/// A short secret counts only where it stands as a word, or "e" would take the message with it.
fn places_of(secret: &str, text: &str) -> impl Iterator<Item = Range<usize>> {
    let in_word = |place: &Range<usize>| {
        text[..place.start].ends_with(char::is_alphanumeric)
            || text[place.end..].starts_with(char::is_alphanumeric)
    };
    let places = text.match_indices(secret).map(|(start, found)| start..start + found.len());
    places.filter(move |place| place.len() >= 6 || !in_word(place))
}

/// Where passwords may be.
fn secret_spans(url: &str) -> Vec<Range<usize>> {
    let lower = url.to_ascii_lowercase();
    let is_odbc = lower.trim_start().starts_with("odbc:");
    let mut spans = Vec::new();
    if !is_odbc && !lower.starts_with("sqlite:") {
        spans.extend(user_password(url));
    }
    for (equals, _) in lower.match_indices('=') {
        let name = lower[..equals].trim_end();
        let endings = ["password", "passwd", "pwd", "pass", "secret", "token", "properties"];
        let is_secret = endings.iter().any(|ending| name.ends_with(ending));
        if is_secret || name.ends_with("user") && lower.contains("oracle") {
            let (start, separator) = (equals + 1, if is_odbc { ';' } else { '&' });
            let end = start + value_length(&url[start..], separator);
            let shown = if is_secret { Some(0) } else { after_oracle_user(&url[start..end]) };
            spans.extend(shown.map(|shown| start + shown..end));
        }
    }
    // An object's URL, given by mistake, may be signed.
    if fileset_values::is_remote(url) {
        spans.push(fileset_values::split_query(url).0.len() + 1..url.len());
    }
    spans.retain(|span| !span.is_empty());
    spans
}

/// From the colon after the user to the last `@`, since people leave `/`, `?` and `@` unescaped.
fn user_password(url: &str) -> Option<Range<usize>> {
    let at = url.rfind('@')?;
    // In JDBC's URLs for Oracle, a protocol may follow the login.
    let user = url[..url.find('@')?].find("://").or_else(|| url[..at].find(':'))? + 1;
    // Oracle's own clients write `user/password@`.
    if url[..user].to_ascii_lowercase().contains("oracle") && url[user..].starts_with("//") {
        return Some(user + 2 + after_oracle_user(&url[user + 2..at])?..at);
    }
    Some(user + url[user..at].find(':').map_or(0, |colon| colon + 1)..at)
        .filter(|span| span.start > user || !url[user..].starts_with("//"))
}

/// Where the password begins in `user/password` or `user:password`. The slash may be escaped.
fn after_oracle_user(login: &str) -> Option<usize> {
    let login = login.to_ascii_lowercase();
    [":", "/", "%2f"].iter().filter_map(|mark| Some(login.find(mark)? + mark.len())).min()
}

/// A value ends at a separator outside ODBC's braces, and only if another setting follows it.
fn value_length(value: &str, separator: char) -> usize {
    let quoted = match value.trim_start().starts_with('{') {
        true => value.replace("}}", "..").find('}').unwrap_or(value.len()),
        false => 0,
    };
    let ends = value.match_indices(separator).map(|(at, _)| at).filter(|&at| at >= quoted);
    let mut ends = ends.filter(|&at| {
        let next = value[at + 1..].split(separator).next().unwrap_or_default();
        at + 1 == value.len() || next.contains('=')
    });
    ends.next().unwrap_or(value.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_masked_however_they_are_written() {
        for (url, masked) in [
            ("postgres://ann:s3cret@db/x", "postgres://ann:***@db/x"),
            ("postgres://ann@db:5432/x", "postgres://ann@db:5432/x"),
            ("postgres://ann:a/b?c@d#e@db/x", "postgres://ann:***@db/x"),
            ("postgres:/ann:s3cret@db/x", "postgres:/ann:***@db/x"),
            ("postgres://db/x?password=a&b&user=ann", "postgres://db/x?password=***&user=ann"),
            ("postgres://db:1/x?password=a@b", "postgres://db:***"),
            ("oracle://ann/s3cret:x@db:1521/x", "oracle://ann/***@db:1521/x"),
            ("oracle://ann@db:1521/x", "oracle://ann@db:1521/x"),
            ("oracle://ann%2Fs3cret@db/x", "oracle://ann%2F***@db/x"),
            ("oracle://db/x?user=ann/s3cret&sid=a", "oracle://db/x?user=ann/***&sid=a"),
            ("jdbc:oracle:thin:ann/s3cret@db", "jdbc:oracle:***@db"),
            ("jdbc:oracle:thin:ann/s3cret@tcps://db/x?wallet_password=a@b", "jdbc:oracle:***"),
            (
                "mongodb://db/x?tlsCertificateKeyFilePassword=p",
                "mongodb://db/x?tlsCertificateKeyFilePassword=***",
            ),
            ("odbc:DSN=x;PWD=s3cret;UID=ann", "odbc:DSN=x;PWD=***;UID=ann"),
            ("odbc:DSN=x;Password = {a;b=}};c=};UID=a@b", "odbc:DSN=x;Password =***;UID=a@b"),
            ("odbc:DSN=x;pwd={never closed;UID=ann", "odbc:DSN=x;pwd=***"),
            ("host=db password=s3cret", "host=db password=***"),
            ("sqlite:a:b@c.db", "sqlite:a:b@c.db"),
        ] {
            assert_eq!(mask_url(url), masked);
        }
    }

    #[test]
    fn a_driver_message_loses_every_form_of_the_password() {
        let url = "mysql://ann:top%20secret/e@db/x";
        assert_eq!(
            scrub("bad port top%20secret, refused 'Top Secret/e' here", url),
            "bad port ***, refused '***' here"
        );
    }

    #[test]
    fn a_password_of_stars_does_not_mask_the_masks() {
        let url = "mysql://ann:*/*/*/*/x@db/shop";
        assert_eq!(scrub("refused */*/*/*/x here", url), "refused *** here");
    }

    #[test]
    fn paths_are_not_urls() {
        for path in ["ref.csv", "C://ref.csv", "a:b.csv", "dir/sqlite:x", "-"] {
            assert!(!is_url(path), "{path}");
        }
        for url in ["sqlite:x.db", "env:URL", "Postgres://db", "oracle://a:b@db"] {
            assert!(is_url(url), "{url}");
        }
    }
}
