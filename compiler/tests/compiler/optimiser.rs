//! What the optimiser makes of common shapes of code, and the edges at which it must hold back.

use cmm_vm::bytecode::{BinaryOp, Op, UnaryOp};
use cmm_vm::ir::Instr;
use cmm_vm::{Limits, TrapKind};

use crate::harness::{assert_gives, interpret, module, verified};

/// The instructions of the top level's last loop, after checking that the optimiser changes nothing that shows.
#[track_caller]
fn last_loop(source: &str) -> Vec<Instr> {
    assert_agree(source);
    let module = verified(source, true);
    let top_level = &module.functions()[0];
    let extent = top_level.loops().last().expect("there is a loop");
    top_level.code()[extent.start as usize..extent.end as usize].to_vec()
}

#[track_caller]
fn assert_agree(source: &str) {
    let [plain, optimised] = [false, true].map(|optimise| interpret(&verified(source, optimise), Limits::default()));
    assert_eq!(optimised.summary(), plain.summary(), "{source}");
}

fn loads(code: &[Instr]) -> usize {
    code.iter().filter(|instr| matches!(instr, Instr::Load { .. })).count()
}

fn count(code: &[Instr], wanted: BinaryOp) -> usize {
    code.iter().filter(|instr| matches!(instr, Instr::Binary { op, .. } if *op == wanted)).count()
}

/// Fills an array `a` of `n * n` elements, where `n` is 7 but the compiler cannot know.
const ARRAY: &str = "int n := rangeUpperBound; int[n * n] a; for (int i := 0; i < n * n; i++) { a[i] := i * 5 % 11; }";

#[test]
fn results_passed_through_globals_stay_in_locals() {
    let source = "int i, result, sum;
                  procedure void square(int x) { result := x * x; }
                  procedure void add() { sum := sum + result; }
                  while (i < rangeUpperBound) { square(i); add(); i := i + 1; }
                  <<sum;";
    assert_eq!(last_loop(source).len(), 6, "a safepoint, a product, a sum, a step, a test and a branch");
    let module = module(source, true);
    assert_eq!((module.functions.len(), module.globals.len()), (1, 0));
}

#[test]
fn a_global_counter_keeps_its_step_at_the_latch() {
    let code = last_loop(&format!(
        "{ARRAY} int j; procedure void pass() {{ while (j < n) {{ if (a[j + 1] > 3) {{ <<j; }} j := j + 1; }} }} pass();"
    ));
    let [.., Instr::Binary { op: BinaryOp::Add, dst, a, .. }, Instr::Binary { op: BinaryOp::Lt, .. }, _] = code[..]
    else {
        panic!("{code:?}")
    };
    assert_eq!(a, cmm_vm::ir::Operand::Slot(dst));
}

#[test]
fn maths_of_what_does_not_change_leaves_the_loop_and_is_computed_once() {
    let source = |body: &str| {
        format!("float x := rangeLowerBoundF, s; for (int i := 0; i < rangeUpperBound; i++) {{ {body} }} <<s;")
    };
    let is_fma = |instr: &&Instr| matches!(instr, Instr::Fma { .. });
    assert_eq!(last_loop(&source("s += exp(x) * sin(x) * i;")).iter().filter(is_fma).count(), 0);
    let [once, twice] = ["s += exp(s);", "s += exp(s) * exp(s);"].map(|body| last_loop(&source(body)));
    assert_eq!(twice.len(), once.len() + 1);
}

#[test]
fn what_a_round_stores_is_not_loaded_by_the_next() {
    let recurrence = format!("{ARRAY} for (int j := 1; j < n; j++) {{ a[2 * n + j] := a[2 * n + j - 1] * 3 + 1; }}");
    assert_eq!(loads(&last_loop(&(recurrence + "<<a[3 * n - 1];"))), 0);
    let total = format!("{ARRAY} int[n] t; for (int j := 0; j < n; j++) {{ t[n - 1] += a[j]; }} <<t[n - 1];");
    assert_eq!(loads(&last_loop(&total)), 1);
}

#[test]
fn a_value_is_not_carried_past_what_may_change_it() {
    for body in [
        "a[j] := a[j - 1] + 1; a[j * j % 5] := 9;",
        "a[j * j % 5] := 9; a[j] := a[j - 1] + 1;",
        "int x := a[j - 1]; if (x > 2) { a[j] := x - 2; }",
        "a[j] := a[j - 1] + 1; if (j = 2) { j++; }",
        "int x := a[j - 1]; if (j = 3) { continue; } a[j] := x + 1;",
        "a[j] := a[j - 1] + 1; resize(a, 7 - j);",
    ] {
        assert_agree(&format!("{ARRAY} for (int j := 1; j < n; j++) {{ {body} }} <<a;"));
    }
}

#[test]
fn the_rounds_of_a_stencil_stay_independent() {
    let source = format!("{ARRAY} int[n] b; for (int j := 1; j < n; j++) {{ b[j] := a[j - 1] + a[j]; }} <<b[3];");
    assert_eq!(loads(&last_loop(&source)), 2);
}

#[test]
fn a_hoisted_check_traps_only_when_and_where_it_would_have() {
    let source = |limit: &str, body: &str| {
        format!("int zero := rangeLowerBound - 3; int[zero] a;\nfor (int i := 0; i < {limit}; i++) {{\n{body} }} <<1;")
    };
    assert_gives(&source("zero", "<<5 / zero;"), "1");
    assert_gives(&source("rangeUpperBound", "<<i, 5 / zero;"), "0 ! integer division by zero @3");
    assert_gives(
        &source("rangeUpperBound", "<<a[i] +\n5 / zero;"),
        "! index 0 is out of bounds for an array of length 0 @3",
    );
    assert_gives(&source("rangeUpperBound", "if (i > 9) { <<5 / zero; }"), "1");
}

#[test]
fn operands_that_do_not_change_are_combined_before_the_loop() {
    for [first, second] in [["+", "+"], ["+", "-"], ["-", "+"], ["-", "-"], ["*", "*"], ["^", "^"]] {
        for inner in [format!("(p {first} i)"), format!("(i {first} p)")] {
            for value in [format!("{inner} {second} q"), format!("q {second} {inner}")] {
                let source = format!(
                    "int p := rangeLowerBound, q := rangeUpperBound; for (int i := 0; i < q; i++) {{ <<{value}; }}"
                );
                assert_eq!(last_loop(&source).len(), 6, "{value}");
            }
        }
    }
}

#[test]
fn a_small_array_with_constant_indices_becomes_locals() {
    let source = "procedure float dot(float[] a, float[] b) {
                      float sum; for (int i := 0; i < length(a); i++) { sum += a[i] * b[i]; } return sum; }
                  float[3] v;
                  for (int i := 0; i < rangeUpperBound; i++) { float[3] w; w[1] += i; v[1] += 1; <<dot(v, w); }";
    assert_agree(source);
    assert!(module(source, true).functions[0].arrays.is_empty());
    assert_gives("int[3] a; a[2] := rangeLowerBound; resize(a, 2); resize(a, 3); <<a[2];", "0");
    assert_gives(
        "int[3] a; if (rangeLowerBound = 3) { resize(a, 2); } a[2] := 1;",
        "! index 2 is out of bounds for an array of length 2 @1",
    );
}

#[test]
fn a_root_is_compared_by_its_argument_to_the_last_bit() {
    for (ty, limit) in [("float", "2.0f"), ("float", "1e-20f"), ("float", "3e38f"), ("double", "0.1d")] {
        let source = format!(
            "for (int i := -rangeUpperBound; i < rangeUpperBound; i++) {{
                 {ty} x := fromBits(toBits({limit} * {limit}) + i), y := fromBits(toBits({limit}) + i), z := i * 0.0;
                 <<sqrt(x) > {limit}, sqrt(x) >= {limit}, sqrt(-x) > {limit}, sqrt(z / z) >= {limit};
                 <<sqrt(y * y + z * z) < {limit}, sqrt(y * y) <= {limit}; }}"
        );
        assert!(!last_loop(&source).iter().any(|instr| matches!(instr, Instr::Unary { op: UnaryOp::Sqrt, .. })));
    }
    assert_gives("<<sqrt(-rangeLowerBoundF) < 2.0;", "false");
}

#[test]
fn only_an_exact_division_becomes_a_shift() {
    let source = "for (int i := -rangeUpperBound; i < 5; i++) { if (i % 4 = 0) { <<i / 4; } else { <<i / 2; } }";
    let code = last_loop(source);
    assert_eq!([BinaryOp::Shr, BinaryOp::Div].map(|op| count(&code, op)), [1, 1]);
}

#[test]
fn a_draw_is_scaled_once_unless_that_would_round_twice() {
    let draws = |factor: &str| last_loop(&format!("for (int i := 0; i < 50; i++) {{ <<random(float) * {factor}; }}"));
    assert_eq!(["0.3f", "3e38f", "1.3e-33f"].map(|factor| count(&draws(factor), BinaryOp::Mul)), [1, 1, 2]);
}

#[test]
fn base_cases_are_made_without_a_call_and_keep_their_stack() {
    let source = |base: &str| {
        format!(
            "int leaves; int[2] a;
             procedure int walk(int n) {{ n--; if (n < 1) {{ {base} }}
                 return walk(n) + walk(n - 1); }}
             <<walk(rangeUpperBound + 2), leaves;"
        )
    };
    [
        "leaves++; return 1;",
        "<<n; return n;",
        "a[leaves / 9] += 1; leaves++; return 1;",
        "leaves++;\nif (n < -3) { return 1; }",
    ]
    .into_iter()
    .for_each(|base| assert_agree(&source(base)));
    let module = module(&source("return 1;"), true);
    let code = &module.functions[1].code;
    let [calls, tests] = [|op: &&Op| matches!(op, Op::Call(_)), |op: &&Op| matches!(op, Op::If | Op::BrIf(_))]
        .map(|wanted| code.iter().filter(wanted).count());
    assert_eq!((calls, tests), (8, 15));
}

#[test]
fn endless_recursion_traps_however_it_is_unfolded() {
    let source = "procedure int f(int n) { if (n < 0) { return 0; } return f(n + 1) + f(n + 2); } <<f(0);";
    assert_eq!(interpret(&verified(source, true), Limits::default()).trap.unwrap().kind, TrapKind::CallDepth);
}

#[test]
fn a_struct_that_is_put_back_stores_only_what_changed() {
    let code = last_loop(
        "struct P { int x, speed, mass; } P[rangeUpperBound] all; all[0].speed := 2;
         for (int i := 0; i < length(all); i++) { P p := all[i]; p.x += p.speed; all[i] := p; } <<all[0];",
    );
    assert_eq!((loads(&code), code.iter().filter(|instr| matches!(instr, Instr::Store { .. })).count()), (2, 1));
}

#[test]
fn clamping_takes_no_branch() {
    let code = last_loop(&format!(
        "{ARRAY} for (int i := 0; i < n; i++) {{
             int x := a[i]; if (x < 2) {{ x := 2; }} else if (x > 8) {{ x := 8; }} <<x; }}"
    ));
    assert_eq!(code.iter().filter(|instr| instr.target().is_some()).count(), 1);
}

#[test]
fn what_cannot_be_negative_is_halved_by_a_shift() {
    let divisions = |head: &str, step: &str| {
        let source = format!("int n := rangeUpperBound, i; {head} {{ <<i / 2, i % 4; {step} }}");
        let code = last_loop(&source);
        count(&code, BinaryOp::Div) + count(&code, BinaryOp::Rem)
    };
    assert_eq!(divisions("for (i := 0; i < n; i++)", ""), 0);
    assert_eq!(divisions("for (i := n; i > 0; i -= 3)", ""), 0);
    assert_eq!(divisions("for (i := -3; i < n; i++)", ""), 2);
    assert_eq!(divisions("for (i := 0; i < n; i++)", "if (i = 1) { i := -9; n := -2; }"), 2);
    let wrapping = "if (i = -2147483647) { break; }";
    assert_eq!(divisions("n += 2147483640; for (i := 2147483645; i <= n; i++)", wrapping), 2);
    assert_eq!(divisions("n += 2147483640; for (i := 2147483645; i < n; i += 4)", wrapping), 2);
}

#[test]
fn a_loop_that_starts_with_its_way_out_is_tested_at_the_bottom() {
    let code =
        last_loop("int i; while (true) { if (i >= rangeUpperBound) { break; } i++; if (i = 2) { continue; } <<i; }");
    assert!(matches!(code[..], [.., Instr::Branch { .. }]), "{code:?}");
    assert_gives("for (int i := 0;; i++) { if (i = 3) { break; } if (i = 1) { continue; } <<i; }", "0 2");
}

#[test]
fn loops_that_are_bounded_by_outer_counters_are_unrolled() {
    let source = |side: &str, step: &str| {
        format!(
            "float[16] m; m[5] := rangeLowerBound;
             for (int p := 0; p < 4; p++) {{ for (int r := p + 1; r < 4; r++) {{ for (int c := {side}; c >= p; c--) {{
                 m[r * 4 + c] += m[p * 4 + c] + 1; {step} }} }} }}
             <<m[15];"
        )
    };
    let loops = |source: &str| {
        assert_agree(source);
        verified(source, true).functions()[0].loops().len()
    };
    assert_eq!(loops(&source("3", "")), 0);
    assert!(module(&source("3", ""), true).functions[0].arrays.is_empty());
    assert_eq!(loops(&source("3", "if (m[5] > 4) { break; }")), 0);
    assert_eq!(loops(&source("rangeLowerBound", "")), 3);
    assert_eq!(loops(&source("3", "if (m[5] > 4) { c--; }")), 3);
}

#[test]
fn a_loop_of_sixteen_iterations_is_unrolled_and_a_longer_one_is_not() {
    let loops = |count: u32| {
        let source = format!("int s := rangeLowerBound; for (int i := 0; i < {count}; i++) {{ s := s * s + i; }} <<s;");
        assert_agree(&source);
        verified(&source, true).functions()[0].loops().len()
    };
    assert_eq!([16, 17].map(loops), [0, 1]);
}

#[test]
fn small_arrays_that_are_copied_become_locals() {
    let source = "struct P { int x; bool odd; }
                  for (int i := 0; i < rangeUpperBound; i++) {
                      int[] steps := {1, -1, 0}; P[2] a; P[3] b;
                      a[1] := P(i * steps[1], true); b[2].x := 5; a -> b; a := b; <<a[1], a[2].x; }";
    assert_agree(source);
    assert!(module(source, true).functions[0].arrays.is_empty());
}

#[test]
fn counting_under_a_condition_adds_the_test() {
    let code = last_loop(&format!("{ARRAY} int c; for (int i := 0; i < n; i++) {{ if (a[i] > 4) {{ c++; }} }} <<c;"));
    assert!(!code.iter().any(|instr| matches!(instr, Instr::Select { .. })), "{code:?}");
    assert_eq!(code.iter().filter(|instr| instr.target().is_some()).count(), 1);
    let nan = "float x := rangeLowerBound * 0.0f / 0; int c, d; if (!(x < 1)) { c++; } if (x < 1) { d++; } <<c, d;";
    assert_gives(nan, "1 0");
}

#[test]
fn a_draw_below_a_power_of_two_takes_no_branch() {
    for bound in ["1", "8", "1073741824"] {
        let code = last_loop(&format!("for (int i := 0; i < rangeUpperBound; i++) {{ <<random({bound}); }}"));
        assert_eq!(code.iter().filter(|instr| instr.target().is_some()).count(), 1, "{bound}");
        assert!(code.iter().any(|instr| matches!(instr, Instr::Emit { .. })), "{bound}");
    }
}

#[test]
fn a_constant_array_is_passed_without_a_copy_unless_it_may_be_changed() {
    let source = |body: &str| {
        format!(
            "const int[] C := {{4, 5, 6}};
             procedure int f(int[] a, int[] b, int i) {{ {body} return a[i % 3] + b[0]; }}
             for (int i := 0; i < rangeUpperBound; i++) {{ <<f(C, C, i); }} <<C;"
        )
    };
    let shares = |body: &str| {
        let code = last_loop(&source(body).replace("<<C;", ""));
        assert_agree(&source(body));
        code.iter().filter(|instr| matches!(instr, Instr::Share { .. })).count()
    };
    let recursion = "if (i > 0) { <<f(a, b, i - 1); }";
    assert_eq!(["", recursion].map(shares), [0, 0]);
    for change in ["a[0]++;", "resize(a, 4); <<length(a), length(b);", "b -> a; a[1] := i;", "a := {7, 8, 9};"] {
        assert_eq!([change, &format!("{recursion} {change}")].map(shares), [1, 1], "{change}");
    }
}

#[test]
fn a_swap_or_a_minimum_with_its_place_takes_no_branch() {
    for body in [
        "int x := a[i], y := a[i + 1]; if (x > y) { int t := x; x := y; y := t; } <<x, y;",
        "float x := a[i + 1]; if (x < least) { least := x; at := i; }",
        "float x := a[i] * 1.0f / a[i]; if (least > x) { at := i; least := x; }",
    ] {
        let source =
            format!("{ARRAY} float least := 9; int at; for (int i := 0; i < n; i++) {{ {body} }} <<least, at;");
        assert_eq!(last_loop(&source).iter().filter(|instr| instr.target().is_some()).count(), 1, "{body}");
    }
}
