//! No input, feed or format rounds an integer. tests/data checks NumPy arrays.

use crate::support::Folder;

#[test]
fn an_integer_that_a_floating_input_would_round_is_refused_from_every_source() {
    let folder = Folder::with_program(">>float x := 0;\n>>double[] ids := {0};\n<<double(x), ids;\n");
    folder.write("ids.csv", "id\n7\n9007199254740993\n");
    folder.write("ids.json", "[9007199254740993]");
    folder.write("x.json", r#"{"x": 20191101}"#);
    for (words, cause) in [
        ("x=20191101", "`20191101` is an integer that a float would round"),
        ("--each x=1,20191101", "`20191101` is an integer that a float would round"),
        ("--each x=20191100..20191103", "20191101, in the range 20191100..20191103, is an integer"),
        ("--each x=-20191104..0:3", "-20191101, in the range"),
        ("--inputs x.json", "x.json:1: `20191101` is an integer"),
        ("ids=1,9007199254740993", "is an integer that a double would round"),
        ("ids=@ids.csv", "ids.csv:3: `9007199254740993` is an integer"),
        ("ids=@ids.csv:id", "ids.csv:3: `9007199254740993` is an integer"),
        ("ids=@ids.json", "ids.json:1: `9007199254740993` is an integer"),
    ] {
        folder.cmmc(&format!("run p.cmm {words}")).fails(2, cause);
    }
    for words in ["x=20191100", "x=20191101.0", "--each x=20191100..20191102:2", "--each x=20191101.0..20191102"] {
        assert_eq!(folder.cmmc(&format!("run p.cmm {words}")).ok(), "20191100.0\n0.0\n", "{words}");
    }
}

#[test]
fn an_integer_is_fed_to_the_next_round_unchanged_or_not_at_all() {
    let folder = Folder::with_program(">>float[] xs := {0};\n>>float round;\n>>int d;\n<<d, long(xs[0]);\n");
    assert_eq!(folder.cmmc("run p.cmm d=20191102 --rounds 2 --feed xs").ok(), "20191102\n20191102\n");
    folder.cmmc("run p.cmm d=20191101 --rounds 2 --feed xs").fails(2, "20191101, which the type float cannot hold");
    folder.cmmc("run p.cmm d=1 --rounds 16777219 --feed xs").fails(2, "which its type, float, cannot hold");
}

#[test]
fn text_formats_keep_every_digit_beside_floating_values() {
    let folder = Folder::with_program("<<9007199254740993, 0.5f;");
    let run = |format: &str| folder.cmmc(&format!("run p.cmm --columns 2 --format {format}")).ok();
    assert_eq!(run("text"), "9007199254740993 0.5\n");
    assert_eq!(run("csv"), "9007199254740993,0.5\n");
    assert_eq!(run("json"), "[\n[9007199254740993, 0.5]\n]\n");
}

#[test]
fn an_extreme_among_floating_values_keeps_its_digits() {
    let folder = Folder::with_program(">>long n; if (rangeLowerBound = 0) { <<0.5; } else { <<n; }");
    for (n, max) in
        [("3", "3.0"), ("9007199254740993", "9007199254740993"), ("0x7FFFFFFFFFFFFFFF", "9223372036854775807")]
    {
        assert_eq!(folder.cmmc(&format!("run p.cmm n={n} --range 0..2 --reduce max")).ok().trim_end(), max);
    }
}
