//! The `event` and `dispose` hooks, which run beside everything else and end together.

use std::sync::Arc;

use futures_util::{StreamExt, stream::FuturesUnordered};
use plugfold_core::{BoxError, Event, Problem, Stage};
use plugfold_sandbox::{Deadline, executor};
use serde_json::json;
use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::hooks::Hook;
use crate::active::{Active, within};

/// Delivers events until the scope closes, and then lets the handlers finish before `dispose` is called.
pub(super) fn register(active: &Arc<Active>, event: Option<Hook>, dispose: Option<Hook>) {
    if event.is_none() && dispose.is_none() {
        return;
    }
    let closing = CancellationToken::new();
    let delivery = event.map(|hook| {
        // As a hook too, so that an author can send an event by hand and see its error.
        hook.clone().register(active);
        let task = deliver(active.clone(), hook, active.ctx.engine().events(), closing.clone());
        AbortOnDropHandle::new(executor().spawn(task))
    });
    let owner = active.clone();
    active.ctx.on_close(async move {
        closing.cancel();
        close(&owner, delivery, dispose).await
    });
}

async fn close(
    active: &Active,
    delivery: Option<AbortOnDropHandle<()>>,
    dispose: Option<Hook>,
) -> Result<(), BoxError> {
    if active.sandbox.fault().is_some() {
        return Ok(());
    }
    // The engine allows one cleanup limit for the wait and `dispose` together.
    let (limit, began) = (active.ctx.limits().cleanup, tokio::time::Instant::now());
    let patience = began + limit * 3 / 5;
    if let Some(delivery) = delivery
        && tokio::time::timeout_at(patience, delivery).await.is_err()
    {
        let problem = Problem::warning("event-unfinished", "its \"event\" hook was still running when it was unloaded");
        active.report(problem.during(Stage::Cleanup));
    }
    let Some(dispose) = dispose else { return Ok(()) };
    let _ = tokio::time::timeout_at(patience, active.calls.wait()).await;
    let deadline = Deadline::new("the \"dispose\" hook", (limit * 19 / 20).saturating_sub(began.elapsed()));
    let call = active.sandbox.call(&deadline, |js| dispose.method.apply(js, &[]), |_, _| Ok(()));
    Ok(call.await.map_err(|problem| problem.at(dispose.location))?)
}

/// Starts a handler for each event, in order, without waiting for the one before.
async fn deliver(active: Arc<Active>, hook: Hook, mut events: Receiver<Event>, closing: CancellationToken) {
    let mut running = FuturesUnordered::new();
    loop {
        tokio::select! {
            biased;
            Some(()) = running.next() => {}
            received = events.recv() => match received {
                Ok(event) => running.push(handle(&active, &hook, event)),
                Err(RecvError::Lagged(count)) => {
                    let message = format!("its \"event\" hook fell behind and missed {count} events");
                    active.report(Problem::warning("events-missed", message).at(hook.location.clone()));
                }
                Err(RecvError::Closed) => break,
            },
            () = closing.cancelled() => break,
        }
    }
    running.count().await;
}

async fn handle(active: &Active, hook: &Hook, event: Event) {
    let Some((kind, properties)) = event.published() else { return };
    let id = format!("evt_{}", uuid::Uuid::new_v4().simple());
    let args = [json!({"event": {"id": id, "type": kind, "properties": properties}})];
    let deadline = active.hook_deadline("the call");
    let outcome = active.sandbox.call(&deadline, |js| hook.method.apply(js, &args), |_, _| Ok(())).await;
    // A fault is reported once, by whoever takes the plugin down.
    if let Err(problem) = outcome
        && active.sandbox.fault().is_none()
    {
        active.report(within("the \"event\" hook failed", problem).at(hook.location.clone()).during(Stage::Run));
    }
}
