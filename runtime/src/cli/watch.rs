//! `plugfold watch`.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
    process::ExitCode,
};

use plugfold::{
    Kind, Problem, Runtime,
    builtin::{self, RELOADED},
    domains::{Catalog, Integrations},
    engine::{Domain, Event},
};
use serde_json::{Value, json};
use tokio::sync::broadcast::error::{RecvError, TryRecvError};

use super::{
    Outcome, Session, difference,
    output::{DIM, GREEN, RED, YELLOW, count},
    session::Report,
};

pub(super) async fn run(cli: &Session) -> Outcome {
    let runtime = cli.load(cli.builder().watch(true), Report::All).await?;
    let (mut events, mut lists) = (runtime.engine().events(), Vec::new());
    for kind in Kind::ALL {
        lists.push((kind, read(kind, &runtime, cli).await.unwrap_or_default()));
    }
    let (mut problems, mut warnings) = (runtime.check().await.len(), overall(&runtime).await?);
    cli.out.note(format_args!("Watching {}. Ctrl-C stops.", runtime.dirs().directory.display()));
    loop {
        let first = match events.recv().await {
            Err(RecvError::Closed) => return Ok(ExitCode::SUCCESS),
            Ok(Event::Custom { kind, .. }) if kind != RELOADED => continue,
            first => first.ok(),
        };
        // `None` stands for events that were missed.
        let rest = std::iter::from_fn(|| match events.try_recv() {
            Err(TryRecvError::Empty | TryRecvError::Closed) => None,
            next => Some(next.ok()),
        });
        let batch: Vec<_> = std::iter::once(first).chain(rest).collect();

        for (kind, list) in &mut lists {
            if batch.iter().any(|event| event.as_ref().is_none_or(|event| bears_on(event, *kind)))
                && let Some(now) = read(*kind, &runtime, cli).await
            {
                let before = std::mem::replace(list, now);
                let ids = list.keys().chain(before.keys().filter(|id| !list.contains_key(*id)));
                for id in ids.filter(|id| before.get(*id) != list.get(*id)) {
                    print_change(kind.name(), id, before.get(id), list.get(id), cli)?;
                }
            }
        }
        for event in batch {
            if let Some(Event::Custom { kind, properties }) = event
                && kind == RELOADED
            {
                print_reload(&properties["files"], cli)?;
            }
        }
        let printed: HashSet<_> = std::mem::replace(&mut warnings, overall(&runtime).await?).into_iter().collect();
        cli.report(&Vec::from_iter(warnings.iter().filter(|warning| !printed.contains(*warning)).cloned()));
        let now = runtime.problems().len() + warnings.len();
        if now < std::mem::replace(&mut problems, now) {
            cli.out.note(format_args!("{} left.", count(now, "problem")));
        }
    }
}

/// The warnings about the whole, which no event announces. Finding them may run a script, so it is done where those run.
async fn overall(runtime: &Runtime) -> Result<Vec<Problem>, tokio::task::JoinError> {
    let engine = runtime.engine().clone();
    plugfold::js::executor().spawn(async move { builtin::check(&engine).await }).await
}

/// Whether a list may differ after an event.
fn bears_on(event: &Event, kind: Kind) -> bool {
    match (event, kind) {
        (_, Kind::Plugin | Kind::Tool) => true,
        (Event::Changed { domain, .. }, Kind::Provider | Kind::Model) => {
            [Catalog::NAME, Integrations::NAME].contains(domain)
        }
        (Event::Changed { domain, .. }, _) => *domain == kind.name(),
        _ => false,
    }
}

/// The entries of one kind, by id.
async fn read(kind: Kind, runtime: &Runtime, cli: &Session) -> Option<BTreeMap<String, Value>> {
    let entries = runtime.list(kind).await.inspect_err(|error| cli.report(&[error.problem()])).ok()?;
    let keyed = entries.into_iter().map(|entry| {
        // What a plugin contributes shows under the other kinds, and its timings always differ.
        let plugin = || json!({ "status": entry["status"], "version": entry["version"], "hooks": entry["hooks"] });
        (kind.id_of(&entry), if kind == Kind::Plugin { plugin() } else { entry })
    });
    Some(keyed.collect())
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
