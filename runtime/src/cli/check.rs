//! `plugfold check`.

use std::process::ExitCode;

use plugfold::engine::Severity;

use super::{
    Outcome, Session, diagnostic,
    output::{GREEN, count},
    session::Report,
};

pub(super) async fn run(strict: bool, cli: &Session) -> Outcome {
    let runtime = cli.load(cli.builder(), Report::Nothing).await?;
    let mut problems = runtime.check().await;
    problems.sort_by_cached_key(|problem| problem.location.clone().map(|place| (place.file, place.line, place.column)));
    let errors = problems.iter().filter(|problem| problem.severity == Severity::Error).count();

    let printed = if cli.json {
        cli.out.json(&problems)
    } else if problems.is_empty() {
        let (snapshot, plugins) = (runtime.snapshot(), runtime.engine().statuses());
        let plugins = plugins.iter().filter(|plugin| !["builtin", "tool"].contains(&plugin.source.kind)).count();
        let mut found = vec![
            (snapshot.agents().len(), "agent"),
            (snapshot.commands().len(), "command"),
            (snapshot.skills().len(), "skill"),
        ];
        found.extend([(snapshot.tools().len(), "tool"), (plugins, "plugin")].into_iter().filter(|_| !cli.no_scripts));
        let found: Vec<_> = found.into_iter().map(|(number, noun)| count(number, noun)).collect();
        let unchecked = if cli.no_scripts { "; scripts were not run" } else { "" };
        cli.out.styled(&format!("{GREEN}No problems{GREEN:#}: {}{unchecked}.", found.join(", ")))
    } else {
        let rendered = diagnostic::render(&problems, &cli.out);
        let total = format!("{}, {}.", count(errors, "error"), count(problems.len() - errors, "warning"));
        cli.out.styled(&rendered.chain([total]).collect::<Vec<_>>().join("\n\n"))
    };
    // The verdict holds even if nobody reads the report to its end.
    if errors > 0 || strict && !problems.is_empty() {
        return Ok(ExitCode::FAILURE);
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}
