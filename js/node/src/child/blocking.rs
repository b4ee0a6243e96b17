//! Running a process to its end while the script waits.

use std::{io, os::unix::process::ExitStatusExt, time::Duration};

use plugfold_sandbox::{Bytes, Serde};
use rquickjs::{Ctx, Object, Result};
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::launch::{Request, launch};
use crate::{
    process::send_signal,
    system::{OrThrow, wait},
    text::Content,
};

/// More than a sandbox can hold. The output is gathered outside its heap, so it needs a bound of its own.
const MAX_OUTPUT: u64 = 1 << 29;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Bounds {
    /// In milliseconds.
    timeout: Option<f64>,
    max_buffer: Option<f64>,
    kill_signal: i32,
}

pub(super) fn run(
    ctx: Ctx<'_>,
    request: Serde<Request>,
    input: Content,
    Serde(bounds): Serde<Bounds>,
) -> Result<Object<'_>> {
    let (mut child, group) = launch(&ctx, &request.0).or_throw(&ctx)?;
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let limit = bounds.max_buffer.map_or(MAX_OUTPUT, |limit| MAX_OUTPUT.min(limit as u64));
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());

    let outcome = wait(&ctx, async {
        let feed = async {
            if let Some(mut pipe) = pipes.0 {
                // A child need not read its input.
                let _ = pipe.write_all(&input.0).await;
            }
            Ok(())
        };
        let talk = async {
            tokio::try_join!(feed, gather(pipes.1, &mut stdout, limit), gather(pipes.2, &mut stderr, limit))?;
            child.wait().await
        };
        let patience = bounds.timeout.map_or(Duration::MAX, |millis| Duration::from_millis(millis as u64));
        let cut_short =
            tokio::time::timeout(patience, talk).await.unwrap_or(Err(nix::errno::Errno::ETIMEDOUT.into())).err();
        if cut_short.is_some() {
            let _ = send_signal(group.pid(), bounds.kill_signal);
        }
        child.wait().await.map(|status| (status, cut_short))
    });
    let (status, cut_short) = outcome.inspect_err(|_| group.kill())?.or_throw(&ctx)?;
    group.leader_ended();

    let result = Object::new(ctx)?;
    result.set("pid", group.pid())?;
    result.set("status", status.code())?;
    result.set("signal", status.signal())?;
    result.set("stdout", Bytes(stdout))?;
    result.set("stderr", Bytes(stderr))?;
    result.set("errno", cut_short.and_then(|error| error.raw_os_error()))?;
    Ok(result)
}

async fn gather(pipe: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>, limit: u64) -> io::Result<()> {
    let Some(pipe) = pipe else { return Ok(()) };
    if pipe.take(limit + 1).read_to_end(into).await? as u64 > limit {
        return Err(nix::errno::Errno::ENOBUFS.into());
    }
    Ok(())
}
