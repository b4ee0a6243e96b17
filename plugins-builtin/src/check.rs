//! What is wrong only in view of the whole result.

use std::collections::{HashMap, HashSet};

use plugfold_core::{
    Domain, Location, PluginV2, Problem, Write,
    domains::{Agents, Catalog, Commands, Mode, ModelRef, Tools},
};

use crate::files::closest;

/// Warnings about the published state: commands and a default that name a missing agent, models that lack a provider,
/// and tools that one file takes from another. They are not among [`PluginV2::problems`], since any plugin can cause
/// or cure them.
pub async fn check(engine: &PluginV2) -> Vec<Problem> {
    let (snapshot, mut problems) = (engine.snapshot(), Vec::new());
    let agents = snapshot.table(Agents);
    let mut helps = HashMap::new();
    let mut missing = |who: String, id: &str| {
        let short = id.rsplit_once(':').map(|(_, short)| short).filter(|short| agents.get(short).is_some());
        let help = helps.entry(id.to_owned()).or_insert_with(|| {
            match short.or_else(|| closest(id, agents.iter().map(|(id, _)| id))) {
                Some(agent) => format!("did you mean `{agent}`?"),
                None => format!("add agents/{id}.md to a config folder, or name another agent"),
            }
        });
        Problem::warning("agent-missing", format!("{who} names the agent `{id}`, which does not exist")).help(help)
    };
    for command in snapshot.commands() {
        if let Some(agent) = command.agent.filter(|agent| agents.get(agent).is_none()) {
            let at = setter(&engine.history(Commands::NAME, Some(&command.name)).await, "agent");
            problems.push(missing(format!("the command `{}`", command.name), &agent).at(at));
        }
    }
    if let Some(id) = &agents.settings().default {
        let at = setter(&engine.history(Agents::NAME, None).await, "default");
        match agents.get(id) {
            None => problems.push(missing("`default_agent`".into(), id).at(at)),
            Some(agent) if agent.hidden || agent.mode == Mode::Subagent => {
                let message = format!("`{id}` is hidden or a subagent, so it cannot be the default agent");
                problems.push(Problem::warning("agent-unusable", message).at(at).help("name a visible primary agent"));
            }
            Some(_) => {}
        }
    }
    problems.extend(bare_models(engine).await);
    problems.extend(shadowed_tools(engine).await);
    problems
}

/// The place of the last write that changed a field.
fn setter(writes: &[Write], field: &str) -> Option<Location> {
    let value = |write: &Write| write.value.as_ref().and_then(|entry| entry.get(field)).cloned();
    let last = writes.chunk_by(|a, b| value(a) == value(b)).next_back()?;
    Some(last[0].origin.as_ref()?.locate(&[field]))
}

/// Text with no slash is read as a provider with no model.
async fn bare_models(engine: &PluginV2) -> Vec<Problem> {
    let (snapshot, mut problems) = (engine.snapshot(), Vec::new());
    let agents = snapshot.agents().into_iter().map(|it| (Agents::NAME, Some(it.id), "model", it.model));
    let commands = snapshot.commands().into_iter().map(|it| (Commands::NAME, Some(it.name), "model", it.model));
    let default = (Catalog::NAME, None, "default", snapshot.table(Catalog).settings().default.clone());
    let is_bare = |model: &ModelRef| model.id.is_empty() && !model.provider_id.is_empty();
    for (domain, key, field, model) in agents.chain(commands).chain([default]).collect::<Vec<_>>() {
        let Some(model) = model.filter(is_bare) else { continue };
        let problem =
            Problem::warning("model-incomplete", format!("the model `{}` has no provider", model.provider_id));
        let at = setter(&engine.history(domain, key.as_deref()).await, field);
        problems.push(problem.at(at).help("write it as `provider/model`, as `plugfold list model` shows them"));
    }
    problems
}

async fn shadowed_tools(engine: &PluginV2) -> Vec<Problem> {
    let (tools, statuses, mut problems) = (engine.snapshot().table(Tools), engine.statuses(), Vec::new());
    // A user's tool is meant to replace the host's.
    let users = statuses.into_iter().filter(|status| !["rust", "builtin"].contains(&status.source.kind));
    let users: HashSet<_> = users.map(|status| status.id).collect();
    for (id, _) in tools.iter() {
        let mut writes = engine.history(Tools::NAME, Some(id)).await;
        writes.retain(|write| users.contains(&write.plugin));
        let Some((winner, losers)) = writes.split_last() else { continue };
        let place = |write: &Write| write.origin.as_ref().map(|origin| origin.locate(&[] as &[&str]));
        let by = place(winner).map_or_else(|| winner.plugin.to_string(), |at| at.file.display().to_string());
        for loser in losers.iter().filter(|loser| loser.plugin != winner.plugin) {
            let problem = Problem::warning("shadowed", format!("the tool `{id}` is overridden by {by}"));
            problems.push(problem.at(place(loser)).blaming(&loser.plugin).help("rename or delete one of the two"));
        }
    }
    problems
}
