//! The fast copy of a counted loop that is expected to run only a few times, written out without the loop.
//!
//! The compiler unrolls what it knows to be short. This is for bounds that a region [assumes](crate::jit::assumptions),
//! such as a number of dimensions that is an input.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, Value};

use super::Translator;
use super::counted::Course;
use crate::arithmetic;
use crate::ir::Operand;
use crate::jit::loops::{CountedLoop, Id, Motion, Origin};

const MAX_ITERATIONS: u64 = 8;
/// The most instructions in all iterations together.
const MAX_UNROLLED: usize = 200;
/// How many operations deep a bound is followed.
const MAX_DEPTH: u32 = 4;

impl Translator<'_> {
    /// How often the loop will run, if that is a few times. This is a guess, which the guard checks.
    pub(super) fn expected_iterations(&mut self, counted: &CountedLoop) -> Option<u64> {
        let (test, ty) = (&counted.test, counted.iteration[counted.test.value].ty);
        let first = self.expected_value(counted, test.value, MAX_DEPTH)?;
        let (bound, step) = (self.expected_value(counted, test.bound, MAX_DEPTH)?, test.step?.cast_unsigned());
        let iterations = (1..=MAX_ITERATIONS).find(|iterations| {
            let value = ty.canonical(first.wrapping_add(step.wrapping_mul(iterations - 1)));
            arithmetic::binary(test.op, ty, value, bound) == Some(0)
        })?;
        (iterations > 1 && iterations as usize * counted.range.len() <= MAX_UNROLLED).then_some(iterations)
    }

    /// The bits that an integer node should have in the first iteration.
    fn expected_value(&mut self, counted: &CountedLoop, id: Id, depth: u32) -> Option<u64> {
        let node = &counted.iteration[id];
        let bits = match (node.origin, &node.operands[..]) {
            (Origin::Constant(bits), _) => bits,
            (Origin::Start(slot), _) => {
                let assumed = self.unit.assumptions.locals.iter().find(|(assumed, ..)| *assumed == slot);
                match assumed.filter(|_| node.motion == Motion::Fixed) {
                    Some(&(_, _, bits)) => bits,
                    None => {
                        let value = self.read(Operand::Slot(slot));
                        self.constant_of(value)?.cast_unsigned()
                    }
                }
            }
            (Origin::Length(array), _) => {
                let length = self.view(array).length;
                self.constant_of(length)?.cast_unsigned()
            }
            (Origin::Binary(op, ty), &[a, b]) if ty.is_integer() => {
                let depth = depth.checked_sub(1)?;
                let (a, b) = (self.expected_value(counted, a, depth)?, self.expected_value(counted, b, depth)?);
                arithmetic::binary(op, ty, a, b)?
            }
            _ => return None,
        };
        Some(node.ty.canonical(bits))
    }

    /// Ends the current block with so many iterations, if the guard has allowed just those.
    pub(super) fn unrolled_copy(&mut self, course: &Course, fuel: Value, iterations: u64, refused: Block, done: Block) {
        let differs = self.b.ins().icmp_imm_u(IntCC::NotEqual, course.iterations, iterations as i64);
        self.branch(differs, true, refused);
        for iteration in 0..iterations {
            let iteration = self.word(iteration);
            let addresses = self.stream_addresses(course, iteration);
            if !self.unchecked_iteration(course, fuel, iteration, &addresses) {
                return;
            }
        }
        self.b.ins().jump(done, &[]);
    }
}
