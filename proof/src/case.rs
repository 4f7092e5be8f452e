//! What is checked: a program, and a number from which its inputs, split, limits and pauses follow.

use std::fmt;

use bincode::{Decode, Encode};

use crate::{Choices, generate};

const HEADER: &str = "// settings: ";

/// A program, and how to run it.
#[derive(Clone, PartialEq, Eq, Encode, Decode)]
pub struct Case {
    /// The program, and after a dividing line the file that it imports, if any.
    pub source: String,
    /// Seeds every choice that is made while it is checked.
    pub settings: u64,
}

impl Case {
    /// The case with this number.
    pub fn numbered(seed: u64) -> Case {
        Case::generated(Choices::seeded(seed))
    }

    /// The case with this number among those of a scope.
    pub fn of_scope(seed: u64, scope: Scope) -> Case {
        if !scope.is_of_lanes() {
            return Case::numbered(seed);
        }
        let mut choices = Choices::seeded(seed);
        let program = if scope == Scope::Lanes { generate::split_program } else { generate::pure::program };
        Case { settings: choices.bits() >> 32, source: program(choices) }
    }

    /// The case that these choices lead to.
    pub fn generated(mut choices: Choices<'_>) -> Case {
        Case { settings: choices.bits() >> 32, source: generate::program(choices) }
    }

    /// Reads what `Display` writes. A program without the first line has the settings 0.
    pub fn parse(text: &str) -> Case {
        let header = text.strip_prefix(HEADER).and_then(|rest| rest.split_once('\n'));
        let parts = header.and_then(|(number, source)| Some((number.parse().ok()?, source)));
        let (settings, source) = parts.unwrap_or((0, text));
        Case { source: source.to_owned(), settings }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{HEADER}{}\n{}", self.settings, self.source)
    }
}

/// proptest shows a failing case this way.
impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

/// Which engines to check, and how hard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, clap::ValueEnum)]
pub enum Scope {
    /// The interpreter and the JIT, with each of the dearer properties on a share of the programs.
    Cpu,
    /// The same with every property on every program.
    CpuFull,
    /// Split jobs in lanes, at every width that the processor has.
    Lanes,
    /// The kernel interpreter.
    GpuInterp,
    /// The compiled kernel.
    Gpu,
    /// WebAssembly under Node, with and without a fused `madd`.
    Wasm,
    /// The same for split jobs, in SIMD lanes.
    WasmLanes,
}

impl Scope {
    /// Whether it has programs of its own, whose microtasks part ways.
    pub(crate) fn is_of_lanes(self) -> bool {
        matches!(self, Scope::Lanes | Scope::WasmLanes)
    }
}
