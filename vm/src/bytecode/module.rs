//! A module as plain data, which nobody has checked yet. Numbers in it index its own tables.

use super::operands::InputType;
use super::{Keyword, Layout, Op};
use crate::{Scalar, Type};

/// A compiled program.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// A hash of the program's own source texts, by which a checkpoint recognises its program under any compiler.
    pub source_hash: [u8; 32],
    /// Whether it was compiled to trap on overflow, lossy narrowing, NaN and infinity.
    pub checks_numbers: bool,
    /// The inputs, with distinct names. An array of several axes is followed by [an `int` for each](Input::axis_name).
    pub inputs: Vec<Input>,
    /// The names that it outputs under. If there are any, it outputs each value after a [key](crate::output::Key).
    pub outputs: Vec<NamedOutput>,
    /// Whether it always outputs one scalar of each name, in their order, before it outputs the next of any.
    pub outputs_form_rows: bool,
    /// The range keywords that the source mentions, even in code that was optimised away.
    pub keywords: Vec<Keyword>,
    /// The element types of arrays, all distinct: two arrays have the same type if they have the same number here.
    pub layouts: Vec<Layout>,
    /// Read-only arrays.
    pub constants: Vec<ConstantArray>,
    /// The types of the global scalars, which start as zero in each microtask.
    pub globals: Vec<Type>,
    /// The layouts of the global arrays, which start empty in each microtask.
    pub global_arrays: Vec<u32>,
    /// The first is the top level: it has no parameters or results, and nothing calls it.
    pub functions: Vec<Function>,
    /// Names of procedures and messages of assertions.
    pub strings: Vec<String>,
    /// The files that sites lie in.
    pub files: Vec<SourceFile>,
    /// Places in the source.
    pub sites: Vec<Site>,
}

/// A value that the job gives to the program by name.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// The name in the source.
    pub name: String,
    /// The type.
    pub ty: InputType,
    /// The packed value or elements to use when the job gives none. Without it the input is required.
    pub default: Option<Vec<u8>>,
}

impl Input {
    /// The name of the input that gives the length of an axis of an array input.
    pub fn axis_name(array: &str, axis: usize) -> String {
        format!("length({array}, {axis})")
    }

    /// Whether it gives the length of an axis, so that users do not give it themselves.
    pub fn is_axis(&self) -> bool {
        self.name.starts_with("length(")
    }
}

impl Module {
    /// The inputs that give the lengths of the axes of the input with this number. Below two axes there are none.
    pub fn axes_of_input(&self, input: usize) -> &[Input] {
        let later = &self.inputs[input + 1..];
        &later[..later.iter().take_while(|later| later.is_axis()).count()]
    }

    /// The type of the input with this number, as the source writes it.
    pub fn input_type_name(&self, input: usize) -> String {
        match self.axes_of_input(input).len() {
            0 => self.inputs[input].ty.to_string(),
            rank => format!("{}[{}]", self.inputs[input].ty.scalar(), ",".repeat(rank - 1)),
        }
    }
}

/// A name that values are output under, or a tally.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedOutput {
    /// The name in the source.
    pub name: String,
    /// The type of its values, or of their elements.
    pub scalar: Scalar,
    /// How many axes each value has.
    pub rank: u8,
    /// Whether its values are added up, cell by cell.
    pub is_tally: bool,
    /// Outputs of one group stand in the same braces wherever they are used, so their values belong together in order.
    pub group: u32,
}

impl NamedOutput {
    /// Whether each value is a text.
    pub fn is_text(&self) -> bool {
        (self.scalar, self.rank) == (Scalar::Char, 1)
    }

    /// The type, as the source writes it.
    pub fn type_name(&self) -> String {
        let tally = if self.is_tally { "tally " } else { "" };
        match self.rank.checked_sub(1) {
            None => format!("{tally}{}", self.scalar),
            Some(commas) => format!("{tally}{}[{}]", self.scalar, ",".repeat(commas.into())),
        }
    }
}

/// An array that is fixed at compile time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConstantArray {
    /// Its layout.
    pub layout: u32,
    /// Whole elements, little-endian, as the layout places them.
    pub bytes: Vec<u8>,
}

/// A procedure, or the top level.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// Where it is declared, which also names it. A step limit reached on entry is reported here.
    pub site: u32,
    /// The types of its locals. Those that are not parameters start as zero.
    pub locals: Vec<Type>,
    /// How many of the first locals are parameters.
    pub parameters: u32,
    /// The layouts of its arrays. Those that are not parameters start empty and end with the call.
    pub arrays: Vec<u32>,
    /// How many of the first arrays are the caller's.
    pub array_parameters: u32,
    /// The types of its results. Running off the end of the code returns zeros.
    pub results: Vec<Type>,
    /// Its instructions.
    pub code: Vec<Op>,
    /// The site of each instruction.
    pub sites: Vec<u32>,
}

/// A source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// The name that messages show.
    pub name: String,
    /// Whether it holds the standard functions, whose frames a trap's stack leaves out.
    pub built_in: bool,
}

/// A line of source, and the inlined calls that lead to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The file.
    pub file: u32,
    /// The line, from 1.
    pub line: u32,
    /// The string that names the procedure around it; none at top level.
    pub procedure: Option<u32>,
    /// If that procedure was inlined, the site of the call, which stands earlier in the table.
    pub caller: Option<u32>,
    /// If its instructions check an index of an array of several axes, the axis.
    pub axis: Option<u8>,
}
