//! What V1 `config` hooks see, and how their edits reach the domains.

use serde_json::{Value, json};

use crate::support::{Running, Site};

async fn hooked(config: Value, script: &str) -> Running {
    Site::new(&[("opencode.json", &config.to_string()), (".opencode/plugins/hook.js", script)]).load().await
}

#[tokio::test]
async fn a_hook_sees_everything_in_v1_form() {
    let rules = json!([{ "action": "bash", "resource": "*", "effect": "ask" }]);
    let config =
        json!({ "agents": { "a": { "system": "S", "permissions": rules } }, "skills": ["x"], "instructions": ["b"] });
    let site = Site::new(&[
        ("~/.config/opencode/opencode.json", r#"{"instructions": ["a", "b"]}"#),
        ("opencode.json", &config.to_string()),
        (".opencode/commands/c.md", "T"),
        (".opencode/plugins/1.js", "set /username \"first\""),
        (
            ".opencode/plugins/2.js",
            "echo /agent/a\necho /command/c\necho /skills/paths\necho /instructions\necho /username",
        ),
    ]);
    let expected =
        r#"{"prompt":"S","options":{},"permission":{"bash":{"*":"ask"}}};{"template":"T"};["x"];["a","b"];"first";"#;
    assert_eq!(site.load().await.trace(), expected);
}

#[tokio::test]
async fn only_what_changed_is_applied_and_removal_undoes_it() {
    let config =
        json!({ "command": { "trace": { "template": "config;", "description": "d" }, "doomed": { "template": "" } } });
    let site = Site::new(&[
        ("opencode.json", &config.to_string()),
        (".opencode/plugins/1.js", "say earlier"),
        (
            ".opencode/plugins/2.js",
            "id hook\nset /command/trace/subtask true\nunset /command/trace/description\nunset /command/doomed",
        ),
        (".opencode/plugins/3.js", "set /command/later {\"template\": \"L\"}"),
    ]);
    let it = site.load().await;
    assert_eq!(it.command("trace"), json!({ "name": "trace", "template": "config;earlier;", "subtask": true }));
    assert_eq!(it.command("doomed"), Value::Null);
    it.engine.remove("hook").await.unwrap();
    assert_eq!(it.command("trace"), json!({ "name": "trace", "template": "config;earlier;", "description": "d" }));
    let mut expected = config["command"].clone();
    expected["later"] = json!({ "template": "L" });
    assert_eq!(it.engine.snapshot().config()["command"], expected);
}

#[tokio::test]
async fn a_hooks_top_level_rule_stays_below_an_agents_own() {
    let config = json!({ "permission": { "read": "ask" }, "agent": { "a": { "permission": { "bash": "deny" } } } });
    let it = hooked(config, "set /permission/bash \"allow\"\nset /agent/new {}").await;
    assert_eq!(it.rules("a"), ["read * ask", "bash * allow", "bash * deny"]);
    assert_eq!(it.rules("new"), ["read * ask", "bash * allow"]);
}

#[tokio::test]
async fn a_hook_replaces_an_agents_rules() {
    let config = json!({ "agent": { "a": { "tools": { "write": false }, "permission": { "bash": "deny" } } } });
    let it = hooked(config, "set /agent/a/permission {\"bash\": \"ask\"}").await;
    assert_eq!(it.rules("a"), ["edit * deny", "bash * ask"]);
}

#[tokio::test]
async fn a_bad_field_from_a_hook_costs_only_itself_unless_it_holds_rules() {
    let script = "set /agent/a {\"color\": \"blue\", \"model\": null, \"prompt\": \"P\"}\nset /agent/b {\"permission\": 1}\nset /mine 1";
    let it = hooked(json!({}), script).await;
    assert_eq!(json!([it.agent("a")["system"], it.agent("a")["color"], it.agent("b")]), json!(["P", null, null]));
    assert_eq!(it.codes().await, ["invalid-value hook.js", "invalid-value hook.js"]);
}

#[tokio::test]
async fn a_hook_adds_skills_and_edits_providers() {
    let provider = json!({ "npm": "@ai-sdk/openai-compatible", "models": { "old": {}, "kept": { "name": "K" } } });
    let site = Site::new(&[
        ("opencode.json", &json!({ "provider": { "p": provider } }).to_string()),
        ("shipped/s.md", "S"),
        (
            ".opencode/plugins/hook.js",
            "set /skills/paths [\"shipped\"]\nset /provider/p/options/baseURL \"http://p\"\nunset /provider/p/models/old",
        ),
    ]);
    let snapshot = site.load().await.engine.snapshot();
    assert_eq!(&*snapshot.skills()[1].content, "S");
    let models: Value = snapshot.models().iter().map(|model| json!([model.name, model.api.api.url()])).collect();
    assert_eq!(models, json!([["K", "http://p"]]));
}
