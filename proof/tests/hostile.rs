//! The fuzz targets on seeded random bytes, and on their committed corpora.

use std::path::Path;

use cmm_job::{Job, parse};
use cmm_lang::{NoImports, Source};
use cmm_proof::hostile;
use cmm_vm::VerifiedModule;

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

#[test]
fn a_browser_s_forged_replies_make_no_machine_panic() {
    let deep = "procedure int f(int n, int[] a) { int[] b := {n}; return n < 2 ? a[0] : f(n - 1, b) + f(n - 2, a); }";
    for (source, reduce) in [
        (
            format!("{deep} >>int[] xs := {{1, 2}}; <<\"text\"; <<f(24 + rangeLowerBound, xs); <<xs[rangeLowerBound];"),
            "",
        ),
        ("<<random(double); <<random(long);".into(), "mean+std+min+max+hist:0..1:4"),
        ("<<random(float); <<rangeLowerBound;".into(), "argmin"),
        ("tally int[4] t; t[random(4)] += 1; <<a: random(double); <<b: {1, random(9)};".into(), "sum"),
    ] {
        let compiled = cmm_compiler::compile(Source::new("p.cmm", source), &mut NoImports, Default::default());
        let module = VerifiedModule::new(compiled.unwrap_or_else(|errors| panic!("{errors}")).module).unwrap();
        let mut job = Job::builder(module.into());
        job.options.range = "0..600".parse().ok();
        job.options.reduce = parse::reducers(reduce).unwrap_or_default();
        job.options.columns = parse::columns("2").ok().filter(|_| reduce == "argmin");
        let refused = cmm_proof::wasm::forge_replies(&job.build().unwrap(), 600);
        assert!((60..590).contains(&refused), "{refused} for {reduce}");
    }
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
