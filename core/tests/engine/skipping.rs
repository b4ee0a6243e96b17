//! Exactly which transforms a rebuild runs.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use plugfold_core::{Context, Draft, Error, Heap, PluginV2, Run, Transform};

use crate::support::{Log, Notes, append, context, paused, simple, trace};

struct Function<F>(F);

impl<F: Fn(Draft<Notes>) -> Run + Send + Sync + 'static> Transform<Notes> for Function<F> {
    fn run(&self, draft: Draft<Notes>) -> Run {
        self.0(draft)
    }
}

async fn in_heap(ctx: &Context, heap: &Arc<Heap>, edit: impl Fn(&mut Draft<Notes>) + Send + Sync + 'static) {
    let transform = Function(move |mut draft| {
        edit(&mut draft);
        Run::Done(Ok(()))
    });
    ctx.in_heap(heap.clone()).register(Notes, transform).await.unwrap();
}

/// Causes rebuilds that change nothing.
async fn rebuild(ctx: &Context, times: usize) {
    for _ in 0..times {
        ctx.derive(Notes, (), |(), _| {}).dispose().await.unwrap();
        ctx.derive(Notes, (), |(), _| {}).set(()).await.unwrap();
    }
}

#[test]
fn replacing_one_of_many_runs_only_those_that_read_its_key() {
    for (keys, expected) in [(1000, vec![500]), (200, vec![500, 700, 900])] {
        paused(async {
            let (engine, runs) = (PluginV2::new(), Log::default());
            let numbered = |number: usize, text: &'static str| {
                let input = (number, (number % keys).to_string(), text, runs.clone());
                simple(&number.to_string(), move |ctx| {
                    ctx.derive(Notes, input.clone(), |(number, key, text, runs), notes| {
                        runs.push(*number);
                        notes.update(key, |note| note.push_str(text));
                    });
                })
            };
            assert_eq!(engine.load((0..1000).map(|number| numbered(number, "a"))).await, []);
            assert_eq!(runs.take().len(), 1000);
            engine.add(numbered(500, "b")).await.unwrap();
            assert_eq!(runs.take(), expected);
        });
    }
}

#[test]
fn a_quiet_heap_is_skipped_until_it_is_noted_and_then_runs_whole() {
    paused(async {
        let (engine, heap, runs) = (PluginV2::new(), Arc::<Heap>::default(), Log::default());
        let ctx = context(&engine, "script").await;
        for name in ["a", "b"] {
            let runs = runs.clone();
            in_heap(&ctx, &heap, move |notes| {
                runs.push(name);
                notes.update(name, |_| {});
            })
            .await;
        }
        rebuild(&ctx, 2).await;
        runs.take();
        rebuild(&ctx, 2).await;
        assert!(runs.take().is_empty());
        heap.note();
        rebuild(&ctx, 2).await;
        assert_eq!(runs.take(), ["a", "b"]);
    });
}

#[test]
fn a_heap_that_feeds_its_own_next_run_is_never_skipped() {
    paused(async {
        let (engine, count) = (PluginV2::new(), AtomicU64::new(0));
        let ctx = context(&engine, "script").await;
        in_heap(&ctx, &Arc::default(), move |notes| notes.put("trace", count.fetch_add(1, Relaxed).to_string())).await;
        rebuild(&ctx, 3).await;
        let before = trace(&engine.snapshot());
        rebuild(&ctx, 1).await;
        assert_ne!(trace(&engine.snapshot()), before);
    });
}

#[test]
fn a_variable_that_a_heap_passes_between_its_transforms_stays_right() {
    paused(async {
        let (engine, heap, variable) = (PluginV2::new(), Arc::<Heap>::default(), Log::default());
        let ctx = context(&engine, "script").await;
        let source = append(&ctx, "old");
        let saved = variable.clone();
        in_heap(&ctx, &heap, move |notes| saved.push(notes.get("trace").unwrap().to_string())).await;
        in_heap(&ctx, &heap, move |notes| notes.put("copy", variable.take().pop().unwrap())).await;
        rebuild(&ctx, 2).await;
        source.set("new".into()).await.unwrap();
        assert_eq!(engine.snapshot().table(Notes).get("copy").unwrap(), "new");
    });
}

#[test]
fn a_draft_that_outlives_its_run_edits_nothing() {
    paused(async {
        let (engine, kept) = (PluginV2::new(), Log::default());
        let ctx = context(&engine, "hoarder").await;
        let keep = kept.clone();
        let hoard = Function(move |draft| {
            keep.push(draft);
            Run::Done(Ok(()))
        });
        ctx.register(Notes, hoard).await.unwrap();
        let meddle = ctx.transform(Notes, move |_| {
            kept.take().iter_mut().for_each(|stale| stale.put("trace", "stale".to_owned()));
            Ok(())
        });
        meddle.await.unwrap();
        assert!(engine.snapshot().table(Notes).is_empty());
    });
}

#[test]
fn a_transform_that_never_ends_fails_its_plugin_and_frees_the_domain() {
    paused(async {
        let engine = PluginV2::new();
        let stuck = simple("stuck", |ctx| {
            drop(ctx.register(Notes, Function(|_| Run::Waiting(Box::pin(std::future::pending())))))
        });
        assert!(matches!(engine.add(stuck).await, Err(Error::Timeout(_))));
        engine.add(simple("next", |ctx| drop(append(ctx, "next")))).await.unwrap();
        assert_eq!(trace(&engine.snapshot()), "next");
    });
}

#[test]
fn a_reload_rereads_inputs_and_finishers_stay_last() {
    paused(async {
        let engine = PluginV2::new();
        let ctx = context(&engine, "reader").await;
        ctx.finish(Notes, (), |(), notes| notes.update("trace", |trace| trace.push('.')));
        append(&ctx, "old").on_reload(|| "new".into()).set("old".into()).await.unwrap();
        assert_eq!(trace(&engine.snapshot()), "old.");
        engine.reload(Notes).await.unwrap();
        assert_eq!(trace(&engine.snapshot()), "new.");
    });
}
