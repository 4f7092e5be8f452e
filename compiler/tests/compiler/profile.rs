//! What a profile says of compiled programs.

use std::sync::Arc;

use cmm_vm::{Executable, Limits, Profile, Profiler, Share};

use crate::harness::{interpret, run, verified};

/// The profile of so many microtasks, which must be the same as they are without one.
fn profile(source: &str, microtasks: u64, limits: Limits) -> [Profile; 2] {
    let module = verified(source, true);
    let plain = interpret(&module, limits);
    [Executable::interpreter(Arc::clone(&module)), Executable::jit(Arc::clone(&module)).unwrap()].map(|executable| {
        let profiler = Profiler::new(Arc::clone(&module));
        let executable = executable.profiled(&profiler);
        (0..microtasks).for_each(|_| assert_eq!(run(&module, executable.clone(), limits), plain));
        let profile = profiler.profile();
        assert_eq!(profile.steps, plain.steps * microtasks);
        for shares in [&profile.lines, &profile.procedures] {
            assert_eq!(shares.iter().map(|share| share.steps).sum::<u64>(), profile.steps);
        }
        profile
    })
}

fn percent(profile: &Profile, line: u32) -> u64 {
    let shares = profile.lines.iter().filter(|share| share.place.line == line);
    100 * shares.map(|share| share.steps).sum::<u64>() / profile.steps
}

fn names(shares: &[Share]) -> Vec<&str> {
    shares.iter().map(|share| share.place.procedure.as_deref().unwrap_or("top")).collect()
}

#[test]
fn inlined_calls_keep_their_steps_and_maths_goes_to_the_calling_line() {
    let source = "procedure double wave(double x) {
                      return sin(x) + pow(x, 0.3) + cos(x * 1e30); }
                  procedure int mix(int n) { return (n * 31 + 7) ^ ushr(n, 3) ^ shl(n, 5) ^ n / 7 ^ n % 11 ^ n * n; }
                  double sum; int h;
                  for (int i := 0; i < 100; i++) { sum += wave(i); h := mix(mix(h)); }
                  <<sum, h;";
    for profile in profile(source, 3, Limits::default()) {
        assert!(!profile.sampled);
        assert_eq!(names(&profile.procedures), ["wave", "mix", "top"]);
        assert!(profile.lines.iter().all(|share| share.place.file == "main.cmm"));
        assert!(percent(&profile, 2) > 70, "{profile:?}");
    }
}

#[test]
fn a_line_that_never_runs_has_no_share_and_bulk_work_has_its_own() {
    let source = "int h;
                  for (int i := 0; i < 100; i++) { if (i = rangeLowerBound * 100) {
                      <<h * h, h / 3, h % 5; }
                      h += i; }
                  long[rangeLowerBound * 100_000] big;
                  <<big[h];";
    for profile in profile(source, 1, Limits::default()) {
        assert!(profile.lines.iter().all(|share| share.place.line != 3));
        assert!(percent(&profile, 5) > 95, "{profile:?}");
    }
}

#[test]
fn a_long_microtask_is_sampled_in_proportion() {
    let source = "procedure int down(int n) { int[4] a; a[n % 4] := n; return n = 0 ? 0 : down(n - 1) + a[1]; }
                  int h := down(50);
                  for (int i := 0; i < 2_000_000; i++) { h := h * 31 + i; }
                  for (int i := 0; i < 6_000_000; i++) { h := h * 33 + i; }
                  char[rangeLowerBound * 160_000_000] big;
                  for (int i := 0; i < 1000; i++) { h += down(50) + big[i]; } <<h;";
    for profile in profile(source, 1, Limits::default()) {
        assert!(profile.sampled);
        let [short, long, bulk] = [3, 4, 5].map(|line| percent(&profile, line));
        assert!(long.abs_diff(3 * short) <= 4 && bulk.abs_diff(100 * 30_000_000 / profile.steps) <= 1, "{profile:?}");
    }
}

#[test]
fn traps_and_limits_come_at_the_same_step() {
    let mut limits = Limits::default();
    for steps in [1000, 20_000_000, 20_100_000] {
        limits.steps = steps;
        profile("int[] a; for (int i := 0; true; i++) { resize(a, i % 2 * 1000); }", 1, limits);
    }
    profile("int[3] a; for (long i := 0; true; i++) { a[i] := 6 / (5 - int(i)); }", 1, limits);
}
