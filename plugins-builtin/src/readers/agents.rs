//! Agents, the default agent and the top-level rules.

use plugfold_core::{
    Context, Draft,
    domains::{Agents, Rule, Rules, Text},
};

use super::{Entries, cite, report};
use crate::{
    Project,
    config::{AgentPatch, Change, Cited, Document, Folder, Found, Layout, retract},
};

#[derive(PartialEq)]
pub(super) struct Input {
    /// Top-level rules that a hook took away.
    old_rules: Vec<Rule>,
    rules: Vec<Cited<Rule>>,
    default: Option<Cited<Text>>,
    entries: Entries<AgentPatch>,
}

pub(crate) fn setup(project: &Project, ctx: &Context) {
    let reader = project.feed(ctx, Agents, |project| read(&project.layout(), |folder| folder.agents.clone()), apply);
    let project = project.clone();
    reader.on_reload(move || {
        read(&project.layout(), |folder| project.memory().read_agents(&folder.path, &mut project.disk()))
    });
}

fn read(layout: &Layout, in_folder: impl FnMut(&Folder) -> Found<AgentPatch>) -> Input {
    Input {
        old_rules: Vec::new(),
        rules: layout.documents().flat_map(|document| document.rules.clone()).collect(),
        default: layout.documents().rev().find_map(|document| document.default_agent.clone()),
        entries: Entries::gather("agent", layout, |it| &it.agents, in_folder, |it| (&it.id, &it.origin)),
    }
}

pub(super) fn between(before: &Document, after: &Document) -> Option<Input> {
    let kept = before.rules.iter().zip(&after.rules).take_while(|(old, new)| old.value == new.value).count();
    let old_rules: Vec<_> = before.rules[kept..].iter().map(|rule| rule.value.clone()).collect();
    let rules = after.rules[kept..].to_vec();
    let default = after.default_agent.clone().filter(|new| before.default_agent.as_ref() != Some(new));
    let mut changes = Change::between(&before.agents, &after.agents, |agent| &agent.id);
    // An agent's own rules must stay after the top-level ones.
    changes.retain(|it| it.before != it.after || !rules.is_empty() && it.after.iter().any(|it| !it.rules.is_empty()));
    let is_empty = old_rules.is_empty() && rules.is_empty() && default.is_none() && changes.is_empty();
    (!is_empty).then(|| Input { old_rules, rules, default, entries: Entries { changes, problems: Vec::new() } })
}

pub(super) fn apply(input: &Input, agents: &mut Draft<Agents>) {
    report(&input.entries.problems, agents);
    if !input.old_rules.is_empty() {
        everywhere(agents, |rules| retract(rules, &input.old_rules));
    }
    for group in input.rules.chunk_by(|a, b| a.origin == b.origin) {
        agents.cite(&group[0].origin);
        everywhere(agents, |rules| rules.extend(group.iter().map(|rule| rule.value.clone())));
    }
    if let Some(Cited { value, origin }) = &input.default {
        agents.cite(origin);
        agents.configure(|settings| settings.default = Some(value.clone()));
    }
    let empty = AgentPatch::default();
    for change in &input.entries.changes {
        let before = change.before.as_deref().unwrap_or(&empty);
        let patch = change.after.as_deref().unwrap_or(before);
        cite(agents, &patch.origin);
        if change.after.is_none() || patch.disabled {
            agents.remove(&patch.id);
        } else if !patch.withheld {
            // An agent that is gone, such as one that was disabled, gets the whole entry back.
            let before = if change.before.is_some() && agents.get(&patch.id).is_some() { before } else { &empty };
            agents.update(&patch.id, |agent| {
                patch.apply(before, agent);
                if patch.rules != before.rules || !input.rules.is_empty() {
                    retract(&mut agent.permissions, &before.rules);
                    agent.permissions.extend(patch.rules.iter().cloned());
                }
            });
        }
    }
    for patch in input.entries.changes.iter().filter_map(|change| change.after.as_ref()).filter(|it| it.withheld) {
        cite(agents, &patch.origin);
        agents.remove(&patch.id);
    }
}

/// Edits the rules of every agent, and those that later agents start with.
fn everywhere(agents: &mut Draft<Agents>, edit: impl Fn(&mut Rules)) {
    agents.configure(|settings| edit(&mut settings.permissions));
    for (id, _) in agents.list() {
        agents.update(&id, |agent| edit(&mut agent.permissions));
    }
}
