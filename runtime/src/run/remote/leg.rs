//! Legs: work whose end is fixed in steps, so that every honest machine gives the same report for it, bit for bit.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use cmm_vm::snapshot::Snapshot;

use super::relay::{Relay, Uplink};
use super::wire::News;
use crate::Job;
use crate::run::code::{Code, Translations};
use crate::run::hub::{Hub, Report};
use crate::run::runner::Runner;
use crate::run::{RunError, thread};
use crate::scheduler::pacing::{LEG_BYTES, REPORT_TIME};
use crate::scheduler::{self, Intake, Profile};

/// A leg goes in strides of this many steps, and looks at its output after each. That is part of the protocol.
const STRIDE: u64 = 1 << 22;

pub(super) type Leg = scheduler::Leg<Snapshot>;

/// Why a leg has no report.
pub(super) enum Unfinished<B> {
    OutOfMemory { microtask: u64 },
    Dropped(B),
}

impl Leg {
    /// The report gives back all that is left of the span. `between` is called after each stride with its time.
    pub(super) fn run<B>(
        self,
        job: &Job,
        code: Code,
        mut between: impl FnMut(Duration) -> ControlFlow<B>,
    ) -> Result<Report, Unfinished<B>> {
        let out_of_memory = |microtask| Unfinished::OutOfMemory { microtask };
        let (started, mut steps) = (Instant::now(), 0_u64);
        // A runner that has worked before may keep values that mean nothing, but would show in the report's bytes.
        let mut runner = Runner::new(job, code);
        runner.assign(self.span, self.begun);
        while steps < self.allowance && !runner.has_ended() && runner.gathered() < LEG_BYTES {
            let clock = Instant::now();
            steps = steps.saturating_add(runner.stride((self.allowance - steps).min(STRIDE)).map_err(out_of_memory)?);
            if let ControlFlow::Break(cause) = between(clock.elapsed()) {
                return Err(Unfinished::Dropped(cause));
            }
        }
        let busy = started.elapsed();
        Ok(Report { steps, busy, ..runner.conclude().map_err(out_of_memory)? })
    }
}

/// Runs one seat's legs until no more can come. Each order takes the place of the one before.
pub(super) fn serve(
    hub: &Arc<Hub>,
    uplink: &Arc<Uplink>,
    translations: &Arc<Translations>,
    seat: u64,
    orders: &Receiver<Option<Leg>>,
) {
    let Some(first) = translations.first(hub) else { return };
    let profile = Profile { pool: thread::POOL, wide: false, intake: Intake::All, speed: 0, span_time: Duration::ZERO };
    let mut relay = Relay::new(uplink, hub.job.round(), seat, profile);
    let mut next = None;
    loop {
        relay.set_busy(next.is_some());
        let Some(leg): Option<Leg> = next.take() else {
            let Ok(order) = orders.recv() else { return };
            next = order;
            continue;
        };
        let (case, mut last_word) = (leg.case, Instant::now());
        let ran = leg.run(&hub.job, translations.better().unwrap_or(&first).clone(), |busy| {
            if last_word.elapsed() >= REPORT_TIME {
                relay.send(News::Striding { seat });
                last_word = Instant::now();
            }
            match orders.recv_timeout(hub.options.pace.as_ref().map_or(Duration::ZERO, |pace| pace.rest_after(busy))) {
                Err(RecvTimeoutError::Timeout) => ControlFlow::Continue(()),
                order => ControlFlow::Break(order.ok().flatten()),
            }
        });
        match ran {
            Ok(report) => relay.send(News::Verdict { seat, case, steps: report.steps, busy: report.busy, report }),
            Err(Unfinished::Dropped(order)) => next = order,
            Err(Unfinished::OutOfMemory { microtask }) => {
                // The seat leaves. Only the last has had all the memory to itself.
                return hub.tell(|shared| {
                    shared.threads -= 1;
                    if shared.threads == 0 {
                        shared.error.get_or_insert(RunError::OutOfMemory { microtask });
                    }
                });
            }
        }
    }
}
