//! Warns of integer arithmetic that was probably meant otherwise: a product that wraps or a quotient that drops its
//! fraction before the result is widened, and `^` written for a power.
//!
//! Each integer operand carries its [`Hazards`] up through the expression. They are reported where the value is widened
//! without a written conversion.

use std::collections::HashSet;

use super::conversions::Common;
use super::{Checker, Operand};
use crate::diagnostic::{Diagnostic, abridged};
use crate::eval::scalar;
use crate::span::Span;
use crate::syntax::ast::{self, Ast, Infix};
use crate::typed::{BinaryOp, ExprKind, Scalar, Value};

/// The greatest magnitude of an `int`.
const INT_SIZE: u64 = 1 << 31;

/// A product with a factor up to this, as in `1.0 / (2 * k + 1)`, wraps only for numbers that call for a `long`.
const SMALL_FACTOR: u64 = 16;

const NO_POWER: &str = "`^` is exclusive or, not a power";

/// What is known of an integer expression, and the first operation of each kind in it that may not be meant.
#[derive(Clone, Copy, Default)]
pub(super) struct Hazards {
    value: Option<Value>,
    /// A bound on its magnitude.
    size: Option<u64>,
    /// Its first factor, if it is a product.
    first_factor: Option<Span>,
    /// An `int` product or shift that may wrap, to report where the value becomes a `long`.
    wrap: Option<Operation>,
    /// The same, to report where it becomes floating.
    early_wrap: Option<Operation>,
    quotient: Option<Operation>,
    exclusive_or: Option<Operation>,
}

#[derive(Clone, Copy)]
struct Operation {
    kind: Kind,
    ty: Scalar,
    whole: Span,
    /// The part which, once it is widened, widens all of the operation.
    first: Span,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Product,
    Shift,
    Quotient,
    /// A quotient such as `width / 2`.
    Half,
    /// With its right operand.
    ExclusiveOr(Span),
}

impl Hazards {
    /// Those of a value that is one of two, or is computed from both.
    pub fn either(self, other: Self) -> Self {
        Self {
            wrap: self.wrap.or(other.wrap),
            early_wrap: self.early_wrap.or(other.early_wrap),
            quotient: self.quotient.or(other.quotient),
            exclusive_or: self.exclusive_or.or(other.exclusive_or),
            ..Self::default()
        }
    }

    pub fn negated(self) -> Self {
        Self { size: self.size, ..self.either(Self::default()) }
    }
}

impl Operand {
    /// As a term of a sum or a comparison, where a half is a middle, as in `x - width / 2`, and is meant to be whole.
    pub(super) fn as_term(mut self) -> Self {
        self.hazards.quotient.take_if(|quotient| quotient.kind == Kind::Half);
        self
    }
}

/// The text of the operands of each `%` in a file.
pub(super) fn remainders<'a>(ast: &Ast, text: &'a str) -> HashSet<(&'a str, &'a str)> {
    let operands = ast.exprs.iter().filter_map(|expr| match expr.kind {
        ast::ExprKind::Infix { left, op: Infix::Arithmetic(BinaryOp::Remainder), right, .. } => Some([left, right]),
        _ => None,
    });
    let texts = operands.map(|operands| operands.map(|operand| &text[ast[operand].span.range()]));
    texts.map(|[left, right]| (abridged(left, ""), abridged(right, ""))).collect()
}

impl Checker<'_, '_> {
    fn known_value(&self, operand: Operand) -> Option<Value> {
        match self.session.program[operand.id].kind {
            ExprKind::Value(value) => Some(value),
            _ => operand.hazards.value,
        }
    }

    fn known_integer(&self, operand: Operand) -> Option<i64> {
        self.known_value(operand).map(scalar::integer)
    }

    /// A bound on the magnitude of an `int` or a `char`.
    fn size(&self, operand: Operand) -> u64 {
        let program = &self.session.program;
        let source = if let ExprKind::Convert(source) = program[operand.id].kind { source } else { operand.id };
        let of_type = match program[source].ty.scalar() {
            Some(Scalar::Bool) => 1,
            Some(Scalar::Char) => u8::MAX.into(),
            _ => INT_SIZE,
        };
        self.known_integer(operand).map(i64::unsigned_abs).or(operand.hazards.size).unwrap_or(of_type).min(of_type)
    }

    /// The hazards of `left op right`, whose operands have been brought to the integer type `ty`.
    pub(super) fn operation_hazards(&mut self, left: Operand, op: BinaryOp, right: Operand, ty: Scalar) -> Hazards {
        let (whole, first) = (left.span.to(right.span), left.hazards.first_factor.unwrap_or(left.span));
        let operation = |kind| Operation { kind, ty, whole, first };
        let sizes = [self.size(left), self.size(right)];
        let mut inner = left.hazards.either(right.hazards);
        if ty == Scalar::Long {
            // What may wrap was reported when it became a `long`.
            (inner.wrap, inner.early_wrap) = (None, None);
        }
        // No floating arithmetic can take the place of these operators.
        let only_integer = Hazards { wrap: inner.wrap, ..Hazards::default() };
        let hazards = match op {
            BinaryOp::Add | BinaryOp::Subtract => Hazards { size: Some(sizes[0] + sizes[1]), ..inner },
            BinaryOp::Multiply => {
                Hazards { first_factor: Some(first), ..product(inner, sizes, operation(Kind::Product)) }
            }
            BinaryOp::Divide => {
                let quotient = inner.quotient.or_else(|| self.dropped_fraction(left, right).map(operation));
                Hazards { size: Some(sizes[0]), quotient, ..inner }
            }
            BinaryOp::Remainder => Hazards { size: Some(sizes[1]), ..only_integer },
            BinaryOp::Or => only_integer,
            BinaryOp::And => {
                let masks = [left, right].into_iter().filter_map(|mask| self.known_integer(mask)?.try_into().ok());
                Hazards { size: masks.min(), ..Hazards::default() }
            }
            BinaryOp::Xor => {
                let written = Operation { first: left.span, ..operation(Kind::ExclusiveOr(right.span)) };
                let exponent = self.word(right.span);
                let may_be_power = !self.warn_if_power(left.span, right.span)
                    && exponent != "1"
                    && exponent.bytes().all(is_in_word)
                    && !exponent.starts_with("0x");
                Hazards { exclusive_or: may_be_power.then_some(written), ..Hazards::default() }
            }
        };
        let [a, b] = [left, right].map(|operand| self.known_value(operand).map(|value| scalar::convert(value, ty)));
        Hazards { value: a.zip(b).and_then(|(a, b)| scalar::binary(op, a, b)), ..hazards }
    }

    /// The hazards of `shl(value, count)`, which is written at `whole`.
    pub(super) fn shift_hazards(&self, value: Operand, count: Operand, ty: Scalar, whole: Span) -> Hazards {
        let shift = Operation { kind: Kind::Shift, ty, whole, first: value.span };
        product(Hazards::default(), [self.size(value), 1 << self.size(count).min(31)], shift)
    }

    /// The kind of a quotient, unless it is exact or the file also takes its remainder, as for a row and a column.
    fn dropped_fraction(&self, dividend: Operand, divisor: Operand) -> Option<Kind> {
        let known = [dividend, divisor].map(|operand| self.known_integer(operand));
        let texts = [dividend, divisor].map(|operand| abridged(self.word(operand.span), "…"));
        match known {
            [Some(dividend), Some(divisor)] if dividend.checked_rem(divisor) == Some(0) => None,
            [_, Some(1)] => None,
            _ if self.remainders.contains(&texts.into()) => None,
            [_, Some(2)] if !is_decimal(texts[0]) => Some(Kind::Half),
            _ => Some(Kind::Quotient),
        }
    }

    /// Warns of `n ^ 2`, `n ^ 3`, `2 ^ n` and `10 ^ n`, wherever they go, and says whether it did.
    ///
    /// `^` binds loosely, so in `x ^ 2 + 1` the exponent is only the first word of its right operand.
    fn warn_if_power(&mut self, left: Span, right: Span) -> bool {
        let is_outside_word = |character: char| !u8::try_from(character).is_ok_and(is_in_word);
        let base = self.word(left).rsplit(is_outside_word).next().unwrap_or_default();
        let exponent = self.word(right).split(is_outside_word).next().unwrap_or_default();
        let is_masked = self.word(left).trim_end_matches(base).trim_end().ends_with('&')
            || self.word(right).trim_start_matches(exponent).trim_start().starts_with('&');
        let literal = match (base, exponent) {
            _ if is_masked => return false,
            ("2" | "10", _) => base,
            (_, "2" | "3") if !is_decimal(base) => exponent,
            _ => return false,
        };
        let hexadecimal = if literal == "10" { "A" } else { literal };
        let help = format!(
            "write `pow({}, {})` for a power, or `0x{hexadecimal}` for the {literal} if exclusive or is meant",
            if base.is_empty() { "…" } else { abridged(base, "…") },
            if exponent.is_empty() { "…" } else { abridged(exponent, "…") },
        );
        self.warn(Diagnostic::warning(left.to(right), NO_POWER).help(help));
        true
    }

    /// Reports the hazards of an operand that becomes a `to` without a written conversion.
    pub(super) fn warn_if_widened_too_late(&mut self, operand: Operand, to: Common) {
        let Hazards { wrap, early_wrap, quotient, exclusive_or, .. } = operand.hazards;
        let found = match (operand.number(), to.scalar()) {
            (Some(Scalar::Int), Scalar::Long) => [wrap, None, None],
            (Some(Scalar::Int | Scalar::Long), Scalar::Float | Scalar::Double) => {
                // In `n * n / 2`, one fix mends both.
                let is_apart = |wrap: &Operation| quotient.is_none_or(|quotient| quotient.first != wrap.first);
                [early_wrap.filter(is_apart), quotient, exclusive_or]
            }
            _ => return,
        };
        for operation in found.into_iter().flatten() {
            self.warn(self.late_widening(operation, to));
        }
    }

    fn late_widening(&self, Operation { kind, ty, whole, first }: Operation, to: Common) -> Diagnostic {
        let target = if to == Common::Unsettled { "floating".to_owned() } else { self.a_type(to.scalar()) };
        let message = match kind {
            Kind::Product => format!("this product is computed as an `int`, and may wrap before it becomes {target}"),
            Kind::Shift => format!("this shift is computed as an `int`, and may lose bits before it becomes {target}"),
            Kind::Quotient | Kind::Half => {
                format!("this integer division drops its fraction before it becomes {target}")
            }
            Kind::ExclusiveOr(_) => NO_POWER.to_owned(),
        };
        let quoted = |span| abridged(self.word(span), "…");
        let fix = match kind {
            Kind::ExclusiveOr(exponent) => format!("pow({}, {})", quoted(first), quoted(exponent)),
            Kind::Shift => self.with_widened(whole, first, Common::Fixed(Scalar::Long)),
            _ => self.with_widened(whole, first, to),
        };
        let help = format!("write `{fix}`, or `{}({})` if that is meant", ty.name(), quoted(whole));
        Diagnostic::warning(whole, message).help(help)
    }

    /// The text at `whole`, with its `part` made a `to`.
    fn with_widened(&self, whole: Span, part: Span, to: Common) -> String {
        let before = abridged(self.word(Span { end: part.start, ..whole }), "…");
        let after = abridged(self.word(Span { start: part.end, ..whole }), " …");
        let part = abridged(self.word(part), "…");
        let widened = match to {
            Common::Fixed(Scalar::Long) if is_decimal(part) => format!("{part}L"),
            _ if is_decimal(part) => format!("{part}.0"),
            Common::Fixed(ty) if part.starts_with('(') && part.find(')') == Some(part.len() - 1) => {
                format!("{}{part}", ty.name())
            }
            Common::Fixed(ty) => format!("{}({part})", ty.name()),
            // A conversion would fix the precision, which is still open.
            Common::Unsettled => format!("1.0 * {part}"),
        };
        format!("{before}{widened}{after}")
    }
}

/// Adds a product or shift of factors with these sizes to the hazards inside it.
fn product(inner: Hazards, [left, right]: [u64; 2], operation: Operation) -> Hazards {
    let min_factor = if operation.kind == Kind::Shift { right } else { left.min(right) };
    let wrap = (operation.ty == Scalar::Int && left * right >= INT_SIZE && min_factor > 1).then_some(operation);
    Hazards {
        size: Some(left * right),
        wrap: inner.wrap.or(wrap),
        early_wrap: inner.early_wrap.or(wrap.filter(|_| min_factor > SMALL_FACTOR)),
        ..inner
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.'
}

fn is_decimal(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}
