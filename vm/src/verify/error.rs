//! Why a module is refused.

use crate::bytecode::DecodeError;

/// Why a module is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// The bytes are not a module.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// A table breaks a rule.
    #[error("the module is invalid: {0}")]
    Table(String),
    /// An instruction breaks a rule.
    #[error("the module is invalid: function {function}, instruction {position}: {cause}")]
    Code {
        /// The function's number.
        function: usize,
        /// The instruction's number.
        position: usize,
        /// The rule.
        cause: &'static str,
    },
}
