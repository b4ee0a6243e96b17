//! The `aisdk.sdk` and `aisdk.language` hooks, through which a model of the catalog becomes one that can be called.

mod language;
mod membrane;

use std::path::Path;

use futures_util::TryStreamExt;
pub use language::{LanguageModel, ModelError};
pub(crate) use membrane::ops;
use membrane::{Message, Thing, Token};
use plugfold_core::{
    BoxError, Context, Domain, Draft, Key, PluginV2, Problem, Registration,
    domains::{Api, Catalog, Fetch, FetchRequest, Model, ProviderOptions},
};
use plugfold_npm::Spec;
use plugfold_sandbox::{Deadline, Handle, Sandbox, import_now, require};
use plugfold_web::{Body, Handler};
use rquickjs::{Ctx, Function, Object, Value, convert::List};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::{JsLoader, active::on_executor, v2};

/// One of the two chains.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    Sdk,
    Language,
}

/// Appends a function to a chain.
pub(crate) fn register(ctx: &Context, sandbox: &Sandbox, stage: Stage, function: Handle) -> Registration {
    let link = Link { plugin: ctx.id().into(), sandbox: sandbox.clone(), function };
    ctx.transform(Chains, move |draft| {
        draft.update(stage.name(), |chain| chain.push(link.clone()));
        Ok(())
    })
}

impl JsLoader {
    /// Resolves a model whose API is an AI SDK package through the `aisdk.sdk` and `aisdk.language` hooks.
    /// If no hook supplies an SDK, the model's package does, installed first if need be.
    ///
    /// `credentials` are laid over the options that the catalog gives. Nothing is cached: keep the result for as
    /// long as the plugins that it came from should serve.
    ///
    /// # Errors
    /// If there is no such model, if it has another kind of API, or if a hook throws.
    pub async fn language_model(
        &self,
        engine: &PluginV2,
        provider: &str,
        id: &str,
        credentials: ProviderOptions,
    ) -> Result<LanguageModel, BoxError> {
        let snapshot = engine.snapshot();
        let catalog = snapshot.table(Catalog);
        let found = catalog.get(provider).and_then(|entry| Some(entry.models.get(id)?.merged(&entry.provider)));
        let (model, shown) =
            found.zip(snapshot.model(provider, id)).ok_or_else(|| format!("there is no model {provider}/{id}"))?;
        let Api::Aisdk { package, .. } = model.api.api.clone() else {
            return Err(format!("the model {provider}/{id} does not use an AI SDK package").into());
        };
        let chain = |stage: Stage| snapshot.table(Chains).get(stage.name()).cloned().unwrap_or_default();
        let (sdk_hooks, language_hooks) = (chain(Stage::Sdk), chain(Stage::Language));
        let mut resolution = Resolution::new(&model, &shown, credentials);
        let (loader, limit) = (self.clone(), engine.limits().hook);
        on_executor(async move {
            let deadline = |stage: Stage| Deadline::new(stage.name(), limit);
            for link in &sdk_hooks {
                resolution.hook(link, "sdkHook", &deadline(Stage::Sdk)).await?;
            }
            if !resolution.has_sdk {
                loader.supply_sdk(&mut resolution, &package).await?;
            }
            for link in &language_hooks {
                resolution.hook(link, "languageHook", &deadline(Stage::Language)).await?;
            }
            Ok(LanguageModel::open(resolution.message, resolution.sandboxes, &deadline(Stage::Language)).await?)
        })
        .await
    }

    async fn supply_sdk(&self, resolution: &mut Resolution, package: &str) -> Result<(), Problem> {
        let (options, sandbox) = (&self.0.options, self.0.host.sandbox(package)?);
        let deadline = Deadline::new("the import", options.import_limit);
        // The models file names modules inside packages too, such as `@ai-sdk/google-vertex/anthropic`.
        let inner = package.match_indices('/').nth(1).filter(|_| package.starts_with('@') && !package.contains(':'));
        let (name, module) = package.split_at(inner.map_or(package.len(), |(at, _)| at));
        let local = |folder: &Path| folder.join("node_modules").join(name).is_dir();
        let (specifier, from) = if package.starts_with("file://") || options.directory.ancestors().any(local) {
            (package.to_owned(), options.directory.clone())
        } else {
            let spec = Spec::parse(name, &options.directory)?;
            let folder = options.npm.package(&spec).await?;
            (spec.name().map_or_else(|| folder.to_string_lossy().into_owned(), str::to_owned) + module, folder)
        };
        let from = from.join("package.json");
        resolution.step(&sandbox, "fromPackage", &deadline, |js| import_now(js, &specifier, &from)).await
    }
}

/// A model on its way through the chains.
struct Resolution {
    message: Message,
    has_sdk: bool,
    /// Every sandbox that may own a part of it. The last one that took a step is last.
    sandboxes: Vec<Sandbox>,
}

impl Resolution {
    fn new(model: &Model, shown: &Model, credentials: ProviderOptions) -> Self {
        let mut options = model.api.api.settings().cloned().unwrap_or_default();
        options.merge(&model.request.body);
        if let Some(url) = model.api.api.url() {
            options.insert("baseURL", url);
        }
        if !model.request.headers.is_empty() {
            options.merge(&[("headers", model.request.headers.clone())].into_iter().collect());
        }
        options.merge(&credentials.options);
        // Reading a V1 config moves its `apiKey` to a header, but SDKs refuse to start without the option.
        if let Some(key) = key_in(&model.request.headers).filter(|_| !options.contains_key("apiKey")) {
            options.insert("apiKey", key);
        }
        let mut data = json!({"name": model.provider_id, "fetch": {"$wire": "fetch"}});
        options.iter().for_each(|(key, value)| data[key] = value.clone());

        let message = Message { data: Json::Null, things: Vec::new() };
        let mut resolution = Self { message, has_sdk: false, sandboxes: Vec::new() };
        resolution.revive(&mut data);
        if let Some(fetch) = credentials.fetch {
            data["fetch"] =
                resolution.refer(Thing::Fetch(Handler::new(move |request| forward(fetch.clone(), request))));
        }
        resolution.message.data = json!({"model": shown, "package": model.api.api.package(), "options": data});
        resolution
    }

    /// Puts back the functions that transforms have left in the catalog.
    fn revive(&mut self, value: &mut Json) {
        if let Some((sandbox, object)) = value.as_object().and_then(v2::live::find) {
            *value = self.refer(Thing::Object(Token { home: sandbox.downgrade(), object }));
            self.sandboxes.push(sandbox);
        } else if let Json::Object(fields) = value {
            fields.values_mut().for_each(|field| self.revive(field));
        } else if let Json::Array(items) = value {
            items.iter_mut().for_each(|item| self.revive(item));
        }
    }

    fn refer(&mut self, thing: Thing) -> Json {
        self.message.things.push(thing);
        json!({"$wire": "reference", "at": self.message.things.len() - 1, "kind": "function"})
    }

    async fn hook(&mut self, link: &Link, step: &str, deadline: &Deadline) -> Result<(), Problem> {
        let outcome = self.step(&link.sandbox, step, deadline, |js| link.function.get(js)).await;
        outcome.map_err(|problem| Problem { plugin: Some(link.plugin.to_string()), ..problem })
    }

    async fn step(
        &mut self,
        sandbox: &Sandbox,
        name: &str,
        deadline: &Deadline,
        given: impl for<'js> FnOnce(&Ctx<'js>) -> rquickjs::Result<Value<'js>>,
    ) -> Result<(), Problem> {
        let call =
            sandbox.call(deadline, |js| glue(js, name)?.call((self.message.clone(), given(js)?)), |_, it| it.get());
        List((self.message, self.has_sdk)) = call.await?;
        self.sandboxes.push(sandbox.clone());
        Ok(())
    }
}

fn key_in(headers: &plugfold_core::domains::Object) -> Option<&str> {
    headers.iter().find_map(|(name, value)| match &*name.to_lowercase() {
        "authorization" => value.as_str()?.strip_prefix("Bearer "),
        "api-key" | "x-api-key" | "x-goog-api-key" => value.as_str(),
        _ => None,
    })
}

fn glue<'js>(js: &Ctx<'js>, name: &str) -> rquickjs::Result<Function<'js>> {
    require(js, "plugfold:aisdk")?.get::<Object>()?.get(name)
}

/// Sends an SDK's request through the `fetch` of an auth loader.
async fn forward(fetch: Fetch, request: http::Request<Body>) -> Result<http::Response<Body>, BoxError> {
    let (head, body) = request.into_parts();
    let body: Vec<u8> = body.into_data_stream().map_ok(Vec::from).try_concat().await?;
    let (method, url, headers) =
        (head.method.to_string(), head.uri.to_string(), crate::v1::header_pairs(&head.headers));
    let response = fetch.call(FetchRequest { method, url, headers, body: (!body.is_empty()).then_some(body) }).await?;
    let builder = http::Response::builder().status(response.status);
    let builder = response.headers.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
    Ok(builder.body(Body::from_stream(response.body))?)
}

impl Stage {
    fn name(self) -> &'static str {
        match self {
            Self::Sdk => "aisdk.sdk",
            Self::Language => "aisdk.language",
        }
    }
}

/// The two chains, as a domain, so that they follow the plugins' order and scopes.
#[derive(Clone, Copy, Default)]
struct Chains;

impl Domain for Chains {
    const NAME: &'static str = "aisdk";
    type Entry = Vec<Link>;
    type Settings = ();

    fn fresh(_stage: &str, _draft: &mut Draft<Self>) -> Vec<Link> {
        Vec::new()
    }
}

#[derive(Clone, Serialize)]
struct Link {
    plugin: Key,
    #[serde(skip)]
    sandbox: Sandbox,
    #[serde(skip)]
    function: Handle,
}

impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}
