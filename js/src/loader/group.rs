//! Which local files share a sandbox.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use petgraph::unionfind::UnionFind;
use plugfold_core::{Context, Declaration, DeclarationKind, Problem};
use plugfold_sandbox::{Host, Sandbox, WeakSandbox};

/// Scripts that run in one sandbox. They own it, so it ends with the last of them.
pub(crate) struct Group {
    name: String,
    sandbox: Mutex<WeakSandbox>,
    strays: Arc<Mutex<Strays>>,
    /// Whether it holds no plugin, so that starting it afresh loses no plugin's state.
    pub only_tools: bool,
}

impl Group {
    pub(super) fn new<'a>(members: impl Iterator<Item = &'a Declaration> + Clone) -> Self {
        Self {
            name: members.clone().map(Declaration::name).collect::<Vec<_>>().join(", "),
            sandbox: Mutex::default(),
            strays: Arc::default(),
            only_tools: { members }.all(|member| member.kind == DeclarationKind::Tool),
        }
    }

    /// The members' sandbox, or a new one if that has ended.
    pub(super) fn sandbox(&self, host: &Host) -> Result<Sandbox, Problem> {
        let mut current = self.sandbox.lock();
        if let Some(sandbox) = current.upgrade().filter(|sandbox| !has_ended(sandbox)) {
            return Ok(sandbox);
        }
        let (sandbox, strays) = (host.sandbox(&self.name)?, self.strays.clone());
        sandbox.on_problem(move |problem| strays.lock().report(problem));
        *current = sandbox.downgrade();
        Ok(sandbox)
    }

    /// Has a member's scope answer for the sandbox's stray errors.
    pub(super) fn join(&self, ctx: &Context, file: &Path) {
        let mut strays = self.strays.lock();
        strays.members.retain(|(other, _)| other != file);
        strays.members.push((file.to_owned(), ctx.clone()));
        std::mem::take(&mut strays.early).into_iter().for_each(|problem| strays.report(problem));
    }

    /// The last member stays, to speak for plugins that it added and that outlive it.
    pub(super) fn leave(&self, file: &Path) {
        let members = &mut self.strays.lock().members;
        if members.len() > 1 {
            members.retain(|(other, _)| other != file);
        }
    }
}

/// Where errors go that no call is waiting for, such as an unhandled rejection.
#[derive(Default)]
struct Strays {
    members: Vec<(PathBuf, Context)>,
    /// Those that arose before any member was set up.
    early: Vec<Problem>,
}

impl Strays {
    fn report(&mut self, problem: Problem) {
        let source = problem.location.as_ref().map(|location| &location.file);
        match self.members.iter().find(|(file, _)| Some(file) == source).or(self.members.first()) {
            Some((_, ctx)) => ctx.report(Problem { plugin: Some(ctx.id().to_owned()), ..problem }),
            None => self.early.push(problem),
        }
    }
}

pub(crate) fn has_ended(sandbox: &Sandbox) -> bool {
    sandbox.fault().is_some() || futures_util::FutureExt::now_or_never(sandbox.faulted()).is_some()
}

/// Gives each list of modules a group number. Lists that share a module, directly or through other lists,
/// get the same one.
pub(super) fn by_shared_module<'a>(lists: impl ExactSizeIterator<Item = &'a [PathBuf]>) -> Vec<usize> {
    let mut groups = UnionFind::new(lists.len());
    let mut first_user = HashMap::new();
    for (index, files) in lists.enumerate() {
        for file in files.iter().filter(|file| holds_state(file)) {
            groups.union(index, *first_user.entry(file).or_insert(index));
        }
    }
    groups.into_labeling()
}

/// Text imports are strings, which are the same in any sandbox.
fn holds_state(file: &Path) -> bool {
    !file.extension().is_some_and(|extension| extension == "txt" || extension == "md")
}

#[test]
fn sharing_is_transitive() {
    let lists: Vec<Vec<PathBuf>> =
        [&["a", "x"][..], &["b", "p.txt"], &["c", "y"], &["d", "x", "y"], &["e", "p.txt"], &[]]
            .iter()
            .map(|list| list.iter().map(PathBuf::from).collect())
            .collect();
    let groups = by_shared_module(lists.iter().map(Vec::as_slice));
    let firsts: Vec<_> = groups.iter().map(|group| groups.iter().position(|other| other == group).unwrap()).collect();
    assert_eq!(firsts, [0, 1, 0, 0, 4, 5]);
}
