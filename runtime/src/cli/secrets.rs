//! Finds keys and tokens in what is about to be printed.
//!
//! A secret is known by the name that it stands under (`apiKey`, `Authorization`, `GITHUB_TOKEN`), by its form
//! (`Bearer …`, `ghp_…`, a password in a URL), or by its value once that has been seen under such a name.

use std::{
    collections::BTreeSet,
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use heck::ToSnakeCase;
use regex_lite::Regex;
use serde_json::Value;

const MASK: &str = "***";

/// A shorter value turns up in ordinary text by chance, so it is masked only under its name.
const SHORTEST_KNOWN: usize = 8;

/// The secret values that have been seen so far.
#[derive(Default)]
pub(super) struct Secrets {
    known: BTreeSet<String>,
    /// Finds them all in one pass. It is made when first needed.
    finder: OnceLock<AhoCorasick>,
}

impl Secrets {
    /// Remembers `value` if `name` marks it as a secret.
    pub fn learn(&mut self, name: &str, value: &str) {
        if value.len() >= SHORTEST_KNOWN && is_secret(name, value) {
            // "Bearer abc" also gives away "abc".
            let token = value.rsplit(' ').next().filter(|token| token.len() >= SHORTEST_KNOWN);
            if self.known.insert(token.unwrap_or(value).to_owned()) {
                self.finder.take();
            }
        }
    }

    /// Remembers the secrets in a value that stands under `name`.
    pub fn learn_json(&mut self, name: &str, value: &Value) {
        match value {
            Value::String(text) => self.learn(name, text),
            Value::Array(items) => {
                items.iter().for_each(|item| self.learn_json(name, item));
                items
                    .windows(2)
                    .for_each(|pair| flag(&pair[0]).iter().for_each(|flag| self.learn_json(flag, &pair[1])));
            }
            Value::Object(fields) => fields.iter().for_each(|(name, value)| self.learn_json(name, value)),
            _ => {}
        }
    }

    /// Masks the secrets in a value that stands under `name`.
    pub fn mask_json(&self, name: &str, value: &mut Value) {
        match value {
            Value::String(text) if is_secret(name, text) => *text = MASK.into(),
            Value::String(text) => *text = self.mask(text),
            Value::Array(items) => {
                for index in (0..items.len()).rev() {
                    let (before, rest) = items.split_at_mut(index);
                    self.mask_json(before.last().and_then(flag).unwrap_or(name), &mut rest[0]);
                }
            }
            Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| self.mask_json(name, value)),
            _ => {}
        }
    }

    /// Masks the secrets in a message.
    pub fn mask(&self, text: &str) -> String {
        replace(text, self.find(text, Syntax::Prose), |_| MASK.into())
    }

    /// Masks a line of a user's file character for character, so that columns stay true.
    pub fn mask_source(&self, line: &str, is_script: bool) -> String {
        let syntax = if is_script { Syntax::Script } else { Syntax::Data };
        replace(line, self.find(line, syntax), |secret| "*".repeat(secret.chars().count()))
    }

    fn find(&self, text: &str, syntax: Syntax) -> Vec<Range<usize>> {
        static BY_FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"\b(?:Bearer|Basic) ([\w.~+/=-]*[\d._~+/=-][\w.~+/=-]{3,})|://[^\s/:@]*:([^\s/@]+)@|://([\w-]{20,})@",
            )
            .unwrap()
        });
        static BY_PREFIX: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!(r"\b(?:{})[\w.-]{{16,}}", PREFIXES.join("|"))).unwrap());
        static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"([\w-]+)(["']?\s*[:=]\s*)"#).unwrap());
        static VALUE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^(?:"((?:[^"\\\n]|\\.)*)|'([^'\n]*)|`([^`$\n]*)|([^\s"'`&,;{}\[\]]+))"#).unwrap()
        });

        let finder = self.finder.get_or_init(|| {
            // A DFA takes quadratic time to build from a long key that repeats itself.
            let built = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&self.known);
            built.expect("fewer than 2^31 bytes of secrets")
        });
        let mut found: Vec<_> = finder.find_overlapping_iter(text).map(|secret| secret.range()).collect();
        let group =
            |captures: &regex_lite::Captures| captures.iter().skip(1).flatten().next().map(|group| group.range());
        if ["Bearer ", "Basic ", "@"].iter().any(|sign| text.contains(sign)) {
            found.extend(BY_FORM.captures_iter(text).filter_map(|captures| group(&captures)));
        }
        if text.len() > 16 && PREFIXES.iter().any(|prefix| text.contains(prefix)) {
            // A name such as "sk-learn-pipeline-helper" has no digit.
            let keys = BY_PREFIX.find_iter(text).filter(|key| key.as_str().contains(|it: char| it.is_ascii_digit()));
            found.extend(keys.map(|key| key.range()));
        }
        if !text.contains([':', '=']) || !has_word(text) {
            return found;
        }
        for pair in NAME.captures_iter(text).filter(|pair| is_secret_name(&pair[1])) {
            let start = pair.get(2).map_or(0, |separator| separator.end());
            let Some(value) = VALUE.captures(&text[start..]) else { continue };
            let (name, separator, is_bare) = (&pair[1], &pair[2], value.get(4).is_some());
            let is_pair = match syntax {
                Syntax::Data => true,
                Syntax::Script => !is_bare,
                // Messages say "unknown key: x" and "unexpected token: y".
                Syntax::Prose => separator == "=" || !(is_bare || separator == ": " && is_in_sentence(text, &pair)),
            };
            let range = group(&value).map(|range| start + range.start..start + range.end);
            found.extend(range.filter(|range| is_pair && is_secret(name, &text[range.clone()])));
        }
        found
    }
}

/// Whether a word and a space come before the name.
fn is_in_sentence(text: &str, pair: &regex_lite::Captures) -> bool {
    let before = pair.get(1).and_then(|name| text[..name.start()].strip_suffix(' '));
    ["key", "token"].contains(&&pair[1]) && before.is_some_and(|before| before.ends_with(char::is_alphabetic))
}

/// Decides whether an unquoted value after a secret's name is the secret.
#[derive(Clone, Copy)]
enum Syntax {
    Prose,
    Script,
    Data,
}

const WORDS: [&str; 9] = ["key", "token", "secret", "password", "passwd", "passphrase", "auth", "cookie", "credential"];

/// How the keys of well-known services start.
const PREFIXES: [&str; 12] =
    ["sk-", "sk_live_", "ghp_", "gho_", "ghu_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA", "AIza"];

/// An option on a command line, such as `--api-key`, that makes the next word a secret.
fn flag(word: &Value) -> Option<&str> {
    word.as_str().filter(|word| word.starts_with("--") && !word.contains('=') && is_secret_name(word))
}

fn is_secret(name: &str, value: &str) -> bool {
    let is_placeholder = ["{env:", "{file:"].iter().any(|start| value.starts_with(start)) && value.ends_with('}');
    // A tool or a file pattern may well be called "secrets"; its permission is no secret.
    !["", "allow", "ask", "deny"].contains(&value) && !is_placeholder && is_secret_name(name)
}

/// A quick test that every secret's name passes, and little else does.
fn has_word(text: &str) -> bool {
    static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let words = WORDS.iter().chain(&["pat", "access", "refresh"]);
        AhoCorasick::builder().ascii_case_insensitive(true).build(words).unwrap()
    });
    FINDER.is_match(text)
}

fn is_secret_name(name: &str) -> bool {
    const GLUED: [&str; 6] = ["apikey", "token", "secret", "password", "authorization", "credentials"];
    const NOT_THE_THING: [&str; 10] =
        ["url", "endpoint", "path", "file", "dir", "sock", "name", "type", "method", "mode"];
    if !has_word(name) {
        return false;
    }
    let name = name.to_snake_case();
    let is_about_one = name.rsplit('_').next().is_some_and(|last| NOT_THE_THING.contains(&last));
    let marks = |word: &str| WORDS.contains(&word) || word == "pat" || GLUED.iter().any(|end| word.ends_with(end));
    !is_about_one && (name.split('_').any(marks) || ["access", "refresh"].contains(&&*name))
}

fn replace(text: &str, mut ranges: Vec<Range<usize>>, mask: impl Fn(&str) -> String) -> String {
    ranges.sort_by_key(|range| (range.start, usize::MAX - range.end));
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for range in ranges {
        if range.end > done {
            let start = range.start.max(done);
            masked += &text[done..start];
            masked += &mask(&text[start..range.end]);
            done = range.end;
        }
    }
    masked + &text[done..]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn messages_lose_their_secrets_and_nothing_else() {
        let mut secrets = Secrets::default();
        secrets.learn("Authorization", "Bearer abcdefghij");
        secrets.learn("HOME", "/home/somebody");
        for (text, masked) in [
            ("sent abcdefghij from /home/somebody", "sent *** from /home/somebody"),
            ("Bearer sk-123456 was refused", "Bearer *** was refused"),
            ("https://me:hunter2@example.com/?api_key=abc&page=2", "https://me:***@example.com/?api_key=***&page=2"),
            (
                r#"{"apiKey":"a\"b","name":"c"} { token: "x", xApiKey: 'y' }"#,
                r#"{"apiKey":"***","name":"c"} { token: "***", xApiKey: '***' }"#,
            ),
            ("ghp_0123456789abcdefghij, sk-learn-pipeline-helper", "***, sk-learn-pipeline-helper"),
            ("unknown key: modle; Basic authentication failed", "unknown key: modle; Basic authentication failed"),
        ] {
            assert_eq!(secrets.mask(text), masked);
        }
    }

    #[test]
    fn a_long_key_that_repeats_itself_is_masked() {
        let (mut secrets, key) = (Secrets::default(), "x".repeat(200_000));
        secrets.learn("key", &key);
        assert_eq!(secrets.mask(&format!("<{key}>")), "<***>");
    }

    #[test]
    fn source_lines_keep_their_columns() {
        let mask = |line, is_script| Secrets::default().mask_source(line, is_script);
        assert_eq!(mask(r#""apiKey": "clé" "next": 1"#, false), r#""apiKey": "***" "next": 1"#);
        assert_eq!(mask(r#""apiKey": "unclosed"#, false), r#""apiKey": "********"#);
        assert_eq!(mask(r#""apiKey": "{env:KEY}""#, false), r#""apiKey": "{env:KEY}""#);
        assert_eq!(mask("  api_key: abcd", false), "  api_key: ****");
        assert_eq!(mask("const token: string = read('x')", true), "const token: string = read('x')");
    }

    #[test]
    fn a_command_line_is_masked_by_option() {
        let mut value = json!(["serve", "--api-key", "k", "--token=t", "next", "--port", "1"]);
        Secrets::default().mask_json("command", &mut value);
        assert_eq!(value, json!(["serve", "--api-key", "***", "--token=***", "next", "--port", "1"]));
    }

    #[test]
    fn json_is_masked_by_name() {
        let mut value = json!({ "x-api-key": "k", "maxTokens": 5, "tokenUrl": "u", "*.key": "deny", "author": "a" });
        Secrets::default().mask_json("", &mut value);
        assert_eq!(
            value,
            json!({ "x-api-key": "***", "maxTokens": 5, "tokenUrl": "u", "*.key": "deny", "author": "a" })
        );
    }
}
