//! References.

use std::path::PathBuf;

use indexmap::IndexMap;
use plugfold_core::{
    Context, Draft, Problem,
    domains::{Reference, References, Repository, Target, Text},
};

use super::report;
use crate::{
    Project,
    config::{Cited, Document},
};

#[derive(Default, PartialEq)]
pub(super) struct Input {
    removed: Vec<Text>,
    added: Vec<Cited<(Text, Reference)>>,
    problems: Vec<Problem>,
}

pub(crate) fn setup(project: &Project, ctx: &Context) {
    let again = project.clone();
    project.feed(ctx, References, read, apply).on_reload(move || read(&again));
}

fn read(project: &Project) -> Input {
    let added: Vec<_> = project.layout().documents().flat_map(|document| document.references.clone()).collect();
    let last: IndexMap<_, _> = added.iter().map(|reference| (&reference.value.0, reference)).collect();
    let not_fetched = |Cited { value: (name, reference), origin }: &Cited<(Text, Reference)>| {
        let path = clone_path(reference, project).filter(|path| !path.exists())?;
        let message = format!("the reference `{name}` has not been cloned to {}", path.display());
        Some(Problem::warning("not-fetched", message).at(origin.locate(&[] as &[&str])).help("run `plugfold install`"))
    };
    let problems = last.into_values().filter_map(not_fetched).collect();
    Input { removed: Vec::new(), added, problems }
}

fn clone_path(reference: &Reference, project: &Project) -> Option<PathBuf> {
    let Target::Git { repository, branch } = &reference.target else { return None };
    Some(Repository::parse(repository, branch.as_deref()).ok()?.path(&project.options().env))
}

pub(super) fn between(before: &Document, after: &Document) -> Option<Input> {
    let names = before.references.iter().map(|old| old.value.0.clone());
    let removed = names.filter(|name| after.references.iter().all(|new| new.value.0 != *name)).collect();
    let added = after.references.iter().filter(|new| !before.references.contains(new)).cloned().collect();
    Some(Input { removed, added, problems: Vec::new() }).filter(|input| *input != Input::default())
}

pub(super) fn apply(input: &Input, references: &mut Draft<References>) {
    report(&input.problems, references);
    input.removed.iter().for_each(|name| references.remove(name));
    for Cited { value: (name, reference), origin } in &input.added {
        references.cite(origin);
        references.add(name, reference.clone());
    }
}
