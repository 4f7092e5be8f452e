//! What needs the consumer's own workers or a pause. `proof/tests/protocol.rs` has whole runs on providers.

use std::time::Duration;

use bytes::Bytes;
use cmm_scheduler::{BufferLimits, Command, Digest, Ledger, Payload, Scheduler, SizeFilter, WorkerId, WorkerProfile};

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
    let profile = WorkerProfile { pool: 0, wide: false, size_filter: SizeFilter::All, speed: 1, span_time: SECOND };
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
    host.handle_message(ToProvider::StartRound { round: 0, input: Bytes::new(), settings: HostSettings::default() });
    let worker = host.add_worker(0, 0, false, SizeFilter::All).unwrap();
    for quarter in 1..=20 {
        host.note_unit_progress(worker, quarter * SECOND / 4);
        host.handle_message(ToProvider::Instruct { worker, instruction: Instruction::WorkUnit(None) });
    }
    let messages = std::iter::from_fn(|| host.poll_transmit());
    assert_eq!(messages.filter(|envelope| matches!(envelope.message, ToConsumer::UnitProgress { .. })).count(), 5);
}
