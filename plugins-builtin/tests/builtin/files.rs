//! Files as people save them, and files that must be refused.

use std::fs;

use serde_json::json;

use crate::support::Site;

const AGENT: &str = "---\ndescription: Caf\u{e9}: open\npermission:\n  bash: deny\n---\nBe brief.\n";

#[tokio::test]
async fn a_bom_crlf_or_utf16_changes_nothing() {
    let utf16: Vec<u8> = format!("\u{feff}{AGENT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let crlf = AGENT.replace('\n', "\r\n");
    for bytes in [AGENT.as_bytes(), format!("\u{feff}{AGENT}").as_bytes(), crlf.as_bytes(), &utf16] {
        let site = Site::new(&[]);
        site.write(".opencode/agents/a.md", bytes);
        let it = site.load().await;
        assert_eq!(
            (&it.agent("a")["description"], &it.agent("a")["system"]),
            (&json!("Café: open"), &json!("Be brief."))
        );
        assert_eq!(it.rules("a"), ["bash * deny"]);
        assert_eq!(it.codes().await, [""; 0]);
    }
}

#[tokio::test]
async fn what_cannot_be_read_is_named_and_the_rest_loads() {
    let site = Site::new(&[(".opencode/commands/good.md", "Fine."), (".opencode/commands/big.md", &"x".repeat(2000))]);
    site.write(".opencode/commands/latin.md", b"one\ncaf\xe9");
    site.link(".opencode/commands/dangling.md", "nowhere.md");
    site.link(".opencode/commands/.#good.md", "an editor's lock");
    site.link(".opencode/commands/again", ".");
    site.link(".opencode/opencode.json", "opencode.json");
    fs::create_dir(site.path("opencode.jsonc")).unwrap();
    nix::unistd::mkfifo(&site.path(".opencode/commands/pipe.md"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let it = site.load_with(|options| options.limits.file = 1000).await;
    let expected = [
        "file-encoding latin.md:2",
        "file-too-large big.md",
        "file-unreadable dangling.md",
        "file-unreadable opencode.json",
        "file-unreadable opencode.jsonc",
        "file-unreadable pipe.md",
        "link-loop again",
    ];
    assert_eq!(it.codes().await, expected);
    let names: Vec<_> = it.engine.snapshot().commands().into_iter().map(|command| command.name.to_string()).collect();
    assert_eq!(names, ["init", "review", "good"]);
}

#[tokio::test]
async fn nesting_is_limited_and_aliases_cannot_explode() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let aliases: String = (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
    let site = Site::new(&[
        ("opencode.json", &format!("{{\"mcp\": {{\"a\": {}}}}}", nested(126))),
        ("opencode.jsonc", &format!("{{\"mcp\": {{\"b\": {}}}}}", nested(127))),
        (".opencode/opencode.json", &nested(100_000)),
        (".opencode/commands/deep.md", &format!("---\nkey:\n  {}\n---\n", nested(100_000))),
        (".opencode/commands/laughs.md", &format!("---\nk0: &k0 [x]\n{aliases}---\n")),
    ]);
    let it = site.load().await;
    let files: Vec<_> = it.codes().await.iter().map(|code| code.split(':').next().unwrap().to_owned()).collect();
    let expected = [
        "front-matter-syntax deep.md",
        "front-matter-too-large laughs.md",
        "nesting-too-deep opencode.json",
        "nesting-too-deep opencode.jsonc",
    ];
    assert_eq!(files, expected);
    assert_eq!(it.engine.snapshot().config()["mcp"].as_object().unwrap().keys().collect::<Vec<_>>(), ["a"]);
}

#[tokio::test]
async fn placeholders_work_bare_nested_and_in_keys() {
    let config = r#"{
        /* {env:IN_A_COMMENT} */
        "agent": { "{env:NAME}": { "steps": {env:STEPS}, "prompt": "{file:{env:FOLDER}/p.txt}", "description": "{file:~/d.txt}" } },
        "provider": { "p": { "options": { "apiKey": "{env:VALUE}" } } },
        "modle": 1
    }"#;
    let site = Site::new(&[("opencode.json", config), ("texts/p.txt", " {env:NAME}\n"), ("~/d.txt", "home")]);
    [("NAME", "a"), ("STEPS", "7"), ("FOLDER", "texts"), ("VALUE", "sk-1")]
        .iter()
        .for_each(|(name, value)| site.env.set(name, value));
    let it = site.load().await;
    let agent = it.agent("a");
    assert_eq!(json!([agent["steps"], agent["system"], agent["description"]]), json!([7, "{env:NAME}", "home"]));
    assert_eq!(it.codes().await, ["unknown-key opencode.json:5"]);
    assert_eq!(it.project.secrets(), ["sk-1"]);
}

#[tokio::test]
async fn yaml_reads_only_true_and_false_as_booleans_and_integer_keys_come_first() {
    let site = Site::new(&[
        (
            ".opencode/agents/a.md",
            "---\ndescription: no\nhidden: true\npermission:\n  bash:\n    ls: allow\n    7: deny\n---\n",
        ),
        (".opencode/agents/b.md", "---\nhidden: yes\n---\n"),
        (".opencode/agents/c.md", "---\ndescription: Use when: one\n  and two\nsteps: 0\n---\n"),
        (".opencode/agents/d.md", "---\ndescription: Use when: one\n  and two\n---\n"),
    ]);
    let it = site.load().await;
    assert_eq!(json!([it.agent("a")["description"], it.agent("a")["hidden"]]), json!(["no", true]));
    assert_eq!(it.rules("a"), ["bash 7 deny", "bash ls allow"]);
    assert_eq!(it.agent("d")["description"], "Use when: one\nand two");
    assert_eq!(it.codes().await, ["invalid-value b.md:2", "invalid-value c.md:4"]);
}

#[tokio::test]
async fn every_source_has_its_place_in_one_order() {
    let rule = |name: &str| json!({ "permission": { name: "allow" } }).to_string();
    let files = [
        "~/.config/opencode/config.json",
        "~/.config/opencode/opencode.jsonc",
        "~/.opencode/opencode.json",
        "~/named.json",
        "opencode.json",
        ".opencode/opencode.json",
        "~/extra/opencode.json",
    ];
    let site = Site::new(&[(".opencode/agents/a.md", "")]);
    files.iter().for_each(|file| site.write(file, rule(file)));
    site.env.set("OPENCODE_CONFIG", "~/named.json");
    site.env.set("OPENCODE_CONFIG_DIR", "../home/extra");
    site.env.set("OPENCODE_CONFIG_CONTENT", &rule("content"));
    site.env.set("OPENCODE_PERMISSION", r#"{"last": "allow"}"#);
    let it = site.load().await;
    let expected: Vec<_> = files.iter().chain(&["content", "last"]).map(|name| format!("{name} * allow")).collect();
    assert_eq!(it.rules("a"), expected);
    assert_eq!(it.project.config_files(), files.map(|file| site.path(file)));
}

#[tokio::test]
async fn a_reload_reads_markdown_again_but_not_json() {
    use plugfold_core::domains::{Commands, Skills};
    let site = Site::new(&[(".opencode/opencode.json", r#"{"command": {"json": {"template": "old"}}}"#)]);
    let it = site.load().await;
    site.write(".opencode/opencode.json", r#"{"command": {"json": {"template": "new"}}}"#);
    site.write(".opencode/commands/md.md", "new");
    site.write(".opencode/skills/fresh.md", "new");
    it.engine.reload(Commands).await.unwrap();
    it.engine.reload(Skills).await.unwrap();
    assert_eq!(json!([it.command("json")["template"], it.command("md")["template"]]), json!(["old", "new"]));
    assert!(it.engine.snapshot().table(Skills).get("fresh").is_some());
}

#[tokio::test]
async fn history_has_the_line_of_each_field() {
    let site = Site::new(&[
        (
            "opencode.json",
            "{\"agent\": {\n\"a\": {\n\"model\": \"p/one\",\n\"temperature\": 1}},\n\"provider\": {\"p\": {\"models\": {\n\"m\": {\n\"name\": \"M\"}}}}}",
        ),
        (".opencode/agents/a.md", "---\ndescription: d\nmodel: p/two\n---\nPrompt"),
    ]);
    let it = site.load().await;
    let lines = async |domain, key, field: &[&str]| {
        let writes = it.engine.history(domain, Some(key)).await;
        writes.iter().map(|write| write.origin.as_ref().unwrap().locate(field).line.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(lines("agent", "a", &["model", "id"]).await, [3, 3]);
    assert_eq!(lines("agent", "a", &["request", "body", "temperature"]).await[0], 4);
    assert_eq!(lines("agent", "a", &["system"]).await[1], 5);
    assert_eq!(lines("catalog", "p", &["models", "m", "name"]).await, [7]);
}

#[tokio::test]
async fn a_whole_number_may_have_a_point() {
    let site = Site::new(&[
        ("opencode.json", r#"{"agent": {"a": {"steps": 12.0}}}"#),
        (".opencode/agents/b.md", "---\nsteps: 1.2e+1\n---"),
    ]);
    let it = site.load().await;
    assert_eq!(json!([it.agent("a")["steps"], it.agent("b")["steps"]]), json!([12, 12]));
}
