//! Writes well-typed programs, rich in what optimisers get wrong.
//!
//! Each program leaves out many features, so that the rest meet each other often. Every operation stands in brackets
//! and every statement on its own line, which is what the shrinker cuts along.

mod declarations;
mod divergence;
mod epilogue;
mod expressions;
mod idioms;
mod indices;
mod kernels;
mod literals;
mod modules;
mod named_outputs;
mod procedure_parameters;
mod procedures;
mod prologue;
pub(crate) mod pure;
mod shapes;
mod statements;
mod sweep_bodies;
mod sweeps;
mod types;

use std::collections::HashSet;

use crate::Choices;
use crate::files::DIVIDER;
use procedures::Procedure;
use sweeps::Sweep;
use types::{NUMBERS, Struct, Type, Variable};

/// The message of the assertion that a constant equals its expression, computed at run time.
pub const CONSTANT_DIFFERS: &str = "the constant differs";

/// One program in eight has an epilogue, by a draw that leaves it off those that the table of planted faults cites.
const EPILOGUE_DRAW: u64 = 2;

/// One program in six has a prologue.
const PROLOGUE_DRAW: u64 = 1;

/// One program in six ends with a kernel.
const KERNEL_DRAW: u64 = 3;

/// What a program mostly consists of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// Counted loops over arrays of about one length.
    Sweeps,
    /// A little of everything.
    Mixed,
    /// The same, several times as long.
    Long,
    /// A few statements that depend on the microtask.
    Brief,
    /// One or two idioms.
    Idioms,
}

/// How often in a hundred this program does each thing, where it could.
struct Habits {
    /// Leaves an index, a divisor or a length unguarded.
    danger: u64,
    /// Takes NaN, -0, a subnormal or another extreme for a floating value.
    special: u64,
    /// Takes its favourite type.
    favourite: u64,
    structs: u64,
    maths: u64,
    random: u64,
    range: u64,
    /// Whether its sweeps go element by element, as those that can be vectorised do.
    textbook: bool,
    /// Whether they also do just one thing, to arrays that are full of edge values.
    bare: bool,
    /// Whether its procedures may call themselves.
    recursion: bool,
}

struct Generator<'a> {
    choices: Choices<'a>,
    habits: Habits,
    favourite: Type,
    /// About how long its arrays are.
    length: i64,
    text: String,
    /// Declarations of the inputs that stand in for literals.
    inputs: Vec<String>,
    /// Procedures that are written after all their calls.
    tail: String,
    names: usize,
    structs: Vec<Struct>,
    /// The earlier ones belong to another file.
    first_visible_struct: usize,
    variables: Vec<Variable>,
    procedures: Vec<Procedure>,
    /// The variables that something may have changed, and so are worth showing.
    changed: HashSet<String>,
    /// Expressions written lately, to be written again.
    recent: Vec<(Type, String)>,
    context: Context,
}

/// Where in the program the generator is.
#[derive(Clone, Default)]
struct Context {
    /// How many braces are open.
    depth: usize,
    result: Option<Type>,
    in_loop: bool,
    /// Whether a `continue` would still reach the innermost loop's step.
    may_continue: bool,
    in_constant: bool,
    sweep: Option<Sweep>,
}

pub fn program(choices: Choices<'_>) -> String {
    write_program(choices, false)
}

/// A program whose microtasks differ from each other in most of what they do.
pub fn split_program(choices: Choices<'_>) -> String {
    write_program(choices, true)
}

fn write_program(mut choices: Choices<'_>, diverges: bool) -> String {
    let style = choices.weighted(&[
        (50, Style::Sweeps),
        (27, Style::Mixed),
        (1, Style::Long),
        (10, Style::Brief),
        (12, Style::Idioms),
    ]);
    let textbook = style == Style::Sweeps && choices.chance(55);
    let bare = textbook && choices.chance(55);
    let habits = Habits {
        danger: choices.pick(&[0, 0, 0, 2, 10]),
        special: choices.pick(if bare { &[0, 20, 40, 70] } else { &[0, 3, 10, 40] }),
        favourite: if style == Style::Sweeps { choices.pick(&[100, 100, 80, 40]) } else { choices.pick(&[0, 40, 80]) },
        structs: if bare { 0 } else { choices.pick(&[0, 0, 0, 0, 20, 60]) },
        maths: choices.weighted(&[(97, 0), (3, 25)]),
        random: choices.weighted(&[(96, 0), (4, 20)]),
        range: if style == Style::Brief { 35 } else { choices.pick(&[0, 0, 5]) },
        textbook,
        bare,
        // Lanes give up at a recursive call.
        recursion: !diverges || choices.chance(5),
    };
    let (least, most) = choices.weighted(&[(8, (1, 8)), (75, (8, 48)), (16, (48, 150)), (1, (150, 1200))]);
    let (least, most) = if bare { (12, 76) } else { (least, most) };
    let mut generator = Generator {
        favourite: if choices.chance(10) { Type::Char } else { choices.pick(NUMBERS) },
        length: if style == Style::Sweeps { choices.between(least, most) } else { choices.between(1, 12) },
        choices,
        habits,
        text: String::new(),
        inputs: Vec::new(),
        tail: String::new(),
        names: 0,
        structs: Vec::new(),
        first_visible_struct: 0,
        variables: Vec::new(),
        procedures: Vec::new(),
        changed: HashSet::new(),
        recent: Vec::new(),
        context: Context::default(),
    };
    if diverges {
        generator.diverging_program(style);
    } else {
        generator.top_level(style);
    }
    generator.text += &std::mem::take(&mut generator.tail);
    if generator.choices.below(8) == EPILOGUE_DRAW {
        generator.epilogue();
    }
    if generator.choices.below(6) == PROLOGUE_DRAW {
        generator.prologue();
    }
    if generator.choices.below(6) == KERNEL_DRAW {
        generator.kernel();
    }
    if generator.chance(20) {
        generator.append(Generator::shaped_arrays);
    }
    if generator.chance(10) {
        generator.append(Generator::procedure_parameters);
    }
    if generator.chance(10) {
        generator.name_outputs();
        generator.append(Generator::tallies);
    }
    generator.text
}

impl Generator<'_> {
    fn top_level(&mut self, style: Style) {
        if self.habits.structs > 0 {
            self.repeat(1, 2, Self::declare_struct);
        }
        let start = self.text.len();
        match style {
            Style::Sweeps => self.sweeping_program(),
            Style::Mixed => self.mixed_program(1),
            Style::Long => self.mixed_program(3),
            Style::Idioms => {
                self.repeat(0, 2, Self::declaration);
                if self.chance(15) && self.habits.recursion { self.tree_recursion() } else { self.idiom() }
            }
            Style::Brief => {
                self.repeat(1, 3, Self::declaration);
                self.repeat(0, 1, |generator| generator.procedure(0));
                self.repeat(1, 3, |generator| generator.statement(1));
                self.output();
            }
        }
        self.show_variables(0);
        self.text.insert_str(start, &self.inputs.concat());
    }

    fn mixed_program(&mut self, size: i64) {
        let start = self.text.len();
        self.repeat(1, 1 + 3 * size, Self::declaration);
        self.repeat(0, 2 * size, |generator| generator.procedure(0));
        if self.chance(10) {
            self.call_before_declarations(start);
        }
        for procedure in self.procedures.clone() {
            self.call_statement(&procedure);
        }
        self.repeat(size, 3 * size, |generator| generator.statement(2));
    }

    fn sweeping_program(&mut self) {
        self.repeat(1, 3, |generator| {
            let (ty, spare) = (generator.any_type(), generator.choices.pick(&[0, 0, 0, 0, 1, 3]));
            generator.declare_steady_array(ty, generator.length + spare);
        });
        self.repeat(0, 1, Self::declaration);
        if self.chance(40) {
            return self.sweeping_procedure();
        }
        self.sweep(1);
        if self.chance(15) {
            self.sweep(1);
        }
    }

    /// Begins a part that uses nothing of what has been written so far.
    fn forget_names(&mut self) {
        self.variables.clear();
        self.procedures.clear();
        self.recent.clear();
        self.inputs.clear();
        self.first_visible_struct = self.structs.len();
        (self.habits.textbook, self.habits.bare, self.habits.structs) = (false, false, 0);
    }

    /// Adds a part to the end of the main file. It uses no name from above, so the rest does not depend on it.
    fn append(&mut self, write: fn(&mut Self)) {
        let library = self.text.split_off(self.text.find(DIVIDER).unwrap_or(self.text.len()));
        self.forget_names();
        let start = self.text.len();
        write(self);
        self.text.insert_str(start, &self.inputs.concat());
        self.text += &library;
    }

    fn show_variables(&mut self, first: usize) {
        for variable in self.variables.clone().split_off(first) {
            let shadowed = self.variables.iter().filter(|other| other.name == variable.name).count() > 1;
            if self.chance(if self.changed.contains(&variable.name) { 95 } else { 10 }) && !shadowed {
                self.line(format!("<<{};", variable.name));
            }
        }
    }

    fn chance(&mut self, percent: u64) -> bool {
        self.choices.chance(percent)
    }

    fn dares(&mut self) -> bool {
        !self.context.in_constant && self.chance(self.habits.danger)
    }

    fn repeat(&mut self, least: i64, most: i64, mut write: impl FnMut(&mut Self)) {
        (0..self.choices.between(least, most)).for_each(|_| write(self));
    }

    fn new_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("    ", self.context.depth).chain([line.as_ref(), "\n"]));
    }

    /// Runs `write`, and forgets the names that it declares and where it went.
    fn scope(&mut self, write: impl FnOnce(&mut Self)) {
        let (variables, procedures, recent) = (self.variables.len(), self.procedures.len(), self.recent.clone());
        let context = self.context.clone();
        write(self);
        self.variables.truncate(variables);
        self.procedures.truncate(procedures);
        self.recent = recent;
        self.context = context;
    }

    /// Writes what stands between braces.
    fn body(&mut self, write: impl FnOnce(&mut Self)) {
        self.scope(|generator| {
            generator.context.depth += 1;
            write(generator);
        });
    }

    fn braces(&mut self, head: impl AsRef<str>, write: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()).trim_start());
        self.body(write);
        self.line("}");
    }
}
