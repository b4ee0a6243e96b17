//! The models file, in the format of models.dev.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use parking_lot::Mutex;
use plugfold_core::{
    Context, Derived, Draft, Location, Origin, Problem,
    domains::{
        Api, Capabilities, Catalog, CatalogEntry, Cost, Integrations, KeyMethod, Limit, List, Method, Model, ModelApi,
        ModelRequest, ModelStatus, Models, Provider, Request, Text, Time,
    },
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    Project,
    config::Prices,
    files::{Stamp, Trail},
    project::Follower,
    readers::report,
};

/// The file as it was last read.
#[derive(Clone, Default, PartialEq)]
struct Loaded {
    version: Option<(PathBuf, Option<Stamp>)>,
    providers: Arc<[Listing]>,
    problems: Vec<Problem>,
}

#[derive(PartialEq, Eq)]
struct Listing {
    entry: Arc<CatalogEntry>,
    env: List<Text>,
}

struct ModelsFile {
    project: Project,
    loaded: Mutex<Loaded>,
}

struct Steps {
    file: Arc<ModelsFile>,
    steps: [Derived<Loaded>; 2],
}

pub(super) fn setup(project: &Project, ctx: &Context) {
    let file = Arc::new(ModelsFile { project: project.clone(), loaded: Mutex::default() });
    let steps =
        [ctx.derive(Integrations, file.read(), add_integrations), ctx.derive(Catalog, file.read(), add_providers)];
    for step in &steps {
        let file = file.clone();
        step.on_reload(move || file.read());
    }
    project.follow(ctx, Arc::new(Steps { file, steps }));
}

fn add_providers(loaded: &Loaded, catalog: &mut Draft<Catalog>) {
    report(&loaded.problems, catalog);
    loaded.version.iter().for_each(|(path, _)| catalog.cite(&Origin::new(Location::file(path))));
    loaded.providers.iter().for_each(|it| catalog.put(&it.entry.provider.id, it.entry.clone()));
}

fn add_integrations(loaded: &Loaded, integrations: &mut Draft<Integrations>) {
    loaded.version.iter().for_each(|(path, _)| integrations.cite(&Origin::new(Location::file(path))));
    for Listing { entry, env } in loaded.providers.iter().filter(|listing| !listing.env.is_empty()) {
        integrations.update(&entry.provider.id, |integration| {
            integration.name = entry.provider.name.clone();
            integration.set_method(Method::Key(KeyMethod::default()));
            integration.set_method(Method::Env { names: env.clone() });
        });
    }
}

impl ModelsFile {
    /// The named file, or else OpenCode's copy and our own.
    fn candidates(&self) -> Vec<PathBuf> {
        let dirs = self.project.dirs();
        let named = self.project.disk().options.path_var("OPENCODE_MODELS_PATH");
        named.map_or_else(|| crate::remote::models_copies(dirs).into(), |path| vec![path])
    }

    /// Parses the file if it has changed. One that has gone bad leaves the last good providers.
    fn read(&self) -> Loaded {
        let candidates = self.candidates();
        let path = candidates.iter().find(|path| path.exists()).unwrap_or(&candidates[0]);
        let (version, mut loaded) = (Some((path.clone(), Stamp::of(path))), self.loaded.lock());
        if loaded.version != version {
            let (mut disk, mut problems) = (self.project.disk(), Vec::new());
            let providers = disk.text_within(path, disk.options.limits.models).and_then(|text| match text {
                Some(text) => parse(&text, path, &mut problems),
                None if candidates.len() > 1 => Ok(Vec::new()),
                None => Err(Problem::error("file-missing", "OPENCODE_MODELS_PATH names this, but it does not exist")
                    .at(Location::file(path))
                    .help("correct or unset OPENCODE_MODELS_PATH")),
            });
            let providers = providers.map(Arc::from).unwrap_or_else(|problem| {
                problems.push(problem);
                loaded.providers.clone()
            });
            *loaded = Loaded { version, providers, problems };
        }
        loaded.clone()
    }
}

impl Follower for Steps {
    fn trail(&self) -> Arc<Trail> {
        Arc::new(Trail { paths: self.file.candidates().into_iter().collect(), ..Trail::default() })
    }

    fn refresh<'a>(&'a self, batch: &'a Context) -> BoxFuture<'a, ()> {
        self.steps.iter().for_each(|step| drop(step.set_in(batch, self.file.read())));
        Box::pin(async {})
    }
}

fn parse(text: &str, path: &Path, problems: &mut Vec<Problem>) -> Result<Vec<Listing>, Problem> {
    if let Ok(providers) = serde_json::from_str::<IndexMap<String, Converted>>(text) {
        return Ok(providers.into_values().map(|Converted(listing)| listing).collect());
    }
    // The slower way finds each bad provider and model, and keeps the rest.
    let invalid = |part: &str, what: &str, error: serde_json::Error| {
        let lines_before = text[..part.as_ptr().addr() - text.as_ptr().addr()].matches('\n').count();
        let cause = error.to_string();
        let message = format!("{what} cannot be read: {}", cause.split(" at line ").next().unwrap_or_default());
        Problem::error("models-invalid", message).at(Location::line(path, (lines_before + error.line().max(1)) as u32))
    };
    let providers: IndexMap<String, &RawValue> =
        serde_json::from_str(text).map_err(|it| invalid(text, "the models file", it))?;
    let mut listings = Vec::new();
    for (id, raw) in providers {
        match serde_json::from_str::<ProviderEntry<&RawValue>>(raw.get()) {
            Ok(ProviderEntry { id: own, name, env, npm, api, models }) => {
                let models = models.into_iter().filter_map(|(key, raw)| {
                    let report =
                        |error| problems.push(invalid(raw.get(), &format!("the model `{id}/{}`", key.0), error));
                    serde_json::from_str(raw.get()).map_err(report).ok().map(|model| (key, model))
                });
                let models = models.collect();
                listings.push(Converted::from(ProviderEntry { id: own, name, env, npm, api, models }).0);
            }
            Err(error) => problems.push(invalid(raw.get(), &format!("the provider `{id}`"), error)),
        }
    }
    Ok(listings)
}

/// Converts each provider as soon as it is parsed, so that only one is ever held twice.
#[derive(Deserialize)]
#[serde(from = "ProviderEntry<ModelEntry>")]
struct Converted(Listing);

/// Text that borrows from the file unless it has escapes.
#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct ProviderEntry<'a, M> {
    id: Text,
    name: Option<Text>,
    #[serde(default)]
    env: List<Text>,
    npm: Option<Text>,
    api: Option<Text>,
    #[serde(borrow, default = "IndexMap::new")]
    models: IndexMap<Key<'a>, M>,
}

#[derive(Deserialize)]
struct ModelEntry<'a> {
    #[serde(borrow)]
    id: Option<Key<'a>>,
    name: Option<Key<'a>>,
    family: Option<Key<'a>>,
    release_date: Option<Key<'a>>,
    #[serde(default)]
    tool_call: bool,
    #[serde(default)]
    modalities: Modalities<'a>,
    cost: Option<Prices>,
    #[serde(default)]
    limit: Tokens,
    status: Option<ModelStatus>,
    provider: Option<Package>,
    experimental: Option<Experimental>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Modalities<'a> {
    #[serde(borrow)]
    input: Vec<Key<'a>>,
    output: Vec<Key<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    context: f64,
    input: Option<f64>,
    output: f64,
}

#[derive(Deserialize)]
struct Package {
    npm: Option<Text>,
    api: Option<Text>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Experimental {
    Modes {
        #[serde(default)]
        modes: IndexMap<String, Mode>,
    },
    Flag(#[expect(dead_code, reason = "older files have a flag here, which adds no model")] bool),
}

#[derive(Deserialize)]
struct Mode {
    cost: Option<Prices>,
    #[serde(default)]
    provider: Request,
}

impl From<ProviderEntry<'_, ModelEntry<'_>>> for Converted {
    fn from(entry: ProviderEntry<ModelEntry>) -> Self {
        let ProviderEntry { id, name, env, npm, api, models: entries } = entry;
        let mut models = Models::default();
        // Most of a provider's models take and give the same kinds of content, and share one list of them.
        let mut known: Vec<(&Modalities, Capabilities)> = Vec::new();
        for (key, entry) in &entries {
            let index = known.iter().position(|(it, _)| **it == entry.modalities).unwrap_or_else(|| {
                let list = |kinds: &[Key]| kinds.iter().map(Key::text).collect();
                let (input, output) = (list(&entry.modalities.input), list(&entry.modalities.output));
                known.push((&entry.modalities, Capabilities { tools: false, input, output }));
                known.len() - 1
            });
            let model = entry.model(key, &id, Capabilities { tools: entry.tool_call, ..known[index].1.clone() });
            let modes: Vec<_> = entry.modes().map(|(name, mode)| mode.model(name, &model)).collect();
            [model].into_iter().chain(modes).for_each(|model| models.insert(model));
        }
        let provider =
            Provider { name: name.unwrap_or_else(|| id.clone()), api: package(npm, api), ..Provider::new(id) };
        Self(Listing { entry: Arc::new(CatalogEntry { provider, models }), env })
    }
}

impl Key<'_> {
    fn text(&self) -> Text {
        Text::from(&*self.0)
    }
}

impl ModelEntry<'_> {
    fn model(&self, key: &Key, provider: &Text, capabilities: Capabilities) -> Model {
        let id = self.id.as_ref().unwrap_or(key).text();
        let api = self.provider.as_ref().map(|own| package(own.npm.clone(), own.api.clone())).unwrap_or_default();
        let Tokens { context, input, output } = self.limit;
        Model {
            provider_id: provider.clone(),
            family: self.family.as_ref().map(Key::text),
            name: self.name.as_ref().map_or_else(|| id.clone(), Key::text),
            api: ModelApi { id: id.clone(), api },
            capabilities,
            request: ModelRequest::default(),
            variants: List::default(),
            time: Time {
                released: self.release_date.as_ref().and_then(|date| milliseconds(&date.0)).unwrap_or(0) as f64,
            },
            cost: self.cost.as_ref().map_or_else(|| [Cost::default()].into(), |prices| prices.costs().collect()),
            status: self.status.unwrap_or_default(),
            enabled: true,
            limit: Limit { context: context as u64, input: input.map(|tokens| tokens as u64), output: output as u64 },
            id,
        }
    }

    fn modes(&self) -> impl Iterator<Item = (&String, &Mode)> {
        let modes = match &self.experimental {
            Some(Experimental::Modes { modes }) => Some(modes),
            _ => None,
        };
        modes.into_iter().flatten()
    }
}

impl Mode {
    fn model(&self, name: &str, base: &Model) -> Model {
        let mut model = base.clone();
        let mut letters = name.chars();
        let capital: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        (model.id, model.name) = (format!("{}-{name}", base.id).into(), format!("{} {capital}", base.name).into());
        (model.request.headers, model.request.body) = (self.provider.headers.clone(), self.provider.body.clone());
        for cost in self.cost.iter().flat_map(Prices::costs) {
            model.cost.edit(|costs| match costs.iter_mut().find(|listed| listed.tier == cost.tier) {
                Some(listed) => *listed = cost,
                None => costs.push(cost),
            });
        }
        model
    }
}

fn package(npm: Option<Text>, url: Option<Text>) -> Api {
    match npm {
        Some(package) => Api::aisdk(package, url),
        None => Api::Native { url, settings: Default::default() },
    }
}

/// A date may stop at the month or the year.
fn milliseconds(date: &str) -> Option<i64> {
    let date = match date.len() {
        4 => format!("{date}-01-01").into(),
        7 => format!("{date}-01").into(),
        _ => Cow::from(date),
    };
    let time = date.parse::<jiff::civil::DateTime>().ok()?;
    Some(jiff::tz::Offset::UTC.to_timestamp(time).ok()?.as_millisecond())
}
