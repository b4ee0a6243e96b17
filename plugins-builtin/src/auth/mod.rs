//! Stored credentials: logging in, renewing tokens, and turning them into a provider's options.

mod entry;
pub(crate) mod feed;
mod google;
mod login;
mod oauth;
mod options;
pub(crate) mod providers;
mod renew;
mod store;
mod turns;
mod wire;

use std::{collections::HashMap, sync::Arc};

pub use login::Question;
pub use oauth::OauthClient;
use parking_lot::Mutex;
use plugfold_core::{
    Context, Problem,
    domains::{Catalog, Credential, Integration, Integrations},
};
use serde::Serialize;
use serde_json::{Value, json};
pub use store::{AuthFile, CredentialStore};

const UPDATED: &str = "auth.updated";

/// The credentials of one engine. Clones share their state.
#[derive(Clone)]
pub struct Auth(Arc<Inner>);

struct Inner {
    store: Box<dyn CredentialStore>,
    /// The scope of the plugin `credentials` while that is active.
    context: Mutex<Option<Context>>,
    clients: Mutex<HashMap<String, OauthClient>>,
    built_in: Mutex<HashMap<&'static str, providers::Active>>,
    renewals: renew::Renewals,
    turns: turns::Turns,
    loaded: Mutex<HashMap<String, options::Loaded>>,
}

/// A stored credential, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Account {
    /// The integration that it is for.
    pub id: String,
    /// `api`, `oauth` or `wellknown`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its name for people.
    pub label: String,
    /// When its access token expires, in milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<u64>,
}

impl Auth {
    /// Keeps credentials in `store`.
    pub fn new(store: impl CredentialStore) -> Self {
        Self(Arc::new(Inner {
            store: Box::new(store),
            context: Mutex::default(),
            clients: Mutex::default(),
            built_in: Mutex::default(),
            renewals: renew::Renewals::default(),
            turns: turns::Turns::default(),
            loaded: Mutex::default(),
        }))
    }

    /// Offers the OAuth logins of a built-in provider under the embedder's own registration with it.
    /// Call it before loading. It beats a client that the config gives.
    #[must_use]
    pub fn with_client(self, provider: &str, client: OauthClient) -> Self {
        self.0.clients.lock().insert(provider.to_owned(), client);
        self
    }

    /// The valid stored credentials.
    pub fn accounts(&self) -> Result<Vec<Account>, Problem> {
        Ok(self.entries()?.iter().filter_map(|(id, entry)| Account::of(id, entry)).collect())
    }

    /// The stored keys and tokens, for masking in output.
    pub fn secrets(&self) -> Vec<String> {
        let entries = self.entries().unwrap_or_default();
        let secrets = entries.values().filter_map(entry::decode).flat_map(|credential| match credential {
            Credential::Key(key) => vec![key.key],
            Credential::Oauth(tokens) => vec![tokens.access, tokens.refresh],
        });
        secrets.collect()
    }

    /// An integration's entry, as `auth.json` has it.
    pub fn entry(&self, id: &str) -> Result<Option<Value>, Problem> {
        Ok(self.entries()?.remove(normal(id)).filter(|entry| entry::decode(entry).is_some()))
    }

    /// Stores a credential in place of the integration's previous one.
    pub async fn store(&self, id: &str, credential: &Credential) -> Result<(), Problem> {
        let entry = entry::encode(credential);
        self.change(id, move |slot| *slot = Some(entry.clone())).await?;
        self.announce(id).await
    }

    /// Stores an entry that a V1 plugin gave to `client.auth.set`, keeping the fields that OpenCode does not define.
    pub async fn set(&self, id: &str, entry: Value) -> Result<(), Problem> {
        if entry::decode(&entry).is_none() {
            return Err(Problem::error(
                "auth-entry",
                format!("the credential for {id} is not a valid api, oauth or wellknown entry"),
            ));
        }
        let kind = entry["type"].clone();
        let (id, old, new) = (normal(id), self.entry(id)?, entry.clone());
        let written = self.change(id, move |slot| *slot = Some(entry::keeping_unknown(new.clone(), slot.as_ref())));
        match (written.await, &old) {
            (Ok(_), _) => self.0.renewals.forget(id),
            (Err(_), Some(old)) if old["type"] == "oauth" && kind == "oauth" => {
                self.keep_renewed(id, old["refresh"].clone(), entry).await?;
            }
            (Err(problem), _) => return Err(problem),
        }
        // Not awaited: the caller can be a plugin that is still being set up, which the rebuild would wait for.
        if old.is_none_or(|old| old["type"] != kind) {
            let (auth, id) = (self.clone(), id.to_owned());
            tokio::spawn(async move { auth.announce(&id).await });
        }
        Ok(())
    }

    /// Forgets an integration's credential, and says whether it had one.
    pub async fn logout(&self, id: &str) -> Result<bool, Problem> {
        let old = self.change(id, |slot| *slot = None).await?;
        self.announce(id).await?;
        Ok(old.is_some())
    }

    /// The published integration. A built-in provider fills in what it lacks, so that it can be used
    /// without a models file, and without being listed for everyone who does not use it.
    fn integration(&self, id: &str) -> Result<Integration, Problem> {
        let published = self.context()?.engine().snapshot().table(Integrations).get(id).cloned();
        let mut integration =
            published.unwrap_or_else(|| Integration { id: id.into(), name: id.into(), ..Integration::default() });
        if let Some(active) =
            self.0.built_in.lock().get(id).filter(|_| !integration.methods.iter().any(login::can_log_in))
        {
            active.apply(&mut integration);
        }
        Ok(integration)
    }

    fn entries(&self) -> Result<serde_json::Map<String, Value>, Problem> {
        let mut entries = self.0.store.read().map_err(|error| Problem::from_error("auth-unreadable", error))?;
        self.0.renewals.overlay(&mut entries);
        Ok(entries)
    }

    /// Returns the entry as it was. The write finishes even if the caller is cancelled.
    async fn change(
        &self,
        id: &str,
        mut change: impl FnMut(&mut Option<Value>) + Send + 'static,
    ) -> Result<Option<Value>, Problem> {
        let (auth, id) = (self.clone(), normal(id).to_owned());
        plugfold_io::blocking(move || {
            let mut old = None;
            let written = auth.0.store.update(&id, &mut |slot| {
                old.clone_from(slot);
                change(slot);
            });
            written.map(|()| old).map_err(|error| Problem::from_error("auth-unwritable", error))
        })
        .await
    }

    /// Rebuilds the domains that depend on who is logged in.
    async fn announce(&self, id: &str) -> Result<(), Problem> {
        let Ok(context) = self.context() else { return Ok(()) };
        let failed = |error: plugfold_core::Error| Problem::from_error("auth-reload", error.into());
        context.reload(Integrations).await.map_err(failed)?;
        context.reload(Catalog).await.map_err(failed)?;
        context.engine().emit(UPDATED, json!({"integration": normal(id)}));
        Ok(())
    }

    fn context(&self) -> Result<Context, Problem> {
        self.0
            .context
            .lock()
            .clone()
            .ok_or_else(|| Problem::error("auth-inactive", "the credentials plugin is not active"))
    }
}

impl Account {
    fn of(id: &str, entry: &Value) -> Option<Self> {
        let (label, expires) = match entry::decode(entry)? {
            Credential::Key(_) => ("API key", None),
            Credential::Oauth(tokens) => ("OAuth", Some(tokens.expires).filter(|expires| *expires > 0)),
        };
        let label = entry["label"].as_str().unwrap_or(label).to_owned();
        Some(Self { id: id.to_owned(), kind: entry["type"].as_str()?.to_owned(), label, expires })
    }
}

/// An id can be a URL, which means the same with a slash at its end.
fn normal(id: &str) -> &str {
    id.trim_end_matches('/')
}

/// Milliseconds since 1970.
fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
