//! The handles with which a plugin changes or withdraws what it registered.

use std::sync::{Arc, OnceLock};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;

use super::{Context, Pending, lifecycle::Caller, registry::Registry, scope::Phase};
use crate::{
    Domain, Draft, Error,
    replay::{Position, Pure, Purity, Step},
};

/// A transform or hook. Its scope owns it, so dropping this handle changes nothing. Await it to wait until it is
/// published.
pub struct Registration {
    slot: Slot,
    published: Option<Pending>,
}

impl Registration {
    /// Withdraws it. A second call does nothing.
    pub fn dispose(&self) -> Pending {
        self.slot.replace(&self.slot.context, None)
    }

    /// Resolves when it is published, or fails if that disabled its plugin. Later calls resolve at once.
    pub fn published(&mut self) -> Pending {
        self.published.take().unwrap_or_else(|| Pending::ready(Ok(())))
    }

    pub(crate) fn new(context: &Context, step: Step, place: fn(&Position) -> Position) -> Self {
        let step = Arc::new(step);
        let mut registry = context.shared.registry.lock();
        let slot = Slot { context: context.clone(), position: place(&context.next_position(&mut registry)) };
        let caller = context.caller(&registry);
        // A clone, so that a refused step is dropped outside the lock.
        let published = slot.write(&mut registry, &caller, Some(step.clone()));
        drop(registry);
        Self { slot, published: Some(published) }
    }
}

impl IntoFuture for Registration {
    type Output = Result<Self, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(mut self) -> Self::IntoFuture {
        self.published().map(|outcome| outcome.map(|()| self)).boxed()
    }
}

/// A pure transform, whose input can be changed without changing its place.
pub struct Derived<I> {
    slot: Slot,
    inner: Arc<dyn Input<I>>,
}

impl<I> Clone for Derived<I> {
    fn clone(&self) -> Self {
        Self { slot: self.slot.clone(), inner: self.inner.clone() }
    }
}

impl<I: PartialEq + Send + Sync + 'static> Derived<I> {
    /// Replaces the input. An equal one changes nothing.
    pub fn set(&self, input: I) -> Pending {
        self.set_in(&self.slot.context, input)
    }

    /// Like [`Self::set`], as part of the [batch](Context::batch) of `caller`, which may be another plugin.
    pub fn set_in(&self, caller: &Context, input: I) -> Pending {
        self.inner.set(&self.slot, caller, input)
    }

    /// Has each reload of its domain take a new input from `reread`. Only the first call counts.
    pub fn on_reload(&self, reread: impl Fn() -> I + Send + Sync + 'static) -> &Self {
        self.inner.on_reload(Box::new(reread));
        self
    }

    /// Withdraws it. A second call does nothing.
    pub fn dispose(&self) -> Pending {
        self.slot.replace(&self.slot.context, None)
    }

    pub(super) fn register<D: Domain>(
        context: &Context,
        input: I,
        apply: fn(&I, &mut Draft<D>),
        place: fn(&Position) -> Position,
    ) -> Self {
        let pure = Arc::new(Pure { input: Mutex::new(Arc::new(input)), apply, reread: Arc::new(OnceLock::new()) });
        let step = Step::new(&context.scope, Purity::Pure, pure.clone());
        Self { slot: Registration::new(context, step, place).slot, inner: Arc::new(Mutex::new(pure)) }
    }
}

/// Hides the domain of a [`Derived`].
trait Input<I>: Send + Sync {
    fn set(&self, slot: &Slot, caller: &Context, input: I) -> Pending;
    fn on_reload(&self, reread: Box<dyn Fn() -> I + Send + Sync>);
}

impl<D: Domain, I: PartialEq + Send + Sync + 'static> Input<I> for Mutex<Arc<Pure<D, I>>> {
    fn set(&self, slot: &Slot, caller: &Context, input: I) -> Pending {
        let mut pure = self.lock();
        if **pure.input.lock() == input {
            // The equal input may itself be on its way to publication.
            return caller.call(|registry, caller| slot.context.shared.change(registry, &caller, None, |_| {}));
        }
        *pure = Arc::new(Pure { input: Mutex::new(Arc::new(input)), apply: pure.apply, reread: pure.reread.clone() });
        slot.replace(caller, Some(Arc::new(Step::new(&slot.context.scope, Purity::Pure, pure.clone()))))
    }

    fn on_reload(&self, reread: Box<dyn Fn() -> I + Send + Sync>) {
        drop(self.lock().reread.set(reread));
    }
}

/// One position of one scope.
#[derive(Clone)]
struct Slot {
    context: Context,
    position: Position,
}

impl Slot {
    /// Changes what is there, unless it has been withdrawn.
    fn replace(&self, caller: &Context, step: Option<Arc<Step>>) -> Pending {
        let mut registry = self.context.shared.registry.lock();
        let Some(old) = self.context.scope.owned.lock().steps.get(&self.position).cloned() else {
            return Pending::ready(Ok(()));
        };
        let caller = caller.caller(&registry);
        let pending = self.write(&mut registry, &caller, step);
        drop((registry, old));
        pending
    }

    fn write(&self, registry: &mut Registry, caller: &Caller, step: Option<Arc<Step>>) -> Pending {
        let Context { shared, scope, .. } = &self.context;
        let mut owned = scope.owned.lock();
        if owned.phase >= Phase::Closing {
            return Pending::ready(Ok(()));
        }
        match step {
            Some(step) => owned.steps.insert(self.position.clone(), step),
            None => owned.steps.remove(&self.position),
        };
        if let Some(record) = registry.records.get_mut(&scope.id).filter(|_| owned.phase == Phase::Active) {
            record.steps = owned.steps.clone();
            record.batch = caller.batch.or(record.batch);
        }
        drop(owned);
        shared.change(registry, caller, Some(scope), |changes| changes.plugins.extend([scope.id.clone()]))
    }
}
