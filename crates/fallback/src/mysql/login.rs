//! The handshake, and each way of proving a password.

use std::sync::Arc;

use aws_lc_rs::rsa::{OAEP_SHA1_MGF1SHA1, OaepPublicEncryptingKey, PublicEncryptingKey};
use mysql_common::scramble::{create_response_for_ed25519, scramble_native, scramble_sha256};
use rustls::ClientConfig;
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;

use super::settings::{Place, Settings, TLS_HINT};
use super::wire::{Packet, Result, Wire, malformed, write_counted};
use crate::database::address::Tls;
use crate::database::driver::Failure;

/// MariaDB leaves this bit clear, to say that it has capabilities of its own.
const IS_MYSQL: u64 = 1;
const WITH_DATABASE: u64 = 1 << 3;
const TLS: u64 = 1 << 11;
/// Long flags, protocol 4.1, transactions, and logins by plugin. We offer neither local files nor
/// several statements in one.
const WANTED: u64 = 1 << 2 | 1 << 9 | 1 << 13 | 1 << 15 | 1 << 19 | 1 << 21;
const MARIADB_TYPE_NAMES: u64 = 1 << 3;
const UTF8MB4: u8 = 45;
const NATIVE: &str = "mysql_native_password";
const CACHING_SHA2: &str = "caching_sha2_password";

struct Greeting {
    capabilities: u64,
    mariadb_capabilities: u64,
    nonce: Vec<u8>,
    plugin: &'static str,
}

impl Greeting {
    fn read(mut packet: Packet<'_>) -> Result<Self> {
        if packet.number(1)? != 10 {
            return Err(malformed());
        }
        let (_version, _connection) = (packet.terminated(), packet.take(4)?);
        let mut nonce = packet.take(9)?[..8].to_vec();
        let (low, _charset_and_status) = (packet.number(2)?, packet.take(3)?);
        let capabilities = low | packet.number(2)? << 16;
        let (nonce_bytes, _reserved) = (packet.number(1)? as usize, packet.take(6)?);
        let own = packet.number(4)?;
        nonce.extend(&packet.take(nonce_bytes.saturating_sub(8).max(13))?[..12]);
        let is_caching = packet.terminated() == CACHING_SHA2.as_bytes();
        Ok(Self {
            capabilities,
            mariadb_capabilities: if capabilities & IS_MYSQL == 0 { own } else { 0 },
            nonce,
            plugin: if is_caching { CACHING_SHA2 } else { NATIVE },
        })
    }
}

/// Returns the connection, and whether its descriptions of columns name MariaDB's own types.
pub(super) fn log_in(
    settings: &Settings,
    place: &Place,
    tls_config: Option<&Arc<ClientConfig>>,
) -> Result<(Wire, bool)> {
    let mut wire = Wire::open(place, settings.connect_limit)?;
    let greeting = Greeting::read(wire.read()?)?;
    let tls = match (place, tls_config) {
        (Place::Host(host, _), Some(config)) if greeting.capabilities & TLS != 0 => {
            Some((host, config))
        }
        (Place::Host(..), _) if settings.tls.mode > Tls::IfOffered => {
            return Err(
                Failure::Lasting(format!("the server does not offer TLS; {TLS_HINT}")).into()
            );
        }
        _ => None,
    };
    let mut capabilities = greeting.capabilities & (WANTED | IS_MYSQL);
    capabilities |=
        tls.map_or(0, |_| TLS) | settings.database.as_ref().map_or(0, |_| WITH_DATABASE);
    let type_names = greeting.mariadb_capabilities & MARIADB_TYPE_NAMES;
    let mut response = [capabilities as u32, 1 << 30].map(u32::to_le_bytes).concat();
    response.push(UTF8MB4);
    response.extend([0; 19].into_iter().chain((type_names as u32).to_le_bytes()));
    if let Some((host, config)) = tls {
        wire.write(&response)?;
        match wire.start_tls(config.clone(), host) {
            // No password has been sent yet.
            Err(_) if settings.tls.mode == Tls::IfOffered => return log_in(settings, place, None),
            started => started?,
        }
    }

    let mut proof = Proof {
        settings,
        plugin: greeting.plugin.to_owned(),
        nonce: greeting.nonce,
        is_encrypted: tls.is_some(),
        is_socket: matches!(place, Place::Socket(_)),
    };
    response.extend(settings.user.bytes().chain([0]));
    write_counted(&proof.first()?, &mut response);
    response.extend(settings.database.iter().flat_map(|name| name.bytes().chain([0])));
    response.extend(proof.plugin.bytes().chain([0]));
    wire.write(&response)?;
    loop {
        let mut packet = wire.read()?;
        let answer = match (packet.number(1)?, packet.0) {
            (0, _) => return Ok((wire, type_names != 0)),
            (0xfe, _) => {
                proof.plugin = String::from_utf8_lossy(packet.terminated()).into_owned();
                proof.nonce = packet.0.to_vec();
                proof.first()?
            }
            // The server had the password in its cache.
            (1, [3]) => continue,
            (1, [4]) if proof.is_encrypted || proof.is_socket => proof.in_clear(),
            // This asks for the server's public key.
            (1, [4]) => vec![2],
            (1, key) if key.starts_with(b"-----BEGIN") => proof.encrypted_with(key)?,
            _ => return Err(malformed()),
        };
        wire.write(&answer)?;
    }
}

struct Proof<'a> {
    settings: &'a Settings,
    plugin: String,
    nonce: Vec<u8>,
    is_encrypted: bool,
    is_socket: bool,
}

impl Proof<'_> {
    fn short_nonce(&self) -> &[u8] {
        self.nonce.get(..20).unwrap_or(&self.nonce)
    }

    fn first(&self) -> Result<Vec<u8>> {
        let (password, nonce) = (self.settings.password.as_bytes(), self.short_nonce());
        let refuse = |problem| {
            Err(Failure::Lasting(format!("the login by {} {problem}", self.plugin)).into())
        };
        Ok(match self.plugin.as_str() {
            NATIVE => scramble_native(nonce, password).map(Vec::from).unwrap_or_default(),
            CACHING_SHA2 => scramble_sha256(nonce, password).map(Vec::from).unwrap_or_default(),
            "client_ed25519" => create_response_for_ed25519(password, &self.nonce).into(),
            "sha256_password" if self.is_encrypted || password.is_empty() => self.in_clear(),
            // This asks for the server's public key.
            "sha256_password" => vec![1],
            "mysql_clear_password" if !self.settings.allows_cleartext => {
                return refuse(
                    "sends the password as it is; enable-cleartext-plugin=1 allows that",
                );
            }
            "mysql_clear_password" => self.in_clear(),
            _ => return refuse("is not supported"),
        })
    }

    fn in_clear(&self) -> Vec<u8> {
        self.settings.password.bytes().chain([0]).collect()
    }

    fn encrypted_with(&self, public_key: &[u8]) -> Result<Vec<u8>> {
        let masked = self.in_clear().into_iter().zip(self.short_nonce().iter().cycle());
        let masked: Vec<_> = masked.map(|(byte, mask)| byte ^ mask).collect();
        let problem = "the server's public key cannot encrypt this password; connect with TLS";
        Ok(encrypt(&masked, public_key).ok_or_else(|| Failure::lasting(problem))?)
    }
}

/// `mysql_common` has this too, but panics on a bad key or a long password.
fn encrypt(text: &[u8], pem: &[u8]) -> Option<Vec<u8>> {
    let key = PublicEncryptingKey::from_der(&SubjectPublicKeyInfoDer::from_pem_slice(pem).ok()?);
    let key = OaepPublicEncryptingKey::new(key.ok()?).ok()?;
    let mut encrypted = vec![0; key.ciphertext_size()];
    Some(key.encrypt(&OAEP_SHA1_MGF1SHA1, text, &mut encrypted, None).ok()?.to_vec())
}

#[cfg(test)]
mod tests {
    use super::encrypt;

    const KEY: &str = "-----BEGIN PUBLIC KEY-----
MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEAqwo7dLvbzviicLyw9lIR
c2fYXlivtG/ZVgLKEe61vhGt6pqkGi+wxdT1K4J0G3B0EOwRzGkZCw3dLZUxcyJo
x0t6PjRScA/LgBd34wrJ2rbvOEis8JLthZ0PeKclGXhly7a8j6u/bcwd6iDdXF+V
SLgp10VRf/ThWF9OlEIii+EyDwXHi8mCdT7G+ul9xSwdFRbRKa1XrLWKFu4PX379
fgyao/rafNDfr5MUMbDgTFvh6+XTcIdu0ceJRAkAOhlD5kQAse01TY522XCrnnAv
W+P5eOODmDZO6oObU3Az5IDp8EqqiclkwySpGTcEeWIJBIYlW8agZxX4GgetHuEc
qwIDAQAB
-----END PUBLIC KEY-----";

    #[test]
    fn a_bad_key_or_a_long_password_is_refused_without_a_panic() {
        assert_eq!(encrypt(b"secret", KEY.as_bytes()).unwrap().len(), 256);
        assert_eq!(encrypt(&[7; 256], KEY.as_bytes()), None);
        assert_eq!(encrypt(b"secret", KEY.replacen("MIIB", "", 1).as_bytes()), None);
    }
}
