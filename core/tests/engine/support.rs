//! Small domains and plugins that the tests share.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use plugfold_core::{BoxError, Context, Domain, Draft, Event, Plugin, PluginV2, Snapshot, State, plugin};
use proptest::test_runner::{Config, RngSeed};
use tokio::sync::broadcast::Receiver;

/// The same cases on every run, unless `PROPTEST_CASES` asks for more.
pub fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|text| text.parse().ok()).unwrap_or(cases);
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Runs `test` on a clock that jumps ahead whenever every task is waiting.
pub fn paused<T>(test: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async { tokio::time::timeout(Duration::from_secs(3600), test).await.expect("it never settled") })
}

pub async fn sleep(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

/// Lets all that is under way finish, on a paused clock.
pub async fn settle() {
    sleep(60_000).await;
}

/// A domain of text.
#[derive(Clone, Copy, Default)]
pub struct Notes;

impl Domain for Notes {
    const NAME: &'static str = "note";
    type Entry = String;
    type Settings = ();

    fn fresh(_: &str, _: &mut Draft<Self>) -> String {
        String::new()
    }
}

/// Appends `text` to the note `trace`, which so shows the order of all such transforms.
pub fn append(ctx: &Context, text: &str) -> plugfold_core::Derived<String> {
    ctx.derive(Notes, text.to_owned(), |text, notes| notes.update("trace", |trace| trace.push_str(text)))
}

pub fn trace(snapshot: &Snapshot) -> String {
    snapshot.table(Notes).get("trace").cloned().unwrap_or_default()
}

/// A plugin whose setup does not wait.
pub fn simple(id: &str, setup: impl Fn(&Context) + Send + Sync + 'static) -> Plugin {
    plugin(id, move |ctx| {
        setup(&ctx);
        async { Ok(()) }
    })
}

pub fn appender(id: &str, text: &'static str) -> Plugin {
    simple(id, move |ctx| drop(append(ctx, text)))
}

/// Adds an empty plugin and hands out its context.
pub async fn context(engine: &PluginV2, id: &str) -> Context {
    let kept = Log::default();
    let keep = kept.clone();
    engine.add(simple(id, move |ctx| keep.push(ctx.clone()))).await.unwrap();
    kept.take().remove(0)
}

pub fn failure<T>(message: &str) -> Result<T, BoxError> {
    Err(message.into())
}

pub fn state(engine: &PluginV2, id: &str) -> Option<State> {
    engine.statuses().iter().find(|status| &*status.id == id).map(|status| status.state)
}

pub fn drain(events: &mut Receiver<Event>) -> Vec<Event> {
    std::iter::from_fn(|| events.try_recv().ok()).collect()
}

/// A shared list. All logs are equal, so that one can be part of a pure transform's input.
#[derive(Debug)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub fn push(&self, item: T) {
        self.0.lock().push(item);
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock())
    }

    pub fn holders(&self) -> usize {
        Arc::strong_count(&self.0)
    }
}

impl<T: Send + 'static> Log<T> {
    /// Logs `item` when the scope closes.
    pub fn on_close(&self, ctx: &Context, item: T) {
        let log = self.clone();
        ctx.on_close(async move {
            log.push(item);
            Ok(())
        });
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Log<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
