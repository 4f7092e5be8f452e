//! Results as a JSON object of nested lists.

use std::io::{self, Write};

use cmm_job::named::NamedArray;
use cmm_job::{Item, Items};

use crate::write::rows::{RowFormat, json_string, write_cell};

/// `line_break` comes before each name and at the end.
pub fn write_object(arrays: &[NamedArray], line_break: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut cell = Vec::new();
    for (number, array) in arrays.iter().enumerate() {
        cell.clear();
        json_string(&mut cell, array.name.as_bytes());
        write!(out, "{}{line_break}", if number == 0 { "{" } else { "," })?;
        out.write_all(&cell).and_then(|()| out.write_all(b": "))?;
        write_nested(&array.shape, &mut array.output().items(), &mut cell, out)?;
    }
    write!(out, "{}{line_break}}}{line_break}", if arrays.is_empty() { "{" } else { "" })
}

fn write_nested(shape: &[usize], items: &mut Items<'_>, cell: &mut Vec<u8>, out: &mut dyn Write) -> io::Result<()> {
    let Some((&length, inner)) = shape.split_first() else {
        cell.clear();
        match items.next() {
            Some(item @ (Item::Value(_) | Item::Wide(_) | Item::Text(_))) => write_cell(cell, RowFormat::Json, item),
            // A job that has trapped has no reduced value.
            _ => cell.extend(b"null"),
        }
        return out.write_all(cell);
    };
    out.write_all(b"[")?;
    for index in 0..length {
        out.write_all(if index > 0 { b", " } else { b"" })?;
        write_nested(inner, items, cell, out)?;
    }
    out.write_all(b"]")
}
