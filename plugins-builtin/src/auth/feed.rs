//! The plugin `credentials`, which ties an [`Auth`] to an engine and shows what is stored as connections.

use std::{collections::HashMap, sync::Arc};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use plugfold_core::{
    Context, Draft, Problem,
    domains::{Callback, Catalog, Credential, Integrations, List, Method, Stored, Text},
};
use serde_json::json;

use super::{Account, Auth, UPDATED};
use crate::{Project, files::Trail, project::Follower};

#[derive(Clone, Default, PartialEq)]
struct Feed {
    /// Ids and labels.
    stored: Vec<(Text, Text)>,
    problems: Vec<Problem>,
}

struct Reader {
    auth: Auth,
    last: Mutex<Feed>,
    /// Kept while an integration's methods are, so that an unchanged credential compares equal.
    resolvers: Mutex<HashMap<Text, (List<Method>, Resolver)>>,
}

type Resolver = Callback<(), Option<Credential>>;

pub(crate) fn setup(project: &Project, ctx: &Context) {
    let auth = project.auth().clone();
    *auth.0.context.lock() = Some(ctx.clone());
    let reader = Arc::new(Reader { auth: auth.clone(), last: Mutex::default(), resolvers: Mutex::default() });
    project.follow(ctx, reader.clone());
    let input = move || (reader.clone(), reader.read());
    ctx.finish(Integrations, input(), |(reader, feed), draft| reader.apply(feed, draft)).on_reload(input);
    ctx.on_close(async move {
        let settled = auth.settle().await;
        auth.0.context.lock().take();
        auth.0.loaded.lock().clear();
        Ok(settled?)
    });
}

impl Reader {
    fn apply(&self, feed: &Feed, draft: &mut Draft<Integrations>) {
        feed.problems.iter().for_each(|problem| draft.report(problem.clone()));
        for (id, label) in &feed.stored {
            draft.update(id, |integration| {
                let resolve = self.resolver(id, &integration.methods);
                integration.stored = Some(Stored { id: id.clone(), label: label.clone(), resolve });
            });
        }
    }

    fn read(&self) -> Feed {
        let (mut feed, mut last) = (Feed::default(), self.last.lock());
        for (id, entry) in self.auth.entries().map_err(|problem| feed.problems.push(problem)).unwrap_or_default() {
            let Some(account) = Account::of(&id, &entry) else {
                let problem = Problem::warning(
                    "auth-entry",
                    format!("the stored credential for {id} is not valid, and is not used"),
                );
                feed.problems.push(problem.help(format!("run `plugfold auth login {id}`")));
                continue;
            };
            feed.stored.push((id.into(), account.label.into()));
        }
        last.clone_from(&feed);
        feed
    }

    /// It carries the methods, since a plugin that is being set up resolves before they are published.
    fn resolver(&self, id: &Text, methods: &List<Method>) -> Resolver {
        let mut all = self.resolvers.lock();
        if let Some((_, resolver)) = all.get(id).filter(|(earlier, _)| earlier == methods) {
            return resolver.clone();
        }
        let captured = (self.auth.clone(), id.clone(), methods.clone());
        let resolver = Callback::new(move |()| {
            let (auth, id, methods) = captured.clone();
            async move { Ok(auth.renewed(&id, &methods).await?) }
        });
        all.insert(id.clone(), (methods.clone(), resolver.clone()));
        resolver
    }
}

impl PartialEq for Reader {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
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
                changed.iter().for_each(|(id, _)| engine.emit(UPDATED, json!({"integration": id})));
            });
        }
        Box::pin(async {})
    }
}
