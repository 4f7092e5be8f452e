//! The JIT's short cuts for common shapes of code, against the interpreter: at every pause, and at the limits.

use std::sync::Arc;

use cmm_vm::snapshot::Identity;
use cmm_vm::{Executable, Instance, Limits, Machine, Stop, VerifiedModule};

use crate::harness::{interpret, parameters, run, verified};

fn jit(module: &Arc<VerifiedModule>) -> Executable {
    Executable::jit(Arc::clone(module)).unwrap()
}

fn machine(module: &Arc<VerifiedModule>, executable: Executable) -> Machine {
    let instance = Instance::new(Arc::clone(module), |_| None, Limits::default(), false).unwrap();
    Machine::new(Arc::new(instance), executable)
}

/// Runs a microtask with a pause after every so many steps. Gives how each part ended, its snapshot and the output.
fn run_in_parts(machine: &mut Machine, parameters: &[u64], period: u64) -> Vec<(String, Vec<u8>)> {
    machine.start(parameters);
    let mut parts = Vec::new();
    loop {
        let stop = machine.run(machine.progress().steps + period);
        let ending = format!("{stop:?} at {:?}", machine.progress());
        if let Stop::Paused = stop {
            let snapshot = machine.snapshot(Identity { job: [0; 32], microtask: 0 });
            parts.push((ending, snapshot.as_bytes().to_vec()));
        } else {
            parts.push((ending, machine.output().to_vec()));
            machine.clear_output();
            return parts;
        }
    }
}

/// Checks the program's summary, and that both engines go the same way there.
#[track_caller]
fn assert_engines_give(source: &str, expected: &str) {
    let module = verified(source, true);
    let outcome = interpret(&module, Limits::default());
    assert_eq!(outcome.summary(), expected, "{source}");
    let engines = [Executable::interpreter(Arc::clone(&module)), jit(&module)];
    for period in [1 << 40, outcome.steps / 7 + 1, outcome.steps / 200 + 1] {
        let [interpreted, compiled] =
            engines.clone().map(|engine| run_in_parts(&mut machine(&module, engine), &parameters(&module), period));
        assert!(interpreted == compiled, "with a pause every {period} steps: {source}");
    }
}

#[test]
fn a_local_array_is_zero_in_every_call_whatever_its_size() {
    // The sizes stand around those at which the way of zeroing changes. The deep calls give their buffers back.
    for length in ["1", "8", "9", "16", "17", "256", "257", "4095", "4097", "1 + call * 37 % 70", "4000 + call * 11"] {
        let source = format!(
            "procedure int dirty(int call, int depth) {{
                 char[{length}] a;
                 int found := depth > 0 ? dirty(call + 1, depth - 1) : 0;
                 for (int i := 0; i < length(a); i++) {{ found += a[i]; a[i] := 'x'; }}
                 return found; }}
             int found;
             for (int call := 0; call < 12; call++) {{ found += dirty(call, call = 5 ? 70 : 1); }}
             <<found;"
        );
        assert_engines_give(&source, "0");
    }
}

#[test]
fn what_is_cut_off_an_array_comes_back_as_zeros() {
    let source = "struct P { double x, y; int z; }
                  P[] ps; int sum;
                  for (int i := 0; i < 600; i++) {
                      resize(ps, length(ps) + 2);
                      sum += ps[length(ps) - 1].z + ps[length(ps) - 2].z;
                      ps[length(ps) - 1].z := 1; ps[length(ps) - 2].z := 1;
                      resize(ps, length(ps) - 1);
                      if (i % 250 = 249) { resize(ps, i % 7); }
                  }
                  <<sum, length(ps);";
    assert_engines_give(source, "0 102");
}

#[test]
fn a_negative_length_traps_though_the_array_has_room() {
    for length in ["length(a) - 2", "5 - 2 * i", "i < 3 ? 3 : -1"] {
        let source = format!("int[5] a; for (int i := 0; i < 100; i++) {{ resize(a, {length}); }}");
        let module = verified(&source, true);
        assert!(interpret(&module, Limits::default()).summary().contains("-1"), "{length}");
        assert_eq!(run(&module, jit(&module), Limits::default()), interpret(&module, Limits::default()));
    }
}

#[test]
fn appending_and_copying_meet_each_limit_where_the_interpreter_does() {
    let source = "long[] a, b;
                  for (int i := 0; i < 40; i++) { int[i % 9] c; resize(a, length(a) + 3); b := a; resize(b, i); <<length(c); }";
    let module = verified(source, true);
    let (compiled, whole) = (jit(&module), interpret(&module, Limits::default()));
    let mut trapped = 0;
    for amount in 100..2100 {
        let [mut few_steps, mut little_memory] = [Limits::default(); 2];
        (few_steps.steps, little_memory.memory) = (amount * whole.steps / 2000, amount);
        for limits in [few_steps, little_memory] {
            let expected = interpret(&module, limits);
            trapped += usize::from(expected.trap.is_some());
            assert_eq!(run(&module, compiled.clone(), limits), expected, "{limits:?}");
        }
    }
    assert!((3000..4000).contains(&trapped), "{trapped} runs trapped");
}

#[test]
fn resizing_an_array_changes_it_under_its_other_names() {
    let source = "int[] g;
                  procedure void f(int[] a, int[] b, int depth) {
                      for (int i := 0; i < 50; i++) {
                          resize(b, 8); b[7] := i; resize(a, 4 + i % 5); <<length(g) - length(b);
                          if (i = 1) { <<b[7]; } }
                      if (depth > 0) { f(a, b, depth - 1); } }
                  f(g, g, 1);";
    assert_engines_give(source, "0 0 ! index 7 is out of bounds for an array of length 5 @5 in f @7");
}

#[test]
fn appending_to_a_constants_copy_leaves_the_constant_alone() {
    let source = "const int[] C := {1, 2};
                  procedure int grow(int[] a, int by) { resize(a, length(a) + by); a[0] += 5; return a[0] + length(a); }
                  for (int i := 0; i < rangeUpperBound - 4; i++) { <<grow(C, i - 1); } <<C;";
    assert_engines_give(source, "7 8 9 1 2");
}

#[test]
fn a_mask_or_a_clamp_spares_a_check_only_if_the_array_is_long_enough() {
    let limit = "(rangeUpperBound + 8)";
    for (index, highest) in [
        ("i & 15".to_owned(), 15),
        (format!("i & {limit}"), 15),
        ("ushr(shl(i, 28), 28)".to_owned(), 15),
        ("min(max(i - 9, 0), 15)".to_owned(), 15),
        (format!("max(min(i - 9, {limit}), 0)"), 15),
        ("(i & 7) * 2 + 1".to_owned(), 15),
    ] {
        let source = |length: &str| {
            format!("int[{length}] a; for (int i := 0; i < 300; i++) {{ a[{index}] := i; }} <<a[{highest}] > 0;")
        };
        for length in ["16", "rangeUpperBound + 9"] {
            assert_engines_give(&source(length), "true");
        }
        for length in ["15", "rangeUpperBound + 8"] {
            assert_engines_give(&source(length), "! index 15 is out of bounds for an array of length 15 @1");
        }
    }
    for index in ["min(20 - i, 15)", "min(max(20 - i, -1), 15)", "(20 - i) & (rangeLowerBound - 4)"] {
        let source = format!("int[32] a; for (int i := 0; i < 300; i++) {{ a[{index}] := i; }}");
        assert_engines_give(&source, "! index -1 is out of bounds for an array of length 32 @1");
    }
}

#[test]
fn a_loop_with_a_variable_step_stops_where_it_would() {
    let source =
        |head: &str| format!("int step := rangeLowerBound, n; bool[100] a; for ({head}) {{ a[j] := true; n++; }} <<n;");
    assert_engines_give(&source("int j := 0; j < 100; j += step"), "34");
    assert_engines_give(&source("int j := 0; j < 99; j += step"), "33");
    assert_engines_give(&source("int j := 99; j >= 0; j -= step"), "34");
    assert_engines_give(
        &source("int j := 1; j <= 100; j += step"),
        "! index 100 is out of bounds for an array of length 100 @1",
    );
    assert_engines_give(
        &source("int j := 50; j < 99; j -= step"),
        "! index -1 is out of bounds for an array of length 100 @1",
    );
}

#[test]
fn minima_and_maxima_keep_nan_and_the_sign_of_zero() {
    for ty in ["float", "double"] {
        let source = |shown: &str| {
            format!(
                "{ty}[] v := {{0, -0.0, 0.0 / 0.0, 2}};
                 for (int i := 0; i < rangeUpperBound - 3; i++) {{ {ty} x := v[i], y := v[(i + 1) % 4], z := y; {shown} }}"
            )
        };
        assert_engines_give(&source("<<max(x, y), max(y, x);"), "0.0 0.0 NaN NaN NaN NaN 2.0 2.0");
        assert_engines_give(&source("<<min(x, y), min(y, x);"), "-0.0 -0.0 NaN NaN NaN NaN 0.0 0.0");
        assert_engines_give(&source("<<max(x, 0), min(x, 0);"), "0.0 0.0 0.0 -0.0 NaN NaN 2.0 0.0");
        assert_engines_give(&source("<<max(x, -0.0), min(x, -0.0);"), "0.0 -0.0 -0.0 -0.0 NaN NaN 2.0 -0.0");
        assert_engines_give(&source("<<max(x, 1), min(x, 1);"), "1.0 0.0 1.0 -0.0 NaN NaN 2.0 1.0");
        let running = "for (int j := 0; j < rangeLowerBound; j++) { <<j; z := max(z, x); } <<z;";
        assert_engines_give(&source(running), "0 1 2 0.0 0 1 2 NaN 0 1 2 NaN 0 1 2 2.0");
    }
}

#[test]
fn a_region_for_one_microtasks_sizes_is_not_used_for_anothers() {
    let source = "int n := rangeUpperBound, sum; int[2 * rangeLowerBound + 2] a;
                  for (int i := 0; i < 500; i++) { sum += i % n + length(a) + a[i & 7]; } <<sum;";
    let module = verified(source, true);
    let first = parameters(&module);
    let mut machines = [Executable::interpreter(Arc::clone(&module)), jit(&module)].map(|it| machine(&module, it));
    // Each bound changes by itself: to 0, which traps, to one less, and back.
    for (which, change) in [(0, 1), (0, 0), (1, 0), (0, 2), (1, 2), (1, 1)] {
        let mut bounds = first.clone();
        bounds[which] = [0, first[which], first[which] - 1][change];
        let [interpreted, compiled] = machines.each_mut().map(|machine| run_in_parts(machine, &bounds, 20));
        assert!(interpreted == compiled, "{bounds:?}");
    }
}

#[test]
fn a_short_loop_whose_bound_is_assumed_runs_as_often_as_it_should() {
    for (bound, sum) in [("n", "1800"), ("n - 1", "900"), ("length(a) - 1", "3000"), ("(i < 290 ? n : 2)", "1770")] {
        let source = format!(
            "int n := rangeLowerBound, sum; int[n + 2] a;
             for (int j := 0; j < n + 2; j++) {{ a[j] := j + 1; }}
             for (int i := 0; i < 300; i++) {{ for (int j := 0; j < {bound}; j++) {{ sum += a[j]; }} }} <<sum;"
        );
        assert_engines_give(&source, sum);
    }
    let past_the_end = "int n := rangeLowerBound, sum; int[500] a;
                        for (int i := 0; i < 300; i++) { for (int j := 0; j < n; j++) { sum += a[i * n + j]; } }";
    assert_engines_give(past_the_end, "! index 500 is out of bounds for an array of length 500 @2");
}
