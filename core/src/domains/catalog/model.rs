//! One model.

use serde::{Deserialize, Serialize, Serializer};

use super::{Api, Provider};
use crate::domains::{List, Object, Text, restore};

/// A model of one provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    /// Its key within its provider.
    pub id: Text,
    /// Its provider's key.
    #[serde(rename = "providerID")]
    pub provider_id: Text,
    /// The line of models that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<Text>,
    /// Its name for people.
    pub name: Text,
    /// How to reach it.
    pub api: ModelApi,
    /// What it can do.
    #[serde(default)]
    pub capabilities: Capabilities,
    /// What goes into each request.
    #[serde(default)]
    pub request: ModelRequest,
    /// Named sets of further additions to a request.
    #[serde(default)]
    pub variants: List<Variant>,
    /// Its dates.
    #[serde(default)]
    pub time: Time,
    /// The base prices, then those of each tier.
    #[serde(default)]
    pub cost: List<Cost>,
    /// Where it is in its life.
    #[serde(default)]
    pub status: ModelStatus,
    /// Whether it may be used.
    pub enabled: bool,
    /// How many tokens it takes and gives.
    #[serde(default)]
    pub limit: Limit,
}

/// How to reach a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelApi {
    /// The name by which the provider knows it.
    pub id: Text,
    /// A native API with nothing set stands for the provider's.
    #[serde(flatten)]
    pub api: Api,
}

/// What a model can do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    /// Whether it can call tools.
    pub tools: bool,
    /// The kinds of content that it takes, such as `text` and `image`.
    pub input: List<Text>,
    /// The kinds that it gives.
    pub output: List<Text>,
}

/// A model's additions to a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelRequest {
    /// HTTP headers. The values are strings.
    #[serde(deserialize_with = "Object::headers")]
    pub headers: Object,
    /// Fields of the body.
    pub body: Object,
    /// The variant to use when none is chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<Text>,
}

/// A named set of additions to a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    /// Its name.
    pub id: Text,
    /// HTTP headers. The values are strings.
    #[serde(default, deserialize_with = "Object::headers")]
    pub headers: Object,
    /// Fields of the body.
    #[serde(default)]
    pub body: Object,
}

/// A model's dates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Time {
    /// In milliseconds since 1970, or 0 if unknown.
    #[serde(serialize_with = "number")]
    pub released: f64,
}

/// Prices in dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// When they apply. The base prices have no tier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// For tokens sent.
    #[serde(serialize_with = "number")]
    pub input: f64,
    /// For tokens received.
    #[serde(serialize_with = "number")]
    pub output: f64,
    /// For the prompt cache.
    #[serde(default)]
    pub cache: CacheCost,
}

/// Prices of the prompt cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CacheCost {
    /// For tokens read from it.
    #[serde(serialize_with = "number")]
    pub read: f64,
    /// For tokens written to it.
    #[serde(serialize_with = "number")]
    pub write: f64,
}

// `Eq` makes `Arc` compare pointers before contents. JSON has no NaN, and one written from Rust
// only makes an unchanged model look changed.
impl Eq for Time {}
impl Eq for Cost {}

/// The context size above which a [`Cost`] applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "context")]
pub struct Tier {
    /// In tokens.
    pub size: u64,
}

/// Where a model is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelStatus {
    /// An early trial.
    Alpha,
    /// A late trial.
    Beta,
    /// Due to be withdrawn.
    Deprecated,
    /// In ordinary service.
    #[default]
    Active,
}

/// Limits in tokens. 0 means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limit {
    /// Input and output together.
    pub context: u64,
    /// Input alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<u64>,
    /// Output alone.
    pub output: u64,
}

/// Names a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelRef {
    /// Its key within its provider.
    pub id: Text,
    /// Its provider's key.
    #[serde(rename = "providerID")]
    pub provider_id: Text,
    /// One of its variants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<Text>,
}

impl ModelRef {
    /// Names a model with no variant.
    pub fn new(provider: impl Into<Text>, id: impl Into<Text>) -> Self {
        Self { id: id.into(), provider_id: provider.into(), variant: None }
    }
}

impl Model {
    /// An enabled model with nothing set, named after its id.
    pub fn new(provider: impl Into<Text>, id: impl Into<Text>) -> Self {
        let id = id.into();
        Self {
            provider_id: provider.into(),
            family: None,
            name: id.clone(),
            api: ModelApi { id: id.clone(), api: Api::default() },
            capabilities: Capabilities::default(),
            request: ModelRequest::default(),
            variants: List::default(),
            time: Time::default(),
            cost: List::default(),
            status: ModelStatus::Active,
            enabled: true,
            limit: Limit::default(),
            id,
        }
    }

    /// Restores its key fields, and moves a string `request.body.baseURL` to `api.url`.
    pub fn normalise(&mut self, provider: &str, id: &str) {
        restore(&mut self.id, id);
        restore(&mut self.provider_id, provider);
        self.api.api.take_base_url(&mut self.request.body);
    }

    /// The model with its provider's API, headers and body beneath its own. Live markers are kept.
    #[must_use]
    pub fn merged(&self, provider: &Provider) -> Self {
        let mut model = self.clone();
        model.api.api = self.api.api.over(&provider.api);
        model.request.headers.clone_from(&provider.request.headers);
        model.request.headers.merge(&self.request.headers);
        model.request.body.clone_from(&provider.request.body);
        model.request.body.merge(&self.request.body);
        model
    }

    /// The merged model as readers get it, with no live markers.
    pub(super) fn served(&self, provider: &Provider) -> Self {
        let mut model = self.merged(provider);
        model.api.api.drop_live();
        model.request.body.drop_live();
        if !model.variants.is_empty() {
            model.variants.edit(|variants| variants.iter_mut().for_each(|variant| variant.body.drop_live()));
        }
        model
    }
}

/// Writes a whole number without a fraction, as JavaScript does.
fn number<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    let whole = *value as i64;
    if whole as f64 == *value { serializer.serialize_i64(whole) } else { serializer.serialize_f64(*value) }
}
