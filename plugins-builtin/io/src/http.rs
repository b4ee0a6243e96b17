//! HTTP with the user's proxies and certificates.

use std::{error::Error as _, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use plugfold_core::Env;
use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy, RequestBuilder, StatusCode, Url};

/// How often a failed download is tried again, unless the user says otherwise.
pub const RETRIES: usize = 2;

/// Why a request failed. The text holds no credentials.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A proxy or certificate setting cannot be used.
    #[error("{0}")]
    Settings(String),
    /// The server refused.
    #[error("{url} answered {status}")]
    Status {
        /// What was asked for.
        url: String,
        /// The answer.
        status: StatusCode,
    },
    /// The server was not reached, or the answer broke off.
    #[error("{0}")]
    Transport(String),
    /// The answer is larger than the caller allows.
    #[error("{url} is larger than the limit of {} MiB", limit >> 20)]
    TooLarge {
        /// What was asked for.
        url: String,
        /// The limit in bytes.
        limit: usize,
    },
}

/// Starts a client that trusts the system's certificates and `NODE_EXTRA_CA_CERTS`, and takes its
/// proxies from `env`.
pub fn builder(env: &Env) -> Result<ClientBuilder, Error> {
    // Fails only if the embedder has already chosen a provider, which then serves.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let var = |name: &str| {
        [name.to_owned(), name.to_uppercase()].iter().filter_map(|name| env.get(name)).find(|value| !value.is_empty())
    };
    let mut builder = reqwest::Client::builder()
        .no_proxy()
        .user_agent(concat!("plugfold/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_secs(60));

    type Scheme = fn(String) -> reqwest::Result<Proxy>;
    let schemes: [(_, Scheme); 3] =
        [("https_proxy", Proxy::https), ("http_proxy", Proxy::http), ("all_proxy", Proxy::all)];
    for (name, scheme) in schemes {
        let Some(address) = var(name) else { continue };
        let proxy = scheme(address).map_err(|_| Error::Settings(format!("{name} is not a URL")))?;
        builder = builder.proxy(proxy.no_proxy(var("no_proxy").and_then(|hosts| NoProxy::from_string(&hosts))));
    }
    // As in Node, a file that is not there adds nothing.
    match var("NODE_EXTRA_CA_CERTS").and_then(|file| std::fs::read(file).ok()) {
        Some(pem) => trust(builder, &pem),
        None => Ok(builder),
    }
}

/// Also trusts the certificates in a PEM bundle.
pub fn trust(builder: ClientBuilder, pem: &[u8]) -> Result<ClientBuilder, Error> {
    let certificates = Certificate::from_pem_bundle(pem);
    Ok(builder.tls_certs_merge(certificates.map_err(|_| Error::Settings("a CA certificate is not valid PEM".into()))?))
}

/// Downloads at most `limit` bytes, and tries again after failures that may pass.
pub async fn download(request: impl Fn() -> RequestBuilder, limit: usize, retries: usize) -> Result<Vec<u8>, Error> {
    let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_factor(4.0);
    (|| attempt(request(), limit)).retry(pauses.with_max_times(retries)).when(Error::may_pass).await
}

async fn attempt(request: RequestBuilder, limit: usize) -> Result<Vec<u8>, Error> {
    let mut response = request.send().await?;
    let (url, status) = (shown(response.url()), response.status());
    if !status.is_success() {
        return Err(Error::Status { url, status });
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Err(Error::TooLarge { url, limit });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// A URL without the parts that can hold a secret.
pub fn shown(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path())
}

impl Error {
    fn may_pass(&self) -> bool {
        match self {
            Self::Status { status, .. } => status.is_server_error() || matches!(status.as_u16(), 408 | 429),
            Self::Transport(_) => true,
            Self::Settings(_) | Self::TooLarge { .. } => false,
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let place =
            error.url().map_or_else(|| "the request failed".into(), |url| format!("cannot fetch {}", shown(url)));
        let error = error.without_url();
        let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
        Self::Transport(format!("{place}: {}", cause.map_or_else(|| error.to_string(), ToString::to_string)))
    }
}
