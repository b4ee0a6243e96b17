//! The project, as OpenCode describes it to plugins.

use std::{path::Path, process::Command, time::UNIX_EPOCH};

use plugfold_sandbox::blocking;
use serde_json::{Value, json};

use super::{JsLoader, Shared};

impl JsLoader {
    /// The `project` that plugins are given: `{id, worktree, vcs, time}`. The first call may run `git`.
    pub fn project(&self) -> Value {
        let mut project = self.0.project_without_id();
        project["id"] = self.0.project_id().into();
        project
    }
}

impl Shared {
    pub fn project_without_id(&self) -> Value {
        let worktree = self.options.worktree.as_deref();
        let created = worktree.unwrap_or(&self.options.directory).metadata().and_then(|folder| folder.created());
        let created = created.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let mut project = json!({
            "worktree": worktree.unwrap_or(Path::new("/")).to_string_lossy(),
            "time": {"created": created.as_millis() as u64},
        });
        if worktree.is_some() {
            project["vcs"] = "git".into();
        }
        project
    }

    /// As in OpenCode, since plugins name their own files by it: the first commit, or `global` if there is none.
    pub fn project_id(&self) -> &str {
        let find = || {
            let root = self.options.worktree.as_ref()?;
            let commits = std::fs::read_to_string(root.join(".git/opencode")).ok().or_else(|| {
                let mut git = Command::new("git");
                git.args(["rev-list", "--max-parents=0", "HEAD"]).current_dir(root);
                let output = blocking(|| git.env_clear().envs(self.options.env.vars().iter()).output()).ok()?;
                String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
            })?;
            commits.split_whitespace().min().map(str::to_owned)
        };
        self.project_id.get_or_init(|| find().unwrap_or_else(|| "global".to_owned()))
    }
}
