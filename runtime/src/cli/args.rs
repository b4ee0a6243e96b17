//! The command line.

use std::path::PathBuf;

use clap::{
    Parser, Subcommand,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};
use plugfold::Kind;

use super::{auth, call, packages, serve};

const EXAMPLES: &str = "\
Examples:
  plugfold list                          What this project defines
  plugfold list plugin                   What loaded, what failed, and what each plugin adds
  plugfold check --no-scripts            Every problem that shows without running anything
  plugfold explain agent.build.model     Who set that value, and where
  plugfold tool run grep --args '{\"pattern\": \"fn\"}'

Exit codes: 0 fine, 1 problems found, 2 wrong usage.";

const EXPLAIN_EXAMPLES: &str = "\
Examples:
  plugfold explain agent.review                        A whole entry, or who removed it
  plugfold explain agent.build.permissions[3]          One item of a list
  plugfold explain model.openai/gpt-4.1.limit.context  Ids may hold dots and slashes
  plugfold explain 'command[\"a.b\"].template'           An exact id
  plugfold explain agent.default                       The default agent; model.default likewise
  plugfold explain plugin.guard                        How a plugin fared
  plugfold explain config.share                        A key of the merged config";

/// Runs OpenCode's config, plugins and tools without Bun or Node, and says what they did
#[derive(Parser)]
#[command(name = "plugfold", version, after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Global {
    /// Start in this folder
    #[arg(long, global = true, default_value = ".", hide_default_value = true, value_hint = clap::ValueHint::DirPath)]
    pub dir: PathBuf,
    /// Print results as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Skip the project's plugins; its tool files still load
    #[arg(long, global = true)]
    pub pure: bool,
    /// Run no JavaScript at all
    #[arg(long, global = true)]
    pub no_scripts: bool,
    /// Print keys, tokens and authorization headers unmasked
    #[arg(long, global = true)]
    pub show_secrets: bool,
    /// Log each stage of loading, as OPENCODE_DEBUG=1 does
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// List what the project defines
    #[command(after_help = "Examples:\n  plugfold list\n  plugfold list agent\n  plugfold list model --json")]
    List {
        /// What to list; without it, a summary of everything
        #[arg(value_parser = kinds())]
        kind: Option<Kind>,
        /// Show plugfold's built-in plugins in the table too
        #[arg(short, long)]
        all: bool,
    },
    /// Show each writer of a value, in order
    #[command(after_help = EXPLAIN_EXAMPLES)]
    Explain {
        /// KIND.ID or KIND.ID.FIELD
        path: String,
    },
    /// Report every problem, with its place and a way to fix it
    #[command(
        after_help = "Examples:\n  plugfold check\n  plugfold check --strict --json\n  plugfold check --no-scripts"
    )]
    Check {
        /// Fail on warnings too
        #[arg(long)]
        strict: bool,
    },
    /// Call a tool
    #[command(subcommand, after_help = "Example:\n  plugfold tool run count --args '{\"text\": \"one two\"}'")]
    Tool(call::Tool),
    /// Trigger a hook
    #[command(subcommand, after_help = "Example:\n  plugfold hook run chat.params --output '{\"temperature\": 1}'")]
    Hook(call::Hook),
    /// List TUI plugins, or run one of their commands
    #[command(subcommand)]
    Tui(super::tui::Command),
    /// Fetch the packages and remote sources that the config needs, and run none of them
    Install(packages::Install),
    /// Add, remove or update plugins
    #[command(subcommand)]
    Plugin(packages::Plugin),
    /// Short for `plugin add`
    Plug(packages::AddArgs),
    /// Log in to providers, and manage what is stored
    #[command(subcommand)]
    Auth(auth::Command),
    /// Reload changed files and print what differs
    #[command(after_help = "Examples:\n  plugfold watch\n  plugfold watch --json | jq .id")]
    Watch,
    /// Serve the project over HTTP on loopback
    Serve(serve::Args),
    /// Serve tools, commands and skills to an MCP client on stdio
    #[command(
        after_help = "Example, in a client's config:\n  {\"command\": \"plugfold\", \"args\": [\"--dir\", \"/my/project\", \"mcp\"]}"
    )]
    Mcp,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(plugfold completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    let plurals =
        ["agents", "commands", "skills", "references", "providers", "models", "integrations", "tools", "plugins"];
    let names = Kind::ALL.into_iter().zip(plurals).map(|(kind, plural)| PossibleValue::new(kind.name()).alias(plural));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Kind>())
}
