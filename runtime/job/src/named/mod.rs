//! Reads a job's output by name: the pairs of a program with named outputs, or the columns of any other.

mod arrays;
mod collector;
mod entries;

pub use self::arrays::NamedArray;
pub use self::collector::{Collected, NamedCollector, NamedResults};
pub use self::entries::{Entry, entries};
