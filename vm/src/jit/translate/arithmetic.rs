//! The pure operations, as [`crate::arithmetic`] defines them. Cranelift's own traps would kill the process, so
//! nothing is emitted that could raise one.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value, types};
use cranelift_module::Module;

use super::{Translator, clif_type};
use crate::bytecode::{BinaryOp, UnaryOp};
use crate::ir::{Instr, Operand};
use crate::jit::exit::Reason;
use crate::{NAN_F32, NAN_F64, Type, arithmetic};

pub(super) fn conditions(op: BinaryOp) -> (IntCC, FloatCC) {
    match op {
        BinaryOp::Eq => (IntCC::Equal, FloatCC::Equal),
        BinaryOp::Ne => (IntCC::NotEqual, FloatCC::NotEqual),
        BinaryOp::Lt => (IntCC::SignedLessThan, FloatCC::LessThan),
        BinaryOp::Le => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        BinaryOp::Gt => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
        BinaryOp::Ge => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
        _ => unreachable!("{op:?} is not a comparison"),
    }
}

/// Adding the greatest value below a half carries exactly those fractions that are a half or more.
pub(super) fn almost_half(ty: Type) -> u64 {
    if ty.is_wide() { 0.5f64.next_down().to_bits() } else { 0.5f32.next_down().to_bits().into() }
}

impl Translator<'_> {
    /// The result of a pure instruction, from the values of its operands.
    pub(super) fn compute(&mut self, instr: &Instr, operands: &[Value]) -> Value {
        match (instr, operands) {
            (Instr::Move { .. }, &[value]) => value,
            (&Instr::Unary { op, ty, .. }, &[a]) => self.unary(op, ty, a),
            (&Instr::Binary { op: op @ (BinaryOp::Div | BinaryOp::Rem), ty, b: divisor, .. }, &[a, b])
                if ty.is_integer() =>
            {
                self.divide(op, ty, a, b, divisor)
            }
            (&Instr::Binary { op: op @ (BinaryOp::Min | BinaryOp::Max), ty, dst, a: first, b: second }, &[a, b])
                if !ty.is_integer() && self.jit.isa().name() == "x64" =>
            {
                let is_running = dst < self.function.locals() && [first, second].contains(&Operand::Slot(dst));
                self.floating_extreme(op, ty, a, b, second, is_running)
            }
            (&Instr::Binary { op, ty, .. }, &[a, b]) => self.binary(op, ty, a, b),
            (Instr::Fma { .. }, &[a, b, c]) => self.b.ins().fma(a, b, c),
            (&Instr::Convert { from, to, .. }, &[a]) => self.convert(from, to, a),
            (Instr::Select { .. }, &[condition, a, b]) => self.b.ins().select(condition, a, b),
            _ => unreachable!("{instr:?} is not pure"),
        }
    }

    /// Adds a constant to a value that is not needed afterwards. [`passes`](crate::jit::passes) explains the form.
    pub(super) fn add_in_place(&mut self, value: Value, term: i64) -> Value {
        let ty = self.b.func.dfg.value_type(value);
        let term = self.b.ins().iconst(ty, term);
        self.b.ins().sadd_overflow(value, term).0
    }

    pub(super) fn unary(&mut self, op: UnaryOp, ty: Type, a: Value) -> Value {
        let ins = self.b.ins();
        let count = match op {
            UnaryOp::Neg => return if ty.is_integer() { ins.ineg(a) } else { ins.fneg(a) },
            UnaryOp::Abs => return if ty.is_integer() { ins.iabs(a) } else { ins.fabs(a) },
            UnaryOp::Sqrt => return ins.sqrt(a),
            UnaryOp::Floor => return ins.floor(a),
            UnaryOp::Ceil => return ins.ceil(a),
            UnaryOp::Trunc => return ins.trunc(a),
            UnaryOp::FromBits => return ins.bitcast(clif_type(ty.reinterpreted()), MemFlagsData::new(), a),
            UnaryOp::ToBits => return self.canonical_bits(ty, a),
            UnaryOp::Round => return self.round(ty, a),
            UnaryOp::Not => {
                let zero = self.constant(ty, 0);
                return self.binary(BinaryOp::Eq, ty, a, zero);
            }
            UnaryOp::Clz => ins.clz(a),
            UnaryOp::Popcount => ins.popcnt(a),
        };
        self.convert(ty, Type::I32, count)
    }

    pub(super) fn canonical_bits(&mut self, ty: Type, a: Value) -> Value {
        let bits = self.b.ins().bitcast(clif_type(ty.reinterpreted()), MemFlagsData::new(), a);
        let is_nan = self.b.ins().fcmp(FloatCC::Unordered, a, a);
        let nan = self.constant(ty.reinterpreted(), if ty.is_wide() { NAN_F64 } else { NAN_F32.into() });
        self.b.ins().select(is_nan, nan, bits)
    }

    fn round(&mut self, ty: Type, a: Value) -> Value {
        let almost_half = self.constant(ty, almost_half(ty));
        let almost_half = self.b.ins().fcopysign(almost_half, a);
        let sum = self.b.ins().fadd(a, almost_half);
        self.b.ins().trunc(sum)
    }

    /// Any operation but a division of integers.
    pub(super) fn binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Value {
        let ins = self.b.ins();
        match (op, ty.is_integer()) {
            (BinaryOp::Add, true) => ins.iadd(a, b),
            (BinaryOp::Sub, true) => ins.isub(a, b),
            (BinaryOp::Mul, true) => ins.imul(a, b),
            (BinaryOp::Min, true) => ins.smin(a, b),
            (BinaryOp::Max, true) => ins.smax(a, b),
            (BinaryOp::Add, false) => ins.fadd(a, b),
            (BinaryOp::Sub, false) => ins.fsub(a, b),
            (BinaryOp::Mul, false) => ins.fmul(a, b),
            (BinaryOp::Div, false) => ins.fdiv(a, b),
            (BinaryOp::Min, false) => ins.fmin(a, b),
            (BinaryOp::Max, false) => ins.fmax(a, b),
            (BinaryOp::And, _) => ins.band(a, b),
            (BinaryOp::Or, _) => ins.bor(a, b),
            (BinaryOp::Xor, _) => ins.bxor(a, b),
            (BinaryOp::Shl, _) => ins.ishl(a, b),
            (BinaryOp::Shr, _) => ins.sshr(a, b),
            (BinaryOp::Ushr, _) => ins.ushr(a, b),
            (BinaryOp::Rotl, _) => ins.rotl(a, b),
            (BinaryOp::Div, true) | (BinaryOp::Rem, _) => {
                unreachable!("a division of integers has its own translation")
            }
            (BinaryOp::Eq | BinaryOp::Ne | BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge, is_integer) => {
                let (integer, floating) = conditions(op);
                let holds = if is_integer { ins.icmp(integer, a, b) } else { ins.fcmp(floating, a, b) };
                self.b.ins().uextend(types::I32, holds)
            }
        }
    }

    /// A minimum or maximum without the branches that Cranelift makes on x86-64. The processor's own instruction gives
    /// its second operand if the two are equal or unordered, so it is done both ways, and the results are merged.
    fn floating_extreme(
        &mut self,
        op: BinaryOp,
        ty: Type,
        a: Value,
        b: Value,
        second: Operand,
        is_running: bool,
    ) -> Value {
        let first_if_beyond = |this: &mut Self, first: Value, second: Value| {
            let (lesser, greater) = if op == BinaryOp::Min { (first, second) } else { (second, first) };
            let is_beyond = this.b.ins().fcmp(FloatCC::LessThan, lesser, greater);
            this.b.ins().select(is_beyond, first, second)
        };
        let mostly_a = first_if_beyond(self, b, a);
        if let Operand::Constant(_, bits) = second {
            let constant = f64::from_bits(arithmetic::convert(ty, Type::F64, bits));
            if op == BinaryOp::Max && bits == 0 {
                // Only -0 is wrong so far, and adding 0 changes nothing else.
                return self.b.ins().fadd(mostly_a, b);
            } else if bits == 0 || constant.abs() > 0.0 {
                return mostly_a;
            }
        }
        if is_running {
            // Each iteration of a loop may wait for the last one's result, and the merging would be too slow for that.
            let done = self.b.create_block();
            let is_odd = self.b.ins().fcmp(FloatCC::UnorderedOrEqual, a, b);
            self.rarely(is_odd, |this| {
                let exact = this.binary(op, ty, a, b);
                this.b.ins().jump(done, &[exact.into()]);
            });
            self.b.ins().jump(done, &[mostly_a.into()]);
            self.start_block(done);
            return self.b.append_block_param(done, clif_type(ty));
        }
        let mostly_b = first_if_beyond(self, a, b);
        // This keeps a NaN, and makes -0 of two different zeros. For a maximum, taking -0 from that gives 0.
        let merged = self.b.ins().bor(mostly_a, mostly_b);
        if op == BinaryOp::Min {
            return merged;
        }
        let difference = self.b.ins().bxor(mostly_a, mostly_b);
        self.b.ins().fsub(merged, difference)
    }

    /// `divisor` is not 0.
    pub(super) fn divide_by_constant(&mut self, op: BinaryOp, ty: Type, a: Value, divisor: i64) -> Value {
        let b = self.b.ins().iconst(clif_type(ty), divisor);
        match (op, divisor) {
            (BinaryOp::Div, -1) => self.b.ins().ineg(a),
            (_, -1) => self.constant(ty, 0),
            (_, 3..) if divisor.count_ones() > 1 => {
                let quotient = self.multiply_by_reciprocal(ty, a, divisor as u64);
                if op == BinaryOp::Div {
                    return quotient;
                }
                let multiple = self.b.ins().imul(quotient, b);
                self.b.ins().isub(a, multiple)
            }
            _ => self.divide_unchecked(op, a, b),
        }
    }

    fn divide_unchecked(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        if op == BinaryOp::Div { self.b.ins().sdiv(a, b) } else { self.b.ins().srem(a, b) }
    }

    fn divide(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value, divisor: Operand) -> Value {
        if let Operand::Constant(_, bits @ 1..) = divisor {
            return self.divide_by_constant(op, ty, a, if ty.is_wide() { bits as i64 } else { (bits as i32).into() });
        }
        // One comparison catches both 0 and -1, which the processor may trap on.
        let done = self.b.create_block();
        let result = self.b.append_block_param(done, clif_type(ty));
        let successor = self.b.ins().iadd_imm_u(b, 1);
        let is_odd_one = self.b.ins().icmp_imm_u(IntCC::UnsignedLessThan, successor, 2);
        self.rarely(is_odd_one, |this| {
            let is_zero = this.b.ins().icmp_imm_u(IntCC::Equal, b, 0);
            this.exit_if(is_zero, Reason::DivisionByZero);
            let block = this.b.current_block().expect("a block is open");
            this.b.set_cold_block(block);
            let by_minus_one = this.divide_by_constant(op, ty, a, -1);
            this.b.ins().jump(done, &[by_minus_one.into()]);
        });
        let quotient = self.divide_unchecked(op, a, b);
        self.b.ins().jump(done, &[quotient.into()]);
        self.b.seal_block(done);
        self.b.switch_to_block(done);
        result
    }

    pub(super) fn convert(&mut self, from: Type, to: Type, a: Value) -> Value {
        let (ins, target) = (self.b.ins(), clif_type(to));
        match (from.is_integer(), to.is_integer(), to.is_wide()) {
            _ if from == to => a,
            (true, true, true) => ins.sextend(target, a),
            (true, true, false) => ins.ireduce(target, a),
            (true, false, _) => ins.fcvt_from_sint(target, a),
            (false, true, _) => ins.fcvt_to_sint_sat(target, a),
            (false, false, true) => ins.fpromote(target, a),
            (false, false, false) => ins.fdemote(target, a),
        }
    }
}
