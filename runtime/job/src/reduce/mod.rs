//! Reductions: the ways to fold rows into one, with a result that does not depend on how the rows were shared out.

mod cell;
mod compact;
mod fold;
mod reducer;
mod reduction;
mod regular;
mod sum;

pub(crate) use self::cell::Cell;
pub use self::fold::Fold;
pub use self::reducer::Reducer;
pub use self::reduction::Reduction;
pub(crate) use self::regular::Values;
