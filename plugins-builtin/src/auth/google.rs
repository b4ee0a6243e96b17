//! Signs requests to Vertex AI with Google's application default credentials.

use std::{path::PathBuf, sync::Arc};

use base64::prelude::*;
use plugfold_core::{
    BoxError, Env,
    domains::{Fetch, FetchRequest, FetchResponse},
};
use plugfold_io::{file, http};
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{now, oauth::field, renew::MARGIN, wire};

pub(super) const PROVIDER: &str = "google-vertex";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

struct Signer {
    env: Env,
    client: reqwest::Client,
    token: Mutex<Token>,
}

#[derive(Default)]
struct Token {
    access: String,
    /// When to ask for the next, in milliseconds since 1970.
    stale: u64,
    /// The project that a user's requests are billed to.
    quota_project: Option<String>,
}

/// A `fetch` that signs each request which has no credential of its own.
pub(super) fn fetch(env: &Env) -> Result<Fetch, http::Error> {
    let signer = Arc::new(Signer { env: env.clone(), client: wire::client(env)?, token: Mutex::default() });
    Ok(Fetch::new(move |request| signer.clone().send(request)))
}

impl Signer {
    async fn send(self: Arc<Self>, mut request: FetchRequest) -> Result<FetchResponse, BoxError> {
        if !wire::has(&request, "authorization") && !wire::has(&request, "x-goog-api-key") {
            let mut token = self.token.lock().await;
            if token.stale <= now() {
                *token = self.obtain().await.map_err(|cause| {
                    let help = "set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`";
                    format!("cannot sign a request to Vertex AI: {cause}; {help}")
                })?;
            }
            wire::set(&mut request, "authorization", format!("Bearer {}", token.access));
            token.quota_project.iter().for_each(|id| wire::default(&mut request, "x-goog-user-project", id.clone()));
        }
        wire::send(&self.client, request).await
    }

    async fn obtain(&self) -> Result<Token, BoxError> {
        let stored = self.stored()?;
        let url = stored["token_uri"].as_str().unwrap_or(TOKEN_URL);
        let quota_project = stored["quota_project_id"].as_str().map(str::to_owned);
        let grant = match stored["type"].as_str() {
            Some("service_account") => json!({
                "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
                "assertion": assertion(&stored, url)?,
            }),
            Some("authorized_user") => json!({
                "grant_type": "refresh_token",
                "client_id": stored["client_id"],
                "client_secret": stored["client_secret"],
                "refresh_token": stored["refresh_token"],
            }),
            // `gcloud` knows every other kind. It does not say how long its token lasts.
            _ => {
                let args = ["auth", "application-default", "print-access-token"];
                let access = wire::token_command(&self.env, "gcloud", &args).await?.trim().to_owned();
                return Ok(Token { access, stale: now() + MARGIN / 2, quota_project });
            }
        };
        let answer = http::download(|| self.client.post(url).form(&grant), 1 << 20, http::RETRIES).await?;
        let answer: Value = serde_json::from_slice(&answer)?;
        let lifetime = answer["expires_in"].as_u64().unwrap_or_default().saturating_mul(1000);
        let stale = now().saturating_add(lifetime.saturating_sub(MARGIN));
        Ok(Token { access: field(&answer, "access_token")?, stale, quota_project })
    }

    /// The file of credentials, or null if the user has named none and `gcloud` has written none.
    fn stored(&self) -> Result<Value, BoxError> {
        let var = |name| self.env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let folder = var("CLOUDSDK_CONFIG").or_else(|| Some(var("HOME")?.join(".config/gcloud")));
        let usual = folder.map(|it| it.join("application_default_credentials.json")).filter(|path| path.exists());
        let Some(path) = var("GOOGLE_APPLICATION_CREDENTIALS").or(usual) else { return Ok(Value::Null) };
        let read = || -> Result<_, BoxError> { Ok(file::json(&file::read(&path)?.ok_or("it does not exist")?)?) };
        Ok(read().map_err(|cause| format!("cannot read {}: {cause}", path.display()))?)
    }
}

/// A service account's signed request for a token (RFC 7523).
fn assertion(account: &Value, audience: &str) -> Result<String, BoxError> {
    let pem = account["private_key"].as_str().unwrap_or_default();
    let key = BASE64_STANDARD.decode(pem.lines().filter(|line| !line.starts_with('-')).collect::<String>());
    let key = key.ok().and_then(|key| RsaKeyPair::from_pkcs8(&key).ok()).ok_or("its private_key is not an RSA key")?;
    let (head, time) = (json!({"alg": "RS256", "typ": "JWT"}), now() / 1000);
    let claims =
        json!({"iss": account["client_email"], "scope": SCOPE, "aud": audience, "iat": time, "exp": time + 3600});
    let text = [head, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let (mut signature, random) = (vec![0; key.public().modulus_len()], ring::rand::SystemRandom::new());
    key.sign(&RSA_PKCS1_SHA256, &random, text.as_bytes(), &mut signature).map_err(|_| "its private_key cannot sign")?;
    Ok(format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
