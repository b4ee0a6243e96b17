//! How long a call may take.

use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use plugfold_core::Problem;
use tokio::sync::Notify;

/// The time allowed for a call into a sandbox. Clones share one clock, which starts when the call
/// first gets into the sandbox.
///
/// Past it the call fails with the code `timeout`, and JavaScript that is still computing is stopped.
#[derive(Clone)]
pub struct Deadline(Arc<Inner>);

struct Inner {
    what: Cow<'static, str>,
    clock: Mutex<Clock>,
    changed: Notify,
}

#[derive(Default)]
struct Clock {
    limit: Option<Duration>,
    cancelled: bool,
    started: bool,
    pauses: usize,
    spent: Duration,
    running_since: Option<Instant>,
}

/// Keeps a [`Deadline`]'s clock stopped until it is dropped.
#[must_use]
pub struct Pause(Deadline);

impl Deadline {
    /// `what` is the subject of the message: "setup" gives "setup did not finish within 15s".
    /// A limit of `None` allows any time.
    pub fn new(what: impl Into<Cow<'static, str>>, limit: impl Into<Option<Duration>>) -> Self {
        let clock = Mutex::new(Clock { limit: limit.into(), ..Clock::default() });
        Self(Arc::new(Inner { what: what.into(), clock, changed: Notify::new() }))
    }

    /// Stops the clock, as while the user is being asked something.
    pub fn pause(&self) -> Pause {
        self.adjust(|clock| clock.pauses += 1);
        Pause(self.clone())
    }

    /// Leaves the call only `grace` from now. Call it from another task than the call's own, which
    /// does not run while JavaScript computes.
    pub fn cancel(&self, grace: Duration) {
        self.adjust(|clock| {
            (clock.limit, clock.cancelled) = (Some(grace), true);
            clock.spent = Duration::ZERO;
        });
    }

    pub(crate) fn start(&self) {
        let mut clock = self.0.clock.lock();
        if !std::mem::replace(&mut clock.started, true) && clock.pauses == 0 {
            clock.running_since = Some(Instant::now());
        }
    }

    pub(crate) fn limit(&self) -> Option<Duration> {
        self.0.clock.lock().limit
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The time left, or `None` while the clock cannot run out.
    pub(crate) fn left(&self) -> Option<Duration> {
        let clock = self.0.clock.lock();
        Some(clock.limit?.saturating_sub(clock.spent + clock.running_since?.elapsed()))
    }

    pub(crate) async fn expired(&self) {
        loop {
            let changed = self.0.changed.notified();
            match self.left() {
                Some(Duration::ZERO) => return,
                Some(left) => drop(tokio::time::timeout(left, changed).await),
                None => changed.await,
            }
        }
    }

    /// `doing` completes the sentence, as in "it was waiting for a timer".
    pub(crate) fn problem(&self, doing: &str) -> Problem {
        let clock = self.0.clock.lock();
        let (what, limit) = (&self.0.what, clock.limit.unwrap_or_default());
        let since = if clock.cancelled { " of being cancelled" } else { "" };
        Problem::error("timeout", format!("{what} did not finish within {limit:?}{since}: {doing}"))
    }

    fn adjust(&self, change: impl FnOnce(&mut Clock)) {
        let mut clock = self.0.clock.lock();
        if let Some(since) = clock.running_since.take() {
            clock.spent += since.elapsed();
        }
        change(&mut clock);
        clock.running_since = (clock.started && clock.pauses == 0).then(Instant::now);
        drop(clock);
        self.0.changed.notify_waiters();
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.adjust(|clock| clock.pauses -= 1);
    }
}
