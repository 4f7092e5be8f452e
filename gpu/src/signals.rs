//! Keeps the host's signal handlers. Drivers that are built on LLVM install its own over them when they first use it.

#![allow(unsafe_code, reason = "only the C library can read a handler")]

/// Calls a driver, and takes out the handlers that it has installed meanwhile.
#[cfg(unix)]
pub(crate) fn keeping_handlers<T>(call: impl FnOnce() -> T) -> T {
    /// The real-time signals start here, and LLVM leaves those alone.
    const SIGNALS_END: libc::c_int = 32;
    let before: Vec<_> = (1..SIGNALS_END).filter_map(|signal| Some((signal, action(signal)?))).collect();
    let result = call();
    // Another thread of the host may have set a handler too. That lies in a library which had handlers before.
    let hosts: Vec<_> = before.iter().filter_map(|(_, old)| library_of(old)).collect();
    for (signal, old) in &before {
        if action(*signal).as_ref().and_then(library_of).is_some_and(|library| !hosts.contains(&library)) {
            // SAFETY: this is the action that the signal had.
            unsafe { libc::sigaction(*signal, old, std::ptr::null_mut()) };
        }
    }
    result
}

#[cfg(not(unix))]
pub(crate) fn keeping_handlers<T>(call: impl FnOnce() -> T) -> T {
    call()
}

#[cfg(unix)]
fn action(signal: libc::c_int) -> Option<libc::sigaction> {
    // SAFETY: zeros are a valid action, and without a new one the call only reads.
    unsafe {
        let mut action = std::mem::zeroed();
        (libc::sigaction(signal, std::ptr::null(), &mut action) == 0).then_some(action)
    }
}

/// The address of the program or library that holds an action's handler, if it has one.
#[cfg(unix)]
fn library_of(action: &libc::sigaction) -> Option<usize> {
    // SAFETY: zeros are a valid description, and the call takes any address.
    unsafe {
        let mut place: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(std::ptr::without_provenance(action.sa_sigaction), &mut place) != 0)
            .then(|| place.dli_fbase.addr())
    }
}
