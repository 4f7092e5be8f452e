//! A runner's part in lanes: giving them their turn, and going on with or giving back what they hand over.

use std::ops::Range;

use cmm_job::results::OutputCursor;
use cmm_job::{Engine, Job};
use cmm_protocol::Report;
use cmm_scheduler::{OutputPosition, PartialTask, ResumePoint};
use cmm_vm::{HandedOver, Handover};

use super::{Fuel, Runner};
use crate::cpu::code::CodeCache;
use crate::cpu::lanes::{LaneOptions, Lanes, RunnerState};
use crate::stats::LaneStats;

impl Runner {
    /// From now on it may use lanes, if it is on the JIT.
    pub fn use_lanes(&mut self, options: LaneOptions, is_profiled: bool, cache: &CodeCache) {
        if self.code.engine == Engine::Jit {
            self.lanes = Some(Lanes::new(&self.job, &self.parameters, options, is_profiled, cache.lanes()));
        }
    }

    /// Has its lanes time themselves by the cheaper clock.
    pub fn expect_brief_run(&mut self) {
        self.lanes.iter_mut().for_each(|lanes| lanes.is_brief = true);
    }

    /// What lanes have done since the last call, if it has any.
    pub fn take_lane_stats(&mut self) -> Option<LaneStats> {
        self.lanes.as_mut().map(Lanes::take_stats)
    }

    /// How many microtasks its next span should have at least.
    pub fn capacity(&self) -> u64 {
        self.lanes.as_ref().map_or(1, Lanes::capacity)
    }

    /// The first microtask that is in no lane.
    pub(super) fn lanes_end(&self) -> u64 {
        self.lanes.as_ref().and_then(Lanes::begun_end).unwrap_or(self.span.start)
    }

    /// Works for a slice in lanes or without, and gives the steps that were charged.
    pub(super) fn work_on_fastest(&mut self, allowance: u64, is_exact: bool) -> u64 {
        if let Some(steps) = self.work_in_lanes(allowance, is_exact) {
            return steps;
        }
        let Some(lanes) = &self.lanes else { return self.work_alone(allowance, is_exact, u64::MAX) };
        let (stopwatch, first, skipped) = (lanes.stopwatch(), self.span.start, self.machine.skipped_steps());
        let steps = self.work_alone(allowance, is_exact, self.scalar_limit());
        let skipped = self.machine.skipped_steps().wrapping_sub(skipped);
        if let Some(lanes) = &mut self.lanes {
            lanes.note_scalar(steps, skipped, first..self.span.start, stopwatch.elapsed());
        }
        steps
    }

    /// Gives nothing if it is scalar code's turn.
    fn work_in_lanes(&mut self, allowance: u64, is_exact: bool) -> Option<u64> {
        let lanes = self.lanes.as_mut().filter(|_| self.suspended.is_none() && self.handovers.is_empty())?;
        // Only scalar code pauses just where the steps run out.
        if is_exact && allowance < self.code.slice() && !lanes.is_forced() {
            self.evict();
            return None;
        }
        let mut state = RunnerState {
            span: &mut self.span,
            partial: &mut self.partial,
            recorder: &mut self.recorder,
            parameters: &mut self.parameters,
            executable: &self.code.executable,
        };
        let steps = lanes.work(if is_exact { allowance } else { u64::MAX }, &mut state)?;
        self.handovers.extend(lanes.leavers());
        let overdue = lanes.overdue_output().map(|(microtask, records)| (microtask, records.to_vec()));
        if let Some((microtask, records)) =
            overdue.filter(|_| self.recorder.failed().is_none() && self.handovers.is_empty())
        {
            self.recorder.seek(self.cursor_of(microtask));
            self.recorder.output(&records);
            self.note_reported(self.recorder.cursor().written);
        }
        Some(steps)
    }

    /// Where scalar code should stop, so that lanes can go on from there.
    fn scalar_limit(&self) -> u64 {
        let handed_over = self.handovers.back().map(|(microtask, _)| microtask + 1);
        let partial = self
            .partial
            .front()
            .map(|partial| partial.received.microtask + 1)
            .filter(|end| *end == self.span.start + 1);
        let running = self.suspended.as_ref().map(|_| self.span.start + 1);
        match &self.lanes {
            Some(lanes) if lanes.capacity() > 1 || lanes.begun_end().is_some() => {
                handed_over.or(partial).or(running).unwrap_or(lanes.scalar_limit(self.span.start))
            }
            _ => u64::MAX,
        }
    }

    /// Takes the microtasks out of the lanes, for scalar code to go on with.
    pub(super) fn evict(&mut self) {
        if let Some(lanes) = &mut self.lanes {
            self.handovers.extend(lanes.evict());
        }
    }

    pub(super) fn begin_span_in_lanes(&mut self) {
        if let Some(lanes) = &mut self.lanes {
            lanes.begin_span();
        }
    }

    /// Has the lanes drop what is no longer in the span.
    pub(super) fn trim_lanes(&mut self) {
        let is_cut = self.span.end < self.lanes_end();
        match &mut self.lanes {
            Some(lanes) if self.span.is_empty() => lanes.clear(),
            Some(_) if is_cut => self.evict(),
            Some(lanes) => lanes.truncate(self.span.end),
            None => {}
        }
        self.handovers.retain(|(microtask, _)| *microtask < self.span.end);
    }

    /// Where the output of a microtask that ran in a lane goes on: after what has been reported of it.
    fn cursor_of(&self, microtask: u64) -> OutputCursor {
        let partial = self.partial.binary_search_by_key(&microtask, |partial| partial.received.microtask);
        partial.map_or(OutputCursor::new(microtask), |found| OutputCursor::of_partial(&self.job, &self.partial[found]))
    }

    /// A microtask's output up to this place must be left out when it comes again.
    fn note_reported(&mut self, position: OutputPosition) {
        match self.partial.binary_search_by_key(&position.microtask, |partial| partial.received.microtask) {
            Ok(found) => self.partial[found].received = self.partial[found].received.max(position),
            Err(free) => self.partial.insert(free, PartialTask { received: position, resume_point: None }),
        }
    }

    /// The next microtask that scalar code must not start by itself.
    pub(super) fn next_handover(&self) -> u64 {
        self.handovers.front().map_or(u64::MAX, |(microtask, _)| *microtask)
    }

    /// Goes on with the next microtask if a lane has brought it further, and tells whether one has.
    pub(super) fn take_over(&mut self, fuel: &mut Fuel) -> bool {
        let next = self.handovers.pop_front_if(|(microtask, _)| *microtask == self.span.start);
        let Some((microtask, Handover { records, state, further_steps })) = next else { return false };
        if let HandedOver::Restarted = state {
            return false;
        }
        self.recorder.seek(self.cursor_of(microtask));
        self.partial.pop_front_if(|partial| partial.received.microtask == microtask);
        self.recorder.output(&records);
        fuel.taken += further_steps;
        match state {
            HandedOver::Paused(snapshot) => self.go_on_from(&snapshot, fuel),
            HandedOver::Finished(steps) => {
                self.recorder.finish(1, steps);
                self.span.start += 1;
            }
            HandedOver::Restarted => {}
        }
        true
    }

    /// Reports the output so far of the microtasks that are in lanes or come from them, with a resume point for each.
    pub fn save_lanes(&mut self, report: &mut Report<Job>) {
        let in_lanes = self.lanes.as_ref().map_or_else(Vec::new, Lanes::copy_out);
        let mut all: Vec<_> = self.handovers.iter().cloned().chain(in_lanes).collect();
        // One that has finished is reported in its turn.
        all.retain(|(_, handover)| matches!(handover.state, HandedOver::Paused(_)));
        self.report_handovers(all, report);
    }

    /// Gives back the microtasks from this one on that come from lanes, and the rest of the span. It counts those among
    /// them that have ended.
    pub(super) fn give_back(&mut self, from: u64, report: &mut Report<Job>) -> u64 {
        let leaving = self.handovers.split_off(self.handovers.partition_point(|(microtask, _)| *microtask < from));
        let end = self.span.end;
        let ended = self.report_handovers(leaving.into(), report);
        let starts = [from].into_iter().chain(ended.iter().map(|microtask| microtask + 1));
        let gaps = starts.zip(ended.iter().copied().chain([end])).map(|(start, end)| start..end);
        report.returned.extend(gaps.filter(|gap: &Range<u64>| !gap.is_empty()));
        self.cancel(from);
        ended.len() as u64
    }

    /// Gives the microtasks that end in the report.
    fn report_handovers(&mut self, handovers: Vec<(u64, Handover)>, report: &mut Report<Job>) -> Vec<u64> {
        if handovers.is_empty() {
            return Vec::new();
        }
        let (running, mut ended) = (self.recorder.cursor(), Vec::new());
        for (microtask, handover) in handovers {
            self.recorder.seek(self.cursor_of(microtask));
            self.recorder.output(&handover.records);
            let position = self.recorder.cursor().written;
            report.steps += handover.further_steps;
            match handover.state {
                HandedOver::Finished(steps) => self.recorder.finish(1, steps),
                HandedOver::Paused(snapshot) if self.recorder.failed().is_none() => {
                    report.resume_points.push(ResumePoint { snapshot, position });
                    self.note_reported(position);
                }
                HandedOver::Paused(_) | HandedOver::Restarted => {}
            }
            if self.recorder.cursor().written.microtask > microtask {
                ended.push(microtask);
            }
            if self.recorder.failed().is_some() {
                break;
            }
        }
        self.recorder.report(report);
        self.recorder.seek(running);
        if let Some(failed) = report.failed {
            self.cancel(failed);
        }
        ended
    }
}
