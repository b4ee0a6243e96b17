//! `install` and `plugin`, and writes that are cut short.

#[path = "../../js/npm/tests/npm/registry.rs"]
mod registry;

use std::{fs, os::unix::fs::PermissionsExt, process::Child};

use registry::Registry;
use serde_json::json;

use crate::{
    mock::AUTH_FILE,
    support::{Project, eventually, find, mentions},
};

const CONFIG: &str = ".opencode/opencode.json";

async fn with_registry(files: &[(&str, &str)]) -> (Project, Registry) {
    let (mut project, registry) = (Project::with(files).cold(), Registry::start().await);
    project
        .env
        .retain(|name, _| !name.to_lowercase().starts_with("npm_config_") && !name.to_lowercase().ends_with("_proxy"));
    registry.publish("@opencode-ai/plugin@1.19.6", json!({}));
    (project.var("npm_config_registry", &registry.url), registry)
}

/// Publishes a plugin that prints when it is imported, and adds an agent that is named after its version.
fn publish(registry: &Registry, version: &str) {
    let source = format!(
        "console.log('imported'); export default {{ id: 'p', setup: (c) => c.agent.transform((a) => a.update('v{version}', () => {{}})) }}"
    );
    registry.publish_files(
        &format!("p@{version}"),
        json!({"main": "index.js", "type": "module"}),
        &[("index.js", &source)],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn install_fetches_everything_and_runs_nothing() {
    let (project, registry) = with_registry(&[
        ("opencode.json", r#"{"plugin": ["p", "absent"]}"#),
        (".opencode/package.json", r#"{"dependencies": {"word": "^1"}}"#),
        (
            ".opencode/tool/say.js",
            "import word from 'word'; export default { description: 'd', args: {}, execute: () => word }",
        ),
    ])
    .await;
    publish(&registry, "1.0.0");
    registry.publish_files("word@1.0.0", json!({}), &[("index.js", "module.exports = 'hello'")]);
    let ran = project.run(&["install"]);
    assert_eq!(ran.code, Some(1));
    mentions(&ran.stderr, &["cannot install absent@latest", "opencode.json:1"]);
    mentions(&ran.stdout, &["p@latest", ".opencode/package.json", "@opencode-ai/plugin@1.19.6"]);
    assert!(!ran.stderr.contains("imported"));

    project.write("opencode.json", r#"{"plugin": ["p"]}"#);
    registry.content().log.clear();
    mentions(project.run(&["tool", "run", "say"]).ok(), &["hello"]);
    publish(&registry, "2.0.0");
    project.run(&["install"]).ok();
    assert!(find(&project.list("agent"), "v1.0.0").is_some());
    assert_eq!(registry.content().log, []);
    assert_eq!(fs::read_dir(project.path(".opencode")).unwrap().count(), 2);

    mentions(project.run(&["plugin", "update", "p"]).ok(), &["1.0.0 -> 2.0.0"]);
    assert!(find(&project.list("agent"), "v2.0.0").is_some());
    assert_eq!(project.run(&["plugin", "update", "q"]).code, Some(1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_install_leaves_nothing_in_the_way() {
    let (project, registry) = with_registry(&[("opencode.json", r#"{"plugin": ["p"]}"#)]).await;
    publish(&registry, "1.0.0");
    registry.content().stalled = true;
    let running = project.start(&["install"]);
    eventually("the download has begun", || registry.content().log.len() > 1);
    drop(running);
    registry.content().stalled = false;
    for mut child in [(); 3].map(|()| project.typing(&["install"], "")) {
        assert!(child.wait().unwrap().success());
    }
    assert!(find(&project.list("agent"), "v1.0.0").is_some());
    assert!(
        walkdir::WalkDir::new(project.root.join("cache")).into_iter().all(|entry| !entry
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with("draft-"))
    );
}

#[test]
fn a_zod_tool_runs_with_no_programs_and_then_with_no_network() {
    let source = "import { tool } from '@opencode-ai/plugin'
        export default tool({ description: 'd', args: { n: tool.schema.number().default(21) }, execute: async ({ n }) => `${n * 2}` })";
    let project = Project::with(&[(".opencode/tool/double.ts", source)]).cold().var("PATH", "");
    mentions(project.run(&["tool", "run", "double"]).ok(), &["42"]);
    mentions(project.var("npm_config_offline", "true").run(&["tool", "run", "double"]).ok(), &["42"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn add_and_remove_keep_the_file_as_it_was_written() {
    let original = "\u{feff}{\r\n\t// é\r\n\t\"plugin\": [\r\n\t\t// why\r\n\t\t\"kept\", // note\r\n\t],\r\n}\r\n";
    let (project, registry) = with_registry(&[("../dotfiles/config", original), (".opencode/.keep", "")]).await;
    let file = ".opencode/opencode.jsonc";
    std::os::unix::fs::symlink(project.path("../dotfiles/config"), project.path(file)).unwrap();
    publish(&registry, "1.0.0");
    let with = |entry: &str| original.replace("\t],", &format!("\t\t{entry},\r\n\t],"));

    project.run(&["plug", "p"]).ok();
    mentions(project.run(&["plugin", "add", "p@1"]).ok(), &["already lists p"]);
    assert_eq!(project.read(file), with("\"p\""));
    project.write("../dotfiles/config", with("[\"p\", {\"a\": 1}],\r\n\t\t\"p@0\""));
    project.run(&["plugin", "add", "-f", "p@1"]).ok();
    assert_eq!(project.read(file), with("[\"p@1\", {\"a\": 1}]"));
    project.run(&["plugin", "remove", "p"]).ok();
    assert_eq!(project.read(file), original);
    assert!(project.path(file).is_symlink() && !project.path(CONFIG).exists());
    assert_eq!(project.run(&["plugin", "remove", "p"]).code, Some(1));
}

#[tokio::test(flavor = "multi_thread")]
async fn add_tells_server_from_tui_and_writes_all_or_nothing() {
    let (project, registry) = with_registry(&[(".opencode/tui.json", "{\n  oops\n}")]).await;
    registry.publish(
        "both@1.0.0",
        json!({"exports": {"./server": {"import": "./s.js", "config": {"on": true}}, "./tui": "./t.js"}}),
    );
    registry.publish("themes@1.0.0", json!({"oc-themes": ["dark.json"]}));
    registry.publish("library@1.0.0", json!({"exports": {".": "./index.js"}}));
    mentions(project.run(&["plug", "both"]).stderr, &["tui.json:2"]);
    mentions(project.run(&["plug", "library"]).stderr, &["no plugin entry point"]);
    assert!(!project.path(CONFIG).exists());

    project.write(".opencode/tui.json", "");
    project.run(&["plug", "both"]).ok();
    project.run(&["plug", "-g", "themes"]).ok();
    let listed = |file| serde_json::from_str::<serde_json::Value>(&project.read(file)).unwrap()["plugin"].take();
    assert_eq!(listed(CONFIG), json!([["both", {"on": true}]]));
    assert_eq!(listed(".opencode/tui.json"), json!(["both"]));
    assert_eq!(listed("../home/.config/opencode/tui.json"), json!(["themes"]));
    assert_eq!(project.run(&["plugin", "remove", "both", "--json"]).json().as_array().unwrap().len(), 2);
}

#[test]
fn an_added_path_means_the_same_in_the_config() {
    let mut project = Project::with(&[
        ("sub/my \"dir\"/index.js", "export default { id: 'local', setup() {} }"),
        (CONFIG, r#"{"plugins": []}"#),
    ]);
    project.cwd = project.path("sub");
    project.run(&["plug", "./my \"dir\""]).ok();
    assert_eq!(project.read(CONFIG), r#"{"plugins": ["../sub/my \"dir\""]}"#);
    assert_eq!(find(&project.list("plugin"), "local").unwrap()["status"], "active");
    project.run(&["plugin", "remove", "./my \"dir\"/"]).ok();
    assert_eq!(project.read(CONFIG), r#"{"plugins": []}"#);
}

#[test]
fn an_entry_elsewhere_in_the_project_is_not_overridden_by_a_second() {
    let listed = r#"{"plugin": [["./pack", {"kept": true}]]}"#;
    let project = Project::with(&[
        ("opencode.json", listed),
        ("pack/package.json", r#"{"module": "src/entry.ts"}"#),
        ("pack/src/entry.ts", ""),
    ]);
    mentions(project.run(&["plug", "./pack"]).ok(), &["opencode.json already lists ./pack"]);
    assert!(project.read("opencode.json") == listed && !project.path(CONFIG).exists());
}

#[test]
fn edits_keep_placeholders_comments_and_the_mode() {
    let project = Project::with(&[(".opencode/a.js", "")]);
    for (verb, before, after) in [
        (
            "add",
            r#"{"n": {env:N}, "s": "{env:N}", "plugin": []}"#,
            r#"{"n": {env:N}, "s": "{env:N}", "plugin": ["./a.js"]}"#,
        ),
        (
            "remove",
            "{\"plugin\": [\r\n  \"./a.js\", // why\r\n  \"b\"\r\n]}",
            "{\"plugin\": [\r\n  // why\r\n  \"b\"\r\n]}",
        ),
        (
            "remove",
            "{\"plugin\": [\n  \"b\", // b\n  [\"./a.js\", {}] // a\n]}",
            "{\"plugin\": [\n  \"b\" // b\n  // a\n]}",
        ),
    ] {
        project.write(CONFIG, before);
        fs::set_permissions(project.path(CONFIG), PermissionsExt::from_mode(0o640)).unwrap();
        project.run(&["plugin", verb, "./.opencode/a.js"]).ok();
        assert_eq!(project.read(CONFIG), after);
        assert_eq!(project.path(CONFIG).metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_package_is_installed_again() {
    let (project, registry) = with_registry(&[("opencode.json", r#"{"plugin": ["p"]}"#)]).await;
    publish(&registry, "1.0.0");
    project.run(&["install"]).ok();
    let mut files = walkdir::WalkDir::new(project.root.join("cache")).into_iter().map(|it| it.unwrap().into_path());
    let file = files.find(|path| path.ends_with("p/index.js")).unwrap();
    let whole = fs::read(&file).unwrap();
    for (args, left) in [(&["check"][..], 20), (&["install"], 0), (&["plugin", "update"], 0)] {
        fs::write(&file, &whole[..left]).unwrap();
        project.run(args).ok();
        assert_eq!(fs::read(&file).unwrap(), whole, "{args:?}");
    }
}

/// Kills `start` as soon as it touches the folder of `file`, several times, and then lets it finish.
fn kill_while_writing(project: &Project, file: &str, old: &str, start: impl Fn() -> Child) {
    project.write(file, old);
    assert!(start().wait().unwrap().success());
    let (new, path) = (project.read(file), project.path(file));
    assert!(new != old);
    let listing = || -> Vec<_> {
        let entries = fs::read_dir(path.parent().unwrap()).unwrap().flatten();
        entries.map(|entry| (entry.file_name(), entry.metadata().ok().map(|file| file.modified().unwrap()))).collect()
    };
    for _ in 0..4 {
        project.write(file, old);
        let (before, mut child) = (listing(), start());
        while listing() == before && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert!([old, &new].contains(&&*project.read(file)));
    }
    project.write(file, old);
    assert!(start().wait().unwrap().success());
    assert!(project.read(file) == new);
    assert_eq!(listing().len(), 1);
}

#[test]
fn a_killed_write_leaves_the_old_content_or_the_new() {
    let (project, bulk) = (Project::with(&[("p.js", "")]), "x".repeat(2 << 20));
    kill_while_writing(&project, CONFIG, &format!("// {bulk}\n{{}}"), || project.typing(&["plug", "./p.js"], ""));
    fs::remove_file(project.path(CONFIG)).unwrap();
    let old = json!({"big": {"type": "api", "key": "k", "notes": bulk}}).to_string();
    kill_while_writing(&project, AUTH_FILE, &old, || project.typing(&["auth", "login", "acme"], "key\n"));
}
