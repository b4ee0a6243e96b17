//! Each feature through the Rust API, called from a runtime of the host's own.

use std::{fs, hint::black_box, time::Duration};

use plugfold::{Call, Runtime, domains::Agents};
use serde_json::{Value, json};

use crate::{
    Result, Samples, Table, median,
    project::{Project, messages},
};

pub async fn run() -> Result {
    let mut loads = Table::default();
    loads.add("An empty project", opening(&Project::new()?, false).await?);
    for (row, file, source) in [
        ("One zod tool", "tools/count.ts", include_str!("../scripts/zod.ts")),
        ("One Effect plugin", "plugins/effect.ts", include_str!("../scripts/effect.ts")),
    ] {
        let project = Project::new()?;
        project.write(file, source)?;
        loads.add(row, opening(&project, false).await?);
    }
    loads.print(&["`Runtime::open`, warm cache", "Time"]);

    let mut table = Table::default();
    for scale in [1, 10] {
        let project = Project::of_scale(scale)?;
        table.add("Open, cold cache", opening(&project, true).await?);
        table.add("Open, warm cache", opening(&project, false).await?);
        let runtime = project.builder().watch(true).open().await?;
        calls(&runtime, scale, &mut table).await?;
        table.add("A saved plugin is live", saving(&project, &runtime).await?);
        runtime.close().await;
    }
    table.print(&["Rust", "Usual", "Ten times"]);
    Ok(())
}

async fn opening(project: &Project, cold: bool) -> Result<Duration> {
    project.open().await?.close().await;
    let mut samples = Samples::new();
    while samples.round().is_some() {
        if cold {
            fs::remove_dir_all(project.cache())?;
        }
        samples.time(project.open()).await?.close().await;
    }
    Ok(samples.median())
}

async fn calls(runtime: &Runtime, scale: usize, table: &mut Table) -> Result {
    let headers = || runtime.trigger_json("chat.headers", json!({ "sessionID": "ses_1" }), json!({ "headers": {} }));
    table.add("A call through 10 (100) hooks", median!(|_| headers().await));
    let (mut samples, mut output) = (Samples::new(), messages(scale));
    while samples.round().is_some() {
        output = samples.time(runtime.trigger_json("experimental.chat.messages.transform", json!({}), output)).await?;
    }
    table.add("1 (10) MB of messages through a hook", samples.median());
    table.add(
        "A hook that nobody registered",
        median!(|_| runtime.trigger_json("shell.env", Value::Null, Value::Null).await),
    );
    table.add("A tool call", median!(|_| runtime.call_tool("echo", Call::new(json!({ "text": "hello" }))).await));
    table.add("List the models", median!(|_| Result::Ok(black_box(runtime.snapshot().models().len()))));
    table.add("Explain a field", median!(|_| runtime.explain("agent.p7.steps").await));
    table.add("Reload the agents", median!(|_| runtime.engine().reload(Agents).await));
    Ok(())
}

/// From the write of the file to the snapshot that shows it, so the debounce is included.
async fn saving(project: &Project, runtime: &Runtime) -> Result<Duration> {
    let mut events = runtime.engine().events();
    Ok(median!(|round| {
        project.plugin(7, round + 2)?;
        while runtime.snapshot().agent("p7").and_then(|agent| agent.steps) != Some(round as u64 + 2) {
            tokio::time::timeout(Duration::from_secs(10), events.recv()).await?.ok();
        }
        Result::Ok(())
    }))
}
