//! The official TypeScript clients against `plugfold mcp` and `plugfold serve`.
//!
//! Each client script is a tool of a second project, so the tests need no Node. Plain Node runs the scripts too.

use serde_json::{Value, json};

use crate::support::{PASSWORD, Project, mentions, tool};

fn run_client(script: &str, dependencies: Value, args: Value) -> Value {
    let manifest = json!({ "dependencies": dependencies }).to_string();
    let client = Project::with(&[(".opencode/tools/client.js", script), (".opencode/package.json", &manifest)]);
    serde_json::from_str(&client.run(&["tool", "run", "client", "--args", &args.to_string()]).ok()).unwrap()
}

#[test]
fn the_mcp_client_gets_tools_prompts_resources_and_notices() {
    let ask =
        "await context.ask({ permission: 'ship', patterns: [args.to], always: ['*'], metadata: {} }); return 'shipped'";
    let wait = "context.metadata({ title: 'waiting' })
        await new Promise((done) => context.abort.addEventListener('abort', done)); console.log('aborted')";
    let hooks = "export default async () => ({
        'tool.execute.after': (_, out) => { out.output += '!' },
        'command.execute.before': (_, out) => { out.parts.push({ type: 'text', text: 'added' }) },
    })";
    let project = Project::with(&[
        ("opencode.json", r#"{"permission": {"ship": "ask"}}"#),
        (
            ".opencode/tools/echo.ts",
            &tool("console.log('{\"jsonrpc\"'); process.stdout.write('noise'); return args.text"),
        ),
        (".opencode/tools/fail.ts", &tool("throw new Error('broken')")),
        (".opencode/tools/ship.ts", &tool(ask)),
        (".opencode/tools/wait.ts", &tool(wait)),
        (".opencode/plugins/hooks.ts", hooks),
        (".opencode/commands/fix.md", "Fix $ARGUMENTS now"),
        (".opencode/skills/style/SKILL.md", "---\nname: house style\n---\nBe brief."),
    ]);
    let server =
        json!({ "command": env!("CARGO_BIN_EXE_plugfold"), "args": ["mcp"], "cwd": project.cwd, "env": project.env });
    let args = json!({ "server": server, "newTool": tool("return 'new'") });
    let mut seen = run_client(
        include_str!("clients/mcp.js"),
        json!({ "@modelcontextprotocol/sdk": "1.32.3", "zod": "4.1.8" }),
        args,
    );
    mentions(seen["stderr"].take(), &["noise", "aborted"]);
    let refused = r#"error: permission to ship "live" was refused: the user said no"#;
    assert_eq!(
        seen,
        json!({
            "tools": ["echo", "fail", "ship", "wait"],
            "calls": ["hé!", "error: broken", refused, "shipped!", "shipped!"],
            "unknown": -32602,
            "asked": [r#"Allow the tool to ship "live"?"#, r#"Allow the tool to ship "staging"?"#],
            "prompts": ["init", "review", "fix"],
            "prompt": ["Fix the build now", "added"],
            "skill": ["skill://house%20style/SKILL.md", "Be brief."],
            "progress": "waiting",
            "afterNotice": "new!",
            "stderr": null,
        })
    );
}

#[test]
fn both_generations_of_opencodes_sdk_read_from_serve() {
    let config = r#"{"username": "me", "model": "p/m", "providers": {"p": {"models": {"m": {}}}}, "agent": {"scout": {"model": "p/m"}}}"#;
    let project = Project::with(&[("opencode.json", config)]);
    let server = project.serve(&[]);
    let args = json!({ "url": format!("http://127.0.0.1:{}", server.port), "password": PASSWORD });
    assert_eq!(
        run_client(include_str!("clients/sdk.js"), json!({ "@opencode-ai/sdk": "1.19.6" }), args),
        json!({
            "username": "me",
            "v1Model": { "providerID": "p", "modelID": "m" },
            "defaults": { "p": "m" },
            "v2Model": { "id": "m", "providerID": "p" },
            "directory": project.cwd,
            "models": ["m"],
            "session": "NotFoundError",
            "events": ["server.connected", "tui.toast.show"],
        })
    );
}
