//! A file's text, and the conversion between its byte offsets and the protocol's positions, which count UTF-16 units.

use std::ops::Range;
use std::sync::Arc;

use ropey::Rope;
use tower_lsp::lsp_types::{self as lsp, Position, TextDocumentContentChangeEvent, TextEdit};

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Text {
    pub content: Arc<str>,
    line_starts: Vec<usize>,
    /// The end of each character beyond ASCII, in bytes and in units from the start of the text.
    wide_ends: Vec<(usize, usize)>,
}

impl Text {
    pub fn new(content: impl Into<Arc<str>>) -> Self {
        let content: Arc<str> = content.into();
        let bytes = content.as_bytes();
        let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
        let line_starts: Vec<_> = std::iter::once(0).chain(ends.map(|at| at + 1)).collect();
        let (mut wide_ends, mut surplus) = (Vec::new(), 0);
        if !content.is_ascii() {
            for (at, character) in content.char_indices().filter(|(_, character)| !character.is_ascii()) {
                surplus += character.len_utf8() - character.len_utf16();
                let end = at + character.len_utf8();
                wide_ends.push((end, end - surplus));
            }
        }
        Self { content, line_starts, wide_ends }
    }

    /// The text after some changes, each of which counts in what the one before has left. A rope takes each without
    /// copying the text.
    pub fn changed(&self, changes: &[TextDocumentContentChangeEvent]) -> Self {
        let mut rope = Rope::from_str(&self.content);
        for change in changes {
            let (start, end) = change.range.map_or((0, rope.len_chars()), |range| {
                (characters_before(&rope, range.start), characters_before(&rope, range.end))
            });
            rope.remove(start.min(end)..start.max(end));
            rope.insert(start.min(end), &change.text);
        }
        Self::new(String::from(rope))
    }

    /// The line ending that new lines get.
    pub fn line_ending(&self) -> &'static str {
        if self.line_starts.get(1).is_some_and(|&second| self.content[..second].ends_with("\r\n")) {
            "\r\n"
        } else {
            "\n"
        }
    }

    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    /// The bytes of a line, without its ending.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        let start = self.line_starts.get(line).copied().unwrap_or(self.content.len());
        let end = self.line_starts.get(line + 1).copied().unwrap_or(self.content.len());
        start..start + self.content[start..end].trim_end_matches(['\r', '\n']).len()
    }

    fn units(&self, offset: usize) -> usize {
        let passed = &self.wide_ends[..self.wide_ends.partition_point(|&(end, _)| end <= offset)];
        passed.last().map_or(offset, |&(bytes, units)| offset - bytes + units)
    }

    /// A position past the end of its line or of the text means that end, and one inside a character its start.
    pub fn offset(&self, position: Position) -> usize {
        let line = self.line_range(position.line as usize);
        let wanted = self.units(line.start) + position.character as usize;
        let passed = &self.wide_ends[..self.wide_ends.partition_point(|&(_, end)| end <= wanted)];
        let offset = passed.last().map_or(wanted, |&(bytes, units)| wanted - units + bytes);
        self.content.floor_char_boundary(offset.min(line.end))
    }

    pub fn offsets(&self, range: lsp::Range) -> Range<usize> {
        let (start, end) = (self.offset(range.start), self.offset(range.end));
        start.min(end)..start.max(end)
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line(offset);
        Position::new(line as u32, (self.units(offset) - self.units(self.line_starts[line])) as u32)
    }

    pub fn range(&self, offsets: Range<usize>) -> lsp::Range {
        lsp::Range::new(self.position(offsets.start), self.position(offsets.end))
    }

    pub fn edit(&self, offsets: Range<usize>, text: impl Into<String>) -> TextEdit {
        TextEdit::new(self.range(offsets), text.into())
    }
}

/// Reads a position as [`Text::offset`] does.
fn characters_before(rope: &Rope, position: Position) -> usize {
    let Some(line) = rope.get_line(position.line as usize) else { return rope.len_chars() };
    let ending = line.chars_at(line.len_chars()).reversed().take_while(|last| matches!(last, '\r' | '\n')).count();
    let column = line.utf16_cu_to_char((position.character as usize).min(line.len_utf16_cu() - ending));
    rope.line_to_char(position.line as usize) + column
}
