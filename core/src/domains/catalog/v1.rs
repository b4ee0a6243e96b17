//! Providers and models in the shape that V1 plugins and the V1 routes use.

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{Api, CatalogEntry, Cost, Model, Variant};
use crate::domains::{List, Object, Text};

const MODALITIES: [&str; 5] = ["text", "audio", "image", "video", "pdf"];

impl CatalogEntry {
    /// The provider and its enabled, merged models in the V1 shape. `env` is empty, since the
    /// variables belong to the integration.
    pub fn to_v1(&self) -> Value {
        let provider = &self.provider;
        let mut options = provider.api.settings().cloned().unwrap_or_default();
        options.merge(&provider.request.body);
        options.drop_live();
        if let Some(url) = provider.api.url() {
            options.insert("baseURL", url);
        }
        if !provider.request.headers.is_empty() {
            options.insert("headers", provider.request.headers.clone());
        }
        let v1 = |model: &Model| {
            // In V1 a model's options and headers are its own alone.
            let model = Model { request: model.request.clone(), ..model.served(provider) };
            (model.id.to_string(), model.to_v1())
        };
        let models: Map<_, _> = self.models.iter().filter(|model| model.enabled).map(|model| v1(model)).collect();
        json!({"id": provider.id, "name": provider.name, "source": "custom", "env": [], "options": options, "models": models})
    }
}

impl Model {
    /// The model in the V1 shape. The catalog does not record `temperature`, `reasoning` or
    /// `interleaved`: the first is given as true and the others as false.
    pub fn to_v1(&self) -> Value {
        let flags = |kinds: &[Text]| -> Object {
            MODALITIES.into_iter().map(|kind| (kind, kinds.iter().any(|listed| **listed == *kind))).collect()
        };
        let (tiers, base): (Vec<Cost>, _) = self.cost.iter().partition(|cost| cost.tier.is_some());
        let mut cost = json!(base.first().copied().unwrap_or_default());
        if !tiers.is_empty() {
            cost["tiers"] = json!(tiers);
        }
        let released =
            Timestamp::from_millisecond(self.time.released as i64).ok().filter(|_| self.time.released != 0.0);
        let mut options = self.request.body.clone();
        options.drop_live();
        let mut model = json!({
            "id": self.id,
            "providerID": self.provider_id,
            "api": {"id": self.api.id, "url": self.api.api.url().unwrap_or(""), "npm": self.api.api.package().unwrap_or("")},
            "name": self.name,
            "capabilities": {
                "temperature": true,
                "reasoning": false,
                "attachment": self.capabilities.input.iter().any(|kind| &**kind != "text"),
                "toolcall": self.capabilities.tools,
                "input": flags(&self.capabilities.input),
                "output": flags(&self.capabilities.output),
                "interleaved": false,
            },
            "cost": cost,
            "limit": self.limit,
            "status": self.status,
            "options": options,
            "headers": self.request.headers,
            "release_date": released.map(|time| time.to_zoned_datetime(TimeZone::UTC).date().to_string()).unwrap_or_default(),
            "variants": self.variants.iter().map(|variant| (&*variant.id, variant.body.clone())).collect::<Object>(),
        });
        if let Some(family) = &self.family {
            model["family"] = json!(family);
        }
        model
    }

    /// Applies each field of a V1 model that differs from [`to_v1`](Self::to_v1), so that what the
    /// V1 shape cannot express survives a round trip. Missing fields change nothing.
    pub fn edit_v1(&mut self, v1: &Value) -> Result<(), String> {
        if !v1.is_object() {
            return Err("a model must be an object".into());
        }
        let edit = Edit { before: self.to_v1(), after: v1 };
        edit.apply("/name", &mut self.name)?;
        edit.apply("/family", &mut self.family)?;
        edit.apply("/status", &mut self.status)?;
        edit.apply("/options", &mut self.request.body)?;
        edit.apply("/limit/context", &mut self.limit.context)?;
        edit.apply("/limit/input", &mut self.limit.input)?;
        edit.apply("/limit/output", &mut self.limit.output)?;
        edit.apply("/capabilities/toolcall", &mut self.capabilities.tools)?;
        edit.apply("/api/id", &mut self.api.id)?;

        if let Some(package) = edit.changed::<Text>("/api/npm")?.filter(|package| !package.is_empty()) {
            let (url, settings) = (self.api.api.url().map(Text::from), self.api.api.settings().cloned());
            self.api.api = Api::Aisdk { package, url, settings: settings.filter(|settings| !settings.is_empty()) };
        }
        if let Some(url) = edit.changed::<Text>("/api/url")?.filter(|url| !url.is_empty()) {
            self.api.api.set_url(url);
        }
        if let Some(headers) = edit.changed::<Value>("/headers")? {
            self.request.headers = Object::headers(headers).map_err(|error| error.to_string())?;
        }
        let capabilities = &mut self.capabilities;
        for (path, kinds) in
            [("/capabilities/input", &mut capabilities.input), ("/capabilities/output", &mut capabilities.output)]
        {
            if let Some(flags) = edit.changed::<Object>(path)? {
                *kinds = flags.iter().filter(|(_, set)| **set == true).map(|(kind, _)| kind.as_str().into()).collect();
            }
        }
        if let Some(base) = edit.changed::<Cost>("/cost")? {
            let tiers = Edit { before: Value::Null, after: v1 }.changed::<Vec<Cost>>("/cost/tiers")?;
            self.cost = [base].into_iter().chain(tiers.into_iter().flatten()).collect();
        }
        if let Some(date) = edit.changed::<String>("/release_date")? {
            let midnight = date.parse::<Date>().and_then(|date| date.to_zoned_datetime(TimeZone::UTC));
            self.time.released = midnight.map_or(0.0, |time| time.timestamp().as_millisecond() as f64);
        }
        if let Some(bodies) = edit.changed::<indexmap::IndexMap<Text, Object>>("/variants")? {
            let headers = |id: &Text| self.variants.iter().find(|old| old.id == *id).map(|old| old.headers.clone());
            let variant = |(id, body)| Variant { headers: headers(&id).unwrap_or_default(), id, body };
            self.variants = bodies.into_iter().map(variant).collect::<List<_>>();
        }
        Ok(())
    }
}

struct Edit<'a> {
    before: Value,
    after: &'a Value,
}

impl Edit<'_> {
    fn changed<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, String> {
        let changed =
            self.after.pointer(path).filter(|value| !value.is_null() && self.before.pointer(path) != Some(value));
        changed.map(T::deserialize).transpose().map_err(|error| format!("{}: {error}", path[1..].replace('/', ".")))
    }

    fn apply<T: DeserializeOwned>(&self, path: &str, field: &mut T) -> Result<(), String> {
        if let Some(value) = self.changed(path)? {
            *field = value;
        }
        Ok(())
    }
}
