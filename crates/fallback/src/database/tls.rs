//! TLS for the drivers whose sockets we set up.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::address::Tls;
use super::driver::Failure;

pub(crate) struct TlsSettings {
    pub(crate) mode: Tls,
    pub(crate) root_file: Option<PathBuf>,
    pub(crate) trusts_public_roots: bool,
    /// The client's certificate and key.
    pub(crate) identity_files: Option<(PathBuf, PathBuf)>,
}

impl TlsSettings {
    pub(crate) fn client_config(
        &self,
        add_public_roots: fn(&mut RootCertStore),
    ) -> Result<ClientConfig, Failure> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        if self.mode >= Tls::VerifyChain {
            if let Some(file) = &self.root_file {
                roots.add_parsable_certificates(certificates(file)?);
            }
            if self.trusts_public_roots {
                add_public_roots(&mut roots);
            }
        }
        let verifier = Verifier { tls: self.mode, roots, provider: provider.clone() };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(Failure::lasting)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        match self.identity_files.as_ref().filter(|_| self.mode != Tls::Off) {
            None => Ok(builder.with_no_client_auth()),
            Some((chain, key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(|it| unreadable(key, it))?;
                builder.with_client_auth_cert(certificates(chain)?, key).map_err(Failure::lasting)
            }
        }
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, Failure> {
    let certificates = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    certificates.map_err(|error| unreadable(file, error))
}

fn unreadable(file: &Path, error: impl std::fmt::Display) -> Failure {
    Failure::Lasting(format!("cannot read {}: {error}", file.display()))
}

/// Checks as much of a certificate as the mode asks for.
#[derive(Debug)]
struct Verifier {
    tls: Tls,
    roots: RootCertStore,
    provider: Arc<CryptoProvider>,
}

impl Verifier {
    /// Checks that the server holds its certificate's key, which a login's channel binding relies
    /// on. rustls would refuse an X.509 version 1 certificate here, trusted or not.
    fn verify_by_bare_key(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let parsed =
            Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
        let key = parsed.tbs_certificate.subject_public_key_info.subject_public_key;
        let schemes = self.provider.signature_verification_algorithms.mapping.iter();
        let offered = schemes.filter(|(scheme, _)| *scheme == signature.scheme);
        let is_valid = offered.flat_map(|(_, algorithms)| *algorithms).any(|algorithm| {
            algorithm.verify_signature(key.raw_bytes(), message, signature.signature()).is_ok()
        });
        is_valid
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.tls >= Tls::VerifyChain {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let (roots, algorithms) =
                (&self.roots, self.provider.signature_verification_algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
            if self.tls == Tls::VerifyName {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.tls < Tls::VerifyChain {
            return self.verify_by_bare_key(message, certificate, signature);
        }
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.tls < Tls::VerifyChain {
            return self.verify_by_bare_key(message, certificate, signature);
        }
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
