//! What a sweep does at each iteration: work that can be vectorised, and the things that forbid it.

use super::Generator;
use super::sweeps::{Reach, Sweep};
use super::types::{Role, Shape, Type};

impl Generator<'_> {
    /// Variables for a sweep to fold into.
    pub(super) fn declare_accumulators(&mut self) -> Vec<String> {
        let declare = |generator: &mut Self| {
            let ty = if generator.chance(25) {
                generator.choices.pick(&[Type::Int, Type::Long])
            } else {
                generator.number_type()
            };
            let (name, start) = (generator.new_name("sum"), generator.literal(ty));
            generator.line(format!("{ty} {name} := {start};"));
            generator.add_variable(&name, ty, Shape::Single, Role::Plain);
            name
        };
        (0..self.choices.pick(&[0, 1, 1, 1, 1, 2])).map(|_| declare(self)).collect()
    }

    pub(super) fn sweep_body(&mut self, sweep: Sweep, depth: u32) {
        let straight = sweep.straight;
        self.context.sweep = Some(sweep);
        self.recent.clear();
        let count = if self.habits.bare { 1 } else { self.choices.pick(&[1, 1, 1, 2, 2, 3]) };
        let hazard_at = self.chance(if self.habits.textbook { 5 } else { 35 }).then(|| self.choices.between(0, count));
        for position in 0..=count {
            if hazard_at == Some(position) {
                self.hazard();
            }
            match self.choices.below(20) {
                _ if position == count => {}
                0..=6 if !straight => self.statement(depth.saturating_sub(1)),
                0 | 7 => {
                    self.temporary();
                    self.store();
                }
                1 | 8 => {
                    let condition = self.expression(Type::Bool, 1);
                    self.braces(format!("if ({condition})"), |generator| {
                        if generator.chance(50) { generator.store() } else { generator.fold() }
                    });
                }
                2 | 3 | 9..=11 => self.fold(),
                _ => self.store(),
            }
        }
    }

    fn depth_of_values(&mut self) -> u32 {
        self.choices.pick(if self.habits.bare { &[1, 1, 1, 2][..] } else { &[0, 1, 1, 1, 2, 2, 3] })
    }

    fn temporary(&mut self) {
        let (ty, name) = (self.any_type(), self.new_name("t"));
        let value = self.expression(ty, 1);
        self.line(format!("{ty} {name} := {value};"));
        self.add_variable(&name, ty, Shape::Single, Role::Plain);
    }

    fn store(&mut self) {
        let depth = self.depth_of_values();
        match self.variable(|_, variable| variable.is_array() && variable.role == Role::Plain) {
            Some(array) => self.assign_to(&array, depth),
            None => self.output(),
        }
    }

    /// A sum or an extreme, or a value that is carried to the next iteration and past the loop.
    fn fold(&mut self) {
        let sum = self.variable(|_, it| !it.is_array() && it.role == Role::Plain && it.ty.is_arithmetic());
        let Some(sum) = sum else { return self.store() };
        let depth = self.depth_of_values();
        let (name, value) = (&sum.name, self.value_for(sum.ty, depth));
        self.changed.insert(name.clone());
        match self.choices.below(16) {
            0 => self.line(format!("{name} := {value};")),
            1 => self.line(format!("{name} := min({name}, {value});")),
            2 => self.line(format!("{name} := max({value}, {name});")),
            3 => self.line(format!("{name} := ({value} - {name});")),
            4 => self.line(format!("{name} := (({name} * 3) + {value});")),
            5 => {
                self.braces(format!("if ({value} > {name})"), |generator| generator.line(format!("{name} := {value};")))
            }
            6 | 7 if sum.ty.is_integer() => {
                let operator = self.choices.pick(&["^=", "|=", "&="]);
                self.line(format!("{name} {operator} {value};"));
            }
            _ => {
                let operator = self.choices.pick(&["+=", "+=", "+=", "+=", "-=", "*="]);
                self.line(format!("{name} {operator} {value};"));
            }
        }
    }

    /// Breaks what a guard before the loop would have found, mostly at just one iteration.
    fn hazard(&mut self) {
        let sweep = self.context.sweep.clone().expect("this is a sweep");
        let course = &sweep.courses[0];
        let iterations = if let Reach::Planned { iterations, .. } = sweep.reach { iterations } else { self.length };
        let iteration_number = self.choices.between(0, iterations - 1);
        let iteration_number = self.choices.pick(&[0, iteration_number, iteration_number, iterations - 1]);
        let head = match self.choices.below(10) {
            0..=5 => format!("if ({} = {})", course.name, self.number(course.ty, course.at(iteration_number))),
            6..=8 => format!("if ({})", self.expression(Type::Bool, 1)),
            _ => String::new(),
        };
        self.braces(head, |generator| match (generator.choices.below(12), &sweep.bound) {
            (0..=3, _) => generator.jump(),
            (4, _) => generator.line(format!("{} += {};", course.name, course.step)),
            (5, Some(bound)) => generator.line(format!("{bound} -= {};", course.step.signum())),
            (6, _) => generator.output(),
            _ => generator.move_an_array(),
        });
    }

    /// Gives an array another length or other memory: directly, or in a callee through a parameter or a global.
    fn move_an_array(&mut self) {
        let Some(array) = self.variable(|_, variable| variable.is_array() && variable.role == Role::Plain) else {
            return self.output();
        };
        self.changed.insert(array.name.clone());
        let old = if let Shape::Steady(length) = array.shape { length } else { self.length };
        let new = self.choices.pick(&[0, old / 2, old - 1, old - 1, old + 1, 3 * old + 40, 3 * old + 40]);
        let literal = self.array_literal(array.ty, old.min(40));
        let replaced = self.chance(25);
        let change =
            |name: &str| if replaced { format!("{name} := {literal};") } else { format!("resize({name}, {new});") };

        let callee = self.new_name("move");
        let (parameter, argument, target) = match self.choices.below(3) {
            0 => return self.line(change(&array.name)),
            1 if array.global => (String::new(), "", array.name.as_str()),
            _ => (format!("{}[] moved", array.ty), array.name.as_str(), "moved"),
        };
        // A procedure that may call itself is not inlined.
        let (count, again) = match self.chance(50) {
            true => (
                self.number(Type::Int, 1),
                format!(
                    "    if (n > 1) {{\n        {callee}(0{});\n    }}\n",
                    after_comma(if argument.is_empty() { "" } else { target })
                ),
            ),
            false => ("1".to_owned(), String::new()),
        };
        self.line(format!("{callee}({count}{});", after_comma(argument)));
        self.tail += &format!(
            "procedure void {callee}(int n{}) {{\n{again}    {}\n}}\n",
            after_comma(&parameter),
            change(target)
        );
    }
}

fn after_comma(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(", {text}") }
}
