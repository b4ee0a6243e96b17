//! Permission rules in their three spellings: `tools`, `permission` and `permissions`.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use plugfold_core::{
    Problem,
    domains::{Effect, Rule, Rules},
};

use crate::{
    Dirs,
    files::{Node, closest},
};

/// The keys that hold rules, in the order in which they apply.
pub(crate) const KEYS: [&str; 3] = ["tools", "permission", "permissions"];

/// An agent's rules. Its `permission` overwrites its `tools` action by action, in place.
pub(super) fn of_agent(agent: &Node, dirs: &Dirs) -> Result<Vec<Rule>, Problem> {
    let (mut by_action, mut listed) = (IndexMap::new(), Vec::new());
    for key in KEYS {
        let Some(node) = agent.get(key).filter(|node| node.forgiven.is_none() || !node.value.is_null()) else {
            continue;
        };
        for part in parts(key, &node)? {
            let rules = read(key, &part, dirs)?;
            match rules.first() {
                Some(first) if key != "permissions" => drop(by_action.insert(first.action.clone(), rules)),
                _ => listed.extend(rules),
            }
        }
    }
    Ok(by_action.into_values().flatten().chain(listed).collect())
}

/// Warns of rules for what looks like a slip for one of OpenCode's actions, since they would guard nothing. Any tool's
/// id is an action, so a short name counts only if it has the same letters: `bsah` does, and `lint` does not.
pub(super) fn misspelt_actions(owner: &Node) -> Vec<Problem> {
    const ACTIONS: [&str; 13] = [
        "read",
        "edit",
        "write",
        "glob",
        "grep",
        "bash",
        "task",
        "skill",
        "question",
        "todowrite",
        "webfetch",
        "doom_loop",
        "external_directory",
    ];
    let letters = |word: &str| word.to_lowercase().chars().collect::<BTreeSet<_>>();
    let slip = |node: Node| {
        let meant = closest(node.key(), ACTIONS).filter(|meant| *meant != node.key())?;
        (meant.len() > 8 || meant.len() >= node.key().len() && letters(meant) == letters(node.key())).then(|| {
            let message = format!("OpenCode has no action `{}`, so this rule may apply to nothing", node.key());
            Problem::warning("unknown-key", message).at(node.location()).help(format!("did you mean `{meant}`?"))
        })
    };
    let maps = ["tools", "permission"].into_iter().filter_map(|key| owner.get(key)?.entries().ok());
    maps.flatten().filter_map(slip).collect()
}

/// The pieces of the value of one of [`KEYS`], each about one action.
pub(super) fn parts<'a>(key: &str, node: &Node<'a>) -> Result<Vec<Node<'a>>, Problem> {
    match key {
        "permissions" => node.items().map_err(|problem| problem.help("a map of actions belongs under `permission`")),
        "permission" if node.value.is_string() => Ok(vec![node.clone()]),
        "permission" => node.entries().map_err(|problem| problem.help("a list of rules belongs under `permissions`")),
        _ => node.entries().map_err(|problem| problem.help("map each tool to true or false, as in `bash: false`")),
    }
}

/// The rules of one of the [`parts`].
pub(super) fn read(key: &str, part: &Node, dirs: &Dirs) -> Result<Vec<Rule>, Problem> {
    let action = action(key, part);
    let rule = |resource: &str, effect| Rule::new(action, expand_home(action, resource, dirs), effect);
    Ok(match key {
        "tools" => vec![rule("*", if part.parse()? { Effect::Allow } else { Effect::Deny })],
        "permissions" => part.parse().map(|it: Rule| vec![rule(&it.resource, it.effect)])?,
        _ if part.value.is_object() => {
            part.entries()?.iter().map(|entry| Ok(rule(entry.key(), effect(entry)?))).collect::<Result<_, Problem>>()?
        }
        _ => vec![rule("*", effect(part)?)],
    })
}

/// What stands in for a top-level part that cannot be read. Leaving it out could allow what it meant to deny.
pub(super) fn denial(key: &str, part: &Node) -> Rule {
    Rule::new(action(key, part), "*", Effect::Deny)
}

/// Takes the last copy of each of `old` out of `rules`.
pub(crate) fn retract(rules: &mut Rules, old: &[Rule]) {
    for rule in old {
        if let Some(index) = rules.iter().rposition(|listed| listed == rule) {
            rules.remove(index);
        }
    }
}

fn action<'a>(key: &str, part: &'a Node) -> &'a str {
    let is_whole = part.path.iter().rev().nth(1).is_none_or(|parent| parent != key);
    match (key, part.key()) {
        _ if is_whole => "*",
        ("permissions", _) => part.value["action"].as_str().unwrap_or("*"),
        ("tools", "write" | "patch") => "edit",
        (_, action) => action,
    }
}

fn effect(node: &Node) -> Result<Effect, Problem> {
    if node.value.is_string() { node.parse() } else { Err(node.expected("`allow`, `ask` or `deny`")) }
}

fn expand_home(action: &str, resource: &str, dirs: &Dirs) -> String {
    let rest = ["~", "$HOME"].iter().find_map(|home| resource.strip_prefix(home));
    match rest.filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) if matches!(action, "read" | "edit" | "external_directory") => {
            format!("{}{rest}", dirs.home.display())
        }
        _ => resource.to_owned(),
    }
}
