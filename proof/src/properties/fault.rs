//! A property that does not hold.

use std::fmt;

use bincode::{Decode, Encode};

/// Only a generated program can break this property, by an assertion that it makes.
pub(crate) const CONSTANTS: &str = "a constant has the value of its expression";

/// Only a generated program is sure to have this property: another may declare `log10` or `logII` itself.
pub(crate) const SPELLING: &str = "another spelling changes nothing";

/// A broken property.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Fault {
    /// What should hold.
    pub property: String,
    /// What happened instead.
    pub detail: String,
}

impl Fault {
    pub(crate) fn new(property: &str, detail: impl ToString) -> Fault {
        Fault { property: property.to_owned(), detail: detail.to_string() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it does not hold that {}:\n{}", self.property, self.detail)
    }
}

pub(super) fn require(
    property: &str,
    circumstances: impl fmt::Display,
    difference: Option<String>,
) -> Result<(), Fault> {
    difference.map_or(Ok(()), |difference| Err(Fault::new(property, format!("{circumstances}: {difference}"))))
}
