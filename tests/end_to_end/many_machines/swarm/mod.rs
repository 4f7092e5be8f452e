//! Swarms, between network namespaces of the tests' own.

mod content;
mod finding;
mod hybrid;
mod office;
mod strangers;
