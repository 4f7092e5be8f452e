//! Splits, seeds, refusals and the stored form of jobs.

use std::collections::HashSet;

use cmm_job::options::JobOptions;
use cmm_job::{Columns, Each, Explain, InputValue, Job, Parameters, Reducer, Spelling};
use cmm_vm::{Scalar, Value};

use crate::tests::support::{builder, job, output_of, try_job};

const BOUNDS: &str = "<<rangeLowerBoundL, rangeUpperBoundL;";
const DECIMAL_BOUNDS: &str = "<<rangeLowerBoundD, rangeUpperBoundD;";

#[test]
fn pieces_have_the_bounds_that_the_language_gives_them() {
    let cases = [
        (BOUNDS, "range=-3..7 grain=4", "-3 1 1 5 5 7"),
        (BOUNDS, "range=0..=9 grain=4 inclusive-upper", "0 3 4 7 8 9"),
        (BOUNDS, "range=5..5", ""),
        (BOUNDS, "range=0..3 grain=1e30", "0 3"),
        (BOUNDS, "runs=10 grain=4", "0 4 0 4 0 2"),
        (DECIMAL_BOUNDS, "range=0..0.9 grain=0.3", "0.0 0.3 0.3 0.6 0.6 0.9"),
        (DECIMAL_BOUNDS, "range=0..3 grain=2.0", "0.0 2.0 2.0 3.0"),
        ("<<rangeLowerBound;", "range=2147483646..2147483648", "2147483646 2147483647"),
        (
            BOUNDS,
            "range=-9223372036854775808..=9223372036854775807 grain=9223372036854775808 inclusive-upper",
            "-9223372036854775808 -1 0 9223372036854775807",
        ),
    ];
    for (source, settings, expected) in cases {
        assert_eq!(output_of(source, settings), expected, "{settings}");
    }
}

#[test]
fn the_parameters_of_many_pieces_at_once_are_those_of_each() {
    let floating = ">>int k := 0; <<k, random(int), rangeLowerBoundF, rangeUpperBoundD;";
    let all = format!("{floating} <<rangeLowerBound, rangeUpperBound, rangeLowerBoundL, rangeUpperBoundL;");
    for (source, settings) in [
        (&*all, "range=-9..=10 grain=3 inclusive-upper"),
        (&all, "range=-2e9..2e9 grain=9e8"),
        (&all, "runs=17 grain=4"),
        (floating, "range=-0.3..0.35 grain=0.1"),
    ] {
        let job = job(source, &format!("{settings} each=k=0..2 seed=8"));
        let (mut single, mut many) = (Parameters::new(&job), Parameters::new(&job));
        for first in 0..job.microtasks() {
            let combination = many.enter(first);
            for end in first + 1..=combination.end {
                let expected: Vec<_> = (first..end).flat_map(|microtask| single.of(microtask).to_vec()).collect();
                assert_eq!(many.of_pieces(first - combination.start..end - combination.start), expected, "{settings}");
            }
        }
    }
}

#[test]
fn the_default_grain_is_one_at_every_size() {
    assert_eq!(job(BOUNDS, "range=0..=1048576").microtasks(), (1 << 20) + 1);
    assert_eq!(job(BOUNDS, "runs=1000000000000").microtasks(), 1_000_000_000_000);
    assert_eq!(job("<<rangeLowerBoundL;", "range=0..1e15").microtasks(), 1_000_000_000_000_000);
}

#[test]
fn each_gives_every_combination_with_the_first_input_slowest_and_the_range_fastest() {
    let source = ">>int b; >>char a; <<b, int(a), rangeLowerBound;";
    let expected = "9 1 0 9 1 1 9 2 0 9 2 1 4 1 0 4 1 1 4 2 0 4 2 1";
    assert_eq!(output_of(source, "each=b=9..0:-5 each=a=1..=2 range=0..2"), expected);
}

#[test]
fn a_decimal_each_gives_the_values_that_listing_them_would() {
    assert_eq!(output_of(">>double x; <<x;", "each=x=-0.3..0.35:0.1"), "-0.3 -0.2 -0.1 0.0 0.1 0.2 0.3");
    assert_eq!(output_of(">>float x; <<x;", "each=x=1e-30..=3e-30:1e-30"), "1e-30 2e-30 3e-30");
}

#[test]
fn random_numbers_follow_from_what_a_microtask_works_on() {
    let source = ">>int a := 0; >>float b := 0; <<random(long);";
    let parts = [output_of(source, "range=0..4 seed=3"), output_of(source, "range=4..8 seed=3")];
    assert_eq!(parts.join(" "), output_of(source, "runs=8 seed=3"));
    assert_ne!(parts[0], output_of(source, "range=0..4 seed=4"));
    let both = output_of(source, "each=a=-1..0 each=b=2..3");
    assert_eq!(both, output_of(source, "each=b=2..3 each=a=-1..0"));
    assert_ne!(both, output_of(source, "each=a=-1..0 each=b=3..4"));
}

#[test]
fn the_first_runs_of_a_longer_job_are_the_shorter_job() {
    let source = "for (int i; i < rangeUpperBound; i++) { <<random(long); }";
    let firsts = [0, 1, 2].map(|run| output_of(source, &format!("runs=10000000 only={run}")));
    assert_eq!(firsts.join(" "), output_of(source, "runs=3"));
}

#[test]
fn values_that_a_range_rounds_together_draw_what_they_would_in_a_list() {
    for (ty, scalar, range) in [
        ("float", Scalar::Float, "16777214.0..16777230"),
        ("float", Scalar::Float, "3e-45..-3e-45:-2e-46"),
        ("double", Scalar::Double, "-1..-1.000000000000001:-5e-17"),
    ] {
        let source = format!(">>{ty} x; <<random(long);");
        let ranged = job(&source, &format!("each=x={range}"));
        let (count, mut values, mut bytes) = (ranged.combinations(), Vec::new(), Vec::new());
        for combination in 0..count {
            ranged.combination(combination, &mut values);
            values[0].pack(&mut bytes);
        }
        let mut listed = builder(&source);
        listed.each("x", Each::List(scalar, bytes)).unwrap();
        let seeds = |job: &Job| {
            let mut parameters = Parameters::new(job);
            (0..count).map(|microtask| parameters.of(microtask).to_vec()).collect::<Vec<_>>()
        };
        assert_eq!(seeds(&ranged), seeds(&listed.build().unwrap()), "{range}");
        assert_eq!(seeds(&ranged).into_iter().collect::<HashSet<_>>().len() as u64, count, "{range}");
    }
}

#[test]
fn common_draws_are_those_of_separate_jobs_in_every_round() {
    let source = ">>int k := 0; >>long[] xs := {0}; <<random(long) + xs[0];";
    let settings = "runs=2 seed=5 rounds=3:xs";
    let alone = output_of(source, settings);
    assert_eq!(output_of(source, &format!("{settings} each=k=1..3 common-random")), format!("{alone} {alone}"));
    assert_eq!(output_of(source, &format!("{settings} common-random")), alone);
}

#[test]
fn a_split_that_cannot_work_is_refused_with_its_cause() {
    let each = ">>int n := 0, m := 0; >>int[] xs := {1}; <<n, m, xs;";
    let cases = [
        (BOUNDS, "", "needs --range or --runs"),
        (BOUNDS, "range=5..4", "runs backward"),
        (BOUNDS, "range=0..4 runs=4", "together"),
        (BOUNDS, "range=0..4 grain=0", "above 0"),
        (BOUNDS, "range=0..1e19", "does not fit a long"),
        (BOUNDS, "range=-9e18..9e18 grain=1", "more than 9223372036854775807 microtasks"),
        (BOUNDS, "range=0..1 grain=0.5", "end in F or D"),
        (BOUNDS, "runs=4 grain=0.5", "whole number of runs"),
        (BOUNDS, "runs=4 inclusive-upper", "needs a --range"),
        (DECIMAL_BOUNDS, "range=0..1.0", "needs a --grain"),
        ("<<rangeLowerBoundF;", "range=0.0..1e39 grain=1e38", "use rangeLowerBoundD"),
        ("<<rangeUpperBound;", "range=0..2147483648", "cannot hold 2147483648"),
        ("<<rangeUpperBound;", "runs=3000000000 grain=3e9", "use rangeUpperBoundL"),
        ("<<rangeLowerBound;", "range=0..4 grain=2", "one item per microtask"),
        (each, "grain=2", "--grain needs"),
        (each, "each=n=0..3e9", "its type, int, cannot hold"),
        (each, "each=n=0..2:0.5", "its type, int, cannot hold"),
        (each, "each=n=0..2:0", "the step is 0"),
        (each, "each=n=2..0", "runs backward"),
        (each, "each=xs=0..2", "it is an array"),
        (each, "each=n=0..2 each=n=0..2", "more than once"),
        (each, "each=n=0..2e9 each=m=0..2e9 runs=3", "microtasks"),
        (each, "each=XS=0..2", "the nearest is `xs`"),
        (">>long size; <<size;", "", "`size` (long) is missing"),
        (each, "overall", "--overall needs --reduce"),
        (each, "runs=4 only=4", "no microtask 4: the job has 4"),
        (each, "rounds=0:xs", "at least one round"),
        (each, "rounds=2:n", "--feed needs an array"),
        (each, "rounds=2:ys", "the nearest is `xs`"),
        (">>int[] xs; <<xs;", "rounds=2:xs", "`xs` (int[]) is missing"),
        (">>int[] xs := {1}; >>int round; <<xs, round;", "rounds=2:xs each=round=0..2", "cannot be given"),
        (">>int[] xs := {1}; >>char round; <<xs, round;", "rounds=257:xs", "up to 256, which its type, char,"),
        (each, "columns=3 reduce=sum,max", "2 reductions for 3 columns"),
        (each, "reduce=argmin,sum", "alone"),
        (each, "columns=2000000 reduce=sum", "at most 1048576 columns"),
    ];
    for (source, settings, cause) in cases {
        let message = try_job(source, settings).unwrap_err().explain(Spelling::Flags);
        assert!(message.contains(cause), "{settings}: {message}");
    }
}

#[test]
fn an_input_of_another_type_is_refused() {
    let error = builder(">>long n; <<n;").input("n", InputValue::Scalar(Value::Int(1))).unwrap_err();
    assert_eq!(error.to_string(), "the input `n` has the type long, but was given a value of the type int");
}

fn rich_job() -> Job {
    let mut job = builder(">>int n, k; >>double x; >>char[] text; <<n + k + rangeUpperBound, x * length(text);");
    job.input("n", InputValue::Scalar(Value::Int(-4))).unwrap();
    job.input("text", InputValue::Array(Scalar::Char, b"abc".to_vec())).unwrap();
    job.each("x", Each::parse_range("0..1:0.25").unwrap()).unwrap();
    job.each("k", Each::List(Scalar::Int, [7, 0, 0, 0, 5, 0, 0, 0].to_vec())).unwrap();
    job.debug = true;
    job.options = JobOptions {
        range: Some("1..=9".parse().unwrap()),
        grain: Some(2.into()),
        seed: Some(11),
        overall: true,
        only: Some(19),
        rounds: Some(3),
        feed: Some("text".into()),
        columns: Some(Columns::Named(vec!["a".into(), "b".into()])),
        reduce: vec![Reducer::Argmax.into()],
        ..JobOptions::default()
    };
    job.build().unwrap()
}

#[test]
fn a_job_survives_being_stored() {
    let (job, mut bytes) = (rich_job(), Vec::new());
    job.write_to(&mut bytes).unwrap();
    let read = Job::from_bytes(&bytes).unwrap();
    assert_eq!((read.hash(), read.limits(), read.debugs()), (job.hash(), job.limits(), true));
    assert_eq!(read.to_string(), job.to_string());
    assert_eq!(read.header().unwrap(), ["x", "k", "a", "b"]);
    assert_eq!(read.describe_microtask(19), "x=0.25, k=5, range 9..10");
}

#[test]
fn a_job_of_a_newer_version_is_refused() {
    let mut bytes = Vec::new();
    rich_job().write_to(&mut bytes).unwrap();
    bytes[0] = 4;
    let message = Job::from_bytes(&bytes).unwrap_err().to_string();
    assert_eq!(message, "the job has format version 4, but this release reads only up to version 3");
}

#[test]
fn a_stored_job_that_is_cut_short_is_refused_and_an_altered_one_does_no_harm() {
    let mut bytes = Vec::new();
    rich_job().write_to(&mut bytes).unwrap();
    for position in 0..bytes.len() {
        assert!(Job::from_bytes(&bytes[..position]).is_err());
        for forged in [0, 1, 0x39, 0xFD, 0xFF] {
            let mut bytes = bytes.clone();
            bytes[position] = forged;
            if let Ok(job) = Job::from_bytes(&bytes) {
                job.describe_microtask(job.microtasks().saturating_sub(1));
            }
        }
    }
}

#[test]
fn the_hash_follows_what_a_job_means_and_not_how_it_is_spelt() {
    let source = ">>double x := 0; <<x + rangeUpperBound;";
    let hash = |settings| job(source, settings).hash();
    assert_eq!(hash("range=0..10 each=x=0..1:0.5"), hash("range=0..=9 grain=1 each=x=0.0..=0.5:5e-1 columns=2"));
    let others = ["range=0..10", "range=0..11", "range=0..10 grain=2", "range=0..10 seed=1", "runs=10"];
    let mut hashes: Vec<_> =
        others.into_iter().chain(["range=0..10 reduce=sum", "range=0..10 reduce=max"]).map(hash).collect();
    hashes.extend(["range=0..10 reduce=sum overall", "range=0..10 only=0", "range=0..10 only=1"].map(hash));
    hashes.extend(["range=0..10 each=x=0..2", "range=0..10 each=x=0..2 common-random"].map(hash));
    hashes.push(job(">>double x := 1; <<x + rangeUpperBound;", others[0]).hash());
    assert_eq!(hashes.iter().collect::<HashSet<_>>().len(), hashes.len());
}

#[test]
fn the_hash_is_the_same_in_every_release() {
    assert_eq!(
        blake3::Hash::from(rich_job().hash()).to_string(),
        "335068ff4a03d3ed9a551ae0a3991555887a9fd1a3acc09d7d7ae6b8cf3d72e8"
    );
}
