//! Adding, replacing, removing and failing.

use std::future::pending;

use plugfold_core::{Error, Event, Place, PluginV2, Problem, Stage, State, domains::Commands, plugin};

use crate::support::{
    Log, Notes, append, appender, context, drain, failure, paused, settle, simple, sleep, state, trace,
};

#[test]
fn a_replacement_keeps_its_place_and_closes_the_old_version_first() {
    paused(async {
        let (engine, log) = (PluginV2::new(), Log::default());
        let version = |text: &'static str| {
            let log = log.clone();
            simple("b", move |ctx| {
                log.push(format!("set up {text}"));
                log.on_close(ctx, format!("close {text}"));
                append(ctx, text);
            })
        };
        assert_eq!(engine.load([appender("a", "a"), version("1"), appender("c", "c")]).await, []);
        engine.add(version("2")).await.unwrap();
        assert_eq!(trace(&engine.snapshot()), "a2c");
        assert_eq!(log.take(), ["set up 1", "close 1", "set up 2"]);

        engine.remove("b").await.unwrap();
        engine.add(version("3")).await.unwrap();
        assert_eq!(trace(&engine.snapshot()), "ac3");
    });
}

#[test]
fn a_failed_replacement_restores_the_old_version_and_says_why() {
    paused(async {
        let engine = PluginV2::new();
        engine.add(appender("a", "old")).await.unwrap();
        let error = engine.add(plugin("a", |_| async { failure("no good") })).await.unwrap_err();
        assert!(matches!(error, Error::Setup(_)));
        assert_eq!((trace(&engine.snapshot()), state(&engine, "a")), ("old".into(), Some(State::Active)));
        assert_eq!(engine.problems(), [error.problem()]);
        engine.add(appender("a", "new")).await.unwrap();
        assert_eq!(engine.problems(), []);
    });
}

#[test]
fn a_failed_replacement_takes_down_no_plugin_that_needs_the_old_version() {
    paused(async {
        let engine = PluginV2::new();
        let needy = simple("needy", |ctx| {
            ctx.transform(Notes, |notes| notes.get("trace").map_or(failure("no trace"), |_| Ok(())));
        });
        assert_eq!(engine.load([appender("a", "old"), needy]).await, []);
        engine.add(simple("a", |ctx| drop(ctx.transform(Notes, |_| failure("no good"))))).await.unwrap_err();
        assert_eq!(state(&engine, "needy"), Some(State::Active));
    });
}

#[test]
fn a_failing_transform_takes_its_plugin_out_of_every_domain() {
    paused(async {
        let engine = PluginV2::new();
        let faulty = simple("faulty", |ctx| {
            append(ctx, "x");
            ctx.transform(Commands, |_| panic!("boom"));
        });
        let problems = engine.load([appender("a", "a"), faulty, appender("c", "c")]).await;
        assert_eq!(trace(&engine.snapshot()), "ac");
        let [Problem { plugin, stage, message, .. }] = &problems[..] else { panic!("{problems:?}") };
        assert_eq!((plugin.as_deref(), *stage, &**message), (Some("faulty"), Some(Stage::Transform), "panicked: boom"));
        assert!(matches!(engine.wait("faulty").await, Err(Error::Transform(_))));
    });
}

#[test]
fn a_setup_that_never_ends_fails_alone() {
    paused(async {
        let engine = PluginV2::new();
        let stuck = plugin("stuck", |ctx| {
            append(&ctx, "x");
            pending()
        });
        let problems = engine.load([stuck, appender("next", "next")]).await;
        assert_eq!((&*problems[0].code, trace(&engine.snapshot())), ("timeout", "next".into()));
    });
}

#[test]
fn a_failing_or_endless_cleanup_does_not_cost_the_others() {
    paused(async {
        let (engine, log) = (PluginV2::new(), Log::default());
        let ctx = context(&engine, "messy").await;
        log.on_close(&ctx, "first");
        ctx.on_close(pending());
        ctx.on_close(async { failure("no good") });
        assert!(matches!(engine.remove("messy").await, Err(Error::Cleanup(_))));
        assert_eq!((log.take(), state(&engine, "messy")), (vec!["first"], None));
    });
}

#[test]
fn a_nested_plugin_is_announced_first_and_outlives_its_parent() {
    paused(async {
        let engine = PluginV2::new();
        let mut events = engine.events();
        let parent = plugin("parent", |ctx| async move {
            append(&ctx, "(");
            ctx.add(appender("child", "child")).await?;
            append(&ctx, ")");
            Ok(())
        });
        engine.add(parent).await.unwrap();
        let changed = Event::Changed { domain: "note", keys: vec!["trace".into()] };
        assert_eq!(
            drain(&mut events),
            [Event::Added { id: "child".into() }, Event::Added { id: "parent".into() }, changed]
        );
        assert_eq!(trace(&engine.snapshot()), "(child)");
        engine.remove("parent").await.unwrap();
        assert_eq!(trace(&engine.snapshot()), "child");
    });
}

#[test]
fn places_order_children_whenever_they_are_added() {
    paused(async {
        let engine = PluginV2::new();
        let loader = context(&engine, "loader").await;
        engine.add(appender("after", ".")).await.unwrap();
        for (rank, name) in [(2, "a"), (1, "abcd"), (1, "b"), (1, "abc")] {
            loader.add_at(Place::default().then(rank).then_text(name), appender(name, name)).await.unwrap();
        }
        assert_eq!(trace(&engine.snapshot()), "abcabcdba.");
    });
}

#[test]
fn a_batch_publishes_once_and_only_its_preview_sees_it_early() {
    paused(async {
        let engine = PluginV2::new();
        let ctx = context(&engine, "host").await;
        let revision = engine.snapshot().revision();
        ctx.batch(async |batch| {
            batch.add(appender("a", "a")).await.unwrap();
            append(&batch, "b");
            assert_eq!(trace(&batch.preview().await), "ab");
            engine.add(simple("outsider", |_| {})).await.unwrap();
            assert_eq!(trace(&engine.snapshot()), "");
        })
        .await;
        assert_eq!((trace(&engine.snapshot()), engine.snapshot().revision()), ("ab".into(), revision + 1));
    });
}

#[test]
fn what_a_failed_setup_previewed_is_never_published() {
    paused(async {
        let engine = PluginV2::new();
        let added = engine.add(plugin("doomed", |ctx| async move {
            append(&ctx, "x");
            ctx.reload(Notes).await?;
            sleep(10).await;
            failure(&trace(&ctx.preview().await))
        }));
        sleep(5).await;
        engine.add(appender("other", "o")).await.unwrap();
        assert_eq!(trace(&engine.snapshot()), "o");
        assert_eq!(added.await.unwrap_err().problem().message, "xo");
        assert_eq!(trace(&engine.snapshot()), "o");
    });
}

#[test]
fn a_batch_whose_future_is_dropped_still_publishes() {
    paused(async {
        let engine = PluginV2::new();
        let ctx = context(&engine, "host").await;
        let endless = ctx.batch(async |batch| {
            append(&batch, "a");
            pending::<()>().await;
        });
        tokio::select! { () = endless => unreachable!(), () = sleep(1) => settle().await }
        assert_eq!(trace(&engine.snapshot()), "a");
    });
}

#[test]
fn wait_resolves_after_publication_even_if_it_came_first() {
    paused(async {
        let engine = PluginV2::new();
        let waited = engine.wait("late");
        sleep(100_000).await;
        drop(engine.add(appender("late", "here")));
        waited.await.unwrap();
        assert_eq!(trace(&engine.snapshot()), "here");
    });
}

#[test]
fn a_closed_context_can_change_nothing() {
    paused(async {
        let engine = PluginV2::new();
        let ctx = context(&engine, "gone").await;
        engine.add(appender("gone", "new")).await.unwrap();
        append(&ctx, "stale");
        assert_eq!(ctx.remove("gone").await, Err(Error::Closed));
        settle().await;
        assert_eq!(trace(&engine.snapshot()), "new");
    });
}

#[test]
fn a_transform_that_keeps_reloading_its_domain_is_stopped() {
    paused(async {
        let engine = PluginV2::new();
        let ctx = context(&engine, "restless").await;
        let own = ctx.clone();
        ctx.transform(Notes, move |_| {
            drop(own.reload(Notes));
            Ok(())
        });
        settle().await;
        assert_eq!(engine.problems()[0].code, "endless-rebuild");
    });
}

#[test]
fn closing_or_dropping_the_engine_runs_cleanups_and_answers_everyone() {
    paused(async {
        let (engine, log) = (PluginV2::new(), Log::default());
        log.on_close(&context(&engine, "a").await, "closed");
        let (stuck, waited) = (engine.add(plugin("stuck", |_| pending()).without_deadline()), engine.wait("ghost"));
        sleep(1).await;
        engine.close().await;
        let refused = engine.add(appender("late", "")).await;
        assert_eq!([stuck.await, waited.await, refused], [const { Err(Error::Closed) }; 3]);

        let engine = PluginV2::new();
        log.on_close(&context(&engine, "a").await, "dropped");
        drop(engine);
        settle().await;
        assert_eq!(log.take(), ["closed", "dropped"]);
    });
}
