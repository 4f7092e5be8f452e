//! What a module that checks numbers traps on, and what it lets pass.

use cmm_compiler::Options;
use cmm_vm::{Limits, TrapKind};

use crate::harness::{Outcome, interpret, verified, verified_with};

/// Declares values that the front end cannot know, with the program itself on line 2.
const PRELUDE: &str = "import math; import stats; import text; \
    >>int most := 2147483647, least := -2147483648, one := 1; \
    >>long mostL := LONG_MAX, leastL := LONG_MIN; >>float zero := 0.0, huge := 3e38;\n";

fn checked(source: &str) -> Outcome {
    let [plain, optimised] = [false, true].map(|optimise| {
        let module = verified_with(source, Options::default().optimised(optimise).checking_numbers(true));
        assert!(module.module().checks_numbers);
        interpret(&module, Limits::default())
    });
    assert_eq!(plain.summary(), optimised.summary(), "{source}");
    optimised
}

#[track_caller]
fn assert_traps(cases: &[(&str, &str)]) {
    for (source, message) in cases {
        let trap = checked(&format!("{PRELUDE}{source}")).trap.unwrap_or_else(|| panic!("no trap in {source}"));
        assert_eq!(trap.kind, TrapKind::NumberCheck { message: (*message).into() }, "{source}");
        assert_eq!(trap.to_string(), format!("{message}\n  at main.cmm:2"), "{source}");
    }
}

#[track_caller]
fn assert_passes(source: &str) {
    let source = format!("{PRELUDE}{source}");
    let unchecked = interpret(&verified(&source, true), Limits::default());
    assert!(unchecked.trap.is_none());
    assert_eq!(checked(&source).summary(), unchecked.summary());
}

#[test]
fn integer_overflow_traps() {
    assert_traps(&[
        ("<<most + one;", "integer overflow: the sum does not fit an int"),
        ("<<2147483647 + 1;", "integer overflow: the sum does not fit an int"),
        ("int[] a := {least}; a[0]--;", "integer overflow: the difference does not fit an int"),
        ("int unused := most * 2;", "integer overflow: the product does not fit an int"),
        ("<<least / -one;", "integer overflow: the quotient does not fit an int"),
        ("<<-least;", "integer overflow: the negative does not fit an int"),
        ("<<0 - leastL;", "integer overflow: the difference does not fit a long"),
        ("<<leastL * -one;", "integer overflow: the product does not fit a long"),
        ("<<-one * leastL;", "integer overflow: the product does not fit a long"),
        ("<<4294967296L * one * 4294967296L;", "integer overflow: the product does not fit a long"),
        ("char c := char(255); c++;", "integer overflow: the result does not fit a char"),
    ]);
}

#[test]
fn results_at_the_very_edge_pass() {
    assert_passes(
        "<<most + 0, least + most, -one - most, least * one, -65536 * one * 32768, least % -one, -most, least / one;
         <<leastL * one, leastL * 0, mostL * -one, leastL / 2 * 2, -4294967296L * one * 2147483648L, leastL - leastL;
         <<int(long(least)), char(255 * one), char(zero - 0.9), char(zero + 255.9), int(zero - 2147483648.0f);
         <<int(double(most) + 0.9), int(double(least) - 0.9), long(float(leastL)), float(double(huge)), float(mostL);",
    );
}

#[test]
fn narrowing_out_of_range_traps() {
    assert_traps(&[
        ("<<int(most + 1L);", "lossy narrowing: the value does not fit an int"),
        ("<<int(float(most));", "lossy narrowing: the value does not fit an int"),
        ("<<long(double(mostL));", "lossy narrowing: the value does not fit a long"),
        ("<<char(-one);", "lossy narrowing: the value does not fit a char"),
        ("<<char(zero + 256);", "lossy narrowing: the value does not fit a char"),
        ("<<int(zero + NAN);", "lossy narrowing: NaN does not fit an int"),
        ("<<float(huge * 2.0d);", "lossy narrowing: the value does not fit a float"),
    ]);
}

#[test]
fn making_nan_or_infinity_traps_at_the_users_line() {
    assert_traps(&[
        ("<<huge + huge;", "infinity from finite operands: the sum is infinite"),
        ("<<1 / zero;", "infinity from finite operands: the quotient is infinite"),
        ("zero /= zero;", "NaN from finite operands: the quotient is not a number"),
        ("<<sqrt(-one);", "NaN from finite operands: the result of sqrt is not a number"),
        ("<<log(zero);", "infinity from finite operands: the result of log is infinite"),
        ("<<lgamma(zero);", "infinity from finite operands: the result of lgamma is infinite"),
    ]);
}

#[test]
fn what_was_not_finite_before_passes() {
    assert_passes(
        "<<zero * INFINITY, NAN + zero, exp(zero + INFINITY), float(zero + double(INFINITY)), fromBits(most);",
    );
}

#[test]
fn the_standard_library_may_wrap() {
    assert_passes(
        "<<random(int), random(mostL), normal(), sin(1e22d * one), log(huge), shl(most, 5), abs(least), hypot(huge, 1);
         char[] s; appendLong(s, leastL); appendDouble(s, huge); <<s, parseLong(\"99999999999999999999\", 0);",
    );
}

#[test]
fn an_assertion_is_still_an_assertion_and_a_check_keeps_the_stack() {
    assert_eq!(checked("assert(rangeLowerBound < 0, \"no\");").summary(), "! assertion failed: no @1");
    assert_eq!(
        checked("procedure int square(int n) {\n return n * n; }\n<<square(3);\n<<square(65536);").summary(),
        "9 ! integer overflow: the product does not fit an int @2 in square @4"
    );
}
