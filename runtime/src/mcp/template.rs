//! Fills a command's template with what the user typed after its name.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(?:ARGUMENTS|([1-9]\d{0,2})\b)").unwrap());
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""([^"]*)"|'([^']*)'|(\S+)"#).unwrap());

/// `$ARGUMENTS` is all of the text, and `$1`, `$2`… are its words, of which the highest takes the rest. A template
/// with no placeholder has the text appended. Shell and file references stay text.
pub(super) fn expand(template: &str, arguments: &str) -> String {
    if !PLACEHOLDER.is_match(template) && !arguments.trim().is_empty() {
        return format!("{template}\n\n{arguments}");
    }
    let words = WORD.captures_iter(arguments).filter_map(|word| Some(word.iter().skip(1).flatten().next()?.as_str()));
    let words: Vec<_> = words.collect();
    let position = |placeholder: &Captures| placeholder.get(1)?.as_str().parse::<usize>().ok();
    let highest = PLACEHOLDER.captures_iter(template).filter_map(|placeholder| position(&placeholder)).max();
    let fill = |placeholder: &Captures| match position(placeholder) {
        None => arguments.to_owned(),
        Some(at) if Some(at) == highest => words.get(at - 1..).unwrap_or_default().join(" "),
        Some(at) => words.get(at - 1).copied().unwrap_or_default().to_owned(),
    };
    PLACEHOLDER.replace_all(template, fill).into_owned()
}

#[test]
fn fills_placeholders_once() {
    assert_eq!(expand("Fix $ARGUMENTS!", "$1 it's"), "Fix $1 it's!");
    assert_eq!(expand("$2 <- $1", "'a b' c d"), "c d <- a b");
    assert_eq!(expand("$1|$3", "a"), "a|");
    assert_eq!(expand("Review", "main"), "Review\n\nmain");
    assert_eq!(expand("Review", ""), "Review");
}
