//! `plugfold watch`.

use std::{collections::BTreeMap, path::Path, process::ExitCode};

use plugfold::{Kind, Runtime, engine::Event};
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;

use super::{
    Outcome, Session, difference,
    output::{DIM, GREEN, RED, YELLOW, count},
    session::Report,
};

/// Every listed entry, by its kind and id.
type State = BTreeMap<(&'static str, String), Value>;

pub(super) async fn run(cli: &Session) -> Outcome {
    let runtime = cli.load(cli.builder().watch(true), Report::All).await?;
    let (mut events, mut state) = (runtime.engine().events(), State::new());
    refresh(&mut state, &runtime, cli).await;
    let mut problems = runtime.problems().len();
    cli.out.note(format_args!("Watching {}. Ctrl-C stops.", runtime.dirs().directory.display()));
    loop {
        let mut batch = match events.recv().await {
            Err(RecvError::Closed) => return Ok(ExitCode::SUCCESS),
            Ok(Event::Custom { kind, .. }) if kind != "config.reloaded" => continue,
            first => Vec::from_iter(first),
        };
        batch.extend(std::iter::from_fn(|| events.try_recv().ok()));
        let before = state.clone();
        refresh(&mut state, &runtime, cli).await;

        for key @ (kind, id) in state.keys().chain(before.keys().filter(|key| !state.contains_key(*key))) {
            let (old, new) = (before.get(key), state.get(key));
            if old != new {
                print_change(kind, id, old, new, cli)?;
            }
        }
        for event in batch {
            if let Event::Custom { kind, properties } = event
                && kind == "config.reloaded"
            {
                print_reload(&properties["files"], cli)?;
            }
        }
        let now = runtime.problems().len();
        if now < std::mem::replace(&mut problems, now) {
            cli.out.note(format_args!("{} left.", count(now, "problem")));
        }
    }
}

async fn refresh(state: &mut State, runtime: &Runtime, cli: &Session) {
    for kind in Kind::ALL {
        let entries = match runtime.list(kind).await {
            Ok(entries) => entries,
            Err(error) => {
                cli.out.note(format_args!("error: cannot list each {}: {error}", kind.name()));
                continue;
            }
        };
        state.retain(|(name, _), _| *name != kind.name());
        state.extend(entries.into_iter().map(|entry| {
            let key = (kind.name(), kind.id_of(&entry));
            // What a plugin contributes shows under the other kinds, and its timings always differ.
            let plugin = || json!({ "status": entry["status"], "version": entry["version"], "hooks": entry["hooks"] });
            (key, if kind == Kind::Plugin { plugin() } else { entry })
        }));
    }
}

fn print_change(
    kind: &str,
    id: &str,
    before: Option<&Value>,
    after: Option<&Value>,
    cli: &Session,
) -> std::io::Result<()> {
    let (change, sign, colour) = match (before, after) {
        (None, _) => ("added", '+', GREEN),
        (_, None) => ("removed", '-', RED),
        _ => ("changed", '~', YELLOW),
    };
    if cli.json {
        return cli.out.json_line(&json!({ "type": change, "kind": kind, "id": id, "before": before, "after": after }));
    }
    let mut lines = vec![format!("{colour}{sign} {kind} {}{colour:#}", cli.out.clean(cli.out.path(Path::new(id))))];
    if before.is_some() && after.is_some() {
        lines.extend(difference::lines("", before, after, &cli.out));
    }
    cli.out.styled(&lines.join("\n    "))
}

fn print_reload(files: &Value, cli: &Session) -> std::io::Result<()> {
    if cli.json {
        return cli.out.json_line(&json!({ "type": "reloaded", "files": files }));
    }
    let files = files.as_array().into_iter().flatten().filter_map(Value::as_str);
    let files: Vec<_> = files.map(|file| cli.out.clean(cli.out.path(Path::new(file)))).collect();
    cli.out.styled(&format!("{DIM}reloaded {}{DIM:#}", files.join(", ")))
}
