//! Random histories, in which the engine must agree with the naive fold after every action.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use plugfold_core::{Context, Event, Heap, Plugin, PluginV2, Snapshot, State, plugin};
use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::json;

use crate::{
    naive::{Fold, Naive, SETTINGS, Step},
    script::{ALL_KINDS, Bench, Cells, Contents, Handle, Kind, Script, contents, scripts},
    support::{Log, context, drain, failure, paused, seeded, settle, simple, sleep, state},
};

const PLUGINS: u8 = 8;

#[derive(Clone, Debug)]
enum Action {
    Add { plugin: u8, scripts: Vec<Script>, fails: bool },
    Remove(u8),
    Register(u8, Script),
    Dispose(Index),
    Set(Index, Script),
    Reload,
    ChangeOutside(u64),
}

fn histories(kinds: &'static [Kind], fallible: bool) -> impl Strategy<Value = Vec<Action>> {
    let script = scripts(kinds, fallible);
    let add = (0..PLUGINS, vec(script.clone(), 1..4), prop::bool::weighted(if fallible { 0.15 } else { 0.0 }));
    let action = prop_oneof![
        8 => add.prop_map(|(plugin, scripts, fails)| Action::Add { plugin, scripts, fails }),
        2 => (0..PLUGINS).prop_map(Action::Remove),
        3 => (0..PLUGINS, script).prop_map(|(plugin, script)| Action::Register(plugin, script)),
        2 => any::<Index>().prop_map(Action::Dispose),
        3 => (any::<Index>(), scripts(&[Kind::Pure], fallible)).prop_map(|(which, script)| Action::Set(which, script)),
        1 => Just(Action::Reload),
        2 => (0..5u64).prop_map(Action::ChangeOutside),
    ];
    vec(action, 1..40)
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn state_order_and_history_equal_a_naive_fold(actions in histories(ALL_KINDS, true)) {
        paused(async {
            let mut world = World::new().await;
            for action in &actions {
                let fold = world.perform(action).await;
                world.check_history(&fold).await;
            }
        });
    }

    #[test]
    fn only_opaque_and_affected_transforms_run(actions in histories(ALL_KINDS, false)) {
        paused(async {
            let mut world = World::new().await;
            let mut before = Fold::default();
            for action in &actions {
                let old: BTreeMap<_, _> = world.naive.steps().map(|(_, step)| (step.tag, step.script.clone())).collect();
                let after = world.perform(action).await;
                let runs = world.bench.runs.take();
                let in_order: Vec<_> = after.seen.keys().copied().filter(|tag| runs.contains(tag)).collect();
                assert_eq!(runs, in_order, "a transform ran twice, or out of order");
                for (_, Step { tag, script }) in world.naive.steps() {
                    let changed = old.get(tag) != Some(script) || before.seen[tag] != after.seen[tag];
                    let ran = runs.contains(tag);
                    match (script.kind, action) {
                        (_, Action::Reload) => assert!(ran, "a reload skipped {tag}"),
                        (Kind::Opaque, _) => assert!(ran || runs.is_empty(), "the opaque {tag} was skipped"),
                        // Taking out several at once may disturb a reader whose input ends up as it was.
                        (_, Action::Add { .. } | Action::Remove(_)) | (Kind::Heap, _) => {}
                        // So may one writer giving way to another that writes the same.
                        (Kind::Pure, _) if !changed && before.writers_before[tag] != after.writers_before[tag] => {}
                        (Kind::Pure, _) => assert_eq!(ran, changed, "whether {tag} ran"),
                    }
                }
                before = after;
            }
        });
    }

    #[test]
    fn with_pure_transforms_undoing_and_repeating_change_nothing(
        plugins in vec(vec(scripts(&[Kind::Pure], false), 1..4), 2..PLUGINS as usize),
        which: Index,
    ) {
        paused(async {
            let mut world = World::new().await;
            let add = |plugin: usize| Action::Add { plugin: plugin as u8, scripts: plugins[plugin].clone(), fails: false };
            for plugin in 1..plugins.len() {
                world.perform(&add(plugin)).await;
            }
            let before = contents(&world.engine.snapshot());
            world.perform(&add(0)).await;
            world.perform(&Action::Remove(0)).await;
            assert_eq!(contents(&world.engine.snapshot()), before);

            let (mut events, revision) = (world.engine.events(), world.engine.snapshot().revision());
            world.perform(&Action::Reload).await;
            world.perform(&add(1 + which.index(plugins.len() - 1))).await;
            assert!(!drain(&mut events).iter().any(|event| matches!(event, Event::Changed { .. })));
            assert_eq!(world.engine.snapshot().revision(), revision);
        });
    }

    #[test]
    fn snapshots_are_whole_and_never_change(actions in histories(ALL_KINDS, true)) {
        paused(async {
            let mut world = World::new().await;
            let mut held = Vec::<(Snapshot, Contents)>::new();
            for action in &actions {
                let (before, mut events) = (contents(&world.engine.snapshot()), world.engine.events());
                let after = world.perform(action).await.contents();
                for glimpse in world.glimpses.take() {
                    assert_eq!(contents(&glimpse), before, "a snapshot taken during {action:?}");
                }
                let announced = drain(&mut events).into_iter().flat_map(|event| match event {
                    Event::Changed { keys, .. } => keys,
                    _ => Vec::new(),
                });
                let announced: Vec<u16> = announced.map(|key| key.parse().unwrap()).collect();
                let mut differing = before.0.iter().chain(&after.0).filter(|cell| before.0.contains(cell) != after.0.contains(cell));
                assert!(differing.all(|(key, _)| announced.contains(key)), "a change was not announced");
                held.push((world.engine.snapshot(), after));
            }
            assert!(held.iter().all(|(snapshot, then)| contents(snapshot) == *then));
        });
    }

    #[test]
    fn cleanups_run_once_in_reverse_and_removal_leaves_nothing(actions in histories(ALL_KINDS, true)) {
        paused(async {
            let mut world = World::new().await;
            for action in &actions {
                world.perform(action).await;
            }
            let World { engine, bench, live, cleanups, .. } = world;
            for status in engine.statuses() {
                engine.remove(&status.id).await.unwrap();
            }
            settle().await;
            let setups = std::mem::take(&mut *live.lock()).setups;
            let cleanups = cleanups.take();
            for setup in 0..setups {
                assert_eq!(cleanups.iter().filter(|(of, _)| *of == setup).map(|(_, nth)| *nth).collect::<Vec<_>>(), [2, 1, 0]);
            }
            assert_eq!(contents(&engine.snapshot()), Contents::default());
            assert!(engine.statuses().is_empty() && engine.problems().is_empty() && engine.contributions().await.is_empty());
            assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
            assert_eq!(bench.runs.holders(), 1, "the engine still holds a plugin or a transform");
        });
    }
}

/// An engine and the naive fold, side by side.
struct World {
    engine: PluginV2,
    naive: Naive,
    bench: Bench,
    first: Context,
    live: Arc<Mutex<Live>>,
    /// Snapshots taken in the middle of setups and cleanups.
    glimpses: Log<Snapshot>,
    /// Which setup registered each cleanup that ran, and after how many others.
    cleanups: Log<(u32, u8)>,
    tags: u32,
}

/// What the latest setups handed out.
#[derive(Default)]
struct Live {
    plugins: BTreeMap<u8, (Context, Arc<Heap>)>,
    handles: BTreeMap<u32, Handle>,
    setups: u32,
}

impl World {
    async fn new() -> Self {
        let (engine, bench) = (PluginV2::new(), Bench::default());
        let resetter = bench.clone();
        engine.add(simple("reset", move |ctx| resetter.reset(ctx))).await.unwrap();
        let (first, (naive, live, glimpses, cleanups, tags)) = (context(&engine, "host").await, Default::default());
        Self { engine, naive, bench, first, live, glimpses, cleanups, tags }
    }

    fn step(&mut self, script: &Script) -> Step {
        self.tags += 1;
        Step { tag: self.tags, script: script.clone() }
    }

    fn plugin(&self, id: u8, steps: Vec<Step>, fails: bool) -> Plugin {
        let shared = (steps, self.bench.clone(), self.live.clone(), self.glimpses.clone(), self.cleanups.clone());
        plugin(id.to_string(), move |ctx| {
            let (steps, bench, live, glimpses, cleanups) = shared.clone();
            let (heap, setup) = (Arc::<Heap>::default(), live.lock().setups);
            live.lock().setups += 1;
            live.lock().plugins.insert(id, (ctx.clone(), heap.clone()));
            (0..3).for_each(|nth| cleanups.on_close(&ctx, (setup, nth)));
            ctx.spawn(std::future::pending::<()>());
            async move {
                for Step { tag, script } in steps {
                    let handle = bench.register(&ctx, &heap, &script, tag);
                    live.lock().handles.insert(tag, handle);
                    sleep(1).await;
                    glimpses.push(ctx.engine().snapshot());
                }
                if fails { failure("on purpose") } else { Ok(()) }
            }
        })
    }

    /// Does it to both, and checks that they agree as soon as the engine has answered.
    async fn perform(&mut self, action: &Action) -> Fold {
        let steps: Vec<_> = self.naive.steps().map(|(_, step)| step.clone()).collect();
        // An action may disable the plugin that takes it, so only the answer to `add` is compared.
        let answer = match action {
            Action::Add { plugin, scripts, fails } => {
                let steps: Vec<_> = scripts.iter().map(|script| self.step(script)).collect();
                let added = self.engine.add(self.plugin(*plugin, steps.clone(), *fails)).await;
                assert_eq!(added.is_ok(), self.naive.add(*plugin, (!fails).then_some(steps)), "{added:?}");
                None
            }
            Action::Remove(plugin) => {
                self.naive.remove(*plugin);
                Some(self.engine.remove(&plugin.to_string()))
            }
            Action::Register(plugin, script) if self.naive.is_active(*plugin) => {
                let (step, (ctx, heap)) = (self.step(script), self.live.lock().plugins[plugin].clone());
                let mut handle = self.bench.register(&ctx, &heap, script, step.tag);
                let published = match &mut handle {
                    Handle::Pure(derived) => derived.set((script.clone(), step.tag, self.bench.runs.clone())),
                    Handle::Impure(registration) => registration.published(),
                };
                self.live.lock().handles.insert(step.tag, handle);
                self.naive.register(*plugin, step);
                Some(published)
            }
            Action::Dispose(which) if !steps.is_empty() => {
                let tag = which.get(&steps).tag;
                self.naive.dispose(tag);
                Some(match &self.live.lock().handles[&tag] {
                    Handle::Pure(derived) => derived.dispose(),
                    Handle::Impure(registration) => registration.dispose(),
                })
            }
            Action::Set(which, script) if !steps.is_empty() => {
                let tag = which.get(&steps).tag;
                match &self.live.lock().handles[&tag] {
                    Handle::Pure(derived) => {
                        self.naive.set(tag, script.clone());
                        Some(derived.set((script.clone(), tag, self.bench.runs.clone())))
                    }
                    Handle::Impure(_) => None,
                }
            }
            Action::Reload => Some(self.engine.reload(Cells)),
            Action::ChangeOutside(value) => {
                (self.naive.outside, self.bench.variables.lock().outside) = (*value, *value);
                self.live.lock().plugins.values().for_each(|(_, heap)| heap.note());
                // Any rebuild must show it, even one for a transform that touches nothing.
                Some(self.first.derive(Cells, (), |(), _| {}).set(()))
            }
            Action::Register(..) | Action::Dispose(_) | Action::Set(..) => None,
        };
        if let Some(answer) = answer {
            drop(answer.await);
        }

        let fold = self.naive.fold();
        assert_eq!(contents(&self.engine.snapshot()), fold.contents(), "after {action:?}");
        settle().await;
        assert_eq!(contents(&self.engine.snapshot()), fold.contents(), "a while after {action:?}");
        for plugin in 0..PLUGINS {
            let active = state(&self.engine, &plugin.to_string()) == Some(State::Active);
            assert_eq!(active, self.naive.is_active(plugin), "whether {plugin} is active after {action:?}");
        }
        fold
    }

    async fn check_history(&self, fold: &Fold) {
        for key in (0..6).chain(fold.writes.keys().copied().filter(|key| *key != SETTINGS).step_by(50)) {
            let history = self.engine.history("cell", Some(&key.to_string())).await;
            let history: Vec<_> = history.into_iter().map(|write| (write.plugin.to_string(), write.value)).collect();
            let writes = fold.writes.get(&key).into_iter().flatten();
            let writes: Vec<_> =
                writes.map(|(plugin, cell)| (plugin.to_string(), cell.map(|cell| json!(cell)))).collect();
            assert_eq!(history, writes, "the history of {key}");
        }
    }
}
