//! Calling a resolved model from Rust.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::stream::{self, BoxStream, StreamExt};
use plugfold_core::{BoxError, Problem};
use plugfold_sandbox::{Deadline, Handle, Sandbox, executor, from_js, to_js};
use rquickjs::{Function, Object};
use serde::Deserialize;
use serde_json::Value;

use super::{glue, membrane::Message};
use crate::active::on_executor;

/// A language model of the AI SDK, made by [`JsLoader::language_model`](crate::JsLoader::language_model).
/// It keeps the plugins that it came from running. Options and results are the SDK's own, as JSON.
#[derive(Clone)]
pub struct LanguageModel(Remote);

/// What a model threw. The SDK fills in the other fields when a provider has refused the request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, thiserror::Error)]
#[serde(default, rename_all = "camelCase")]
#[error("{message}")]
#[non_exhaustive]
pub struct ModelError {
    /// Such as `AI_APICallError`.
    pub name: String,
    /// What went wrong.
    pub message: String,
    /// The HTTP status.
    pub status_code: Option<u16>,
    /// Whether the same request may succeed later.
    pub is_retryable: bool,
    /// Such as `retry-after`.
    pub response_headers: BTreeMap<String, String>,
    /// The provider's answer.
    pub response_body: Option<String>,
}

/// An object of the glue, in the last of these sandboxes.
#[derive(Clone)]
struct Remote {
    sandboxes: Arc<[Sandbox]>,
    object: Handle,
}

/// Aborts its call when it is dropped.
struct Call(Remote);

impl LanguageModel {
    /// Calls `doGenerate`. Dropping the future aborts the request.
    ///
    /// # Errors
    /// A [`ModelError`] if the model throws.
    pub async fn generate(&self, options: Value) -> Result<Value, BoxError> {
        self.start("generate", options).await?.0.call("result").await
    }

    /// Calls `doStream` and gives the parts as they arrive. Dropping the stream aborts the request.
    ///
    /// # Errors
    /// A [`ModelError`] if the model throws before its stream begins.
    pub async fn stream(&self, options: Value) -> Result<BoxStream<'static, Result<Value, BoxError>>, BoxError> {
        let call = self.start("stream", options).await?;
        call.0.call("result").await?;
        let next = |call: Call| async {
            let mut read = call.0.call("next").await?;
            Ok((read["done"] != true).then(|| (read["value"].take(), call)))
        };
        Ok(stream::try_unfold(call, next).boxed())
    }

    pub(super) async fn open(message: Message, sandboxes: Vec<Sandbox>, deadline: &Deadline) -> Result<Self, Problem> {
        let home = sandboxes.last().expect("a sandbox has supplied the SDK");
        let object = home.call(deadline, |js| glue(js, "open")?.call((message,)), |_, opened| opened.get()).await?;
        Ok(Self(Remote { sandboxes: sandboxes.into(), object }))
    }

    async fn start(&self, name: &'static str, options: Value) -> Result<Call, BoxError> {
        let model = self.0.clone();
        on_executor(async move {
            let start = model
                .home()
                .enter(|js| model.object.get::<Object>(js)?.get::<_, Function>(name)?.call((to_js(js, &options)?,)));
            let object = start.await?;
            Ok(Call(Remote { object, ..model }))
        })
        .await
    }
}

impl Remote {
    fn home(&self) -> &Sandbox {
        &self.sandboxes[self.sandboxes.len() - 1]
    }

    fn call(&self, name: &'static str) -> impl Future<Output = Result<Value, BoxError>> + use<> {
        let remote = self.clone();
        on_executor(async move {
            let deadline = Deadline::new("the model", None);
            let call = remote.home().call(
                &deadline,
                |js| remote.object.get::<Object>(js)?.get::<_, Function>(name)?.call(()),
                |_, result| from_js(&result),
            );
            let mut outcome: Value = call.await?;
            match outcome.get("thrown") {
                Some(thrown) => Err(ModelError::deserialize(thrown)?.into()),
                None => Ok(outcome.get_mut("value").map(Value::take).unwrap_or_default()),
            }
        })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        executor().spawn(self.0.call("abort"));
    }
}

impl std::fmt::Debug for LanguageModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LanguageModel").finish_non_exhaustive()
    }
}
