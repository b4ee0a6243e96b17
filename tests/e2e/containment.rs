//! Faulty plugins side by side in one host, and what a plugin's children can reach.

use std::time::Duration;

use plugfold::{Call, Limits};
use serde_json::json;

use crate::support::{Project, describer, mentions, tool};

/// Each is a file's name, the body of its plugin function, and a piece of its report.
const FAULTS: [(&str, &str, &str); 8] = [
    ("loop", "for (;;);", "did not finish"),
    (
        "storm",
        "const more = () => void Promise.resolve().then(more); more(); await new Promise(() => {})",
        "did not finish",
    ),
    ("stuck", "await new Promise(() => {})", "did not finish"),
    ("bomb", "for (const hoard = []; ; ) hoard.push(new Uint8Array(1 << 24))", "memory"),
    ("deep", "const deep = () => deep() + 1; deep()", "stack"),
    ("exit", "process.exit(3)", "process.exit"),
    ("stray", "Promise.reject(new Error('nobody waits')); return {}", "nobody waits"),
    ("cycle", "await import('../there.mjs')", "still loading"),
];

#[tokio::test]
async fn each_fault_is_reported_under_its_own_plugin_and_the_rest_work() {
    let project = Project::with(&[
        (".opencode/there.mjs", "import './back.cjs'"),
        (".opencode/back.cjs", "require('./there.mjs')"),
        (".opencode/plugins/well.ts", &describer("well", "build", "loaded")),
        (".opencode/tools/alive.ts", &tool("return 'yes'")),
        (
            ".opencode/tools/knot.ts",
            &tool("const metadata = {}; metadata.self = metadata; return { output: '', metadata }"),
        ),
    ]);
    for (name, body, _) in FAULTS {
        project.write(&format!(".opencode/plugins/{name}.ts"), format!("export default async () => {{ {body} }}"));
    }
    let builder = project.builder().limits(Limits { setup: Duration::from_secs(4), ..Limits::default() });
    let builder = builder.script_options(|mut options| {
        (options.memory_limit, options.restarts) = (64 << 20, 0);
        options
    });
    let runtime = builder.open().await.unwrap();

    for (name, _, report) in FAULTS {
        let mut problems = runtime.problems();
        problems.retain(|problem| problem.plugin.as_ref().is_some_and(|id| id.ends_with(&format!("{name}.ts"))));
        mentions(json!(problems), &[report]);
    }
    assert_eq!(runtime.call_tool("knot", Call::default()).await.unwrap().metadata["self"], "[Circular]");
    assert_eq!(runtime.call_tool("alive", Call::default()).await.unwrap().output, "yes");
    assert_eq!(runtime.snapshot().agent("build").unwrap().description.as_deref(), Some("loaded"));
}

#[test]
fn server_url_answers_its_plugin_and_names_no_socket() {
    let plugin = "export default async ({ serverUrl }) => ({ tool: { probe: { description: 'd', args: {},
        execute: async () => `${(await fetch(new URL('/agent', serverUrl))).status} ${serverUrl}`,
    } } })";
    let project = Project::with(&[(".opencode/plugins/p.ts", plugin)]);
    // RFC 6761 reserves `.invalid`, so another process that is given this address reaches nothing.
    assert_eq!(project.serve(&[]).call("probe", json!({}))["output"], "200 http://plugfold.invalid/");
}
