//! Opens the files that inputs come from, and picks the reader for each.

use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use clap_lex::OsStrExt;
use cmm_vm::Scalar;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::array::{Elements, LoadedArray, MAX_ELEMENTS, ReadError};
use super::json::Document;
use super::missing::Missing;
use super::separator::Separator;
use super::{column, npy, npz, picture, table};

/// How much of a file decides its kind and its separator.
const START_BYTES: usize = 256 << 10;

/// Splits `FILE` or `FILE:COLUMN`. Either may hold a colon, so the files that exist decide.
pub fn locate(source: &OsStr) -> (&Path, Option<&str>) {
    let whole = Path::new(source);
    let is_table = |path: &Path| path == "-" || path.metadata().is_ok_and(|metadata| !metadata.is_dir());
    let columns = std::iter::successors(source.split_once(":"), |(_, rest)| rest.split_once(":")).map(|(_, rest)| rest);
    let mut splits = columns.filter_map(|column| {
        let column = column.to_str()?;
        // A path that is not Unicode can be cut only at its first colon.
        let path = source.to_str().map(|text| OsStr::new(&text[..text.len() - column.len() - 1]));
        Some((Path::new(path.or(source.split(":").next())?), Some(column)))
    });
    splits.find(|(path, _)| !is_table(whole) && is_table(path)).unwrap_or((whole, None))
}

/// Opens the files of one job.
#[derive(Default)]
pub struct InputFiles {
    missing: Missing,
    standard_input_taken: bool,
}

impl InputFiles {
    /// With what a missing value means in all of them.
    pub fn new(missing: Missing) -> InputFiles {
        InputFiles { missing, standard_input_taken: false }
    }

    /// Reads a JSON list that was typed in place of a file.
    pub fn typed_list(&self, json: &[u8], scalar: Scalar) -> Result<LoadedArray, ReadError> {
        Document::read(json)?.with_missing(self.missing).list(scalar)
    }

    /// Reads a file's bytes, as a `char[]` takes them.
    pub fn bytes(&mut self, source: &OsStr) -> Result<Elements, FileError> {
        let (path, column) = locate(source);
        let read = match column {
            Some(_) => {
                Err(ReadError::file("a char[] takes a file's bytes, and a column goes into an array of numbers"))
            }
            None => self.read_bytes(path),
        };
        read.map_err(|error| FileError::new(path, error))
    }

    /// Reads a table or one of its columns, a JSON list, a NumPy array or a picture. `warn` is told of all that may
    /// not have been read as it was meant.
    pub fn numbers(
        &mut self,
        source: &OsStr,
        scalar: Scalar,
        mut warn: impl FnMut(String),
    ) -> Result<LoadedArray, FileError> {
        let (path, column) = locate(source);
        let mut loaded = self.read_numbers(path, column, scalar).map_err(|error| FileError::new(path, error))?;
        loaded.elements.bytes.shrink_to_fit();
        for (line, warning) in &loaded.warnings {
            warn(format!("{}:{line}: {warning}", shown(path).display()));
        }
        if loaded.elements.bytes.is_empty() {
            warn(format!("{} holds no numbers", shown(path).display()));
        }
        Ok(loaded)
    }

    fn read_bytes(&mut self, path: &Path) -> Result<Elements, ReadError> {
        if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_ELEMENTS as u64) {
            return Err(ReadError::too_long());
        }
        let mut elements = Elements::new(Scalar::Char);
        let length = self.open(path)?.take(MAX_ELEMENTS as u64 + 1).read_to_end(&mut elements.bytes)?;
        if length > MAX_ELEMENTS { Err(ReadError::too_long()) } else { Ok(elements) }
    }

    fn read_numbers(&mut self, path: &Path, column: Option<&str>, scalar: Scalar) -> Result<LoadedArray, ReadError> {
        let (start, rest) = self.open_text(path)?;
        if let Some(advice) = foreign(&start) {
            return Err(ReadError::file(advice));
        }
        let whole = Cursor::new(&start).chain(rest);
        let (is_npy, is_picture) = (start.starts_with(npy::MAGIC), picture::is_picture(&start));
        match column {
            name if npz::is_archive(&start) && path != "-" && path.is_file() => {
                npz::read(File::open(path)?, name, scalar)
            }
            name if npz::is_archive(&start) => npz::read_piped(whole, name, scalar),
            Some(_) if is_npy || is_picture || is_json(&start) => {
                Err(ReadError::file("only a table or an .npz file has named parts, and this is neither"))
            }
            Some(name) => column::read(whole, Separator::of_column(&start, name), name, scalar, self.missing),
            None if is_picture => picture::read(whole, scalar),
            None if is_npy => npy::read(&start, whole, None, scalar),
            None if is_json(&start) => Document::read(whole)?.with_missing(self.missing).list(scalar),
            None => table::read(whole, Separator::of_table(&start), scalar, self.missing),
        }
    }

    /// Reads a JSON object.
    pub fn object(&mut self, path: &Path) -> Result<Document, ReadError> {
        let (start, rest) = self.open_text(path)?;
        if !start.trim_ascii_start().starts_with(b"{") {
            return Err(ReadError::File(r#"it is not a JSON object, such as {"n": 3, "xs": [1, 2]}"#.into()));
        }
        Ok(Document::read(Cursor::new(start).chain(rest))?.with_missing(self.missing))
    }

    /// The start of a file and the rest of it: as UTF-8 if it has a byte-order mark, and else byte for byte.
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
                return Err(ReadError::file("it can feed only one input; save it as a file"));
            }
            return Ok(Box::new(io::stdin()));
        }
        Ok(Box::new(File::open(path)?))
    }
}

/// Tells a file that is not read by its first bytes, and says what to do with it.
fn foreign(start: &[u8]) -> Option<&'static str> {
    let has = |at: usize, magic: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(magic));
    // A table's title may spell any mark that is all letters, but a table holds no zero bytes.
    let spells = |at: usize, magic: &[u8]| has(at, magic) && start.contains(&0);
    let kinds = [
        (spells(0, b"GIF8"), "it is a GIF picture; save it as PNG"),
        (has(0, b"II*\0") || has(0, b"MM\0*"), "it is a TIFF picture; save it as PNG"),
        (has(0, b"RIFF") && spells(8, b"WEBP"), "it is a WebP picture; save it as PNG"),
        (has(0, b"BM") && has(15, b"\0\0\0"), "it is a BMP picture; save it as PNG"),
        (spells(4, b"ftyphei") || spells(4, b"ftypavif"), "it is a HEIC or AVIF picture; save it as PNG"),
        (has(0, b"\xD0\xCF\x11\xE0"), "it is a workbook; save the table as CSV"),
        (has(0, b"PAR1\x15"), "it is a Parquet file; save the table as CSV"),
        (has(0, b"\x89HDF"), "it is an HDF5 file; save the array as .npy"),
        (has(0, b"\x1F\x8B"), "it is compressed; unpack it first"),
    ];
    kinds.into_iter().find_map(|(is_kind, advice)| is_kind.then_some(advice))
}

/// A header such as `[mV]` or `[1/s]` also starts with a bracket, so the first item must be a value.
fn is_json(start: &[u8]) -> bool {
    let start = start.trim_ascii_start();
    let is_punctuation = |byte: &u8| b"[],".contains(byte) || byte.is_ascii_whitespace();
    let first = start.split(is_punctuation).find(|word| !word.is_empty()).map(String::from_utf8_lossy);
    let is_value = |word: &str| word.starts_with(['"', '{']) || word == "null" || super::notation::is_number(word);
    start.starts_with(b"{") || (start.starts_with(b"[") && first.is_none_or(|word| is_value(&word)))
}

/// What is wrong with a file, and where.
#[derive(Debug)]
pub struct FileError {
    path: PathBuf,
    cause: ReadError,
}

impl FileError {
    /// For a fault of the file at `path`, where `-` is standard input.
    pub fn new(path: &Path, cause: ReadError) -> FileError {
        FileError { path: shown(path).into(), cause }
    }

    /// Whether the file is sound, but does not fit this machine's memory.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(&self.cause, ReadError::Io(error) if error.kind() == io::ErrorKind::OutOfMemory)
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            ReadError::Line { line, cause } => write!(f, "{}:{line}: {cause}", self.path.display()),
            cause => write!(f, "cannot read {}: {cause}", self.path.display()),
        }
    }
}

fn shown(path: &Path) -> &Path {
    if path == "-" { Path::new("standard input") } else { path }
}
