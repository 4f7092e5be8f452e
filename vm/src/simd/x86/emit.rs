//! Lays the blocks out, and writes the code that enters, suspends and leaves them.

use regalloc2::{Allocation, Block, Edit, Function as _, InstOrEdit};
use smallvec::SmallVec;

use super::allocate::{Action, Function, Instruction, Source, class_of};
use super::encode::{Assembler, Label, Length, Memory, Place, Register};
use super::opcodes;
use super::registers::{CONTEXT, GENERAL_REGISTERS, SCRATCH, vector_scratch};
use crate::simd::context::{LINE, Layout, Offset, RESUME};
use crate::simd::ir::{BlockId, Class, Op, Terminator, Test};
use crate::simd::target::VectorTarget;

/// `r11`, likewise.
pub(super) const SECOND_SCRATCH: Register = 11;
/// Those that either calling convention preserves.
const PRESERVED: [Register; 8] = [3, 5, 6, 7, 12, 13, 14, 15];
/// Where the argument comes: `rcx` or `rdi`.
const ARGUMENT: Register = if cfg!(windows) { 1 } else { 7 };
/// The vector registers whose low 128 bits the calling convention preserves.
const PRESERVED_VECTORS: std::ops::Range<Register> = if cfg!(windows) { 6..16 } else { 0..0 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Place(Place),
    Immediate(i64),
}

impl Operand {
    pub fn place(self) -> Place {
        match self {
            Operand::Place(place) => place,
            Operand::Immediate(_) => unreachable!("the instruction accepts no constant here"),
        }
    }

    pub fn register(self) -> Register {
        match self.place() {
            Place::Register(register) => register,
            Place::Memory(_) => unreachable!("the instruction accepts no memory here"),
        }
    }
}

pub(super) fn in_context(offset: Offset) -> Place {
    Place::Memory(Memory { base: CONTEXT, index: None, offset })
}

pub(super) struct Emitter {
    pub asm: Assembler,
    pub target: VectorTarget,
    /// Two lines of the context for any instruction's use.
    pub buffer: Offset,
    spills: Offset,
    give_up: Label,
    suspend: Label,
}

pub(super) fn function(
    function: &Function<'_>,
    allocation: &regalloc2::Output,
    target: VectorTarget,
    layout: &mut Layout,
) -> Vec<u8> {
    let mut asm = Assembler::default();
    let (give_up, suspend) = (asm.label(), asm.label());
    let labels: Vec<_> = (0..function.num_blocks()).map(|_| asm.label()).collect();
    let (buffer, spills) = (layout.reserve(2 * LINE), layout.reserve(LINE + 8 * allocation.num_spillslots));
    let mut emitter = Emitter { asm, target, buffer, spills, give_up, suspend };
    emitter.enter_and_leave(labels[0], layout);

    let destinations = destinations(function, allocation);
    let mut order: Vec<_> = (0..labels.len()).filter(|block| destinations[*block] == *block).collect();
    order.sort_by_key(|block| function.graph.blocks[*block].is_cold);
    for (position, &block) in order.iter().enumerate() {
        emitter.asm.bind(labels[block]);
        let next = order.get(position + 1).map(|next| labels[*next]);
        for item in allocation.block_insts_and_edits(function, Block::new(block)) {
            match item {
                InstOrEdit::Edit(&Edit::Move { from, to }) => {
                    let register = from.as_reg().or(to.as_reg()).expect("a move goes through a register");
                    emitter.copy(class_of(register), emitter.place(to), Operand::Place(emitter.place(from)));
                }
                InstOrEdit::Inst(number) => {
                    let instruction = &function.instructions[number.index()];
                    let label = |block: BlockId| labels[destinations[block]];
                    emitter.instruction(instruction, allocation.inst_allocs(number), label, next);
                }
            }
        }
    }
    emitter.asm.finish()
}

/// For each block, the first from there on that does more than jump.
fn destinations(function: &Function<'_>, allocation: &regalloc2::Output) -> Vec<BlockId> {
    let blocks = &function.graph.blocks;
    let is_silent = |item| match item {
        InstOrEdit::Inst(number) => {
            matches!(function.instructions[number.index()].action, Action::Jump(_) | Action::Op(Op::Undefined))
        }
        InstOrEdit::Edit(_) => false,
    };
    let onward = |block: BlockId| match blocks[block].terminator {
        Terminator::Jump(target, _) if block > 0 => {
            allocation.block_insts_and_edits(function, Block::new(block)).all(is_silent).then_some(target)
        }
        _ => None,
    };
    // Every loop tests something, so this ends.
    (0..blocks.len())
        .map(|block| std::iter::successors(Some(block), |at| onward(*at)).last().unwrap_or(block))
        .collect()
}

impl Emitter {
    fn place(&self, allocation: Allocation) -> Place {
        match allocation.as_reg() {
            Some(register) => Place::Register(register.hw_enc() as Register),
            None => in_context(self.spills + 8 * allocation.index() as Offset),
        }
    }

    fn instruction(
        &mut self,
        instruction: &Instruction,
        allocations: &[Allocation],
        label: impl Fn(BlockId) -> Label,
        next: Option<Label>,
    ) {
        let operand = |source: &Source| match *source {
            Source::Allocated(number) => Operand::Place(self.place(allocations[number])),
            Source::Fixed(register) => Operand::Place(Place::Register(register)),
            Source::Context(offset) => Operand::Place(in_context(offset)),
            Source::Immediate(integer) => Operand::Immediate(integer),
        };
        let operands: SmallVec<[Operand; 3]> = instruction.sources.iter().map(operand).collect();
        let result = allocations.last().and_then(|last| last.as_reg()).map_or(0, |last| last.hw_enc() as Register);
        let class = instruction.class;
        match instruction.action {
            Action::Copy => self.copy(class, Place::Register(result), operands[0]),
            Action::Op(Op::Undefined) => {}
            Action::Op(Op::Save(offset)) => self.copy(class, in_context(offset), operands[0]),
            Action::Op(Op::GiveUpIf(test)) => {
                let code = self.test(test, &operands);
                self.asm.refer(&[0x0F, 0x80 | code], self.give_up);
            }
            Action::Op(Op::Suspend) => {
                let after = self.asm.label();
                self.asm.refer(&[0x48, 0x8D, 0x05], after); // lea rax
                self.jump(self.suspend, None);
                self.asm.bind(after);
            }
            Action::Op(op) => self.operation(op, class, result, &operands),
            Action::SelectOrZero(width) => self.select_or_zero(width, result, &operands),
            Action::Jump(target) => self.jump(label(target), next),
            Action::Branch(test, targets) => {
                let code = self.test(test, &operands);
                let [taken, other] = targets.map(label);
                let (code, taken, other) =
                    if Some(taken) == next { (code ^ 1, other, taken) } else { (code, taken, other) };
                self.asm.refer(&[0x0F, 0x80 | code], taken);
                self.jump(other, next);
            }
            Action::GiveUp => self.jump(self.give_up, next),
        }
    }

    fn jump(&mut self, label: Label, next: Option<Label>) {
        if Some(label) != next {
            self.asm.refer(&[0xE9], label);
        }
    }

    /// Sets the flags, and gives the condition code under which the test holds.
    fn test(&mut self, test: Test, operands: &[Operand]) -> u8 {
        const NOT_ZERO: u8 = 5;
        let first = operands[0].register();
        match test {
            Test::Scalars(condition) => return self.compare_scalars(condition, first, operands[1]),
            Test::Any if self.target.has_mask_registers() => {
                self.asm.vex(opcodes::KORTESTW, Length::X, first, 0, Place::Register(first));
            }
            Test::Any => self.asm.vex(opcodes::VTESTPS, Length::Y, first, 0, Place::Register(first)),
        }
        NOT_ZERO
    }

    pub fn copy(&mut self, class: Class, to: Place, from: Operand) {
        match (to, from) {
            _ if from == Operand::Place(to) => {}
            (Place::Register(register), Operand::Immediate(integer)) => self.load_integer(register, integer),
            (Place::Register(register), Operand::Place(from)) => match class {
                Class::Scalar => self.asm.general(true, &[0x8B], register, from),
                Class::Vector => self.vector(opcodes::VMOVUPS_LOAD, register, 0, from),
                Class::Mask => self.asm.vex(opcodes::KMOVW_LOAD, Length::X, register, 0, from),
            },
            (Place::Memory(_), Operand::Place(Place::Register(register))) => match class {
                Class::Scalar => self.asm.general(true, &[0x89], register, to),
                Class::Vector => self.vector(opcodes::VMOVUPS_STORE, register, 0, to),
                Class::Mask => self.asm.vex(opcodes::KMOVW_STORE, Length::X, register, 0, to),
            },
            (Place::Memory(_), _) => {
                let scratch = Place::Register(if class == Class::Vector { vector_scratch(self.target) } else { 0 });
                self.copy(class, scratch, from);
                self.copy(class, to, Operand::Place(scratch));
            }
        }
    }

    /// The entry, which starts or resumes the code, and the two ways out.
    fn enter_and_leave(&mut self, start: Label, layout: &mut Layout) {
        let masks = if self.target.has_mask_registers() { 1..8 } else { 0..0 };
        let all = (GENERAL_REGISTERS.into_iter().map(|register| (Class::Scalar, register, 8)))
            .chain(masks.map(|register| (Class::Mask, register, 8)))
            .chain((0..vector_scratch(self.target)).map(|register| (Class::Vector, register, LINE)));
        let saved: Vec<_> = all.map(|(class, register, size)| (class, register, layout.reserve(size))).collect();
        let hosts: Vec<_> = PRESERVED_VECTORS.map(|register| (register, in_context(layout.reserve(16)))).collect();

        for register in PRESERVED {
            self.asm.bytes(&[0x40 | register >> 3, 0x50 | register & 7]); // push
        }
        self.copy(Class::Scalar, Place::Register(CONTEXT), Operand::Place(Place::Register(ARGUMENT)));
        for &(register, place) in &hosts {
            self.asm.vex(opcodes::VMOVUPS_STORE, Length::X, register, 0, place);
        }
        self.copy(Class::Scalar, Place::Register(SCRATCH), Operand::Place(in_context(RESUME)));
        let is_new = self.compare_scalars(crate::simd::ir::Condition::Eq, SCRATCH, Operand::Immediate(0));
        self.asm.refer(&[0x0F, 0x80 | is_new], start);
        for &(class, register, offset) in &saved {
            self.copy(class, Place::Register(register), Operand::Place(in_context(offset)));
        }
        self.asm.bytes(&[0xFF, 0xE0]); // jmp rax

        let leave = self.asm.label();
        self.asm.bind(self.give_up);
        self.load_integer(SCRATCH, 0);
        self.jump(leave, None);
        self.asm.bind(self.suspend);
        for &(class, register, offset) in &saved {
            self.copy(class, in_context(offset), Operand::Place(Place::Register(register)));
        }
        self.asm.bind(leave);
        self.copy(Class::Scalar, in_context(RESUME), Operand::Place(Place::Register(SCRATCH)));
        self.asm.bytes(&[0xC5, 0xF8, 0x77]); // vzeroupper
        for &(register, place) in &hosts {
            self.asm.vex(opcodes::VMOVUPS_LOAD, Length::X, register, 0, place);
        }
        for register in PRESERVED.into_iter().rev() {
            self.asm.bytes(&[0x40 | register >> 3, 0x58 | register & 7]); // pop
        }
        self.asm.bytes(&[0xC3]); // ret
    }
}
