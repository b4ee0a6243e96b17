//! The user's own `git`, with their credentials and settings.

use std::{io, path::Path, process::Stdio, time::Duration};

use plugfold_core::Env;
use tokio::process::Command;

const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Set inside a git hook, where they would turn these commands on the user's own repository.
const REPOSITORY_VARS: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE"];

/// Fetches one commit of `url` into the repository in `folder` as `FETCH_HEAD`, and creates the
/// repository if need be. `revision` is a branch, a tag or a full commit id; none means the default branch.
pub async fn fetch(env: &Env, folder: &Path, url: &str, revision: Option<&str>) -> io::Result<()> {
    run(env, folder, &["init", "--quiet"]).await?;
    // After `--`, git takes nothing for an option.
    run(env, folder, &["fetch", "--quiet", "--depth=1", "--", url, revision.unwrap_or("HEAD")]).await.map(drop)
}

/// Runs git in `folder` and returns what it printed. It never prompts.
pub async fn run(env: &Env, folder: &Path, args: &[&str]) -> io::Result<Vec<u8>> {
    let mut git = Command::new("git");
    git.args(["-c", "protocol.ext.allow=never"]).args(args).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    git.env_clear().envs(env.vars().iter().filter(|(name, _)| !REPOSITORY_VARS.contains(&name.as_str())));
    let output = tokio::time::timeout(TIME_LIMIT, git.env("GIT_TERMINAL_PROMPT", "0").output()).await?;
    let output = output.map_err(|error| io::Error::new(error.kind(), format!("cannot run git: {error}")))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!("git failed: {}", said.lines().next().unwrap_or("it gave no reason"))))
}
