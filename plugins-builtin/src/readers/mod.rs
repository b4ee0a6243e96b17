//! The plugins that apply the config to the domains. Each is a pure transform of what the config says, and the
//! same transforms apply what a `config` hook changed.

pub(crate) mod agents;
pub(crate) mod commands;
pub(crate) mod edits;
pub(crate) mod merged;
pub(crate) mod providers;
pub(crate) mod references;
pub(crate) mod skills;

use std::{collections::HashMap, sync::Arc};

use plugfold_core::{Domain, Draft, Origin, Problem};

use crate::config::{Change, Document, Folder, Found, Item, Layout, shadowed};

/// The entries of one kind from JSON and markdown, in order.
#[derive(PartialEq)]
struct Entries<P> {
    changes: Vec<Change<P>>,
    problems: Vec<Problem>,
}

impl<P> Entries<P> {
    /// `label` gives the name and place of an entry from markdown.
    fn gather(
        kind: &str,
        layout: &Layout,
        in_document: fn(&Document) -> &[Arc<P>],
        mut in_folder: impl FnMut(&Folder) -> Found<P>,
        label: fn(&P) -> (&str, &Option<Origin>),
    ) -> Self {
        let (mut changes, mut problems, mut files) = (Vec::new(), Vec::new(), HashMap::new());
        for item in &layout.items {
            match item {
                Item::Document { document, .. } => changes.extend(in_document(document).iter().map(Change::new)),
                Item::Folder(folder) => {
                    let found = in_folder(folder);
                    problems.extend(found.problems);
                    for patch in &found.entries {
                        let (name, origin) = label(patch);
                        let earlier = files.insert(name.to_owned(), origin.clone());
                        problems.extend(earlier.and_then(|earlier| shadowed(kind, name, &earlier, origin)));
                        changes.push(Change::new(patch));
                    }
                }
            }
        }
        Self { changes, problems }
    }
}

fn cite<D: Domain>(draft: &mut Draft<D>, origin: &Option<Origin>) {
    origin.iter().for_each(|origin| draft.cite(origin));
}

pub(crate) fn report<D: Domain>(problems: &[Problem], draft: &mut Draft<D>) {
    problems.iter().for_each(|problem| draft.report(problem.clone()));
}
