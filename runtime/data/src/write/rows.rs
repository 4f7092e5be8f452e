//! Lays values out in rows, as text, CSV, TSV or JSON.

use std::fmt::Debug;
use std::io::{self, Write};

use cmm_job::{Item, Output};
use cmm_vm::Value;

use super::shape::OutputLayout;

/// Formatted text waits in memory up to this size, and never past the end of a call.
pub const BUFFER: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFormat {
    Text,
    Csv,
    Tsv,
    Json,
}

/// Formats values into [`Rows::bytes`], which the caller drains.
pub struct Rows {
    pub bytes: Vec<u8>,
    syntax: RowFormat,
    shape: OutputLayout,
    /// In JSON, what stands before each value of an object.
    keys: Vec<Vec<u8>>,
    column: usize,
    started: bool,
}

impl Rows {
    pub fn new(syntax: RowFormat, shape: OutputLayout) -> Rows {
        let key = |name: &String| {
            let mut key = Vec::new();
            json_string(&mut key, name.as_bytes());
            key.extend(b": ");
            key
        };
        let keys = shape.names.iter().flatten().filter(|_| syntax == RowFormat::Json).map(key).collect();
        Rows { bytes: Vec::new(), syntax, shape, keys, column: 0, started: false }
    }

    /// Debug items are left out.
    #[inline]
    pub fn item(&mut self, item: Item<'_>) {
        if let Item::Value(_) | Item::Wide(_) | Item::Text(_) = item {
            let syntax = self.syntax;
            self.cell(|bytes| write_cell(bytes, syntax, item));
        }
    }

    pub fn write(&mut self, output: Output<'_>, out: &mut dyn Write) -> io::Result<()> {
        for item in output.items() {
            self.item(item);
            self.drain_if_full(out)?;
        }
        self.drain(out)
    }

    #[inline]
    pub fn drain_if_full(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.bytes.len() >= BUFFER { self.drain(out) } else { Ok(()) }
    }

    pub fn drain(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let written = out.write_all(&self.bytes).and_then(|()| out.flush());
        self.bytes.clear();
        written
    }

    /// Closes the last row, however short, and the whole.
    pub fn end(&mut self) {
        if self.column > 0 {
            self.end_row();
        }
        match (self.syntax, self.started) {
            (RowFormat::Json, true) => self.bytes.extend(b"\n]\n"),
            (RowFormat::Json, false) => self.bytes.extend(b"[]\n"),
            (_, true) => {}
            (_, false) => self.header(),
        }
    }

    #[inline]
    fn cell(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.syntax == RowFormat::Json {
            self.start_json_cell();
        } else if self.column > 0 {
            self.bytes.push(self.separator());
        } else if !self.started {
            self.header();
        }
        self.started = true;
        write(&mut self.bytes);
        self.column += 1;
        if self.column == self.shape.width.unwrap_or(1) {
            self.end_row();
        }
    }

    fn start_json_cell(&mut self) {
        if self.column > 0 {
            self.bytes.extend(b", ");
        } else {
            self.bytes.extend(if self.started { b",\n" } else { b"[\n" });
            self.bytes.extend(self.json_brackets().map(|[open, _]| open));
        }
        if let Some(key) = self.keys.get(self.column) {
            self.bytes.extend_from_slice(key);
        }
    }

    #[inline]
    fn end_row(&mut self) {
        self.column = 0;
        match self.syntax {
            RowFormat::Json => self.bytes.extend(self.json_brackets().map(|[_, close]| close)),
            _ => self.bytes.push(b'\n'),
        }
    }

    fn json_brackets(&self) -> Option<[u8; 2]> {
        self.shape.width.map(|_| if self.keys.is_empty() { *b"[]" } else { *b"{}" })
    }

    fn separator(&self) -> u8 {
        match self.syntax {
            RowFormat::Csv => b',',
            RowFormat::Tsv => b'\t',
            _ => b' ',
        }
    }

    #[cold]
    fn header(&mut self) {
        let separator = self.separator();
        let names = self.shape.names.as_deref().unwrap_or_default();
        for (index, name) in names.iter().enumerate() {
            write_text(&mut self.bytes, self.syntax, name.as_bytes());
            self.bytes.push(if index + 1 == names.len() { b'\n' } else { separator });
        }
    }
}

#[inline]
pub fn write_cell(bytes: &mut Vec<u8>, syntax: RowFormat, item: Item<'_>) {
    match item {
        Item::Value(Value::Bool(value)) => bytes.extend_from_slice(if value { b"true" } else { b"false" }),
        Item::Value(Value::Char(byte)) => write_text(bytes, syntax, &[byte]),
        Item::Value(Value::Int(value)) => write_integer(bytes, value),
        Item::Value(Value::Long(value)) => write_integer(bytes, value),
        Item::Value(Value::Float(value)) => write_floating(bytes, syntax, value, value.is_finite()),
        Item::Value(Value::Double(value)) => write_floating(bytes, syntax, value, value.is_finite()),
        Item::Wide(sum) => write_integer(bytes, sum),
        Item::Text(text) => write_text(bytes, syntax, text),
        _ => {}
    }
}

#[inline]
fn write_integer(bytes: &mut Vec<u8>, value: impl itoa::Integer) {
    bytes.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// JSON has no number for NaN or an infinity, so there they are strings.
fn write_floating(bytes: &mut Vec<u8>, syntax: RowFormat, value: impl Debug, is_finite: bool) {
    let as_string = !is_finite && syntax == RowFormat::Json;
    let written = if as_string { write!(bytes, "\"{value:?}\"") } else { write!(bytes, "{value:?}") };
    written.expect("writing to a Vec does not fail");
}

fn write_text(bytes: &mut Vec<u8>, syntax: RowFormat, text: &[u8]) {
    match syntax {
        RowFormat::Text => bytes.extend_from_slice(text),
        RowFormat::Csv | RowFormat::Tsv => csv_field(bytes, text),
        RowFormat::Json => json_string(bytes, text),
    }
}

/// JSON has no form for a byte that is not UTF-8. A lone surrogate keeps it, as in Python's file names.
pub fn json_string(bytes: &mut Vec<u8>, text: &[u8]) {
    bytes.push(b'"');
    for chunk in text.utf8_chunks() {
        let quoted = serde_json::to_vec(chunk.valid()).expect("every text has a JSON form");
        bytes.extend_from_slice(&quoted[1..quoted.len() - 1]);
        for byte in chunk.invalid() {
            write!(bytes, "\\udc{byte:02x}").expect("writing to a Vec does not fail");
        }
    }
    bytes.push(b'"');
}

/// A spreadsheet runs a cell that starts like a formula, in quotes or not, unless an apostrophe leads it. Quotes keep
/// any region's separator inside the cell, and tell the readers that heed them that `007` is a text.
fn csv_field(bytes: &mut Vec<u8>, text: &[u8]) {
    let visible = text.trim_ascii();
    let is_formula =
        matches!(visible.first(), Some(b'=' | b'+' | b'-' | b'@')) || matches!(text.first(), Some(b'\t' | b'\r'));
    let needs_quotes =
        visible.len() < text.len() || passes_for_value(visible) || text.iter().any(|byte| b",;\"\t\r\n".contains(byte));
    bytes.extend(needs_quotes.then_some(b'"'));
    bytes.extend(is_formula.then_some(b'\''));
    for piece in text.split_inclusive(|byte| *byte == b'"') {
        bytes.extend_from_slice(piece);
        bytes.extend(piece.ends_with(b"\"").then_some(b'"'));
    }
    bytes.extend(needs_quotes.then_some(b'"'));
}

/// Whether a reader may take a bare text for a number, a date, a truth value, an error or a missing value. The formats
/// of all regions cannot be listed, so any text with a digit counts, except a name such as `x1`.
fn passes_for_value(text: &[u8]) -> bool {
    const WORDS: [&str; 9] = ["true", "false", "nan", "inf", "infinity", "na", "n/a", "null", "none"];
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let is_among = |text: &[u8], words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    let is_name = || {
        text.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
            && !text.get(..3).is_some_and(|start| is_among(start, &MONTHS))
    };
    text.first().is_none_or(|byte| byte.is_ascii_digit() || b".#".contains(byte))
        || is_among(text, &WORDS)
        || (text.iter().any(u8::is_ascii_digit) && !is_name())
}

#[cfg(test)]
mod tests {
    use cmm_job::Columns;

    use super::*;

    fn written(syntax: RowFormat, shape: OutputLayout, fill: impl FnOnce(&mut Rows)) -> String {
        let mut rows = Rows::new(syntax, shape);
        fill(&mut rows);
        rows.end();
        String::from_utf8(rows.bytes).unwrap()
    }

    fn named() -> OutputLayout {
        (&Columns::Named(vec!["a".into(), "b\"".into()])).into()
    }

    fn three_values(rows: &mut Rows) {
        [Value::Int(-1), Value::Float(f32::NAN), Value::Bool(true)]
            .into_iter()
            .for_each(|value| rows.item(Item::Value(value)));
    }

    #[test]
    fn a_short_last_row_is_closed_in_every_syntax() {
        assert_eq!(written(RowFormat::Text, named(), three_values), "a b\"\n-1 NaN\ntrue\n");
        assert_eq!(written(RowFormat::Csv, named(), three_values), "a,\"b\"\"\"\n-1,NaN\ntrue\n");
        assert_eq!(
            written(RowFormat::Json, named(), three_values),
            "[\n{\"a\": -1, \"b\\\"\": \"NaN\"},\n{\"a\": true}\n]\n"
        );
        assert_eq!(
            written(RowFormat::Json, (&Columns::Count(2)).into(), three_values),
            "[\n[-1, \"NaN\"],\n[true]\n]\n"
        );
        assert_eq!(written(RowFormat::Json, OutputLayout::default(), three_values), "[\n-1,\n\"NaN\",\ntrue\n]\n");
    }

    #[test]
    fn no_values_leave_the_header_or_an_empty_list() {
        assert_eq!(written(RowFormat::Text, named(), |_| {}), "a b\"\n");
        assert_eq!(written(RowFormat::Json, named(), |_| {}), "[]\n");
    }

    #[test]
    fn a_text_stays_text_in_a_spreadsheet() {
        for (text, field) in [
            ("plain", "plain"),
            ("=A", "'=A"),
            ("x1", "x1"),
            (" @SUM(A1)", "\"' @SUM(A1)\""),
            ("-2", "\"'-2\""),
            ("a;=1", "\"a;=1\""),
            ("007", "\"007\""),
            ("", "\"\""),
            ("two\nlines", "\"two\nlines\""),
        ] {
            assert_eq!(
                written(RowFormat::Csv, OutputLayout::default(), |rows| rows.item(Item::Text(text.as_bytes()))),
                format!("{field}\n")
            );
        }
    }

    #[test]
    fn a_text_that_passes_for_a_value_is_quoted() {
        for text in ["TRUE", "NaN", "Jan 5", "SEPT2", "(5)", "$5", "€5", "1/2", "#N/A"] {
            let field = written(RowFormat::Csv, OutputLayout::default(), |rows| rows.item(Item::Text(text.as_bytes())));
            assert_eq!(field, format!("\"{text}\"\n"));
        }
    }

    #[test]
    fn json_keeps_any_bytes() {
        let json =
            written(RowFormat::Json, OutputLayout::default(), |rows| rows.item(Item::Text(b"\xFF\0\"\xC3\xA9\xC3")));
        assert_eq!(json, "[\n\"\\udcff\\u0000\\\"é\\udcc3\"\n]\n");
    }
}
