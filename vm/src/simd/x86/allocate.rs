//! Says where each operand of a graph may be, and has regalloc2 find the registers.

use regalloc2::{
    Algorithm, Block, Inst, InstRange, MachineEnv, Operand, PReg, PRegSet, RegClass, RegallocOptions, VReg,
};
use smallvec::SmallVec;

use super::encode::Register;
use super::registers::{CONTEXT, GENERAL_REGISTERS};
use crate::simd::context::{Layout, Offset};
use crate::simd::ir::{Binary, BlockId, Class, Graph, Op, Terminator, Test, Value, Width};
use crate::simd::target::VectorTarget;

/// An invariant that was loaded into a register is used from there for this many instructions, which covers the parts
/// of one value without holding the register for long.
const RELOAD_DISTANCE: usize = 6;

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Op(Op),
    /// A select whose last operand is zero, and is left out.
    SelectOrZero(Width),
    /// Puts the operand, which is a constant or in the context, into a register.
    Copy,
    Jump(BlockId),
    Branch(Test, [BlockId; 2]),
    GiveUp,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    /// The allocator's operand with this number.
    Allocated(usize),
    Fixed(Register),
    Context(Offset),
    Immediate(i64),
}

pub(super) struct Instruction {
    pub action: Action,
    /// That of the result, which is the allocator's last operand, or else that of the first source.
    pub class: Class,
    pub sources: SmallVec<[Source; 3]>,
    operands: SmallVec<[Operand; 4]>,
}

/// What an instruction takes in place of a register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Accepts {
    Register,
    Memory,
    Immediate,
    /// An index, which a small constant replaces.
    Displacement,
    Anything,
}

fn accepts(op: Op, position: usize, class: Class, target: VectorTarget) -> Accepts {
    use Op::*;
    match (op, position) {
        (Scalar(Binary::Shl | Binary::Shr | Binary::Ushr), 1) => Accepts::Immediate,
        (Scalar(_) | CompareScalars(_) | GiveUpIf(Test::Scalars(_)), 1) | (Save(_), 0) => Accepts::Anything,
        (LoadScalar(..) | StoreScalar(_) | Load(_) | Store(_) | StoreWhere(..) | LoadBytes(_) | LoadSplat(..), 1) => {
            Accepts::Displacement
        }
        (Scalar(_) | Extend | Unary(..) | Widen(..) | Splat(_), 0) | (SelectScalar, 1 | 2) => Accepts::Memory,
        (Vector(..) | Compare(..) | Select(_) | Permute(_), 1) | (Fma(_), 1 | 2) => Accepts::Memory,
        (ShiftBy(..), 0) if target.has_mask_registers() && class == Class::Vector => Accepts::Memory,
        _ => Accepts::Register,
    }
}

fn register_class(class: Class) -> RegClass {
    match class {
        Class::Scalar => RegClass::Int,
        Class::Vector => RegClass::Float,
        Class::Mask => RegClass::Vector,
    }
}

pub(super) fn class_of(register: PReg) -> Class {
    match register.class() {
        RegClass::Int => Class::Scalar,
        RegClass::Float => Class::Vector,
        RegClass::Vector => Class::Mask,
    }
}

#[derive(Default)]
struct Edges {
    successors: Vec<Block>,
    predecessors: Vec<Block>,
    parameters: Vec<VReg>,
    arguments: Vec<VReg>,
}

/// A graph as the allocator sees it.
pub(super) struct Function<'a> {
    pub graph: &'a Graph,
    target: VectorTarget,
    pub instructions: Vec<Instruction>,
    /// Where each block's instructions start, and where the last end.
    starts: Vec<usize>,
    edges: Vec<Edges>,
    registers: usize,
    /// Where the first block keeps a value.
    kept: Vec<Option<Offset>>,
    /// The invariants in registers, and the instructions that loaded them.
    loaded: Vec<(Value, VReg, usize)>,
}

impl<'a> Function<'a> {
    pub fn new(graph: &'a Graph, target: VectorTarget, layout: &mut Layout) -> Function<'a> {
        let size = |class| if class == Class::Vector { target.bytes() } else { 8 };
        let kept = graph.kept_invariants().into_iter().zip(&graph.values);
        let mut function = Function {
            graph,
            target,
            instructions: Vec::new(),
            starts: vec![0],
            edges: graph.blocks.iter().map(|_| Edges::default()).collect(),
            registers: graph.values.len(),
            kept: kept.map(|(is_kept, value)| is_kept.then(|| layout.reserve(size(value.class)))).collect(),
            loaded: Vec::new(),
        };
        for block in 0..graph.blocks.len() {
            function.add_block(block);
        }
        function
    }

    pub fn allocate(&self) -> Result<regalloc2::Output, regalloc2::RegAllocError> {
        let set = |class, numbers: &mut dyn Iterator<Item = usize>| numbers.map(|n| PReg::new(n, class)).collect();
        let environment = MachineEnv {
            preferred_regs_by_class: [
                set(RegClass::Int, &mut GENERAL_REGISTERS.into_iter().map(usize::from)),
                set(RegClass::Float, &mut (0..super::registers::vector_scratch(self.target).into())),
                set(RegClass::Vector, &mut (1..8)),
            ],
            non_preferred_regs_by_class: [PRegSet::empty(); 3],
            scratch_by_class: [
                Some(PReg::new(super::registers::SCRATCH.into(), RegClass::Int)),
                Some(PReg::new(super::registers::vector_scratch(self.target).into(), RegClass::Float)),
                Some(PReg::new(0, RegClass::Vector)),
            ],
            fixed_stack_slots: Vec::new(),
        };
        let options =
            RegallocOptions { verbose_log: false, validate_ssa: cfg!(debug_assertions), algorithm: Algorithm::Ion };
        regalloc2::run(self, &environment, &options)
    }

    fn register(&self, value: Value) -> VReg {
        VReg::new(value.index(), register_class(self.graph.definition(value).class))
    }

    fn fresh_register(&mut self, class: Class) -> VReg {
        self.registers += 1;
        VReg::new(self.registers - 1, register_class(class))
    }

    /// Where a value is, unless it is in a register of its own.
    fn home(&self, value: Value) -> Option<Source> {
        let is_first_block = self.starts.len() == 1;
        match self.graph.definition(value).op {
            Some(Op::Integer(integer)) => Some(Source::Immediate(integer)),
            Some(Op::Context) => Some(Source::Fixed(CONTEXT)),
            _ => self.kept[value.index()].filter(|_| !is_first_block).map(Source::Context),
        }
    }

    fn copy(&mut self, value: Value, home: Source) -> VReg {
        let class = self.graph.definition(value).class;
        let register = self.fresh_register(class);
        let (sources, operands) = ([home][..].into(), [Operand::reg_def(register)][..].into());
        self.instructions.push(Instruction { action: Action::Copy, class, sources, operands });
        register
    }

    fn source(&mut self, value: Value, accepts: Accepts, operands: &mut SmallVec<[Operand; 4]>) -> Source {
        let now = self.instructions.len();
        self.loaded.retain(|(_, _, at)| at + RELOAD_DISTANCE >= now);
        let loaded = self.loaded.iter().find(|(loaded, ..)| *loaded == value).map(|(_, register, _)| *register);
        let operand = match (self.home(value), accepts, loaded) {
            (None, Accepts::Memory | Accepts::Anything, _) => Operand::any_use(self.register(value)),
            (None, ..) => Operand::reg_use(self.register(value)),
            (Some(home @ Source::Immediate(integer)), Accepts::Immediate | Accepts::Anything, _)
                if i32::try_from(integer).is_ok() =>
            {
                return home;
            }
            (Some(home @ Source::Immediate(0..0x10_0000)), Accepts::Displacement, _) => return home,
            (Some(_), _, Some(register)) => Operand::reg_use(register),
            (Some(home @ Source::Fixed(_)), ..) => return home,
            (Some(home @ Source::Context(_)), Accepts::Memory | Accepts::Anything, _) => return home,
            (Some(home), ..) => {
                let register = self.copy(value, home);
                self.loaded.push((value, register, now));
                Operand::reg_use(register)
            }
        };
        operands.push(operand);
        Source::Allocated(operands.len() - 1)
    }

    fn add_block(&mut self, id: BlockId) {
        let block = &self.graph.blocks[id];
        self.loaded.clear();
        self.edges[id].parameters = block.parameters.iter().map(|value| self.register(*value)).collect();
        for &value in &block.instructions {
            self.add_instruction(value);
        }
        let (mut sources, mut operands, mut class) = (SmallVec::new(), SmallVec::new(), Class::Scalar);
        let action = match &block.terminator {
            Terminator::GiveUp => Action::GiveUp,
            Terminator::Jump(target, arguments) => {
                for &value in arguments {
                    let register = match self.home(value) {
                        Some(home) => self.copy(value, home),
                        None => self.register(value),
                    };
                    self.edges[id].arguments.push(register);
                }
                Action::Jump(*target)
            }
            Terminator::Branch(test, tested, targets) => {
                class = self.graph.definition(tested[0]).class;
                for (position, value) in tested.iter().enumerate() {
                    let accepts = accepts(Op::GiveUpIf(*test), position, class, self.target);
                    sources.push(self.source(*value, accepts, &mut operands));
                }
                Action::Branch(*test, *targets)
            }
        };
        for &successor in block.terminator.successors() {
            self.edges[id].successors.push(Block::new(successor));
            self.edges[successor].predecessors.push(Block::new(id));
        }
        self.instructions.push(Instruction { action, class, sources, operands });
        self.starts.push(self.instructions.len());
    }

    fn is_zero(&self, vector: Value) -> bool {
        let definition = self.graph.definition(vector);
        matches!(definition.op, Some(Op::Splat(_))) && self.graph.integer(definition.operands[0]) == Some(0)
    }

    fn add_instruction(&mut self, value: Value) {
        let definition = self.graph.definition(value);
        let Some(op) = definition.op.filter(|op| !matches!(op, Op::Integer(_) | Op::Context)) else { return };
        let (action, inputs) = match op {
            Op::Select(width) if self.target.has_mask_registers() && self.is_zero(definition.operands[2]) => {
                (Action::SelectOrZero(width), &definition.operands[..2])
            }
            _ => (Action::Op(op), &definition.operands[..]),
        };
        let (mut sources, mut operands) = (SmallVec::new(), SmallVec::new());
        for (position, &input) in inputs.iter().enumerate() {
            let accepts = accepts(op, position, self.graph.definition(input).class, self.target);
            sources.push(self.source(input, accepts, &mut operands));
        }
        let (result, mut class) = (self.register(value), definition.class);
        match op {
            Op::Save(_) | Op::GiveUpIf(_) => class = self.graph.definition(inputs[0]).class,
            Op::StoreScalar(_) | Op::Store(_) | Op::StoreWhere(..) | Op::Scatter(..) | Op::Suspend => {}
            Op::Undefined => operands.push(Operand::any_def(result)),
            Op::Gather(..) => {
                if self.target.has_mask_registers() {
                    operands.push(Operand::reg_temp(self.fresh_register(Class::Mask)));
                    sources.push(Source::Allocated(operands.len() - 1));
                }
                operands.push(Operand::reg_def_at_start(result));
            }
            _ => operands.push(Operand::reg_def(result)),
        }
        self.instructions.push(Instruction { action, class, sources, operands });
        if let Some(offset) = self.kept[value.index()] {
            let (sources, operands) = ([Source::Allocated(0)][..].into(), [Operand::reg_use(result)][..].into());
            self.instructions.push(Instruction { action: Action::Op(Op::Save(offset)), class, sources, operands });
        }
    }
}

impl regalloc2::Function for Function<'_> {
    fn num_insts(&self) -> usize {
        self.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.edges.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        InstRange::new(Inst::new(self.starts[block.index()]), Inst::new(self.starts[block.index() + 1]))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.edges[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.edges[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.edges[block.index()].parameters
    }

    fn is_ret(&self, instruction: Inst) -> bool {
        matches!(self.instructions[instruction.index()].action, Action::GiveUp)
    }

    fn is_branch(&self, instruction: Inst) -> bool {
        matches!(self.instructions[instruction.index()].action, Action::Jump(_) | Action::Branch(..))
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.edges[block.index()].arguments
    }

    fn inst_operands(&self, instruction: Inst) -> &[Operand] {
        &self.instructions[instruction.index()].operands
    }

    fn inst_clobbers(&self, _: Inst) -> PRegSet {
        PRegSet::empty()
    }

    fn num_vregs(&self) -> usize {
        self.registers
    }

    /// In words of 8 bytes.
    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Float { self.target.bytes() / 8 } else { 1 }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.graph.blocks[block.index()].is_cold
    }
}
