//! Lanes as users meet them: in `--stats`, through the environment, and across pauses.

use cmm_vm::VectorTarget;

use crate::support::{Ended, Folder, finish};

const WALK: &str = "float[] trail; float x;
    while (abs(x) < 6.0) { x += random(float) - 0.5; resize(trail, length(trail) + 1); trail[length(trail) - 1] := x; }
    <<length(trail), trail[length(trail) / 2];";

fn with(folder: &Folder, environment: &[(&str, &str)], words: &str) -> Ended {
    finish(folder.command(words).envs(environment.iter().copied()))
}

fn lanes_line(ended: &Ended) -> &str {
    ended.err.lines().find_map(|line| line.strip_prefix("lanes: ")).unwrap_or_else(|| panic!("{ended:?}"))
}

#[test]
fn stats_say_how_wide_and_how_full_lanes_were() {
    let folder = Folder::with_program("<<rangeLowerBound * 3;");
    for target in VectorTarget::available() {
        let (bits, lanes) = (target.bits().to_string(), target.bits() / 16);
        let environment = [("CMM_LANES", "always"), ("CMM_VECTOR_BITS", &bits)];
        let ended = with(&folder, &environment, "run p.cmm --range 0..1 --reduce sum --threads 1 --stats");
        let full = 100.0 / f64::from(lanes);
        assert_eq!(lanes_line(&ended), format!("1 microtasks, {lanes} at once in {bits} bits, {full:.0}% full"));
    }
}

/// A trace without lanes would have the simulator foretell several times too long.
#[test]
fn a_traced_run_uses_lanes_and_records_their_speed() {
    let folder = Folder::with_program(WALK);
    let ended = with(&folder, &[("CMM_LANES", "always")], "run p.cmm --runs 500 --trace t.json --stats");
    assert!(lanes_line(&ended).contains("at once"), "{}", ended.err);
    let trace: serde_json::Value = serde_json::from_str(&folder.text("t.json")).unwrap();
    let steps: u64 = trace["stretches"].as_array().unwrap().iter().map(|stretch| stretch[1].as_u64().unwrap()).sum();
    assert!(steps == ended.steps() && trace["speed"].as_u64().unwrap() > 0, "{trace}");
}

#[test]
fn stats_say_why_there_were_no_lanes() {
    let folder = Folder::with_program("debug(1); <<rangeLowerBound;");
    for (environment, options, reason) in [
        (&[][..], "--range 0..2", "too few microtasks"),
        (&[("CMM_LANES", "always"), ("CMM_VECTOR_BITS", "0")], "--range 0..99", "CMM_VECTOR_BITS is 0"),
        (&[("CMM_LANES", "always")], "--range 0..99 --debug", "the values of debug"),
        (&[("CMM_LANES", "always")], "--range 0..99 --profile", "profiled"),
    ] {
        let ended = with(&folder, environment, &format!("run p.cmm --stats {options}"));
        let line = lanes_line(&ended);
        assert!(line.starts_with("not used, as ") && line.contains(reason), "{line}");
    }
    assert!(!folder.cmmc("run p.cmm --range 0..2 --stats --engine interp").err.contains("lanes"));
}

#[test]
fn a_setting_that_means_nothing_is_refused() {
    let folder = Folder::with_program("<<1;");
    with(&folder, &[("CMM_VECTOR_BITS", "avx2")], "run p.cmm")
        .fails(2, "CMM_VECTOR_BITS is `avx2`, but must be one of 0, 128, 256, 512");
    with(&folder, &[("CMM_LANES", "1")], "run p.cmm").fails(2, "CMM_LANES is `1`, but must be one of auto, always");
}

#[test]
fn a_job_paused_in_lanes_resumes_on_every_other_engine_and_the_other_way_round() {
    let folder = Folder::with_program(WALK);
    let job = "run p.cmm --runs 200 --reduce sum,mean --stats";
    let whole = folder.cmmc(&format!("{job} --engine interp"));
    let pause = format!("--pause-after {}", whole.steps() / 3);
    for engine in ["interp", "jit", "gpu-interp", "gpu"] {
        let other = ([("CMM_VECTOR_BITS", "0")], format!("--engine {engine}"));
        let lanes = ([("CMM_LANES", "always")], "--engine jit".to_owned());
        for (first, second) in [(&lanes, &other), (&other, &lanes)] {
            let paused = with(&folder, &first.0, &format!("{job} {} {pause} --checkpoint job", first.1));
            assert_eq!(paused.status, 75, "{paused:?}");
            let resumed = with(&folder, &second.0, &format!("resume job --stats {}", second.1));
            assert_eq!((&resumed.out, resumed.steps()), (&whole.out, whole.steps()), "{engine}");
            folder.remove("job");
        }
    }
}

#[test]
fn a_job_in_lanes_pauses_within_its_set_up() {
    let folder =
        Folder::with_program("long s; for (int i := 0; i < 3000000; i++) { s += i * s + 1; } <<s + rangeLowerBound;");
    let (job, lanes) = ("run p.cmm --runs 40 --reduce max --threads 1", [("CMM_LANES", "always")]);
    let paused = with(&folder, &lanes, &format!("{job} --pause-after 1000 --checkpoint job --stats"));
    assert!(paused.status == 75 && paused.steps() < 2000, "{paused:?}");
    assert_eq!(with(&folder, &lanes, "resume job").ok(), folder.cmmc(job).ok());
}
