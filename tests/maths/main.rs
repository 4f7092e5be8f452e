//! The maths functions: their error, their special values, and that every way to evaluate them gives the same bits.

mod arguments;
mod calls;
mod modules;
mod reference;

use calls::{Call, Type, cmmc, evaluate, evaluator, numbers};
use reference::{Reference, special_value};

/// Checks each function on its hard arguments and this many random ones, and prints its worst error.
fn check_errors(random: usize) {
    let calls: Vec<Call> = arguments::calls(random).into_iter().filter(|call| special_value(call).is_none()).collect();
    let results: Vec<_> = calls.iter().zip(evaluate(&calls, "interp")).collect();
    let mut reference = Reference::new();
    for group in results.chunk_by(|(a, _), (b, _)| (a.function, a.kind) == (b.function, b.kind)) {
        let errors = group.iter().map(|&(call, bits)| (reference.ulps(call, call.kind.value(bits)), call));
        let (worst, call) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("{} {}: {worst:.2} ulp in {} calls", call.function, call.kind.name(), group.len());
        let bound = if matches!(call.function, "pow" | "nroot" | "cbrt") { 1.0 } else { 2.0 };
        assert!(worst < bound, "{call:?} is off by {worst} ulp");
        // Rounding alone comes near half an ulp, so less means that the measure is broken.
        assert!(worst > 0.45, "{call:?} is the worst, yet off by only {worst} ulp");
    }
}

#[test]
fn every_function_is_within_two_ulp() {
    check_errors(2000);
}

#[test]
#[ignore = "slow"]
fn every_function_is_within_two_ulp_on_many_arguments() {
    check_errors(50_000);
}

/// Asserts the bits of each result; any NaN stands for the canonical one.
fn assert_results(expected: Vec<(Call, f64)>) {
    let (calls, values): (Vec<Call>, Vec<f64>) = expected.into_iter().unzip();
    for ((call, value), bits) in calls.iter().zip(values).zip(evaluate(&calls, "interp")) {
        assert_eq!(format!("{:?}", call.kind.value(bits)), format!("{value:?}"), "{call:?}");
    }
}

#[test]
fn special_values_and_signed_zeros_are_those_of_c99() {
    assert_results(arguments::calls(0).into_iter().filter_map(|call| Some((call, special_value(&call)?))).collect());
}

#[test]
fn powers_roots_and_logarithms_are_exact_where_the_type_holds_them() {
    let mut expected = Vec::new();
    for kind in Type::BOTH {
        let mut expect = |function, x, y, value| expected.push((Call::new(function, kind, x, y), value));
        for base in (-40..=40).filter(|base: &i32| base.abs() > 1).map(f64::from) {
            let (mut power, mut n) = (base, 1.0);
            while power.abs() < 2f64.powi(kind.digits()) {
                expect("pow", base, n, power);
                expect("nroot", power, n, base.copysign(power));
                if n == 3.0 {
                    expect("cbrt", power, 0.0, base);
                }
                if base == 10.0 {
                    expect("log10", power, 0.0, n);
                }
                (power, n) = (power * base, n + 1.0);
            }
        }
        let (mut power, mut n) = (kind.value(1), f64::from(kind.min_exponent() + 1 - kind.digits()));
        while power < kind.greatest() {
            expect("pow", 2.0, n, power);
            expect("log2", power, 0.0, n);
            (power, n) = (2.0 * power, n + 1.0);
        }
        for function in ["log", "log10", "acos"] {
            expect(function, 1.0, 0.0, 0.0);
        }
        for x in [1.0, 0.1, 1e30, 1e-40].map(|x| kind.round(x)) {
            expect("pow", x, 1.0, x);
        }
        expect("acos", -1.0, 0.0, kind.round(std::f64::consts::PI));
        expect("asin", 1.0, 0.0, kind.round(std::f64::consts::FRAC_PI_2));
        expect("atan", 1.0, 0.0, kind.round(std::f64::consts::FRAC_PI_4));
        expect("exp", 1.0, 0.0, kind.round(std::f64::consts::E));
    }
    assert_results(expected);
}

fn assert_same_bits(calls: &[Call], results: &[i64], way: &str) {
    assert_eq!(results.len(), calls.len());
    for ((call, expected), result) in calls.iter().zip(evaluate(calls, "interp")).zip(results) {
        assert_eq!(*result, expected, "{call:?} on {way}");
    }
}

#[test]
fn every_engine_gives_the_same_bits() {
    let calls = arguments::calls(2000);
    for engine in ["jit", "gpu-interp", "gpu"] {
        assert_same_bits(&calls, &evaluate(&calls, engine), engine);
    }
}

#[test]
fn a_constant_has_the_bits_of_the_same_call_at_run_time() {
    let calls: Vec<Call> = arguments::calls(200).into_iter().step_by(5).collect();
    let constants: Vec<String> = calls.iter().map(|call| format!("long(toBits({}))", call.source())).collect();
    let source = format!("const long[] RESULTS := {{{}}};\n<<RESULTS;", constants.join(",\n"));
    assert_same_bits(&calls, &numbers(&cmmc("run", &source, "", &["--engine", "interp"])), "constant evaluation");
}

#[test]
fn the_float_functions_use_no_double() {
    let uses_double = |kind| cmmc("disasm", &evaluator(&[kind]), "", &[]).contains("double");
    assert!(uses_double(Type::Double));
    assert!(!uses_double(Type::Float));
}
