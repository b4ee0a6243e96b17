//! The stack limit, which also serves to stop code that swallows an interrupt.
//!
//! QuickJS keeps the limit as a distance from wherever it was last told that the stack begins, and
//! rquickjs tells it so on every call from Rust. Recursion by way of native code would never meet
//! such a limit, so it is put back whenever native code is entered.

use std::{
    cell::Cell,
    mem::MaybeUninit,
    panic::{AssertUnwindSafe, catch_unwind},
};

use rquickjs::{Ctx, qjs};

use crate::ffi;

/// Enough for some 12,000 JavaScript frames.
const MAX_DEPTH: usize = 8 << 20;
/// Left for native code that is called from the deepest frame.
const NATIVE: usize = 512 << 10;

/// The bounds of the current turn's stack.
#[derive(Default)]
pub(crate) struct Stack {
    floor: Cell<usize>,
    turn: Cell<Option<(*mut qjs::JSRuntime, *mut Perch)>>,
}

/// Stack space above all of a turn's frames, with room for one small call and a signal handler.
#[repr(align(16))]
struct Perch(MaybeUninit<[u8; 16 << 10]>);

impl Stack {
    /// Runs a turn with as much stack as this thread can spare, and catches its panic.
    pub(crate) fn bound<R>(&self, ctx: &Ctx<'_>, turn: impl FnOnce() -> R) -> std::thread::Result<R> {
        let mut perch = Perch(MaybeUninit::uninit());
        let room = stacker::remaining_stack().map_or(NATIVE, |left| left.saturating_sub(NATIVE));
        self.floor.set(pointer() - room.min(MAX_DEPTH));
        self.turn.set(Some((ffi::runtime(ctx), &raw mut perch)));
        self.restore(ctx);
        let result = catch_unwind(AssertUnwindSafe(turn));
        self.turn.take();
        result
    }

    pub(crate) fn in_turn(&self) -> bool {
        self.turn.get().is_some()
    }

    pub(crate) fn restore(&self, ctx: &Ctx<'_>) {
        allow(ctx, pointer().saturating_sub(self.floor.get()).max(1));
    }

    /// Makes every call fail, however shallow its frame, by measuring from above them all.
    pub(crate) fn deny(&self) {
        let Some((runtime, perch)) = self.turn.get() else { return };
        // SAFETY: the perch is aligned, otherwise unused, and lives as long as the turn. The call
        // needs a few frames and cannot unwind.
        unsafe { psm::on_stack((*perch).0.as_mut_ptr().cast(), size_of::<Perch>(), || limit(runtime, 1)) }
    }
}

/// Allows `bytes` of stack from here.
pub(crate) fn allow(ctx: &Ctx<'_>, bytes: usize) {
    // SAFETY: the runtime is alive and locked.
    unsafe { limit(ffi::runtime(ctx), bytes) }
}

/// # Safety
/// The runtime must be alive and locked.
unsafe fn limit(runtime: *mut qjs::JSRuntime, bytes: usize) {
    // SAFETY: as the caller promises.
    unsafe {
        qjs::JS_UpdateStackTop(runtime);
        qjs::JS_SetMaxStackSize(runtime, bytes as _);
    }
}

fn pointer() -> usize {
    psm::stack_pointer().addr()
}
