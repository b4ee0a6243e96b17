//! A provider and its models, as V2 spells them.

use std::sync::Arc;

use plugfold_core::{
    Env, Origin, Problem,
    domains::{Api, Capabilities, CatalogEntry, Cost, List, Model, ModelRequest, Provider, Request, Text, Variant},
};
use serde::Deserialize;

use super::{Change, carry, carry_keys, carry_or};
use crate::files::Node;

const KEYS: [&str; 5] = ["name", "api", "request", "env", "models"];
const MODEL_KEYS: [&str; 9] =
    ["family", "name", "api", "capabilities", "request", "variants", "cost", "limit", "disabled"];

/// What one entry says about a provider.
#[derive(Default, PartialEq)]
pub(crate) struct ProviderPatch {
    pub id: Text,
    pub origin: Option<Origin>,
    pub name: Option<Text>,
    pub env: Option<List<Text>>,
    pub(super) api: Option<Api>,
    pub(super) request: Request,
    pub(super) models: Vec<Arc<ModelPatch>>,
}

#[derive(Default, PartialEq)]
pub(super) struct ModelPatch {
    pub id: Text,
    pub family: Option<Text>,
    pub name: Option<Text>,
    pub api_id: Option<Text>,
    pub api: Option<Api>,
    pub capabilities: Option<Capabilities>,
    pub request: ModelRequest,
    pub variants: Vec<Variant>,
    pub cost: Option<List<Cost>>,
    pub limit: LimitPatch,
    pub disabled: Option<bool>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(expecting = "a map with `context`, `input` or `output`")]
pub(super) struct LimitPatch {
    context: Option<f64>,
    input: Option<f64>,
    output: Option<f64>,
}

impl ProviderPatch {
    pub(super) fn read(node: &Node, warnings: &mut Vec<Problem>) -> Result<Self, Problem> {
        node.entries()?;
        warnings.extend(node.unknown_keys(&KEYS));
        let models = models(node)?;
        Ok(Self {
            id: node.key().into(),
            origin: Some(origin(node, &models, |key| vec![key])),
            name: node.field("name")?,
            env: node.field("env")?,
            api: node.field("api")?,
            request: node.field("request")?.unwrap_or_default(),
            models: models
                .iter()
                .map(|model| ModelPatch::read(model, warnings).map(Arc::new))
                .collect::<Result<_, _>>()?,
        })
    }

    /// Whether it holds a key, or names a variable that does.
    pub fn has_key(&self, env: &Env) -> bool {
        let provider = Provider {
            api: self.api.clone().unwrap_or_default(),
            request: self.request.clone(),
            ..Provider::default()
        };
        provider.has_key() || self.env.iter().flatten().any(|name| env.get(name).is_some_and(|key| !key.is_empty()))
    }

    pub fn apply(&self, before: &Self, entry: &mut CatalogEntry) {
        let provider = &mut entry.provider;
        carry_or(&mut provider.name, &before.name, &self.name, provider.id.clone());
        carry_or(&mut provider.api, &before.api, &self.api, Api::default());
        carry_keys(&mut provider.request.headers, &before.request.headers, &self.request.headers);
        carry_keys(&mut provider.request.body, &before.request.body, &self.request.body);
        for change in Change::between(&before.models, &self.models, |model| &model.id) {
            match (change.before, change.after) {
                (Some(old), None) => entry.models.remove(&old.id),
                (old, Some(new)) if old.as_ref() != Some(&new) => {
                    entry.update_model(&new.id, |model| new.apply(&old.unwrap_or_default(), model));
                }
                _ => {}
            }
        }
    }
}

impl ModelPatch {
    fn read(node: &Node, warnings: &mut Vec<Problem>) -> Result<Self, Problem> {
        node.entries()?;
        warnings.extend(node.unknown_keys(&MODEL_KEYS));
        let api = node.get("api");
        api.as_ref().map(Node::entries).transpose()?;
        let cost = |cost: Node| if cost.value.is_array() { cost.parse() } else { cost.parse().map(|one| [one].into()) };
        Ok(Self {
            id: node.key().into(),
            family: node.field("family")?,
            name: node.field("name")?,
            api_id: api.as_ref().map(|api| api.field("id")).transpose()?.flatten(),
            api: api
                .filter(|api| api.has_any(&["type", "package", "url", "settings"]))
                .map(|api| api.parse())
                .transpose()?,
            capabilities: node.field("capabilities")?,
            request: node.field("request")?.unwrap_or_default(),
            variants: node.field("variants")?.unwrap_or_default(),
            cost: node.get("cost").map(cost).transpose()?,
            limit: node.field("limit")?.unwrap_or_default(),
            disabled: node.field("disabled")?,
        })
    }

    fn apply(&self, before: &Self, model: &mut Model) {
        carry(&mut model.family, &before.family, &self.family);
        carry_or(&mut model.name, &before.name, &self.name, model.id.clone());
        carry_or(&mut model.api.id, &before.api_id, &self.api_id, model.id.clone());
        if self.api != before.api {
            model.api.api = self.api.clone().map(|api| laid_over(api, &model.api.api)).unwrap_or_default();
        }
        carry_or(&mut model.capabilities, &before.capabilities, &self.capabilities, Capabilities::default());
        carry_keys(&mut model.request.headers, &before.request.headers, &self.request.headers);
        carry_keys(&mut model.request.body, &before.request.body, &self.request.body);
        carry(&mut model.request.variant, &before.request.variant, &self.request.variant);
        carry_or(&mut model.cost, &before.cost, &self.cost, List::default());
        let tokens = |limit: &LimitPatch| [limit.context, limit.input, limit.output].map(|n| n.map(|n| n as u64));
        let (old, new) = (tokens(&before.limit), tokens(&self.limit));
        carry_or(&mut model.limit.context, &old[0], &new[0], 0);
        carry(&mut model.limit.input, &old[1], &new[1]);
        carry_or(&mut model.limit.output, &old[2], &new[2], 0);
        if self.disabled != before.disabled {
            model.enabled = self.disabled != Some(true);
        }
        if self.variants != before.variants {
            model.variants.edit(|variants| self.merge_variants(before, variants));
        }
    }

    fn merge_variants(&self, before: &Self, variants: &mut Vec<Variant>) {
        let find = |list: &[Variant], id: &str| list.iter().position(|variant| &*variant.id == id);
        variants.retain(|it| find(&before.variants, &it.id).is_none() || find(&self.variants, &it.id).is_some());
        for new in &self.variants {
            let old = find(&before.variants, &new.id).map(|index| before.variants[index].clone()).unwrap_or_default();
            match find(variants, &new.id) {
                Some(index) => {
                    carry_keys(&mut variants[index].headers, &old.headers, &new.headers);
                    carry_keys(&mut variants[index].body, &old.body, &new.body);
                }
                None => variants.push(new.clone()),
            }
        }
    }
}

/// A model's `api` is merged shallowly: what it leaves out stays.
fn laid_over(mut api: Api, earlier: &Api) -> Api {
    if let (None, Some(url)) = (api.url(), earlier.url()) {
        api.set_url(url);
    }
    if let Api::Aisdk { settings: settings @ None, .. } = &mut api {
        *settings = earlier.settings().cloned();
    }
    api
}

pub(super) fn models<'a>(provider: &Node<'a>) -> Result<Vec<Node<'a>>, Problem> {
    provider.get("models").map_or(Ok(Vec::new()), |models| models.entries())
}

/// Cites the keys of a provider and its models as fields of a catalog entry.
pub(super) fn origin(provider: &Node, models: &[Node], field_of: fn(&str) -> Vec<&str>) -> Origin {
    let origin =
        provider.origin(|key| if key == "models" { vec![key] } else { [vec!["provider"], field_of(key)].concat() });
    models.iter().fold(origin, |origin, model| {
        let prefix = ["models", model.key()];
        let origin = model.location().line.into_iter().fold(origin, |origin, line| origin.field(prefix, line));
        model.cite_keys(origin, &prefix, |key| if key == "disabled" { vec!["enabled"] } else { field_of(key) })
    })
}
