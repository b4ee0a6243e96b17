//! The questions of the built-in logins, in a form that a constant can hold.

use plugfold_core::{
    Env,
    domains::{Callback, Choice, Comparison, List, Prompt, PromptKind, When},
};

#[derive(Clone, Copy)]
pub(super) struct Ask {
    /// The name of the answer, and of the SDK option that it becomes.
    pub key: &'static str,
    /// The field of an OAuth entry that keeps the answer.
    pub field: &'static str,
    message: &'static str,
    /// Values and labels.
    choices: &'static [(&'static str, &'static str)],
    /// The variable that answers it.
    pub variable: Option<&'static str>,
    when: Option<(&'static str, &'static str)>,
    optional: bool,
}

impl Ask {
    pub const fn text(key: &'static str, message: &'static str) -> Self {
        Self { key, field: key, message, choices: &[], variable: None, when: None, optional: false }
    }

    pub const fn select(
        key: &'static str,
        message: &'static str,
        choices: &'static [(&'static str, &'static str)],
    ) -> Self {
        Self { choices, ..Self::text(key, message) }
    }

    pub const fn unless_set(self, variable: &'static str) -> Self {
        Self { variable: Some(variable), ..self }
    }

    pub const fn when(self, key: &'static str, value: &'static str) -> Self {
        Self { when: Some((key, value)), ..self }
    }

    pub const fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    pub const fn kept_as(self, field: &'static str) -> Self {
        Self { field, ..self }
    }

    /// The questions that the environment does not already answer.
    pub fn prompts(asks: &[Self], env: &Env) -> List<Prompt> {
        let answered = |ask: &Self| ask.variable.and_then(|name| env.get(name)).is_some_and(|value| !value.is_empty());
        asks.iter().filter(|ask| !answered(ask)).map(Self::prompt).collect()
    }

    fn prompt(&self) -> Prompt {
        let required =
            |answer: String| async move { Ok(answer.is_empty().then(|| "an answer is required".to_owned())) };
        Prompt {
            kind: if self.choices.is_empty() { PromptKind::Text } else { PromptKind::Select },
            key: self.key.into(),
            message: self.message.into(),
            options: self
                .choices
                .iter()
                .map(|&(value, label)| Choice { label: label.into(), value: value.into(), hint: None })
                .collect(),
            when: self.when.map(|(key, value)| When { key: key.into(), op: Comparison::Eq, value: value.into() }),
            validate: (!self.optional).then(|| Callback::new(required)),
            ..Prompt::default()
        }
    }
}
