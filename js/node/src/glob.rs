//! Glob patterns, for `Bun.Glob`, `fs.glob` and `path.matchesGlob`.

use std::{io, path::Path};

use globset::{GlobBuilder, GlobMatcher};
use parking_lot::Mutex;
use plugfold_sandbox::{Ops, Text, state};
use rquickjs::{Ctx, Result};
use serde::Deserialize;
use walkdir::{DirEntry, WalkDir};

use crate::system::OrThrow;

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.pure("matches", |ctx: Ctx<'_>, pattern: Text, path: Text| {
        let positive = pattern.trim_start_matches('!');
        let negated = (pattern.len() - positive.len()) % 2 == 1;
        state::<Recent>(&ctx).matches(positive, &path).map(|found| found != negated).or_throw(&ctx)
    })
}

/// Compiling costs far more than matching, and scripts try a few patterns on many paths.
#[derive(Default)]
struct Recent(Mutex<std::collections::HashMap<String, GlobMatcher>>);

impl Recent {
    fn matches(&self, pattern: &str, path: &str) -> io::Result<bool> {
        const KEPT: usize = 256;
        let mut recent = self.0.lock();
        if !recent.contains_key(pattern) {
            if recent.len() == KEPT {
                recent.clear();
            }
            recent.insert(pattern.to_owned(), compile(pattern)?);
        }
        Ok(recent[pattern].is_match(path))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Options {
    dot: bool,
    only_files: bool,
    follow_symlinks: bool,
}

/// The paths under `root` that match, spelt as the pattern spells them.
pub(crate) fn scan(root: &Path, pattern: &str, options: &Options) -> io::Result<Vec<String>> {
    root.read_dir()?;
    // The folders before the first special character need no search.
    let plain = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
    let (base, rest) = pattern.split_at(pattern[..plain].rfind('/').map_or(0, |slash| slash + 1));
    let only_folders = rest.ends_with('/');
    let rest = rest.trim_end_matches('/');
    let (start, matcher) = (root.join(base), compile(rest)?);
    // A wildcard passes over hidden names, unless the pattern spells out the dot.
    let pieces = rest.split('/').chain(rest.split(['/', '{', ',', '}']));
    let dotted: Vec<_> = pieces.filter(|piece| piece.starts_with('.')).flat_map(compile).collect();
    let visible = |entry: &DirEntry| {
        let name = entry.file_name();
        options.dot || !name.as_encoded_bytes().starts_with(b".") || dotted.iter().any(|each| each.is_match(name))
    };

    let depth = if rest.contains("**") { usize::MAX } else { rest.split('/').count() };
    let walk =
        WalkDir::new(&start).min_depth(1).max_depth(depth).follow_links(options.follow_symlinks).sort_by_file_name();
    let wanted = |entry: DirEntry| {
        let path = entry.path().strip_prefix(&start).ok()?;
        let fits = || (!options.only_files || entry.file_type().is_file()) && (!only_folders || entry.path().is_dir());
        (matcher.is_match(path) && fits()).then(|| format!("{base}{}", path.display()))
    };
    Ok(walk.into_iter().filter_entry(visible).flatten().filter_map(wanted).collect())
}

fn compile(pattern: &str) -> io::Result<GlobMatcher> {
    let mut builder = GlobBuilder::new(pattern);
    builder.literal_separator(true).backslash_escape(true).empty_alternates(true).allow_unclosed_class(true);
    Ok(builder.build().map_err(io::Error::other)?.compile_matcher())
}
