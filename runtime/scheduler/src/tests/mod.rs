//! The scheduler's promises, under any order of events.

mod fleet;

use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;
use fleet::{Fleet, Model, SLICE, TICK, Task};

const TIGHT: BufferLimits = BufferLimits { waiting: 30, ready: 10 };
const MAX_WORKERS: usize = 5;

/// A worker waits while this many of its reports are under way.
const WINDOW: usize = 2;

#[derive(Clone, Debug)]
enum Event {
    Join {
        wide: bool,
    },
    Act(Index),
    /// A worker sends snapshots unasked, as a provider does.
    Save(Index),
    /// A worker's next report arrives.
    Arrive(Index),
    /// A worker leaves, and what it has sent is lost.
    Leave(Index),
    /// A worker is given up, but does not know.
    Silence(Index),
    /// Such a worker works on, and all that it has sent arrives.
    Late(Index),
    Deliver,
    Snapshots,
    /// The driver is killed, and starts again from the ledger.
    Restart,
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        8 => any::<bool>().prop_map(|wide| Event::Join { wide }),
        60 => any::<Index>().prop_map(Event::Act),
        25 => any::<Index>().prop_map(Event::Save),
        80 => any::<Index>().prop_map(Event::Arrive),
        1 => any::<Index>().prop_map(Event::Leave),
        3 => any::<Index>().prop_map(Event::Silence),
        6 => any::<Index>().prop_map(Event::Late),
        8 => Just(Event::Deliver),
        3 => Just(Event::Snapshots),
        1 => Just(Event::Restart),
    ]
}

fn task() -> impl Strategy<Value = Task> {
    let ticks = prop_oneof![6 => 1..3_u64, 1 => 1..120_u64];
    (ticks, prop::bool::weighted(0.8), prop::bool::weighted(0.015), prop::bool::weighted(0.05))
        .prop_map(|(ticks, writes, fails, large)| Task { ticks, writes, fails, large })
}

/// A few of these take turns.
fn long_task() -> impl Strategy<Value = Task> {
    (100..200_u64, prop::bool::weighted(0.2), prop::bool::weighted(0.1)).prop_map(|(ticks, writes, fails)| Task {
        ticks,
        writes,
        fails,
        large: false,
    })
}

fn happen(fleet: &mut Fleet, event: Event) {
    let count = fleet.workers.len();
    match event {
        Event::Join { wide } if count < MAX_WORKERS => {
            fleet.join(wide, if wide { SizeFilter::Small } else { SizeFilter::All })
        }
        Event::Deliver => fleet.deliver(),
        Event::Snapshots => fleet.scheduler.request_snapshots(),
        Event::Restart => {
            let ledger = fleet.scheduler.ledger();
            let (chunks, resume_points) =
                (ledger.chunks().cloned().collect(), ledger.resume_points().cloned().collect());
            let ledger = Ledger::from_parts(ledger.delivered(), ledger.end(), chunks, resume_points).unwrap();
            fleet.scheduler = Scheduler::new(ledger, TIGHT);
            fleet.workers.clear();
            fleet.given_up.clear();
        }
        Event::Late(worker) if !fleet.given_up.is_empty() => {
            let position = worker.index(fleet.given_up.len());
            let worker = &mut fleet.given_up[position];
            worker.act(&fleet.tasks);
            worker.reports.drain(..).for_each(|late| fleet.scheduler.report(worker.id, late));
        }
        _ if count == 0 => {}
        Event::Act(worker) => {
            let worker = &mut fleet.workers[worker.index(count)];
            if worker.reports.len() < WINDOW {
                worker.act(&fleet.tasks);
            }
        }
        Event::Save(worker) => {
            let worker = &mut fleet.workers[worker.index(count)];
            if worker.reports.len() < WINDOW {
                worker.handle(Command::Snapshot, &fleet.tasks);
            }
        }
        Event::Arrive(worker) => {
            let worker = &mut fleet.workers[worker.index(count)];
            if !worker.reports.is_empty() {
                fleet.scheduler.report(worker.id, worker.reports.remove(0));
            }
        }
        Event::Silence(worker) => {
            let worker = fleet.workers.swap_remove(worker.index(count));
            fleet.scheduler.leave(worker.id);
            fleet.given_up.push(worker);
        }
        Event::Leave(worker) => fleet.scheduler.leave(fleet.workers.swap_remove(worker.index(count)).id),
        Event::Join { .. } | Event::Late(_) => {}
    }
    fleet.send_commands();
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn each_value_comes_once_and_in_order_within_the_bound_while_one_worker_lives(
        tasks in prop_oneof![3 => prop::collection::vec(task(), 0..80), 1 => prop::collection::vec(long_task(), 3..8)],
        events in prop::collection::vec(event(), 0..900),
        survivors in 0..3_usize,
        rescuer in prop::sample::select(&[SizeFilter::All, SizeFilter::Large][..]),
    ) {
        let mut fleet = Fleet::new(tasks, TIGHT);
        let under_way = MAX_WORKERS * (WINDOW + 1) * SLICE as usize;
        for event in events {
            happen(&mut fleet, event);
            prop_assert!(fleet.scheduler.ledger().size() <= TIGHT.waiting + TIGHT.ready + under_way);
        }
        for gone in fleet.workers.split_off(survivors.min(fleet.workers.len())) {
            fleet.scheduler.leave(gone.id);
        }
        if !fleet.workers.iter().any(|survivor| survivor.profile.size_filter == SizeFilter::All) {
            fleet.join(false, rescuer);
            if rescuer == SizeFilter::Large {
                fleet.join(true, SizeFilter::Small);
            }
        }
        fleet.finish();
        prop_assert_eq!(&fleet.delivered, &fleet.expected());
    }
}

fn plain(ticks: u64) -> Task {
    Task { ticks, ..Task::default() }
}

#[test]
fn a_heavy_hundredth_of_neighbouring_microtasks_is_shared_out() {
    let tasks: Vec<_> = (0..10_000).map(|number| plain(if number / 100 == 57 { 2000 } else { 1 })).collect();
    let total: u64 = tasks.iter().map(|task| task.ticks).sum();
    let mut fleet = Fleet::new(tasks, BufferLimits::default());
    (0..4).for_each(|_| fleet.join(false, SizeFilter::All));
    let ideal = total / SLICE / 4;
    assert!(fleet.finish() < ideal + ideal / 20);
}

#[test]
fn long_microtasks_move_from_a_slow_wide_worker_to_idle_ones_and_lose_no_work() {
    let mut fleet = Fleet::new(vec![plain(400); 3], BufferLimits::default());
    fleet.join(true, SizeFilter::Small);
    let wide = &mut fleet.workers[0];
    fleet.scheduler.report(wide.id, wide.reports.remove(0));
    (0..2).for_each(|_| fleet.join(false, SizeFilter::All));
    fleet.finish();
    assert_eq!(fleet.scheduler.moved(), 3);
    assert_eq!(fleet.workers.iter().map(|worker| worker.ticks_done).sum::<u64>(), 1200);
}

fn lone_worker(microtasks: u64) -> (Model, WorkerId) {
    let mut scheduler = Scheduler::new(Ledger::new(microtasks), BufferLimits::default());
    let id = scheduler.join(WorkerProfile {
        pool: 0,
        wide: false,
        size_filter: SizeFilter::All,
        speed: 1,
        span_time: TICK,
        delay: Duration::ZERO,
    });
    (scheduler, id)
}

fn finishing(span: std::ops::Range<u64>) -> WorkerReport<Vec<OutputPosition>, u64> {
    let chunk = ResultChunk {
        from: OutputPosition::start_of(span.start),
        to: OutputPosition::start_of(span.end),
        results: Vec::new(),
    };
    WorkerReport { chunks: vec![chunk], ..WorkerReport::default() }
}

#[test]
fn the_cost_of_a_job_follows_its_spans_and_not_its_microtasks() {
    let (mut scheduler, id) = lone_worker(i64::MAX as u64);
    for _ in 0..100 {
        let Some((_, Command::Run { span, .. })) = scheduler.take_commands().pop() else { break };
        scheduler.report(id, finishing(span));
    }
    assert_eq!((scheduler.unfinished(), scheduler.ledger().chunks().len()), (0, 1));
}

#[test]
fn a_worker_that_reports_what_it_was_not_given_is_dismissed_and_its_work_freed() {
    let (mut scheduler, id) = lone_worker(10);
    scheduler.report(id, finishing(0..10));
    assert!(matches!(scheduler.take_commands().pop(), Some((_, Command::Dismiss))));
    assert_eq!((scheduler.unassigned(), scheduler.ready()), (10, None));
}

#[test]
fn work_that_is_taken_back_for_an_unmeasured_worker_goes_to_that_worker() {
    let span_time = Duration::from_millis(10);
    let profile = |pool, speed| WorkerProfile {
        pool,
        wide: false,
        size_filter: SizeFilter::All,
        speed,
        span_time,
        delay: Duration::ZERO,
    };
    let mut scheduler = Scheduler::<Vec<OutputPosition>, ()>::new(Ledger::new(1), BufferLimits::default());
    // The first proves ten times as fast as it has claimed, so the second is expected to be five times as fast as that.
    let first = scheduler.join(profile(0, 1000));
    let second = scheduler.join(profile(1, 5000));
    for _ in 0..3 {
        scheduler.report(first, WorkerReport { steps: 100, busy: span_time, ..WorkerReport::default() });
    }
    assert!(matches!(scheduler.take_commands().last(), Some(&(id, Command::Evacuate)) if id == first));
    scheduler.report(first, WorkerReport { returned: std::iter::once(0..1).collect(), ..WorkerReport::default() });
    assert!(matches!(scheduler.take_commands()[..], [(id, Command::Run { .. })] if id == second));
}

/// One that has 10 ms for a span, and is so far away.
fn distant(pool: u64, delay_ms: u64) -> WorkerProfile {
    let (span_time, delay) = (Duration::from_millis(10), Duration::from_millis(delay_ms));
    WorkerProfile { pool, wide: false, size_filter: SizeFilter::All, speed: 1000, span_time, delay }
}

fn last_span(scheduler: &mut Model) -> std::ops::Range<u64> {
    let Some((_, Command::Run { span, .. })) = scheduler.take_commands().pop() else { panic!("it has no work") };
    span
}

#[test]
fn a_distant_worker_gets_no_work_that_near_ones_would_finish_before_it_answers() {
    for (microtasks, gets_work) in [(50, false), (500, true)] {
        let mut scheduler = Model::new(Ledger::new(microtasks), BufferLimits::default());
        let near = scheduler.join(distant(0, 0));
        let span = last_span(&mut scheduler);
        scheduler.report(near, WorkerReport { busy: Duration::from_millis(1), steps: 1, ..finishing(span) });
        let far = scheduler.join(distant(1, 80));
        assert_eq!(scheduler.take_commands().iter().any(|(id, _)| *id == far), gets_work, "{microtasks}");
    }
}

#[test]
fn a_worker_with_lanes_gets_whole_gangs() {
    let mut scheduler = Model::new(Ledger::new(100_000), BufferLimits::default());
    let (id, mut sizes) = (scheduler.join(distant(0, 0)), Vec::new());
    for _ in 0..10 {
        let span = last_span(&mut scheduler);
        sizes.push(span.end - span.start);
        // 75 would fill its time.
        let busy = Duration::from_micros(133 * (span.end - span.start));
        scheduler.report(id, WorkerReport { busy, steps: 1, capacity: 32, ..finishing(span) });
    }
    assert_eq!(sizes[5..], [64; 5]);
}
