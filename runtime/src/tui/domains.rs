//! What TUI plugins register.

use std::{future::ready, path::PathBuf};

use plugfold_core::{
    Domain, Draft,
    domains::{Callback, Json, List},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The domain of commands, keyed by name. Its settings are the key bindings, of which the last has precedence.
#[derive(Clone, Copy, Debug, Default)]
pub struct Commands;

/// The domain of routes, keyed by name.
#[derive(Clone, Copy, Debug, Default)]
pub struct Routes;

/// The domain of slots, keyed by name. An entry lists what fills the slot, in the order to show it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slots;

/// The domain of themes, keyed by name.
#[derive(Clone, Copy, Debug, Default)]
pub struct Themes;

/// Something that the user can run from a palette, by a slash name or by a key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Command {
    /// Its key.
    pub name: String,
    /// The plugin that registered it.
    pub plugin: String,
    /// Its name for people.
    pub title: Option<String>,
    /// What it does.
    pub description: Option<String>,
    /// The heading that it stands under.
    pub category: Option<String>,
    /// `palette` if it belongs in the command palette.
    pub namespace: Option<String>,
    /// What to type after a slash to run it.
    pub slash: Option<String>,
    /// Other slash names.
    pub aliases: Vec<String>,
    /// Whether lists leave it out.
    pub hidden: bool,
    /// Of two commands with one name, the higher wins, and else the later.
    pub priority: f64,
    /// Runs it with a payload. It may decline, and then gives `disabled`, `inactive` or `rejected`.
    #[serde(skip)]
    pub run: Option<Callback<Value, Option<String>>>,
}

/// A key that runs a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// As the plugin spelt it, such as `ctrl+k` or `<leader>t`.
    pub key: String,
    /// The command's name.
    pub command: String,
    /// The only [mode](super::Tui::mode) in which it applies.
    pub mode: Option<String>,
}

/// A route, or one part of a slot.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct View {
    /// A route's name; for a slot `<plugin>`, `<plugin>:1` and so on.
    pub id: String,
    /// The plugin that registered it.
    pub plugin: String,
    /// Within a slot, the lowest comes first.
    pub order: f64,
    /// Gives its text for some parameters, or fails if it is more than text.
    #[serde(skip)]
    pub render: Callback<Value, String>,
}

/// A theme that a plugin has installed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Theme {
    /// Its key: the name of its file, without `.json`.
    pub name: String,
    /// The plugin that installed it.
    pub plugin: String,
    /// Its copy in the state folder.
    pub file: PathBuf,
    /// What that file holds.
    #[serde(skip)]
    pub content: Json,
}

impl Domain for Commands {
    const NAME: &'static str = "command";
    type Entry = Command;
    type Settings = List<Binding>;

    fn fresh(key: &str, _: &mut Draft<Self>) -> Command {
        Command { name: key.into(), ..Command::default() }
    }
}

impl Domain for Routes {
    const NAME: &'static str = "route";
    type Entry = View;
    type Settings = ();

    fn fresh(key: &str, _: &mut Draft<Self>) -> View {
        let render = Callback::new(|_| ready(Ok(String::new())));
        View { id: key.into(), plugin: String::new(), order: 0.0, render }
    }
}

impl Domain for Slots {
    const NAME: &'static str = "slot";
    type Entry = Vec<View>;
    type Settings = ();

    fn fresh(_: &str, _: &mut Draft<Self>) -> Vec<View> {
        Vec::new()
    }

    fn normalise(_: &str, views: &mut Vec<View>) {
        views.sort_by(|a, b| a.order.total_cmp(&b.order));
    }
}

impl Domain for Themes {
    const NAME: &'static str = "theme";
    type Entry = Theme;
    type Settings = ();

    fn fresh(key: &str, _: &mut Draft<Self>) -> Theme {
        Theme { name: key.into(), ..Theme::default() }
    }
}
