//! Keeps a tool's output within what a model can read, and saves the rest.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::Value;

/// How long a saved output is kept.
const RETENTION: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The most that a tool's output may hold, inclusive.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    lines: usize,
    bytes: usize,
}

impl Budget {
    /// Reads the config's `tool_output`.
    pub fn from_config(tool_output: &Value) -> Self {
        let limit = |name: &str, default| {
            tool_output[name].as_u64().filter(|&limit| limit > 0).map_or(default, |limit| limit as usize)
        };
        Self { lines: limit("max_lines", 2000), bytes: limit("max_bytes", 50 * 1024) }
    }

    /// The start of `text` with a marker that counts what is left out, or `None` if all of it fits.
    pub fn cut(self, text: &str) -> Option<String> {
        let by_lines = text.match_indices('\n').nth(self.lines - 1).map_or(text.len(), |(end, _)| end);
        if by_lines <= self.bytes {
            let dropped = text[by_lines..].matches('\n').count();
            return (dropped > 0).then(|| format!("{}\n\n...{dropped} lines truncated...", &text[..by_lines]));
        }
        // Whole lines if there are any, or else as much of the first as fits.
        let line_end = text.as_bytes()[..=self.bytes].iter().rposition(|&byte| byte == b'\n').filter(|&end| end > 0);
        let end = line_end.unwrap_or_else(|| text.floor_char_boundary(self.bytes));
        Some(format!("{}\n\n...{} bytes truncated...", &text[..end], text.len() - end))
    }
}

/// Writes a whole output to a new file in `folder` that only the user can read.
pub(super) fn save(folder: &Path, text: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().prefix("tool_").rand_bytes(26).tempfile_in(folder)?;
    io::Write::write_all(&mut file, text.as_bytes())?;
    Ok(file.keep()?.1)
}

/// Removes the saved outputs that have had their time.
pub(super) fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if entry.file_name().as_encoded_bytes().starts_with(b"tool_") && age.is_some_and(|age| age > RETENTION) {
            _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_at_the_first_limit_reached() {
        for (text, cut) in [
            ("a\nb\nc", None),
            ("0123456789", None),
            ("a\nb\nc\n", Some("a\nb\nc\n\n...1 lines truncated...")),
            ("0123\n56789\nx", Some("0123\n56789\n\n...2 bytes truncated...")),
            ("0123\n567890\nx\ny\nz", Some("0123\n\n...13 bytes truncated...")),
            ("012345678é", Some("012345678\n\n...2 bytes truncated...")),
        ] {
            assert_eq!(Budget { lines: 3, bytes: 10 }.cut(text).as_deref(), cut, "{text:?}");
        }
    }

    #[test]
    fn sweeps_only_old_outputs() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|text| save(folder.path(), text).unwrap());
        let foreign = folder.path().join("notes");
        for path in [&old, &foreign] {
            fs::File::create(path).unwrap().set_modified(std::time::SystemTime::now() - 2 * RETENTION).unwrap();
        }
        sweep(folder.path());
        assert_eq!([&old, &new, &foreign].map(|path| path.exists()), [false, true, true]);
    }
}
