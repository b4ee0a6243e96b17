//! What differs between two values, field by field, for `explain` and `watch`.

use serde_json::Value;

use super::output::{DIM, GREEN, Output, RED, shorten};

/// The most characters shown of one value.
const WIDTH: usize = 100;

/// One line, fit to print, for each field that differs. The values stand under `name`, which may mark them as secret.
pub(super) fn lines(name: &str, before: Option<&Value>, after: Option<&Value>, out: &Output) -> Vec<String> {
    let mut walk = Walk { out, lines: Vec::new() };
    walk.compare("", name, before, after);
    walk.lines
}

struct Walk<'a> {
    out: &'a Output,
    lines: Vec<String>,
}

impl Walk<'_> {
    fn compare(&mut self, path: &str, name: &str, before: Option<&Value>, after: Option<&Value>) {
        let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        let is_short = |value: &Value| value.to_string().len() <= WIDTH;
        match (before, after) {
            _ if before == after => {}
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                    self.compare(&below(key), key, old.get(key), new.get(key));
                }
            }
            (None, Some(value @ Value::Object(new))) if !is_short(value) => {
                new.iter().for_each(|(key, field)| self.compare(&below(key), key, None, Some(field)));
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                (0..old.len().max(new.len()))
                    .for_each(|at| self.compare(&format!("{path}[{at}]"), name, old.get(at), new.get(at)));
            }
            (None, Some(value @ Value::Array(new))) if path.is_empty() && !is_short(value) => {
                new.iter().enumerate().for_each(|(at, item)| self.compare(&format!("[{at}]"), name, None, Some(item)));
            }
            (Some(value @ Value::Object(_)), None) if path.is_empty() && !is_short(value) => {
                self.lines.push(format!("{RED}removed{RED:#}"));
            }
            _ => self.change(path, name, before, after),
        }
    }

    fn change(&mut self, path: &str, name: &str, before: Option<&Value>, after: Option<&Value>) {
        let [mut before, mut after] = [before, after].map(|value| value.map(|value| self.out.inline(name, value)));
        // Long texts that start alike are shown from shortly before they part.
        if let (Some(old), Some(new)) = (&mut before, &mut after) {
            let shared = old.chars().zip(new.chars()).take_while(|(a, b)| a == b).count();
            if shared > WIDTH / 2 {
                for text in [old, new] {
                    *text = std::iter::once('…').chain(text.chars().skip(shared - WIDTH / 5)).collect();
                }
            }
        }
        let label =
            if path.is_empty() { String::new() } else { format!("{}: ", self.out.clean(path).replace('\n', " ")) };
        let before =
            before.map_or(format!("{DIM}unset{DIM:#}"), |text| format!("{RED}{}{RED:#}", shorten(text, WIDTH)));
        let after =
            after.map_or(format!("{DIM}unset{DIM:#}"), |text| format!("{GREEN}{}{GREEN:#}", shorten(text, WIDTH)));
        self.lines.push(format!("{label}{before} -> {after}"));
    }
}
