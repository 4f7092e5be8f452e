//! Expressions of an exact type.

use super::{Generator, Procedure, Role, Type, Variable};

const INTS: &[&str] =
    &["0", "1", "1", "2", "3", "4", "8", "7", "(-1)", "(-2)", "31", "32", "255", "2147483647", "(-2147483647 - 1)"];
const LONGS: &[&str] =
    &["0L", "1L", "2L", "(-1L)", "4294967296L", "9223372036854775807L", "(-9223372036854775807L - 1L)"];
/// `~` stands for the suffix.
const FLOATING: &[&str] = &[
    "0.0~",
    "(-0.0~)",
    "1.0~",
    "(-1.0~)",
    "2.0~",
    "0.25~",
    "3.0~",
    "0.1~",
    "3e38~",
    "1e-44~",
    "(0.0~ / 0.0~)",
    "(1.0~ / 0.0~)",
];

impl Generator {
    pub fn expression(&mut self, ty: Type, depth: usize) -> String {
        let repeats: Vec<_> = self.recent.iter().rev().take(12).filter(|recent| recent.0 == ty).cloned().collect();
        if depth > 0 && !repeats.is_empty() && self.chance(20) {
            return self.pick(&repeats).1;
        }
        let text = match self.rng.u32(..100) {
            _ if depth == 0 => self.leaf(ty),
            0..15 => self.leaf(ty),
            15..30 => self.element(ty, depth - 1).unwrap_or_else(|| self.leaf(ty)),
            30..45 => self.call_giving(ty, depth - 1).unwrap_or_else(|| self.operation(ty, depth - 1)),
            45..53 => {
                let condition = self.expression(Type::Bool, depth - 1);
                format!("({condition} ? {} : {})", self.expression(ty, depth - 1), self.expression(ty, depth - 1))
            }
            _ => self.operation(ty, depth - 1),
        };
        if depth > 0 && text.len() < 80 {
            self.recent.push((ty, text.clone(), self.variables.len()));
        }
        // Traps within one statement can then be told apart by their lines.
        if depth > 0 && self.chance(10) { text + "\n" } else { text }
    }

    /// A variable with a part of the wanted type, and the way to that part. Recent ones are likelier.
    pub fn variable(&mut self, wanted: Type, allowed: &[Role]) -> Option<(Variable, &'static str)> {
        let fitting = self.variables.iter().filter(|variable| allowed.contains(&variable.role));
        let fitting: Vec<_> =
            fitting.filter_map(|variable| Some((variable.clone(), variable.ty.path_to(wanted)?))).collect();
        let first = if self.chance(50) { fitting.len().saturating_sub(3) } else { 0 };
        (!fitting.is_empty()).then(|| self.pick(&fitting[first..]))
    }

    fn leaf(&mut self, ty: Type) -> String {
        match self.variable(ty, &[Role::Plain, Role::Fixed, Role::Counter]) {
            Some((variable, path)) if self.chance(70) => variable.name + path,
            _ => self.literal(ty),
        }
    }

    pub fn literal(&mut self, ty: Type) -> String {
        match ty {
            Type::Bool => self.rng.bool().to_string(),
            Type::Char => self.pick(&["'a'", "'\\0'", "'\\xFF'"]).into(),
            Type::Int => self.pick(INTS).into(),
            Type::Long => self.pick(LONGS).into(),
            Type::Float => self.pick(FLOATING).replace('~', "f"),
            Type::Double => self.pick(FLOATING).replace('~', "d"),
            Type::P | Type::Q => self.operation(ty, 0),
        }
    }

    fn element(&mut self, ty: Type, depth: usize) -> Option<String> {
        let (array, path) = match (ty, self.rng.u32(..10)) {
            (Type::Int, 0) => ("TABLE".into(), ""),
            (Type::Int | Type::Float | Type::P, 1) => ("POINTS".into(), Type::P.path_to(ty)?),
            _ => self.variable(ty, &[Role::Array]).map(|(variable, path)| (variable.name, path))?,
        };
        Some(format!("{array}[{}]{path}", self.index(depth)))
    }

    /// Arrays keep four elements at least, unless the program dares otherwise.
    pub fn index(&mut self, depth: usize) -> String {
        let counter = self.variable(Type::Int, &[Role::Counter]).map(|(variable, _)| variable.name);
        let ty = self.pick(&[Type::Int, Type::Int, Type::Int, Type::Long]);
        match counter {
            Some(counter) if self.dares() => format!("{counter} + {}", self.leaf(ty)),
            _ if self.dares() => self.expression(ty, depth),
            Some(counter) if self.chance(60) => counter,
            _ if self.chance(40) => self.rng.u32(..4).to_string(),
            _ => format!("{} & 3", self.expression(ty, depth)),
        }
    }

    pub fn length(&mut self) -> String {
        match self.expression(Type::Int, 1) {
            length if self.dares() => format!("{length} % 9"),
            length if self.chance(50) => format!("4 + ({length} & 15)"),
            _ => self.rng.u32(4..9).to_string(),
        }
    }

    pub fn divisor(&mut self, ty: Type, depth: usize) -> String {
        match self.expression(ty, depth) {
            divisor if !ty.is_integer() || self.dares() => divisor,
            divisor if self.chance(50) => format!("({divisor} | 1)"),
            _ => self.pick(&["1", "2", "4", "3", "(-1)", "(-4)"]).into(),
        }
    }

    pub fn operator(&mut self, ty: Type) -> &'static str {
        self.pick(if ty.is_integer() {
            &["+", "+", "+", "-", "-", "*", "/", "%", "&", "|", "^"]
        } else {
            &["+", "-", "*", "/"]
        })
    }

    fn operation(&mut self, ty: Type, depth: usize) -> String {
        let number = self.pick(&[Type::Int, Type::Int, Type::Int, Type::Long, Type::Float, Type::Float, Type::Double]);
        let (form, operands): (String, &[Type]) = match (ty, self.rng.u32(..100)) {
            (Type::P, _) => ("P($, $)".into(), &[Type::Int, Type::Float]),
            (Type::Q, _) => ("Q($, $, $)".into(), &[Type::P, Type::Long, Type::Char]),
            (Type::Bool, 0..60) => {
                (format!("($ {} $)", self.pick(&["<", "<=", ">", ">=", "=", "#"])), &[number, number])
            }
            (Type::Bool, 60..70) => (self.pick(&["($ % 2 = 0)", "($ % 8 # 0)", "($ # 0)"]).into(), &[Type::Int]),
            (Type::Bool, 70..80) => ("(!$)".into(), &[ty]),
            (Type::Bool, _) => (format!("($ {} $)", self.pick(&["&&", "&&", "||", "||", "=", "#"])), &[ty, ty]),
            (Type::Char, _) | (_, 0..10) => (format!("{}($)", ty.name()), &[number]),
            (_, 10..16) => (self.pick(&["(-$)", "abs($)"]).into(), &[ty]),
            (_, 16..20) => (self.pick(&["min($, $)", "max($, $)"]).into(), &[ty, ty]),
            (_, 20..24) => {
                let (a, b) = (self.leaf(ty), self.leaf(ty));
                let [first, second] = self.pick(&[[&a, &b], [&b, &a]]);
                return format!("({a} {} {b} ? {first} : {second})", self.pick(&["<", "<=", ">", ">="]));
            }
            (_, 24..26) => (format!("random({})", ty.name()), &[]),
            (Type::Int, 26..28) => (if self.dares() { "random($)" } else { "random(1 + ($ & 7))" }.into(), &[ty]),
            (Type::Int, 28..32) => ("int($)".into(), &[self.pick(&[Type::Bool, Type::Char])]),
            (Type::Int, 32..37) => (format!("length({})", self.array(number, 0)), &[]),
            (Type::Int, 37..39) => (self.pick(&["popcount($)", "clz($)", "toBits(float($))"]).into(), &[Type::Long]),
            (Type::Int | Type::Long, 39..45) => {
                (format!("{}($, $)", self.pick(&["shl", "shr", "ushr", "rotl"])), &[ty, Type::Int])
            }
            (Type::Float | Type::Double, 26..36) => (
                self.pick(&["sqrt($)", "floor($)", "round($)", "fromBits(toBits($))", "exp($)", "sin($)"]).into(),
                &[ty],
            ),
            (Type::Float | Type::Double, 36..40) => ("fma($, $, $)".into(), &[ty, ty, ty]),
            _ => {
                let (a, operator) = (self.expression(ty, depth), self.operator(ty));
                return format!("({a} {operator} {})", self.right_operand(operator, ty, depth));
            }
        };
        operands.iter().fold(form, |form, ty| form.replacen('$', &self.expression(*ty, depth), 1))
    }

    pub fn right_operand(&mut self, operator: &str, ty: Type, depth: usize) -> String {
        if ["/", "%"].contains(&operator) { self.divisor(ty, depth) } else { self.expression(ty, depth) }
    }

    /// A variable, a constant or a literal. Few variables have a given type, so arguments often alias.
    pub fn array(&mut self, element: Type, depth: usize) -> String {
        let variable = self.variable(element, &[Role::Array]).filter(|(_, path)| path.is_empty());
        match (variable, element) {
            (Some((variable, _)), _) if self.chance(85) => variable.name,
            (_, Type::Int) if self.chance(60) => "TABLE".into(),
            (_, Type::P) if self.chance(60) => "POINTS".into(),
            _ => format!("{{{}}}", [(); 4].map(|()| self.expression(element, depth)).join(", ")),
        }
    }

    /// A procedure whose result fits. One that is being written can be called only if it counts its depth.
    pub fn callable(&mut self, fits: impl Fn(Option<Type>) -> bool) -> Option<Procedure> {
        let callable = self.procedures.iter().filter(|procedure| !procedure.open || procedure.depth.is_some());
        let callable: Vec<_> = callable.filter(|procedure| fits(procedure.result)).cloned().collect();
        (!callable.is_empty()).then(|| self.pick(&callable))
    }

    /// A call, and the condition that must guard it if it recurses.
    pub fn call(&mut self, procedure: &Procedure, depth: usize) -> (String, Option<String>) {
        let counted = procedure.depth.as_ref().filter(|_| procedure.open);
        let mut arguments = Vec::from_iter(match counted {
            Some(name) => Some(format!("{name} - 1")),
            None => procedure.depth.is_some().then(|| self.pick(&["1", "2", "three"]).into()),
        });
        for parameter in &procedure.parameters {
            let is_array = parameter.role == Role::Array;
            arguments.push(if is_array {
                self.array(parameter.ty, 0)
            } else {
                self.expression(parameter.ty, depth.min(1))
            });
        }
        (format!("{}({})", procedure.name, arguments.join(", ")), counted.map(|name| format!("{name} > 0")))
    }

    fn call_giving(&mut self, ty: Type, depth: usize) -> Option<String> {
        let procedure = self.callable(|result| result.and_then(|result| result.path_to(ty)).is_some())?;
        let path = procedure.result?.path_to(ty)?;
        Some(match self.call(&procedure, depth) {
            (call, Some(guard)) => format!("({guard} ? {call}{path} : {})", self.leaf(ty)),
            (call, None) => call + path,
        })
    }
}
