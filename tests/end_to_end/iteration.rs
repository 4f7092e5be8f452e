//! Rounds that feed each other, and sweeps that are folded into one row.

use crate::support::{ENGINES, Folder, on_every_engine};

/// One step of heat flow along a rod, with noise. A microtask has a cell.
const ROD: &str = "\
>>float[] rod;
>>int round;
int at := rangeLowerBound;
float around := rod[max(at - 1, 0)] + rod[min(at + 1, length(rod) - 1)];
<<0.5 * rod[at] + 0.25 * around + random(0.01) * round;
";

const JOB: &str = "run p.cmm rod=0,0,64,0,0,8 --range 0..6 --seed 3 --rounds 5 --feed rod --stats";

fn rounds_give_what_a_run_for_each_round_gives(engine: &str) {
    let folder = Folder::with_program(ROD);
    let (mut rod, mut steps) = ("0\n0\n64\n0\n0\n8\n".to_owned(), 0);
    for round in 0..5_u64 {
        folder.write("rod", rod);
        let seed = 3 + (round << 32);
        let ended = folder.cmmc(&format!("run p.cmm rod=@rod round={round} --range 0..6 --seed {seed} --stats"));
        steps += ended.steps();
        rod = ended.ok();
    }
    let ended = folder.cmmc(&format!("{JOB} --engine {engine}"));
    assert_eq!((ended.steps(), ended.ok()), (steps, rod));
}
on_every_engine!(rounds_give_what_a_run_for_each_round_gives);

#[test]
fn a_checkpoint_carries_rounds_from_engine_to_engine() {
    let folder = Folder::with_program(ROD);
    let unbroken = folder.cmmc(JOB).essence();
    let pausing = format!("--pause-after {}", unbroken.steps() / 6);
    for engine in ENGINES {
        folder.cmmc(&format!("{JOB} --checkpoint c {pausing} --engine {engine}")).fails(75, "paused");
    }
    let inspected = folder.cmmc("inspect c").ok();
    assert!(inspected.contains("rounds: 5, feeding rod") && inspected.contains("finished in round 3"), "{inspected}");
    folder.cmmc(&format!("{JOB} --checkpoint c --rounds 6")).fails(2, "another job");
    assert_eq!(folder.cmmc("resume c --stats").essence(), unbroken);
}

#[test]
fn only_the_last_round_is_written_but_all_are_debugged() {
    let folder = Folder::with_program(">>int[] xs;\ndebug(xs);\n<<xs[0] + 1;\nassert(xs[0] < 3);\n");
    let ended = folder.cmmc("run p.cmm xs=1 --rounds 2 --feed xs --debug");
    assert_eq!(ended.err, "p.cmm:2: round 0, microtask 0: {1}\np.cmm:2: round 1, microtask 0: {2}\n");
    assert_eq!(ended.ok(), "3\n");
    folder.cmmc("run p.cmm xs=1 --rounds 9 --feed xs -o out").fails(3, "in round 2, microtask 0");
    assert_eq!(folder.names(), ["p.cmm"]);
    folder.cmmc("run p.cmm xs=1 --rounds 3 --feed xs -o out").fails(3, "out.partial");
    assert_eq!(folder.text("out.partial"), "4\n");
}

#[test]
fn a_sweep_ends_in_one_row_which_the_winner_leads() {
    let folder = Folder::with_program(">>double a;\n>>int b;\n<<abs(a - 0.3) + abs(b - 4), b * b;\n");
    let sweep = "run p.cmm --each a=0..1:0.1 --each b=1,4,9 --columns loss,square --overall";
    assert_eq!(folder.cmmc(&format!("{sweep} --reduce argmin")).ok(), "a b loss square\n0.3 4 0.0 16\n");
    assert_eq!(folder.cmmc(&format!("{sweep} --reduce count,max")).ok(), "loss square\n30 81\n");
    folder.cmmc(&format!("{sweep} --reduce argmin --columns a,b,loss,square")).fails(2, "added by themselves");
}
