//! The plugin `credentials`, which ties an [`Auth`] to an engine and shows what is stored as connections.

use std::{collections::HashMap, sync::Arc};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use plugfold_core::{
    Context, Draft, Problem,
    domains::{Callback, Catalog, Credential, Integrations, Stored},
};
use serde_json::json;

use super::{Account, Auth, UPDATED};
use crate::{Project, files::Trail, project::Follower};

#[derive(Clone, Default, PartialEq)]
struct Feed {
    stored: Vec<Stored>,
    problems: Vec<Problem>,
}

struct Reader {
    auth: Auth,
    last: Mutex<Feed>,
}

pub(crate) fn setup(project: &Project, ctx: &Context) {
    let auth = project.auth().clone();
    *auth.0.context.lock() = Some(ctx.clone());
    let reader = Arc::new(Reader { auth: auth.clone(), last: Mutex::default() });
    project.follow(ctx, reader.clone());
    ctx.finish(Integrations, reader.read(), apply).on_reload(move || reader.read());
    ctx.on_close(async move {
        auth.0.renewals.settle().await;
        auth.0.context.lock().take();
        auth.0.loaded.lock().clear();
        Ok(())
    });
}

fn apply(feed: &Feed, draft: &mut Draft<Integrations>) {
    feed.problems.iter().for_each(|problem| draft.report(problem.clone()));
    for stored in &feed.stored {
        draft.update(&stored.id, |integration| integration.stored = Some(stored.clone()));
    }
}

impl Reader {
    fn read(&self) -> Feed {
        let (mut feed, mut last) = (Feed::default(), self.last.lock());
        // The earlier callback is kept, so that an unchanged credential compares equal.
        let earlier: HashMap<_, _> = last.stored.iter().map(|stored| (&*stored.id, &stored.resolve)).collect();
        for (id, entry) in self.auth.entries().map_err(|problem| feed.problems.push(problem)).unwrap_or_default() {
            let Some(account) = Account::of(&id, &entry) else {
                let problem = Problem::warning(
                    "auth-entry",
                    format!("the stored credential for {id} is not valid, and is not used"),
                );
                feed.problems.push(problem.help(format!("run `plugfold auth login {id}`")));
                continue;
            };
            let resolve = earlier.get(&*id).map_or_else(|| self.resolver(&id), |&resolve| resolve.clone());
            feed.stored.push(Stored { id: id.into(), label: account.label.into(), resolve });
        }
        last.clone_from(&feed);
        feed
    }

    fn resolver(&self, id: &str) -> Callback<(), Option<Credential>> {
        let (auth, id) = (self.auth.clone(), id.to_owned());
        Callback::new(move |()| {
            let (auth, id) = (auth.clone(), id.clone());
            async move { Ok(auth.credential(&id).await?) }
        })
    }
}

/// Notices a login or logout in another process. A token that only rotated changes nothing here.
impl Follower for Reader {
    fn trail(&self) -> Arc<Trail> {
        Arc::new(Trail { paths: self.auth.0.store.path().map(Into::into).into_iter().collect(), ..Trail::default() })
    }

    fn refresh<'a>(&'a self, batch: &'a Context) -> BoxFuture<'a, ()> {
        let before = self.last.lock().clone();
        let after = self.read();
        if before != after {
            drop(batch.reload(Catalog));
            let only_in = |one: &Feed, other: &Feed| {
                one.stored.iter().filter(|it| !other.stored.contains(it)).cloned().collect::<Vec<_>>()
            };
            let (changed, engine) = ([only_in(&before, &after), only_in(&after, &before)].concat(), batch.engine());
            let published = batch.reload(Integrations);
            batch.spawn(async move {
                let _ = published.await;
                changed.iter().for_each(|stored| engine.emit(UPDATED, json!({"integration": stored.id})));
            });
        }
        Box::pin(async {})
    }
}
