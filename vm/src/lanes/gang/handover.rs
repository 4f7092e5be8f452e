//! Turns the lanes of a suspended gang into ordinary microtasks, which any engine can go on with.

use std::sync::Arc;

use super::log::lanes_of;
use super::{Gang, arrays};
use crate::bytecode::ArrayRef;
use crate::lanes::buffer::element;
use crate::lanes::context;
use crate::lanes::inline::{ArrayId, FrameId, Kind};
use crate::lanes::plan::Variable;
use crate::lanes::translate::{Elements, SavedGroup, Suspension, source_of_code};
use crate::snapshot::{ArrayImage, FrameImage, Identity, Image, Progress, Snapshot};
use crate::{Executable, Machine, Stop};

/// A microtask that a gang has begun, and has not delivered.
#[derive(Clone, Debug)]
pub struct Handover {
    /// Its [records](crate::output) so far.
    pub records: Vec<u8>,
    /// Where it stands after them.
    pub state: HandedOver,
    /// The steps that it has taken outside the gang to get there.
    pub further_steps: u64,
}

/// Where a [`Handover`] stands.
#[derive(Clone, Debug)]
pub enum HandedOver {
    /// At its end, after so many steps.
    Finished(u64),
    /// At a safepoint.
    Paused(Snapshot),
    /// Where the gang took it, with no records: it was not worth saving, is about to trap, or there was no memory to
    /// save it.
    Restarted,
}

const RESTARTED: Handover = Handover { records: Vec::new(), state: HandedOver::Restarted, further_steps: 0 };

impl Gang {
    /// The microtasks that have [begun](Gang::begun), in order. The gang itself can still go on with them.
    ///
    /// A lane may stand where no snapshot can, so `engine` takes each to its next safepoint. One that has taken fewer
    /// than `min_steps` since the set-up is restarted. `identity` is asked for each by its place in the list.
    pub fn hand_over(
        &self,
        engine: &Executable,
        min_steps: u64,
        identity: impl Fn(usize) -> Identity,
    ) -> Vec<Handover> {
        self.hand_over_first(self.begun(), engine, min_steps, identity)
    }

    /// The steps of the first microtask that has begun. They stay the same while its lane waits for others.
    pub fn steps_of_first(&self) -> Option<u64> {
        self.results.window.front().map(|first| first.progress.steps)
    }

    /// What that microtask has output in the gang.
    pub fn records_of_first(&mut self) -> &[u8] {
        self.results.sort_pairs();
        self.results.window.front().map_or(&[], |first| &first.records)
    }

    /// Hands the first microtask that has begun over for good. The gang goes on with the others, and drops whatever
    /// its lane still does.
    pub fn release_first(&mut self, engine: &Executable, identity: Identity) -> Option<Handover> {
        let first = self.hand_over_first(1, engine, 0, |_| identity).pop();
        self.results.release_first();
        first
    }

    fn hand_over_first(
        &self,
        count: usize,
        engine: &Executable,
        min_steps: u64,
        identity: impl Fn(usize) -> Identity,
    ) -> Vec<Handover> {
        let finished = |microtask: &super::results::StartedTask| Handover {
            records: microtask.records.to_vec(),
            state: HandedOver::Finished(microtask.progress.steps),
            further_steps: 0,
        };
        let window = self.results.first_with_pairs(count);
        let mut all: Vec<_> =
            window.iter().map(|each| if each.has_ended { finished(each) } else { RESTARTED }).collect();
        let interface = &self.code.0.interface;
        let groups = match interface.suspensions.get(self.context.word(context::SUSPENSION) as usize) {
            Some(Suspension::Pause(groups)) if !window.is_empty() => groups,
            _ => return all,
        };
        let mut machine = Machine::new(Arc::clone(&self.instance), engine.clone());
        for group in groups.iter().chain(&interface.parked) {
            let lanes = lanes_of(self.context.word(group.mask) as u32 & self.results.occupied);
            for lane in lanes.filter(|lane| self.results.place_of(*lane) < count) {
                let place = self.results.place_of(lane);
                let microtask = &window[place];
                if self.code.0.program.nodes[group.position].kind == Kind::End {
                    all[place] = finished(microtask);
                } else if microtask.progress.steps.saturating_sub(self.results.setup_steps) >= min_steps {
                    let lane = Lane { gang: self, group, lane };
                    let records = microtask.records.to_vec();
                    all[place] =
                        lane.run_on(&mut machine, microtask.progress, records, identity(place)).unwrap_or(RESTARTED);
                }
            }
        }
        all
    }
}

struct Lane<'a> {
    gang: &'a Gang,
    group: &'a SavedGroup,
    lane: usize,
}

impl Lane<'_> {
    fn run_on(
        &self,
        machine: &mut Machine,
        progress: Progress,
        mut records: Vec<u8>,
        identity: Identity,
    ) -> Option<Handover> {
        self.load(machine, progress)?;
        let state = loop {
            let stop = machine.run(progress.steps + 1);
            records.extend_from_slice(machine.output());
            machine.clear_output();
            match stop {
                Stop::Yielded => {}
                Stop::Finished => break HandedOver::Finished(machine.progress().steps),
                Stop::Paused => break HandedOver::Paused(machine.try_snapshot(identity)?),
                Stop::Trapped(_) | Stop::OutOfMemory => return None,
            }
        };
        Some(Handover { records, state, further_steps: machine.progress().steps - progress.steps })
    }

    /// The bits of a variable, unless it is as the set-up has left it.
    fn value(&self, variable: Variable) -> Option<u64> {
        let values = &self.group.values;
        let saved = values[values.binary_search_by_key(&variable, |saved| saved.variable).ok()?];
        let (size, lane) = (if saved.ty.is_wide() { 8 } else { 4 }, if saved.is_uniform { 0 } else { self.lane });
        Some(element(&self.gang.context.bytes()[saved.offset as usize..], size, lane))
    }

    fn load(&self, machine: &mut Machine, progress: Progress) -> Option<()> {
        let (code, setup) = (&*self.gang.code.0, &self.gang.setup.state);
        let node = code.program.nodes[self.group.position];
        let callers =
            std::iter::successors(Some((node.frame, node.pc)), |(frame, _)| code.program.frames[*frame].caller);
        let mut stack: Vec<_> = callers.collect();
        stack.reverse();

        let tables = code.module.module();
        let mut arrays: Vec<_> = (0..tables.global_arrays.len() as u32)
            .map(|index| code.program.array(0, ArrayRef::Global(index)))
            .collect();
        let mut frames = Vec::new();
        for (frame, pc) in stack {
            let known = &code.program.frames[frame];
            let function = &code.module.functions()[known.function as usize];
            frames.push(FrameImage { function: known.function, pc, locals: self.locals(frame, function.locals()) });
            arrays.extend(&known.arrays[function.array_parameters() as usize..]);
        }
        let global = |global: u32| self.value(Variable::Global(global)).unwrap_or(setup.cells[global as usize]);
        let globals = (0..tables.globals.len() as u32).map(global).collect();
        let mut contents = vec![Vec::new(); arrays.len()];
        let arrays = arrays.into_iter().zip(&mut contents).map(|(array, bytes)| self.array(array, bytes)).collect();

        let mut parameters = self.gang.parameters.clone()?;
        for column in &code.interface.columns {
            parameters[column.parameter] = element(&self.gang.context.bytes()[column.lanes as usize..], 8, self.lane);
        }
        machine.resume(&parameters, &Image { progress, frames, globals, arrays }).ok()
    }

    fn locals(&self, frame: FrameId, count: u32) -> Vec<u64> {
        let initial = |slot: u32| if frame == 0 { self.gang.setup.state.slots[slot as usize] } else { 0 };
        (0..count).map(|slot| self.value(Variable::Slot(frame, slot)).unwrap_or_else(|| initial(slot))).collect()
    }

    fn array<'a>(&self, array: ArrayId, bytes: &'a mut Vec<u8>) -> ArrayImage<'a> {
        let (code, setup) = (&*self.gang.code.0, &self.gang.setup.state);
        let source = match self.value(Variable::Sharing(array)) {
            Some(source) => source_of_code(source as u32),
            None => arrays::initial(code, setup, array).and_then(|array| array.source),
        };
        if let Some(source) = source {
            return ArrayImage::Shared(source);
        }
        let initial_length = arrays::elements(code, setup, Elements::Initial(array)).1;
        let length = self.value(Variable::Length(array)).map_or(initial_length, |length| length as u32);
        self.gang.arrays.read(code, setup, array, self.lane, length as usize, bytes);
        ArrayImage::Owned { length, stretches: vec![(0, bytes)] }
    }
}
