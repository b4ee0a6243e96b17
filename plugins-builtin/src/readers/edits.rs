//! What a V1 `config` hook changed, applied at its plugin's place.

use plugfold_core::{
    Context, Location, Origin, Problem,
    domains::{Agents, Catalog, Commands, Config, Integrations, Json, References, Skills, same_json},
};
use serde_json::{Map, Value};

use super::{agents, commands, merged, providers, references, skills};
use crate::{
    Dirs,
    config::Document,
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
    let tree = |config: &Value| {
        let set = config.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        Tree::at(at, set.map(|(key, value)| (key.clone(), value.clone())).collect())
    };
    let before = Document::read_edited(tree(before), dirs, None, &mut known);
    let after = Document::read_edited(tree(after), dirs, Some(&before), &mut problems);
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
