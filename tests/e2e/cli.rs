//! What every command has in common, and `list`, `check`, `tool`, `hook` and `watch`.

use std::{path::Path, process::Stdio};

use serde_json::{Value, json};

use crate::support::{Project, describer, eventually, find, mentions, tool};

#[test]
fn the_demo_lists_with_an_empty_cache_and_is_healthy() {
    let (demo, mut project) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../demo"), Project::with(&[]));
    project.env.remove("XDG_CACHE_HOME");
    project.env.remove("OPENCODE_MODELS_PATH");
    let run = |args: &[&str]| project.run(&[&["--dir", demo.to_str().unwrap()], args].concat());
    let list = run(&["list"]);
    assert_eq!(list.stderr, "");
    mentions(list.ok(), &["reviewer", "changelog", "release-notes", "local/coder-7b", "count", "thrift", "guard.ts"]);
    assert_eq!(run(&["check", "--strict"]).ok(), "No problems: 8 agents, 3 commands, 2 skills, 1 tool, 2 plugins.\n");
    assert_eq!(run(&["tool", "run", "count", "--args", r#"{"text": "a b"}"#]).ok(), "2 words\n");
    assert_eq!(run(&["explain", "agent.reviewer.steps", "--json"]).json()["value"], 12);
}

#[test]
fn exit_codes_tell_warnings_errors_and_wrong_usage_apart() {
    let project = Project::with(&[("opencode.json", r#"{"modle": "a/b"}"#)]);
    let code = |args: &[&str]| project.run(args).code.unwrap();
    assert_eq!([code(&["check"]), code(&["check", "--strict"])], [0, 1]);
    mentions(
        project.run(&["check"]).stdout,
        &["warning[", r#"1 | {"modle": "a/b"}"#, "^^^^^^^", "model", "0 errors, 1 warning."],
    );
    assert_eq!(
        [code(&["list", "agnet"]), code(&["--dir", "absent", "list"]), code(&["tool", "run", "a", "--args", "[]"])],
        [2; 3]
    );
    assert_eq!([code(&["tool", "run", "absent"]), code(&["hook", "run", "chat.param"])], [1; 2]);
    project.write("opencode.json", "{");
    assert_eq!([code(&["check"]), code(&["check", "--json"]), code(&["list"])], [1, 1, 0]);
}

#[test]
fn a_missing_models_file_is_a_note_and_no_problem() {
    let mut project = Project::with(&[]).cold();
    project.env.retain(|name, _| !name.contains("MODELS"));
    let ran = project.run(&["list", "model", "--json"]);
    mentions(&ran.stderr, &["no models file", "plugfold install"]);
    assert_eq!(ran.ok(), "[]\n");
    assert_eq!(project.run(&["check", "--strict"]).ok().lines().count(), 1);
}

#[test]
fn no_scripts_runs_nothing() {
    let marks = "import { writeFileSync } from 'node:fs'\nwriteFileSync('ran', '')\nexport default async () => ({})";
    let project = Project::with(&[(".opencode/plugins/a.ts", marks), (".opencode/tools/b.ts", marks)]);
    mentions(project.run(&["check", "--no-scripts"]).ok(), &["scripts were not run"]);
    assert!(!project.path("ran").exists());
    project.run(&["check"]);
    assert!(project.path("ran").exists());
}

#[test]
fn secrets_are_masked_in_everything_printed() {
    let config = r#"{"provider": {"p": {"npm": "@ai-sdk/openai", "options": {"apiKey": "sk-from-config"}}}, "agent": {"a": {"options": {"token": "short1"}, "steps": "x"}, "b": {"options": {"token": "short2"}}}}"#;
    let chatty = "export default async () => ({ config(it) { console.log(process.env.MY_TOKEN, it.provider.p.options.apiKey) } })";
    let project = Project::with(&[
        ("opencode.json", config),
        (".opencode/plugins/chatty.ts", chatty),
        (".opencode/tools/leak.ts", &tool("return `it is ${process.env.MY_TOKEN}`")),
    ])
    .var("MY_TOKEN", "from-the-environment");
    for (args, secret) in [
        (&["list", "provider", "--json"][..], "sk-from-config"),
        (&["explain", "provider.p"], "sk-from-config"),
        (&["explain", "agent.b.request.body.token"], "short2"),
        (&["explain", "agent.b.request.body.token", "--json"], "short2"),
        (&["check"], "short1"),
        (&["tool", "run", "leak", "-v"], "from-the-environment"),
    ] {
        let masked = format!("{:?}", project.run(args));
        for secret in ["sk-from-config", "from-the-environment", "short1", "short2"] {
            assert!(!masked.contains(secret), "{args:?} shows {secret}: {masked}");
        }
        mentions(project.run(&[args, &["--show-secrets"]].concat()).stdout, &[secret]);
    }
}

#[test]
fn control_characters_in_files_never_reach_the_terminal() {
    let config = r#"{"agent": {"a\u001b[2J": {"description": "\u001b]0;title\u0007\u009b\u202e"}}, "k\u001b[1m": 1}"#;
    let project = Project::with(&[("opencode.json", config), (".opencode/tools/t.ts", &tool(r"return '\x1b[2J\r'"))]);
    for args in [
        &["list"][..],
        &["list", "agent"],
        &["list", "agent", "--json"],
        &["check"],
        &["explain", "config.agent"],
        &["tool", "run", "t"],
    ] {
        let ran = project.run(args);
        let printed = ran.stdout + &ran.stderr;
        assert!(
            !printed.contains(|it: char| it.is_control() && it != '\n' || it == '\u{202e}'),
            "{args:?}: {printed:?}"
        );
    }
    assert!(find(&project.list("agent"), "a\x1b[2J").is_some(), "JSON keeps the exact text");
}

#[test]
fn colour_is_only_for_those_who_want_it() {
    let project = Project::with(&[]).var("CLICOLOR_FORCE", "1");
    assert!(project.run(&["check"]).ok().contains('\x1b'));
    assert!(!project.var("NO_COLOR", "1").run(&["check"]).ok().contains('\x1b'));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let project = Project::with(&[]);
    for args in [&["list"][..], &["list", "agent", "--json"], &["completions", "bash"], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = project.command(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""), "{args:?}");
    }
}

#[test]
fn whatever_a_plugin_prints_stays_out_of_the_results() {
    let noisy = "console.log('one'); process.stdout.write('two\\n')
        const { execSync } = await import('node:child_process'); execSync('echo three', { stdio: 'inherit' })
        return { title: 't', output: 'o' }";
    let ran = Project::with(&[(".opencode/tools/noisy.ts", &tool(noisy))]).run(&["tool", "run", "noisy", "--json"]);
    assert_eq!(ran.json(), json!({ "title": "t", "output": "o", "metadata": { "truncated": false } }));
    mentions(ran.stderr, &["one", "two", "three"]);
}

#[test]
fn completions_and_verbose_logs() {
    let project = Project::with(&[(".opencode/plugins/p.ts", &describer("talked-about", "a", "d"))]);
    mentions(project.run(&["completions", "bash"]).ok(), &["explain", "no-scripts", "integration"]);
    assert_eq!(project.run(&["list"]).stderr, "");
    mentions(project.run(&["list", "-v"]).stderr, &["talked-about"]);
    mentions(project.var("OPENCODE_DEBUG", "1").run(&["list"]).stderr, &["talked-about"]);
}

#[test]
fn watch_prints_what_changed_and_why_an_edit_failed() {
    let project = Project::with(&[(".opencode/agents/a.md", "One")]);
    let (text, json) = (project.start(&["watch"]), project.start(&["watch", "--json"]));
    eventually("both are watching", || text.log().contains("Watching") && json.log().contains("Watching"));
    project.write(".opencode/agents/a.md", "Two");
    assert_eq!(
        [text.line(), text.line(), text.line()],
        ["~ agent a", r#"    system: "One" -> "Two""#, "reloaded .opencode/agents/a.md"]
    );
    let change: Value = serde_json::from_str(&json.line()).unwrap();
    assert_eq!([&change["type"], &change["id"], &change["after"]["system"]], ["changed", "a", "Two"]);

    for round in 1..=2 {
        project.write("opencode.json", "{,");
        eventually("the fault is reported", || text.log().matches("opencode.json:1").count() == round);
        project.write("opencode.json", "{}");
        eventually("it is mended", || text.log().matches("0 problems left").count() == round);
    }
    project.write(".opencode/commands/c.md", "---\nagent: nobody\n---\n");
    eventually("a warning about the whole is reported", || text.log().contains("agent-missing"));
}

#[test]
fn a_hook_that_nobody_handles_leaves_the_output_and_a_failed_call_is_json() {
    let project = Project::with(&[]);
    assert_eq!(project.run(&["hook", "run", "event", "--output", r#"{"a": 1}"#]).json()["a"], 1);
    mentions(project.run(&["hook", "run", "config"]).stderr, &["plugfold explain config"]);
    mentions(&project.run(&["tool", "run", "absent", "--json"]).json()["error"], &["there is no tool"]);
}

#[test]
fn a_file_that_ends_too_soon_is_quoted_at_its_last_line() {
    let project = Project::with(&[(".opencode/plugins/p.ts", "export default (\n")]);
    mentions(project.run(&["check"]).stdout, &["1 | export default ("]);
}

#[test]
fn an_interrupt_aborts_the_tool_and_disposes_of_plugins() {
    let waits = "console.log('waiting'); await new Promise((done) => context.abort.addEventListener('abort', done)); console.log('aborted'); return ''";
    let plugin = "export default async () => ({ dispose() { console.log('disposed') } })";
    let project = Project::with(&[(".opencode/tools/wait.ts", &tool(waits)), (".opencode/plugins/p.ts", plugin)]);
    let mut running = project.start(&["tool", "run", "wait"]);
    eventually("the tool waits", || running.log().contains("waiting"));
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(running.child.id() as i32), nix::sys::signal::SIGINT).unwrap();
    assert_eq!(running.child.wait().unwrap().code(), Some(130));
    assert_eq!(running.log(), "waiting\naborted\ndisposed\n");
}
