//! File operations. Each is prepared on the script's thread, then run there or in the background.

mod calls;
mod target;

use std::{fs, io, os::unix::fs::symlink};

use nix::{errno::Errno, unistd::AccessFlags};
use plugfold_sandbox::{Bytes, Ops, Serde, Text, Thrown, executor, promise};
use rquickjs::{Ctx, FromJs, IntoJs, Result, Value, convert::List};

pub(crate) use self::target::{Place, descriptor};
use self::target::{Released, Target};
use crate::{
    glob,
    system::{OrThrow, wait},
    text::{Content, decode},
};

pub(crate) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    ops.sync("exists", |place: Place| place.0.exists())?;
    ops.sync("call", |ctx: Ctx<'js>, op: String, args: Value<'js>| {
        let slow = may_wait(&op, &args);
        let job = prepare(&ctx, &op, args)?;
        let result = if slow { wait(&ctx, in_background(job))? } else { job() };
        result.or_throw(&ctx)
    })?;
    ops.sync("start", |ctx: Ctx<'js>, op: String, args: Value<'js>| {
        let running = in_background(prepare(&ctx, &op, args)?);
        promise(&ctx, async { running.await.map_err(Thrown::from) })
    })
}

type Job = Box<dyn FnOnce() -> io::Result<Reply> + Send>;
type Convert = dyn for<'js> FnOnce(&Ctx<'js>) -> Result<Value<'js>> + Send;

/// Any op's result, on its way back to the script.
struct Reply(Box<Convert>);

impl<'js> IntoJs<'js> for Reply {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        (self.0)(ctx)
    }
}

fn prepare<'js>(ctx: &Ctx<'js>, op: &str, args: Value<'js>) -> Result<Job> {
    macro_rules! job {
        (|$($name:ident: $kind:ty),*| $work:expr) => {{
            let List(($($name,)*)) = List::<($($kind,)*)>::from_js(ctx, args)?;
            Ok(Box::new(move || $work.map(reply).map_err(io::Error::from)))
        }};
    }
    match op {
        "access" => job!(|at: Place, mode: i32| nix::unistd::access(&at.0, AccessFlags::from_bits_truncate(mode))),
        "chmod" => job!(|file: Target, mode: u32| calls::chmod(&file, mode)),
        "chown" => job!(|file: Target, user: i64, group: i64, follow: bool| calls::chown(&file, user, group, follow)),
        "close" => job!(|file: Released| file.close()),
        "copyfile" => job!(|from: Place, to: Place, exclusive: bool| calls::copy(&from.0, &to.0, exclusive)),
        "glob" => {
            job!(|root: Place, pattern: Text, options: Serde<glob::Options>| glob::scan(&root.0, &pattern, &options.0))
        }
        "link" => job!(|from: Place, to: Place| fs::hard_link(from.0, to.0)),
        "mkdir" => job!(|at: Place, mode: u32| calls::mkdir(&at.0, mode)),
        "mkdirAll" => job!(|at: Place, mode: u32| calls::mkdir_all(&at.0, mode)),
        "mkdtemp" => job!(|prefix: Place| calls::mkdtemp(&prefix.0)),
        "open" => job!(|file: Target, flags: i32, mode: u32| file.open(flags, mode)),
        "read" => job!(|file: Target, length: usize, at: Option<u64>| calls::read(&file, length, at).map(Bytes)),
        "readFile" => job!(|file: Target, flags: i32| calls::read_file(file, flags).map(Bytes)),
        "readText" => job!(|file: Target, flags: i32| calls::read_file(file, flags).map(|bytes| decode(bytes, "utf8"))),
        "readdir" => job!(|at: Place| calls::read_dir(&at.0)),
        "readlink" => job!(|at: Place| fs::read_link(at.0).map(calls::text)),
        "realpath" => job!(|at: Place| fs::canonicalize(at.0).map(calls::text)),
        "removeAll" => job!(|at: Place| fs::remove_dir_all(at.0)),
        "rename" => job!(|from: Place, to: Place| fs::rename(from.0, to.0)),
        "rmdir" => job!(|at: Place| fs::remove_dir(at.0)),
        "stat" => job!(|file: Target, follow: bool| calls::stat(&file, follow)),
        "statfs" => job!(|at: Place| calls::statfs(&at.0)),
        "symlink" => job!(|target: Text, at: Place| symlink(target.0, at.0)),
        "sync" => job!(|file: Target| file.file().and_then(|file| file.sync_all())),
        "truncate" => job!(|file: Target, length: u64| calls::truncate(file, length)),
        "unlink" => job!(|at: Place| fs::remove_file(at.0)),
        "utimes" => {
            job!(|file: Target, read: f64, changed: f64, follow: bool| calls::utimes(&file, read, changed, follow))
        }
        "write" => job!(|file: Target, content: Content, at: Option<u64>| calls::write(&file, &content.0, at)),
        "writeFile" => job!(|file: Target, content: Content, flags: i32, mode: u32, flush: bool| {
            calls::write_file(file, &content.0, flags, mode, flush)
        }),
        _ => Err(Errno::ENOSYS).or_throw(ctx),
    }
}

fn reply(value: impl for<'js> IntoJs<'js> + Send + 'static) -> Reply {
    Reply(Box::new(move |ctx| value.into_js(ctx)))
}

/// Starts at once, so that a write which nobody awaits is not lost with its sandbox.
fn in_background(job: Job) -> impl Future<Output = io::Result<Reply>> {
    let task = executor().spawn_blocking(job);
    async { task.await? }
}

/// Whether a blocking call could hold up other plugins: it walks a tree, or its file is a pipe or a device.
fn may_wait(op: &str, args: &Value<'_>) -> bool {
    match op {
        "glob" | "removeAll" | "sync" => true,
        "open" | "read" | "readFile" | "readText" | "write" | "writeFile" | "copyfile" => {
            let file = args.as_array().and_then(|args| args.get::<Target>(0).ok());
            file.and_then(|file| file.metadata(true).ok()).is_some_and(|found| !found.is_file() && !found.is_dir())
        }
        _ => false,
    }
}
