//! Jobs whose rounds feed each other.

use cmm_job::results::FeedError;

use super::pauses::assert_pauses_change_nothing;
use super::*;

/// Each round is longer than the last, and reads all that it can: the array, the round's number and its seed.
const GROWING: &str = "
    >>double[] xs := {1, 2, 3};
    >>int round, fail := -1;
    double sum := round;
    for (int i := 0; i < 20 * length(xs); i++) { sum := 0.5 * sum + xs[(i + rangeLowerBound) % length(xs)]; }
    for (int i := 0; i < 2 * (1 + round % 3); i++) { <<sum + random(1.0), i; }
    debug(sum);
    assert(round # fail || rangeLowerBound < 4);";

pub(super) fn fed_jobs() -> [Job; 4] {
    ["", "each=fail=5..6", "each=fail=8..11 reduce=mean,max", "only=6 debug"]
        .map(|settings| job(GROWING, &format!("range=0..9 rounds=7:xs {settings}")))
}

#[test]
fn each_round_reads_what_the_one_before_wrote() {
    let cases = [
        (">>int[] xs := {1}; >>long round; <<xs, round;", "rounds=4:xs", "1 0 1 2 3"),
        (">>int[] xs := {1}; >>float round; <<xs, round;", "rounds=1:xs", "1 0.0"),
        (">>int[] round := {1}; <<round, 2;", "rounds=2:round", "1 2 2"),
        (">>int[] xs := {1}; if (length(xs) = 0) { <<7; }", "rounds=2:xs", "7"),
        (">>float[] xs := {1}; <<xs[0] + rangeLowerBound;", "rounds=3:xs range=0..3 reduce=sum", "66.0"),
        (">>int[] xs := {0}; >>int k; <<length(xs);", "rounds=2:xs each=k=7..9 reduce=sum", "7 4 8 4"),
        (">>long[] xs := {5}; <<xs[0];", "rounds=3:xs runs=0 reduce=count", "0"),
        (">>char[] s := \"a\"; >>int round; if (round < 2) { <<s, 'b', 99; } else { <<length(s); }", "rounds=3:s", "5"),
    ];
    for (source, settings, expected) in cases {
        assert_eq!(output_of(source, settings), expected, "{source}");
    }
}

#[test]
fn a_round_has_the_seed_plus_its_number_times_2_to_the_32() {
    let source = ">>long[] xs := {0}; <<random(long);";
    assert_eq!(
        output_of(source, "runs=3 seed=5 rounds=4:xs"),
        output_of(source, &format!("runs=3 seed={}", 5 + (3_u64 << 32)))
    );
}

#[test]
fn output_that_does_not_fit_the_input_is_an_error_of_its_round() {
    let error = error_of(">>int[] xs := {8}; <<1, xs[length(xs) - 1] / 2.0;", "rounds=9:xs");
    let expected = "the output of round 3 cannot become the input `xs`: its element 1 would be 0.5, which the type int";
    assert!(error.to_string().starts_with(expected) && error.status() == 2, "{error}");
    let error = error_of(">>int[] xs := {8}; <<\"text\";", "rounds=2:xs");
    assert!(matches!(error, RunError::Feed { round: 0, cause: FeedError::Text, .. }));
}

#[test]
fn a_trap_before_the_last_round_leaves_no_output_and_can_be_repeated_alone() {
    let (job, mut kept) = (&fed_jobs()[1], Kept::default());
    let report = run(job, &options(Engine::Interp, 3), &mut kept).unwrap();
    assert!(matches!(report.outcome, Outcome::Trapped { microtask: 4, .. }) && report.state.job().round() == 5);
    assert_eq!(kept.text(), "");
    let alone = Results::reference(&report.state.job().alone(4, false).unwrap());
    let anew = Results::reference(&crate::tests::support::job(GROWING, "range=0..9 each=fail=5..6 rounds=6:xs only=4"));
    assert_eq!((&alone.outcome, alone.output), (&report.outcome, anew.output));
}

#[test]
fn rounds_are_the_same_on_any_engine_and_across_pauses() {
    let options: Vec<_> = [1, 7, 2].iter().flat_map(|&n| CPU_ENGINES.iter().map(move |&e| options(e, n))).collect();
    for job in fed_jobs() {
        let expected = Results::reference(&job);
        options.iter().for_each(|options| assert_eq!(Results::of(&job, options), expected, "{job}"));
        assert_pauses_change_nothing(&job, 30, &options);
    }
}

#[test]
fn every_state_saved_between_and_within_rounds_leads_to_the_same_end() {
    for job in fed_jobs() {
        let (saving, mut kept) =
            (RunConfig { save_every: Some(Duration::ZERO), ..options(Engine::Interp, 2) }, Kept::default());
        let expected = Results::new(&run(&job, &saving, &mut kept).unwrap(), &kept);
        assert!(kept.saves.iter().any(|(_, state)| state.job().round() == 3));
        for (length, state) in kept.saves.iter().step_by(kept.saves.len().div_ceil(12)) {
            let mut again = Kept { bytes: kept.bytes[..*length].to_vec(), ..Kept::default() };
            let state = JobState::from_bytes(&job, &pauses::stored(state)).unwrap();
            let report = resume(state, &options(Engine::Interp, 2), &mut again).unwrap();
            assert_eq!(Results::new(&report, &again), expected);
        }
    }
}

#[test]
fn endless_short_rounds_end_at_a_timeout() {
    let job = job(">>int[] xs := {1}; <<xs;", "rounds=9000000000000:xs");
    let timed = RunConfig { timeout: Some(Duration::from_millis(30)), ..options(Engine::Interp, 2) };
    assert!(matches!(run(&job, &timed, &mut Kept::default()), Err(RunError::Timeout(_))));
}
