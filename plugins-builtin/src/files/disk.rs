//! Reading files within limits, and remembering what was looked at.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use plugfold_core::{Location, Problem};
use walkdir::WalkDir;

use crate::Options;

/// One pass over the disk.
pub(crate) struct Disk<'a> {
    pub options: &'a Options,
    pub trail: Trail,
    pub problems: Vec<Problem>,
    /// Substituted values that look like credentials.
    pub secrets: Vec<String>,
}

/// Every path whose change could alter the result of a pass, whether or not it existed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Trail {
    pub paths: BTreeSet<PathBuf>,
    /// The folders that were listed, with the extensions that were sought.
    pub listed: BTreeMap<PathBuf, &'static [&'static str]>,
}

impl<'a> Disk<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, trail: Trail::default(), problems: Vec::new(), secrets: Vec::new() }
    }

    /// A config or markdown file as text, or `None` if there is no such file.
    pub fn text(&mut self, path: &Path) -> Result<Option<String>, Problem> {
        self.text_within(path, self.options.limits.file)
    }

    pub fn text_within(&mut self, path: &Path, limit: u64) -> Result<Option<String>, Problem> {
        self.trail.paths.insert(path.to_owned());
        let bytes = match read(path, limit) {
            Ok(bytes) => bytes,
            Err(error) if is_absent(&error) && !path.is_symlink() => return Ok(None),
            Err(error) => return Err(unreadable(path, &error)),
        };
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed || text.contains('\0') {
            let before = text.split(['\u{fffd}', '\0']).next().unwrap_or_default();
            let line = before.matches('\n').count() as u32 + 1;
            let problem = Problem::error("file-encoding", "the file is not UTF-8 text");
            return Err(problem.at(Location::line(path, line)).help("save it as UTF-8"));
        }
        Ok(Some(text.into_owned()))
    }

    pub fn is_folder(&mut self, path: &Path) -> bool {
        self.trail.paths.insert(path.to_owned());
        path.is_dir()
    }

    /// The files with these extensions at most `depth` levels below `folder`, in JavaScript's string order.
    pub fn list(&mut self, folder: &Path, depth: usize, extensions: &'static [&'static str]) -> Vec<PathBuf> {
        self.trail.paths.insert(folder.to_owned());
        let mut files = Vec::new();
        // Links can reach one folder by exponentially many routes, so each is followed only a few times.
        let mut visits = BTreeMap::<PathBuf, u32>::new();
        let walk = WalkDir::new(folder).follow_links(true).max_depth(depth).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| {
            let is_linked_folder = entry.path_is_symlink() && entry.file_type().is_dir();
            let Some(real) = is_linked_folder.then(|| entry.path().canonicalize().ok()).flatten() else { return true };
            let count = visits.entry(real).or_default();
            *count += 1;
            *count <= 16
        }) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {
                    if entry.depth() < depth {
                        self.trail.listed.insert(entry.into_path(), extensions);
                    }
                }
                Ok(entry) => files.extend(Some(entry.into_path()).filter(|path| is_sought(path, extensions))),
                Err(error) => {
                    let path = error.path().unwrap_or(folder);
                    self.trail.paths.insert(path.to_owned());
                    match error.io_error() {
                        None => self.problems.push(link_loop(path)),
                        Some(cause) if is_absent(cause) && !is_sought(path, extensions) => {}
                        Some(cause) => self.problems.push(unreadable(path, cause)),
                    }
                }
            }
        }
        files.sort_by_cached_key(|path| path.to_string_lossy().encode_utf16().collect::<Vec<_>>());
        files
    }
}

impl Trail {
    /// Whether a change to `changed`, a file or a whole folder, matters.
    pub fn is_touched_by(&self, changed: &Path) -> bool {
        let holds = |next: Option<&PathBuf>| next.is_some_and(|path| path.starts_with(changed));
        let from = || changed.to_owned()..;
        let sought = changed.parent().and_then(|parent| self.listed.get(parent));
        holds(self.paths.range(from()).next())
            || holds(self.listed.range(from()).next().map(|(path, _)| path))
            || sought.is_some_and(|extensions| is_sought(changed, extensions) || changed.is_dir())
    }
}

fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    // Opening a FIFO would wait for a writer, and a device may never end.
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let too_large = || io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over the limit of {limit} bytes"));
    if metadata.len() > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    fs::File::open(path)?.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// Editors' lock and resource files (`.#x.md`, `._x.md`) share the extension and are never content.
fn is_sought(path: &Path, extensions: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_extension = name.rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension));
    has_extension && !name.starts_with(".#") && !name.starts_with("._")
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn unreadable(path: &Path, error: &io::Error) -> Problem {
    let problem = match error.kind() {
        io::ErrorKind::FileTooLarge => {
            Problem::error("file-too-large", format!("cannot read the file: {error}")).help("shorten or split it")
        }
        io::ErrorKind::PermissionDenied => {
            Problem::error("file-unreadable", format!("cannot read it: {error}")).help("check its owner and mode")
        }
        io::ErrorKind::NotFound if path.is_symlink() => {
            Problem::error("file-unreadable", "the link points to nothing").help("repair or delete the link")
        }
        _ => {
            Problem::error("file-unreadable", format!("cannot read it: {error}")).help("put a plain file in its place")
        }
    };
    problem.at(Location::file(path))
}

fn link_loop(path: &Path) -> Problem {
    let problem = Problem::warning("link-loop", "the link leads back to a folder that holds it, so it is not followed");
    problem.at(Location::file(path)).help("delete the link")
}

/// What a file's metadata says of its version. Equal stamps mean that it was not written in between.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    /// Unlike the modification time, this cannot be set back.
    pub changed: SystemTime,
    inode: u64,
    length: u64,
}

impl Stamp {
    /// `None` if there is no file.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let changed = UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        Some(Self { changed, inode: metadata.ino(), length: metadata.len() })
    }
}
