//! Keys of a hooks object that will never be called, or not by OpenCode.

use plugfold_core::{Problem, hooks::KNOWN};

/// What the types of OpenCode's events start with.
const EVENT_FAMILIES: &str = "catalog command file global installation integration lsp mcp message permission plugin \
                              project pty question reference server session todo tui vcs workspace worktree";

/// The warning for a key that is no hook.
pub(super) fn unknown(name: &str) -> Problem {
    let (score, nearest) = KNOWN
        .iter()
        .map(|known| (similarity(name, known), known))
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .expect("there are known hooks");
    // "permission.asked" is an event, although it is also two letters from a hook.
    let is_event = name.split_once('.').is_some_and(|(family, rest)| {
        EVENT_FAMILIES.split(' ').any(|known| known == family) && (score < 0.8 || rest.ends_with("ed"))
    });
    if is_event {
        return Problem::warning("hook-is-event", format!("{name:?} is an event, not a hook, so it is never called"))
            .help(format!("handle it in the `event` hook: if (event.type === {name:?}) ..."));
    }
    let problem = Problem::warning("hook-unknown", format!("{name:?} is not a hook, so it is never called"));
    if score >= 0.6 {
        problem.help(format!("did you mean {nearest:?}?"))
    } else {
        problem.help(format!("the hooks are {}", KNOWN.join(", ")))
    }
}

fn similarity(name: &str, known: &str) -> f64 {
    let bare = |name: &str| name.trim_start_matches("experimental.").to_lowercase();
    strsim::normalized_damerau_levenshtein(&bare(name), &bare(known))
}

/// The warning for something that plugfold accepts and OpenCode does not.
pub(crate) fn not_in_opencode(message: impl std::fmt::Display) -> Problem {
    Problem::warning("not-in-opencode", message)
}

#[test]
fn unknown_keys_get_the_advice_that_fits() {
    for (name, code, advice) in [
        ("tool.execute.befor", "hook-unknown", "\"tool.execute.before\"?"),
        ("tools", "hook-unknown", "\"tool\"?"),
        ("session.compacting", "hook-unknown", "\"experimental.session.compacting\"?"),
        ("command.execute.befor", "hook-unknown", "\"command.execute.before\"?"),
        ("session.idle", "hook-is-event", "event.type"),
        ("session.compacted", "hook-is-event", "event.type"),
        ("permission.asked", "hook-is-event", "event.type"),
        ("stop", "hook-unknown", "the hooks are"),
    ] {
        let problem = unknown(name);
        assert_eq!(problem.code, code, "{name}");
        assert!(problem.help.unwrap().contains(advice), "{name}");
    }
}
