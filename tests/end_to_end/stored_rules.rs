//! A checkpoint keeps the grain, the draws and the code that its job began with. A module keeps only its code.

use crate::support::{Ended, Folder, on_every_engine};

/// The format version and name of a checkpoint of `draws.cmm`, and the options that began it.
pub const STORED: [(&str, &str, &str); 6] = [
    ("v1", "grain", "--runs 3000000 --columns 3 --reduce mean"),
    ("v1", "repeats", "--each k=50,50,70,50 --runs 2 --seed 3 --columns 3"),
    ("v1", "rounded", "k=50 --each x=16777216.0..16777222 --runs 1 --columns 3"),
    ("v1", "sweep", "--each k=1,1 --range=-5..=1100000 --inclusive-upper --columns 3 --reduce sum"),
    ("v2", "apart", "--each k=1,1 --each x=16777216.0..16777218 --runs 1100000 --columns 3 --reduce sum"),
    ("v2", "common", "--each k=50,50,70 --runs 2 --common-random --columns 3"),
];

pub fn fixtures() -> Folder {
    Folder::with_program("").with_fixtures("v1").with_fixtures("v2")
}

/// Asserts that a run with `--stats` has ended as the unbroken run did in the release that began it.
#[track_caller]
pub fn assert_as_then(folder: &Folder, name: &str, ended: &Ended) {
    let Ended { out, err, .. } = ended.essence();
    assert_eq!(out + &err, folder.text(&format!("{name}.expected")), "{name}: {}", ended.err);
}

on_every_engine!(a_checkpoint_ends_as_it_would_have_also_after_another_save);
fn a_checkpoint_ends_as_it_would_have_also_after_another_save(engine: &str) {
    let folder = fixtures();
    for (version, name, _) in STORED {
        folder.cmmc(&format!("resume {name}.ckpt --pause-after 3000 --engine interp")).fails(75, "paused");
        let heading = format!("checkpoint, format version {}\n", &version[1..]);
        assert!(folder.cmmc(&format!("inspect {name}.ckpt")).ok().starts_with(&heading));
        assert_as_then(&folder, name, &folder.cmmc(&format!("resume {name}.ckpt --engine {engine} --stats")));
    }
}

#[test]
fn the_command_that_began_a_checkpoint_goes_on_with_it_and_says_what_it_keeps() {
    let folder = fixtures();
    let (draws, both) = ("the same draws for repeated values", "a grain of 2 and the same draws for repeated values");
    let kept = [Some("a grain of 3"), Some(draws), Some(draws), Some(both), None, None];
    for ((_, name, words), kept) in STORED.into_iter().zip(kept) {
        let ended = folder.cmmc(&format!("run draws.cmm {words} --checkpoint {name}.ckpt --stats"));
        assert_as_then(&folder, name, &ended);
        let warning = ended.err.lines().find_map(|line| line.strip_prefix("warning: the job goes on with "));
        assert_eq!(warning.and_then(|text| Some(text.split_once(',')?.0)), kept, "{name}");
    }
}

#[test]
fn a_command_that_asks_for_other_pieces_or_draws_is_another_job() {
    let folder = fixtures();
    let [grain, repeats, .., common] = STORED.map(|(_, name, words)| format!("{words} --checkpoint {name}.ckpt"));
    let (plain, chosen) = ("--runs 3000000 --checkpoint c", "--runs 3000000 --checkpoint c --grain 3");
    folder.cmmc(&format!("run draws.cmm {chosen} --pause-after 1")).fails(75, "paused");
    for words in [
        format!("{grain} --grain 1"),
        format!("{grain} --seed 1"),
        format!("{repeats} --common-random"),
        common.replace("--common-random", ""),
        plain.into(),
    ] {
        folder.cmmc(&format!("run draws.cmm {words}")).fails(2, "another job");
    }
    assert_as_then(&folder, "grain", &folder.cmmc(&format!("run draws.cmm {grain} --grain 3 --stats")));
}

#[test]
fn a_microtask_of_a_checkpoint_runs_alone_under_that_checkpoint_s_rules() {
    let folder = fixtures();
    assert_eq!(folder.cmmc("resume repeats.ckpt --only 6").ok(), "28 222 17.0\n");
    folder.cmmc("resume grain.ckpt --only 1000000").fails(2, "the job has 1000000");
}

#[test]
fn a_trap_in_a_job_that_went_on_from_a_checkpoint_is_repeated_from_that_checkpoint() {
    let folder = fixtures();
    let words = "run draws.cmm --each k=1,900 --runs 1 --max-steps 10000 --checkpoint c";
    folder.cmmc(&format!("{words} --pause-after 1")).fails(75, "paused");
    folder.cmmc(words).fails(3, "to run it alone: cmmc resume c --only 1\n");
    folder.cmmc("resume c --only 1").fails(3, "step limit");
}

#[test]
fn inspect_shows_the_rules_that_a_checkpoint_keeps() {
    let folder = fixtures();
    let shown = |name: &str| folder.cmmc(&format!("inspect {name}.ckpt")).ok();
    let kept = "grain: 2, the default when the job began\ndraws: alike for repeated values\n";
    assert!(shown("sweep").contains(kept), "{}", shown("sweep"));
    assert!(shown("common").contains("draws: common to all combinations\n"));
    assert!(!shown("apart").contains("grain:") && !shown("apart").contains("draws:"));
}

#[test]
fn a_module_keeps_its_float_literals_but_runs_under_today_s_rules_for_jobs() {
    let folder = fixtures();
    let thirds = |program: &str| folder.cmmc(&format!("run {program} --runs 1")).ok().lines().last().map(String::from);
    assert_eq!(thirds("draws.cmb").unwrap(), "0.33333334");
    assert_eq!(thirds("draws.cmm").unwrap(), "0.3333333333333333");
    assert_eq!(
        folder.cmmc("run draws.cmb --runs 1100000 --reduce count --columns 3").ok(),
        "1100000 1100000 1100000\n"
    );
    let replicates = folder.cmmc("run draws.cmb --each k=50,50 --runs 1 --columns 3").ok();
    let (first, second) = replicates.trim_end().split_once('\n').unwrap();
    assert_ne!(first, second);
}

on_every_engine!(named_results_and_statistics_go_on_from_where_they_were_stored);
fn named_results_and_statistics_go_on_from_where_they_were_stored(engine: &str) {
    let folder = Folder::with_program("").with_fixtures("v3");
    let options = "steps=[[0.5,0.25]] --each drift=0,1 --reduce mean+stderr+quantile:0.3+hist:7..8:2";
    for (name, words) in [
        ("walks", "resume first_pass.ckpt".to_owned()),
        ("walks", "resume second_pass.ckpt".to_owned()),
        ("walks", format!("run walks.cmb {options} --runs 9000")),
        ("walks", format!("run walks.cmb {options} --runs 9000 --checkpoint ended.ckpt")),
    ] {
        assert_as_then(&folder, name, &folder.cmmc(&format!("{words} --engine {engine} --stats")));
    }
}
