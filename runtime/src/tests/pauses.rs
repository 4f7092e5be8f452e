//! Pausing, saving and resuming.

use std::sync::Arc;

use cmm_job::results::{OutputCursor, ResultRecorder};
use cmm_protocol::Report;
use cmm_scheduler::{Ledger, PartialTask};
use cmm_vm::output::Record;
use cmm_vm::{Executable, Machine, Stop, Value};

use super::*;
use crate::cpu::{Code, Runner};

pub(super) const LONG_LOOP: &str = "long x := 1; for (int i := 0; i < 100000; i++) { x := x * 3 + i; } <<x;";

pub(super) fn stored(state: &JobState) -> Vec<u8> {
    let mut bytes = Vec::new();
    state.write_to(&mut bytes).unwrap();
    bytes
}

/// Runs a job in about so many runs, each with the next of some options, and stores its state in between.
pub(super) fn assert_pauses_change_nothing(job: &Job, runs: u64, options: &[RunConfig]) {
    let expected = Results::reference(job);
    let (mut kept, mut state) = (Kept::default(), JobState::new(job));
    let stride = expected.steps / runs;
    for (number, options) in options.iter().cycle().enumerate() {
        let before = state.steps();
        let report = resume(state, &RunConfig { pause_after: Some(stride), ..options.clone() }, &mut kept).unwrap();
        if report.outcome != Outcome::Paused {
            assert!(number as u64 >= runs / 3, "it paused only {number} times: {job}");
            return assert_eq!(Results::new(&report, &kept), expected, "{job}");
        }
        // What was done above a trap is taken off again.
        assert!(report.stats.steps >= before + stride || expected.outcome != Outcome::Done);
        state = JobState::from_bytes(job, &stored(&report.state)).unwrap();
    }
}

/// Where a machine pauses that runs a job's one microtask, which has no parameters, straight to a target.
pub(super) fn first_safepoint(job: &Job, target: u64) -> u64 {
    let mut machine = Machine::new(Arc::clone(job.instance()), Executable::interpreter(Arc::clone(job.module())));
    machine.start(&[]);
    assert_eq!(machine.run(target), Stop::Paused);
    machine.progress().steps
}

#[test]
fn a_job_resumed_again_and_again_on_changing_engines_and_threads_is_unchanged() {
    let options: Vec<_> = [1, 3, 2].iter().flat_map(|&n| CPU_ENGINES.iter().map(move |&e| options(e, n))).collect();
    for job in uneven_jobs() {
        assert_pauses_change_nothing(&job, 40, &options);
    }
}

#[test]
fn a_lone_microtask_pauses_at_the_first_safepoint_past_the_mark() {
    let job = job(LONG_LOOP, "");
    for &engine in CPU_ENGINES {
        let after = |steps| RunConfig { pause_after: Some(steps), ..options(engine, 4) };
        let first = run(&job, &after(1000), &mut Kept::default()).unwrap();
        assert_eq!(first.stats.steps, first_safepoint(&job, 1000));
        let second = resume(first.state, &after(777), &mut Kept::default()).unwrap();
        assert_eq!(second.stats.steps, first_safepoint(&job, first.stats.steps + 777));
    }
}

#[test]
fn every_state_saved_while_a_job_runs_leads_to_the_same_end() {
    let is_running = |(_, state): &&(usize, JobState)| state.snapshots().count() > 0;
    for (threads, settings) in [(1, "range=1..2"), (3, "range=0..3 reduce=sum,max,mean")] {
        // A job can end before the first save is asked for, so longer ones are tried.
        let attempt = |doublings: u32| {
            let source = format!(
                "for (int i := 0; i < {}; i++) {{ <<i % 1000 * rangeLowerBound, i, 0.1; }}",
                300_001 << doublings
            );
            let (job, mut kept) = (job(&source, settings), Kept::default());
            let saving = RunConfig { save_every: Some(Duration::ZERO), ..options(Engine::Interp, threads) };
            let expected = Results::new(&run(&job, &saving, &mut kept).unwrap(), &kept);
            kept.saves.iter().any(|save| is_running(&save)).then_some((job, kept, expected))
        };
        let (job, kept, expected) = (0..8).find_map(attempt).expect("no save caught a running microtask");
        assert_eq!(expected, Results::reference(&job));
        let running: Vec<_> = kept.saves.iter().filter(is_running).collect();
        assert!(kept.saves.last().unwrap().1.is_final());
        let ends = [&kept.saves[0], kept.saves.last().unwrap()];
        for (length, state) in running.iter().copied().step_by(running.len().div_ceil(4)).chain(ends) {
            let mut again = Kept { bytes: kept.bytes[..*length].to_vec(), ..Kept::default() };
            let state = JobState::from_bytes(&job, &stored(state)).unwrap();
            let report = resume(state, &options(Engine::Auto, 2), &mut again).unwrap();
            assert_eq!(Results::new(&report, &again), expected);
        }
    }
}

#[test]
fn a_pause_or_a_timeout_saves_a_loop_without_calls() {
    let job = job("while (true) {}", "runs=5");
    let saving = || RunConfig { save_every: Some(Duration::from_secs(30)), ..options(Engine::Auto, 2) };
    struct PauseOnceRunning(Control);
    impl Sink for PauseOnceRunning {
        fn output(&mut self, _: Output<'_>) -> io::Result<()> {
            Ok(())
        }
        fn progress(&mut self, progress: &Progress) {
            if progress.steps > 0 {
                self.0.pause();
            }
        }
    }
    let options = saving();
    let report = run(&job, &options, &mut PauseOnceRunning(options.control.clone())).unwrap();
    assert!(report.outcome == Outcome::Paused && report.state.snapshots().count() > 0);

    let (timed, mut kept) = (RunConfig { timeout: Some(Duration::from_millis(20)), ..saving() }, Kept::default());
    assert!(matches!(resume(report.state, &timed, &mut kept), Err(RunError::Timeout(_))));
    assert!(matches!(&kept.saves[..], [_, (_, last)] if last.steps() >= report.stats.steps && !last.is_final()));
}

#[test]
fn a_state_of_another_job_is_refused() {
    let (one, other) = (job(LONG_LOOP, "runs=2"), job(LONG_LOOP, "runs=3"));
    assert!(JobState::from_bytes(&other, &stored(&JobState::new(&one))).is_err());
}

#[test]
fn a_forged_state_is_refused_or_runs_to_an_end() {
    let source = ">>int k; for (int i := 0; i < (rangeLowerBound = 1 ? 400 : 2); i++) { <<i * 0.5; }";
    let source = format!(">>double[] xs := {{0}}; {source} <<length(xs), 0;");
    let job = job(&source, "each=k=0..3 range=0..4 reduce=sum,min rounds=3:xs");
    let pausing = RunConfig { pause_after: Some(Results::reference(&job).steps / 2), ..options(Engine::Interp, 3) };
    let bytes = stored(&run(&job, &pausing, &mut Kept::default()).unwrap().state);
    let mut accepted = 0;
    for position in 0..bytes.len() {
        assert!(JobState::from_bytes(&job, &bytes[..position]).is_err());
        for change in [1, 2, 0xFC] {
            let mut forged = bytes.clone();
            forged[position] ^= change;
            if let Ok(state) = JobState::from_bytes(&job, &forged) {
                let ended = resume(state, &options(Engine::Interp, 1), &mut Kept::default());
                assert!(ended.map_or_else(|error| error.status() == 2, |report| report.state.is_final()));
                accepted += 1;
            }
        }
    }
    assert!(accepted > 0, "no forgery got far enough to be run");
}

/// A row that reached the scheduler in pieces would wait there value by value.
#[test]
fn a_runner_reports_part_of_a_reduced_row_only_when_it_saves() {
    const ROW_BYTES: u64 = 100 * 9;
    let job = job("for (int i; i < 1000; i++) { <<0.5d * i; }", "columns=100 reduce=sum");
    let code = Code { engine: Engine::Interp, executable: Executable::interpreter(Arc::clone(job.module())) };
    let (mut runner, mut ends) = (Runner::new(&job, code), Vec::new());
    runner.assign(0..1, Vec::new());
    while ends.len() < 3 {
        let mut report = Report::<Job>::default();
        runner.work(70, true, &mut report, &mut 0).unwrap();
        ends.extend(report.chunks.iter().map(|chunk| chunk.to.offset));
    }
    assert_eq!(ends, [ROW_BYTES, 2 * ROW_BYTES, 3 * ROW_BYTES]);

    let mut report = Report::<Job>::default();
    runner.work(70, true, &mut report, &mut 0).unwrap();
    assert!(report.chunks.is_empty() && runner.save(&mut report));
    let ([chunk], [point]) = (&report.chunks[..], &report.resume_points[..]) else { panic!("{report:?}") };
    assert_eq!((chunk.from.offset, chunk.to), (3 * ROW_BYTES, point.position));
}

/// Lanes record the first values of a slow microtask, and scalar code may then start it again before the next report.
#[test]
fn values_of_a_row_that_count_as_received_are_not_held_back() {
    let job = job("<<1000, 2;", "columns=2 reduce=sum");
    let (mut stream, mut report) = (Vec::new(), Report::<Job>::default());
    Record::Value(Value::Int(1000)).write(&mut stream);
    let again = |received| OutputCursor::of_partial(&job, &PartialTask { received, resume_point: None });

    let mut recorder = ResultRecorder::new(&job);
    recorder.output(&stream);
    recorder.seek(again(recorder.cursor().written));
    recorder.output(&stream);
    recorder.report_whole_rows(&mut report);

    let mut ledger = Ledger::from_parts(Default::default(), 1, report.chunks, Vec::new()).unwrap();
    let mut state = JobState::new(&job);
    state.collector.collect(&job, ledger.take_ready().unwrap(), |_| Err("no row has ended")).unwrap();
    let mut kept = Kept::default();
    resume(JobState { ledger, ..state }, &options(Engine::Interp, 1), &mut kept).unwrap();
    assert_eq!(kept.text(), "1000 2");
}
