//! What every subcommand shares: the global flags, the output, and a runtime whose problems reach stderr.

use std::{
    collections::HashSet,
    fs::File,
    io,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use plugfold::{
    Builder, Env, Error, Problem, Runtime,
    builtin::{self, Attribution},
    domains::Catalog,
    engine::{Event, Severity},
    js,
};
use serde_json::json;
use tokio::sync::broadcast::{
    Receiver,
    error::{RecvError, TryRecvError},
};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

use super::{
    args::Global,
    diagnostic,
    output::{Output, count},
    process,
};

/// After an event, the reporter rests this long, so that a busy engine is not slowed by waking it for each one.
const REST: Duration = Duration::from_millis(4);

pub(super) const NO_MODELS: &str = "There is no models file yet; `plugfold install` fetches it.";

pub(super) struct Session {
    pub out: Arc<Output>,
    pub json: bool,
    pub env: Env,
    pub dir: PathBuf,
    pub pure: bool,
    pub no_scripts: bool,
    /// The real stdout, for a command that speaks a protocol on it.
    pub stdout: File,
    /// Kept here so that an interruption closes it too.
    pub tui: OnceLock<plugfold::tui::Tui>,
    reporter: OnceLock<Arc<Reporter>>,
}

/// Which of the problems found while loading are printed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Report {
    All,
    /// Warnings are only counted, so that they do not bury a result.
    Errors,
    /// The command prints them itself.
    Nothing,
}

impl Session {
    pub fn new(Global { dir, json, pure, no_scripts, show_secrets, verbose }: Global) -> io::Result<Self> {
        let (env, stdout) = (Env::inherit(), process::take_stdout()?);
        let out = Arc::new(Output::new(stdout.try_clone()?, env.clone(), show_secrets));
        let verbose = verbose || env.get("OPENCODE_DEBUG").is_some_and(|value| ["1", "true"].contains(&&*value));
        log_to(out.clone(), if verbose { LevelFilter::DEBUG } else { LevelFilter::WARN });
        Ok(Self { out, json, env, dir, pure, no_scripts, stdout, tui: OnceLock::new(), reporter: OnceLock::new() })
    }

    /// The options that the global flags ask for.
    pub fn builder(&self) -> Builder {
        let out = self.out.clone();
        let builder = Runtime::builder(&self.dir).env(self.env.clone()).pure(self.pure).scripts(!self.no_scripts);
        builder
            .project_options(|options| builtin::Options { attribution: Some(Attribution::opencode()), ..options })
            .script_options(|options| js::Options {
                npm: options.npm.on_progress(super::packages::progress(out.clone())),
                output: Some(Arc::new(move |_, _, bytes| out.relay(bytes))),
                ..options
            })
    }

    /// Loads the project for a command that ends by itself. It is closed when the command has ended.
    pub async fn open(&self) -> Result<Runtime, Error> {
        self.load(self.builder(), Report::Errors).await
    }

    /// Loads the project, and from then on prints each problem as it arises.
    pub async fn load(&self, builder: Builder, report: Report) -> Result<Runtime, Error> {
        let (out, (sender, receiver)) = (self.out.clone(), std::sync::mpsc::channel());
        let runtime = builder
            .before_load(move |project, engine| {
                learn_project(project, &out);
                _ = sender.send(engine.events());
            })
            .open()
            .await?;
        let events = receiver.try_recv().unwrap_or_else(|_| runtime.engine().events());
        let (known, standing) = (runtime.problems(), runtime.check().await);
        let reporter =
            Reporter { runtime: runtime.clone(), out: self.out.clone(), state: Mutex::new((events, HashSet::new())) };
        reporter.learn_secrets();

        let (errors, warnings): (Vec<_>, Vec<_>) =
            standing.iter().cloned().partition(|it| it.severity == Severity::Error);
        match report {
            Report::All => self.report(&standing),
            Report::Errors => self.report(&errors),
            Report::Nothing => {}
        }
        if report == Report::Errors && !warnings.is_empty() {
            self.out.note(format_args!("{}; `plugfold check` has the details", count(warnings.len(), "warning")));
        }
        if report == Report::All && lacks_models(&runtime) {
            self.out.note(NO_MODELS);
        }
        reporter.state.lock().1.extend(known);
        reporter.catch_up();

        let reporter = self.reporter.get_or_init(|| Arc::new(reporter)).clone();
        // Beside the engine, where waking it costs no system call.
        js::executor().spawn(async move { reporter.follow().await });
        Ok(runtime)
    }

    /// Prints problems to stderr.
    pub fn report(&self, problems: &[Problem]) {
        report(problems, &self.out);
    }

    /// Lets the plugins finish, and reports what goes wrong with that.
    pub async fn close(&self) {
        if let Some(tui) = self.tui.get() {
            self.report(&tui.close().await);
        }
        if let Some(reporter) = self.reporter.get() {
            reporter.runtime.close().await;
            reporter.catch_up();
        }
    }
}

struct Reporter {
    runtime: Runtime,
    out: Arc<Output>,
    /// The events not yet dealt with, and the problems that were printed and still stand.
    state: Mutex<(Receiver<Event>, HashSet<Problem>)>,
}

impl Reporter {
    async fn follow(&self) {
        loop {
            let mut next = self.runtime.engine().events();
            self.catch_up();
            if let Err(RecvError::Closed) = next.recv().await {
                return;
            }
            drop(next);
            self.catch_up();
            tokio::time::sleep(REST).await;
        }
    }

    fn catch_up(&self) {
        let (events, printed) = &mut *self.state.lock();
        let (mut problems, mut may_be_mended) = (Vec::new(), false);
        loop {
            match events.try_recv() {
                Ok(Event::Problem(problem)) => problems.push(Problem::clone(&problem)),
                Ok(Event::Custom { kind, properties }) if kind == "tui.toast.show" => {
                    let parts: Vec<_> =
                        ["title", "message"].iter().filter_map(|part| properties[part].as_str()).collect();
                    self.out.note(parts.join(": "));
                }
                Ok(Event::Custom { kind, .. }) if kind == builtin::RELOADED => {
                    self.learn_secrets();
                    may_be_mended = true;
                }
                Ok(_) => {}
                Err(TryRecvError::Lagged(_)) => problems.extend(self.runtime.problems()),
                Err(TryRecvError::Empty | TryRecvError::Closed) => break,
            }
        }
        if problems.is_empty() && !may_be_mended {
            return;
        }
        self.learn_secrets();
        let standing = self.runtime.problems();
        report(problems.iter().chain(&standing).filter(|problem| printed.insert((*problem).clone())), &self.out);
        // A problem that is mended and comes back is news again.
        *printed = standing.into_iter().collect();
    }

    fn learn_secrets(&self) {
        let snapshot = self.runtime.snapshot();
        learn_project(self.runtime.project(), &self.out);
        self.out.learn(&snapshot.config().into());
        snapshot.table(Catalog).values().for_each(|entry| self.out.learn(&json!(entry.provider)));
    }
}

/// This is no problem of the project's: every new machine starts so.
pub(super) fn lacks_models(runtime: &Runtime) -> bool {
    let copies = builtin::remote::models_copies(runtime.dirs());
    builtin::remote::models_url(runtime.project().options()).is_some() && !copies.iter().any(|copy| copy.exists())
}

fn learn_project(project: &builtin::Project, out: &Output) {
    out.learn(&json!({ "secret": [project.secrets(), project.auth().secrets()], "documents": project.documents() }));
}

fn report<'a>(problems: impl IntoIterator<Item = &'a Problem>, out: &Output) {
    diagnostic::render(problems, out).for_each(|drawn| out.styled_note(&format!("{drawn}\n")));
}

/// Sends plugfold's own `tracing` events, and those of plugins, to stderr.
fn log_to(out: Arc<Output>, level: LevelFilter) {
    struct Log(Arc<Output>);

    impl io::Write for Log {
        fn write(&mut self, line: &[u8]) -> io::Result<usize> {
            self.0.relay(line);
            Ok(line.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_timer(tracing_subscriber::fmt::time::uptime());
    let lines = lines.with_writer(move || Log(out.clone()));
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("plugfold", level)).init();
}
