//! The folders that OpenCode and plugfold use.

use std::path::{Component, Path, PathBuf};

use plugfold_core::Env;

/// Where a project and the user's files are. Every path is absolute, and none has to exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dirs {
    /// The working directory.
    pub directory: PathBuf,
    /// The git work tree that holds the working directory.
    pub worktree: Option<PathBuf>,
    /// The user's home.
    pub home: PathBuf,
    /// OpenCode's global config folder, `$XDG_CONFIG_HOME/opencode`.
    pub config: PathBuf,
    /// OpenCode's data folder, which holds `auth.json`, `repos` and `tool-output`.
    pub data: PathBuf,
    /// OpenCode's state folder.
    pub state: PathBuf,
    /// OpenCode's cache, which plugfold only reads.
    pub cache: PathBuf,
    /// OpenCode's temporary folder.
    pub tmp: PathBuf,
    /// plugfold's cache, `$XDG_CACHE_HOME/plugfold`: the only place that loading writes to.
    pub own_cache: PathBuf,
    /// plugfold's state folder, `$XDG_STATE_HOME/plugfold`.
    pub own_state: PathBuf,
}

impl Dirs {
    /// The folders for working in `directory`, by `HOME`, `TMPDIR` and the XDG variables of `env`.
    ///
    /// # Errors
    /// If `directory` is not a folder that can be entered.
    pub fn new(directory: impl AsRef<Path>, env: &Env) -> std::io::Result<Self> {
        let directory = directory.as_ref().canonicalize()?;
        if !directory.is_dir() {
            return Err(std::io::ErrorKind::NotADirectory.into());
        }
        let absolute = |name| env.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = absolute("HOME").or_else(std::env::home_dir).unwrap_or_else(|| PathBuf::from("/"));
        let xdg = |name, fallback| absolute(name).unwrap_or_else(|| home.join(fallback));
        let (cache, state) = (xdg("XDG_CACHE_HOME", ".cache"), xdg("XDG_STATE_HOME", ".local/state"));
        Ok(Self {
            worktree: directory.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned),
            directory,
            config: xdg("XDG_CONFIG_HOME", ".config").join("opencode"),
            data: xdg("XDG_DATA_HOME", ".local/share").join("opencode"),
            state: state.join("opencode"),
            cache: cache.join("opencode"),
            tmp: absolute("TMPDIR").unwrap_or_else(|| PathBuf::from("/tmp")).join("opencode"),
            own_cache: cache.join("plugfold"),
            own_state: state.join("plugfold"),
            home,
        })
    }

    /// The project root: the work tree, or outside git the working directory.
    pub fn root(&self) -> &Path {
        self.worktree.as_deref().unwrap_or(&self.directory)
    }

    /// The folders searched for project config, outermost first. Outside git they start at the top.
    pub fn lineage(&self) -> Vec<&Path> {
        let inside = |folder: &&Path| self.worktree.as_ref().is_none_or(|root| folder.starts_with(root));
        let mut folders: Vec<_> = self.directory.ancestors().take_while(inside).collect();
        folders.reverse();
        folders
    }

    /// What a path in a config means: `~` is the home, and anything relative starts at `base`.
    pub fn resolve(&self, base: &Path, path: &str) -> PathBuf {
        let path = Path::new(path);
        tidy(&path.strip_prefix("~").map_or_else(|_| base.join(path), |rest| self.home.join(rest)))
    }
}

/// Removes `.` and `..` without looking at the disk.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            tidied.pop();
        } else {
            tidied.push(part);
        }
    }
    tidied
}
