//! The functions of a hooks object: those that a host triggers, and `config`.

use std::sync::{Arc, LazyLock, OnceLock};

use futures_util::future::BoxFuture;
use plugfold_core::{BoxError, Handler, Location, Problem, Stage};
use plugfold_sandbox::{Deadline, Handle, from_js, function_location, to_js};
use regex_lite::Regex;
use rquickjs::{Coerced, Ctx, Object, Value};
use serde_json::Value as Json;

use super::not_in_opencode;
use crate::active::{Active, Method, within};

/// One function of a hooks object.
#[derive(Clone)]
pub(super) struct Hook {
    pub name: &'static str,
    pub method: Method,
    pub location: Option<Location>,
}

impl Hook {
    /// Adds to `problems` what about it would not work in OpenCode.
    pub fn new(
        js: &Ctx<'_>,
        name: &'static str,
        method: Method,
        problems: &mut Vec<Problem>,
    ) -> rquickjs::Result<Self> {
        let function = method.function(js)?;
        let hook = Self { name, location: function_location(&function), method };
        if name == "permission.ask" {
            let problem =
                not_in_opencode("OpenCode 1.x never calls the \"permission.ask\" hook, although plugfold does");
            problems.push(
                problem.at(hook.location.clone()).help("to refuse a call in both, throw in \"tool.execute.before\""),
            );
        }
        if let Some(field) = hook.fixed_field()
            && assigns(&function.into_value().get::<Coerced<String>>()?.0, field)
        {
            problems.push(hook.replaced(field));
        }
        Ok(hook)
    }

    pub fn register(self, active: &Arc<Active>) {
        active.ctx.hook_json(self.name, Triggered { active: active.clone(), hook: self });
    }

    /// Runs the `config` hook on the config so far, and applies its edits, those made before a throw too.
    pub async fn configure(&self, active: &Active, deadline: &Deadline) -> Result<(), Problem> {
        let (before, config) = (active.script.config.so_far(&active.ctx), OnceLock::new());
        let call = active.sandbox.call(
            deadline,
            |js| self.method.call(js, vec![keep(&config, to_js(js, &before)?)]),
            |_, _| Ok(()),
        );
        let failed =
            |problem| within("the \"config\" hook failed", problem).at(self.location.clone()).during(Stage::Setup);
        match call.await {
            Err(problem) if !active.can_go_on(&problem) => return Err(failed(problem)),
            outcome => outcome.unwrap_or_else(|problem| active.report(failed(problem))),
        }
        let Some(config) = config.get() else { return Ok(()) };
        let origin = self.location.clone().unwrap_or_else(|| active.location());
        match active.sandbox.enter(|js| from_js(&config.get(js)?)).await {
            Ok(after) => active.script.config.edit(&active.ctx, &before, &after, origin),
            Err(problem) => active.report(failed(problem)),
        }
        Ok(())
    }

    /// The field of its output whose replacement OpenCode does not notice.
    fn fixed_field(&self) -> Option<&'static str> {
        match self.name {
            "tool.execute.before" => Some("args"),
            "chat.message" | "command.execute.before" => Some("parts"),
            _ => None,
        }
    }

    fn replaced(&self, field: &str) -> Problem {
        let message = format!("the {:?} hook assigns a new value to output.{field}, which OpenCode ignores", self.name);
        not_in_opencode(message).at(self.location.clone()).help(format!("edit output.{field} in place"))
    }
}

/// Whether a function's own text assigns to a field of its second parameter. It lets `check` warn before any call.
fn assigns(source: &str, field: &str) -> bool {
    static SECOND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[^(]*\(\s*(?:[\w$]+|\{[^{}]*\})\s*,\s*([\w$]+)\s*\)").expect("the pattern is valid")
    });
    let assignment = format!(".{field} = ");
    source.contains(&assignment)
        && SECOND.captures(source).is_some_and(|found| {
            source.contains(&format!(" {}{assignment}", &found[1]))
                || source.contains(&format!("\t{}{assignment}", &found[1]))
        })
}

struct Triggered {
    active: Arc<Active>,
    hook: Hook,
}

impl Handler for Triggered {
    fn call<'a>(&'a self, input: &'a Json, output: &'a mut Json) -> BoxFuture<'a, Result<(), BoxError>> {
        let Self { active, hook } = self;
        Box::pin(async move {
            let (_running, deadline) = (active.calls.token(), active.hook_deadline(hook.name));
            let (edited, original) = (OnceLock::new(), OnceLock::new());
            let call = active.sandbox.call(
                &deadline,
                |js| {
                    let output = keep(&edited, to_js(js, output)?);
                    if let Some((field, output)) = hook.fixed_field().zip(output.as_object()) {
                        keep(&original, output.get(field)?);
                    }
                    hook.method.call(js, vec![to_js(js, input)?, output])
                },
                |js, returned| {
                    let output: Value = edited.get().expect("the call has started").get(js)?;
                    if let Some(output) = output.as_object() {
                        self.advise(output, original.get(), &returned)?;
                    }
                    from_js(&output)
                },
            );
            match call.await {
                Ok(edited) => *output = edited,
                Err(problem) => {
                    active.await_restart().await;
                    return Err(Problem { plugin: None, ..problem.at(hook.location.clone()) }.into());
                }
            }
            Ok(())
        })
    }
}

impl Triggered {
    /// Reports the two common ways in which a hook's edit is lost.
    fn advise<'js>(
        &self,
        output: &Object<'js>,
        original: Option<&Handle>,
        returned: &Value<'js>,
    ) -> rquickjs::Result<()> {
        let Self { active, hook } = self;
        if let Some((field, original)) = hook.fixed_field().zip(original)
            && original.get::<Value>(output.ctx())? != output.get::<_, Value>(field)?
        {
            active.report(hook.replaced(field));
        }
        if let Some(returned) = returned.as_object().filter(|returned| *returned != output)
            && returned.keys::<String>().flatten().any(|key| output.contains_key(key).unwrap_or(false))
        {
            let problem = Problem::warning("hook-returns", format!("what the {:?} hook returns is ignored", hook.name));
            active.report(problem.at(hook.location.clone()).help("edit its second argument instead"));
        }
        Ok(())
    }
}

/// Holds a value from the start of a call to its end.
fn keep<'js>(slot: &OnceLock<Handle>, value: Value<'js>) -> Value<'js> {
    slot.get_or_init(|| Handle::new(value.ctx(), value.clone()));
    value
}
