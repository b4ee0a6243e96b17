//! What `process` knows and does. Nothing here changes the host's own process.

use std::path::PathBuf;

use nix::{
    errno::Errno,
    sys::{
        resource::{UsageWho, getrusage},
        signal::{Signal, kill},
        time::TimeValLike,
    },
    unistd::{Pid, getgid, getppid, getuid},
};
use plugfold_sandbox::{Ops, Serde, Stream, Text, world};
use rquickjs::{Ctx, Result, qjs};
use serde_json::json;

use crate::{system::OrThrow, text::Content};

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.pure("facts", facts)?;
    ops.sync("getEnv", |ctx: Ctx<'_>, name: Text| world(&ctx).env.get(&name))?;
    ops.sync("setEnv", |ctx: Ctx<'_>, name: Text, value: Option<Text>| match value {
        // No process can be given a variable that has a NUL in it, so it ends there, as in Node.
        Some(value) => world(&ctx).env.set(&name, value.split('\0').next().unwrap_or_default()),
        None => world(&ctx).env.remove(&name),
    })?;
    ops.sync("envNames", |ctx: Ctx<'_>| world(&ctx).env.vars().keys().cloned().collect::<Vec<_>>())?;
    ops.pure("cwd", |ctx: Ctx<'_>| world(&ctx).cwd().to_string_lossy().into_owned())?;
    ops.sync("chdir", chdir)?;
    ops.sync("print", |ctx: Ctx<'_>, fd: i32, content: Content| world(&ctx).write(stream(fd), &content.0))?;
    ops.sync("kill", |ctx: Ctx<'_>, pid: i32, signal: i32| send_signal(pid, signal).or_throw(&ctx))?;
    ops.sync("usage", usage)?;
    ops.sync("heapSize", heap_size)?;
    ops.sync("umask", umask)
}

/// A path as the script means it. An empty one stays empty, since it names no file.
pub(crate) fn locate(ctx: &Ctx<'_>, path: &str) -> PathBuf {
    if path.is_empty() || path.starts_with('/') { path.into() } else { world(ctx).cwd().join(path) }
}

pub(crate) fn stream(fd: i32) -> Stream {
    if fd == 1 { Stream::Stdout } else { Stream::Stderr }
}

/// Signal 0 only asks whether the process exists.
pub(crate) fn send_signal(pid: i32, signal: i32) -> nix::Result<()> {
    kill(Pid::from_raw(pid), (signal != 0).then(|| Signal::try_from(signal)).transpose()?)
}

fn chdir(ctx: Ctx<'_>, path: Text) -> Result<()> {
    let folder = locate(&ctx, &path).canonicalize().or_throw(&ctx)?;
    if !folder.is_dir() {
        return Err(Errno::ENOTDIR).or_throw(&ctx);
    }
    world(&ctx).set_cwd(folder);
    Ok(())
}

fn facts() -> Serde<serde_json::Value> {
    use std::env::consts::{ARCH, OS};
    let arch = match ARCH {
        "x86_64" => "x64",
        "x86" => "ia32",
        "aarch64" => "arm64",
        other => other,
    };
    Serde(json!({
        "platform": if OS == "macos" { "darwin" } else { OS },
        "arch": arch,
        "pid": std::process::id(),
        "ppid": getppid().as_raw(),
        "execPath": std::env::current_exe().unwrap_or_default().to_string_lossy(),
        "uid": getuid().as_raw(),
        "gid": getgid().as_raw(),
    }))
}

fn usage(ctx: Ctx<'_>) -> Result<Vec<f64>> {
    const RSS_UNIT: f64 = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    let usage = getrusage(UsageWho::RUSAGE_SELF).or_throw(&ctx)?;
    let [user, system] = [usage.user_time(), usage.system_time()].map(|time| time.num_microseconds() as f64);
    Ok(vec![user, system, usage.max_rss() as f64 * RSS_UNIT])
}

fn heap_size(ctx: Ctx<'_>) -> f64 {
    // SAFETY: the context is live, and the structure is plain numbers that the call fills in.
    unsafe {
        let mut usage: qjs::JSMemoryUsage = std::mem::zeroed();
        qjs::JS_ComputeMemoryUsage(qjs::JS_GetRuntime(ctx.as_raw().as_ptr()), &raw mut usage);
        usage.memory_used_size as f64
    }
}

/// The system call can only read the mask by changing it under every other thread.
fn umask() -> u32 {
    crate::os::proc_field("self/status", "Umask").and_then(|mask| u32::from_str_radix(&mask, 8).ok()).unwrap_or(0o022)
}
