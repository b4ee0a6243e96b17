use std::time::Duration;

use plugfold_core::Limits;
use plugfold_js::{Body, Handler};
use serde_json::json;

use crate::rig::{Rig, mentions, run};

#[test]
fn a_thrown_message_arrives_intact() {
    run(async {
        let source = r#"export const P = () => ({
            "chat.params"() { throw new RangeError("__HANDLED__ 密钥\nsecond line") },
            "chat.headers": async () => { throw "bare text" },
        })"#;
        let rig = Rig::open(&[("a.ts", source)]).await;
        assert_eq!(rig.hook("chat.params", json!({})).await.unwrap_err(), "__HANDLED__ 密钥\nsecond line");
        assert_eq!(rig.hook("chat.headers", json!({})).await.unwrap_err(), "bare text");
    });
}

#[test]
fn hooks_may_be_the_methods_of_an_instance() {
    run(async {
        let source = "class Hooks { #word = 'own'; 'shell.env'(_, out) { out.word = this.#word } }\nexport const P = () => new Hooks()";
        assert_eq!(Rig::open(&[("a.ts", source)]).await.hook("shell.env", json!({})).await, Ok(json!({"word": "own"})));
    });
}

#[test]
fn mistakes_are_reported_at_their_line_and_the_rest_works() {
    run(async {
        let source = r#"export const P = async () => ({
            "tool.execute.befor": () => {},
            "session.idle": () => {},
            "permission.ask": () => {},
            "tool.execute.before": (_, output) => {
                output.args = {}
            },
            "chat.params": () => ({ temperature: 0 }),
            "chat.headers": 7,
            name: "only data",
        })
        export function format() {}
        export function parse(text) { return text.split(",") }"#;
        let rig = Rig::open(&[("a.ts", source)]).await;
        assert_eq!(rig.hook("chat.params", json!({"temperature": 1})).await, Ok(json!({"temperature": 1})));
        let mut problems = rig.problems();
        problems.sort();
        let expected = [
            "a.ts:1 hook-invalid",
            "a.ts:12 helper-export",
            "a.ts:13 exception",
            "a.ts:2 hook-unknown",
            "a.ts:3 hook-is-event",
            "a.ts:4 not-in-opencode",
            "a.ts:5 not-in-opencode",
            "a.ts:8 hook-returns",
        ];
        assert_eq!(problems, expected);
        assert_eq!(
            rig.engine.statuses()[0].facts["hooks"],
            json!(["chat.params", "permission.ask", "tool.execute.before"])
        );
    });
}

#[test]
fn a_hook_past_its_limit_fails_only_that_call() {
    run(async {
        let source =
            "export const P = () => ({ 'shell.env': (_, out) => (out.hang ? new Promise(() => {}) : undefined) })";
        let rig =
            Rig::with(&[("a.ts", source)], Limits { hook: Duration::from_millis(500), ..Limits::default() }, |_| {});
        assert_eq!(rig.load(&["a.ts"]).await, []);
        mentions(rig.hook("shell.env", json!({"hang": true})).await, "shell.env did not finish within 500ms");
        assert_eq!(rig.hook("shell.env", json!({})).await, Ok(json!({})));
    });
}

#[test]
fn config_edits_made_before_a_throw_stay() {
    run(async {
        let rig = Rig::open(&[(
            "a.ts",
            "export const P = () => ({\nconfig(c) { c.model = 'a/b'; throw new Error('late') } })",
        )])
        .await;
        assert_eq!(*rig.config.0.lock(), json!({"model": "a/b"}));
        assert_eq!(rig.problems(), ["a.ts:2 exception"]);
    });
}

#[test]
fn events_overlap_and_finish_before_dispose() {
    run(async {
        let source = r#"let release; const second = new Promise((go) => (release = go))
        export const P = () => ({
            async event({ event }) {
                if (event.type === "first") await second, await new Promise((go) => setTimeout(go, 20))
                else if (event.type === "second") release()
                else if (event.type === "bad") throw new Error("handler broke")
                else return
                console.log(event.type, event.properties.n)
            },
            dispose: () => console.log("disposed"),
        })"#;
        let rig = Rig::open(&[("a.ts", source)]).await;
        let mut events = rig.engine.events();
        ["first", "bad", "second"].into_iter().for_each(|kind| rig.engine.emit(kind, json!({"n": 1})));
        rig.engine.close().await;
        assert_eq!(rig.printed(), ["second 1", "first 1", "disposed"]);
        mentions(std::iter::from_fn(|| events.try_recv().ok()).collect::<Vec<_>>(), "handler broke");
    });
}

#[test]
fn a_handler_that_never_ends_does_not_cost_the_dispose() {
    run(async {
        let source =
            "export const P = () => ({ event: () => new Promise(() => {}), dispose: () => console.log('disposed') })";
        let rig =
            Rig::with(&[("a.ts", source)], Limits { cleanup: Duration::from_secs(3), ..Limits::default() }, |_| {});
        assert_eq!(rig.load(&["a.ts"]).await, []);
        rig.engine.emit("session.idle", json!({}));
        rig.engine.close().await;
        assert_eq!(rig.printed(), ["disposed"]);
    });
}

#[test]
fn the_real_client_answers_during_setup() {
    run(async {
        let source = r#"export const P = async ({ client, serverUrl, project, worktree }) => {
            console.log((await client.config.get()).data.model, client.constructor.name, project.id, worktree)
            console.log((await client.app.log({ body: { message: "hi" } })).data)
            console.log(await (await fetch(new URL("/own", serverUrl))).json())
            console.log(client._client.getConfig().baseUrl === serverUrl.origin)
            return {}
        }"#;
        let rig = Rig::new(&[("a.ts", source)]);
        *rig.config.0.lock() = json!({"model": "a/b"});
        rig.loader.set_transport(Handler::new(|request: http::Request<Body>| async move {
            let body = json!(format!("{} {}", request.method(), request.uri().path())).to_string();
            Ok(http::Response::builder().header("content-type", "application/json").body(body.into())?)
        }));
        assert_eq!(rig.load(&["a.ts"]).await, []);
        assert_eq!(rig.printed(), ["a/b OpencodeClient global /", "POST /log", "GET /own", "true"]);
    });
}

#[test]
fn a_host_calls_workspace_adapters_through_a_hook() {
    run(async {
        let source =
            "export const P = (input) => (input.experimental_workspace.register('box', { target: (w) => w.name }), {})";
        let rig = Rig::open(&[("a.ts", source)]).await;
        let call = json!({"type": "box", "method": "target", "args": [{"name": "one"}]});
        assert_eq!(
            rig.engine.trigger_json("experimental.workspace", &call, json!({})).await,
            Ok(json!({"result": "one"}))
        );
    });
}
