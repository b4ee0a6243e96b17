//! What a file operation acts on. A script can use only the descriptors that it opened itself.

use std::{
    collections::HashMap,
    fs::{self, File, Metadata},
    io,
    os::fd::AsRawFd,
    path::PathBuf,
    sync::Arc,
};

use nix::{errno::Errno, fcntl::OFlag, sys::stat::Mode};
use parking_lot::Mutex;
use plugfold_sandbox::{Text, World, state, world};
use rquickjs::{Ctx, FromJs, IntoJs, Result, Value};

use crate::process::locate;

/// A path, resolved against the script's working folder.
pub(crate) struct Place(pub(crate) PathBuf);

pub(super) enum Target {
    Path(PathBuf),
    File(Arc<File>),
    /// Descriptor 0, which is empty, or 1 or 2, which lead to the output sink.
    Standard(i32, Arc<World>),
    /// A descriptor that the script does not have.
    Unknown,
}

#[derive(Default)]
struct Descriptors(Mutex<HashMap<i32, Arc<File>>>);

pub(crate) fn descriptor(ctx: &Ctx<'_>, fd: i32) -> Option<Arc<File>> {
    state::<Descriptors>(ctx).0.lock().get(&fd).cloned()
}

impl Target {
    /// Opens a path. Anything else is open already.
    pub(super) fn open(self, flags: i32, mode: u32) -> io::Result<Self> {
        let Self::Path(path) = self else { return Ok(self) };
        let flags = OFlag::from_bits_retain(flags) | OFlag::O_CLOEXEC;
        let fd = nix::fcntl::open(&path, flags, Mode::from_bits_truncate(mode as _))?;
        Ok(Self::File(Arc::new(fd.into())))
    }

    pub(super) fn file(&self) -> io::Result<&File> {
        match self {
            Self::File(file) => Ok(file),
            _ => Err(Errno::EBADF.into()),
        }
    }

    pub(super) fn metadata(&self, follow: bool) -> io::Result<Metadata> {
        match self {
            Self::Path(path) if follow => fs::metadata(path),
            Self::Path(path) => fs::symlink_metadata(path),
            Self::Standard(..) => fs::metadata("/dev/null"),
            _ => self.file()?.metadata(),
        }
    }
}

impl<'js> FromJs<'js> for Place {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        Ok(Self(locate(ctx, &Text::from_js(ctx, value)?)))
    }
}

impl<'js> FromJs<'js> for Target {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        Ok(match value.as_number().map(|fd| fd as i32) {
            None => Self::Path(Place::from_js(ctx, value)?.0),
            Some(fd @ 0..=2) => Self::Standard(fd, world(ctx)),
            Some(fd) => descriptor(ctx, fd).map_or(Self::Unknown, Self::File),
        })
    }
}

/// Gives the script the descriptor of an opened file.
impl<'js> IntoJs<'js> for Target {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let fd = match self {
            Self::File(file) => {
                let fd = file.as_raw_fd();
                state::<Descriptors>(ctx).0.lock().insert(fd, file);
                fd
            }
            Self::Standard(fd, _) => fd,
            Self::Path(_) | Self::Unknown => -1,
        };
        fd.into_js(ctx)
    }
}

/// A descriptor that the script has given back. The file closes once no operation is using it.
pub(super) struct Released(Target);

impl Released {
    pub(super) fn close(self) -> nix::Result<()> {
        if matches!(self.0, Target::Unknown) { Err(Errno::EBADF) } else { Ok(()) }
    }
}

impl<'js> FromJs<'js> for Released {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let target = Target::from_js(ctx, value)?;
        if let Target::File(file) = &target {
            state::<Descriptors>(ctx).0.lock().remove(&file.as_raw_fd());
        }
        Ok(Self(target))
    }
}
