//! Inlines every call after the set-up into one list of nodes, in which each array has a fixed identity.

use std::collections::BTreeSet;

use super::NoLanes;
use crate::VerifiedModule;
use crate::bytecode::{ArrayRef, Layout};
use crate::ir::{Function, Instr, Pc, Source};

/// A longer program would take too long to compile.
const MAX_NODES: usize = 20_000;
const MAX_DEPTH: usize = 64;

/// A node's number. Lanes only ever go forward, other than from a loop's latch to its head.
pub(super) type Position = usize;
pub(super) type FrameId = usize;
pub(super) type ArrayId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The instruction at the node's `pc`.
    Instruction,
    /// The safepoint at the head of a loop that ends with this latch.
    Head(Position),
    /// Where lanes gather for the next iteration of the loop whose head has the same `pc`. Those that run into it from
    /// the node before leave the loop, for the instruction at `after`.
    Latch { after: Pc },
    /// A call, whose frame's nodes follow.
    Call(FrameId),
    /// A call that cannot be inlined.
    Recursion,
    /// The end of the microtask.
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub frame: FrameId,
    pub pc: Pc,
    pub kind: Kind,
}

/// The top level, or one inlined call.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    pub function: u32,
    /// The frame that calls it, and that call.
    pub caller: Option<(FrameId, Pc)>,
    pub arrays: Vec<ArrayId>,
    /// The node of each instruction.
    pub positions: Vec<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    /// It stays as the set-up has left it.
    Fixed,
    /// It is either empty or shared with this.
    View(Source),
    /// Each lane has its own elements. They lie in rows, with one field of one element for all lanes in each.
    Interleaved,
}

#[derive(Clone, Debug)]
pub(super) struct Array {
    /// The frame that it ends with, and its name there.
    pub frame: FrameId,
    pub name: ArrayRef,
    pub layout: Layout,
    pub storage: Storage,
}

#[derive(Clone, Debug)]
pub(super) struct Program {
    pub nodes: Vec<Node>,
    pub frames: Vec<Frame>,
    /// The global arrays come first, then the constants.
    pub arrays: Vec<Array>,
    globals: usize,
    pub written_globals: BTreeSet<u32>,
    /// The most that the frames of calls count towards the memory limit.
    pub call_bytes: u64,
    /// The steps of the top level's first safepoint, if that lies in the set-up. They pay for code after it too, so
    /// they count as the lanes' work.
    pub top_level_steps: u32,
}

impl Program {
    /// The top level from `start` on, which lies in no loop and which nothing jumps over.
    pub fn new(module: &VerifiedModule, start: Pc) -> Result<Program, NoLanes> {
        let (top, tables) = (&module.functions()[0], module.module());
        let mut program = Program {
            nodes: Vec::new(),
            frames: Vec::new(),
            arrays: Vec::new(),
            globals: tables.global_arrays.len(),
            written_globals: BTreeSet::new(),
            call_bytes: 0,
            top_level_steps: top.steps_at(0).filter(|_| start > 0).unwrap_or(0),
        };
        let globals = (0..tables.global_arrays.len() as u32).map(ArrayRef::Global);
        for name in globals.chain((0..tables.constants.len() as u32).map(ArrayRef::Constant)) {
            program.add_array(0, name, module.layout_of(top, name))?;
        }
        program.add_frame(module, 0, None, start)?;
        program.nodes.push(Node { frame: 0, pc: 0, kind: Kind::End });
        Ok(program)
    }

    pub fn end(&self) -> Position {
        self.nodes.len() - 1
    }

    /// The heads of the loops, in order.
    pub fn heads(&self) -> Vec<Position> {
        (0..self.nodes.len()).filter(|head| matches!(self.nodes[*head].kind, Kind::Head(_))).collect()
    }

    pub fn array(&self, frame: FrameId, name: ArrayRef) -> ArrayId {
        match name {
            ArrayRef::Local(index) => self.frames[frame].arrays[index as usize],
            ArrayRef::Global(index) => index as usize,
            ArrayRef::Constant(index) => self.globals + index as usize,
        }
    }

    /// Where lanes go for a jump from this node to an instruction of its frame.
    pub fn target(&self, from: Position, pc: Pc) -> Position {
        let position = self.frames[self.nodes[from].frame].positions[pc as usize];
        match self.nodes[position].kind {
            Kind::Head(latch) if position <= from => latch,
            _ => position,
        }
    }

    /// A frame and those that it is called from.
    pub fn stack(&self, frame: FrameId) -> impl Iterator<Item = FrameId> + '_ {
        std::iter::successors(Some(frame), |frame| self.frames[*frame].caller.map(|(caller, _)| caller))
    }

    fn add_array(&mut self, frame: FrameId, name: ArrayRef, layout: &Layout) -> Result<ArrayId, NoLanes> {
        if self.arrays.len() + layout.fields().len() > MAX_NODES {
            return Err(NoLanes::TooLarge);
        }
        self.arrays.push(Array { frame, name, layout: layout.clone(), storage: Storage::Fixed });
        Ok(self.arrays.len() - 1)
    }

    fn add_frame(
        &mut self,
        module: &VerifiedModule,
        index: u32,
        caller: Option<(FrameId, Pc)>,
        start: Pc,
    ) -> Result<(), NoLanes> {
        let (function, frame) = (&module.functions()[index as usize], self.frames.len());
        if self.nodes.len() + function.code().len() - start as usize > MAX_NODES {
            return Err(NoLanes::TooLarge);
        }
        let mut arrays = Vec::new();
        if let Some((caller, pc)) = caller {
            let call = module.functions()[self.frames[caller].function as usize].call_at(pc);
            arrays.extend(call.arrays.iter().map(|name| self.array(caller, *name)));
        }
        for name in (function.array_parameters()..function.arrays().len() as u32).map(ArrayRef::Local) {
            arrays.push(self.add_array(frame, name, module.layout_of(function, name))?);
        }
        self.frames.push(Frame { function: index, caller, arrays, positions: vec![0; function.code().len()] });
        let calls = self.stack(frame).filter(|frame| *frame > 0);
        let bytes = calls.map(|frame| module.functions()[self.frames[frame].function as usize].frame_bytes()).sum();
        self.call_bytes = self.call_bytes.max(bytes);

        let ends = loop_ends(function, start);
        let mut open: Vec<(Pc, Pc)> = Vec::new();
        for pc in start..function.code().len() as Pc {
            while let Some((head, after)) = open.pop_if(|(_, after)| *after == pc) {
                self.nodes[self.frames[frame].positions[head as usize]].kind = Kind::Head(self.nodes.len());
                self.nodes.push(Node { frame, pc: head, kind: Kind::Latch { after } });
            }
            open.extend(ends[(pc - start) as usize].map(|after| (pc, after)));
            self.frames[frame].positions[pc as usize] = self.nodes.len();
            self.add_instruction(module, frame, pc)?;
        }
        Ok(())
    }

    fn add_instruction(&mut self, module: &VerifiedModule, frame: FrameId, pc: Pc) -> Result<(), NoLanes> {
        let instr = &module.functions()[self.frames[frame].function as usize].code()[pc as usize];
        if let Instr::Call(call) = instr {
            let functions: Vec<_> = self.stack(frame).map(|frame| self.frames[frame].function).collect();
            if functions.contains(&call.function) || functions.len() > MAX_DEPTH {
                self.nodes.push(Node { frame, pc, kind: Kind::Recursion });
                return Ok(());
            }
            self.nodes.push(Node { frame, pc, kind: Kind::Call(self.frames.len()) });
            return self.add_frame(module, call.function, Some((frame, pc)), 0);
        }
        self.nodes.push(Node { frame, pc, kind: Kind::Instruction });
        let (name, source) = match *instr {
            Instr::SetGlobal { global, .. } => {
                self.written_globals.insert(global);
                return Ok(());
            }
            Instr::Share { array, source } => (array, Some(source)),
            Instr::Store { field, .. } => (field.array, None),
            Instr::Own { array } | Instr::Resize { array, .. } | Instr::Copy { to: array, .. } => (array, None),
            // That changes only the length, which is a variable for all but the arrays that stay as they are.
            Instr::Clear { array } if self.arrays[self.array(frame, array)].storage != Storage::Fixed => return Ok(()),
            Instr::Clear { array } => (array, self.only_source(module, frame, array)),
            _ => return Ok(()),
        };
        let array = self.array(frame, name);
        let storage = &mut self.arrays[array].storage;
        *storage = match (*storage, source) {
            (Storage::Fixed, Some(source)) => Storage::View(source),
            (Storage::View(known), Some(source)) if known == source => Storage::View(source),
            _ => Storage::Interleaved,
        };
        Ok(())
    }

    /// A guess at what an array that is cleared will be shared with.
    fn only_source(&self, module: &VerifiedModule, frame: FrameId, name: ArrayRef) -> Option<Source> {
        module.functions()[self.frames[frame].function as usize].code().iter().find_map(|instr| match *instr {
            Instr::Share { array, source } if array == name => Some(source),
            _ => None,
        })
    }
}

/// For each instruction from `start` on, if anything jumps back to it: the instruction after the last that can.
fn loop_ends(function: &Function, start: Pc) -> Vec<Option<Pc>> {
    let code = &function.code()[start as usize..];
    let mut ends = vec![None; code.len()];
    for (pc, instr) in (start..).zip(code) {
        if let Some(head) = instr.target().filter(|target| *target <= pc) {
            ends[(head - start) as usize] = Some(pc + 1);
        }
    }
    // That jump may stand in an inner loop, which the outer one must hold whole.
    let mut later: Vec<(Pc, Pc)> = Vec::new();
    for (index, end) in ends.iter_mut().enumerate().rev() {
        if let Some(end) = end {
            while let Some((_, inner_end)) = later.pop_if(|(head, _)| head < end) {
                *end = inner_end.max(*end);
            }
            later.push((start + index as Pc, *end));
        }
    }
    ends
}
