//! The library, as an embedder uses it.

use std::{
    future::pending,
    sync::{Arc, Mutex},
};

use plugfold::{
    Answer, Call, Error, Runtime,
    domains::{Ask, Callback, Progress, Tool, ToolContext},
    hooks::{ChatInput, ChatParams, ParamsOutput},
    plugin,
};
use serde_json::{Value, json};
use tokio::sync::{Barrier, mpsc};

use crate::support::{Project, eventually, mentions, tool};

fn constant(id: &str, output: String) -> Tool {
    Tool::new(id, "", json!({}), move |_: Value, _| std::future::ready(Ok(output.clone())))
}

async fn output(runtime: &Runtime, tool: &str) -> String {
    runtime.call_tool(tool, Call::default()).await.unwrap().output
}

#[tokio::test]
async fn the_hosts_tools_come_first_and_its_plugins_last() {
    let project = Project::with(&[
        (".opencode/tools/read.ts", &tool("return 'the user\\'s'")),
        (
            ".opencode/plugins/warm.ts",
            "export default async () => ({ 'chat.params': (_, out) => { out.temperature = 0.5 } })",
        ),
    ]);
    let halve = plugin("halve", async |context| {
        context.hook(ChatParams, |_, out| async move {
            Ok(ParamsOutput { temperature: out.temperature.map(|it| it / 2.0), ..out })
        });
        Ok(())
    });
    let builder =
        project.builder().tool(constant("read", "the host's".into())).tool(constant("list", "the host's".into()));
    let runtime = builder.plugin(halve).defaults(|defaults| defaults.without("command")).open().await.unwrap();
    assert_eq!([output(&runtime, "read").await, output(&runtime, "list").await], ["the user's", "the host's"]);
    assert_eq!(
        runtime.trigger(ChatParams, ChatInput::default(), ParamsOutput::default()).await.unwrap().temperature,
        Some(0.25)
    );
    assert_eq!(runtime.snapshot().commands(), []);
}

#[tokio::test]
async fn the_user_is_asked_only_what_the_rules_leave_open() {
    let project =
        Project::with(&[("opencode.json", r#"{"permission": {"push": {"*": "ask", "docs": "allow", "v1": "deny"}}}"#)]);
    let push = Tool::new("push", "", json!({}), async |branch: String, context: ToolContext| {
        let ask =
            Ask { permission: "push".into(), patterns: vec![branch], always: vec!["v*".into()], ..Ask::default() };
        context.ask.call(ask).await.map(|()| "pushed")
    });
    let asked = Arc::new(Mutex::new(Vec::new()));
    let record = asked.clone();
    let asker = move |request: plugfold::PermissionRequest| {
        let branch = request.ask.patterns[0].clone();
        record.lock().unwrap().push(branch.clone());
        async move { Ok(if branch == "main" { Answer::Reject } else { Answer::Always }) }
    };
    let runtime = project.builder().tool(push).asker(asker).open().await.unwrap();
    for (session, branch, allowed) in [
        ("a", "docs", true),
        ("a", "main", false),
        ("a", "v2", true),
        ("a", "v3", true),
        ("a", "v1", false),
        ("b", "v4", true),
    ] {
        let call = Call { session_id: Some(session.into()), ..Call::new(branch.into()) };
        assert_eq!(runtime.call_tool("push", call).await.is_ok(), allowed, "{branch}");
    }
    assert_eq!(*asked.lock().unwrap(), ["main", "v2", "v4"]);
}

#[tokio::test]
async fn each_agent_has_its_own_tools() {
    let project = Project::with(&[("opencode.json", r#"{"agent": {"plan": {"tools": {"db_*": false}}}}"#)]);
    let runtime = project.builder().tool(constant("db_drop", String::new())).open().await.unwrap();
    assert_eq!([runtime.tools(None).await.unwrap().len(), runtime.tools(Some("plan")).await.unwrap().len()], [1, 0]);
    let refused = runtime.call_tool("db_drop", Call { agent: Some("plan".into()), ..Call::default() }).await;
    assert!(matches!(refused, Err(Error::Disabled { .. })), "{refused:?}");
}

#[tokio::test]
async fn a_long_output_is_cut_at_the_configured_limit_and_saved_whole() {
    let project = Project::with(&[("opencode.json", r#"{"tool_output": {"max_lines": 2}}"#)]);
    let runtime = project.builder().tool(constant("long", "a\nb\nc".into())).open().await.unwrap();
    let result = runtime.call_tool("long", Call::default()).await.unwrap();
    let path = result.metadata["outputPath"].as_str().unwrap();
    mentions(&result.output, &["a\nb\n\n...1 lines truncated...\n\n", path]);
    assert_eq!((project.read(path), &result.metadata["truncated"]), ("a\nb\nc".into(), &json!(true)));
}

#[tokio::test]
async fn calls_overlap_and_a_cancelled_one_that_goes_on_is_stopped() {
    let (project, barrier) = (Project::with(&[]), Arc::new(Barrier::new(2)));
    let meet = Tool::new("meet", "", json!({}), move |_: Value, _| {
        let barrier = barrier.clone();
        async move { Ok(barrier.wait().await.is_leader().to_string()) }
    });
    let deaf = Tool::new("deaf", "", json!({}), async |_: Value, context: ToolContext| {
        context.metadata.call(Progress::default()).await?;
        pending::<Result<String, _>>().await
    });
    let runtime = project.builder().tool(meet).tool(deaf).open().await.unwrap();
    let (first, second) = tokio::join!(output(&runtime, "meet"), output(&runtime, "meet"));
    assert_ne!(first, second);

    let mut call = Call::default();
    let cancel = call.cancel.clone();
    call.progress = Some(Callback::new(move |_| {
        cancel.cancel();
        async { Ok(()) }
    }));
    assert!(matches!(runtime.call_tool("deaf", call).await, Err(Error::Cancelled)));
}

#[tokio::test]
async fn the_client_reaches_plugfold_and_the_hosts_sessions() {
    let plugin =
        "export default async ({ client }) => ({ tool: { probe: { description: 'd', args: {}, async execute() {
        await client.tui.showToast({ body: { message: 'hello', variant: 'info' } })
        await client.auth.set({ path: { id: 'p' }, body: { type: 'api', key: 'stored-key' } })
        const session = await client.session.prompt({ path: { id: 's1' }, body: { parts: [] } })
        return JSON.stringify([
          session.data ?? session.error.name,
          (await client.tool.ids()).data,
          (await client.provider.list()).data.connected,
          (await client.command.list()).data.map((it) => it.name),
        ])
    } } } })";
    let project = Project::with(&[
        (".opencode/plugins/p.ts", plugin),
        ("opencode.json", r#"{"providers": {"p": {"env": ["P_KEY"]}}}"#),
    ]);
    let alone = project.builder().open().await.unwrap();
    assert_eq!(output(&alone, "probe").await, r#"["NotFoundError",["probe"],["p"],["init","review"]]"#);

    let hosted = project.builder().sessions(async |request| {
        let body = json!(format!("{} {}", request.uri().path(), String::from_utf8_lossy(request.body()))).to_string();
        Ok(axum::http::Response::builder().header("content-type", "application/json").body(body.into())?)
    });
    let hosted = hosted.open().await.unwrap();
    let mut events = hosted.engine().events();
    mentions(output(&hosted, "probe").await, &[r#"/session/s1/message {\"parts\":[]}"#]);
    mentions(
        format!("{:?}", std::iter::from_fn(|| events.try_recv().ok()).collect::<Vec<_>>()),
        &["tui.toast.show", "hello"],
    );
}

#[tokio::test]
async fn event_hooks_hear_the_engine() {
    let listener = "export default async () => ({ event({ event }) { console.log(event.type, JSON.stringify(event.properties)) } })";
    let (project, (sender, mut lines)) =
        (Project::with(&[(".opencode/plugins/ear.ts", listener)]), mpsc::unbounded_channel());
    let builder = project.builder().script_options(|mut options| {
        options.output = Some(Arc::new(move |_, _, line| _ = sender.send(String::from_utf8_lossy(line).into_owned())));
        options
    });
    let runtime = builder.open().await.unwrap();
    runtime.engine().add(plugin("newcomer", async |_| Ok(()))).await.unwrap();
    runtime.close().await;
    mentions(std::iter::from_fn(|| lines.try_recv().ok()).collect::<String>(), &[r#"plugin.added {"id":"newcomer"}"#]);
}

#[tokio::test]
async fn dropping_the_last_handle_closes_the_plugins() {
    let plugin = "import { writeFileSync } from 'node:fs'\nexport default async ({ client }) => ({ dispose: () => writeFileSync('closed', '') })";
    let project = Project::with(&[(".opencode/plugins/p.ts", plugin)]);
    drop(project.builder().open().await.unwrap());
    eventually("it has closed", || project.path("closed").exists());
}
