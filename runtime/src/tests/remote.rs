//! Runs with hosted jobs in the same process, on real threads. The protocol's own tests are in `proof/tests`, and
//! `tests/end_to_end/many_machines` has real servers.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Duration;

use cmm_job::{Engine, Explain, Job, JobState, Spelling};
use cmm_protocol::codec::{self, EncodedEnvelope};
use cmm_protocol::{ProviderInfo, RemoteOptions};

use super::support::{Kept, job, options};
use crate::{HostedJob, Outcome, Outgoing, Run, RunConfig, RunError, RunReport};

const UNEVEN: &str = "
    >>int k := 1;
    for (int i := rangeLowerBound; i < rangeUpperBound; i++) {
        double x := i;
        for (int j := 0; j < i % 7 * 40000; j++) { x := x * 0.999 + k; }
        <<x;
        debug(i);
        <<i;
    }";

const TALKATIVE: &str = "int[50000] all; for (int i := 0; i < 30; i++) { all[i] := rangeLowerBound; <<all; debug(i); }";
const TRAPS: &str = "for (int i := rangeLowerBound; i < rangeUpperBound; i++) { <<1000 / (i - 77); }";
const INFINITIES: &str = "<<(rangeLowerBound - 1.5) / 0.0;";

const JOBS: [(&str, &str); 7] = [
    (UNEVEN, "range=0..120 grain=9"),
    (UNEVEN, "range=0..120 debug"),
    (UNEVEN, "range=0..40 each=k=1..4 columns=2 reduce=mean,max"),
    (UNEVEN, "range=0..40 grain=7 each=k=1..4 columns=2 reduce=argmax overall"),
    (TALKATIVE, "range=0..3 debug"),
    (TRAPS, "range=0..200 grain=10"),
    (INFINITIES, "range=0..4 reduce=sum"),
];

#[cfg(feature = "jit")]
#[test]
fn the_work_units_of_a_job_end_alike_on_both_engines() {
    use cmm_protocol::Workload;
    use cmm_scheduler::{PartialTask, WorkUnit};

    let ends_in_text = ("<<rangeLowerBound; if (rangeLowerBound = 5) { <<\"a\"; }", "range=0..9 reduce=sum");
    for (source, settings) in JOBS.into_iter().chain([ends_in_text]) {
        let job = job(source, settings);
        let runners = [Engine::Interp, Engine::Jit].map(crate::WorkUnitRunner::new);
        let mut unit = WorkUnit { id: 0, span: job.span(), partial: Vec::new(), allowance: 5_000_001 };
        loop {
            let [one, other] = runners.each_ref().map(|runner| runner.run(&job, unit.clone()).unwrap());
            assert_eq!(Job::digest(&one), Job::digest(&other), "{settings}, from {:?}", unit.span);
            let Some(rest) = one.returned.first() else { break };
            let points = one.resume_points.into_iter();
            unit.partial =
                points.map(|point| PartialTask { received: point.position, resume_point: Some(point) }).collect();
            unit.span = rest.clone();
        }
    }
}

enum Event {
    FromRun(usize, Outgoing),
    FromProvider(usize, Vec<u8>),
}

/// A provider's engine, and whether it takes only work units.
type Provider = (Engine, bool);

/// Runs a job with a transport for each provider. `meddle` sees each message of the first.
fn run_on(
    job: &Job,
    remote: RemoteOptions,
    providers: &[Provider],
    meddle: impl Fn(&mut Vec<u8>),
) -> (Result<RunReport, RunError>, Kept) {
    let config = RunConfig { remote, timeout: Some(Duration::from_secs(1200)), ..options(Engine::Interp, 1) };
    let (mut run, (sender, events)) = (Run::new(JobState::new(job), config), mpsc::channel());
    let (mut transports, mut hosted) = (Vec::new(), BTreeMap::new());
    for (index, &(engine, only_work_units)) in providers.iter().enumerate() {
        let (from_run, from_provider) = (sender.clone(), sender.clone());
        let transport = run.add_transport(move |outgoing| _ = from_run.send(Event::FromRun(index, outgoing)));
        let name = index.to_string().into();
        transport
            .connect(0, ProviderInfo { name, speed: 1, round_trip: Duration::ZERO, only_work_units, may_stall: false });
        transports.push(transport);
        let send = move |envelope| {
            let encoded = EncodedEnvelope::new(&envelope);
            assert_eq!(encoded.to_bytes().len(), encoded.size());
            _ = from_provider.send(Event::FromProvider(index, encoded.to_bytes()));
        };
        hosted.insert(index, HostedJob::new(job.clone(), options(engine, 2), send));
    }
    std::thread::scope(|scope| {
        let run = scope.spawn(|| {
            let mut kept = Kept::default();
            (run.execute(&mut kept), kept)
        });
        while !run.is_finished() {
            match events.recv_timeout(Duration::from_millis(5)) {
                Ok(Event::FromProvider(index, mut bytes)) => {
                    if index == 0 {
                        meddle(&mut bytes);
                    }
                    transports[index].receive_bytes(0, &bytes);
                }
                Ok(Event::FromRun(index, Outgoing::Message(_, message))) => {
                    hosted.get_mut(&index).unwrap().receive(codec::encode_to_provider(&message)).unwrap();
                }
                Ok(Event::FromRun(index, Outgoing::Close(_))) => hosted.remove(&index).unwrap().leave(),
                Err(_) => {}
            }
            hosted.values_mut().for_each(|hosted| _ = hosted.poll());
        }
        hosted.into_values().for_each(HostedJob::leave);
        run.join().unwrap()
    })
}

fn remote(replicas: u32) -> RemoteOptions {
    RemoteOptions {
        uses_local_cores: false,
        replicas: replicas.try_into().unwrap(),
        snapshot_every: Some(Duration::from_millis(1)),
        ..RemoteOptions::default()
    }
}

/// What may not depend on where a job runs. A microtask's number may be repeated among its debug items.
fn comparable_outcome((report, kept): (Result<RunReport, RunError>, Kept)) -> (Outcome, u64, Vec<String>) {
    let report = report.unwrap();
    let items = kept.text().split(' ').filter(|item| !item.starts_with("Microtask")).map(str::to_owned).collect();
    (report.outcome, report.stats.steps, items)
}

fn locally(job: &Job) -> (Result<RunReport, RunError>, Kept) {
    let mut kept = Kept::default();
    (crate::run(job, &options(Engine::Interp, 1), &mut kept), kept)
}

#[test]
fn providers_give_the_local_result_with_and_without_replicas() {
    let rounds =
        (">>int[] xs := {1, 2, 3}; >>int round; <<xs[rangeLowerBound] * 3 + xs[0] + round;", "range=0..3 rounds=20:xs");
    for (source, settings) in JOBS.into_iter().chain([rounds]) {
        let job = job(source, settings);
        let expected = comparable_outcome(locally(&job));
        for replicas in [1, 2] {
            let providers = [(Engine::Auto, false), (Engine::Interp, false), (Engine::Auto, true)];
            let ran = run_on(&job, remote(replicas), &providers, |_| {});
            assert!(comparable_outcome(ran) == expected, "{settings} with {replicas} replicas");
        }
    }
}

#[test]
fn local_cores_commands_and_work_units_share_one_run() {
    // A short job may end before all have joined, so longer ones are tried.
    let shared = (0..8).find(|doublings| {
        let job = job(UNEVEN, &format!("range=0..{}", 200 << doublings));
        let options = RemoteOptions { uses_local_cores: true, ..remote(1) };
        let (report, kept) = run_on(&job, options, &[(Engine::Interp, false), (Engine::Interp, true)], |_| {});
        let stats = report.as_ref().unwrap().stats.clone();
        assert!(comparable_outcome((report, kept)) == comparable_outcome(locally(&job)));
        let counts: Vec<_> =
            stats.engines.iter().map(|engine| engine.microtasks).chain(stats.providers.into_values()).collect();
        assert_eq!(counts.iter().sum::<u64>(), job.microtasks());
        counts.len() == 3 && !counts.contains(&0)
    });
    assert!(shared.is_some(), "one of the three never took part");
}

#[test]
fn a_provider_that_talks_nonsense_is_dropped() {
    let job = job(UNEVEN, "range=0..300");
    let (report, kept) = run_on(&job, remote(1), &[(Engine::Interp, false); 2], |bytes| bytes.truncate(3));
    let warnings: Vec<_> = kept.warnings.iter().map(|warning| warning.explain(Spelling::Flags)).collect();
    assert!(
        matches!(&warnings[..], [only] if only.starts_with("provider 0 has sent what makes no sense")),
        "{warnings:?}"
    );
    assert!(comparable_outcome((report, kept)) == comparable_outcome(locally(&job)));
}
