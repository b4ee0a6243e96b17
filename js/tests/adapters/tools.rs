use std::{future::ready, sync::Arc};

use parking_lot::Mutex;
use plugfold_core::domains::{Ask, Callback, Progress, ToolContext, Tools};
use serde_json::{Value, json};

use crate::rig::{Rig, eventually, mentions, run};

const API: &str = "import { tool } from '@opencode-ai/plugin'\nconst z = tool.schema\n";

fn plain(execute: &str) -> String {
    format!("export default {{ description: '', args: {{}}, execute: {execute} }}")
}

fn parameters(rig: &Rig, id: &str) -> Value {
    json!(rig.engine.snapshot().table(Tools).get(id).unwrap().parameters)
}

#[test]
fn every_kind_of_args_gives_a_schema() {
    run(async {
        let source = format!(
            "{API}const make = (args) => ({{ description: '', args, execute: async (given) => JSON.stringify(given) }})
            const Node = z.object({{ get children() {{ return z.array(Node) }} }})
            export const fragments = make({{ a: {{ type: 'string' }} }})
            export const mixed = make({{ a: {{ type: 'string' }}, b: z.number().default(2) }})
            export const wrapped = make(z.object({{ a: z.string() }}))
            export const tree = make({{ root: Node }})
            export const date = make({{ at: z.date() }})"
        );
        let rig = Rig::open(&[("tool/t.ts", &source)]).await;
        let expected = json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]});
        assert_eq!(parameters(&rig, "t_fragments"), expected);
        assert_eq!(parameters(&rig, "t_mixed")["properties"]["b"], json!({"default": 2, "type": "number"}));
        assert_eq!(rig.call("t_mixed", json!({"a": "x"})).await.unwrap(), r#"{"a":"x","b":2}"#);
        mentions(rig.call("t_wrapped", json!({"a": 1})).await, "invalid arguments: a: ");
        let tree = parameters(&rig, "t_tree");
        assert!(tree.pointer(&tree["properties"]["root"]["$ref"].as_str().unwrap()[1..]).is_some(), "{tree}");
        assert_eq!(
            rig.problems(),
            ["tool/t.ts:3 tool-invalid", "tool/t.ts:3 not-in-opencode", "tool/t.ts:3 not-in-opencode"]
        );
    });
}

#[test]
fn fragments_of_json_schema_are_checked_and_give_defaults() {
    run(async {
        let source = "export default { description: '', execute: async (given) => JSON.stringify(given), args: {
            n: { type: 'integer', minimum: 1, default: 3 },
            rows: { type: 'array', items: { required: ['id'], properties: { side: { enum: ['l', 'r'], default: 'l' } } } },
        } }";
        let rig = Rig::open(&[("tool/t.ts", source)]).await;
        assert_eq!(rig.call("t", json!({})).await.unwrap(), r#"{"n":3}"#);
        let filled = rig.call("t", json!({"n": 1, "rows": [{"id": 0}]})).await.unwrap();
        assert_eq!(filled, r#"{"n":1,"rows":[{"id":0,"side":"l"}]}"#);
        for (args, cause) in [
            (json!({"n": 1.5}), "n: expected type"),
            (json!({"n": 0}), "n: expected minimum 1"),
            (json!({"rows": [{}]}), "rows.0: expected required"),
            (json!({"rows": [{"id": 0, "side": "up"}]}), "rows.0.side: expected enum"),
        ] {
            mentions(rig.call("t", args).await, cause);
        }
    });
}

#[test]
fn metadata_of_any_type_does_not_fail_a_call_that_has_run() {
    run(async {
        for (value, expected) in [
            ("'text'", json!({"value": "text"})),
            (
                "((it, twice) => Object.assign(it, { it, a: twice, b: twice }))({}, [1n])",
                json!({"it": "[Circular]", "a": ["1"], "b": ["1"]}),
            ),
        ] {
            let rig =
                Rig::open(&[("tool/t.ts", &plain(&format!("async () => ({{ output: '', metadata: {value} }})")))])
                    .await;
            assert_eq!(json!(rig.call_with("t", json!({}), ToolContext::default()).await.unwrap().metadata), expected);
        }
    });
}

#[test]
fn results_of_any_type_become_text() {
    run(async {
        for (value, text) in [
            ("undefined", ""),
            ("10n", "10"),
            ("new Date(0)", "1970-01-01T00:00:00.000Z"),
            ("[1]", "[\n  1\n]"),
            ("({ a: new Set() })", "{\n  \"a\": []\n}"),
            ("({ output: 4, title: null })", "4"),
            ("new Uint8Array([104, 105])", "hi"),
        ] {
            let rig = Rig::open(&[("tool/t.ts", &plain(&format!("async () => {value}")))]).await;
            assert_eq!(rig.call("t", json!({})).await.unwrap(), text);
            assert_eq!(rig.problems(), ["tool/t.ts:1 not-in-opencode"]);
        }
    });
}

#[test]
fn ask_and_metadata_reach_the_caller() {
    run(async {
        let execute = "async (_, { ask, metadata }) => {
            metadata({ title: 'working' })
            await ask({ permission: 'read', patterns: ['a'], always: [], metadata: {} })
            return ask({ permission: 'write', patterns: ['a'] }).catch((error) => error.message)
        }";
        let rig = Rig::open(&[("tool/t.ts", &plain(execute))]).await;
        let titles = Arc::new(Mutex::new(Vec::new()));
        let seen = titles.clone();
        let context = ToolContext {
            ask: Callback::new(|ask: Ask| ready(if ask.permission == "read" { Ok(()) } else { Err("refused".into()) })),
            metadata: Callback::new(move |progress: Progress| {
                seen.lock().extend(progress.title);
                ready(Ok(()))
            }),
            ..ToolContext::default()
        };
        assert_eq!(rig.call_with("t", json!({}), context).await.unwrap().output, "refused");
        assert_eq!(*titles.lock(), ["working"]);
    });
}

#[test]
fn abort_fires_on_cancel_and_when_the_caller_goes() {
    run(async {
        let execute = "(_, { abort, callID }) => new Promise((done) => {
            abort.onabort = () => (console.log('aborted', callID), done(abort.reason.name))
            console.log('running', callID)
        })";
        let rig = Rig::open(&[("tool/t.ts", &plain(execute))]).await;
        let context = |id: &str| ToolContext { call_id: id.into(), ..ToolContext::default() };
        let first = context("1");
        let calls = [first.clone(), context("2")].map(|context| tokio::spawn(rig.call_with("t", json!({}), context)));
        rig.until_printed("running 2").await;
        let [cancelled, dropped] = calls;
        first.abort.cancel();
        assert_eq!(cancelled.await.unwrap().unwrap().output, "AbortError");
        assert!(!rig.printed().contains(&"aborted 2".to_owned()));
        dropped.abort();
        rig.until_printed("aborted 2").await;
    });
}

#[test]
fn a_tool_that_ignores_abort_is_stopped() {
    run(async {
        for work in ["for (;;);", "await new Promise(() => setInterval(() => {}, 10))"] {
            let execute = format!(
                "async (_, {{ callID }}) => {{ if (!callID) return String(globalThis.used); used = 1; console.log('running'); {work} }}"
            );
            let rig = Rig::open(&[("tool/t.ts", &format!("globalThis.used = 0\n{}", plain(&execute)))]).await;
            let context = ToolContext { call_id: "1".into(), ..ToolContext::default() };
            let call = tokio::spawn(rig.call_with("t", json!({}), context.clone()));
            rig.until_printed("running").await;
            context.abort.cancel();
            mentions(call.await.unwrap(), "of being cancelled");
            assert_eq!(rig.call("t", json!({})).await.unwrap(), "0");
            eventually("the report", || !rig.problems().is_empty()).await;
        }
    });
}

#[test]
fn a_running_call_finishes_on_the_old_version() {
    run(async {
        let execute = "async () => { console.log('running'); while (!process.env.GO) await new Promise((go) => setTimeout(go, 1)); return 'old' }";
        let rig = Rig::open(&[("tool/t.ts", &plain(execute))]).await;
        let call = tokio::spawn(rig.call_with("t", json!({}), ToolContext::default()));
        rig.until_printed("running").await;
        rig.write("tool/t.ts", &plain("async () => 'new'"));
        assert_eq!(rig.load(&["tool/t.ts"]).await, []);
        assert_eq!(rig.call("t", json!({})).await.unwrap(), "new");
        rig.engine.env().set("GO", "1");
        assert_eq!(call.await.unwrap().unwrap().output, "old");
    });
}
