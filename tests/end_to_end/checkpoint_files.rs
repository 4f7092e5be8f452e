//! The checkpoint as a file: what it holds, who may use it, and what happens when it is damaged or the disk is full.

use crate::support::{ENDLESS, ENGINES, Ended, Folder, wait_for};

const SQUARES: &str = ">>int count := 1000;\nfor (int i; i < count; i++) { <<i, i * i; }\n";

fn paused() -> Folder {
    let folder = Folder::with_program(SQUARES);
    folder
        .cmmc("run p.cmm --columns i,square --checkpoint c --pause-after 2000 -o out.csv")
        .fails(75, "cmmc resume c -o out.csv\n");
    assert_eq!(folder.names(), ["c", "p.cmm"]);
    folder
}

#[test]
fn resume_needs_nothing_else_and_writes_any_format_again_and_again() {
    let folder = paused();
    let expected = ["text", "csv", "json"]
        .map(|format| (format, folder.cmmc(&format!("run p.cmm --columns i,square --format {format}")).ok()));
    folder.remove("p.cmm");
    for (format, out) in expected {
        assert_eq!(folder.cmmc(&format!("resume c --format {format}")).ok(), out);
    }
    assert!(folder.cmmc("resume c --columns 4").ok().starts_with("0 0 1 1\n2 4 3 9\n"));
}

#[test]
fn arrays_and_pictures_are_the_same_after_a_pause() {
    for (name, form) in [("a.npy", ""), ("a.png", " --colormap viridis")] {
        let folder = Folder::with_program(SQUARES);
        folder.cmmc(&format!("run p.cmm --columns 50 -o unbroken-{name}{form}")).ok();
        let paused = folder.cmmc(&format!("run p.cmm --columns 50 -o {name}{form} --checkpoint c --pause-after 2000"));
        let advice = paused.err.lines().find_map(|line| line.strip_prefix("to go on, run: "));
        folder.shell(advice.unwrap()).ok();
        assert!(folder.bytes(name) == folder.bytes(&format!("unbroken-{name}")));
    }
}

#[test]
fn run_goes_on_with_its_own_job_and_leaves_any_other_file_alone() {
    let folder = paused();
    folder.write("notes", "");
    folder.write("other.cmm", SQUARES.replace("i * i", "i + i"));
    let before = folder.bytes("c");
    for words in ["p.cmm count=5", "p.cmm --seed 1", "p.cmm --runs 2", "p.cmm --reduce sum", "other.cmm"] {
        folder.cmmc(&format!("run {words} --checkpoint c")).fails(2, "another job");
    }
    for name in ["notes", "other.cmm", "."] {
        folder.cmmc(&format!("run p.cmm --checkpoint {name}")).fails(2, "not a checkpoint");
    }
    assert_eq!((folder.bytes("c"), folder.text("notes")), (before, String::new()));

    let again = folder.cmmc("run p.cmm --checkpoint c --pause-after 1 --stats");
    assert!(again.status == 75 && again.steps() > 2000, "{again:?}");
    assert_eq!(folder.cmmc("run p.cmm --checkpoint c").ok(), folder.cmmc("run p.cmm").ok());
}

#[test]
fn the_limits_and_a_trap_are_kept() {
    let folder = Folder::with_program(SQUARES);
    let unbroken = folder.cmmc("run p.cmm --max-output 4K --stats").essence();
    folder.cmmc("run p.cmm --max-output 4K --checkpoint c --pause-after 100").fails(75, "paused");
    assert_eq!(folder.cmmc("resume c --stats").essence(), unbroken);
    folder.cmmc("resume c -o out").fails(3, "output limit");
    assert_eq!(folder.text("out.partial"), unbroken.out);
    folder.cmmc("run p.cmm --checkpoint c").fails(3, "warning: the job goes on with the limits that c holds");
}

#[test]
fn a_damaged_foreign_or_newer_checkpoint_is_refused_and_left_as_it_is() {
    let folder = paused();
    let good = folder.bytes("c");
    let flipped = |index: usize| {
        let mut bytes = good.clone();
        bytes[index] ^= 2;
        bytes
    };
    for (bytes, cause) in [
        (Vec::new(), "checkpoint"),
        (SQUARES.into(), "checkpoint"),
        (flipped(5), "format version 515"),
        (flipped(20), "damaged"),
        (flipped(good.len() / 2), "damaged"),
        (flipped(good.len() - 1), "damaged"),
        ([&good[..], b"\n"].concat(), "damaged"),
        (good[..20].into(), "truncated"),
        (good[..good.len() - 1].into(), "truncated"),
    ] {
        folder.write("bad", &bytes);
        for words in ["resume bad", "inspect bad", "run p.cmm --checkpoint bad"] {
            folder.cmmc(words).fails(2, cause);
        }
        assert_eq!(folder.bytes("bad"), bytes);
    }
}

#[test]
fn two_runs_cannot_use_one_checkpoint_but_it_can_be_inspected() {
    let folder = Folder::with_program(ENDLESS);
    let first = folder.start("run p.cmm --checkpoint c");
    wait_for("the first save", || folder.path("c").exists().then_some(()));
    folder.cmmc("run p.cmm --checkpoint c").fails(2, "in use");
    folder.cmmc("resume c").fails(2, "in use");
    assert!(folder.cmmc("inspect c").ok().contains("0 of 1 microtasks"));
    first.signal("KILL");
    first.finish();
    folder.cmmc("resume c --pause-after 10").fails(75, "paused");
}

#[test]
fn a_full_disk_leaves_the_last_good_checkpoint_and_says_so() {
    let much_output = "for (int i; i < 200000; i++) { <<i; }\n";
    let much_state = "int[] a;\nfor (int i; i < 200000; i++) { resize(a, i + 1); a[i] := i; }\n<<a[77];\n";
    for source in [much_output, much_state] {
        let folder = Folder::with_program(source);
        let unbroken = folder.cmmc("run p.cmm --stats").essence();
        folder.shell("ulimit -f 0; cmmc run p.cmm --checkpoint c").fails(2, "cannot write the checkpoint c");
        assert_eq!(folder.names(), ["p.cmm"]);

        folder.cmmc("run p.cmm --checkpoint c --pause-after 1000").fails(75, "paused");
        let good = folder.cmmc("inspect c").ok();
        let full = folder.shell(&format!("ulimit -f 64; cmmc resume c --pause-after {}", unbroken.steps() / 2));
        full.fails(2, "cannot write the checkpoint c");
        full.fails(2, "the last good checkpoint is kept");
        assert_eq!(folder.cmmc("inspect c").ok(), good);
        assert_eq!(folder.cmmc("resume c --stats").essence(), unbroken);
    }
}

#[test]
fn old_snapshots_do_not_pile_up() {
    let folder = Folder::with_program("int[25000] a;\nfor (int i; true; i++) { a[i % 25000] := i + 1; }\n");
    for _ in 0..12 {
        folder.cmmc("run p.cmm --checkpoint c --pause-after 1e6").fails(75, "paused");
        assert!((100_000..210_000).contains(&folder.bytes("c").len()));
    }
}

fn as_version_1_shows(Ended { out, err, .. }: Ended) -> String {
    out + &err.split_inclusive('\n').filter(|line| !line.starts_with("  with ")).collect::<String>()
}

fn version_1() -> Folder {
    Folder::with_program("").with_fixtures("v1")
}

#[test]
fn version_1_files_still_run_on_every_engine() {
    for engine in ENGINES {
        let folder = version_1();
        for words in [
            "run state.cmb xs=1,2,3 rounds=10 --range 0..3",
            "resume output.ckpt",
            "resume reduced.ckpt",
            "resume rounds.ckpt",
            "resume recursion.ckpt",
            "resume trapped.ckpt",
        ] {
            let ended = folder.cmmc(&format!("{words} --engine {engine} --stats")).essence();
            let name = words.split([' ', '.']).nth(1).unwrap();
            assert_eq!(as_version_1_shows(ended), folder.text(&format!("{name}.expected")), "{words} on {engine}");
        }
    }
}

#[test]
fn run_knows_a_version_1_checkpoint_of_its_job() {
    let folder = version_1();
    let ended = folder.cmmc("run recursion.cmm --range 2..3 --checkpoint recursion.ckpt --stats").essence();
    assert_eq!(as_version_1_shows(ended), folder.text("recursion.expected"));
}

#[test]
fn a_version_1_snapshot_still_opens() {
    let folder = version_1();
    let job = cmm_runtime::checkpoint::read(&folder.path("recursion.ckpt")).unwrap().job;
    let snapshot = cmm_vm::snapshot::Snapshot::from_bytes(folder.bytes("recursion.snapshot")).unwrap();
    assert_eq!(snapshot.identity().job, job.hash());
    assert_eq!(snapshot.call_stack(job.instance()).unwrap().frames.len(), 20);
}

#[test]
fn inspect_shows_the_job_its_progress_and_its_call_stacks() {
    insta::assert_snapshot!(version_1().transcript(&[
        "inspect state.cmb",
        "inspect reduced.ckpt",
        "inspect rounds.ckpt",
        "inspect recursion.ckpt"
    ]));
}
