//! A scratch project with its own HOME, and ways to run the binary in it.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Mutex, mpsc},
    time::{Duration, Instant},
};

use base64::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

/// The password of every test server.
pub const PASSWORD: &str = "open-sesame";

/// Long enough for a first package download on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);

/// A temporary folder with `project/` (a git work tree), `home/`, `tmp/` and an empty `models.json`.
pub struct Project {
    _guard: TempDir,
    pub root: PathBuf,
    /// Where the binary starts; `project/` at first.
    pub cwd: PathBuf,
    /// The binary's whole environment.
    pub env: BTreeMap<String, String>,
}

impl Project {
    /// A project with these files. Paths are relative to `project/`, so HOME is `../home`.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let guard = TempDir::new().unwrap();
        let root = guard.path().canonicalize().unwrap();
        for folder in ["project", "home", "tmp"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        fs::write(root.join("models.json"), "{}").unwrap();
        let cwd = root.join("project");
        assert!(Command::new("git").args(["init", "-q", "-b", "main"]).arg(&cwd).status().unwrap().success());

        let text = |path: PathBuf| path.into_os_string().into_string().unwrap();
        let mut env = registry_settings();
        let own = [
            ("HOME", text(root.join("home"))),
            ("TMPDIR", text(root.join("tmp"))),
            // Shared between tests, so that each package is fetched once.
            ("XDG_CACHE_HOME", text(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))),
            ("OPENCODE_MODELS_PATH", text(root.join("models.json"))),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1".into()),
            ("OPENCODE_SERVER_PASSWORD", PASSWORD.into()),
            ("GIT_ALLOW_PROTOCOL", "file".into()),
        ];
        env.extend(own.map(|(name, value)| (name.to_owned(), value)));

        let project = Self { _guard: guard, root, cwd, env };
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    /// Sets a variable for the binary.
    pub fn var(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// The absolute form of a path relative to `project/`.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join("project").join(path)
    }

    /// Saves a file in one step, as editors do, and makes its folders.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let (path, mut draft) = (self.path(path), tempfile::NamedTempFile::new_in(&self.root).unwrap());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        draft.write_all(contents.as_ref()).unwrap();
        draft.persist(path).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// The binary, ready to start in this project.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_plugfold"));
        command.args(args).current_dir(&self.cwd).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    /// The library, ready to open this project with the binary's environment.
    pub fn builder(&self) -> plugfold::Builder {
        plugfold::Runtime::builder(&self.cwd).env(self.env.iter().collect())
    }

    /// Runs the binary to its end.
    pub fn run(&self, args: &[&str]) -> Ran {
        let output = self.command(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// What `plugfold list KIND --json` prints.
    pub fn list(&self, kind: &str) -> Vec<Value> {
        serde_json::from_value(self.run(&["list", kind, "--json"]).json()).unwrap()
    }

    /// The problems that `plugfold check --json` finds.
    pub fn problems(&self) -> Vec<Value> {
        serde_json::from_value(self.run(&["check", "--json"]).json()).unwrap()
    }

    /// Starts a command that keeps running, with stdin and stdout piped.
    pub fn start(&self, args: &[&str]) -> Running {
        let log = tempfile::NamedTempFile::new_in(&self.root).unwrap();
        let mut command = self.command(args);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Running { child, lines: Mutex::new(lines), log }
    }

    /// Starts `plugfold serve` on a free port, and waits until it has loaded.
    pub fn serve(&self, flags: &[&str]) -> Server {
        let process = self.start(&[&["serve", "--port", "0"], flags].concat());
        let port = process.line().rsplit(':').next().unwrap().parse().unwrap();
        Server { process, port }
    }
}

/// The variables by which this machine reaches its npm registry, and `PATH`.
fn registry_settings() -> BTreeMap<String, String> {
    let named =
        |wanted: &str| std::env::vars().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value);
    let usual = || Some(std::env::home_dir()?.join(".npmrc").to_str()?.to_owned());
    let npmrc = named("npm_config_userconfig").or_else(usual).unwrap_or_default();
    let settings = fs::read_to_string(&npmrc).unwrap_or_default();
    let is_needed = |name: &str| {
        let lower = name.to_lowercase();
        ["path", "node_extra_ca_certs", "http_proxy", "https_proxy", "all_proxy"].contains(&&*lower)
            || lower.starts_with("ssl_")
            || lower.starts_with("npm_config_") && lower != "npm_config_userconfig"
            || settings.contains(&format!("${{{name}"))
    };
    let mut env: BTreeMap<_, _> = std::env::vars().filter(|(name, _)| is_needed(name)).collect();
    env.insert("npm_config_userconfig".into(), npmrc);
    // Mock servers are not behind the proxy.
    env.insert("no_proxy".into(), format!("127.0.0.1,localhost,{}", named("no_proxy").unwrap_or_default()));
    env
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Its stdout, given that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// A running command. Dropping it kills it.
pub struct Running {
    pub child: Child,
    lines: Mutex<mpsc::Receiver<String>>,
    log: tempfile::NamedTempFile,
}

impl Running {
    /// Waits for the next line of its stdout.
    #[track_caller]
    pub fn line(&self) -> String {
        self.lines
            .lock()
            .unwrap()
            .recv_timeout(PATIENCE)
            .unwrap_or_else(|error| panic!("{error}; stderr:\n{}", self.log()))
    }

    /// Its stderr so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("stderr of plugfold:\n{}", self.log());
        }
    }
}

/// A running `plugfold serve`.
pub struct Server {
    pub process: Running,
    pub port: u16,
}

impl Server {
    /// The body of a GET that succeeds.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, body) = self.request("GET", path, &[], "");
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    /// The `data` of `/api/KIND`.
    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        serde_json::from_value(self.get(&format!("/api/{kind}"))["data"].take()).unwrap()
    }

    /// The body of a POST's answer, whatever its status.
    pub fn post(&self, path: &str, body: &Value) -> Value {
        self.request("POST", path, &[], &body.to_string()).1
    }

    /// Calls a tool: `{title, output, metadata}` or `{error}`.
    pub fn call(&self, tool: &str, args: Value) -> Value {
        let tool = percent_encoding::utf8_percent_encode(tool, percent_encoding::NON_ALPHANUMERIC);
        self.post(&format!("/api/tool/{tool}/call"), &json!({ "args": args }))
    }

    /// Triggers a hook: `{output}` or `{error}`.
    pub fn hook(&self, name: &str, input: Value, output: Value) -> Value {
        self.post(&format!("/api/hook/{name}"), &json!({ "input": input, "output": output }))
    }

    /// The status and JSON body of the answer to [`send`](Self::send).
    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
        let mut reply = String::new();
        self.send(method, path, headers, body).read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap_or_else(|| panic!("{path}: no answer"));
        (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap_or_else(|_| panic!("{path}: {reply}")))
    }

    /// Sends a request, with `headers` in place of the usual ones. It is HTTP/1.0, so that the answer is not chunked.
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> TcpStream {
        let host = format!("127.0.0.1:{}", self.port);
        let auth = format!("Basic {}", BASE64_STANDARD.encode(format!("opencode:{PASSWORD}")));
        let length = body.len().to_string();
        let usual = [("host", &*host), ("authorization", &auth), ("content-length", &length)];
        let headers: BTreeMap<_, _> = usual.iter().chain(headers).copied().collect();
        let headers: Vec<_> = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(&host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n{}\r\n{body}", headers.concat()).as_bytes()).unwrap();
        stream
    }
}

/// Waits until `probe` is true.
#[track_caller]
pub fn eventually(what: &str, mut probe: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE / 3;
    while !probe() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The entry whose `id` or `name` this is.
pub fn find<'a>(entries: &'a [Value], id: &str) -> Option<&'a Value> {
    entries.iter().find(|entry| entry.get("id").unwrap_or(&entry["name"]) == id)
}

/// Asserts that `text` holds every piece.
#[track_caller]
pub fn mentions(text: impl ToString, pieces: &[&str]) {
    let text = text.to_string();
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is missing from:\n{text}");
    }
}

/// A V2 plugin that sets one agent's description.
pub fn describer(id: &str, agent: &str, description: &str) -> String {
    format!(
        "export default {{ id: {id:?}, async setup(ctx: any) {{
           await ctx.agent.transform((agents: any) => agents.update({agent:?}, (it: any) => {{ it.description = {description:?} }}))
         }} }}\n"
    )
}

/// A tool file that needs no package. `body` sees `context`, and each `args.NAME` in it is declared.
pub fn tool(body: &str) -> String {
    let names = body.split("args.").skip(1).filter_map(|rest| rest.split(|it: char| !it.is_alphanumeric()).next());
    let args: Value = names.map(|name| (name, json!({}))).collect();
    format!(
        "export default {{ description: 'A tool', args: {args}, async execute(args: any, context: any) {{ {body} }} }}\n"
    )
}
