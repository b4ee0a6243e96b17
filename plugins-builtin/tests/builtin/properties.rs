//! Seeded property tests.

use std::sync::LazyLock;

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::Site;

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_time: 30_000,
        ..Config::default()
    }
}

/// One runtime serves every case, since an engine that is dropped closes in a task of its runtime.
fn run<T>(test: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(test)
}

/// Text made of the pieces that a parser could trip on.
fn soup(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

const YAML: &[&str] = &[
    "---",
    "\n",
    "\r\n",
    "\n---\n",
    "-",
    " ",
    "\t",
    ":",
    "description: ",
    "k: ",
    "[",
    "]",
    "{",
    "\"",
    "'",
    "#",
    "|",
    "*",
    "&",
    "é",
    "\u{feff}",
];
const JSON: &[&str] = &[
    "{env:",
    "{file:",
    "{env:X}",
    "{file:x.txt}",
    "}",
    "{",
    "\"",
    "\\",
    "//",
    "/*",
    "*/",
    "\n",
    ",",
    ":",
    "[",
    "é",
    "$1",
    " ",
];

/// A file, and valid contents for it or `None` to delete it.
fn edit() -> impl Strategy<Value = (&'static str, Option<String>)> {
    let texts = |texts: &[&str]| {
        prop::option::weighted(0.75, select(texts.iter().map(ToString::to_string).collect::<Vec<_>>()))
    };
    let configs = [
        r#"{"plugin": ["./x.js", "./y.js"], "username": "one"}"#,
        r#"{"plugin": [["./y.js", {"n": 1}], "./x.js"], "permission": {"bash": "ask"}}"#,
        "{\n\"skills\": [\"more\"]}",
        r#"{"plugin": ["./y.js"], "agent": {"a": {"steps": 2}, "plan": {"disable": true}}, "skills": ["more"]}"#,
        r#"{"command": {"c": {"template": "json"}}, "provider": {"p": {"models": {"m": {}}}}, "references": {"r": "./r"}}"#,
    ];
    let scripts = [
        "say plain",
        "id twin\nsay twin",
        "import ../lib.js",
        "remove twin\nremove command\nremove one",
        "id command\nsay usurper",
        "child twin\nchild config-agent\nchild one",
        "echo /username\necho /agent/a",
        "set /username \"hook\"\nset /agent/a/description \"hook\"",
        "set /permission/edit \"deny\"\nunset /command/c",
    ];
    let markdown = ["Plain", "---\nname: shared\ndescription: D\n---\nNamed"];
    let pages = vec![
        ".opencode/agents/a.md",
        ".opencode/commands/c.md",
        "~/.opencode/command/c.md",
        ".opencode/skills/s.md",
        "more/t.md",
    ];
    let files = vec![
        ".opencode/plugins/1.js",
        ".opencode/plugins/2.js",
        ".opencode/tools/t.js",
        "~/.config/opencode/plugin/g.js",
    ];
    prop_oneof![
        2 => (select(vec!["opencode.json", "opencode.jsonc"]), texts(&configs)),
        2 => (select(pages), texts(&markdown)),
        4 => (select(files), texts(&scripts)),
        1 => (Just(".opencode/plugins/parent.js"), texts(&["child one", "say parent\nchild two"])),
        1 => (select(vec![".opencode/lib.js", "x.js"]), "say [a-c]".prop_map(Some)),
    ]
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn hot_reload_equals_a_fresh_start(rounds in prop::collection::vec((prop::collection::vec(edit(), 1..5), any::<bool>()), 1..8)) {
        run(async {
            let fixed = [".opencode/lib.js", "~/.config/opencode/lib.js", "x.js"].map(|file| (file, "say fixed"));
            let site = Site::new(&fixed);
            site.write("y.js", "echo /username");
            let live = site.watch().await;
            for (round, breaks_first) in &rounds {
                if *breaks_first {
                    round.iter().for_each(|(file, _)| site.save(file, "---\ngarbage"));
                    tokio::time::sleep(std::time::Duration::from_millis(30)).await;
                }
                for (file, text) in round {
                    match text {
                        Some(text) => site.save(file, text),
                        None => drop(std::fs::remove_file(site.path(file))),
                    }
                }
                live.until_state(site.load().await.state().await).await;
            }
        });
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_body_survives_any_fence(body in soup(YAML), description in soup(YAML), end in select(vec!["\n", "\r\n"])) {
        let text = format!("---{end}description: {}{end}---{end}{body}", json!(description).to_string().replace('\u{feff}', "\\ufeff"));
        let skills = run(async { Site::new(&[(".opencode/skills/s.md", &text)]).load().await.engine.snapshot().skills() });
        prop_assert_eq!((&*skills[1].content, skills[1].description.as_deref()), (&*body, Some(&*description)));
    }

    #[test]
    fn any_markdown_loads_with_its_rules_or_is_reported(front in soup(YAML), body in soup(YAML)) {
        let text = format!("---\npermission:\n  bash: deny\n{front}\n---\n{body}");
        run(async {
            let it = Site::new(&[(".opencode/agents/a.md", &text)]).load().await;
            if it.agent("a").is_null() {
                let line = it.problems().await[0].location.as_ref().unwrap().line.unwrap();
                assert!((1..=text.lines().count() + 1).contains(&(line as usize)));
            } else {
                assert_eq!(it.rules("a"), ["bash * deny"]);
            }
        });
    }

    #[test]
    fn a_substituted_value_stays_text(variable in soup(JSON), file in soup(JSON)) {
        let site = Site::new(&[("opencode.json", r#"{"command": {"c": {"template": "<{env:X}|{file:x.txt}>"}}}"#), ("x.txt", &file)]);
        site.env.set("X", &variable);
        let template = run(async { site.load().await.command("c")["template"].clone() });
        prop_assert_eq!(template, Value::from(format!("<{variable}|{}>", file.trim())));
    }

    #[test]
    fn any_config_loads_or_is_reported(middle in soup(JSON), quote in select(vec!["", "\""])) {
        let text = format!(r#"{{"command": {{"c": {{"template": {quote}{middle}{quote}}}}}}}"#);
        let site = Site::new(&[("opencode.json", &text), (".opencode/commands/other.md", "Other")]);
        run(async {
            let it = site.load().await;
            assert!(!it.command("c").is_null() || !it.problems().await.is_empty());
            assert_eq!(it.command("other")["template"], "Other");
        });
    }
}
