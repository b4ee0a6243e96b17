//! `plugfold tool run` and `plugfold hook run`.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use clap::Subcommand;
use plugfold::{Answer, Asker, BoxError, Call, PermissionRequest, domains::Callback};
use serde_json::{Map, Value};

use super::{Outcome, Session};

#[derive(Subcommand)]
pub(super) enum Tool {
    /// Call a tool once, through its hooks and the agent's rules
    #[command(
        after_help = "Examples:\n  plugfold tool run count --args '{\"text\": \"one two\"}'\n  plugfold tool run count --args @args.json --json"
    )]
    Run {
        /// The tool's id, as `plugfold list tool` shows it
        id: String,
        /// The arguments: a JSON object, @FILE, or - for stdin
        #[arg(long, value_name = "JSON", default_value = "{}")]
        args: String,
        /// The agent whose rules apply, if not the default one
        #[arg(long)]
        agent: Option<String>,
        /// Say yes where the rules say to ask; a denial still holds
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub(super) enum Hook {
    /// Pass an output through every plugin's handler, and print what it becomes
    #[command(
        after_help = "Example:\n  plugfold hook run tool.execute.before --input '{\"tool\": \"bash\"}' --output '{\"args\": {\"command\": \"ls\"}}'"
    )]
    Run {
        /// The hook's name, such as chat.params
        name: String,
        /// What the handlers are told: a JSON object, @FILE, or - for stdin
        #[arg(long, value_name = "JSON", default_value = "{}")]
        input: String,
        /// What they edit, given likewise
        #[arg(long, value_name = "JSON", default_value = "{}")]
        output: String,
    },
}

pub(super) async fn tool(Tool::Run { id, args, agent, yes }: Tool, cli: &Session) -> Outcome {
    let call = Call { agent, asker: asker(yes, cli), ..Call::new(object("--args", &args)?) };
    let result = cli.open().await?.call_tool(&id, call).await.inspect_err(|error| failed(error, cli))?;
    if cli.json {
        cli.out.json(&result)?
    } else {
        cli.out.line(result.output.strip_suffix('\n').unwrap_or(&result.output))?
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn hook(Hook::Run { name, input, output }: Hook, cli: &Session) -> Outcome {
    let (input, output) = (object("--input", &input)?, object("--output", &output)?);
    if name == "config" {
        return Err(super::Usage("`config` runs as each plugin loads; see `plugfold explain config.KEY`".into()).into());
    }
    let runtime = cli.open().await?;
    let output = runtime.trigger_json(&name, input, output).await.inspect_err(|error| failed(error, cli))?;
    if !runtime.engine().hooked(&name) {
        cli.out.note(format_args!("No plugin handles {name}, so the output is unchanged."));
    }
    cli.out.json(&output)?;
    Ok(ExitCode::SUCCESS)
}

/// With `--json`, a failure is a result too, in the shape that HTTP gives it.
fn failed(error: &plugfold::Error, cli: &Session) {
    if cli.json {
        _ = cli.out.json(&serde_json::json!({ "error": error.to_string() }));
    }
}

/// Asks on the terminal, if there is one.
fn asker(yes: bool, cli: &Session) -> Option<Asker> {
    let out = cli.out.clone();
    let ask = move |request: PermissionRequest| {
        let question = out.clean(format_args!("Allow the tool to {request}?"));
        let confirm = || dialoguer::Confirm::new().with_prompt(question).default(false).interact();
        async move {
            let allowed = yes || tokio::task::spawn_blocking(confirm).await??;
            Ok(if allowed { Answer::Once } else { Answer::Reject })
        }
    };
    (yes || io::stdin().is_terminal() && io::stderr().is_terminal()).then(|| Callback::new(ask))
}

/// Not left to clap, whose message would repeat the text unmasked.
fn object(flag: &str, argument: &str) -> Result<Value, super::Usage> {
    let read = || -> Result<Map<String, Value>, BoxError> {
        let text = match argument.strip_prefix('@') {
            Some(file) => std::fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?,
            None if argument == "-" => io::read_to_string(io::stdin())?,
            None => argument.to_owned(),
        };
        Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
    };
    read().map(Value::Object).map_err(|error| super::Usage(format!("{flag} needs a JSON object: {error}")))
}
