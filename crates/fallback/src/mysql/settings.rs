//! MySQL's URLs, with settings as the `mysql` and `mariadb` clients and JDBC spell them.

use std::path::PathBuf;
use std::time::Duration;

use super::option_files;
use crate::database::address::{Address, Tls, Variables, is_local, is_off};
use crate::database::driver::Failure;
use crate::database::tls::TlsSettings;

pub(super) const TLS_HINT: &str =
    "the URL's ssl-mode (VERIFY_IDENTITY, VERIFY_CA, REQUIRED, DISABLED) and ssl-ca govern TLS";
const TLS_MODE_NAMES: [&str; 3] = ["ssl-mode", "ssl", "ssl-verify-server-cert"];
/// What is taken from an option file, beside those.
const FILE_NAMES: [&str; 11] = [
    "connect_timeout",
    "database",
    "enable-cleartext-plugin",
    "host",
    "password",
    "port",
    "socket",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
    "user",
];
/// JDBC's and SQLAlchemy's names.
const RENAMED: [(&str, &str); 5] = [
    ("serverSslCert", "ssl-ca"),
    ("ssl_verify_cert", "ssl-verify-server-cert"),
    ("unix_socket", "socket"),
    ("useSSL", "ssl"),
    ("verifyServerCertificate", "ssl-verify-server-cert"),
];
/// These tune other clients. Our text always travels as UTF-8, and our times in UTC.
const IGNORED: &str = "allowMultiQueries allowPublicKeyRetrieval autoReconnect autocommit \
    binary_prefix cachePrepStmts characterEncoding characterSetResults charset collation compress \
    connectionCollation connectionTimeZone connection_limit createDatabaseIfNotExist \
    defaultFetchSize enabledTLSProtocols failOverReadOnly get-server-public-key loc local_infile \
    maxReconnects nullCatalogMeansCurrent parseTime pool_timeout prepStmtCacheSize \
    prepStmtCacheSqlLimit read_timeout rewriteBatchedStatements serverTimezone socketTimeout \
    tcpKeepAlive tinyInt1isBit useCompression useCursorFetch useJDBCCompliantTimezoneShift \
    useLegacyDatetimeCode useServerPrepStmts useTimezone useUnicode write_timeout yearIsDateType \
    zeroDateTimeBehavior";

pub(super) enum Place {
    Host(String, u16),
    Socket(PathBuf),
}

/// It has no `Debug`, since it holds a password.
pub(super) struct Settings {
    pub(super) places: Vec<Place>,
    pub(super) user: String,
    pub(super) password: String,
    pub(super) database: Option<String>,
    pub(super) allows_cleartext: bool,
    pub(super) stays_local: bool,
    pub(super) tls: TlsSettings,
    pub(super) connect_limit: Duration,
}

impl Settings {
    /// The URL comes first, then the option files, then the variables.
    pub(super) fn parse(
        rest: &str,
        is_jdbc: bool,
        variable: Variables<'_>,
    ) -> Result<Self, Failure> {
        let mut address = Address::parse(rest)?;
        address.translate(&RENAMED, IGNORED);
        // Set to false, neither of these turns off TLS, or the check of a named authority.
        let required = address.take("requireSSL").filter(|value| !is_off(value));
        address.set_default("ssl", required);
        let identity = address.take("ssl_verify_identity").or(address.take("ssl_check_hostname"));
        let mode = identity.map(|it| if is_off(&it) { "REQUIRED" } else { "VERIFY_IDENTITY" });
        address.set_default("ssl-mode", mode.map(String::from));
        if let Some(limit) = address.take("connect_timeout") {
            let seconds = limit.parse::<u64>().ok().filter(|_| is_jdbc).map(|it| it.div_ceil(1000));
            address
                .set_default("connect_timeout", Some(seconds.map_or(limit, |it| it.to_string())));
        }
        address.move_to_parameters("database");
        let has_files = ["ssl-ca", "ssl-cert"].iter().any(|name| address.has(name));
        let has_mode = has_files || TLS_MODE_NAMES.iter().any(|name| address.has(name));
        let own_socket = address.take("socket");

        let (login_path, file) = (address.take("login-path"), address.take("read_default_file"));
        let mut options = option_files::read(login_path.as_deref(), file.as_deref(), variable);
        for name in FILE_NAMES.into_iter().chain(TLS_MODE_NAMES.into_iter().filter(|_| !has_mode)) {
            address.set_default(name, options.take(name));
        }
        for (name, own) in [
            ("host", "MYSQL_HOST"),
            ("port", "MYSQL_TCP_PORT"),
            ("socket", "MYSQL_UNIX_PORT"),
            ("password", "MYSQL_PWD"),
        ] {
            address.set_default(name, variable(own));
        }

        let places = places(&mut address, own_socket)?;
        let stays_local =
            places.iter().all(|it| !matches!(it, Place::Host(host, _) if !is_local(host)));
        // A login that needs TLS is refused just as a wrong password is, so it cannot be tried first.
        let by_default = if stays_local && !has_files { Tls::IfOffered } else { Tls::VerifyName };
        let settings = Self {
            places,
            user: address.take("user").or_else(|| whoami::username().ok()).unwrap_or_default(),
            password: address.take("password").unwrap_or_default(),
            database: address.take("database"),
            allows_cleartext: address
                .take("enable-cleartext-plugin")
                .is_some_and(|it| !is_off(&it)),
            stays_local,
            tls: tls(&mut address, by_default)?,
            connect_limit: address.take_connect_limit()?,
        };
        address.finish().map(|()| settings)
    }
}

/// A URL that names a host always means TCP, so that a tunnel or proxy is never passed by.
fn places(address: &mut Address, own_socket: Option<String>) -> Result<Vec<Place>, Failure> {
    let (host, socket) = (address.take("host"), address.take("socket"));
    let port = address.take("port").map_or(Ok(3306), |port| port.parse());
    let port = port.map_err(|_| Failure::lasting("the port is not a number"))?;
    let means_socket =
        address.hosts.is_empty() && host.as_deref().is_none_or(|it| it == "localhost");
    if let Some(socket) = own_socket.or(socket.filter(|_| means_socket)) {
        return Ok(vec![Place::Socket(socket.into())]);
    }
    let host = host.unwrap_or_else(|| "localhost".into());
    if address.hosts.is_empty() {
        return Ok(vec![Place::Host(host, port)]);
    }
    let place = |(name, own_port): &(String, Option<u16>)| {
        Place::Host(if name.is_empty() { &host } else { name }.clone(), own_port.unwrap_or(port))
    };
    Ok(address.hosts.iter().map(place).collect())
}

fn tls(address: &mut Address, by_default: Tls) -> Result<TlsSettings, Failure> {
    let root_file = address.take("ssl-ca").map(PathBuf::from);
    let identity_files = match (address.take("ssl-cert"), address.take("ssl-key")) {
        (None, None) => None,
        (Some(chain), Some(key)) => Some((chain.into(), key.into())),
        _ => return Err(Failure::lasting("ssl-cert and ssl-key go together")),
    };
    let [mode, ssl, verify] = TLS_MODE_NAMES
        .map(|name| address.take(name).map(|it| it.to_ascii_uppercase().replace('-', "_")));
    let mode = match (mode.as_deref(), ssl.as_deref().map(is_off), verify.as_deref().map(is_off)) {
        (None, None, None) => by_default,
        (Some("DISABLED" | "DISABLE"), ..) | (None, Some(true), _) => Tls::Off,
        (Some("PREFERRED"), ..) => Tls::IfOffered,
        (Some("REQUIRED"), ..) if root_file.is_none() => Tls::Unverified,
        (Some("TRUST"), ..) | (None, _, Some(true)) => Tls::Unverified,
        (Some("REQUIRED" | "VERIFY_CA"), ..) => Tls::VerifyChain,
        (Some("VERIFY_IDENTITY" | "VERIFY_FULL") | None, ..) => Tls::VerifyName,
        (Some(_), ..) => return Err(Failure::Lasting(format!("unknown ssl-mode; {TLS_HINT}"))),
    };
    Ok(TlsSettings { mode, trusts_public_roots: root_file.is_none(), root_file, identity_files })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tls_of(rest: &str) -> TlsSettings {
        Settings::parse(rest, false, &|_| None).unwrap().tls
    }

    #[test]
    fn tls_is_verified_beyond_loopback_unless_the_url_says_otherwise() {
        for (rest, mode) in [
            ("//db.example/x", Tls::VerifyName),
            ("//localhost,db.example/x", Tls::VerifyName),
            ("//db.example/x?ssl=1", Tls::VerifyName),
            ("//db.example/x?ssl-mode=required", Tls::Unverified),
            ("//db.example/x?ssl-verify-server-cert=0", Tls::Unverified),
            ("//db.example/x?ssl_mode=DISABLED", Tls::Off),
            ("//db.example/x?useSSL=false", Tls::Off),
            ("//db.example/x?requireSSL=false", Tls::VerifyName),
            ("//db.example/x?ssl_ca=ca.pem&ssl_verify_identity=false", Tls::VerifyChain),
            ("//127.0.0.1/x", Tls::IfOffered),
        ] {
            assert_eq!(tls_of(rest).mode, mode, "{rest}");
        }
    }

    #[test]
    fn a_named_authority_is_the_only_one() {
        assert!(tls_of("//db.example/x").trusts_public_roots);
        assert!(!tls_of("//db.example/x?ssl-ca=ca.pem").trusts_public_roots);
    }
}
