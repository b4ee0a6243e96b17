//! The OAuth flows of the built-in providers: PKCE in a browser, device codes, and refresh.

mod redirect;

use std::{borrow::Cow, collections::BTreeSet, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures_util::{FutureExt, future::BoxFuture};
use io_oauth::{
    rfc6749::{
        access_token_request::Oauth20AccessTokenRequestParams as CodeRequest,
        auth_request::Oauth20AuthRequestParams as PageRequest,
        issue_access_token::Oauth20AccessTokenSuccessParams as Tokens,
        refresh_access_token::Oauth20AccessTokenRefreshParams as RefreshRequest, state::Oauth20State as State,
    },
    rfc7636::pkce::{Oauth20PkceCodeChallenge as Challenge, Oauth20PkceCodeVerifier as Verifier},
    rfc8628::{
        auth::{Oauth20DeviceAuthRequestParams as DeviceRequest, Oauth20DeviceAuthSuccessParams as Device},
        token::Oauth20DeviceAccessTokenRequestParams as PollRequest,
    },
};
use parking_lot::Mutex;
use plugfold_core::{
    BoxError, Env,
    domains::{Authorization, AuthorizationMode, Callback, Credential, OauthCredential, Object},
};
use plugfold_io::http;
use secrecy::ExposeSecret;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::now;

/// In seconds.
const HOUR: u64 = 3600;
/// What RFC 8628 adds to the interval when the server asks for it.
const SLOWER: Duration = Duration::from_secs(5);
/// The latest time that JavaScript's `Date` can hold.
pub(super) const NEVER: u64 = 8_640_000_000_000_000;

/// An application's registration with a provider, and any addresses that differ from the provider's own.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct OauthClient {
    /// The client id. Without one, no OAuth login is offered.
    pub client_id: Option<String>,
    /// The client secret, if the provider issued one.
    pub client_secret: Option<String>,
    /// The registered loopback address for a browser login. By default any free port of `127.0.0.1`.
    pub redirect_uri: Option<String>,
    /// Where to log in, in place of the provider's site.
    pub issuer: Option<String>,
    /// Where a subscription's requests and the list of its models go, in place of the provider's API.
    pub api_url: Option<String>,
}

/// One provider's OAuth server, as one user reaches it.
#[derive(Clone)]
pub(super) struct Server {
    pub env: Env,
    pub client: OauthClient,
    pub issuer: String,
    pub token_url: String,
    pub scopes: Vec<String>,
    /// What is stored with the tokens.
    pub metadata: Object,
    /// Puts the tokens in the form that the provider's entry has.
    pub stored_as: fn(OauthCredential) -> Credential,
}

impl Server {
    /// Begins a login in which the browser brings the code to a loopback port.
    pub async fn browser(self, path: &str) -> Result<Authorization, BoxError> {
        let (challenge, state) = (Challenge::default(), State::default());
        let expected = std::str::from_utf8(state.expose())?;
        let listener = redirect::Listener::bind(self.client.redirect_uri.as_deref(), expected).await?;
        let request = PageRequest {
            client_id: self.id()?.into(),
            redirect_uri: Some(listener.uri.as_str().into()),
            scope: self.scopes(),
            state: Some(Cow::Borrowed(&state)),
            pkce_code_challenge: Some(Cow::Borrowed(&challenge)),
            resource: Vec::new(),
            extras: Default::default(),
        };
        let url = request.build_url(&self.url(path).parse()?);
        let finish = async move {
            let uri = listener.uri.clone();
            self.exchange(listener.code().await?, challenge.verifier, uri).await
        };
        Ok(automatic(url.into(), "Finish the login in your browser.".into(), finish.boxed()))
    }

    /// Begins a login by device code (RFC 8628).
    pub async fn device(self, path: &str) -> Result<Authorization, BoxError> {
        let form = DeviceRequest { client_id: self.id()?.into(), scope: self.scopes() }.to_string();
        let device: Device = self.post(&self.url(path), form.into()).await?;
        let (url, instructions) = (device.verification_uri.clone(), enter(&device.user_code));
        let finish = async move {
            let mut interval = device.poll_interval();
            let form = PollRequest { client_id: self.id()?.into(), device_code: device.device_code }.to_body();
            loop {
                let error = match self.post(&self.token_url, form.clone()).await {
                    Ok(tokens) => return Ok((self.stored_as)(self.tokens(&tokens))),
                    Err(error) => error,
                };
                match error.downcast_ref::<Refusal>().map(|refusal| &*refusal.error) {
                    Some("authorization_pending") => {}
                    Some("slow_down") => interval += SLOWER,
                    // The user may be halfway through, and the login's own time limit ends this.
                    _ if matches!(error.downcast_ref(), Some(http::Error::Transport(_))) => {}
                    _ => return Err(error),
                }
                pause(interval).await;
            }
        };
        Ok(automatic(url, instructions, finish.boxed()))
    }

    /// OpenAI's own device login: polling yields a code and a verifier, which are then exchanged as usual.
    pub async fn openai_device(self) -> Result<Authorization, BoxError> {
        let client = self.transport()?;
        let request = client
            .post(self.url("/api/accounts/deviceauth/usercode"))
            .json(&json!({"client_id": self.client.client_id}));
        let device: Value = json_answer(request.send().await).await?;
        let (url, instructions) = (self.url("/codex/device"), enter(&field(&device, "user_code")?));
        let seconds = device["interval"].as_u64().or_else(|| device["interval"].as_str()?.parse().ok()).unwrap_or(5);
        let question = json!({"device_auth_id": device["device_auth_id"], "user_code": device["user_code"]});
        let finish = async move {
            let grant = loop {
                match client.post(self.url("/api/accounts/deviceauth/token")).json(&question).send().await {
                    Ok(pending) if matches!(pending.status().as_u16(), 403 | 404) => {
                        pause(Duration::from_secs(seconds)).await
                    }
                    answer => break json_answer(answer).await?,
                }
            };
            let verifier = field(&grant, "code_verifier")?.parse()?;
            self.exchange(field(&grant, "authorization_code")?, verifier, self.url("/deviceauth/callback")).await
        };
        Ok(automatic(url, instructions, finish.boxed()))
    }

    pub async fn refresh(self, token: String) -> Result<OauthCredential, BoxError> {
        let form = RefreshRequest::new(self.id()?, token).to_body();
        let answer: Tokens = self.post(&self.token_url, form).await?;
        // A server that does not rotate refresh tokens sends none, yet this access token will expire too.
        let expires = expiry(answer.expires_in.unwrap_or(HOUR));
        Ok(OauthCredential { expires, ..self.tokens(&answer) })
    }

    async fn exchange(&self, code: String, verifier: Verifier, uri: String) -> Result<Credential, BoxError> {
        let request = CodeRequest {
            code: code.into(),
            redirect_uri: Some(uri.into()),
            client_id: self.id()?.into(),
            client_secret: None,
            pkce_code_verifier: Some(Cow::Owned(verifier)),
            resource: Vec::new(),
        };
        let form = request.to_body();
        Ok((self.stored_as)(self.tokens(&self.post(&self.token_url, form).await?)))
    }

    fn tokens(&self, answer: &Tokens) -> OauthCredential {
        let refresh = answer.refresh_token.as_ref().map(|token| token.expose_secret().to_owned());
        OauthCredential {
            method_id: String::new(),
            access: answer.access_token.expose_secret().to_owned(),
            expires: answer.expires_in.or(refresh.as_ref().map(|_| HOUR)).map_or(NEVER, expiry),
            refresh: refresh.unwrap_or_default(),
            metadata: self.metadata.clone(),
        }
    }

    /// Also brings two dialects to the standard: GitHub refuses with status 200, and Poe calls its token a key.
    async fn post<T: DeserializeOwned>(&self, url: &str, form: Vec<u8>) -> Result<T, BoxError> {
        let mut request = self.transport()?.post(url).header("accept", "application/json");
        if let Some(secret) = &self.client.client_secret {
            request = request.basic_auth(self.id()?, Some(secret));
        }
        let request = request.header("content-type", "application/x-www-form-urlencoded").body(form);
        let answer = request.send().await.map_err(http::Error::from)?;
        let (url, status) = (http::shown(answer.url()), answer.status());
        let mut body: Value = answer.json().await.unwrap_or_default();
        if let Ok(refusal) = Refusal::deserialize(&body) {
            return Err(refusal.into());
        }
        if !status.is_success() {
            return Err(http::Error::Status { url, status }.into());
        }
        if body["api_key"].is_string() {
            body = json!({"access_token": body["api_key"], "expires_in": body["api_key_expires_in"]});
        }
        // The parser's own message could quote a token.
        let parsed = serde_path_to_error::deserialize(body);
        Ok(parsed.map_err(|error| format!("the answer of {url} is not OAuth (at {})", error.path()))?)
    }

    fn id(&self) -> Result<&str, BoxError> {
        Ok(self.client.client_id.as_deref().ok_or("no client id is set")?)
    }

    fn transport(&self) -> Result<reqwest::Client, http::Error> {
        // A redirect would carry the code or the refresh token to wherever it points.
        Ok(http::builder(&self.env)?.redirect(reqwest::redirect::Policy::none()).build()?)
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.issuer)
    }

    fn scopes(&self) -> BTreeSet<Cow<'_, str>> {
        self.scopes.iter().map(Cow::from).collect()
    }
}

/// The claims of a JWT, unverified: they only say which account to name in requests.
pub(super) fn claims(token: &str) -> Value {
    let payload = token.split('.').nth(1).and_then(|payload| BASE64_URL_SAFE_NO_PAD.decode(payload).ok());
    payload.and_then(|payload| serde_json::from_slice(&payload).ok()).unwrap_or_default()
}

/// A login that ends by itself when `finish` does.
pub(super) fn automatic(
    url: String,
    instructions: String,
    finish: BoxFuture<'static, Result<Credential, BoxError>>,
) -> Authorization {
    let finish = Arc::new(Mutex::new(Some(finish)));
    let callback = Callback::new(move |_| {
        let finish = finish.lock().take();
        async move { finish.ok_or("this login is already over")?.await }
    });
    Authorization { url, instructions, mode: AuthorizationMode::Auto, callback }
}

#[derive(Debug, Deserialize, thiserror::Error)]
#[error("the server refused: {error}{}", error_description.as_ref().map(|it| format!(" ({it})")).unwrap_or_default())]
struct Refusal {
    error: String,
    error_description: Option<String>,
}

async fn json_answer(answer: reqwest::Result<reqwest::Response>) -> Result<Value, http::Error> {
    let answer = answer?;
    if !answer.status().is_success() {
        return Err(http::Error::Status { url: http::shown(answer.url()), status: answer.status() });
    }
    Ok(answer.json().await?)
}

pub(super) fn field(answer: &Value, name: &str) -> Result<String, String> {
    answer[name].as_str().map(str::to_owned).ok_or_else(|| format!("the server's answer has no {name}"))
}

fn enter(code: &str) -> String {
    format!("Enter the code {code} on that page.")
}

/// An interval of zero must not become a busy loop.
fn pause(interval: Duration) -> tokio::time::Sleep {
    tokio::time::sleep(interval.max(Duration::from_millis(250)))
}

fn expiry(seconds: u64) -> u64 {
    now().saturating_add(seconds.saturating_mul(1000)).min(NEVER)
}
