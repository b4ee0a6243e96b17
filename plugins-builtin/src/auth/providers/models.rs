//! The models that a login adds, removes or reprices.

use std::path::PathBuf;

use plugfold_core::{
    BoxError, Draft, Problem, Severity,
    domains::{Api, Catalog, CatalogEntry, Cost, Credential, Json, Limit, List, Model, Object, Text},
};
use plugfold_io::{blocking, file, http};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::{Auth, Provider, Setup, requests::GITHUB_API_VERSION};

const COMPATIBLE: &str = "@ai-sdk/openai-compatible";

/// Where a provider lists the models of one account.
pub(super) struct Listing {
    pub path: &'static str,
    /// A plain key may not ask for it.
    pub needs_oauth: bool,
    /// The field of the answer that holds the list.
    pub field: &'static str,
}

/// All that the catalog depends on for one provider.
#[derive(PartialEq)]
pub(super) struct Account {
    id: &'static str,
    subscribed: bool,
    api: Option<String>,
    /// What [`Auth::fetch_models`] last kept, or null.
    listed: Json,
}

impl Auth {
    /// The built-in providers that would answer [`fetch_models`](Self::fetch_models) now.
    pub fn model_sources(&self) -> Vec<&'static str> {
        let built_in = self.0.built_in.lock();
        let mut ids: Vec<_> =
            built_in.iter().filter(|(_, active)| active.setup.listing_token().is_some()).map(|(id, _)| *id).collect();
        ids.sort_unstable();
        ids
    }

    /// Asks a built-in provider for the account's own models, if it lists them, and says whether they
    /// changed; the catalog is then rebuilt. Loading reads only the copy that this keeps.
    pub async fn fetch_models(&self, provider: &str) -> Result<bool, Problem> {
        let Some(setup) = self.0.built_in.lock().get(provider).map(|active| active.setup.clone()) else {
            return Ok(false);
        };
        setup.fetch_listing().await.map_err(|error| Problem {
            severity: Severity::Warning,
            ..Problem::error("models-fetch", format!("cannot list the models of {provider}: {error}"))
        })
    }
}

impl Setup {
    pub(super) fn account(&self) -> Account {
        let tokens = match self.options.auth.stored(self.provider.id) {
            Ok(Some(Credential::Oauth(tokens))) => Some(tokens),
            _ => None,
        };
        let kept = self.listing_token().and_then(|(_, token, _)| std::fs::read(self.listing_file(&token)).ok());
        Account {
            id: self.provider.id,
            subscribed: tokens.is_some(),
            api: self.api(&tokens.map(|tokens| tokens.metadata).unwrap_or_default()),
            listed: kept.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default(),
        }
    }

    fn listing_token(&self) -> Option<(&'static Listing, String, Object)> {
        let listing = self.provider.listing.as_ref()?;
        let (token, metadata) = match self.options.auth.stored(self.provider.id).ok()? {
            Some(Credential::Oauth(tokens)) => (tokens.refresh, tokens.metadata),
            Some(Credential::Key(key)) if listing.needs_oauth => {
                (key.metadata.text("oauth_access")?.to_owned(), key.metadata)
            }
            Some(Credential::Key(key)) => (key.key, key.metadata),
            None if listing.needs_oauth => return None,
            None => (self.provider.env.iter().find_map(|name| self.options.var(name))?, Object::default()),
        };
        Some((listing, token, metadata))
    }

    /// Named after the token, so that one account never shows another's models.
    fn listing_file(&self, token: &str) -> PathBuf {
        self.options.dirs.own_cache.join(format!(
            "accounts/{}-{:016x}.json",
            self.provider.id,
            xxh3_64(token.as_bytes())
        ))
    }

    async fn fetch_listing(&self) -> Result<bool, BoxError> {
        let Some((listing, token, metadata)) = self.listing_token() else { return Ok(false) };
        let context = self.options.auth.context()?;
        let catalog = context.engine().snapshot().table(Catalog);
        let own = || Some(catalog.get(self.provider.id)?.provider.api.url()?.trim_end_matches('/').to_owned());
        let url = self.api(&metadata).or_else(own).ok_or("the catalog has no address for it")? + listing.path;
        let client = crate::remote::client(&self.options)?;
        let request = || client.get(&url).bearer_auth(&token).header(GITHUB_API_VERSION.0, GITHUB_API_VERSION.1);
        let answer: Value =
            serde_json::from_slice(&http::download(request, self.options.limits.file as usize, http::RETRIES).await?)?;
        let models = answer[listing.field].as_array().ok_or("the answer holds no list")?;
        let (path, text) = (self.listing_file(&token), json!(models).to_string());
        if file::read(&path)?.is_some_and(|kept| kept == text.as_bytes()) {
            return Ok(false);
        }
        blocking(move || file::write(&path, text)).await?;
        context.reload(Catalog).await?;
        Ok(true)
    }
}

pub(super) fn apply(account: &Account, draft: &mut Draft<Catalog>) {
    let adjust = Provider::find(account.id).and_then(|provider| provider.adjust_models);
    if let Some(adjust) =
        adjust.filter(|_| (account.subscribed || account.listed.is_array()) && draft.get(account.id).is_some())
    {
        draft.update(account.id, |entry| adjust(entry, account));
    }
}

/// A ChatGPT subscription covers the recent GPT models, at no price per token.
pub(super) fn codex(entry: &mut CatalogEntry, _: &Account) {
    let covered = |id: &str| {
        let number = id.strip_prefix("gpt-").and_then(|rest| rest.split('-').next()?.split_once('.'));
        let version = number.and_then(|(major, minor)| Some((major.parse::<u32>().ok()?, minor.parse::<u32>().ok()?)));
        matches!(id, "gpt-5.3-codex-spark" | "gpt-5.4" | "gpt-5.4-mini")
            || (version > Some((5, 4)) && !id.ends_with("-pro"))
    };
    let free = |model: &Model| Model { cost: [Cost::default()].into(), ..model.clone() };
    entry.models = entry.models.iter().filter(|model| covered(&model.api.id)).map(|model| free(model)).collect();
}

pub(super) fn copilot(entry: &mut CatalogEntry, account: &Account) {
    let api = account.api.clone().unwrap_or_default();
    entry.provider.api.set_url(&*api);
    let allowed = |item: &Value| {
        item["policy"]["state"] != "disabled" && item["capabilities"]["supports"]["tool_calls"].is_boolean()
    };
    replace(entry, account, allowed, |model, item| {
        let (limits, supports) = (&item["capabilities"]["limits"], &item["capabilities"]["supports"]);
        let input = limits["max_prompt_tokens"].as_u64();
        model.limit = Limit {
            context: limits["max_context_window_tokens"].as_u64().or(input).unwrap_or(model.limit.context),
            input,
            output: limits["max_output_tokens"].as_u64().unwrap_or(model.limit.output),
        };
        model.capabilities.tools = supports["tool_calls"] == true;
        model.capabilities.input =
            ["text"].into_iter().chain((supports["vision"] == true).then_some("image")).map(Text::from).collect();
        model.enabled &= item["model_picker_enabled"] != false;
        if texts(&item["supported_endpoints"]).is_some_and(|paths| paths.contains(&"/v1/messages".into())) {
            model.api.api = Api::aisdk("@ai-sdk/anthropic", Some(format!("{api}/v1").into()));
        }
    });
}

pub(super) fn modal(entry: &mut CatalogEntry, account: &Account) {
    replace(
        entry,
        account,
        |_| true,
        |model, item| {
            let (abilities, mut cost) = (&mut model.capabilities, model.cost.first().copied().unwrap_or_default());
            abilities.tools = texts(&item["supported_features"])
                .map_or(abilities.tools, |features| features.contains(&"tools".into()));
            abilities.input = texts(&item["input_modalities"]).unwrap_or_else(|| abilities.input.clone());
            abilities.output = texts(&item["output_modalities"]).unwrap_or_else(|| abilities.output.clone());
            for (price, key) in [
                (&mut cost.input, "prompt"),
                (&mut cost.output, "completion"),
                (&mut cost.cache.read, "input_cache_read"),
            ] {
                let per_token = item["pricing"][key].as_f64().or_else(|| item["pricing"][key].as_str()?.parse().ok());
                *price = per_token.filter(|price| price.is_finite()).map_or(*price, |price| price * 1e6);
            }
            model.cost = [cost].into();
            model.limit.context = item["context_length"].as_u64().unwrap_or(model.limit.context);
            model.limit.output = item["max_output_length"].as_u64().unwrap_or(model.limit.output);
        },
    );
}

pub(super) fn routers(entry: &mut CatalogEntry, account: &Account) {
    for name in account.listed.as_array().into_iter().flatten().filter_map(|router| router["name"].as_str()) {
        let mut model = Model { name: name.into(), ..chat_model(account.id, &format!("router:{name}")) };
        model.api.api = Api::aisdk(COMPATIBLE, Some("https://inference.do-ai.run/v1".into()));
        model.limit = Limit { context: 128_000, input: None, output: 8_192 };
        if entry.models.get(&model.id).is_none() {
            entry.models.insert(model);
        }
    }
}

/// Replaces the models with the listed ones, each starting from what the catalog knew of it.
fn replace(
    entry: &mut CatalogEntry,
    account: &Account,
    keep: impl Fn(&Value) -> bool,
    edit: impl Fn(&mut Model, &Value),
) {
    let Some(listed) = account.listed.as_array() else { return };
    let build = |item: &Value| {
        let id = item["id"].as_str()?;
        let known = entry.models.get(id).or_else(|| entry.models.get(item["base_model_id"].as_str()?));
        let mut model = known.map_or_else(|| chat_model(account.id, id), |known| Model::clone(known));
        (model.id, model.api.id) = (id.into(), id.into());
        model.name = item["name"].as_str().map_or(model.name, Text::from);
        edit(&mut model, item);
        Some(model)
    };
    entry.models = listed.iter().filter(|item| keep(item)).filter_map(build).collect();
}

fn chat_model(provider: &str, id: &str) -> Model {
    let mut model = Model::new(provider, id);
    model.capabilities.tools = true;
    (model.capabilities.input, model.capabilities.output) = (["text".into()].into(), ["text".into()].into());
    model
}

fn texts(list: &Value) -> Option<List<Text>> {
    Some(list.as_array()?.iter().filter_map(Value::as_str).map(Text::from).collect())
}
