//! The built-in domains, in OpenCode's JSON shapes, with their draft helpers and their read views
//! on [`Snapshot`](crate::Snapshot).
//!
//! Every edit starts from a copy of the entry, so entries share their text and nested records.

mod agent;
mod callback;
mod catalog;
mod command;
mod config;
mod credential;
mod integration;
mod list;
mod object;
mod permission;
mod reference;
mod skill;
mod tool;

pub use agent::{Agent, AgentSettings, Agents, Mode};
pub use callback::Callback;
pub use catalog::{
    Api, CacheCost, Capabilities, Catalog, CatalogEntry, CatalogSettings, Cost, Limit, Model, ModelApi, ModelRef,
    ModelRequest, ModelStatus, Models, Provider, Request, Tier, Time, Variant,
};
pub use command::{Command, Commands};
pub use config::{Config, Json};
pub use credential::{
    AuthLoader, Authorization, AuthorizationMode, Credential, Fetch, FetchRequest, FetchResponse, Inputs,
    KeyCredential, LoaderInput, OauthCredential, ProviderOptions,
};
pub use integration::{
    Choice, Comparison, Connection, Integration, IntegrationInfo, Integrations, KeyMethod, Method, OauthMethod, Prompt,
    PromptKind, Stored, When,
};
pub use list::List;
pub use object::{Object, same_json};
pub use permission::{Effect, Rule, Rules, wildcard};
pub use reference::{Reference, ReferenceInfo, References, Repository, Target};
pub use skill::{Skill, SkillSource, Skills};
pub use tool::{Ask, Attachment, Progress, Tool, ToolContext, ToolOutput, Tools};

/// Text that is shared rather than copied.
pub type Text = std::sync::Arc<str>;

/// Puts an entry's key back in its key field, without allocating if it is still there.
fn restore(field: &mut Text, key: &str) {
    if **field != *key {
        *field = key.into();
    }
}
