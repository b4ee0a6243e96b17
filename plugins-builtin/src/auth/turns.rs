//! A V1 plugin renews its own tokens, inside its `loader` or `fetch`. Calls that overlap would each spend the same
//! refresh token, so while it is due they take turns.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use plugfold_core::BoxError;
use serde_json::Value;

use super::{Auth, now, renew::MARGIN};

/// How long a call that has not renewed anything may keep the others waiting.
const TURN: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(20);

/// How near a stored token is to its expiry.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Age {
    Fresh,
    Due,
    Expired,
}

/// For each integration, the functions that have had a turn and left this entry as it was. They need no other.
#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Passed>>>>);

type Passed = HashMap<&'static str, (Value, Age)>;

impl Age {
    pub(super) fn of(entry: &Value) -> Self {
        match entry["expires"].as_f64().filter(|_| entry["type"] == "oauth").map(|expires| expires as u64) {
            Some(expires) if expires <= now() => Self::Expired,
            Some(expires) if expires <= now() + MARGIN => Self::Due,
            _ => Self::Fresh,
        }
    }
}

impl Auth {
    /// Awaits a call of a plugin's `function`. If the token is due, no other call in any process begins until
    /// this one has stored a new token or has ended.
    pub(super) async fn in_turn<T>(
        &self,
        id: &str,
        function: &'static str,
        call: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, BoxError> {
        let due = || {
            let entry = self.entry(id).ok()??;
            let age = Age::of(&entry);
            (age != Age::Fresh).then_some((entry, age))
        };
        let mut call = pin!(call);
        let Some(before) = due() else { return call.await };
        let queue = self.0.turns.0.lock().entry(id.to_owned()).or_default().clone();
        let mut passed = queue.lock().await;
        if passed.get(function) != Some(&before) {
            // A lock that cannot be had, as in a read-only home, is no reason to refuse the request.
            let _turn = self.0.store.renewing(id).await.ok();
            let unchanged = || due().as_ref() == Some(&before);
            let renewed = async {
                while unchanged() {
                    tokio::time::sleep(POLL).await;
                }
            };
            let outcome = tokio::select! {
                biased;
                _ = tokio::time::timeout(TURN, renewed) => None,
                outcome = &mut call => Some(outcome),
            };
            if outcome.as_ref().is_none_or(Result::is_ok) && unchanged() {
                passed.insert(function, before);
            }
            if let Some(outcome) = outcome {
                return outcome;
            }
        }
        drop(passed);
        call.await
    }
}
