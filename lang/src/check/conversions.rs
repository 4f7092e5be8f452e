//! Converts between types, and settles the precision of expressions that are floating only through literals.
//!
//! Such an expression is built as a `double` with stand-ins for its literals and calls. Once it meets its context,
//! [`Checker::settle`] gives all of it one precision, in place.

use super::integers::Hazards;
use super::{Checker, Operand, Origin, Result};
use crate::diagnostic::Diagnostic;
use crate::eval::scalar;
use crate::span::Span;
use crate::syntax::ast::Floating;
use crate::typed::{ExprId, ExprKind, Scalar, Type, Value};

/// What a stand-in becomes when its precision is known.
pub(super) enum Unsettled {
    Literal(Floating),
    /// A call of the standard procedure whose name is this with `Float` or `Double` after it.
    Call(&'static str, Vec<ExprId>),
}

/// The type in which numbers are combined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Common {
    Fixed(Scalar),
    Unsettled,
}

impl Common {
    /// For numbers of these types, each with whether it is unsettled: the widest, and `least` at least. A floating `least`
    /// makes integers floating in the way that a literal does.
    pub fn of(numbers: impl IntoIterator<Item = (Scalar, bool)>, least: Scalar) -> Self {
        let (mut widest, mut floats) = if least.is_floating() { (Scalar::Int, true) } else { (least, false) };
        for (ty, is_unsettled) in numbers {
            if is_unsettled {
                floats = true;
            } else {
                widest = widest.max(ty);
            }
        }
        match widest {
            Scalar::Long if floats => Self::Fixed(Scalar::Double),
            Scalar::Char | Scalar::Int if floats => Self::Unsettled,
            _ => Self::Fixed(widest),
        }
    }

    /// The same for operands that are known to be numbers.
    pub fn of_operands(numbers: &[Operand], least: Scalar) -> Self {
        Self::of(numbers.iter().filter_map(|number| Some((number.ty.scalar()?, number.is_unsettled()))), least)
    }

    /// The type, if nothing more is met.
    pub fn scalar(self) -> Scalar {
        match self {
            Self::Fixed(scalar) => scalar,
            Self::Unsettled => Scalar::Double,
        }
    }
}

impl Operand {
    pub(super) fn is_unsettled(self) -> bool {
        self.origin == Origin::Unsettled
    }

    /// Its type, if it is a number.
    pub(super) fn number(self) -> Option<Scalar> {
        self.ty.scalar().filter(|&scalar| scalar != Scalar::Bool)
    }
}

impl Checker<'_, '_> {
    /// The result of combining operands that were brought to `common`.
    pub(super) fn combined(&mut self, kind: ExprKind, common: Common, span: Span) -> Operand {
        let origin = if common == Common::Unsettled { Origin::Unsettled } else { Origin::Plain };
        Operand { origin, ..self.operand(kind, common.scalar(), span) }
    }

    /// A floating literal or a call, in the precision `common`.
    pub(super) fn stand_in(&mut self, meaning: Unsettled, common: Common, span: Span) -> Result<Operand> {
        let kind = match common {
            Common::Fixed(ty) => self.realise(meaning, ty, span)?,
            Common::Unsettled => {
                self.session.unsettled.insert(ExprId(self.session.program.exprs.len() as u32), meaning);
                ExprKind::Value(Value::Double(0.0))
            }
        };
        Ok(self.combined(kind, common, span))
    }

    fn realise(&mut self, meaning: Unsettled, ty: Scalar, span: Span) -> Result<ExprKind> {
        match meaning {
            Unsettled::Literal(Floating { single, double, is_zero, .. }) => {
                let rounded = if ty == Scalar::Float { single.into() } else { double };
                if rounded.is_infinite() || (rounded == 0.0 && !is_zero) {
                    let message = format!("as {}, this number is {rounded}", self.a_type(ty));
                    let help = (double.is_finite() && double != 0.0)
                        .then(|| "with the suffix `d` it is a `double`".to_owned());
                    self.warn(Diagnostic::warning(span, message).maybe_help(help));
                }
                Ok(ExprKind::Value(if ty == Scalar::Float { Value::Float(single) } else { Value::Double(double) }))
            }
            Unsettled::Call(stem, arguments) => {
                let name = format!("{stem}{}", if ty == Scalar::Float { "Float" } else { "Double" });
                Ok(ExprKind::Call(self.session.standard_procedure(&name, span)?, arguments))
            }
        }
    }

    /// Gives the precision `ty` to all of an unsettled expression.
    fn settle(&mut self, root: ExprId, ty: Scalar) -> Result<()> {
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            if let Some(meaning) = self.session.unsettled.remove(&id) {
                let kind = self.realise(meaning, ty, self.session.program[id].span)?;
                self.session.program.exprs[id.index()].kind = kind;
            }
            let program = &mut self.session.program;
            program.exprs[id.index()].ty = ty.into();
            match &program[id].kind {
                &ExprKind::Convert(integer) => {
                    if let ExprKind::Value(value) = program[integer].kind {
                        program.exprs[id.index()].kind = ExprKind::Value(scalar::convert(value, ty));
                    }
                }
                &ExprKind::Unary(_, operand) => pending.push(operand),
                &ExprKind::Binary(_, first, second) | &ExprKind::Conditional { then: first, otherwise: second, .. } => {
                    pending.extend([first, second]);
                }
                ExprKind::Builtin(_, arguments) | ExprKind::Call(_, arguments) => pending.extend(arguments),
                _ => {}
            }
        }
        Ok(())
    }

    /// An operand that meets nothing, and so is a `double` if it is unsettled.
    pub(super) fn settled(&mut self, operand: Operand) -> Result<Operand> {
        if operand.is_unsettled() {
            self.settle(operand.id, Scalar::Double)?;
        }
        Ok(Operand { origin: Origin::Plain, ..operand })
    }

    /// Brings a number to the type in which it is combined with others.
    pub(super) fn bring_to(&mut self, operand: Operand, common: Common) -> Result<ExprId> {
        self.warn_if_widened_too_late(operand, common);
        match common {
            Common::Fixed(ty) => self.convert(operand, ty),
            Common::Unsettled if operand.is_unsettled() => Ok(operand.id),
            Common::Unsettled => Ok(self.operand(ExprKind::Convert(operand.id), Scalar::Double, operand.span).id),
        }
    }

    /// Converts a scalar, whichever way.
    pub(super) fn convert(&mut self, operand: Operand, to: Scalar) -> Result<ExprId> {
        if operand.is_unsettled() {
            self.settle(operand.id, if to == Scalar::Float { Scalar::Float } else { Scalar::Double })?;
        }
        let expr = &mut self.session.program.exprs[operand.id.index()];
        if expr.ty == to.into() {
            return Ok(operand.id);
        }
        let ExprKind::Value(value) = &mut expr.kind else {
            return Ok(self.operand(ExprKind::Convert(operand.id), to, operand.span).id);
        };
        *value = match (operand.origin, to) {
            (Origin::Hex, Scalar::Long) => Value::from_bits(to, value.to_bits()),
            _ => scalar::convert(*value, to),
        };
        expr.ty = to.into();
        Ok(operand.id)
    }

    /// `to(operand)`
    pub(super) fn written_conversion(&mut self, to: Scalar, operand: Operand, span: Span) -> Result<Operand> {
        let help = match (operand.ty.scalar(), to) {
            (Some(Scalar::Bool), Scalar::Bool | Scalar::Int) => None,
            (Some(Scalar::Bool), _) => {
                Some(Some(format!("only `int(…)` takes a `bool`: write `{}(int(…))`", to.name())))
            }
            (Some(_), Scalar::Bool) => Some(Some("compare it instead: `x # 0`".to_owned())),
            (Some(_), _) => None,
            (None, _) => Some(None),
        };
        if let Some(help) = help {
            let message = format!("{} cannot be converted to {}", self.a_type(operand.ty), self.a_type(to));
            return self.fail(Diagnostic::error(span, message).maybe_help(help));
        }
        Ok(Operand {
            id: self.convert(operand, to)?,
            ty: to.into(),
            span,
            origin: Origin::Plain,
            hazards: Hazards::default(),
        })
    }

    /// Makes an operand fit the variable, parameter or result that it goes to, widening it if need be.
    pub(super) fn coerce(&mut self, operand: Operand, ty: Type) -> Result<ExprId> {
        match (operand.number(), ty) {
            (Some(from), Type::Scalar(to)) if from <= to || (operand.is_unsettled() && to == Scalar::Float) => {
                self.warn_if_widened_too_late(operand, Common::Fixed(to));
                self.convert(operand, to)
            }
            _ if operand.ty == ty => Ok(operand.id),
            _ => self.fail(self.mismatch(operand, ty)),
        }
    }

    fn mismatch(&self, operand: Operand, wanted: Type) -> Diagnostic {
        let help = match (operand.ty, wanted) {
            (Type::Scalar(_), Type::Scalar(Scalar::Bool)) => Some("compare it: `x # 0`".to_owned()),
            (Type::Scalar(Scalar::Bool), Type::Scalar(_)) => Some("`int(…)` makes it 0 or 1".to_owned()),
            (Type::Scalar(_), Type::Scalar(to)) => Some(format!("narrowing is written out: `{}(…)`", to.name())),
            (Type::TEXT, Type::Scalar(Scalar::Char)) => Some("a `char` stands between single quotes".to_owned()),
            (Type::Array(from, 2..), Type::Array(to, 1)) if from == to => {
                Some("`a -> flat;` copies the elements by row into an array of one dimension".to_owned())
            }
            (Type::Array(..), Type::Array(..)) => {
                Some("arrays are not converted; copy the elements in a loop".to_owned())
            }
            (Type::Array(..), Type::Struct(_)) => {
                Some(format!("a struct is made with `{}(…)`", self.type_name(wanted)))
            }
            (Type::Struct(_), Type::Struct(_)) if self.type_name(wanted) == self.type_name(operand.ty) => {
                Some("two structs have this name".to_owned())
            }
            _ => None,
        };
        let message = format!("expected {}, found {}", self.a_type(wanted), self.a_type(operand.ty));
        Diagnostic::error(operand.span, message).maybe_help(help)
    }
}
