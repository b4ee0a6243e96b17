//! The operations under a V2 plugin's context.

use std::{path::Path, sync::Arc};

use futures_util::FutureExt;
use plugfold_core::{Context, Location, Pending, Registration, Source, domains::Connection};
use plugfold_sandbox::{
    Deadline, Handle, Ops, Serde, Thrown, promise,
    rquickjs::{self, Class, Ctx, Function, JsLifetime, Promise, Result, Value, class::Trace},
};

use super::sandbox;
use crate::aisdk::{self, Stage};

/// A plugin's scope, as its JavaScript holds it.
#[derive(Clone, Trace, JsLifetime)]
#[rquickjs::class(frozen)]
pub(super) struct Scope {
    #[qjs(skip_trace)]
    pub context: Context,
    #[qjs(skip_trace)]
    pub entry: Arc<Path>,
}

#[derive(Trace, JsLifetime)]
#[rquickjs::class]
pub(super) struct Registered {
    #[qjs(skip_trace)]
    pub registration: Registration,
}

pub(super) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    ops.sync("published", |ctx, it: Class<'js, Registered>| {
        answer(&ctx, it.try_borrow_mut()?.registration.published())
    })?;
    ops.sync("dispose", |ctx, it: Class<'js, Registered>| answer(&ctx, it.try_borrow()?.registration.dispose()))?;
    ops.sync("aisdk", |ctx: Ctx<'js>, scope: Scope, stage: String, hook: Handle| -> Result<_> {
        let stage = if stage == "sdk" { Stage::Sdk } else { Stage::Language };
        Ok(Registered { registration: aisdk::register(&scope.context, &sandbox(&ctx)?, stage, hook) })
    })?;
    ops.sync("add", add)?;
    ops.sync("remove", |ctx, scope: Scope, id: String| answer(&ctx, scope.context.remove(&id)))?;
    ops.sync("onClose", on_close)?;
    ops.sync("import", |ctx: Ctx<'js>, scope: Scope, name: String| {
        plugfold_sandbox::import(&ctx, &name, &scope.entry.to_string_lossy())
    })?;
    ops.sync("active", |ctx: Ctx<'js>, scope: Scope, id: String| {
        promise(&ctx, async move { Ok(scope.context.preview().await.active_connection(&id).map(Serde)) })
    })?;
    ops.sync("resolve", |ctx: Ctx<'js>, scope: Scope, Serde::<Connection>(connection)| {
        promise(&ctx, async move {
            Ok(scope.context.preview().await.resolve(&connection).await.map_err(Thrown::new)?.map(Serde))
        })
    })
}

/// A promise of the engine's answer, or nothing if it has already come.
pub(super) fn answer<'js>(ctx: &Ctx<'js>, mut pending: Pending) -> Result<Option<Promise<'js>>> {
    match (&mut pending).now_or_never() {
        Some(outcome) => outcome.map(|()| None).map_err(|error| Thrown::new(error).throw(ctx)),
        None => promise(ctx, pending.map(|outcome| outcome.map_err(Thrown::new))).map(Some),
    }
}

fn add<'js>(ctx: Ctx<'js>, parent: Scope, id: String, object: Handle) -> Result<Option<Promise<'js>>> {
    let Scope { context, entry } = parent;
    let source = Source { kind: "nested", location: Some(Location::file(&*entry)), ..Source::default() };
    let sandbox = sandbox(&ctx)?;
    let child = plugfold_core::plugin(id, move |context| {
        crate::loader::supervise(&context, &sandbox);
        super::setup(sandbox.clone(), entry.clone(), object.clone(), None, context)
    });
    answer(&ctx, context.add(child.source(source).without_deadline()))
}

fn on_close(ctx: Ctx<'_>, scope: Scope, cleanup: Handle) -> Result<()> {
    let (sandbox, deadline) = (sandbox(&ctx)?, Deadline::new("a finalizer", scope.context.limits().cleanup));
    scope.context.on_close(async move {
        if sandbox.fault().is_none() {
            sandbox.call(&deadline, |ctx| cleanup.get::<Function>(ctx)?.call::<_, Value>(()), |_, _| Ok(())).await?;
        }
        Ok(())
    });
    Ok(())
}
