//! Swarms, between network namespaces of the tests' own.

mod content;
mod finding;
mod hybrid;
mod library;
mod office;
mod strangers;
