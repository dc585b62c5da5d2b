//! Opens a replication connection to the host of an ordinary one, by the same rules of TLS and login.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Instant;

use aws_lc_rs::digest;
use bytes::BytesMut;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding as Binding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};
use socket2::Socket;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, Host, SslMode, SslNegotiation};
use x509_cert::der::Decode;

use super::super::connect::{Postgres, wants_tls};
use super::wire::{Wire, lost, malformed};
use crate::database::address::Tls;
use crate::database::driver::Failure;

impl Postgres {
    pub(super) fn replicate(&self, host: &Config) -> Result<Wire, Failure> {
        let connect = |mode| {
            let (mut wire, certificate) = self.dial(host, mode)?;
            let deadline = Instant::now() + self.settings.connect_limit;
            log_in(&mut wire, host, certificate.as_deref(), deadline).map(|()| wire)
        };
        match self.tls_mode(host) {
            SslMode::Disable if self.settings.tls.mode == Tls::IfRequired => {
                match connect(SslMode::Disable) {
                    Err(Failure::Lasting(cause)) if wants_tls(&cause) => connect(SslMode::Prefer),
                    other => other,
                }
            }
            mode => connect(mode),
        }
    }

    /// Also gives the server's certificate, if there is TLS.
    fn dial(&self, host: &Config, mode: SslMode) -> Result<(Wire, Option<Vec<u8>>), Failure> {
        let (port, limit) = (host.get_ports()[0], self.settings.connect_limit);
        let (socket, name): (Socket, _) = match &host.get_hosts()[0] {
            #[cfg(unix)]
            Host::Unix(folder) => {
                let path = folder.join(format!(".s.PGSQL.{port}"));
                (std::os::unix::net::UnixStream::connect(path).map_err(lost)?.into(), None)
            }
            Host::Tcp(name) => {
                let addresses = match host.get_hostaddrs() {
                    [address, ..] => vec![SocketAddr::new(*address, port)],
                    [] => (name.as_str(), port).to_socket_addrs().map_err(lost)?.collect(),
                };
                let mut tried = Err(std::io::ErrorKind::NotFound.into());
                for address in &addresses {
                    tried = tried.or_else(|_| TcpStream::connect_timeout(address, limit));
                }
                let stream = tried.and_then(|it| it.set_nodelay(true).map(|()| it));
                (stream.map_err(lost)?.into(), Some(name).filter(|_| mode != SslMode::Disable))
            }
        };
        socket.set_read_timeout(Some(limit)).map_err(lost)?;
        socket.set_write_timeout(Some(limit)).map_err(lost)?;
        let mut stream = socket.try_clone().map_err(lost)?;
        let Some(name) = name else { return Ok((Wire::new(socket, Box::new(stream)), None)) };
        if host.get_ssl_negotiation() != SslNegotiation::Direct {
            let (mut request, mut answer) = (BytesMut::new(), [0]);
            frontend::ssl_request(&mut request);
            stream
                .write_all(&request)
                .and_then(|()| stream.read_exact(&mut answer))
                .map_err(lost)?;
            match (answer, mode) {
                ([b'S'], _) => {}
                (_, SslMode::Prefer) => return Ok((Wire::new(socket, Box::new(stream)), None)),
                _ => return Err(Failure::lasting("the server does not offer TLS")),
            }
        }
        let name = ServerName::try_from(name.clone()).map_err(Failure::lasting)?;
        let mut tls = ClientConnection::new(self.tls.clone(), name).map_err(Failure::lasting)?;
        while tls.is_handshaking() {
            tls.complete_io(&mut stream).map_err(lost)?;
        }
        let certificate = tls.peer_certificates().and_then(|chain| Some(chain.first()?.to_vec()));
        Ok((Wire::new(socket, Box::new(StreamOwned::new(tls, stream))), certificate))
    }
}

/// RFC 5929's `tls-server-end-point`: the certificate's digest, by the hash of its own signature.
fn end_point(certificate: &[u8]) -> Option<Vec<u8>> {
    let signature = x509_cert::Certificate::from_der(certificate).ok()?.signature_algorithm.oid;
    let hash = match signature.to_string().strip_prefix("1.2.840.")? {
        "113549.1.1.5" | "113549.1.1.11" | "10045.4.3.2" => &digest::SHA256,
        "113549.1.1.12" | "10045.4.3.3" => &digest::SHA384,
        "113549.1.1.13" | "10045.4.3.4" => &digest::SHA512,
        _ => return None,
    };
    Some(digest::digest(hash, certificate).as_ref().to_vec())
}

pub(super) fn log_in(
    wire: &mut Wire,
    host: &Config,
    certificate: Option<&[u8]>,
    deadline: Instant,
) -> Result<(), Failure> {
    let (user, binding) = (host.get_user().unwrap_or_default(), host.get_channel_binding());
    let parameters = [
        ("user", Some(user)),
        ("database", host.get_dbname()),
        ("options", host.get_options()),
        ("application_name", host.get_application_name()),
        ("client_encoding", Some("UTF8")),
        ("replication", Some("database")),
    ];
    let parameters = parameters.into_iter().filter_map(|(name, value)| Some((name, value?)));
    wire.send(|out| frontend::startup_message(parameters, out))?;
    let password = || host.get_password().ok_or_else(|| Failure::lasting("password missing"));
    let mut end_point =
        certificate.and_then(end_point).filter(|_| binding != ChannelBinding::Disable);
    let (mut scram, mut is_bound, mut is_accepted) = (None, false, false);
    loop {
        let (request, mut body) = match wire.receive(deadline)? {
            Some((b'R', mut body)) => (body.number(4)?, body),
            Some((b'Z', _)) => return if is_accepted { Ok(()) } else { Err(malformed()) },
            None if Instant::now() >= deadline => {
                return Err(Failure::Passing("the server did not finish the login in time".into()));
            }
            _ => continue,
        };
        let is_offered =
            |name: &str| body.0.split(|&byte| byte == 0).any(|it| it == name.as_bytes());
        is_bound |= request == 10 && end_point.is_some() && is_offered(SCRAM_SHA_256_PLUS);
        if binding == ChannelBinding::Require && !is_bound {
            return Err(Failure::lasting("the server did not use channel binding"));
        }
        match (request, &mut scram) {
            (0, None) => is_accepted = true,
            (3, None) => {
                let password = password()?;
                wire.send(|out| frontend::password_message(password, out))?;
            }
            (5, None) => {
                let salt = (body.number(4)? as u32).to_be_bytes();
                let hashed = md5_hash(user.as_bytes(), password()?, salt);
                wire.send(|out| frontend::password_message(hashed.as_bytes(), out))?;
            }
            (10, None) => {
                let (mechanism, binding) = match end_point.take() {
                    Some(it) if is_bound => (SCRAM_SHA_256_PLUS, Binding::tls_server_end_point(it)),
                    Some(_) => (SCRAM_SHA_256, Binding::unrequested()),
                    None => (SCRAM_SHA_256, Binding::unsupported()),
                };
                let begun = ScramSha256::new(password()?, binding);
                wire.send(|out| frontend::sasl_initial_response(mechanism, begun.message(), out))?;
                scram = Some(begun);
            }
            (11, Some(begun)) => {
                begun.update(body.0).map_err(Failure::lasting)?;
                wire.send(|out| frontend::sasl_response(begun.message(), out))?;
            }
            // Only this proves that the server knows the password, so no success may come before it.
            (12, Some(begun)) => {
                begun.finish(body.0).map_err(Failure::lasting)?;
                scram = None;
            }
            (_, Some(_)) => return Err(malformed()),
            _ => return Err(Failure::lasting("the server's way of logging in is not supported")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_cannot_skip_its_proof_by_saying_that_it_is_ready() {
        let logs_in = |binding: &str, requests: &[u8]| {
            let host = format!("user=ann password=x channel_binding={binding}").parse().unwrap();
            let mut wire = Wire::replaying([requests, b"Z\0\0\0\x05I"].concat());
            log_in(&mut wire, &host, None, Instant::now()).is_ok()
        };
        assert!(logs_in("prefer", b"R\0\0\0\x08\0\0\0\0"));
        assert!(!logs_in("prefer", b"R\0\0\0\x17\0\0\0\x0aSCRAM-SHA-256\0\0"));
        assert!(!logs_in("require", b""));
    }
}
