use plugfold_core::{Loader, Stage};
use serde_json::json;

use crate::rig::{Rig, mentions, run};

fn mark(name: &str) -> String {
    format!("async () => ({{ 'shell.env': (_, out) => void out.trail.push({name}) }})")
}

async fn trail(rig: &Rig) -> serde_json::Value {
    rig.hook("shell.env", json!({"trail": []})).await.unwrap()["trail"].take()
}

#[test]
fn each_failure_names_its_stage_and_place() {
    run(async {
        let rig = Rig::new(&[
            ("empty/notes.txt", ""),
            ("escapes/package.json", r#"{"main": "../syntax.ts"}"#),
            ("future/package.json", r#"{"name": "future", "main": "i.js", "engines": {"opencode": ">=9"}}"#),
            ("future/i.js", ""),
            ("syntax.ts", "type A = 1\nexport const a = (\n"),
            ("throws.ts", "interface A {\n  a: 1\n}\nthrow new Error('no')"),
            ("constant.ts", "export const Plugin = async () => ({})\nexport const LIMIT = 3"),
            ("no-id.ts", "type A = 1\nexport default { setup() {} }"),
            ("tui.ts", "export default { id: 't', tui() {} }"),
            ("factory.ts", "type A = 1\n\nexport const Plugin = async () => {\n  throw new Error('no')\n}"),
        ]);
        for (name, stage, brief) in [
            ("absent.ts", Stage::Install, "opencode.json:1 plugin-not-found"),
            ("empty", Stage::Install, "opencode.json:1 plugin-not-found"),
            ("escapes", Stage::Entry, "escapes/package.json entry-outside"),
            ("future@file:future", Stage::Compatibility, "opencode.json:1 plugin-incompatible"),
            ("syntax.ts", Stage::Load, "syntax.ts:"),
            ("throws.ts", Stage::Load, "throws.ts:4 exception"),
            ("constant.ts", Stage::Load, "constant.ts plugin-shape"),
            ("no-id.ts", Stage::Load, "no-id.ts:2 plugin-no-id"),
            ("tui.ts", Stage::Load, "tui.ts plugin-shape"),
            ("factory.ts", Stage::Setup, "factory.ts:4 exception"),
        ] {
            let problems = rig.load(&[name]).await;
            assert_eq!(problems[0].stage, Some(stage), "{problems:#?}");
            mentions(rig.brief(&problems[0]), brief);
        }
    });
}

#[test]
fn server_wins_over_the_half_written_for_opencode_2() {
    run(async {
        let both = format!("export default {{ id: 'both', setup() {{ throw 1 }}, server: {} }}", mark("'server'"));
        assert_eq!(trail(&Rig::open(&[("both.ts", &both)]).await).await, json!(["server"]));
    });
}

#[test]
fn only_files_that_share_a_module_share_a_sandbox() {
    run(async {
        let count = |import: &str| {
            format!("{import}\nconst n = globalThis.n = (globalThis.n ?? 0) + 1\nexport const P = {}", mark("n"))
        };
        let (shares, alone) = (count("import './lib/shared'"), count(""));
        let rig =
            Rig::open(&[("a.ts", &shares), ("b.ts", &alone), ("c.ts", &shares), ("lib/shared.ts", "export {}")]).await;
        assert_eq!(trail(&rig).await, json!([1, 1, 2]));
        assert!(rig.loader.files(&rig.declare("a.ts")).contains(&rig.root.join("lib/shared.ts")));
    });
}

#[test]
fn a_sibling_that_exits_while_it_is_imported_costs_only_itself() {
    run(async {
        let good = format!("import './lib/shared'\nexport const P = {}", mark("'good'"));
        let exits = "import './lib/shared'\nprocess.exit(3)";
        let rig = Rig::new(&[("a.ts", &good), ("b.ts", exits), ("c.ts", &good), ("lib/shared.ts", "export {}")]);
        let problems = rig.load(&["a.ts", "b.ts", "c.ts"]).await;
        assert_eq!(problems.iter().map(|problem| &*problem.code).collect::<Vec<_>>(), ["exit"]);
        assert_eq!(trail(&rig).await, json!(["good", "good"]));
    });
}

#[test]
fn imports_overlap_and_setups_do_not() {
    run(async {
        let waits = "while (!process.env.SECOND_IMPORTED) await new Promise((go) => setTimeout(go, 1))";
        let first = format!("{waits}\nexport const P = {}", mark("1"));
        let second = format!("process.env.SECOND_IMPORTED = '1'\nexport const P = {}", mark("2"));
        assert_eq!(trail(&Rig::open(&[("a.ts", &first), ("b.ts", &second)]).await).await, json!([1, 2]));
    });
}

#[test]
fn a_plugin_that_an_index_file_passes_on_runs_once() {
    run(async {
        let rig = Rig::open(&[
            ("guard.ts", &format!("export const P = {}", mark("1"))),
            ("index.ts", "export * from './guard'"),
        ])
        .await;
        assert_eq!(trail(&rig).await, json!([1]));
        assert_eq!(rig.problems(), ["index.ts plugin-duplicate"]);
        mentions(&rig.engine.problems()[0].message, "guard.ts");
    });
}

#[test]
fn a_failed_replacement_brings_back_the_old_code() {
    run(async {
        let rig = Rig::open(&[("a.ts", &format!("export const P = {}", mark("'old'")))]).await;
        rig.write("a.ts", "export const P = () => { throw new Error('broken') }");
        mentions(rig.load(&["a.ts"]).await, "broken");
        assert_eq!(trail(&rig).await, json!(["old"]));
    });
}

#[test]
fn a_package_used_in_place_gets_its_own_dependencies() {
    run(async {
        let rig = Rig::new(&[
            (
                "pkg/package.json",
                r#"{"name": "pkg", "version": "2.1.0", "main": "i.js", "dependencies": {"dep": "file:../dep"}}"#,
            ),
            ("pkg/i.js", &format!("import word from 'dep'\nexport default {{ server: {} }}", mark("word"))),
            ("dep/package.json", r#"{"name": "dep", "main": "i.js"}"#),
            ("dep/i.js", "module.exports = 'dependency'"),
        ]);
        assert_eq!(rig.load(&["pkg@file:pkg"]).await, []);
        assert_eq!(trail(&rig).await, json!(["dependency"]));
        let status = rig.engine.statuses().remove(0);
        assert_eq!((&*status.id, status.source.version.as_deref()), ("pkg", Some("2.1.0")));
    });
}
