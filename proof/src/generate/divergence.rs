//! The body of a split job's program, whose microtasks hold different values, part ways, and end at different moments.

use super::types::{NUMBERS, Role, Shape, Type};
use super::{Generator, Style};

impl Generator<'_> {
    pub(super) fn diverging_program(&mut self, style: Style) {
        (self.habits.range, self.habits.random) = (self.choices.pick(&[5, 20, 35]), self.choices.pick(&[0, 0, 10]));
        self.length = self.length.min(24);
        let own = self.new_name("own");
        self.line(format!("long {own} := (rangeLowerBoundL * 0x9E3779B97F4A7C15);"));
        // Output ends the set-up, which would otherwise take in all that does not depend on the microtask.
        if self.chance(75) {
            let bits = self.some_bits(&own, 3);
            self.line(format!("<<{bits};"));
        }
        self.repeat(1, 3, |generator| generator.varying_value(&own));
        self.text.insert_str(0, &std::mem::take(&mut self.inputs).concat());
        self.top_level(style);
        let start = self.text.len();
        self.inputs.clear();
        self.repeat(1, 3, |generator| generator.parting(&own, 2));
        self.show_variables(0);
        self.text.insert_str(start, &self.inputs.concat());
        if self.chance(15) {
            self.own_row(&own);
        }
    }

    /// Loops in which each microtask reads its row of a table from the set-up, in some iterations. The last row is missing.
    fn own_row(&mut self, own: &str) {
        let [table, round, row, iteration_number, at] =
            ["table", "round", "row", "turn", "at"].map(|name| self.new_name(name));
        let (ty, index, width) = (self.number_type(), self.choices.pick(&["int", "long"]), self.choices.pick(&[1, 5]));
        let filling = format!("for (int {at} := 0; {at} < length({table}); {at}++) {{ {table}[{at}] := {ty}({at}); }}");
        self.text.insert_str(0, &format!("{ty}[{}] {table};\n{filling}\n", 7 * width));
        let (bits, few) = (self.some_bits(own, 3), self.some_bits(own, 2));
        let rows = self.choices.pick(&[7, 7, 8]);
        let is_there = if self.chance(90) { format!("({row} < 7)") } else { "true".to_owned() };
        self.braces(format!("for (int {round} := 0; {round} < 2; {round}++)"), |generator| {
            generator.line(format!("{index} {row} := (({bits} + {round}) % {rows});"));
            generator.braces(
                format!("for (int {iteration_number} := 0; {iteration_number} <= {few}; {iteration_number}++)"),
                |generator| {
                    generator.braces(
                        format!("for (int {at} := 0; {at} < (length({table}) / 7); {at}++)"),
                        |generator| {
                            generator.braces(
                                format!("if ({is_there} && ((({iteration_number} + {at}) & 3) # {few}))"),
                                |generator| {
                                    generator.line(format!("<<{table}[(({row} * {width}) + {at})];"));
                                },
                            );
                        },
                    );
                },
            );
        });
    }

    /// So many of the bits in which microtasks differ, as an `int`.
    fn some_bits(&mut self, own: &str, count: u32) -> String {
        format!("(int(ushr({own}, {})) & {})", self.choices.between(20, 60), (1 << count) - 1)
    }

    /// Declares a variable whose values are of all sizes and both signs, with an edge value in some microtasks.
    fn varying_value(&mut self, own: &str) {
        let (name, ty) =
            (self.new_name("each"), if self.chance(60) { self.favourite } else { self.choices.pick(NUMBERS) });
        let (shift, chooser) = (self.some_bits(own, 6), self.some_bits(own, 2));
        let value = match ty {
            Type::Float | Type::Double if self.chance(70) => format!("({ty}(shr({own}, {shift})) / 8)"),
            _ => format!("{ty}(shr({own}, {shift}))"),
        };
        let edge = self.expression(ty, 0);
        self.line(format!("{ty} {name} := (({chooser} = 0) ? {ty}({edge}) : {value});"));
        self.changed.insert(name.clone());
        self.add_variable(&name, ty, Shape::Single, Role::Plain);
    }

    /// A statement that only some microtasks run, or that they run for different times.
    fn parting(&mut self, own: &str, depth: u32) {
        let body = |generator: &mut Self| {
            generator.repeat(0, 2, |generator| generator.statement(0));
            if depth > 0 && generator.chance(50) {
                generator.parting(own, depth - 1);
                generator.repeat(0, 1, |generator| generator.statement(0));
            }
        };
        let (few, many) = (self.some_bits(own, 2), self.some_bits(own, if depth == 2 { 4 } else { 2 }));
        match self.choices.below(10) {
            0..=4 => {
                let counter = self.new_name("turn");
                let bound = if self.chance(75) { many } else { self.choices.between(1, 5).to_string() };
                self.braces(format!("for (int {counter} := 0; {counter} < {bound}; {counter}++)"), |generator| {
                    (generator.context.in_loop, generator.context.may_continue) = (true, true);
                    body(generator);
                    if generator.chance(40) {
                        let leave = generator.choices.pick(&["break;", "break;", "continue;", "return;"]);
                        generator.braces(format!("if (({counter} & 3) = {few})"), |generator| generator.line(leave));
                        generator.line(format!("<<{counter};"));
                    }
                });
            }
            5..=7 => {
                self.braces(format!("if ({few} = 0)"), body);
                if self.chance(50) {
                    self.braces("else", body);
                }
            }
            8 => {
                let (name, ty) = (self.new_name("ragged"), self.number_type());
                self.line(format!("{ty}[({many} + 1)] {name};"));
                let value = self.value_for(ty, 1);
                self.line(format!("{name}[({few} % length({name}))] := {value};"));
                self.changed.insert(name.clone());
                self.add_variable(&name, ty, Shape::Elastic, Role::Plain);
            }
            _ => {
                let end = if self.chance(40) { "assert(false);" } else { "return;" };
                let rare = self.some_bits(own, 4);
                self.braces(format!("if ({rare} = 0)"), |generator| generator.line(end));
            }
        }
    }
}
