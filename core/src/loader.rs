//! The seam between the code that reads config and the code that runs scripts.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::{Context, Location, Plugin, Problem, Snapshot};

/// Turns declarations into plugins. It needs no memory between calls: on a reload the caller passes only
/// the declarations to replace, and never splits two whose [files](Loader::files) overlap.
pub trait Loader: Send + Sync + 'static {
    /// Imports every declaration, concurrently, and answers for each in the order given. No plugin is set up
    /// yet: the caller adds them one at a time, and may drop some unused.
    fn load<'a>(&'a self, declarations: &'a [Declaration], config: Arc<dyn ConfigAccess>)
    -> BoxFuture<'a, Vec<Loaded>>;

    /// The local modules that a declaration would import, its entry included, found without running it.
    /// Declarations that share one share its state, so they are always replaced together.
    fn files(&self, declaration: &Declaration) -> Vec<PathBuf>;
}

/// One plugin or tool file that the config asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    /// The text in the config, or the path of a discovered file.
    pub spec: String,
    /// What the spec means.
    pub target: Target,
    /// The options given with it.
    pub options: Option<Value>,
    /// The config entry, or the discovered file itself.
    pub location: Location,
    /// The shape to expect.
    pub kind: DeclarationKind,
    /// The config folder whose `package.json` lists its dependencies, if it was declared or found in one.
    pub folder: Option<PathBuf>,
}

/// Where a declaration's code is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// An absolute path to a file or folder. It may lack its extension, or not exist.
    Path(PathBuf),
    /// The name of an npm package. The range is in [`Declaration::spec`].
    Package(String),
}

/// The shape that a declaration should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeclarationKind {
    /// A V1 or V2 plugin.
    Plugin,
    /// A file in `tool/` or `tools/`.
    Tool,
    /// A plugin from `tui.json`.
    Tui,
}

/// What became of one [`Declaration`].
pub struct Loaded {
    /// The plugin, with its source set, or why there is none. If the module declares no id, it has
    /// [`Declaration::name`].
    pub plugin: Result<Plugin, Problem>,
    /// The local files whose change calls for a reload, also after a failure. An import that was not found is
    /// listed by the path where it was sought.
    pub files: Vec<PathBuf>,
}

/// The merged V1 config, as scripts see it.
pub trait ConfigAccess: Send + Sync {
    /// The config files plus the edits of the plugins before this one: what its `config` hook gets, and what
    /// `client.config.get()` answers during its setup. A plugin that asks is replaced when the answer changes.
    fn so_far(&self, ctx: &Context) -> Value;

    /// Applies what a `config` hook changed to the config and to every domain, at this plugin's place.
    /// Call it during setup, also if the hook threw. `origin` is what `explain` shows.
    fn edit(&self, ctx: &Context, before: &Value, after: &Value, origin: Location);

    /// The config with every plugin's edits: what `client.config.get()` answers after setup.
    fn published(&self, snapshot: &Snapshot) -> Value;
}

impl Declaration {
    /// The id of a plugin that declares none: its package name or its path.
    pub fn name(&self) -> String {
        match &self.target {
            Target::Path(path) => path.to_string_lossy().into_owned(),
            Target::Package(name) => name.clone(),
        }
    }

    /// The path, if it is local.
    pub fn path(&self) -> Option<&Path> {
        match &self.target {
            Target::Path(path) => Some(path),
            Target::Package(_) => None,
        }
    }
}
