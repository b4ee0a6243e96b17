//! The operating system's numbers, and what every table of ops needs.

use std::{collections::HashMap, io, pin::pin, time::Duration};

use nix::{errno::Errno, sys::signal::Signal};
use parking_lot::Mutex;
use plugfold_sandbox::{Ops, Thrown, blocking, executor, interrupted};
use rquickjs::{Ctx, IntoJs, Object, Result, Value, convert::List};

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.pure("signals", || Table(Signal::iterator().map(|signal| (signal.to_string(), signal as i32)).collect()))?;
    ops.pure("errnos", || {
        let known = (1..256).map(Errno::from_raw).filter(|errno| *errno != Errno::UnknownErrno);
        let aliases = [("ENOTSUP", libc::ENOTSUP), ("EWOULDBLOCK", libc::EWOULDBLOCK)];
        let aliases = aliases.map(|(name, number)| (name.to_owned(), number));
        Table(known.map(|errno| (format!("{errno:?}"), errno as i32)).chain(aliases).collect())
    })?;
    ops.pure("describe", |number: i32| {
        let errno = Errno::from_raw(number);
        List((format!("{errno:?}"), describe(errno)))
    })?;
    ops.pure("openFlags", || {
        macro_rules! flags {
            ($($name:ident)*) => { Table(vec![$((stringify!($name).to_owned(), libc::$name)),*]) };
        }
        flags!(O_RDONLY O_WRONLY O_RDWR O_CREAT O_EXCL O_NOCTTY O_TRUNC O_APPEND O_DIRECTORY O_NOFOLLOW O_SYNC O_DSYNC O_NONBLOCK)
    })
}

/// Numbers by name, in order.
struct Table(Vec<(String, i32)>);

impl<'js> IntoJs<'js> for Table {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let object = Object::new(ctx.clone())?;
        self.0.into_iter().try_for_each(|(name, number)| object.set(name, number))?;
        Ok(object.into_value())
    }
}

/// Node's words, where they differ from the system's.
fn describe(errno: Errno) -> String {
    match errno {
        Errno::EEXIST => "file already exists".to_owned(),
        Errno::EISDIR => "illegal operation on a directory".to_owned(),
        Errno::EBADF => "bad file descriptor".to_owned(),
        _ => errno.desc().to_lowercase(),
    }
}

pub(crate) trait OrThrow<T> {
    /// Throws an error that carries `errno`, from which the TypeScript makes Node's message.
    fn or_throw(self, ctx: &Ctx<'_>) -> Result<T>;
}

impl<T, E: Into<io::Error>> OrThrow<T> for std::result::Result<T, E> {
    fn or_throw(self, ctx: &Ctx<'_>) -> Result<T> {
        self.map_err(|error| Thrown::from(error.into()).throw(ctx))
    }
}

/// Blocks the script until `work` is done, or until its deadline passes. Other plugins go on.
pub(crate) fn wait<T>(ctx: &Ctx<'_>, work: impl Future<Output = T>) -> Result<T> {
    const CHECK_EVERY: Duration = Duration::from_millis(50);
    let mut work = pin!(work);
    while !interrupted(ctx) {
        let slice = async { tokio::time::timeout(CHECK_EVERY, &mut work).await };
        if let Ok(result) = blocking(|| executor().block_on(slice)) {
            return Ok(result);
        }
    }
    Err(Errno::EINTR).or_throw(ctx)
}

/// What a script holds by number. As a sandbox's state, it is dropped with the sandbox.
pub(crate) struct Resources<T>(Mutex<(u32, HashMap<u32, T>)>);

impl<T> Default for Resources<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Resources<T> {
    pub(crate) fn add(&self, resource: T) -> u32 {
        let (last, all) = &mut *self.0.lock();
        *last += 1;
        all.insert(*last, resource);
        *last
    }

    pub(crate) fn get(&self, id: u32) -> io::Result<T> {
        self.0.lock().1.get(&id).cloned().ok_or(Errno::EBADF.into())
    }

    pub(crate) fn remove(&self, id: u32) -> Option<T> {
        self.0.lock().1.remove(&id)
    }
}
