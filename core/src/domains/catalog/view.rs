//! Which providers and models can be used.

use std::time::{SystemTime, UNIX_EPOCH};

use super::{Catalog, CatalogEntry, Model, ModelStatus, Provider};
use crate::{
    Snapshot, Table,
    domains::{Effect, Integrations, Rule, Text},
};

const DAY: f64 = 86_400_000.0;
const SMALL_MODEL_MAX_AGE: f64 = 540.0 * DAY;
const SMALL_MODEL_WORDS: [&str; 7] = ["nano", "flash", "lite", "mini", "haiku", "small", "fast"];

impl Snapshot {
    /// The providers that can be used: allowed, not disabled, and with a credential if they need one.
    pub fn providers(&self) -> Vec<Provider> {
        let served = |entry: &CatalogEntry| {
            let mut provider = entry.provider.clone();
            provider.api.drop_live();
            provider.request.body.drop_live();
            provider
        };
        self.available(&self.table(Catalog)).map(served).collect()
    }

    /// The enabled models of those providers, merged with them, newest first.
    pub fn models(&self) -> Vec<Model> {
        let catalog = self.table(Catalog);
        let mut models: Vec<_> = self.available(&catalog).flat_map(enabled).collect();
        models.sort_by(|a, b| newest_first(a.0, b.0));
        models.into_iter().map(|(model, provider)| model.served(provider)).collect()
    }

    /// One model merged with its provider, available or not, unless a policy denies the provider.
    pub fn model(&self, provider: &str, id: &str) -> Option<Model> {
        let catalog = self.table(Catalog);
        let entry = allowed(&catalog, provider)?;
        Some(entry.models.get(id)?.served(&entry.provider))
    }

    /// The chosen default model if it is available, else the newest that is.
    pub fn default_model(&self) -> Option<Model> {
        let catalog = self.table(Catalog);
        let models = || self.available(&catalog).flat_map(enabled);
        let chosen = catalog.settings().default.as_ref().and_then(|chosen| {
            models().find(|(model, provider)| provider.id == chosen.provider_id && model.id == chosen.id)
        });
        let (model, provider) = chosen.or_else(|| models().min_by(|a, b| newest_first(a.0, b.0)))?;
        Some(model.served(provider))
    }

    /// A provider's cheap, recent text model, for jobs such as titles.
    pub fn small_model(&self, provider: &str) -> Option<Model> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as f64;
        let catalog = self.table(Catalog);
        let entry = allowed(&catalog, provider)?;
        Some(smallest(entry, now)?.served(&entry.provider))
    }

    fn available<'a>(&'a self, catalog: &'a Table<Catalog>) -> impl Iterator<Item = &'a CatalogEntry> {
        let integrations = self.table(Integrations);
        catalog.values().filter(move |CatalogEntry { provider, .. }| {
            let connected = || match integrations.get(provider.integration_id.as_ref().unwrap_or(&provider.id)) {
                Some(integration) => integration.connections(self.env()).next().is_some(),
                None => provider.integration_id.is_none(),
            };
            provider.disabled != Some(true) && !denied(catalog, &provider.id) && (provider.has_key() || connected())
        })
    }
}

fn denied(catalog: &Table<Catalog>, provider: &str) -> bool {
    Rule::evaluate(&catalog.settings().policies, "provider.use", provider) == Some(Effect::Deny)
}

fn allowed<'a>(catalog: &'a Table<Catalog>, provider: &str) -> Option<&'a CatalogEntry> {
    catalog.get(provider).filter(|_| !denied(catalog, provider))
}

fn enabled(entry: &CatalogEntry) -> impl Iterator<Item = (&Model, &Provider)> {
    entry.models.iter().filter(|model| model.enabled).map(|model| (&**model, &entry.provider))
}

fn newest_first(a: &Model, b: &Model) -> std::cmp::Ordering {
    b.time.released.total_cmp(&a.time.released)
}

fn smallest(entry: &CatalogEntry, now: f64) -> Option<&Model> {
    let usable = || enabled(entry).map(|(model, _)| model).filter(|model| model.status == ModelStatus::Active);
    match &*entry.provider.id {
        // Their models are the user's own deployments, so the catalog cannot tell which exist.
        "azure" | "azure-cognitive-services" => return None,
        "opencode" if let Some(nano) = usable().find(|model| &*model.id == "gpt-5-nano") => return Some(nano),
        _ => {}
    }

    let price = |model: &Model| model.cost.first().map_or(999.0, |cost| cost.input + cost.output);
    let age = |model: &Model| now - model.time.released;
    let text = |kinds: &[Text]| kinds.iter().any(|kind| kind.starts_with("text"));
    let mut candidates: Vec<_> = usable()
        .filter(|model| text(&model.capabilities.input) && text(&model.capabilities.output))
        .filter(|model| price(model) > 0.0 && age(model) <= SMALL_MODEL_MAX_AGE)
        .collect();
    if candidates.iter().any(|model| named_small(model)) {
        candidates.retain(|model| named_small(model));
    }

    let highest = |of: &dyn Fn(&Model) -> f64| candidates.iter().map(|model| of(model)).fold(0.01, f64::max);
    let (top_price, top_age) = (highest(&price), highest(&age));
    let score = |model: &Model| 0.8 * price(model) / top_price + 0.2 * age(model) / top_age;
    candidates.into_iter().min_by(|a, b| score(a).total_cmp(&score(b)))
}

fn named_small(model: &Model) -> bool {
    let names = [&model.id, &model.name].into_iter().chain(&model.family);
    let mut words = names.flat_map(|name| name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    words.any(|word| SMALL_MODEL_WORDS.iter().any(|small| small.eq_ignore_ascii_case(word)))
}
