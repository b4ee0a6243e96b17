//! References and skill sources, which both name a folder or an address.

use std::path::Path;

use plugfold_core::{
    Problem,
    domains::{Reference, SkillSource, Target, Text},
};

use crate::{Dirs, files::Node};

/// Local paths start at `base`, the folder of the config file.
pub(super) fn reference(
    node: &Node,
    base: &Path,
    dirs: &Dirs,
    warnings: &mut Vec<Problem>,
) -> Result<Reference, Problem> {
    if node.key().contains(|c: char| "/,`".contains(c) || c.is_whitespace()) {
        return Err(node.invalid("a reference's name cannot hold a slash, comma, backtick or space"));
    }
    let local = |path: &str| Target::Local { path: dirs.resolve(base, path).to_string_lossy().into() };
    if let Some(text) = node.value.as_str() {
        let git = || Target::Git { repository: text.into(), branch: None };
        return Ok(if text.starts_with(['.', '/', '~']) { local(text) } else { git() }.into());
    }
    warnings.extend(node.unknown_keys(&["path", "repository", "branch", "description", "hidden"]));
    let target = match (node.field("repository")?, node.field("path")?) {
        (Some(repository), _) => Target::Git { repository, branch: node.field("branch")? },
        (None, Some(path)) => local(path),
        (None, None) => return Err(node.expected("text, or a map with `path` or `repository`")),
    };
    Ok(Reference { target, description: node.field("description")?, hidden: node.field("hidden")? })
}

/// Unlike every other path in a config, a skill path starts at the working directory.
pub(super) fn skill_source(node: &Node, dirs: &Dirs) -> Result<SkillSource, Problem> {
    let text: &str = node.parse()?;
    Ok(if is_url(text) {
        SkillSource::Url { url: text.into() }
    } else {
        SkillSource::Directory { path: Text::from(dirs.resolve(&dirs.directory, text).to_string_lossy()) }
    })
}

pub(super) fn is_url(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}
