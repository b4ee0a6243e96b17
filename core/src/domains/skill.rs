//! Skills and the places that they come from.

use serde::{Deserialize, Serialize};

use super::{List, Text, restore};
use crate::{Domain, Draft, Snapshot};

/// The domain of skills, keyed by name. Its settings are the sources, which plugins add with
/// [`Draft::source`]; a finishing transform of the built-ins reads them into entries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Skills;

/// Instructions that a model can load by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    /// Its key.
    pub name: Text,
    /// When to load it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Text>,
    /// Whether it is also offered as a command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slash: Option<bool>,
    /// The path of its file.
    pub location: Text,
    /// The instructions.
    pub content: Text,
}

/// A place to find skills.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum SkillSource {
    /// A folder of markdown files.
    Directory {
        /// The folder.
        path: Text,
    },
    /// A site with an `index.json`.
    Url {
        /// The address above that file.
        url: Text,
    },
    /// One skill, given whole.
    Embedded {
        /// The skill.
        skill: Skill,
    },
}

impl Domain for Skills {
    const NAME: &'static str = "skill";
    type Entry = Skill;
    type Settings = List<SkillSource>;

    fn fresh(key: &str, _: &mut Draft<Self>) -> Skill {
        Skill { name: key.into(), ..Skill::default() }
    }

    fn normalise(key: &str, skill: &mut Skill) {
        restore(&mut skill.name, key);
    }
}

impl Draft<Skills> {
    /// Appends a source, unless that path, URL or embedded name is already listed.
    pub fn source(&mut self, source: SkillSource) {
        let same = |listed: &SkillSource| match (listed, &source) {
            (SkillSource::Embedded { skill: a }, SkillSource::Embedded { skill: b }) => a.name == b.name,
            _ => *listed == source,
        };
        if !self.settings().iter().any(same) {
            self.configure(|sources| sources.push(source));
        }
    }
}

impl Snapshot {
    /// All skills.
    pub fn skills(&self) -> Vec<Skill> {
        self.table(Skills).values().cloned().collect()
    }
}
