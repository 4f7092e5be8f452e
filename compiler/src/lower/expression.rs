//! Expressions that give scalars and structs.

use std::ops::Range;

use cmm_lang::typed::{self, Builtin, CompareOp, Expr, ExprId, ExprKind};
use cmm_vm::bytecode::{BinaryOp, UnaryOp};
use cmm_vm::ir::Parameter;
use cmm_vm::{Scalar, Type};

use super::builder::Builder;
use super::instances::{Closure, Instance};
use super::shared::{deeper, keyword, operand, scalar_of};
use crate::ir::{Kind, Label, Operand, Pure, Test};

impl Builder<'_, '_> {
    /// How many scalars make up a value, or an array's element.
    pub fn width(&self, ty: typed::Type) -> u32 {
        ty.element().map_or(0, |element| self.tree.scalar_count(element))
    }

    pub fn scalar(&mut self, id: ExprId) -> Operand {
        deeper(|| self.scalar_here(&self.tree[id]).unwrap_or_else(|| self.values(id)[0]))
    }

    pub fn scalars(&mut self, ids: &[ExprId]) -> Vec<Operand> {
        ids.iter().map(|&id| self.scalar(id)).collect()
    }

    /// The scalars of a scalar or a struct.
    pub fn values(&mut self, id: ExprId) -> Vec<Operand> {
        let mut values = Vec::new();
        self.append_values(id, &mut values);
        values
    }

    pub fn append_values(&mut self, id: ExprId, values: &mut Vec<Operand>) {
        self.append_fields(id, 0..self.width(self.tree[id].ty), values);
    }

    /// Evaluates an expression, and appends the wanted ones of its scalars.
    fn append_fields(&mut self, id: ExprId, wanted: Range<u32>, values: &mut Vec<Operand>) {
        let expr = &self.tree[id];
        let start = values.len();
        match expr.kind {
            ExprKind::Variable(variable) => {
                let home = self.home(variable);
                return self.at(expr.span).read(home, wanted, values);
            }
            ExprKind::Index { array, ref indices } => {
                let held = self.hold_array(array);
                let indices = self.scalars(indices);
                let home = self.at(expr.span).element(&held.array, expr.ty, &indices);
                self.read(home, wanted, values);
                return self.release(held);
            }
            ExprKind::Field { base, offset } => {
                return deeper(|| self.append_fields(base, offset + wanted.start..offset + wanted.end, values));
            }
            ExprKind::Data(data) => values.extend(self.tree.values(data).map(operand)),
            ExprKind::Construct(ref fields) => {
                fields.iter().for_each(|field| deeper(|| self.append_values(*field, values)))
            }
            ExprKind::Call(procedure, ref arguments) => {
                values.extend(deeper(|| self.call(expr, self.closure(procedure), arguments)));
            }
            ExprKind::CallParameter(parameter, ref arguments) => {
                values.extend(deeper(|| self.call(expr, self.bound_closure(parameter), arguments)));
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                let results = self.new_locals(expr.ty);
                self.choose(condition, [then, otherwise], &mut |builder, arm| {
                    let values = builder.values(arm);
                    builder.set_all(&results, &values);
                });
                values.extend(results.into_iter().map(Operand::from));
            }
            _ => values.push(self.scalar(id)),
        }
        values.truncate(start + wanted.end as usize);
        values.drain(start..start + wanted.start as usize);
    }

    /// Lowers the forms that only a scalar can have, and leaves the others alone.
    fn scalar_here(&mut self, expr: &Expr) -> Option<Operand> {
        let ty = scalar_of(expr.ty).slot_type();
        Some(match expr.kind {
            ExprKind::Value(value) => operand(value),
            ExprKind::Range(range) => {
                self.at(expr.span).compute(Pure::Parameter(Parameter::Range(keyword(range))), &[], ty)
            }
            ExprKind::Convert(from) => {
                let value = self.scalar(from);
                self.at(expr.span).check_conversion(value, scalar_of(expr.ty));
                self.convert_to(value, scalar_of(expr.ty))
            }
            ExprKind::Unary(op, a) => {
                let a = self.scalar(a);
                self.at(expr.span);
                match op {
                    typed::UnaryOp::Negate => {
                        self.check_negation(a);
                        self.compute(Pure::Unary(UnaryOp::Neg), &[a], ty)
                    }
                    typed::UnaryOp::Not => self.compute(Pure::Unary(UnaryOp::Not), &[a], ty),
                    typed::UnaryOp::Complement => self.binary(BinaryOp::Xor, a, Operand::integer(ty, -1)),
                }
            }
            ExprKind::Binary(op, a, b) => {
                let (a, b) = (self.scalar(a), self.scalar(b));
                self.at(expr.span).checked_binary(arithmetic(op), a, b)
            }
            ExprKind::Compare(op, a, b) => {
                let (a, b) = (self.scalar(a), self.scalar(b));
                self.at(expr.span).binary(comparison(op), a, b)
            }
            ExprKind::And(a, b) => self.short_circuit(expr, a, b, false),
            ExprKind::Or(a, b) => self.short_circuit(expr, a, b, true),
            ExprKind::Length { array, axis } => self.length(expr, array, axis),
            ExprKind::Builtin(builtin, ref arguments) => self.builtin(expr, builtin, arguments, ty),
            ExprKind::RandomBelow { procedure, bound } => {
                let bound = self.scalar(bound);
                let positive = self.function.new_label();
                self.at(expr.span).branch_if(bound, BinaryOp::Gt, Operand::zero(ty), positive);
                let shown = self.convert(bound, Type::I64);
                self.emit(Kind::FailRandom, &[shown]);
                self.place(positive);
                self.emit_call(procedure, &[bound])[0].into()
            }
            _ => return None,
        })
    }

    fn convert_to(&mut self, value: Operand, to: Scalar) -> Operand {
        let converted = self.convert(value, to.slot_type());
        if to != Scalar::Char {
            converted
        } else if self.function.type_of(value).is_integer() {
            self.low_byte(converted)
        } else {
            let not_negative = self.binary(BinaryOp::Max, converted, Operand::int(0));
            self.binary(BinaryOp::Min, not_negative, Operand::int(u8::MAX.into()))
        }
    }

    pub fn low_byte(&mut self, value: Operand) -> Operand {
        self.binary(BinaryOp::And, value, Operand::int(u8::MAX.into()))
    }

    /// `decisive` is the value of `a` that is also the result.
    fn short_circuit(&mut self, expr: &Expr, a: ExprId, b: ExprId, decisive: bool) -> Operand {
        let (result, done) = (self.function.new_local(Type::I32), self.function.new_label());
        self.at(expr.span).set(result, Operand::int(decisive.into()));
        self.branch(a, decisive, done);
        let second = self.scalar(b);
        self.set(result, second);
        self.place(done);
        result.into()
    }

    fn builtin(&mut self, expr: &Expr, builtin: Builtin, arguments: &[ExprId], ty: Type) -> Operand {
        let pure = match builtin {
            Builtin::Fma => Pure::Fma,
            Builtin::Sqrt => Pure::Unary(UnaryOp::Sqrt),
            Builtin::Floor => Pure::Unary(UnaryOp::Floor),
            Builtin::Ceil => Pure::Unary(UnaryOp::Ceil),
            Builtin::Trunc => Pure::Unary(UnaryOp::Trunc),
            Builtin::Round => Pure::Unary(UnaryOp::Round),
            Builtin::Abs => Pure::Unary(UnaryOp::Abs),
            Builtin::Popcount => Pure::Unary(UnaryOp::Popcount),
            Builtin::Clz => Pure::Unary(UnaryOp::Clz),
            Builtin::ToBits => Pure::Unary(UnaryOp::ToBits),
            Builtin::FromBits => Pure::Unary(UnaryOp::FromBits),
            Builtin::Min => Pure::Binary(BinaryOp::Min),
            Builtin::Max => Pure::Binary(BinaryOp::Max),
            Builtin::Shl => Pure::Binary(BinaryOp::Shl),
            Builtin::Shr => Pure::Binary(BinaryOp::Shr),
            Builtin::Ushr => Pure::Binary(BinaryOp::Ushr),
            Builtin::Rotl => Pure::Binary(BinaryOp::Rotl),
        };
        let operands = self.scalars(arguments);
        let result = self.at(expr.span).compute(pure, &operands, ty);
        match builtin {
            Builtin::Sqrt => self.check_finite("sqrt", &operands, result),
            Builtin::Fma => self.check_finite("fma", &operands, result),
            _ => {}
        }
        result
    }

    fn call(&mut self, expr: &Expr, closure: Closure, arguments: &[ExprId]) -> Vec<Operand> {
        let (mut scalars, mut arrays, mut closures) = (Vec::new(), Vec::new(), Vec::new());
        for &argument in arguments {
            match self.tree[argument].ty {
                typed::Type::Array(..) => arrays.push(self.array_argument(argument)),
                typed::Type::Procedure(_) => closures.push(self.procedure_argument(argument)),
                _ => self.append_values(argument, &mut scalars),
            }
        }
        let takes_only_scalars = arrays.is_empty() && closures.is_empty();
        let parts = arrays.iter().flat_map(|held| held.array.parts()).collect();
        let results = self.at(expr.span).call_instance(Instance { closure, arguments: closures }, &scalars, parts);
        if takes_only_scalars {
            self.check_standard_call(closure.procedure, &scalars, &results);
        }
        arrays.into_iter().for_each(|held| self.release(held));
        results.into_iter().map(Operand::from).collect()
    }

    /// Goes to `target` if the condition's value is `when`.
    pub fn branch(&mut self, condition: ExprId, when: bool, target: Label) {
        let expr = &self.tree[condition];
        deeper(|| match expr.kind {
            ExprKind::Value(typed::Value::Bool(value)) if value == when => self.at(expr.span).jump(target),
            ExprKind::Value(_) => {}
            ExprKind::Unary(typed::UnaryOp::Not, inner) => self.branch(inner, !when, target),
            ExprKind::And(a, b) | ExprKind::Or(a, b) => {
                let decisive = matches!(expr.kind, ExprKind::Or(..));
                let skip = (decisive != when).then(|| self.function.new_label());
                self.branch(a, decisive, skip.unwrap_or(target));
                self.branch(b, when, target);
                skip.into_iter().for_each(|skip| self.place(skip));
            }
            _ => {
                let (comparison, operands) = match expr.kind {
                    ExprKind::Compare(op, a, b) => (comparison(op), [self.scalar(a), self.scalar(b)]),
                    _ => (BinaryOp::Ne, [self.scalar(condition), Operand::int(0)]),
                };
                self.at(expr.span).emit(Kind::Branch(Test { comparison, holds: when }, target), &operands);
            }
        });
    }

    /// Runs what `lower` makes of the first arm if the condition holds, and else of the second.
    pub fn choose<T>(&mut self, condition: ExprId, [then, otherwise]: [T; 2], lower: &mut dyn FnMut(&mut Self, T)) {
        let (second, done) = (self.function.new_label(), self.function.new_label());
        self.branch(condition, false, second);
        deeper(|| lower(self, then));
        self.jump(done);
        self.place(second);
        deeper(|| lower(self, otherwise));
        self.place(done);
    }
}

pub fn arithmetic(op: typed::BinaryOp) -> BinaryOp {
    match op {
        typed::BinaryOp::Add => BinaryOp::Add,
        typed::BinaryOp::Subtract => BinaryOp::Sub,
        typed::BinaryOp::Multiply => BinaryOp::Mul,
        typed::BinaryOp::Divide => BinaryOp::Div,
        typed::BinaryOp::Remainder => BinaryOp::Rem,
        typed::BinaryOp::And => BinaryOp::And,
        typed::BinaryOp::Or => BinaryOp::Or,
        typed::BinaryOp::Xor => BinaryOp::Xor,
    }
}

fn comparison(op: CompareOp) -> BinaryOp {
    match op {
        CompareOp::Equal => BinaryOp::Eq,
        CompareOp::NotEqual => BinaryOp::Ne,
        CompareOp::Less => BinaryOp::Lt,
        CompareOp::LessEqual => BinaryOp::Le,
        CompareOp::Greater => BinaryOp::Gt,
        CompareOp::GreaterEqual => BinaryOp::Ge,
    }
}
