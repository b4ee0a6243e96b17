//! Runs each folder of `tests/cases` against `plugfold serve`.
//!
//! `case.json` says where to start and what to call, `project/` and `home/` are the files, and `expected.json` holds
//! the answers. `CASE=tool-context` picks the cases whose names start that way.

use std::{fs, panic, path::Path, sync::LazyLock};

use regex_lite::Regex;
use serde_json::{Map, Value, json};

use crate::support::{Project, Server, eventually, mentions};

const DOMAINS: [&str; 7] = ["agent", "command", "skill", "reference", "provider", "model", "integration"];

/// Entries that exist with no configuration. A case sees one only if its `builtins` names it.
const BUILT_IN: [&str; 12] = [
    "agent/build",
    "agent/plan",
    "agent/general",
    "agent/explore",
    "agent/compaction",
    "agent/title",
    "agent/summary",
    "command/init",
    "command/review",
    "skill/customize-opencode",
    "integration/opencode",
    "integration/openai",
];

/// The fields of a built-in entry that each product words in its own way.
const WORDING: [&str; 4] = ["description", "system", "template", "content"];

#[test]
fn every_case_gives_its_expected_answers() {
    let prefix = std::env::var("CASE").unwrap_or_default();
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases");
    let names = fs::read_dir(&cases).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.starts_with(&prefix)).collect();
    assert!(!names.is_empty(), "no case starts with {prefix:?}");
    names.sort();
    names.retain(|name| {
        panic::catch_unwind(|| check(&cases.join(name))).inspect_err(|_| eprintln!("in {name}\n")).is_err()
    });
    assert!(names.is_empty(), "failed: {names:?}");
}

fn check(folder: &Path) {
    let read = |name| serde_json::from_slice::<Value>(&fs::read(folder.join(name)).unwrap()).unwrap();
    let (case, expected) = (read("case.json"), read("expected.json"));
    let (project, has_timers) = lay_out(folder, &case);
    let flags: Vec<_> = items(&case["flags"]).map(text).collect();
    let server = project.serve(&flags);
    let seen = Observer { project: &project, server: &server, case: &case };

    let domains = || DOMAINS.into_iter().filter(|domain| expected.get(domain).is_some());
    let differs = |domain| difference(&expected[domain], &seen.domain(domain), domain);
    // The first answer must be complete, unless a plugin goes on working in a timer.
    if has_timers && domains().count() > 0 {
        std::thread::sleep(std::time::Duration::from_secs(1));
        eventually("the timers have run", || domains().find_map(differs).is_none());
    }
    assert_eq!(domains().find_map(differs), None);

    if let Some(wanted) = expected.get("tool") {
        let mut tools = server.list("tool");
        tools.sort_by(|a, b| text(&a["id"]).cmp(text(&b["id"])));
        assert_eq!(difference(wanted, &seen.portable(&tools.into()), "tool"), None);
    }
    if let Some(wanted) = expected.get("config") {
        assert_eq!(difference(wanted, &seen.portable(&prune(&server.get("/config"), wanted)), "config"), None);
    }
    for (hook, wanted) in items(&case["hooks"]).zip(items(&expected["hooks"])) {
        let reply = server.hook(text(&hook["name"]), hook["input"].clone(), hook["output"].clone());
        meets(&seen.portable(&reply), wanted);
    }
    for (call, wanted) in items(&case["calls"]).zip(items(&expected["calls"])) {
        meets(&seen.portable(&server.call(text(&call["tool"]), call["args"].clone())), wanted);
    }
    mentions(server.process.log(), &items(&case["reported"]).map(text).collect::<Vec<_>>());
}

/// Copies a case into a scratch folder, and says whether its scripts use timers.
fn lay_out(folder: &Path, case: &Value) -> (Project, bool) {
    let (mut project, mut has_timers) = (Project::with(&[]), false);
    for entry in walkdir::WalkDir::new(folder).min_depth(2).into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() {
            let contents = fs::read(entry.path()).unwrap();
            has_timers |= ["setTimeout", "sleep"].iter().any(|word| String::from_utf8_lossy(&contents).contains(word));
            project.write(&format!("../{}", entry.path().strip_prefix(folder).unwrap().display()), contents);
        }
    }
    project.cwd = project.root.join(text(&case["cwd"]));
    for (name, value) in case["env"].as_object().unwrap() {
        let root = project.root.display();
        let value =
            text(value).replace("$PROJECT", &format!("{root}/project")).replace("$HOME", &format!("{root}/home"));
        project.env.insert(name.clone(), value);
    }
    (project, has_timers)
}

/// Puts a server's answers into the form of `expected.json`.
struct Observer<'a> {
    project: &'a Project,
    server: &'a Server,
    case: &'a Value,
}

impl Observer<'_> {
    fn domain(&self, domain: &str) -> Value {
        static LOOKALIKE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(PROJECT|HOME|TMP|CWD_TO_HOME)").unwrap());
        let mut entries = self.server.list(domain);
        entries.retain_mut(|entry| {
            let key = format!("{domain}/{}", text(entry.get("id").unwrap_or(&entry["name"])));
            let Some(kept) = self.case["builtins"].get(&key) else { return !BUILT_IN.contains(&&*key) };
            let wanted = |field: &str| !WORDING.contains(&field) || items(kept).any(|kept| kept == field);
            entry.as_object_mut().unwrap().retain(|field, _| wanted(field));
            true
        });
        let up = "../".repeat(Path::new(text(&self.case["cwd"])).components().count());
        let json = LOOKALIKE.replace_all(&Value::from(entries).to_string(), "$$$0").into_owned();
        let json = json.replace(&format!("{up}home/.local/"), "$CWD_TO_HOME/.local/");
        serde_json::from_str(&self.placeholders(&json)).unwrap()
    }

    fn portable(&self, value: &Value) -> Value {
        static ID: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\b(ses|msg|prt|per|tool|call)_[0-9A-Za-z]{26}\b").unwrap());
        serde_json::from_str(&ID.replace_all(&self.placeholders(&value.to_string()), "$$ID")).unwrap()
    }

    fn placeholders(&self, json: &str) -> String {
        ["project", "home", "tmp"].iter().fold(json.to_owned(), |json, name| {
            json.replace(self.project.root.join(name).to_str().unwrap(), &format!("${}", name.to_uppercase()))
        })
    }
}

/// Asserts that the reply to a call or a hook is what is wanted, in its exact or its looser form.
fn meets(reply: &Value, wanted: &Value) {
    if let Some(piece) = wanted.get("error_contains") {
        assert!(reply["error"].as_str().is_some_and(|error| error.contains(text(piece))), "{reply} is not {wanted}");
    } else if let Some(start) = wanted.get("output_starts") {
        let output = text(&reply["output"]);
        assert!(output.starts_with(text(start)) && output.len() as u64 <= wanted["max_bytes"].as_u64().unwrap());
        mentions(output, &items(&wanted["output_contains"]).map(text).collect::<Vec<_>>());
    } else {
        let field = if reply.get("error").is_some() { "error" } else { "output" };
        assert_eq!(difference(wanted, &json!({ field: reply[field] }), "reply"), None);
    }
}

/// The first place where two values differ. `1` equals `1.0`, and the order of keys carries no meaning.
fn difference(expected: &Value, actual: &Value, at: &str) -> Option<String> {
    let absent = json!("<absent>");
    match (expected, actual) {
        (Value::Object(e), Value::Object(a)) => e.keys().chain(a.keys()).find_map(|key| {
            difference(e.get(key).unwrap_or(&absent), a.get(key).unwrap_or(&absent), &format!("{at}.{key}"))
        }),
        (Value::Array(e), Value::Array(a)) if e.len() == a.len() => {
            e.iter().zip(a).enumerate().find_map(|(index, (e, a))| difference(e, a, &format!("{at}[{index}]")))
        }
        (Value::Number(e), Value::Number(a)) if e.as_f64() == a.as_f64() => None,
        _ => (expected != actual).then(|| format!("{at}: expected {expected}, got {actual}")),
    }
}

/// The parts of `value` that `shape` names.
fn prune(value: &Value, shape: &Value) -> Value {
    match shape.as_object() {
        Some(shape) if !shape.is_empty() && value.is_object() => {
            let named = shape.iter().filter_map(|(key, shape)| Some((key.clone(), prune(value.get(key)?, shape))));
            named.collect::<Map<_, _>>().into()
        }
        _ => value.clone(),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}
