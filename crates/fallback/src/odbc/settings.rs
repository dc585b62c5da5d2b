//! Adds safe defaults to a connection string, in each driver's own words.

use crate::database::address::is_local;
use crate::database::driver::Failure;

/// Part of a driver's name; what makes it verify TLS; and what keeps it from holding a whole
/// extract in memory or creating a missing file.
const KNOWN_DRIVERS: [(&[&str], &str, &[&str]); 6] = [
    (&["postgres", "psqlodbc"], "SSLmode=verify-full", &["UseDeclareFetch=1", "Fetch=10000"]),
    (&["mariadb", "maodbc"], "SSLVERIFY=1;FORCETLS=1", &["NO_CACHE=1", "FORWARDONLY=1"]),
    (&["mysql", "myodbc"], "SSLMODE=VERIFY_IDENTITY", &["NO_CACHE=1", "FORWARD_CURSOR=1"]),
    (&["sql server", "msodbcsql"], "Encrypt=yes", &[]),
    (&["db2"], "Security=SSL", &[]),
    (&["sqlite"], "", &["StepAPI=1", "NoCreat=1"]),
];
const HOST_NAMES: [&str; 6] = ["server", "servername", "host", "hostname", "address", "addr"];
const TLS_NAMES: [&str; 6] = ["sslmode", "sslverify", "encrypt", "encryption", "security", "ssl"];

pub(super) fn complete(connection: &str) -> Result<String, Failure> {
    let settings = split(connection);
    let value = |names: &[&str]| {
        settings.iter().find(|(name, _)| names.contains(&name.as_str())).map(|(_, value)| value)
    };
    let driver = value(&["driver"]).cloned().unwrap_or_default();
    let known = KNOWN_DRIVERS.iter().find(|(names, ..)| names.iter().any(|it| driver.contains(it)));
    let mut added: Vec<&str> = known.iter().flat_map(|(.., defaults)| *defaults).copied().collect();
    added.retain(|default| value(&[&split(default)[0].0]).is_none());

    if value(&HOST_NAMES).is_some_and(|host| !is_local_server(host)) && value(&TLS_NAMES).is_none()
    {
        added.push(known.map(|(_, tls, _)| *tls).ok_or_else(|| {
            Failure::lasting(
                "the server is beyond loopback, and the connection string does not mention TLS; \
                 add the driver's own setting (SSLMode, Encrypt, Security or SSL), on or off",
            )
        })?);
    }
    if let Some(target) = value(&["dbq"]).filter(|_| driver.contains("ora")) {
        check_oracle_target(target)?;
    }
    added.insert(0, connection.trim_end_matches([';', ' ']));
    Ok(added.join(";"))
}

/// Oracle's `DBQ` is an alias, which keeps its own settings, a descriptor, which names its protocol,
/// or `[PROTOCOL://]HOST[:PORT][/SERVICE]`.
fn check_oracle_target(target: &str) -> Result<(), Failure> {
    let server = target.trim_start_matches('/').split('/').next().unwrap_or_default();
    let is_alias = !target.contains([':', '/']);
    if is_alias || target.starts_with('(') || target.contains("://") || is_local_server(server) {
        return Ok(());
    }
    Err(Failure::lasting(
        "the server is beyond loopback, and DBQ names no protocol; \
         write DBQ=tcps://HOST:PORT/SERVICE for TLS, or tcp:// to go without",
    ))
}

pub(super) fn names_local_server(connection: &str) -> bool {
    split(connection)
        .iter()
        .any(|(name, host)| HOST_NAMES.contains(&name.as_str()) && is_local_server(host))
}

/// A server may be written `tcp:host\instance,port` or `host:port`.
fn is_local_server(server: &str) -> bool {
    let server = server.strip_prefix("tcp:").unwrap_or(server);
    let (host, rest) = server.split_once([',', '\\', ':']).unwrap_or((server, ""));
    let names_one =
        !rest.contains([',', '.']) && (server.contains('\\') || rest.parse::<u16>().is_ok());
    is_local(server) || server == "(local)" || (is_local(host) && names_one)
}

/// Names and values, in lower case. Braces hide semicolons.
fn split(connection: &str) -> Vec<(String, String)> {
    let lower = connection.to_lowercase().replace("}}", "");
    let mut settings = Vec::new();
    let mut rest = lower.as_str();
    while let Some((name, after)) = rest.split_once('=') {
        let (value, after) = match after.trim_start().strip_prefix('{') {
            Some(braced) => braced.split_once('}').unwrap_or((braced, "")),
            None => after.split_once(';').unwrap_or((after, "")),
        };
        let name = name.rsplit(';').next().unwrap_or(name);
        settings.push((name.trim().to_owned(), value.trim().to_owned()));
        rest = after;
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_verified_beyond_loopback_unless_the_string_says_otherwise() {
        let driver = "Driver={ODBC Driver 17 for SQL Server}";
        for (rest, added) in [
            ("Server=tcp:db.example,1433", ";Encrypt=yes"),
            ("Server=db.example;PWD={x;Encrypt=no}", ";Encrypt=yes"),
            ("Server=localhost,db.example", ";Encrypt=yes"),
            ("Server=db.example;Encrypt=no", ""),
            ("Server=localhost,1433", ""),
        ] {
            let given = format!("{driver};{rest}");
            assert_eq!(complete(&given).unwrap(), given + added);
        }
        assert!(complete("Driver=Other;Host=db.example").is_err());
        for (target, is_allowed) in [
            ("db.example:1521/shop", false),
            ("//db.example/shop", false),
            ("tcps://db.example:2484/shop", true),
            ("localhost:1521/shop", true),
            ("warehouse", true),
        ] {
            let completed = complete(&format!("Driver={{Oracle 23 ODBC driver}};DBQ={target}"));
            assert_eq!(completed.is_ok(), is_allowed, "{target}");
        }
        assert_eq!(complete("DSN=warehouse").unwrap(), "DSN=warehouse");
    }
}
