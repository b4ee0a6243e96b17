//! Markdown files read again and again: parsed only when changed, and never lost to a broken edit.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use plugfold_core::Problem;
use xxhash_rust::xxh3::xxh3_64;

use super::{Disk, Markdown};
use crate::Dirs;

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
    hash: Option<u64>,
    good: Option<Arc<T>>,
    problems: Vec<Problem>,
}

impl<T: Page> Pages<T> {
    pub fn read(&mut self, file: &Path, name: &str, disk: &mut Disk) -> Option<Arc<T>> {
        let text = disk.text(file).transpose()?;
        let hash = text.as_ref().ok().map(|text| xxh3_64(text.as_bytes()) ^ xxh3_64(name.as_bytes()));
        let parsed = match self.current.remove(file).or_else(|| self.last.remove(file)) {
            Some(known) if hash.is_some() && known.hash == hash => known,
            known => {
                let page = text.as_ref().map_err(Clone::clone).and_then(|text| {
                    let mut markdown = Markdown::parse(text, file, disk.options.limits.nesting)?;
                    Ok((T::read(name, &mut markdown, &disk.options.dirs)?, markdown.warnings))
                });
                match page {
                    Ok((page, problems)) => Parsed { hash, good: Some(Arc::new(page)), problems },
                    Err(mut problem) => {
                        problem.help.get_or_insert_with(|| "the file does not apply until this is corrected".into());
                        Parsed { hash, good: known.and_then(|known| known.good), problems: vec![problem] }
                    }
                }
            }
        };
        disk.problems.extend(parsed.problems.iter().cloned());
        let page = parsed.good.clone().or_else(|| T::stand_in(name, file, text.as_deref().ok()).map(Arc::new));
        self.current.insert(file.to_owned(), parsed);
        page
    }

    /// Ends a pass, and forgets the files that it did not meet.
    pub fn finish(&mut self) {
        self.last = std::mem::take(&mut self.current);
    }
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { last: HashMap::new(), current: HashMap::new() }
    }
}
