//! What needs the consumer's own workers or a pause. `proof/tests/protocol.rs` has whole runs on providers.

use std::time::Duration;

use bytes::Bytes;
use cmm_scheduler::{
    BufferLimits, Command, Digest, Ledger, OutputPosition, Payload, ResultChunk, Scheduler, SizeFilter, WorkerId,
    WorkerProfile,
};

use super::{Action, ConnectionId, Dispatcher, ProviderInfo};
use crate::{Envelope, HostSettings, Instruction, RemoteOptions, Report, ToConsumer, ToProvider, WorkerHost, Workload};

const SECOND: Duration = Duration::from_secs(1);
const CONNECTION: ConnectionId = ConnectionId { transport: 0, number: 0 };
const WORKER: WorkerId = WorkerId(0);

#[derive(Debug)]
struct Nothing;

impl Payload for Nothing {
    fn size(&self) -> usize {
        0
    }

    fn append(&mut self, _: Nothing) {}
}

impl Workload for Nothing {
    type Results = Nothing;
    type Snapshot = ();

    fn snapshot_steps((): &()) -> u64 {
        0
    }

    fn snapshot_size((): &()) -> usize {
        0
    }

    fn digest(_: &Report<Nothing>) -> Digest {
        Digest::default()
    }
}

/// The actions that follow once so much time has passed.
fn actions_at(dispatcher: &mut Dispatcher<Nothing>, now: Duration) -> Vec<Action<()>> {
    let mut actions: Vec<_> = std::iter::from_fn(|| dispatcher.poll_action(now)).collect();
    dispatcher.handle_timeout(now);
    actions.extend(std::iter::from_fn(|| dispatcher.poll_action(now)));
    actions
}

/// A job of so many microtasks, the first of which a provider's only worker has been given.
fn started(microtasks: u64, only_work_units: bool) -> Dispatcher<Nothing> {
    let mut dispatcher =
        Dispatcher::new(Scheduler::new(Ledger::new(microtasks), BufferLimits::default()), RemoteOptions::default());
    dispatcher.start_round(0, Bytes::new(), Duration::ZERO);
    let info =
        ProviderInfo { name: "a".into(), speed: 1, round_trip: Duration::ZERO, only_work_units, may_stall: true };
    dispatcher.connect(CONNECTION, info, Duration::ZERO);
    let message = ToConsumer::Joined { worker: WORKER, pool: 0, wide: false, size_filter: SizeFilter::All };
    dispatcher.handle_message(CONNECTION, Envelope { round: 0, message }, Duration::ZERO);
    assert!(actions_at(&mut dispatcher, Duration::ZERO).iter().any(is_instruction));
    dispatcher
}

fn is_instruction(action: &Action<()>) -> bool {
    matches!(action, Action::Transmit(_, ToProvider::Instruct { .. }))
}

#[test]
fn the_own_cores_take_over_a_unit_that_an_executor_holds_for_10_s_and_the_executor_returns() {
    let mut dispatcher = started(2, true);
    let profile = WorkerProfile {
        pool: 0,
        wide: false,
        size_filter: SizeFilter::All,
        speed: 1,
        span_time: SECOND,
        delay: Duration::ZERO,
    };
    let own = dispatcher.scheduler_mut().join(profile);
    assert!(
        matches!(&actions_at(&mut dispatcher, SECOND)[..], [Action::Command(_, Command::Run { span, .. })] if *span == (1..2))
    );
    assert!(actions_at(&mut dispatcher, 9 * SECOND).is_empty() && dispatcher.scheduler().unassigned() == 0);

    assert!(
        !actions_at(&mut dispatcher, 10 * SECOND)
            .iter()
            .any(|action| matches!(action, Action::Close(_) | Action::Warn(_)))
    );
    assert_eq!((dispatcher.scheduler().unassigned(), dispatcher.scheduler().current_microtask(own)), (1, Some(1)));

    let message =
        ToConsumer::UnitReport { worker: WORKER, unit: 1, report: Report::<Nothing>::default(), digest: None };
    dispatcher.handle_message(CONNECTION, Envelope { round: 0, message }, 11 * SECOND);
    assert!(actions_at(&mut dispatcher, 11 * SECOND).iter().any(is_instruction));
}

#[test]
fn a_pause_waits_only_2_s_for_a_worker_that_makes_no_progress() {
    let mut dispatcher = started(1, false);
    dispatcher.scheduler_mut().pause();
    // As if it had been told to evacuate before the pause, it gets no command now.
    dispatcher.scheduler_mut().take_commands();
    assert!(actions_at(&mut dispatcher, SECOND).is_empty());
    assert!(actions_at(&mut dispatcher, 2 * SECOND).iter().any(|action| matches!(action, Action::Close(CONNECTION))));
    assert!(dispatcher.scheduler().is_idle());
}

#[test]
fn a_slow_worker_whose_every_unit_is_overtaken_still_shows_progress() {
    let mut host = WorkerHost::<Nothing>::default();
    host.handle_message(
        ToProvider::StartRound { round: 0, input: Bytes::new(), settings: HostSettings::default() },
        Duration::ZERO,
    );
    let worker = host.add_worker(0, 0, false, SizeFilter::All).unwrap();
    for quarter in 1..=20 {
        host.note_unit_progress(worker, quarter * SECOND / 4);
        host.handle_message(ToProvider::Instruct { worker, instruction: Instruction::WorkUnit(None) }, Duration::ZERO);
    }
    let messages = std::iter::from_fn(|| host.poll_transmit());
    assert_eq!(messages.filter(|envelope| matches!(envelope.message, ToConsumer::UnitProgress { .. })).count(), 5);
}

const MILLISECOND: Duration = Duration::from_millis(1);

fn finished(span: std::ops::Range<u64>, busy: Duration) -> Report<Nothing> {
    let [from, to] = [span.start, span.end].map(OutputPosition::start_of);
    let (chunks, steps) = (vec![ResultChunk { from, to, results: Nothing }], 1000 * (span.end - span.start));
    Report::<Nothing> { chunks, steps, busy, ..Report::<Nothing>::default() }
}

/// The milliseconds that 40 rounds take, of so many microtasks of 10 ms each. One own thread has the help of one as fast
/// on a provider, whose input takes `start` to arrive, and whose other messages take half of `round_trip`.
fn time_of_rounds(microtasks: u64, start: Duration, round_trip: Duration) -> u32 {
    let scheduler = Scheduler::new(Ledger::new(0), BufferLimits::default());
    let mut dispatcher = Dispatcher::<Nothing>::new(scheduler, RemoteOptions::default());
    dispatcher.expect_rounds();
    let info = ProviderInfo { name: "a".into(), speed: 100_000, round_trip, only_work_units: false, may_stall: false };
    dispatcher.connect(CONNECTION, info, Duration::ZERO);
    let (mut now, mut incoming) = (Duration::ZERO, Vec::new());
    for round in 0..40 {
        dispatcher.prepare_round(Ledger::new(microtasks));
        dispatcher.start_round(round, Bytes::new(), now);
        let profile = WorkerProfile {
            pool: 0,
            wide: false,
            size_filter: SizeFilter::All,
            speed: 1,
            span_time: MILLISECOND,
            delay: Duration::ZERO,
        };
        let (own, mut running) = (dispatcher.scheduler_mut().join(profile), None);
        while dispatcher.scheduler().unfinished() > 0 {
            for action in actions_at(&mut dispatcher, now) {
                let time_of = |span: &std::ops::Range<u64>| 10 * MILLISECOND * (span.end - span.start) as u32;
                match action {
                    Action::Command(_, Command::Run { span, .. }) => {
                        running = Some((now + time_of(&span), finished(span.clone(), time_of(&span))));
                    }
                    Action::Transmit(_, ToProvider::StartRound { round, .. }) => {
                        let message =
                            ToConsumer::Joined { worker: WORKER, pool: 0, wide: false, size_filter: SizeFilter::All };
                        incoming.push((now + start + round_trip, Envelope { round, message }));
                    }
                    Action::Transmit(
                        _,
                        ToProvider::Instruct { instruction: Instruction::Command(Command::Run { span, .. }), .. },
                    ) => {
                        let message =
                            ToConsumer::Report { worker: WORKER, report: finished(span.clone(), time_of(&span)) };
                        incoming.push((now + time_of(&span) + round_trip, Envelope { round, message }));
                    }
                    _ => {}
                }
            }
            now += MILLISECOND;
            if let Some((_, report)) = running.take_if(|(due, _)| *due <= now) {
                dispatcher.handle_report(own, report);
            }
            for (_, envelope) in incoming.extract_if(.., |(due, _)| *due <= now) {
                dispatcher.handle_message(CONNECTION, envelope, now);
            }
        }
    }
    now.as_millis() as u32
}

#[test]
fn a_distant_provider_never_slows_rounds_down_by_a_tenth_and_speeds_long_ones_up() {
    for (start, round_trip) in [(0, 80), (0, 300), (150, 80), (30_000, 2), (0, 2)] {
        for microtasks in [2, 5, 12, 20, 35, 60, 400] {
            let share = f64::from(time_of_rounds(microtasks, start * MILLISECOND, round_trip * MILLISECOND))
                / (400 * microtasks) as f64;
            let most = if microtasks == 400 && start < 1000 { 0.8 } else { 1.1 };
            assert!(share < most, "{share} for {microtasks} microtasks, {start} ms and {round_trip} ms");
        }
    }
}
