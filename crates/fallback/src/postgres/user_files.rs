//! libpq's password file and service file.

use std::path::PathBuf;

use fileset_platform::{has_mode, postgres_files};

use crate::database::address::{Variables, settings_in};
use crate::database::driver::Failure;

/// The parameters of a service.
pub(super) fn service(
    name: &str,
    variable: Variables<'_>,
) -> Result<Vec<(String, String)>, Failure> {
    let usual = postgres_files(variable);
    let own = variable("PGSERVICEFILE").map(PathBuf::from).or(usual.services);
    let folder = variable("PGSYSCONFDIR").map(PathBuf::from).or(usual.system);
    let files = own.into_iter().chain(folder.map(|it| it.join("pg_service.conf")));
    let mut found = files.filter_map(|file| std::fs::read_to_string(file).ok()).map(|text| {
        let settings = settings_in(&text, &[name]).into_iter();
        settings.map(|(name, value)| (name.to_owned(), value.to_owned())).collect::<Vec<_>>()
    });
    let missing = || Failure::Lasting(format!("no service file defines the service \"{name}\""));
    found.find(|settings| !settings.is_empty()).ok_or_else(missing)
}

/// The password of the first line that fits a host, port, database and user.
pub(super) fn password(
    file: Option<&str>,
    login: [&str; 4],
    variable: Variables<'_>,
) -> Result<Option<String>, String> {
    let file = file.map(PathBuf::from).or_else(|| postgres_files(variable).passwords);
    let Some((text, file)) = file.and_then(|it| Some((std::fs::read(&it).ok()?, it))) else {
        return Ok(None);
    };
    let text = String::from_utf8_lossy(&text);
    let password =
        text.trim_start_matches('\u{feff}').lines().find_map(|line| matched(line, login));
    if password.is_some() && has_mode(&file, 0o077) {
        let file = file.display();
        return Err(format!("others may read {file}; run chmod 600 on it"));
    }
    Ok(password)
}

fn matched(line: &str, login: [&str; 4]) -> Option<String> {
    let mut rest = line.chars();
    let mut field = || {
        let (is_any, mut field) = (rest.as_str().starts_with("*:"), String::new());
        while let Some(character) = rest.next().filter(|&it| it != ':') {
            field.push(if character == '\\' { rest.next().unwrap_or('\\') } else { character });
        }
        (is_any, field)
    };
    let fits = login.into_iter().all(|wanted| {
        let (is_any, field) = field();
        is_any || field == wanted
    });
    fits.then(|| field().1).filter(|password| !password.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_fits_by_its_fields_and_stars() {
        for (line, password) in [
            (r"\:\:1:5432:shop:ann:a\:b\\c", Some(r"a:b\c")),
            ("*:*:*:*:x y ", Some("x y ")),
            ("*:5433:*:*:x", None),
            (r"\*:*:*:*:x", None),
            ("#*:*:*:*:x", None),
            ("*:*:*", None),
        ] {
            assert_eq!(
                matched(line, ["::1", "5432", "shop", "ann"]).as_deref(),
                password,
                "{line}"
            );
        }
    }
}
