//! Child processes, and the pipes to them.

mod blocking;
mod launch;

use std::{os::unix::process::ExitStatusExt, sync::Arc};

use plugfold_sandbox::{Bytes, Ops, Serde, Text, Thrown, promise, state};
use rquickjs::{Ctx, Promise, Result};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStdin},
    sync::{Mutex, mpsc},
};
use tokio_util::sync::CancellationToken;

use self::launch::{Request, find_program, launch};
use crate::{
    fs::Place,
    process::send_signal,
    system::{OrThrow, Resources},
    text::Content,
};

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.sync("spawn", spawn)?;
    ops.sync("run", blocking::run)?;
    ops.sync("exited", exited)?;
    ops.sync("read", read)?;
    ops.sync("write", write)?;
    ops.sync("close", close)?;
    ops.sync("kill", |ctx: Ctx<'_>, id: u32, signal: i32| {
        state::<Children>(&ctx).get(id).is_ok_and(|child| child.signals.send(signal).is_ok())
    })?;
    ops.sync("release", |ctx: Ctx<'_>, id: u32| drop(state::<Children>(&ctx).remove(id)))?;
    ops.sync("which", |name: Text, search: Text, cwd: Place| {
        find_program(&name, &search, &cwd.0).map(|path| path.to_string_lossy().into_owned())
    })
}

type Children = Resources<Arc<Running>>;
type Output = Box<dyn AsyncRead + Send + Unpin>;

struct Running {
    /// Taken by whoever waits for the exit. Only they send signals, so none reaches a reused process id.
    process: parking_lot::Mutex<Option<(Child, launch::Group, mpsc::UnboundedReceiver<i32>)>>,
    signals: mpsc::UnboundedSender<i32>,
    input: Mutex<Option<ChildStdin>>,
    outputs: [Mutex<Option<Output>>; 2],
    /// By descriptor. Closing a pipe ends the read or write that is waiting on it.
    closed: [CancellationToken; 3],
}

/// Gives the child's id in this table, and its process id.
fn spawn(ctx: Ctx<'_>, Serde(request): Serde<Request>) -> Result<Vec<u32>> {
    let (mut child, group) = launch(&ctx, &request).or_throw(&ctx)?;
    let (pid, input) = (group.pid(), Mutex::new(child.stdin.take()));
    let outputs =
        [child.stdout.take().map(|pipe| Box::new(pipe) as _), child.stderr.take().map(|pipe| Box::new(pipe) as _)];
    let (signals, asked) = mpsc::unbounded_channel();
    let process = Some((child, group, asked)).into();
    let running = Running { process, signals, input, outputs: outputs.map(Mutex::new), closed: Default::default() };
    Ok(vec![state::<Children>(&ctx).add(Arc::new(running)), pid as u32])
}

/// Resolves to the exit code and the signal, of which one is missing.
fn exited(ctx: Ctx<'_>, id: u32) -> Result<Promise<'_>> {
    let process = state::<Children>(&ctx).get(id).or_throw(&ctx)?.process.lock().take();
    let (mut child, group, mut signals) = process.ok_or(nix::errno::Errno::ECHILD).or_throw(&ctx)?;
    promise(&ctx, async move {
        let status = loop {
            tokio::select! {
                status = child.wait() => break status?,
                Some(signal) = signals.recv() => drop(send_signal(group.pid(), signal)),
            }
        };
        group.leader_ended();
        Ok(vec![status.code(), status.signal()])
    })
}

/// Resolves to the next chunk, or to nothing at the end.
fn read(ctx: Ctx<'_>, id: u32, fd: usize) -> Result<Promise<'_>> {
    const CHUNK: usize = 64 << 10;
    let child = state::<Children>(&ctx).get(id).or_throw(&ctx)?;
    let fd = fd.clamp(1, 2);
    promise(&ctx, async move {
        let mut pipe = child.outputs[fd - 1].lock().await;
        let mut chunk = Vec::with_capacity(CHUNK);
        if let Some(open) = pipe.as_mut() {
            child.closed[fd].run_until_cancelled(open.read_buf(&mut chunk)).await.transpose()?;
        }
        if chunk.is_empty() {
            *pipe = None;
        }
        Ok::<_, Thrown>(pipe.is_some().then_some(Bytes(chunk)))
    })
}

fn write(ctx: Ctx<'_>, id: u32, content: Content) -> Result<Promise<'_>> {
    let broken = || std::io::Error::from(nix::errno::Errno::EPIPE);
    let child = state::<Children>(&ctx).get(id);
    promise(&ctx, async move {
        let child = child.map_err(|_| broken())?;
        let mut pipe = child.input.lock().await;
        let written =
            child.closed[0].run_until_cancelled(pipe.as_mut().ok_or_else(broken)?.write_all(&content.0)).await;
        written.transpose()?;
        Ok::<_, Thrown>(())
    })
}

fn close(ctx: Ctx<'_>, id: u32, fd: usize) {
    let Ok(child) = state::<Children>(&ctx).get(id) else { return };
    let fd = fd.min(2);
    child.closed[fd].cancel();
    tokio::spawn(async move {
        match fd {
            0 => *child.input.lock().await = None,
            _ => *child.outputs[fd - 1].lock().await = None,
        }
    });
}
