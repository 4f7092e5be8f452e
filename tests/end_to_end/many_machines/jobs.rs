//! Every kind of job ends on providers as it does on one machine.

use super::rig::{CHURN, LONG, Rig, SLOW, count};
use crate::named::{WALKS, WALKS_OPTIONS};
use crate::stored_rules::{STORED, assert_as_then, fixtures};
use crate::support::ROOT;

const VARIED: &str = "\
>>int k := 3;
>>double[] xs := {0.5, 2.0};
for (int i := rangeLowerBound; i < rangeUpperBound; i++) {
    debug(i);
    <<i * k;
    <<random(double) * xs[abs(i) % length(xs)];
}
";

#[test]
fn splits_reductions_and_rounds_give_the_local_output() {
    let rig = Rig::new(VARIED);
    let _providers = [rig.provider("a", "--threads 2"), rig.provider("b", "--engine interp")];
    for words in [
        "--range -5..20000",
        "--range 0..0",
        "--range 0..=99 --grain 7 --inclusive-upper --seed 5 --columns i,x",
        "--runs 100000 --reduce sum,mean",
        "--runs 1000 --each k=1,2,3 --reduce max,min",
        "--runs 3 --each k=5,5,7,5",
        "--runs 3 --each k=5,5,7 --common-random",
        "--runs 1000 --each k=-4..4 --columns 2 --reduce argmin --overall",
        "--range 0..50 --only 17 xs=1,2,3",
        "--range 0..8 --rounds 5 --feed xs",
    ] {
        for how in ["--no-local", "--no-local --replicas 2", "--threads 1"] {
            rig.assert_as_local(&rig.cmmc(&format!("run p.cmm {words} {how} --stats")), words);
        }
    }
}

#[test]
fn named_outputs_tallies_and_passes_give_the_local_output() {
    let rig = Rig::new(WALKS);
    let _providers = [rig.provider("a", "--threads 2"), rig.provider("b", "--engine interp")];
    for how in ["--no-local", "--no-local --replicas 2", "--threads 1"] {
        rig.assert_as_local(&rig.cmmc(&format!("run p.cmm {WALKS_OPTIONS} {how} --stats")), WALKS_OPTIONS);
    }
}

#[test]
fn files_and_debug_lines_are_those_of_a_local_run() {
    let rig = Rig::new(VARIED);
    let _provider = rig.provider("a", "");
    for name in ["out.csv", "out.json", "out.npy", "out.png"] {
        let words = format!("run p.cmm --range 0..40 --columns 8 --debug -o {name}");
        let (local, bytes) = (rig.folder.cmmc(&words), rig.folder.bytes(name));
        rig.folder.remove(name);
        assert_eq!(rig.cmmc(&format!("{words} --no-local")), local);
        assert!(rig.folder.bytes(name) == bytes && local.err.contains("microtask 39: 39"), "{name}");
    }
}

#[test]
fn traps_and_limits_are_those_of_a_local_run() {
    let rig = Rig::new(
        "int[rangeLowerBound * 100] a;\nfor (int i; i < length(a); i += 100) { <<\"text\"; }\n<<1 / (rangeLowerBound - 90);\n",
    );
    let _providers = [rig.provider("a", ""), rig.provider("b", "")];
    for limit in ["", "--max-steps 300", "--max-memory 16K", "--max-output 100"] {
        let words = format!("--range 0..200 {limit}");
        for how in ["", "--replicas 2"] {
            let ended = rig.job(&format!("{words} {how}")).finish();
            ended.fails(3, "in microtask");
            rig.assert_as_local(&ended, &words);
        }
    }
}

#[test]
fn a_provider_with_a_device_works_beside_one_without() {
    let rig = Rig::new(CHURN);
    let words = "n=2000 --range 0..3000";
    let job = rig.job(words);
    let _device = rig.provider("device", "--engine gpu");
    let ended = job.finish();
    rig.assert_as_local(&ended, words);
    assert_eq!(
        (count(&ended, "provider device"), rig.status_of(1, 0)["providers"][0]["engine"].as_str()),
        (3000, Some("gpu"))
    );

    let _cores = rig.provider("cores", "--engine interp");
    let words = "n=20000 --range 0..10000 --reduce sum";
    rig.assert_as_local(&rig.job(words).finish(), words);
}

#[test]
fn providers_join_a_running_job_and_are_credited() {
    let rig = Rig::new(CHURN);
    let words = "n=3e6 --range 0..200";
    let mut job = rig.job(words);
    job.await_text("there is no provider that fits the job; waiting for one");
    let _first = rig.provider("first", &format!("{SLOW} --engine interp"));
    job.await_output();
    let status = rig.status_of(1, 1);
    assert_eq!([&status["jobs"][0]["microtasks"], &status["jobs"][0]["providers"]], [200, 1], "{status}");
    let _second = rig.provider("second", "");
    let ended = job.finish();
    rig.assert_as_local(&ended, words);
    let counts = ["provider first", "provider second"].map(|name| count(&ended, name));
    assert!(counts[0] + counts[1] == 200 && counts[1] > 0, "{}", ended.err);
}

#[test]
fn providers_work_beside_the_local_cores() {
    let rig = Rig::new(CHURN);
    let _provider = rig.provider("a", "");
    let words = "n=3e5 --range 0..5000 --reduce sum";
    let ended = rig.cmmc(&format!("run p.cmm {words} --threads 1 --engine interp --stats"));
    rig.assert_as_local(&ended, words);
    assert!((1..5000).contains(&count(&ended, "provider a")), "{}", ended.err);
}

#[test]
fn a_job_pauses_on_providers_and_goes_on_anywhere() {
    let rig = Rig::new(CHURN);
    let _providers = [rig.provider("a", ""), rig.provider("b", "")];
    let words = "n=1e7 --range 0..6";
    let paused = rig.job(&format!("{words} --checkpoint c --pause-after 5e7")).finish();
    paused.fails(75, "cmmc resume c");
    assert!((50_000_000..50_001_000).contains(&paused.steps()), "{}", paused.err);
    rig.folder.cmmc("resume c --pause-after 5e7").fails(75, "cmmc resume c");
    rig.assert_as_local(&rig.cmmc("resume c --no-local --stats"), words);
}

#[test]
fn providers_keep_the_grain_and_the_draws_of_a_stored_job() {
    let rig = Rig::with(fixtures(), "-js -sd store");
    let _provider = rig.provider("a", "");
    for (_, name, _) in STORED {
        assert_as_then(
            &rig.folder,
            name,
            &rig.cmmc(&format!("resume {name}.ckpt --any-zone --replicas 1 --no-local --stats")),
        );
    }
}

#[test]
fn a_signal_saves_what_providers_are_running() {
    let rig = Rig::new(CHURN);
    let _provider = rig.provider("a", SLOW);
    let job = rig.job(&format!("{LONG} --checkpoint c --snapshot-every 1h"));
    rig.await_busy(1);
    job.signal("INT");
    job.finish().fails(75, "cmmc resume c");
    assert!(rig.folder.cmmc("inspect c").ok().contains("at p.cmm:"));
    rig.assert_as_local(&rig.folder.cmmc("resume c --stats"), LONG);
}

#[test]
fn a_submitted_program_runs_by_its_id() {
    let rig = Rig::new(CHURN);
    let _provider = rig.provider("a", "");
    let submit = format!("submit {ROOT}/samples/primes.cmm");
    let id = rig.cmmc(&submit).ok();
    assert!(rig.cmmc(&submit).ok() == id && rig.cmmc("submit p.cmm").ok() != id);
    for how in ["", "--no-local"] {
        assert_eq!(rig.cmmc(&format!("run {id} --range 0..1000 --reduce count {how}")).ok(), "168\n");
    }
    rig.cmmc(&format!("run {}", "0".repeat(64))).fails(2, "the server has no module with the id");
    rig.folder.write("bad.cmm", "<<x;");
    rig.cmmc("submit bad.cmm").fails(1, "bad.cmm:1");
}
