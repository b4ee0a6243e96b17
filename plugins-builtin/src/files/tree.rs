//! A JSON value with the position of each of its parts.

use std::{
    cell::RefCell,
    collections::HashMap,
    fmt::Display,
    path::{Path, PathBuf},
};

use plugfold_core::{Location, Origin, Problem};
use serde::Deserialize;
use serde_json::{Map, Value};

/// A parsed config or front matter.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tree {
    pub file: PathBuf,
    pub value: Value,
    pub spot: Spot,
}

/// Where a value is written: at its key, if it has one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spot {
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// By key, or by index written as text.
    pub parts: HashMap<String, Spot>,
    /// Why the value is not what its author meant, such as a missing `{file:}`.
    pub fault: Option<Box<Problem>>,
}

/// One value inside a [`Tree`]. Its errors name the key and the line.
#[derive(Clone)]
pub(crate) struct Node<'a> {
    pub value: &'a Value,
    pub file: &'a Path,
    /// The keys that lead here.
    pub path: Vec<String>,
    /// Its own spot, or else that of the nearest value around it.
    spot: &'a Spot,
    is_own_spot: bool,
    /// If set, a bad optional field counts as absent and its problem goes here.
    pub forgiven: Option<&'a RefCell<Vec<Problem>>>,
}

impl Tree {
    /// A value that was never text, all at one place.
    pub fn at(location: &Location, value: Value) -> Self {
        let spot = Spot { line: location.line, column: location.column, ..Spot::default() };
        Self { file: location.file.clone(), value, spot }
    }

    pub fn root(&self) -> Node<'_> {
        let Self { value, file, spot } = self;
        Node { value, file, path: Vec::new(), spot, is_own_spot: true, forgiven: None }
    }

    /// Replaces the value at `path` by the one in `other`, and says whether both have one.
    pub fn graft(&mut self, path: &[String], other: &Self) -> bool {
        let theirs = path.iter().try_fold(&other.value, |value, key| value.get(key));
        let ours = path.iter().try_fold(&mut self.value, |value, key| value.get_mut(key));
        let (Some(ours), Some(theirs)) = (ours, theirs) else { return false };
        ours.clone_from(theirs);
        if let Some(spot) = path.iter().try_fold(&mut self.spot, |spot, key| spot.parts.get_mut(key)) {
            (spot.parts, spot.fault) = Default::default();
        }
        true
    }

    pub fn remove(&mut self, path: &[String]) {
        fn step<'a>(value: &'a mut Value, key: &String) -> Option<&'a mut Value> {
            if value.is_array() { value.get_mut(key.parse::<usize>().ok()?) } else { value.get_mut(key) }
        }
        let Some((last, parents)) = path.split_last() else { return };
        match (parents.iter().try_fold(&mut self.value, step), last.parse::<usize>()) {
            (Some(Value::Object(map)), _) => drop(map.shift_remove(last)),
            (Some(Value::Array(list)), Ok(index)) if index < list.len() => drop(list.remove(index)),
            _ => {}
        }
    }
}

/// Makes a map in JavaScript's key order: array indexes first, ascending, then the rest as written.
pub(super) fn object(mut entries: Vec<(String, Value, Spot)>) -> (Value, Spot) {
    let index = |key: &str| key.parse::<u32>().ok().filter(|index| index.to_string() == key);
    entries.sort_by_key(|(key, ..)| index(key).map_or(u64::MAX, u64::from));
    let (mut map, mut spot) = (Map::new(), Spot::default());
    for (key, value, part) in entries {
        map.insert(key.clone(), value);
        spot.parts.insert(key, part);
    }
    (Value::Object(map), spot)
}

/// As in JavaScript, `12.0` is the whole number 12.
pub(super) fn number(number: f64) -> Value {
    if number as i64 as f64 == number && number.abs() < 2f64.powi(53) { (number as i64).into() } else { number.into() }
}

pub(super) fn array(items: Vec<(Value, Spot)>) -> (Value, Spot) {
    let (values, spots): (Vec<_>, Vec<_>) = items.into_iter().unzip();
    let parts = spots.into_iter().enumerate().map(|(index, spot)| (index.to_string(), spot)).collect();
    (Value::Array(values), Spot { parts, ..Spot::default() })
}

impl<'a> Node<'a> {
    pub fn get(&self, key: &str) -> Option<Self> {
        self.value.get(key).map(|value| self.part(key, value))
    }

    /// The last key of the path.
    pub fn key(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    pub fn entries(&self) -> Result<Vec<Self>, Problem> {
        let map = self.value.as_object().ok_or_else(|| self.expected("a map"))?;
        Ok(map.iter().map(|(key, value)| self.part(key, value)).collect())
    }

    pub fn items(&self) -> Result<Vec<Self>, Problem> {
        let list = self.value.as_array().ok_or_else(|| self.expected("a list"))?;
        Ok(list.iter().enumerate().map(|(index, value)| self.part(&index.to_string(), value)).collect())
    }

    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T, Problem> {
        serde_path_to_error::deserialize(self.value).map_err(|error| {
            let mut node = self.clone();
            for segment in error.path() {
                node = match segment {
                    serde_path_to_error::Segment::Seq { index } => node.part(&index.to_string(), &node.value[index]),
                    serde_path_to_error::Segment::Map { key } => node.part(key, &node.value[key]),
                    _ => node,
                };
            }
            node.invalid(plain_words(&error.inner().to_string()))
        })
    }

    /// The value of a key that may be absent, but not null.
    pub fn field<T: Deserialize<'a>>(&self, key: &str) -> Result<Option<T>, Problem> {
        match (self.get(key).map(|node| node.parse()).transpose(), self.forgiven) {
            (Err(problem), Some(forgiven)) => {
                forgiven.borrow_mut().extend(Some(problem).filter(|_| !self.value[key].is_null()));
                Ok(None)
            }
            (field, _) => field,
        }
    }

    pub fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.value.get(key).is_some())
    }

    /// Its place for `explain`, with the line of each key as that of the field `field_of` gives for it.
    pub fn origin(&self, field_of: impl Fn(&str) -> Vec<&str>) -> Origin {
        self.cite_keys(Origin::new(Location { column: None, ..self.location() }), &[], field_of)
    }

    /// Adds the line of each key to `origin`, for fields below `prefix`.
    pub fn cite_keys(&self, origin: Origin, prefix: &[&str], field_of: impl Fn(&str) -> Vec<&str>) -> Origin {
        let keys = self.value.as_object().filter(|_| self.is_own_spot).into_iter().flat_map(Map::keys);
        let lines = keys.filter_map(|key| Some((key, self.spot.parts.get(key)?.line?)));
        lines.fold(origin, |origin, (key, line)| origin.field([prefix, &field_of(key)].concat(), line))
    }

    pub fn required<T: Deserialize<'a>>(&self, key: &str) -> Result<T, Problem> {
        self.get(key).ok_or_else(|| self.invalid(format!("`{key}` is missing")))?.parse()
    }

    /// Fails if a substitution failed anywhere inside.
    pub fn sound(&self) -> Result<(), Problem> {
        fn fault(spot: &Spot) -> Option<&Problem> {
            let first = || spot.parts.values().filter_map(fault).min_by_key(|p| p.location.as_ref().map(position));
            spot.fault.as_deref().or_else(first)
        }
        fn position(location: &Location) -> (Option<u32>, Option<u32>) {
            (location.line, location.column)
        }
        fault(self.spot).filter(|_| self.is_own_spot).cloned().map_or(Ok(()), Err)
    }

    pub fn location(&self) -> Location {
        Location { file: self.file.to_owned(), line: self.spot.line, column: self.spot.column }
    }

    pub fn invalid(&self, cause: impl Display) -> Problem {
        let message =
            if self.path.is_empty() { cause.to_string() } else { format!("`{}`: {cause}", self.path.join(".")) };
        Problem::error("invalid-value", message).at(self.location())
    }

    pub fn expected(&self, what: &str) -> Problem {
        let found = match self.value {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "text",
            Value::Array(_) => "a list",
            Value::Object(_) => "a map",
        };
        self.invalid(format!("expected {what}, found {found}"))
    }

    /// Warns of each key outside `known`.
    pub fn unknown_keys(&self, known: &[&str]) -> Vec<Problem> {
        self.warn_of_keys(known, true)
    }

    /// Warns of each key that nearly is one of `known`, for maps in which any key is allowed.
    pub fn misspelt_keys(&self, known: &[&str]) -> Vec<Problem> {
        self.warn_of_keys(known, false)
    }

    fn warn_of_keys(&self, known: &[&str], is_closed: bool) -> Vec<Problem> {
        let unknown = self.entries().unwrap_or_default().into_iter().filter(|node| !known.contains(&node.key()));
        let warn = |node: Self| {
            let help = match closest(node.key(), known.iter().copied()) {
                Some(key) => format!("did you mean `{key}`?"),
                None if is_closed => "remove it: it has no effect".to_owned(),
                None => return None,
            };
            let problem = Problem::warning("unknown-key", format!("unknown key `{}`", node.path.join(".")));
            Some(problem.at(node.location()).help(help))
        };
        unknown.filter_map(warn).collect()
    }

    fn part(&self, key: &str, value: &'a Value) -> Self {
        let own = self.spot.parts.get(key).filter(|_| self.is_own_spot);
        let path = self.path.iter().cloned().chain([key.to_owned()]).collect();
        Self { value, path, spot: own.unwrap_or(self.spot), is_own_spot: own.is_some(), ..*self }
    }
}

/// Puts serde's complaint in the terms of JSON rather than of Rust.
fn plain_words(complaint: &str) -> String {
    let Some((found, expected)) = complaint.rsplit_once(", expected ") else { return complaint.to_owned() };
    let expected = match expected {
        "a nonzero u64" => "a whole number above 0",
        "u64" => "a whole number",
        "f64" | "a JSON number" => "a number",
        "a borrowed string" | "a string" => "text",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        "string or map" => "a word",
        _ if expected.starts_with("struct ") || expected.starts_with("internally tagged") => "a map",
        _ => expected,
    };
    let found = ["invalid type: ", "invalid value: ", "unknown variant "]
        .iter()
        .fold(found, |rest, opening| rest.trim_start_matches(opening));
    format!("expected {expected}, found {found}")
}

/// The name that `word` is most likely a slip for.
pub(crate) fn closest<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = plain(word);
    let allowed = if word.len() > 6 { 2 } else { usize::from(word.len() > 3) };
    let score = |name: &'a str| {
        let plain = plain(name);
        let gap = Some(plain.len().abs_diff(word.len())).filter(|gap| *gap <= allowed)?;
        // Of two equally near, one of the same length is likelier: its letters were swapped.
        Some((Some(strsim::osa_distance(&word, &plain)).filter(|distance| *distance <= allowed)?, gap, name))
    };
    names.into_iter().filter_map(score).min().map(|(.., name)| name)
}
