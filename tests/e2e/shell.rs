//! Whatever is interpolated into a `$` command arrives as that text, wherever it stands.

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::json;

use crate::support::{Project, tool};

const PIECES: &[&str] = &[
    "a", " ", "\t", "\n", "'", "\"", "\\", "$", "`", "$(", ")", "${", "}", "{", ",", "*", "?", "[", "~", "#", ";", "|",
    "&", ">", "<", "!", "=", "-", "%s", "$1", "é", "HOME",
];

/// Where a value stands, and what the command then gets.
const PLACES: &[(&str, &str)] = &[
    ("@", "@"),
    ("--x=@", "--x=@"),
    ("@@", "@@"),
    ("\"a @ b\"", "a @ b"),
    ("'a @ b'", "a @ b"),
    ("\"it's\"@", "it's@"),
    ("'\"'@", "\"@"),
    ("\\\"@", "\"@"),
    ("\"\\\"@\"", "\"@"),
    ("\"$(printf %s. @)\"", "@."),
    ("\"$(printf %s. \"@\")\"", "@."),
];

#[test]
fn an_interpolated_value_stays_text() {
    let run = "const [raw, values] = [args.raw, args.raw.slice(1).map(() => args.value)]
               return await Bun.$(Object.assign([...raw], { raw }), ...values).text()";
    let project = Project::with(&[(".opencode/tools/sh.ts", &tool(run))]);
    let server = project.serve(&[]);
    let config = Config { cases: 100, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    let value = prop::collection::vec(select(PIECES), 0..8).prop_map(|pieces| pieces.concat());
    let outcome = TestRunner::new(proptest::test_runner::contextualize_config(config)).run(
        &(value, prop::collection::vec(select(PLACES), 1..4)),
        |(value, places)| {
            let command = places.iter().fold("printf '<%s>'".to_owned(), |command, it| format!("{command} {}", it.0));
            let expected: String = places.iter().map(|it| format!("<{}>", it.1.replace('@', &value))).collect();
            let reply = server.call("sh", json!({ "raw": command.split('@').collect::<Vec<_>>(), "value": value }));
            prop_assert_eq!(&reply["output"], &expected, "{}", reply);
            Ok(())
        },
    );
    outcome.unwrap();
}
