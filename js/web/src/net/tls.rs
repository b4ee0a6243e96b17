//! TLS, for sockets and for `fetch`.

use std::sync::{Arc, OnceLock};

use plugfold_core::Env;
use plugfold_sandbox::{Ops, Serde, Text, Thrown, blocking, promise, state, world};
use rquickjs::{Ctx, Result, convert::List};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};
use serde::Deserialize;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::Connection;
use crate::opaque::{Fallible, Opaque, Outcome};

type Verdict<T> = std::result::Result<T, rustls::Error>;
type Verifier = OnceLock<Verdict<Arc<dyn ServerCertVerifier>>>;

pub(crate) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    let protocol = |agreed: Option<&[u8]>| agreed.map(|name| String::from_utf8_lossy(name).into_owned());
    ops.sync("connect", move |ctx: Ctx<'js>, connection: Opaque<Connection>, name: Text, options: Serde<Options>| {
        let config = options.0.with_defaults(&ctx).client(&ctx);
        promise(&ctx, async move {
            let name = ServerName::try_from(name.0).map_err(Thrown::type_error)?;
            let handshake = TlsConnector::from(Arc::new(config?)).connect(name, connection.take()?);
            let stream = handshake.await.map_err(|error| super::failure(&error))?;
            let agreed = protocol(stream.get_ref().1.alpn_protocol());
            Ok(List((Connection::new(stream), agreed)))
        })
    })?;
    ops.pure("acceptor", |options: Serde<Options>| Fallible(options.0.server().map(Opaque::new)))?;
    ops.sync("accept", move |ctx: Ctx<'js>, connection: Opaque<Connection>, acceptor: Opaque<TlsAcceptor>| {
        promise(&ctx, async move {
            let stream = acceptor.accept(connection.take()?).await.map_err(|error| super::failure(&error))?;
            let agreed = protocol(stream.get_ref().1.alpn_protocol());
            Ok(List((Connection::new(stream), agreed)))
        })
    })
}

/// Certificates and keys are PEM.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Options {
    reject_unauthorized: Option<bool>,
    /// Replaces the system's certificates.
    ca: Option<String>,
    cert: Option<String>,
    key: Option<String>,
    alpn: Vec<String>,
}

/// The system's certificates and `NODE_EXTRA_CA_CERTS`, read when a sandbox first needs them.
#[derive(Default)]
struct SystemTrust(Arc<Verifier>);

impl Options {
    pub(crate) fn with_defaults(self, ctx: &Ctx<'_>) -> Self {
        let usual = world(ctx).env.get("NODE_TLS_REJECT_UNAUTHORIZED").is_none_or(|value| value != "0");
        Self { reject_unauthorized: self.reject_unauthorized.or(Some(usual)), ..self }
    }

    pub(crate) fn client(&self, ctx: &Ctx<'_>) -> Outcome<ClientConfig> {
        let verifier = match &self.ca {
            Some(pem) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates(pem)?);
                let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build();
                Arc::new(Verifier::from(Ok(verifier.map_err(|_| unreadable("ca"))? as _)))
            }
            None => state::<SystemTrust>(ctx).0.clone(),
        };
        let pinned = self.ca.as_deref().map(certificates).transpose()?.unwrap_or_default();
        let trust =
            Trust { verifier, pinned, env: world(ctx).env.clone(), check: self.reject_unauthorized != Some(false) };
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.map_err(Thrown::new)?.dangerous().with_custom_certificate_verifier(Arc::new(trust));
        let mut config = match self.identity()? {
            Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(Thrown::new)?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = self.protocols();
        Ok(config)
    }

    fn server(&self) -> Outcome<TlsAcceptor> {
        let (chain, key) = self.identity()?.ok_or_else(|| Thrown::type_error("A TLS server needs `cert` and `key`"))?;
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let mut config = builder
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(Thrown::new)?;
        config.alpn_protocols = self.protocols();
        Ok(Arc::new(config).into())
    }

    fn identity(&self) -> Outcome<Option<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)>> {
        let (Some(cert), Some(key)) = (&self.cert, &self.key) else { return Ok(None) };
        Ok(Some((certificates(cert)?, PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| unreadable("key"))?)))
    }

    fn protocols(&self) -> Vec<Vec<u8>> {
        self.alpn.iter().map(|name| name.clone().into_bytes()).collect()
    }
}

pub(super) fn failure(error: &rustls::Error) -> Thrown {
    use CertificateError::{Expired, ExpiredContext, NotValidForName, NotValidForNameContext};
    Thrown::new(error).code(match error {
        rustls::Error::InvalidCertificate(Expired | ExpiredContext { .. }) => "CERT_HAS_EXPIRED",
        rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            "ERR_TLS_CERT_ALTNAME_INVALID"
        }
        rustls::Error::InvalidCertificate(_) => "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
        _ => "EPROTO",
    })
}

fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without cmake")]
    CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(crypto::ring::default_provider()))
}

fn certificates(pem: &str) -> Outcome<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem.as_bytes())
        .map(|certificate| certificate.map_err(|_| unreadable("certificate")))
        .collect()
}

fn unreadable(what: &str) -> Thrown {
    Thrown::new(format!("The TLS {what} is not valid, unencrypted PEM")).code("ERR_OSSL_PEM_NO_START_LINE")
}

/// Reading the system's certificates takes longer than loading most plugins, so it waits for the
/// first handshake. Plain HTTP never pays for it.
#[derive(Debug)]
struct Trust {
    verifier: Arc<Verifier>,
    /// A server may present one of these itself. webpki refuses that when it is also a CA, as
    /// certificates from `openssl req -x509` are.
    pinned: Vec<CertificateDer<'static>>,
    env: Env,
    check: bool,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if !self.check {
            return Ok(ServerCertVerified::assertion());
        }
        let extra = || {
            let file = self.env.get("NODE_EXTRA_CA_CERTS").and_then(|file| CertificateDer::pem_file_iter(file).ok());
            file.into_iter().flatten().flatten()
        };
        let system =
            || Ok(Arc::new(rustls_platform_verifier::Verifier::new_with_extra_roots(extra(), provider())?) as _);
        let verifier = self.verifier.get_or_init(|| blocking(system)).clone()?;
        match verifier.verify_server_cert(leaf, chain, name, ocsp, now) {
            // webpki checks the dates before it objects to this.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.pinned.iter().cloned().chain(extra()).any(|trusted| trusted == *leaf) =>
            {
                rustls::client::verify_server_name(&leaf.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, leaf, signed, &provider().signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, leaf, signed, &provider().signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}
