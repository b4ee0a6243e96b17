//! Clones of git references.

use std::{fs, io, path::Path};

use plugfold_core::{Env, Problem, domains::Repository};
use plugfold_io::{file::Lock, git};

/// Clones a git reference, or brings its clone up to date, and says whether the files changed.
/// Edits made in the clone are kept; if they are in the way, that is the error.
pub async fn fetch_repository(env: &Env, repository: &str, branch: Option<&str>) -> Result<bool, Problem> {
    let parsed = Repository::parse(repository, branch).map_err(|cause| Problem::error("invalid-reference", cause))?;
    synchronise(env, &parsed, branch).await.map_err(|error| {
        Problem::error("reference-fetch", format!("cannot fetch {}: {error}", parsed.folder))
            .help("check that `git clone` can reach it without asking for a password")
    })
}

async fn synchronise(env: &Env, repository: &Repository, branch: Option<&str>) -> io::Result<bool> {
    let path = repository.path(env);
    // Files that landed in another clone's `.git` would be hooks and settings of that clone.
    let mut outer = path.ancestors().take(repository.folder.split('/').count()).skip(1);
    if outer.any(|folder| folder.join(".git").exists())
        || repository.folder.to_lowercase().split('/').any(|part| part == ".git")
    {
        return Err(io::Error::other("its folder would lie inside another clone"));
    }
    let parent = path.parent().ok_or(io::ErrorKind::NotFound)?;
    let _lock = Lock::folder(parent).await?;
    if path.join(".git").exists() {
        let before = head(env, &path).await?;
        git::fetch(env, &path, &repository.remote, branch).await?;
        git::run(env, &path, &["reset", "--quiet", "--keep", "FETCH_HEAD"]).await?;
        return Ok(head(env, &path).await? != before);
    }

    // One fixed name is safe under the lock, and lets this clone clear what a killed one left. No repository has a space.
    let draft = parent.join(".plugfold draft");
    _ = fs::remove_dir_all(&draft);
    fs::create_dir(&draft)?;
    let branch = branch.map(|branch| format!("--branch={branch}"));
    let args =
        ["clone", "--quiet", "--depth=1"].into_iter().chain(branch.as_deref()).chain(["--", &repository.remote, "."]);
    let cloned = git::run(env, &draft, &args.collect::<Vec<_>>()).await.and_then(|_| fs::rename(&draft, &path));
    cloned.map(|()| true).inspect_err(|_| _ = fs::remove_dir_all(&draft))
}

async fn head(env: &Env, clone: &Path) -> io::Result<Vec<u8>> {
    git::run(env, clone, &["rev-parse", "HEAD"]).await
}
