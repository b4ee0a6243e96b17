//! Markdown files read again and again: parsed only when changed, and never lost to a broken edit.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use plugfold_core::Problem;
use xxhash_rust::xxh3::xxh3_64;

use super::{Disk, Markdown, Stamp};
use crate::Dirs;

/// A file system's clock can be this coarse, so a younger file may be written again under the same stamp.
const TICK: Duration = Duration::from_secs(2);

/// What a markdown file can be read as.
pub(crate) trait Page: Sized {
    /// `name` is the one that the file's path gives. Warnings go into `markdown`.
    fn read(name: &str, markdown: &mut Markdown, dirs: &Dirs) -> Result<Self, Problem>;

    /// What stands in for a file that has never been readable, given as much of its text as there is.
    fn stand_in(_name: &str, _file: &Path, _text: Option<&str>) -> Option<Self> {
        None
    }
}

/// The files of one kind, as the last pass saw them.
pub(crate) struct Pages<T> {
    last: HashMap<PathBuf, Parsed<T>>,
    current: HashMap<PathBuf, Parsed<T>>,
}

struct Parsed<T> {
    name: String,
    /// Its stamp when it was last read, if any later write must change it.
    stamp: Option<Stamp>,
    hash: Option<u64>,
    good: Option<Arc<T>>,
    problems: Vec<Problem>,
}

impl<T: Page> Pages<T> {
    pub fn read(&mut self, file: &Path, name: &str, disk: &mut Disk) -> Option<Arc<T>> {
        let stamp = Stamp::of(file).filter(|stamp| stamp.changed.elapsed().is_ok_and(|age| age > TICK));
        let known = self.current.remove(file).or_else(|| self.last.remove(file)).filter(|known| known.name == name);
        let (parsed, page) = match known {
            Some(known) if stamp.is_some() && known.stamp == stamp && known.problems.is_empty() => {
                disk.trail.paths.insert(file.to_owned());
                let page = known.good.clone();
                (known, page)
            }
            known => {
                let text = disk.text(file).transpose()?;
                let parsed = Parsed { stamp, ..Parsed::new(&text, known, file, name, disk) };
                let page = parsed.good.clone().or_else(|| T::stand_in(name, file, text.as_deref().ok()).map(Arc::new));
                (parsed, page)
            }
        };
        disk.problems.extend(parsed.problems.iter().cloned());
        self.current.insert(file.to_owned(), parsed);
        page
    }

    /// Ends a pass, and forgets the files that it did not meet.
    pub fn finish(&mut self) {
        self.last = std::mem::take(&mut self.current);
    }
}

impl<T: Page> Parsed<T> {
    fn new(text: &Result<String, Problem>, known: Option<Self>, file: &Path, name: &str, disk: &Disk) -> Self {
        let hash = text.as_ref().ok().map(|text| xxh3_64(text.as_bytes()));
        let last_good = match known {
            Some(known) if hash.is_some() && known.hash == hash => return known,
            known => known.and_then(|known| known.good),
        };
        let page = text.as_ref().map_err(Clone::clone).and_then(|text| {
            let mut markdown = Markdown::parse(text, file, disk.options.limits.nesting)?;
            Ok((Some(Arc::new(T::read(name, &mut markdown, &disk.options.dirs)?)), markdown.warnings))
        });
        let (good, problems) = page.unwrap_or_else(|mut problem| {
            problem.help.get_or_insert_with(|| "the file does not apply until this is corrected".into());
            (last_good, vec![problem])
        });
        Self { name: name.to_owned(), stamp: None, hash, good, problems }
    }
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { last: HashMap::new(), current: HashMap::new() }
    }
}
