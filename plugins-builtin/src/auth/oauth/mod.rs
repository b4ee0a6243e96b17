//! The OAuth flows of the built-in providers: PKCE in a browser, device codes, and refresh.

mod redirect;

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures_util::{FutureExt, future::BoxFuture};
use oauth2::{
    AsyncHttpClient, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, DeviceAuthorizationUrl,
    EndpointNotSet, EndpointSet, ErrorResponse, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, RefreshToken, RequestTokenError, Scope, StandardDeviceAuthorizationResponse, TokenResponse, TokenUrl,
    basic::{BasicClient, BasicTokenResponse},
};
use parking_lot::Mutex;
use plugfold_core::{
    BoxError, Env,
    domains::{Authorization, AuthorizationMode, Callback, Credential, Login, OauthCredential, Object},
};
use plugfold_io::http;
use serde::Deserialize;
use serde_json::{Value, json};

use super::now;

const HOUR: Duration = Duration::from_secs(3600);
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
        let ((challenge, verifier), state) = (PkceCodeChallenge::new_random_sha256(), CsrfToken::new_random());
        let listener = redirect::Listener::bind(self.client.redirect_uri.as_deref(), state.secret()).await?;
        let client = self
            .oauth()?
            .set_auth_uri(AuthUrl::new(self.url(path))?)
            .set_redirect_uri(RedirectUrl::new(listener.uri.clone())?);
        let (url, _) = client.authorize_url(|| state).add_scopes(self.scopes()).set_pkce_challenge(challenge).url();
        let finish = async move {
            let uri = listener.uri.clone();
            self.exchange(listener.code().await?, verifier, uri).await
        };
        Ok(automatic(url.into(), "Finish the login in your browser.".into(), finish.boxed()))
    }

    /// Begins a login by device code (RFC 8628).
    pub async fn device(self, path: &str) -> Result<Authorization, BoxError> {
        let (client, transport) = (
            self.oauth()?.set_device_authorization_url(DeviceAuthorizationUrl::new(self.url(path))?),
            self.transport()?,
        );
        let request = client.exchange_device_code().add_scopes(self.scopes());
        let device: StandardDeviceAuthorizationResponse = request.request_async(&transport).await.map_err(explain)?;
        let (url, instructions) = (device.verification_uri().to_string(), enter(device.user_code().secret()));
        let finish = async move {
            let tokens = client.exchange_device_access_token(&device).request_async(&transport, pause, None).await;
            Ok((self.stored_as)(self.tokens(&tokens.map_err(explain)?)))
        };
        Ok(automatic(url, instructions, finish.boxed()))
    }

    /// OpenAI's own device login: polling yields a code and a verifier, which are then exchanged as usual.
    pub async fn openai_device(self) -> Result<Authorization, BoxError> {
        let Transport(client) = self.transport()?;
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
            let verifier = PkceCodeVerifier::new(field(&grant, "code_verifier")?);
            self.exchange(field(&grant, "authorization_code")?, verifier, self.url("/deviceauth/callback")).await
        };
        Ok(automatic(url, instructions, finish.boxed()))
    }

    pub async fn refresh(self, token: String) -> Result<OauthCredential, BoxError> {
        let (client, transport, token) = (self.oauth()?, self.transport()?, RefreshToken::new(token));
        let answer = client.exchange_refresh_token(&token).request_async(&transport).await.map_err(explain)?;
        // A server that does not rotate refresh tokens sends none, yet this access token will expire too.
        let expires = expiry(answer.expires_in().unwrap_or(HOUR));
        Ok(OauthCredential { expires, ..self.tokens(&answer) })
    }

    async fn exchange(&self, code: String, verifier: PkceCodeVerifier, uri: String) -> Result<Credential, BoxError> {
        let (client, transport) = (self.oauth()?.set_redirect_uri(RedirectUrl::new(uri)?), self.transport()?);
        let request = client.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(verifier);
        Ok((self.stored_as)(self.tokens(&request.request_async(&transport).await.map_err(explain)?)))
    }

    fn tokens(&self, answer: &BasicTokenResponse) -> OauthCredential {
        let refresh = answer.refresh_token().map(|token| token.secret().clone());
        OauthCredential {
            method_id: String::new(),
            access: answer.access_token().secret().clone(),
            expires: answer.expires_in().or(refresh.as_ref().map(|_| HOUR)).map_or(NEVER, expiry),
            refresh: refresh.unwrap_or_default(),
            metadata: self.metadata.clone(),
        }
    }

    fn oauth(
        &self,
    ) -> Result<BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>, BoxError>
    {
        let id = ClientId::new(self.client.client_id.clone().ok_or("no client id is set")?);
        let client = BasicClient::new(id).set_token_uri(TokenUrl::new(self.token_url.clone())?);
        Ok(self
            .client
            .client_secret
            .iter()
            .fold(client, |client, secret| client.set_client_secret(ClientSecret::new(secret.clone()))))
    }

    fn transport(&self) -> Result<Transport, BoxError> {
        // A redirect would carry the code or the refresh token to wherever it points.
        Ok(Transport(http::builder(&self.env)?.redirect(reqwest::redirect::Policy::none()).build()?))
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.issuer)
    }

    fn scopes(&self) -> Vec<Scope> {
        self.scopes.iter().cloned().map(Scope::new).collect()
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
        async move { Ok(Login { credential: finish.ok_or("this login is already over")?.await?, provider: None }) }
    });
    Authorization { url, instructions, mode: AuthorizationMode::Auto, callback }
}

struct Transport(reqwest::Client);

impl<'c> AsyncHttpClient<'c> for Transport {
    type Error = http::Error;
    type Future = BoxFuture<'c, Result<HttpResponse, http::Error>>;

    /// Also brings two dialects to the standard: GitHub refuses with status 200, and Poe calls its token a key.
    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let answer = self.0.execute(request.try_into()?).await?;
            let (url, status) = (http::shown(answer.url()), answer.status());
            let Ok(Value::Object(mut body)) = answer.json().await else {
                return Err(http::Error::Status { url, status });
            };
            if let Some(key) = body.remove("api_key") {
                let lifetime = body.remove("api_key_expires_in").unwrap_or_default();
                body.extend([("access_token".into(), key), ("expires_in".into(), lifetime)]);
            }
            body.entry("token_type").or_insert("bearer".into());
            let status = if body.contains_key("error") { reqwest::StatusCode::BAD_REQUEST } else { status };
            let mut response = HttpResponse::new(Value::Object(body).to_string().into_bytes());
            *response.status_mut() = status;
            Ok(response)
        })
    }
}

fn explain<T: ErrorResponse + 'static>(error: RequestTokenError<http::Error, T>) -> BoxError {
    match error {
        RequestTokenError::ServerResponse(refusal) => format!("the server refused: {refusal}").into(),
        RequestTokenError::Request(error) => error.into(),
        RequestTokenError::Parse(error, _) => format!("the server's answer is not OAuth (at {})", error.path()).into(),
        RequestTokenError::Other(cause) => cause.into(),
    }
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

fn expiry(lifetime: Duration) -> u64 {
    now().saturating_add(lifetime.as_secs().saturating_mul(1000)).min(NEVER)
}
