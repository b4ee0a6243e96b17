//! `plugfold explain`.

use std::{path::Path, process::ExitCode};

use serde_json::Value;

use super::{
    Outcome, Session, difference,
    output::{BOLD, DIM, YELLOW},
};

pub(super) async fn run(path: &str, cli: &Session) -> Outcome {
    let (out, mut explanation) = (&cli.out, cli.open().await?.explain(path).await?);
    // The value has come out from under its name, which may be all that marks it as a secret.
    let name = explanation.field.iter().rfind(|name| name.parse::<usize>().is_err()).cloned().unwrap_or_default();
    let writers = explanation.writers.iter_mut().flat_map(|writer| [&mut writer.before, &mut writer.after]);
    for value in writers.chain([&mut explanation.value]).flatten() {
        *value = out.mask(&name, value.take());
    }
    if cli.json {
        out.json(&explanation)?;
        return Ok(ExitCode::SUCCESS);
    }

    let now = match &explanation.value {
        None if explanation.writers.is_empty() && explanation.absent.is_some() => " did not load".to_owned(),
        None if explanation.writers.is_empty() => " was never set".to_owned(),
        None => " is unset".to_owned(),
        Some(value @ (Value::Object(_) | Value::Array(_))) if value.to_string().len() > 100 => String::new(),
        Some(value) => format!(" = {}", out.inline(&name, value)),
    };
    let mut lines = vec![format!("{BOLD}{}{BOLD:#}{now}", out.clean(&explanation.path))];
    // A plugin has no writers to show its fields.
    if now.is_empty() && explanation.writers.is_empty() {
        let fields = explanation.value.iter().filter_map(Value::as_object).flatten();
        lines.extend(fields.map(|(key, value)| format!("   {}: {}", out.clean(key), out.inline(key, value))));
    }
    if !explanation.siblings.is_empty() {
        lines.push(out.clean(format_args!("Set beside it: {}", explanation.siblings.join(", "))));
    }
    lines.extend(
        explanation.absent.map(|why| format!("{YELLOW}Not listed{YELLOW:#}: {}", out.clean(out.relative(&why)))),
    );
    for (index, writer) in explanation.writers.iter().enumerate() {
        let plugin = out.clean(out.path(Path::new(&*writer.plugin)));
        let who = match writer.location.as_ref().map(|location| out.clean(out.place(location))) {
            // A plugin with no id of its own goes by its file.
            Some(place) if Path::new(&*writer.plugin).is_absolute() && place.starts_with(&plugin) => {
                format!("{BOLD}{place}{BOLD:#}")
            }
            Some(place) => format!("{BOLD}{plugin}{BOLD:#}  {DIM}{place}{DIM:#}"),
            None => format!("{BOLD}{plugin}{BOLD:#}"),
        };
        lines.push(format!("\n{}. {who}", index + 1));
        let mut changes = difference::lines(&name, writer.before.as_ref(), writer.after.as_ref(), out);
        if changes.is_empty() {
            changes.push("changed a secret".into());
        }
        lines.extend(changes.into_iter().map(|change| format!("   {change}")));
    }
    out.styled(&lines.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}
