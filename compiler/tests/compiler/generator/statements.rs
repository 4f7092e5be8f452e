//! Statements. Every loop ends, or nearly every: a limit on steps catches the rest.

use super::{Generator, Role, Type, Variable};

impl Generator {
    pub fn statement(&mut self, depth: usize) {
        match self.rng.u32(if depth == 0 { 35..100 } else { 0..100 }) {
            0..16 => self.choice(depth - 1),
            16..33 => self.repetition(depth - 1),
            33..35 => self.block("", depth - 1),
            35..44 => self.declaration(),
            44..72 => self.assignment(),
            72..79 => self.call_statement(),
            79..83 => self.array_change(),
            83..90 => self.exit(),
            90..91 if self.dares() => {
                let condition = self.expression(Type::Bool, 2);
                self.line(format!("assert({condition}, \"no\");"));
            }
            90..92 => {
                let ty = self.any_type();
                let line = format!("debug({}, {});", self.array(ty, 0), self.expression(ty, 1));
                self.line(line);
            }
            _ => {
                let ty = self.any_type();
                let value = self.expression(ty, 3);
                self.line(format!("<<{value};"));
            }
        }
    }

    fn block(&mut self, opening: &str, depth: usize) {
        self.line(format!("{opening} {{"));
        self.scope(|generator| (0..generator.pick(&[1, 1, 1, 2, 3, 4])).for_each(|_| generator.statement(depth)));
        self.line("}");
    }

    pub fn declaration(&mut self) {
        let (ty, name) = (self.any_type(), self.new_name("v"));
        let (role, line) = match self.rng.u32(..10) {
            0..2 => (Role::Array, format!("{}[{}] {name};", ty.name(), self.length())),
            2..3 => (Role::Array, format!("{}[] {name} := {};", ty.name(), self.array(ty, 1))),
            3..5 => (Role::Plain, format!("{} {name};", ty.name())),
            _ => (Role::Plain, format!("{} {name} := {};", ty.name(), self.expression(ty, 2))),
        };
        self.line(line);
        self.variables.push(Variable { name, ty, role });
    }

    fn place(&mut self, ty: Type) -> Option<String> {
        let (variable, path) = self.variable(ty, &[Role::Plain, Role::Array])?;
        let index = if variable.role == Role::Array { format!("[{}]", self.index(1)) } else { String::new() };
        Some(format!("{}{index}{path}", variable.name))
    }

    fn assignment(&mut self) {
        let ty = self.any_type();
        let Some(place) = self.place(ty) else { return self.declaration() };
        let depth = self.rng.usize(..4);
        let line = match self.rng.u32(..10) {
            0..1 if ty.is_arithmetic() || ty == Type::Char => format!("{place}{};", self.pick(&["++", "--"])),
            1..4 if ty.is_arithmetic() => {
                let operator = self.operator(ty);
                format!("{place} {operator}= {};", self.right_operand(operator, ty, depth))
            }
            // Values that trade places are a trial for the sharing of slots.
            4..5 => {
                let (other, held) = (self.place(ty).unwrap_or_else(|| place.clone()), self.new_name("held"));
                format!("{} {held} := {place};\n{place} := {other};\n{other} := {held};", ty.name())
            }
            _ => format!("{place} := {};", self.expression(ty, depth)),
        };
        self.line(line);
    }

    pub fn call_statement(&mut self) {
        let Some(procedure) = self.callable(|_| true) else { return self.assignment() };
        let (call, guard) = self.call(&procedure, 1);
        let shown = if procedure.result.is_some() && self.chance(60) { "<<" } else { "" };
        self.line(
            guard.map_or_else(|| format!("{shown}{call};"), |guard| format!("if ({guard}) {{ {shown}{call}; }}")),
        );
    }

    fn array_change(&mut self) {
        let ty = self.any_type();
        let Some((Variable { name, ty, .. }, _)) = self.variable(ty, &[Role::Array]) else { return self.declaration() };
        let line = match self.rng.u32(..6) {
            0..3 => format!("resize({name}, {});", self.length()),
            3 => format!("{name} := {};", self.array(ty, 1)),
            4 => {
                format!("{name} := {} ? {} : {};", self.expression(Type::Bool, 1), self.array(ty, 0), self.array(ty, 0))
            }
            _ => match self.variable(ty, &[Role::Array]).filter(|(_, path)| path.is_empty()) {
                Some((source, _)) => format!("{} -> {name};", source.name),
                None => format!("<<{name};"),
            },
        };
        self.line(line);
    }

    fn choice(&mut self, depth: usize) {
        let mut opening = "if";
        loop {
            let condition = self.expression(Type::Bool, 2);
            self.block(&format!("{opening} ({condition})"), depth);
            opening = "else if";
            if self.chance(80) {
                break;
            }
        }
        if self.chance(45) {
            self.block("else", depth);
        }
    }

    fn exit(&mut self) {
        let in_procedure = self.procedures.iter().any(|procedure| procedure.open);
        let condition = self.expression(Type::Bool, 2);
        self.line(format!("if ({condition}) {{"));
        if self.in_loop && self.chance(70) {
            let exit = self.pick(&["break;", "continue;"]);
            self.line(exit);
        } else if in_procedure || self.chance(5) {
            self.leave();
        }
        self.line("}");
    }

    pub fn leave(&mut self) {
        let depth = self.rng.usize(..3);
        let value = self.result.map(|ty| self.expression(ty, depth)).unwrap_or_default();
        self.line(format!("return {value};"));
    }

    fn repetition(&mut self, depth: usize) {
        let i = self.new_name("i");
        let (few, condition) = (format!("({} & 3)", self.expression(Type::Int, 1)), self.expression(Type::Bool, 1));
        let array = self.variable(Type::Int, &[Role::Array]);
        let (role, opening, first) = match (self.rng.u32(..14), array) {
            (0..3, _) => {
                (Role::Counter, format!("for (int {i} := 0; {i} < {}; {i}++)", self.rng.u32(..5)), String::new())
            }
            (3..5, _) => (Role::Counter, format!("for (int {i} := 0; {i} <= {few}; {i}++)"), String::new()),
            (5, _) => (Role::Counter, format!("for (int {i} := three; {i} >= 0; {i}--)"), String::new()),
            (6, _) => (Role::Counter, format!("for (int {i} := 0; {i} < 4 && {condition}; {i} += 2)"), String::new()),
            (7..10, Some((Variable { name, .. }, _))) => return self.sweep(&i, &name),
            (10, _) => (Role::Fixed, format!("for (int {i} := 2147483647 - {few}; {i} > 0; {i}++)"), String::new()),
            (11, _) => {
                let opening = format!("for (int {i} := 2147483645; {i} <= 2147483644 + three; {i}++)");
                (Role::Fixed, opening, format!("if ({i} = -2147483647) {{ break; }}"))
            }
            (12, _) => (
                Role::Fixed,
                format!("int {i};\nwhile ({i} < 2 || {condition})"),
                format!("{i}++; if ({i} > 5) {{ break; }}"),
            ),
            _ => (
                Role::Counter,
                format!("int {i} := -1;\nwhile (true)"),
                format!("{i}++; if ({i} > {few}) {{ break; }}"),
            ),
        };
        self.line(format!("{opening} {{ {first}"));
        let outer = std::mem::replace(&mut self.in_loop, true);
        self.scope(|generator| {
            generator.variables.push(Variable { name: i, ty: Type::Int, role });
            (0..generator.rng.usize(1..4)).for_each(|_| generator.statement(depth));
        });
        self.in_loop = outer;
        self.line("}");
    }

    /// A counted loop over arrays of the kind that an engine frees of its checks, or vectorises.
    fn sweep(&mut self, i: &str, bounding: &str) {
        let ty = self.pick(&[Type::Int, Type::Int, Type::Float]);
        let arrays = [(); 2].map(|()| self.variable(ty, &[Role::Array]));
        let [Some((to, to_path)), Some((from, from_path))] = arrays else { return self.declaration() };
        let (to, from) = (to.name, from.name);
        let shift =
            if self.dares() { self.expression(Type::Int, 0) } else { self.pick(&["0", "0", "1", "three"]).into() };
        let bound = if self.dares() {
            format!("length({bounding})")
        } else {
            format!("min(length({to}), length({from})) - {shift}")
        };
        let [to_index, from_index] =
            self.pick(&[[i, "$"], ["$", i], [i, "2"]]).map(|index| index.replace('$', &format!("{i} + {shift}")));
        let (other, operator) = (self.expression(ty, 1), self.pick(&["+", "-", "*"]));
        let target = self.variable(ty, &[Role::Plain]).filter(|_| self.chance(30));
        let target =
            target.map_or_else(|| format!("{to}[{to_index}]{to_path}"), |(variable, path)| variable.name + path);
        let assignment = self.pick(&[":=", "+="]);
        self.line(format!("for (int {i} := 0; {i} < {bound}; {i}++) {{"));
        self.line(format!("{target} {assignment} {from}[{from_index}]{from_path} {operator} {other};\n}}"));
    }
}
