//! With the real `@ai-sdk/openai-compatible`, against an endpoint that a plugin of the test serves on loopback.

use futures_util::{StreamExt, TryStreamExt};
use plugfold_core::domains::ProviderOptions;
use plugfold_js::{LanguageModel, ModelError};
use serde_json::{Value, json};

use crate::rig::{Rig, mentions, run};

/// Answers with the request's model and its `x-trail` header. A stream for the prompt "hang" never ends.
const ENDPOINT: &str = r#"export default { id: "endpoint", async setup(ctx) {
    const server = Bun.serve({ port: 0, hostname: "127.0.0.1", async fetch(request) {
        const body = await request.json(), words = [body.model, ` ${request.headers.get("x-trail")}`]
        if (body.messages[0].content === "flood") return Response.json({ error: { message: "slow down" } }, { status: 429 })
        if (!body.stream) return Response.json({ choices: [{ message: { role: "assistant", content: words.join("") }, finish_reason: "stop" }] })
        const events = [...words.map((content) => ({ delta: { content } })), { delta: {}, finish_reason: "stop" }]
        return new Response(new ReadableStream({
            start(stream) {
                for (const choice of events) stream.enqueue(new TextEncoder().encode(`data: ${JSON.stringify({ choices: [choice] })}\n\n`))
                if (body.messages[0].content !== "hang") stream.close()
            },
            cancel: () => console.log("hung up"),
        }), { headers: { "content-type": "text/event-stream" } })
    } })
    await ctx.catalog.transform((catalog) => {
        catalog.provider.update("mock", (provider) => {
            provider.api = { type: "aisdk", package: "@ai-sdk/openai-compatible@2", url: `http://127.0.0.1:${server.port}/v1` }
            provider.request.headers["x-trail"] = "catalog"
            provider.request.body.apiKey = "key"
        })
        catalog.model.update("mock", "small", () => {})
    })
} }"#;

const WRAPS_FETCH: &str = r#"export default { id: "fetch", async setup(ctx) {
    await ctx.aisdk.sdk((event) => {
        const inner = event.options.fetch
        event.options.fetch = (url, init) => inner(url, { ...init, headers: { ...init.headers, "x-trail": init.headers["x-trail"] + ">fetch" } })
    })
    await ctx.aisdk.language((event) => void (event.language = event.sdk.chatModel("renamed")))
} }"#;

const MAKES_SDK: &str = r#"import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
export default { id: "sdk", setup: (ctx) => ctx.aisdk.sdk((event) => void (event.sdk = createOpenAICompatible(event.options))) }"#;

const WRAPS_MODEL: &str = r#"export default { id: "shout", setup: (ctx) => ctx.aisdk.language((event) => {
    const inner = event.language
    event.language = { ...inner, doGenerate: (options) => inner.doGenerate(options), async doStream(options) {
        const { stream } = await inner.doStream(options)
        const transform = (part, out) => out.enqueue(part.delta ? { ...part, delta: part.delta.toUpperCase() } : part)
        return { stream: stream.pipeThrough(new TransformStream({ transform })) }
    } }
}) }"#;

fn prompt(text: &str) -> Value {
    json!({"prompt": [{"role": "user", "content": [{"type": "text", "text": text}]}]})
}

async fn resolve(plugins: &[(&str, &str)]) -> (Rig, Result<LanguageModel, String>) {
    let manifest = ("package.json", r#"{"dependencies": {"@ai-sdk/openai-compatible": "2"}}"#);
    let rig = Rig::new(&[&[manifest, ("endpoint.ts", ENDPOINT)], plugins].concat());
    let names: Vec<_> = ["endpoint.ts"].into_iter().chain(plugins.iter().map(|(name, _)| *name)).collect();
    assert_eq!(rig.load(&names).await, []);
    let model = rig.loader.language_model(&rig.engine, "mock", "small", ProviderOptions::default()).await;
    (rig, model.map_err(|error| error.to_string()))
}

async fn streamed(model: &LanguageModel) -> String {
    let parts: Vec<_> = model.stream(prompt("hi")).await.unwrap().try_collect().await.unwrap();
    assert_eq!(parts.last().unwrap()["type"], "finish");
    parts.iter().filter_map(|part| part["delta"].as_str()).collect()
}

#[test]
fn without_hooks_the_models_own_package_serves() {
    run(async {
        let (_rig, model) = resolve(&[]).await;
        let model = model.unwrap();
        assert_eq!(model.generate(prompt("hi")).await.unwrap()["content"][0]["text"], "small catalog");
        assert_eq!(streamed(&model).await, "small catalog");
        let error = model.generate(prompt("flood")).await.unwrap_err().downcast::<ModelError>().unwrap();
        assert_eq!((&*error.message, error.status_code, error.is_retryable), ("slow down", Some(429), true));
    });
}

#[test]
fn live_objects_pass_between_three_sandboxes() {
    run(async {
        let (rig, model) = resolve(&[("a.ts", WRAPS_FETCH), ("b.ts", MAKES_SDK), ("c.ts", WRAPS_MODEL)]).await;
        let model = model.unwrap();
        assert_eq!(model.generate(prompt("hi")).await.unwrap()["content"][0]["text"], "renamed catalog>fetch");
        assert_eq!(streamed(&model).await, "RENAMED CATALOG>FETCH");

        let mut endless = model.stream(prompt("hang")).await.unwrap();
        endless.next().await.unwrap().unwrap();
        drop(endless);
        rig.until_printed("hung up").await;
    });
}

#[test]
fn a_hook_that_throws_fails_the_resolution() {
    run(async {
        let source =
            "export default { id: 'no', setup: (ctx) => ctx.aisdk.sdk(() => { throw new Error('no licence') }) }";
        mentions(resolve(&[("a.ts", source)]).await.1, "no licence");
    });
}
