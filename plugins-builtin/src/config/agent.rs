//! An agent in JSON or markdown.

use std::{num::NonZeroU64, path::Path};

use plugfold_core::{
    Location, Origin, Problem, Severity,
    domains::{Agent, Json, Mode, Object, Request, Rule, Text},
};
use serde::Deserialize;
use serde_json::{Number, Value};

use super::{ModelChoice, carry, carry_keys, carry_or, rules};
use crate::{
    Dirs,
    files::{Markdown, NOT_IN_OPENCODE, Node, Page},
};

const SHARED_KEYS: [&str; 7] = ["model", "variant", "description", "mode", "hidden", "color", "steps"];
const V2_KEYS: [&str; 4] = ["system", "disabled", "request", "permissions"];
const V1_KEYS: [&str; 9] =
    ["name", "prompt", "disable", "maxSteps", "options", "temperature", "top_p", "tools", "permission"];

/// What one entry or file says about an agent.
#[derive(Default, PartialEq)]
pub(crate) struct AgentPatch {
    pub id: Text,
    pub origin: Option<Origin>,
    pub disabled: bool,
    /// It could not be read and may hold rules, so the agent must not load without them.
    pub withheld: bool,
    pub rules: Vec<Rule>,
    pub mode: Option<Mode>,
    /// A markdown file as an entry of the merged config.
    pub written: Json,
    model: ModelChoice,
    request: Request,
    system: Option<Text>,
    description: Option<Text>,
    hidden: Option<bool>,
    color: Option<Text>,
    steps: Option<u64>,
}

/// Marks the name of a file in `mode/` or `modes/`, which is always a primary agent. No id starts with it.
const MODE_PREFIX: char = '/';

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Color(Text);

impl AgentPatch {
    /// With `is_open`, as in V1, unknown keys are options for the model.
    pub(super) fn read(
        id: &str,
        node: &Node,
        is_open: bool,
        dirs: &Dirs,
        warnings: &mut Vec<Problem>,
    ) -> Result<Self, Problem> {
        let known = [&SHARED_KEYS[..], &V2_KEYS, &V1_KEYS].concat();
        let mut body: Object = node.field("options")?.unwrap_or_default();
        for entry in node.entries()?.iter().filter(|entry| is_open && !known.contains(&entry.key())) {
            body.insert(entry.key(), entry.value.clone());
        }
        for key in ["temperature", "top_p"] {
            node.field::<Number>(key)?.into_iter().for_each(|number| body.insert(key, number));
        }
        let request: Request = node.field("request")?.unwrap_or_default();
        body.merge(&request.body);
        let steps: Option<NonZeroU64> = node.field("steps")?.or(node.field("maxSteps")?);
        let patch = Self {
            id: id.into(),
            origin: Some(node.origin(field_of)),
            disabled: node.field("disabled")?.or(node.field("disable")?).unwrap_or(false),
            rules: rules::of_agent(node, dirs)?,
            mode: node.field("mode")?,
            model: ModelChoice::read(node)?,
            request: Request { body, ..request },
            system: node.field("system")?.or(node.field("prompt")?),
            description: node.field("description")?,
            hidden: node.field("hidden")?,
            color: node.field("color")?.map(|Color(color)| color),
            steps: steps.map(NonZeroU64::get),
            ..Self::default()
        };
        warnings.extend(if is_open { node.misspelt_keys(&known) } else { node.unknown_keys(&known) });
        warnings.extend(rules::misspelt_actions(node));
        let is_v1 = is_open && !node.path.is_empty() || node.has_any(&V1_KEYS);
        if let Some(newer) = V2_KEYS.iter().find_map(|key| node.get(key)).filter(|_| is_v1) {
            let message = format!("OpenCode 1.19 does not apply `{}` in an agent that has V1 keys", newer.key());
            let problem = Problem::warning(NOT_IN_OPENCODE, message).help("use the keys of one version");
            warnings.push(problem.at(newer.location()));
        }
        Ok(patch)
    }

    pub(super) fn withheld(id: &str, at: Location) -> Self {
        Self { id: id.into(), origin: Some(Origin::new(at)), withheld: true, ..Self::default() }
    }

    /// The name under which [`Page::read`] takes a file in a mode folder.
    pub(super) fn mode_name(id: &str) -> String {
        format!("{MODE_PREFIX}{id}")
    }

    /// Applies all but the rules.
    pub fn apply(&self, before: &Self, agent: &mut Agent) {
        self.model.apply(&before.model, &mut agent.model);
        carry_keys(&mut agent.request.headers, &before.request.headers, &self.request.headers);
        carry_keys(&mut agent.request.body, &before.request.body, &self.request.body);
        carry(&mut agent.system, &before.system, &self.system);
        carry(&mut agent.description, &before.description, &self.description);
        carry(&mut agent.color, &before.color, &self.color);
        carry(&mut agent.steps, &before.steps, &self.steps);
        carry_or(&mut agent.mode, &before.mode, &self.mode, Mode::All);
        carry_or(&mut agent.hidden, &before.hidden, &self.hidden, false);
    }
}

impl Page for AgentPatch {
    fn read(name: &str, markdown: &mut Markdown, dirs: &Dirs) -> Result<Self, Problem> {
        let id = name.trim_start_matches(MODE_PREFIX);
        if let Some(misplaced) = markdown.misplaced().filter(|_| names_rules(markdown.body)) {
            return Err(Problem { severity: Severity::Error, ..misplaced.clone() });
        }
        markdown.warn_of_blanks(&[&SHARED_KEYS[..], &V2_KEYS, &V1_KEYS].concat());
        let mut patch = Self::read(id, &markdown.front.root(), true, dirs, &mut markdown.warnings)?;
        let mut written = markdown.front.value.clone();
        if id != name {
            (patch.mode, written["mode"]) = (Some(Mode::Primary), "primary".into());
        }
        let system = markdown.body.trim();
        written.as_object_mut().map(|written| written.shift_remove("system"));
        (written["name"], written["prompt"]) = (id.into(), Value::from(system));
        let origin = patch.origin.take().map(|origin| origin.field(["system"], markdown.body_line));
        Ok(Self { system: Some(system.into()), written: written.into(), origin, ..patch })
    }

    fn stand_in(name: &str, file: &Path, text: Option<&str>) -> Option<Self> {
        let may_hold_rules = text.is_none_or(names_rules);
        may_hold_rules.then(|| Self::withheld(name.trim_start_matches(MODE_PREFIX), Location::file(file)))
    }
}

impl TryFrom<String> for Color {
    type Error = String;

    fn try_from(color: String) -> Result<Self, String> {
        Agent::check_color(&color).map(|()| Self(color.into()))
    }
}

/// For front matter that cannot be parsed.
fn names_rules(text: &str) -> bool {
    rules::KEYS.iter().any(|key| text.contains(&format!("{key}:")))
}

fn field_of(key: &str) -> Vec<&str> {
    match key {
        "prompt" => vec!["system"],
        "maxSteps" => vec!["steps"],
        "variant" => vec!["model", key],
        "options" => vec!["request", "body"],
        "tools" | "permission" => vec!["permissions"],
        _ if SHARED_KEYS.contains(&key) || V2_KEYS.contains(&key) => vec![key],
        _ => vec!["request", "body", key],
    }
}
