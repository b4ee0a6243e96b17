//! Credentials, and what passes between a host and a plugin's login and loader functions.

use std::fmt;

use futures_util::stream::BoxStream;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Callback, Object};
use crate::BoxError;

/// A secret that gives access to an integration. `Debug` does not show it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Credential {
    /// An API key.
    Key(KeyCredential),
    /// OAuth tokens.
    Oauth(OauthCredential),
}

/// An API key.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyCredential {
    /// The key.
    pub key: String,
    /// What else the login found out, such as the answers to its prompts.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub metadata: Object,
}

/// OAuth tokens.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OauthCredential {
    /// The method that made them and can renew them. Empty if that is not known.
    #[serde(rename = "methodID", default)]
    pub method_id: String,
    /// The refresh token.
    pub refresh: String,
    /// The access token.
    pub access: String,
    /// When the access token expires, in milliseconds since 1970.
    #[serde(deserialize_with = "whole_milliseconds")]
    pub expires: u64,
    /// What else the login found out, such as `accountId` and `enterpriseUrl`.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub metadata: Object,
}

/// JavaScript has one kind of number, so a computed time may have a fraction.
fn whole_milliseconds<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    f64::deserialize(deserializer).map(|time| time as u64)
}

/// The answers to a method's prompts, by key.
pub type Inputs = IndexMap<String, String>;

/// An OAuth login that has begun. Dropping it releases whatever the plugin holds for it.
#[derive(Clone, Debug)]
pub struct Authorization {
    /// The page that the user must visit.
    pub url: String,
    /// What to tell the user.
    pub instructions: String,
    /// How it ends.
    pub mode: AuthorizationMode,
    /// Ends it, given the pasted code in [`AuthorizationMode::Code`]. A refused login is an error.
    pub callback: Callback<Option<String>, Credential>,
}

/// How an OAuth login ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AuthorizationMode {
    /// The plugin learns of it by itself.
    Auto,
    /// The user pastes a code.
    Code,
}

/// The `loader` of a V1 `auth` hook: it turns stored credentials into options for a provider's SDK.
pub type AuthLoader = Callback<LoaderInput, ProviderOptions>;

/// The arguments of an [`AuthLoader`].
#[derive(Clone, Debug)]
pub struct LoaderInput {
    /// Reads the integration's entry of `auth.json` as it is at the time of the call.
    pub auth: Callback<(), Option<Value>>,
    /// The provider, in the V1 shape.
    pub provider: Value,
}

/// The result of an [`AuthLoader`].
#[derive(Clone, Debug, Default)]
pub struct ProviderOptions {
    /// Options such as `apiKey` and `baseURL`.
    pub options: Object,
    /// The function through which the provider's requests must go, if there is one.
    pub fetch: Option<Fetch>,
}

/// A plugin's own `fetch`.
pub type Fetch = Callback<FetchRequest, FetchResponse>;

/// A request for a [`Fetch`].
#[derive(Clone, Default)]
pub struct FetchRequest {
    /// Such as `POST`.
    pub method: String,
    /// The address.
    pub url: String,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// The body, if it has one.
    pub body: Option<Vec<u8>>,
}

/// The answer of a [`Fetch`].
pub struct FetchResponse {
    /// The HTTP status.
    pub status: u16,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// The body, as it arrives.
    pub body: BoxStream<'static, Result<Vec<u8>, BoxError>>,
}

impl fmt::Debug for KeyCredential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyCredential").finish_non_exhaustive()
    }
}

impl fmt::Debug for OauthCredential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("OauthCredential");
        shown.field("method_id", &self.method_id).field("expires", &self.expires).finish_non_exhaustive()
    }
}
