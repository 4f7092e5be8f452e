//! A job on a provider: threads and devices as in a local run, under the orders of a consumer's scheduler.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};

use super::leg::{self, Leg};
use super::relay::Uplink;
use super::wire::{Manner, News, Order, Parcel};
use crate::run::crew::{Crew, Situation};
use crate::run::hub::{Command, Hub, Report};
use crate::run::{CodeCache, Options, RunError, Warning};
use crate::scheduler::{Ledger, WorkerId};
use crate::wire::require;
use crate::{DecodeError, Job};

/// Does what a [`Foreman`](super::Foreman) orders. Orders that make no sense can make it panic, though never break
/// the sandbox, so it belongs in a process of its own.
pub struct Outpost {
    /// In its first round.
    job: Job,
    options: Options,
    uplink: Arc<Uplink>,
    round: Option<Round>,
}

struct Round {
    hub: Arc<Hub>,
    crew: Crew,
    /// For each seat, if it runs legs.
    legs: Vec<mpsc::Sender<Option<Leg>>>,
}

impl Outpost {
    /// `post` is called on many threads, and may block while the network is behind.
    pub fn new(job: Job, options: Options, post: impl Fn(&Parcel) + Send + Sync + 'static) -> Outpost {
        let options = Options { code: Some(CodeCache::default()), ..options };
        Outpost { job, options, uplink: Arc::new(Uplink::new(Box::new(post))), round: None }
    }

    /// Takes the next order.
    pub fn obey(&mut self, order: impl AsRef<[u8]>) -> Result<(), DecodeError> {
        // The order's bytes go before a seat gets its snapshots, which it copies once more.
        match (Order::read(order.as_ref(), self.round.as_ref().map_or(&self.job, |round| &round.hub.job))?, &self.round)
        {
            (Order::Round { round, fed, manner }, _) => return self.begin(round, fed, manner),
            (Order::Command { seat, command }, Some(Round { hub, .. })) => {
                drop(order);
                hub.lock().mailboxes.get(&WorkerId(seat)).map(|mailbox| mailbox.send(command));
            }
            (Order::Leg { seat, leg }, Some(Round { legs, .. })) => {
                drop(order);
                legs.get(seat as usize).map(|seat| seat.send(leg));
            }
            (_, None) => return Err(DecodeError::Malformed("work before its round")),
        }
        Ok(())
    }

    fn begin(&mut self, round: u64, fed: &[u8], manner: Manner) -> Result<(), DecodeError> {
        require(round < self.job.rounds(), "a round that the job does not have")?;
        let job = if round == 0 { self.job.clone() } else { self.job.in_round(round, fed.to_vec())? };
        let manner = *self.uplink.manner.get_or_init(|| manner);
        if manner.wary {
            self.options.threads = Some(NonZeroUsize::MIN);
        }
        let (hub, crew) = match self.round.take() {
            Some(Round { hub, mut crew, .. }) => {
                hub.lock().close();
                crew.stand_down();
                let hub = hub.successor(&job, Ledger::new(0));
                crew.move_to(&hub);
                (hub, crew)
            }
            None => {
                let hub = Hub::new(&job, &self.options, Ledger::new(0), Some(Arc::clone(&self.uplink)));
                if manner.in_legs && self.options.names_a_device() {
                    let text =
                        "uses its CPU, as a device cannot stop at the exact step for --replicas or --pause-after";
                    self.uplink.send(round, News::Warning(text.into()));
                }
                (Arc::clone(&hub), Crew::new(&hub))
            }
        };
        let seats = if manner.in_legs { (self.options.cores() as u64).min(job.microtasks()) } else { 0 };
        hub.lock().threads += seats;
        let legs = (0..seats).map(|seat| self.open_seat(&hub, seat)).collect();
        self.round = Some(Round { hub, crew, legs });
        self.glance();
        Ok(())
    }

    fn open_seat(&self, hub: &Arc<Hub>, seat: u64) -> mpsc::Sender<Option<Leg>> {
        let (sender, orders) = mpsc::channel();
        let (uplink, translations) = (Arc::clone(&self.uplink), self.options.code.clone().unwrap_or_default().0);
        let started = hub.spawn("cmm worker", move |hub| leg::serve(hub, &uplink, &translations, seat, &orders));
        started.unwrap_or_else(|error| hub.fail(error));
        sender
    }

    /// Starts the threads and devices that are due, and passes on what has gone wrong. It must be called every few
    /// milliseconds. The result is how many seats have been at work at once since the last call.
    pub fn glance(&mut self) -> u32 {
        let Some(Round { hub, crew, legs }) = &mut self.round else { return 0 };
        let mut shared = hub.lock();
        assert!(!shared.panicked, "a worker has panicked");
        // Only the consumer knows what others have finished.
        let (span, finished) = (hub.job.span(), shared.engines.iter().map(|engine| engine.microtasks).sum());
        let situation = Situation {
            unfinished: span.end - span.start,
            finished,
            steps: shared.steps(),
            device_settled: shared.device_settled,
            short_of_memory: shared.short_of_memory,
        };
        let (mut error, warnings) = (shared.error.take(), std::mem::take(&mut shared.warnings));
        let recruits = legs.is_empty() && !shared.closed;
        drop(shared);
        if recruits {
            error = error.or(crew.muster(situation).err());
        }
        let warnings = warnings.iter().map(saying);
        let error = error.map(|error| match error {
            RunError::OutOfMemory { microtask } => News::OutOfMemory { microtask },
            other => News::Failed(other.to_string()),
        });
        warnings.chain(error).for_each(|news| self.uplink.send(hub.job.round(), news));
        self.uplink.take_load()
    }

    /// Hands all work back, with snapshots of what is running, and returns once that has been posted.
    pub fn leave(self) {
        let Some(Round { hub, .. }) = self.round else { return };
        self.uplink.leaving.store(true, Ordering::Relaxed);
        self.uplink.send(hub.job.round(), News::Leaving);
        hub.lock().mailboxes.values().for_each(|mailbox| _ = mailbox.send(Command::Evacuate));
        hub.clear();
        let warnings = std::mem::take(&mut hub.lock().warnings);
        warnings.iter().for_each(|warning| self.uplink.send(hub.job.round(), saying(warning)));
    }
}

fn saying(warning: &Warning) -> News<Report> {
    News::Warning(format!("says: {warning}"))
}
