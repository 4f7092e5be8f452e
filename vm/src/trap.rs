//! Why a microtask ended early, and where.

use std::fmt;

use bincode::{Decode, Encode};

use crate::VerifiedModule;
use crate::bytecode::rules::MAX_CALL_DEPTH;
use crate::ir::Pc;

/// A trap's stack keeps this many innermost frames, and as many outermost ones.
const FRAMES_AT_EACH_END: usize = 10;

/// What went wrong. Checkpoints store traps, so variants are only ever added at the end.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text explains its fields")]
pub enum TrapKind {
    /// An integer was divided by zero, or its remainder taken.
    DivisionByZero,
    /// An index was outside an array of this length.
    IndexOutOfBounds { index: i64, length: u32 },
    /// An array was given this length.
    NegativeLength { length: i32 },
    /// An `assert` failed; the message may be empty.
    AssertionFailed { message: String },
    /// `random` was given this integer, which is below 1.
    RandomBound { bound: i64 },
    /// More calls were open than the format allows.
    CallDepth,
    /// The microtask would have needed so many bytes, more than its limit as raised by the input arrays.
    MemoryLimit { needed: u64, limit: u64 },
    /// The microtask would have output more than so many bytes.
    OutputLimit { limit: u64 },
    /// The microtask took more than so many steps.
    StepLimit { limit: u64 },
    /// A module that checks numbers has found this, or the lengths of an array give too many elements.
    NumberCheck { message: String },
    /// An index of an array of several axes was outside this one, which has this length.
    AxisOutOfBounds { axis: u8, index: i64, length: u32 },
}

impl fmt::Display for TrapKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            TrapKind::DivisionByZero => f.write_str("integer division by zero"),
            TrapKind::IndexOutOfBounds { index, length } => {
                write!(f, "index {index} is out of bounds for an array of length {length}")
            }
            TrapKind::AxisOutOfBounds { axis, index, length } => {
                write!(f, "index {index} is out of bounds for axis {axis}, which has the length {length}")
            }
            TrapKind::NegativeLength { length } => write!(f, "negative array length {length}"),
            TrapKind::AssertionFailed { message } if message.is_empty() => f.write_str("assertion failed"),
            TrapKind::AssertionFailed { message } => write!(f, "assertion failed: {}", Printable(message)),
            TrapKind::RandomBound { bound } => write!(f, "random needs a bound of at least 1, but was given {bound}"),
            TrapKind::CallDepth => write!(f, "calls nested too deeply: the depth limit is {MAX_CALL_DEPTH}"),
            TrapKind::MemoryLimit { needed, limit } => {
                write!(f, "memory limit reached: the microtask needs {needed} bytes, and may use {limit}")
            }
            TrapKind::OutputLimit { limit } => write!(f, "output limit reached: a microtask may output {limit} bytes"),
            TrapKind::StepLimit { limit } => write!(f, "step limit reached: a microtask may take {limit} steps"),
            TrapKind::NumberCheck { message } => Printable(message).fmt(f),
        }
    }
}

/// A line of a call stack, in terms of the source.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[non_exhaustive]
pub struct StackFrame {
    /// The procedure's name; none at top level.
    pub procedure: Option<String>,
    /// The file's name, as the compiler was given it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", Printable(&self.file), self.line)?;
        self.procedure.iter().try_for_each(|name| write!(f, " in {}", Printable(name)))
    }
}

/// The open calls, innermost first: inlined ones are restored, and those inside standard functions left out.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[non_exhaustive]
pub struct CallStack {
    /// Twenty frames at most.
    pub frames: Vec<StackFrame>,
    /// How many more there were after the first ten.
    pub omitted: u64,
}

#[doc(hidden)]
impl CallStack {
    /// The stack of frames that stand at these instructions of these functions, innermost first.
    pub fn new(verified: &VerifiedModule, frames: impl IntoIterator<Item = (u32, Pc)>) -> CallStack {
        let module = verified.module();
        let site = |number: u32| &module.sites[number as usize];
        let mut sites: Vec<_> = frames
            .into_iter()
            .map(|(function, pc)| site(verified.functions()[function as usize].site(pc)))
            .flat_map(|innermost| std::iter::successors(Some(innermost), |inlined| inlined.caller.map(site)))
            .filter(|site| !module.files[site.file as usize].built_in)
            .collect();
        let omitted = sites.len().saturating_sub(2 * FRAMES_AT_EACH_END);
        if omitted > 0 {
            sites.drain(FRAMES_AT_EACH_END..FRAMES_AT_EACH_END + omitted);
        }
        let frames = sites.into_iter().map(|site| StackFrame {
            procedure: site.procedure.map(|name| module.strings[name as usize].clone()),
            file: module.files[site.file as usize].name.clone(),
            line: site.line,
        });
        CallStack { frames: frames.collect(), omitted: omitted as u64 }
    }
}

/// One indented line for each frame, each after a line break.
impl fmt::Display for CallStack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, frame) in self.frames.iter().enumerate() {
            if index == FRAMES_AT_EACH_END && self.omitted > 0 {
                write!(f, "\n  … {} more calls", self.omitted)?;
            }
            write!(f, "\n  at {frame}")?;
        }
        Ok(())
    }
}

/// The end of a microtask that broke a rule. It is the same on every engine.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, thiserror::Error)]
#[error("{kind}{stack}")]
#[non_exhaustive]
pub struct Trap {
    /// What went wrong.
    pub kind: TrapKind,
    /// Where.
    pub stack: CallStack,
}

#[doc(hidden)]
impl Trap {
    /// A trap at the first of these instructions, inside the calls at the others.
    /// A `fail` in a built-in file is no assertion of the user's, but one of the compiler's checks of numbers.
    pub fn new(module: &VerifiedModule, kind: TrapKind, frames: impl IntoIterator<Item = (u32, Pc)>) -> Trap {
        let mut frames = frames.into_iter().peekable();
        let site = frames.peek().map(|&(function, pc)| module.functions()[function as usize].site(pc));
        let site = site.map(|site| module.module().sites[site as usize]);
        let is_built_in = site.is_some_and(|site| module.module().files[site.file as usize].built_in);
        let kind = match kind {
            TrapKind::AssertionFailed { message } if is_built_in => TrapKind::NumberCheck { message },
            TrapKind::IndexOutOfBounds { index, length } if let Some(axis) = site.and_then(|site| site.axis) => {
                TrapKind::AxisOutOfBounds { axis, index, length }
            }
            other => other,
        };
        Trap { kind, stack: CallStack::new(module, frames) }
    }
}

/// A module's text, which must not reach a terminal as control codes or at any length.
struct Printable<'a>(&'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 1000;
        for (index, character) in self.0.chars().enumerate() {
            match character {
                _ if index == LONGEST => return f.write_str("…"),
                _ if character.is_control() => write!(f, "{}", character.escape_debug())?,
                _ => write!(f, "{character}")?,
            }
        }
        Ok(())
    }
}
