//! Shrinks a failing program by editing its text. Edits that break the program are simply rejected by the front end.

use std::ops::Range;

use crate::Case;

/// Proposes ever smaller cases, and is told which of them still fail.
#[derive(Clone)]
pub struct Shrinker {
    best: Case,
    edits: Vec<Edit>,
    /// The edit that is being tried.
    position: usize,
    shrank_in_this_pass: bool,
}

/// A stretch of the text, and something shorter to put there.
type Edit = (Range<usize>, String);

impl Shrinker {
    /// Starts from a case that fails.
    pub fn new(case: Case) -> Shrinker {
        Shrinker { edits: edits(&case.source), best: case, position: 0, shrank_in_this_pass: false }
    }

    /// The smallest case known to fail.
    pub fn best(&self) -> &Case {
        &self.best
    }

    /// The case to try next, until no edit helps any more.
    pub fn candidate(&self) -> Option<Case> {
        let (range, replacement) = self.edits.get(self.position)?;
        let mut case = self.best.clone();
        case.source.replace_range(range.clone(), replacement);
        Some(case)
    }

    /// Says whether the candidate fails.
    pub fn judge(&mut self, fails: bool) {
        match self.candidate().filter(|_| fails) {
            Some(case) => {
                *self = Shrinker { position: self.position, shrank_in_this_pass: true, ..Shrinker::new(case) }
            }
            None => self.position += 1,
        }
        if self.position >= self.edits.len() && std::mem::take(&mut self.shrank_in_this_pass) {
            self.position = 0;
        }
    }
}

/// The coarse edits first, and within each kind from the end, so that uses go before their declarations.
fn edits(text: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    let groups = groups(text);
    let mut line_end = text.len();
    for line in text.split_inclusive('\n').rev() {
        let start = line_end - line.len();
        if line.ends_with("{\n") {
            // An `else` continues the statement.
            let mut bodies = Vec::new();
            let mut end = line_end;
            while let Some(body) = groups.iter().find(|group| group.start + 2 == end && text[..end].ends_with("{\n")) {
                bodies.push(&text[body.start + 2..text[..body.end].rfind('\n').map_or(0, |at| at + 1)]);
                end = text[body.end..].find('\n').map_or(text.len(), |at| body.end + at + 1);
            }
            edits.extend([""].into_iter().chain(bodies).map(|body| (start..end, body.to_owned())));
        } else {
            edits.push((start..line_end, String::new()));
        }
        line_end = start;
    }
    for group in groups.iter().rev().filter(|group| !text[(*group).clone()].contains('\n')) {
        let inside = group.start + 1..group.end - 1;
        if text.as_bytes()[group.start] == b'{' {
            let elements = split(text, inside.clone(), b',');
            let cuts = [elements.len() / 2, elements.len() - 1].map(|first| elements[first].start - 1..inside.end);
            edits.extend(cuts.into_iter().filter(|cut| cut.start > group.start).map(|cut| (cut, String::new())));
            edits.extend(elements.into_iter().map(|element| (element, "0".to_owned())));
        } else {
            let start = text[..group.start].trim_end_matches(|c: char| c.is_ascii_alphanumeric()).len();
            let operands = split(text, inside, b' ').into_iter().map(|operand| text[operand].trim_end_matches(','));
            let operands = operands.filter(|operand| operand.contains(|c: char| c.is_ascii_alphanumeric()));
            edits.extend(["0", "1", "true"].into_iter().chain(operands).map(|new| (start..group.end, new.to_owned())));
        }
    }
    edits.retain(|(range, replacement)| replacement.len() < range.len());
    edits
}

/// Every stretch from an opening bracket to its closing one, in the order of their ends.
fn groups(text: &str) -> Vec<Range<usize>> {
    let (mut open, mut groups) = (Vec::new(), Vec::new());
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'[' | b'{' => open.push(at),
            b')' | b']' | b'}' => groups.extend(open.pop().map(|start| start..at + 1)),
            _ => {}
        }
    }
    groups
}

/// The parts of a stretch between the separators that stand in no brackets.
fn split(text: &str, range: Range<usize>, separator: u8) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut depth) = (Vec::new(), range.start, 0);
    for at in range.clone() {
        match text.as_bytes()[at] {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth -= 1,
            byte if byte == separator && depth == 0 => parts.push(std::mem::replace(&mut start, at + 1)..at),
            _ => {}
        }
    }
    parts.push(start..range.end);
    parts
}
