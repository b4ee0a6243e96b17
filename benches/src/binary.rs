//! Each feature through the CLI, HTTP and MCP of the release build of `plugfold`. Linux only, since
//! memory and idle time are read from `/proc`.

use std::{fs, net::TcpListener, process::Stdio, time::Duration};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{ChildStdin, ChildStdout, Command},
};

use crate::{
    Result, Table, median,
    project::{Project, messages},
};

const PASSWORD: &str = "benchmark";

pub async fn run() -> Result {
    let mut table = Table::default();
    for scale in [1, 10] {
        let project = Project::of_scale(scale)?;
        cli(&project, &mut table).await?;
        http(&project, scale, &mut table).await?;
        mcp(&project, &mut table).await?;
    }
    table.print(&["The binary, warm cache", "Usual", "Ten times"]);
    Ok(())
}

fn command(project: &Project, arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(crate::built("plugfold")?);
    command.args(arguments).current_dir(project.directory()).env_clear().envs(project.env().vars().iter());
    command.env("OPENCODE_SERVER_PASSWORD", PASSWORD).stderr(Stdio::null()).kill_on_drop(true);
    Ok(command)
}

async fn cli(project: &Project, table: &mut Table) -> Result {
    for (row, arguments) in [
        ("CLI `list`", &["list"][..]),
        ("CLI `list model`", &["list", "model"]),
        ("CLI `list model --json`", &["list", "model", "--json"]),
        ("CLI `check`", &["check"]),
        ("CLI `check --no-scripts`", &["check", "--no-scripts"]),
        ("CLI `explain`", &["explain", "agent.p7.steps"]),
        ("CLI `tool run`", &["tool", "run", "echo", "--args", r#"{"text":"hello"}"#]),
    ] {
        let time = median!(|_| {
            let status = command(project, arguments)?.output().await?.status;
            if status.success() { Result::Ok(()) } else { Err(format!("{row}: {status}").into()) }
        });
        table.add(row, time);
    }
    Ok(())
}

async fn http(project: &Project, scale: usize, table: &mut Table) -> Result {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let mut server = command(project, &["serve", "--port", &port])?.stdout(Stdio::null()).spawn()?;
    let client = plugfold_io::http::builder(&plugfold::Env::default())?.build()?;
    let ask = async |path: &str, body: Option<&String>| {
        let url = format!("http://127.0.0.1:{port}/api/{path}");
        let post = |body: &String| client.post(&url).header("content-type", "application/json").body(body.clone());
        let request = body.map_or_else(|| client.get(&url), post).basic_auth("opencode", Some(PASSWORD));
        request.send().await?.error_for_status()?.bytes().await
    };
    while ask("agent", None).await.is_err_and(|error| error.is_connect()) && server.try_wait()?.is_none() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let pid = server.id().ok_or("the server has exited")?;
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).ok_or("no VmHWM")?;
    table.note("`serve`, peak memory", format!("{} MiB", peak.parse::<u64>()? / 1024));

    let hook = |output: Value| Some(json!({ "input": { "sessionID": "ses_1" }, "output": output }).to_string());
    for (row, path, body) in [
        ("HTTP agents", "agent", None),
        ("HTTP models", "model", None),
        ("HTTP 10 (100) hooks", "hook/chat.headers", hook(json!({ "headers": {} }))),
        ("HTTP 1 (10) MB through a hook", "hook/experimental.chat.messages.transform", hook(messages(scale))),
        ("HTTP tool call", "tool/echo/call", Some(json!({ "args": { "text": "hello" } }).to_string())),
    ] {
        table.add(row, median!(|_| ask(path, body.as_ref()).await));
    }
    let before = cpu_time(pid)?;
    tokio::time::sleep(Duration::from_secs(3)).await;
    table.add("`serve`, CPU in 3 idle seconds", cpu_time(pid)?.saturating_sub(before));
    Ok(server.kill().await?)
}

fn cpu_time(pid: u32) -> Result<Duration> {
    let of_thread = |thread: std::io::Result<fs::DirEntry>| {
        let counters = fs::read_to_string(thread?.path().join("schedstat"))?;
        Ok(Duration::from_nanos(counters.split(' ').next().unwrap_or_default().parse()?))
    };
    fs::read_dir(format!("/proc/{pid}/task"))?.map(of_thread).sum()
}

async fn mcp(project: &Project, table: &mut Table) -> Result {
    let mut server = command(project, &["mcp"])?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, output) = server.stdin.take().zip(server.stdout.take()).ok_or("no pipes")?;
    let mut peer = Peer { input, output: BufReader::new(output).lines(), id: 0 };
    let client = json!({ "name": "plugfold-benches", "version": "0" });
    peer.ask("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }))
        .await?;
    peer.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await?;
    let call = json!({ "name": "echo", "arguments": { "text": "hello" } });
    table.add("MCP tool call", median!(|_| peer.ask("tools/call", call.clone()).await));
    table.add("MCP prompts", median!(|_| peer.ask("prompts/list", json!({})).await));
    Ok(server.kill().await?)
}

struct Peer {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    id: u64,
}

impl Peer {
    async fn send(&mut self, message: Value) -> Result {
        Ok(self.input.write_all(format!("{message}\n").as_bytes()).await?)
    }

    async fn ask(&mut self, method: &str, params: Value) -> Result {
        self.id += 1;
        self.send(json!({ "jsonrpc": "2.0", "id": self.id, "method": method, "params": params })).await?;
        loop {
            let answer: Value = serde_json::from_str(&self.output.next_line().await?.ok_or("the server has exited")?)?;
            if answer["id"] == self.id {
                let failed = answer["result"].is_null() || answer["result"]["isError"] == true;
                return if failed { Err(answer.to_string().into()) } else { Ok(()) };
            }
        }
    }
}
