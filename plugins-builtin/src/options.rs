//! What an embedder decides about loading a project.

use std::sync::Arc;

use plugfold_core::{Env, Loader};

use crate::{
    Dirs,
    auth::{Auth, AuthFile},
};

/// How to load a [`Project`](crate::Project).
#[derive(Clone)]
pub struct Options {
    /// Where to look.
    pub dirs: Dirs,
    /// The source of `{env:}` values and of the `OPENCODE_*` switches.
    pub env: Env,
    /// Skips declared and discovered plugins. Tool files still load.
    pub pure: bool,
    /// Reloads what a changed file affects.
    pub watch: bool,
    /// What runs plugins and tool files. Without one, no script runs.
    pub loader: Option<Arc<dyn Loader>>,
    /// How requests name the host to the providers that ask. Without it they carry no such headers.
    pub attribution: Option<Attribution>,
    /// How large a file may be.
    pub limits: FileLimits,
    /// The stored credentials. By default, OpenCode's `auth.json`.
    pub auth: Auth,
}

/// The host's name in the headers that some providers ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribution {
    /// Its home page.
    pub url: String,
    /// Its name as an identifier.
    pub id: String,
    /// Its name as a brand.
    pub name: String,
    /// Its version, for `User-Agent`.
    pub version: String,
}

/// The limits past which a file is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileLimits {
    /// Bytes in a config or markdown file.
    pub file: u64,
    /// Bytes in the models file.
    pub models: u64,
    /// Levels of lists and maps in a config or in front matter.
    pub nesting: usize,
}

impl Options {
    /// No scripts, no watching, no attribution and the default limits. `pure` follows `OPENCODE_PURE`.
    pub fn new(dirs: Dirs, env: Env) -> Self {
        let (limits, auth) = (FileLimits::default(), Auth::new(AuthFile::new(&dirs, &env)));
        let options = Self { dirs, env, pure: false, watch: false, loader: None, attribution: None, limits, auth };
        Self { pure: options.switch("OPENCODE_PURE"), ..options }
    }

    /// Whether a variable is `1` or `true`.
    pub(crate) fn switch(&self, name: &str) -> bool {
        self.env.get(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    /// A variable's value, unless it is empty.
    pub(crate) fn var(&self, name: &str) -> Option<String> {
        self.env.get(name).filter(|value| !value.is_empty())
    }

    /// The path that a variable names.
    pub(crate) fn path_var(&self, name: &str) -> Option<std::path::PathBuf> {
        self.var(name).map(|path| self.dirs.resolve(&self.dirs.directory, &path))
    }
}

impl Attribution {
    /// What OpenCode sends, for showing a project as OpenCode would see it.
    pub fn opencode() -> Self {
        Self {
            url: "https://opencode.ai/".into(),
            id: "opencode".into(),
            name: "OpenCode".into(),
            version: "1.19.5".into(),
        }
    }
}

impl Default for FileLimits {
    fn default() -> Self {
        Self { file: 16 << 20, models: 128 << 20, nesting: 128 }
    }
}
