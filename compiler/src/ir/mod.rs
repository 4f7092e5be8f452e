//! The form that all passes work on: each function is a flat list of three-address instructions with labels.
//!
//! Every pass keeps three rules. Jumps go forward to a [`Kind::Label`] or back to a [`Kind::Loop`], and a loop is entered
//! only at its head, so the code can always be nested into blocks. No local is read before it is written. Control never
//! runs off the end.

mod calls;
mod instruction;
mod live_ranges;
mod loops;
mod tables;
mod tidy;

use cmm_vm::Type;
use smallvec::SmallVec;

pub use calls::CallGraph;
pub use instruction::{Bounds, Call, Instr, Kind, Label, Local, Operand, Operands, Pure, Test};
pub use live_ranges::{LiveRanges, Point, read_point, write_point};
pub use loops::{Loop, OpenLoops, loops};
pub use tables::{Interner, Tables};

/// A whole program. Its tables may hold entries that nothing uses.
#[derive(Default)]
pub struct Program {
    /// The first is the top level.
    pub functions: Vec<Function>,
    pub globals: Vec<Global>,
    pub global_arrays: Vec<Array>,
    pub tables: Tables,
}

impl Program {
    /// Whether the function with this number stands behind a standard function.
    pub fn is_built_in(&self, function: usize) -> bool {
        self.tables.files[self.tables.sites[self.functions[function].site].file as usize].built_in
    }
}

#[derive(Clone, Copy)]
pub struct Global {
    pub ty: Type,
    /// Whether it stands for a procedure's variable, which each call sets before anything reads it.
    pub scoped: bool,
}

#[derive(Clone, Copy)]
pub struct Array {
    pub layout: u32,
    /// For the optimiser: the region of memory that its length lies in. Those of its fields follow.
    pub region: u32,
    /// The constant that it is given for a call, if that is all that it is there for.
    pub copy_of: Option<u32>,
}

impl Array {
    pub fn new(layout: u32) -> Array {
        Array { layout, region: 0, copy_of: None }
    }
}

#[derive(Clone, Default)]
pub struct Function {
    pub site: u32,
    pub locals: Vec<Type>,
    pub parameters: Vec<Local>,
    pub arrays: Vec<Array>,
    /// Which of `arrays` are the caller's, in the order in which they are passed.
    pub array_parameters: Vec<u32>,
    pub results: Vec<Type>,
    /// How many labels have been given out.
    pub labels: u32,
    pub code: Vec<Instr>,
}

impl Function {
    pub fn new_local(&mut self, ty: Type) -> Local {
        self.locals.push(ty);
        Local(self.locals.len() as u32 - 1)
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn new_array(&mut self, array: Array) -> u32 {
        self.arrays.push(array);
        self.arrays.len() as u32 - 1
    }

    pub fn type_of(&self, operand: Operand) -> Type {
        operand.type_in(&self.locals)
    }

    /// Where each label stands in the code, if it does.
    pub fn label_positions(&self) -> Vec<usize> {
        let mut positions = vec![usize::MAX; self.labels as usize];
        for (position, instr) in self.code.iter().enumerate() {
            if let Kind::Label(label) | Kind::Loop(label) = instr.kind {
                positions[label.index()] = position;
            }
        }
        positions
    }

    /// How often each local is written and read. Being a parameter counts as a write.
    pub fn usage(&self) -> Vec<Usage> {
        let mut usage = vec![Usage::default(); self.locals.len()];
        self.parameters.iter().for_each(|local| usage[local.index()].writes += 1);
        for (position, instr) in self.code.iter().enumerate() {
            instr.reads().for_each(|local| usage[local.index()].reads += 1);
            for local in instr.writes() {
                usage[local.index()].writes += 1;
                usage[local.index()].last_write = Some(position as u32);
            }
        }
        usage
    }

    pub fn write_positions(&self) -> WritePositions {
        let mut writes = vec![SmallVec::new(); self.locals.len()];
        for (position, instr) in (0..).zip(&self.code) {
            instr.writes().iter().for_each(|local| writes[local.index()].push(position));
        }
        writes
    }

    pub fn has_loops(&self) -> bool {
        self.code.iter().any(|instr| matches!(instr.kind, Kind::Loop(_)))
    }

    /// The function's calls.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.code.iter().filter_map(Instr::call)
    }
}

/// For each local, the positions of the instructions that write it, in order.
pub type WritePositions = Vec<SmallVec<[u32; 2]>>;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub writes: u32,
    pub reads: u32,
    last_write: Option<u32>,
}

impl Usage {
    /// The position of the one instruction that gives the local its value. It runs before every read.
    pub fn definition(self) -> Option<usize> {
        self.last_write.filter(|_| self.writes == 1).map(|position| position as usize)
    }
}
