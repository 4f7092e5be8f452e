//! Procedures that are passed to others, with the variables that they see.

use super::Generator;
use super::types::NUMBERS;

impl Generator<'_> {
    /// A procedure that is given another, and callers that pass it nested ones. The callers may be open many times at
    /// once, and the one that is passed may pass another in turn.
    pub(super) fn procedure_parameters(&mut self) {
        let ty = self.choices.pick(NUMBERS);
        let [apply, step, plain, owner, nested] = [(); 5].map(|()| self.new_name("f"));
        let given = format!("procedure {ty} f({ty}{})", self.choices.pick(&["", " x"]));
        let (start, term) = (self.expression(ty, 1), self.expression(ty, 1));

        self.braces(format!("procedure {ty} {apply}({given}, int n)"), |generator| {
            generator.line(format!("{ty} total := {start};"));
            generator.braces(format!("procedure void {step}(int i)"), |generator| {
                generator.line(format!("total += f({ty}(i));"));
            });
            generator.braces("for (int i := 0; (i < n); i++)", |generator| generator.line(format!("{step}(i);")));
            if generator.habits.recursion && generator.chance(40) {
                generator.braces("if ((n > 1))", |generator| generator.line(format!("total += {apply}(f, (n - 2));")));
            }
            generator.line("return total;");
        });
        self.braces(format!("procedure {ty} {plain}({ty} x)"), |generator| {
            generator.line(format!("return (x * {term});"))
        });
        self.braces(format!("procedure {ty} {owner}(int depth)"), |generator| {
            generator.line(format!("{ty} seen := {ty}(depth);"));
            generator.line(format!("{ty}[2, 2] kept;"));
            generator.braces(format!("procedure {ty} {nested}({ty} x)"), |generator| {
                generator.line("seen += x;");
                generator.line("kept[(int(x) & 1), (depth & 1)] += seen;");
                if generator.chance(50) {
                    generator.line(format!("seen += {apply}({plain}, 2);"));
                }
                if generator.habits.recursion && generator.chance(50) {
                    generator
                        .braces("if ((depth > 0))", |generator| generator.line(format!("x += {owner}((depth - 1));")));
                }
                generator.line("return (seen + x);");
            });
            let count = generator.choices.between(0, 3);
            generator.line(format!("{ty} result := {apply}({nested}, {count});"));
            generator.line("<<seen, kept;");
            generator.line("return result;");
        });
        let depth = self.choices.between(0, 2);
        self.line(format!("<<{owner}({depth}), {apply}({plain}, 3);"));
        if ty.is_floating() {
            let function = self.choices.pick(&["sqrt", "abs", "floor"]);
            self.line(format!("<<{apply}({function}, 3);"));
        }
    }
}
