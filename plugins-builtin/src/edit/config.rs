//! The plugin lists of one config file, as syntax that can be edited in place.

use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode, CstStringLit};
use plugfold_core::{Location, Problem};
use plugfold_io::file;
use regex_lite::{Captures, Regex};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::Outcome;
use crate::files::SYNTAX;

const BOM: &str = "\u{feff}";
/// Strings and comments, which are passed over, or else an `{env:}` or `{file:}` that stands for JSON.
const BARE_PLACEHOLDER: &str =
    r#""(?:[^"\\]|\\.)*"|//.*|/\*(?s:.*?)\*/|(\{(?:env|file):(?:\{env:[^}\n]+\}|[^}\n])+\})"#;

/// A config file with all its comments and spacing.
pub(super) struct Config {
    pub file: PathBuf,
    bom: &'static str,
    /// The number that stands in the tree for each bare placeholder, and that placeholder.
    masks: Vec<(String, String)>,
    root: CstRootNode,
    object: CstObject,
}

pub(super) struct Entry {
    node: CstNode,
    literal: CstStringLit,
    pub spec: String,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let unreadable =
            |error| Problem::error("file-unreadable", format!("cannot read it: {error}")).at(Location::file(path));
        Self::parse(path, file::read(path).map_err(unreadable)?)
    }

    pub fn parse(path: &Path, bytes: Option<Vec<u8>>) -> Result<Self, Problem> {
        let text = String::from_utf8(bytes.unwrap_or_default()).map_err(|_| {
            Problem::error("file-encoding", "the file is not UTF-8 text")
                .at(Location::file(path))
                .help("save it as UTF-8")
        })?;
        let bom = if text.starts_with(BOM) { BOM } else { "" };
        let (masked, masks) = mask(&text[bom.len()..]);
        let root = CstRootNode::parse(&masked, &SYNTAX).map_err(|error| {
            let at = Location {
                column: Some(error.column_display() as u32),
                ..Location::line(path, error.line_display() as u32)
            };
            Problem::error("config-syntax", format!("the file is not valid JSON: {}", error.kind())).at(at)
        })?;
        let object = root.object_value_or_create();
        let object = object
            .ok_or_else(|| Problem::error("config-syntax", "the file is not a JSON object").at(Location::file(path)))?;
        Ok(Self { file: path.to_owned(), bom, masks, root, object })
    }

    pub fn text(&self) -> String {
        let text = format!("{}{}", self.bom, self.root);
        self.masks.iter().fold(text, |text, (number, placeholder)| text.replacen(number, placeholder, 1))
    }

    pub fn has_list(&self) -> bool {
        !self.lists().is_empty()
    }

    /// The `plugin` list, then V2's `plugins`. Where a key is given twice, the last counts.
    fn lists(&self) -> Vec<(&'static str, Option<CstArray>)> {
        let properties = self.object.properties();
        let last = |key| properties.iter().rfind(|property| property.decoded_name().as_deref() == Some(key));
        ["plugin", "plugins"].into_iter().filter_map(|key| Some((key, last(key)?.array_value()))).collect()
    }

    pub fn entries(&self) -> Vec<Entry> {
        let entry = |node: CstNode| {
            let inner = node.as_array().and_then(|pair| pair.elements().into_iter().next());
            let inner = inner.or_else(|| node.as_object()?.get("package")?.value());
            let literal = inner.as_ref().unwrap_or(&node).as_string_lit()?;
            Some(Entry { spec: literal.decoded_value().ok()?, literal, node })
        };
        let nodes = self.lists().into_iter().filter_map(|(_, list)| list).flat_map(|list| list.elements());
        nodes.filter_map(entry).collect()
    }

    pub fn insert(
        &self,
        spec: &str,
        options: Option<&Value>,
        force: bool,
        listed: Vec<Entry>,
    ) -> Result<(String, Outcome), Problem> {
        let mut listed = listed.into_iter();
        let text = CstInputValue::String(spec.to_owned());
        if let Some(first) = listed.next() {
            if !force || (first.spec == spec && listed.len() == 0) {
                return Ok((first.spec, Outcome::Unchanged));
            }
            first.literal.replace_with(text);
            listed.for_each(|entry| drop(entry.remove()));
            return Ok((spec.to_owned(), Outcome::Replaced));
        }
        let first = self.lists().into_iter().next();
        let (key, list) = first.unwrap_or_else(|| ("plugin", self.object.array_value_or_create("plugin")));
        let list = list.ok_or_else(|| {
            Problem::error("invalid-value", format!("`{key}` is not a list")).at(Location::file(&self.file))
        })?;
        list.append(match options.map(input) {
            None => text,
            Some(options) if key == "plugin" => CstInputValue::Array(vec![text, options]),
            Some(options) => CstInputValue::Object(vec![("package".into(), text), ("options".into(), options)]),
        });
        Ok((spec.to_owned(), Outcome::Added))
    }
}

impl Entry {
    /// Takes it out of its list, and gives its spec.
    pub fn remove(self) -> String {
        let Self { node, spec, .. } = self;
        let is_comma = |it: &CstNode| it.as_token().is_some_and(|token| token.value() == ',');
        if !node.next_siblings().find(|it| !it.is_whitespace() && !is_comma(it)).is_some_and(|it| it.is_comment()) {
            node.remove();
            return spec;
        }
        // `remove` would take the comments beside it too.
        let last_comma = || node.previous_siblings().find(is_comma)?.as_token();
        node.trailing_comma().or_else(last_comma).into_iter().for_each(|comma| comma.remove());
        node.next_sibling().and_then(|next| next.as_whitespace()).into_iter().for_each(|space| space.remove());
        let nothing = CstInputValue::Number(String::new());
        match (node.as_string_lit(), node.as_array()) {
            (Some(text), _) => text.replace_with(nothing),
            (_, Some(pair)) => pair.replace_with(nothing),
            _ => node.as_object().and_then(|object| object.replace_with(nothing)),
        };
        spec
    }
}

/// Puts a number that occurs nowhere else in place of each bare placeholder, which is not JSON.
fn mask(text: &str) -> (String, Vec<(String, String)>) {
    if !text.contains("{env:") && !text.contains("{file:") {
        return (text.to_owned(), Vec::new());
    }
    let (pattern, tag, mut masks) =
        (Regex::new(BARE_PLACEHOLDER).expect("a valid pattern"), xxh3_64(text.as_bytes()), Vec::new());
    let masked = pattern.replace_all(text, |found: &Captures<'_>| {
        let Some(placeholder) = found.get(1) else { return found[0].to_owned() };
        let number = format!("1{:08}{tag}", masks.len());
        masks.push((number.clone(), placeholder.as_str().to_owned()));
        number
    });
    (masked.into_owned(), masks)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
