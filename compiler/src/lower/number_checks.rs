//! The tests that [`Options::check_numbers`](crate::Options::check_numbers) puts around the user's arithmetic.
//!
//! They are ordinary branches and `fail`s, so every engine runs them. The standard library's own code has none, but a
//! NaN or an infinity that it makes from finite arguments is caught at the user's call.

use cmm_lang::FileId;
use cmm_lang::typed::ProcId;
use cmm_vm::bytecode::{BinaryOp, Site, UnaryOp};
use cmm_vm::{Scalar, Type, arithmetic};

use super::builder::Builder;
use crate::ir::{Instr, Kind, Label, Local, Operand, Pure, Test};

impl Builder<'_, '_> {
    fn checks_numbers(&self) -> bool {
        self.shared.options.check_numbers
            && !self.tree[FileId(self.shared.program.tables.sites[self.site].file)].is_standard()
    }

    /// Traps with this message, unless `test` jumps to the label that it is given.
    pub fn fail_unless(&mut self, message: String, test: impl FnOnce(&mut Self, Label)) {
        let fine = self.function.new_label();
        test(self, fine);
        self.show_variables();
        // The last file is the built-in one that tells these traps from the user's assertions.
        let tables = &mut self.shared.program.tables;
        let site =
            Site { file: tables.files.len() as u32 - 1, line: 1, procedure: None, caller: Some(self.site), axis: None };
        self.function.code.push(Instr::new(Kind::Fail(tables.strings.number(message)), &[], tables.sites.number(site)));
        self.place(fine);
    }

    pub fn checked_binary(&mut self, op: BinaryOp, a: Operand, b: Operand) -> Operand {
        let result = self.binary(op, a, b);
        let name = match op {
            BinaryOp::Add => "the sum",
            BinaryOp::Sub => "the difference",
            BinaryOp::Mul => "the product",
            BinaryOp::Div => "the quotient",
            _ => return result,
        };
        let ty = self.function.type_of(result);
        if !ty.is_integer() {
            self.check_finite(name, &[a, b], result);
        } else if self.checks_numbers() {
            self.fail_unless(overflow(name, ty), |builder, fine| builder.branch_if_exact(op, [a, b], result, fine));
        }
        result
    }

    fn branch_if_exact(&mut self, op: BinaryOp, [a, b]: [Operand; 2], result: Operand, fine: Label) {
        let ty = self.function.type_of(result);
        // Two values that are both negative exactly if the result has wrapped.
        let (first, second) = match op {
            BinaryOp::Add => (self.binary(BinaryOp::Xor, a, result), self.binary(BinaryOp::Xor, b, result)),
            BinaryOp::Sub => (self.binary(BinaryOp::Xor, a, result), self.binary(BinaryOp::Xor, a, b)),
            BinaryOp::Div => (self.binary(BinaryOp::And, a, b), result),
            _ if ty == Type::I32 => {
                let [a, b, result] = [a, b, result].map(|value| self.convert(value, Type::I64));
                let exact = self.binary(BinaryOp::Mul, a, b);
                return self.branch_if(exact, BinaryOp::Eq, result, fine);
            }
            _ => {
                // Dividing undoes an exact product, and also the least long times -1, which the signs give away.
                let wrapped = self.function.new_label();
                self.branch_if(b, BinaryOp::Eq, Operand::zero(ty), fine);
                let undone = self.binary(BinaryOp::Div, result, b);
                self.branch_if(undone, BinaryOp::Ne, a, wrapped);
                self.branch_if_exact(BinaryOp::Div, [a, b], result, fine);
                return self.place(wrapped);
            }
        };
        let both = self.binary(BinaryOp::And, first, second);
        self.branch_if(both, BinaryOp::Ge, Operand::zero(ty), fine);
    }

    pub fn check_negation(&mut self, value: Operand) {
        let ty = self.function.type_of(value);
        if ty.is_integer() && self.checks_numbers() {
            let least = Operand::integer(ty, if ty == Type::I32 { i32::MIN.into() } else { i64::MIN });
            let message = overflow("the negative", ty);
            self.fail_unless(message, |builder, fine| builder.branch_if(value, BinaryOp::Ne, least, fine));
        }
    }

    /// Checks what `++` or `--` has made of a `char`, before it is cut to a byte.
    pub fn check_char_step(&mut self, value: Operand) {
        if self.checks_numbers() {
            let message = "integer overflow: the result does not fit a char".into();
            self.fail_unless(message, |builder, fine| builder.branch_if_within(value, 0, u8::MAX.into(), fine));
        }
    }

    /// Dropping a fraction or rounding loses nothing that was not asked for; leaving the new type's range does.
    pub fn check_conversion(&mut self, value: Operand, to: Scalar) {
        if !self.checks_numbers() {
            return;
        }
        let from = self.function.type_of(value);
        let (least, greatest, name) = match (from, to) {
            (_, Scalar::Char) => (0, u8::MAX.into(), "a char"),
            (Type::I64 | Type::F32 | Type::F64, Scalar::Int) => (i32::MIN.into(), i32::MAX.into(), "an int"),
            (Type::F32 | Type::F64, Scalar::Long) => (i64::MIN, i64::MAX, "a long"),
            (Type::F64, Scalar::Float) => {
                return self.fail_unless("lossy narrowing: the value does not fit a float".into(), |builder, fine| {
                    let narrowed = builder.convert(value, Type::F32);
                    builder.branch_if_finite(narrowed, true, fine);
                    builder.branch_if_finite(value, false, fine);
                });
            }
            _ => return,
        };
        if !from.is_integer() {
            let message = format!("lossy narrowing: NaN does not fit {name}");
            self.fail_unless(message, |builder, fine| builder.branch_if(value, BinaryOp::Eq, value, fine));
        }
        let message = format!("lossy narrowing: the value does not fit {name}");
        self.fail_unless(message, |builder, fine| builder.branch_if_within(value, least, greatest, fine));
    }

    /// Branches if the whole part of a value lies from `least` to `greatest`.
    fn branch_if_within(&mut self, mut value: Operand, least: i64, greatest: i64, fine: Label) {
        let ty = self.function.type_of(value);
        let (least, below, limit) = if ty.is_integer() {
            (Operand::integer(ty, least), BinaryOp::Le, Operand::integer(ty, greatest))
        } else {
            // The number after the greatest is a power of two, so unlike that it is exact in either floating type.
            value = self.compute(Pure::Unary(UnaryOp::Trunc), &[value], ty);
            (floating(ty, least as f64), BinaryOp::Lt, floating(ty, (greatest as u64 + 1) as f64))
        };
        let outside = self.function.new_label();
        self.branch_if(value, BinaryOp::Lt, least, outside);
        self.branch_if(value, below, limit, fine);
        self.place(outside);
    }

    /// Checks the results of a standard function, or of a procedure of a standard module, that takes no arrays.
    pub fn check_standard_call(&mut self, procedure: ProcId, arguments: &[Operand], results: &[Local]) {
        let procedure = &self.tree[procedure];
        let file = &self.tree[procedure.span.file];
        if !self.checks_numbers() || !file.is_standard() {
            return;
        }
        let stem = procedure.name.strip_suffix("Float").or(procedure.name.strip_suffix("Double"));
        let name = stem.filter(|_| file.is_built_in()).unwrap_or(&procedure.name);
        results.iter().for_each(|result| self.check_finite(name, arguments, (*result).into()));
    }

    /// Traps if what `name` has made from finite operands is not finite.
    pub fn check_finite(&mut self, name: &str, operands: &[Operand], result: Operand) {
        if !self.checks_numbers() || self.function.type_of(result).is_integer() {
            return;
        }
        let subject = if name.starts_with("the ") { name.to_owned() } else { format!("the result of {name}") };
        self.fail_unless(format!("infinity from finite operands: {subject} is infinite"), |builder, fine| {
            builder.branch_if_finite(result, true, fine);
            for operand in operands {
                if !builder.function.type_of(*operand).is_integer() {
                    builder.branch_if_finite(*operand, false, fine);
                }
            }
            let message = format!("NaN from finite operands: {subject} is not a number");
            builder.fail_unless(message, |builder, infinite| builder.branch_if(result, BinaryOp::Eq, result, infinite));
        });
    }

    fn branch_if_finite(&mut self, value: Operand, holds: bool, target: Label) {
        let ty = self.function.type_of(value);
        let magnitude = self.compute(Pure::Unary(UnaryOp::Abs), &[value], ty);
        let test = Test { comparison: BinaryOp::Lt, holds };
        self.emit(Kind::Branch(test, target), &[magnitude, floating(ty, f64::INFINITY)]);
    }
}

fn overflow(name: &str, ty: Type) -> String {
    format!("integer overflow: {name} does not fit {}", if ty == Type::I32 { "an int" } else { "a long" })
}

fn floating(ty: Type, value: f64) -> Operand {
    Operand::constant(ty, arithmetic::convert(Type::F64, ty, value.to_bits()))
}
