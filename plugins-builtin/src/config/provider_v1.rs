//! A V1 provider, whose options go to the URL, headers, body or settings according to its package.

use std::{collections::BTreeMap, sync::Arc};

use heck::ToSnakeCase;
use plugfold_core::{
    Problem,
    domains::{
        Api, CacheCost, Capabilities, Cost, List, ModelRequest, ModelStatus, Object, Request, Text, Tier, Variant,
    },
};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::provider::{self, ModelPatch, ProviderPatch};
use crate::files::Node;

const KEYS: [&str; 9] = ["api", "name", "env", "id", "npm", "whitelist", "blacklist", "options", "models"];
const MODEL_KEYS: [&str; 19] = [
    "id",
    "name",
    "family",
    "release_date",
    "attachment",
    "reasoning",
    "reasoning_options",
    "temperature",
    "tool_call",
    "interleaved",
    "cost",
    "limit",
    "modalities",
    "experimental",
    "status",
    "provider",
    "options",
    "headers",
    "variants",
];

/// The wire format that a package speaks.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    OpenAi,
    Azure,
    Anthropic,
    Google,
    Bedrock,
    Compatible,
    Unknown,
}

/// Prices as V1 and the models file write them.
#[derive(Default, Deserialize)]
#[serde(expecting = "a map with `input` and `output`")]
pub(crate) struct Prices {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    tier: Option<TierSize>,
    #[serde(default)]
    tiers: Vec<Prices>,
    context_over_200k: Option<Box<Prices>>,
}

#[derive(Deserialize)]
struct TierSize {
    size: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a map with `input` or `output`")]
struct Modalities {
    input: List<Text>,
    output: List<Text>,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "a map with `npm` or `api`")]
struct OwnPackage {
    npm: Option<Text>,
    api: Option<Text>,
}

pub(super) fn read(node: &Node, warnings: &mut Vec<Problem>) -> Result<ProviderPatch, Problem> {
    node.entries()?;
    warnings.extend(node.unknown_keys(&KEYS));
    let package: Option<Text> = node.field("npm")?;
    let dialect = Dialect::of(package.as_deref());
    let mut options: Object = node.field("options")?.unwrap_or_default();
    let mut request = Request::default();
    let mut url: Option<Text> = node.field("api")?;
    if dialect == Dialect::Unknown {
        request.body = std::mem::take(&mut options);
    } else if let Some(written) = node.get("options").filter(|options| options.value.is_object()) {
        for (option, header, prefix) in dialect.headers() {
            written
                .field::<&str>(option)?
                .into_iter()
                .for_each(|text| request.headers.insert(*header, [prefix, text].concat()));
            options.remove(option);
        }
        if dialect != Dialect::Bedrock {
            url = url.or(written.field("baseURL")?);
            options.remove("baseURL");
        }
        request.headers.merge(&headers(&written)?);
        request.body = written.field("body")?.unwrap_or_default();
        options.remove("headers");
        options.remove("body");
    }
    let models = provider::models(node)?;
    let model = |model| read_model(model, package.as_deref(), warnings).map(Arc::new);
    Ok(ProviderPatch {
        id: node.key().into(),
        origin: Some(provider::origin(node, &models, field_of)),
        name: node.field("name")?,
        env: node.field("env")?,
        models: models.iter().map(model).collect::<Result<_, _>>()?,
        api: package.map(|package| Api::Aisdk { package, url, settings: Some(options) }),
        request,
    })
}

fn read_model(node: &Node, package: Option<&str>, warnings: &mut Vec<Problem>) -> Result<ModelPatch, Problem> {
    node.entries()?;
    // Entries are often copied from the models file, which has more keys.
    warnings.extend(node.misspelt_keys(&MODEL_KEYS));
    let own: OwnPackage = node.field("provider")?.unwrap_or_default();
    let dialect = Dialect::of(own.npm.as_deref().or(package));
    let (tools, modalities) = (node.field("tool_call")?, node.field::<Modalities>("modalities")?);
    let capabilities = (tools.is_some() || modalities.is_some()).then(|| {
        let Modalities { input, output } = modalities.unwrap_or_default();
        Capabilities { tools: tools.unwrap_or(false), input, output }
    });
    let variant =
        |node: Node| Ok(Variant { id: node.key().into(), body: dialect.body(node.parse()?), ..Variant::default() });
    let variants = node.get("variants").map_or(Ok(Vec::new()), |variants| variants.entries())?;
    let body = dialect.body(node.field("options")?.unwrap_or_default());
    Ok(ModelPatch {
        id: node.key().into(),
        family: node.field("family")?,
        name: node.field("name")?,
        api_id: node.field("id")?,
        api: own.npm.map(|package| Api::Aisdk { package, url: own.api, settings: Some(Object::default()) }),
        capabilities,
        request: ModelRequest { headers: headers(node)?, body, variant: None },
        variants: variants.into_iter().map(variant).collect::<Result<_, Problem>>()?,
        cost: node.field::<Prices>("cost")?.map(|prices| prices.costs().collect()),
        limit: node.field("limit")?.unwrap_or_default(),
        disabled: (node.field("status")? == Some(ModelStatus::Deprecated)).then_some(true),
    })
}

fn headers(node: &Node) -> Result<Object, Problem> {
    let is_text = node.field::<BTreeMap<&str, &str>>("headers")?.is_some();
    Ok(if is_text { node.required("headers")? } else { Object::default() })
}

fn field_of(key: &str) -> Vec<&str> {
    match key {
        "npm" => vec!["api", "package"],
        "provider" => vec!["api"],
        "id" => vec!["api", "id"],
        "options" => vec!["request"],
        "headers" => vec!["request", key],
        "tool_call" => vec!["capabilities", "tools"],
        "modalities" => vec!["capabilities"],
        "status" => vec!["enabled"],
        _ => vec![key],
    }
}

impl Prices {
    /// The base prices, then those of each tier.
    pub fn costs(&self) -> impl Iterator<Item = Cost> {
        let cost = |prices: &Self, size: Option<u64>| Cost {
            tier: size.map(|size| Tier { size }),
            input: prices.input,
            output: prices.output,
            cache: CacheCost { read: prices.cache_read.unwrap_or(0.0), write: prices.cache_write.unwrap_or(0.0) },
        };
        let tiers = self.tiers.iter().map(move |it| cost(it, it.tier.as_ref().map(|tier| tier.size as u64)));
        let long = self.context_over_200k.iter().map(move |it| cost(it, Some(200_000)));
        [cost(self, None)].into_iter().chain(tiers).chain(long)
    }
}

impl Dialect {
    fn of(package: Option<&str>) -> Self {
        let package = package.unwrap_or_default();
        match package.strip_prefix("@ai-sdk/") {
            Some("openai") => Self::OpenAi,
            Some("azure") => Self::Azure,
            Some("anthropic" | "google-vertex/anthropic") => Self::Anthropic,
            Some("google" | "google-vertex") => Self::Google,
            Some("amazon-bedrock") => Self::Bedrock,
            Some("openai-compatible" | "cerebras" | "deepinfra" | "groq" | "mistral" | "togetherai" | "xai") => {
                Self::Compatible
            }
            _ if ["@openrouter/ai-sdk-provider", "ai-gateway-provider", "venice-ai-sdk-provider"]
                .contains(&package) =>
            {
                Self::Compatible
            }
            _ => Self::Unknown,
        }
    }

    /// The provider options that become headers: the option, the header, and what goes before the value.
    fn headers(self) -> &'static [(&'static str, &'static str, &'static str)] {
        match self {
            Self::OpenAi => &[
                ("apiKey", "Authorization", "Bearer "),
                ("organization", "OpenAI-Organization", ""),
                ("project", "OpenAI-Project", ""),
            ],
            Self::Azure => &[("apiKey", "api-key", "")],
            Self::Anthropic => &[("apiKey", "x-api-key", ""), ("authToken", "Authorization", "Bearer ")],
            Self::Google => &[("apiKey", "x-goog-api-key", "")],
            Self::Bedrock | Self::Compatible | Self::Unknown => &[],
        }
    }

    /// A model's options as a request body.
    fn body(self, options: Map<String, Value>) -> Object {
        let mut body =
            if matches!(self, Self::OpenAi | Self::Azure | Self::Anthropic) { snake_case(options) } else { options };
        let mut nest = |key: &str, parent: &str, name: &str| {
            let Some(value) = body.shift_remove(key) else { return };
            match body.get_mut(parent).and_then(Value::as_object_mut) {
                Some(map) => map.insert(name.to_owned(), value),
                None => body.insert(parent.to_owned(), Map::from_iter([(name.to_owned(), value)]).into()),
            };
        };
        match self {
            Self::OpenAi | Self::Azure => {
                nest("reasoning_effort", "reasoning", "effort");
                nest("reasoning_summary", "reasoning", "summary");
                nest("text_verbosity", "text", "verbosity");
            }
            Self::Anthropic => ["effort", "task_budget"].into_iter().for_each(|key| nest(key, "output_config", key)),
            Self::Google => ["thinkingConfig", "responseModalities", "mediaResolution", "imageConfig"]
                .into_iter()
                .for_each(|key| nest(key, "generationConfig", key)),
            Self::Bedrock if !body.is_empty() => return [("additionalModelRequestFields", body)].into_iter().collect(),
            Self::Compatible => {
                let effort = body.shift_remove("reasoningEffort");
                body.extend(effort.map(|effort| ("reasoning_effort".to_owned(), effort)));
            }
            Self::Bedrock | Self::Unknown => {}
        }
        body.into()
    }
}

fn snake_case(map: Map<String, Value>) -> Map<String, Value> {
    fn deep(value: Value) -> Value {
        match value {
            Value::Object(map) => snake_case(map).into(),
            Value::Array(items) => items.into_iter().map(deep).collect(),
            other => other,
        }
    }
    // Keys that are not camelCase, such as `x-id` or `$ref`, are data.
    let rename = |key: String| if key.chars().all(char::is_alphanumeric) { key.to_snake_case() } else { key };
    map.into_iter().map(|(key, value)| (rename(key), deep(value))).collect()
}
