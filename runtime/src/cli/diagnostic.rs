//! Draws a problem as a compiler would.

use std::{
    collections::HashMap,
    fs::File,
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use plugfold_core::{Location, Problem, Severity};

use super::output::Output;

/// No excerpt is looked for further into a file than this.
const READ_LIMIT: u64 = 16 << 20;

/// A longer line is minified code or data, which an excerpt would not help anyone to read.
const LONGEST_LINE: usize = 4096;

/// The lines of each file that has been quoted.
type Sources = HashMap<PathBuf, Vec<String>>;

/// Each problem with its excerpt, stage and help, in colour and fit to print.
pub(super) fn render<'a>(
    problems: impl IntoIterator<Item = &'a Problem>,
    out: &Output,
) -> impl Iterator<Item = String> {
    let mut sources = Sources::new();
    problems.into_iter().map(move |problem| draw(problem, &mut sources, out))
}

fn draw(problem: &Problem, sources: &mut Sources, out: &Output) -> String {
    let level = if problem.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let message = out.clean(out.relative(&problem.message));
    let (title, detail) = message.split_once('\n').unwrap_or((&message, ""));
    let title = level.primary_title(title);
    let mut group = Group::with_title(if problem.code.is_empty() { title } else { title.id(out.clean(&problem.code)) });

    if let Some(location) = &problem.location {
        let path = out.clean(out.path(&location.file));
        group = match excerpt(location, sources, out) {
            Some((line, text, span)) => group.element(
                Snippet::source(text).line_start(line).path(path).annotation(AnnotationKind::Primary.span(span)),
            ),
            None => group.element(Origin::path(out.clean(out.place(location)))),
        };
    }
    let plugin = problem.plugin.as_ref().map(|plugin| format!("plugin {}", out.path(Path::new(plugin))));
    let stage = problem.stage.map(|stage| format!("stage {stage}"));
    let context = out.clean(plugin.into_iter().chain(stage).collect::<Vec<_>>().join(", "));
    let notes = [detail.to_owned(), context].into_iter().filter(|note| !note.is_empty());
    let help = problem.help.as_ref().map(|help| Level::HELP.message(out.clean(help)));
    Renderer::styled().render(&[group.elements(notes.map(|note| Level::NOTE.message(note))).elements(help)])
}

/// The number and text of the line, and the part of it to underline: the word at the column, or all of it.
fn excerpt(location: &Location, sources: &mut Sources, out: &Output) -> Option<(usize, String, Range<usize>)> {
    let number = location.line? as usize;
    let lines = sources.entry(location.file.clone()).or_insert_with_key(|file| read_lines(file).unwrap_or_default());
    // What is left open at the end of a file is placed after its last line.
    let is_past_end = number == lines.len() + 1;
    let (number, column) = if is_past_end { (lines.len(), None) } else { (number, location.column) };
    let line = lines.get(number.checked_sub(1)?).filter(|line| line.len() <= LONGEST_LINE)?;
    let is_script =
        location.file.extension().is_some_and(|end| !["json", "jsonc", "md"].iter().any(|data| end == *data));
    let line = out.clean_source(line, is_script);

    let span = match column {
        Some(column) => {
            let start =
                line.char_indices().nth(column.saturating_sub(1) as usize).map_or(line.len(), |(index, _)| index);
            start..start + token_length(&line[start..])
        }
        None => line.len() - line.trim_start().len()..line.len(),
    };
    Some((number, line, span))
}

fn read_lines(file: &Path) -> Option<Vec<String>> {
    let mut bytes = Vec::new();
    // Opening a FIFO would wait for a writer.
    file.is_file().then_some(())?;
    File::open(file).ok()?.take(READ_LIMIT).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(String::from).collect())
}

fn token_length(text: &str) -> usize {
    match text.chars().next() {
        Some(quote @ ('"' | '\'')) => text[1..].find(quote).map_or(1, |end| end + 2),
        Some(first) => {
            text.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(text.len()).max(first.len_utf8())
        }
        None => 0,
    }
}
