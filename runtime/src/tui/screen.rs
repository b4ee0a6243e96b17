//! What the embedder draws.

use futures_util::future::BoxFuture;
use plugfold_core::BoxError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The embedder's user interface. Its methods are called while a plugin is running, so they must not block.
pub trait Screen: Send + Sync + 'static {
    /// Shows a short message.
    fn toast(&self, toast: Toast);

    /// Shows a dialog and waits for the answer. The future is dropped if a plugin closes or replaces the dialog.
    /// An error is reported as a problem, and the plugin sees a dismissal.
    fn dialog(&self, dialog: Dialog) -> BoxFuture<'static, Result<Answer, BoxError>>;

    /// Says that a plugin has moved to another route. [`Tui::render_route`](super::Tui::render_route) has its text.
    fn navigate(&self, _place: &Place) {}

    /// Says that the text of a route or a slot may have changed.
    fn redraw(&self) {}

    /// Calls for the attention of a user who may be looking elsewhere, and says whether it did.
    fn notify(&self, _title: Option<&str>, _message: &str) -> bool {
        false
    }

    /// Answers a plugin's read of `api.state`, such as `session.messages` with a session's id, `lsp` or `vcs`.
    /// `None` means that there is no such thing.
    fn state(&self, _what: &str, _id: Option<&str>) -> Option<Value> {
        None
    }

    /// Whether themes are to use their colours for a light background.
    fn is_light(&self) -> bool {
        false
    }
}

/// A short message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Toast {
    /// `info`, `success`, `warning` or `error`.
    pub variant: Option<String>,
    /// Its heading.
    pub title: Option<String>,
    /// Its text.
    pub message: String,
    /// How many milliseconds to show it for.
    pub duration: Option<f64>,
}

/// A question. Texts that the plugin did not give are empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dialog {
    /// Its heading.
    pub title: String,
    /// What stands under that.
    pub message: String,
    /// How it is answered.
    #[serde(flatten)]
    pub kind: DialogKind,
}

/// How a [`Dialog`] is answered. Any of them can be [dismissed](Answer::Dismiss).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum DialogKind {
    /// With [`Answer::Confirm`].
    Alert,
    /// With [`Answer::Confirm`] or [`Answer::Cancel`].
    Confirm,
    /// With [`Answer::Text`].
    Prompt {
        /// An example of an answer.
        placeholder: String,
        /// The text to start from.
        value: String,
    },
    /// With [`Answer::Choice`].
    Select {
        /// What can be chosen. Disabled options are left out.
        options: Vec<Choice>,
        /// The index of the one to start on.
        current: Option<usize>,
    },
}

/// One option of a select dialog.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// Its name.
    pub title: String,
    /// More about it.
    pub description: String,
    /// The heading that it stands under.
    pub category: String,
    /// What stands at the end of its line.
    pub footer: String,
}

/// The user's answer to a [`Dialog`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", content = "value", rename_all = "lowercase")]
pub enum Answer {
    /// Closed without answering.
    Dismiss,
    /// Yes, or OK.
    Confirm,
    /// No.
    Cancel,
    /// What was typed.
    Text(String),
    /// The index of an option.
    Choice(usize),
}

/// A route with its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// `home`, `session`, or a name that a plugin has registered.
    pub name: String,
    /// Such as `{"sessionID": ..}`.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub params: Value,
}

impl Default for Place {
    fn default() -> Self {
        Self { name: "home".into(), params: Value::Null }
    }
}

impl DialogKind {
    pub(super) fn takes(&self, answer: &Answer) -> bool {
        match (self, answer) {
            (Self::Select { options, .. }, Answer::Choice(index)) => *index < options.len(),
            (_, Answer::Dismiss | Answer::Cancel)
            | (Self::Alert | Self::Confirm, Answer::Confirm)
            | (Self::Prompt { .. }, Answer::Text(_)) => true,
            _ => false,
        }
    }
}
