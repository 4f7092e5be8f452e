//! Literals, and inputs that have a literal's value without the compiler knowing it.

use super::Generator;
use super::types::Type;
use crate::work::KNOWN;

/// An `int` or a `long` with the low bits of this number.
pub(super) fn integer(ty: Type, value: i64) -> String {
    if ty == Type::Long { format!("{value}L") } else { (value as i32).to_string() }
}

impl Generator<'_> {
    pub(super) fn literal(&mut self, ty: Type) -> String {
        match ty {
            Type::Bool => self.choices.pick(&["true", "false", "true", "false", "TRUE", "FALSE"]).to_owned(),
            Type::Char if self.chance(30) => self.choices.pick(&["'a'", r"'\n'", r"'\0'", r"'\xFF'", r"'\x80'"]).into(),
            Type::Char => format!(r"'\x{:02X}'", self.choices.below(256)),
            Type::Int if self.chance(5) => format!("0x{:X}", self.choices.integer(32) as u32),
            Type::Int | Type::Long => integer(ty, self.choices.integer(ty.bits())),
            Type::Float | Type::Double => self.floating(ty),
            Type::Struct(number) => {
                let fields: Vec<_> = self.structs[number].fields.clone().iter().map(|ty| self.literal(*ty)).collect();
                format!("{ty}({})", fields.join(", "))
            }
        }
    }

    fn floating(&mut self, ty: Type) -> String {
        let (wide, suffix) = if ty == Type::Double { (true, 'd') } else { (false, 'f') };
        match self.choices.floating(wide, self.habits.special) {
            value if value.is_finite() && wide => format!("{value:?}d"),
            value if value.is_finite() => format!("{:?}f", value as f32),
            value if value.is_infinite() => format!("({:?}{suffix} / 0.0{suffix})", value.signum()),
            _ if self.chance(50) => format!("(0.0{suffix} / 0.0{suffix})"),
            // With a sign and a payload, which no program may see.
            _ => format!(
                "fromBits({})",
                integer(if wide { Type::Long } else { Type::Int }, -2 - self.choices.between(0, 1 << 22))
            ),
        }
    }

    pub(super) fn array_literal(&mut self, ty: Type, length: i64) -> String {
        if ty == Type::Char && self.chance(40) {
            let characters: String = (0..length).map(|_| self.choices.pick(&["a", "Z", "7", r"\t", r"\xE9"])).collect();
            return format!("\"{characters}\"");
        }
        format!("{{{}}}", (0..length).map(|_| self.literal(ty)).collect::<Vec<_>>().join(", "))
    }

    /// A variable that holds this scalar constant.
    pub(super) fn known(&mut self, ty: Type, constant: String) -> String {
        if self.context.in_constant {
            return constant;
        }
        let name = self.new_name(KNOWN);
        self.inputs.push(format!(">>{ty} {name} := {constant};\n"));
        name
    }

    /// An integer that the compiler may or may not know.
    pub(super) fn number(&mut self, ty: Type, value: i64) -> String {
        if self.chance(35) { self.known(ty, integer(ty, value)) } else { integer(ty, value) }
    }

    /// Division by a constant becomes shifts and products, in another way for each kind of divisor.
    pub(super) fn constant_divisor(&mut self, ty: Type) -> String {
        let power = 1i64 << self.choices.below(ty.bits().into());
        let any = self.choices.integer(ty.bits());
        let magnitude = self.choices.pick(&[1, 2, 3, 4, 5, 6, 7, 8, 10, 641, 1_000_000_007, power, power, any, any]);
        let value = if self.chance(25) { magnitude.wrapping_neg() } else { magnitude };
        integer(ty, if value == 0 { -1 } else { value })
    }
}
