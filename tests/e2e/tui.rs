//! TUI plugins, through `plugfold tui`.

use std::{
    fs::{self, File},
    io::{Read, Write},
    process::Child,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use plugfold::{
    BoxError,
    tui::{Answer, Dialog, Screen, Toast, Tui},
};
use serde_json::{Value, json};

use crate::support::{Project, eventually, find, mentions};

const KV: &str = "../home/.local/state/plugfold/kv.json";
const META: &str = "../home/.local/state/plugfold/plugin-meta.json";

/// A project whose `tui.json` declares these plugins, each given as its id and the body of its `tui` function.
fn project(plugins: &[(&str, &str)]) -> Project {
    let specs: Vec<_> = plugins.iter().map(|(id, _)| format!("./{id}.tsx")).collect();
    let project = Project::with(&[("tui.json", &json!({ "plugin": specs }).to_string())]);
    for (id, body) in plugins {
        let helpers = "const say = (message) => api.ui.toast({ message })
            const command = (name, run, more) => api.keymap.registerLayer({ commands: [{ name, run, ...more }] })";
        project.write(
            &format!("{id}.tsx"),
            format!("export default {{ id: {id:?}, async tui(api, options, meta) {{ {helpers}\n{body}\n}} }}"),
        );
    }
    project
}

fn list(project: &Project) -> Vec<Value> {
    serde_json::from_value(project.run(&["tui", "list", "--json"]).json()).unwrap()
}

#[track_caller]
fn run(project: &Project, command: &str) -> Vec<String> {
    project.run(&["tui", "run", command]).ok().lines().map(str::to_owned).collect()
}

fn stored(project: &Project, file: &str) -> Value {
    serde_json::from_str(&project.read(file)).unwrap()
}

#[test]
fn a_plugin_is_first_then_same_then_updated_and_a_twin_does_not_disturb_that() {
    let project =
        project(&[("notes", "command('state', () => say(`${meta.state} ${meta.load_count}`))"), ("twin", "")]);
    project.write("twin.tsx", "export default { id: 'notes', tui() {} }");
    assert_eq!(run(&project, "state"), ["first 1"]);
    let first = stored(&project, META)["notes"].take();
    assert_eq!(run(&project, "state"), ["same 2"]);
    assert_eq!(stored(&project, META)["notes"]["time_changed"], first["time_changed"]);

    File::open(project.path("notes.tsx"))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(9))
        .unwrap();
    let ran = project.run(&["tui", "run", "state"]);
    mentions(&ran.stderr, &["the id \"notes\" is taken by ./notes.tsx"]);
    assert_eq!(ran.ok(), "updated 3\n");
    let last = stored(&project, META)["notes"].take();
    assert_eq!(last["fingerprint"], format!("file://{}|9000", project.path("notes.tsx").display()));
    assert_eq!(last["first_time"], first["first_time"]);
}

#[test]
fn activation_is_serial_and_disposal_is_in_reverse() {
    let body = "say(`start ${meta.id}`)
        api.lifecycle.onDispose(() => say(`older ${meta.id}`))
        api.lifecycle.onDispose(() => say('withdrawn'))()
        api.lifecycle.onDispose(() => say(`newer ${meta.id} ${api.lifecycle.signal.aborted}`))
        await new Promise((resolve) => setTimeout(resolve, meta.id === 'a' ? 30 : 0))
        command(meta.id, () => {})
        if (meta.id === 'b') throw new Error('no good')
        say(`end ${meta.id}`)";
    let project = project(&[("a", body), ("b", body), ("c", body)]);
    let expected = "start a,end a,start b,newer b true,older b,start c,end c,newer c true,older c,newer a true,older a";
    assert_eq!(run(&project, "c").join(","), expected);
    let failed = &list(&project)[1];
    assert_eq!([&failed["enabled"], &failed["active"], &failed["commands"]], [&json!(true), &json!(false), &json!([])]);
    mentions(&failed["error"], &["no good"]);
}

#[test]
fn kv_overrides_the_config_in_enabling_and_plugins_switch_each_other() {
    let manager = "const show = () => say(api.plugins.list().map((it) => `${it.id}:${it.active}`).join())
        command('on', async () => { await api.plugins.activate('extra'); show(); api.keymap.dispatchCommand('hello') })
        command('off', async () => { await api.plugins.deactivate('extra'); say(api.keymap.dispatchCommand('hello').reason) })
        command('add', async () => { say(await api.plugins.add('./late.ts')); say(await api.plugins.add('./late.ts')); show() })
        command('install', async () => say((await api.plugins.install('./package')).tui))";
    let project = project(&[("manager", manager), ("extra", "command('hello', () => say(options.greeting))")]);
    let config = "\u{feff}{\r\n// ours\r\n\"plugin\": [\"./manager.tsx\", [\"./extra.tsx\", {\"greeting\": \"hé\"}],],\r\n\"plugin_enabled\": {\"extra\": false}}";
    project.write("tui.json", config);
    assert_eq!(list(&project)[1]["enabled"], false);
    assert_eq!(run(&project, "on"), ["manager:true,extra:true", "hé"]);
    assert_eq!(run(&project, "hello"), ["hé"]);
    assert_eq!(run(&project, "off"), ["not-found"]);
    assert_eq!(stored(&project, KV), json!({"plugin_enabled": {"extra": false}}));

    project.write("late.ts", "export default { id: 'late', tui() {} }");
    assert_eq!(run(&project, "add"), ["true", "true", "manager:true,extra:false,late:true"]);
    assert!(find(&list(&project), "late").is_none());

    project.write("package/package.json", r#"{"exports": {"./tui": "./tui.js"}}"#);
    project.write("package/tui.js", "export default { id: 'installed', tui() {} }");
    assert_eq!(run(&project, "install"), ["true"]);
    assert!(find(&list(&project), "installed").is_some());
    assert!(project.run(&["tui", "list", "--json", "--pure"]).json().as_array().unwrap().is_empty());
}

#[test]
fn the_listing_shows_commands_routes_and_slots_with_the_last_name_winning() {
    let first = "api.keymap.registerLayer({ priority: 1, commands: [{ name: 'kept', slashName: 'k', run: () => say('high') }],
            bindings: [{ key: { name: 'k', ctrl: true }, cmd: 'kept' }] })
        api.command.register(() => [{ title: 'Old', value: 'legacy', slash: { name: 'old' }, onSelect: () => say('legacy') }])
        command('gone', () => {})()
        command('never', () => say('ran'), { enabled: () => api.route.current.name === 'session' })
        api.route.register([{ name: 'page', render: () => 'first' }, { name: 'boxed', render: () => <box /> }])
        api.slots.register({ slots: { home_footer: () => 'a' } })";
    let second = "command('kept', () => say('low'))
        api.route.register([{ name: 'page', render: ({ params }) => <text>second <b>{params.n}</b></text> }])
        for (const name of ['page', 'boxed']) command(name, () => api.route.navigate(name, { n: 2 }))
        command('custom', () => api.ui.dialog.replace(() => <scrollbox />))";
    let project = project(&[("first", first), ("second", second)]);
    let plugins = list(&project);
    let names: Vec<_> = plugins[0]["commands"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["kept", "legacy", "never"]);
    assert_eq!([&plugins[0]["routes"], &plugins[0]["slots"]], [&json!(["boxed"]), &json!(["home_footer"])]);
    mentions(project.run(&["tui", "list"]).ok(), &["active, same", "/k  ctrl+k", "Old  /old"]);

    assert_eq!(
        [run(&project, "/k"), run(&project, "old"), run(&project, "page")].concat(),
        ["high", "legacy", "second 2"]
    );
    for (command, cause) in [
        ("boxed", "cannot draw <box>"),
        ("custom", "cannot draw <scrollbox>"),
        ("never", "disabled"),
        ("kep", "\"kept\""),
    ] {
        let ran = project.run(&["tui", "run", command]);
        assert_eq!(ran.code, Some(1), "{ran:?}");
        mentions(ran.stderr, &[cause]);
    }
}

#[test]
fn a_package_brings_themes_with_or_without_code() {
    let body = "command('theme', async () => {
        await api.theme.install('./own.json')
        say([api.theme.set('missing'), api.theme.has('own'), api.theme.set('dusk'), api.theme.current.primary.toInts()].join())
    })";
    let project = project(&[("user", body)]);
    let dusk = r##"{"defs": {"blue": "#00f"}, "theme": {"primary": {"dark": "blue", "light": "#fff"}}}"##;
    for (path, text) in [
        ("tui.json", r#"{"plugin": ["./pack", "./escape", "./user.tsx"]}"#),
        ("own.json", dusk),
        ("pack/package.json", r#"{"name": "pack", "oc-themes": ["themes/dusk.json", "bad.json"]}"#),
        ("pack/themes/dusk.json", dusk),
        ("pack/bad.json", "{}"),
        ("escape/package.json", r#"{"name": "escape", "oc-themes": ["../own.json"]}"#),
    ] {
        project.write(path, text);
    }
    let ran = project.run(&["tui", "run", "theme"]);
    mentions(&ran.stderr, &["bad.json", "no \"theme\" object", "\"../own.json\" is no file of the package"]);
    assert_eq!(ran.ok(), "false,true,true,0,0,255,255\n");
    assert_eq!(
        fs::read_to_string(stored(&project, META)["pack"]["themes"]["dusk"]["dest"].as_str().unwrap()).unwrap(),
        dusk
    );
    assert_eq!((&list(&project)[0]["themes"], &stored(&project, KV)["theme"]), (&json!(["dusk"]), &json!("dusk")));
}

#[test]
fn the_client_events_solid_and_unawaited_work_all_reach_the_user() {
    let project = project(&[("live", "")]);
    let source = "import { createEffect, createRoot, createSignal } from 'solid-js'
        import { RGBA } from '@opentui/core'
        export default { id: 'live', tui(api) {
          const [text, setText] = createSignal()
          createRoot(() => createEffect(() => text() && api.ui.toast({ message: text() })))
          api.event.on('tui.toast.show', (event) => setTimeout(setText, 20, `${event.properties.message} ${RGBA.fromHex('#f00').r}`))
          const run = async () => {
            const { data } = await api.client.config.get()
            await api.client.tui.showToast({ message: data.username, variant: 'info' })
          }
          api.keymap.registerLayer({ commands: [{ name: 'go', run: () => void run() }] })
        } }";
    project.write("live.tsx", source);
    project.write("opencode.json", r#"{"username": "tester"}"#);
    assert_eq!(project.run(&["tui", "run", "go", "--linger", "100"]).ok(), "tester 1\n");
}

#[test]
fn only_the_timers_of_its_own_plugin_keep_a_run_waiting_and_not_for_ever() {
    let project = project(&[
        ("ticking", "setInterval(() => {}, 5); command('tick', () => {})"),
        ("calm", "command('calm', () => {})"),
    ]);
    let stderr = |command| project.run(&["tui", "run", command, "--linger", "1"]).stderr;
    mentions(stderr("tick"), &["still had timers"]);
    assert_eq!(stderr("calm"), "");
}

const WIZARD: &str = "const { DialogSelect, DialogPrompt, DialogConfirm, DialogAlert, dialog } = api.ui
    const drinks = [{ title: 'Tea', value: 1 }, { title: 'Off', value: 2, disabled: true }, { title: 'Milk\\x1b[2J', value: 3 }]
    const finish = (...answers) => dialog.replace(() => DialogAlert({ title: 'Done', message: 'All set', onConfirm: () => api.kv.set('order', answers) }))
    const confirm = (...answers) => dialog.replace(() => <DialogConfirm title='Order' message='Sure?' onCancel={() => finish(...answers, 'no')} />)
    const name = ({ value }) => dialog.replace(() => <DialogPrompt title='Your name' value='Z' onConfirm={(text) => confirm(value, text)} />)
    command('order', () => dialog.replace(() => <DialogSelect title='Pick a drink' options={drinks} onSelect={name} />, () => say('closed')))";

#[test]
fn all_four_dialogs_are_answered_in_a_terminal() {
    let project = project(&[("wizard", WIZARD)]);
    let mut terminal = Terminal::start(&project, &["tui", "run", "order"]);
    for (shown, keys) in [("Milk", "\x1b[B\r"), ("Your name", "oë\r"), ("Sure?", "n"), ("Press Enter", "\r")] {
        terminal.answer(shown, keys);
    }
    assert!(terminal.child.wait().unwrap().success());
    assert_eq!(stored(&project, KV), json!({"order": [3, "Zoë", "no"]}));
    assert!(!String::from_utf8_lossy(&terminal.shown.lock()).contains("\x1b[2J"));
}

#[test]
fn without_a_terminal_a_question_is_dismissed_and_fails_the_run() {
    let ran = project(&[("wizard", WIZARD)]).run(&["tui", "run", "order"]);
    assert_eq!((ran.code, &*ran.stdout), (Some(1), "closed\n"));
    mentions(ran.stderr, &["\"Pick a drink\" needs an answer"]);
}

#[test]
fn kv_stays_whole_when_killed_and_keeps_what_others_write() {
    let body = "command('churn', async () => {
            for (let n = 1; ; n++) { api.kv.set('big', [n, 'x'.repeat(200000), n]); await new Promise((go) => setTimeout(go, 1)) }
        })
        command('count', () => api.kv.set('count', api.kv.get('count', 0) + 1))";
    let project = project(&[("kv", body)]);
    for round in 1..=3 {
        let churning = project.start(&["tui", "run", "churn"]);
        let mut seen = std::collections::BTreeSet::new();
        eventually("kv has been rewritten a few times", || {
            seen.extend(project.path(KV).exists().then(|| stored(&project, KV)["big"][0].as_u64()));
            seen.len() > 3
        });
        run(&project, "count");
        drop(churning);
        let kv = stored(&project, KV);
        assert_eq!((&kv["big"][0], &kv["count"]), (&kv["big"][2], &json!(round)));
    }

    project.write(KV, "{\n\"count\": oops");
    mentions(project.run(&["tui", "run", "count"]).stderr, &["kv.json:2", "not a JSON object"]);
    assert_eq!(project.read(KV), "{\n\"count\": oops");
}

/// A screen on which the first dialog stays unanswered, and each later one gets an answer that does not fit.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Vec<String>>>);

impl Screen for Recorder {
    fn toast(&self, toast: Toast) {
        self.0.lock().push(toast.message);
    }

    fn dialog(&self, dialog: Dialog) -> BoxFuture<'static, Result<Answer, BoxError>> {
        if dialog.title == "first" {
            Box::pin(std::future::pending())
        } else {
            Box::pin(async { Ok(Answer::Choice(9)) })
        }
    }

    fn state(&self, what: &str, id: Option<&str>) -> Option<Value> {
        (what == "session.get").then(|| json!({ "id": id }))
    }
}

#[tokio::test]
async fn an_embedder_resolves_slots_in_order_and_deactivation_withdraws_everything() {
    let ask = "command(meta.id, () => api.ui.dialog.replace(() => api.ui.DialogAlert({ title: meta.id }), () => say(`${meta.id} closed`)))";
    let first = format!(
        "{ask}; api.mode.push('editing')
        say(api.slots.register({{ order: 5, slots: {{ footer: (_, props) => api.state.session.get(props.session_id).id }} }}))
        say(api.slots.register({{ slots: {{ footer: () => <box /> }} }}))"
    );
    let project = project(&[
        ("first", &first),
        ("second", &format!("{ask}; api.slots.register({{ slots: {{ footer: () => api.mode.current() }} }})")),
    ]);
    let (runtime, screen) = (project.builder().open().await.unwrap(), Recorder::default());
    let tui = Tui::open(&runtime, screen.clone()).await.unwrap();
    let footer = async || {
        let parts = tui.render_slot("footer", &json!({"session_id": "ses"})).await;
        parts.into_iter().map(|part| part.unwrap_or_else(|_| "undrawable".into())).collect::<Vec<_>>()
    };
    assert_eq!(footer().await, ["undrawable", "editing", "ses"]);

    tui.run("first", Value::Null).await.unwrap();
    assert!(tui.run_to_end("second", Value::Null, Duration::from_secs(100)).await.unwrap());
    screen.0.lock().sort();
    assert_eq!(*screen.0.lock(), ["first", "first closed", "first:1", "second closed"]);
    mentions(&tui.problems()[0], &["Choice(9) is no answer"]);

    assert!(tui.enable("first", false).await);
    assert_eq!(footer().await, ["base"]);
    assert!(tui.run("first", Value::Null).await.is_err());
    assert!(tui.enable("first", true).await);
    assert_eq!(footer().await, ["editing", "undrawable", "ses"]);
    assert_eq!(tui.close().await, []);
    runtime.close().await;
}

/// The binary in a pseudo-terminal.
struct Terminal {
    child: Child,
    keyboard: File,
    shown: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn start(project: &Project, args: &[&str]) -> Self {
        let size = nix::pty::Winsize { ws_row: 24, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = nix::pty::openpty(&size, None).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        let child =
            project.command(args).env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let (keyboard, shown) = (File::from(pty.master), Arc::<Mutex<Vec<u8>>>::default());
        let (mut screen, seen) = (keyboard.try_clone().unwrap(), shown.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                seen.lock().extend_from_slice(&buffer[..count]);
            }
        });
        Self { child, keyboard, shown }
    }

    fn answer(&mut self, prompt: &str, keys: &str) {
        eventually(prompt, || String::from_utf8_lossy(&self.shown.lock()).contains(prompt));
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
