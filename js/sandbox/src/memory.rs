//! The memory limit.
//!
//! QuickJS's own limit throws an error that a plugin can catch and ignore, and leaves no room to
//! unwind. This allocator instead dooms the sandbox at the limit and allows a little more.

use std::{ptr, rc::Rc, sync::Arc};

#[cfg(target_vendor = "apple")]
use libc::malloc_size as malloc_usable_size;
#[cfg(not(target_vendor = "apple"))]
use libc::malloc_usable_size;
use plugfold_core::Problem;
use rquickjs::allocator::Allocator;

use crate::{control::Control, stack::Stack};

const ROOM_TO_UNWIND: usize = 8 << 20;
const LARGE: usize = 32 << 10;

pub(crate) struct Metered {
    control: Arc<Control>,
    stack: Rc<Stack>,
    used: usize,
}

impl Metered {
    pub(crate) fn new(control: Arc<Control>, stack: Rc<Stack>) -> Self {
        Self { control, stack, used: 0 }
    }

    fn admits(&self, more: usize) -> bool {
        let (wanted, limit) = (self.used.saturating_add(more), self.control.limits.memory);
        if wanted > limit && self.control.end.get().is_none() {
            self.control.fail(Problem::error("memory", format!("used more than {} MiB of memory", limit >> 20)));
        }
        // A loop around a slow built-in runs too few instructions for QuickJS to ask whether to stop.
        if more >= LARGE && self.stack.in_turn() && self.control.poll() {
            self.stack.deny();
        }
        wanted <= limit.saturating_add(ROOM_TO_UNWIND)
    }

    fn count(&mut self, block: *mut libc::c_void) -> *mut u8 {
        // SAFETY: the block is null or has just come from the C allocator.
        self.used += unsafe { Self::usable_size(block.cast()) };
        block.cast()
    }
}

// SAFETY: every block comes from the C allocator and goes back to it.
unsafe impl Allocator for Metered {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        // SAFETY: `malloc` has no preconditions.
        if self.admits(size) { self.count(unsafe { libc::malloc(size) }) } else { ptr::null_mut() }
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        if !self.admits(count.saturating_mul(size)) {
            return ptr::null_mut();
        }
        // SAFETY: `calloc` has no preconditions.
        self.count(unsafe { libc::calloc(count, size) })
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        // SAFETY: the caller passes a block of this allocator.
        unsafe {
            self.used -= Self::usable_size(block);
            libc::free(block.cast());
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        // SAFETY: the caller passes null or a block of this allocator.
        unsafe {
            let before = Self::usable_size(block);
            if !self.admits(size.saturating_sub(before)) {
                return ptr::null_mut();
            }
            let moved = libc::realloc(block.cast(), size.max(1));
            if !moved.is_null() {
                self.used -= before;
            }
            self.count(moved)
        }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: the caller passes null or a block of this allocator.
        unsafe { malloc_usable_size(block.cast()) }
    }
}
