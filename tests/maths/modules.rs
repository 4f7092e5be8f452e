//! The modules `sort` and `text` against Rust's own library, on many inputs. tests/cases/modules has known values.

use std::fs;
use std::path::Path;

use crate::arguments::Draws;
use crate::calls::{Type, cmmc, numbers};

fn run(source: &str, input: &str) -> String {
    cmmc("run", source, input, &["input=@input.txt"])
}

fn as_bits(values: &[f64]) -> String {
    values.iter().map(|&value| format!("{}\n", Type::Double.bits(value))).collect()
}

fn assert_same_lines(output: &str, expected: &[String]) {
    assert_eq!(output.lines().count(), expected.len());
    for (line, expected) in output.lines().zip(expected) {
        assert_eq!(line, expected);
    }
}

/// Doubles of every size, everyday ones, and ones that end in a tie.
fn doubles() -> Vec<f64> {
    let mut draws = Draws(2);
    let mut values = vec![0.0, -0.0, 5e-324, f64::MIN_POSITIVE, f64::MAX, 1e-4, 1e-5, 1e15, 1e16, 1e23, 9.9999999];
    for _ in 0..150 {
        let near = draws.between(-1e4, 1e4);
        values.extend([draws.any(Type::Double), near, near.round() / 100.0, near.round() / 16.0]);
    }
    values.retain(|value| value.is_finite());
    values
}

#[test]
fn sort_orders_arrays_of_every_length() {
    let source = "import sort; >>long[] input;
        for (int n := 0; n <= length(input); n++) {
            double[n] values;
            for (int i := 0; i < n; i++) { values[i] := fromBits(input[i]); }
            sort(values);
            for (int i := 0; i < n; i++) { <<toBits(values[i]); }
        }";
    let values = &doubles()[..140];
    let mut expected = Vec::new();
    for length in 0..=values.len() {
        let mut sorted = values[..length].to_vec();
        sorted.sort_by(f64::total_cmp);
        expected.extend(sorted.into_iter().map(|value| Type::Double.bits(value)));
    }
    assert_eq!(numbers(&run(source, &as_bits(values))), expected);
}

#[test]
fn numbers_become_the_text_that_rust_writes() {
    let source = "import text; >>long[] input;
        for (int i := 0; i < length(input); i++) {
            char[] line;
            appendDouble(line, fromBits(input[i]));
            append(line, \" \");
            appendFixed(line, fromBits(input[i]), i % 23);
            append(line, \" \");
            appendLong(line, input[i]);
            <<line;
        }";
    let values = doubles();
    let line = |(i, &value): (usize, &f64)| format!("{value:?} {value:.*} {}", i % 23, Type::Double.bits(value));
    assert_same_lines(&run(source, &as_bits(&values)), &values.iter().enumerate().map(line).collect::<Vec<_>>());
}

#[test]
fn text_becomes_the_double_that_rust_reads() {
    let source = "import text; >>char[] input;
        for (int start := 0; start < length(input); start := findFrom(input, \"\\n\", start) + 1) {
            char[] line;
            appendSlice(line, input, start, findFrom(input, \"\\n\", start));
            <<parseDouble(line, -7);
        }";
    let edges = "9007199254740993 9007199254740993.000000000000000000001 9007199254740995 2.4703282292062327e-324 \
        2.4703282292062328e-324 2.2250738585072011e-308 1.7976931348623158e308 1.7976931348623159e308 9e308 1e309 \
        1e-999999999999999999999 1e999999999999999999999 0e999 000.000 -0 +1. .5 1E+2 -Infinity iNf nan \
        . - + e5 1e 1e+ 1.2.3 1,5 0x10 --1 1e2.5 infinit";
    let mut texts: Vec<String> = edges.split(' ').map(String::from).collect();
    for (i, value) in doubles().into_iter().enumerate() {
        texts.extend([format!("{value:.*e}", i % 30), format!("{value}")]);
    }
    let expected: Vec<String> = texts.iter().map(|text| format!("{:?}", text.parse().unwrap_or(-7f64))).collect();
    assert_same_lines(&run(source, &(texts.join("\n") + "\n")), &expected);
}

#[test]
fn find_gives_the_first_match_of_every_short_pattern() {
    let source = "import text; >>char[] input;
        for (int code := 1; code < 1024; code++) {
            char[31 - clz(code)] pattern;
            for (int i := 0; i < length(pattern); i++) { pattern[i] := char('a' + (shr(code, i) & 1)); }
            <<find(input, pattern);
        }";
    let mut draws = Draws(3);
    let text: String = (0..300).map(|_| if draws.between(0.0, 1.0) < 0.6 { 'a' } else { 'b' }).collect();
    let position = |code: u32| {
        let pattern: String = (0..code.ilog2()).map(|i| if code >> i & 1 == 0 { 'a' } else { 'b' }).collect();
        text.find(&pattern).map_or(-1, |at| at as i64)
    };
    assert_eq!(numbers(&run(source, &text)), (1..1024).map(position).collect::<Vec<_>>());
}

#[test]
fn the_reference_names_every_procedure_and_the_cases_call_it() {
    let read = |path: &Path| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    let sources = |folder: &str| {
        let paths = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
        let paths = paths.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
        paths.map(|path| read(&path)).collect::<String>()
    };
    let (reference, cases) = (read("docs/modules.md".as_ref()), sources("tests/cases/modules"));
    let modules = sources("stdlib/modules");
    let heads = modules.lines().filter_map(|line| line.strip_prefix("procedure ")?.split([' ', '(']).nth(1));
    let names: Vec<_> = heads.collect();
    assert!(names.contains(&"hypot"));
    let is_listed = |name: &str| ["(", "`"].iter().any(|after| reference.contains(&format!("`{name}{after}")));
    let missed: Vec<_> = names.iter().filter(|name| !is_listed(name) || !cases.contains(&format!("{name}("))).collect();
    assert!(missed.is_empty(), "{missed:?}");
}
