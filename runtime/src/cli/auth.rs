//! `auth login`, `auth list` and `auth logout`.

use std::{
    collections::HashMap,
    io,
    process::ExitCode,
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use dialoguer::{Input, Password, Select};
use plugfold::{
    BoxError, Problem, Runtime,
    builtin::auth::{Account, Question},
    domains::{Callback, Catalog, Choice, Connection, Method, Prompt, PromptKind},
    engine::Severity,
    js,
};
use serde_json::json;

use super::{
    Outcome, Usage,
    output::Output,
    session::{Report, Session},
    terminal::{self, interactive},
};

const LOGIN_EXAMPLES: &str = "\
Examples:
  plugfold auth login
  plugfold auth login anthropic
  echo \"$KEY\" | plugfold auth login azure --method key --input resourceName=models

Without a terminal, each answer is one line of stdin.";

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Store a key, or log in with OAuth
    #[command(after_help = LOGIN_EXAMPLES)]
    Login {
        /// The integration; asked for if left out
        id: Option<String>,
        /// The method's id, label or number, or `key`
        #[arg(short, long)]
        method: Option<String>,
        /// An answer to one of the method's prompts
        #[arg(short, long = "input", value_name = "KEY=VALUE", value_parser = pair)]
        inputs: Vec<(String, String)>,
    },
    /// List the stored credentials, and the variables that hold one
    #[command(alias = "ls")]
    List,
    /// Forget a stored credential
    Logout {
        /// The integration; asked for if left out
        id: Option<String>,
    },
}

pub(super) async fn run(command: Command, cli: &Session) -> Outcome {
    // Some plugins ask questions of their own, with `readline`.
    let input = matches!(command, Command::Login { .. }).then(|| Callback::new(|()| next_line()));
    let builder = cli.builder().script_options(|options| js::Options { input, ..options });
    let (runtime, _terminal) = (cli.load(builder, Report::Errors).await?, terminal::save());
    let done = match command {
        Command::List => return list(&runtime, cli),
        Command::Login { id, method, inputs } => {
            let known = runtime.snapshot().integrations().iter().map(|it| it.id.to_string()).collect();
            let id = named(id, Vec::clone(&known), cli).await?;
            let catalog = runtime.snapshot().table(Catalog);
            if !known.contains(&id) && catalog.get(&id).is_none() && catalog.values().next().is_some() {
                let problem = plugfold::Error::unknown("provider", &id, known).problem();
                cli.report(&[Problem { severity: Severity::Warning, ..problem }]);
            }
            login(&runtime, &id, method, inputs.into_iter().collect(), cli).await?;
            (id, "Logged in to")
        }
        Command::Logout { id } => {
            let stored: Vec<_> = runtime.auth().accounts()?.into_iter().map(|account| account.id).collect();
            let id = named(id, stored.clone(), cli).await?;
            if !runtime.auth().logout(&id).await? {
                return Err(plugfold::Error::unknown("stored credential for", &id, stored).into());
            }
            (id, "Logged out of")
        }
    };
    let (id, verb) = done;
    if cli.json {
        cli.out.json(&json!({ "id": id }))?
    } else {
        cli.out.line(format_args!("{verb} {id}"))?
    }
    Ok(ExitCode::SUCCESS)
}

fn list(runtime: &Runtime, cli: &Session) -> Outcome {
    let mut accounts = runtime.auth().accounts()?;
    for integration in runtime.snapshot().integrations() {
        accounts.extend(integration.connections.iter().filter_map(|connection| match connection {
            Connection::Env { name } => Some(Account {
                id: integration.id.to_string(),
                kind: "env".into(),
                label: name.to_string(),
                expires: None,
            }),
            Connection::Credential { .. } => None,
        }));
    }
    if cli.json {
        cli.out.json(&accounts)?;
    } else if accounts.is_empty() {
        cli.out.line("No credentials; `plugfold auth login` stores one.")?;
    } else {
        let row = |it: Account| vec![it.id, it.kind, it.label, it.expires.map(time_left).unwrap_or_default()];
        cli.out.table(&["id", "type", "label", "expires"], accounts.into_iter().map(row))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn time_left(expires: u64) -> String {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    match Duration::from_millis(expires).checked_sub(UNIX_EPOCH.elapsed().unwrap_or_default()) {
        None => "expired".into(),
        Some(left) if left > CENTURY => "never".into(),
        Some(left) => format!("in {}", indicatif::HumanDuration(left)),
    }
}

async fn login(
    runtime: &Runtime,
    id: &str,
    wanted: Option<String>,
    inputs: HashMap<String, String>,
    cli: &Session,
) -> Result<(), BoxError> {
    let mut methods = runtime.auth().methods(id)?;
    let names: Vec<_> = methods.iter().map(names).collect();
    let choices = || names.iter().map(|(id, label)| format!("{id} ({label})")).collect::<Vec<_>>().join(", ");
    let index = match wanted {
        Some(wanted) => {
            let by_name = names.iter().position(|(id, label)| *id == wanted || label.eq_ignore_ascii_case(&wanted));
            let by_number = || wanted.parse::<usize>().ok()?.checked_sub(1).filter(|index| *index < names.len());
            by_name
                .or_else(by_number)
                .ok_or_else(|| Usage(format!("{id} has no method {wanted:?}; it has {}", choices())))?
        }
        None if names.len() == 1 => 0,
        None if interactive() => {
            select("Login method".into(), names.iter().map(|(_, label)| cli.out.clean(label)).collect()).await?
        }
        None => return Err(Usage(format!("choose with --method: {}", choices())).into()),
    };
    let method = methods.swap_remove(index);
    let prompts: &[Prompt] = match &method {
        Method::Key(method) => &method.prompts,
        Method::Oauth(method) => &method.prompts,
        Method::Env { .. } => &[],
    };
    if let Some(stray) = inputs.keys().find(|key| prompts.iter().all(|prompt| *prompt.key != **key)) {
        return Err(Usage(format!("the method does not ask for {stray:?}")).into());
    }
    let user = Arc::new(User { out: cli.out.clone(), inputs });
    Ok(runtime.login(id, method, Callback::new(move |question| user.clone().answer(question))).await?)
}

/// The id and the label.
fn names(method: &Method) -> (String, String) {
    match method {
        Method::Oauth(method) => (method.id.to_string(), method.label.to_string()),
        Method::Key(method) => ("key".into(), method.label.as_deref().unwrap_or("API key").into()),
        Method::Env { names } => ("env".into(), names.join(", ")),
    }
}

async fn named(id: Option<String>, mut known: Vec<String>, cli: &Session) -> Result<String, BoxError> {
    match id.filter(|id| !id.trim_matches(['/', ' ']).is_empty()) {
        Some(id) => Ok(id),
        None if known.is_empty() || !interactive() => Err(Usage("name the integration".into()).into()),
        None => {
            let index = select("Integration".into(), known.iter().map(|id| cli.out.clean(id)).collect()).await?;
            Ok(known.swap_remove(index))
        }
    }
}

struct User {
    out: Arc<Output>,
    /// Answers from the command line.
    inputs: HashMap<String, String>,
}

impl User {
    async fn answer(self: Arc<Self>, question: Question) -> Result<String, BoxError> {
        let (prompt, complaint) = match question {
            Question::Key => return text("API key".into(), true).await,
            Question::Code => return text("The code from that page".into(), false).await,
            Question::Visit { url, instructions } => {
                // Not masked: it is useless without its state and challenge.
                let visit = url::Url::parse(&url).map(|url| format!("Open {url}"));
                visit.iter().for_each(|line| self.out.styled_note(line));
                self.out.note(instructions);
                return Ok(String::new());
            }
            Question::Prompt { prompt, complaint } => (prompt, complaint),
        };
        let given = self.inputs.get(&*prompt.key);
        if let Some(complaint) = complaint {
            if given.is_some() || !interactive() {
                return Err(format!("{}: {complaint}", prompt.key).into());
            }
            self.out.note(complaint);
        }
        let example = prompt.placeholder.as_ref().map(|example| format!(" ({example})")).unwrap_or_default();
        let message = self.out.clean(format_args!("{}{example}", prompt.message));
        match given {
            Some(answer) => Ok(answer.clone()),
            None if prompt.kind == PromptKind::Select && interactive() => {
                let label = |Choice { label, hint, .. }: &Choice| {
                    self.out.clean(hint.as_ref().map_or_else(|| label.to_string(), |hint| format!("{label} ({hint})")))
                };
                let labels = prompt.options.iter().map(label).collect();
                Ok(prompt.options[select(message, labels).await?].value.to_string())
            }
            None => text(message, false).await,
        }
    }
}

async fn select(message: String, labels: Vec<String>) -> Result<usize, BoxError> {
    Ok(tokio::task::spawn_blocking(move || {
        Select::new().with_prompt(message).items(labels).default(0).max_length(12).interact()
    })
    .await??)
}

async fn text(message: String, secret: bool) -> Result<String, BoxError> {
    if !interactive() {
        return Ok(next_line().await?.ok_or_else(|| format!("stdin ended with no answer to: {message}"))?);
    }
    let ask = move || match secret {
        true => Password::new().with_prompt(message).interact(),
        false => Input::new().with_prompt(message).allow_empty(true).interact_text(),
    };
    Ok(tokio::task::spawn_blocking(ask).await??)
}

async fn next_line() -> Result<Option<String>, BoxError> {
    Ok(tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??)
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write KEY=VALUE")
}
