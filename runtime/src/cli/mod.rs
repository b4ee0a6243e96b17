//! The `plugfold` command: one module a subcommand, over a shared [`Session`].

mod args;
mod auth;
mod call;
mod check;
mod diagnostic;
mod difference;
mod explain;
mod list;
mod output;
mod packages;
mod process;
mod secrets;
mod serve;
mod session;
mod terminal;
mod tui;
mod watch;

use std::{io, process::ExitCode};

use args::{Args, Command};
use clap::{CommandFactory, Parser};
use plugfold::{BoxError, Error, Problem};
use session::Session;

/// How a command ends. An error is printed, and gives exit code 1.
type Outcome = Result<ExitCode, BoxError>;

/// A fault in the command line, which gives exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

pub(crate) fn main() -> ExitCode {
    process::share_heap();
    let Args { command, global } = Args::parse();
    let started = Session::new(global)
        .and_then(|cli| Ok((cli, tokio::runtime::Builder::new_current_thread().enable_all().build()?)));
    let (cli, runtime) = match started {
        Ok(started) => started,
        Err(error) => {
            anstream::eprintln!("error: cannot start: {error}");
            return ExitCode::FAILURE;
        }
    };
    let code = runtime.block_on(async {
        let interrupted = process::interruption();
        let outcome = tokio::select! {
            outcome = dispatch(command, &cli) => outcome,
            code = interrupted => Ok(code),
        };
        let code = outcome.unwrap_or_else(|error| fail(error, &cli));
        // A second interruption gives up on the plugins' cleanups.
        tokio::select! {
            () = cli.close() => code,
            code = process::interruption() => code,
        }
    });
    // A thread may still be waiting for stdin.
    runtime.shutdown_background();
    code
}

async fn dispatch(command: Command, cli: &Session) -> Outcome {
    match command {
        Command::List { kind, all } => list::run(kind, all, cli).await,
        Command::Explain { path } => explain::run(&path, cli).await,
        Command::Check { strict } => check::run(strict, cli).await,
        Command::Tool(args) => call::tool(args, cli).await,
        Command::Hook(args) => call::hook(args, cli).await,
        Command::Tui(args) => tui::run(args, cli).await,
        Command::Install(args) => packages::install(args, cli).await,
        Command::Plugin(args) => packages::plugin(args, cli).await,
        Command::Plug(args) => packages::plugin(packages::Plugin::Add(args), cli).await,
        Command::Auth(args) => auth::run(args, cli).await,
        Command::Watch => watch::run(cli).await,
        Command::Serve(args) => serve::http(args, cli).await,
        Command::Mcp => serve::mcp(cli).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "plugfold", &mut script);
            cli.out.styled(String::from_utf8_lossy(&script).trim_end())?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn fail(error: BoxError, cli: &Session) -> ExitCode {
    // The reader has seen all that it wanted, as `head` does.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let is_usage = error.is::<Usage>() || matches!(error.downcast_ref(), Some(Error::Open { .. } | Error::Path { .. }));
    let problem =
        error.downcast::<Error>().map_or_else(|other| Problem::from_error("", other), |error| error.problem());
    cli.report(&[problem]);
    ExitCode::from(if is_usage { 2 } else { 1 })
}
