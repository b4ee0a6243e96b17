//! Providers and their models.

mod model;
mod models;
mod provider;
mod v1;
mod view;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use model::{
    CacheCost, Capabilities, Cost, Limit, Model, ModelApi, ModelRef, ModelRequest, ModelStatus, Tier, Time, Variant,
};
pub use models::Models;
pub use provider::{Api, Provider, Request};

use super::{Rules, restore};
use crate::{Domain, Draft};

/// The domain of providers with their models, keyed by provider id.
#[derive(Clone, Copy, Debug, Default)]
pub struct Catalog;

/// A provider and its models, which are not yet [merged](Model::merged) with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogEntry {
    /// The provider.
    pub provider: Provider,
    /// Its models.
    #[serde(default)]
    pub models: Models,
}

/// What holds for the whole catalog.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CatalogSettings {
    /// The chosen default model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<ModelRef>,
    /// Rules for the action `provider.use` on provider ids. The read views leave out a provider
    /// that they deny, which spares every rebuild a final scan.
    #[serde(skip_serializing_if = "Rules::is_empty")]
    pub policies: Rules,
}

impl Domain for Catalog {
    const NAME: &'static str = "catalog";
    type Entry = CatalogEntry;
    type Settings = CatalogSettings;

    fn fresh(key: &str, _: &mut Draft<Self>) -> CatalogEntry {
        CatalogEntry { provider: Provider::new(key), models: Models::default() }
    }

    fn normalise(key: &str, entry: &mut CatalogEntry) {
        let provider = &mut entry.provider;
        restore(&mut provider.id, key);
        provider.api.take_base_url(&mut provider.request.body);
    }
}

impl CatalogEntry {
    /// Edits a model, created if need be, then [normalises](Model::normalise) it.
    pub fn update_model(&mut self, id: &str, edit: impl FnOnce(&mut Model)) {
        let provider = &self.provider.id;
        let mut model = self.models.get(id).map_or_else(|| Model::new(provider.clone(), id), |it| Model::clone(it));
        edit(&mut model);
        model.normalise(provider, id);
        self.models.insert(model);
    }
}

impl Draft<Catalog> {
    /// Edits a provider, created if need be. A string `request.body.baseURL` then moves to `api.url`.
    pub fn update_provider(&mut self, id: &str, edit: impl FnOnce(&mut Provider)) {
        self.update(id, |entry| edit(&mut entry.provider));
    }

    /// One model, not merged with its provider.
    pub fn model(&mut self, provider: &str, id: &str) -> Option<Arc<Model>> {
        self.get(provider)?.models.get(id).cloned()
    }

    /// [Edits a model](CatalogEntry::update_model), creating its provider too if need be.
    pub fn update_model(&mut self, provider: &str, id: &str, edit: impl FnOnce(&mut Model)) {
        self.update(provider, |entry| entry.update_model(id, edit));
    }

    /// Removes a model, if it exists.
    pub fn remove_model(&mut self, provider: &str, id: &str) {
        if self.model(provider, id).is_some() {
            self.update(provider, |entry| entry.models.remove(id));
        }
    }

    /// Chooses the default model.
    pub fn set_default_model(&mut self, provider: &str, id: &str) {
        self.configure(|settings| settings.default = Some(ModelRef::new(provider, id)));
    }
}
