//! The syntax of `explain` paths: names joined by dots, with `[0]` for an index and `["a.b"]` for an exact name.

/// One step of a path as it was typed.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Step {
    pub name: String,
    /// It stood in brackets, so it is a whole name and never part of one that has dots.
    pub exact: bool,
}

/// Splits a path into steps, or says what is wrong with it.
pub(super) fn parse(path: &str) -> Result<Vec<Step>, String> {
    let (mut steps, mut rest) = (Vec::new(), path);
    loop {
        let (step, after) = match rest.strip_prefix('[') {
            Some(inner) if inner.starts_with('"') => quoted(inner)?,
            Some(inner) if let Some((index, after)) = index(inner) => (Step { name: index.into(), exact: true }, after),
            _ => {
                let is_end = |&(at, sign): &(usize, &str)| sign == "." || opens_step(&rest[at + 1..]);
                let end = rest.match_indices(['.', '[']).find(is_end).map_or(rest.len(), |(at, _)| at);
                (Step { name: rest[..end].into(), exact: false }, &rest[end..])
            }
        };
        steps.push(step);
        rest = match after.strip_prefix('.') {
            Some("") => return Err("it ends with a dot".into()),
            Some(next) => next,
            None if after.is_empty() => return Ok(steps),
            None if after.starts_with('[') => after,
            None => return Err(format!("a dot is missing before `{after}`")),
        };
    }
}

/// Other brackets are part of a name, as in the model `sonnet[1m]`.
fn opens_step(inner: &str) -> bool {
    inner.starts_with('"') || index(inner).is_some()
}

fn index(inner: &str) -> Option<(&str, &str)> {
    inner.split_once(']').filter(|(digits, _)| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

fn quoted(inner: &str) -> Result<(Step, &str), String> {
    let mut strings = serde_json::Deserializer::from_str(inner).into_iter::<String>();
    let name = strings.next().and_then(Result::ok).ok_or("a quoted name is not a JSON string")?;
    let after = inner[strings.byte_offset()..].strip_prefix(']').ok_or("a `]` is missing")?;
    Ok((Step { name, exact: true }, after))
}

/// Takes the longest name that `exists` from the front of `steps`, or else the first step.
pub(super) fn take_name(steps: &[Step], exists: impl Fn(&str) -> bool) -> Option<(String, &[Step])> {
    let (first, rest) = steps.split_first()?;
    Some(candidates(steps).find(|(name, _)| exists(name)).unwrap_or_else(|| (first.name.clone(), rest)))
}

/// Each way to read a name off the front of `steps`, longest first, with the steps that remain.
pub(super) fn candidates(steps: &[Step]) -> impl Iterator<Item = (String, &[Step])> {
    let most = steps.iter().take_while(|step| !step.exact).count().max(1).min(steps.len());
    (1..=most).rev().map(|length| {
        let (name, rest) = steps.split_at(length);
        (name.iter().map(|step| &*step.name).collect::<Vec<_>>().join("."), rest)
    })
}

/// Writes names as a path that has one reading.
pub(crate) fn spell(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().fold(String::new(), |path, name| match name.as_ref() {
        name if name.is_empty() || name.contains(['.', '[']) => format!("{path}[{}]", serde_json::Value::from(name)),
        name if path.is_empty() => name.to_owned(),
        name => format!("{path}.{name}"),
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn names(path: &str) -> Result<Vec<String>, String> {
        parse(path).map(|steps| steps.into_iter().map(|step| step.name).collect())
    }

    #[test]
    fn reads_dots_indexes_and_quotes() {
        assert_eq!(
            names("agent.team/lead.permissions[2].effect").unwrap(),
            ["agent", "team/lead", "permissions", "2", "effect"]
        );
        assert_eq!(names(r#"model["a.b/c"].name"#).unwrap(), ["model", "a.b/c", "name"]);
        assert_eq!(names("model.a/sonnet[1m].name").unwrap(), ["model", "a/sonnet[1m]", "name"]);
        for bad in ["agent.", r#"agent["a"#, r#"agent["a""#, r#"agent["a"]b"#] {
            assert!(names(bad).is_err(), "{bad}");
        }
    }

    fn text() -> impl Strategy<Value = String> {
        prop::collection::vec(prop::sample::select(&['a', '1', '.', '/', '[', ']', '"', '\\', 'é', ' '][..]), 0..8)
            .prop_map(String::from_iter)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Default::default() })]

        #[test]
        fn any_names_survive_spelling(wanted in prop::collection::vec(text(), 1..5)) {
            prop_assert_eq!(names(&spell(&wanted)), Ok(wanted));
        }

        #[test]
        fn whatever_parses_has_a_spelling(path in text()) {
            if let Ok(read) = names(&path) {
                prop_assert_eq!(names(&spell(&read)), Ok(read));
            }
        }
    }
}
