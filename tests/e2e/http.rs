//! `plugfold serve`.

use std::io::{BufRead, BufReader};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::{Project, eventually, mentions, tool};

fn basic(credentials: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(credentials))
}

#[test]
fn only_a_local_caller_with_the_password_gets_in() {
    let project = Project::with(&[]);
    let server = project.serve(&[]);
    let own_origin = format!("http://localhost:{}", server.port);
    for (header, value, status) in [
        ("authorization", "", 401),
        ("authorization", &basic("opencode:wrong"), 401),
        ("authorization", &basic("opencode:"), 401),
        ("host", "example.com", 403),
        ("host", "localhost.example.com", 403),
        ("origin", "https://example.com", 403),
        ("origin", "http://localhost:1", 403),
        ("origin", "null", 403),
        ("origin", &own_origin, 200),
        ("host", "localhost", 200),
    ] {
        assert_eq!(server.request("GET", "/api/agent", &[(header, value)], "").0, status, "{header}: {value}");
    }
    assert_eq!(server.request("GET", "/no/such/route", &[("authorization", "")], "").0, 401);
}

#[test]
fn without_a_password_it_makes_one_and_prints_it() {
    let project = Project::with(&[]).var("OPENCODE_SERVER_PASSWORD", "");
    let server = project.serve(&[]);
    let password = server.process.line().rsplit(' ').next().unwrap().to_owned();
    let status = |password| {
        server.request("GET", "/config", &[("authorization", &basic(&format!("opencode:{password}")))], "").0
    };
    assert_eq!([status(""), status(&password)], [401, 200]);

    let taken = project.run(&["serve", "--port", &server.port.to_string()]);
    assert_eq!(taken.code, Some(1));
    mentions(taken.stderr, &["--port"]);
}

#[test]
fn every_refusal_is_json_with_the_cause() {
    let project = Project::with(&[(".opencode/tools/fail.ts", &tool("throw new Error('MARKER')"))]);
    let server = project.serve(&[]);
    let deep = format!(r#"{{"args":{}}}"#, "[".repeat(10_000));
    for (method, path, body, status, cause) in [
        ("POST", "/api/tool/fial/call", "{}", 404, r#"did you mean "fail""#),
        ("POST", "/api/tool/fail/call", r#"{"arguments": {}}"#, 400, "arguments"),
        ("POST", "/api/tool/fail/call", &deep, 400, "recursion"),
        ("POST", "/api/hook/chat.param", "{}", 404, "chat.params"),
        ("GET", "/api/explain", "", 400, "path"),
        ("GET", "/api/agent/biuld", "", 404, "build"),
        ("GET", "/api/tool?agent=nobody", "", 404, "nobody"),
        ("GET", "/session/1/message", "", 404, "host"),
    ] {
        let (seen, reply) = server.request(method, path, &[], body);
        assert_eq!(seen, status, "{path}: {reply}");
        mentions(reply["error"].as_str().unwrap(), &[cause]);
    }
    assert_eq!(server.call("fail", json!({}))["error"], "MARKER");
    mentions(server.process.log(), &["fail.ts:1", "MARKER"]);
    let (status, reply) = server.request("POST", "/api/hook/chat.params", &[("content-length", "99999999999")], "");
    assert_eq!(status, 413, "{reply}");
}

#[test]
fn it_gives_real_values_and_explains_them() {
    let project = Project::with(&[(
        "opencode.json",
        r#"{"providers": {"p": {"request": {"body": {"apiKey": "sk-real-key"}}}}, "modle": 1}"#,
    )]);
    let server = project.serve(&[]);
    assert_eq!(server.get("/api/provider/p")["data"]["request"]["body"]["apiKey"], "sk-real-key");
    assert_eq!(server.get("/api/explain?path=provider.p.request.body.apiKey")["writers"][0]["after"], "sk-real-key");
    assert_eq!(server.list("problem"), project.problems());
    assert_eq!(server.list("agent"), project.list("agent"));
}

#[test]
fn changes_arrive_as_events() {
    let project = Project::with(&[]);
    let server = project.serve(&[]);
    let lines = BufReader::new(server.send("GET", "/api/event", &[], "")).lines().map(Result::unwrap);
    let mut events = lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    assert_eq!(events.next().unwrap()["type"], "server.connected");
    project.write(".opencode/commands/new.md", "Template");
    assert_eq!(events.find(|event| event["type"] == "command.updated").unwrap()["data"], json!({ "keys": ["new"] }));
}

#[test]
fn reads_and_other_tools_answer_while_one_spins_and_hanging_up_stops_it() {
    let project = Project::with(&[
        (".opencode/tools/spin.ts", &tool("if (!args.spin) return 'free'; console.log('spinning'); for (;;);")),
        (".opencode/tools/other.ts", &tool("return 'fine'")),
    ]);
    let server = project.serve(&[]);
    let spinning = server.send("POST", "/api/tool/spin/call", &[], r#"{"args": {"spin": true}}"#);
    eventually("it spins", || server.process.log().contains("spinning"));
    for kind in ["agent", "plugin", "tool"] {
        assert!(!server.list(kind).is_empty());
    }
    assert_eq!(server.call("other", json!({}))["output"], "fine");
    drop(spinning);
    eventually("the tool is free again", || server.call("spin", json!({ "spin": false }))["output"] == "free");
}
