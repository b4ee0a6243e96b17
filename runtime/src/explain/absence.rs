//! Why an entry that somebody wrote to is missing from its list.

use plugfold_core::{
    Domain,
    domains::{Agents, Catalog, Effect, Integrations, Method, Rule},
};
use serde::Deserialize;
use serde_json::Value;

use super::{Subject, Writer};
use crate::{Kind, Runtime, tools::caller};

impl Runtime {
    pub(super) async fn absence(&self, kind: Option<Kind>, id: &str, subject: &Subject) -> Option<String> {
        if subject.values.last()?.is_none() {
            let writer = subject.since(&[], |value| value.is_none())?;
            // A config reader takes away an agent whose rules it cannot read.
            let unreadable =
                kind.filter(|_| &*writer.plugin == "config-agent").and_then(|kind| self.left_out(kind, id));
            return Some(unreadable.unwrap_or_else(|| format!("removed by {writer}")));
        }
        let switched_off =
            |field: &str, off: bool| subject.since(&[field], |value| value.is_some_and(|value| value[field] == off));
        match kind? {
            Kind::Provider => match switched_off("disabled", true) {
                Some(writer) => Some(format!("disabled by {writer}")),
                None => self.unavailable(id).await,
            },
            Kind::Model => match switched_off("enabled", false) {
                Some(writer) => Some(format!("disabled by {writer}")),
                None => {
                    let provider = subject.values.last()?.as_ref()?["providerID"].as_str()?;
                    let history =
                        Subject::new(None, &["provider"], self.engine().history(Catalog::NAME, Some(provider)).await);
                    Some(format!(
                        "its provider is {}",
                        Box::pin(self.absence(Some(Kind::Provider), provider, &history)).await?
                    ))
                }
            },
            Kind::Tool => {
                let agent = caller(&self.snapshot(), None).ok()?.id;
                let history = Subject::new(None, &[], self.engine().history(Agents::NAME, Some(&agent)).await);
                let hides = |agent: Option<&Value>| Rule::hides_tool(&rules(agent, "permissions"), id);
                Some(format!("disabled for the agent {agent} by {}", history.since(&["permissions"], hides)?))
            }
            _ => None,
        }
    }

    /// Why a provider that is not disabled cannot be used.
    async fn unavailable(&self, id: &str) -> Option<String> {
        let snapshot = self.snapshot();
        if snapshot.providers().iter().any(|provider| &*provider.id == id) {
            return None;
        }
        let settings = Subject::new(None, &[], self.engine().history(Catalog::NAME, None).await);
        let denies = |settings: Option<&Value>| {
            Rule::evaluate(&rules(settings, "policies"), "provider.use", id) == Some(Effect::Deny)
        };
        if let Some(writer) = settings.since(&["policies"], denies) {
            return Some(format!("denied by a policy from {writer}"));
        }
        let integration = snapshot.table(Catalog).get(id)?.provider.integration_id.clone().unwrap_or_else(|| id.into());
        let methods = snapshot.table(Integrations).get(&integration).map(|it| it.methods.clone()).unwrap_or_default();
        let variables = methods.iter().find_map(|method| match method {
            Method::Env { names } => Some(format!("set {} or ", names.join(" or "))),
            _ => None,
        });
        Some(format!("not connected: {}run `plugfold auth login {integration}`", variables.unwrap_or_default()))
    }
}

impl Subject {
    /// The write since which something has held without a break, if it holds now.
    fn since(&self, field: &[&str], holds: impl Fn(Option<&Value>) -> bool) -> Option<Writer> {
        let (write, _) =
            self.writes.iter().zip(&self.values).rev().take_while(|(_, value)| holds(value.as_ref())).last()?;
        Some(self.writer(write, &field.iter().map(|&name| name.into()).collect::<Vec<_>>()))
    }
}

fn rules(owner: Option<&Value>, field: &str) -> Vec<Rule> {
    owner.and_then(|owner| Vec::deserialize(&owner[field]).ok()).unwrap_or_default()
}
