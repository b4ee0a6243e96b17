//! For a given order of calls, how long anything takes must not matter.

use std::sync::Arc;

use plugfold_core::{Heap, Plugin, PluginV2, State, plugin};
use proptest::{collection::vec, prelude::*};

use crate::{
    script::{ALL_KINDS, Bench, Cells, Contents, Script, contents, scripts},
    support::{context, failure, paused, seeded, settle, simple, sleep},
};

#[derive(Clone, Debug)]
enum Call {
    Add(u8, Setup),
    Remove(u8),
}

#[derive(Clone, Debug)]
struct Setup {
    /// Each with a pause before it, and perhaps given to a nested plugin.
    parts: Vec<(u64, Script, Owner)>,
    fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Owner {
    Itself,
    AwaitedChild,
    UnawaitedChild,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Setup,
    Transform,
}

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// No pauses, and each call is over before the next is made.
    OneByOne,
    /// All calls at once, with their answers dropped.
    Dropped,
    /// The same, inside one batch.
    Batched,
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let owner = prop_oneof![4 => Just(Owner::Itself), 1 => Just(Owner::AwaitedChild), 1 => Just(Owner::UnawaitedChild)];
    let fault = prop::option::weighted(0.25, prop_oneof![Just(Fault::Setup), Just(Fault::Transform)]);
    let setup = (vec((0..20u64, scripts(ALL_KINDS, false), owner), 1..4), fault);
    // A batch finds a faulty transform only at its end. Until then the plugin can be restored, which adds its children
    // once more, so such a plugin gets none.
    let setup = setup.prop_map(|(mut parts, fault)| {
        parts.retain(|part| fault != Some(Fault::Transform) || part.2 == Owner::Itself);
        Setup { parts, fault }
    });
    let call = prop_oneof![
        5 => (0..6u8, setup).prop_map(|(id, setup)| Call::Add(id, setup)),
        1 => (0..6u8).prop_map(Call::Remove),
    ];
    vec(call, 1..16)
}

fn build(id: String, setup: Setup, bench: Bench, slow: bool) -> Plugin {
    plugin(id, move |ctx| {
        let (Setup { parts, fault }, bench, heap) = (setup.clone(), bench.clone(), Arc::<Heap>::default());
        async move {
            for (index, (pause, script, owner)) in parts.into_iter().enumerate() {
                if slow {
                    sleep(pause).await;
                }
                if owner == Owner::Itself {
                    bench.register(&ctx, &heap, &script, 0);
                    continue;
                }
                let setup = Setup { parts: vec![(20 - pause, script, Owner::Itself)], fault: None };
                let added = ctx.add(build(format!("{}/{index}", ctx.id()), setup, bench.clone(), slow));
                if owner == Owner::AwaitedChild {
                    added.await?;
                }
            }
            if fault == Some(Fault::Transform) {
                ctx.transform(Cells, |_| failure("on purpose"));
            }
            if fault == Some(Fault::Setup) { failure("on purpose") } else { Ok(()) }
        }
    })
}

async fn outcome(calls: &[Call], pace: Pace) -> (Contents, Vec<(String, State)>) {
    let (engine, bench) = (PluginV2::new(), Bench::default());
    let resetter = bench.clone();
    engine.add(simple("reset", move |ctx| resetter.reset(ctx))).await.unwrap();
    let host = context(&engine, "host").await;
    let make = |ctx: &plugfold_core::Context, call: &Call| match call.clone() {
        Call::Add(id, setup) => ctx.add(build(id.to_string(), setup, bench.clone(), pace != Pace::OneByOne)),
        Call::Remove(id) => ctx.remove(&id.to_string()),
    };
    match pace {
        Pace::OneByOne => {
            for call in calls {
                drop(make(&host, call).await);
                settle().await;
            }
        }
        Pace::Dropped => calls.iter().for_each(|call| drop(make(&host, call))),
        Pace::Batched => host.batch(async |batch| calls.iter().for_each(|call| drop(make(&batch, call)))).await,
    }
    settle().await;
    let statuses = engine.statuses().into_iter().map(|status| (status.id.to_string(), status.state));
    (contents(&engine.snapshot()), statuses.collect())
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn delays_batches_and_dropped_futures_leave_the_same_state(calls in calls()) {
        let expected = paused(outcome(&calls, Pace::OneByOne));
        prop_assert_eq!(&paused(outcome(&calls, Pace::Dropped)), &expected, "with dropped futures");
        prop_assert_eq!(&paused(outcome(&calls, Pace::Batched)), &expected, "in a batch");
    }
}
