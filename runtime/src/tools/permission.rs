//! Decides a tool's request for permission: the agent's rules, then `permission.ask` hooks, then the user.

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use parking_lot::Mutex;
use plugfold_core::{
    BoxError, PluginV2,
    domains::{Agent, Ask, Callback, Effect, Rule, ToolContext},
    hooks::{PermissionAsk, PermissionInput, PermissionOutput, PermissionTime},
};
use serde_json::json;

use crate::id;

/// Puts a request to the user. An error refuses it.
pub type Asker = Callback<PermissionRequest, Answer>;

/// A request that neither the rules nor a hook has decided.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PermissionRequest {
    /// What the tool asks for.
    pub ask: Ask,
    /// The session that calls the tool.
    pub session_id: String,
    /// The message that calls it.
    pub message_id: String,
    /// The call.
    pub call_id: String,
}

/// The user's answer to a [`PermissionRequest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// Allow it this time.
    Once,
    /// Allow it, and for the rest of the session whatever matches its `always` patterns.
    Always,
    /// Refuse.
    Reject,
}

pub(crate) struct Permissions {
    engine: PluginV2,
    asker: Option<Asker>,
    /// What the user has allowed for good, by session.
    granted: Mutex<HashMap<String, Vec<Rule>>>,
}

impl Permissions {
    pub fn new(engine: PluginV2, asker: Option<Asker>) -> Arc<Self> {
        Arc::new(Self { engine, asker, granted: Mutex::default() })
    }

    /// The `ask` function of one call.
    pub fn for_call(self: &Arc<Self>, agent: Agent, context: &ToolContext, asker: Option<Asker>) -> Callback<Ask, ()> {
        let (permissions, context, asker) = (self.clone(), context.clone(), asker.or_else(|| self.asker.clone()));
        Callback::new(move |mut ask: Ask| {
            if ask.patterns.is_empty() {
                ask.patterns.push("*".into());
            }
            let ToolContext { session_id, message_id, call_id, abort, .. } = context.clone();
            let request = PermissionRequest { ask, session_id, message_id, call_id };
            let (effect, permissions, asker) =
                (permissions.by_rules(&agent, &request), permissions.clone(), asker.clone());
            async move {
                let decision = permissions.decide(effect, request, asker);
                abort.run_until_cancelled(decision).await.unwrap_or_else(|| Err(crate::Error::Cancelled.into()))
            }
        })
    }

    /// The strictest effect over all patterns. What the user granted settles an `ask`, and never lifts a `deny`.
    fn by_rules(&self, agent: &Agent, PermissionRequest { ask, session_id, .. }: &PermissionRequest) -> Effect {
        let granted = self.granted.lock();
        let granted = granted.get(session_id).map_or(&[][..], |rules| rules);
        let effect = |pattern: &String| match agent.permission(&ask.permission, pattern) {
            Effect::Ask => Rule::evaluate(granted, &ask.permission, pattern).unwrap_or(Effect::Ask),
            settled => settled,
        };
        ask.patterns.iter().map(effect).max().unwrap_or_default()
    }

    async fn decide(&self, effect: Effect, request: PermissionRequest, asker: Option<Asker>) -> Result<(), BoxError> {
        let refuse = |why: &str| Err(format!("permission to {request} was refused: {why}").into());
        let id = id::new("per");
        match effect {
            Effect::Allow => return Ok(()),
            Effect::Deny => return refuse("a rule denies it"),
            Effect::Ask => {}
        }
        match self.engine.trigger(PermissionAsk, &request.hook_input(&id), PermissionOutput::default()).await?.status {
            Effect::Allow => return Ok(()),
            Effect::Deny => return refuse("a plugin denies it"),
            Effect::Ask => {}
        }
        let Some(asker) = asker else { return refuse("the rules say to ask, and there is nobody to ask") };

        let PermissionRequest { ask, session_id, message_id, call_id } = &request;
        let Ask { permission, patterns, always, metadata } = ask;
        let asked = json!({
            "id": id, "sessionID": session_id, "permission": permission, "patterns": patterns, "always": always,
            "metadata": metadata, "tool": { "messageID": message_id, "callID": call_id },
        });
        self.engine.emit("permission.asked", asked);
        let answer = asker.call(request.clone()).await;
        let reply = answer.as_ref().map_or(Answer::Reject, |answer| *answer);
        self.engine.emit("permission.replied", json!({ "sessionID": session_id, "requestID": id, "reply": reply }));
        match answer? {
            Answer::Once => {}
            Answer::Always => {
                let rules = always.iter().map(|pattern| Rule::new(&**permission, &**pattern, Effect::Allow));
                self.granted.lock().entry(session_id.clone()).or_default().extend(rules);
            }
            Answer::Reject => return refuse("the user said no"),
        }
        Ok(())
    }
}

impl PermissionRequest {
    fn hook_input(&self, id: &str) -> PermissionInput {
        let Self { ask, session_id, message_id, call_id } = self.clone();
        let created = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        // The published type says `type` and `pattern`, while OpenCode's own requests have the fields in `extra`.
        let extra =
            [("permission", json!(ask.permission)), ("patterns", json!(ask.patterns)), ("always", json!(ask.always))];
        PermissionInput {
            id: id.into(),
            title: self.to_string(),
            kind: ask.permission,
            pattern: Some(ask.patterns.into()),
            metadata: ask.metadata,
            time: PermissionTime { created, ..Default::default() },
            session_id,
            message_id,
            call_id: Some(call_id),
            extra: extra.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
        }
    }
}

/// The action and what it touches, such as `edit "a.txt", "b.txt"`.
impl std::fmt::Display for PermissionRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let patterns: Vec<_> = self.ask.patterns.iter().map(|pattern| format!("{pattern:?}")).collect();
        write!(f, "{} {}", self.ask.permission, patterns.join(", "))
    }
}
