//! The `provider` hook, which replaces the models of one provider.

use std::sync::Arc;

use plugfold_core::{
    BoxError, Draft, Event, Location, Origin, Problem, Snapshot, Stage,
    domains::{Catalog, CatalogEntry, Connection, Credential, Model},
};
use plugfold_sandbox::{Deadline, Thrown, function_location};
use rquickjs::{Object, Value};
use serde_json::{Map, Value as Json, json};
use tokio::sync::watch;

use crate::active::{Active, Method, within};

/// A `provider` hook that has a `models` function.
pub(super) struct Provider {
    id: String,
    models: Method,
    location: Option<Location>,
}

/// The hook's last answer. A transform cannot wait for a new one, so it only says when one is due.
struct Answer {
    id: String,
    models: Option<Map<String, Json>>,
    location: Location,
    /// The provider as the transforms before this one leave it.
    given: watch::Sender<Option<CatalogEntry>>,
}

impl Provider {
    pub fn read(hook: &Object<'_>) -> rquickjs::Result<Option<Self>> {
        let id: Value = hook.get("id")?;
        if !id.is_string() {
            return Err(Thrown::type_error("`id` must be a string").throw(hook.ctx()));
        }
        let Some(models) = Method::of(hook, "models")? else { return Ok(None) };
        Ok(Some(Self { id: id.get()?, location: function_location(&hook.get("models")?), models }))
    }

    /// Asks the hook now, and again whenever the provider or its credential changes.
    pub async fn register(self, active: &Arc<Active>) {
        let (mut events, snapshot) = (active.ctx.engine().events(), active.ctx.preview().await);
        let (given, mut changes) = watch::channel(snapshot.table(Catalog).get(&self.id).cloned());
        let derived = active.ctx.derive(Catalog, self.ask(active, &given, &snapshot).await, apply);
        self.restore_overrides(active);
        let active = active.clone();
        active.ctx.clone().spawn(async move {
            loop {
                tokio::select! {
                    _ = changes.changed() => {}
                    event = events.recv() => match event {
                        Ok(Event::Custom { kind, .. }) if kind == "auth.updated" => {}
                        _ => continue,
                    },
                }
                drop(derived.set(self.ask(&active, &given, &active.ctx.engine().snapshot()).await));
            }
        });
    }

    async fn ask(&self, active: &Active, given: &watch::Sender<Option<CatalogEntry>>, snapshot: &Snapshot) -> Answer {
        let location = self.location.clone().unwrap_or_else(|| active.location());
        let provider = given.borrow().as_ref().map(CatalogEntry::to_v1);
        let call = async {
            let Some(provider) = provider else { return Ok(None) };
            let context = stored(snapshot, &self.id).await?.map_or_else(|| json!({}), |auth| json!({"auth": auth}));
            let deadline = Deadline::new("the call", active.ctx.limits().setup);
            Ok::<_, BoxError>(Some(active.call(&self.models, &[provider, context], &deadline).await?))
        };
        let models = call.await.unwrap_or_else(|error| {
            let problem = Problem::from_error("provider-models", error).at(location.clone()).during(Stage::Run);
            active.report(within(format!("the models of {:?} are unchanged, since its hook failed", self.id), problem));
            None
        });
        Answer { id: self.id.clone(), models, location, given: given.clone() }
    }

    /// The user's own settings for these models count for more than the hook, so they are applied once more.
    fn restore_overrides(&self, active: &Active) {
        let config = active.script.config.so_far(&active.ctx);
        let mut without = config.clone();
        let provider = without.get_mut("provider").and_then(|all| all.get_mut(&self.id)).and_then(Json::as_object_mut);
        if provider.and_then(|provider| provider.shift_remove("models")).is_some() {
            active.script.config.edit(&active.ctx, &without, &config, active.script.declaration.location.clone());
        }
    }
}

fn apply(answer: &Answer, draft: &mut Draft<Catalog>) {
    let entry = draft.get(&answer.id).map(Arc::unwrap_or_clone);
    answer.given.send_if_modified(|given| std::mem::replace(given, entry.clone()) != entry);
    let Some((entry, listed)) = entry.zip(answer.models.as_ref()) else { return };
    draft.cite(&Origin::new(answer.location.clone()));
    // The hook was not shown the disabled models, so their absence from its answer means nothing.
    let disabled = entry.models.iter().filter(|model| !model.enabled && !listed.contains_key(&*model.id));
    let mut models: Vec<_> = disabled.cloned().collect();
    for (id, v1) in listed {
        let mut model = entry.models.get(id).map_or_else(|| Model::new(&*answer.id, &**id), |it| Model::clone(it));
        match model.edit_v1(v1) {
            Ok(()) => {
                model.normalise(&answer.id, id);
                models.push(Arc::new(model));
            }
            Err(cause) => {
                let problem = Problem::error("provider-models", format!("the model {id:?} is left out: {cause}"));
                draft.report(problem.at(answer.location.clone()));
            }
        }
    }
    draft.update(&answer.id, |entry| entry.models = models.into_iter().collect());
}

/// The stored credential of an integration, in the shape that it has in `auth.json`.
async fn stored(snapshot: &Snapshot, id: &str) -> Result<Option<Json>, BoxError> {
    let Some(connection @ Connection::Credential { .. }) = snapshot.active_connection(id) else { return Ok(None) };
    Ok(snapshot.resolve(&connection).await?.map(|credential| match credential {
        Credential::Key(it) if it.metadata.is_empty() => json!({"type": "api", "key": it.key}),
        Credential::Key(it) => json!({"type": "api", "key": it.key, "metadata": it.metadata}),
        Credential::Oauth(it) => {
            let mut auth = json!({"type": "oauth", "refresh": it.refresh, "access": it.access, "expires": it.expires});
            it.metadata.iter().for_each(|(key, value)| auth[key] = value.clone());
            auth
        }
    }))
}

impl PartialEq for Answer {
    fn eq(&self, other: &Self) -> bool {
        self.models == other.models
    }
}
