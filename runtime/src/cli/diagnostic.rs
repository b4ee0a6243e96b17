//! Draws a problem as a compiler would.

use std::{fs::File, io::Read, ops::Range, path::Path};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use plugfold_core::{Location, Problem, Severity};

use super::output::Output;

/// No excerpt is looked for further into a file than this.
const READ_LIMIT: u64 = 16 << 20;

/// The problem with its excerpt, stage and help, in colour and fit to print.
pub(super) fn render(problem: &Problem, out: &Output) -> String {
    let level = if problem.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let message = out.clean(&problem.message);
    let (title, detail) = message.split_once('\n').unwrap_or((&message, ""));
    let title = level.primary_title(title);
    let mut group = Group::with_title(if problem.code.is_empty() { title } else { title.id(out.clean(&problem.code)) });

    if let Some(location) = &problem.location {
        let path = out.clean(out.path(&location.file));
        group = match excerpt(location, out) {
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
fn excerpt(location: &Location, out: &Output) -> Option<(usize, String, Range<usize>)> {
    let (number, mut bytes) = (location.line? as usize, Vec::new());
    // Opening a FIFO would wait for a writer.
    location.file.is_file().then_some(())?;
    File::open(&location.file).ok()?.take(READ_LIMIT).read_to_end(&mut bytes).ok()?;
    let source = String::from_utf8_lossy(&bytes);
    let line = source.trim_start_matches('\u{feff}').lines().nth(number.checked_sub(1)?)?;
    let is_script =
        location.file.extension().is_some_and(|end| !["json", "jsonc", "md"].iter().any(|data| end == *data));
    let line = out.clean_source(line, is_script);

    let span = match location.column {
        Some(column) => {
            let start =
                line.char_indices().nth(column.saturating_sub(1) as usize).map_or(line.len(), |(index, _)| index);
            start..start + token_length(&line[start..])
        }
        None => line.len() - line.trim_start().len()..line.len(),
    };
    Some((number, line, span))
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
