//! A job with a checkpoint is given more runs.

use crate::support::Folder;

const PROGRAM: &str = "
>>double scale := 1;
tally long[3] thirds;
for (int run := rangeLowerBound; run < rangeUpperBound; run++) {
    double x := random(double);
    thirds[int(3 * x)]++;
    <<x: scale * x;
}
";

#[test]
fn they_give_the_digits_and_the_steps_of_one_long_job() {
    let reductions = ["", "--reduce mean+stderr+quantile:0.9", "--reduce var+hist:0..1:3 --each scale=1,2 --grain 10"];
    for (options, pause) in reductions.into_iter().flat_map(|options| [(options, ""), (options, "--pause-after 9000")])
    {
        let folder = Folder::with_program(PROGRAM);
        let run = |runs: u32, more: &str| folder.cmmc(&format!("run p.cmm {options} --runs {runs} --stats {more}"));
        assert_eq!(run(2000, &format!("--checkpoint job.ckpt {pause}")).status, if pause.is_empty() { 0 } else { 75 });
        for runs in [2500, 2510] {
            assert_eq!(run(runs, "--checkpoint job.ckpt").essence(), run(runs, "").essence(), "{options} {pause}");
        }
        assert_eq!(folder.cmmc("resume job.ckpt").ok(), run(2510, "").ok());
    }
}

#[test]
fn only_the_new_ones_are_computed() {
    let folder = Folder::with_program("<<random(double);");
    folder.cmmc("run p.cmm --runs 1000 --reduce mean --checkpoint job.ckpt").ok();
    let ended = folder.cmmc("run p.cmm --runs 1234 --reduce mean --checkpoint job.ckpt --engine interp --stats");
    assert!(ended.err.contains(" 234 microtasks"), "{ended:?}");
}

#[test]
fn a_sweep_that_was_paused_while_it_got_more_loses_nothing() {
    let folder = Folder::with_program(PROGRAM);
    let run =
        |more: &str| folder.cmmc(&format!("run p.cmm --each scale=1..=4 --reduce std --engine interp --stats {more}"));
    run("--runs 1000 --checkpoint job.ckpt").ok();
    run("--runs 2000 --checkpoint job.ckpt --pause-after 10").fails(75, "paused");
    let ended = run("--runs 3000 --checkpoint job.ckpt");
    assert!(ended.err.contains(" 8000 microtasks"), "{ended:?}");
    assert_eq!(ended.essence(), run("--runs 3000").essence());

    for (runs, pause) in [(3400, 150_000), (3500, 70_000), (3600, 200_000)] {
        run(&format!("--runs {runs} --checkpoint job.ckpt --pause-after {pause} --threads 3"));
    }
    assert_eq!(run("--runs 3700 --checkpoint job.ckpt").essence(), run("--runs 3700").essence());
}

#[test]
fn what_cannot_be_extended_exactly_is_left_alone() {
    for (options, runs, cause) in [
        ("--reduce mean --grain 30", 200, "its last piece"),
        ("--each scale=1,2", 200, "each combination in turn"),
        ("--each scale=1,2 --reduce mean --overall", 200, "folds all combinations"),
        ("--only 3", 200, "only one microtask"),
        ("--reduce mean", 50, "holds the job with 100 runs"),
    ] {
        let folder = Folder::with_program(PROGRAM);
        folder.cmmc(&format!("run p.cmm {options} --runs 100 --checkpoint job.ckpt")).ok();
        let before = folder.bytes("job.ckpt");
        folder.cmmc(&format!("run p.cmm {options} --runs {runs} --checkpoint job.ckpt")).fails(2, cause);
        assert!(folder.bytes("job.ckpt") == before && folder.names() == ["job.ckpt", "p.cmm"], "{options}");
    }
}
