//! The options of a Postgres URL that say whom to trust, which the driver leaves to its user.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use crate::store::StoreError;

#[derive(Default)]
pub(super) struct TlsOptions {
    /// `sslrootcert`: a file, or `system`.
    authority: Option<String>,
    /// Whether `sslmode` is `verify-ca`.
    any_name: bool,
}

impl TlsOptions {
    /// Takes them out of `url`. Certificates are always verified, so the modes that say so become the driver's `require`.
    pub fn take(url: &str) -> (String, TlsOptions) {
        let mut options = TlsOptions::default();
        let Some((base, query)) = url.split_once('?') else { return (url.to_owned(), options) };
        let mut kept = Vec::new();
        for pair in query.split('&') {
            match pair.split_once('=') {
                Some(("sslrootcert", file)) => {
                    let file = percent_encoding::percent_decode_str(file).decode_utf8_lossy();
                    options.authority = Some(file.into_owned());
                }
                Some(("sslmode", mode @ ("verify-ca" | "verify-full"))) => {
                    options.any_name = mode == "verify-ca";
                    kept.push("sslmode=require");
                }
                _ => kept.push(pair),
            }
        }
        (format!("{base}?{}", kept.join("&")), options)
    }

    pub fn names_authority(&self) -> bool {
        self.authority.is_some()
    }

    pub fn config(&self) -> Result<ClientConfig, StoreError> {
        let mut config = crate::wire::http::tls();
        let Some(file) = self.authority.as_deref().filter(|file| *file != "system") else {
            return Ok(config);
        };
        let refuse =
            |why: &dyn std::fmt::Display| StoreError::new(format!("sslrootcert {file}: {why}"));
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(file).map_err(|why| refuse(&why))? {
            roots.add(certificate.map_err(|why| refuse(&why))?).map_err(|why| refuse(&why))?;
        }
        let verifier = WebPkiServerVerifier::builder_with_provider(
            roots.into(),
            config.crypto_provider().clone(),
        );
        let verifier =
            verifier.build().map_err(|_| refuse(&"it has no certificate in PEM form"))?;
        config.dangerous().set_certificate_verifier(match self.any_name {
            true => Arc::new(AnyName(verifier)),
            false => verifier,
        });
        Ok(config)
    }
}

/// Accepts a certificate of the named authority for any host, as a server that is reached by its address needs.
#[derive(Debug)]
struct AnyName(Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // The name is checked last, once the chain has been found good.
        match self.0.verify_server_cert(own, chain, name, ocsp, now) {
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls12_signature(message, own, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls13_signature(message, own, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
