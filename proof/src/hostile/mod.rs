//! The bodies of the fuzz targets. Each takes any bytes, and panics if a promise is broken.
//!
//! Each also says whether its input got past the first checks, so that tests can tell a target that goes nowhere.

mod checkpoints;
mod mutations;
mod network;
mod snapshots;

use std::sync::{Arc, OnceLock};

use cmm_compiler::Options;
use cmm_lang::{NoImports, Source};
use cmm_vm::bytecode::Module;
use cmm_vm::{Limits, VerifiedModule};

use crate::files::Files;
use crate::properties::{self, Scope, Subject, Verdict};
use crate::work::Work;
use crate::{Case, Choices};

pub use checkpoints::checkpoint;
pub use mutations::mutation;
pub use network::{json_message, session};
pub use snapshots::snapshot;

/// The generated programs that forgeries start from.
const ORIGINALS: usize = 256;

const CHECKSUM_BYTES: usize = 4;

/// Any source is refused with a message, or has all the properties.
pub fn source(bytes: &[u8]) -> bool {
    let Ok(text) = std::str::from_utf8(bytes) else {
        let checked = cmm_lang::check(Source::new("case.cmm", bytes), &mut NoImports);
        assert!(checked.program.is_none() && !checked.diagnostics.to_string().is_empty());
        return false;
    };
    let case = Case { source: text.to_owned(), settings: crc32fast::hash(bytes).into() };
    match properties::check(&case, Scope::Cpu) {
        Verdict::Failed(fault) if ![properties::CONSTANTS, properties::SPELLING].contains(&&*fault.property) => {
            panic!("{fault}\n{case}")
        }
        Verdict::Rejected(message) => {
            assert!(!message.is_empty());
            false
        }
        _ => true,
    }
}

/// The bytes steer the generator, and the program has all the properties.
pub fn differential(bytes: &[u8]) -> bool {
    let case = Case::generated(Choices::from_bytes(bytes));
    match properties::check(&case, Scope::Cpu) {
        Verdict::Failed(fault) => panic!("{fault}\n{case}"),
        Verdict::Rejected(errors) => panic!("{errors}\n{case}"),
        _ => true,
    }
}

/// A module file, with its checksum mended, is refused or runs alike on both engines.
pub fn module(bytes: &[u8]) -> bool {
    let mut bytes = bytes.to_vec();
    mend(&mut bytes);
    Module::from_bytes(&bytes).is_ok_and(|module| refused_or_alike(module, crc32fast::hash(&bytes).into()))
}

/// The module of a generated program. Every fourth is not optimised, and every third is that of a split job.
pub fn original(number: usize) -> &'static Module {
    static MODULES: [OnceLock<Module>; ORIGINALS] = [const { OnceLock::new() }; ORIGINALS];
    MODULES[number].get_or_init(|| {
        let options = Options::default().optimised(!number.is_multiple_of(4));
        let scope = if number % 3 == 2 { Scope::Lanes } else { Scope::Cpu };
        let files = Files::split(&Case::of_scope(number as u64, scope).source);
        cmm_compiler::compile(files.main_source(), &mut &files, options).expect("generated programs compile").module
    })
}

/// Tight enough that nothing which keeps to them takes long.
fn limits() -> Limits {
    let mut limits = Limits::default();
    (limits.steps, limits.memory, limits.output) = (20_000, 1 << 20, 1 << 20);
    limits
}

fn refused_or_alike(module: Module, settings: u64) -> bool {
    let module = match VerifiedModule::new(module) {
        Ok(module) => Arc::new(module),
        Err(error) => {
            assert!(!error.to_string().is_empty(), "a module is refused without a reason: {error:?}");
            return false;
        }
    };
    let listing = module.module().to_string();
    let work = Work::new(&module, settings);
    let subject = Subject::new(module, &work, 2, limits(), settings);
    // Lanes take several times as long to check as the rest.
    let in_lanes = |()| if settings % 2 == 1 { subject.check_lanes(false) } else { Ok(0) };
    if let Err(fault) = subject.check_jit(settings.is_multiple_of(4)).and_then(in_lanes) {
        panic!("{fault}\n{listing}");
    }
    true
}

/// Makes the last bytes the CRC-32 of the others.
fn mend(bytes: &mut [u8]) {
    if let Some((body, checksum)) = bytes.split_last_chunk_mut::<CHECKSUM_BYTES>() {
        *checksum = crc32fast::hash(body).to_le_bytes();
    }
}

/// Changes a few places from `start` on. Numbers are stored with a variable length, so some get longer or shorter.
pub(crate) fn forge(bytes: &mut Vec<u8>, start: usize, may_resize: bool, choices: &mut Choices<'_>) {
    for _ in 0..choices.pick(&[1, 1, 1, 2, 2, 3, 6]) {
        let length = bytes.len().saturating_sub(start) as u64;
        // The structure comes first, and then bulk.
        let reach = if choices.chance(50) { length.min(48) } else { length };
        let at = start + choices.below(reach) as usize;
        let Some(&old) = bytes.get(at) else { return };
        let number = |marker: u8, value: &[u8]| [&[marker], value].concat();
        let (replaced, new) = match choices.below(9) {
            0 | 1 => (1, vec![choices.below(256) as u8]),
            2 | 3 => (1, vec![choices.below(8) as u8]),
            4 | 5 => (1, vec![old.wrapping_add_signed(choices.pick(&[1, -1, 2, -2, 4, -4]))]),
            6 => (1, number(252, &(choices.integer(32) as u32).to_le_bytes())),
            7 => (1, number(253, &choices.integer(64).to_le_bytes())),
            _ => {
                let (from, count) = (choices.below(bytes.len() as u64) as usize, choices.below(12) as usize);
                (choices.below(8) as usize, bytes[from..].iter().copied().take(count).collect())
            }
        };
        let end = (at + if may_resize { replaced } else { new.len() }).min(bytes.len());
        let count = if may_resize { new.len() } else { end - at };
        bytes.splice(at..end, new.into_iter().take(count));
    }
}
