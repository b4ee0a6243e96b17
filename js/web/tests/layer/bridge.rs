//! `fetch` between Rust and JavaScript.

use futures_util::{StreamExt, stream};
use http::{Request, Response};
use plugfold_core::BoxError;
use plugfold_web::{Body, Handler, call_fetch, fetch_function, route_origin};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::support::{eval, function, run, sandbox};

fn echo() -> Handler {
    Handler::new(|request: Request<Body>| async move {
        let seen = format!("{} {}", request.method(), request.uri());
        Ok(Response::builder().status(201).header("seen", seen).body(request.into_body())?)
    })
}

fn post(body: impl Into<Body>) -> Request<Body> {
    Request::post("https://model.invalid/v1").header("X-Key", "k").body(body.into()).unwrap()
}

#[test]
fn a_handler_is_a_fetch_function() {
    run(async {
        let sandbox = sandbox(&[]);
        let failing = Handler::new(|_| async { Err("no route".into()) });
        let install = sandbox.enter(|ctx| {
            ctx.globals().set("echo", fetch_function(ctx, echo())?)?;
            ctx.globals().set("failing", fetch_function(ctx, failing)?)
        });
        install.await.unwrap();
        let script = r#"
            const response = await echo(new Request("http://any.invalid/a?b", { method: "PUT", body: ReadableStream.from(["é", "!"]) }))
            return [response.status, response.headers.get("seen"), await response.text(), await failing("http://any.invalid").catch(String)]"#;
        let expected = json!([201, "PUT http://any.invalid/a?b", "é!", "TypeError: fetch failed: no route"]);
        assert_eq!(eval(&sandbox, script).await, expected);
    });
}

#[test]
fn aborting_drops_the_handlers_body() {
    run(async {
        let (sandbox, dropped) = (sandbox(&[]), CancellationToken::new());
        let token = dropped.clone();
        let events = Handler::new(move |_| {
            let guard = token.clone().drop_guard();
            let chunks = stream::iter(["first"]).chain(stream::pending()).map(move |chunk| {
                let _ = &guard;
                Ok::<_, BoxError>(chunk)
            });
            async { Ok(Response::new(Body::from_stream(chunks))) }
        });
        sandbox.enter(|ctx| ctx.globals().set("events", fetch_function(ctx, events)?)).await.unwrap();
        let script = r#"
            const controller = new AbortController()
            globalThis.reader = (await events("http://any.invalid", controller)).body.getReader()
            const { value } = await reader.read()
            controller.abort("enough")
            return [value.length, await reader.read().catch(String)]"#;
        assert_eq!(eval(&sandbox, script).await, json!([5, "enough"]));
        assert!(dropped.is_cancelled());
    });
}

#[test]
fn a_routed_origin_is_reached_directly_but_never_by_a_redirect() {
    run(async {
        let sandbox = sandbox(&[]);
        let start = r#"
            const serve = (fetch) => Bun.serve({ port: 0, hostname: "127.0.0.1", fetch }).url.origin
            globalThis.routed = serve(() => new Response("the socket"))
            globalThis.other = serve(() => Response.redirect(routed))
            return routed"#;
        let origin = eval(&sandbox, start).await;
        let route = sandbox.enter(|ctx| {
            route_origin(ctx, origin.as_str().unwrap(), echo());
            Ok(())
        });
        route.await.unwrap();
        let script = "return [(await fetch(routed)).status, await (await fetch(other)).text()]";
        assert_eq!(eval(&sandbox, script).await, json!([201, "the socket"]));
    });
}

#[test]
fn a_plugins_fetch_gets_text_and_a_record_of_headers() {
    run(async {
        let sandbox = sandbox(&[]);
        let source =
            "async (url, { method, headers, body }) => Response.json([url, method, { ...headers }, JSON.parse(body)])";
        let response = call_fetch(&sandbox, &function(&sandbox, source).await, post(r#""é""#)).await.unwrap();
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
        assert_eq!(body, r#"["https://model.invalid/v1","POST",{"x-key":"k"},"é"]"#);

        for (source, message) in
            [("() => { throw new Error('expired') }", "expired"), ("() => 1", "Expected a Response")]
        {
            let error = call_fetch(&sandbox, &function(&sandbox, source).await, post("")).await.unwrap_err();
            assert!(error.to_string().contains(message), "{error}");
        }
    });
}

#[test]
fn a_plugins_fetch_streams_and_learns_that_its_caller_left() {
    run(async {
        let sandbox = sandbox(&[]);
        let source = "(_, { body, signal }) => {
            globalThis.left = new Promise((resolve) => (signal.onabort = () => resolve(signal.aborted)))
            return new Response(body.pipeThrough(new TransformStream()))
        }";
        let endless = Body::from_stream(stream::iter([Ok::<_, BoxError>("first")]).chain(stream::pending()));
        let response = call_fetch(&sandbox, &function(&sandbox, source).await, post(endless)).await.unwrap();
        assert_eq!(response.into_body().into_data_stream().next().await.unwrap().unwrap(), "first");
        assert_eq!(eval(&sandbox, "return left").await, true);
    });
}

#[test]
fn a_body_fails_if_its_plugin_is_unloaded() {
    run(async {
        let sandbox = sandbox(&[]);
        let fetch = function(&sandbox, "() => new Response(globalThis.kept = new ReadableStream())").await;
        let response = call_fetch(&sandbox, &fetch, post("")).await.unwrap();
        sandbox.close();
        let error = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap_err();
        assert!(error.to_string().contains("stopped before"), "{error}");
    });
}
