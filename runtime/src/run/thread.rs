//! The scheduler's driver for one CPU thread: it takes commands, has a runner work for a slice, and reports.

use std::sync::Arc;
use std::time::Duration;

use super::code::Translations;
use super::hub::{Command, Hub, Report};
use super::port::{Dismissed, Port};
use super::runner::Runner;
use super::{RunError, Warning};
use crate::scheduler::{Intake, Profile, Throttle};

/// The pool of all CPU threads. Devices come after it.
pub(super) const POOL: u32 = 0;

/// A span costs some microseconds to hand out, and a job's threads end within about one span of each other.
const SPAN_TIME: Duration = Duration::from_millis(2);

/// Works until the run is over.
pub(super) fn work(hub: &Arc<Hub>, translations: &Arc<Translations>, intake: Intake) {
    // A reserve for a device is seldom needed, so it translates nothing until it is.
    if intake == Intake::All && translations.first(hub).is_none() {
        return;
    }
    let speed = if cfg!(feature = "jit") { 2_000_000_000 } else { 400_000_000 };
    let profile = Profile { pool: POOL, wide: false, intake, speed, span_time: SPAN_TIME };
    if let Some(mut port) = Port::join(hub, profile) {
        let (Ok(()) | Err(Dismissed)) = serve(hub, translations, &mut port);
    }
}

fn serve(hub: &Arc<Hub>, translations: &Arc<Translations>, port: &mut Port) -> Result<(), Dismissed> {
    let mut command = port.command(true)?;
    let code = translations.first(hub).ok_or(Dismissed)?;
    let mut engine = code.engine.to_string();
    let mut runner = Runner::new(&hub.job, code);
    add_lanes(&mut runner, hub, translations);
    let mut throttled = false;
    let mut has_failed_alone = false;
    let mut has_warned = false;
    let mut bookmark = |runner: &Runner| {
        let bookmark = runner.bookmark();
        if let (None, Some(microtask), false) = (&bookmark, runner.running(), has_warned) {
            has_warned = true;
            hub.warn(Warning::Unsaved { microtask });
        }
        bookmark
    };
    loop {
        let mut report = Report::default();
        let mut ended = 0;
        match command {
            Some(Command::Run { span, begun }) => runner.assign(span, begun),
            Some(Command::Shed { keep }) => ended = runner.shed(keep, &mut report),
            Some(Command::Cancel(from)) => runner.cancel(from),
            Some(Command::Throttle(throttle)) => throttled = throttle == Throttle::Closed,
            Some(Command::Snapshot) => {
                report.bookmarks.extend(bookmark(&runner));
                runner.bookmark_lanes(&mut report);
                report.snapshotted = true;
            }
            Some(Command::Evacuate) => {
                report.bookmarks.extend(bookmark(&runner));
                ended = runner.evacuate(&mut report);
            }
            Some(Command::Dismiss) => return Err(Dismissed),
            None => {
                if let Some(better) = translations.better().filter(|better| better.engine != runner.code().engine) {
                    engine = better.engine.to_string();
                    runner.switch(better.clone());
                    add_lanes(&mut runner, hub, translations);
                }
                let allowance = port.allowance(runner.code().slice());
                let is_rationed = hub.options.pause_after.is_some();
                if allowance == 0 && !runner.is_between_safepoints() {
                    port.out_of_steps();
                } else if let Err(microtask) = runner.work(allowance, is_rationed, &mut report, &mut ended) {
                    // All its memory is free again. The last thread tries once more, as others may have held some.
                    report.returned.push(runner.abandon());
                    let retired = port.retire();
                    if retired || std::mem::replace(&mut has_failed_alone, true) {
                        if !retired {
                            hub.fail(RunError::OutOfMemory { microtask });
                        }
                        port.report(&engine, ended, report);
                        return Ok(());
                    }
                }
            }
        }
        if let Some(stats) = runner.take_lane_stats() {
            hub.lock().lanes.get_or_insert_default().add(stats);
        }
        report.room = runner.room();
        if !report.busy.is_zero() || !report.pieces.is_empty() || !report.returned.is_empty() || report.snapshotted {
            port.report(&engine, ended, report);
        }
        command = port.command(throttled || runner.is_idle())?;
    }
}

/// Lets a runner use lanes if it is on the JIT.
#[cfg(feature = "jit")]
fn add_lanes(runner: &mut Runner, hub: &Hub, translations: &Translations) {
    match hub.options.lane_options() {
        Ok(options) if runner.code().engine == super::Engine::Jit => {
            let is_profiled = hub.options.profiler.is_some() || hub.options.tracer.is_some();
            runner.use_lanes(super::lanes::Lanes::new(&hub.job, options, is_profiled, &translations.lanes));
        }
        Ok(_) => {}
        Err(error) => hub.fail(error),
    }
}

#[cfg(not(feature = "jit"))]
fn add_lanes(_: &mut Runner, _: &Hub, _: &Translations) {}
