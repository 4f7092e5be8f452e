//! A job that is paused and resumed, on any engines, ends as an unbroken one does.

use cmm_runtime::checkpoint;

use crate::support::{ENGINES, Ended, Folder, on_every_engine, with_growing_factor};

/// A job in a folder of its own, and its unbroken run.
struct Subject {
    folder: Folder,
    arguments: String,
    unbroken: Ended,
}

const STATE: &str = include_str!("../programs/state.cmm");
const RECURSION: &str = include_str!("../programs/recursion.cmm");
const COPY: &str = include_str!("../programs/copy.cmm");

impl Subject {
    fn new(source: &str, arguments: &str) -> Subject {
        let folder = Folder::with_program(source);
        let unbroken = folder.cmmc(&format!("run p.cmm {arguments} --engine interp --stats")).essence();
        assert!(matches!(unbroken.status, 0 | 3) && !unbroken.out.is_empty(), "{unbroken:#?}");
        Subject { folder, arguments: arguments.into(), unbroken }
    }

    /// Jobs of one microtask, which pause at a known step.
    fn lone() -> [Subject; 3] {
        [Subject::new(STATE, "xs=1,2,3 --range 4..5"), Subject::new(RECURSION, "--range 2..3"), Subject::new(COPY, "")]
    }

    /// Starts the job in the checkpoint `name`, and pauses it.
    fn pause(&self, name: &str, engine: &str, steps: u64) -> Ended {
        let words =
            format!("run p.cmm {} --checkpoint {name} --pause-after {steps} --engine {engine} --stats", self.arguments);
        let ended = self.folder.cmmc(&words);
        ended.fails(75, "cmmc resume");
        assert_eq!(ended.out, "");
        ended
    }

    fn resume(&self, name: &str, options: &str) -> Ended {
        self.folder.cmmc(&format!("resume {name} --stats {options}"))
    }

    fn snapshots(&self, name: &str) -> Vec<Vec<u8>> {
        let contents = checkpoint::read(&self.folder.path(name)).unwrap();
        contents.state.snapshots().map(|snapshot| snapshot.as_bytes().to_vec()).collect()
    }
}

fn a_job_paused_on_this_engine_ends_the_same_on_each(first: &str) {
    for subject in Subject::lone() {
        let half = subject.unbroken.steps() * 3 / 5;
        let steps = subject.pause("c", first, half).steps();
        assert!((half..subject.unbroken.steps()).contains(&steps));
        for second in ENGINES {
            subject.folder.write(second, subject.folder.bytes("c"));
            assert_eq!(
                subject.resume(second, &format!("--engine {second}")).essence(),
                subject.unbroken,
                "on {second}"
            );
        }
    }
}
on_every_engine!(a_job_paused_on_this_engine_ends_the_same_on_each);

#[test]
fn at_the_same_step_all_engines_write_the_same_snapshot() {
    for subject in Subject::lone() {
        // The second pause is of a microtask that the engine has itself resumed.
        let part = subject.unbroken.steps() * 2 / 5;
        let snapshots = ENGINES.map(|engine| {
            subject.pause(engine, engine, part);
            let first = subject.snapshots(engine);
            subject.resume(engine, &format!("--engine {engine} --pause-after {}", part / 4)).fails(75, "paused");
            [first, subject.snapshots(engine)].concat()
        });
        for (engine, written) in ENGINES.iter().zip(&snapshots) {
            assert!(
                written.len() == 2 && *written == snapshots[0],
                "{engine} differs on {}",
                subject.folder.text("p.cmm")
            );
        }
    }
}

#[test]
fn a_pause_can_fall_inside_a_large_copy() {
    let subject = Subject::new(COPY, "");
    let steps = subject.pause("c", "jit", subject.unbroken.steps() * 3 / 4).steps();
    assert!(steps < subject.unbroken.steps() * 4 / 5);
    assert!(subject.folder.cmmc("inspect c").ok().contains("at p.cmm:6"));
}

/// Resumes the job in short stretches until it ends, and returns how often.
fn resume_often(subject: &Subject, stretch: u64, engine: impl Fn(usize) -> &'static str) -> usize {
    subject.pause("c", "interp", stretch);
    let options =
        |turn: usize| format!("--pause-after {stretch} --engine {} --threads {}", engine(turn), [1, 2, 7][turn % 3]);
    let (turns, ended) =
        (1..).map(|turn| (turn, subject.resume("c", &options(turn)))).find(|(_, ended)| ended.status != 75).unwrap();
    assert_eq!(ended.essence(), subject.unbroken);
    turns
}

/// Every tenth turn is a GPU's, as those take longer to start.
fn mostly_cpu(turn: usize) -> &'static str {
    ENGINES[if turn % 10 == 5 { 2 + turn / 10 % 2 } else { turn % 2 }]
}

#[test]
fn a_microtask_survives_a_hundred_resumes_on_changing_engines() {
    let subject = Subject::new(STATE, "xs=1,2,3 rounds=400 --range 4..5");
    assert!(resume_often(&subject, subject.unbroken.steps() / 110, mostly_cpu) >= 100);
}

#[test]
fn a_split_job_with_a_trap_survives_many_resumes_on_changing_engines() {
    let subject = Subject::new(RECURSION, "--each depth=900,300 --range 0..4");
    assert_eq!(subject.unbroken.status, 3);
    assert!(resume_often(&subject, subject.unbroken.steps() / 25, mostly_cpu) >= 3);
}

#[test]
fn every_split_and_reduction_survives_resumes() {
    let source = "\
>>int k := 1;
double x := rangeUpperBoundD - rangeLowerBoundD + k;
for (int i; i < 20; i++) {
    for (int j; j < 500; j++) { x := 0.5 * x + random(1.0); }
    <<x, i;
}
";
    for arguments in [
        "--range 0..40 --grain 3 --columns x,i",
        "--range 0.5..2 --grain 0.1 --reduce mean,sum",
        "--runs 30 --grain 4 --seed 9 --reduce min,max",
        "--each k=1,5,2 --runs 4 --columns x,i --reduce argmax",
        "--each k=0..9:3 --range 0..4 --reduce sum,count",
        "--each k=4,9,2 --runs 4 --columns x,i --reduce argmax --overall",
        "--each k=4,9,2 --runs 4 --only 6",
    ] {
        let subject = Subject::new(source, arguments);
        assert!(resume_often(&subject, subject.unbroken.steps() / 7, |turn| ENGINES[turn % 2]) >= 2, "{arguments}");
    }
}

#[test]
fn auto_shares_a_job_with_a_named_device() {
    // The device may finish short microtasks before a core is ready to take them over.
    with_growing_factor("microtasks to move", |factor| {
        let subject = Subject::new(STATE, &format!("xs=1,2,3 rounds={} --range 0..300 --reduce sum", 40 * factor));
        let shared = subject.folder.cmmc(&format!("run p.cmm {} --device 0 --stats", subject.arguments));
        assert_eq!(shared.essence(), subject.unbroken);
        assert!(shared.err.lines().any(|line| line.starts_with("gpu (")), "{shared:#?}");
        shared.err.contains("\nmoved: ").then_some(())
    });
}
