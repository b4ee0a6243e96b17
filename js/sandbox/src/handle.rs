//! JavaScript values held from outside a turn.

use std::sync::{Arc, Weak};

use rquickjs::{Ctx, Error, FromJs, IntoJs, Result, Value};

use crate::{
    control::Control,
    realm::{Realm, realm},
};

/// Keeps a JavaScript value alive while its sandbox is. It can be sent anywhere and dropped at any
/// time, and does not keep the sandbox alive. Clones are equal.
#[derive(Clone)]
pub struct Handle(Arc<Slot>);

struct Slot {
    index: usize,
    owner: Weak<Control>,
}

#[derive(Default)]
pub(crate) struct Slots<'js> {
    values: Vec<Option<Value<'js>>>,
    free: Vec<usize>,
}

impl Handle {
    /// Holds `value`, which may be a function, an object or anything else.
    pub fn new<'js>(ctx: &Ctx<'js>, value: impl Into<Value<'js>>) -> Self {
        let realm = realm(ctx);
        let mut slots = realm.slots.borrow_mut();
        let index = slots.free.pop().unwrap_or_else(|| {
            slots.values.push(None);
            slots.values.len() - 1
        });
        slots.values[index] = Some(value.into());
        Self(Arc::new(Slot { index, owner: Arc::downgrade(&realm.control) }))
    }

    /// The value. Fails in any sandbox but its own.
    pub fn get<'js, T: FromJs<'js>>(&self, ctx: &Ctx<'js>) -> Result<T> {
        let realm = realm(ctx);
        if self.0.owner.as_ptr() != Arc::as_ptr(&realm.control) {
            return Err(Error::UnrelatedRuntime);
        }
        let value = realm.slots.borrow().values[self.0.index].clone();
        T::from_js(ctx, value.ok_or(Error::UnrelatedRuntime)?)
    }
}

pub(crate) fn free_released(realm: &Realm<'_>) {
    let released = std::mem::take(&mut *realm.control.released.lock());
    for index in released {
        // Freeing a value can run Rust destructors, so the table is not borrowed by then.
        let value = realm.slots.borrow_mut().values[index].take();
        realm.slots.borrow_mut().free.push(index);
        drop(value);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.upgrade() {
            owner.released.lock().push(self.index);
        }
    }
}

impl<'js> FromJs<'js> for Handle {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        Ok(Self::new(ctx, value))
    }
}

impl<'js> IntoJs<'js> for Handle {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        self.get(ctx)
    }
}

impl<'js> IntoJs<'js> for &Handle {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        self.get(ctx)
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Handle {}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Handle({})", self.0.index)
    }
}
