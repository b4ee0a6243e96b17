//! `plugfold tui`: TUI plugins, with the terminal as their screen.

use std::{io, process::ExitCode, sync::Arc, time::Duration};

use dialoguer::{Confirm, Input, Select};
use futures_util::future::BoxFuture;
use plugfold::{
    BoxError, Problem,
    engine::Severity,
    tui::{Answer, Choice, Commands, Dialog, DialogKind, Routes, Screen, Slots, Themes, Toast, Tui},
};
use serde_json::{Value, json};

use super::{Outcome, Session, output::Output, terminal};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Show the plugins of tui.json and what each has registered
    List,
    /// Run a plugin's command, with its dialogs as prompts
    #[command(after_help = "Examples:\n  plugfold tui run notes.add\n  plugfold tui run /notes")]
    Run {
        /// Its name, or its slash name
        command: String,
        /// The most seconds to wait for timers and I/O that the command leaves behind
        #[arg(long, default_value_t = 3, value_name = "SECONDS")]
        linger: u64,
    },
}

pub(super) async fn run(command: Command, cli: &Session) -> Outcome {
    let runtime = cli.open().await?;
    let running = matches!(command, Command::Run { .. });
    let _saved = running.then(terminal::save);
    let terminal = Terminal { out: cli.out.clone(), running, json: cli.json, asking: Arc::default() };
    let tui = Tui::open(&runtime, terminal).await?;
    let tui = cli.tui.get_or_init(|| tui);
    let standing = tui.problems();
    cli.report(&standing);

    let outcome = match command {
        Command::List => list(tui, cli).map_err(Into::into),
        Command::Run { command, linger } => perform(tui, &command, Duration::from_secs(linger), cli).await,
    };
    let mut problems = tui.problems();
    problems.extend(tui.close().await);
    problems.retain(|problem| !standing.contains(problem));
    cli.report(&problems);
    outcome?;
    let failed = problems.iter().any(|problem| problem.severity == Severity::Error);
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Runs a command, and prints the plugin's route that it has moved to, if any.
async fn perform(tui: &Tui, command: &str, linger: Duration, cli: &Session) -> Result<(), BoxError> {
    let start = tui.place();
    if !tui.run_to_end(command, Value::Null, linger).await? {
        cli.out.note(format_args!("the plugin still had timers or I/O going after {linger:?}; --linger waits longer"));
    }
    let place = tui.place();
    if place == start {
        return Ok(());
    }
    if tui.snapshot().table(Routes).get(&place.name).is_none() {
        cli.out.note(format_args!("the command moved to the route {:?}, which no plugin draws", place.name));
        return Ok(());
    }
    let text = tui.render_route(&place).await?;
    Ok(if cli.json { cli.out.json_line(&json!({ "route": place, "text": text })) } else { cli.out.line(text) }?)
}

fn list(tui: &Tui, cli: &Session) -> io::Result<()> {
    let (snapshot, problems) = (tui.snapshot(), tui.problems());
    let (commands, routes, slots, themes) =
        (snapshot.table(Commands), snapshot.table(Routes), snapshot.table(Slots), snapshot.table(Themes));
    let describe = |plugin: plugfold::tui::PluginStatus| {
        let (id, mut entry) = (&plugin.id, json!(plugin));
        let own = |problem: &&Problem| plugin.enabled && !plugin.active && problem.plugin.as_ref() == Some(id);
        if let Some(problem) = problems.iter().find(own) {
            entry["error"] = json!(problem.message);
        }
        let keys = |name| commands.settings().iter().filter(move |it| it.command == name).map(|it| it.key.clone());
        entry["commands"] = (commands.iter().filter(|(_, command)| command.plugin == *id))
            .map(|(name, command)| {
                let mut command = json!(command);
                command["keys"] = keys(name).collect();
                command
            })
            .collect();
        entry["routes"] = routes.iter().filter(|(_, view)| view.plugin == *id).map(|(name, _)| name).collect();
        entry["slots"] =
            slots.iter().filter(|(_, all)| all.iter().any(|view| view.plugin == *id)).map(|(name, _)| name).collect();
        entry["themes"] = themes.iter().filter(|(_, theme)| theme.plugin == *id).map(|(name, _)| name).collect();
        entry
    };
    let plugins: Vec<_> = tui.plugins().into_iter().map(describe).collect();
    if cli.json {
        return cli.out.json(&plugins);
    }
    if plugins.is_empty() {
        cli.out.note("no TUI plugin is loaded; they are declared in the \"plugin\" list of tui.json");
        return Ok(());
    }
    cli.out.table(&["plugin", "status", "registered", "name", "details"], plugins.iter().flat_map(rows))
}

/// A row for the plugin, then one for each thing that it has registered.
fn rows(plugin: &Value) -> Vec<Vec<String>> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let status = match (plugin["active"] == true, plugin["enabled"] == true) {
        (true, _) => "active",
        (false, true) => "failed",
        (false, false) => "disabled",
    };
    let details = text(plugin.get("error").unwrap_or(&plugin["spec"]));
    let status = format!("{status}, {}", text(&plugin["state"]));
    let mut rows = vec![vec![text(&plugin["id"]), status, String::new(), String::new(), details]];
    let mut add = |kind: &str, name, details| rows.push(vec![String::new(), String::new(), kind.into(), name, details]);
    for command in items(&plugin["commands"]) {
        let slash = command["slash"].as_str().map(|name| format!("/{name}"));
        let details = command["title"].as_str().map(str::to_owned).into_iter().chain(slash);
        let details: Vec<_> = details.chain(items(&command["keys"]).iter().map(text)).collect();
        add("command", text(&command["name"]), details.join("  "));
    }
    for (kind, field) in [("route", "routes"), ("slot", "slots"), ("theme", "themes")] {
        items(&plugin[field]).iter().for_each(|name| add(kind, text(name), String::new()));
    }
    rows
}

#[derive(Clone)]
struct Terminal {
    out: Arc<Output>,
    /// Whether a command is being run, whose result its toasts are. A listing prints them aside and asks nothing.
    running: bool,
    json: bool,
    /// A prompt cannot be taken back, so the next one waits for its answer.
    asking: Arc<tokio::sync::Mutex<()>>,
}

impl Screen for Terminal {
    fn toast(&self, toast: Toast) {
        let variant = toast.variant.as_deref().filter(|variant| *variant != "info");
        let parts: Vec<_> = variant.into_iter().chain(toast.title.as_deref()).chain([&*toast.message]).collect();
        // A closed stdout is no reason to stop the plugin.
        _ = match (self.running, self.json) {
            (true, true) => self.out.json_line(&json!({ "toast": toast })),
            (true, false) => self.out.line(parts.join(": ")),
            (false, _) => return self.out.note(parts.join(": ")),
        };
    }

    fn dialog(&self, dialog: Dialog) -> BoxFuture<'static, Result<Answer, BoxError>> {
        let terminal = self.clone();
        Box::pin(async move {
            if !terminal.running {
                return std::future::pending().await;
            }
            let turn = terminal.asking.clone().lock_owned().await;
            let ask = move || {
                let _turn = turn;
                terminal.ask(dialog)
            };
            tokio::task::spawn_blocking(ask).await?
        })
    }

    fn notify(&self, title: Option<&str>, message: &str) -> bool {
        self.toast(Toast { title: title.map(Into::into), message: message.into(), ..Toast::default() });
        true
    }
}

impl Terminal {
    fn ask(&self, Dialog { title, message, kind }: Dialog) -> Result<Answer, BoxError> {
        let line = |text: &str| self.out.clean(text).replace('\n', " ");
        if !terminal::interactive() {
            if kind == DialogKind::Alert {
                self.toast(Toast { title: Some(title), message, ..Toast::default() });
                return Ok(Answer::Confirm);
            }
            let problem = Problem::error("no-terminal", format_args!("the dialog {title:?} needs an answer"));
            return Err(problem.help("run the command in a terminal").into());
        }
        // The last line is the prompt, beside which the answer is typed.
        let prompt = if message.is_empty() { line(&title) } else { line(&message) };
        if !message.is_empty() {
            self.out.note(&title);
        }
        Ok(match kind {
            DialogKind::Alert => {
                self.out.note(if message.is_empty() { &title } else { &message });
                Input::<String>::new().with_prompt("Press Enter").allow_empty(true).report(false).interact_text()?;
                Answer::Confirm
            }
            DialogKind::Confirm => match Confirm::new().with_prompt(prompt).interact_opt()? {
                Some(true) => Answer::Confirm,
                Some(false) => Answer::Cancel,
                None => Answer::Dismiss,
            },
            DialogKind::Prompt { placeholder, value } => {
                let prompt = if placeholder.is_empty() { prompt } else { format!("{prompt} ({})", line(&placeholder)) };
                let shown = line(&value);
                let typed: String =
                    Input::new().with_prompt(prompt).with_initial_text(&shown).allow_empty(true).interact_text()?;
                // What is shown may be masked or escaped, and accepting it means the original.
                Answer::Text(if typed == shown { value } else { typed })
            }
            DialogKind::Select { options, .. } if options.is_empty() => {
                self.out.note(format_args!("{prompt}: there is nothing to choose from"));
                Answer::Dismiss
            }
            DialogKind::Select { options, current } => {
                let label = |Choice { title, description, category, footer }: &Choice| {
                    let parts = [category, title, description, footer].into_iter().filter(|part| !part.is_empty());
                    parts.map(|part| line(part)).collect::<Vec<_>>().join(" · ")
                };
                let select =
                    Select::new().with_prompt(prompt).items(options.iter().map(label)).default(current.unwrap_or(0));
                select.interact_opt()?.map_or(Answer::Dismiss, Answer::Choice)
            }
        })
    }
}
