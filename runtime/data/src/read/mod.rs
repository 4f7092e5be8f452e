//! Reads arrays of numbers from files. A file's first bytes decide its format, never its name.

mod array;
mod cells;
mod column;
mod file;
mod json;
mod notation;
mod npy;
mod picture;
mod request;
mod separator;
mod table;
#[cfg(test)]
mod tests;
mod totals;
mod values;

pub use self::array::{Elements, LoadedArray, PictureSize, ReadError};
pub use self::file::{FileError, InputFiles, locate};
pub use self::json::Document;
pub use self::picture::scale_to_255;
pub use self::request::Request;
