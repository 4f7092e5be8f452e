//! How a program is to be compiled.

/// How to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Whether the optimiser runs, as it does by default.
    pub optimise: bool,
    /// Whether the user's code traps on integer overflow, on lossy narrowing, and where it makes NaN or infinity from
    /// finite operands. By default it does not.
    pub check_numbers: bool,
    /// A file's number and a line. Just before a trap there, its variables are shown as by `debug`, and nothing else is.
    pub(crate) watched_line: Option<(u32, u32)>,
    /// Whether they are also shown before each call in that line.
    pub(crate) watches_calls: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options { optimise: true, check_numbers: false, watched_line: None, watches_calls: false }
    }
}

impl Options {
    /// These options, with the optimiser on or off.
    pub fn optimised(self, optimise: bool) -> Self {
        Options { optimise, ..self }
    }

    /// These options, with the checks of numbers on or off.
    pub fn checking_numbers(self, check_numbers: bool) -> Self {
        Options { check_numbers, ..self }
    }
}
