//! The places where skills are sought.

use std::path::Path;

use plugfold_core::{
    Context, Draft, Location, Origin, Problem,
    domains::{SkillSource, Skills},
};

use crate::{
    Project,
    config::{Cited, Document, project_folders},
};

#[derive(Default, PartialEq)]
pub(super) struct Input {
    removed: Vec<SkillSource>,
    added: Vec<Cited<SkillSource>>,
}

pub(crate) fn setup(project: &Project, ctx: &Context) {
    project.feed(ctx, Skills, read, apply);
}

fn read(project: &Project) -> Input {
    let (layout, options) = (project.layout(), project.disk().options);
    let is_off = |name: &str| {
        let claude = ["OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_CLAUDE_CODE_SKILLS"];
        options.switch("OPENCODE_DISABLE_EXTERNAL_SKILLS")
            || name == ".claude" && claude.iter().any(|it| options.switch(it))
    };
    let roots: Vec<&Path> = [options.dirs.home.as_path()].into_iter().chain(project_folders(options)).collect();
    let others = [".claude", ".agents"].into_iter().filter(|name| !is_off(name));
    let others = others.flat_map(|name| roots.iter().map(move |root| root.join(name).join("skills")));
    let own = layout.folders().flat_map(|folder| ["skill", "skills"].map(|name| folder.path.join(name)));
    let folders = others.chain(own).map(|path| Cited {
        value: SkillSource::Directory { path: path.to_string_lossy().into() },
        origin: Origin::new(Location::file(path)),
    });
    let listed = layout.documents().flat_map(|document| document.skills.clone());
    Input { removed: Vec::new(), added: folders.chain(listed).collect() }
}

pub(super) fn between(before: &Document, after: &Document) -> Option<Input> {
    let only_in =
        |a: &Document, b: &Document| a.skills.iter().filter(|it| !b.skills.contains(it)).cloned().collect::<Vec<_>>();
    let removed = only_in(before, after).into_iter().map(|source| source.value).collect();
    Some(Input { removed, added: only_in(after, before) }).filter(|input| *input != Input::default())
}

pub(super) fn apply(input: &Input, skills: &mut Draft<Skills>) {
    if !input.removed.is_empty() {
        skills.configure(|sources| sources.edit(|sources| sources.retain(|source| !input.removed.contains(source))));
    }
    for Cited { value, origin } in &input.added {
        skills.cite(origin);
        skills.source(value.clone());
    }
}

/// Warns of each folder that the config lists and that is not there.
pub(crate) fn missing_folders(project: &Project) -> Vec<Problem> {
    let missing = |Cited { value, origin }: &Cited<SkillSource>| {
        let SkillSource::Directory { path } = value else { return None };
        (!Path::new(&**path).is_dir()).then(|| {
            Problem::warning("file-missing", format!("the skill folder {path} does not exist"))
                .at(origin.locate(&[] as &[&str]))
                .help("a skill path starts at the working directory, not at the config file")
        })
    };
    project.layout().documents().flat_map(|document| &document.skills).filter_map(missing).collect()
}
