//! Statements of every kind.

use super::Generator;
use super::types::{Role, Shape, Type, Variable};

impl Generator<'_> {
    /// Statements that hold others may be nested `depth` deep.
    pub(super) fn statement(&mut self, depth: u32) {
        let nests = u64::from(depth > 0);
        let write = self.choices.weighted::<fn(&mut Self, u32)>(&[
            (30, |generator, _| generator.assignment()),
            (8, |generator, _| generator.declaration()),
            (8, |generator, _| generator.output()),
            (10, |generator, _| generator.any_call()),
            (10, |generator, _| generator.array_statement()),
            (3, |generator, _| generator.rare_statement()),
            (4, |generator, _| generator.conditional_jump()),
            (18 * nests, Self::choice),
            (16 * nests, Self::plain_loop),
            (8 * nests, Self::sweep),
            (3 * nests, |generator, _| generator.idiom()),
            (3 * nests, Self::shadowing_block),
        ]);
        write(self, depth);
    }

    fn statements(&mut self, depth: u32) {
        let first = self.variables.len();
        let count = self.choices.pick(&[1, 1, 1, 2, 2, 3]);
        (0..count).for_each(|_| self.statement(depth - 1));
        self.show_variables(first);
    }

    fn assignment(&mut self) {
        match self.variable(|_, variable| variable.role == Role::Plain) {
            Some(variable) => self.assign_to(&variable, 2),
            None => self.declaration(),
        }
    }

    /// Changes a variable, one of its elements, or a field of either.
    pub(super) fn assign_to(&mut self, variable: &Variable, depth: u32) {
        self.changed.insert(variable.name.clone());
        let (path, ty) = self.choices.pick(&self.parts(variable.ty));
        let index = if variable.is_array() { format!("[{}]", self.index(variable)) } else { String::new() };
        let change = match self.choices.below(20) {
            0 | 1 if ty.is_arithmetic() || ty == Type::Char => self.choices.pick(&["++", "--"]).to_owned(),
            2 if ty.is_integer() => format!(" {}= {}", self.choices.pick(&["/", "%"]), self.divisor(ty, 1)),
            3 if ty.is_integer() => format!(" {}= {}", self.choices.pick(&["&", "|", "^"]), self.value_for(ty, depth)),
            2 if ty.is_floating() => format!(" /= {}", self.value_for(ty, depth)),
            3..=8 if ty.is_arithmetic() => {
                format!(" {}= {}", self.choices.pick(&["+", "+", "-", "*"]), self.value_for(ty, depth))
            }
            _ => format!(" := {}", self.value_for(ty, depth)),
        };
        self.line(format!("{}{index}{path}{change};", variable.name));
    }

    pub(super) fn output(&mut self) {
        let value = self.anything_to_show();
        self.line(format!("<<{value};"));
    }

    fn anything_to_show(&mut self) -> String {
        let ty = self.any_type();
        match (self.choices.below(12), self.variable(|_, variable| variable.is_array())) {
            (0, Some(array)) => array.name,
            (1, _) if self.chance(30) => self.array_literal(Type::Char, 3),
            (2, _) if self.chance(30) => format!("({} ? \"yes\" : \"no\")", self.expression(Type::Bool, 1)),
            _ => self.expression(ty, 2),
        }
    }

    fn array_statement(&mut self) {
        let dares = self.dares();
        let Some(array) = self.variable(|_, it| it.is_array() && it.role == Role::Plain) else {
            return self.declaration();
        };
        self.changed.insert(array.name.clone());
        let name = &array.name;
        let line = match self.choices.below(10) {
            form if form < 2 || array.shape != Shape::Elastic && !dares => {
                let source = self.array_source(array.ty);
                // A statement that starts with a brace is a block.
                if source.starts_with('{') { format!("({source}) -> {name};") } else { format!("{source} -> {name};") }
            }
            2..=4 => format!("{name} := {};", self.array_source(array.ty)),
            5..=7 => format!("resize({name}, {});", self.new_length()),
            _ => {
                self.line(format!("resize({name}, min(length({name}) + 1, 50));"));
                format!("{name}[length({name}) - 1] := {};", self.value_for(array.ty, 1))
            }
        };
        self.line(line);
    }

    fn rare_statement(&mut self) {
        let is_input = |name: &str| name.starts_with("in") || name.starts_with(crate::work::SIZED);
        let line = match (self.choices.below(4), self.variable(|_, variable| is_input(&variable.name))) {
            (0, Some(input)) => format!(">>{};", input.name),
            (1, Some(input)) if !input.is_array() => {
                let (declarator, default) = (input.declarator(), self.literal(input.ty));
                format!("{{ >>{declarator} := {default}; <<{}; }}", input.name)
            }
            (2, _) => {
                let condition = self.expression(Type::Bool, 2);
                let escape = if self.dares() { "false".to_owned() } else { self.known(Type::Bool, "true".to_owned()) };
                format!("assert({condition} || {escape}{});", self.choices.pick(&["", ", \"why\""]))
            }
            _ => {
                let values: Vec<_> = (0..self.choices.between(1, 3)).map(|_| self.anything_to_show()).collect();
                format!("debug({});", values.join(", "))
            }
        };
        self.line(line);
    }

    fn conditional_jump(&mut self) {
        if !self.context.in_loop && self.context.depth == 0 && self.chance(80) {
            return self.assignment();
        }
        let condition = self.expression(Type::Bool, 1);
        self.braces(format!("if ({condition})"), Self::jump);
    }

    pub(super) fn jump(&mut self) {
        match self.choices.below(8) {
            0..=2 if self.context.may_continue => self.line("continue;"),
            0..=6 if self.context.in_loop => self.line("break;"),
            _ => self.leave(),
        }
    }

    pub(super) fn leave(&mut self) {
        let value = self.context.result.map(|ty| format!(" {}", self.value_for(ty, 2)));
        self.line(format!("return{};", value.unwrap_or_default()));
    }

    fn choice(&mut self, depth: u32) {
        let mut opening = "if";
        loop {
            let condition = self.expression(Type::Bool, 2);
            self.line(format!("{opening} ({condition}) {{"));
            self.body(|generator| generator.statements(depth));
            opening = "} else if";
            if self.chance(85) {
                break;
            }
        }
        if self.chance(45) {
            self.line("} else {");
            self.body(|generator| generator.statements(depth));
        }
        self.line("}");
    }

    /// A short loop that ends whatever its body does.
    fn plain_loop(&mut self, depth: u32) {
        let (name, iterations) = (self.new_name("n"), self.choices.pick(&[0, 1, 2, 3, 5, 8, 20]));
        let (bound, form) = (self.number(Type::Int, iterations), self.choices.below(10));
        let ty = if form == 0 { self.choices.pick(&[Type::Float, Type::Double, Type::Char]) } else { Type::Int };
        let start = if ty == Type::Char { r"'\0'" } else { "0" };
        self.scope(|generator| {
            generator.add_variable(&name, ty, Shape::Single, Role::Fixed);
            let test = format!("({name} < {bound})");
            let test = match generator.choices.below(8) {
                0 => format!("{test} && {}", generator.expression(Type::Bool, 2)),
                1 => format!("{} && {test}", generator.expression(Type::Bool, 2)),
                _ => test,
            };
            let head = match form {
                0..=5 => format!("for ({ty} {name} := {start}; {test}; {name}++)"),
                _ => {
                    generator.line(format!("int {name};"));
                    if form == 6 { "for (;;)".to_owned() } else { format!("while ({test})") }
                }
            };
            generator.braces(head, |generator| {
                (generator.context.in_loop, generator.context.may_continue) = (true, true);
                if form == 6 {
                    generator.braces(format!("if (!({test}))"), |generator| generator.line("break;"));
                }
                if form > 5 {
                    generator.line(format!("{name}++;"));
                }
                generator.statements(depth);
            });
        });
    }

    /// The inner variable has the outer one's name and type, so whatever was written for the one fits the other.
    fn shadowing_block(&mut self, depth: u32) {
        let outer = self.variable(|_, variable| !variable.is_array() && variable.role == Role::Plain);
        self.braces("", |generator| {
            if let Some(outer) = outer {
                let value = generator.value_for(outer.ty, 2);
                generator.line(format!("{} := {value};", outer.declarator()));
                generator.add_variable(&outer.name, outer.ty, Shape::Single, Role::Plain);
            }
            generator.statements(depth);
        });
    }
}
