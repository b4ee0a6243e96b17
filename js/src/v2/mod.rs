//! V2 plugins: `{id, setup}` on promises and `{id, effect}` on Effect.
//!
//! Both get one context, whose objects are put together in TypeScript over the operations here.

mod catalog;
mod context;
mod drafts;
mod fields;
pub(crate) mod live;
mod oauth;
mod record;
mod session;
mod transform;

use std::{path::Path, sync::Arc};

use plugfold_core::{BoxError, Context, domains};
use plugfold_sandbox::{
    Deadline, Handle, Layer, Sandbox,
    rquickjs::{self, Ctx, Function, Value},
};
use rust_embed::Embed;

#[derive(Embed)]
#[folder = "ts/v2"]
struct Files;

pub(crate) const LAYER: Layer = Layer {
    name: "v2",
    files: Files::get,
    modules: &[
        ("plugfold:v2", "context.ts"),
        ("@opencode-ai/plugin/v2/promise", "define.ts"),
        ("@opencode-ai/plugin/v2/effect", "define.ts"),
        ("@opencode-ai/plugin/v2/effect/plugin", "define.ts"),
    ],
    globals: &[],
    natives: &[
        ("v2", context::ops),
        ("v2.agent", drafts::ops::<domains::Agents>),
        ("v2.catalog", drafts::ops::<domains::Catalog>),
        ("v2.command", drafts::ops::<domains::Commands>),
        ("v2.integration", drafts::ops::<domains::Integrations>),
        ("v2.reference", drafts::ops::<domains::References>),
        ("v2.skill", drafts::ops::<domains::Skills>),
    ],
};

/// Runs the setup of the V2 plugin `object`, which the file `entry` exports or has added.
pub(crate) async fn setup(
    sandbox: Sandbox,
    entry: Arc<Path>,
    object: Handle,
    options: Option<serde_json::Value>,
    context: Context,
) -> Result<(), BoxError> {
    let deadline = Deadline::new("setup", context.limits().setup);
    let scope = context::Scope { context: context.in_heap(sandbox.heap().clone()), entry };
    let options = options.unwrap_or_else(|| serde_json::json!({}));
    Ok(sandbox.call(&deadline, |ctx| start(ctx, scope, &object, &options), |_, _| Ok(())).await?)
}

fn start<'js>(
    ctx: &Ctx<'js>,
    scope: context::Scope,
    object: &Handle,
    options: &serde_json::Value,
) -> rquickjs::Result<Value<'js>> {
    let setup: Function = plugfold_sandbox::require(ctx, "plugfold:v2")?.get()?;
    setup.call((scope, object, plugfold_sandbox::to_js(ctx, options)?))
}

/// The sandbox that is running. It is not kept, since a sandbox that holds itself is never dropped.
fn sandbox(ctx: &Ctx<'_>) -> rquickjs::Result<Sandbox> {
    let sandbox = plugfold_sandbox::WeakSandbox::of(ctx).upgrade();
    sandbox.ok_or_else(|| plugfold_sandbox::Thrown::new(plugfold_core::Error::Closed).throw(ctx))
}
