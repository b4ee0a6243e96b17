//! A sandbox's timers: one queue, and one task that fires them in order, each in its own turn.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use foldhash::HashMap;
use rquickjs::{Ctx, Function, Result};
use tokio::{sync::Notify, time::Instant};

use crate::{Ops, WeakSandbox, engine, executor, realm::realm};

#[derive(Default)]
pub(crate) struct Timers<'js> {
    /// By due time, then by id, which is the order of creation.
    queue: BTreeMap<(Instant, u64), Function<'js>>,
    /// Each timer's due time, and whether it keeps a script running.
    index: HashMap<u64, (Instant, bool)>,
    last_id: u64,
    /// Wakes the task, once there is one.
    alarm: Option<Arc<Notify>>,
    /// When the current turn first started a timer. Like Node, all of a turn's timers count from
    /// one moment, so that their order depends only on their delays.
    pub(crate) epoch: Option<Instant>,
}

impl Timers<'_> {
    pub(crate) fn held(&self) -> usize {
        self.index.values().filter(|(_, held)| *held).count()
    }

    fn next_due(&self) -> Option<Instant> {
        self.queue.first_key_value().map(|((due, _), _)| *due)
    }
}

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.sync("start", start)?;
    ops.sync("stop", |ctx: Ctx<'_>, id: u64| {
        let realm = realm(&ctx);
        let mut timers = realm.timers.borrow_mut();
        let callback = timers.index.remove(&id).and_then(|(due, _)| timers.queue.remove(&(due, id)));
        drop(timers);
        drop(callback);
    })?;
    ops.sync("hold", |ctx: Ctx<'_>, id: u64, held: bool| {
        if let Some(timer) = realm(&ctx).timers.borrow_mut().index.get_mut(&id) {
            timer.1 = held;
        }
    })
}

/// A turn that has lasted longer than this starts its timers from the real time again.
const MAX_DRIFT: Duration = Duration::from_millis(20);

fn start<'js>(ctx: Ctx<'js>, milliseconds: u32, callback: Function<'js>, held: bool) -> u64 {
    let realm = realm(&ctx);
    let mut timers = realm.timers.borrow_mut();
    let now = Instant::now();
    let epoch = timers.epoch.filter(|epoch| now - *epoch < MAX_DRIFT).unwrap_or(now);
    timers.epoch = Some(epoch);
    timers.last_id += 1;
    let (id, due) = (timers.last_id, epoch + Duration::from_millis(milliseconds.into()));
    let soonest = timers.next_due().is_none_or(|next| due < next);
    timers.queue.insert((due, id), callback);
    timers.index.insert(id, (due, held));
    let alarm = timers.alarm.get_or_insert_with(|| {
        let alarm = Arc::new(Notify::new());
        let task = fire_when_due(realm.sandbox.clone(), alarm.clone());
        executor().spawn(realm.control.gone.clone().run_until_cancelled_owned(task));
        alarm
    });
    if soonest {
        alarm.notify_one();
    }
    id
}

async fn fire_when_due(sandbox: WeakSandbox, alarm: Arc<Notify>) {
    let mut next = None;
    loop {
        match next {
            Some(due) if due <= Instant::now() => tokio::task::yield_now().await,
            Some(due) => drop(tokio::time::timeout_at(due, alarm.notified()).await),
            None => alarm.notified().await,
        }
        let Some(sandbox) = sandbox.upgrade() else { return };
        // After a turn that was cut short, the queue is looked at again.
        next = sandbox.quiet().enter(fire_one).await.unwrap_or_else(|_| Some(Instant::now()));
    }
}

fn fire_one(ctx: &Ctx<'_>) -> Result<Option<Instant>> {
    let realm = realm(ctx);
    let mut timers = realm.timers.borrow_mut();
    let due = timers.queue.first_entry().filter(|first| first.key().0 <= Instant::now());
    let Some(((_, id), callback)) = due.map(|first| first.remove_entry()) else { return Ok(timers.next_due()) };
    timers.index.remove(&id);
    drop(timers);
    realm.control.heap.note();
    callback.call(()).or_else(|error| engine::uncaught(ctx, &realm, error))?;
    Ok(realm.timers.borrow().next_due())
}
