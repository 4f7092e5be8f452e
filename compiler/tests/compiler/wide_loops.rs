//! Vectorised loops give the interpreter's bits at every width that the processor has.

use std::sync::Arc;

use cmm_vm::{Executable, Limits, VectorTarget, WideLoops};

use crate::harness::{interpret, run, verified};

const TYPES: [&str; 4] = ["int", "long", "float", "double"];
const UP: &str = "for (int i := 0; i < 107; i++)";
const DOWN: &str = "for (int i := 106; i >= 0; i--)";

/// Arrays `a`, `b` and `c` of a type, with edge values and others of all sizes, and `bytes`.
fn arrays(ty: &str) -> String {
    let edges = match ty {
        "int" | "long" => "0, -1, 1, 2147483647, -2147483647 - 1",
        _ => "0.0, -0.0, 0.0 / 0.0, 1.0 / 0.0, -2.5",
    };
    format!(
        "{ty}[] edges := {{{edges}}}; {ty}[200] a; {ty}[200] b; {ty}[200] c; char[200] bytes; >>int k := 3;
         long x := k;
         for (int i := 0; i < 200; i++) {{
             x := x * 6364136223846793005 + 1442695040888963407;
             a[i] := i % 7 = 3 ? edges[i % 5] : {ty}(shr(x, i % 61)) / 4;
             b[i] := i % 3 = 0 ? edges[i / 3 % 5] : {ty}(shr(x * x, i % 59));
             bytes[i] := char(ushr(x, 40) & 255);
         }}"
    )
}

/// Runs each statement after the arrays have been filled, and shows `c` after it.
#[track_caller]
fn assert_agree(ty: &str, statements: &[String]) {
    let shown = statements.iter().map(|statement| format!("{{ {statement} }} <<c;\n"));
    let source = arrays(ty) + &shown.collect::<String>();
    let module = verified(&source, true);
    let expected = interpret(&module, Limits::default());
    assert_eq!(expected.trap, None, "{source}");
    for bits in VectorTarget::available().into_iter().map(VectorTarget::bits) {
        let jit = Executable::jit_with(Arc::clone(&module), WideLoops::new(bits, true)).unwrap();
        assert!(run(&module, jit, Limits::default()) == expected, "in {bits} bits: {source}");
    }
}

#[test]
fn each_operation_goes_element_by_element() {
    for ty in TYPES {
        let common =
            ["a[i] + b[i]", "a[i] * b[i] - i", "min(a[i], b[i]) + max(b[i], 2)", "abs(-a[i]) + b[k] + bytes[i]"];
        let chosen =
            ["a[i] < b[i] ? a[i] : k * i", "int(a[i] = b[i] || float(a[i]) > 2.0f)", "int(a[i]) / 7 + int(b[i]) % 8"];
        let own = match ty {
            "int" | "long" => {
                ["shl(a[i], k) ^ shr(b[i], 5)", "rotl(a[i], k) & ushr(b[i], k)", "long(a[i]) * (long(i) * k)"]
            }
            _ => ["sqrt(a[i]) / b[i]", "round(a[i]) + floor(b[i])", "double(float(a[i])) * 0.5 + i"],
        };
        let expressions = [&common[..], &chosen, &own].concat();
        let loops =
            expressions.iter().flat_map(|value| [UP, DOWN].map(|head| format!("{head} {{ c[i] := {ty}({value}); }}")));
        assert_agree(ty, &loops.collect::<Vec<_>>());
    }
}

#[test]
fn reductions_gather_all_lanes() {
    for ty in TYPES {
        let steps: &[_] = match ty {
            "int" | "long" => {
                &["s + a[i]", "s - i * b[i]", "s * (a[i] | 1)", "s ^ a[i]", "s & (b[i] | -256)", "min(s, a[i] / 2)"]
            }
            _ => &["min(s, a[i])", "max(s, i - 50)", "min(s, abs(i - 70))"],
        };
        let reduce = |step, head| format!("{ty} s := -k; {head} {{ s := {step}; }} <<s;");
        assert_agree(ty, &steps.iter().flat_map(|step| [reduce(step, UP), reduce(step, DOWN)]).collect::<Vec<_>>());
    }
}

#[test]
fn a_iteration_sees_what_an_earlier_one_has_stored_at_any_distance() {
    for ty in ["int", "double"] {
        let mut statements = Vec::new();
        for head in [UP, DOWN] {
            for by in [4, 7, 8, 15, 16, 31, 32] {
                statements.push(format!("{head} {{ c[i + 40] := c[i + 40 + {by}] + c[i + 40 - {by}] / 2 + i; }}"));
            }
            statements.push(format!(
                "for (int by := 0; by < 80; by++) {{ {head} {{ c[i + 40] := c[i + by] / 2 + i; }} <<c[100], c[140]; }}"
            ));
            statements.push(format!("{head} {{ c[i] := c[20 * k] + i; }}"));
        }
        assert_agree(ty, &statements);
    }
}
