//! Operations that wait for each other.

use plugfold_core::{Error, PluginV2, State, plugin};
use proptest::{collection::vec, prelude::*};

use crate::support::{Log, appender, paused, seeded, settle, simple, sleep, state, trace};

#[derive(Clone, Copy, Debug)]
enum Need {
    Wait,
    /// Queues behind the other plugin's own setup.
    Replace,
    /// Adds a plugin that waits.
    Delegate,
}

/// For each plugin, the others that its setup needs, each after a pause.
type Graph = Vec<Vec<(u64, Need, usize)>>;

fn graphs() -> impl Strategy<Value = Graph> {
    let need = prop_oneof![3 => Just(Need::Wait), 1 => Just(Need::Replace), 1 => Just(Need::Delegate)];
    let edges = vec((0..10u64, need, 0..8usize), 0..3);
    (vec(edges, 8), any::<bool>()).prop_map(|(mut graph, forwards_only)| {
        graph.iter_mut().enumerate().for_each(|(from, edges)| edges.retain(|edge| !forwards_only || edge.2 > from));
        graph
    })
}

fn is_cyclic(graph: &Graph) -> bool {
    let mut done = vec![false; graph.len()];
    while let Some(next) = (0..graph.len()).find(|&id| !done[id] && graph[id].iter().all(|edge| done[edge.2])) {
        done[next] = true;
    }
    done.contains(&false)
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn every_operation_settles_and_exactly_the_real_cycles_are_reported(graph in graphs()) {
        let errors = Log::default();
        paused(async {
            let engine = PluginV2::new();
            let adds = graph.iter().cloned().enumerate().map(|(id, edges)| {
                let errors = errors.clone();
                engine.add(plugin(id.to_string(), move |ctx| {
                    let (edges, errors) = (edges.clone(), errors.clone());
                    async move {
                        for (pause, need, other) in edges {
                            sleep(pause).await;
                            let (other, log) = (other.to_string(), errors.clone());
                            let answer = match need {
                                Need::Wait => ctx.wait(&other),
                                Need::Replace => ctx.add(simple(&other, |_| {})),
                                Need::Delegate => ctx.add(plugin(format!("{id}/child"), move |child| {
                                    let (waited, log) = (child.wait(&other), log.clone());
                                    async move {
                                        waited.await.unwrap_or_else(|error| log.push(error));
                                        Ok(())
                                    }
                                })),
                            };
                            answer.await.unwrap_or_else(|error| errors.push(error));
                        }
                        Ok(())
                    }
                }))
            });
            for add in adds.collect::<Vec<_>>() {
                add.await.unwrap();
            }
            assert!(engine.statuses().iter().all(|status| status.state == State::Active && status.waiting_for.is_empty()));
        });

        let errors = errors.take();
        prop_assert_eq!(!errors.is_empty(), is_cyclic(&graph));
        for error in errors {
            let Error::Cycle { path } = error else { panic!("not a cycle: {error}") };
            prop_assert_eq!(path.first(), path.last());
            let ids: Vec<usize> = path.iter().map(|step| step.split([' ', '/']).nth(1).unwrap().parse().unwrap()).collect();
            let needs = |from: usize, to: usize| graph[from].iter().any(|edge| edge.2 == to);
            prop_assert!(ids.windows(2).all(|pair| pair[0] == pair[1] || needs(pair[0], pair[1])), "{:?}", path);
            prop_assert!(ids.windows(2).any(|pair| needs(pair[0], pair[1])), "{:?}", path);
        }
    }
}

#[test]
fn a_cycle_is_reported_with_its_path_and_can_be_survived() {
    paused(async {
        let (engine, errors) = (PluginV2::new(), Log::default());
        let log = errors.clone();
        let inner = plugin("inner", move |ctx| {
            let (added, log) = (ctx.add(appender("outer", "again")), log.clone());
            async move {
                log.push(added.await.unwrap_err().to_string());
                Ok(())
            }
        });
        let outer = plugin("outer", move |ctx| {
            let added = ctx.add(inner.clone());
            async { Ok(added.await?) }
        });
        engine.add(outer).await.unwrap();
        assert_eq!(errors.take(), ["plugin cycle: add outer -> add inner -> add outer -> add outer"]);
        assert_eq!(trace(&engine.snapshot()), "");
    });
}

#[test]
fn a_cleanup_that_waits_for_its_own_plugin_is_a_cycle() {
    paused(async {
        let engine = PluginV2::new();
        let clingy = simple("clingy", |ctx| {
            let own = ctx.clone();
            ctx.on_close(async move { Ok(own.wait("clingy").await?) });
        });
        engine.add(clingy).await.unwrap();
        assert!(engine.remove("clingy").await.unwrap_err().to_string().contains("remove clingy -> wait clingy"));
        assert_eq!(state(&engine, "clingy"), None);
    });
}

#[test]
fn waiting_for_a_later_member_of_the_same_load_is_a_cycle() {
    paused(async {
        let engine = PluginV2::new();
        let eager = plugin("eager", |ctx| async move { Ok(ctx.wait("late").await?) });
        let problems = engine.load([eager, appender("late", "late")]).await;
        assert_eq!(problems.iter().map(|problem| &*problem.code).collect::<Vec<_>>(), ["plugin-cycle"]);
        assert_eq!(trace(&engine.snapshot()), "late");
    });
}

#[test]
fn waiting_for_an_id_that_nobody_adds_shows_in_the_status_until_the_deadline() {
    paused(async {
        let engine = PluginV2::new();
        let added = engine.add(plugin("hopeful", |ctx| async move { Ok(ctx.wait("ghost").await?) }));
        sleep(1).await;
        assert_eq!(engine.statuses()[0].waiting_for, ["wait ghost"]);
        assert!(matches!(added.await, Err(Error::Timeout(_))));
        settle().await;
        assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
    });
}
