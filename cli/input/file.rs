//! Opens the files that inputs come from, and picks the reader for each.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use cmm_vm::Scalar;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::array::{Elements, MAX_ELEMENTS, ReadError};
use super::cells::Separator;
use super::json::Document;
use super::table;
use crate::failure::{Failure, Result, quoted};

/// How much of a file decides its kind and its separator.
const START_BYTES: usize = 256 << 10;

/// Files that are not read, by their first bytes.
const FOREIGN: [(&[u8], &str); 5] = [
    (b"\x93NUMPY", "this release does not read .npy files; save the array as CSV or JSON"),
    (b"\x89PNG", "this release does not read pictures; save the pixels as CSV or JSON"),
    (b"PK\x03\x04", "it is a workbook or a ZIP archive; save the table as CSV"),
    (b"\xD0\xCF\x11\xE0", "it is a workbook; save the table as CSV"),
    (b"\x1F\x8B", "it is compressed; unpack it first"),
];

/// Opens the files of one job.
#[derive(Default)]
pub struct Files {
    standard_input_taken: bool,
}

impl Files {
    /// Reads a file's bytes, as a `char[]` takes them.
    pub fn bytes(&mut self, path: &Path) -> Result<Elements, ReadError> {
        if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_ELEMENTS as u64) {
            return Err(ReadError::too_long());
        }
        let mut elements = Elements::new(Scalar::Char);
        let length = self.open(path)?.take(MAX_ELEMENTS as u64 + 1).read_to_end(&mut elements.bytes)?;
        if length > MAX_ELEMENTS { Err(ReadError::too_long()) } else { Ok(elements) }
    }

    /// Reads a table or a JSON list.
    pub fn numbers(&mut self, path: &Path, scalar: Scalar) -> Result<Elements, ReadError> {
        let (start, rest) = self.open_text(path)?;
        if let Some((_, advice)) = FOREIGN.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(ReadError::File((*advice).into()));
        }
        let whole = Cursor::new(&start).chain(rest);
        let mut elements = if is_json(&start) {
            Document::read(whole)?.list(scalar)?
        } else {
            table::read(whole, Separator::of_table(&start), scalar)?
        };
        elements.bytes.shrink_to_fit();
        Ok(elements)
    }

    /// Reads a JSON object.
    pub fn object(&mut self, path: &Path) -> Result<Document, ReadError> {
        let (start, rest) = self.open_text(path)?;
        if !start.trim_ascii_start().starts_with(b"{") {
            return Err(ReadError::File(r#"it is not a JSON object, such as {"n": 3, "xs": [1, 2]}"#.into()));
        }
        Document::read(Cursor::new(start).chain(rest))
    }

    /// The start of a text and the rest of it, as UTF-8 if it has a byte-order mark and else as they are.
    fn open_text(&mut self, path: &Path) -> Result<(Vec<u8>, impl BufRead + use<>), ReadError> {
        let mut text = DecodeReaderBytesBuilder::new().strip_bom(true).build(self.open(path)?);
        let mut start = Vec::new();
        text.by_ref().take(START_BYTES as u64).read_to_end(&mut start)?;
        // A terminal would wait for a second end of input.
        let more = if start.len() < START_BYTES { 0 } else { u64::MAX };
        Ok((start, BufReader::with_capacity(64 << 10, text.take(more))))
    }

    fn open(&mut self, path: &Path) -> Result<Box<dyn Read>, ReadError> {
        if path == "-" {
            if std::mem::replace(&mut self.standard_input_taken, true) {
                return Err(ReadError::File("it can feed only one input".into()));
            }
            return Ok(Box::new(io::stdin()));
        }
        File::open(path).map(|file| Box::new(file) as _).map_err(|error| {
            let name = path.to_string_lossy();
            match name.rsplit_once(':').filter(|(table, _)| Path::new(table).is_file() || *table == "-") {
                Some((_, column)) => ReadError::File(format!(
                    "this release cannot pick the column {} from a table; save it as a file of its own",
                    quoted(column)
                )),
                None => error.into(),
            }
        })
    }
}

/// A header such as `[mV]` or `[1/s]` also starts with a bracket, so the first item must be a value.
fn is_json(start: &[u8]) -> bool {
    let start = start.trim_ascii_start();
    let is_punctuation = |byte: &u8| b"[],".contains(byte) || byte.is_ascii_whitespace();
    let first = start.split(is_punctuation).find(|word| !word.is_empty()).map(String::from_utf8_lossy);
    let is_value =
        |word: &str| word.starts_with(['"', '{']) || word == "null" || super::notation::resembles_number(word);
    start.starts_with(b"{") || (start.starts_with(b"[") && first.is_none_or(|word| is_value(&word)))
}

/// Says what is wrong with the file at `path`.
pub fn failure(path: &Path, error: ReadError) -> Failure {
    let path = if path == "-" { Path::new("standard input") } else { path };
    match error {
        ReadError::Io(error) => Failure::reading(path, &error),
        ReadError::File(cause) => Failure::refused(format_args!("cannot read {}: {cause}", path.display())),
        ReadError::Line { line, cause } => Failure::refused(format_args!("{}:{line}: {cause}", path.display())),
    }
}
