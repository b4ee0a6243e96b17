//! Ordered chains of runtime hooks.
//!
//! The chains are a domain like any other, so they share its order, its scopes and its snapshots.

mod typed;

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use self::typed::*;
use crate::{
    BoxError, Context, Domain, Draft, Error, Key, PluginV2, Problem, Registration, Stage,
    error::panicked,
    replay::{Position, Pure, Purity, Step},
};

/// The hook that can refuse a tool call. While its plugin is down, it refuses all of them.
const GUARD: &str = "tool.execute.before";

/// A point at which the host lets plugins edit an output. Implement it on a unit struct.
pub trait Hook: Copy {
    /// The key under which JavaScript plugins register it.
    const NAME: &'static str;
    /// What handlers are told.
    type Input: Serialize + DeserializeOwned;
    /// What they edit, one after another.
    type Output: Serialize + DeserializeOwned;
}

/// One plugin's part in a hook, on JSON. See [`Context::hook_json`].
pub trait Handler: Send + Sync + 'static {
    /// Edits the output. An error skips the remaining handlers and goes to the caller.
    fn call<'a>(&'a self, input: &'a Value, output: &'a mut Value) -> BoxFuture<'a, Result<(), BoxError>>;
}

impl Context {
    /// Appends a handler to a hook's chain.
    pub fn hook<H: Hook + Send + Sync + 'static, F>(
        &self,
        hook: H,
        handler: impl Fn(&H::Input, H::Output) -> F + Send + Sync + 'static,
    ) -> Registration
    where
        F: Future<Output = Result<H::Output, BoxError>> + Send + 'static,
    {
        self.hook_json(H::NAME, Typed(hook, handler))
    }

    /// Appends a handler to the chain with this name.
    pub fn hook_json(&self, name: &str, handler: impl Handler) -> Registration {
        let step = |handler: Arc<dyn Handler>| {
            let input = (Key::from(name), Link { plugin: self.scope.id.clone(), handler });
            let apply = |(name, link): &(Key, Link), hooks: &mut Draft<Hooks>| {
                hooks.update(name, |chain| chain.push_back(link.clone()));
            };
            let pure = Pure { input: Mutex::new(Arc::new(input)), apply, reread: Arc::default() };
            Step::new(&self.scope, Purity::Pure, Arc::new(pure))
        };
        let mut own = step(Arc::new(handler));
        own.fallback = (name == GUARD).then(|| Arc::new(step(Arc::new(Down(self.scope.fault.clone())))));
        Registration::new(self, own, Position::clone)
    }
}

impl PluginV2 {
    /// Passes `output` through a hook's chain. If nobody registered the hook, nothing is converted.
    ///
    /// # Errors
    /// [`Error::Hook`], from the first handler that fails, or if the chain leaves an output of the wrong shape.
    pub async fn trigger<H: Hook>(&self, _hook: H, input: &H::Input, output: H::Output) -> Result<H::Output, Error> {
        if !self.hooked(H::NAME) {
            return Ok(output);
        }
        let misshapen = |error| {
            let problem = Problem::error("hook-output", format!("the {} hook has an invalid value: {error}", H::NAME));
            Error::Hook(Arc::new(problem))
        };
        let input = serde_json::to_value(input).map_err(misshapen)?;
        let output = serde_json::to_value(output).map_err(misshapen)?;
        serde_json::from_value(self.trigger_json(H::NAME, &input, output).await?).map_err(misshapen)
    }

    /// Like [`Self::trigger`], by name and on JSON. A call keeps the chain that it started with.
    ///
    /// # Errors
    /// [`Error::Hook`], from the first handler that fails.
    pub async fn trigger_json(&self, name: &str, input: &Value, mut output: Value) -> Result<Value, Error> {
        for (plugin, handler) in self.handlers(name) {
            let call = AssertUnwindSafe(async { handler.call(input, &mut output).await }).catch_unwind();
            call.await.unwrap_or_else(|payload| Err(panicked(payload))).map_err(|error| {
                Error::Hook(Arc::new(Problem::from_error("hook-failed", error).blaming(&plugin).during(Stage::Run)))
            })?;
        }
        Ok(output)
    }

    /// A hook's handlers in order, each beside its plugin's id, for a host that does not call them as a chain.
    pub fn handlers(&self, name: &str) -> Vec<(Key, Arc<dyn Handler>)> {
        let hooks = self.snapshot().table(Hooks);
        hooks.get(name).into_iter().flatten().map(|link| (link.plugin.clone(), link.handler.clone())).collect()
    }

    /// Whether any plugin has registered this hook.
    pub fn hooked(&self, name: &str) -> bool {
        self.snapshot().table(Hooks).get(name).is_some()
    }
}

#[derive(Clone, Copy, Default)]
struct Hooks;

impl Domain for Hooks {
    const NAME: &'static str = "hook";
    type Entry = im::Vector<Link>;
    type Settings = ();

    fn fresh(_name: &str, _draft: &mut Draft<Self>) -> Self::Entry {
        im::Vector::new()
    }
}

#[derive(Clone, Serialize)]
struct Link {
    plugin: Key,
    #[serde(skip)]
    handler: Arc<dyn Handler>,
}

impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.handler, &other.handler)
    }
}

struct Typed<H, F>(H, F);

impl<H, F, R> Handler for Typed<H, F>
where
    H: Hook + Send + Sync + 'static,
    F: Fn(&H::Input, H::Output) -> R + Send + Sync + 'static,
    R: Future<Output = Result<H::Output, BoxError>> + Send + 'static,
{
    fn call<'a>(&'a self, input: &'a Value, output: &'a mut Value) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async move {
            let edited = self.1(&H::Input::deserialize(input)?, serde_json::from_value(output.take())?);
            *output = serde_json::to_value(edited.await?)?;
            Ok(())
        })
    }
}

/// Stands in for a guard whose plugin is down, so that it never fails open.
struct Down(Arc<OnceLock<Error>>);

impl Handler for Down {
    fn call<'a>(&'a self, _input: &'a Value, _output: &'a mut Value) -> BoxFuture<'a, Result<(), BoxError>> {
        let Problem { plugin, message, .. } = self.0.get().unwrap_or(&Error::Closed).problem();
        let message = format!("the plugin {} guards tool calls and is down: {message}", plugin.unwrap_or_default());
        Box::pin(async { Err(Problem::error("guard-down", message).help("fix or remove that plugin").into()) })
    }
}
