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
    Context, Declaration, DeclarationKind, Derived, Key, Loader, Location, Plugin, Problem, Seat, Source, Stage, State,
    Target, domains::Config,
};

use self::{access::Access, slot::Slot};
use crate::{
    Project,
    config::{Identity, entry_file},
    files::Trail,
    project::Follower,
    readers::report,
};

/// A replaced plugin can change the config that later ones are given, or add or remove one of their ids. Those are
/// replaced in a further pass.
const MAX_PASSES: usize = 4;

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
                earlier: ctx.seats(),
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
    /// The plugins that were there first, which the user's may remove or replace.
    earlier: HashMap<Key, Seat>,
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
            for (_, slot) in slots.iter_mut().filter(|(identity, slot)| is_owner(&owners, identity, slot)) {
                slot.note_dealings(&ctx);
            }
            let mut gone = self.update_list(&mut slots);
            self.access.rebase(slots.values());
            let mut released = Ties::default();
            for slot in &mut gone {
                released.extend(slot);
                self.undo_dealings(&ctx, slot).await;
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
            drop(self.problems.set_in(&ctx, [problems(&slots), strays(&self.project, &slots)].concat()));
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

    /// Marks all that shares a local module or an id with something stale or gone.
    fn spread_staleness(&self, slots: &mut Slots, mut ties: Ties) {
        let mut spread = HashSet::new();
        loop {
            for (identity, slot) in slots.iter_mut().filter(|(_, slot)| slot.is_stale) {
                if spread.insert(identity.clone()) {
                    slot.expect(self.loader.files(&slot.declared.declaration));
                    ties.extend(slot);
                }
            }
            let Ties { modules, ids } = std::mem::take(&mut ties);
            if modules.is_empty() && ids.is_empty() {
                return;
            }
            for slot in slots.values_mut().filter(|slot| !slot.is_stale) {
                slot.is_stale = slot.modules().any(|it| modules.contains(it)) || slot.ids().any(|it| ids.contains(it));
            }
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
        let states: HashMap<_, _> = statuses.into_iter().map(|status| (status.id, status.state)).collect();
        let mut plugins = Vec::new();
        for (index, loaded) in stale.into_iter().zip(self.loader.load(&declarations, self.access.clone()).await) {
            let slot = &mut slots[index];
            slot.imported(loaded.files, started, self.project.options().watch);
            let declaration = &slot.declared.declaration;
            let is_running =
                |id: &&Key| owners[*id] == slot.declared.identity && states.get(*id) == Some(&State::Active);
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
            if self.earlier.contains_key(plugin.id()) {
                let message = format!("its id `{}` is that of a built-in plugin, which it replaces", plugin.id());
                let problem = Problem::warning("plugin-replaces-builtin", message).at(declaration.location.clone());
                slot.problem = Some(problem.help("give it an id of its own"));
            }
            slot.id = Some(plugin.id().into());
            plugins.push((index, plugin));
        }
        plugins
    }

    /// Takes back what the old versions did to other plugins, then sets the new ones up one at a time.
    async fn install(&self, ctx: &Context, slots: &mut Slots, plugins: Vec<(usize, Plugin)>, old: &mut Owners) {
        let (new, mut plugins, mut disturbed) = (owners(slots), HashMap::<_, _>::from_iter(plugins), HashSet::new());
        for (index, (identity, slot)) in slots.iter_mut().enumerate() {
            if plugins.contains_key(&index) || !is_owner(&new, identity, slot) {
                disturbed.extend(slot.dealings.keys().cloned());
                self.undo_dealings(ctx, slot).await;
            }
        }
        for (id, _) in old.iter().filter(|(id, owner)| new.get(*id) != Some(owner)) {
            self.vacate(ctx, id).await;
        }
        self.access.rebase(slots.values());
        for (index, (identity, slot)) in slots.iter_mut().enumerate() {
            if !is_owner(&new, identity, slot) {
                continue;
            }
            if let Some(plugin) = plugins.remove(&index) {
                // The engine reports each failure and keeps it in the plugin's status.
                drop(ctx.add_at(slot.declared.place.clone(), plugin).await);
                slot.note_dealings(ctx);
                disturbed.extend(slot.ids().cloned());
            } else {
                // In a fresh start it would have had the last word on that id.
                slot.is_stale = !slot.has_failed && slot.ids().any(|id| disturbed.contains(id));
            }
        }
        *old = new;
    }

    /// They would outlive the slot, although a fresh start would not have them.
    async fn undo_dealings(&self, ctx: &Context, slot: &mut Slot) {
        for (id, is_added) in std::mem::take(&mut slot.dealings) {
            if is_added || self.earlier.contains_key(&id) {
                self.vacate(ctx, &id).await;
            }
        }
    }

    /// Gives an id back to the plugin that had it first, or to nobody.
    async fn vacate(&self, ctx: &Context, id: &str) {
        drop(self.earlier.get(id).map_or_else(|| ctx.remove(id), |seat| ctx.restore(seat)).await);
    }
}

/// What makes one slot's result depend on another's.
#[derive(Default)]
struct Ties {
    modules: HashSet<PathBuf>,
    ids: HashSet<Key>,
}

impl Ties {
    fn extend(&mut self, slot: &Slot) {
        self.modules.extend(slot.modules().cloned());
        self.ids.extend(slot.ids().cloned());
    }
}

type Owners = IndexMap<Key, Identity>;

fn is_owner(owners: &Owners, identity: &Identity, slot: &Slot) -> bool {
    slot.id.as_ref().is_some_and(|id| owners.get(id) == Some(identity))
}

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

/// Warns of what lies among the plugins, looks like one, and is neither loaded nor imported.
fn strays(project: &Project, slots: &Slots) -> Vec<Problem> {
    let (layout, options) = (project.layout(), project.disk().options);
    let strays: Vec<_> = layout.folders().flat_map(|folder| &folder.strays).collect();
    if strays.is_empty() || options.pure {
        return Vec::new();
    }
    let tui = crate::tui_config(options).declarations;
    let declared =
        tui.iter().chain(slots.values().map(|slot| &slot.declared.declaration)).filter_map(Declaration::path);
    let used = declared.chain(slots.values().flat_map(Slot::modules).map(PathBuf::as_path));
    let used: Vec<_> = used.filter_map(|path| path.canonicalize().ok()).collect();
    let used: HashSet<_> = used.iter().flat_map(|path| path.ancestors()).collect();
    let warn = |file: &PathBuf| {
        let is_index = file.file_stem()? == "index";
        let whole = if is_index { file.parent()? } else { file };
        (!used.contains(&*whole.canonicalize().ok()?)).then(|| {
            Problem::warning("not-discovered", "this is not loaded: only `.ts` and `.js` files at the folder's top are")
                .at(Location::file(file))
                .help("list its path under `plugin` in the config, or move it elsewhere if it is no plugin")
        })
    };
    strays.into_iter().filter_map(warn).collect()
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
