//! Damaged and forged modules and snapshots are refused, or run within their limits.

use cmm_vm::bytecode::{DecodeError, Module};
use cmm_vm::snapshot::{Snapshot, SnapshotError};
use cmm_vm::{Stop, VerifiedModule};
use fastrand::Rng;

use crate::generate;
use crate::harness::{Seed, Subject, limits, seeds};

/// Changes a few bytes after the magic and version, and mends the checksum.
fn forge(original: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original[..original.len() - 4].to_vec();
    for _ in 0..rng.usize(1..3) {
        // The start of a snapshot and the middle of a module are where the structure is.
        let end = if rng.bool() { bytes.len().min(120) } else { bytes.len() };
        let at = rng.usize(8..end);
        bytes[at] = [rng.u8(..), rng.u8(..8), bytes[at] ^ 1, bytes[at].wrapping_add(4)][rng.usize(..4)];
    }
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn subject(module: Module) -> Subject {
    Subject::new(module, limits(20_000, 1 << 20, 1 << 20), false)
}

#[test]
fn a_forged_module_is_refused_or_runs_alike_on_all_engines() {
    let (mut refused, mut accepted) = (0, 0);
    for seed in seeds(60) {
        let (_seed, mut rng) = (Seed(seed), Rng::with_seed(seed));
        let mut module = generate::module(seed);
        // Without bulky tables, most changes hit instructions.
        module.constants.iter_mut().for_each(|constant| constant.bytes.clear());
        module.functions.iter_mut().for_each(|function| function.sites.fill(0));
        module.sites.truncate(1);
        let original = module.to_bytes();
        for _ in 0..20 {
            let module = Module::from_bytes(&forge(&original, &mut rng)).ok();
            match module.filter(|module| !module.to_string().is_empty() && VerifiedModule::new(module.clone()).is_ok())
            {
                Some(module) if module.inputs[0].default.is_some() => {
                    accepted += 1;
                    subject(module).run();
                }
                _ => refused += 1,
            }
        }
    }
    assert!(refused > 0 && accepted > 0, "{refused} refused, {accepted} accepted");
}

#[test]
fn a_forged_snapshot_is_refused_or_runs_alike_on_all_engines() {
    let (mut refused, mut accepted) = (0, 0);
    for seed in seeds(60) {
        let (_seed, mut rng) = (Seed(seed), Rng::with_seed(seed));
        let subject = subject(generate::module(seed));
        let target = rng.u64(..=subject.run().progress.steps);
        let Some(original) = subject.run_pausing(&[target], |_| 0).1.pop() else { continue };
        for _ in 0..100 {
            let snapshot = Snapshot::from_bytes(forge(original.as_bytes(), &mut rng));
            let Some(image) = snapshot.as_ref().ok().and_then(|snapshot| snapshot.image(&subject.instance).ok()) else {
                refused += 1;
                continue;
            };
            accepted += 1;
            let ends: Vec<_> = (0..2)
                .map(|engine| {
                    let mut machine = subject.machine(engine);
                    machine.resume(&subject.parameters(), &image).unwrap();
                    (machine.run(u64::MAX), machine.progress(), machine.output().to_vec())
                })
                .collect();
            assert_eq!(ends[0], ends[1]);
            assert_ne!(ends[0].0, Stop::OutOfMemory);
        }
    }
    assert!(refused > 0 && accepted > 0, "{refused} refused, {accepted} accepted");
}

#[test]
fn damage_and_newer_versions_are_named() {
    let module = generate::module(1).to_bytes();
    let snapshot = subject(generate::module(1)).run_pausing(&[1], |_| 0).1[0].as_bytes().to_vec();
    let changed = |bytes: &[u8], at: usize| {
        let mut bytes = bytes.to_vec();
        bytes[at] += 1;
        bytes
    };
    assert_eq!(Module::from_bytes(&snapshot), Err(DecodeError::NotAModule));
    assert_eq!(Module::from_bytes(&changed(&module, 5)), Err(DecodeError::UnknownVersion(257)));
    assert_eq!(Module::from_bytes(&changed(&module, 9)), Err(DecodeError::Damaged));
    (4..module.len()).for_each(|end| assert_eq!(Module::from_bytes(&module[..end]), Err(DecodeError::Damaged)));

    assert_eq!(Snapshot::from_bytes(module), Err(SnapshotError::NotASnapshot));
    assert_eq!(Snapshot::from_bytes(changed(&snapshot, 4)), Err(SnapshotError::UnknownVersion(2)));
    assert_eq!(Snapshot::from_bytes(changed(&snapshot, 9)), Err(SnapshotError::Damaged));
    for end in 4..snapshot.len() {
        assert_eq!(Snapshot::from_bytes(snapshot[..end].to_vec()), Err(SnapshotError::Damaged));
    }
}
