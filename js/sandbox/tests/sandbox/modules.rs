use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use plugfold_core::Problem;
use plugfold_sandbox::{Deadline, Packages, function_location, rquickjs::Object};
use serde_json::json;

use crate::support::{Project, default_export, patient, run};

#[test]
fn typescript_runs_with_its_own_constructs() {
    let project = Project::new(&[
        ("types.ts", "export interface Shape { sides: number }"),
        ("lib/index.ts", "export enum Color { Red = 1, Blue }\nexport namespace Box { export const size = 3 }"),
        ("dot.ts", "export class Dot { constructor(public x: number) {} }"),
        (
            "main.ts",
            "#!/usr/bin/env bun\nimport { Shape } from './types'\nimport { Color, Box } from './lib'\n\
             import { Dot } from './dot.js'\nconst shape: Shape = { sides: await 4 }\n\
             export default [shape.sides, Color.Blue, Box.size, new Dot(7).x] satisfies number[]",
        ),
    ]);
    assert_eq!(project.load("main.ts"), Ok(json!([4, 2, 3, 7])));
    assert_eq!(project.load("main.ts"), Ok(json!([4, 2, 3, 7])), "from the cache");
}

#[test]
fn jsx_uses_the_runtime_that_the_file_names() {
    let project = Project::new(&[
        ("node_modules/ui/jsx-runtime.js", "export const jsx = (tag, props) => [tag, props]"),
        ("main.tsx", "/** @jsxImportSource ui */\nexport default <b id='x'>hi</b>"),
    ]);
    assert_eq!(project.load("main.tsx"), Ok(json!(["b", {"id": "x", "children": "hi"}])));
}

#[test]
fn failures_name_the_line_that_the_user_wrote() {
    let types = "type A = {\n  a: 1\n}\n\n";
    let project = Project::new(&[
        ("throws.ts", &format!("{types}function f(a: A) {{\n  throw new Error('no')\n}}\nf(null!)")),
        ("syntax.ts", &format!("{types}const = 1")),
        ("decorator.ts", &format!("{types}class B {{ @logged run() {{}} }}")),
        ("regex.ts", &format!("{types}export default /(/")),
        ("missing.ts", &format!("{types}import './gone'")),
        ("export.ts", &format!("{types}import {{ b }} from './a.ts'\nb()")),
        ("builtin.ts", &format!("{types}import {{ nope }} from 'probe'\nnope()")),
        ("a.ts", "export const a = 1"),
        ("package.ts", &format!("{types}import {{ boom }} from 'dep'\nboom()")),
        ("node_modules/dep/index.js", "exports.boom = () => { throw new TypeError('boom') }"),
        ("addon.js", "\nrequire('./x.node')"),
        ("x.node", ""),
        ("json.js", "import './bad.json'"),
        ("bad.json", "{\n\"a\": }"),
    ]);
    assert_eq!(project.failure("throws.ts"), "throws.ts:6: no");
    assert_eq!(project.failure("syntax.ts"), "syntax.ts:5: Unexpected token");
    assert_eq!(project.failure("decorator.ts"), "decorator.ts:5: decorators are not supported");
    assert!(project.failure("regex.ts").starts_with("regex.ts:5: "));
    assert_eq!(project.failure("missing.ts"), "missing.ts:5: Cannot find module './gone'");
    assert_eq!(project.failure("export.ts"), "export.ts:5: './a.ts' has no export named 'b'");
    assert_eq!(project.failure("builtin.ts"), "builtin.ts:5: 'probe' has no export named 'nope'");
    assert_eq!(project.failure("package.ts"), "package.ts:6: boom");
    assert_eq!(project.failure("addon.js"), "addon.js:2: x.node is a native addon, which plugfold cannot load");
    assert!(project.failure("json.js").starts_with("bad.json:2: "));
    assert!(project.failure("absent.ts").starts_with("absent.ts:0: cannot read the file"));
}

#[test]
fn a_failed_import_leaves_the_sandbox_usable() {
    let project = Project::new(&[
        ("shared.ts", "export const value = 5"),
        ("bad.ts", "import './shared'\nimport './gone'"),
        ("throws.ts", "import './shared'\nthrow new Error('no')"),
        ("good.ts", "export { value as default } from './shared'"),
    ]);
    let sandbox = project.sandbox();
    for file in ["bad.ts", "throws.ts", "bad.ts", "throws.ts"] {
        assert!(default_export(&sandbox, file).is_err());
    }
    assert_eq!(default_export(&sandbox, "good.ts"), Ok(json!(5)));
}

#[test]
fn files_as_people_save_them_load_alike() {
    let project = Project::new(&[
        (
            "naïve #1?/main.ts",
            "\u{FEFF}import a from './é.json'\r\nconst b: string = `x\r\ny`\r\nexport default [a, b]\r\n",
        ),
        ("naïve #1?/é.json", "\u{FEFF}{\r\n// note\r\n\"a\": [1,],}"),
    ]);
    assert_eq!(project.load("naïve #1?/main.ts"), Ok(json!([{"a": [1]}, "x\ny"])));
    project.write("wide.ts", b"\xFF\xFEe\0");
    assert!(project.failure("wide.ts").contains("UTF-8"));
}

#[test]
fn deep_nesting_is_an_error_and_not_a_crash() {
    let project = Project::new(&[("deep.ts", &format!("export default {}{}", "[".repeat(20_000), "]".repeat(20_000)))]);
    assert_eq!(project.load("deep.ts").unwrap_err().code, "syntax");
    project.write("deeper.js", "(".repeat(5_000_000));
    assert_eq!(project.failure("deeper.js"), "deeper.js:1: brackets are nested too deeply");
}

#[test]
fn commonjs_and_modules_import_each_other() {
    let project = Project::new(&[
        ("made.cjs", "for (const name of ['a', 'b']) exports[name] = name"),
        (
            "compiled.js",
            "Object.defineProperty(exports, '__esModule', { value: true }); exports.default = 1; exports.c = 2",
        ),
        ("forward.js", "module.exports = { ...require('./compiled'), d: require('./esm.mjs').e }"),
        ("esm.mjs", "export const e = 3; export default 4"),
        ("star.mjs", "export * from './forward.js'"),
        (
            "main.mjs",
            "import { a } from './made.cjs'; import one from './compiled.js'; import * as star from './star.mjs'\n\
             const { default: four, __esModule } = require('./esm.mjs')\n\
             export default [a, one, { ...star }, Object.keys(await import('./made.cjs')), four, __esModule]",
        ),
    ]);
    assert_eq!(project.load("main.mjs"), Ok(json!(["a", 1, {"c": 2, "d": 3}, ["a", "b", "default"], 4, true])));
}

#[test]
fn require_refuses_a_cycle_through_a_module() {
    let project = Project::new(&[
        ("a.mjs", "import './b.cjs'"),
        ("b.cjs", "require('./c.mjs')"),
        ("c.mjs", "import './a.mjs'"),
        ("self.mjs", "[1].map(() => require('./self.mjs'))"),
        ("awaits.mjs", "await 1"),
        ("sync.cjs", "require('./awaits.mjs')"),
        ("done.mjs", "export const value = 1"),
        ("fine.mjs", "import './done.mjs'; export default require('./done.mjs').value"),
    ]);
    for entry in ["a.mjs", "b.cjs", "c.mjs", "self.mjs"] {
        let outcome = project.load(entry);
        assert!(entry == "b.cjs" || outcome.unwrap_err().code == "require-cycle", "{entry}");
    }
    assert!(project.failure("sync.cjs").contains("top-level await"));
    assert_eq!(project.load("fine.mjs"), Ok(json!(1)));
}

#[test]
fn data_files_and_import_meta() {
    let project = Project::new(&[
        ("note.md", "# hi"),
        ("data.json", r#"{"version": 2}"#),
        ("count.js", "export default (globalThis.count = (globalThis.count ?? 0) + 1)"),
        (
            "main.ts",
            "import note from './note.md' with { type: 'text' }\nimport { version } from './data.json'\n\
             const fresh = async (n: number) => (await import(`./count.js?v=${n}`)).default\n\
             const failed = await import('./gone').catch((error) => error.code)\n\
             export default [note, version, await fresh(1), await fresh(2), await fresh(1), failed, import.meta.file,\n\
               import.meta.url === 'file://' + __filename, require.resolve('./count') === import.meta.dir + '/count.js']",
        ),
    ]);
    assert_eq!(project.load("main.ts"), Ok(json!(["# hi", 2, 1, 2, 1, "ERR_MODULE_NOT_FOUND", "main.ts", true, true])));
}

#[test]
fn packages_resolve_by_buns_conditions_and_tsconfig_paths() {
    let project = Project::new(&[
        ("tsconfig.json", r#"{"compilerOptions": {"paths": {"@/*": ["./src/*"],}}}"#),
        ("src/x.ts", "export default 'aliased'"),
        ("node_modules/dep/package.json", r#"{"exports": {"browser": "./no.js", "bun": "./bun.js"}}"#),
        ("node_modules/dep/bun.js", "export default 'bun'"),
        ("main.ts", "import x from '@/x'; import dep from 'dep'; export default [x, dep]"),
        ("other/tsconfig.json", r#"{"extends": "@absent/tsconfig"}"#),
        ("other/main.ts", "export { default } from 'dep'"),
    ]);
    assert_eq!(project.load("main.ts"), Ok(json!(["aliased", "bun"])));
    assert_eq!(project.load("other/main.ts"), Ok(json!("bun")));
}

#[test]
fn only_the_used_part_of_a_pure_barrel_loads() {
    let loaded = |manifest: &str, main: &str| {
        Project::new(&[
            ("node_modules/big/package.json", manifest),
            ("node_modules/big/index.js", "export * as A from './a.js'; export { b } from './b.js'"),
            ("node_modules/big/a.js", "export const a = (globalThis.log += 'a')"),
            ("node_modules/big/b.js", "export const b = (globalThis.log += 'b')"),
            ("log.js", "globalThis.log = ''"),
            ("main.js", &format!("import './log.js'; {main}; export default log")),
        ])
        .load("main.js")
        .unwrap()
    };
    let pure = r#"{"sideEffects": []}"#;
    assert_eq!(loaded(pure, "import { A } from 'big'; A.a.length"), "a");
    assert_eq!(loaded(pure, "import * as big from 'big'; big.b.length"), "b");
    assert_eq!(loaded(pure, "import * as big from 'big'; Object.keys(big)"), "ab");
    assert_eq!(loaded("{}", "import { A } from 'big'"), "ab");
}

#[test]
fn a_layers_getters_are_read_only_when_imported() {
    let project = Project::new(&[
        (
            "named.js",
            "import probe, { look } from 'node:probe'; export default [probe.look === look, 'paid' in globalThis]",
        ),
        ("whole.js", "import * as probe from 'probe'; export default 'costly' in probe"),
        ("fallback.js", "import { look } from 'stand-in'; export default look()"),
    ]);
    assert_eq!(project.load("named.js"), Ok(json!([true, false])));
    assert_eq!(project.load("whole.js"), Ok(json!(true)));
    assert_eq!(project.load("fallback.js"), Ok(json!(1)));
    project.write("node_modules/stand-in/index.js", "exports.look = () => 'installed'");
    assert_eq!(project.load("fallback.js"), Ok(json!("installed")));
}

#[test]
fn an_alias_wins_over_an_installed_package() {
    let mut project = Project::new(&[
        ("node_modules/dep/index.js", ""),
        ("main.js", "import { look } from 'dep'; export default look()"),
    ]);
    project.options.aliases = vec![("dep", "node:probe")];
    assert_eq!(project.load("main.js"), Ok(json!(1)));
}

#[test]
fn a_missing_package_is_installed_off_the_clock() {
    struct Slow(PathBuf);
    impl Packages for Slow {
        fn locate(&self, package: &str, _: &Path) -> BoxFuture<'static, Result<Option<PathBuf>, Problem>> {
            let (root, known) = (self.0.clone(), package == "@far/away");
            tokio::time::sleep(Duration::from_millis(if known { 2500 } else { 0 }))
                .map(move |()| if known { Ok(Some(root)) } else { Err(Problem::error("install", "offline")) })
                .boxed()
        }
    }
    let mut project = Project::new(&[
        ("store/part.js", "export default 1"),
        ("main.ts", "import '@far/away/part'; await new Promise((done) => setTimeout(done, 5))"),
        ("other.ts", "import 'unknown'"),
    ]);
    project.options.packages = Some(Arc::new(Slow(project.root.join("store"))));
    let sandbox = project.sandbox();
    run(async move { sandbox.import("main.ts".as_ref(), &Deadline::new("import", Duration::from_secs(2))).await })
        .unwrap();
    assert_eq!(project.failure("other.ts"), "other.ts:1: offline");
}

#[test]
fn the_cache_follows_content_and_survives_damage() {
    let mut project = Project::new(&[("main.ts", "export default 1")]);
    let only_file = |project: &Project| {
        let files: Vec<_> = project.root.join("cache").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert_eq!(files.len(), 1);
        files[0].clone()
    };
    assert_eq!(project.load("main.ts"), Ok(json!(1)));
    project.write("main.ts", "export default 2");
    assert_eq!(project.load("main.ts"), Ok(json!(2)));

    let intact = std::fs::read(only_file(&project)).unwrap();
    let mut flipped = intact.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for damaged in [&flipped[..], &intact[..intact.len() / 2], &[]] {
        std::fs::write(only_file(&project), damaged).unwrap();
        assert_eq!(project.load("main.ts"), Ok(json!(2)));
        assert_eq!(std::fs::read(only_file(&project)).unwrap(), intact);
    }

    project.options.cache = Some(project.root.join("main.ts/cache"));
    let host = project.host();
    assert_eq!(default_export(&host.sandbox("sample").unwrap(), "main.ts"), Ok(json!(2)));
    assert_eq!(host.cache_problem().unwrap().code, "cache-unwritable");
}

#[test]
fn local_files_follow_every_kind_of_import_and_run_nothing() {
    let project = Project::new(&[
        (
            "main.ts",
            "import './a'; import 'dep'; import './gone'; import type { T } from './t'; () => import('./b.js'); throw 1",
        ),
        ("a.ts", "import './main'; import './broken'"),
        ("b.js", "require('./c.json')"),
        ("c.json", "1"),
        ("t.ts", ""),
        ("broken.ts", "const ="),
        ("node_modules/dep/index.js", ""),
    ]);
    let expected =
        ["main.ts", "a.ts", "gone.ts", "gone.js", "b.js", "broken.ts", "c.json"].map(|name| project.root.join(name));
    assert_eq!(project.host().local_files(&project.root.join("main.ts")), expected);
}

#[test]
fn a_function_knows_its_source_line() {
    let project = Project::new(&[("main.ts", "interface A {\n}\n\n\nexport default {\n  run: (a: A) => a,\n}")]);
    let sandbox = project.sandbox();
    let place = run(async move {
        let module = sandbox.import("main.ts".as_ref(), &patient()).await?;
        sandbox
            .enter(|ctx| Ok(function_location(&module.get::<Object>(ctx)?.get::<_, Object>("default")?.get("run")?)))
            .await
    });
    let place = place.unwrap().unwrap();
    assert_eq!((place.file, place.line), (project.root.join("main.ts"), Some(6)));
}

#[test]
fn a_read_that_might_never_end_is_refused() {
    let project = Project::new(&[("piped/main.ts", "import 'package'"), ("huge.ts", "")]);
    assert!(
        std::process::Command::new("mkfifo").arg(project.root.join("piped/package.json")).status().unwrap().success()
    );
    std::fs::File::create(project.root.join("huge.ts")).unwrap().set_len(1 << 30).unwrap();
    assert_eq!(project.load("piped/main.ts").unwrap_err().code, "module-not-found");
    assert!(project.load("huge.ts").unwrap_err().message.contains("over 256 MiB"));
}
