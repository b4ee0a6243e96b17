//! `plugfold explain`.

use serde_json::{Value, json};

use crate::support::{Project, describer, mentions, tool};

/// Each writer as `file:line before after`.
fn writers(project: &Project, path: &str) -> Vec<String> {
    let explanation = project.run(&["explain", path, "--json"]).json();
    let line = |it: &Value| {
        let file = it["file"].as_str().unwrap_or_default().rsplit('/').next().unwrap();
        format!("{file}:{} {} {}", it["line"], it["before"], it["after"])
    };
    explanation["writers"].as_array().unwrap().iter().map(line).collect()
}

fn absent(project: &Project, path: &str) -> Value {
    project.run(&["explain", path, "--json"]).json()["absent"].take()
}

#[test]
fn every_kind_of_writer_shows_in_order_with_its_line() {
    let hook = "\nexport default async () => ({ config(it) { it.agent['a.b/c'].description = 'hook' } })";
    let project = Project::with(&[
        ("opencode.json", "{\"agent\": {\"a.b/c\": {\n\"steps\": 2,\n\"description\": \"json\"}}}"),
        (".opencode/agents/a.b/c.md", "---\nmode: all\n\ndescription: markdown\n---\nPrompt"),
        (".opencode/plugins/1.ts", hook),
        (".opencode/plugins/2.ts", &describer("two", "a.b/c", "transform")),
    ]);
    let seen = writers(&project, "agent.a.b/c.description");
    assert_eq!(seen[..2], [r#"opencode.json:3 null "json""#, r#"c.md:4 "json" "markdown""#]);
    mentions(&seen[2], &["1.ts:", r#""markdown" "hook""#]);
    assert_eq!(seen[3..], [r#"2.ts:2 "hook" "transform""#]);
    assert_eq!(writers(&project, r#"agent["a.b/c"].description"#), seen);
    let text = project.run(&["explain", "agent.a.b/c.description"]).ok();
    mentions(
        text,
        &[r#"agent["a.b/c"].description = "transform""#, "1. config-agent  opencode.json:3", r#"unset -> "json""#],
    );
}

#[test]
fn a_model_is_found_inside_its_provider() {
    let config = "{\"model\": \"p/org/m-4.1\", \"providers\": {\"p\": {\n\"request\": {\"headers\": {\"x.y\": \"z\"}},\n\"models\": {\"org/m-4.1\": {\n\"limit\": {\"context\": 9}}}}}}";
    let project = Project::with(&[("opencode.json", config)]);
    assert_eq!(writers(&project, "model.p/org/m-4.1.limit.context"), ["opencode.json:4 null 9"]);
    assert_eq!(project.run(&["explain", "model.p/org/m-4.1.request.headers.x.y", "--json"]).json()["value"], "z");
    assert_eq!(writers(&project, "provider.p.request.headers.x.y"), [r#"opencode.json:2 null "z""#]);
    assert_eq!(writers(&project, "model.default.id"), [r#"opencode.json:1 null "org/m-4.1""#]);
}

#[test]
fn an_absent_entry_names_who_took_it_away() {
    let config = r#"{
        "agent": {"plan": {"disable": true}},
        "tools": {"off": false},
        "disabled_providers": ["banned"],
        "providers": {"banned": {}, "locked": {"env": ["LOCKED_KEY"], "models": {"m": {}}}, "open": {"models": {"m": {"disabled": true}}}}
    }"#;
    let remover = "export default { id: 'axe', setup: (ctx) => ctx.command.transform((all) => all.remove('init')) }";
    let project = Project::with(&[
        ("opencode.json", config),
        (".opencode/plugins/axe.ts", remover),
        (".opencode/tools/off.ts", &tool("")),
    ]);
    mentions(absent(&project, "agent.plan"), &["removed by config-agent", "opencode.json:2"]);
    mentions(absent(&project, "command.init.template"), &["removed by axe", "axe.ts"]);
    mentions(absent(&project, "tool.off"), &["disabled for the agent build", "opencode.json:3"]);
    mentions(absent(&project, "provider.banned"), &["denied", "opencode.json:4"]);
    mentions(absent(&project, "model.locked/m"), &["its provider is not connected", "LOCKED_KEY"]);
    mentions(absent(&project, "model.open/m"), &["disabled by config-provider", "opencode.json:5"]);
    assert_eq!(absent(&project, "agent.build"), json!(null));
}

#[test]
fn what_never_loaded_names_its_problem() {
    let config = r#"{"agent": {"a.b": {"steps": 0},
        "build": {"permission": {"bash": "dney"}}}}"#;
    let project = Project::with(&[
        ("opencode.json", config),
        (".opencode/commands/team/c.md", "---\nsubtask: 1\n---\n"),
        (".opencode/skills/s/SKILL.md", "---\nname: [\n---\n"),
        (".opencode/tools/t.ts", "import '../gone.ts'"),
        (".opencode/plugins/p.ts", "export default { id: 'guard', setup() { throw new Error('MARKER') } }"),
    ]);
    mentions(absent(&project, "agent.a.b.steps"), &["left out", "opencode.json:1", "above 0"]);
    mentions(absent(&project, "agent.build"), &["left out", "opencode.json:2", "dney"]);
    mentions(absent(&project, "command.team/c"), &["left out", "c.md:2"]);
    mentions(absent(&project, "skill.s"), &["left out", "SKILL.md"]);
    mentions(absent(&project, "tool.t_named"), &["left out", "gone.ts"]);
    for path in ["plugin.guard.error", "plugin.p.ts.error"] {
        mentions(project.run(&["explain", path]).ok(), &["plugin.guard.error = ", "MARKER"]);
    }
    assert!(project.problems().iter().all(|problem| problem["help"].is_string()), "each has a way to fix it");
}

#[test]
fn a_wrong_path_gets_a_suggestion_or_a_reason() {
    let project = Project::with(&[]);
    for (path, code, message) in [
        ("agent.biuld.model", 1, r#"no agent "biuld"; did you mean "build"?"#),
        ("command", 2, "a kind and an id"),
        ("agnet.build", 1, r#"did you mean "agent"?"#),
        (r#"agent["build"#, 2, "cannot read the path"),
    ] {
        let ran = project.run(&["explain", path]);
        assert_eq!(ran.code, Some(code), "{ran:?}");
        mentions(ran.stderr, &[message]);
    }
    mentions(project.run(&["explain", "agent.build.hiden"]).ok(), &["agent.build.hiden was never set", "mode, hidden"]);
}
