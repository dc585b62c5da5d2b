//! Oracle's URLs, and JDBC's and SQLAlchemy's.

use std::time::Duration;

use oracledb::Config;

use crate::database::address::{Address, Variables, is_local, plain};
use crate::database::driver::Failure;
use crate::database::sql::join;

pub(super) const TLS_HINT: &str = "the URL's protocol (tcps, tcp) and wallet_location govern TLS";
const PORT: u16 = 1521;
/// These tune other clients.
const IGNORED: &str = "defaultRowPrefetch encoding events expire_time nencoding retry_count \
    retry_delay sdu ssl_server_dn_match";

/// It has no `Debug`, since it holds a password.
pub(super) struct Settings {
    pub(super) config: Config,
    pub(super) stays_local: bool,
    pub(super) connect_limit: Duration,
}

impl Settings {
    /// To SQLAlchemy, the path names a SID and not a service.
    pub(super) fn parse(
        rest: &str,
        is_jdbc: bool,
        is_sqlalchemy: bool,
        variable: Variables<'_>,
    ) -> Result<Self, Failure> {
        let (mut address, mut described) =
            if is_jdbc { from_jdbc(rest)? } else { (Address::parse(rest)?, None) };
        address.translate(
            &[("TNS_ADMIN", "config_dir"), ("tcp_connect_timeout", "connect_timeout")],
            IGNORED,
        );
        let path = address.database.take();
        address.set_default(if is_sqlalchemy { "sid" } else { "service_name" }, path);
        let mut user = address.take("user").or(address.user.take()).unwrap_or_default();
        let mut password = address.take("password").or(address.password.take());
        if let Some((name, rest)) = user.clone().split_once('/') {
            let after = password.map(|after| format!(":{after}")).unwrap_or_default();
            (user, password) = (name.to_owned(), Some(format!("{rest}{after}")));
        }
        let password = password.or_else(|| variable("ORACLE_PASSWORD"));
        let Some(password) = password.filter(|_| !user.is_empty()) else {
            return Err(Failure::lasting(
                "give a user in the URL, and a password there or in ORACLE_PASSWORD",
            ));
        };

        let mut config = Config::default().set_credentials(&user, &password);
        if let Some(folder) = address.take("config_dir") {
            config = config.set_config_dir(&folder);
        }
        if let Some(secret) = address.take("wallet_password") {
            config = config.set_wallet_password(&secret);
        }
        let wallet = address.take("wallet_location");
        let names_service = address.has("service_name") || address.has("sid");
        if let ([(alias, None)], false) = (address.hosts.as_slice(), names_service) {
            described = Some(alias.clone());
        }
        let stays_local =
            described.is_none() && address.hosts.iter().all(|(host, _)| is_local(host));
        let target = match described {
            Some(described) => described,
            None => descriptor(
                &mut address,
                if stays_local && wallet.is_none() { "tcp" } else { "tcps" },
            )?,
        };
        if let Some(folder) = wallet {
            config = config.set_wallet_location(folder);
        }
        let connect_limit = address.take_connect_limit()?;
        address.finish()?;
        let config = config.set_connect_string(&target).map_err(Failure::lasting)?;
        Ok(Self {
            config: config.set_transport_connect_timeout(Some(connect_limit)),
            stays_local,
            connect_limit,
        })
    }
}

/// Reads `thin:[USER/PASSWORD]@TARGET`. A target that is a descriptor is returned as it is.
fn from_jdbc(rest: &str) -> Result<(Address, Option<String>), Failure> {
    let malformed =
        || Failure::lasting("the URL is not jdbc:oracle:thin:USER/PASSWORD@//HOST:PORT/SERVICE");
    let (rest, parameters) = rest.split_once('?').unwrap_or((rest, ""));
    let (login, target) =
        rest.split_once(':').and_then(|(_, it)| it.rsplit_once('@')).ok_or_else(malformed)?;
    let (protocol, place) =
        target.split_once("://").unwrap_or(("", target.trim_start_matches('/')));
    let (place, sid) = match place.rsplit_once(':') {
        _ if target.starts_with('(') => ("", None),
        Some((place, sid)) if place.contains(':') && !place.contains('[') && !sid.contains('/') => {
            (place, Some(sid))
        }
        _ => (place, None),
    };
    let mut address = Address::parse(&format!("//{place}?{parameters}"))?;
    address.set_default("sid", sid.map(String::from));
    address.set_default("protocol", Some(protocol.to_owned()).filter(|it| !it.is_empty()));
    address.user = Some(login.replace('"', "")).filter(|it| !it.is_empty());
    Ok((address, target.starts_with('(').then(|| target.to_owned())))
}

fn descriptor(address: &mut Address, usual_protocol: &str) -> Result<String, Failure> {
    let protocol = address.take("protocol").map_or(usual_protocol.to_owned(), |it| plain(&it));
    if !["tcp", "tcps"].contains(&protocol.as_str()) {
        return Err(Failure::Lasting(format!("unknown protocol; {TLS_HINT}")));
    }
    let (kind, name) = match (address.take("service_name"), address.take("sid")) {
        (Some(service), _) => ("SERVICE_NAME", service),
        (None, sid) => ("SID", sid.unwrap_or_default()),
    };
    let is_name = |name: &str| {
        !name.is_empty()
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "._-:$#".contains(it))
    };
    // The driver panics at a host that TLS cannot name.
    let is_host =
        |(host, _): &(String, _)| rustls::pki_types::ServerName::try_from(host.as_str()).is_ok();
    if !is_name(&name) || address.hosts.is_empty() || !address.hosts.iter().all(is_host) {
        return Err(Failure::lasting("the URL is not oracle://USER@HOST:PORT/SERVICE"));
    }
    let places = join(&address.hosts, "", |(host, port)| {
        format!("(ADDRESS=(PROTOCOL={protocol})(HOST={host})(PORT={}))", port.unwrap_or(PORT))
    });
    Ok(format!("(DESCRIPTION={places}(CONNECT_DATA=({kind}={name})))"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_url_names_its_server_and_wants_tls_beyond_loopback() {
        for (rest, wanted) in [
            ("//ann:x@db.example/shop", "tcps db.example 1521 SERVICE_NAME=shop"),
            ("//ann/x@localhost:7/shop", "tcp localhost 7 SERVICE_NAME=shop"),
            ("//ann@db.example:7/shop?protocol=tcp", "tcp db.example 7 SERVICE_NAME=shop"),
            ("//ann:x@db.example?sid=XE", "tcps db.example 1521 SID=XE"),
            ("thin:ann/x@db.example:7:XE", "tcps db.example 7 SID=XE"),
            ("thin:@//db.example:7/shop?user=ann", "tcps db.example 7 SERVICE_NAME=shop"),
            ("thin:ann/x@tcp://db.example/shop", "tcp db.example 1521 SERVICE_NAME=shop"),
        ] {
            let settings =
                Settings::parse(rest, rest.starts_with("thin"), false, &|_| Some("x".into()));
            let config = settings.unwrap().config;
            let (made, wanted) = (config.get_connect_descriptor(), wanted.split(' '));
            for (name, value) in ["PROTOCOL=", "HOST=", "PORT=", ""].into_iter().zip(wanted) {
                assert!(made.contains(&format!("({name}{value})")), "{rest}: {made}");
            }
            assert_eq!(config.user(), Some("ann"));
        }
    }

    #[test]
    fn a_name_cannot_add_to_the_descriptor() {
        for rest in ["//ann:x@localhost/a)(b=c", "//ann:x@a)(b/shop", "//ann:x@localhost:7"] {
            assert!(Settings::parse(rest, false, false, &|_| None).is_err(), "{rest}");
        }
    }
}
