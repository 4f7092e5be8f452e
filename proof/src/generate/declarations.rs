//! Declarations of variables, arrays, inputs and constants.

use super::types::{Role, Shape, Type};
use super::{CONSTANT_DIFFERS, Generator};
use crate::work::SIZED;

/// Longer arrays are filled by a loop.
const LONGEST_LITERAL: i64 = 48;

impl Generator<'_> {
    pub(super) fn declaration(&mut self) {
        let ty = self.any_type();
        match self.choices.below(20) {
            0..=3 => {
                let length = self.choices.between(1, self.length.min(LONGEST_LITERAL));
                self.declare_steady_array(ty, length);
            }
            4..=6 => self.declare_elastic_array(ty),
            7 => self.declare_constant(ty),
            8..=10 if ty.is_scalar() => {
                let name = self.new_name("in");
                let default = if self.chance(70) { format!(" := {}", self.literal(ty)) } else { String::new() };
                self.line(format!(">>{ty} {name}{default};"));
                self.add_variable(&name, ty, Shape::Single, Role::Plain);
            }
            _ => {
                let name = self.new_name("v");
                let value = if self.chance(80) { format!(" := {}", self.value_for(ty, 1)) } else { String::new() };
                self.line(format!("{ty} {name}{value};"));
                self.add_variable(&name, ty, Shape::Single, Role::Plain);
            }
        }
    }

    pub(super) fn declare_steady_array(&mut self, ty: Type, length: i64) {
        let form = if length > LONGEST_LITERAL { 0 } else { self.choices.between(3 * i64::from(self.habits.bare), 11) };
        let name = self.new_name(if form >= 5 && ty.is_scalar() { SIZED } else { "a" });
        let mut role = Role::Plain;
        if form < 3 {
            let size = self.number(Type::Int, length);
            self.line(format!("{ty}[{size}] {name};"));
            if form < 2 {
                self.fill(&name, ty);
            }
        } else {
            let prefix = match form {
                3 if self.variables.iter().any(|variable| variable.is_array()) => {
                    role = Role::Constant;
                    "const "
                }
                5.. if ty.is_scalar() => ">>",
                _ => "",
            };
            let elements = self.array_literal(ty, length);
            self.line(format!("{prefix}{ty}[] {name} := {elements};"));
            // The first write gives a shared array memory of its own.
            if role == Role::Plain && self.chance(40) {
                let value = self.literal(ty);
                self.line(format!("{name}[0] := {value};"));
            }
        }
        self.add_variable(&name, ty, Shape::Steady(length), role);
    }

    /// Gives the elements values that differ from their neighbours'.
    fn fill(&mut self, array: &str, ty: Type) {
        let counter = self.new_name("i");
        self.braces(format!("for (int {counter} := 0; {counter} < length({array}); {counter}++)"), |generator| {
            for (path, ty) in generator.parts(ty).into_iter().filter(|(_, ty)| ty.is_scalar()).take(3) {
                let factor = match generator.literal(ty.max(Type::Int)) {
                    zero if zero.trim_matches(['-', '0', '.', 'L', 'f', 'd']).is_empty() => "3".to_owned(),
                    factor => factor,
                };
                let value = match ty {
                    Type::Bool => format!("(({counter} % 3) = 0)"),
                    _ => format!("{ty}(({counter} - 5) * {factor})"),
                };
                generator.line(format!("{array}[{counter}]{path} := {value};"));
            }
        });
    }

    fn declare_elastic_array(&mut self, ty: Type) {
        let (name, length) = (self.new_name("e"), self.choices.between(1, 6));
        let line = match self.choices.below(10) {
            0 if self.dares() => format!("{ty}[] {name};"),
            0 | 1 if ty.is_scalar() => format!(">>{ty}[] {name};"),
            2 | 3 if ty.is_scalar() => format!(">>{ty}[] {name} := {};", self.array_literal(ty, length)),
            4 => {
                let (twin, length) = (self.new_name("e"), self.new_length());
                self.add_variable(&twin, ty, Shape::Elastic, Role::Plain);
                format!("{ty}[{length}] {twin}, {name};")
            }
            5 | 6 => format!("{ty}[{}] {name};", self.new_length()),
            _ => format!("{ty}[] {name} := {};", self.array_source(ty)),
        };
        self.line(line);
        self.add_variable(&name, ty, Shape::Elastic, Role::Plain);
    }

    pub(super) fn new_length(&mut self) -> String {
        match self.choices.below(100) {
            _ if self.dares() => format!("({} % 8)", self.expression(Type::Int, 1)),
            // More than one piece of a copy.
            0 => self.choices.between(4000, 9000).to_string(),
            1..=40 => self.choices.between(1, 20).to_string(),
            _ => format!("(({} & 7) + 1)", self.expression(Type::Int, 1)),
        }
    }

    /// An array to copy or to show.
    pub(super) fn array_source(&mut self, ty: Type) -> String {
        let length = self.choices.between(1, 4);
        match (self.choices.below(10), self.variable(|_, it| it.is_array() && it.ty == ty)) {
            (0..=4, Some(array)) => array.name,
            (5, Some(array)) => {
                format!("({} ? {} : {})", self.expression(Type::Bool, 1), array.name, self.array_source(ty))
            }
            (6, _) => {
                let length = self.choices.pick(&[length, 20]);
                self.array_literal(ty, length)
            }
            _ => self.computed_array(ty, length),
        }
    }

    pub(super) fn computed_array(&mut self, ty: Type, length: i64) -> String {
        format!("{{{}}}", (0..length).map(|_| self.expression(ty, 1)).collect::<Vec<_>>().join(", "))
    }

    /// The evaluator takes constants from the front end, so the program itself computes them again.
    fn declare_constant(&mut self, ty: Type) {
        let (name, mut value) = (self.new_name("C"), String::new());
        self.scope(|generator| {
            (generator.context.in_constant, generator.context.sweep) = (true, None);
            value = generator.expression(ty, 3);
        });
        self.line(format!("const {ty} {name} := {value};"));
        let same = match ty {
            Type::Float | Type::Double => format!("toBits({name}) = toBits({value})"),
            Type::Struct(_) => "true".to_owned(),
            _ => format!("{name} = {value}"),
        };
        self.line(format!("assert({same}, \"{CONSTANT_DIFFERS}\");"));
        self.add_variable(&name, ty, Shape::Single, Role::Constant);
    }
}
