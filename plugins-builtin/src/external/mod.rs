//! The plugin that loads the user's plugins and tool files, and keeps them in line with the files.

mod access;
mod slot;

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
    time::SystemTime,
};

use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use parking_lot::Mutex;
use plugfold_core::{
    Context, Declaration, DeclarationKind, Derived, Key, Loader, Plugin, Problem, Source, Stage, State, Target,
    domains::Config,
};

use self::{access::Access, slot::Slot};
use crate::{
    Project,
    config::{Identity, entry_file},
    files::Trail,
    project::Follower,
    readers::report,
};

/// A replaced `config` hook can change what later ones are given, so those are replaced in a further pass.
const MAX_PASSES: usize = 3;

pub(crate) fn plugin(project: &Project) -> Plugin {
    let project = project.clone();
    let setup = move |ctx: Context| {
        let project = project.clone();
        async move {
            let Some(loader) = project.options().loader.clone() else {
                project.feed(&ctx, Config, missing_files, |problems, config| report(problems, config));
                return Ok(());
            };
            let problems = ctx.derive(Config, Vec::new(), |problems, config| report(problems, config));
            let (access, (slots, trail)) = (Arc::new(Access::new(&project)), Default::default());
            let external = Arc::new(External {
                project: project.clone(),
                ctx: ctx.clone(),
                loader,
                access,
                problems,
                slots,
                trail,
            });
            project.follow(&ctx, external.clone());
            external.refresh(&ctx).await;
            Ok(())
        }
    };
    plugfold_core::plugin("config-plugin", setup).without_deadline()
}

/// All that can be said of plugins without running them.
fn missing_files(project: &Project) -> Vec<Problem> {
    let missing = |declaration: Declaration| {
        let path = declaration.path().filter(|path| entry_file(path).is_none())?;
        let problem = Problem::error("plugin-missing", format!("there is no plugin at {}", path.display()));
        Some(problem.at(declaration.location).during(Stage::Install).help("the path starts at the folder of this file"))
    };
    project.declarations().into_iter().filter_map(missing).collect()
}

struct External {
    project: Project,
    ctx: Context,
    loader: Arc<dyn Loader>,
    access: Arc<Access>,
    problems: Derived<Vec<Problem>>,
    /// In load order.
    slots: tokio::sync::Mutex<Slots>,
    trail: Mutex<Arc<Trail>>,
}

type Slots = IndexMap<Identity, Slot>;

impl Follower for External {
    fn trail(&self) -> Arc<Trail> {
        self.trail.lock().clone()
    }

    fn refresh<'a>(&'a self, batch: &'a Context) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let (ctx, mut slots) = (self.ctx.join(batch), self.slots.lock().await);
            let (mut owners, is_first) = (owners(&slots), slots.is_empty());
            let mut gone = self.update_list(&mut slots);
            self.access.rebase(slots.values());
            let mut released: Vec<_> = gone.iter().flat_map(Slot::modules).cloned().collect();
            for slot in &mut gone {
                slot.remove_children(&ctx).await;
            }
            for pass in 0..MAX_PASSES {
                self.access.mark_outdated(slots.values_mut());
                if !slots.values().any(|slot| slot.is_stale) && (gone.is_empty() || pass > 0) {
                    break;
                }
                if !is_first {
                    self.spread_staleness(&mut slots, std::mem::take(&mut released));
                }
                let plugins = self.import(&mut slots).await;
                self.install(&ctx, &mut slots, plugins, &mut owners).await;
            }
            let paths = slots.values().flat_map(Slot::watched).cloned().collect();
            *self.trail.lock() = Arc::new(Trail { paths, ..Trail::default() });
            drop(self.problems.set_in(&ctx, problems(&slots)));
        })
    }
}

impl External {
    /// Makes `slots` what the config now asks for, and returns those that it no longer does.
    fn update_list(&self, slots: &mut Slots) -> Vec<Slot> {
        let mut old = std::mem::take(slots);
        for declared in self.project.declared() {
            let identity = declared.identity.clone();
            let slot = match old.swap_remove(&identity) {
                Some(slot) => slot.redeclared(declared),
                None => Slot::new(declared),
            };
            slots.insert(identity, slot);
        }
        old.into_values().collect()
    }

    /// Marks all that shares a local module with something stale or gone, and each loser of a duplicate id, which
    /// may now win.
    fn spread_staleness(&self, slots: &mut Slots, mut modules: Vec<PathBuf>) {
        let winners = owners(slots);
        for (identity, slot) in slots.iter_mut() {
            slot.is_stale |= slot.id.as_ref().is_some_and(|id| winners[id] != *identity);
        }
        let mut spread = HashSet::new();
        loop {
            for (identity, slot) in slots.iter_mut().filter(|(_, slot)| slot.is_stale) {
                if spread.insert(identity.clone()) {
                    slot.expect(self.loader.files(&slot.declared.declaration));
                    modules.extend(slot.modules().cloned());
                }
            }
            let shared: HashSet<_> = modules.drain(..).collect();
            if shared.is_empty() {
                return;
            }
            slots
                .values_mut()
                .for_each(|slot| slot.is_stale = slot.is_stale || slot.modules().any(|it| shared.contains(it)));
        }
    }

    /// Imports the stale slots, and gives what to add for each by its index. A failed import leaves a working
    /// version in place.
    async fn import(&self, slots: &mut Slots) -> Vec<(usize, Plugin)> {
        let stale: Vec<_> = (0..slots.len()).filter(|index| slots[*index].is_stale).collect();
        let declarations: Vec<_> = stale.iter().map(|index| slots[*index].declared.declaration.clone()).collect();
        if declarations.is_empty() {
            return Vec::new();
        }
        let (statuses, owners, started) = (self.ctx.engine().statuses(), owners(slots), SystemTime::now());
        let status = |id: &str| statuses.iter().find(|status| &*status.id == id);
        let mut plugins = Vec::new();
        for (index, loaded) in stale.into_iter().zip(self.loader.load(&declarations, self.access.clone()).await) {
            let slot = &mut slots[index];
            slot.imported(loaded.files, started, self.project.options().watch);
            let declaration = &slot.declared.declaration;
            let is_running = |id: &&Key| {
                owners[*id] == slot.declared.identity && status(id).is_some_and(|it| it.state == State::Active)
            };
            (slot.has_failed, slot.problem) = (loaded.plugin.is_err(), None);
            let plugin = match (loaded.plugin, slot.id.as_ref().filter(is_running)) {
                (Ok(plugin), _) => plugin,
                (Err(problem), None) => failing(declaration, problem),
                (Err(problem), Some(id)) => {
                    let message = format!("{} (the last working version stays active)", problem.message);
                    slot.problem = Some(Problem { message, ..problem }.at(declaration.location.clone()).blaming(id));
                    continue;
                }
            };
            if status(plugin.id()).is_some_and(|status| status.source.kind == "builtin") {
                let message = format!("its id `{}` is that of a built-in plugin, which it replaces", plugin.id());
                let problem = Problem::warning("plugin-replaces-builtin", message).at(declaration.location.clone());
                slot.problem = Some(problem.help("give it an id of its own"));
            }
            slot.id = Some(plugin.id().into());
            plugins.push((index, plugin));
        }
        plugins
    }

    /// Removes the ids that have lost their owner, then sets the plugins up one at a time.
    async fn install(&self, ctx: &Context, slots: &mut Slots, plugins: Vec<(usize, Plugin)>, old: &mut Owners) {
        let new = owners(slots);
        // The engine reports each failure and keeps it in the plugin's status.
        for (id, owner) in old.iter().filter(|(id, owner)| new.get(*id) != Some(owner)) {
            if let Some(slot) = slots.get_mut(owner) {
                slot.remove_children(ctx).await;
            }
            drop(ctx.remove(id).await);
        }
        self.access.rebase(slots.values());
        for (index, plugin) in plugins {
            let slot = &mut slots[index];
            if new[plugin.id()] == slot.declared.identity {
                slot.remove_children(ctx).await;
                // Another plugin may not yet have moved away from this place.
                let (place, id) = (&slot.declared.place, Key::from(plugin.id()));
                let others = ctx.placed_at(place);
                drop(ctx.add_at(place.clone(), plugin).await);
                slot.children = ctx.placed_at(place);
                slot.children.retain(|child| *child != id && !others.contains(child));
            }
        }
        *old = new;
    }
}

type Owners = IndexMap<Key, Identity>;

/// Of two slots with one id, the later has it.
fn owners(slots: &Slots) -> Owners {
    slots.iter().filter_map(|(identity, slot)| Some((slot.id.clone()?, identity.clone()))).collect()
}

fn problems(slots: &Slots) -> Vec<Problem> {
    let winners: HashMap<_, _> = slots.values().filter_map(|slot| Some((slot.id.as_ref()?, &slot.declared))).collect();
    let duplicate = |slot: &Slot| {
        let (id, loser) = (slot.id.as_ref()?, &slot.declared.declaration);
        let winner = &Some(winners[id]).filter(|winner| winner.identity != slot.declared.identity)?.declaration;
        let message = format!("{} is not loaded, because {} has the same id `{id}`", loser.spec, winner.spec);
        Some(
            Problem::warning("plugin-duplicate", message).at(loser.location.clone()).help("give each an id of its own"),
        )
    };
    slots.values().flat_map(|slot| slot.problem.clone().into_iter().chain(duplicate(slot))).collect()
}

/// A plugin that could not be imported still gets a status.
fn failing(declaration: &Declaration, problem: Problem) -> Plugin {
    let kind = match (declaration.kind, &declaration.target) {
        (DeclarationKind::Tool, _) => "tool",
        (_, Target::Path(_)) => "file",
        (_, Target::Package(_)) => "npm",
    };
    let (spec, location) = (Some(declaration.spec.clone()), Some(declaration.location.clone()));
    let problem = problem.during(Stage::Load);
    let setup = move |_| std::future::ready(Err(problem.clone().into()));
    plugfold_core::plugin(declaration.name(), setup).source(Source { kind, spec, location, version: None })
}
