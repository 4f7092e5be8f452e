//! Keeps deep recursion off stacks whose end is not known.
//!
//! The compiler and the JIT go by what is left of the thread's stack. On a host's fiber or coroutine, that is the
//! distance to some other stack's end.

/// Does some work here, or on a stack of its own if this one is not the thread's.
pub(crate) fn on_a_known_stack<T>(work: impl FnOnce() -> T) -> T {
    const BYTES: usize = 2 << 20;
    if is_the_thread_s() { work() } else { stacker::grow(BYTES, work) }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "only the C library knows a thread's stack")]
fn is_the_thread_s() -> bool {
    fn bounds() -> std::ops::Range<usize> {
        let (mut attributes, mut start, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
        // SAFETY: the attributes are read and destroyed only once they have been filled in.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut start, &raw mut size);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
        }
        start.addr()..start.addr() + size
    }
    thread_local!(static BOUNDS: std::ops::Range<usize> = bounds());
    let here = 0_u8;
    BOUNDS.with(|bounds| bounds.contains(&(&raw const here).addr()))
}

#[cfg(not(target_os = "linux"))]
fn is_the_thread_s() -> bool {
    true
}
