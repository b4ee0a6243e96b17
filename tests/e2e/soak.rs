//! Everything at once, in a seeded order. Whatever happened on the way, the end must equal a fresh start.
//!
//! `SOAK_ROUNDS` makes it longer, and `SOAK_SEED` makes it different. From 4,000 rounds it also checks that memory is
//! flat. That measures the whole process, so run it alone.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use nix::sys::resource::{UsageWho, getrusage};
use plugfold::{
    Call, Kind, Plugin, Runtime,
    domains::{Agents, Commands},
    plugin,
};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::support::{Project, describer, tool};

const FILES: [&str; 9] = [
    "opencode.json",
    ".opencode/agents/a.md",
    ".opencode/commands/c.md",
    ".opencode/skills/s/SKILL.md",
    ".opencode/plugins/1.ts",
    ".opencode/plugins/2.ts",
    ".opencode/plugins/hooks.ts",
    ".opencode/tools/echo.ts",
    ".opencode/word.ts",
];

fn contents(file: &str, n: u32) -> String {
    match file.rsplit('/').next().unwrap() {
        "opencode.json" => {
            json!({ "agent": { "a": { "steps": n + 1 } }, "tools": { "echo": !n.is_multiple_of(5) } }).to_string()
        }
        "SKILL.md" => format!("---\nname: s\ndescription: d\n---\n{n}"),
        name @ ("1.ts" | "2.ts") => describer(name, "a", &format!("{name} {n}")),
        "hooks.ts" => format!(
            "import {{ word }} from '../word.ts'
             export default async () => ({{
               config(it) {{ it.command = {{ ...it.command, hooked: {{ template: word }} }} }},
               async 'chat.params'(_, out) {{ await new Promise((done) => setTimeout(done, 1)); out.topK = {n} }},
               'tool.execute.before'(_, out) {{ out.args.word = word }},
             }})"
        ),
        "echo.ts" => tool(&format!("await new Promise((done) => setTimeout(done, 2)); return args.word + {n}")),
        "word.ts" => format!("export const word = 'word {n}'"),
        _ => format!("Text {n}"),
    }
}

fn command(id: &str, n: u32, fails: bool) -> Plugin {
    plugin(id, move |context| async move {
        let id = context.id().to_string();
        context.transform(Commands, move |commands| {
            commands.update(&id, |command| command.template = n.to_string().into());
            Ok(())
        });
        tokio::task::yield_now().await;
        if fails { Err("injected".into()) } else { Ok(()) }
    })
}

async fn edit_files(project: &Project, mut rng: Rng, rounds: u32) {
    let mut broken = BTreeMap::new();
    for n in 0..rounds {
        let file = rng.choice(FILES).unwrap();
        broken.remove(file);
        match rng.u8(..8) {
            0 if !file.ends_with("word.ts") => _ = std::fs::remove_file(project.path(file)),
            1 => {
                project.write(file, "---\n{ [ (\n---\n");
                broken.insert(file, n);
            }
            _ => project.write(file, contents(file, n)),
        }
        sleep(Duration::from_millis(rng.u64(..25))).await;
    }
    // A broken file keeps its last good state, which a fresh start could not know.
    broken.into_iter().for_each(|(file, n)| project.write(file, contents(file, n)));
}

/// Adds, replaces and removes one plugin, and gives the version that should be left.
async fn churn(runtime: &Runtime, id: &str, mut rng: Rng, rounds: u32) -> Option<Plugin> {
    let (engine, mut left) = (runtime.engine(), None);
    for n in 0..rounds {
        match rng.u8(..5) {
            0 => {
                engine.remove(id).await.unwrap();
                left = None;
            }
            1 => _ = engine.add(command(id, n, true)).await.unwrap_err(),
            2 => engine.reload(Agents).await.unwrap(),
            _ => {
                // The answer is not waited for, which must lose nothing else.
                drop(engine.add(left.insert(command(id, n, false)).clone()));
            }
        }
        sleep(Duration::from_millis(rng.u64(..20))).await;
    }
    // Clears the failure of the last attempt, if it failed.
    left.clone().map_or_else(|| engine.remove(id), |plugin| engine.add(plugin)).await.unwrap();
    left
}

async fn call(runtime: &Runtime, mut rng: Rng, rounds: u32) {
    for _ in 0..rounds {
        let patience = if rng.bool() { Duration::from_millis(rng.u64(..3)) } else { Duration::MAX };
        _ = timeout(patience, runtime.call_tool("echo", Call::default())).await;
        if let Ok(result) = timeout(patience, runtime.trigger_json("chat.params", json!({}), json!({}))).await {
            result.expect("a reload never fails a hook call");
        }
        sleep(Duration::from_millis(rng.u64(..15))).await;
    }
}

async fn state(runtime: &Runtime) -> Value {
    let mut state = json!({
        "hook": runtime.trigger_json("chat.params", json!({}), json!({})).await.ok(),
        "call": runtime.call_tool("echo", Call::default()).await.map_err(|error| error.to_string()),
        "config": runtime.snapshot().config(),
        "problems": runtime.problems(),
    });
    for kind in [Kind::Agent, Kind::Command, Kind::Skill, Kind::Tool] {
        // The host's plugins are added in an order of their own.
        let entries = runtime.list(kind).await.unwrap().into_iter();
        state[kind.name()] = entries.map(|entry| (kind.id_of(&entry), entry)).collect();
    }
    state
}

#[tokio::test(flavor = "multi_thread")]
async fn chaos_ends_in_the_state_of_a_fresh_start() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (rounds, mut rng) = (setting("SOAK_ROUNDS", 150), Rng::with_seed(setting("SOAK_SEED", 1).into()));
    let project = Project::with(&[]);
    FILES.iter().for_each(|file| project.write(file, contents(file, 1)));
    let runtime = project.builder().watch(true).open().await.unwrap();

    let peak_memory = || getrusage(UsageWho::RUSAGE_SELF).unwrap().max_rss();
    let (mut x, mut y, mut peaks) = (None, None, Vec::new());
    for rounds in [rounds / 3; 3] {
        let chaos = async {
            tokio::join!(
                churn(&runtime, "x", rng.fork(), rounds),
                churn(&runtime, "y", rng.fork(), rounds),
                edit_files(&project, rng.fork(), rounds),
                call(&runtime, rng.fork(), rounds),
                call(&runtime, rng.fork(), rounds),
            )
        };
        (x, y, ..) = timeout(Duration::from_secs(3 * u64::from(rounds)), chaos).await.expect("nothing hangs");
        peaks.push(peak_memory());
    }
    if rounds >= 4000 {
        println!("peak memory after each third: {peaks:?}");
        assert!(peaks[2] - peaks[0] < peaks[0] / 10, "memory grows after the first third: {peaks:?}");
    }

    let fresh = x.into_iter().chain(y).fold(project.builder(), plugfold::Builder::plugin).open().await.unwrap();
    let wanted = state(&fresh).await;
    for _ in 0..600 {
        if state(&runtime).await == wanted {
            break;
        }
        sleep(Duration::from_millis(50)).await;
    }
    for (part, seen) in state(&runtime).await.as_object().unwrap() {
        assert!(*seen == wanted[part], "{part} is {seen}\nbut a fresh start has {}", wanted[part]);
    }
}
