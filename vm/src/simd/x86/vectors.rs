//! Chooses the instructions for each operation, and writes those on vectors and masks.

use super::emit::{Emitter, Operand, SECOND_SCRATCH, in_context};
use super::encode::{Length, Masking, Memory, Opcode, Place, Register};
use super::opcodes;
use super::registers::{SCRATCH, vector_scratch};
use super::scalars::memory;
use crate::Type;
use crate::simd::context::{EVEN_NUMBERS, LINE, Offset};
use crate::simd::ir::{Address, Binary, Class, Condition, Op, Width};

impl Emitter {
    /// Any operation that neither moves a value nor leaves the code.
    pub(super) fn operation(&mut self, op: Op, class: Class, result: Register, operands: &[Operand]) {
        let register = |position: usize| operands[position].register();
        let place = |position: usize| operands[position].place();
        let is_evex = self.target.has_mask_registers();
        match op {
            Op::Scalar(op) => self.scalar(op, result, operands[0], operands[1]),
            Op::CompareScalars(condition) => self.set_if(condition, result, operands),
            Op::SelectScalar => self.select_scalar(result, operands),
            Op::Extend => self.load_scalar(4, result, place(0)),
            Op::CountOnes => self.count_bits(0xB8, result, place(0)),
            Op::TrailingZeros => self.count_bits(0xBC, result, place(0)),
            Op::LoadScalar(bytes, address) => self.load_scalar(bytes, result, memory(address, operands)),
            Op::StoreScalar(address) => self.copy(Class::Scalar, memory(address, operands), operands[2]),
            Op::Load(address) => self.vector(opcodes::VMOVUPS_LOAD, result, 0, memory(address, operands)),
            Op::Store(address) => self.copy(Class::Vector, memory(address, operands), operands[2]),
            Op::StoreWhere(width, address) => {
                // Masked stores are slow on AMD's cores, and a load that follows one must wait for it.
                let (row, merged) = (memory(address, operands), vector_scratch(self.target));
                self.copy(Class::Vector, Place::Register(merged), Operand::Place(row));
                self.select(width, merged, register(3), place(2), merged);
                self.copy(Class::Vector, row, Operand::Place(Place::Register(merged)));
            }
            Op::LoadBytes(address) => self.partial(opcodes::VPMOVZXBD, result, 0, memory(address, operands)),
            Op::LoadSplat(width, address) => {
                self.partial(opcodes::vpbroadcast(width, is_evex), result, 0, memory(address, operands));
            }
            Op::Gather(bytes, address) => self.gather(bytes, address, result, operands),
            Op::Scatter(width, offset) => self.scatter(width, offset, operands),
            Op::Splat(width) => self.splat(width, result, place(0)),
            Op::First(width) => self.first(width, result, register(0)),
            Op::Vector(op, ty) => self.vector(opcodes::binary(op, ty), result, register(0), place(1)),
            Op::ShiftBy(op, width, count) => {
                let (opcode, number) = opcodes::shift_by(op, width);
                self.vector(opcode, number, result, place(0));
                self.asm.bytes(&[count]);
            }
            Op::Unary(op, ty) => {
                let (opcode, immediate) = opcodes::unary(op, ty);
                self.vector(opcode, result, 0, place(0));
                self.asm.bytes(immediate.as_slice());
            }
            Op::Fma(ty) => self.fma(ty, result, [place(0), place(1), place(2)]),
            Op::Compare(condition, ty) => {
                let (opcode, immediate) = opcodes::compare(condition, ty, is_evex);
                match operands.get(2) {
                    Some(mask) => self.masked(
                        opcode,
                        Masking { register: mask.register(), zeroes: false },
                        result,
                        register(0),
                        place(1),
                    ),
                    None => self.vector(opcode, result, register(0), place(1)),
                }
                self.asm.bytes(immediate.as_slice());
            }
            Op::Select(width) => self.select(width, result, register(0), place(1), register(2)),
            Op::Permute(width) => self.vector(opcodes::vperm(width), result, register(0), place(1)),
            Op::High if class == Class::Mask => {
                self.asm.vex(opcodes::KSHIFTRW, Length::X, result, 0, place(0));
                self.asm.bytes(&[8]);
            }
            Op::High => {
                let opcode = if is_evex { opcodes::VEXTRACTI64X4 } else { opcodes::VEXTRACTI128 };
                self.partial(opcode, register(0), 0, Place::Register(result));
                self.asm.bytes(&[1]);
            }
            Op::Widen(from, to) => self.partial(opcodes::conversion(from, to), result, 0, place(0)),
            Op::Narrow(from, to) => self.narrow(from, to, result, [register(0), register(1)]),
            Op::Masks(op) => self.asm.vex(opcodes::masks(op), Length::Y, result, register(0), place(1)),
            Op::MaskFromBits => self.asm.vex(opcodes::KMOVW_FROM_GENERAL, Length::X, result, 0, place(0)),
            Op::Bits(_) if is_evex => self.asm.vex(opcodes::KMOVW_TO_GENERAL, Length::X, result, 0, place(0)),
            Op::Bits(width) => self.asm.vex(opcodes::vmovmsk(width), Length::Y, result, 0, place(0)),
            Op::LowMask => self.asm.vex(opcodes::KMOVB, Length::X, result, 0, place(0)),
            Op::JoinMasks => self.asm.vex(opcodes::KUNPCKBW, Length::Y, result, register(1), place(0)),
            Op::Undefined | Op::Integer(_) | Op::Context | Op::Save(_) | Op::GiveUpIf(_) | Op::Suspend => {
                unreachable!("{op:?} computes nothing")
            }
        }
    }

    /// An instruction whose operand in memory is a whole vector.
    pub(super) fn vector(&mut self, opcode: Opcode, register: Register, source: Register, place: Place) {
        if self.target.has_mask_registers() {
            self.masked(opcode, Masking::default(), register, source, place);
        } else {
            self.asm.vex(opcodes::for_vex(opcode), Length::Y, register, source, place);
        }
    }

    fn masked(&mut self, opcode: Opcode, masking: Masking, register: Register, source: Register, place: Place) {
        self.asm.evex((opcode, Length::Z, masking), (register, source, place), Some(LINE as i32));
    }

    /// An instruction whose operand in memory is less than a vector.
    fn partial(&mut self, opcode: Opcode, register: Register, source: Register, place: Place) {
        if self.target.has_mask_registers() {
            self.asm.evex((opcode, Length::Z, Masking::default()), (register, source, place), None);
        } else {
            self.asm.vex(opcodes::for_vex(opcode), Length::Y, register, source, place);
        }
    }

    fn select(&mut self, width: Width, result: Register, mask: Register, set: Place, clear: Register) {
        if self.target.has_mask_registers() {
            self.masked(opcodes::vpblendm(width), Masking { register: mask, zeroes: false }, result, clear, set);
        } else {
            self.vector(opcodes::VBLENDVPS, result, clear, set);
            self.asm.bytes(&[mask << 4]);
        }
    }

    pub(super) fn select_or_zero(&mut self, width: Width, result: Register, operands: &[Operand]) {
        let masking = Masking { register: operands[0].register(), zeroes: true };
        self.masked(opcodes::vmovdqu(width), masking, result, 0, operands[1].place());
    }

    fn splat(&mut self, width: Width, result: Register, scalar: Place) {
        let is_evex = self.target.has_mask_registers();
        match scalar {
            Place::Memory(_) => self.partial(opcodes::vpbroadcast(width, is_evex), result, 0, scalar),
            Place::Register(_) if is_evex => self.partial(opcodes::vpbroadcast_from_general(width), result, 0, scalar),
            Place::Register(_) => {
                self.asm.vex(opcodes::vmov_from_general(width), Length::X, result, 0, scalar);
                self.partial(opcodes::vpbroadcast(width, false), result, 0, Place::Register(result));
            }
        }
    }

    fn first(&mut self, width: Width, result: Register, vector: Register) {
        let (opcode, place) = (opcodes::vmov_to_general(width), Place::Register(result));
        if self.target.has_mask_registers() {
            self.asm.evex((opcode, Length::X, Masking::default()), (vector, 0, place), None);
        } else {
            self.asm.vex(opcode, Length::X, vector, 0, place);
        }
        if width == Width::Narrow {
            self.load_scalar(4, result, place);
        }
    }

    /// Each form overwrites one operand, and reads at most one from memory. The first factor is in a register.
    fn fma(&mut self, ty: Type, result: Register, [a, b, c]: [Place; 3]) {
        let here = Place::Register(result);
        let first = Operand::Place(a).register();
        match (a == here, b, c) {
            _ if c == here => self.vector(opcodes::fma(231, ty), result, first, b),
            (true, Place::Register(b), _) => self.vector(opcodes::fma(213, ty), result, b, c),
            (true, _, Place::Register(c)) => self.vector(opcodes::fma(132, ty), result, c, b),
            (true, ..) => {
                let scratch = vector_scratch(self.target);
                self.copy(Class::Vector, Place::Register(scratch), Operand::Place(b));
                self.vector(opcodes::fma(213, ty), result, scratch, c);
            }
            (false, ..) => {
                self.copy(Class::Vector, here, Operand::Place(b));
                self.vector(opcodes::fma(213, ty), result, first, c);
            }
        }
    }

    fn narrow(&mut self, from: Type, to: Type, result: Register, [low, high]: [Register; 2]) {
        let is_evex = self.target.has_mask_registers();
        if from == Type::I64 && !is_evex {
            self.vector(opcodes::VSHUFPS, result, low, Place::Register(high));
            self.asm.bytes(&[0b10_00_10_00]);
            self.vector(opcodes::VPERMQ, result, 0, Place::Register(result));
            return self.asm.bytes(&[0b11_01_10_00]);
        }
        let scratch = vector_scratch(self.target);
        if from == Type::I64 {
            let picker = if [low, high].contains(&result) { scratch } else { result };
            self.copy(Class::Vector, Place::Register(picker), Operand::Place(in_context(EVEN_NUMBERS)));
            self.vector(opcodes::VPERMI2D, picker, low, Place::Register(high));
            return self.copy(Class::Vector, Place::Register(result), Operand::Place(Place::Register(picker)));
        }
        for (half, wide) in [(scratch, high), (result, low)] {
            self.partial(opcodes::conversion(from, to), half, 0, Place::Register(wide));
        }
        let opcode = if is_evex { opcodes::VINSERTI64X4 } else { opcodes::VINSERTI128 };
        self.partial(opcode, result, result, Place::Register(scratch));
        self.asm.bytes(&[1]);
    }

    fn gather(&mut self, bytes: u8, address: Address, result: Register, operands: &[Operand]) {
        let opcode = opcodes::vpgatherd(if bytes == 8 { Width::Wide } else { Width::Narrow });
        let place = memory(address, operands);
        // The instruction would otherwise wait for the register's old value.
        self.vector(opcodes::binary(Binary::Xor, Type::I32), result, result, Place::Register(result));
        if self.target.has_mask_registers() {
            let (all, index) = (operands[2].register(), operands[1].register());
            self.asm.vex(opcodes::KXNORW, Length::Y, all, 0, Place::Register(0));
            let masking = Masking { register: all, zeroes: false };
            self.asm.evex((opcode, Length::Z, masking), (result, index & 16, place), None);
        } else {
            let all = vector_scratch(self.target);
            self.vector(opcodes::compare(Condition::Eq, Type::I32, false).0, all, all, Place::Register(all));
            self.vector(opcode, result, all, place);
        }
    }

    /// Goes through memory, as AVX2 has no such instruction, and that of AVX-512 is slower than this on AMD's cores.
    fn scatter(&mut self, width: Width, offset: Offset, operands: &[Operand]) {
        let (indices, values, is_wide) = (self.buffer, self.buffer + LINE as Offset, width == Width::Wide);
        self.copy(Class::Vector, in_context(indices), operands[1]);
        self.copy(Class::Vector, in_context(values), operands[2]);
        let element = Place::Memory(Memory { base: operands[0].register(), index: Some((SCRATCH, 1)), offset });
        for lane in 0..(self.target.bytes() / width.bytes()) as Offset {
            self.load_scalar(4, SCRATCH, in_context(indices + 4 * lane));
            self.asm.general(is_wide, &[0x8B], SECOND_SCRATCH, in_context(values + width.bytes() as Offset * lane));
            self.asm.general(is_wide, &[0x89], SECOND_SCRATCH, element);
        }
    }
}
