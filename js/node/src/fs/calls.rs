//! The file operations that take more than one library call.

use std::{
    ffi::OsString,
    fs::{self, DirBuilder, File, FileType, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{self as unix, DirBuilderExt, FileExt, FileTypeExt, MetadataExt, PermissionsExt},
    path::Path,
    time::UNIX_EPOCH,
};

use nix::{
    errno::Errno,
    fcntl::AT_FDCWD,
    sys::{
        stat::{UtimensatFlags, futimens, utimensat},
        statvfs::statvfs,
        time::TimeSpec,
    },
};
use plugfold_sandbox::Serde;
use rquickjs::convert::List;
use serde_json::{Value, json};

use super::target::Target;
use crate::process::stream;

/// More than a sandbox can hold. It bounds a read of an endless file, which is done outside the sandbox's heap.
const MAX_READ: u64 = 1 << 30;

pub(super) fn text(name: impl Into<OsString>) -> String {
    name.into().to_string_lossy().into_owned()
}

pub(super) fn read_file(target: Target, flags: i32) -> io::Result<Vec<u8>> {
    let target = target.open(flags, 0o666)?;
    if let Target::Standard(..) = target {
        return Ok(Vec::new());
    }
    let size = target.metadata(true)?.len();
    if size < MAX_READ {
        let mut bytes = Vec::with_capacity(size as usize);
        if (target.file()?.take(MAX_READ).read_to_end(&mut bytes)? as u64) < MAX_READ {
            return Ok(bytes);
        }
    }
    Err(Errno::EFBIG.into())
}

pub(super) fn read(target: &Target, length: usize, at: Option<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let count = match (target, at) {
        (Target::Standard(..), _) => 0,
        (_, Some(at)) => target.file()?.read_at(&mut bytes, at)?,
        (_, None) => target.file()?.read(&mut bytes)?,
    };
    bytes.truncate(count);
    Ok(bytes)
}

pub(super) fn write(target: &Target, bytes: &[u8], at: Option<u64>) -> io::Result<usize> {
    match (target, at) {
        (Target::Standard(fd @ 1.., world), _) => world.write(stream(*fd), bytes),
        (_, Some(at)) => target.file()?.write_all_at(bytes, at)?,
        (_, None) => target.file()?.write_all(bytes)?,
    }
    Ok(bytes.len())
}

pub(super) fn write_file(target: Target, bytes: &[u8], flags: i32, mode: u32, flush: bool) -> io::Result<()> {
    let target = target.open(flags, mode)?;
    write(&target, bytes, None)?;
    if flush { target.file()?.sync_all() } else { Ok(()) }
}

pub(super) fn truncate(target: Target, length: u64) -> io::Result<()> {
    target.open(libc::O_WRONLY, 0)?.file()?.set_len(length)
}

pub(super) fn copy(from: &Path, to: &Path, exclusive: bool) -> io::Result<()> {
    let source = fs::metadata(from)?;
    if source.is_dir() {
        return Err(Errno::EISDIR.into());
    }
    if exclusive {
        File::create_new(to)?;
    } else if fs::metadata(to).is_ok_and(|target| (target.dev(), target.ino()) == (source.dev(), source.ino())) {
        // Copying a file onto itself would empty it.
        return Ok(());
    }
    fs::copy(from, to).map(drop)
}

/// In the order that `Stats` takes them.
pub(super) fn stat(target: &Target, follow: bool) -> io::Result<Vec<f64>> {
    let it = target.metadata(follow)?;
    let born = it.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    let (mode, user, group) = (it.mode().into(), it.uid().into(), it.gid().into());
    let fields = [it.dev(), mode, it.nlink(), user, group, it.rdev(), it.blksize(), it.ino(), it.size(), it.blocks()];
    let times = [it.atime(), it.atime_nsec(), it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()];
    let born = [born.as_secs() as f64, born.subsec_nanos().into()];
    Ok([&fields.map(|field| field as f64)[..], &times.map(|time| time as f64), &born].concat())
}

pub(super) fn statfs(path: &Path) -> nix::Result<Serde<Value>> {
    let it = statvfs(path)?;
    Ok(Serde(json!({
        "bsize": it.fragment_size(),
        "blocks": it.blocks(),
        "bfree": it.blocks_free(),
        "bavail": it.blocks_available(),
        "files": it.files(),
        "ffree": it.files_free(),
    })))
}

/// Names with the type bits of their modes, sorted as Node sorts them.
pub(super) fn read_dir(path: &Path) -> io::Result<Vec<List<(String, libc::mode_t)>>> {
    let entry = |entry: fs::DirEntry| Ok(List((text(entry.file_name()), type_bits(entry.file_type()?))));
    let mut entries = fs::read_dir(path)?.map(|each| entry(each?)).collect::<io::Result<Vec<_>>>()?;
    entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));
    Ok(entries)
}

fn type_bits(kind: FileType) -> libc::mode_t {
    let kinds = [
        (kind.is_dir(), libc::S_IFDIR),
        (kind.is_symlink(), libc::S_IFLNK),
        (kind.is_fifo(), libc::S_IFIFO),
        (kind.is_socket(), libc::S_IFSOCK),
        (kind.is_char_device(), libc::S_IFCHR),
        (kind.is_block_device(), libc::S_IFBLK),
    ];
    kinds.into_iter().find_map(|(is, bits)| is.then_some(bits)).unwrap_or(libc::S_IFREG)
}

pub(super) fn mkdir(path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().mode(mode).create(path)
}

/// Gives the first folder that it made.
pub(super) fn mkdir_all(path: &Path, mode: u32) -> io::Result<Option<String>> {
    if path.as_os_str().is_empty() {
        return Err(Errno::ENOENT.into());
    }
    let first = path.ancestors().take_while(|folder| !folder.exists()).last();
    DirBuilder::new().mode(mode).recursive(true).create(path)?;
    Ok(first.map(text))
}

/// Gives the characters that took the place of the template's last six.
pub(super) fn mkdtemp(template: &Path) -> nix::Result<String> {
    let made = text(nix::unistd::mkdtemp(template)?);
    Ok(made[made.len() - 6..].to_owned())
}

pub(super) fn chmod(target: &Target, mode: u32) -> io::Result<()> {
    match target {
        Target::Path(path) => fs::set_permissions(path, Permissions::from_mode(mode)),
        _ => target.file()?.set_permissions(Permissions::from_mode(mode)),
    }
}

/// An id of -1 leaves that owner as it is.
pub(super) fn chown(target: &Target, user: i64, group: i64, follow: bool) -> io::Result<()> {
    let (user, group) = (user.try_into().ok(), group.try_into().ok());
    match target {
        Target::Path(path) if follow => unix::chown(path, user, group),
        Target::Path(path) => unix::lchown(path, user, group),
        _ => unix::fchown(target.file()?, user, group),
    }
}

pub(super) fn utimes(target: &Target, read: f64, changed: f64, follow: bool) -> io::Result<()> {
    // A double holds today's date to about a microsecond; further digits would be noise.
    let [read, changed] = [read, changed].map(|seconds| {
        let micros = (seconds * 1e6).round() as i64;
        TimeSpec::new(micros.div_euclid(1_000_000), micros.rem_euclid(1_000_000) * 1000)
    });
    let flags = if follow { UtimensatFlags::FollowSymlink } else { UtimensatFlags::NoFollowSymlink };
    Ok(match target {
        Target::Path(path) => utimensat(AT_FDCWD, path, &read, &changed, flags),
        _ => futimens(target.file()?, &read, &changed),
    }?)
}
