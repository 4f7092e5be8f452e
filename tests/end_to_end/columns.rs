//! Named columns: each row comes from one microtask.

use crate::support::{Folder, finish, on_every_engine};

/// Each microtask outputs `rows` rows of a text and a number, and the microtask `odd` one value more.
const ROWS: &str = "\
>>int rows := 1, odd := -1;
for (int i; i < rows; i++) { <<\"x\"; debug(i); <<rangeLowerBound; }
if (rangeLowerBound = odd) { <<0; }
";

fn rows_up_to(end: usize, rows: usize) -> String {
    "a b\n".to_owned() + &(0..end).map(|number| format!("x {number}\n").repeat(rows)).collect::<String>()
}

on_every_engine!(the_first_microtask_with_part_of_a_row_ends_the_job);
fn the_first_microtask_with_part_of_a_row_ends_the_job(engine: &str) {
    let folder = Folder::with_program(ROWS);
    let run = |words: &str| folder.cmmc(&format!("run p.cmm --range 0..500 --columns a,b --engine {engine} {words}"));
    assert_eq!(run("rows=2").ok(), rows_up_to(500, 2));
    let ended = run("odd=300");
    ended.fails(2, "microtask 300 outputs part of a row: its last has 1 of 2 values");
    assert_eq!(ended.out, rows_up_to(301, 1) + "0\n");
}

#[test]
fn parts_of_rows_that_add_up_are_refused_also_in_lanes() {
    let folder = Folder::with_program("<<1, 2, 3;");
    folder.write("rows.cmm", ROWS);
    for lanes in ["auto", "always"] {
        let run = |words: &str| finish(folder.command(words).env("CMM_LANES", lanes));
        for runs in [1, 2, 500] {
            let ended = run(&format!("run p.cmm --runs {runs} --columns a,b"));
            ended.fails(2, "microtask 0 outputs part of a row");
            assert_eq!(ended.out, "a b\n1 2\n3\n");
        }
        assert_eq!(run("run p.cmm --runs 500 --columns a,b,c").ok(), "a b c\n".to_owned() + &"1 2 3\n".repeat(500));
        run("run rows.cmm odd=300 --range 0..500 --columns a,b").fails(2, "microtask 300 outputs part of a row");
    }
}

#[test]
fn a_number_of_columns_may_cut_across_microtasks() {
    assert_eq!(Folder::with_program("<<1, 2, 3;").cmmc("run p.cmm --runs 2 --columns 2").ok(), "1 2\n3 1\n2 3\n");
}

#[test]
fn neither_a_pause_inside_a_row_nor_debugging_shifts_the_count() {
    let folder = Folder::with_program(
        "for (int i; i < 2000; i++) { <<i; debug(i); for (int j; j < i % 7; j++) { random(int); } }",
    );
    let job = "run p.cmm --runs 2 --columns a,b,c,d,e --debug";
    let whole = folder.cmmc(job).ok();
    for steps in [1000, 1010, 1020, 1030] {
        folder.cmmc(&format!("{job} --checkpoint c --pause-after {steps}")).fails(75, "paused");
    }
    assert_eq!(folder.cmmc("resume c").ok(), whole);
}

#[test]
fn the_output_so_far_is_kept_beside_the_file() {
    let folder = Folder::with_program(ROWS);
    for checkpoint in ["", "--checkpoint c"] {
        let words = format!("run p.cmm odd=2 --range 0..9 --columns a,b -o out {checkpoint}");
        folder.cmmc(&words).fails(2, "the output so far is in out.partial");
        assert_eq!(folder.text("out.partial"), rows_up_to(3, 1) + "0\n");
        assert!(!folder.path("out").exists());
        folder.remove("out.partial");
    }
}

#[test]
fn only_the_last_round_has_columns() {
    let folder = Folder::with_program(">>int[] xs; <<xs, 7;");
    assert_eq!(folder.cmmc("run p.cmm xs= --rounds 2 --feed xs --columns a,b").ok(), "a b\n7 7\n");
    folder.cmmc("run p.cmm xs= --rounds 3 --feed xs --columns a,b").fails(2, "part of a row");
}

#[test]
fn a_checkpoint_takes_only_names_for_the_rows_that_its_job_has_checked() {
    let folder = Folder::with_program("<<1, 2, 3;");
    folder.cmmc("run p.cmm --runs 2 --checkpoint plain").ok();
    folder.cmmc("run p.cmm --runs 2 --checkpoint named --columns a,b,c").ok();
    for name in ["plain", "named"] {
        folder.cmmc(&format!("resume {name} --columns a,b")).fails(2, "give their number");
        folder.cmmc(&format!("run p.cmm --runs 2 --checkpoint {name} --columns a,b")).fails(2, "another job");
        assert_eq!(folder.cmmc(&format!("resume {name} --columns 6")).ok(), "1 2 3 1 2 3\n");
    }
    assert_eq!(folder.cmmc("resume named --columns x,y,z").ok(), "x y z\n1 2 3\n1 2 3\n");
}

#[test]
fn a_list_of_numbers_is_not_taken_for_names() {
    let folder = Folder::with_program("<<1, 2;");
    folder.cmmc("run p.cmm --columns 2,3").fails(2, "names that are not all numbers");
    assert_eq!(folder.cmmc("run p.cmm --columns land,2020").ok(), "land 2020\n1 2\n");
}
