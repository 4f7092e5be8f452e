//! The values of constants, which also show the types in which expressions are computed.

use cmm_lang::typed::Value::{Bool, Char, Double, Float, Int, Long};
use cmm_lang::typed::{ExprKind, StmtKind, Value};

use crate::program;

/// The constant values that a program's top level outputs.
#[track_caller]
fn output(source: &str) -> Vec<Value> {
    let program = program(source);
    let values = program.body.iter().flat_map(|&statement| match program[statement].kind {
        StmtKind::Output(value) => match program[value].kind {
            ExprKind::Value(value) => vec![value],
            ExprKind::Data(data) => program.values(data).collect(),
            ref other => panic!("{other:?} is no constant"),
        },
        _ => Vec::new(),
    });
    values.collect()
}

#[track_caller]
pub fn scalar(ty: &str, expression: &str) -> Value {
    output(&format!("const {ty} C := {expression}; <<C;"))[0]
}

#[track_caller]
fn assert_bits(cases: &[(&str, Value)]) {
    for &(expression, expected) in cases {
        let found = scalar(expected.ty().name(), expression);
        assert_eq!(found.to_bits(), expected.to_bits(), "{expression} is {found:?}, not {expected:?}");
    }
}

#[test]
fn integer_literals_take_the_narrowest_type() {
    assert_eq!(
        output("<<2147483647, 2147483648, -2147483648, -2147483649, 1L, 0xFFFFFFFF, 0x1_0000_0000, 0xFFFFFFFFL, 010;"),
        [
            Int(i32::MAX),
            Long(1 << 31),
            Int(i32::MIN),
            Long(-2_147_483_649),
            Long(1),
            Int(-1),
            Long(1 << 32),
            Long(0xFFFF_FFFF),
            Int(10)
        ]
    );
    assert_eq!(output("<<-9223372036854775808, 0xFFFFFFFFFFFFFFFF;"), [Long(i64::MIN), Long(-1)]);
}

#[test]
fn only_a_hex_literal_itself_is_zero_extended() {
    assert_bits(&[
        ("0xFFFFFFFF", Long(0xFFFF_FFFF)),
        ("(0xFFFFFFFF) + 0L", Long(0xFFFF_FFFF)),
        ("max(0L, 0xFFFFFFFF)", Long(0xFFFF_FFFF)),
        ("true ? 0xFFFFFFFF : 0L", Long(0xFFFF_FFFF)),
        ("0xFFFFFFFF + 0", Long(-1)),
        ("int(0xFFFFFFFF)", Long(-1)),
        ("0xFFFFFFFF", Double(-1.0)),
        ("0x1e+1", Int(31)),
    ]);
}

#[test]
fn unsuffixed_literals_take_the_precision_that_they_meet() {
    let third = f64::from(1.0_f32 / 3.0);
    assert_bits(&[
        ("1.0 / 3", Double(1.0 / 3.0)),
        ("-(1 / 3.0)", Double(-1.0 / 3.0)),
        ("1.0f / 3", Double(third)),
        ("float(1.0 / 3)", Double(third)),
        ("1L / 3.0 * 1.0f", Double(1.0 / 3.0)),
        ("1 < 2 ? 0.1 : 2", Double(0.1)),
        ("min(0.1, 1) + abs(0.2)", Double(0.1 + 0.2)),
        ("sqrt(2)", Double(std::f64::consts::SQRT_2)),
        ("sqrt(2)", Float(std::f32::consts::SQRT_2)),
        ("16777217 + 0.0", Double(16_777_217.0)),
        ("long(16777217.0)", Long(16_777_217)),
        ("int(16777217.0)", Int(16_777_217)),
        ("int(16777217.0f)", Int(16_777_216)),
        ("16777217 = 16777216.0", Bool(false)),
        ("float(16777217) = 16777217.0", Bool(true)),
        ("16777217L = 16777216.0", Bool(false)),
        ("toBits(1.0)", Long(0x3F80_0000)),
    ]);
}

#[test]
fn a_float_literal_is_rounded_once() {
    // Just above the tie between 1 and the next float, by less than a double resolves.
    assert_bits(&[("1.00000005960464477539062500000001", Float(1.0 + f32::EPSILON))]);
}

#[test]
fn integers_wrap_and_conversions_saturate() {
    assert_bits(&[
        ("-2147483648 / -1", Int(i32::MIN)),
        ("-9223372036854775808 % -1", Long(0)),
        ("abs(-2147483648)", Int(i32::MIN)),
        ("-7 / 2 * 10 + -7 % 2", Int(-31)),
        ("~'a'", Int(-98)),
        ("char(-1)", Char(255)),
        ("char(300.5)", Char(255)),
        ("int(-1e30)", Int(i32::MIN)),
        ("long(0.0 / 0.0)", Long(0)),
        ("int(true)", Int(1)),
        ("9007199791611905", Float(9_007_200_328_482_816.0)),
    ]);
}

#[test]
fn exact_functions_follow_the_language() {
    assert_bits(&[
        ("shl(1, 33) + shr(-8, -31) + ushr(-1, 31L)", Int(-1)),
        ("rotl(0x8000000000000001, 65)", Long(3)),
        ("popcount(-1L) + clz(0) + clz('a')", Int(64 + 32 + 25)),
        ("round(-2.5) + floor(-0.5) + ceil(0.5) + trunc(-1.5)", Float(-4.0)),
        ("min(0.0, -0.0)", Float(-0.0)),
        ("max(-0.0, 0.0)", Double(0.0)),
        ("min(1, -(0.0 / 0.0))", Float(f32::from_bits(0x7FC0_0000))),
        ("max(0.0 / 0.0, 1)", Double(f64::from_bits(0x7FF8 << 48))),
        ("toBits(fromBits(-1))", Int(0x7FC0_0000)),
        ("fma(1.000244140625, 1.000244140625, -1.00048828125)", Float(1.0 / 16_777_216.0)),
        ("toBits(fma(fromBits(0x97000800), fromBits(0x1CFFF001), fromBits(0x10002)))", Int(0x1_0001)),
        ("toBits(fma(fromBits(0x17000800), fromBits(0x1CFFF001), fromBits(0x80010002)))", Int(i32::MIN | 0x1_0001)),
        ("0.0 / 0.0 # 0.0 / 0.0 && !(0.0 / 0.0 <= 1)", Bool(true)),
    ]);
}

#[test]
fn what_is_skipped_does_not_trap() {
    assert_bits(&[
        ("false && 1 / 0 = 0", Bool(false)),
        ("true || 1 / 0 = 0", Bool(true)),
        ("true ? 1 : 1 / 0", Int(1)),
    ]);
}

#[test]
fn maths_functions_run_the_standard_library() {
    let Double(sine) = scalar("double", "sin(1e22)") else { panic!() };
    assert!((sine + 0.852_200_849_767_188_8).abs() < 3e-16, "{sine}");
    let Float(root) = scalar("float", "nroot(-27, 3) * logII(8)") else { panic!() };
    assert!((root + 9.0).abs() < 1e-5, "{root}");
}

#[test]
fn structs_and_arrays_are_built_and_taken_apart() {
    let source = "
        struct In { char c; double d; }
        struct Out { bool b; In i; }
        const Out[] T := {Out(true, In('a', 0.1)), Out(false, In('b', 2))}, In I := T[1].i;
        const double D := T[length(T) - 2L].i.d;
        const char[] S := I.d > 1 ? \"é\" : \"no\";
        <<I, D, S, {1, 2.5}, {'a'};";
    assert_eq!(
        output(source),
        [Char(b'b'), Double(2.0), Double(0.1), Char(0xC3), Char(0xA9), Double(1.0), Double(2.5), Char(b'a')]
    );
}
