//! `plugfold list`.

use std::{path::Path, process::ExitCode};

use plugfold::{Kind, Runtime};
use serde_json::{Map, Value};

use super::{
    Outcome, Session,
    output::{Output, count},
    session::{NO_MODELS, lacks_models},
};

/// More names than fit in a row of the summary.
const NAMES: usize = 40;

pub(super) async fn run(kind: Option<Kind>, all: bool, cli: &Session) -> Outcome {
    let runtime = cli.open().await?;
    let Some(kind) = kind else { return summary(&runtime, all, cli).await };
    if matches!(kind, Kind::Provider | Kind::Model | Kind::Integration) && lacks_models(&runtime) {
        cli.out.note(NO_MODELS);
    }
    let entries = runtime.entries(kind).await?;
    if cli.json {
        cli.out.json_list(entries)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut entries = entries.filter(|entry| all || !is_built_in(entry)).peekable();
    if entries.peek().is_none() {
        cli.out.line(format_args!("No {}s.{}", kind.name(), if_empty(kind)))?;
    } else {
        let titles: Vec<_> = columns(kind, &Value::Null, &cli.out).into_iter().map(|(title, _)| title).collect();
        let row = |entry| columns(kind, &entry, &cli.out).into_iter().map(|(_, cell)| cell).collect();
        cli.out.table(&titles, entries.map(row))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn summary(runtime: &Runtime, all: bool, cli: &Session) -> Outcome {
    let (mut lists, mut rows) = (Map::new(), Vec::new());
    for kind in Kind::ALL {
        let entries = runtime.entries(kind).await?;
        if cli.json {
            lists.insert(kind.name().into(), entries.collect());
            continue;
        }
        let (total, is_filtered) = (entries.size_hint().0, kind == Kind::Plugin && !all);
        // What the project adds comes last, and is what its reader looks for.
        let latest = entries.rev().filter(|entry| !is_filtered || !is_built_in(entry));
        let latest: Vec<_> = latest.take(if is_filtered { total } else { NAMES }).collect();
        let total = if is_filtered { latest.len() } else { total };
        let names = latest.iter().take(NAMES).map(|entry| match kind {
            Kind::Plugin if entry["status"] == "failed" => format!("{} (failed)", file_name(&kind.id_of(entry))),
            Kind::Plugin => file_name(&kind.id_of(entry)),
            _ => kind.id_of(entry),
        });
        rows.push(vec![kind.name().into(), total.to_string(), names.collect::<Vec<_>>().join(", ")]);
    }
    if cli.json {
        cli.out.json(&lists)?
    } else {
        cli.out.table(&["kind", "count", "latest first"], rows)?
    }
    Ok(ExitCode::SUCCESS)
}

fn file_name(id: &str) -> String {
    let path = Path::new(id);
    path.file_name().filter(|_| path.is_absolute()).map_or(id.into(), |name| name.to_string_lossy().into())
}

/// A plugin of plugfold's own that has nothing to report.
fn is_built_in(entry: &Value) -> bool {
    entry["kind"] == "builtin" && entry.get("error").is_none()
}

fn if_empty(kind: Kind) -> &'static str {
    match kind {
        Kind::Provider | Kind::Model => " A provider shows once it has a key: see `plugfold auth login`.",
        _ => "",
    }
}

/// The title and text of each cell of an entry's row.
fn columns(kind: Kind, entry: &Value, out: &Output) -> Vec<(&'static str, String)> {
    let at = |pointer: &str| entry.pointer(pointer).map(plain).unwrap_or_default();
    let path = |pointer: &str| out.path(Path::new(&at(pointer))).to_string();
    let model = entry.get("model").map(|model| Kind::Model.id_of(model)).unwrap_or_default();
    let description = ("description", at("/description"));
    let each = |pointer: &str, cell: &dyn Fn(&Value) -> String| {
        entry.pointer(pointer).and_then(Value::as_array).into_iter().flatten().map(cell).collect::<Vec<_>>().join(", ")
    };
    let mut columns = vec![(kind.name(), out.path(Path::new(&kind.id_of(entry))).to_string())];
    columns.extend(match kind {
        Kind::Agent => {
            let hidden = if entry["hidden"] == true { ", hidden" } else { "" };
            vec![("mode", at("/mode") + hidden), ("model", model), description]
        }
        Kind::Command => vec![("agent", at("/agent")), ("model", model), description],
        Kind::Skill => vec![("file", path("/location")), description],
        Kind::Reference => vec![("type", at("/source/type")), ("path", path("/path")), description],
        Kind::Provider => vec![("name", at("/name")), ("package", at("/api/package")), ("url", at("/api/url"))],
        Kind::Model => {
            let cost = entry.pointer("/cost/0").map(|cost| format!("{} / {}", cost["input"], cost["output"]));
            vec![("context", at("/limit/context")), ("$ in / out", cost.unwrap_or_default()), ("name", at("/name"))]
        }
        Kind::Integration => vec![
            ("name", at("/name")),
            ("methods", each("/methods", &|method| plain(method.get("id").unwrap_or(&method["type"])))),
            (
                "connected by",
                each("/connections", &|connection| plain(connection.get("name").unwrap_or(&connection["label"]))),
            ),
        ],
        Kind::Tool => {
            let required = |name: &str| {
                entry["parameters"]["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name))
            };
            let names = entry["parameters"]["properties"].as_object().into_iter().flat_map(Map::keys);
            let names: Vec<_> = names.map(|name| format!("{name}{}", if required(name) { "" } else { "?" })).collect();
            vec![("arguments", names.join(", ")), description]
        }
        Kind::Plugin => {
            let stage = entry.get("stage").map(|stage| format!(" (failed in {})", plain(stage))).unwrap_or_default();
            let status = if entry["status"] == "failed" {
                stage.trim_matches([' ', '(', ')']).into()
            } else {
                at("/status") + &stage
            };
            let load_ms =
                [&entry["setupMs"], &entry["facts"]["importMs"]].iter().filter_map(|time| time.as_f64()).sum::<f64>();
            let source = if entry["kind"] == "npm" { at("/spec") } else { path("/location/file") };
            let source = if source.is_empty() || source == columns[0].1 { at("/kind") } else { source };
            let time = ("time", format!("{load_ms:.1} ms"));
            vec![
                ("status", status),
                ("source", source),
                ("version", at("/version")),
                time,
                ("contributes", contributions(entry)),
            ]
        }
    });
    columns
}

fn contributions(plugin: &Value) -> String {
    let named = |noun: &str, keys: &Value| match keys.as_array().map_or(&[][..], Vec::as_slice) {
        [] => None,
        [only] => Some(format!("{noun} {}", plain(only))),
        [first, second] => Some(format!("{noun}s {} and {}", plain(first), plain(second))),
        keys => Some(count(keys.len(), noun)),
    };
    let entries = plugin["entries"].as_object().into_iter().flatten().map(|(domain, keys)| match &**domain {
        "catalog" => named("provider", keys),
        "config" => named("config key", keys),
        domain => named(domain, keys),
    });
    let own = [named("tool", &plugin["tools"]), named("hook", &plugin["hooks"])];
    own.into_iter().chain(entries).flatten().collect::<Vec<_>>().join(", ")
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
