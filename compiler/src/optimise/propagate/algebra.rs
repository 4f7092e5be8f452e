//! Rewrites one operation into a simpler one with exactly the same bits, or the same trap.

use cmm_vm::bytecode::{ArrayRef, BinaryOp, UnaryOp};
use cmm_vm::{Type, arithmetic};
use smallvec::smallvec;

use super::values::Values;
use crate::ir::{Operand, Operands, Pure, Tables, Test};

type Rewritten = Option<(Pure, Operands)>;

pub struct Algebra<'a> {
    pub values: &'a mut Values,
    pub locals: &'a [Type],
    pub tables: &'a Tables,
}

fn just(operand: Operand) -> Rewritten {
    Some((Pure::Move, smallvec![operand]))
}

fn binary(op: BinaryOp, a: Operand, b: Operand) -> Rewritten {
    Some((Pure::Binary(op), smallvec![a, b]))
}

impl Algebra<'_> {
    /// One step of rewriting, if there is one. The operands are canonical, and `result` is the operation's type.
    pub fn rewrite(&mut self, pure: Pure, operands: &[Operand], result: Type) -> Rewritten {
        use Operand::Constant;
        let folded = |bits| just(Operand::constant(result, bits));
        match (pure, operands) {
            (Pure::Unary(op), &[Constant(ty, a)]) => folded(arithmetic::unary(op, ty, a)),
            (Pure::Binary(op), &[Constant(ty, a), Constant(_, b)]) => folded(arithmetic::binary(op, ty, a, b)?),
            (Pure::Fma, &[Constant(ty, a), Constant(_, b), Constant(_, c)]) => folded(arithmetic::fma(ty, a, b, c)),
            (Pure::Convert(to), &[Constant(ty, a)]) => folded(arithmetic::convert(ty, to, a)),
            (Pure::Length(ArrayRef::Constant(array)), _) => folded(self.tables.length(array).into()),
            (Pure::Load(ArrayRef::Constant(array), field, _), &[index]) => {
                folded(self.tables.element(array, index.as_integer()?, field)?.to_bits())
            }

            (Pure::Binary(op), &[a @ Constant(..), b]) => binary(op.swapped()?, b, a),
            (Pure::Binary(op), &[a, b]) if op.is_comparison() => self.comparison(op, a, b),
            (Pure::Binary(op), &[a, b]) if result.is_integer() => self.integer(op, a, b, result),
            (Pure::Binary(op), &[a, b]) => self.floating(op, a, b, result),
            (Pure::Unary(UnaryOp::Not), &[a]) => binary(BinaryOp::Eq, a, Operand::zero(self.type_of(a))),
            (Pure::Select, &[condition, a, b]) => self.select(condition, a, b, result),
            (Pure::Unary(_) | Pure::Convert(_), &[a]) => self.round_trip(pure, a),
            _ => None,
        }
    }

    fn type_of(&self, operand: Operand) -> Type {
        operand.type_in(self.locals)
    }

    fn round_trip(&mut self, outer: Pure, operand: Operand) -> Rewritten {
        let (inner, operands) = self.values.computation(operand)?;
        match (outer, inner) {
            // A NaN may lose its payload on the way, but no program can see that.
            (Pure::Unary(UnaryOp::Neg), Pure::Unary(UnaryOp::Neg))
            | (Pure::Unary(UnaryOp::FromBits), Pure::Unary(UnaryOp::ToBits)) => just(operands[0]),
            (Pure::Convert(Type::I32), Pure::Convert(Type::I64)) if self.type_of(operands[0]) == Type::I32 => {
                just(operands[0])
            }
            _ => None,
        }
    }

    fn integer(&mut self, op: BinaryOp, a: Operand, b: Operand, ty: Type) -> Rewritten {
        use BinaryOp::*;
        match (op, b.as_integer()) {
            (Add | Sub | Or | Xor | Shl | Shr | Ushr | Rotl, Some(0)) | (Mul | Div, Some(1)) | (And, Some(-1)) => {
                just(a)
            }
            (Mul | And, Some(0)) | (Rem, Some(1 | -1)) => just(Operand::zero(ty)),
            (Div, Some(divisor @ 2..))
                if divisor.count_ones() == 1
                    && (self.values.is_natural(a, ty) || self.values.is_multiple(a, b, ty)) =>
            {
                binary(Shr, a, Operand::int(divisor.ilog2() as i32))
            }
            (Rem, Some(divisor @ 2..)) if divisor.count_ones() == 1 && self.values.is_natural(a, ty) => {
                binary(And, a, Operand::integer(ty, divisor - 1))
            }
            (Sub, Some(constant)) => binary(Add, a, Operand::integer(ty, constant.wrapping_neg())),
            (Add | Mul | And | Or | Xor, Some(second)) => {
                let (_, inner) = self.values.computation(a).filter(|(inner, _)| *inner == Pure::Binary(op))?;
                let both = arithmetic::binary(op, ty, inner[1].as_integer()?.cast_unsigned(), second.cast_unsigned())?;
                binary(op, inner[0], Operand::constant(ty, both))
            }
            (Sub | Xor, _) if a == b => just(Operand::zero(ty)),
            (And | Or | Min | Max, _) if a == b => just(a),
            _ => None,
        }
    }

    fn floating(&mut self, op: BinaryOp, a: Operand, b: Operand, ty: Type) -> Rewritten {
        let Operand::Constant(_, bits) = b else { return None };
        let constant = f64::from_bits(arithmetic::convert(ty, Type::F64, bits));
        match op {
            BinaryOp::Mul | BinaryOp::Div if constant == 1.0 => just(a),
            // Only the zero of the right sign leaves a zero of either sign alone.
            BinaryOp::Add | BinaryOp::Sub
                if constant == 0.0 && constant.is_sign_negative() == (op == BinaryOp::Add) =>
            {
                just(a)
            }
            BinaryOp::Mul => self.scaled_integer(a, constant, ty),
            // Dividing by a power of two and multiplying by its inverse round the same exact value.
            BinaryOp::Div if is_invertible_power_of_two(constant) => binary(
                BinaryOp::Mul,
                a,
                Operand::constant(ty, arithmetic::convert(Type::F64, ty, constant.recip().to_bits())),
            ),
            _ => None,
        }
    }

    /// An integer times a modest power of two is exact, as in `random(float)`, so a further factor can join that one.
    fn scaled_integer(&mut self, scaled: Operand, factor: f64, ty: Type) -> Rewritten {
        let (Pure::Binary(BinaryOp::Mul), inner) = self.values.computation(scaled)? else { return None };
        let Operand::Constant(_, bits) = inner[1] else { return None };
        let scale = f64::from_bits(arithmetic::convert(ty, Type::F64, bits));
        let (Pure::Convert(_), whole) = self.values.computation(inner[0])? else { return None };
        let is_exact = self.type_of(whole[0]).is_integer()
            && is_invertible_power_of_two(scale)
            && scale.abs() <= 1.0
            && (scale * factor).abs() > f32::MIN_POSITIVE.into();
        let both = Operand::constant(ty, arithmetic::convert(Type::F64, ty, (scale * factor).to_bits()));
        binary(BinaryOp::Mul, inner[0], both).filter(|_| is_exact)
    }

    /// A rounded root never falls as its argument grows, so comparing it with a constant compares that with another.
    pub fn without_root(&mut self, op: BinaryOp, operands: &[Operand]) -> Option<(BinaryOp, Operands)> {
        use BinaryOp::{Ge, Gt, Le, Lt};
        let (Gt | Ge | Lt | Le, Operand::Constant(ty @ (Type::F32 | Type::F64), limit)) = (op, operands[1]) else {
            return None;
        };
        let (Pure::Unary(UnaryOp::Sqrt), inner) = self.values.computation(operands[0])? else { return None };
        // The bits of the values from zero to infinity are in their order.
        let infinity = arithmetic::convert(Type::F64, ty, f64::INFINITY.to_bits());
        let is_upward = matches!(op, Gt | Ge);
        // A negative argument is less than any constant, but its root is not.
        if !(1..infinity).contains(&limit) || !(is_upward || self.values.is_sum_of_squares(inner[0])) {
            return None;
        }
        let (mut low, mut high) = (0, infinity);
        while high - low > 1 {
            let middle = low.midpoint(high);
            let holds = arithmetic::binary(op, ty, arithmetic::unary(UnaryOp::Sqrt, ty, middle), limit) == Some(1);
            *if holds == is_upward { &mut high } else { &mut low } = middle;
        }
        Some((if is_upward { Ge } else { Lt }, smallvec![inner[0], Operand::constant(ty, high)]))
    }

    fn comparison(&mut self, op: BinaryOp, a: Operand, b: Operand) -> Rewritten {
        if let Some(holds) = self.values.passes(Test::that(op), &[a, b], self.type_of(a)) {
            return just(Operand::int(holds.into()));
        }
        if op == BinaryOp::Ne && b == Operand::int(0) && self.values.is_boolean(a) {
            return just(a);
        }
        if let Some((op, operands)) = self.without_root(op, &[a, b]) {
            return Some((Pure::Binary(op), operands));
        }
        let (test, operands) = self.inner_test(Test::that(op), &[a, b])?;
        Some((Pure::Binary(test.as_comparison(self.type_of(operands[0]))?), operands))
    }

    /// If a test only asks what an earlier comparison gave, the test of that comparison's own operands.
    pub fn inner_test(&mut self, test: Test, operands: &[Operand]) -> Option<(Test, Operands)> {
        let asks = matches!(test.comparison, BinaryOp::Eq | BinaryOp::Ne) && operands[1] == Operand::int(0);
        match self.values.computation(operands[0]).filter(|_| asks)? {
            (Pure::Binary(comparison), inner) if comparison.is_comparison() => {
                Some((Test { comparison, holds: test.holds == (test.comparison == BinaryOp::Ne) }, inner))
            }
            _ => None,
        }
    }

    fn select(&mut self, condition: Operand, a: Operand, b: Operand, ty: Type) -> Rewritten {
        if let Some(condition) = condition.as_integer() {
            return just(if condition != 0 { a } else { b });
        }
        if a == b {
            return just(a);
        }
        if let [Some(first @ (0 | 1)), Some(0 | 1)] = [a, b].map(Operand::as_integer)
            && ty == Type::I32
        {
            return binary(if first == 1 { BinaryOp::Ne } else { BinaryOp::Eq }, condition, Operand::int(0));
        }
        let (Pure::Binary(comparison), tested) = self.values.computation(condition)? else { return None };
        let first_if_less = match comparison {
            BinaryOp::Eq if tested[1] == Operand::int(0) => return Some((Pure::Select, smallvec![tested[0], b, a])),
            BinaryOp::Lt | BinaryOp::Le => true,
            BinaryOp::Gt | BinaryOp::Ge => false,
            _ => return None,
        };
        let in_order = tested[..] == [a, b];
        let extreme = if in_order == first_if_less { BinaryOp::Min } else { BinaryOp::Max };
        binary(extreme, tested[0], tested[1]).filter(|_| ty.is_integer() && (in_order || tested[..] == [b, a]))
    }
}

/// Whether it is a power of two, or the negative of one, whose inverse is a normal number even as a `float`.
fn is_invertible_power_of_two(value: f64) -> bool {
    let fraction = value.to_bits() % (1 << (f64::MANTISSA_DIGITS - 1));
    fraction == 0 && [value, value.recip()].iter().all(|value| (*value as f32).is_normal())
}
