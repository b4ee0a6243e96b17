//! What a V1 `config` hook changed, applied at its plugin's place.

use std::collections::HashSet;

use plugfold_core::{
    Context, Location, Origin, Problem,
    domains::{Agents, Catalog, Commands, Config, Integrations, Json, References, Skills, same_json},
};
use serde_json::{Map, Value};

use super::{agents, commands, merged, providers, references, skills};
use crate::{
    Dirs,
    config::{Document, RULE_KEYS},
    files::{NOT_IN_OPENCODE, Tree},
};

pub(crate) fn apply(ctx: &Context, dirs: &Dirs, before: &Value, after: &Value, at: &Location) {
    let keys = |config: &Value| config.as_object().into_iter().flat_map(Map::keys).cloned().collect::<Vec<_>>();
    let all: indexmap::IndexSet<_> = keys(before).into_iter().chain(keys(after)).collect();
    let is_changed =
        |key: &String| before.get(key).is_some() != after.get(key).is_some() || !same_json(&before[key], &after[key]);
    let side = |config: &Value, key: &str| config.get(key).cloned().map(Json::from);
    let keys: Vec<_> =
        all.into_iter().filter(is_changed).map(|key| (key.clone(), side(before, &key), side(after, &key))).collect();
    if keys.is_empty() {
        return;
    }
    ctx.derive(Config, merged::Edit { origin: Origin::new(at.clone()), keys }, merged::apply);

    let (mut known, mut problems) = (Vec::new(), Vec::new());
    let [before, after] = narrowed(before, after).map(|config| Tree::at(at, config));
    let before = Document::read_edited(before, dirs, None, &mut known);
    let after = Document::read_edited(after, dirs, Some(&before), &mut problems);
    let known: HashSet<_> = known.into_iter().collect();
    // Plugins keep keys of their own in the config, and how OpenCode reads files does not concern them.
    problems.retain(|problem| {
        !known.contains(problem) && !["unknown-key", NOT_IN_OPENCODE].contains(&problem.code.as_str())
    });
    for problem in problems {
        let message = format!("its config hook wrote {}", problem.message);
        ctx.report(Problem { message, ..problem }.blaming(ctx.id()));
    }

    agents::between(&before, &after).map(|input| ctx.derive(Agents, input, agents::apply));
    commands::between(&before, &after).map(|input| ctx.derive(Commands, input, commands::apply));
    references::between(&before, &after).map(|input| ctx.derive(References, input, references::apply));
    skills::between(&before, &after).map(|input| ctx.derive(Skills, input, skills::apply));
    if let Some(input) = providers::between(&before, &after) {
        ctx.derive(Integrations, input.clone(), providers::apply_integrations);
        ctx.derive(Catalog, input, providers::apply);
    }
}

/// Both configs without what cannot bear on their difference, so that a hook costs what it changed.
fn narrowed(before: &Value, after: &Value) -> [Value; 2] {
    // An agent's own rules are applied again after top-level ones.
    let keeps_agents = RULE_KEYS.iter().any(|key| !same_json(&before[key], &after[key]));
    let families: [&[&str]; 3] = [&["command", "commands"], &["provider", "providers"], &["agent", "agents", "mode"]];
    let narrow = |key: &String, value: &Value| {
        let family = families[..if keeps_agents { 2 } else { 3 }].iter().find(|family| family.contains(&&**key));
        let (Some(family), Some(entries)) = (family, value.as_object()) else { return value.clone() };
        let differs = |id: &str| family.iter().any(|key| !same_json(&before[key][id], &after[key][id]));
        entries.iter().filter(|(id, _)| differs(id)).map(|(id, entry)| (id.clone(), entry.clone())).collect()
    };
    [before, after].map(|config| {
        let set = config.as_object().into_iter().flatten().filter(|(key, value)| *key != "plugin" && !value.is_null());
        set.map(|(key, value)| (key.clone(), narrow(key, value))).collect()
    })
}
