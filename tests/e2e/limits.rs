//! Input past each limit is refused by name, under a cap on memory, and the rest still loads.

use std::{fs::File, process::Command};

use serde_json::Value;

use crate::support::{Project, mentions, tool};

/// Far more than the cap, and sparse, so it takes no room.
const HUGE: u64 = 8 << 30;

/// What `check` finds under a shell's `limits`, as `code file: message`.
fn check_within(limits: &str, project: &Project) -> Vec<String> {
    let script = format!("{limits} && exec \"$0\" check --json");
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_plugfold")]).current_dir(&project.cwd);
    // Each arena of the allocator reserves address space, so their number must not follow that of the cores.
    command.env_clear().envs(&project.env).env("MALLOC_ARENA_MAX", "1");
    let output = command.output().unwrap();
    let problems: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let brief = |problem: &Value| {
        let [code, file, message] = ["code", "file", "message"].map(|key| problem[key].as_str().unwrap());
        format!("{code} {}: {message}", file.rsplit('/').next().unwrap())
    };
    problems.iter().map(brief).collect()
}

#[track_caller]
fn refuses(project: &Project, expected: &[&[&str]]) {
    // Its warning shows that the rest has loaded.
    project.write(".opencode/commands/witness.md", "---\nagent: nobody\n---\n");
    let mut found = check_within("ulimit -v 1000000", project);
    assert_eq!(found.extract_if(.., |it| it.starts_with("agent-missing witness.md")).count(), 1, "{found:#?}");
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    found.iter().zip(expected).for_each(|(problem, pieces)| mentions(problem, pieces));
}

#[test]
fn huge_files_are_not_read() {
    let project = Project::with(&[(".opencode/opencode.json", r#"{"username": "{file:name.txt}"}"#)]);
    for file in [".opencode/agents/a.md", ".opencode/name.txt", "opencode.json", "../models.json"] {
        project.write(file, "");
        File::create(project.path(file)).unwrap().set_len(HUGE).unwrap();
    }
    let expected: [&[&str]; 4] = [
        &["file-too-large models.json", "134217728"],
        &["file-too-large a.md", "16777216"],
        &["file-too-large opencode.json", "name.txt"],
        &["file-too-large opencode.json", "16777216"],
    ];
    refuses(&project, &expected);
}

#[test]
fn small_files_cannot_unfold_into_large_values() {
    let doubling: String = (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
    let megabyte = "x".repeat(1 << 20);
    let project = Project::with(&[
        (".opencode/agents/doubling.md", &format!("---\nk0: &k0 [x]\n{doubling}---\n")),
        (".opencode/agents/long.md", &format!("---\na: &a {megabyte}\nb: [{}]\n---\n", "*a, ".repeat(5000))),
        ("opencode.json", &format!(r#"{{"mcp": {{"a": [{}]}}}}"#, r#""{file:big.txt}","#.repeat(5000))),
        ("big.txt", &megabyte),
    ]);
    let expected: [&[&str]; 3] = [
        &["front-matter-too-large doubling.md"],
        &["front-matter-too-large long.md"],
        &["file-too-large opencode.json", "placeholders"],
    ];
    refuses(&project, &expected);
}

#[test]
fn deep_nesting_overflows_no_stack() {
    let brackets = "[".repeat(200_000);
    let indented: String = (0..1000).map(|depth| format!("{}k:\n", " ".repeat(depth))).collect();
    let project = Project::with(&[
        ("../models.json", &format!(r#"{{"p": {{"id": "p", "other": {brackets}"#)),
        (".opencode/agents/flow.md", &format!("---\nk: {brackets}\n---\n")),
        (".opencode/agents/indented.md", &format!("---\n{indented}---\n")),
        ("opencode.json", &brackets),
    ]);
    let expected: [&[&str]; 4] = [
        &["models-invalid models.json"],
        &["flow.md", "limit"],
        &["nesting-too-deep indented.md", "128"],
        &["nesting-too-deep opencode.json", "128"],
    ];
    refuses(&project, &expected);
}

#[test]
fn openings_that_never_close_are_searched_once() {
    let unclosed = |opening: &str| format!("{{ {{env:HOME}} {}", format!("{opening} \"a\" ").repeat(50_000));
    let project = Project::with(&[("opencode.json", &unclosed("{env:")), ("opencode.jsonc", &(unclosed("/*") + "}"))]);
    refuses(&project, &[&["config-syntax opencode.json"], &["config-syntax opencode.jsonc"]]);
}

#[test]
fn a_cache_that_takes_no_writes_costs_only_speed() {
    let project = Project::with(&[(".opencode/tools/t.ts", &tool("return 'ran'")), ("plain-file", "")]);
    let cache_at = |project: Project, path| {
        let path = project.path(path);
        project.var("XDG_CACHE_HOME", path.to_str().unwrap())
    };
    // No file may grow, as on a full disk.
    let full = cache_at(project, "../cache");
    mentions(check_within("trap '' XFSZ; ulimit -f 0", &full).concat(), &["cache-unwritable"]);
    // Not even root can make a folder in a file.
    let closed = cache_at(full, "plain-file");
    mentions(closed.run(&["check"]).ok(), &["cache-unwritable", "plain-file", "XDG_CACHE_HOME"]);
    assert_eq!(closed.run(&["tool", "run", "t"]).ok(), "ran\n");
}
