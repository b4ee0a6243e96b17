//! Markdown with YAML front matter.

use std::{fmt, path::Path};

use plugfold_core::{Location, Problem};
use serde::de::{self, Deserialize, Deserializer};
use serde_json::{Map, Value};
use serde_saphyr::{Spanned, UserMessageFormatter, budget::BudgetBreach};

use super::{
    NOT_IN_OPENCODE,
    jsonc::too_deep,
    tree::{self, Spot, Tree},
};

const MISPLACED: &str = "front-matter-misplaced";

/// A few lines of aliases can stand for more values, or more bytes of text, than memory holds.
const MAX_VALUES: usize = 20_000;
const MAX_TEXT: usize = 16 << 20;

/// A markdown file, split.
pub(crate) struct Markdown<'a> {
    /// Always a map. Keys with no value are left out.
    pub front: Tree,
    pub body: &'a str,
    /// The line on which the body starts.
    pub body_line: u32,
    pub warnings: Vec<Problem>,
    /// The keys that have no value.
    blank: Vec<String>,
}

impl<'a> Markdown<'a> {
    pub fn parse(text: &'a str, file: &Path, nesting: usize) -> Result<Self, Problem> {
        let top = Location::line(file, 1);
        let front = Tree::at(&top, Map::new().into());
        let mut markdown = Self { front, body: text, body_line: 1, warnings: Vec::new(), blank: Vec::new() };
        let Some((yaml, body)) = split(text).map_err(|problem| problem.at(top.clone()))? else {
            markdown.warnings.extend(misplaced(text, text, file));
            return Ok(markdown);
        };
        markdown.body = body;
        markdown.body_line += text[..text.len() - body.len()].matches('\n').count() as u32;
        let Yaml(value, spot) = parse_yaml(yaml, nesting)
            .or_else(|error| match error.budget_breach() {
                Some(_) => Err(error),
                None => parse_yaml(&repair(yaml, file, nesting, &mut markdown.warnings), nesting),
            })
            .map_err(|error| invalid_yaml(&error, file, nesting))?;
        match value {
            Value::Null => markdown.warnings.extend(misplaced(text, body, file)),
            Value::Object(mut map) => {
                markdown.blank = map.iter().filter(|(_, value)| value.is_null()).map(|(key, _)| key.clone()).collect();
                map.retain(|_, value| !value.is_null());
                (markdown.front.value, markdown.front.spot.parts) = (map.into(), spot.parts);
            }
            _ => return Err(syntax("the front matter is not a map").at(top).help("write one `key: value` a line")),
        }
        Ok(markdown)
    }

    /// The warning, if its front matter is not at the very start.
    pub fn misplaced(&self) -> Option<&Problem> {
        self.warnings.iter().find(|warning| warning.code == MISPLACED)
    }

    /// Warns of each of these keys that has no value, for which OpenCode drops the file.
    pub fn warn_of_blanks(&mut self, known: &[&str]) {
        for key in self.blank.iter().filter(|key| known.contains(&key.as_str())) {
            let line = self.front.spot.parts.get(key).and_then(|spot| spot.line).unwrap_or(1);
            let message = format!("`{key}` has no value, for which OpenCode 1.19 ignores the whole file");
            let problem = Problem::warning(NOT_IN_OPENCODE, message).at(Location::line(&self.front.file, line));
            self.warnings.push(problem.help("remove the line or give a value; one that starts with `#` needs quotes"));
        }
    }
}

/// The front matter, from the end of its opening line so that line numbers match the file's, and the body.
fn split(text: &str) -> Result<Option<(&str, &str)>, Problem> {
    let Some(rest) = text.strip_prefix("---").filter(|rest| !rest.starts_with('-')) else { return Ok(None) };
    let (language, rest) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
    if language.trim_end().contains('\r') {
        return Err(syntax("the lines end in a bare carriage return").help("save the file with LF or CRLF line ends"));
    }
    if !["", "yaml", "yml", "json"].contains(&language.trim()) {
        return Err(syntax("front matter must be YAML").help("leave `---` alone on the first line"));
    }
    let unclosed = || syntax("the front matter is never closed").help("end it with a line `---`");
    let (yaml, body) = rest.split_once("\n---").ok_or_else(unclosed)?;
    let body = body.split_once('\n').filter(|(rest, _)| rest.trim().is_empty()).map_or(body, |(_, body)| body);
    Ok(Some((&rest[..=yaml.len()], body)))
}

/// Front matter that is in `body`, the end of `text`, is read as text, which its author would not notice. It gets there
/// below a blank line or a doubled `---`, or for want of its opening line.
fn misplaced(text: &str, body: &str, file: &Path) -> Option<Problem> {
    let trimmed = body.trim_start();
    let is_front_matter = match split(trimmed).ok()? {
        Some((yaml, _)) => yaml.lines().any(|line| key_and_value(line).is_some()),
        // Prose such as "Note: this" starts with a capital.
        None => trimmed.split_once("\n---").is_some_and(|(yaml, _)| {
            let is_key = |line: &str| line.starts_with(char::is_lowercase) && key_and_value(line).is_some();
            is_key(yaml) && yaml.lines().all(|line| is_key(line) || line.starts_with([' ', '#']))
        }),
    };
    is_front_matter.then(|| {
        let line = text[..text.len() - trimmed.len()].matches('\n').count() as u32 + 1;
        Problem::warning(MISPLACED, "this front matter is read as text, and none of its keys apply")
            .at(Location::line(file, line))
            .help("one `---` must be the very first line of the file")
    })
}

/// Quotes the values that people write as plain text and YAML refuses: `Use when: x` and `[a] [b]`.
fn repair(yaml: &str, file: &Path, nesting: usize, warnings: &mut Vec<Problem>) -> String {
    let mut lines: Vec<String> = yaml.lines().map(str::to_owned).collect();
    for index in 0..lines.len() {
        let Some((key, value)) = key_and_value(&lines[index]) else { continue };
        let is_hint = value.starts_with('[') && value.ends_with(']');
        let has_colon = value.contains(':') && !value.starts_with(['"', '\'', '|', '>', '{', '#']);
        let continues = |line: &&String| line.starts_with(' ') && key_and_value(line.trim_start()).is_none();
        let end = index + 1 + lines[index + 1..].iter().take_while(continues).count();
        if !(is_hint || has_colon) || parse_yaml(&lines[index..end].join("\n"), nesting).is_ok() {
            continue;
        }
        if !has_colon || key.contains('-') {
            let message = format!("`{key}` is not valid YAML, so OpenCode 1.19 takes the front matter for body text");
            let problem = Problem::warning(NOT_IN_OPENCODE, message).help("put the value in quotes");
            warnings.push(problem.at(Location::line(file, index as u32 + 1)));
        }
        let text: Vec<_> = [value].into_iter().chain(lines[index + 1..end].iter().map(|line| line.trim())).collect();
        lines[index] = format!("{key}: {}", Value::from(text.join("\n")));
        lines[index + 1..end].fill(String::new());
    }
    lines.join("\n") + "\n"
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let is_key = key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    is_key.then(|| (key, value.trim()))
}

fn parse_yaml(yaml: &str, nesting: usize) -> Result<Yaml, Box<serde_saphyr::Error>> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: nesting, max_nodes: MAX_VALUES, max_total_scalar_bytes: MAX_TEXT },
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(yaml, options).map_err(Box::new)
}

fn invalid_yaml(error: &serde_saphyr::Error, file: &Path, nesting: usize) -> Problem {
    let rendered = error.render_with_formatter(&UserMessageFormatter);
    let cause = rendered.split(" at line ").next().unwrap_or_default();
    let (line, column) = error.location().map_or((1, 1), |at| (at.line().max(1) as u32, at.column().max(1) as u32));
    let at = Location { file: file.to_owned(), line: Some(line), column: Some(column) };
    match error.budget_breach() {
        Some(BudgetBreach::Depth { .. }) => return too_deep(nesting).at(at),
        Some(_) => {
            let message = format!(
                "with its aliases filled in, the front matter is over the limit of {MAX_VALUES} values or {MAX_TEXT} bytes"
            );
            return Problem::error("front-matter-too-large", message).at(at).help("shorten it");
        }
        None => {}
    }
    let help = "indent with spaces, and put values that hold `:`, `#`, `*` or brackets in quotes";
    syntax(&format!("the front matter is not valid YAML: {cause}")).at(at).help(help)
}

fn syntax(message: &str) -> Problem {
    Problem::error("front-matter-syntax", message)
}

/// A YAML value as JSON, with the positions of its keys.
struct Yaml(Value, Spot);

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlVisitor)
    }
}

struct YamlVisitor;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Yaml, E> {
            Ok(Yaml(value.into(), Spot::default()))
        }
    )*};
}

impl<'de> de::Visitor<'de> for YamlVisitor {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_str: &str);

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Yaml, E> {
        Ok(Yaml(tree::number(value), Spot::default()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Yaml, E> {
        Ok(Yaml(Value::Null, Spot::default()))
    }

    fn visit_none<E: de::Error>(self) -> Result<Yaml, E> {
        self.visit_unit()
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Yaml, A::Error> {
        let mut items = Vec::new();
        while let Some(Spanned { value: Yaml(value, spot), referenced, .. }) = list.next_element()? {
            items.push((value, placed(spot, referenced)));
        }
        let (value, spot) = tree::array(items);
        Ok(Yaml(value, spot))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Yaml, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, Yaml(value, spot))) = map.next_entry::<Spanned<String>, _>()? {
            entries.push((key.value, value, placed(spot, key.referenced)));
        }
        let (value, spot) = tree::object(entries);
        Ok(Yaml(value, spot))
    }
}

fn placed(spot: Spot, at: serde_saphyr::Location) -> Spot {
    Spot { line: Some(at.line() as u32), column: Some(at.column() as u32), ..spot }
}
