//! Permission rules, and how they decide.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::Text;

/// Rules in rising precedence. Persistent, because many plugins may each append to one list.
pub type Rules = im::Vector<Rule>;

/// What happens when an action touches a resource. Both are [`wildcard`] patterns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    /// The action, such as `edit` or a tool's id.
    pub action: Text,
    /// What it touches, such as a path or a command line.
    pub resource: Text,
    /// The decision.
    pub effect: Effect,
}

/// A decision. The order is by strictness, so the maximum of several is their joint decision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Go ahead.
    Allow,
    /// Ask the user.
    #[default]
    Ask,
    /// Refuse.
    Deny,
}

impl Rule {
    /// Makes a rule.
    pub fn new(action: impl Into<Text>, resource: impl Into<Text>, effect: Effect) -> Self {
        Self { action: action.into(), resource: resource.into(), effect }
    }

    /// The effect of the last rule that matches, if any does.
    pub fn evaluate<'a>(rules: impl IntoIterator<Item = &'a Self>, action: &str, resource: &str) -> Option<Effect> {
        let matching = |rule: &&Self| wildcard(&rule.action, action) && wildcard(&rule.resource, resource);
        rules.into_iter().filter(matching).last().map(|rule| rule.effect)
    }

    /// Whether the rules switch a tool off: the last one for its action denies every resource.
    /// The tools `write` and `apply_patch` go by the action `edit`.
    pub fn hides_tool<'a>(rules: impl IntoIterator<Item = &'a Self>, id: &str) -> bool {
        let action = if matches!(id, "write" | "apply_patch") { "edit" } else { id };
        let last = rules.into_iter().filter(|rule| wildcard(&rule.action, action)).last();
        last.is_some_and(|rule| rule.effect == Effect::Deny && &*rule.resource == "*")
    }
}

/// Whether all of `text` matches `pattern`, in which `*` is any run of characters and `?` is one.
/// A final ` *` may also match nothing, so that `git push *` covers a bare `git push`.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let whole = |pattern: &str| match pattern {
        "*" => true,
        _ if pattern.contains(['*', '?']) => WildMatch::new(pattern).matches(text),
        _ => pattern == text,
    };
    whole(pattern) || pattern.strip_suffix(" *").is_some_and(whole)
}
