//! The readers of users' files: tables, their columns, JSON, `.npy`, `.npz` and pictures.

#![no_main]

use std::path::Path;

use cmm_data::read::{FileError, InputFiles, LoadedArray, Missing, scale_to_255};
use cmm_vm::Scalar;
use cmm_vm::bytecode::InputType;

/// What a file is read as: an array of which type, and which column of it. Without a type it is an object of inputs.
const READINGS: [(Option<Scalar>, &str); 10] = [
    (Some(Scalar::Double), ""),
    (Some(Scalar::Float), ""),
    (Some(Scalar::Int), ""),
    (Some(Scalar::Long), ""),
    (Some(Scalar::Bool), ""),
    (Some(Scalar::Char), ""),
    (Some(Scalar::Double), ":x"),
    (Some(Scalar::Int), ":x"),
    (Some(Scalar::Double), ":2"),
    (None, ""),
];

fn assert_printable(message: &str) {
    assert!(!message.contains(['\x1B', '\0']), "a file's control codes reach the terminal: {message:?}");
}

fn read_array(path: &Path, scalar: Scalar, column: &str, missing: Missing) -> Result<Vec<u8>, FileError> {
    let source = format!("{}{column}", path.display());
    let mut loaded = InputFiles::new(missing).numbers(source.as_ref(), scalar, |warning| assert_printable(&warning))?;
    if let Some(size) = loaded.picture {
        _ = scale_to_255(&mut loaded.elements, size);
    }
    Ok(checked(loaded))
}

/// The values, which must be as many as any shape that they fit has room for.
fn checked(LoadedArray { elements, shape, .. }: LoadedArray) -> Vec<u8> {
    for rank in 2..=4 {
        match shape.axes(rank) {
            Ok(axes) => {
                assert_eq!(axes.into_iter().fold(elements.scalar.size(), usize::saturating_mul), elements.bytes.len())
            }
            Err(cause) => assert_printable(&cause),
        }
    }
    elements.bytes
}

/// Reads each member in every type that takes it.
fn read_object(path: &Path, missing: Missing) -> Result<Vec<u8>, FileError> {
    let in_file = |error| FileError::new(path, error);
    let (document, mut bytes) = (InputFiles::new(missing).object(path).map_err(in_file)?, Vec::new());
    for (_, json) in document.members().map_err(in_file)? {
        for scalar in READINGS[..6].iter().filter_map(|(scalar, _)| *scalar) {
            for ty in [InputType::Scalar(scalar), InputType::Array(scalar)] {
                match document.input(json, ty) {
                    Ok(loaded) => bytes.extend(checked(loaded)),
                    Err(error) => assert_printable(&error.to_string()),
                }
            }
        }
    }
    Ok(bytes)
}

/// The values in the file, if it is accepted.
fn read(contents: &[u8], (scalar, column): (Option<Scalar>, &str), missing: Missing) -> Option<Vec<u8>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    // Opening it again would truncate it, and ext4 then waits for the disk when it is closed.
    std::io::Write::write_all(&mut file.as_file(), contents).unwrap();
    let read = match scalar {
        Some(scalar) => read_array(file.path(), scalar, column, missing),
        None => read_object(file.path(), missing),
    };
    read.inspect_err(|error| assert_printable(&error.to_string())).ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The last byte chooses, so that a file of the corpus starts as it would on disk.
    let Some((&choice, contents)) = bytes.split_last() else { return };
    let reading = READINGS[usize::from(choice) % READINGS.len()];
    let missing = if choice < 128 { Missing::Error } else { Missing::Nan };
    let values = read(contents, reading, missing);
    let is_plain = |text: &&str| text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t'));
    if let Some(text) = std::str::from_utf8(contents).ok().filter(is_plain).filter(|_| values.is_some()) {
        let from_windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
        assert_eq!(
            read(from_windows.as_bytes(), reading, missing),
            values,
            "a byte-order mark and CRLF change the values"
        );
    }
});
