//! libpq's URLs, variables and TLS modes, and other clients' words for them.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use fileset_platform::{POSTGRES_SOCKET_FOLDERS as SOCKET_FOLDERS, postgres_files};
use tokio_postgres::Config;

use super::user_files;
use crate::database::address::{Address, Tls, Variables, is_local, is_off};
use crate::database::driver::{Failure, with_causes};
use crate::database::sql::join;
use crate::database::tls::TlsSettings;

pub(super) const TLS_HINT: &str =
    "the URL's sslmode (verify-full, verify-ca, require, disable) and sslrootcert govern TLS";
const VARIABLES: [(&str, &str); 21] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("timezone", "PGTZ"),
    ("datestyle", "PGDATESTYLE"),
    ("user", "PGUSER"),
];
/// JDBC's and Prisma's names.
const RENAMED: [(&str, &str); 6] = [
    ("ApplicationName", "application_name"),
    ("channelBinding", "channel_binding"),
    ("currentSchema", "search_path"),
    ("fallback_application_name", "application_name"),
    ("loginTimeout", "connect_timeout"),
    ("schema", "search_path"),
];
/// These tune other clients, and change neither the rows nor who may read them.
const IGNORED: &str = "assumeMinServerVersion autosave binaryTransfer charSet characterEncoding \
    client_encoding connection_limit defaultRowFetchSize gsslib krbsrvname loadBalanceHosts \
    loggerLevel pgbouncer pool_timeout preferQueryMode prepareThreshold \
    preparedStatementCacheQueries reWriteBatchedInserts readOnly socketTimeout sslcompression \
    sslsni stringtype tcpKeepAlive";
/// The settings that change how a value is written or read, and what we hold them at.
const SESSION: [(&str, &str); 7] = [
    ("timezone", "UTC"),
    ("datestyle", "ISO"),
    ("intervalstyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("array_nulls", "on"),
    ("quote_all_identifiers", "off"),
];

pub(super) struct Settings {
    /// One for each host, in the order in which to try them.
    pub(super) hosts: Vec<Config>,
    pub(super) target: Target,
    pub(super) stays_local: bool,
    pub(super) tls: TlsSettings,
    pub(super) connect_limit: Duration,
    /// Begins a transaction, and sets all that could change a result.
    pub(super) opening: String,
    /// Sets the same for a whole session. It is empty, or ends with a semicolon.
    pub(super) lasting: String,
    /// Why the password file was passed over, should a server ask for a password.
    pub(super) passfile_problem: Option<String>,
}

/// Which of several hosts will do.
#[derive(Clone, Copy)]
pub(super) struct Target {
    /// A condition in SQL.
    pub(super) test: Option<&'static str>,
    /// Any host will do if none passes.
    pub(super) is_preference: bool,
}

impl Settings {
    pub(super) fn parse(rest: &str, variable: Variables<'_>) -> Result<Self, Failure> {
        let mut address = as_parameters(Address::parse(rest)?);
        let names_certificates = ["sslrootcert", "sslcert"].iter().any(|name| address.has(name));
        if let Some(service) = address.take("service").or_else(|| variable("PGSERVICE")) {
            for (name, value) in user_files::service(&service, variable)? {
                address.set_default(&name, Some(value));
            }
        }
        VARIABLES.iter().for_each(|(name, own)| address.set_default(name, variable(own)));
        address.translate(&[], IGNORED);
        if address.take("gssencmode").is_some_and(|mode| mode == "require") {
            return Err(Failure::lasting("gssencmode=require is not supported; use sslmode"));
        }

        let places = places(&mut address)?;
        let stays_local = places.iter().all(|place| match place.address {
            Some(address) => address.is_loopback(),
            None => is_local(&place.host),
        });
        let by_default =
            if stays_local && !names_certificates { Tls::IfRequired } else { Tls::VerifyName };
        let tls = tls(&mut address, by_default, variable)?;
        let (target, (opening, lasting)) = (target(&mut address)?, opening(&mut address));
        let connect_limit = address.take_connect_limit()?;
        let passfile = address.take("passfile");
        let mut common = driver_config(address)?;
        common.connect_timeout(connect_limit);
        let mut passfile_problem = None;
        let hosts = places.iter().map(|place| {
            let mut config = common.clone();
            config.host(&place.host).port(place.port);
            place.address.map(|address| config.hostaddr(address));
            if let (None, Some(user)) = (common.get_password(), common.get_user()) {
                let is_usual_socket = SOCKET_FOLDERS.contains(&place.host.as_str());
                let host = if is_usual_socket { "localhost" } else { &place.host };
                let login =
                    [host, &place.port.to_string(), common.get_dbname().unwrap_or(user), user];
                match user_files::password(passfile.as_deref(), login, variable) {
                    Ok(Some(password)) => _ = config.password(password),
                    Ok(None) => {}
                    Err(problem) => passfile_problem = Some(problem),
                }
            }
            config
        });
        let hosts = hosts.collect();
        Ok(Self {
            hosts,
            target,
            stays_local,
            tls,
            connect_limit,
            opening,
            lasting,
            passfile_problem,
        })
    }
}

/// Makes every part of the URL one of libpq's parameters.
fn as_parameters(mut address: Address) -> Address {
    let filled = |list: String| Some(list).filter(|list| list.contains(|it| it != ','));
    let hosts = filled(join(&address.hosts, ",", |(host, _)| host.clone()));
    let port =
        |(_, port): &(String, Option<u16>)| port.map(|it| it.to_string()).unwrap_or_default();
    let ports = filled(join(&address.hosts, ",", port));
    address.set_default("host", hosts);
    address.set_default("port", ports);
    address.move_to_parameters("dbname");
    address.translate(&RENAMED, "");
    let trusts_any = address.take("sslfactory").is_some_and(|it| it.contains("NonValidating"));
    let mode = address.take("ssl").map(|value| match value.as_str() {
        _ if is_off(&value) => "disable".into(),
        "" | "true" | "1" => if trusts_any { "require" } else { "verify-full" }.into(),
        _ => value,
    });
    address.set_default("sslmode", mode);
    let target = address.take("targetServerType").map(|target| match target.as_str() {
        "master" => "primary".into(),
        "slave" | "secondary" => "standby".into(),
        "preferSlave" | "preferSecondary" => "prefer-standby".into(),
        "preferPrimary" => "any".into(),
        _ => target,
    });
    address.set_default("target_session_attrs", target);
    address
}

struct Place {
    host: String,
    address: Option<IpAddr>,
    port: u16,
}

fn places(address: &mut Address) -> Result<Vec<Place>, Failure> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|name| {
        address.take(name).unwrap_or_default().split(',').map(String::from).collect::<Vec<_>>()
    });
    let place = |at: usize| {
        let item = |list: &[String]| list.get(at).filter(|item| !item.is_empty()).cloned();
        let port =
            item(&ports).or(ports.first().filter(|it| ports.len() == 1 && !it.is_empty()).cloned());
        let port = port.map_or(Some(5432), |port| port.parse().ok())?;
        let has_socket =
            |folder: &&str| PathBuf::from(format!("{folder}/.s.PGSQL.{port}")).exists();
        let host = item(&hosts).or(item(&addresses)).unwrap_or_else(|| {
            SOCKET_FOLDERS.iter().copied().find(has_socket).unwrap_or("localhost").to_owned()
        });
        Some(Place { host, address: item(&addresses).map(|it| it.parse()).transpose().ok()?, port })
    };
    let places: Option<_> = (0..hosts.len().max(addresses.len())).map(place).collect();
    places.ok_or_else(|| Failure::lasting("a port or hostaddr is malformed"))
}

fn tls(
    address: &mut Address,
    by_default: Tls,
    variable: Variables<'_>,
) -> Result<TlsSettings, Failure> {
    let certificates = postgres_files(variable).certificates;
    let usual = |name: &str| Some(certificates.as_ref()?.join(name)).filter(|it| it.exists());
    let named_roots = address.take("sslrootcert");
    let root_file = match named_roots.as_deref() {
        None => usual("root.crt"),
        Some("system") => None,
        Some(file) => Some(file.into()),
    };
    let mode = match address.take("sslmode").as_deref() {
        None => by_default,
        Some("disable") => Tls::Off,
        Some("allow") => Tls::IfRequired,
        Some("prefer") => Tls::IfOffered,
        Some("require") if root_file.is_none() => Tls::Unverified,
        Some("verify-ca") if root_file.is_none() => {
            return Err(Failure::lasting("sslmode=verify-ca needs a file as sslrootcert"));
        }
        Some("require" | "verify-ca") => Tls::VerifyChain,
        Some("verify-full") => Tls::VerifyName,
        Some(_) => return Err(Failure::Lasting(format!("unknown sslmode; {TLS_HINT}"))),
    };
    let certificate =
        address.take("sslcert").map(PathBuf::from).or_else(|| usual("postgresql.crt"));
    let key = address.take("sslkey").map(PathBuf::from).or_else(|| usual("postgresql.key"));
    if certificate.is_some() && key.is_none() {
        return Err(Failure::lasting("sslcert and sslkey go together"));
    }
    let trusts_public_roots =
        mode == Tls::VerifyName && named_roots.is_none_or(|it| it == "system");
    Ok(TlsSettings { mode, root_file, trusts_public_roots, identity_files: certificate.zip(key) })
}

fn target(address: &mut Address) -> Result<Target, Failure> {
    let wanted = address.take("target_session_attrs");
    let test = match wanted.as_deref() {
        None | Some("any") => None,
        Some("read-write") => Some("current_setting('transaction_read_only') = 'off'"),
        Some("read-only") => Some("current_setting('transaction_read_only') = 'on'"),
        Some("primary") => Some("NOT pg_catalog.pg_is_in_recovery()"),
        Some("standby" | "prefer-standby") => Some("pg_catalog.pg_is_in_recovery()"),
        Some(_) => return Err(Failure::lasting("unknown target_session_attrs")),
    };
    Ok(Target { test, is_preference: wanted.is_some_and(|it| it.starts_with("prefer")) })
}

/// The settings for a transaction, and for a session. The user's own choice of one wins over ours;
/// the server's default never does.
fn opening(address: &mut Address) -> (String, String) {
    let literal = |text: &str| format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"));
    let options = address.take("options");
    let chosen = options.as_deref().unwrap_or_default().to_ascii_lowercase().replace('-', "_");
    address.set_default("options", options);
    let (mut opening, mut lasting) = ("BEGIN READ ONLY".to_owned(), String::new());
    // As pg_dump's option, it reads what another session has exported.
    if let Some(snapshot) = address.take("snapshot") {
        let snapshot = literal(&snapshot);
        opening +=
            &format!(" ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT {snapshot}");
    }
    for (name, ours) in SESSION {
        let value = literal(address.take(name).as_deref().unwrap_or(ours));
        if !chosen.contains(&format!("{name}=")) {
            opening += &format!("; SET LOCAL {name} = {value}");
            lasting += &format!("SET {name} = {value}; ");
        }
    }
    if let Some(path) = address.take("search_path").as_deref().map(literal) {
        opening += &format!("; SELECT set_config('search_path', {path}, true)");
        lasting += &format!("SELECT set_config('search_path', {path}, false); ");
    }
    (opening, lasting)
}

/// Hands the driver libpq's `name='value'` form, in which it reads every other parameter.
fn driver_config(mut address: Address) -> Result<Config, Failure> {
    address.set_default("application_name", Some("fileset".into()));
    address.set_default("keepalives_idle", Some("60".into()));
    address.set_default("user", whoami::username().ok());
    let retries = address.take("keepalives_count");
    address.set_default("keepalives_retries", retries);
    let is_malformed = |name: &str| name.contains(|it: char| it != '_' && !it.is_alphabetic());
    if address.parameters.iter().any(|(name, _)| is_malformed(name)) {
        return Err(Failure::lasting("the URL has a parameter with a malformed name"));
    }
    let text = join(&address.parameters, " ", |(name, value)| {
        format!("{name}='{}'", value.replace('\\', r"\\").replace('\'', r"\'"))
    });
    text.parse().map_err(|error| Failure::Lasting(with_causes(&error)))
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::Host;

    use super::*;

    fn parse(rest: &str) -> Settings {
        Settings::parse(rest, &|_| None).unwrap()
    }

    #[test]
    fn tls_is_verified_beyond_loopback_unless_the_url_says_otherwise() {
        for (rest, tls) in [
            ("//db.example/x", Tls::VerifyName),
            ("//localhost,db.example/x", Tls::VerifyName),
            ("//localhost/x?host=db.example", Tls::VerifyName),
            ("//localhost/x?hostaddr=192.0.2.1", Tls::VerifyName),
            ("//db.example/x?sslmode=require", Tls::Unverified),
            ("//db.example/x?sslmode=require&sslrootcert=ca.pem", Tls::VerifyChain),
            ("//db.example/x?sslmode=disable", Tls::Off),
            ("//db.example/x?ssl=true", Tls::VerifyName),
            ("//db.example/x?ssl=require", Tls::Unverified),
            ("//[::1]/x", Tls::IfRequired),
            ("///x?host=/tmp/sockets", Tls::IfRequired),
        ] {
            assert_eq!(parse(rest).tls.mode, tls, "{rest}");
        }
    }

    #[test]
    fn variables_fill_only_what_the_url_leaves_out() {
        let variable = |name: &str| {
            let set = [("PGHOST", "db.example"), ("PGPORT", "7"), ("PGUSER", "bob")];
            set.iter().find(|(own, _)| *own == name).map(|(_, value)| (*value).to_owned())
        };
        let settings = Settings::parse("//ann@/x", &variable).unwrap();
        assert_eq!(settings.tls.mode, Tls::VerifyName);
        let config = &settings.hosts[0];
        assert_eq!(config.get_hosts(), [Host::Tcp("db.example".into())]);
        assert_eq!((config.get_ports(), config.get_user()), (&[7][..], Some("ann")));
    }

    #[test]
    fn quotes_in_a_password_stay_in_the_password() {
        let settings = parse(r"//ann:a\' host='b@db.example/x");
        assert_eq!(settings.hosts[0].get_password(), Some(r"a\' host='b".as_bytes()));
        assert_eq!(settings.hosts[0].get_hosts().len(), 1);
    }
}
