//! Tools written in JavaScript, whether a tool file exports them or a V1 plugin returns them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use plugfold_core::{
    BoxError, Draft, Location, Origin, Problem, Stage,
    domains::{Ask, Callback, Progress, Tool, ToolContext, ToolOutput, Tools},
};
use plugfold_sandbox::{Deadline, Serde, Thrown, executor, promise, require, state, to_js};
use rquickjs::{Ctx, Function, IntoJs, Object, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio_util::task::TaskTracker;

use crate::{
    active::{Active, Method, within},
    loader::{Export, Library},
    v1::not_in_opencode,
};

/// How long a tool may go on after its `abort` signal has fired.
const GRACE: Duration = Duration::from_secs(2);

/// Adds tools to the domain. One whose definition is unusable is reported and left out.
pub(crate) async fn register(active: &Arc<Active>, definitions: &[Export], deadline: &Deadline) -> Result<(), Problem> {
    let mut tools = Vec::with_capacity(definitions.len());
    for definition in definitions {
        let location = definition.location.clone().unwrap_or_else(|| active.location());
        let prepared = active.sandbox.call(deadline, |js| prepare(js, active, definition), read);
        match prepared.await {
            Ok((facts, run, abort, calls)) => {
                let id = &definition.name;
                if let Some(caveat) = facts.caveat {
                    active.report(not_in_opencode(format!("the tool {id:?}: {caveat}")).at(location.clone()));
                }
                let runner =
                    Runner { active: active.clone(), id: id.clone(), location: location.clone(), run, abort, calls };
                let runner = Arc::new(runner);
                let execute = Callback::new(move |(args, context)| runner.clone().execute(args, context));
                let (description, parameters) = (facts.description.into(), facts.parameters.into());
                let tool = Arc::new(Tool { id: id.as_str().into(), description, parameters, execute });
                tools.push((tool, location));
            }
            Err(problem) if active.can_go_on(&problem) => {
                let problem = Problem { code: "tool-invalid".into(), location: Some(location), ..problem };
                active.report(
                    within(format!("the tool {:?} is left out", definition.name), problem).during(Stage::Setup),
                );
            }
            Err(fault) => return Err(fault),
        }
    }
    if !tools.is_empty() {
        active.ctx.derive(Tools, tools, |tools, draft: &mut Draft<Tools>| {
            for (tool, location) in tools {
                draft.cite(&Origin::new(location.clone()));
                draft.add(tool.clone());
            }
        });
    }
    Ok(())
}

/// Whether a tool file's export is meant as a tool.
pub(crate) fn is_definition(value: &Value<'_>) -> rquickjs::Result<bool> {
    let Some(object) = value.as_object() else { return Ok(false) };
    Ok(object.contains_key("description")? && object.contains_key("args")? && object.contains_key("execute")?)
}

#[derive(Deserialize)]
struct Facts {
    description: String,
    parameters: Json,
    caveat: Option<String>,
}

#[derive(Deserialize)]
struct Outcome {
    /// Whether OpenCode would have taken the result as it was.
    portable: bool,
    result: ToolOutput,
}

/// The tool calls under way in one sandbox.
#[derive(Default)]
struct Calls {
    running: TaskTracker,
    count: AtomicU32,
}

fn prepare<'js>(js: &Ctx<'js>, active: &Active, definition: &Export) -> rquickjs::Result<Value<'js>> {
    let (packages, file) = (active.script.loader.packages.clone(), active.script.file.clone());
    let load_zod = Function::new(js.clone(), move |js: Ctx<'js>| packages.load(&js, Library::Zod, &file))?;
    let glue: Object = require(js, "plugfold:tools")?.get()?;
    glue.get::<_, Function>("prepare")?.call((&definition.value, load_zod))
}

fn read<'js>(js: &Ctx<'js>, prepared: Value<'js>) -> rquickjs::Result<(Facts, Method, Method, Arc<Calls>)> {
    let prepared: Object = prepared.get()?;
    let method = |name| Method::of(&prepared, name).map(|method| method.expect("the glue has this method"));
    Ok((prepared.get::<_, Serde<Facts>>("facts")?.0, method("run")?, method("abort")?, state(js)))
}

struct Runner {
    active: Arc<Active>,
    id: String,
    location: Location,
    run: Method,
    abort: Method,
    calls: Arc<Calls>,
}

impl Runner {
    /// The call and its watchman have a task each: the first goes on if the caller is dropped, and the second
    /// runs while the tool computes.
    async fn execute(self: Arc<Self>, args: Json, context: ToolContext) -> Result<ToolOutput, BoxError> {
        if context.abort.is_cancelled() {
            return Err(Problem::error("cancelled", "the call was cancelled before it began").into());
        }
        let (number, deadline) = (self.calls.count.fetch_add(1, Relaxed), Deadline::new("the tool", None));
        let cancel = context.abort.child_token();
        let call = executor().spawn(self.clone().call(number, args, context, deadline.clone()));
        let on_drop = cancel.clone().drop_guard();
        let watchman = executor().spawn(async move {
            cancel.cancelled().await;
            deadline.cancel(GRACE);
            let _ = self.active.sandbox.enter(|js| self.abort.apply(js, &[number.into()]).map(drop)).await;
        });
        let result = call.await;
        watchman.abort();
        on_drop.disarm();
        Ok(result??)
    }

    async fn call(
        self: Arc<Self>,
        number: u32,
        args: Json,
        context: ToolContext,
        deadline: Deadline,
    ) -> Result<ToolOutput, Problem> {
        let running = (self.calls.running.token(), self.active.calls.token());
        let call = self.active.sandbox.call(
            &deadline,
            |js| {
                let (facts, caller) = (facts(js, &context)?, caller(js, &context)?);
                self.run.call(js, vec![number.into_js(js)?, to_js(js, &args)?, facts, caller])
            },
            |_, outcome| Ok(outcome.get::<Serde<Outcome>>()?.0),
        );
        let outcome = call.await;
        drop(running);
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(problem) => {
                if problem.code == "timeout" && self.active.script.group.only_tools {
                    self.stop().await;
                }
                self.active.await_restart().await;
                return Err(problem.during(Stage::Run));
            }
        };
        if !outcome.portable {
            let message = format!("the result of the tool {:?} would be an error in OpenCode", self.id);
            let help = "make `execute` async, and return a string or { output: string }";
            self.active.report(not_in_opencode(message).at(self.location.clone()).help(help));
        }
        Ok(outcome.result)
    }

    /// Ends whatever a tool has started by ending its sandbox, once no other call is using that.
    async fn stop(&self) {
        let (sandbox, running) = (self.active.sandbox.clone(), self.calls.running.clone());
        if running.is_empty() {
            sandbox.close();
            sandbox.faulted().await;
            return;
        }
        running.close();
        executor().spawn(async move {
            running.wait().await;
            sandbox.close();
        });
    }
}

fn facts<'js>(js: &Ctx<'js>, context: &ToolContext) -> rquickjs::Result<Value<'js>> {
    let facts = json!({
        "sessionID": context.session_id,
        "messageID": context.message_id,
        "callID": context.call_id,
        "agent": context.agent,
        "directory": context.directory.to_string_lossy(),
        "worktree": context.worktree.to_string_lossy(),
    });
    to_js(js, &facts)
}

fn caller<'js>(js: &Ctx<'js>, context: &ToolContext) -> rquickjs::Result<Value<'js>> {
    let (ask, metadata, abort) = (context.ask.clone(), context.metadata.clone(), context.abort.clone());
    let ask = move |js: Ctx<'js>, Serde(request): Serde<Ask>| {
        let answer = abort.clone().run_until_cancelled_owned(ask.call(request));
        promise(&js, async {
            answer.await.unwrap_or_else(|| Err("the call was cancelled".into())).map_err(Thrown::new)
        })
    };
    let metadata = move |Serde(progress): Serde<Progress>| {
        // Polled here first, so that the caller hears of it before the result of a tool that ends at once.
        let mut told = metadata.call(progress);
        if futures_util::FutureExt::now_or_never(&mut told).is_none() {
            executor().spawn(told);
        }
    };
    let caller = Object::new(js.clone())?;
    caller.set("ask", Function::new(js.clone(), ask)?)?;
    caller.set("metadata", Function::new(js.clone(), metadata)?)?;
    Ok(caller.into_value())
}
