//! Providers with their models and integrations, the default model, and provider policy.

use std::{collections::HashSet, sync::Arc};

use plugfold_core::{
    Context, Draft,
    domains::{Catalog, Effect, Integrations, Method, ModelRef, Rule, Text},
};

use super::cite;
use crate::{
    Project,
    config::{Change, Cited, Document, ProviderPatch, retract},
};

#[derive(PartialEq)]
pub(super) struct Input {
    changes: Vec<Change<ProviderPatch>>,
    default: Option<Cited<ModelRef>>,
    /// The policies that a hook's replace.
    old_policies: Vec<Rule>,
    policies: Vec<Cited<Rule>>,
}

pub(crate) fn setup(project: &Project, ctx: &Context) {
    let read = |project: &Project| {
        let layout = project.layout();
        let documents: Vec<_> = layout.documents().collect();
        Arc::new(Input {
            changes: documents.iter().flat_map(|document| &document.providers).map(Change::new).collect(),
            default: documents.iter().rev().find_map(|document| document.model.clone()),
            old_policies: Vec::new(),
            policies: policies(&documents),
        })
    };
    project.feed(ctx, Integrations, read, apply_integrations);
    project.feed(ctx, Catalog, read, apply);
}

pub(super) fn between(before: &Document, after: &Document) -> Option<Arc<Input>> {
    let mut changes = Change::between(&before.providers, &after.providers, |provider| &provider.id);
    changes.retain(|change| change.before != change.after);
    let default = after.model.clone().filter(|new| before.model.as_ref() != Some(new));
    // The merged config has only the last file's `policies`, so a hook's cannot outrank those of earlier files.
    let (old, new) =
        Some((policies(&[before]), policies(&[after]))).filter(|(old, new)| old != new).unwrap_or_default();
    let is_empty = changes.is_empty() && default.is_none() && old.is_empty() && new.is_empty();
    let old_policies = old.into_iter().map(|rule| rule.value).collect();
    (!is_empty).then(|| Arc::new(Input { changes, default, old_policies, policies: new }))
}

/// The last match decides. Files count in reverse, so that a project cannot lift what the global config denies,
/// and the V1 lists can only deny further.
fn policies(documents: &[&Document]) -> Vec<Cited<Rule>> {
    let rule = |id: &str, effect, like: &Cited<Vec<Text>>| Cited {
        value: Rule::new("provider.use", id, effect),
        origin: like.origin.clone(),
    };
    let written: Vec<_> = documents.iter().rev().flat_map(|document| document.policies.clone()).collect();
    let mut policies = written.clone();
    if let Some(enabled) = documents.iter().rev().find_map(|document| document.enabled_providers.as_ref()) {
        let is_allowed =
            |id: &&Text| Rule::evaluate(written.iter().map(|it| &it.value), "provider.use", id) != Some(Effect::Deny);
        policies.push(rule("*", Effect::Deny, enabled));
        policies.extend(enabled.value.iter().filter(is_allowed).map(|id| rule(id, Effect::Allow, enabled)));
    }
    if let Some(disabled) = documents.iter().rev().find_map(|document| document.disabled_providers.as_ref()) {
        policies.extend(disabled.value.iter().map(|id| rule(id, Effect::Deny, disabled)));
    }
    policies
}

pub(super) fn apply(input: &Arc<Input>, catalog: &mut Draft<Catalog>) {
    let empty = ProviderPatch::default();
    for change in &input.changes {
        let (before, after) = (change.before.as_deref().unwrap_or(&empty), change.after.as_deref());
        let named = after.unwrap_or(before);
        cite(catalog, &named.origin);
        catalog.update(&named.id, |entry| after.unwrap_or(&empty).apply(before, entry));
        // A provider that a hook deleted stays only if it has models from elsewhere.
        if after.is_none() && catalog.get(&named.id).is_some_and(|entry| entry.models.is_empty()) {
            catalog.remove(&named.id);
        }
    }
    if let Some(Cited { value, origin }) = &input.default {
        catalog.cite(origin);
        catalog.set_default_model(&value.provider_id, &value.id);
    }
    let mut standing = Vec::new();
    if !input.old_policies.is_empty() || !input.policies.is_empty() {
        catalog.configure(|settings| retract(&mut settings.policies, &input.old_policies));
        standing.extend(catalog.settings().policies.iter().cloned());
    }
    for Cited { value, origin } in &input.policies {
        if value.effect == Effect::Deny
            || Rule::evaluate(&standing, &value.action, &value.resource) != Some(Effect::Deny)
        {
            catalog.cite(origin);
            catalog.configure(|settings| settings.policies.push_back(value.clone()));
        }
    }
}

pub(super) fn apply_integrations(input: &Arc<Input>, integrations: &mut Draft<Integrations>) {
    let patches = || input.changes.iter().filter_map(|change| change.after.as_ref());
    let with_env: HashSet<_> = patches().filter(|patch| patch.env.is_some()).map(|patch| &*patch.id).collect();
    for patch in patches().filter(|patch| patch.name.is_some() || patch.env.is_some()) {
        if integrations.get(&patch.id).is_some() || with_env.contains(&*patch.id) {
            cite(integrations, &patch.origin);
            integrations.update(&patch.id, |integration| {
                patch.name.iter().for_each(|name| integration.name = name.clone());
                patch.env.iter().for_each(|names| integration.set_method(Method::Env { names: names.clone() }));
            });
        }
    }
}
