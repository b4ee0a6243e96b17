//! The one way out of the CLI. Whatever passes through has its secrets masked and cannot drive the terminal.

use std::{
    fmt::{Display, Write as _},
    fs::File,
    io::{self, Write as _},
    path::{Path, PathBuf},
};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};
use comfy_table::{Table, presets};
use parking_lot::{Mutex, RwLock};
use plugfold_core::{Env, Location};
use serde::Serialize;
use serde_json::Value;

use super::secrets::Secrets;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const RED: Style = AnsiColor::Red.on_default();
pub(super) const GREEN: Style = AnsiColor::Green.on_default();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default();

/// The most characters of a table's last column, which holds descriptions.
const LAST_COLUMN: usize = 72;

/// Prints results to stdout and everything else to stderr.
pub(super) struct Output {
    stdout: Mutex<AutoStream<File>>,
    /// `None` with `--show-secrets`.
    secrets: Option<RwLock<Secrets>>,
    env: Env,
    /// The variables as they were when their secrets were last learnt. Plugins set keys too.
    learnt: Mutex<Option<std::sync::Arc<plugfold_core::Vars>>>,
    cwd: PathBuf,
}

impl Output {
    pub fn new(stdout: File, env: Env, show_secrets: bool) -> Self {
        let choice = AutoStream::choice(&stdout);
        Self {
            stdout: Mutex::new(AutoStream::new(
                stdout,
                if choice == ColorChoice::Never { choice } else { ColorChoice::Always },
            )),
            secrets: (!show_secrets).then(RwLock::default),
            env,
            learnt: Mutex::default(),
            cwd: std::env::current_dir().unwrap_or_default(),
        }
    }

    /// Prints a result.
    pub fn line(&self, text: impl Display) -> io::Result<()> {
        self.styled(&self.clean(text))
    }

    /// Prints a remark to stderr.
    pub fn note(&self, text: impl Display) {
        self.styled_note(&self.clean(text));
    }

    /// Passes on to stderr what a plugin wrote, without its colours.
    pub fn relay(&self, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        _ = io::stderr().write_all(self.clean(anstream::adapter::strip_str(&text)).as_bytes());
    }

    /// Prints a result as indented JSON.
    pub fn json(&self, value: &impl Serialize) -> io::Result<()> {
        self.styled(&escape_json(&format!("{:#}", self.mask("", serde_json::to_value(value)?))))
    }

    /// Prints what [`json`](Self::json) would for a list, but holds only one item at a time.
    pub fn json_list(&self, items: impl Iterator<Item = Value>) -> io::Result<()> {
        let (mut stdout, mut lead) = (self.stdout.lock(), "[");
        let mut buffer = io::BufWriter::new(&mut *stdout);
        for item in items {
            let item = serde_json::to_string_pretty(&self.mask("", item))?;
            write!(buffer, "{lead}\n  {}", escape_json(&item).replace('\n', "\n  "))?;
            lead = ",";
        }
        writeln!(buffer, "{}", if lead == "[" { "[]" } else { "\n]" })?;
        buffer.flush()
    }

    /// Prints a result as one line of JSON.
    pub fn json_line(&self, value: &impl Serialize) -> io::Result<()> {
        self.styled(&self.inline("", &serde_json::to_value(value)?))
    }

    /// Prints a table, one line a row. Only the last column is cut short.
    pub fn table(&self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header.iter().map(|title| title.to_uppercase()));
        for row in rows {
            table.add_row(row.iter().enumerate().map(|(index, cell)| {
                let cell = self.clean(cell.trim()).replace(['\n', '\t'], " ").replace('\r', "");
                if index > 0 && index + 1 == header.len() { shorten(cell, LAST_COLUMN) } else { cell }
            }));
        }
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        let text = table.trim_fmt();
        let (header, body) = text.split_at(text.find('\n').unwrap_or(text.len()));
        self.styled(&format!("{BOLD}{header}{BOLD:#}{body}"))
    }

    /// Prints a result whose foreign parts have been through [`clean`](Self::clean).
    pub fn styled(&self, text: &str) -> io::Result<()> {
        self.stdout.lock().write_all(format!("{text}\n").as_bytes())
    }

    /// The same, to stderr. There is nowhere to report a failure of that.
    pub fn styled_note(&self, text: &str) {
        _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
    }

    /// Makes foreign text fit to print.
    pub fn clean(&self, text: impl Display) -> String {
        let text = text.to_string();
        let text = self.secrets().map(|secrets| secrets.mask(&text)).unwrap_or(text).replace("\r\n", "\n");
        escape(&text, |character, escaped| escaped.extend(character.escape_default()))
    }

    /// Makes a line of a user's file fit to print, with every character in its column.
    pub fn clean_source(&self, line: &str, is_script: bool) -> String {
        let line = self.secrets().map_or_else(|| line.to_owned(), |secrets| secrets.mask_source(line, is_script));
        escape(&line, |_, escaped| escaped.push(char::REPLACEMENT_CHARACTER))
    }

    /// A value that stands under `name`, as one line of JSON that is fit to print.
    pub fn inline(&self, name: &str, value: &Value) -> String {
        escape_json(&self.mask(name, value.clone()).to_string())
    }

    /// Remembers the secrets in `value`, to mask them wherever else they turn up.
    pub fn learn(&self, value: &Value) {
        self.secrets.iter().for_each(|secrets| secrets.write().learn_json("", value));
    }

    /// A path as the user would type it here.
    pub fn path<'a>(&self, path: &'a Path) -> std::path::Display<'a> {
        path.strip_prefix(&self.cwd).ok().filter(|rest| *rest != "").unwrap_or(path).display()
    }

    /// A message whose paths are as the user would type them here.
    pub fn relative(&self, message: &str) -> String {
        let here = format!("{}/", self.cwd.display());
        [' ', '(']
            .iter()
            .fold(message.to_owned(), |text, lead| text.replace(&format!("{lead}{here}"), &lead.to_string()))
    }

    /// `file:line`, with the file as the user would type it here.
    pub fn place(&self, location: &Location) -> String {
        Location { file: self.path(&location.file).to_string().into(), ..*location }.to_string()
    }

    /// Masks the secrets in a value that stands under `name`.
    pub fn mask(&self, name: &str, mut value: Value) -> Value {
        self.secrets().iter().for_each(|secrets| secrets.mask_json(name, &mut value));
        value
    }

    fn secrets(&self) -> Option<parking_lot::RwLockReadGuard<'_, Secrets>> {
        let (secrets, vars, mut learnt) = (self.secrets.as_ref()?, self.env.vars(), self.learnt.lock());
        if !learnt.as_ref().is_some_and(|learnt| std::sync::Arc::ptr_eq(learnt, &vars)) {
            vars.iter().for_each(|(name, value)| secrets.write().learn(name, value));
            *learnt = Some(vars);
        }
        Some(secrets.read())
    }
}

/// Cuts `text` to `most` characters, the last of which then says so.
pub(super) fn shorten(text: String, most: usize) -> String {
    if text.chars().nth(most).is_none() { text } else { text.chars().take(most - 1).chain(['…']).collect() }
}

/// "1 agent", "2 agents".
pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// JSON leaves DEL, the C1 controls and the direction marks as they are.
fn escape_json(json: &str) -> String {
    escape(json, |character, escaped| _ = write!(escaped, "\\u{:04x}", u32::from(character)))
}

fn escape(text: &str, spell: impl Fn(char, &mut String)) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) {
        return text.to_owned();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || character.is_control() && !matches!(character, '\n' | '\t') {
            spell(character, &mut escaped);
        } else {
            escaped.push(character);
        }
    }
    escaped
}
