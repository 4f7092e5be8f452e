//! The instructions on general registers.

use super::emit::{Emitter, Operand};
use super::encode::{Length, Memory, Place, Register};
use super::opcodes;
use super::registers::SCRATCH;
use crate::simd::ir::{Address, Binary, Class, Condition};

/// The place that an address and its two operands name.
pub(super) fn memory(Address { scale, offset }: Address, operands: &[Operand]) -> Place {
    let base = operands[0].register();
    Place::Memory(match operands[1] {
        Operand::Immediate(index) => Memory { base, index: None, offset: offset + index as i32 * i32::from(scale) },
        index => Memory { base, index: Some((index.register(), scale)), offset },
    })
}

impl Emitter {
    /// It leaves the flags alone.
    pub(super) fn load_integer(&mut self, register: Register, integer: i64) {
        if let Ok(short) = i32::try_from(integer) {
            self.asm.general(true, &[0xC7], 0, Place::Register(register));
            self.asm.bytes(&short.to_le_bytes());
        } else {
            self.asm.bytes(&[0x48 | register >> 3, 0xB8 | register & 7]);
            self.asm.bytes(&integer.to_le_bytes());
        }
    }

    /// One of the eight classic operations, by its number: `add` is 0 and `cmp` 7.
    fn arithmetic(&mut self, number: u8, register: Register, operand: Operand) {
        match operand {
            Operand::Place(place) => self.asm.general(true, &[number << 3 | 3], register, place),
            Operand::Immediate(integer) => {
                self.asm.general(true, &[0x81], number, Place::Register(register));
                self.asm.bytes(&(integer as i32).to_le_bytes());
            }
        }
    }

    /// Sets the flags, and gives the condition's code.
    pub(super) fn compare_scalars(&mut self, condition: Condition, a: Register, b: Operand) -> u8 {
        self.arithmetic(7, a, b);
        match condition {
            Condition::Below => 0x2,
            Condition::NotBelow => 0x3,
            Condition::Eq => 0x4,
            Condition::Ne => 0x5,
            Condition::Lt => 0xC,
            Condition::Ge => 0xD,
            Condition::Le => 0xE,
            Condition::Gt => 0xF,
            Condition::Unordered => unreachable!("integers are ordered"),
        }
    }

    pub(super) fn scalar(&mut self, op: Binary, result: Register, a: Operand, b: Operand) {
        if let (Binary::Shl | Binary::Shr | Binary::Ushr, Operand::Place(_)) = (op, b) {
            return self.asm.vex(opcodes::scalar_shift(op), Length::X, result, b.register(), a.place());
        }
        let overwrites_b = b == Operand::Place(Place::Register(result)) && a != b;
        let register = if overwrites_b { SCRATCH } else { result };
        self.copy(Class::Scalar, Place::Register(register), a);
        match (op, b) {
            (Binary::Add, _) => self.arithmetic(0, register, b),
            (Binary::Or, _) => self.arithmetic(1, register, b),
            (Binary::And, _) => self.arithmetic(4, register, b),
            (Binary::Sub, _) => self.arithmetic(5, register, b),
            (Binary::Xor, _) => self.arithmetic(6, register, b),
            (Binary::Mul, Operand::Place(place)) => self.asm.general(true, &[0x0F, 0xAF], register, place),
            (Binary::Mul, Operand::Immediate(factor)) => {
                self.asm.general(true, &[0x69], register, Place::Register(register));
                self.asm.bytes(&(factor as i32).to_le_bytes());
            }
            (Binary::Shl, Operand::Immediate(count)) => self.shift(4, register, count),
            (Binary::Ushr, Operand::Immediate(count)) => self.shift(5, register, count),
            (Binary::Shr, Operand::Immediate(count)) => self.shift(7, register, count),
            _ => unreachable!("{op:?} is not for scalars"),
        }
        self.copy(Class::Scalar, Place::Register(result), Operand::Place(Place::Register(register)));
    }

    fn shift(&mut self, number: u8, register: Register, count: i64) {
        self.asm.general(true, &[0xC1], number, Place::Register(register));
        self.asm.bytes(&[count as u8]);
    }

    pub(super) fn set_if(&mut self, condition: Condition, result: Register, operands: &[Operand]) {
        let code = self.compare_scalars(condition, operands[0].register(), operands[1]);
        self.asm.general(false, &[0x0F, 0x90 | code], 0, Place::Register(SCRATCH));
        self.load_scalar(1, result, Place::Register(SCRATCH));
    }

    pub(super) fn select_scalar(&mut self, result: Register, operands: &[Operand]) {
        self.copy(Class::Scalar, Place::Register(SCRATCH), operands[2]);
        let code = self.compare_scalars(Condition::Ne, operands[0].register(), Operand::Immediate(0));
        self.asm.general(true, &[0x0F, 0x40 | code], SCRATCH, operands[1].place());
        self.copy(Class::Scalar, Place::Register(result), Operand::Place(Place::Register(SCRATCH)));
    }

    pub(super) fn load_scalar(&mut self, bytes: u8, result: Register, place: Place) {
        let opcode: &[u8] = match bytes {
            1 => &[0x0F, 0xB6],
            4 => &[0x63],
            _ => &[0x8B],
        };
        self.asm.general(true, opcode, result, place);
    }

    /// `popcnt` or `tzcnt`, by the last byte of its opcode.
    pub(super) fn count_bits(&mut self, opcode: u8, result: Register, place: Place) {
        self.asm.bytes(&[0xF3]);
        self.asm.general(true, &[0x0F, opcode], result, place);
    }
}
