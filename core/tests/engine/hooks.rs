//! Hook chains.

use std::future::ready;

use plugfold_core::{
    Plugin, PluginV2, Problem,
    hooks::{ArgsOutput, TextComplete, TextInput, TextOutput, ToolCallInput, ToolExecuteBefore},
};

use crate::support::{context, failure, paused, settle, simple};

fn suffix(id: &str, text: &'static str) -> Plugin {
    simple(id, move |ctx| {
        ctx.hook(TextComplete, move |_, mut output| {
            output.text.push_str(text);
            ready(if text.is_empty() { failure("nothing to add") } else { Ok(output) })
        });
    })
}

async fn complete(engine: &PluginV2) -> Result<String, plugfold_core::Error> {
    Ok(engine.trigger(TextComplete, &TextInput::default(), TextOutput::default()).await?.text)
}

#[test]
fn a_chain_follows_the_order_of_plugins_and_stops_at_an_error() {
    paused(async {
        let engine = PluginV2::new();
        assert_eq!(engine.load([suffix("a", "a"), suffix("b", "b")]).await, []);
        engine.add(suffix("a", "A")).await.unwrap();
        assert_eq!(complete(&engine).await.unwrap(), "Ab");

        engine.add(suffix("a", "")).await.unwrap();
        let error = complete(&engine).await.unwrap_err();
        assert_eq!((error.to_string(), error.problem().plugin), ("nothing to add".into(), Some("a".into())));

        engine.remove("a").await.unwrap();
        engine.remove("b").await.unwrap();
        assert!(!engine.hooked("experimental.text.complete"));
    });
}

#[test]
fn tool_calls_fail_while_a_guard_is_down() {
    paused(async {
        let engine = PluginV2::new();
        let input = ToolCallInput::default();
        let call = || engine.trigger(ToolExecuteBefore, &input, ArgsOutput::default());
        let guard = context(&engine, "guard").await;
        guard.hook(ToolExecuteBefore, |_, output| ready(Ok(output))).await.unwrap();
        call().await.unwrap();

        guard.fail(Problem::error("crash", "out of memory"));
        settle().await;
        assert_eq!(call().await.unwrap_err().problem().code, "guard-down");
        engine.remove("guard").await.unwrap();
        call().await.unwrap();
    });
}
