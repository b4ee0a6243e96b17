//! What differs from Node on purpose: a plugin shares its process with others.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use plugfold_core::{Env, Problem};
use plugfold_sandbox::{Deadline, Host, HostOptions, Sandbox, executor};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

/// A sandbox in a folder of its own, with its output kept.
struct Plugin {
    sandbox: Sandbox,
    folder: TempDir,
    env: Env,
    output: Arc<Mutex<String>>,
}

impl Plugin {
    fn new() -> Self {
        let (folder, env, output) = (TempDir::new().unwrap(), Env::inherit(), Arc::<Mutex<String>>::default());
        let kept = output.clone();
        let host = Host::new(HostOptions {
            env: env.clone(),
            cwd: folder.path().to_owned(),
            layers: vec![plugfold_node::LAYER, plugfold_web::LAYER],
            output: Arc::new(move |_, _, bytes| kept.lock().push_str(&String::from_utf8_lossy(bytes))),
            ..HostOptions::default()
        });
        Self { sandbox: host.sandbox("example").unwrap(), folder, env, output }
    }

    fn run_within(&self, limit: Duration, source: &str) -> Result<String, Problem> {
        let file = tempfile::Builder::new().suffix(".mjs").tempfile_in(&self.folder).unwrap();
        std::fs::write(&file, source).unwrap();
        let (sandbox, path) = (self.sandbox.clone(), file.path().to_owned());
        let import = executor().spawn(async move { sandbox.import(&path, &Deadline::new("the test", limit)).await });
        executor().block_on(import).unwrap()?;
        Ok(std::mem::take(&mut self.output.lock()))
    }

    /// Runs a module and gives what it printed.
    fn run(&self, source: &str) -> Result<String, Problem> {
        self.run_within(PATIENCE, source)
    }
}

fn is_running(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

fn assert_ends(pid: &str) {
    let began = Instant::now();
    while is_running(pid) {
        assert!(began.elapsed() < PATIENCE, "process {pid} is still running");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn all_output_reaches_the_sink() {
    let source = r#"
        import { execSync } from "node:child_process";
        import fs from "node:fs";
        console.log("a"); console.error("b"); process.stdout.write("c\n");
        fs.writeSync(1, "d\n"); fs.appendFileSync("/dev/stdout", "e\n");
        execSync("echo f", { stdio: "inherit" });
        await Bun.$`echo g`; await Bun.write(Bun.stdout, "h\n");
        console.log(fs.readFileSync(0).length, (await process.stdin.toArray()).length, await Bun.stdin.text() === "");"#;
    assert_eq!(Plugin::new().run(source).unwrap(), "a\nb\nc\nd\ne\nf\ng\nh\n0 0 true\n");
}

#[test]
fn the_environment_and_working_folder_are_not_the_hosts() {
    let (plugin, before) = (Plugin::new(), std::env::current_dir().unwrap());
    plugin.run("process.env.SET_BY_PLUGIN = 1; process.chdir('/')").unwrap();
    assert_eq!(plugin.env.get("SET_BY_PLUGIN").as_deref(), Some("1"));
    assert_eq!((std::env::var_os("SET_BY_PLUGIN"), std::env::current_dir().unwrap()), (None, before));
}

#[test]
fn the_hosts_descriptors_are_out_of_reach() {
    let file = tempfile::tempfile().unwrap();
    let fd = std::os::fd::AsRawFd::as_raw_fd(&file);
    let error = Plugin::new().run(&format!("import fs from 'fs'; fs.closeSync({fd})")).unwrap_err();
    assert!(error.to_string().contains("EBADF"), "{error}");
}

#[test]
fn exiting_ends_only_the_sandbox() {
    for call in ["process.exit(3)", "process.abort()", "process.kill(process.pid, 'SIGTERM')"] {
        let plugin = Plugin::new();
        assert_eq!(
            plugin.run(&format!("try {{ {call} }} catch {{ console.log('caught') }}")).unwrap_err().code,
            "exit"
        );
        assert_eq!(*plugin.output.lock(), "");
    }
}

#[test]
fn process_events_fire() {
    let plugin = Plugin::new();
    let source = "process.on('exit', (code) => console.log('exit', code));
        const seen = new Promise((resolve) => process.on('unhandledRejection', resolve));
        Promise.reject('stray');
        console.log(await seen)";
    assert_eq!(plugin.run(source).unwrap(), "stray\n");
    plugin.sandbox.close();
    assert_eq!(*plugin.output.lock(), "exit 0\n");
}

#[test]
fn descendants_end_with_the_sandbox() {
    let plugin = Plugin::new();
    let source = r#"
        import { execSync, spawn } from "node:child_process";
        import { once } from "node:events";
        const parent = spawn("sh", ["-c", "sleep 600 & echo $!; wait"]);
        const orphan = execSync("sleep 600 >/dev/null 2>&1 & echo $!");
        console.log(`${parent.pid} ${await once(parent.stdout, "data")} ${orphan} ${Bun.spawn(["sleep", "600"]).pid}`);"#;
    let output = plugin.run(source).unwrap();
    assert_eq!(output.split_whitespace().filter(|pid| is_running(pid)).count(), 4);
    plugin.sandbox.close();
    output.split_whitespace().for_each(assert_ends);
}

#[test]
fn a_deadline_stops_blocking_calls() {
    let endless_query = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n";
    for call in
        ["Bun.sleepSync(6e5)", "Bun.spawnSync(['sleep', '600'])", &format!("database.query('{endless_query}').get()")]
    {
        let plugin = Plugin::new();
        plugin
            .run("import Database from 'bun:sqlite'; globalThis.database = new Database(); Bun.spawnSync(['true'])")
            .unwrap();
        assert_eq!(plugin.run_within(Duration::from_millis(300), call).unwrap_err().code, "timeout", "{call}");
    }
}

#[test]
fn what_is_lacking_names_itself_and_the_plugin() {
    for (source, name) in [
        ("import { Worker } from 'node:worker_threads'; new Worker('x')", "worker_threads.Worker"),
        ("Bun.secrets.get({})", "Bun.secrets.get"),
        ("import { fork } from 'child_process'; fork('x')", "child_process.fork"),
    ] {
        let message = Plugin::new().run(source).unwrap_err().to_string();
        assert!(message.contains(name) && message.contains("example"), "{message}");
    }
}

#[test]
fn a_database_in_memory_is_bounded() {
    let source = "import { Database } from 'bun:sqlite'
        const database = new Database(':memory:'), read = (name) => database.query(`PRAGMA ${name}`).get()[name]
        console.log(read('max_page_count') * read('page_size'))";
    assert_eq!(Plugin::new().run(source).unwrap(), format!("{}\n", 512 << 20));
}

#[test]
fn native_code_is_refused_even_if_the_plugin_would_hide_that() {
    let source = "import { dlopen } from 'bun:ffi'; try { dlopen('x', {}) } catch {}";
    let message = Plugin::new().run(source).unwrap_err().to_string();
    assert!(message.contains("bun:ffi calls native code"), "{message}");
}

#[test]
fn the_shell_evaluates_no_value() {
    let source = r#"
        const value = "a[$(echo ran >&2)]";
        const attempts = [() => Bun.$`test ${"-v"} ${value}`, () => Bun.$`printf ${"-v"} ${value} x`.quiet(),
            () => Bun.$`echo $((${value}))`, () => Bun.$`[[ ${value} -eq 1 ]]`, () => Bun.$`export ${value}=1`];
        for (const attempt of attempts) {
            const { stderr = "" } = await Promise.try(() => attempt().quiet()).catch((error) => error);
            console.log(/^ran/m.test(stderr));
        }"#;
    assert_eq!(Plugin::new().run(source).unwrap(), "false\n".repeat(5));
}
