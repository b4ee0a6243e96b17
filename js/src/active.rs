//! What the adapters keep of a script that has been set up, and how they call into it.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;
use plugfold_core::{BoxError, Context, Location, Problem, Stage};
use plugfold_sandbox::{Deadline, Handle, Sandbox, Serde, executor};
use rquickjs::{
    Ctx, Function, Object, Value,
    function::{Rest, This},
};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use crate::loader::{Script, has_ended, method};

/// One run of a script. Whoever holds it keeps the sandbox alive, so a call outlives a reload.
pub(crate) struct Active {
    pub ctx: Context,
    pub sandbox: Sandbox,
    pub script: Arc<Script>,
    /// The calls under way, which `dispose` waits for.
    pub calls: TaskTracker,
    reported: Mutex<HashSet<String>>,
    closed: CancellationToken,
}

/// A function of a script, with the object that it is a property of.
#[derive(Clone)]
pub(crate) struct Method {
    function: Handle,
    this: Handle,
}

impl Active {
    pub fn new(ctx: Context, sandbox: Sandbox, script: Arc<Script>) -> Arc<Self> {
        let calls = TaskTracker::new();
        calls.close();
        let closed = CancellationToken::new();
        let guard = closed.clone().drop_guard();
        ctx.on_close(async move {
            drop(guard);
            Ok(())
        });
        Arc::new(Self { ctx, sandbox, script, calls, reported: Mutex::default(), closed })
    }

    /// If the sandbox has ended, waits for the restart, so that the caller's next call finds the plugin as it
    /// will stay.
    pub async fn await_restart(&self) {
        let restart = async {
            self.closed.cancelled().await;
            // An id that has been removed would be waited for until someone added it.
            let engine = self.ctx.engine();
            if engine.statuses().iter().any(|status| *status.id == *self.ctx.id()) {
                let _ = engine.wait(self.ctx.id()).await;
            }
        };
        if has_ended(&self.sandbox) {
            let _ = tokio::time::timeout(self.ctx.limits().cleanup, restart).await;
        }
    }

    /// Reports a problem, once however often it happens.
    pub fn report(&self, problem: Problem) {
        const MOST: usize = 100;
        let mut reported = self.reported.lock();
        if reported.len() < MOST && reported.insert(problem.message.clone()) {
            drop(reported);
            self.ctx.report(Problem { plugin: Some(self.ctx.id().to_owned()), ..problem.at(self.location()) });
        }
    }

    /// Whether a setup can continue after this: the script only threw, and has not run out of time or faulted.
    pub fn can_go_on(&self, problem: &Problem) -> bool {
        problem.code != "timeout" && !has_ended(&self.sandbox)
    }

    /// The script's entry.
    pub fn location(&self) -> Location {
        Location::file(&self.script.file)
    }

    /// The time allowed for a hook.
    pub fn hook_deadline(&self, what: impl Into<std::borrow::Cow<'static, str>>) -> Deadline {
        Deadline::new(what, self.ctx.limits().hook)
    }

    /// Calls a method with JSON arguments, and reads what it gives.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &Method,
        args: &[Json],
        deadline: &Deadline,
    ) -> Result<T, Problem> {
        let _running = self.calls.token();
        let call = self.sandbox.call(deadline, |js| method.apply(js, args), |_, value| Ok(value.get::<Serde<T>>()?.0));
        call.await.map_err(|problem| problem.during(Stage::Run))
    }
}

impl Method {
    /// The property `name`, if it is a function.
    pub fn of(object: &Object<'_>, name: &str) -> rquickjs::Result<Option<Self>> {
        let js = object.ctx();
        Ok(method(object, name)?
            .map(|it| Self { function: Handle::new(js, it), this: Handle::new(js, object.clone()) }))
    }

    pub fn function<'js>(&self, js: &Ctx<'js>) -> rquickjs::Result<Function<'js>> {
        self.function.get(js)
    }

    pub fn call<'js>(&self, js: &Ctx<'js>, args: Vec<Value<'js>>) -> rquickjs::Result<Value<'js>> {
        self.function(js)?.call((This(&self.this), Rest(args)))
    }

    pub fn apply<'js>(&self, js: &Ctx<'js>, args: &[Json]) -> rquickjs::Result<Value<'js>> {
        self.call(js, args.iter().map(|arg| plugfold_sandbox::to_js(js, arg)).collect::<Result<_, _>>()?)
    }
}

/// Says what was being done when `problem` arose.
pub(crate) fn within(doing: impl std::fmt::Display, problem: Problem) -> Problem {
    Problem { message: format!("{doing}: {}", problem.message), ..problem }
}

/// Runs work on the executor, whose stacks are large enough for JavaScript, from whichever runtime awaits it.
pub(crate) async fn on_executor<T: Send + 'static>(
    work: impl Future<Output = Result<T, BoxError>> + Send + 'static,
) -> Result<T, BoxError> {
    AbortOnDropHandle::new(executor().spawn(work)).await?
}
