//! Inputs from the command line, tables and JSON. tests/data checks arrays and pictures.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::{Folder, finish};

const ECHO: &str = ">>float[] xs;\n<<xs;\n";
const MIXED: &str = ">>long count := 0;\n>>char[] text := \"\";\n>>char letter := 'a';\n>>int[] ids := {0};\n<<count, text, letter, ids;\n";

#[test]
fn an_array_comes_from_a_list_a_table_json_or_a_pipe() {
    let folder = Folder::with_program(ECHO);
    let table = "\u{feff}Größen\r\nlow;high\r\n1,5;-2\r\n;\r\n";
    folder.write("utf8.csv", table);
    folder.write("utf16.csv", table.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    folder.write("latin.csv", b"[\xB5V]\n1.5\n-2\n");
    folder.write("list.json", "\u{feff} [[1.5],\n [-2]]");
    for value in ["1.5,-2", "'[1.5, -2]'", "@utf8.csv", "@utf16.csv", "@latin.csv", "@list.json"] {
        assert_eq!(folder.cmmc(&format!("run p.cmm xs={value}")).ok(), "1.5\n-2.0\n", "{value}");
    }
    assert_eq!(folder.shell("echo 1.5 -2 | cmmc run p.cmm xs=@-").ok(), "1.5\n-2.0\n");
    assert_eq!(folder.cmmc("run p.cmm xs=").ok(), "");
}

#[test]
fn a_title_that_spells_a_picture_s_mark_is_only_a_title() {
    let folder = Folder::with_program(ECHO);
    for title in ["GIF89a", "RIFF vs WEBP", "the ftypavif box", "the ftypheic box", "BMI"] {
        folder.write("a.csv", format!("{title}\n1.5\n-2\n"));
        assert_eq!(folder.cmmc("run p.cmm xs=@a.csv").ok(), "1.5\n-2.0\n", "{title}");
    }
    folder.write("a.avif", b"\0\0\0\x1Cftypavif\0\0\0\0");
    folder.cmmc("run p.cmm xs=@a.avif").fails(2, "save it as PNG");
}

#[test]
fn a_column_is_picked_by_name_from_a_file_or_a_pipe() {
    let folder = Folder::with_program(ECHO);
    let table = "Day;Price: net\n2.1.2024;1,5\n3.1.2024;-2\n";
    folder.write("a.csv", table);
    folder.write("12:30.csv", table);
    folder.write("a.csv:whole", "1.5 -2");
    for source in ["a.csv:PRICE: net", "12:30.csv:price: net", "a.csv:whole", "-:price: net"] {
        assert_eq!(folder.shell(&format!("cmmc run p.cmm 'xs=@{source}' < a.csv")).ok(), "1.5\n-2.0\n", "{source}");
    }
}

#[test]
fn a_reading_that_may_not_be_meant_is_told() {
    let folder = Folder::with_program(ECHO);
    for (table, column, out, warning) in [
        ("time,price\ns,EUR\n1,2\n", "", "1.0\n2.0\n", "t.csv:2: `s` is skipped"),
        ("day,price\n1,1\n,\n3,2\n", ":price", "1.0\n2.0\n", "t.csv:3: this row of empty cells is skipped"),
        ("", "", "", "t.csv holds no numbers"),
    ] {
        folder.write("t.csv", table);
        let ended = folder.cmmc(&format!("run p.cmm xs=@t.csv{column}"));
        assert!(ended.err.starts_with(&format!("warning: {warning}")), "{ended:?}");
        assert_eq!(ended.ok(), out);
    }
}

#[test]
fn missing_values_are_nan_only_on_request() {
    let folder = Folder::with_program(">>double[] xs;\n>>int[] days := {0};\n<<xs, days;\n");
    folder.write("t.csv", "day,close\n2020-01-02,\n2020-01-03,1.5\n2020-01-06,NA\n");
    folder.write("row.csv", "n/a,1.5,null\n");
    folder.write("list.json", "[null, 1.5, \"\"]");
    folder.write("in.json", r#"{"xs": [null, 1.5, "NA"]}"#);
    for input in ["xs=@t.csv:close", "xs=@row.csv", "xs=@list.json", "--inputs in.json", "xs=[[null,1.5,null]]"] {
        let words = format!("run p.cmm {input} days=@t.csv:day --columns 6");
        folder.cmmc(&words).fails(2, "as NaN with --missing nan");
        assert_eq!(folder.cmmc(&format!("{words} --missing NaN")).ok(), "NaN 1.5 NaN 18263 18264 18267\n", "{input}");
    }
    folder.cmmc("run p.cmm xs=1 days=@t.csv:close --missing nan").fails(2, "t.csv:2: the cell in column 2 is empty");
    folder.cmmc("run p.cmm xs=1 --missing zero").fails(2, "error, nan");
}

#[test]
fn a_range_takes_its_bounds_from_the_inputs() {
    let source = ">>int[] a;\n>>int[] b := {7, 8};\n>>int n := 4, b_rows := 9;\n>>double x := 0.5;\n>>int round := 0;\n\
                  <<rangeLowerBound;\n";
    let folder = Folder::with_program(source);
    folder.write("t.csv", "p,q,r\n1,2,3\n4,5,6\n");
    folder.write("in.json", r#"{"a": [[1, 2, 3], [4, 5, 6]]}"#);
    for input in ["a=@t.csv", "'a=[ [1, 2, 3], [4, 5, 6]]'", "--inputs in.json"] {
        let run = |range| folder.cmmc(&format!("run p.cmm {input} --range '{range}'")).ok();
        assert_eq!(run("a_rows..=a_columns"), "2\n3\n", "{input}");
        assert_eq!(run("length(a, 1)+1..length(a)"), "4\n5\n", "{input}");
    }
    for (words, last) in [
        ("--range 0..n", 3),
        ("--range 0..=n-1 n=11", 10),
        ("--range 0..x x=3", 2),
        ("--range 0..a_length", 2),
        ("--range 0..b_length", 1),
        ("--range 0..b_rows", 8),
        ("--range 0..b_length --rounds 2 --feed a", 1),
    ] {
        assert_eq!(
            folder.cmmc(&format!("run p.cmm a=1,2,3 {words} --reduce max")).ok(),
            format!("{last}\n"),
            "{words}"
        );
    }
    for (words, cause) in [
        ("a=1 --range 0..m", "--range cannot use `m`: the program has no input `m`"),
        ("a=1 --range 0..a", "its number of elements is `a_length`"),
        ("a=1 --range 0..x", "its value, 0.5, is no integer"),
        ("a=1 --range 0..n_rows", "`n` is no array"),
        ("a=1 --range 0..a_height", "`a` is no picture"),
        ("a=@t.csv:p --range 0..a_columns", "`a` has no axis 1: it holds a list of length 2"),
        ("a=[[1,2],[3]] --range 0..a_rows", "rows of different lengths: item [1]"),
        ("a=1 --range 0..n --each n=1,2", "--each varies it"),
        ("a=1 --range 0..a_length --rounds 2 --feed a", "--feed replaces `a`"),
        ("a=1 --range 0..round --rounds 2 --feed a", "--rounds changes it"),
        ("a=1 --range 0..n*2", "`n*2` is not a number, or an input's value or size"),
        ("--range 0..a_length", "the input `a` (int[]) is missing"),
    ] {
        folder.cmmc(&format!("run p.cmm {words}")).fails(2, cause);
    }
}

#[test]
fn sizes_and_logarithmic_steps_are_stored_as_their_numbers() {
    let folder = Folder::with_program(">>int n;\n>>double x;\n<<x * rangeLowerBound;\n");
    let run = |split: &str| folder.cmmc(&format!("run p.cmm n=3 --checkpoint c {split}"));
    run("--range 1..n --each x=1e-2..=1:log3 --pause-after 1").fails(75, "");
    assert!(folder.cmmc("inspect c").ok().contains("range: 1..3\n"));
    assert_eq!(run("--range 1..3 --each x=0.01,0.1,1").ok(), "0.01\n0.02\n0.1\n0.2\n1.0\n2.0\n");
    folder.cmmc("run p.cmm x=1 --runs 1 --each n=1..=10:log3").fails(2, "which is not a whole number");
}

#[test]
fn a_long_row_is_read_whole() {
    let folder = Folder::with_program(ECHO);
    folder.write("row.csv", (0..100_000).map(|n| format!("{n},5")).collect::<Vec<_>>().join(";"));
    assert_eq!(folder.cmmc("run p.cmm xs=@row.csv --reduce sum").ok(), "5000000000.0\n");
}

#[test]
fn a_text_is_itself_or_the_bytes_of_a_file() {
    let folder = Folder::with_program(">>char[] text;\nfor (int i; i < length(text); i++) { <<int(text[i]); }\n");
    folder.write("bytes", b"\xEF\xBB\xBF\0\r\n");
    assert_eq!(folder.cmmc("run p.cmm text=@bytes --columns 6").ok(), "239 187 191 0 13 10\n");
    assert_eq!(folder.cmmc("run p.cmm text=@@1,= --columns 4").ok(), "64 49 44 61\n");
    assert_eq!(finish(folder.command("run p.cmm").arg(OsStr::from_bytes(b"text=\xFF"))).ok(), "255\n");
}

#[test]
fn the_command_line_overrides_a_json_object() {
    let folder = Folder::with_program(MIXED);
    folder.write("in.json", r#"{"count": 9007199254740993, "text": "é\"", "letter": "z", "ids": [1, 2.0]}"#);
    folder.write("counts.txt", "count\n4\n5\n");
    let run = |words: &str| folder.cmmc(&format!("run p.cmm --inputs in.json --columns 5 {words}")).ok();
    assert_eq!(run(""), "9007199254740993 é\" z 1 2\n");
    assert_eq!(run("letter=7 --each count=@counts.txt"), "4 é\" 7 1 2\n5 é\" 7 1 2\n");
}

#[test]
fn bad_inputs_are_refused_with_their_place_and_cause() {
    let folder = Folder::with_program(MIXED);
    for (name, bytes) in [
        ("gap.csv", &b"a,b\n1,2\n3,\n"[..]),
        ("fraction.csv", b"1\n\n2.5\n"),
        ("thousands.csv", b"1.000;2\n"),
        ("two.csv", b"1,2\n"),
        ("book.xlsx", b"PK\x03\x04"),
        ("dates.csv", b"Day,Id\n2024-01-02,7\n"),
        ("list.json", b"[1]"),
        ("array.npy", b"\x93NUMPY\x01\0"),
        ("typo.json", br#"{"cuont": 1}"#),
        ("twice.json", br#"{"count": 1, "count": 2}"#),
        ("type.json", b"{\"ids\": [1,\nnull]}"),
        ("syntax.json", b"{\n\"count\": 1,\n}"),
    ] {
        folder.write(name, bytes);
    }
    insta::assert_snapshot!(folder.transcript(&[
        "run p.cmm cuont=1",
        "run p.cmm count=1 count=2",
        "run p.cmm count=1 --each count=2,3",
        "run p.cmm count=",
        "run p.cmm count=1e19",
        "run p.cmm count=@two.csv",
        "run p.cmm letter=ab",
        "run p.cmm ids=1,,2",
        "run p.cmm --each ids=1,2",
        "run p.cmm ids=@absent.csv",
        "run p.cmm ids=@.",
        "run p.cmm ids=@gap.csv",
        "run p.cmm ids=@gap.csv:b",
        "run p.cmm ids=@dates.csv",
        "run p.cmm ids=@dates.csv:ids",
        "run p.cmm ids=dates.csv:id",
        "run p.cmm text=@dates.csv:day",
        "run p.cmm ids=@list.json:a",
        "run p.cmm ids=@book.xlsx:a",
        "run p.cmm ids=@fraction.csv",
        "run p.cmm ids=@thousands.csv",
        "run p.cmm ids=@array.npy",
        "run p.cmm ids=@/dev/zero",
        "run p.cmm ids=@- text=@-",
        "run p.cmm --inputs /dev/zero",
        "run p.cmm --inputs typo.json",
        "run p.cmm --inputs twice.json",
        "run p.cmm --inputs type.json",
        "run p.cmm --inputs syntax.json",
    ]));
}

#[test]
fn an_endless_pipe_without_numbers_is_refused() {
    Folder::with_program(ECHO)
        .shell("yes 'a line of text and no more' | cmmc run p.cmm xs=@-")
        .fails(2, "no number for 16 MiB");
}
