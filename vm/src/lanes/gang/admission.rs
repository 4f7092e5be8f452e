//! Takes microtasks into lanes that have begun elsewhere.
//!
//! Lane code can start at the head of an outermost loop as well as at the end of the set-up. So each microtask first
//! runs on to such a head, and the code is compiled for what the microtasks then have in common. Their states may come
//! from forged snapshots, so whatever that code takes from the set-up is compared with them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::results::StartedTask;
use super::{Gang, arrays};
use crate::bytecode::ArrayRef;
use crate::lanes::inline::{ArrayId, FrameId, Kind, Position, Storage};
use crate::lanes::plan::Start;
use crate::lanes::plan::Variable;
use crate::lanes::translate::{Elements, source_code};
use crate::lanes::{LanePlan, NoLanes};
use crate::snapshot::{Image, Progress};
use crate::state::State;
use crate::{Executable, Machine, Stop};

/// A microtask that passes so many safepoints without coming to an outermost loop's head stays on scalar code.
const MAX_SAFEPOINTS: u32 = 20_000;
/// So does one that outputs more bytes on its way.
const MAX_RECORDS: usize = 256 << 10;

/// A microtask that stands at the head of an outermost loop, in the terms of a gang's code.
#[derive(Debug)]
pub struct ResumedTask {
    head: Position,
    parameters: Vec<u64>,
    variables: BTreeMap<Variable, u64>,
    /// The elements of the arrays that a lane owns.
    arrays: Vec<(ArrayId, Vec<u8>)>,
    progress: Progress,
    /// What it has output on its way there.
    records: Vec<u8>,
}

impl ResumedTask {
    /// Whether one gang can take both.
    pub fn goes_with(&self, other: &ResumedTask) -> bool {
        self.head == other.head
    }
}

impl LanePlan {
    /// The plan for code that takes these microtasks, which go with each other, in place of new ones.
    pub fn admitting(&self, entrants: &[ResumedTask]) -> LanePlan {
        let first = &entrants[0];
        let is_uniform = |variable: &Variable| {
            entrants.iter().all(|entrant| entrant.variables.get(variable) == first.variables.get(variable))
        };
        let variables = first.variables.keys().map(|variable| (*variable, is_uniform(variable))).collect();
        LanePlan { refill: None, start: Some(Start { head: first.head, variables }), ..self.clone() }
    }
}

impl Gang {
    /// Runs a microtask on from an image, to where a prepared gang could take it, if it soon comes to such a place.
    pub fn entrant(&self, engine: &Executable, parameters: &[u64], image: &Image<'_>) -> Option<ResumedTask> {
        let (code, own) = (&self.code.0, self.parameters.as_ref().filter(|_| self.is_bound)?);
        if (0..own.len()).any(|at| !code.plan.varies[at] && own[at] != parameters[at]) {
            return None;
        }
        let (mut machine, mut records) = (Machine::new(Arc::clone(&self.instance), engine.clone()), Vec::new());
        machine.resume(parameters, image).ok()?;
        for _ in 0..MAX_SAFEPOINTS {
            let stop = machine.run(machine.progress().steps + 1);
            records.extend_from_slice(machine.output());
            machine.clear_output();
            match stop {
                _ if records.len() > MAX_RECORDS => return None,
                Stop::Paused => {}
                Stop::Yielded => continue,
                Stop::Finished | Stop::Trapped(_) | Stop::OutOfMemory => return None,
            }
            if let Some((head, frames)) = self.outermost_head(&machine.state) {
                let mut progress = machine.progress();
                // The lane passes the safepoint again.
                let top = machine.state.top();
                progress.steps -= u64::from(code.module.functions()[top.function as usize].steps_at(top.pc - 1)?);
                let (variables, arrays, parameters) = (BTreeMap::new(), Vec::new(), parameters.to_vec());
                let mut entrant = ResumedTask { head, parameters, variables, arrays, progress, records };
                return self.read_state(&machine.state, &frames, &mut entrant).then_some(entrant);
            }
        }
        None
    }

    /// The head whose safepoint a paused microtask has just passed, and the inlined frame for each of its own.
    fn outermost_head(&self, state: &State) -> Option<(Position, Vec<FrameId>)> {
        let code = &self.code.0;
        let node_at = |frame: FrameId, pc| {
            let position = *code.program.frames[frame].positions.get(pc as usize)?;
            let node = code.program.nodes[position];
            (node.frame == frame && node.pc == pc).then_some((position, node.kind))
        };
        let (top, callers) = state.frames.split_last()?;
        let mut frames = vec![0];
        for caller in callers {
            let (_, Kind::Call(callee)) = node_at(frames[frames.len() - 1], caller.pc)? else { return None };
            frames.push(callee);
        }
        let (head, Kind::Head(_)) = node_at(frames[frames.len() - 1], top.pc - 1)? else { return None };
        let holds_it =
            |outer: &&Position| matches!(code.program.nodes[**outer].kind, Kind::Head(latch) if latch > head);
        (code.heads.iter().find(holds_it) == Some(&head)).then_some((head, frames))
    }

    /// Fills in the variables and arrays, and tells whether the rest of the state is as the set-up has left it.
    fn read_state(&self, state: &State, frames: &[FrameId], entrant: &mut ResumedTask) -> bool {
        let (code, setup) = (&*self.code.0, &self.setup.state);
        let tables = code.module.module();
        for (global, ty) in (0..).zip(&tables.globals) {
            let [bits, initial] = [state, setup].map(|state| ty.canonical(state.cells[global as usize]));
            if code.program.written_globals.contains(&global) {
                entrant.variables.insert(Variable::Global(global), bits);
            } else if bits != initial {
                return false;
            }
        }
        let globals = (0..tables.global_arrays.len() as u32).map(ArrayRef::Global);
        let mut arrays: Vec<_> = globals.map(|name| (0, name, state.frames[0])).collect();
        for (depth, (&id, &frame)) in frames.iter().zip(&state.frames).enumerate() {
            let function = &code.module.functions()[frame.function as usize];
            let alive: Vec<_> = match depth + 1 == frames.len() {
                true => function.live_at(frame.pc).collect(),
                false => function.live_across_call(frame.pc).collect(),
            };
            for slot in alive {
                let bits = function.slots()[slot as usize].canonical(state.slots[frame.base + slot as usize]);
                entrant.variables.insert(Variable::Slot(id, slot), bits);
            }
            let own = (function.array_parameters()..function.arrays().len() as u32).map(ArrayRef::Local);
            arrays.extend(own.map(|name| (id, name, frame)));
        }
        arrays.into_iter().all(|(id, name, frame)| {
            let (array, held) =
                (code.program.array(id, name), &state.arrays[state.array_index(&code.module, frame, name)]);
            let bytes = held.bytes(&state.instance);
            let storage = code.program.arrays[array].storage;
            if storage != Storage::Fixed {
                entrant.variables.insert(Variable::Length(array), held.length.into());
                entrant.variables.insert(Variable::Sharing(array), source_code(held.source).into());
            }
            match storage {
                Storage::Fixed => {
                    held.source == arrays::initial(code, setup, array).and_then(|initial| initial.source)
                        && (held.source.is_some() || bytes == arrays::elements(code, setup, Elements::Initial(array)).0)
                }
                Storage::View(source) => held.source == Some(source) || held.length == 0,
                Storage::Interleaved if held.size() * code.interface.lanes as u64 > arrays::MAX_BYTES => false,
                Storage::Interleaved => {
                    entrant.arrays.push((array, bytes.to_vec()));
                    true
                }
            }
        })
    }

    /// Queues microtasks in an empty gang that is prepared, with code that was [planned](LanePlan::admitting) for them.
    pub fn admit(&mut self, entrants: Vec<ResumedTask>) -> Result<(), NoLanes> {
        let code = Arc::clone(&self.code.0);
        let plan = &code.plan;
        assert!(self.begun() == 0 && entrants.len() <= code.interface.lanes, "the gang has no room");
        assert!(plan.admitting(&entrants) == *plan && entrants.iter().all(|each| each.goes_with(&entrants[0])));
        for (array, bytes) in entrants.iter().flat_map(|entrant| &entrant.arrays) {
            let length = (bytes.len() / code.program.arrays[*array].layout.stride() as usize) as u64;
            if length > self.arrays.capacity(*array).into() {
                self.arrays.grow(&code, &self.setup.state, *array, length)?;
            }
        }
        // The code reads the uniform variables only when it starts.
        self.clear();
        self.bind(&code, &entrants[0].parameters)?;
        for (lane, entrant) in entrants.iter().enumerate() {
            for saved in code.interface.admitted.iter().filter(|saved| lane == 0 || !saved.is_uniform) {
                let bits = super::extended(entrant.variables[&saved.variable], saved.ty).to_le_bytes();
                let size = if saved.is_uniform || saved.ty.is_wide() { 8 } else { 4 };
                self.context.bytes_mut()[saved.offset as usize + lane * size..][..size].copy_from_slice(&bits[..size]);
            }
            for (array, bytes) in &entrant.arrays {
                self.arrays.write(&code, *array, lane, bytes);
            }
        }
        self.fill_queue(entrants.len(), false, |parameter, column| {
            column.iter_mut().zip(&entrants).for_each(|(cell, entrant)| *cell = entrant.parameters[parameter]);
        });
        let begun = |entrant: ResumedTask| StartedTask {
            records: entrant.records.into(),
            progress: entrant.progress,
            has_ended: false,
        };
        self.results.entrants = entrants.into_iter().map(begun).collect();
        Ok(())
    }
}
