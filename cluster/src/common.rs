//! Small pieces that consumers and providers need on every network.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use cmm_lang::{NoImports, Source};
use cmm_protocol::Link;
use cmm_protocol::discovery::Id;
use cmm_vm::VerifiedModule;
use serde::Serialize;

/// A swarm's key is the word that starts so, with 64 hexadecimal digits after it.
pub const KEY_PREFIX: &str = "cmm-swarm-key-1:";

/// Bytes that nobody can guess.
pub(crate) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system gives random numbers");
    bytes
}

/// A name for a job or a session that nobody can guess.
pub(crate) fn new_id() -> Id {
    format!("{:032x}", u128::from_le_bytes(random_bytes())).try_into().expect("these are letters and digits")
}

/// What a panic has left under one of this crate's locks is still sound.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes a new file, which only its owner can read. It leaves no part of one.
pub(crate) fn create_private_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).inspect_err(|_| _ = std::fs::remove_file(path))
}

/// The module of one of this crate's own programs.
pub(crate) fn compile_own(name: &str, text: &str) -> Arc<VerifiedModule> {
    let compiled = cmm_compiler::compile(Source::new(name, text), &mut NoImports, Default::default());
    let module = compiled.unwrap_or_else(|errors| panic!("{errors}")).module;
    Arc::new(VerifiedModule::new(module).expect("the compiler's modules are sound"))
}

pub(crate) fn to_json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("these types have only texts as keys").into()
}

/// What a network calls the two ends of a link, and the largest frame that it carries.
pub(crate) struct LinkEnds {
    pub own: String,
    pub other: String,
    pub max_frame_bytes: usize,
}

impl LinkEnds {
    /// The consumer's view of a link that has a stream or a queue to itself, and so needs no names of its own.
    pub fn of_consumer(max_frame_bytes: usize) -> LinkEnds {
        LinkEnds { own: "consumer".into(), other: "provider".into(), max_frame_bytes }
    }

    /// The provider's view of that.
    pub fn of_provider(max_frame_bytes: usize) -> LinkEnds {
        LinkEnds { own: "provider".into(), other: "consumer".into(), max_frame_bytes }
    }

    pub fn link(&self, max_message_bytes: u64, now: Duration) -> Link {
        Link::new(&self.own, &self.other, self.max_frame_bytes, max_message_bytes, now)
    }
}

/// Whether a provider's worker can be given up on for being slow, which it can unless the environment has
/// `CMM_NO_WORKER_TIMEOUT`. Workers run at low priority, so on a crowded machine a sound one can seem to have stalled.
pub(crate) fn workers_may_stall() -> bool {
    std::env::var_os("CMM_NO_WORKER_TIMEOUT").is_none()
}
