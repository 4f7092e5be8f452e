//! A trap shows the values of the variables in its line.

use crate::support::{Folder, on_every_engine};

#[test]
fn each_kind_of_trap_shows_them() {
    let source = "
>>int kind;
struct P { int x; float y; }
procedure int share(int total, P p) { return total / p.x; }
int[2, 3] grid;
int[4] xs;
int i := rangeLowerBound;
debug(\"not this\", i);
if (kind = 0) { <<xs[i + kind]; }
if (kind = 1) { grid[1, i] := 7; }
if (kind = 2) { <<share(i, P(3 - i, 0.5)); }
if (kind = 3) { assert(i < 2, \"too far\"); }
if (kind = 4) { resize(xs, 1 - i); }
if (kind = 5) { <<random(2 - i); }
";
    let commands = [0, 1, 2, 3, 4, 5].map(|kind| format!("run p.cmm kind={kind} --range 0..9 --reduce count"));
    insta::assert_snapshot!(Folder::with_program(source).transcript(&commands.each_ref().map(String::as_str)));
}

fn they_are_those_of_the_microtask_and_its_round(engine: &str) {
    let folder = Folder::with_program(
        ">>int[] a;\nint draw := random(1000), left := a[rangeLowerBound] - 1;\n<<left + 0 * (draw / left);",
    );
    let run = |engine| folder.cmmc(&format!("run p.cmm a=9,3,3 --range 0..3 --rounds 5 --feed a --engine {engine}"));
    run(engine).fails(3, "with left = 0, draw = ");
    assert_eq!(run(engine).essence(), run("interp").essence());
}
on_every_engine!(they_are_those_of_the_microtask_and_its_round);

#[test]
fn a_module_shows_them_only_beside_its_own_source() {
    let folder = Folder::with_program(">>int n; <<6 / n;");
    folder.cmmc("build p.cmm -o p.cmb").ok();
    assert_eq!(folder.cmmc("run p.cmb n=0").err, "error: integer division by zero\n  with n = 0\n  at p.cmm:1\n");
    folder.write("p.cmm", ">>int m; <<6 / m;");
    assert_eq!(folder.cmmc("run p.cmb n=0").err, "error: integer division by zero\n  at p.cmm:1\n");
}

#[test]
fn a_trap_in_a_standard_module_shows_those_of_the_last_call() {
    let source = "import roots;\nfor (int end := 4; end > 0; end--) {\n    <<findRoot(sin, 1.0, end, 1e-9);\n}";
    Folder::with_program(source).cmmc("run p.cmm").fails(3, "\n  with end = 3\n");
}
