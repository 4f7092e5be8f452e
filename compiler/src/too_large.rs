//! Why a correct program is refused all the same.

use cmm_lang::Span;

/// The program would not fit a module: where that shows, and what to do about it.
pub(crate) struct TooLarge {
    pub(super) span: Span,
    pub(super) help: &'static str,
}
