//! The `[client]` settings of `my.cnf` and its kin, and of `mysql_config_editor`'s login file.

use std::path::{Path, PathBuf};

use aws_lc_rs::cipher::{AES_128, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey};
use fileset_platform::{MYSQL_EXTENSIONS, has_mode, mysql_files};

use crate::database::address::{Address, Variables, settings_in};

const MAX_INCLUDE_DEPTH: usize = 10;

/// The settings as parameters, of which the last of a name counts.
pub(super) fn read(
    login_path: Option<&str>,
    extra_file: Option<&str>,
    variable: Variables<'_>,
) -> Address {
    let mut groups = vec!["client", "client-server", "client-mariadb", "mysql"];
    groups.extend(login_path);
    let usual = mysql_files(variable);
    let files = usual.options.into_iter().chain(extra_file.map(PathBuf::from));
    let mut texts: Vec<_> = files.map(|it| with_includes(&it, 0)).collect();
    texts.extend(usual.login.and_then(|it| revealed(&std::fs::read(it).ok()?)));
    let settings = texts.iter().flat_map(|text| settings_in(text, &groups));
    let parameters = settings.map(|(name, value)| match name.trim_start_matches("loose-") {
        "skip-ssl" | "skip_ssl" | "disable-ssl" => ("ssl".to_owned(), "0".to_owned()),
        name => (name.to_owned(), unquoted(value)),
    });
    // A bare `password` makes the client prompt for it.
    let parameters = parameters.filter(|(name, value)| name != "password" || !value.is_empty());
    Address { parameters: parameters.collect(), ..Address::default() }
}

/// A file's text, with the files that it includes. The clients pass over one that anyone may write.
fn with_includes(file: &Path, depth: usize) -> String {
    if has_mode(file, 0o002) {
        return String::new();
    }
    let bytes = std::fs::read(file).ok().filter(|_| depth < MAX_INCLUDE_DEPTH).unwrap_or_default();
    let (mut text, mut group) = (String::new(), "[]");
    for line in
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(str::trim)
    {
        let mut included: Vec<PathBuf> = match line.split_once(char::is_whitespace) {
            Some(("!include", file)) => vec![file.trim().into()],
            Some(("!includedir", folder)) => {
                let entries = std::fs::read_dir(folder.trim()).into_iter().flatten().flatten();
                let is_settings = |file: &PathBuf| {
                    file.extension()
                        .is_some_and(|it| MYSQL_EXTENSIONS.iter().any(|known| it == *known))
                };
                entries.map(|entry| entry.path()).filter(is_settings).collect()
            }
            _ => Vec::new(),
        };
        included.sort();
        group = if line.starts_with('[') { line } else { group };
        text.extend([line, "\n"]);
        text.extend(
            included.iter().map(|it| format!("[]\n{}{group}\n", with_includes(it, depth + 1))),
        );
    }
    text
}

/// A value without its quotes, escapes and comment.
fn unquoted(value: &str) -> String {
    let quote = value.chars().next().filter(|first| ['"', '\''].contains(first));
    let mut characters = value[quote.map_or(0, char::len_utf8)..].chars();
    let mut text = String::new();
    while let Some(character) = characters.next().filter(|&it| it != quote.unwrap_or('#')) {
        match (character, (character == '\\').then(|| characters.next()).flatten()) {
            (_, Some('n')) => text.push('\n'),
            (_, Some('t')) => text.push('\t'),
            (_, Some('r')) => text.push('\r'),
            (_, Some('s')) => text.push(' '),
            (_, Some(escaped @ ('\\' | '"' | '\''))) => text.push(escaped),
            (character, next) => text.extend([character].into_iter().chain(next)),
        }
    }
    if quote.is_some() { text } else { text.trim_end().to_owned() }
}

/// The login file is four unused bytes, its own key, and lines that are each encrypted with it.
fn revealed(file: &[u8]) -> Option<String> {
    let (long_key, mut rest) = file.get(4..)?.split_at_checked(20)?;
    let mut key = [0; 16];
    long_key.iter().enumerate().for_each(|(at, byte)| key[at % 16] ^= byte);
    let key =
        PaddedBlockDecryptingKey::ecb_pkcs7(UnboundCipherKey::new(&AES_128, &key).ok()?).ok()?;
    let mut text = Vec::new();
    while let Some((length, after)) = rest.split_first_chunk() {
        let (line, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        text.extend(key.decrypt(&mut line.to_vec(), DecryptionContext::None).ok()?.iter());
        rest = after;
    }
    String::from_utf8(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_loses_its_quotes_and_its_comment() {
        for (written, value) in [
            ("plain  # note", "plain"),
            ("\"a#b \" # note", "a#b "),
            (r"'it\'s'", "it's"),
            (r"C:\dir\\new\s1", r"C:\dir\new 1"),
        ] {
            assert_eq!(unquoted(written), value);
        }
    }
}
