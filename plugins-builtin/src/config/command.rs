//! A command in JSON or markdown.

use plugfold_core::{
    Origin, Problem,
    domains::{Command, Json, Text},
};

use super::{ModelChoice, carry, carry_or};
use crate::{
    Dirs,
    files::{Markdown, Node, Page},
};

const KEYS: [&str; 6] = ["template", "description", "agent", "model", "variant", "subtask"];

/// What one entry or file says about a command.
#[derive(Default, PartialEq)]
pub(crate) struct CommandPatch {
    pub name: Text,
    pub origin: Option<Origin>,
    /// A markdown file as an entry of the merged config.
    pub written: Json,
    template: Option<Text>,
    description: Option<Text>,
    agent: Option<Text>,
    model: ModelChoice,
    subtask: Option<bool>,
}

impl CommandPatch {
    pub(super) fn read(node: &Node, warnings: &mut Vec<Problem>) -> Result<Self, Problem> {
        node.entries()?;
        warnings.extend(node.unknown_keys(&[&KEYS[..], &["name"]].concat()));
        Self::with_template(node.key(), node, node.required("template")?)
    }

    fn with_template(name: &str, node: &Node, template: Text) -> Result<Self, Problem> {
        Ok(Self {
            name: name.into(),
            origin: Some(node.origin(|key| if key == "variant" { vec!["model", key] } else { vec![key] })),
            written: Json::default(),
            template: Some(template),
            description: node.field("description")?,
            agent: node.field("agent")?,
            model: ModelChoice::read(node)?,
            subtask: node.field("subtask")?,
        })
    }

    pub fn apply(&self, before: &Self, command: &mut Command) {
        carry_or(&mut command.template, &before.template, &self.template, Text::default());
        carry(&mut command.description, &before.description, &self.description);
        carry(&mut command.agent, &before.agent, &self.agent);
        carry(&mut command.subtask, &before.subtask, &self.subtask);
        self.model.apply(&before.model, &mut command.model);
    }
}

impl Page for CommandPatch {
    fn read(name: &str, markdown: &mut Markdown, _: &Dirs) -> Result<Self, Problem> {
        markdown.warn_of_blanks(&KEYS);
        let (front, template) = (markdown.front.root(), markdown.body.trim());
        // Files are shared with other tools, whose keys are no mistake.
        markdown.warnings.extend(front.misspelt_keys(&KEYS));
        let mut patch = Self::with_template(name, &front, template.into())?;
        let mut written = front.value.clone();
        written.as_object_mut().into_iter().for_each(|map| map.retain(|key, _| KEYS.contains(&key.as_str())));
        written["template"] = template.into();
        let origin = patch.origin.take().map(|origin| origin.field(["template"], markdown.body_line));
        Ok(Self { written: written.into(), origin, ..patch })
    }
}
