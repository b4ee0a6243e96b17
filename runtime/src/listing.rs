//! The lists that the CLI and the API show, by name.

use std::{collections::BTreeMap, str::FromStr};

use plugfold_core::{
    Domain, Key, Snapshot, Source, Stage, State, Status,
    domains::{Agent, Command, IntegrationInfo, Model, Provider, ReferenceInfo, Skill, Tools},
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{Error, Runtime, ToolDefinition};

/// Something that can be [listed](Runtime::list).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Agents, hidden ones included.
    Agent,
    /// Slash commands.
    Command,
    /// Skills.
    Skill,
    /// References to folders and repositories.
    Reference,
    /// The providers that can be used.
    Provider,
    /// The models of those providers, newest first.
    Model,
    /// Services that need a credential.
    Integration,
    /// The default agent's tools, as a model would see them.
    Tool,
    /// Plugins in load order, failed ones included.
    Plugin,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 9] = {
        use Kind::*;
        [Agent, Command, Skill, Reference, Provider, Model, Integration, Tool, Plugin]
    };

    /// Its name in commands, routes and `explain` paths.
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Command => "command",
            Self::Skill => "skill",
            Self::Reference => "reference",
            Self::Provider => "provider",
            Self::Model => "model",
            Self::Integration => "integration",
            Self::Tool => "tool",
            Self::Plugin => "plugin",
        }
    }

    /// What identifies a listed entry. A model goes by `provider/model`.
    pub fn id_of(self, entry: &Value) -> String {
        let field = |name: &str| entry[name].as_str().unwrap_or_default();
        match self {
            Self::Command | Self::Skill | Self::Reference => field("name").into(),
            Self::Model => format!("{}/{}", field("providerID"), field("id")),
            _ => field("id").into(),
        }
    }
}

/// Reads a name, singular or plural.
impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let singular = name.strip_suffix('s').unwrap_or(name);
        let kind = Self::ALL.into_iter().find(|kind| kind.name() == singular);
        kind.ok_or_else(|| Error::unknown("list", name, Self::ALL.map(Self::name)))
    }
}

/// One plugin: where it came from, how it fared and what it contributes.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PluginInfo {
    /// Its id.
    pub id: Key,
    /// How it was declared, and the file and version that were really loaded.
    #[serde(flatten)]
    pub source: Source,
    /// How far it has come.
    pub status: State,
    /// The stage at which it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    /// Why it failed. An active plugin has an error if its last reload failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How long its setup took, in milliseconds.
    pub setup_ms: f64,
    /// The hooks that it handles. For a V1 plugin, the known keys of the object that it returned.
    pub hooks: Vec<Key>,
    /// The ids of the tools that it adds or edits.
    pub tools: Vec<Key>,
    /// For each other domain, the keys of the entries that it wrote to.
    pub entries: BTreeMap<&'static str, Vec<Key>>,
    /// What else it says of itself.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub facts: Map<String, Value>,
}

/// Typed, so that HTTP serialises it without a copy in between.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Listing {
    Agents(Vec<Agent>),
    Commands(Vec<Command>),
    Skills(Vec<Skill>),
    References(Vec<ReferenceInfo>),
    Providers(Vec<Provider>),
    Models(Vec<Model>),
    Integrations(Vec<IntegrationInfo>),
    Tools(Vec<ToolDefinition>),
    Plugins(Vec<PluginInfo>),
}

impl Listing {
    pub fn into_values(self) -> Entries {
        fn each<T: Serialize + Send + 'static>(entries: Vec<T>) -> Entries {
            Box::new(entries.into_iter().map(|entry| json!(entry)))
        }
        match self {
            Self::Agents(all) => each(all),
            Self::Commands(all) => each(all),
            Self::Skills(all) => each(all),
            Self::References(all) => each(all),
            Self::Providers(all) => each(all),
            Self::Models(all) => each(all),
            Self::Integrations(all) => each(all),
            Self::Tools(all) => each(all),
            Self::Plugins(all) => each(all),
        }
    }
}

type Entries = Box<dyn DoubleEndedIterator<Item = Value> + Send>;

impl Runtime {
    /// The entries of one kind, in OpenCode's JSON. The [snapshot](Self::snapshot) has them typed.
    ///
    /// # Errors
    /// For tools, if a `tool.definition` hook fails.
    pub async fn list(&self, kind: Kind) -> Result<Vec<Value>, Error> {
        Ok(self.entries(kind).await?.collect())
    }

    /// Like [`list`](Self::list), but each entry becomes JSON only when it is reached. Its size hint is exact.
    ///
    /// # Errors
    /// The same.
    pub async fn entries(&self, kind: Kind) -> Result<impl DoubleEndedIterator<Item = Value> + Send + use<>, Error> {
        Ok(self.listing(&self.snapshot(), kind, None).await?.into_values())
    }

    /// Every plugin, in load order.
    pub async fn plugins(&self) -> Vec<PluginInfo> {
        let engine = self.engine().clone();
        // The engine may first have to replay a transform, which can be a script.
        let mut written = self.run(async move { engine.contributions().await }).await.unwrap_or_default();
        let info = |status: Status| {
            let mut entries = BTreeMap::<_, Vec<_>>::new();
            for (domain, key) in written.remove(&status.id).unwrap_or_default() {
                entries.entry(domain).or_default().push(key);
            }
            let (mut facts, handled) = (status.facts, entries.remove("hook").unwrap_or_default());
            PluginInfo {
                id: status.id,
                source: status.source,
                status: status.state,
                stage: status.failure.as_ref().and_then(|failure| failure.stage),
                error: status.failure.map(|failure| failure.to_string()),
                setup_ms: status.setup_time.as_micros() as f64 / 1000.0,
                hooks: facts
                    .shift_remove("hooks")
                    .and_then(|hooks| serde_json::from_value(hooks).ok())
                    .unwrap_or(handled),
                tools: entries.remove(Tools::NAME).unwrap_or_default(),
                entries,
                facts,
            }
        };
        self.engine().statuses().into_iter().map(info).collect()
    }

    pub(crate) async fn listing(&self, snapshot: &Snapshot, kind: Kind, agent: Option<&str>) -> Result<Listing, Error> {
        Ok(match kind {
            Kind::Agent => Listing::Agents(snapshot.agents()),
            Kind::Command => Listing::Commands(snapshot.commands()),
            Kind::Skill => Listing::Skills(snapshot.skills()),
            Kind::Reference => Listing::References(snapshot.references()),
            Kind::Provider => Listing::Providers(snapshot.providers()),
            Kind::Model => Listing::Models(snapshot.models()),
            Kind::Integration => Listing::Integrations(snapshot.integrations()),
            Kind::Tool => Listing::Tools(self.definitions(snapshot, agent).await?),
            Kind::Plugin => Listing::Plugins(self.plugins().await),
        })
    }
}
