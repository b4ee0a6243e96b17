//! Agents.

use serde::{Deserialize, Serialize};

use super::{Effect, ModelRef, Request, Rule, Rules, Text, restore};
use crate::{Domain, Draft, Snapshot};

/// The domain of agents, keyed by id.
#[derive(Clone, Copy, Debug, Default)]
pub struct Agents;

/// A prompt, a model and the rules that they work under.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    /// Its key.
    pub id: Text,
    /// Its own model, if it does not use the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelRef>,
    /// What it adds to each model request.
    pub request: Request,
    /// The system prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<Text>,
    /// When to use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Text>,
    /// Who may start it.
    pub mode: Mode,
    /// Whether pickers leave it out.
    pub hidden: bool,
    /// `#rrggbb`, or the name of a theme colour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<Text>,
    /// The most model steps in one turn. At least 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<u64>,
    /// Its rules. The last match decides.
    pub permissions: Rules,
}

/// Who may start an agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Only another agent.
    Subagent,
    /// Only the user.
    Primary,
    /// Either.
    #[default]
    All,
}

/// What holds for all agents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentSettings {
    /// The id of the chosen default agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Text>,
    /// The user's top-level rules, with which every new agent starts.
    pub permissions: Rules,
}

const THEME_COLORS: [&str; 7] = ["primary", "secondary", "accent", "success", "warning", "error", "info"];

impl Domain for Agents {
    const NAME: &'static str = "agent";
    type Entry = Agent;
    type Settings = AgentSettings;

    fn fresh(key: &str, draft: &mut Draft<Self>) -> Agent {
        Agent { id: key.into(), permissions: draft.settings().permissions.clone(), ..Agent::default() }
    }

    fn normalise(key: &str, agent: &mut Agent) {
        restore(&mut agent.id, key);
    }

    fn check(agent: &Agent) -> Result<(), String> {
        if agent.steps == Some(0) {
            return Err("steps must be at least 1".into());
        }
        agent.color.as_deref().map_or(Ok(()), Agent::check_color)
    }
}

impl Agent {
    /// What its rules say of an action on a resource. With no matching rule, the user is asked.
    pub fn permission(&self, action: &str, resource: &str) -> Effect {
        Rule::evaluate(&self.permissions, action, resource).unwrap_or(Effect::Ask)
    }

    /// Says what is wrong with a value for [`color`](Self::color), if anything.
    pub fn check_color(color: &str) -> Result<(), String> {
        let hex = |digits: &str| digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        if color.strip_prefix('#').is_some_and(hex) || THEME_COLORS.contains(&color) {
            return Ok(());
        }
        Err(format!("color must be #rrggbb or one of {}, not {color:?}", THEME_COLORS.join(", ")))
    }

    fn served(&self) -> Self {
        let mut agent = self.clone();
        agent.request.body.drop_live();
        agent
    }
}

impl Snapshot {
    /// All agents, hidden ones included.
    pub fn agents(&self) -> Vec<Agent> {
        self.table(Agents).values().map(Agent::served).collect()
    }

    /// One agent.
    pub fn agent(&self, id: &str) -> Option<Agent> {
        self.table(Agents).get(id).map(Agent::served)
    }

    /// The first that the user could pick among: the chosen default, `build`, then all in order.
    pub fn default_agent(&self) -> Option<Agent> {
        let agents = self.table(Agents);
        let preferred = agents.settings().default.as_deref().into_iter().chain(["build"]);
        let mut candidates = preferred.filter_map(|id| agents.get(id)).chain(agents.values());
        candidates.find(|agent| !agent.hidden && agent.mode != Mode::Subagent).map(Agent::served)
    }
}
