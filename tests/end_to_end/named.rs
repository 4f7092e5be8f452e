//! Named outputs, tallies and statistics: their forms, and that nothing about a run changes them. `tests/library` compares
//! the numbers and the arrays with NumPy's.

use crate::support::{Folder, finish, on_every_engine};

const FORMS: &str = r#"
>>int k := 1;
tally long[2, 3] seen;
int i := rangeLowerBound;
seen[i % 2, i % 3] += k;
<<x: i * k, pair: {0.5 * i, 1.0}, word: i = 0 ? "=none" : "a b";
if (i % 2 = 1) { <<odd: true; }
"#;

#[test]
fn each_format_holds_the_results_by_name() {
    let commands = [
        "run p.cmm --range 0..3",
        "run p.cmm --range 0..3 --format json",
        "run p.cmm --range 0..3 --each k=1,10 --format json",
        "run p.cmm --range 0..4 --each k=1,10 --reduce x=mean+var,pair=max,odd=count",
        "run p.cmm --range 0..4 --reduce x=hist:1..3:2+quantile:0.5 --select x",
        "run p.cmm --range 0..4 --reduce x=hist:1..3:2+quantile:0.5 --select x_hist --format json",
        "run p.cmm --range 0..2 --each k=1,10 --select x --format csv",
        "run p.cmm --range 0..2 --select word --format csv",
        "run p.cmm --range 0..0 --format json",
        "run p.cmm --help",
    ];
    insta::assert_snapshot!(Folder::with_program(FORMS).transcript(&commands));
}

#[test]
fn what_cannot_be_written_or_reduced_is_refused_before_the_run() {
    let folder = Folder::with_program(FORMS);
    let endings = [
        "-o out.csv",
        "-o out.npy",
        "-o out.png --select word",
        "--select y",
        "--columns 2",
        "--reduce y=mean",
        "--reduce mean,max",
        "--reduce seen=mean",
        "--reduce word=max",
        "--reduce mean+mean",
        "--reduce argmax",
        "--reduce quantile:99",
        "--reduce hist:3..1:5",
        "--reduce x=mean --overall --each k=1,2",
        "--reduce mean --select x -o out.svg",
    ];
    let commands = endings.map(|ending| format!("run p.cmm --range 0..2e9 {ending}"));
    insta::assert_snapshot!(folder.transcript(&commands.each_ref().map(String::as_str)));
    assert_eq!(folder.names(), ["p.cmm"]);
}

#[test]
fn results_that_turn_out_not_to_fit_are_kept_as_json() {
    let folder = Folder::with_program("int[rangeLowerBound] a; <<n: 1; if (rangeLowerBound = 2) { <<m: 2; } <<a: a;");
    folder.cmmc("run p.cmm --range 1..3 -o out.csv").fails(2, "is in out.csv.partial, as JSON");
    let json: serde_json::Value = serde_json::from_slice(&folder.bytes("out.csv.partial")).unwrap();
    assert_eq!(json, serde_json::json!({"n": [1, 1], "m": [2], "a": [0, 0, 0], "a.shape": [[1], [2]]}));
    folder.cmmc("run p.cmm --range 1..3 --select a -o out.npy").fails(2, "differ in shape");
    folder.cmmc("run p.cmm --range 1..3 --reduce a=sum").fails(2, "`a` has not had one shape");
    folder.cmmc("run p.cmm --range 0..2 --reduce m=mean").fails(2, "`m` has no values");
}

#[test]
fn only_outputs_that_come_together_share_rows() {
    let source = "int i := rangeLowerBound; if (i # 2) { <<day: i; <<twice: 2 * i; } if (i # 1) { <<gain: 10 * i; }";
    let folder = Folder::with_program(source);
    assert_eq!(folder.cmmc("run p.cmm --range 0..3").ok(), "day twice\n0 0\n1 2\n\ngain\n0\n20\n");
    folder.cmmc("run p.cmm --range 0..3 --format csv").fails(2, "are not output together");
}

#[test]
fn a_trap_leaves_the_values_before_it_but_no_tally() {
    let ended = Folder::with_program(">>int k; <<x: k / (2 - rangeLowerBound);")
        .cmmc("run p.cmm --each k=4,6 --range 0..3 --format json");
    assert_eq!((ended.status, ended.out.as_str()), (3, "{\n\"k\": [4, 4],\n\"x\": [2, 4]\n}\n"));
    let ended = Folder::with_program("tally int t; t += 4 / (2 - rangeLowerBound);").cmmc("run p.cmm --range 0..3");
    assert_eq!((ended.status, ended.out.as_str()), (3, ""));
}

#[test]
fn a_fed_array_keeps_its_shape() {
    let folder = Folder::with_program(">>int[,] a; a[1, 0] += a[0, 1] + length(a, 1); <<a: a, last: a[1, 0];");
    let out = folder.cmmc("run p.cmm a=[[1,2,3],[4,5,6]] --rounds 3 --feed a --format json").ok();
    assert_eq!(out, "{\n\"a\": [[[1, 2, 3], [19, 5, 6]]],\n\"last\": [19]\n}\n");
    Folder::with_program(">>int[,] a; <<a, 1;").cmmc("run p.cmm a=[[1,2]] --rounds 2 --feed a").fails(2, "`a`");
    let turned = Folder::with_program(">>int[,] a; int[length(a, 1), length(a, 0)] b; <<a: b;");
    turned.cmmc("run p.cmm a=[[1,2,3],[4,5,6]] --rounds 2 --feed a").fails(2, "its axis 1 has the length 2");
}

/// Its walks differ in length, and its quantiles of an array need a second pass.
pub const WALKS: &str = "
procedure float apply(procedure float f(float), float x) { return f(x); }
>>float drift;
tally float[8, 3] visits;
tally long steps;
float[2, 2] at;
procedure float moved(float x) { return x + drift + random(1.0f); }
while (at[1, 0] < 7.0) {
    visits[int(at[1, 0]), random(3)] += at[1, 0] * 1e10 - 1e-10;
    at[1, 0] := apply(moved, at[1, 0]);
    steps++;
}
<<end: at[1, 0], both: {at[1, 0], random(1.0f)};
if (random(1000) = 0) { <<rare: at; }
";
pub const WALKS_OPTIONS: &str =
    "--each drift=0.25,0.5 --runs 9000 --reduce end=mean+stderr+hist:7..8:4,both=quantile:0.3+var --format json";

fn nothing_about_a_run_changes_a_result(engine: &str) {
    let folder = Folder::with_program(WALKS);
    let expected = folder.cmmc(&format!("run p.cmm {WALKS_OPTIONS} --stats --engine interp --threads 1"));
    assert!(expected.out.contains("\"rare.drift\": [0.25"), "{expected:?}");
    assert_eq!(
        folder.cmmc(&format!("run p.cmm {WALKS_OPTIONS} --stats --engine {engine} --threads 3")).essence(),
        expected.essence()
    );

    let pause = expected.steps() / 3;
    let run = |engine| {
        folder.cmmc(&format!(
            "run p.cmm {WALKS_OPTIONS} --stats --engine {engine} --checkpoint job.ckpt --pause-after {pause}"
        ))
    };
    let mut runs = [engine, "jit"].into_iter().cycle().take(100).map(run).enumerate();
    let (pauses, ended) = runs.find(|(_, ended)| ended.status != 75).unwrap();
    assert!(pauses > 0);
    assert_eq!(ended.essence(), expected.essence());
}
on_every_engine!(nothing_about_a_run_changes_a_result);

#[test]
fn lanes_fold_each_value_once_whatever_interrupts_them() {
    let source = "
        >>int k, trapAt := -1;
        tally float[5] sums;
        tally int count;
        int rounds := random(50) = 0 ? 3000 : random(6);
        for (int i := 0; i < rounds; i++) {
            sums[random(5)] += random(1.0f) - 0.5 * k;
            count--;
        }
        assert(rangeLowerBound # trapAt);
        <<rounds: rounds, flags: {rounds > 2, k = 1}, letter: char(200 + rounds);";
    let folder = Folder::with_program(source);
    let in_lanes = |words: &str| finish(folder.command(words).env("CMM_LANES", "always"));
    for options in ["k=1", "--each k=1,1,2", "k=1 trapAt=2222", "k=1 --max-output 30000"] {
        let words = format!("run p.cmm {options} --range 0..3001 --reduce mean+max+var --stats");
        let expected = folder.cmmc(&format!("{words} --engine interp"));
        let ended = in_lanes(&format!("{words} --engine jit --threads 2"));
        assert_eq!(ended.essence(), expected.essence(), "{options}");
        assert!(ended.err.contains(" at once in "), "{ended:?}");

        let paused = format!("{words} --engine jit --checkpoint job.ckpt --pause-after {}", expected.steps() / 5);
        let ended = (0..100).map(|_| in_lanes(&paused)).find(|ended| ended.status != 75).unwrap();
        assert_eq!(ended.essence(), expected.essence(), "{options}");
        folder.remove("job.ckpt");
    }
}

#[test]
fn a_plot_labels_its_axes_and_keeps_a_name_as_text() {
    let folder = Folder::with_program("<<0.5 * rangeLowerBound, rangeLowerBound % 3;");
    assert_eq!(folder.cmmc("run p.cmm --range 0..9 --columns 'time,<b>&' -o out.svg").ok(), "");
    let svg = folder.text("out.svg");
    assert!(svg.contains("\ntime\n") && svg.contains("&lt;b&gt;&amp;") && !svg.contains("<b>"), "{svg}");
}
