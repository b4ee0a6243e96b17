//! A JavaScript function as a transform.

use std::{
    sync::Arc,
    task::{Poll, Waker},
    time::Duration,
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use plugfold_core::{Draft, Origin, Run, Transform};
use plugfold_sandbox::{
    Deadline, Handle, Sandbox,
    rquickjs::{Ctx, Function, Result, Value},
};

use super::{
    context::{Registered, Scope},
    live::Lives,
    session::{Open, Scripted},
};

/// Registers `function`, which is to be called with `draft`. `written` is the plugin's own function, if that wraps it.
pub(super) fn register<'js, D: Scripted>(
    ctx: Ctx<'js>,
    scope: Scope,
    session: Open<'js, D>,
    draft: Handle,
    function: Handle,
    written: Function<'js>,
) -> Result<Registered> {
    let script = Script {
        sandbox: super::sandbox(&ctx)?.quiet(),
        session: Handle::new(&ctx, session.as_value().clone()),
        draft,
        function,
        written: Handle::new(&ctx, written),
        limit: scope.context.limits().transform,
        lives: Mutex::default(),
    };
    Ok(Registered { registration: scope.context.register(D::default(), Shared(Arc::new(script))) })
}

struct Script {
    sandbox: Sandbox,
    session: Handle,
    draft: Handle,
    function: Handle,
    written: Handle,
    limit: Duration,
    lives: Mutex<Lives>,
}

struct Shared(Arc<Script>);

impl Script {
    fn start<'js, D: Scripted>(&self, ctx: &Ctx<'js>, draft: Draft<D>) -> Result<Value<'js>> {
        let mut lives = std::mem::take(&mut *self.lives.lock());
        lives.begin_run();
        self.session.get::<Open<D>>(ctx)?.begin(draft, lives)?;
        self.function.get::<Function>(ctx)?.call((&self.draft,))
    }

    fn finish<D: Scripted>(&self, ctx: &Ctx<'_>) -> Result<()> {
        *self.lives.lock() = self.session.get::<Open<D>>(ctx)?.end()?;
        Ok(())
    }
}

impl<D: Scripted> Transform<D> for Shared {
    fn run(&self, draft: Draft<D>) -> Run {
        let script = self.0.clone();
        let mut run = async move {
            let deadline = Deadline::new("a transform", script.limit);
            let call = script.sandbox.call(&deadline, |ctx| script.start(ctx, draft), |ctx, _| script.finish::<D>(ctx));
            Ok(call.await?)
        }
        .boxed();
        match run.poll_unpin(&mut std::task::Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => Run::Done(outcome),
            Poll::Pending => Run::Waiting(run),
        }
    }

    fn origin(&self) -> Option<Origin> {
        let Script { sandbox, written, limit, .. } = &*self.0;
        let locate = |ctx: &Ctx<'_>| Ok(plugfold_sandbox::function_location(&written.get(ctx)?));
        sandbox.try_enter(&Deadline::new("a look-up", *limit), locate)?.ok()?.map(Origin::new)
    }
}
