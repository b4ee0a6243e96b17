//! Why a request to a runtime failed.

use std::path::PathBuf;

use plugfold_core::{BoxError, Problem};

/// Why a request to a [`Runtime`](crate::Runtime) failed. What goes wrong while loading is not an error but a
/// [`Problem`](crate::Problem), since the rest still loads.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The working directory cannot be entered.
    #[error("cannot open {}: {source}", path.display())]
    Open {
        /// The folder as it was given.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// Nothing has that name.
    #[error("there is no {kind} {name:?}{}", suggestion.as_ref().map(|it| format!("; did you mean {it:?}?")).unwrap_or_default())]
    Unknown {
        /// What was sought, such as `tool`.
        kind: String,
        /// The name that was given.
        name: String,
        /// A name that is close to it.
        suggestion: Option<String>,
    },
    /// The agent's rules switch the tool off.
    #[error("the tool {tool:?} is disabled for the agent {agent:?}")]
    Disabled {
        /// The tool's id.
        tool: String,
        /// The agent's id.
        agent: String,
    },
    /// A path for `explain` is malformed.
    #[error("cannot read the path {path:?}: {reason}")]
    Path {
        /// The path as it was given.
        path: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The tool failed. The text is its own message, intact. A script's error is a [`Problem`], which has its line.
    #[error("{}", message(.0))]
    Tool(BoxError),
    /// A hook failed. The text is its own message, intact.
    #[error(transparent)]
    Hook(#[from] plugfold_core::Error),
    /// Installing, editing the config or using credentials failed.
    #[error(transparent)]
    Problem(#[from] plugfold_core::Problem),
    /// The caller cancelled.
    #[error("the call was cancelled")]
    Cancelled,
    /// Rust code panicked while it served the request.
    #[error(transparent)]
    Panicked(#[from] tokio::task::JoinError),
}

fn message(error: &BoxError) -> String {
    error.downcast_ref::<Problem>().map_or_else(|| error.to_string(), |problem| problem.message.clone())
}

impl Error {
    /// The error as it is shown to users, with the plugin and line at fault where they are known.
    pub fn problem(&self) -> Problem {
        match self {
            Self::Hook(error) => error.problem(),
            Self::Problem(problem) => problem.clone(),
            Self::Tool(error) => error.downcast_ref().cloned().unwrap_or_else(|| Problem::error("tool-failed", error)),
            _ => Problem::error("", self),
        }
    }

    /// Logs a plugin's failure with its place, for a server whose client is told only the message.
    pub(crate) fn log(&self) {
        if matches!(self, Self::Hook(_) | Self::Tool(_) | Self::Panicked(_)) {
            let problem = self.problem();
            tracing::warn!(target: "plugfold::call", plugin = problem.plugin, "{problem}");
        }
    }

    /// [`Error::Unknown`], suggesting the closest of `known`.
    pub fn unknown(kind: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let scored =
            known.into_iter().map(|known| (strsim::normalized_damerau_levenshtein(name, known.as_ref()), known));
        let closest = scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0));
        Self::Unknown {
            kind: kind.into(),
            name: name.into(),
            suggestion: closest.map(|(_, name)| name.as_ref().into()),
        }
    }
}
