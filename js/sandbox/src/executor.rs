//! The threads that JavaScript runs on.

use std::{
    cell::Cell,
    sync::{LazyLock, mpsc},
    time::{Duration, Instant},
};

use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};

/// The runtime for all JavaScript and for the engine's tasks.
///
/// It has one worker, so that a call from the engine into a sandbox never changes threads. Whatever
/// would keep that worker for long hands it to another thread first.
pub fn executor() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("plugfold").thread_stack_size(32 << 20).enable_all();
        builder.build().expect("the system refused to start a thread")
    });
    RUNTIME.handle()
}

thread_local! {
    static BLOCKED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Runs work that waits, such as a child process, while other plugins go on.
///
/// It wakes a thread, so it is not worth it for work that takes microseconds.
pub fn blocking<R>(work: impl FnOnce() -> R) -> R {
    let began = Instant::now();
    let result = if shared_runtime().is_some() { tokio::task::block_in_place(work) } else { work() };
    BLOCKED.set(BLOCKED.get() + began.elapsed());
    result
}

/// How long this thread has spent in [`blocking`].
pub(crate) fn blocked() -> Duration {
    BLOCKED.get()
}

/// Leaves the current task running on this thread and all others on a new one.
///
/// `block_in_place` takes the worker back on return unless another thread has picked it up, so this
/// waits until a task has run elsewhere.
pub(crate) fn hand_off() {
    let Some(runtime) = shared_runtime() else { return };
    tokio::task::block_in_place(|| {
        let (ran, proof) = mpsc::channel();
        runtime.spawn(async move { ran.send(()) });
        let _ = proof.recv_timeout(Duration::from_secs(1));
    });
}

fn shared_runtime() -> Option<Handle> {
    Handle::try_current().ok().filter(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread)
}
