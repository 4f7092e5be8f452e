//! The signals that ask the process to stop.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use signal_hook::{consts, flag};

use crate::failure::{Failure, Result, Status};

/// A closed terminal sends SIGHUP. Batch systems announce the end of a job's time with one of the last three.
#[cfg(unix)]
const STOPPING: &[c_int] =
    &[consts::SIGINT, consts::SIGTERM, consts::SIGHUP, consts::SIGUSR1, consts::SIGUSR2, consts::SIGXCPU];

#[cfg(not(unix))]
const STOPPING: &[c_int] = &[consts::SIGINT, consts::SIGTERM];

/// From now on, each of them sets the flag in place of ending the process.
pub fn set_flag(stop: &Arc<AtomicBool>) -> Result<()> {
    catch(|signal| flag::register(signal, Arc::clone(stop)))
}

/// From now on, each of them stores its number in place of ending the process.
pub fn store_number(number: &Arc<AtomicUsize>) -> Result<()> {
    catch(|signal| flag::register_usize(signal, Arc::clone(number), signal as usize))
}

/// Leaves out those that the process was started to ignore, as under `nohup`.
fn catch(register: impl Fn(c_int) -> std::io::Result<signal_hook::SigId>) -> Result<()> {
    for &signal in STOPPING.iter().filter(|&&signal| !is_ignored(signal)) {
        register(signal)
            .map_err(|error| Failure::new(Status::Unavailable, format_args!("cannot catch signals: {error}")))?;
    }
    Ok(())
}

#[cfg(unix)]
#[allow(unsafe_code, reason = "signal-hook cannot tell what a signal does at present")]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only writes the present one there.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_ignored(_: c_int) -> bool {
    false
}
