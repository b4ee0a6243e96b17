//! Which plugins load, in what order and with what options.

use plugfold_builtin::{defaults, tui_config};
use plugfold_core::{State, Target, plugin};
use serde_json::json;

use crate::support::Site;

#[tokio::test]
async fn tools_come_first_then_plugins_in_config_order() {
    let site = Site::new(&[
        ("~/.config/opencode/plugins/g.js", "say global"),
        ("opencode.json", r#"{"plugin": [["./b.js", {"n": 1}], "./a.js", ["./.opencode/plugins/2.js", {"n": 2}]]}"#),
        (".opencode/opencode.json", r#"{"plugins": ["../b.js"]}"#),
        ("a.js", "say a"),
        ("b.js", "say b"),
        (".opencode/plugins/2.js", "say two"),
        (".opencode/plugins/10.js", "say ten"),
        (".opencode/plugins/types.d.ts", "garbage"),
        (".opencode/tools/t.js", "say tool"),
    ]);
    assert_eq!(site.load().await.trace(), r#"tool;global;a;b;ten;two{"n":2};"#);
    let pure = site.load_with(|options| options.pure = true).await;
    assert_eq!(*pure.imports.lock(), ["t.js"]);
}

#[tokio::test]
async fn two_routes_to_one_file_load_it_once() {
    let site = Site::new(&[
        ("opencode.json", r#"{"plugin": ["./.opencode/plugins"]}"#),
        (".opencode/plugins/index.ts", "say x"),
    ]);
    site.link(".opencode/plugins/link.ts", "index.ts");
    assert_eq!(site.load().await.trace(), "x;");
}

#[tokio::test]
async fn packages_are_told_apart_by_name() {
    let specs =
        ["a@1", "@s/b@^2", "a@file:/x@y", "git+ssh://git@h/one", "git+ssh://git@h/two", "my-opencode-copilot-auth"];
    let site = Site::new(&[("opencode.json", &json!({ "plugin": specs }).to_string())]);
    let declared = site.load_with(|options| options.loader = None).await.project.declarations();
    assert_eq!(declared.iter().map(|it| &it.spec).collect::<Vec<_>>(), specs[1..].iter().collect::<Vec<_>>());
    assert_eq!(declared[0].target, Target::Package("@s/b".into()));
}

#[tokio::test]
async fn of_two_files_with_one_id_only_the_later_is_set_up() {
    let site = Site::new(&[
        (".opencode/plugins/1.js", "id same\nchild never"),
        (".opencode/plugins/2.js", "say other"),
        (".opencode/plugins/3.js", "id same\nsay new"),
    ]);
    let it = site.load().await;
    assert_eq!(it.trace(), "other;new;");
    assert_eq!(it.codes().await, ["plugin-duplicate 1.js"]);
}

#[tokio::test]
async fn a_failed_import_has_a_status_and_a_missing_file_is_found_without_scripts() {
    let site = Site::new(&[("opencode.json", "{\"plugin\": [\n\"./gone.js\", \"./ok\"]}"), ("ok.ts", "")]);
    let statuses = site.load().await.engine.statuses();
    let failed = statuses.iter().find(|status| status.source.spec.as_deref() == Some("./gone.js")).unwrap();
    assert_eq!(failed.state, State::Failed);
    assert_eq!(site.load_with(|options| options.loader = None).await.codes().await, ["plugin-missing opencode.json:2"]);
}

#[tokio::test]
async fn the_default_list_can_be_edited() {
    let project = Site::new(&[]).load().await.project;
    let idle = |id| plugin(id, async |_| Ok(()));
    let list = defaults(&project).without("config").swap(idle("agent")).before("command", idle("mine"));
    assert_eq!(list.ids().take(4).collect::<Vec<_>>(), ["core/config-reference", "agent", "mine", "command"]);
    let engine = plugfold_core::PluginV2::new();
    assert_eq!(engine.load(list).await, []);
    assert_eq!(engine.snapshot().agents(), []);
}

#[tokio::test]
async fn tui_files_are_joined_and_merged() {
    let site = Site::new(&[
        ("~/.config/opencode/tui.json", r#"{"plugin": ["a@1", "b"], "plugin_enabled": {"x": false}}"#),
        (".opencode/tui.jsonc", r#"{"plugin": ["a@2", 3], "plugin_enabled": {"y": true}}"#),
    ]);
    let tui = tui_config(site.load().await.project.options());
    assert_eq!(tui.declarations.iter().map(|it| &it.spec).collect::<Vec<_>>(), ["b", "a@2"]);
    assert_eq!(tui.settings["plugin_enabled"], json!({ "x": false, "y": true }));
    assert_eq!(tui.problems.len(), 1);
}
