//! Reads arrays of numbers from files. A file's first bytes decide its format, never its name.

mod array;
mod cells;
mod column;
mod date;
mod file;
mod grid;
mod jpeg;
mod json;
mod missing;
mod notation;
mod npy;
mod npz;
mod picture;
mod picture_limits;
mod png;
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
pub use self::missing::Missing;
pub use self::picture::scale_to_255;
pub use self::request::Request;
