//! The part of a sandbox that can be reached while its JavaScript runs: what decides to stop it.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use foldhash::HashSet;
use parking_lot::Mutex;
use plugfold_core::{Heap, Problem};
use tokio_util::sync::CancellationToken;

use crate::{Deadline, Limits, Pause, Stream, World, executor};

/// How long a turn may keep the executor's only worker.
const SLICE: Duration = Duration::from_millis(25);
/// A timer that throws a new message every millisecond must not fill the host's memory.
const MAX_REPORTS: usize = 100;

pub(crate) type Reporter = Arc<dyn Fn(Problem) + Send + Sync>;

pub(crate) struct Control {
    pub(crate) world: Arc<World>,
    pub(crate) heap: Arc<Heap>,
    pub(crate) limits: Limits,
    /// Why the sandbox has ended, or will when its turn does.
    pub(crate) end: OnceLock<End>,
    /// Cancelled once the runtime has been dropped.
    pub(crate) gone: CancellationToken,
    /// Slots of handles that were dropped, to be freed in the next turn.
    pub(crate) released: Mutex<Vec<usize>>,
    stopping: AtomicBool,
    watched: Mutex<Vec<Deadline>>,
    turn: Mutex<Turn>,
    reports: Mutex<Reports>,
}

pub(crate) enum End {
    Closed,
    Exited(i32, Problem),
    Faulted(Problem),
}

/// Filled in only by turns that last long enough to be polled, so that short ones read no clock.
#[derive(Default)]
struct Turn {
    /// The first poll, and how long the thread had spent blocked by then.
    began: Option<(Instant, Duration)>,
    handed_off: bool,
    overdue: Option<Problem>,
}

#[derive(Default)]
struct Reports {
    reporter: Option<Reporter>,
    seen: HashSet<String>,
}

/// Puts running code under a deadline until it is dropped.
pub(crate) struct Watch<'a>(&'a Control, &'a Deadline);

impl Control {
    pub(crate) fn new(world: World, limits: Limits) -> Self {
        Self {
            world: Arc::new(world),
            heap: Arc::default(),
            limits,
            end: OnceLock::new(),
            gone: CancellationToken::new(),
            released: Mutex::default(),
            stopping: AtomicBool::new(false),
            watched: Mutex::default(),
            turn: Mutex::default(),
            reports: Mutex::default(),
        }
    }

    /// Whether the running JavaScript must stop. QuickJS asks every few thousand instructions.
    pub(crate) fn poll(&self) -> bool {
        if self.stopping() {
            return true;
        }
        let mut turn = self.turn.lock();
        let (began, blocked) = *turn.began.get_or_insert_with(|| (Instant::now(), executor::blocked()));
        let lasted = began.elapsed();
        if lasted < SLICE {
            return false;
        }
        if !std::mem::replace(&mut turn.handed_off, true) {
            executor::hand_off();
        }
        let watched = self.watched.lock();
        // A call that ran out while it waited is no reason to stop a turn that has only just begun.
        let to_blame = |limit: Duration| lasted >= (limit / 2).min(Duration::from_secs(1));
        let overdue =
            |deadline: &&Deadline| deadline.left() == Some(Duration::ZERO) && deadline.limit().is_some_and(to_blame);
        if let Some(deadline) = watched.iter().find(overdue) {
            turn.overdue = Some(deadline.problem("it was still running, perhaps in an endless loop"));
        } else if watched.is_empty() && lasted.saturating_sub(executor::blocked() - blocked) > self.limits.turn {
            let message = format!("ran for {:?} without a break, perhaps in an endless loop", self.limits.turn);
            turn.overdue = Some(Problem::error("timeout", message));
        }
        self.stopping.fetch_or(turn.overdue.is_some(), Relaxed);
        self.stopping()
    }

    pub(crate) fn stopping(&self) -> bool {
        self.stopping.load(Relaxed) || self.end.get().is_some()
    }

    /// Forgets the turn that has just ended, and gives the timeout that stopped it, if one did.
    pub(crate) fn end_turn(&self) -> Option<Problem> {
        self.stopping.store(false, Relaxed);
        std::mem::take(&mut *self.turn.lock()).overdue
    }

    /// Dooms the sandbox. The first cause stands.
    pub(crate) fn fail(&self, problem: Problem) {
        let _ = self.end.set(End::Faulted(problem));
    }

    /// What a call into an ended sandbox fails with.
    pub(crate) fn refusal(&self) -> Problem {
        self.fault().unwrap_or_else(|| Problem::error("closed", format!("{} has been unloaded", self.world.plugin)))
    }

    pub(crate) fn fault(&self) -> Option<Problem> {
        match self.end.get()? {
            End::Closed => None,
            End::Exited(_, problem) | End::Faulted(problem) => Some(problem.clone()),
        }
    }

    pub(crate) fn watch<'a>(&'a self, deadline: &'a Deadline) -> Watch<'a> {
        deadline.start();
        self.watched.lock().push(deadline.clone());
        Watch(self, deadline)
    }

    /// How many calls are in progress under a deadline.
    pub(crate) fn calls(&self) -> usize {
        self.watched.lock().len()
    }

    pub(crate) fn pause_all(&self) -> Vec<Pause> {
        self.watched.lock().iter().map(Deadline::pause).collect()
    }

    pub(crate) fn set_reporter(&self, reporter: Reporter) {
        self.reports.lock().reporter = Some(reporter);
    }

    /// Tells of an error that no call was there to receive, once.
    pub(crate) fn report(&self, problem: Problem) {
        let mut reports = self.reports.lock();
        if reports.seen.len() >= MAX_REPORTS || !reports.seen.insert(problem.to_string()) {
            return;
        }
        let reporter = reports.reporter.clone();
        drop(reports);
        match reporter {
            Some(reporter) => reporter(problem),
            None => self.world.write(Stream::Stderr, format!("{}: {problem}\n", self.world.plugin).as_bytes()),
        }
    }

    /// Lets go of what could keep the sandbox's owner alive, and wakes all that wait on it.
    pub(crate) fn finish(&self) {
        let _ = self.end.set(End::Closed);
        let reports = std::mem::take(&mut *self.reports.lock());
        drop(reports);
        self.heap.note();
        self.gone.cancel();
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let mut watched = self.0.watched.lock();
        if let Some(index) = watched.iter().rposition(|deadline| deadline.is(self.1)) {
            watched.swap_remove(index);
        }
    }
}
