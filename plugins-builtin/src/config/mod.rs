//! What the keys of config files and front matter mean, in their V1 and V2 spellings.
//!
//! Each entry becomes a *patch*, which is applied as its difference from an earlier one. For a file that is the
//! empty patch, so every field that is set overwrites. For a `config` hook it is the entry that the hook was
//! given, so only what the hook changed is touched.

mod agent;
mod command;
mod document;
mod layout;
mod merged;
mod passive;
mod plugins;
mod provider;
mod provider_v1;
mod reference;
mod rules;
mod tui;

use std::{collections::HashMap, sync::Arc};

pub(crate) use agent::AgentPatch;
pub(crate) use command::CommandPatch;
pub(crate) use document::{Cited, Document};
pub(crate) use layout::{Folder, Found, Item, Layout, Memory, project_folders};
pub(crate) use merged::Steps;
use plugfold_core::{
    Origin, Problem,
    domains::{ModelRef, Object, Text},
};
pub(crate) use plugins::{Declared, Identity, entry_file, target};
pub(crate) use provider::ProviderPatch;
pub(crate) use provider_v1::Prices;
pub(crate) use rules::{KEYS as RULE_KEYS, retract};
pub use tui::{TuiConfig, tui_config};

/// One entry as it was and as it should be. `after` is `None` if a hook deleted it.
#[derive(PartialEq)]
pub(crate) struct Change<P> {
    pub before: Option<Arc<P>>,
    pub after: Option<Arc<P>>,
}

impl<P> Change<P> {
    pub fn new(patch: &Arc<P>) -> Self {
        Self { before: None, after: Some(patch.clone()) }
    }

    /// Pairs the entries of two documents by key.
    pub fn between(before: &[Arc<P>], after: &[Arc<P>], key: impl Fn(&P) -> &str) -> Vec<Self> {
        // Reversed, so that the first of two with one key is the one that stays.
        let [old, new] =
            [before, after].map(|list| list.iter().rev().map(|it| (key(it), it)).collect::<HashMap<_, _>>());
        let deleted = before.iter().filter(|patch| !new.contains_key(key(patch)));
        let deleted = deleted.map(|patch| Self { before: Some(patch.clone()), after: None });
        let paired =
            |patch: &Arc<P>| Self { before: old.get(key(patch)).copied().cloned(), after: Some(patch.clone()) };
        deleted.chain(after.iter().map(paired)).collect()
    }
}

/// Warns that one file hides another, unless both are routes to the same file.
pub(crate) fn shadowed(kind: &str, name: &str, loser: &Option<Origin>, winner: &Option<Origin>) -> Option<Problem> {
    let [loser, winner] = [loser.as_ref()?, winner.as_ref()?].map(|origin| origin.locate(&[] as &[&str]));
    (loser.file.canonicalize().ok() != winner.file.canonicalize().ok()).then(|| {
        let message = format!("the {kind} `{name}` is overridden by {}", winner.file.display());
        Problem::warning("shadowed", message).at(loser).help("rename or delete one of the two")
    })
}

/// Sets an optional field if the two patches differ in it.
fn carry<T: Clone + PartialEq>(field: &mut Option<T>, before: &Option<T>, after: &Option<T>) {
    if before != after {
        field.clone_from(after);
    }
}

/// Sets a field if the two patches differ in it. One that the patch no longer has goes back to `fresh`.
fn carry_or<T: Clone + PartialEq>(field: &mut T, before: &Option<T>, after: &Option<T>, fresh: T) {
    if before != after {
        *field = after.clone().unwrap_or(fresh);
    }
}

/// Merges one level deep.
fn carry_keys(field: &mut Object, before: &Object, after: &Object) {
    for key in before.keys().filter(|key| !after.contains_key(*key)) {
        field.remove(key);
    }
    for (key, value) in after.iter().filter(|(key, value)| before.get(*key) != Some(value)) {
        field.insert(key, value.clone());
    }
}

/// The `model` and `variant` keys of an agent or a command.
#[derive(Default, PartialEq)]
struct ModelChoice {
    model: Option<Text>,
    variant: Option<Text>,
}

impl ModelChoice {
    fn read(node: &crate::files::Node) -> Result<Self, Problem> {
        Ok(Self { model: node.field("model")?, variant: node.field("variant")? })
    }

    fn apply(&self, before: &Self, field: &mut Option<ModelRef>) {
        if self.model != before.model {
            let variant = field.take().and_then(|model| model.variant);
            *field = self.model.as_deref().map(|model| ModelRef { variant, ..model_ref(model) });
        }
        if let Some(model) = field.as_mut().filter(|_| self.variant.is_some() || before.variant.is_some()) {
            model.variant.clone_from(&self.variant);
        }
    }
}

/// Splits `provider/model` at its first slash.
fn model_ref(text: &str) -> ModelRef {
    let (provider, id) = text.split_once('/').unwrap_or((text, ""));
    ModelRef::new(provider, id)
}
