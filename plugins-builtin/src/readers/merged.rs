//! The merged config, and the problems of the config files.

use plugfold_core::{
    Context, Draft, Origin, Problem,
    domains::{Config, Json, same_json},
};
use serde_json::Value;

use super::{cite, report};
use crate::{Project, config::Steps};

pub(crate) fn setup(project: &Project, ctx: &Context) {
    let read = |project: &Project| (project.layout().merged.clone(), project.layout().problems.clone());
    project.feed(ctx, Config, read, |(steps, problems): &(Steps, Vec<Problem>), config| {
        report(problems, config);
        for (key, value, origin) in steps {
            cite(config, origin);
            config.put(key, value.clone());
        }
    });
}

/// The top-level keys that a hook changed, with their values before and after.
#[derive(PartialEq)]
pub(super) struct Edit {
    pub origin: Origin,
    pub keys: Vec<(String, Option<Json>, Option<Json>)>,
}

pub(super) fn apply(edit: &Edit, config: &mut Draft<Config>) {
    config.cite(&edit.origin);
    for (key, before, after) in &edit.keys {
        match after {
            Some(after) => config.update(key, |value| replay(value.to_mut(), before.as_deref(), after)),
            None => config.remove(key),
        }
    }
}

/// Makes the change from `before` to `after` in `value`, which differs from `before` if an earlier plugin has gone.
fn replay(value: &mut Value, before: Option<&Value>, after: &Value) {
    if before.is_some_and(|before| same_json(before, value)) {
        return value.clone_from(after);
    }
    if value.is_null() && after.is_object() {
        *value = Value::Object(Default::default());
    }
    match (value, before, after) {
        (Value::Object(fields), before, Value::Object(after)) => {
            let old = |key: &str| before.and_then(|before| before.get(key));
            fields.retain(|key, _| after.contains_key(key) || old(key).is_none());
            for (key, new) in after.iter().filter(|(key, new)| old(key).is_none_or(|old| !same_json(old, new))) {
                replay(fields.entry(key).or_insert(Value::Null), old(key), new);
            }
        }
        (value, Some(Value::Array(before)), Value::Array(after)) => {
            let kept =
                value.as_array().into_iter().flatten().filter(|item| after.contains(item) || !before.contains(item));
            *value = kept.chain(after.iter().filter(|item| !before.contains(item))).cloned().collect();
        }
        (value, ..) => value.clone_from(after),
    }
}
