//! The tools for finding mistakes: `--only`, `--debug`, `--check-numbers` and `--profile`.

use crate::support::{Ended, Folder};

/// Traps in one microtask, or from round 2 on if there are rounds, at an index that it draws.
const UNLUCKY: &str = "\
>>int[] xs;
>>char[] title;
>>int round := 2;
int index := round = 2 && rangeLowerBound = 7 ? 1000 + random(1000) + xs[0] : 0;
debug(title, index);
<<xs[index] + 1;
";

/// Follows a trap's advice through a shell, with more options.
fn follow(folder: &Folder, trapped: &Ended, more: &str) -> Ended {
    let command = trapped.err.lines().find_map(|line| line.strip_prefix("to run it alone: "));
    folder.shell(&format!("{} {more}", command.unwrap_or_else(|| panic!("no advice in {trapped:#?}"))))
}

#[test]
fn a_trap_gives_the_command_that_repeats_it_alone_and_touches_no_file() {
    for options in [
        "",
        "--reduce sum --each round=1,2 --seed=4",
        "-o out.csv --format=json --checkpoint c --pause-after 1e9",
        "-oout --rounds 5 --feed xs --",
        "--output=out --rounds=3 --feed=xs --checkpoint=c",
    ] {
        let folder = Folder::with_program(UNLUCKY);
        let trapped = folder.cmmc(&format!("run --range 0..20 {options} p.cmm xs=5,6 \"title=it's $(here); *\""));
        trapped.fails(3, "out of bounds");
        let files =
            |folder: &Folder| Vec::from_iter(folder.names().into_iter().map(|name| (folder.bytes(&name), name)));
        let before = files(&folder);
        let alone = follow(&folder, &trapped, "");
        assert_eq!((alone.status, alone.essence().err), (3, trapped.essence().err), "{options}");
        assert_eq!((alone.out, files(&folder)), (String::new(), before));
        if !options.ends_with("--") {
            let shown = follow(&folder, &trapped, "--debug").err;
            assert_eq!(shown.matches("it's $(here); *").count(), 1, "{shown}");
        }
    }
}

#[test]
fn a_trap_of_a_resumed_job_is_repeated_from_its_checkpoint() {
    let folder = Folder::with_program(UNLUCKY);
    let job = "run p.cmm xs=5 title=t --range 0..20 --rounds 5 --feed xs";
    folder.cmmc(&format!("{job} --checkpoint c --pause-after 1")).fails(75, "paused");
    folder.remove("p.cmm");
    let trapped = folder.cmmc("resume c -o out");
    trapped.fails(3, "to run it alone: cmmc resume c --only 7\n");
    let alone = follow(&folder, &trapped, "--debug");
    alone.fails(3, "p.cmm:5: round 2, microtask 7: t 1");
    assert_eq!(alone.essence(), trapped.essence());
    assert_eq!(folder.cmmc("resume c --only 3").ok(), "8\n");
}

#[test]
fn debug_shows_values_with_their_line_and_microtask_only_when_asked() {
    let folder = Folder::with_program("int[] a := {rangeLowerBound, 2};\ndebug(\"a is\", a, 0.5);\n<<a[0];\n");
    assert_eq!(folder.cmmc("run p.cmm --range 5..7").err, "");
    for (options, out) in [("", "5\n6\n"), ("--reduce sum", "11\n"), ("--checkpoint c", "5\n6\n")] {
        let ended = folder.cmmc(&format!("run p.cmm --range 5..7 --debug {options}"));
        assert_eq!(ended.err, "p.cmm:2: microtask 0: a is {5, 2} 0.5\np.cmm:2: microtask 1: a is {6, 2} 0.5\n");
        assert_eq!(ended.ok(), out);
    }
}

#[test]
fn check_numbers_is_kept_in_a_module_and_cannot_be_added_to_one() {
    let folder = Folder::with_program(">>int n;\n<<n + 1;\n");
    assert_eq!(folder.cmmc("run p.cmm n=2147483647").ok(), "-2147483648\n");
    folder.cmmc("run p.cmm n=2147483647 --check-numbers").fails(3, "p.cmm:2");
    folder.cmmc("build p.cmm -o checked.cmb --check-numbers").ok();
    folder.cmmc("run checked.cmb n=2147483647").fails(3, "overflow");
    assert!(folder.cmmc("inspect checked.cmb").ok().contains("--check-numbers"));
    folder.cmmc("build p.cmm -o plain.cmb").ok();
    folder.cmmc("run plain.cmb n=1 --check-numbers").fails(2, "built without --check-numbers");
    folder.cmmc("run p.cmm n=1 --checkpoint c").ok();
    folder.cmmc("run p.cmm n=1 --checkpoint c --check-numbers").fails(0, "goes on without --check-numbers");
}

#[test]
fn a_profile_leads_with_the_heaviest_line_and_procedure_and_changes_nothing() {
    let folder = Folder::with_program(
        "\
procedure long churn(long x) {
    for (int i; i < 2000; i++) { x := x * x % 1000003 + i; }
    return x;
}
>>bool endless := false;
<<churn(rangeLowerBound);
while (endless) {}
",
    );
    for engine in ["interp", "jit", "auto"] {
        let plain = folder.cmmc("run p.cmm --range 0..30 --stats");
        let profiled = folder.cmmc(&format!("run p.cmm --range 0..30 --stats --profile --engine {engine}"));
        assert_eq!(profiled.essence(), plain.essence());
        let lines: Vec<_> = profiled.err.lines().collect();
        assert_eq!(lines[0], format!("profile of {} steps", plain.steps()));
        let first_under = |heading| lines[1 + lines.iter().position(|line| line.ends_with(heading)).unwrap()];
        assert!(first_under("line").ends_with("  p.cmm:2 in churn"), "{lines:#?}");
        assert!(first_under("procedure").ends_with("  churn"), "{lines:#?}");
    }
    let stuck = folder.cmmc("run p.cmm endless=true --runs 1 --profile --max-steps 1e6");
    assert!(
        stuck.status == 3 && stuck.err.lines().any(|line| line.contains('%') && line.ends_with("p.cmm:7")),
        "{stuck:#?}"
    );
}
