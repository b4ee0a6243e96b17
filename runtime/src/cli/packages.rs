//! `install` and `plugin`, and the progress of any command that has to install something.

use std::{
    collections::HashMap,
    io::{self, IsTerminal},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use plugfold::{
    Error, Fetched, Runtime,
    builtin::edit::{self, Add, Edit, Outcome as Done},
    engine::Severity,
};
use plugfold_npm::Progress;

use super::{
    Outcome,
    output::Output,
    session::{Report, Session},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  plugfold install\n  plugfold install --run-plugins")]
pub(super) struct Install {
    /// Run the plugins too, so that the skill URLs and git references that they add are fetched
    #[arg(long)]
    run_plugins: bool,
}

#[derive(clap::Subcommand)]
pub(super) enum Plugin {
    /// Install a plugin and list it in the config
    Add(AddArgs),
    /// Take a plugin out of the config
    #[command(after_help = "Example:\n  plugfold plugin remove opencode-wakatime")]
    Remove {
        /// Its package name or path
        spec: String,
        /// Change the global config instead of the project's
        #[arg(short, long)]
        global: bool,
    },
    /// Move plugins to the newest versions that their specs allow
    #[command(after_help = "Examples:\n  plugfold plugin update\n  plugfold plugin update opencode-wakatime")]
    Update {
        /// Only this package
        name: Option<String>,
    },
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  plugfold plugin add opencode-wakatime\n  plugfold plug -gf @scope/name@2\n  plugfold plug ./my-plugin"
)]
pub(super) struct AddArgs {
    /// A package, as for `npm install`, or a path
    spec: String,
    /// Change the global config instead of the project's
    #[arg(short, long)]
    global: bool,
    /// Replace the spec if the package is already listed
    #[arg(short, long)]
    force: bool,
}

pub(super) async fn install(Install { run_plugins }: Install, cli: &Session) -> Outcome {
    let runtime = if run_plugins { cli.load(cli.builder(), Report::Nothing).await? } else { read(cli).await? };
    print_fetched(runtime.install().await, &runtime, cli)
}

pub(super) async fn plugin(command: Plugin, cli: &Session) -> Outcome {
    let runtime = read(cli).await?;
    match command {
        Plugin::Add(AddArgs { spec, global, force }) => {
            print_edits(&runtime.add_plugin(&spec, Add { global, force }).await?, cli)
        }
        Plugin::Remove { spec, global } => print_edits(&edit::remove(runtime.dirs(), &spec, global)?, cli),
        Plugin::Update { name } => print_fetched(runtime.update(name.as_deref()).await?, &runtime, cli),
    }
}

/// The project with none of its scripts run.
async fn read(cli: &Session) -> Result<Runtime, Error> {
    cli.load(cli.builder().scripts(false), Report::Nothing).await
}

fn print_fetched(mut fetched: Fetched, runtime: &Runtime, cli: &Session) -> Outcome {
    // Whatever a broken config file declares was not fetched.
    let standing =
        runtime.problems().into_iter().filter(|problem| problem.severity == Severity::Error && problem.stage.is_none());
    fetched.problems.extend(standing);
    cli.report(&fetched.problems);
    if cli.json {
        cli.out.json(&fetched)?;
    } else if !fetched.items.is_empty() {
        let rows = fetched.items.iter().map(|item| {
            let versions: Vec<_> = [&item.previous, &item.version].into_iter().flatten().map(String::as_str).collect();
            let state = if item.changed { "fetched" } else { "unchanged" };
            vec![item.kind.into(), cli.out.path(item.name.as_ref()).to_string(), versions.join(" -> "), state.into()]
        });
        cli.out.table(&["kind", "name", "version", "state"], rows)?;
    } else if fetched.problems.is_empty() {
        cli.out.line("Nothing to fetch.")?;
    }
    Ok(ExitCode::from(u8::from(fetched.problems.iter().any(|problem| problem.severity == Severity::Error))))
}

fn print_edits(edits: &[Edit], cli: &Session) -> Outcome {
    if cli.json {
        cli.out.json(&edits)?;
        return Ok(ExitCode::SUCCESS);
    }
    for Edit { file, spec, outcome } in edits {
        let file = cli.out.path(file);
        cli.out.line(match outcome {
            Done::Added => format!("Added {spec} to {file}"),
            Done::Replaced => format!("Changed the entry in {file} to {spec}"),
            Done::Unchanged => format!("{file} already lists {spec}; --force replaces a spec"),
            Done::Removed => format!("Removed {spec} from {file}"),
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Shows installs on stderr: a bar each in a terminal, and elsewhere a line as each begins.
pub(super) fn progress(out: Arc<Output>) -> impl Fn(Progress<'_>) + Send + Sync {
    let (screen, bars) = (std::sync::LazyLock::new(MultiProgress::new), Mutex::new(HashMap::new()));
    let style = |template| ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ");
    move |step| match step {
        Progress::Resolving { label } if io::stderr().is_terminal() => {
            let bar =
                ProgressBar::no_length().with_style(style("{spinner} installing {msg}")).with_message(out.clean(label));
            let bar = screen.add(bar);
            bar.enable_steady_tick(Duration::from_millis(100));
            bars.lock().insert(label.to_owned(), bar);
        }
        Progress::Resolving { label } => out.note(format_args!("installing {label}")),
        Progress::Unpacked { label, done, total } => {
            if let Some(bar) = bars.lock().get(label) {
                bar.set_style(style("{spinner} installing {msg} [{bar:24}] {pos}/{len}"));
                bar.set_length(total as u64);
                bar.set_position(done as u64);
            }
        }
        Progress::Skipped(problem) => {
            screen.suspend(|| out.note(format_args!("warning: an optional package is left out: {problem}")))
        }
        Progress::Finished { label } => bars.lock().remove(label).iter().for_each(ProgressBar::finish_and_clear),
    }
}
