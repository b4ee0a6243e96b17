//! From a provider's credentials to the options of its SDK.

use std::sync::Arc;

use plugfold_core::{
    BoxError, Env, Problem, Snapshot,
    domains::{
        AuthLoader, Callback, Catalog, Connection, Credential, Integration, LoaderInput, Method, Object,
        ProviderOptions,
    },
};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{Auth, google, providers, turns::Age};

/// The models file lists a provider's settings beside its key, and only their names tell them apart.
const SETTINGS: [&str; 11] = [
    "_ID",
    "_NAME",
    "_ACCOUNT",
    "_PROJECT",
    "_LOCATION",
    "_REGION",
    "_HOST",
    "_URL",
    "_ENDPOINT",
    "_CREDENTIALS",
    "_SECRET_ACCESS_KEY",
];

/// A loader's result. A plugin keeps state in it, so it stands until the loader or the entry changes, or the token
/// ages, which a loader may want to act on.
pub(super) struct Loaded {
    inputs: (AuthLoader, Value, Age),
    options: Arc<OnceCell<ProviderOptions>>,
}

impl Auth {
    /// What a provider's SDK needs from its credentials: `apiKey`, a `baseURL` if the catalog's has blanks to fill,
    /// and over those the options and `fetch` of a V1 `loader`, which runs only if a credential is stored.
    pub async fn provider_options(&self, provider: &str) -> Result<ProviderOptions, Problem> {
        let snapshot = self.context()?.engine().snapshot();
        let catalog = snapshot.table(Catalog);
        let listed = catalog.get(provider);
        let id = listed.and_then(|entry| entry.provider.integration_id.as_deref()).unwrap_or(provider);
        let integration = self.integration(id)?;

        let key = match self.credential(id).await? {
            Some(Credential::Key(key)) => Some(key.key),
            Some(Credential::Oauth(tokens)) => integration.loader.is_none().then_some(tokens.access),
            None => key_in_environment(&integration, &snapshot),
        };
        let mut result = ProviderOptions::default();
        key.into_iter().for_each(|key| result.options.insert("apiKey", key));
        if let Some((loader, entry)) = integration.loader.zip(self.entry(id)?) {
            let shown =
                || listed.map_or_else(|| json!({"id": provider, "name": provider, "models": {}}), |it| it.to_v1());
            let cell = self.loader_cell(provider, (loader.clone(), entry.clone(), Age::of(&entry)));
            let loaded = cell.get_or_try_init(|| self.load(id, loader, shown())).await;
            let loaded = loaded.map_err(|error| Problem::from_error("auth-loader", error))?;
            result.options.merge(&loaded.options);
            result.fetch.clone_from(&loaded.fetch);
        }

        let url = listed.and_then(|entry| entry.provider.api.url()).filter(|_| !result.options.contains_key("baseURL"));
        if let Some(url) = url.and_then(|url| filled(url, id, &result.options, snapshot.env())) {
            result.options.insert("baseURL", url);
        }
        if provider == google::PROVIDER && result.fetch.is_none() {
            let fetch = google::fetch(snapshot.env()).map_err(|error| Problem::error("auth-loader", error))?;
            result.fetch = Some(fetch);
        }
        Ok(result)
    }

    fn loader_cell(&self, provider: &str, inputs: (AuthLoader, Value, Age)) -> Arc<OnceCell<ProviderOptions>> {
        let mut all = self.0.loaded.lock();
        all.retain(|id, loaded| id != provider || loaded.inputs == inputs);
        all.entry(provider.to_owned()).or_insert_with(|| Loaded { inputs, options: Arc::default() }).options.clone()
    }

    async fn load(&self, id: &str, loader: AuthLoader, provider: Value) -> Result<ProviderOptions, BoxError> {
        let (auth, owned) = (self.clone(), id.to_owned());
        let read = Callback::new(move |()| std::future::ready(auth.entry(&owned).map_err(BoxError::from)));
        let load = async { loader.call(LoaderInput { auth: read, provider }).await };
        if self.0.built_in.lock().get(id).is_some_and(|active| active.loader == loader) {
            return load.await;
        }
        let loaded = self.in_turn(id, "loader", load).await?;
        let (auth, id) = (self.clone(), id.to_owned());
        let fetch = loaded.fetch.map(|fetch| {
            Callback::new(move |request| {
                let (auth, id, fetch) = (auth.clone(), id.clone(), fetch.clone());
                async move { auth.in_turn(&id, "fetch", async { fetch.call(request).await }).await }
            })
        });
        Ok(ProviderOptions { fetch, ..loaded })
    }
}

fn key_in_environment(integration: &Integration, snapshot: &Snapshot) -> Option<String> {
    let several = integration.methods.iter().any(|method| matches!(method, Method::Env { names } if names.len() > 1));
    integration.connections(snapshot.env()).find_map(|connection| match connection {
        Connection::Env { name } if !(several && SETTINGS.iter().any(|ending| name.ends_with(ending))) => {
            snapshot.env().get(&name)
        }
        _ => None,
    })
}

/// `url` with each `${NAME}` filled from that variable, or from the answer that a login took in its place.
fn filled(url: &str, id: &str, options: &Object, env: &Env) -> Option<String> {
    let names = url.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let value = |name: &str| {
        let answer = || Some(options.text(providers::option_for(id, name)?)?.to_owned());
        env.get(name).filter(|value| !value.is_empty()).or_else(answer)
    };
    let filled = names.filter_map(|name| Some((format!("${{{name}}}"), value(name)?)));
    Some(filled.fold(url.to_owned(), |url, (blank, value)| url.replace(&blank, &value))).filter(|filled| filled != url)
}
