//! V1 plugins: functions that return an object of hooks.

mod auth;
mod events;
mod hooks;
mod input;
mod names;
mod provider;

use std::sync::Arc;

pub(crate) use auth::header_pairs;
use indexmap::IndexSet;
pub(crate) use input::{SERVER_URL, answer};
pub(crate) use names::not_in_opencode;
use plugfold_core::{Location, Problem, Stage, hooks::KNOWN};
use plugfold_sandbox::{Deadline, Handle, function_location, to_js};
use rquickjs::{Ctx, Function, Object, Value};

use self::{auth::Auth, hooks::Hook, input::Input, provider::Provider};
use crate::{
    active::{Active, Method, within},
    loader::{Export, method},
    tools,
};

/// What one plugin function returned.
#[derive(Default)]
struct Parts {
    /// Its known keys.
    names: Vec<&'static str>,
    functions: Vec<Hook>,
    tools: Vec<Export>,
    auth: Option<Auth>,
    provider: Option<Provider>,
    problems: Vec<Problem>,
}

/// Calls each of a module's plugin functions and registers what it returns.
///
/// Published plugins export helpers too, and OpenCode calls those as well. So a function that throws fails
/// the plugin only if none of the others gives it any hooks.
pub(crate) async fn set_up(active: &Arc<Active>, factories: &[Export], deadline: &Deadline) -> Result<(), Problem> {
    let input = Input::new(active).await?;
    let (mut names, mut thrown) = (IndexSet::new(), Vec::new());
    for factory in factories {
        let options = &active.script.declaration.options;
        let call = active.sandbox.call(
            deadline,
            |js| {
                let options = options.as_ref().map(|options| to_js(js, options)).transpose()?;
                factory.value.get::<Function>(js)?.call((input.value(js)?, options))
            },
            |js, hooks| Parts::read(js, hooks, factory),
        );
        let parts = match call.await.map_err(|problem| problem.at(factory.location.clone()).during(Stage::Setup)) {
            Ok(parts) => parts,
            Err(problem) if active.can_go_on(&problem) => {
                thrown.push((&factory.name, problem));
                continue;
            }
            Err(fault) => return Err(fault),
        };
        names.extend(parts.names.iter().copied());
        parts.register(active, deadline).await?;
    }
    if names.is_empty() && !thrown.is_empty() {
        let (_, first) = thrown.remove(0);
        return Err(first);
    }
    for (name, problem) in thrown {
        let help = "every export is called as a plugin: if this one is a helper, stop exporting it";
        active.report(within(format!("the export {name:?} threw"), problem).help(help));
    }
    input.finish(active).await?;
    active.ctx.describe("hooks", names.into_iter().collect());
    Ok(())
}

impl Parts {
    fn read<'js>(js: &Ctx<'js>, returned: Value<'js>, factory: &Export) -> rquickjs::Result<Self> {
        let mut parts = Self::default();
        let Some(object) = returned.as_object().filter(|object| !object.is_array() && !object.is_function()) else {
            parts.problems.push(helper(factory, if returned.is_undefined() { "nothing" } else { "no object" }));
            return Ok(parts);
        };
        for &name in KNOWN {
            let value: Value = object.get(name)?;
            if !value.type_of().is_void() && value.as_bool() != Some(false) {
                parts.add(js, object, name, value, factory)?;
            }
        }
        let mut strangers = object.props::<String, Value>().collect::<Result<Vec<_>, _>>()?;
        strangers.retain(|(name, _)| !KNOWN.contains(&name.as_str()));
        if parts.names.is_empty() && !strangers.is_empty() && !strangers.iter().any(|(_, value)| value.is_object()) {
            parts.problems.push(helper(factory, "no hooks"));
            return Ok(parts);
        }
        // Plain data, such as a `name`, does no harm and was never meant to be called.
        for (name, value) in strangers.iter().filter(|(_, value)| value.is_object()) {
            let location = function_location(value).or_else(|| factory.location.clone());
            parts.problems.push(names::unknown(name).at(location));
        }
        Ok(parts)
    }

    fn add<'js>(
        &mut self,
        js: &Ctx<'js>,
        hooks: &Object<'js>,
        name: &'static str,
        value: Value<'js>,
        factory: &Export,
    ) -> rquickjs::Result<()> {
        let invalid = |cause: &dyn std::fmt::Display| {
            Problem::error("hook-invalid", format!("the {name:?} hook is left out: {cause}"))
                .at(factory.location.clone())
        };
        let read = match (name, value.as_object()) {
            ("tool", Some(map)) if !map.is_function() && !map.is_array() => read_tools(map).map(|all| self.tools = all),
            ("auth", Some(auth)) => Auth::read(auth).map(|auth| self.auth = Some(auth)),
            ("provider", Some(provider)) => Provider::read(provider).map(|provider| self.provider = provider),
            ("tool" | "auth" | "provider", _) => {
                self.problems.push(invalid(&"it must be a plain object"));
                return Ok(());
            }
            _ => match Method::of(hooks, name)? {
                Some(method) => Hook::new(js, name, method, &mut self.problems).map(|hook| self.functions.push(hook)),
                None => {
                    self.problems.push(invalid(&"it must be a function"));
                    return Ok(());
                }
            },
        };
        match read {
            Ok(()) => self.names.push(name),
            Err(error) => self.problems.push(invalid(&plugfold_sandbox::problem(js, error).message)),
        }
        Ok(())
    }

    async fn register(self, active: &Arc<Active>, deadline: &Deadline) -> Result<(), Problem> {
        self.problems.into_iter().for_each(|problem| active.report(problem));
        // First, so that `dispose` runs even if what follows fails.
        let find = |name| self.functions.iter().find(|hook| hook.name == name).cloned();
        events::register(active, find("event"), find("dispose"));
        for hook in self.functions {
            match hook.name {
                "event" | "dispose" => {}
                "config" => hook.configure(active, deadline).await?,
                _ => hook.register(active),
            }
        }
        tools::register(active, &self.tools, deadline).await?;
        if let Some(auth) = self.auth {
            auth.register(active);
        }
        if let Some(provider) = self.provider {
            provider.register(active).await;
        }
        Ok(())
    }
}

fn read_tools(map: &Object<'_>) -> rquickjs::Result<Vec<Export>> {
    let read = |entry: rquickjs::Result<(String, Value<'_>)>| {
        let (name, value) = entry?;
        let execute = value.as_object().map(|object| method(object, "execute")).transpose()?.flatten();
        let location: Option<Location> = execute.as_ref().and_then(|it| function_location(it));
        Ok(Export { name, location, value: Handle::new(&value.ctx().clone(), value) })
    };
    map.props::<String, Value>().map(read).collect()
}

fn helper(factory: &Export, result: &str) -> Problem {
    let message = format!("the export {:?} was called as a plugin and returned {result}", factory.name);
    let help =
        "return an object of hooks, even an empty one, or stop exporting it: OpenCode breaks if it returns nothing";
    Problem::warning("helper-export", message).at(factory.location.clone()).help(help)
}
