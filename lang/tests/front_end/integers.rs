//! The warnings about integer arithmetic that was probably meant otherwise.

use crate::{check, program};

const VARIABLES: &str = "int n := 3, m := 4, i, width := 8; char c; long big; double dt := 0.5; float f; double[9] xs;";

#[test]
fn each_warning_shows_a_fix_which_ends_it() {
    for (before, written, after, fix) in [
        ("double c2 := ", "1/2", "*dt;", "1.0/2"),
        ("<<", "4/3", "*dt;", "4.0/3"),
        ("<<dt * (", "n / m", ");", "double(n) / m"),
        ("<<sqrt(", "1/3", ");", "1.0/3"),
        ("<<pow(dt, ", "1/3", ");", "1.0/3"),
        ("f += ", "n / m", ";", "float(n) / m"),
        ("<<dt < ", "1/3", ";", "1.0/3"),
        ("double a := ", "n*n", ";", "double(n)*n"),
        ("double a := 1 + ", "n*n", ";", "double(n)*n"),
        ("long b := ", "n*n", "/2;", "long(n)*n"),
        ("big += ", "n * m", " + 1;", "long(n) * m"),
        ("<<big < ", "1000000 * n", ";", "1000000L * n"),
        ("long mask := ", "shl(1, n)", " - 1;", "shl(1L, n)"),
        ("double y := ", "n ^ 2", ";", "pow(n, 2)"),
        ("<<", "10 ^ n", ";", "pow(10, n)"),
        ("double y := ", "n ^ m", ";", "pow(n, m)"),
    ] {
        let checked = check(format!("{VARIABLES}\n{before}{written}{after}"));
        let shown = checked.diagnostics.to_string();
        assert!(checked.program.is_some() && shown.matches("warning").count() == 1, "{written}: {shown}");
        assert!(shown.contains(&format!("write `{fix}`")), "{written}: {shown}");
        program(&format!("{VARIABLES}\n{before}{fix}{after}"));
    }
}

#[test]
fn arithmetic_that_is_safe_or_says_what_it_means_has_none() {
    for statement in [
        "double a := int(n * n), b := int(1 / 2) * dt, d := double(n / m);",
        "double a := 4 / 2 * dt, b := 60 * 60, d := dt * 1 / 2;",
        "double a := c * c, b := (n & 255) * (m % 100), d := 1.0 / (2 * n + 1);",
        "double x := i % width, y := i / width;",
        "double x := dt - width / 2;",
        "<<xs[n * m / 2] * dt, n * n / 2;",
        "<<n ^ m, n ^ 0x2, big ^ ushr(big, 7), n ^ 1;",
    ] {
        program(&format!("{VARIABLES}\n{statement}"));
    }
}
