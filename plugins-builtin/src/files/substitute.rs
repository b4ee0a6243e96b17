//! `{env:NAME}` and `{file:path}`.
//!
//! Placeholders are filled in parsed strings, so a value never needs escaping and never becomes syntax or
//! another placeholder.

use std::{path::Path, sync::LazyLock};

use plugfold_core::{Location, Problem};
use regex_lite::Regex;

use super::{Disk, NOT_IN_OPENCODE, jsonc::Cursor};

/// A file's path may itself hold variables.
const PLACEHOLDER: &str = r"\{env:([^}]+)\}|\{file:((?:\{env:[^}]+\}|[^}])+)\}";

pub(super) struct Substitution<'a, 'b> {
    pub disk: &'a mut Disk<'b>,
    pub base: &'a Path,
    /// How many bytes the placeholders of this file have brought in.
    pub spent: u64,
}

impl Substitution<'_, '_> {
    /// Fills the placeholders of one string, the value of `key`.
    pub fn fill(&mut self, text: &str, key: &str, at: &Location) -> Result<String, Problem> {
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(PLACEHOLDER).expect("a valid pattern"));
        if !has_placeholder(text) {
            return Ok(text.to_owned());
        }
        let (mut filled, mut end) = (String::new(), 0);
        for found in PATTERN.captures_iter(closed(text)) {
            self.check_budget(at)?;
            let (name, value) = match found.get(1) {
                Some(name) => (name.as_str(), self.variable(name.as_str(), at)),
                None => ("", self.file(&found[2], at)?),
            };
            if !value.is_empty() && (looks_secret(name) || looks_secret(key)) {
                self.disk.secrets.push(value.clone());
            }
            self.spent += value.len() as u64;
            let whole = found.get(0).map_or(0..0, |whole| whole.range());
            filled.extend([&text[end..whole.start], &value]);
            end = whole.end;
        }
        self.check_budget(at)?;
        Ok(filled + &text[end..])
    }

    /// Fills the placeholders outside strings and comments, which stand for JSON. Lines keep their numbers.
    pub fn fill_bare(&mut self, text: &str, file: &Path) -> Result<String, Problem> {
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r#""(?:[^"\\]|\\.)*"?|//.*|/\*(?s:.*?)(?:\*/|$)|{PLACEHOLDER}"#))
                .expect("a valid pattern")
        });
        if !has_placeholder(text) {
            return Ok(text.to_owned());
        }
        let (mut filled, mut end, mut cursor) = (String::new(), 0, Cursor::default());
        for found in PATTERN.find_iter(closed(text)).filter(|found| found.as_str().starts_with('{')) {
            let at = cursor.advance(text, found.start(), file);
            let value = self.fill(found.as_str(), "", &at)?;
            filled.extend([&text[end..found.start()], &value.replace(['\r', '\n'], " ")]);
            end = found.end();
        }
        Ok(filled + &text[end..])
    }

    fn check_budget(&self, at: &Location) -> Result<(), Problem> {
        let limit = self.disk.options.limits.file;
        if self.spent <= limit {
            return Ok(());
        }
        let message = format!("the placeholders of this file bring in more than the limit of {limit} bytes");
        Err(Problem::error("file-too-large", message).at(at.clone()))
    }

    fn variable(&mut self, name: &str, at: &Location) -> String {
        let value = self.disk.options.env.get(name);
        let problem = match &value {
            None => Problem::warning("env-unset", format!("the variable {name} is not set, so it counts as empty"))
                .help(format!("set {name}, or remove the placeholder")),
            Some(value) if value.contains(['"', '\\', '\n']) => Problem::warning(
                NOT_IN_OPENCODE,
                format!("{name} holds a quote, backslash or line break, which OpenCode 1.19 does not escape"),
            )
            .help("put the value in a file and use {file:path}"),
            Some(value) => return value.clone(),
        };
        self.disk.problems.push(problem.at(at.clone()));
        value.unwrap_or_default()
    }

    fn file(&mut self, written: &str, at: &Location) -> Result<String, Problem> {
        let path = self.fill(written, "", at)?;
        let path = self.disk.options.dirs.resolve(self.base, &path);
        let problem = match self.disk.text(&path) {
            Ok(Some(text)) => {
                // Blank space took reading too.
                self.spent += (text.len() - text.trim().len()) as u64;
                return Ok(text.trim().to_owned());
            }
            Ok(None) => {
                Problem::error("file-missing", format!("{{file:{written}}}: {} does not exist", path.display()))
                    .help("the path starts at the folder of this config file")
            }
            Err(cause) => Problem::error(&cause.code, format!("{{file:{written}}}: {cause}")),
        };
        Err(problem.at(at.clone()))
    }
}

/// The text up to its last `}`. A search would otherwise run to the end from each opening that is never closed.
fn closed(text: &str) -> &str {
    &text[..text.rfind('}').map_or(0, |at| at + 1)]
}

fn has_placeholder(text: &str) -> bool {
    text.contains("{env:") || text.contains("{file:")
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["key", "token", "secret", "password", "auth", "credential", "cookie"].iter().any(|word| name.contains(word))
}
