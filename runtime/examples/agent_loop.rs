//! The host's side of one turn: the hooks before each model request, and the tools that the model calls.
//! A script stands in for the model, so this needs no key and no network.
//!
//!     cargo run --example agent_loop -- demo

use plugfold::{
    Answer, BoxError, Call, Runtime, ToolDefinition,
    domains::Tool,
    hooks::{ChatInput, ChatParams, ParamsOutput, SystemInput, SystemOutput, SystemTransform},
};
use serde_json::{Value, json};

const SESSION: &str = "ses_example";

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    #[derive(serde::Deserialize)]
    struct Shout {
        text: String,
    }
    let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] });
    let shout = Tool::new("shout", "Upper-cases a text", schema, async |args: Shout, _| Ok(args.text.to_uppercase()));

    let runtime = Runtime::builder(std::env::args().nth(1).unwrap_or_else(|| ".".into()))
        .tool(shout)
        .asker(async |request| {
            println!("refusing to {request}");
            Ok(Answer::Reject)
        })
        .open()
        .await?;

    let snapshot = runtime.snapshot();
    let agent = snapshot.default_agent().ok_or("the project has no agent that a user can start")?;
    let model = json!(snapshot.default_model());
    let mut results = Vec::new();
    loop {
        let input = SystemInput { model: model.clone(), session_id: Some(SESSION.into()), ..Default::default() };
        let system = agent.system.iter().map(ToString::to_string).collect();
        let system = runtime.trigger(SystemTransform, input, SystemOutput { system, ..Default::default() }).await?;
        let input = ChatInput {
            session_id: SESSION.into(),
            agent: agent.id.to_string(),
            model: model.clone(),
            ..Default::default()
        };
        let params = runtime.trigger(ChatParams, input, ParamsOutput::default()).await?;
        let tools = runtime.tools(Some(&agent.id)).await?;

        let Some((tool, args)) = ask_model(&system.system, &params, &tools, &results) else { break };
        let call = Call { agent: Some(agent.id.to_string()), session_id: Some(SESSION.into()), ..Call::new(args) };
        // A failed call goes back to the model too, which may try something else.
        let result =
            runtime.call_tool(tool, call).await.map_or_else(|error| format!("failed: {error}"), |it| it.output);
        println!("{tool}: {result}");
        results.push(result);
    }

    runtime.engine().emit("session.idle", json!({ "sessionID": SESSION }));
    runtime.close().await;
    Ok(())
}

/// Where a real host sends its request. The answer is the next tool call, or `None` at the end of the turn.
fn ask_model(
    system: &[String],
    params: &ParamsOutput,
    tools: &[ToolDefinition],
    results: &[String],
) -> Option<(&'static str, Value)> {
    println!("-> {} system texts, temperature {:?}, {} tools", system.len(), params.temperature, tools.len());
    let script = [("count", "one two three"), ("count", "the text of .env"), ("shout", "done")];
    script.get(results.len()).map(|(tool, text)| (*tool, json!({ "text": text })))
}
