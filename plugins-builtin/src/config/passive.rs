//! Slips in the parts of a config that plugfold only passes on. Their shapes differ between OpenCode's versions, so
//! only a near miss of something known is reported.

use plugfold_core::Problem;

use crate::files::{Node, closest};

/// Maps, with their known keys. `*` stands for every entry of the map before it.
const KEYS: [(&[&str], &[&str]); 8] = [
    (&["server"], &["port", "hostname", "mdns", "mdnsDomain", "cors"]),
    (&["watcher"], &["ignore"]),
    (&["enterprise"], &["url"]),
    (&["compaction"], &["auto", "prune", "tail_turns", "preserve_recent_tokens", "reserved", "keep", "buffer"]),
    (
        &["experimental"],
        &["disable_paste_summary", "batch_tool", "openTelemetry", "primary_tools", "mcp_timeout", "policies"],
    ),
    (&["mcp", "*"], &["type", "command", "cwd", "environment", "enabled", "disabled", "timeout", "url", "headers"]),
    (&["formatter", "*"], &["disabled", "command", "environment", "extensions"]),
    (&["lsp", "*"], &["disabled", "command", "env", "extensions", "initialization"]),
];

/// Values that are one of a few words.
const WORDS: [(&[&str], &[&str]); 4] = [
    (&["share"], &["manual", "auto", "disabled"]),
    (&["autoupdate"], &["notify"]),
    (&["logLevel"], &["DEBUG", "INFO", "WARN", "ERROR"]),
    (&["mcp", "*", "type"], &["local", "remote"]),
];

pub(super) fn slips(root: &Node) -> Vec<Problem> {
    let keys = KEYS.iter().flat_map(|(path, known)| at(root, path).into_iter().flat_map(|it| it.misspelt_keys(known)));
    let words = WORDS.iter().flat_map(|(path, known)| at(root, path).into_iter().filter_map(|it| odd_word(&it, known)));
    keys.chain(words).collect()
}

fn at<'a>(root: &Node<'a>, path: &[&str]) -> Vec<Node<'a>> {
    let below = |node: &Node<'a>, key: &str| match key {
        "*" => node.entries().unwrap_or_default(),
        key => Vec::from_iter(node.get(key)),
    };
    path.iter().fold(vec![root.clone()], |nodes, key| nodes.iter().flat_map(|node| below(node, key)).collect())
}

fn odd_word(node: &Node, known: &[&str]) -> Option<Problem> {
    let word = node.value.as_str().filter(|word| !word.is_empty() && !known.contains(word))?;
    let help = match closest(word, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("use `{}`", known.join("` or `")),
    };
    let message = format!("`{}` has the unknown value `{word}`", node.path.join("."));
    Some(Problem::warning("unknown-value", message).at(node.location()).help(help))
}
