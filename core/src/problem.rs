//! What went wrong, where, and how to fix it.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

/// Any error. A [`Problem`] inside one keeps its place, stage and help when the engine reports it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// One thing that a user should hear about.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Problem {
    /// Whether something was left out.
    pub severity: Severity,
    /// A stable name for this kind of problem, in kebab-case.
    pub code: String,
    /// The cause.
    pub message: String,
    /// The place in the user's files.
    #[serde(flatten)]
    pub location: Option<Location>,
    /// What a plugin was going through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    /// The plugin at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    /// A way to fix it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
}

/// How much a [`Problem`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Everything loaded, but perhaps not as meant.
    Warning,
    /// Something was left out.
    Error,
}

/// A place in a file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The file, or the name of a variable that holds config text.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// The line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The column, in characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
}

/// A file whose name is not UTF-8 can have a problem too.
fn lossy<S: serde::Serializer>(file: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&file.display())
}

/// The steps of a plugin's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Fetching its package, or finding its folder.
    Install,
    /// Finding the file to import.
    Entry,
    /// Checking `engines.opencode`.
    Compatibility,
    /// Importing it and recognising its shape.
    Load,
    /// Its setup function.
    Setup,
    /// One of its transforms.
    Transform,
    /// Anything else that it does while active.
    Run,
    /// Its cleanups.
    Cleanup,
}

impl Problem {
    /// Something was left out.
    pub fn error(code: &str, message: impl fmt::Display) -> Self {
        let (code, message) = (code.to_owned(), message.to_string());
        Self { severity: Severity::Error, code, message, location: None, stage: None, plugin: None, help: None }
    }

    /// Everything loaded, but perhaps not as meant.
    pub fn warning(code: &str, message: impl fmt::Display) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, message) }
    }

    /// The problem inside `error`, or else a new one with this code.
    pub fn from_error(code: &str, error: BoxError) -> Self {
        error.downcast().map_or_else(|other| Self::error(code, other), |problem| *problem)
    }

    /// Gives it a place, unless it already has one.
    #[must_use]
    pub fn at(mut self, location: impl Into<Option<Location>>) -> Self {
        self.location = self.location.or(location.into());
        self
    }

    /// Gives it a stage, unless it already has one.
    #[must_use]
    pub fn during(mut self, stage: Stage) -> Self {
        self.stage.get_or_insert(stage);
        self
    }

    /// Names the plugin at fault, unless one is already named.
    #[must_use]
    pub fn blaming(mut self, plugin: &str) -> Self {
        self.plugin.get_or_insert_with(|| plugin.to_owned());
        self
    }

    /// Says how to fix it.
    #[must_use]
    pub fn help(mut self, help: impl fmt::Display) -> Self {
        self.help = Some(help.to_string());
        self
    }
}

impl Location {
    /// A whole file.
    pub fn file(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), line: None, column: None }
    }

    /// One line of a file.
    pub fn line(file: impl Into<PathBuf>, line: u32) -> Self {
        Self { line: Some(line), ..Self::file(file) }
    }
}

impl std::error::Error for Problem {}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        self.line.iter().chain(&self.column).try_for_each(|number| write!(f, ":{number}"))
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
