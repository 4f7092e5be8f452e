//! Expressions of exactly a given type.

use super::Generator;
use super::literals::integer;
use super::types::{NUMBERS, Type};

const COMPARISONS: &[&str] = &["=", "#", "<", "<=", ">", ">=", "<", ">"];
const MATHS: &[&str] = &[
    "sin", "cos", "tan", "exp", "log", "log2", "logX", "asin", "acos", "atan", "tanh", "sinh", "cosh", "expm1",
    "log1p", "cbrt",
];

impl Generator<'_> {
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> String {
        if depth == 0 || self.chance(12) {
            return self.leaf(ty);
        }
        if self.context.in_constant {
            return self.operation(ty, depth - 1);
        }
        if self.chance(10) {
            let fitting: Vec<_> = self.recent.iter().rev().filter(|(other, _)| *other == ty).take(4).collect();
            if let Some((_, text)) = self.choices.among(&fitting) {
                return text.clone();
            }
        }
        let call = if !self.is_straight() && self.chance(20) { self.call_giving(ty, depth - 1) } else { None };
        let text = call.unwrap_or_else(|| self.operation(ty, depth - 1));
        if text.len() < 80 {
            self.recent.push((ty, text.clone()));
        }
        text
    }

    /// A value that widens to `ty` where it goes.
    pub(super) fn value_for(&mut self, ty: Type, depth: u32) -> String {
        if ty.is_arithmetic() && self.mixes_types() && self.chance(10) {
            let narrower = self.scalar_type().clamp(Type::Char, ty);
            return self.expression(narrower, depth);
        }
        if ty.is_floating() && self.chance(4) {
            return self.choices.pick(&["0.1", "1e-3", "2.5", "(1.0 / 3)", "-0.0"]).to_owned();
        }
        self.expression(ty, depth)
    }

    fn operation(&mut self, ty: Type, depth: u32) -> String {
        if self.chance(8) {
            let condition = self.expression(Type::Bool, depth.max(1));
            return format!("({condition} ? {} : {})", self.expression(ty, depth), self.expression(ty, depth));
        }
        if !self.context.in_constant
            && self.chance(if self.habits.textbook { 1 } else { 6 })
            && let Some(text) = self.guarded(ty)
        {
            return text;
        }
        if ty.is_arithmetic() && self.mixes_types() && self.chance(15) {
            return self.conversion(ty, depth);
        }
        match ty {
            Type::Bool => self.condition(depth),
            Type::Char => self.conversion(ty, depth + 1),
            Type::Int | Type::Long => self.integer_operation(ty, depth),
            Type::Float | Type::Double => self.floating_operation(ty, depth),
            Type::Struct(number) => {
                let fields = self.structs[number].fields.clone();
                format!("{ty}({})", fields.iter().map(|ty| self.value_for(*ty, depth)).collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// Something that would trap but for the test before it, and that an optimiser would like to move or to make a
    /// select of.
    fn guarded(&mut self, ty: Type) -> Option<String> {
        let value = self.choices.pick(&[0, 0, -1, 1, 1000]);
        let unsafe_value = if self.chance(70) {
            self.known(Type::Int, value.to_string())
        } else {
            self.variable(|_, it| !it.is_array() && it.ty == Type::Int)?.name
        };
        let (test, risky) = match self.variable(|_, it| it.is_array() && it.ty == ty) {
            Some(array) if !ty.is_integer() || self.chance(50) => (
                format!("(({unsafe_value} > 0) && ({unsafe_value} <= length({})))", array.name),
                format!("{}[({unsafe_value} - 1)]", array.name),
            ),
            _ if ty.is_integer() => {
                let dividend = if self.chance(50) { self.literal(ty) } else { self.leaf(ty) };
                (
                    format!("({unsafe_value} # 0)"),
                    format!("({dividend} {} {unsafe_value})", self.choices.pick(&["/", "%"])),
                )
            }
            _ => return None,
        };
        Some(format!("({test} ? {risky} : {})", self.leaf(ty)))
    }

    fn binary(&mut self, operators: &[&str], ty: Type, depth: u32) -> String {
        let (left, operator) = (self.expression(ty, depth), self.choices.pick(operators));
        format!("({left} {operator} {})", self.value_for(ty, depth))
    }

    fn function(&mut self, names: &[&str], arguments: &[Type], depth: u32) -> String {
        let arguments: Vec<_> = arguments.iter().map(|ty| self.expression(*ty, depth)).collect();
        format!("{}({})", self.choices.pick(names), arguments.join(", "))
    }

    fn condition(&mut self, depth: u32) -> String {
        match self.choices.below(12) {
            0 | 1 => self.binary(&["&&", "||"], Type::Bool, depth.max(1)),
            2 => self.binary(&["=", "#"], Type::Bool, depth),
            3 => format!("(!{})", self.expression(Type::Bool, depth.max(1))),
            4 => format!("(({} & {}) = 0)", self.expression(Type::Int, depth), self.choices.pick(&[1, 2, 3, 7])),
            _ => {
                let ty = self.number_type();
                self.binary(COMPARISONS, ty, depth)
            }
        }
    }

    fn conversion(&mut self, ty: Type, depth: u32) -> String {
        let other = if self.mixes_types() { self.choices.pick(NUMBERS) } else { Type::Int };
        match (ty, self.choices.below(8)) {
            (Type::Int, 0) => self.function(&["int"], &[Type::Bool], depth.max(1)),
            (Type::Int, 1) => self.function(&["popcount", "clz"], &[Type::Long], depth),
            (Type::Int, 2) => self.function(&["toBits"], &[Type::Float], depth),
            (Type::Long, 2) => self.function(&["toBits"], &[Type::Double], depth),
            (Type::Float, 2) => self.function(&["fromBits"], &[Type::Int], depth),
            (Type::Double, 2) => self.function(&["fromBits"], &[Type::Long], depth),
            (_, 3) if ty != Type::Char => format!("{ty}({})", self.expression(Type::Char, depth)),
            _ => format!("{ty}({})", self.expression(other, depth)),
        }
    }

    fn integer_operation(&mut self, ty: Type, depth: u32) -> String {
        match self.choices.between(7 * i64::from(self.habits.bare), 21) {
            0..=8 => self.binary(&["+", "+", "-", "*"], ty, depth),
            9..=11 => self.binary(&["&", "|", "^"], ty, depth),
            12..=14 => {
                let (left, operator) = (self.expression(ty, depth), self.choices.pick(&["/", "%"]));
                format!("({left} {operator} {})", self.divisor(ty, depth))
            }
            15..=17 => {
                let (name, value) = (self.choices.pick(&["shl", "shr", "ushr", "rotl"]), self.expression(ty, depth));
                let count = self.choices.pick(&[0, 1, 1, 2, 3, 7, 8, 16, 31, 32, 33, 63, 64, -1]).to_string();
                format!("{name}({value}, {})", if self.chance(70) { count } else { self.expression(Type::Int, depth) })
            }
            18 | 19 => self.function(&["min", "max"], &[ty, ty], depth),
            20 if ty == Type::Int => self.function(&["abs", "abs", "popcount", "clz"], &[ty], depth),
            20 => self.function(&["abs"], &[ty], depth),
            _ => format!("({}({}))", self.choices.pick(&["-", "-", "~", "~", "+"]), self.expression(ty, depth)),
        }
    }

    pub(super) fn divisor(&mut self, ty: Type, depth: u32) -> String {
        if self.dares() {
            self.expression(ty, depth)
        } else if self.chance(70) {
            self.constant_divisor(ty)
        } else {
            format!("({} | 1)", self.expression(ty, depth))
        }
    }

    fn floating_operation(&mut self, ty: Type, depth: u32) -> String {
        if !self.is_straight() && self.chance(self.habits.maths) {
            return match self.chance(75) {
                true => self.function(MATHS, &[ty], depth),
                false => self.function(&["pow", "atan2", "nroot"], &[ty, ty], depth),
            };
        }
        match self.choices.between(7 * i64::from(self.habits.bare), 19) {
            0..=9 => self.binary(&["+", "+", "-", "*", "*", "/"], ty, depth),
            // What a careless compiler would fuse.
            10 | 11 => {
                let (product, operator) = (self.binary(&["*"], ty, depth / 2), self.choices.pick(&["+", "-"]));
                format!("({product} {operator} {})", self.expression(ty, depth / 2))
            }
            // What it would take for an identity.
            12 => {
                let rest = ["+ 0.0", "- 0.0", "* 0.0", "* 1.0", "* -1.0", "/ 2.0", "/ 3.0", "* 2.0", "+ -0.0"];
                format!("({} {})", self.expression(ty, depth), self.choices.pick(&rest))
            }
            13 | 14 => self.function(&["min", "max"], &[ty, ty], depth),
            15 => self.function(&["fma"], &[ty, ty, ty], depth / 2),
            16..=18 => self.function(&["sqrt", "abs", "abs", "floor", "ceil", "trunc", "round"], &[ty], depth),
            _ => format!("(-({}))", self.expression(ty, depth)),
        }
    }

    fn leaf(&mut self, ty: Type) -> String {
        if !self.context.in_constant
            && let Some(text) = self.changing_leaf(ty)
        {
            return text;
        }
        if self.chance(if self.context.sweep.is_some() { 70 + 15 * u64::from(self.habits.bare) } else { 25 })
            && let Some(text) = self.element(ty)
        {
            return text;
        }
        if self.chance(70)
            && let Some(variable) = self.variable(|generator, it| !it.is_array() && generator.holds(it.ty, ty))
        {
            return variable.name + &self.path(variable.ty, ty).unwrap_or_default();
        }
        let literal = self.literal(ty);
        if ty.is_scalar() && self.chance(30) { self.known(ty, literal) } else { literal }
    }

    /// Now and then, a value that comes from the microtask or from an array's length.
    fn changing_leaf(&mut self, ty: Type) -> Option<String> {
        if ty.is_arithmetic() && self.chance(self.habits.range) {
            let suffix = if ty == Type::Int { "" } else { &format!("{ty:?}")[..1] };
            return Some(format!("range{}Bound{suffix}", self.choices.pick(&["Lower", "Lower", "Upper"])));
        }
        if ty.is_scalar() && !self.is_straight() && self.chance(self.habits.random) {
            let bound = match ty {
                _ if !ty.is_arithmetic() || self.chance(50) => ty.to_string(),
                _ if ty.is_floating() || self.dares() => self.expression(ty, 1),
                _ => integer(ty, self.choices.integer(ty.bits()).max(1)),
            };
            return Some(format!("random({bound})"));
        }
        let array = if ty == Type::Int && self.chance(5) { self.variable(|_, it| it.is_array()) } else { None };
        array.map(|array| format!("length({})", array.name))
    }

    /// An element of some array, or a field of one; in a sweep, also one converted from another type.
    fn element(&mut self, ty: Type) -> Option<String> {
        if let Some(array) = self.variable(|generator, it| it.is_array() && generator.holds(it.ty, ty)) {
            let path = self.path(array.ty, ty)?;
            return Some(format!("{}[{}]{path}", array.name, self.index(&array)));
        }
        let is_number = |ty: Type| ty.is_arithmetic() || ty == Type::Char;
        self.context.sweep.as_ref().filter(|_| is_number(ty))?;
        let mixes = self.mixes_types();
        let array = self.variable(|_, it| it.is_array() && (it.ty == Type::Char || mixes && is_number(it.ty)))?;
        Some(format!("{ty}({}[{}])", array.name, self.index(&array)))
    }

    /// Whether the code here is to stay free of calls, so that it can be vectorised.
    fn is_straight(&self) -> bool {
        self.context.sweep.as_ref().is_some_and(|sweep| sweep.straight)
    }

    fn mixes_types(&self) -> bool {
        self.context.sweep.as_ref().is_none_or(|sweep| sweep.mixes_types)
    }
}
