//! Reductions: the ways to fold rows or named outputs into one result, which does not depend on how they were shared out.

mod cell;
mod compact;
mod finished;
mod fold;
mod histogram;
mod moments;
mod named_fold;
mod number;
mod plan;
mod quantile;
mod reducer;
mod reduction;
mod regular;
mod row_fold;
mod statistics;
mod sum;
mod tally;
#[cfg(test)]
mod tests;

pub(crate) use self::cell::Cell;
pub(crate) use self::finished::Finished;
pub use self::fold::Fold;
pub use self::histogram::Bins;
pub(crate) use self::named_fold::END_OF_COMBINATION;
pub use self::plan::{ResultInfo, Role};
pub use self::quantile::Probability;
pub(crate) use self::quantile::Windows;
pub use self::reducer::Reducer;
pub use self::reduction::Reduction;
pub(crate) use self::regular::Values;
pub use self::statistics::Statistics;
