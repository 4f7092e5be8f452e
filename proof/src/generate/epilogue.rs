//! The end of some programs: parts of the language that matter more to the front end than to an optimiser.
//!
//! It is chosen last and uses no variable or procedure from above, so the rest of a numbered program does not depend on it.

use super::Generator;
use super::types::{Role, Shape, Type};
use crate::files::{DIVIDER, LIBRARY};

impl Generator<'_> {
    pub(super) fn epilogue(&mut self) {
        self.variables.clear();
        self.procedures.clear();
        self.recent.clear();
        self.inputs.clear();
        (self.habits.textbook, self.habits.bare, self.habits.favourite) = (false, false, 0);
        self.length = self.length.min(6);

        let start = self.text.len();
        let library = self.chance(30).then(|| self.library());
        let part = self.choices.weighted::<fn(&mut Self)>(&[
            (3, Self::standard_module),
            (3, Self::local_struct),
            (2, Self::lists),
            (2, Self::open_precision),
            (1, Self::partial_loops),
            (1, Self::texts),
            (1, Self::hidden_function),
        ]);
        part(self);
        self.show_variables(0);
        self.text.insert_str(start, &self.inputs.concat());
        self.text.extend(library.iter().flat_map(|library| [DIVIDER, library]));
    }

    /// Gives the text of a second file, and writes its import and calls of its procedures.
    fn library(&mut self) -> String {
        // The file does not see the main one's structs.
        self.first_visible_struct = self.structs.len();
        let main = std::mem::take(&mut self.text);
        if self.chance(50) {
            self.habits.structs = 30;
            self.declare_struct();
        }
        let (name, ty) = (self.new_name("C"), self.any_type());
        let value = self.literal(ty);
        self.line(format!("const {ty} {name} := {value};"));
        self.add_variable(&name, ty, Shape::Single, Role::Constant);
        self.repeat(1, 2, Self::imported_procedure);
        let library = std::mem::replace(&mut self.text, main);

        self.repeat(1, 2, |generator| generator.line(format!("import \"{LIBRARY}\";")));
        for procedure in self.procedures.clone() {
            self.call_statement(&procedure);
        }
        library
    }

    fn local_struct(&mut self) {
        let outer = self.structs.len();
        let name = self.chance(50).then(|| self.new_name("f"));
        self.braces(name.as_ref().map(|name| format!("procedure void {name}()")).unwrap_or_default(), |generator| {
            let first = generator.variables.len();
            generator.habits.structs = 70;
            generator.repeat(1, 2, Self::declare_struct);
            generator.repeat(1, 2, Self::declaration);
            generator.repeat(1, 2, |generator| generator.statement(0));
            generator.show_variables(first);
        });
        self.structs.truncate(outer);
        name.into_iter().for_each(|name| self.line(format!("{name}();")));
    }

    /// Several names or values in one statement.
    fn lists(&mut self) {
        let ty = self.scalar_type();
        let [pair, first, second, zero, set, read, other, row] =
            ["Pair", "C", "C", "v", "v", "in", "in", "a"].map(|stem| self.new_name(stem));
        let (literal, value) = (self.literal(ty), self.value_for(ty, 1));
        self.line(format!("struct {pair} {{ {ty} x, y; }}"));
        self.line(format!("const {ty} {first} := {literal}, {second} := {first};"));
        self.line(format!("{ty} {zero}, {set} := {value};"));
        self.line(format!(">>{ty} {read} := {second}, {other};"));
        self.line(format!("{pair}[2] {row} := {{{pair}({zero}, {set}), {pair}({read}, {other}),}};"));
        self.line(format!(">>{read}, {other};"));
        self.line(format!("<<{row}, {other}, {row}[1L].x;"));
    }

    /// Literals whose type comes from where they stand.
    fn open_precision(&mut self) {
        self.repeat(1, 3, |generator| {
            let ty = generator.choices.pick(&[Type::Char, Type::Int, Type::Long]);
            let whole = generator.expression(ty, 1);
            let literal = generator.choices.pick(&["0.1", "3.0", "1e18", "1e-3", "16777217.0", "sqrt(2)"]);
            let open = match generator.choices.below(4) {
                0 => literal.to_owned(),
                1 => format!("({whole} / {literal})"),
                2 => format!("({literal} * sqrt({whole}))"),
                _ => format!("({} ? {whole} : {literal})", generator.expression(Type::Bool, 1)),
            };
            let ty = generator.choices.pick(&[Type::Long, Type::Float, Type::Double]);
            let other = generator.expression(ty, 1);
            let shown = match generator.choices.below(6) {
                0 => open,
                1 => format!("{ty}({open})"),
                2 => format!("({open} + {other})"),
                3 => format!("({other} < {open})"),
                4 => format!("max({open}, {other})"),
                _ => {
                    let mask = generator.choices.pick(&["0xFFFFFFFF", "0x80000000", "0xFFFFFFFFFF", "5000000000"]);
                    format!("({} & {mask})", generator.expression(Type::Long, 1))
                }
            };
            generator.line(format!("<<{shown};"));
        });
    }

    /// A `for` that lacks some of its parts, and whose counter outlives it.
    fn partial_loops(&mut self) {
        let (name, iterations) = (self.new_name("n"), self.choices.between(0, 5));
        let [has_start, has_test, has_step] = [(); 3].map(|()| self.chance(50));
        let test = format!("({name} < {})", self.number(Type::Int, iterations));
        let start = if has_start { format!("{name} := -1") } else { String::new() };
        let step = format!("{name} += 2");
        self.line(format!("int {name};"));
        self.add_variable(&name, Type::Int, Shape::Single, Role::Fixed);
        let head =
            format!("for ({start}; {}; {})", if has_test { &test } else { "" }, if has_step { &step } else { "" });
        self.braces(head, |generator| {
            (generator.context.in_loop, generator.context.may_continue) = (true, true);
            if !has_test {
                generator.braces(format!("if (!{test})"), |generator| generator.line("break;"));
            }
            generator.line(if has_step { ";".to_owned() } else { format!("{step};") });
            generator.statement(0);
        });
        self.line(format!("<<{name};"));
    }

    fn texts(&mut self) {
        let pieces = ["é", "€", "😀", r"\r", r"\n", r"\0", r"\\", r"\'", "\\\"", "'", "//", "/*", " "];
        let text: String = (0..self.choices.below(5)).map(|_| self.choices.pick(&pieces)).collect();
        let character = self.choices.pick(&[r"'\r'", r"'\t'", r"'\\'", r"'\''", "'\"'"]);
        let (constant, name) = (self.new_name("C"), self.new_name("e"));
        self.line(format!("const char[] {constant} := \"{text}\";"));
        self.line(format!("char[] {name} := {constant};"));
        self.line(format!("<<{name}, length({name}), {character};"));
        self.line(format!("{name} := {{}};"));
        let condition = self.expression(Type::Bool, 1);
        self.line(format!("assert({condition} || (length({name}) = 0), {constant});"));
    }

    fn hidden_function(&mut self) {
        let (outer, hidden) = (self.new_name("f"), self.choices.pick(&["abs", "sqrt", "clz", "length", "random"]));
        let argument = self.expression(Type::Int, 1);
        self.braces(format!("procedure int {outer}(int min)"), |generator| {
            generator.line(format!("return ({hidden}(min) + 1);"));
            generator.braces(format!("procedure int {hidden}(int max)"), |generator| {
                generator.line("return (max * min);");
            });
        });
        self.line(format!("<<{outer}({argument});"));
    }
}
