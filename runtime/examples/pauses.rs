//! Measures what stopping costs: `cargo run --release -p cmm-runtime --features jit --example pauses [FOLDER]`.
//!
//! Files are written in `FOLDER`, or else in the temporary folder. Each time is the least of a few tries.

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cmm_job::{Engine, Job, JobState, Output};
use cmm_lang::{NoImports, Source};
use cmm_runtime::checkpoint::Checkpoint;
use cmm_runtime::{Outcome, RunConfig, RunReport, Sink};
use cmm_vm::snapshot::Identity;
use cmm_vm::{Executable, Machine, VerifiedModule};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TRIES: usize = 3;

const LOOP: &str = "long x := 1; for (long i; i < 600000000; i++) { x := x * 6364136223846793005 + ushr(x, 9); } <<x;";

const CALLS: &str = "procedure int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); } <<fib(42);";

const DEEP_LOOP: &str = "
    procedure long down(int depth) {
        long x := depth;
        if (depth > 0) { return x + down(depth - 1); }
        for (long i; i < 600000000; i++) { x := x * 6364136223846793005 + ushr(x, 9) + 1; }
        return x;
    }
    <<down(9000);";

const STATE_BYTES: usize = 100_000_000;

const LARGE_STATE: &str = "
    double[12500000] cells;
    for (int i; i < length(cells); i++) { cells[i] := i + 0.5; }
    for (int i; true; i := (i + 1) % 100) { cells[i] += 1; }";

/// More steps than it takes to fill the array.
const FILLED: u64 = 400_000_000;

fn main() -> Result<()> {
    let folder = std::env::args_os().nth(1).map_or_else(tempfile::tempdir, tempfile::tempdir_in)?;
    let path = folder.path().join("file");
    for (name, source) in [("a loop", LOOP), ("recursion", CALLS), ("a loop 9,000 calls deep", DEEP_LOOP)] {
        compare_with_unbroken(name, &job(source)?, &path)?;
    }
    snapshot_scalars(&job(LOOP)?);
    save_large_state(&job(LARGE_STATE)?, &path)
}

fn job(source: &str) -> Result<Job> {
    let compiled = cmm_compiler::compile(Source::new("pauses.cmm", source), &mut NoImports, Default::default());
    let module = VerifiedModule::new(compiled.map_err(|errors| errors.to_string())?.module)?;
    Ok(Job::builder(Arc::new(module)).build()?)
}

/// Keeps a run in a checkpoint, if it is given one.
struct Keeper(Option<Checkpoint>);

impl Sink for Keeper {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        self.0.iter_mut().try_for_each(|checkpoint| checkpoint.append(output)).map_err(io::Error::other)
    }

    fn save(&mut self, state: &JobState) -> io::Result<()> {
        self.0.iter_mut().try_for_each(|checkpoint| checkpoint.save(state)).map_err(io::Error::other)
    }
}

fn run(state: JobState, checkpoint: Option<Checkpoint>, pause_after: Option<u64>) -> Result<RunReport> {
    let mut options = RunConfig::default();
    (options.engine, options.pause_after) = (Engine::Jit, pause_after);
    options.save_every = checkpoint.as_ref().map(|_| Duration::from_secs(30));
    let mut keeper = Keeper(checkpoint);
    let report = cmm_runtime::resume(state, &options, &mut keeper)?;
    keeper.0.iter_mut().try_for_each(Checkpoint::close)?;
    Ok(report)
}

/// Does some work, and lowers `least` to its seconds.
fn timed<T>(least: &mut f64, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    let result = work();
    *least = least.min(started.elapsed().as_secs_f64());
    result
}

fn compare_with_unbroken(name: &str, job: &Job, path: &Path) -> Result<()> {
    let [mut unbroken, mut broken] = [f64::INFINITY; 2];
    for _ in 0..TRIES {
        let steps = timed(&mut unbroken, || run(JobState::new(job), None, None))?.stats.steps;
        let resumed = timed(&mut broken, || {
            let paused = run(JobState::new(job), Some(Checkpoint::create(path, job)?), Some(steps / 10))?;
            assert_eq!(paused.outcome, Outcome::Paused);
            let (checkpoint, contents) = Checkpoint::open(path)?;
            run(contents.state, Some(checkpoint), None)
        })?;
        assert_eq!((resumed.outcome, resumed.stats.steps), (Outcome::Done, steps));
        std::fs::remove_file(path)?;
    }
    println!("{name}, paused and resumed once: {:.2} times the unbroken run ({unbroken:.2} s)", broken / unbroken);
    Ok(())
}

fn stopped(job: &Job, steps: u64) -> (Machine, Identity) {
    let mut machine = Machine::new(Arc::clone(job.instance()), Executable::interpreter(Arc::clone(job.module())));
    machine.start(&[]);
    machine.run(steps);
    (machine, Identity { job: job.hash(), microtask: 0 })
}

fn snapshot_scalars(job: &Job) {
    const COUNT: u32 = 100_000;
    let (machine, identity) = stopped(job, 1000);
    let started = Instant::now();
    (0..COUNT).for_each(|_| drop(black_box(machine.snapshot(identity))));
    let (each, bytes) = (started.elapsed() / COUNT, machine.snapshot(identity).as_bytes().len());
    println!("a snapshot of a few scalars: {bytes} bytes, made in {each:?}");
}

fn save_large_state(job: &Job, path: &Path) -> Result<()> {
    let (machine, identity) = stopped(job, FILLED);
    let state = run(JobState::new(job), None, Some(FILLED))?.state;
    let plain = vec![1; STATE_BYTES];
    let [mut cached, mut synced, mut saved] = [f64::INFINITY; 3];
    for _ in 0..TRIES {
        timed(&mut synced, || {
            let mut file = File::create(path)?;
            timed(&mut cached, || Ok(file.write_all(&plain)?))?;
            Ok(file.sync_data()?)
        })?;
        std::fs::remove_file(path)?;
        let snapshot = timed(&mut saved, || {
            let (snapshot, mut checkpoint) = (machine.snapshot(identity), Checkpoint::create(path, job)?);
            checkpoint.save(&state)?;
            checkpoint.close()?;
            Ok(snapshot)
        })?;
        assert!(snapshot.as_bytes().len() >= STATE_BYTES && state.snapshots().eq([&snapshot]));
        std::fs::remove_file(path)?;
    }
    println!(
        "a state of 100 MB, captured and saved: {:.2} times a plain write to the disk ({synced:.3} s), \
         {:.2} times one to the cache only ({cached:.3} s)",
        saved / synced,
        saved / cached
    );
    Ok(())
}
