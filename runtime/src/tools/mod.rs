//! Describing and calling tools, through their hooks and the agent's rules.

mod permission;
mod truncate;

use std::{sync::Once, time::Duration};

pub(crate) use permission::Permissions;
pub use permission::{Answer, Asker, PermissionRequest};
use plugfold_core::{
    Hook, Snapshot,
    domains::{Agent, Agents, Callback, Config, Progress, Rule, Tool, ToolContext, ToolOutput, Tools},
    hooks::{self, ToolExecuteAfter, ToolExecuteBefore},
};
use serde::Serialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use truncate::Budget;

use crate::{Error, Runtime, id};

/// How long a cancelled tool has to finish before it is stopped.
const GRACE: Duration = Duration::from_secs(2);

/// A tool as a model should see it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolDefinition {
    /// The name to call it by.
    pub id: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

/// One call of a tool. Ids that are left out are made up.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The arguments, as the model sent them.
    pub args: Value,
    /// The agent whose rules apply, if not the default one.
    pub agent: Option<String>,
    /// The session that calls.
    pub session_id: Option<String>,
    /// The message that calls.
    pub message_id: Option<String>,
    /// The model's id for this call.
    pub call_id: Option<String>,
    /// Fires the tool's `abort`, as does dropping the call's future. The tool then has two seconds to finish.
    pub cancel: CancellationToken,
    /// Whom to ask for permission, in place of the runtime's [asker](crate::Builder::asker).
    pub asker: Option<Asker>,
    /// Hears what the tool passes to `context.metadata`.
    pub progress: Option<Callback<Progress, ()>>,
}

impl Call {
    /// A call with these arguments, by the default agent.
    pub fn new(args: Value) -> Self {
        Self { args, ..Self::default() }
    }
}

impl Runtime {
    /// The tools that an agent may use (the default agent, if `None`), after `tool.definition` hooks.
    ///
    /// # Errors
    /// If there is no such agent, or a hook fails.
    pub async fn tools(&self, agent: Option<&str>) -> Result<Vec<ToolDefinition>, Error> {
        self.definitions(&self.snapshot(), agent).await
    }

    pub(crate) async fn definitions(
        &self,
        snapshot: &Snapshot,
        agent: Option<&str>,
    ) -> Result<Vec<ToolDefinition>, Error> {
        let offered = offered(snapshot, &caller(snapshot, agent)?).into_iter();
        let mut tools: Vec<_> = offered
            .map(|Tool { id, description, parameters, .. }| ToolDefinition {
                id: id.to_string(),
                description: description.to_string(),
                parameters: Value::clone(&parameters),
            })
            .collect();
        let engine = self.engine().clone();
        if !engine.hooked(hooks::ToolDefinition::NAME) {
            return Ok(tools);
        }
        self.run(async move {
            for tool in &mut tools {
                let input = hooks::DefinitionInput { tool_id: tool.id.clone(), ..Default::default() };
                let (description, parameters) = (tool.description.clone(), tool.parameters.clone());
                let json_schema = Some(parameters.clone());
                let output = hooks::DefinitionOutput { description, parameters, json_schema, ..Default::default() };
                let output = engine.trigger(hooks::ToolDefinition, &input, output).await?;
                // A hook may edit either copy of the schema. OpenCode heeds only `jsonSchema`, so that one wins.
                tool.parameters =
                    output.json_schema.filter(|schema| *schema != tool.parameters).unwrap_or(output.parameters);
                tool.description = output.description;
            }
            Ok(tools)
        })
        .await?
    }

    /// Calls a tool: `tool.execute.before`, the tool, truncation, then `tool.execute.after`. Calls may overlap.
    ///
    /// # Errors
    /// If the tool is unknown or disabled, if it or a hook fails, or if the call is cancelled.
    pub async fn call_tool(&self, id: &str, call: Call) -> Result<ToolOutput, Error> {
        let snapshot = self.snapshot();
        let agent = caller(&snapshot, call.agent.as_deref())?;
        let Some(tool) = snapshot.table(Tools).get(id).cloned() else {
            return Err(Error::unknown("tool", id, offered(&snapshot, &agent).into_iter().map(|tool| tool.id)));
        };
        if Rule::hides_tool(&agent.permissions, id) {
            return Err(Error::Disabled { tool: id.into(), agent: agent.id.to_string() });
        }
        let budget =
            Budget::from_config(snapshot.table(Config).get("tool_output").map_or(&Value::Null, |limits| limits));

        let mut context = ToolContext {
            session_id: call.session_id.unwrap_or_else(|| self.0.session_id.clone()),
            message_id: call.message_id.unwrap_or_else(|| id::new("msg")),
            call_id: call.call_id.unwrap_or_else(|| id::new("call")),
            agent: agent.id.to_string(),
            directory: self.dirs().directory.clone(),
            worktree: self.worktree().into(),
            abort: call.cancel.child_token(),
            ..ToolContext::default()
        };
        context.ask = self.0.permissions.for_call(agent, &context, call.asker);
        context.metadata = call.progress.unwrap_or(context.metadata);

        // The task outlives a caller that gives up, so that the tool hears `abort` and has time to tidy up.
        let (runtime, abort) = (self.clone(), context.abort.clone());
        let caller_waits = abort.clone().drop_guard();
        let task = plugfold_js::executor().spawn(self.0.calls.track_future(async move {
            let overdue = async {
                abort.cancelled().await;
                tokio::time::sleep(GRACE).await;
            };
            tokio::select! {
                result = runtime.execute(tool, call.args, context, budget) => result,
                () = overdue => Err(Error::Cancelled),
            }
        }));
        let result = task.await;
        caller_waits.disarm();
        result?
    }

    async fn execute(
        &self,
        tool: Tool,
        args: Value,
        context: ToolContext,
        budget: Budget,
    ) -> Result<ToolOutput, Error> {
        let engine = self.engine();
        tracing::debug!(tool = &*tool.id, call = context.call_id, "calling");
        let mut input = json!({ "tool": tool.id, "sessionID": context.session_id, "callID": context.call_id });
        let args = Value::from_iter([("args", if args.is_null() { json!({}) } else { args })]);
        let mut before = engine.trigger_json(ToolExecuteBefore::NAME, &input, args).await?;
        let args = before.get_mut("args").map(Value::take).unwrap_or_default();
        if context.abort.is_cancelled() {
            return Err(Error::Cancelled);
        }
        input["args"] = args.clone();
        let mut result = tool.execute.call((args, context)).await.map_err(Error::Tool)?;
        self.truncate(&mut result, budget).await?;
        if !engine.hooked(ToolExecuteAfter::NAME) {
            return Ok(result);
        }
        let after = engine.trigger_json(ToolExecuteAfter::NAME, &input, json!(result)).await?;
        serde_json::from_value(after)
            .map_err(|error| Error::Tool(format!("a tool.execute.after hook spoilt the result: {error}").into()))
    }

    async fn truncate(&self, result: &mut ToolOutput, budget: Budget) -> Result<(), Error> {
        static SWEEP: Once = Once::new();
        let Some(start) = budget.cut(&result.output) else {
            result.metadata.entry("truncated").or_insert(false.into());
            return Ok(());
        };
        let (folder, whole) = (self.dirs().data.join("tool-output"), std::mem::take(&mut result.output));
        let saved = tokio::task::spawn_blocking(move || {
            SWEEP.call_once(|| truncate::sweep(&folder));
            truncate::save(&folder, &whole).map_err(|error| format!("{}: {error}", folder.display()))
        });
        result.metadata.insert("truncated".into(), true.into());
        result.output = match saved.await? {
            Ok(path) => {
                result.metadata.insert("outputPath".into(), path.to_string_lossy().into());
                format!(
                    "{start}\n\nThe whole output is saved in {}\nSearch that file, or read it in parts.",
                    path.display()
                )
            }
            // The tool has run, and failing the call would invite a second run.
            Err(error) => {
                tracing::warn!("cannot save a tool's whole output in {error}");
                format!("{start}\n\nThe whole output could not be saved in {error}")
            }
        };
        Ok(())
    }
}

/// The agent with that id, or the default one. If there is none at all, the user's top-level rules apply.
pub(crate) fn caller(snapshot: &Snapshot, id: Option<&str>) -> Result<Agent, Error> {
    let agents = snapshot.table(Agents);
    match id {
        Some(id) => agents.get(id).cloned().ok_or_else(|| Error::unknown("agent", id, agents.iter().map(|(id, _)| id))),
        None => Ok(snapshot.default_agent().unwrap_or_else(|| Agent {
            id: "build".into(),
            permissions: agents.settings().permissions.clone(),
            ..Agent::default()
        })),
    }
}

fn offered(snapshot: &Snapshot, agent: &Agent) -> Vec<Tool> {
    snapshot.table(Tools).values().filter(|tool| !Rule::hides_tool(&agent.permissions, &tool.id)).cloned().collect()
}
