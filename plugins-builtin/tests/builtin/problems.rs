//! What is said about mistakes, and what they cost.

use serde_json::{Value, json};

use crate::support::Site;

#[tokio::test]
async fn a_healthy_project_has_none() {
    let config = json!({
        "$schema": "https://opencode.ai/config.json", "model": "p/m", "default_agent": "plan", "instructions": ["A.md"],
        "mcp": { "docs": { "type": "remote", "url": "http://localhost" } }, "lsp": false, "autoupdate": "notify",
        "agent": { "a": { "reasoningEffort": "high", "tools": { "bash": false, "lint": true, "tasks": true } } },
        "provider": { "p": { "npm": "@ai-sdk/openai", "models": { "m": { "reasoning": true, "knowledge": "2025" } } } },
    });
    let site = Site::new(&[
        ("opencode.json", &config.to_string()),
        (".opencode/commands/c.md", "---\nagent: a\nargument-hint: \"[x]\"\nallowed-tools: Bash\n---\nGo."),
        (".opencode/commands/prose.md", "Note: a heading\n---\nGo."),
        (".opencode/plugins/p.js", "import ../plugins/lib/index.js\nimport ../plugins/part.mjs"),
        (".opencode/plugins/lib/index.js", ""),
        (".opencode/plugins/part.mjs", ""),
        (".agents/skills/s/SKILL.md", "---\nname: s\ndescription: S\nlicense: MIT\nmetadata: { a: b }\n---\n"),
    ]);
    site.link(".claude/skills/s", site.path(".agents/skills/s"));
    assert_eq!(site.load().await.problems().await, []);
}

#[tokio::test]
async fn each_mistake_has_a_code_a_line_and_a_way_out() {
    let cases = [
        ("opencode.json", "{\n\"a\": 1\n\"b\": 2}", "config-syntax opencode.json:2", "syntax"),
        ("opencode.json", "{\"modle\": 1}", "unknown-key opencode.json:1", "`model`"),
        ("opencode.json", "{\n\"permisions\": []}", "unknown-key opencode.json:2", "`permissions`"),
        (
            "opencode.json",
            "{\"agents\": {\"a\": {\n\"descripton\": \"\"}}}",
            "unknown-key opencode.json:2",
            "`description`",
        ),
        (
            "opencode.json",
            "{\"agent\": {\"a\": {\n\"color\": \"blue\"}}}",
            "invalid-value opencode.json:2",
            "`agent.a`",
        ),
        ("opencode.json", "{\"agent\": {\n\"\": {}}}", "nameless opencode.json:2", "left out"),
        ("opencode.json", "{\"command\": {\n\"c\": {}}}", "invalid-value opencode.json:2", "`command.c`"),
        ("opencode.json", "{\"model\": \"a/b\",\n\"model\": \"a/c\"}", "duplicate-key opencode.json:2", "merge"),
        ("opencode.json", "{\n\"username\": \"{env:NOBODY}\"}", "env-unset opencode.json:2", "NOBODY"),
        (
            "opencode.json",
            "{\"agent\": {\"a\": {\n\"prompt\": \"{file:no.txt}\"}}}",
            "file-missing opencode.json:2",
            "folder",
        ),
        ("opencode.json", "{\"skills\": [\n\"absent\"]}", "file-missing opencode.json:2", "working directory"),
        ("opencode.json", "{\"references\": {\n\"r\": \"owner/repo\"}}", "not-fetched opencode.json:2", "install"),
        ("opencode.json", "{\"agent\": {},\n\"commands\": {}}", "not-in-opencode opencode.json:2", "one version"),
        ("opencode.json", "{\n\"default_agent\": \"biuld\"}", "agent-missing opencode.json:2", "`build`"),
        ("opencode.json", "{\n\"default_agent\": \"general\"}", "agent-unusable opencode.json:2", "primary"),
        ("opencode.json", "{\"plugin\": [\n\"opencode-copilot-auth@1\"]}", "plugin-retired opencode.json:2", "remove"),
        (
            "~/.config/opencode/opencode.json",
            "{\n\"permissions\": []}",
            "not-in-opencode opencode.json:2",
            "`permission`",
        ),
        (".opencode/commands/c.md", "---\nsubtask: true\nagent: plna\n---\n", "agent-missing c.md:3", "`plan`"),
        (".opencode/commands/c.md", "---\n\ndescription:\n---\n", "not-in-opencode c.md:3", "remove"),
        (".opencode/commands/c.md", "---\nhint: [a] [b]\n---\n", "not-in-opencode c.md:2", "quotes"),
        (".opencode/agents/a.md", "---\npermision: deny\n---\n", "unknown-key a.md:2", "`permission`"),
        (".opencode/agents/a.md", "---\ntools: Read, Grep\n---\n", "invalid-value a.md:2", "true or false"),
        (".opencode/agents/a.md", "---\nmode: all\nmode: all\n---\n", "front-matter-syntax a.md:3", "quotes"),
        (".opencode/agents/a.md", "---\nmode: all\n", "front-matter-syntax a.md:1", "`---`"),
        (".opencode/agents/a.md", "---js\n{}\n---\n", "front-matter-syntax a.md:1", "`---`"),
        (".opencode/agents/a.md", "\n---\nmode: all\n---\n", "front-matter-misplaced a.md:2", "first"),
        (".opencode/agents/a.md", "---\n---\nmode: all\n---\n", "front-matter-misplaced a.md:3", "first"),
        (".opencode/agents/a.md", "mode: all\n---\nText", "front-matter-misplaced a.md:1", "first"),
        (".opencode/agents/a.md", "---\rmode: all\r---\r", "front-matter-syntax a.md:1", "CRLF"),
        (".opencode/agents/a.md", "---\nmode: main\n---\n", "invalid-value a.md:2", "corrected"),
        (".opencode/agents/a.md", "---\nmodel: sonnet\n---\n", "model-incomplete a.md:2", "provider/model"),
        (".opencode/agents/a.md", "---\ntools:\n  Bash: false\n---\n", "unknown-key a.md:3", "`bash`"),
        ("opencode.json", "{\"permission\": {\n\"bsah\": \"deny\"}}", "unknown-key opencode.json:2", "`bash`"),
        ("opencode.json", "{\"mcp\": {\"a\": {\n\"comand\": []}}}", "unknown-key opencode.json:2", "`command`"),
        ("opencode.json", "{\n\"share\": \"manul\"}", "unknown-value opencode.json:2", "`manual`"),
        (".opencode/plugins/p.mjs", "say p", "not-discovered p.mjs", "`plugin`"),
        (".opencode/plugins/p/index.ts", "say p", "not-discovered index.ts", "`plugin`"),
        (".opencode/skills/s/skill.md", "Text", "not-discovered skill.md", "SKILL.md"),
        (".opencode/skills/s/SKILL.md", "Text", "nameless SKILL.md:1", "`name:`"),
    ];
    for (file, text, code, help) in cases {
        let it = Site::new(&[(file, text)]).load().await;
        assert_eq!(it.codes().await, [code], "{text}");
        let problem = it.problems().await.remove(0);
        assert!(problem.help.as_ref().is_some_and(|given| given.contains(help)), "{problem:?}");
    }
}

#[tokio::test]
async fn each_overridden_file_is_listed() {
    let site = Site::new(&[
        ("~/.config/opencode/agents/a.md", "Global"),
        (".opencode/agents/a.md", "Project"),
        (".opencode/command/c.md", "---\ndescription: Lost\n---\nFirst"),
        (".opencode/commands/c.md", "Second"),
        (".claude/skills/s/SKILL.md", "---\nname: s\n---\nFirst"),
        (".opencode/skills/s.md", "Second"),
    ]);
    let it = site.load().await;
    assert_eq!(it.codes().await, ["shadowed SKILL.md:1", "shadowed a.md:1", "shadowed c.md:1"]);
    assert_eq!(it.command("c"), json!({ "name": "c", "template": "Second" }));
}

#[tokio::test]
async fn an_agent_never_loads_without_its_rules() {
    let site = Site::new(&[
        (
            "opencode.json",
            r#"{"agent": {"build": {"permission": {"bash": "dney"}}, "a": {}, "general": {"steps": 0}}}"#,
        ),
        (".opencode/opencode.json", r#"{"agent": {"build": {"steps": 3}}}"#),
        (".opencode/agents/late.md", "\n---\npermission: deny\n---\n"),
        (".opencode/agents/a.md", "---\ndescription: \"open\npermission: deny\n---\n"),
    ]);
    let it = site.load().await;
    assert_eq!([it.agent("build"), it.agent("a"), it.agent("late")], [Value::Null, Value::Null, Value::Null]);
    assert_eq!(it.agent("general")["mode"], "subagent");
}

#[tokio::test]
async fn a_top_level_rule_that_cannot_be_read_denies() {
    let config = r#"{"permission": {"bash": {"rm *": "dney"}, "read": "allow"}, "tools": [], "agent": {"a": {}}}"#;
    let it = Site::new(&[("opencode.json", config)]).load().await;
    assert_eq!(it.rules("a"), ["* * deny", "bash * deny", "read * allow"]);
    assert_eq!(it.problems().await.len(), 2);
}

#[tokio::test]
async fn a_bad_entry_is_left_out_of_the_merged_config_too() {
    let config = r#"{"mcp": {"a": {"key": "{file:no}"}, "b": {}}, "instructions": [1, "A.md", 2], "tool_output": {"max_lines": 0}}"#;
    let config = Site::new(&[("opencode.json", config)]).load().await.engine.snapshot().config();
    assert_eq!(
        json!([config["mcp"], config["instructions"], config["tool_output"]]),
        json!([{ "b": {} }, ["A.md"], {}])
    );
}

#[tokio::test]
async fn a_wrong_value_is_described_in_json_terms() {
    let config = r#"{"agent": {"a": {"steps": -1}, "b": {"mode": "z"}, "c": {"request": 3}}}"#;
    let problems = Site::new(&[("opencode.json", config)]).load().await.problems().await;
    let expected = [
        "`agent.a.steps`: expected a whole number above 0, found integer `-1`",
        "`agent.b.mode`: expected one of `subagent`, `primary`, `all`, found `z`",
        "`agent.c.request`: expected a map, found integer `3`",
    ];
    assert_eq!(problems.iter().map(|problem| &problem.message).collect::<Vec<_>>(), expected);
}
