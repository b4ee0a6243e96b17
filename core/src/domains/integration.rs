//! Outside services, the ways to log in to them, and whether the user has.

use icu_collator::Collator;
use serde::{Deserialize, Serialize};

use super::{
    AuthLoader, Authorization, Callback, Credential, Inputs, KeyCredential, List, OauthCredential, Text, restore,
};
use crate::{BoxError, Domain, Draft, Env, Snapshot};

/// The domain of integrations, keyed by id.
#[derive(Clone, Copy, Debug, Default)]
pub struct Integrations;

/// A service that needs a credential.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Integration {
    /// Its key.
    pub id: Text,
    /// Its name for people.
    pub name: Text,
    /// The ways to get a credential.
    pub methods: List<Method>,
    /// The credential that the user has stored for it.
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub stored: Option<Stored>,
    /// The loader of a V1 `auth` hook.
    #[serde(skip)]
    pub loader: Option<AuthLoader>,
}

/// A stored credential. The secret stays in its store, out of snapshots and histories.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stored {
    /// Unique among all stored credentials.
    pub id: Text,
    /// Its name for people.
    pub label: Text,
    /// Reads it, renewed if need be. `None` if it has gone.
    #[serde(skip)]
    pub resolve: Callback<(), Option<Credential>>,
}

/// A way to get a credential.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Method {
    /// The user gives a key.
    Key(KeyMethod),
    /// A key is in the environment.
    Env {
        /// The variables to try, in order.
        names: List<Text>,
    },
    /// The user logs in through a browser.
    Oauth(OauthMethod),
}

/// Logging in with a key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KeyMethod {
    /// Its name for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Text>,
    /// What to ask besides the key. OpenCode's JSON has no such field, so it is read but not written.
    #[serde(skip_serializing)]
    pub prompts: List<Prompt>,
    /// Makes the credential from the answers, in place of asking for a key.
    #[serde(skip)]
    pub authorize: Option<Callback<Inputs, Credential>>,
}

/// Logging in with OAuth.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OauthMethod {
    /// Unique within its integration.
    pub id: Text,
    /// Its name for people.
    pub label: Text,
    /// What to ask first.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub prompts: List<Prompt>,
    /// Begins a login.
    #[serde(skip)]
    pub authorize: Option<Callback<Inputs, Authorization>>,
    /// Renews tokens that are about to expire.
    #[serde(skip)]
    pub refresh: Option<Callback<OauthCredential, OauthCredential>>,
    /// Names a credential, such as by its account.
    #[serde(skip)]
    pub describe: Option<Callback<OauthCredential, Option<String>>>,
}

/// A question to ask before a login.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prompt {
    /// How it is answered.
    #[serde(rename = "type")]
    pub kind: PromptKind,
    /// The key of its answer.
    pub key: Text,
    /// The question.
    pub message: Text,
    /// An example of a text answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placeholder: Option<Text>,
    /// The answers to select from.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub options: List<Choice>,
    /// It is asked only if this holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<When>,
    /// It is asked only if this says so, given the answers so far.
    #[serde(skip)]
    pub condition: Option<Callback<Inputs, bool>>,
    /// Says what is wrong with an answer, if anything.
    #[serde(skip)]
    pub validate: Option<Callback<String, Option<String>>>,
}

/// How a [`Prompt`] is answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PromptKind {
    /// With free text.
    #[default]
    Text,
    /// With one of its options.
    Select,
}

/// One option of a [`Prompt`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    /// What is shown.
    pub label: Text,
    /// The answer that it gives.
    pub value: Text,
    /// More about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<Text>,
}

/// A test of an earlier answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct When {
    /// The key of that answer.
    pub key: Text,
    /// How to compare it.
    pub op: Comparison,
    /// What to compare it with.
    pub value: Text,
}

/// How a [`When`] compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Comparison {
    /// Equal.
    Eq,
    /// Not equal.
    Neq,
}

/// Where a credential can be had.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Connection {
    /// In the store.
    Credential {
        /// See [`Stored::id`].
        id: Text,
        /// Its name for people.
        label: Text,
    },
    /// In the environment.
    Env {
        /// The variable.
        name: Text,
    },
}

/// An integration with the connections that it has now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IntegrationInfo {
    /// Its key.
    pub id: Text,
    /// Its name for people.
    pub name: Text,
    /// The ways to get a credential.
    pub methods: List<Method>,
    /// The first is the active one.
    pub connections: Vec<Connection>,
}

impl Domain for Integrations {
    const NAME: &'static str = "integration";
    const EARLY: bool = true;
    type Entry = Integration;
    type Settings = ();

    fn fresh(key: &str, _: &mut Draft<Self>) -> Integration {
        let id = Text::from(key);
        Integration { name: id.clone(), id, ..Integration::default() }
    }

    fn normalise(key: &str, integration: &mut Integration) {
        restore(&mut integration.id, key);
    }
}

impl Integration {
    /// Replaces the method of that type (for OAuth, of that id) in place, or appends it.
    pub fn set_method(&mut self, method: Method) {
        self.methods.edit(|methods| match methods.iter_mut().find(|listed| listed.same_slot(&method)) {
            Some(listed) => *listed = method,
            None => methods.push(method),
        });
    }

    /// Removes the method of that type (for OAuth, of that id).
    pub fn remove_method(&mut self, method: &Method) {
        self.methods.edit(|methods| methods.retain(|listed| !listed.same_slot(method)));
    }

    /// The stored credential, then each variable that is set and not empty.
    pub fn connections<'a>(&'a self, env: &'a Env) -> impl Iterator<Item = Connection> + 'a {
        let stored = self.stored.iter().map(|it| Connection::Credential { id: it.id.clone(), label: it.label.clone() });
        let names = self.methods.iter().flat_map(|method| match method {
            Method::Env { names } => &names[..],
            _ => &[],
        });
        let set = names.filter(|name| variable(env, name).is_some());
        stored.chain(set.map(|name| Connection::Env { name: name.clone() }))
    }
}

fn variable(env: &Env, name: &str) -> Option<String> {
    env.get(name).filter(|value| !value.is_empty())
}

impl Method {
    fn same_slot(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Oauth(a), Self::Oauth(b)) => a.id == b.id,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl Prompt {
    /// Whether to ask it, given the answers so far. A test of an answer that was not given fails.
    pub async fn applies(&self, inputs: &Inputs) -> Result<bool, BoxError> {
        let holds = |when: &When| {
            inputs.get(&*when.key).is_some_and(|answer| (**answer == *when.value) == (when.op == Comparison::Eq))
        };
        match &self.condition {
            _ if !self.when.as_ref().is_none_or(holds) => Ok(false),
            Some(condition) => condition.call(inputs.clone()).await,
            None => Ok(true),
        }
    }
}

impl Draft<Integrations> {
    /// [Sets a method](Integration::set_method), creating the integration if need be.
    pub fn update_method(&mut self, id: &str, method: Method) {
        self.update(id, |integration| integration.set_method(method));
    }

    /// [Removes a method](Integration::remove_method), if the integration exists.
    pub fn remove_method(&mut self, id: &str, method: &Method) {
        if self.get(id).is_some() {
            self.update(id, |integration| integration.remove_method(method));
        }
    }
}

impl Snapshot {
    /// All integrations, in dictionary order of their names.
    pub fn integrations(&self) -> Vec<IntegrationInfo> {
        let info = |it: &Integration| IntegrationInfo {
            id: it.id.clone(),
            name: it.name.clone(),
            methods: it.methods.clone(),
            connections: it.connections(self.env()).collect(),
        };
        let mut list: Vec<_> = self.table(Integrations).values().map(info).collect();
        let collator = Collator::try_new(Default::default(), Default::default());
        let collator = collator.expect("the root collation is compiled in");
        list.sort_by(|a, b| collator.compare(&a.name, &b.name));
        list
    }

    /// The first connection of an integration.
    pub fn active_connection(&self, integration: &str) -> Option<Connection> {
        self.table(Integrations).get(integration)?.connections(self.env()).next()
    }

    /// The credential behind a connection, or `None` if it has gone.
    pub async fn resolve(&self, connection: &Connection) -> Result<Option<Credential>, BoxError> {
        match connection {
            Connection::Env { name } => {
                let credential = |key| Credential::Key(KeyCredential { key, ..KeyCredential::default() });
                Ok(variable(self.env(), name).map(credential))
            }
            Connection::Credential { id, .. } => {
                let stored =
                    self.table(Integrations).values().find_map(|it| it.stored.clone().filter(|it| it.id == *id));
                let Some(stored) = stored else { return Ok(None) };
                stored.resolve.call(()).await
            }
        }
    }
}
