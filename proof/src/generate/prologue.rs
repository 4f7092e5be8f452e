//! The start of some programs: a set-up that is the same in every microtask, and then work that uses and changes it.
//!
//! Like the epilogue, it is chosen last and shares no names with the rest, which therefore does not depend on it.

use super::Generator;
use super::types::{Role, Shape, Type, Variable};

impl Generator<'_> {
    pub(super) fn prologue(&mut self) {
        let rest = std::mem::take(&mut self.text);
        self.forget_names();
        (self.habits.range, self.habits.random) = (0, 0);
        self.length = self.length.min(6);

        // A set-up that used these would not be one, so it seldom sees them.
        let mut hidden = Vec::new();
        for _ in 0..self.choices.between(1, 3) {
            self.repeat(0, 1, Self::declaration);
            for _ in 0..self.choices.between(0, 2) {
                self.early_read();
                hidden.extend(self.variables.pop_if(|_| self.choices.chance(80)));
            }
            self.table();
        }
        self.variables.extend(hidden);

        (self.habits.range, self.habits.random) = (30, self.choices.pick(&[0, 0, 0, 15]));
        for array in self.variables.clone().iter().filter(|variable| variable.is_array()) {
            self.use_table(array);
        }
        if self.chance(30) {
            self.procedure(0);
            self.any_call();
        }
        self.repeat(0, 2, |generator| generator.statement(0));
        self.show_variables(0);
        self.text.insert_str(0, &self.inputs.concat());
        self.text += &std::mem::take(&mut self.tail);
        self.text += &rest;
    }

    /// Declares a variable that depends on the microtask, and may put that into an earlier one too.
    fn early_read(&mut self) {
        let (name, ty) = (self.new_name("mine"), self.number_type());
        let value = match self.choices.below(8) {
            0 => format!("random({ty})"),
            1 => {
                let divisor = self.choices.pick(&[0, 1, 2, 3, 7, -1]);
                format!(
                    "(rangeUpperBound {} {})",
                    self.choices.pick(&["/", "%"]),
                    self.known(Type::Int, divisor.to_string())
                )
            }
            2 => format!("(7 / (rangeLowerBound % {}))", self.choices.between(2, 40)),
            3 => format!("(rangeLowerBound + {})", self.expression(ty, 1)),
            _ => "rangeLowerBound".to_owned(),
        };
        self.line(format!("{ty} {name} := {ty}({value});"));
        let earlier = self.variable(|_, it| it.role == Role::Plain && !it.is_array() && it.ty.is_arithmetic());
        if let Some(Variable { name: earlier, ty, .. }) = earlier.filter(|_| self.chance(40)) {
            self.changed.insert(earlier.clone());
            self.braces(format!("if ({name} > 1)"), |generator| generator.line(format!("{earlier} := {ty}({name});")));
        }
        self.changed.insert(name.clone());
        self.add_variable(&name, ty, Shape::Single, Role::Plain);
    }

    /// Fills an array in a loop, or by a procedure that calls itself and so stays one.
    fn table(&mut self) {
        let (name, ty, length) = (self.new_name("table"), self.number_type(), self.choices.between(1, 40));
        let (size, counter) = (self.number(Type::Int, length), self.new_name("i"));
        self.line(format!("{ty}[{size}] {name};"));
        // It may be left mostly zero, or be overrun.
        let filled = if self.chance(4) { length + 1 } else { self.choices.pick(&[length, length, 1]) };
        let fill = |generator: &mut Self| {
            let value = generator.expression(ty, 1);
            generator.line(format!("{name}[{counter}] := {ty}({counter} + {value});"));
            let scalar = generator.variable(|_, it| it.role == Role::Plain && !it.is_array());
            if let Some(scalar) = scalar.filter(|_| generator.chance(30)) {
                generator.assign_to(&scalar, 1);
            }
        };
        if self.chance(30) {
            let builder = self.new_name("build");
            self.braces(format!("procedure void {builder}(int {counter})"), |generator| {
                generator.braces(format!("if ({counter} > 0)"), |generator| {
                    generator.line(format!("{builder}({counter} - 1);"));
                });
                fill(generator);
            });
            self.line(format!("{builder}({});", filled - 1));
        } else {
            self.braces(format!("for (int {counter} := 0; {counter} < {filled}; {counter}++)"), fill);
        }
        let shape = if self.chance(30) { Shape::Elastic } else { Shape::Steady(length) };
        self.add_variable(&name, ty, shape, Role::Plain);
    }

    /// Looks a value up. Some microtasks then write to the array, resize it, or pass it on to be written.
    fn use_table(&mut self, array: &Variable) {
        let Variable { name, ty, .. } = array;
        let look_up = |array: &str| format!("{array}[((rangeLowerBound & 63) % length({array}))]");
        self.braces(format!("if (length({name}) > 0)"), |generator| generator.line(format!("<<{};", look_up(name))));
        if array.role != Role::Plain || self.chance(45) {
            return;
        }
        self.changed.insert(name.clone());
        let value = self.value_for(*ty, 1);
        let change = match self.choices.below(4) {
            0 if array.shape == Shape::Elastic => format!("resize({name}, {});", self.new_length()),
            1 => {
                let (writer, passed, depth) = (self.new_name("write"), self.new_name("p"), self.new_name("depth"));
                self.braces(format!("procedure void {writer}({ty}[] {passed}, int {depth})"), |generator| {
                    generator.braces(format!("if ({depth} > 0)"), |generator| {
                        generator.line(format!("{writer}({passed}, {depth} - 1);"));
                    });
                    generator.line(format!("{} := {value};", look_up(passed.as_str())));
                });
                format!("{writer}({name}, 1);")
            }
            _ => format!("{} := {value};", look_up(name)),
        };
        let period = self.choices.between(1, 3);
        self.braces(format!("if ((rangeLowerBound % {period}) = 0)"), |generator| generator.line(change));
    }
}
