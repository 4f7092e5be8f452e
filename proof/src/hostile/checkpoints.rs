//! Forged checkpoints: real ones with some bytes changed and all their checksums mended.

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use cmm_job::{Columns, Each, Engine, InputValue, Job, JobState, Output};
use cmm_lang::{NoImports, Source};
use cmm_runtime::checkpoint::Checkpoint;
use cmm_runtime::{RunConfig, Sink};
use cmm_vm::{Scalar, Value, VerifiedModule};

use super::{forge, limits, mend};
use crate::Choices;

/// Microtasks of very different lengths, so that results wait for their turn, and one that traps.
const PROGRAM: &str = "
>>int k := 1; >>float scale := 0.5; >>int[] weights;
procedure float sum(int n) { return n = 0 ? 0.0 : sum(n - 1) + weights[n % length(weights)] * scale; }
for (int i := rangeLowerBound; i < rangeUpperBound; i++) { <<sum(i * 37 % 50) / 3, 1000 / (i + k - 40); }
debug(k, \"done\");
";

/// The reducers of each job.
const REDUCERS: [&[&str]; 5] = [&[], &["sum"], &["mean", "max"], &["argmin"], &["min", "count"]];
const PAUSES: [u64; 4] = [300, 4000, 15_000, u64::MAX];

/// So many more steps are taken from a forged state.
const STEPS: u64 = 5000;

const HEADER_BYTES: usize = 40;

/// A real checkpoint, and its parts.
struct Saved {
    job: Job,
    job_bytes: Vec<u8>,
    state_bytes: Vec<u8>,
    file: Vec<u8>,
    /// The module and the snapshots, which have checksums of their own.
    sealed: Vec<Vec<u8>>,
}

struct Keep(Checkpoint);

impl Sink for Keep {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        self.0.append(output).map_err(io::Error::other)
    }
}

struct Discard;

impl Sink for Discard {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        assert!(Output::from_bytes(output.as_bytes()).is_some(), "the output is whole items");
        Ok(())
    }
}

fn config(pause_after: u64) -> RunConfig {
    RunConfig {
        engine: Engine::Interp,
        threads: NonZeroUsize::new(1),
        pause_after: Some(pause_after),
        ..RunConfig::default()
    }
}

fn save(reducers: &[&str], varies: bool, pause: u64) -> Result<Saved, Box<dyn std::error::Error>> {
    let compiled = cmm_compiler::compile(Source::new("job.cmm", PROGRAM), &mut NoImports, Default::default());
    let module = compiled.map_err(|errors| errors.to_string())?.module;
    let mut sealed = vec![module.to_bytes()];
    let mut job = Job::builder(Arc::new(VerifiedModule::new(module)?));
    job.input("weights", InputValue::Array(Scalar::Int, (0..12).collect()))?;
    job.input("scale", InputValue::Scalar(Value::Float(0.1)))?;
    if varies {
        job.each("k", Each::parse_range("0..30:10")?)?;
    }
    (job.options.range, job.options.grain, job.debug) = (Some("0..25".parse()?), Some(2.into()), varies);
    job.options.columns = Some(if varies { Columns::Count(2) } else { Columns::Named(vec!["a".into(), "b".into()]) });
    job.options.reduce = reducers.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
    crate::work::set_limits(&mut job, limits());
    let job = job.build()?;

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("job.ckpt");
    let mut keep = Keep(Checkpoint::create(&path, &job)?);
    let state = cmm_runtime::run(&job, &config(pause), &mut keep)?.state;
    keep.0.save(&state)?;
    let (mut job_bytes, mut state_bytes) = (Vec::new(), Vec::new());
    job.write_to(&mut job_bytes)?;
    state.write_to(&mut state_bytes)?;
    sealed.extend(state.snapshots().map(|snapshot| snapshot.as_bytes().to_vec()));
    Ok(Saved { job, job_bytes, state_bytes, file: std::fs::read(path)?, sealed })
}

fn saved(number: usize) -> &'static Saved {
    static SAVED: [OnceLock<Saved>; 2 * REDUCERS.len() * PAUSES.len()] = [const { OnceLock::new() }; _];
    let number = number % SAVED.len();
    let (reducers, rest) = (REDUCERS[number % REDUCERS.len()], number / REDUCERS.len());
    SAVED[number].get_or_init(|| save(reducers, rest % 2 == 1, PAUSES[rest / 2]).expect("the job runs and is saved"))
}

/// The bytes choose a checkpoint and the changes to its job, its state or its file. It is refused, or can be run on.
pub fn checkpoint(bytes: &[u8]) -> bool {
    let mut choices = Choices::from_bytes(bytes);
    let saved = saved(choices.below(256) as usize);
    let loaded = match choices.below(8) {
        0 | 1 => {
            // The module has a target of its own.
            let start = find(&saved.job_bytes, &saved.sealed[0]).expect("a job holds its module").end;
            let job = Job::from_bytes(&forged(saved, &saved.job_bytes, start, true, &mut choices));
            job.ok().map(|job| (JobState::new(&job), job))
        }
        2..=5 => {
            let start = find(&saved.state_bytes, &saved.job.hash()).expect("a state names its job").end;
            let state = JobState::from_bytes(&saved.job, &forged(saved, &saved.state_bytes, start, true, &mut choices));
            state.ok().map(|state| (state, saved.job.clone()))
        }
        _ => {
            let start = choices.pick(&[8, HEADER_BYTES, saved.file.len() - 200, saved.file.len() - 84]);
            let mut file = forged(saved, &saved.file, start, false, &mut choices);
            mend_file(&mut file);
            open(&file)
        }
    };
    let Some((state, job)) = loaded else { return false };
    let _ = (state.steps(), state.finished(), job.header());
    if let Ok(report) = cmm_runtime::resume(state, &config(STEPS), &mut Discard) {
        let mut bytes = Vec::new();
        report.state.write_to(&mut bytes).expect("writing to a Vec does not fail");
        JobState::from_bytes(&job, &bytes).expect("a state that a run leaves can be read");
    }
    true
}

fn find(bytes: &[u8], part: &[u8]) -> Option<Range<usize>> {
    bytes.windows(part.len()).position(|window| window == part).map(|start| start..start + part.len())
}

fn forged(saved: &Saved, real: &[u8], start: usize, may_resize: bool, choices: &mut Choices<'_>) -> Vec<u8> {
    let mut bytes = real.to_vec();
    forge(&mut bytes, start, may_resize, choices);
    if bytes.len() == real.len() {
        saved.sealed.iter().filter_map(|part| find(real, part)).for_each(|range| mend(&mut bytes[range]));
    }
    bytes
}

/// Mends the checksums of the three streams, the index and the header, as far as the file still says where those lie.
fn mend_file(file: &mut [u8]) {
    fn number(file: &[u8], at: usize) -> Option<usize> {
        usize::try_from(u64::from_le_bytes(*file.get(at..)?.first_chunk()?)).ok()
    }
    fn extent(file: &[u8], at: usize) -> Option<&[u8]> {
        file.get(number(file, at)?..)?.get(..number(file, at + 8)?)
    }
    fn mend_streams(file: &mut [u8]) -> Option<()> {
        let mut at = number(file, 8).filter(|at| *at < file.len())?;
        for _ in 0..3 {
            let (count, mut hasher) = (number(file, at + 4)?, crc32fast::Hasher::new());
            (0..count).try_for_each(|each| extent(file, at + 12 + 16 * each).map(|bytes| hasher.update(bytes)))?;
            file[at..at + 4].copy_from_slice(&hasher.finalize().to_le_bytes());
            at += 12 + 16 * count;
        }
        Some(())
    }
    mend_streams(file);
    let checksum = extent(file, 8).map_or(0, crc32fast::hash);
    file[24..28].copy_from_slice(&checksum.to_le_bytes());
    mend(&mut file[..HEADER_BYTES]);
}

fn open(file: &[u8]) -> Option<(JobState, Job)> {
    let stored = tempfile::NamedTempFile::new().expect("there is a temporary folder");
    std::fs::write(stored.path(), file).expect("it can be written");
    let (mut checkpoint, contents) = Checkpoint::open(stored.path()).ok()?;
    let mut replay = checkpoint.replay();
    while let Ok(Some(output)) = replay.next_output() {
        output.items().for_each(drop);
    }
    Some((contents.state, contents.job))
}
