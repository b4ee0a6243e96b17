//! The kinds of transform, which differ in when they may be skipped.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::{Domain, Draft, Kind, Origin, draft::Handle};
use crate::{BoxError, Heap, engine::Scope};

/// A transform that may wait, for adapters. Rust plugins want [`transform`](crate::Context::transform) or
/// [`derive`](crate::Context::derive).
pub trait Transform<D: Domain>: Send + Sync + 'static {
    /// Edits the draft, which is revoked once the run is over.
    fn run(&self, draft: Draft<D>) -> Run;

    /// Where it is written. Asked only to explain a value.
    fn origin(&self) -> Option<Origin> {
        None
    }

    /// Reads its outside inputs again. Called for a reload, before it runs.
    fn refresh(&self) {}
}

/// How a run of a [`Transform`] goes on. Most end at once, and pay for no future and no timer.
pub enum Run {
    /// It is over.
    Done(Result<(), BoxError>),
    /// It is over when this future is. No other transform starts meanwhile.
    Waiting(BoxFuture<'static, Result<(), BoxError>>),
}

/// What a transform can observe besides its draft.
#[derive(Clone)]
pub(crate) enum Purity {
    Pure,
    Heap(Arc<Heap>),
    Opaque,
}

/// A registered transform.
pub(crate) struct Step {
    pub kind: Kind,
    pub scope: Arc<Scope>,
    pub purity: Purity,
    /// What stands in its place while its plugin is down after a fault.
    pub fallback: Option<Arc<Step>>,
    pub(super) transform: Box<dyn Untyped>,
}

impl Step {
    pub fn new<D: Domain>(scope: &Arc<Scope>, purity: Purity, transform: Arc<dyn Transform<D>>) -> Self {
        Self { kind: Kind::of::<D>(), scope: scope.clone(), purity, fallback: None, transform: Box::new(transform) }
    }
}

/// Steps are told apart by identity.
impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

pub(super) trait Untyped: Send + Sync {
    fn run(&self, handle: Handle) -> Run;
    fn origin(&self) -> Option<Origin>;
    fn refresh(&self);
}

impl<D: Domain> Untyped for Arc<dyn Transform<D>> {
    fn run(&self, handle: Handle) -> Run {
        Transform::run(&**self, Draft::new(handle))
    }

    fn origin(&self) -> Option<Origin> {
        Transform::origin(&**self)
    }

    fn refresh(&self) {
        Transform::refresh(&**self);
    }
}

/// A closure, which can see anything.
pub(crate) struct Opaque<F>(pub F);

impl<D: Domain, F: Fn(&mut Draft<D>) -> Result<(), BoxError> + Send + Sync + 'static> Transform<D> for Opaque<F> {
    fn run(&self, mut draft: Draft<D>) -> Run {
        Run::Done(self.0(&mut draft))
    }
}

/// A function pointer, which cannot capture, and its input.
pub(crate) struct Pure<D: Domain, I> {
    pub input: Mutex<Arc<I>>,
    pub apply: fn(&I, &mut Draft<D>),
    pub reread: Arc<OnceLock<Box<dyn Fn() -> I + Send + Sync>>>,
}

impl<D: Domain, I: Send + Sync + 'static> Transform<D> for Pure<D, I> {
    fn run(&self, mut draft: Draft<D>) -> Run {
        let input = self.input.lock().clone();
        (self.apply)(&input, &mut draft);
        Run::Done(Ok(()))
    }

    fn refresh(&self) {
        if let Some(reread) = self.reread.get() {
            let input = Arc::new(reread());
            *self.input.lock() = input;
        }
    }
}
