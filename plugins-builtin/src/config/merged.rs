//! All config as the one V1 object that `config` hooks and `GET /config` see.

use std::collections::HashSet;

use indexmap::IndexMap;
use plugfold_core::{Origin, Target, domains::Json};
use serde_json::{Map, Value, json};

use super::{Document, Layout, layout::Item, reference::is_url};

/// Each value that a top-level key takes on the way, with the place that changed it.
pub(crate) type Steps = Vec<(String, Json, Option<Origin>)>;

#[derive(Default)]
struct Merger {
    config: IndexMap<String, Json>,
    steps: Steps,
}

pub(super) fn merge(layout: &Layout) -> Steps {
    let mut merger = Merger::default();
    for key in ["agent", "mode", "command"] {
        merger.add(key, json!({}), None);
    }
    for item in &layout.items {
        match item {
            Item::Document { document, .. } => merger.add_document(document),
            Item::Folder(folder) => {
                let agents = folder.agents.entries.iter().filter(|agent| !agent.withheld);
                let agents = agents.map(|agent| (agent.id.to_string(), v1_agent(Value::clone(&agent.written))));
                let commands =
                    folder.commands.entries.iter().map(|it| (it.name.to_string(), Value::clone(&it.written)));
                for (key, entries) in [("agent", Map::from_iter(agents)), ("command", Map::from_iter(commands))] {
                    if !entries.is_empty() {
                        merger.add(key, entries.into(), Some(Origin::new(plugfold_core::Location::file(&folder.path))));
                    }
                }
            }
        }
    }
    let plugins = layout.declared.iter().map(|declared| &declared.declaration);
    let plugins = plugins.filter(|it| it.kind == plugfold_core::DeclarationKind::Plugin).map(|it| {
        let spec = match &it.target {
            Target::Path(path) => url::Url::from_file_path(path).map_or_else(|()| it.spec.clone(), String::from),
            Target::Package(_) => it.spec.clone(),
        };
        it.options.as_ref().map_or_else(|| json!(spec), |options| json!([spec, options]))
    });
    merger.add("plugin", plugins.collect(), None);
    merger.steps
}

impl Merger {
    fn add_document(&mut self, document: &Document) {
        let mut entries = document.tree.root().entries().unwrap_or_default();
        // The readers apply `tools` before `permission`, and V1 keys before V2 keys, wherever they are written.
        entries.sort_by_key(|node| match node.key() {
            "permission" | "mode" => 1,
            "permissions" | "agents" | "commands" => 2,
            _ => 0,
        });
        for node in entries {
            let origin = || Some(node.origin(|key| vec![key]));
            let value = node.value.clone();
            match node.key() {
                "plugin" | "plugins" => {}
                "commands" => self.add("command", value, origin()),
                "permissions" => self.add("permission", v1_rules(&value), origin()),
                "permission" if value.is_string() => self.add("permission", json!({ "*": value }), origin()),
                "skills" if value.is_array() => {
                    let sources = value.as_array().into_iter().flatten();
                    let (urls, paths): (Vec<_>, Vec<_>) = sources.partition(|it| it.as_str().is_some_and(is_url));
                    self.add("skills", json!({ "paths": paths, "urls": urls }), origin());
                }
                key @ ("agent" | "agents" | "mode") => {
                    let agents = value.as_object().into_iter().flatten().map(|(id, agent)| {
                        let mut agent = v1_agent(agent.clone());
                        if key == "mode" {
                            agent["mode"] = "primary".into();
                        }
                        (id.clone(), agent)
                    });
                    self.add("agent", agents.collect(), origin());
                }
                key => self.add(key, value, origin()),
            }
        }
    }

    fn add(&mut self, key: &str, value: Value, origin: Option<Origin>) {
        let merged = self.config.entry(key.to_owned()).or_default();
        overlay(merged.to_mut(), value, matches!(key, "instructions" | "skills"));
        self.steps.push((key.to_owned(), merged.clone(), origin));
    }
}

/// Merges maps at every depth. A list replaces the earlier one, unless lists are to be joined.
pub(super) fn overlay(base: &mut Value, top: Value, join_lists: bool) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.into_iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value, join_lists));
        }
        (Value::Array(base), Value::Array(mut top)) if join_lists => {
            let known: HashSet<_> = base.iter().collect();
            top.retain(|item| !known.contains(item));
            base.append(&mut top);
        }
        (base, top) => *base = top,
    }
}

fn v1_agent(mut agent: Value) -> Value {
    let Some(fields) = agent.as_object_mut() else { return agent };
    for (newer, older) in [("system", "prompt"), ("disabled", "disable")] {
        fields.shift_remove(newer).map(|value| fields.insert(older.into(), value));
    }
    if let Some(effect) = fields.get_mut("permission").filter(|permission| permission.is_string()) {
        *effect = json!({ "*": effect });
    }
    // Hooks count on OpenCode giving every agent these two.
    for key in ["options", "permission"] {
        fields.entry(key).or_insert_with(|| json!({}));
    }
    if let Some(rules) = fields.shift_remove("permissions") {
        overlay(&mut agent["permission"], v1_rules(&rules), false);
    }
    agent
}

/// A list of rules as a map of actions.
fn v1_rules(rules: &Value) -> Value {
    let mut actions = json!({});
    for rule in rules.as_array().into_iter().flatten() {
        if let (Some(action), Some(resource)) = (rule["action"].as_str(), rule["resource"].as_str()) {
            actions[action][resource] = rule["effect"].clone();
        }
    }
    actions
}
