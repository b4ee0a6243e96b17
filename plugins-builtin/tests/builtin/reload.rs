//! Hot reload, through the real file watcher.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Running, Site};

async fn until_template(it: &Running, name: &str, expected: impl Into<Value>) {
    it.until(async |it| it.command(name)["template"].clone(), expected.into()).await;
}

#[tokio::test]
async fn only_what_shares_a_file_is_imported_again() {
    let site = Site::new(&[
        (".opencode/plugins/a.js", "import ../lib.js"),
        (".opencode/plugins/b.js", "say b"),
        (".opencode/plugins/c.js", "say c"),
        (".opencode/lib.js", "say one"),
    ]);
    let it = site.watch().await;
    let imported = || std::mem::take(&mut *it.imports.lock());
    site.save(".opencode/commands/x.md", "X");
    until_template(&it, "x", "X").await;
    imported();
    site.save(".opencode/lib.js", "say two");
    it.until_trace("two;b;c;").await;
    assert_eq!(imported(), ["a.js"]);
    site.save(".opencode/plugins/c.js", "import ../lib.js");
    it.until_trace("two;b;two;").await;
    assert_eq!(imported(), ["a.js", "c.js"]);
    site.save(".opencode/commands/x.md", "Y");
    until_template(&it, "x", "Y").await;
    assert_eq!(imported(), [""; 0]);
}

#[tokio::test]
async fn a_broken_edit_keeps_the_last_good_state_and_says_why() {
    let config = |a: &str, b: &str| format!(r#"{{"command": {{"a": {{"template": {a}}}, "b": {{"template": {b}}}}}}}"#);
    let site = Site::new(&[
        ("opencode.json", &config("\"A\"", "\"B\"")),
        (".opencode/commands/m.md", "M"),
        (".opencode/skills/s.md", "S"),
        (".opencode/plugins/p.js", "say p"),
        (".opencode/plugins/q.js", "say q"),
    ]);
    let it = site.watch().await;
    let good = it.state().await;
    site.save("opencode.json", "{");
    site.save(".opencode/commands/m.md", "---\nsubtask: 1\n---\nnew");
    site.save(".opencode/skills/s.md", "---\nnew");
    site.save(".opencode/plugins/p.js", "garbage");
    site.save(".opencode/plugins/q.js", "say new\nthrow");
    it.until(async |it| it.codes().await.len(), 5).await;
    let now = it.state().await;
    assert_eq!(
        [&now["commands"], &now["skills"], &now["plugins"]],
        [&good["commands"], &good["skills"], &good["plugins"]]
    );

    site.save("opencode.json", &config("1", "\"new\""));
    until_template(&it, "b", "new").await;
    assert_eq!(it.command("a")["template"], "A");

    site.save("opencode.json", &config("\"A\"", "\"B\""));
    [("commands/m.md", "M"), ("skills/s.md", "S"), ("plugins/p.js", "say p"), ("plugins/q.js", "say q")]
        .iter()
        .for_each(|(file, text)| site.save(&format!(".opencode/{file}"), text));
    it.until_state(good).await;
}

#[tokio::test]
async fn one_save_is_one_snapshot() {
    let config = |n: u8| json!({ "agent": { "a": { "steps": n } }, "plugin": [["./p.js", { "n": n }]] }).to_string();
    let site = Site::new(&[("opencode.json", &config(1)), ("p.js", "say p")]);
    let it = site.watch().await;
    let revision = it.engine.snapshot().revision();
    site.save("opencode.json", &config(2));
    it.until_trace(r#"p{"n":2};"#).await;
    assert_eq!((it.agent("a")["steps"].clone(), it.engine.snapshot().revision()), (json!(2), revision + 1));
}

#[tokio::test]
async fn folders_can_come_go_and_be_links() {
    let site = Site::new(&[("~/dotfiles/c.md", "one"), ("~/dotfiles/more/d.md", "one")]);
    let it = site.watch().await;
    for round in ["first", "second"] {
        site.write(".opencode/commands/deep/er/c.md", round);
        until_template(&it, "deep/er/c", round).await;
        fs::remove_dir_all(site.path(".opencode")).unwrap();
    }
    until_template(&it, "deep/er/c", Value::Null).await;
    site.link(".opencode/commands/c.md", site.path("~/dotfiles/c.md"));
    site.link("~/.config/opencode/commands", site.path("~/dotfiles/more"));
    until_template(&it, "d", "one").await;
    for (file, name) in [("~/dotfiles/c.md", "c"), ("~/dotfiles/more/d.md", "d")] {
        site.save(file, "two");
        until_template(&it, name, "two").await;
    }
}

#[tokio::test]
async fn included_files_missing_imports_and_the_models_file_are_followed() {
    let site = Site::new(&[
        ("opencode.json", r#"{"command": {"c": {"template": "{file:texts/c.txt}"}}}"#),
        (".opencode/plugins/p.js", "import ../lib/later.js"),
    ]);
    let it = site.watch().await;
    site.write("texts/c.txt", "C");
    until_template(&it, "c", "C").await;
    site.write(".opencode/lib/later.js", "say found");
    it.until_trace("found;").await;
    site.write("~/.cache/opencode/models.json", r#"{"p": {"id": "p", "models": {"m": {}}}}"#);
    it.until(async |it| it.engine.snapshot().models().len(), 1).await;
    assert_eq!(it.problems().await, []);
}

#[tokio::test]
async fn a_burst_of_writes_ends_at_the_last() {
    let site = Site::new(&[(".opencode/plugins/p.js", "say start")]);
    let it = site.watch().await;
    for n in 0..200 {
        site.write(".opencode/plugins/p.js", format!("say {n}"));
        tokio::task::yield_now().await;
    }
    it.until_trace("199;").await;
}

#[tokio::test]
async fn a_plugin_that_rewrites_itself_does_not_reload_for_ever() {
    let site = Site::new(&[(".opencode/plugins/p.js", "touch")]);
    let it = site.watch().await;
    site.save(".opencode/plugins/p.js", "touch");
    it.until(Running::codes, ["reload-loop p.js"]).await;
    site.save(".opencode/plugins/p.js", "say calm");
    it.until_trace("calm;").await;
    assert_eq!(it.codes().await, [""; 0]);
}

#[tokio::test]
async fn saving_as_soon_as_the_last_save_shows_is_no_loop() {
    let site = Site::new(&[(".opencode/plugins/p.js", "say start")]);
    let it = site.watch().await;
    for n in 0..30 {
        site.save(".opencode/plugins/p.js", &format!("say {n}"));
        it.until_trace(&format!("{n};")).await;
        assert_eq!(it.codes().await, [""; 0]);
    }
}

#[tokio::test]
async fn what_a_plugin_removed_or_replaced_comes_back_when_it_goes() {
    let site = Site::new(&[(".opencode/plugins/a.js", "id a\nsay file"), (".opencode/commands/init.md", "Mine")]);
    let it = site.watch().await;
    let whole = it.state().await;
    for script in ["remove command", "id command", "child config-command", "remove a", "child a"] {
        site.save(".opencode/plugins/z.js", script);
        it.until_state(site.load().await.state().await).await;
        assert_ne!(it.state().await["commands"], whole["commands"], "{script}");
        fs::remove_file(site.path(".opencode/plugins/z.js")).unwrap();
        it.until_state(whole.clone()).await;
    }
}
