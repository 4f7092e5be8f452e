//! Foremen and outposts in one process. `tests/end_to_end/many_machines` has them on real servers.

use std::ops::ControlFlow;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use cmm_vm::Executable;
use proptest::prelude::*;

use super::court::RealCourt;
use super::leg::Leg;
use super::wire::{Order, read_news, read_report};
use super::*;
use crate::run::code::Code;
use crate::scheduler::{Begun, Bookmark, Court};
use crate::testing::{Kept, job, options};
use crate::{Engine, Job, Outcome, Report, RunError};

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
fn the_legs_of_a_job_end_alike_on_both_engines() {
    for (source, settings) in
        JOBS.into_iter().chain([("<<rangeLowerBound; if (rangeLowerBound = 5) { <<\"a\"; }", "range=0..9 reduce=sum")])
    {
        let job = job(source, settings);
        let module = || Arc::clone(job.module());
        let codes =
            [(Engine::Interp, Executable::interpreter(module())), (Engine::Jit, Executable::jit(module()).unwrap())];
        let mut leg = Leg { case: 0, span: job.span(), begun: Vec::new(), allowance: 5_000_001 };
        loop {
            let [one, other] = codes.clone().map(|(engine, executable)| {
                leg.clone().run(&job, Code { engine, executable }, |_| ControlFlow::<()>::Continue(())).ok().unwrap()
            });
            assert_eq!(RealCourt::digest(&one), RealCourt::digest(&other), "{settings}, from {:?}", leg.span);
            let Some(rest) = one.returned.first() else { break };
            let begun = |bookmark: &Bookmark<_>| Begun { received: bookmark.place, bookmark: Some(bookmark.clone()) };
            (leg.span, leg.begun) = (rest.clone(), one.bookmarks.iter().map(begun).collect());
        }
    }
}

/// Runs a job on an outpost for each engine. `meddle` sees each parcel of the first.
fn run_on(
    job: &Job,
    terms: Terms,
    engines: &[Engine],
    meddle: impl Fn(&mut Vec<u8>) + Send,
) -> (Result<Report, RunError>, Kept) {
    let (sender, parcels) = mpsc::channel();
    let waker = sender.clone();
    let mut foreman = Foreman::new(terms, move || _ = waker.send(None));
    let mut settings = options(Engine::Interp, 1);
    (settings.fleet, settings.timeout) = (Some(foreman.fleet()), Some(Duration::from_secs(1200)));
    let mut outposts = std::collections::BTreeMap::new();
    for (number, &engine) in engines.iter().enumerate() {
        let visitor = Visitor { name: number.to_string(), speed: 1, round_trip: Duration::ZERO };
        let (session, sender) = (foreman.arrive(visitor, Instant::now()), sender.clone());
        let post = move |parcel: &Parcel| {
            let mut bytes = Vec::new();
            parcel.write_to(&mut bytes).unwrap();
            assert_eq!(bytes.len() as u64, parcel.size());
            _ = sender.send(Some((number, session, bytes)));
        };
        outposts.insert(session, Outpost::new(job.clone(), options(engine, 2), post));
    }
    std::thread::scope(|scope| {
        let run = scope.spawn(|| {
            let mut kept = Kept::default();
            (crate::run(job, &settings, &mut kept), kept)
        });
        while !run.is_finished() {
            if let Ok(Some((number, session, mut parcel))) = parcels.recv_timeout(Duration::from_millis(5)) {
                (number == 0).then(|| meddle(&mut parcel));
                foreman.receive(session, &parcel, Instant::now());
            }
            foreman.tick(Instant::now());
            for dispatch in foreman.dispatches(Instant::now()) {
                match dispatch {
                    Dispatch::Order(session, order) => _ = outposts.get_mut(&session).map(|to| to.obey(order).unwrap()),
                    Dispatch::Dismiss(session) => outposts.remove(&session).into_iter().for_each(Outpost::leave),
                }
            }
            outposts.values_mut().for_each(|outpost| _ = outpost.glance());
        }
        outposts.into_values().for_each(Outpost::leave);
        run.join().unwrap()
    })
}

fn terms(replicas: u32) -> Terms {
    Terms { local: false, replicas: replicas.try_into().unwrap(), snapshot_every: Some(Duration::from_millis(1)) }
}

/// What may not depend on where a job runs. A microtask's number may be repeated among its debug items.
fn essence((report, kept): (Result<Report, RunError>, Kept)) -> (Outcome, u64, Vec<String>) {
    let report = report.unwrap();
    let items = kept.text().split(' ').filter(|item| !item.starts_with("Microtask")).map(str::to_owned).collect();
    (report.outcome, report.stats.steps, items)
}

fn locally(job: &Job) -> (Result<Report, RunError>, Kept) {
    let mut kept = Kept::default();
    (crate::run(job, &options(Engine::Interp, 1), &mut kept), kept)
}

#[test]
fn outposts_give_the_local_result_with_and_without_replicas() {
    let rounds =
        (">>int[] xs := {1, 2, 3}; >>int round; <<xs[rangeLowerBound] * 3 + xs[0] + round;", "range=0..3 rounds=20:xs");
    for (source, settings) in JOBS.into_iter().chain([rounds]) {
        let job = job(source, settings);
        let expected = essence(locally(&job));
        for replicas in [1, 2] {
            let ran = run_on(&job, terms(replicas), &[Engine::Auto, Engine::Interp, Engine::Auto], |_| {});
            assert!(essence(ran) == expected, "{settings} with {replicas} replicas");
        }
    }
}

#[test]
fn an_outpost_that_talks_nonsense_is_dropped() {
    let job = job(UNEVEN, "range=0..300");
    let (report, kept) = run_on(&job, terms(1), &[Engine::Interp; 2], |parcel| parcel.truncate(8));
    let warnings: Vec<_> = kept.warnings.iter().map(ToString::to_string).collect();
    assert!(
        matches!(&warnings[..], [only] if only.starts_with("provider 0 has sent what makes no sense")),
        "{warnings:?}"
    );
    assert!(essence((report, kept)) == essence(locally(&job)));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]
    #[test]
    fn no_change_to_one_outposts_news_changes_a_replicated_result(at: usize, bit in 0..8_u8, choice in 0..3_usize) {
        let (source, settings) = [JOBS[5], JOBS[6], (UNEVEN, "range=0..9 columns=2 reduce=sum")][choice];
        let job = job(source, settings);
        let ran = run_on(&job, terms(2), &[Engine::Interp; 3], |parcel| {
            // The round, the seat and the case stay, or it would only seem to stall.
            if let length @ 9.. = parcel.len() {
                parcel[4 + at % (length - 4)] ^= 1_u8 << bit;
            }
        });
        prop_assert!(essence(ran) == essence(locally(&job)));
    }
}

proptest! {
    #[test]
    fn any_bytes_are_read_without_a_panic(bytes in prop::collection::vec(prop_oneof![0..12_u8, any::<u8>()], 0..40)) {
        let job = job(INFINITIES, "range=0..4 reduce=sum");
        _ = (Order::read(&bytes, &job).is_ok(), read_news(&bytes).is_ok(), read_report(&bytes, &job).is_ok());
    }
}
