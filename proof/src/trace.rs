//! What a microtask did, in the language's terms, so that the evaluator and two different modules can be compared.

use std::fmt;

/// An entry of the output. A value is its type's name and its bits.
#[derive(Clone, PartialEq, Eq)]
pub enum Item {
    Value { debug: bool, ty: &'static str, bits: u64 },
    Text { debug: bool, bytes: Vec<u8> },
    Open,
    Close,
    End,
}

impl fmt::Debug for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Item::Value { debug: true, .. } | Item::Text { debug: true, .. } = self {
            f.write_str("debug ")?;
        }
        match *self {
            Item::Value { ty: "float", bits, .. } => write!(f, "float {:?} ({bits:#x})", f32::from_bits(bits as u32)),
            Item::Value { ty: "double", bits, .. } => write!(f, "double {:?} ({bits:#x})", f64::from_bits(bits)),
            Item::Value { ty: "int", bits, .. } => write!(f, "int {}", bits as i32),
            Item::Value { ty, bits, .. } => write!(f, "{ty} {}", bits as i64),
            Item::Text { ref bytes, .. } => write!(f, "\"{:.200}\"", bytes.escape_ascii().to_string()),
            Item::Open => f.write_str("open"),
            Item::Close => f.write_str("close"),
            Item::End => f.write_str("end"),
        }
    }
}

/// A trap that does not depend on the limits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    DivisionByZero,
    OutOfBounds { index: i64, length: usize },
    OutsideAxis { axis: usize, index: i64, length: usize },
    NegativeLength(i64),
    Assertion(String),
    RandomBound(i64),
    NumberCheck(String),
}

/// An open call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub procedure: Option<String>,
    pub file: String,
    pub line: u32,
}

/// How a microtask ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// The stack is innermost first, with the middle of a long one left out.
    Trapped {
        cause: Cause,
        stack: Vec<Frame>,
        omitted: u64,
    },
    /// It met a limit. Those depend on the module, so only the output so far can be compared.
    Cut,
}

/// All that a microtask did.
#[derive(Clone, Debug)]
pub struct Trace {
    pub items: Vec<Item>,
    pub ending: Ending,
}

impl Trace {
    /// How this differs from what was expected, if it does.
    pub fn difference(&self, expected: &Trace) -> Option<String> {
        let difference = first_difference(&self.items, &expected.items);
        if expected.ending != Ending::Cut {
            let endings = || format!("it ends {:?} instead of {:?}", self.ending, expected.ending);
            let endings = (self.ending != expected.ending).then(endings);
            return [difference, endings].into_iter().flatten().reduce(|output, ending| output + "; " + &ending);
        }
        let cut_sooner = self.ending == Ending::Cut && expected.items.starts_with(&self.items);
        difference.filter(|_| !cut_sooner && !self.items.starts_with(&expected.items))
    }

    /// How two runs contradict each other, if either may have been cut.
    pub fn contradiction(&self, other: &Trace) -> Option<String> {
        if self.ending == Ending::Cut { other.difference(self) } else { self.difference(other) }
    }
}

/// Names the first place where two outputs differ.
pub fn first_difference(got: &[Item], expected: &[Item]) -> Option<String> {
    let at = got.iter().zip(expected).take_while(|(got, expected)| got == expected).count();
    let (got, expected) = (got.get(at), expected.get(at));
    (got != expected).then(|| format!("output {at} is {got:?} instead of {expected:?}"))
}
