//! Slash commands.

use serde::{Deserialize, Serialize};

use super::{ModelRef, Text, restore};
use crate::{Domain, Draft, Snapshot};

/// The domain of commands, keyed by name.
#[derive(Clone, Copy, Debug, Default)]
pub struct Commands;

/// A prompt that the user can send by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Command {
    /// Its key.
    pub name: Text,
    /// The prompt, with its placeholders.
    pub template: Text,
    /// What it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Text>,
    /// The agent that runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Text>,
    /// The model that runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelRef>,
    /// Whether it runs in a child session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subtask: Option<bool>,
}

impl Domain for Commands {
    const NAME: &'static str = "command";
    type Entry = Command;
    type Settings = ();

    fn fresh(key: &str, _: &mut Draft<Self>) -> Command {
        Command { name: key.into(), ..Command::default() }
    }

    fn normalise(key: &str, command: &mut Command) {
        restore(&mut command.name, key);
    }
}

impl Snapshot {
    /// All commands.
    pub fn commands(&self) -> Vec<Command> {
        self.table(Commands).values().cloned().collect()
    }
}
