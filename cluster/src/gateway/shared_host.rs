//! A [`WorkerHost`] that the tasks of one job on one tab share.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use cmm_job::Job;
use cmm_protocol::codec::EncodedEnvelope;
use cmm_protocol::{HostAction, Instruction, WorkerHost};
use cmm_scheduler::{SizeFilter, WorkerId};
use cmm_vm::snapshot::Snapshot;
use tokio::sync::{Notify, mpsc};

use crate::common::lock;
use crate::pipe::FromWorker;

/// Workers wait while so many messages have not been taken for the consumer.
const MAX_PENDING: usize = 4;

/// The host, and the queues that its actions go to.
pub(super) struct SharedHost {
    state: Mutex<HostState>,
    /// The host's times count from here.
    started: Instant,
    /// The host has a message for the consumer, and one has been taken.
    pub has_message: Notify,
    has_room: Notify,
    /// The bytes of the consumer's messages that have not been read yet.
    pub backlog: AtomicU64,
}

#[derive(Default)]
struct HostState {
    host: WorkerHost<Job>,
    inboxes: HashMap<WorkerId, mpsc::UnboundedSender<Instruction<Snapshot>>>,
    /// The action that starts a round, until the job's task takes it.
    next_round: Option<HostAction<Snapshot>>,
}

impl SharedHost {
    pub fn new() -> SharedHost {
        SharedHost {
            state: Mutex::default(),
            started: Instant::now(),
            has_message: Notify::new(),
            has_room: Notify::new(),
            backlog: AtomicU64::new(0),
        }
    }

    /// Adds a worker to this round, unless the host refuses it, and gives the queue of its instructions.
    pub fn add_worker(&self, round: u64) -> Option<(WorkerId, mpsc::UnboundedReceiver<Instruction<Snapshot>>)> {
        let id = self.with(|host, _| host.add_worker(round, 0, false, SizeFilter::All))?;
        let (inbox, instructions) = mpsc::unbounded_channel();
        lock(&self.state).inboxes.insert(id, inbox);
        Some((id, instructions))
    }

    /// Has a worker hand its work back, after which its instructions end.
    pub fn drain_worker(&self, id: WorkerId) {
        self.with(|host, _| host.drain_worker(id));
        lock(&self.state).inboxes.remove(&id);
    }

    /// The action that starts a round, if one has come. The instructions of all workers so far then end.
    pub fn take_next_round(&self) -> Option<HostAction<Snapshot>> {
        let state = &mut *lock(&self.state);
        state.next_round.take().inspect(|_| state.inboxes.clear())
    }

    /// Calls `change` with the host and the time, and then carries out the host's actions.
    pub fn with<T>(&self, change: impl FnOnce(&mut WorkerHost<Job>, Duration) -> T) -> T {
        let state = &mut *lock(&self.state);
        let result = change(&mut state.host, self.started.elapsed());
        while let Some(action) = state.host.poll_action() {
            match action {
                HostAction::Instruct(id, instruction) => _ = state.inboxes.get(&id).map(|it| it.send(instruction)),
                HostAction::StartRound { .. } => state.next_round = Some(action),
            }
        }
        if state.host.pending_transmits() > 0 {
            self.has_message.notify_one();
        }
        result
    }

    /// Waits while the network is behind.
    pub async fn wait_for_room(&self) {
        loop {
            let has_room = self.has_room.notified();
            if lock(&self.state).host.pending_transmits() < MAX_PENDING {
                return;
            }
            has_room.await;
        }
    }

    pub fn take_message(&self) -> Option<FromWorker> {
        let envelope = lock(&self.state).host.poll_transmit()?;
        self.has_room.notify_waiters();
        let (encoded, mut bytes) = (EncodedEnvelope::new(&envelope), Vec::new());
        encoded.write_to(&mut bytes).expect("writing to a Vec does not fail");
        let kind = if envelope.message.is_background() { FromWorker::BackgroundWork } else { FromWorker::Work };
        Some(kind(bytes.into()))
    }
}
