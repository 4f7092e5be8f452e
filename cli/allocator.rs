//! Ends the process with status 4 where Rust would abort it for lack of memory.
//!
//! The allocator cannot end it itself, as many callers survive a failure. It only notes one, for the abort that may follow.

#![allow(unsafe_code, reason = "an allocator is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::failure::Status;

static HAS_FAILED: OnceLock<Arc<AtomicBool>> = OnceLock::new();

#[global_allocator]
static ALLOCATOR: ExitingAllocator = ExitingAllocator;

pub fn exit_when_out_of_memory() {
    let has_failed = Arc::clone(HAS_FAILED.get_or_init(Arc::default));
    // Without the handler the process aborts, with the same message.
    let _ = signal_hook::flag::register_conditional_shutdown(
        signal_hook::consts::SIGABRT,
        Status::Unavailable as i32,
        has_failed,
    );
}

struct ExitingAllocator;

#[inline]
fn noted(memory: *mut u8) -> *mut u8 {
    if memory.is_null()
        && let Some(has_failed) = HAS_FAILED.get()
    {
        has_failed.store(true, Ordering::SeqCst);
    }
    memory
}

// SAFETY: every call goes to the system's allocator as it is, and so does the caller's promise.
unsafe impl GlobalAlloc for ExitingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        noted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        noted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        noted(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}
