//! The list of built-in plugins, and those among them that do not read the config.

mod entries;
mod library;
mod models;
mod normalisers;

use plugfold_core::{Context, Plugin, Source, plugin};

use crate::{Project, auth, external, readers, watch};

/// Every built-in plugin for a project, in boot order. Load them with
/// [`PluginV2::load`](plugfold_core::PluginV2::load).
///
/// ```
/// # use plugfold_builtin::{Dirs, Options, Project, defaults};
/// # use plugfold_core::{Env, PluginV2};
/// # #[tokio::main] async fn main() -> std::io::Result<()> {
/// let env = Env::inherit();
/// let project = Project::new(Options::new(Dirs::new(".", &env)?, env));
/// let engine = PluginV2::new();
/// engine.load(defaults(&project).without("variant")).await;
/// # Ok(()) }
/// ```
pub fn defaults(project: &Project) -> Defaults {
    let plain = |(id, setup): (&str, Setup)| builtin(id, project, setup);
    let first: [(_, Setup); _] = [
        ("config", readers::merged::setup),
        ("core/config-reference", readers::references::setup),
        ("agent", entries::agents),
        ("command", entries::commands),
        ("skill", entries::skill),
        ("models-dev", models::setup),
        ("config-agent", readers::agents::setup),
        ("config-command", readers::commands::setup),
        ("config-skill", readers::skills::setup),
        ("skill-library", library::setup),
    ];
    let mut plugins: Vec<_> = first.map(plain).into();
    plugins.extend(normalisers::plugins(project));
    plugins.push(builtin("credentials", project, auth::feed::setup));
    plugins.extend(auth::providers::plugins(project));
    plugins.push(builtin("config-provider", project, readers::providers::setup));
    plugins.push(builtin("variant", project, normalisers::variant));
    plugins.push(external::plugin(project).source(source()));
    plugins.extend(project.options().watch.then(|| builtin("config-watch", project, watch::setup)));
    Defaults(plugins)
}

type Setup = fn(&Project, &Context);

/// An ordered list of plugins that can be edited by id.
#[derive(Clone, Debug)]
pub struct Defaults(Vec<Plugin>);

impl Defaults {
    /// Leaves one out.
    #[must_use]
    pub fn without(mut self, id: &str) -> Self {
        self.0.retain(|plugin| plugin.id() != id);
        self
    }

    /// Puts a plugin in the place of the one with its id, or else last.
    #[must_use]
    pub fn swap(mut self, plugin: Plugin) -> Self {
        match self.0.iter_mut().find(|listed| listed.id() == plugin.id()) {
            Some(listed) => *listed = plugin,
            None => self.0.push(plugin),
        }
        self
    }

    /// Adds a plugin before the one with `id`, or else last. Before `config-plugin`, users' plugins can edit
    /// what it adds.
    #[must_use]
    pub fn before(mut self, id: &str, plugin: Plugin) -> Self {
        self.0.insert(self.0.iter().position(|listed| listed.id() == id).unwrap_or(self.0.len()), plugin);
        self
    }

    /// The ids, in order.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Plugin::id)
    }
}

impl IntoIterator for Defaults {
    type Item = Plugin;
    type IntoIter = std::vec::IntoIter<Plugin>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// A built-in whose setup only registers.
pub(crate) fn builtin(
    id: &str,
    project: &Project,
    setup: impl Fn(&Project, &Context) + Send + Sync + 'static,
) -> Plugin {
    let project = project.clone();
    let setup = move |ctx| {
        setup(&project, &ctx);
        std::future::ready(Ok(()))
    };
    plugin(id, setup).source(source())
}

fn source() -> Source {
    Source { kind: "builtin", ..Source::default() }
}
