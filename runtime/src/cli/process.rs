//! The standard streams, signals and allocator of this process.

use std::{fs::File, io, os::fd::AsFd, process::ExitCode};

use tokio::signal::unix::{SignalKind, signal};

/// Has all threads allocate from the main heap. glibc grows any other by a system call for each page, which is an
/// eighth of a start.
pub(super) fn share_heap() {
    // SAFETY: the call only sets a parameter, and no other thread has been started.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
}

/// Takes stdout for results, and leaves stderr in its place. Whatever a plugin or its children write, and however
/// they write it, then stays out of the results.
pub(super) fn take_stdout() -> io::Result<File> {
    let own = io::stdout().as_fd().try_clone_to_owned()?;
    nix::unistd::dup2_stdout(io::stderr())?;
    Ok(own.into())
}

/// Takes stdin likewise, and leaves an empty one.
pub(super) fn take_stdin() -> io::Result<File> {
    let own = io::stdin().as_fd().try_clone_to_owned()?;
    nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
    Ok(own.into())
}

/// Listens from now on for a request to stop, and gives the exit code that shells expect after it.
pub(super) fn interruption() -> impl Future<Output = ExitCode> {
    let wait = |kind: SignalKind| {
        let listener = signal(kind);
        async move {
            match listener {
                Ok(mut listener) => _ = listener.recv().await,
                // The signal keeps its default effect, which also ends the process.
                Err(_) => std::future::pending().await,
            }
            ExitCode::from(128 + kind.as_raw_value() as u8)
        }
    };
    let (interrupt, terminate) = (wait(SignalKind::interrupt()), wait(SignalKind::terminate()));
    async {
        tokio::select! {
            code = interrupt => code,
            code = terminate => code,
        }
    }
}
