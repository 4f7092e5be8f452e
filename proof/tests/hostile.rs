//! The fuzz targets on seeded random bytes, and on their committed corpora.

use std::path::Path;

use cmm_proof::hostile;

/// Checks that the target both accepts and refuses a fair share of so many inputs, or of as many as `CMM_FORGERIES` says.
fn run(target: fn(&[u8]) -> bool, inputs: u64) {
    let inputs = std::env::var("CMM_FORGERIES").map_or(inputs, |count| count.parse().expect("it is a number"));
    let accepted = (0..inputs).filter(|&seed| {
        let mut bytes = [0; 96];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        std::panic::catch_unwind(|| target(&bytes)).unwrap_or_else(|_| panic!("the input was {bytes:?}"))
    });
    let percent = 100 * accepted.count() as u64 / inputs;
    assert!((10..90).contains(&percent), "{percent}% of the inputs are accepted");
}

#[test]
fn a_changed_module_is_refused_or_runs_alike_on_both_engines() {
    run(hostile::mutation, 2500);
}

#[test]
fn a_forged_snapshot_is_refused_or_goes_on_alike_on_both_engines() {
    run(hostile::snapshot, 5000);
}

#[test]
fn a_forged_checkpoint_is_refused_or_can_be_run_on() {
    run(hostile::checkpoint, 3000);
}

#[test]
fn forged_frames_make_no_machine_panic() {
    run(hostile::session, 1500);
}

/// A corpus that is refused at once would leave its target fuzzing only the first checks.
#[test]
fn the_committed_sources_modules_and_messages_are_accepted() {
    for (name, target) in [
        ("source", hostile::source as fn(&[u8]) -> bool),
        ("modules", hostile::module),
        ("network", hostile::json_message),
    ] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/corpus").join(name);
        let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        let seeds: Vec<_> = files.iter().filter(|path| path.extension().is_some()).collect();
        assert!(seeds.len() >= 5);
        for path in seeds {
            assert!(target(&std::fs::read(path).unwrap()), "{} is refused; see `campaign help seed`", path.display());
        }
    }
}
