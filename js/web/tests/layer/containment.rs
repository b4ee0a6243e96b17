//! What a sandbox takes from its surroundings, and what ends with it.

use std::{path::Path, time::Duration};

use plugfold_sandbox::Deadline;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::support::{attempt, eval, run, sandbox};

fn script(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scripts").join(name).display().to_string()
}

/// Returns once the peer has closed the connection.
async fn drained(mut stream: TcpStream) {
    let ended = tokio::time::timeout(Duration::from_secs(60), stream.read_to_end(&mut Vec::new())).await.map(drop);
    assert!(ended.is_ok(), "the connection stayed open");
}

#[test]
fn servers_and_their_connections_end_with_the_sandbox() {
    run(async {
        let sandbox = sandbox(&[]);
        let start = r#"
            const node = load("node:http").createServer((_, response) => response.write("x")).listen(0, "127.0.0.1")
            const bun = Bun.serve({ port: 0, hostname: "127.0.0.1", fetch: () => new Response("x") })
            return [node.address().port, bun.port]"#;
        let ports: Vec<u16> = serde_json::from_value(eval(&sandbox, start).await).unwrap();
        let mut clients = Vec::new();
        for &port in &ports {
            let mut client = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            client.write_all(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n").await.unwrap();
            assert_eq!(client.read_u8().await.unwrap(), b'H');
            clients.push(client);
        }
        drop(sandbox);
        for (client, port) in clients.into_iter().zip(ports) {
            drained(client).await;
            TcpListener::bind(("127.0.0.1", port)).await.expect("the port is free again");
        }
    });
}

#[test]
fn clients_end_with_the_sandbox() {
    run(async {
        let (sandbox, listener) = (sandbox(&[]), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let port = listener.local_addr().unwrap().port();
        let open = format!(
            r#"fetch("http://127.0.0.1:{port}"); load("node:http").get("http://127.0.0.1:{port}"); load("node:net").connect({port}, "127.0.0.1")"#
        );
        eval(&sandbox, &open).await;
        let mut accepted = Vec::new();
        for _ in 0..3 {
            accepted.push(listener.accept().await.unwrap().0);
        }
        drop(sandbox);
        for stream in accepted {
            drained(stream).await;
        }
    });
}

#[test]
fn a_response_that_nobody_reads_frees_its_connection() {
    run(async {
        let (sandbox, listener) = (sandbox(&[]), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let script = format!("return (await fetch('http://{}')).ok", listener.local_addr().unwrap());
        let serve = async {
            let mut stream = listener.accept().await.unwrap().0;
            stream.read_u8().await.unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n").await.unwrap();
            stream
        };
        let (ok, stream) = tokio::join!(eval(&sandbox, &script), serve);
        assert_eq!(ok, true);
        drained(stream).await;
    });
}

#[test]
fn fetch_takes_its_proxy_from_the_plugins_environment_except_for_loopback() {
    run(async {
        let script = r#"
            const serve = (fetch) => Bun.serve({ port: 0, hostname: "127.0.0.1", fetch }).url.href
            process.env.HTTP_PROXY = serve((request) => new Response(`proxied ${request.url}`))
            const urls = ["http://far.invalid/a", serve(() => new Response("direct"))]
            return Promise.all(urls.map(async (url) => (await fetch(url)).text()))"#;
        assert_eq!(eval(&sandbox(&[]), script).await, json!(["proxied http://far.invalid/a", "direct"]));
    });
}

#[test]
fn extra_certificates_are_trusted() {
    run(async {
        let (cert, key) = (script("localhost-cert.pem"), script("localhost-key.pem"));
        let body = format!(
            r#"const tls = {{ cert: Bun.file({cert:?}), key: Bun.file({key:?}) }}
            const {{ port }} = Bun.serve({{ port: 0, hostname: "127.0.0.1", tls, fetch: () => new Response("secret") }})
            const get = (host) => fetch(`https://${{host}}:${{port}}`).then((response) => response.text(), (error) => error.code)
            return [await get("localhost"), await get("127.0.0.1")]"#
        );
        let answers = eval(&sandbox(&[("NODE_EXTRA_CA_CERTS", &cert)]), &body).await;
        assert_eq!(answers, json!(["secret", "ERR_TLS_CERT_ALTNAME_INVALID"]));
    });
}

#[test]
fn webassembly_is_bounded_in_time_and_memory() {
    run(async {
        let sandbox = sandbox(&[]);
        let load = format!(
            r#"const {{ sample }} = load("node:module").createRequire({:?})("./modules.mjs")
            globalThis.wasm = (await WebAssembly.instantiate(sample, {{ env: {{ back: Number }} }})).instance.exports"#,
            script("wasm.mjs")
        );
        eval(&sandbox, &load).await;
        let deadline = Deadline::new("the loop", Duration::from_millis(50));
        let stopped = attempt(&sandbox, &deadline, "for (;;) try { wasm.spin() } catch {}").await.unwrap_err();
        assert_eq!(stopped.code, "timeout");
        assert_eq!(eval(&sandbox, "return [wasm.grow(16384), wasm.relay(1)]").await, json!([-1, 2]));
    });
}
