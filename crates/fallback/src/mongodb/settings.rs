//! MongoDB's URLs.

use bson::UuidRepresentation;
use mongodb::options::{ClientOptions, ServerAddress, Tls, TlsOptions};
use tokio::time::timeout;

use crate::database::address::is_local;
use crate::database::driver::{CONNECT_LIMIT, Failure};

/// These tune other drivers, and this one refuses them. `--query-timeout` sets our time limits.
const IGNORED: [&str; 7] = [
    "compressors",
    "maxLifeTimeMS",
    "socketTimeoutMS",
    "timeoutMS",
    "waitQueueMultiple",
    "waitQueueTimeoutMS",
    "zlibCompressionLevel",
];

/// The URL as the driver takes it, and the order of bytes that it gives for legacy UUIDs.
pub(crate) fn for_driver(url: &str) -> Result<(String, Option<UuidRepresentation>), Failure> {
    let (place, parameters) = url.split_once('?').unwrap_or((url, ""));
    let (mut kept, mut legacy) = (Vec::new(), None);
    for parameter in parameters.split_terminator('&') {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        if name.eq_ignore_ascii_case("uuidRepresentation") {
            legacy = match value.to_ascii_lowercase().as_str() {
                "standard" | "unspecified" => None,
                "csharplegacy" => Some(UuidRepresentation::CSharpLegacy),
                "javalegacy" => Some(UuidRepresentation::JavaLegacy),
                "pythonlegacy" => Some(UuidRepresentation::PythonLegacy),
                _ => return Err(Failure::lasting("unknown uuidRepresentation")),
            };
        } else if !IGNORED.iter().any(|ignored| name.eq_ignore_ascii_case(ignored)) {
            kept.push(parameter);
        }
    }
    let mark = if kept.is_empty() { "" } else { "?" };
    Ok((format!("{place}{mark}{}", kept.join("&")), legacy))
}

pub(super) fn is_remote(host: &ServerAddress) -> bool {
    matches!(host, ServerAddress::Tcp { host, .. } if !is_local(host))
}

pub(super) async fn parse(url: &str) -> Result<ClientOptions, Failure> {
    let parsed = timeout(CONNECT_LIMIT, ClientOptions::parse(url)).await;
    let mut options =
        parsed.map_err(|_| Failure::lasting("looking up the hosts took too long"))??;
    if options.hosts.iter().any(is_remote) {
        options.tls.get_or_insert(Tls::Enabled(TlsOptions::default()));
    } else if options.hosts.len() == 1 && options.repl_set_name.is_none() {
        // Else the server could name others, which we would reach without TLS.
        options.direct_connection.get_or_insert(options.load_balanced != Some(true));
    }
    options.app_name.get_or_insert_with(|| "fileset".into());
    options.server_selection_timeout.get_or_insert(CONNECT_LIMIT / 2);
    Ok(options)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_verified_beyond_loopback_unless_the_url_says_otherwise() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let tls = |url| runtime.block_on(parse(url)).unwrap().tls;
        let verified = Some(Tls::Enabled(TlsOptions::default()));
        assert_eq!(tls("mongodb://db.example/x"), verified);
        assert_eq!(tls("mongodb://localhost,db.example/x"), verified);
        assert_eq!(tls("mongodb://db.example/x?tls=false"), Some(Tls::Disabled));
        assert_eq!(tls("mongodb://127.0.0.1/x"), None);
    }
}
