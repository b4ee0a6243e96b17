//! Renewing OAuth tokens. Many services accept a refresh token once, so each must be sent once and
//! its successor kept.

use std::{collections::HashMap, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};
use parking_lot::Mutex;
use plugfold_core::{
    Problem,
    domains::{Callback, Credential, Method, OauthCredential},
};
use serde_json::{Map, Value};

use super::{Auth, entry, normal, now};

/// How long before its expiry a token is renewed, in milliseconds.
pub(super) const MARGIN: u64 = 5 * 60 * 1000;
const TIME_LIMIT: Duration = Duration::from_secs(60);

type Refresh = Callback<OauthCredential, OauthCredential>;
type Renewal = Shared<BoxFuture<'static, Result<(), Problem>>>;

#[derive(Default)]
pub(super) struct Renewals {
    running: Mutex<HashMap<String, Renewal>>,
    /// Renewed entries that the store refused, each with the refresh token of the one it replaces.
    unsaved: Mutex<HashMap<String, (Value, Value)>>,
}

impl Renewals {
    pub(super) fn forget(&self, id: &str) {
        self.unsaved.lock().remove(id);
    }

    pub(super) fn overlay(&self, entries: &mut Map<String, Value>) {
        for (id, (spent, renewed)) in self.unsaved.lock().iter() {
            entries
                .get_mut(id)
                .filter(|entry| entry["refresh"] == *spent)
                .into_iter()
                .for_each(|entry| entry.clone_from(renewed));
        }
    }
}

impl Auth {
    /// An integration's stored credential. Tokens within five minutes of expiry are renewed first if
    /// their method can, once however many callers and processes ask.
    pub async fn credential(&self, id: &str) -> Result<Option<Credential>, Problem> {
        self.renewed(normal(id), &self.integration(normal(id))?.methods).await
    }

    pub(super) async fn renewed(&self, id: &str, methods: &[Method]) -> Result<Option<Credential>, Problem> {
        // Its failure was reported when it first happened.
        let _ = self.save_renewed(id).await;
        let stored = self.stored(id)?;
        let Some(Credential::Oauth(tokens)) = &stored else { return Ok(stored) };
        let refresh = if tokens.expires <= now() + MARGIN { refresher(methods, tokens) } else { None };
        let Some(refresh) = refresh else { return Ok(stored) };

        let start = || {
            // A task of its own, so that a caller who gives up does not abandon a token that is already spent.
            let (auth, id, tokens) = (self.clone(), id.to_owned(), tokens.clone());
            let task = tokio::spawn(async move {
                let renewal = std::panic::AssertUnwindSafe(auth.renew(&id, tokens, refresh)).catch_unwind().await;
                auth.0.renewals.running.lock().remove(&id);
                renewal.unwrap_or_else(|_| Err(failed(&id, "its refresh function panicked")))
            });
            task.map(|ended| ended.unwrap_or_else(|error| Err(Problem::error("auth-refresh", error)))).boxed().shared()
        };
        let renewal = self.0.renewals.running.lock().entry(id.to_owned()).or_insert_with(start).clone();
        match renewal.await {
            Err(problem) if tokens.expires <= now() => Err(problem),
            Err(problem) => {
                tracing::warn!("{problem}");
                Ok(stored)
            }
            Ok(()) => self.stored(id),
        }
    }

    /// Waits for the renewals that are under way, and tries a last time to save those that the store refused.
    pub(super) async fn settle(&self) -> Result<(), Problem> {
        let running: Vec<_> = self.0.renewals.running.lock().values().cloned().collect();
        join_all(running).await;
        let unsaved: Vec<_> = self.0.renewals.unsaved.lock().keys().cloned().collect();
        join_all(unsaved.iter().map(|id| self.save_renewed(id))).await.into_iter().collect()
    }

    pub(super) fn stored(&self, id: &str) -> Result<Option<Credential>, Problem> {
        Ok(self.entry(id)?.as_ref().and_then(entry::decode))
    }

    async fn renew(&self, id: &str, old: OauthCredential, refresh: Refresh) -> Result<(), Problem> {
        let _turn = self.0.store.renewing(id).await.map_err(|error| failed(id, error))?;
        if self.stored(id)? != Some(Credential::Oauth(old.clone())) {
            return Ok(());
        }
        let answer = tokio::time::timeout(TIME_LIMIT, refresh.call(old.clone())).await;
        let mut new = answer.map_err(|_| failed(id, "it took over a minute"))?.map_err(|error| failed(id, error))?;
        let mut metadata = old.metadata;
        metadata.merge(&new.metadata);
        if new.refresh.is_empty() {
            new.refresh.clone_from(&old.refresh);
        }
        let new = entry::encode(&Credential::Oauth(OauthCredential { method_id: old.method_id, metadata, ..new }));
        self.keep_renewed(id, old.refresh.into(), new).await
    }

    /// Saves the entry that replaces the one with the refresh token `spent`, or else keeps it until that is possible.
    pub(super) async fn keep_renewed(&self, id: &str, spent: Value, new: Value) -> Result<(), Problem> {
        self.0.renewals.unsaved.lock().entry(id.to_owned()).or_insert((spent, Value::Null)).1 = new;
        if let Err(problem) = self.save_renewed(id).await {
            self.context()?.report(
                problem.help(format!("the renewed token of {id} is kept in memory, and saved once that is possible")),
            );
        }
        Ok(())
    }

    /// A login or logout that came in between wins.
    async fn save_renewed(&self, id: &str) -> Result<(), Problem> {
        let Some(pending) = self.0.renewals.unsaved.lock().get(id).cloned() else { return Ok(()) };
        let (spent, renewed) = pending.clone();
        let replace = move |slot: &mut Option<Value>| {
            if slot.as_ref().is_some_and(|entry| entry["refresh"] == spent) {
                *slot = Some(entry::keeping_unknown(renewed.clone(), slot.as_ref()));
            }
        };
        self.change(id, replace).await?;
        self.0.renewals.unsaved.lock().retain(|key, waiting| key != id || *waiting != pending);
        Ok(())
    }
}

/// OpenCode does not record the method, so for its entries the first that can renew is taken.
fn refresher(methods: &[Method], tokens: &OauthCredential) -> Option<Refresh> {
    methods.iter().find_map(|method| match method {
        Method::Oauth(method) if tokens.method_id.is_empty() || *method.id == *tokens.method_id => {
            method.refresh.clone()
        }
        _ => None,
    })
}

fn failed(id: &str, cause: impl std::fmt::Display) -> Problem {
    Problem::error("auth-refresh", format!("cannot renew the token of {id}: {cause}"))
        .help(format!("run `plugfold auth login {id}`"))
}
