//! A provider, and the parts that models and agents have in common with it.

use serde::{Deserialize, Serialize};

use crate::domains::{Object, Text};

/// A service that runs models.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provider {
    /// Its key.
    pub id: Text,
    /// The integration that holds its credentials, if not the one with its own id.
    #[serde(rename = "integrationID", skip_serializing_if = "Option::is_none")]
    pub integration_id: Option<Text>,
    /// Its name for people.
    pub name: Text,
    /// Whether it is switched off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disabled: Option<bool>,
    /// How to reach it.
    pub api: Api,
    /// What goes into each request.
    pub request: Request,
}

/// How to reach a provider or a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Api {
    /// Through a provider package of the AI SDK.
    Aisdk {
        /// The npm package.
        package: Text,
        /// The base URL.
        #[serde(skip_serializing_if = "Option::is_none")]
        url: Option<Text>,
        /// Options for the package.
        #[serde(skip_serializing_if = "Option::is_none")]
        settings: Option<Object>,
    },
    /// Through the host's own client.
    Native {
        /// The base URL.
        #[serde(skip_serializing_if = "Option::is_none")]
        url: Option<Text>,
        /// Options for that client.
        #[serde(default)]
        settings: Object,
    },
}

/// Additions to a model request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// HTTP headers. The values are strings.
    #[serde(deserialize_with = "Object::headers")]
    pub headers: Object,
    /// Fields of the body.
    pub body: Object,
}

const KEY_HEADERS: [&str; 4] = ["authorization", "api-key", "x-api-key", "x-goog-api-key"];

impl Provider {
    /// A provider with nothing set, named after its id.
    pub fn new(id: impl Into<Text>) -> Self {
        let id = id.into();
        Self { name: id.clone(), id, ..Self::default() }
    }

    /// Whether it carries a key of its own: as `apiKey` in its body or settings, or in one of the
    /// headers to which the `apiKey` of a V1 config moves.
    pub fn has_key(&self) -> bool {
        let filled = |key: &str| !matches!(key.trim(), "" | "Bearer");
        let is_key = |(name, value): (&String, &serde_json::Value)| {
            KEY_HEADERS.iter().any(|header| header.eq_ignore_ascii_case(name)) && value.as_str().is_some_and(filled)
        };
        self.request.body.text("apiKey").is_some()
            || self.api.settings().and_then(|settings| settings.text("apiKey")).is_some_and(filled)
            || self.request.headers.iter().any(is_key)
    }
}

impl Api {
    /// An AI SDK package with no settings.
    pub fn aisdk(package: impl Into<Text>, url: Option<Text>) -> Self {
        Self::Aisdk { package: package.into(), url, settings: None }
    }

    /// The npm package, if it has one.
    pub fn package(&self) -> Option<&str> {
        match self {
            Self::Aisdk { package, .. } => Some(package),
            Self::Native { .. } => None,
        }
    }

    /// The base URL.
    pub fn url(&self) -> Option<&str> {
        let (Self::Aisdk { url, .. } | Self::Native { url, .. }) = self;
        url.as_deref()
    }

    /// Sets the base URL.
    pub fn set_url(&mut self, to: impl Into<Text>) {
        let (Self::Aisdk { url, .. } | Self::Native { url, .. }) = self;
        *url = Some(to.into());
    }

    /// The settings, if it has any field for them.
    pub fn settings(&self) -> Option<&Object> {
        match self {
            Self::Aisdk { settings, .. } => settings.as_ref(),
            Self::Native { settings, .. } => Some(settings),
        }
    }

    pub(super) fn take_base_url(&mut self, body: &mut Object) {
        if let Some(url) = body.text("baseURL") {
            self.set_url(url);
            body.remove("baseURL");
        }
    }

    /// What a model with this API uses, given its provider's.
    pub(super) fn over(&self, provider: &Self) -> Self {
        match (self, provider) {
            (Self::Native { url: None, settings }, _) if settings.is_empty() => provider.clone(),
            (Self::Aisdk { package, url, settings }, Self::Aisdk { url: base_url, settings: base, .. }) => {
                let mut merged = base.clone().unwrap_or_default();
                settings.iter().for_each(|settings| merged.merge(settings));
                let url = url.as_ref().or(base_url.as_ref()).cloned();
                Self::Aisdk { package: package.clone(), url, settings: Some(merged) }
            }
            _ => self.clone(),
        }
    }

    pub(super) fn drop_live(&mut self) {
        if let Self::Aisdk { settings: Some(settings), .. } | Self::Native { settings, .. } = self {
            settings.drop_live();
        }
    }
}

impl Default for Api {
    fn default() -> Self {
        Self::Native { url: None, settings: Object::default() }
    }
}
