//! Faults that OpenCode's users have reported, each with what plugfold does instead.

use std::time::Duration;

use plugfold::{Call, Limits};
use serde_json::{Value, json};

use crate::support::{Project, describer, eventually, find, mentions, tool};

const PLUGIN: &str = ".opencode/plugins/it.ts";

/// The problems of a project, as one text to search.
fn problems(project: &Project) -> String {
    Value::from(project.problems()).to_string()
}

#[test]
fn a_plugin_that_fails_to_import_has_a_status_and_fails_the_check() {
    let project = Project::with(&[(PLUGIN, "type A = 1\n\nthrow new Error('no licence file')\n")]);
    let plugins = project.list("plugin");
    let plugin = find(&plugins, project.path(PLUGIN).to_str().unwrap()).unwrap();
    assert_eq!((&plugin["status"], &plugin["stage"]), (&json!("failed"), &json!("load")));
    let check = project.run(&["check"]);
    assert_eq!(check.code, Some(1));
    mentions(check.stdout, &["no licence file", "it.ts:3", "3 | throw new Error", "stage load"]);
}

#[test]
fn an_exported_helper_is_named_and_harms_nothing() {
    let plugin =
        "export function tidy() {}\nexport const Real = async () => ({ 'shell.env': (_, out) => { out.env.A = '1' } })";
    let project = Project::with(&[(PLUGIN, plugin)]);
    let ran = project.run(&["hook", "run", "shell.env", "--output", r#"{"env":{}}"#]);
    assert_eq!(ran.json(), json!({ "env": { "A": "1" } }));
    mentions(problems(&project), &["tidy"]);
}

#[test]
fn an_exported_constant_is_named_with_the_form_that_avoids_it() {
    let project = Project::with(&[(PLUGIN, "export const RETRIES = 3\nexport const Real = async () => ({})")]);
    mentions(problems(&project), &["RETRIES", "server"]);
}

#[test]
fn a_tool_file_with_a_bad_import_costs_only_itself() {
    let bad = format!("import './gone.ts'\n{}", tool("return 'bad'"));
    let project =
        Project::with(&[(".opencode/tools/bad.ts", &bad), (".opencode/tools/good.ts", &tool("return 'fine'"))]);
    let ran = project.run(&["tool", "run", "good"]);
    mentions(&ran.stderr, &["bad.ts", "gone.ts"]);
    assert_eq!(ran.ok(), "fine\n");
}

#[tokio::test]
async fn a_factory_that_never_settles_is_named_at_its_deadline() {
    let project = Project::with(&[
        (".opencode/plugins/a-stuck.ts", "export const Stuck = () => new Promise(() => {})"),
        (".opencode/plugins/b.ts", &describer("b", "build", "loaded")),
    ]);
    let limits = Limits { setup: Duration::from_secs(3), ..Limits::default() };
    let runtime = project.builder().limits(limits).open().await.unwrap();
    mentions(json!(runtime.problems()), &["a-stuck.ts", "setup"]);
    assert_eq!(runtime.snapshot().agent("build").unwrap().description.as_deref(), Some("loaded"));
}

#[test]
fn the_client_answers_while_plugins_load() {
    let plugin = "export const Early = async ({ client }) => {
        const [config, agents] = [await client.config.get(), await client.app.agents()]
        console.log('saw', config.data.username, agents.data.some((it) => it.name === 'scout'))
        return {}
    }";
    let project =
        Project::with(&[(PLUGIN, plugin), ("opencode.json", r#"{"username": "me", "agent": {"scout": {}}}"#)]);
    mentions(project.run(&["check"]).stderr, &["saw me true"]);
}

#[test]
fn plugins_load_by_name_and_a_throw_names_its_plugin() {
    let project = Project::with(&[]);
    for name in ["40", "20", "50", "10", "30"] {
        let hook = format!(
            "(input, out) => {{ if (input.stop === '{name}') throw new Error('halt'); out.system.push('{name}') }}"
        );
        let plugin = format!("export default async () => ({{ 'experimental.chat.system.transform': {hook} }})");
        project.write(&format!(".opencode/plugins/{name}.ts"), plugin);
    }
    let run = |input| {
        project.run(&[
            "hook",
            "run",
            "experimental.chat.system.transform",
            "--input",
            input,
            "--output",
            r#"{"system":[]}"#,
        ])
    };
    assert_eq!(run("{}").json(), json!({ "system": ["10", "20", "30", "40", "50"] }));
    let stopped = run(r#"{"stop":"30"}"#);
    assert_eq!(stopped.code, Some(1));
    mentions(stopped.stderr, &["halt", "30.ts"]);
}

#[test]
fn a_plugin_reached_twice_runs_once_and_both_routes_are_named() {
    let project = Project::with(&[
        (".opencode/plugins/index.ts", "export { Twice } from './twice.ts'"),
        (
            ".opencode/plugins/twice.ts",
            "export const Twice = async () => ({ 'chat.params': (_, out) => { out.topK++ } })",
        ),
    ]);
    assert_eq!(project.run(&["hook", "run", "chat.params", "--output", r#"{"topK":0}"#]).json(), json!({ "topK": 1 }));
    mentions(problems(&project), &["index.ts", "twice.ts"]);
}

#[test]
fn permission_ask_fires_with_a_warning_that_opencode_never_does() {
    let plugin = "export default async () => ({ 'permission.ask': (it, out) => { if (it.pattern[0] === 'staging') out.status = 'allow' } })";
    let ask =
        "await context.ask({ permission: 'deploy', patterns: [args.to], always: [], metadata: {} }); return 'done'";
    let config = r#"{"permission": {"deploy": "ask"}}"#;
    let project =
        Project::with(&[(PLUGIN, plugin), (".opencode/tools/ship.ts", &tool(ask)), ("opencode.json", config)]);
    assert_eq!(project.run(&["tool", "run", "ship", "--args", r#"{"to":"staging"}"#]).ok(), "done\n");
    mentions(project.run(&["tool", "run", "ship", "--args", r#"{"to":"live"}"#]).stderr, &["nobody to ask"]);
    mentions(problems(&project), &["permission.ask", "OpenCode"]);
}

#[test]
fn assigning_new_args_works_with_a_warning_that_opencode_loses_them() {
    let plugin = "export default async () => ({ 'tool.execute.before': (_, out) => { out.args = { word: 'new' } } })";
    let project = Project::with(&[(PLUGIN, plugin), (".opencode/tools/say.ts", &tool("return args.word"))]);
    let ran = project.run(&["tool", "run", "say", "--args", r#"{"word":"old"}"#]);
    mentions(problems(&project), &["args", "OpenCode"]);
    assert_eq!(ran.ok(), "new\n");
}

#[test]
fn tools_get_parsed_arguments() {
    let tool = "import { tool } from '@opencode-ai/plugin'
        export default tool({ description: 'd', args: { limit: tool.schema.number().max(9).default(3) }, execute: (it) => `${it.limit}` })";
    let project = Project::with(&[(".opencode/tools/top.ts", tool)]);
    assert_eq!(project.run(&["tool", "run", "top"]).ok(), "3\n");
    let refused = project.run(&["tool", "run", "top", "--args", r#"{"limit":10}"#]);
    assert_eq!(refused.code, Some(1));
    mentions(refused.stderr, &["limit", "9"]);
}

#[test]
fn the_version_and_file_really_loaded_are_shown() {
    let project = Project::with(&[
        ("opencode.json", r#"{"plugin": ["greeter@file:./vendor/greeter"]}"#),
        (
            "vendor/greeter/package.json",
            r#"{"name": "greeter", "version": "1.4.2", "type": "module", "main": "main.js"}"#,
        ),
        ("vendor/greeter/main.js", "export default async () => ({})"),
    ]);
    let plugins = project.list("plugin");
    let plugin = plugins.iter().find(|plugin| plugin["spec"] == "greeter@file:./vendor/greeter").unwrap();
    assert_eq!(plugin["version"], "1.4.2");
    mentions(&plugin["location"]["file"], &["greeter/main.js"]);
    mentions(project.run(&["list", "plugin"]).ok(), &["1.4.2"]);
}

#[test]
fn once_fetched_the_plugin_package_needs_no_registry_and_the_project_is_untouched() {
    let tool = "import { tool } from '@opencode-ai/plugin'\nexport default tool({ description: 'd', args: {}, execute: () => 'ran' })";
    let project = Project::with(&[(".opencode/tools/it.ts", tool)]);
    let files =
        || walkdir::WalkDir::new(&project.cwd).sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
    let before: Vec<_> = files().collect();
    assert_eq!(project.run(&["tool", "run", "it"]).ok(), "ran\n");
    assert_eq!(files().collect::<Vec<_>>(), before);

    let registry = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    registry.set_nonblocking(true).unwrap();
    let project = project.var("npm_config_registry", &format!("http://{}", registry.local_addr().unwrap()));
    assert_eq!(project.run(&["tool", "run", "it"]).ok(), "ran\n");
    assert!(registry.accept().is_err(), "the registry was asked");
}

#[test]
fn edits_apply_without_a_restart_while_a_running_call_finishes_on_the_old_version() {
    let waits = "const fs = await import('node:fs'); fs.writeFileSync('started', '')
        while (!fs.existsSync('go')) await new Promise((done) => setTimeout(done, 10))
        return 'old'";
    let project = Project::with(&[(".opencode/agents/a.md", "One"), (".opencode/tools/slow.ts", &tool(waits))]);
    let server = project.serve(&[]);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| server.call("slow", json!({})));
        eventually("the call has started", || project.path("started").exists());
        project.write(".opencode/agents/a.md", "Two");
        project.write(".opencode/tools/slow.ts", tool("return 'new'").replace("A tool", "Newer"));
        eventually("the agent changes", || find(&server.list("agent"), "a").unwrap()["system"] == "Two");
        eventually("the tool changes", || server.list("tool")[0]["description"] == "Newer");
        assert_eq!(server.call("slow", json!({}))["output"], "new");
        project.write("go", "");
        assert_eq!(running.join().unwrap()["output"], "old");
    });
}

#[test]
fn a_failed_reload_keeps_the_last_good_state() {
    let project = Project::with(&[(".opencode/agents/a.md", "Prompt"), (PLUGIN, &describer("it", "a", "good"))]);
    let server = project.serve(&[]);
    let before = server.list("agent");
    assert_eq!(find(&before, "a").unwrap()["description"], "good");
    project.write(PLUGIN, "export default { id: 'it', setup( }");
    eventually("the failure is reported", || server.process.log().contains("it.ts:1"));
    assert_eq!(server.list("agent"), before);
}

#[test]
fn a_slow_plugin_and_a_late_registration_both_show() {
    let plugin = "export default { id: 'late', async setup(ctx) {
        await new Promise((done) => setTimeout(done, 200))
        await ctx.agent.transform((agents) => agents.update('slow', () => {}))
        setTimeout(() => ctx.agent.transform((agents) => agents.update('later', () => {})), 50)
    } }";
    let project = Project::with(&[(PLUGIN, plugin)]);
    let server = project.serve(&[]);
    assert!(find(&server.list("agent"), "slow").is_some());
    eventually("the late transform shows", || find(&server.list("agent"), "later").is_some());
}

#[test]
fn malformed_front_matter_is_reported_and_never_loads_without_its_permissions() {
    let project = Project::with(&[(
        ".opencode/agents/locked.md",
        "---\nmode: subagent\npermission:\n  bash: [deny\n---\nPrompt\n",
    )]);
    assert!(find(&project.list("agent"), "locked").is_none());
    let problem = &project.problems()[0];
    mentions(&problem["file"], &["locked.md"]);
    assert!(problem["line"].as_u64() >= Some(4) && problem["column"].is_u64(), "{problem}");
}

#[test]
fn a_variable_with_quotes_stays_text_and_an_unset_one_is_reported() {
    let config = r#"{"agent": {"a": {"description": "{env:ODD}", "prompt": "{env:NEVER_SET}"}}}"#;
    let project = Project::with(&[("opencode.json", config)]).var("ODD", r#"C:\"x""#);
    let agents = project.run(&["list", "agent", "--json", "--show-secrets"]).json();
    assert_eq!(find(agents.as_array().unwrap(), "a").unwrap()["description"], r#"C:\"x""#);
    mentions(problems(&project), &["NEVER_SET"]);
}

#[test]
fn the_same_skill_in_two_roots_has_one_winner_and_the_other_is_named() {
    let skill = |body| format!("---\nname: twin\ndescription: d\n---\n{body}");
    let project = Project::with(&[
        (".claude/skills/twin/SKILL.md", &skill("lower")),
        (".opencode/skills/twin/SKILL.md", &skill("higher")),
    ]);
    let skills = project.list("skill");
    assert_eq!(find(&skills, "twin").unwrap()["content"], "higher");
    assert_eq!(project.list("skill"), skills);
    mentions(problems(&project), &[".claude/skills/twin/SKILL.md"]);
}

#[tokio::test]
async fn closing_waits_for_event_handlers_and_then_disposes() {
    let plugin = "import { appendFileSync } from 'node:fs'
        export default async () => ({
          async event({ event }) {
            if (event.type !== 'session.idle') return
            await new Promise((done) => setTimeout(done, 200))
            appendFileSync('trace', 'handled;')
          },
          dispose() { appendFileSync('trace', 'disposed;') },
        })";
    let project = Project::with(&[(PLUGIN, plugin)]);
    let runtime = project.builder().open().await.unwrap();
    runtime.engine().emit("session.idle", json!({}));
    runtime.close().await;
    assert_eq!(project.read("trace"), "handled;disposed;");
}

#[tokio::test]
async fn an_exit_call_stays_with_its_plugin() {
    let plugin = "export default async () => {
        process.on('unhandledRejection', () => process.exit(3))
        setTimeout(() => Promise.reject(new Error('stray')), 0)
        return {}
    }";
    let project = Project::with(&[(PLUGIN, plugin), (".opencode/tools/alive.ts", &tool("return 'yes'"))]);
    let runtime = project.builder().open().await.unwrap();
    eventually("the exit is reported", || json!(runtime.problems()).to_string().contains("exit"));
    mentions(json!(runtime.problems()), &["it.ts"]);
    assert_eq!(runtime.call_tool("alive", Call::default()).await.unwrap().output, "yes");
}
