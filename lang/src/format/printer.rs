//! Lays out text with groups and possible breaks in lines of bounded width, in linear time.

use unicode_width::UnicodeWidthStr;

use crate::limits::MAX_SOURCE_BYTES;

const WIDTH: usize = 100;
const INDENT: usize = 4;

/// The most spaces that align a trailing comment with its neighbours.
const MAX_PADDING: usize = 32;

#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    Text(&'a str),
    /// A comment, and the column in which it started.
    Comment(&'a str, u32),
    /// A comment at the end of a line. It takes no room, so it never makes the code before it break.
    Trailing(&'a str, u32),
    Space,
    /// A space, or a new line if its group breaks here.
    Break,
    /// Nothing, or a new line if its group breaks here.
    TightBreak,
    /// A new line, which breaks every group around it. Of several in a row, the first sets the indentation.
    Line {
        after_blank: bool,
        is_continued: bool,
    },
    Open(Group),
    Close,
    Indent,
    Dedent,
}

/// What a group does if it does not fit on the line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Group {
    /// It takes all of its breaks.
    Stacked,
    /// It takes each break after which the next part would not fit.
    Filled,
    /// It moves to the next line as a whole, if it fits there.
    Hanging,
}

/// The text, unless it grows past the limit for a source.
pub(super) fn print(items: &[Item]) -> Option<String> {
    let mut page = Page::default();
    let mut indent = 0;
    // For each open group, how it breaks, if it does.
    let mut groups = Vec::new();
    for (&item, needed) in items.iter().zip(measure(items)) {
        let fits = page.column().saturating_add(needed) <= WIDTH;
        match item {
            Item::Text(text) => page.write(text),
            Item::Comment(text, column) => page.comment(text, column as usize),
            Item::Trailing(text, column) => page.trailing(text, column as usize),
            Item::Space => page.wants_space = true,
            Item::Break | Item::TightBreak => match groups.last() {
                Some(Some(Group::Stacked)) => page.new_line(indent, false),
                Some(Some(Group::Filled)) if !fits => page.new_line(indent, false),
                _ => page.wants_space |= matches!(item, Item::Break),
            },
            Item::Line { after_blank, is_continued } => {
                page.new_line(indent + INDENT * usize::from(is_continued), after_blank);
            }
            Item::Open(_) if fits || groups.last() == Some(&None) => groups.push(None),
            Item::Open(Group::Hanging) if needed.saturating_add(indent + INDENT) <= WIDTH => {
                page.new_line(indent + INDENT, false);
                groups.push(None);
            }
            Item::Open(group) => groups.push(Some(group)),
            Item::Close => drop(groups.pop()),
            Item::Indent => indent += INDENT,
            Item::Dedent => indent -= INDENT,
        }
        if page.text.len() > MAX_SOURCE_BYTES {
            return None;
        }
    }
    Some(page.finish())
}

/// The room that each group needs, and each break for the part up to its group's next break. Both include what follows
/// them up to the first place where a line can end.
fn measure(items: &[Item]) -> Vec<usize> {
    /// A place, counted from the end.
    #[derive(Clone, Copy, Default)]
    struct Mark {
        lines: usize,
        /// The width from the end to the first possible break at or after the place.
        next_break: usize,
    }
    let mut needed = vec![0; items.len()];
    let (mut here, mut width) = (Mark::default(), 0);
    // For each group, its end, and the end of the part that is being measured.
    let mut ends: Vec<(Mark, Mark)> = Vec::new();
    for (at, item) in items.iter().enumerate().rev() {
        match item {
            Item::Comment(text, _) if text.contains('\n') => here.lines += 1,
            Item::Text(text) | Item::Comment(text, _) => width += text.width(),
            Item::Space | Item::Break => width += 1,
            Item::Line { .. } => here.lines += 1,
            _ => {}
        }
        let room = |end: Mark| if here.lines > end.lines { usize::MAX } else { width - end.next_break };
        match item {
            Item::Close => ends.push((here, here)),
            Item::Open(_) => needed[at] = ends.pop().map_or(0, |(end, _)| room(end)),
            Item::Break | Item::TightBreak | Item::Line { .. } => {
                if let Some((_, part_end)) = ends.last_mut() {
                    needed[at] = room(*part_end);
                    *part_end = Mark { next_break: width, ..here };
                }
            }
            _ => {}
        }
        if matches!(item, Item::Break | Item::TightBreak | Item::Line { .. } | Item::Open(Group::Hanging)) {
            here.next_break = width;
        }
    }
    needed
}

/// The column in which a text ends. A tab goes on to the next level of indentation.
pub(super) fn end_column(text: &str) -> usize {
    let mut parts = text.rsplit(['\n', '\r']).next().unwrap_or_default().split('\t').map(str::width);
    let first = parts.next().unwrap_or_default();
    parts.fold(first, |column, width| (column + 1).next_multiple_of(INDENT) + width)
}

/// The width of a line's indentation, and the rest.
fn split_indentation(line: &str) -> (usize, &str) {
    let rest = line.trim_start_matches([' ', '\t']);
    (end_column(&line[..line.len() - rest.len()]), rest)
}

/// The text so far. Spaces and line breaks wait for what follows them, so no line ends in a space.
#[derive(Default)]
struct Page {
    text: String,
    line: usize,
    line_indent: usize,
    line_width: usize,
    wants_space: bool,
    /// The indentation of the line that is to start, and whether a blank one comes before it.
    wants_line: Option<(usize, bool)>,
    trailing: Vec<TrailingComment>,
}

struct TrailingComment {
    offset: usize,
    line: usize,
    indent: usize,
    column: usize,
    width: usize,
}

impl Page {
    fn column(&self) -> usize {
        self.wants_line.map_or(self.line_width + usize::from(self.wants_space), |(indent, _)| indent)
    }

    fn new_line(&mut self, indent: usize, after_blank: bool) {
        self.wants_line.get_or_insert((indent, false)).1 |= after_blank;
    }

    fn write(&mut self, text: &str) {
        let (wants_line, wants_space) = (self.wants_line.take(), std::mem::take(&mut self.wants_space));
        match wants_line {
            _ if self.text.is_empty() => {}
            Some((indent, after_blank)) => {
                if after_blank {
                    self.start_line(0);
                }
                self.start_line(indent);
                self.line_indent = indent;
            }
            None if wants_space => self.append(" "),
            None => {}
        }
        self.append(text);
    }

    fn append(&mut self, text: &str) {
        self.text.push_str(text);
        self.line_width += text.width();
    }

    fn start_line(&mut self, indent: usize) {
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.line += 1;
        self.line_width = indent;
    }

    /// The later lines of a comment move as far as its first, or as the margin lets them. A column of stars is lined up.
    fn comment(&mut self, text: &str, old_column: usize) {
        let mut lines = text.lines().map(str::trim_end);
        let first = lines.next().unwrap_or_default();
        self.write(first);
        let lines = lines.map(split_indentation);
        let Some(least) = lines.clone().filter(|(_, rest)| !rest.is_empty()).map(|(indent, _)| indent).min() else {
            return;
        };
        // Aligning an earlier comment of this line would move the first line alone.
        self.trailing.pop_if(|earlier| earlier.line == self.line);
        let new_column = end_column(&self.text[..self.text.len() - first.len()]);
        let margin = (least + new_column).saturating_sub(old_column);
        let is_starred = lines.clone().all(|(_, rest)| rest.starts_with('*'));
        for (indent, rest) in lines {
            self.start_line(match rest {
                "" => 0,
                _ if is_starred => self.line_indent + 1,
                _ => margin + (indent - least),
            });
            self.append(rest);
            if self.text.len() > MAX_SOURCE_BYTES {
                return;
            }
        }
    }

    fn trailing(&mut self, text: &str, old_column: usize) {
        if !text.contains('\n') && self.trailing.last().is_none_or(|last| last.line != self.line) {
            let (offset, line, indent, column) = (self.text.len(), self.line, self.line_indent, self.line_width);
            self.trailing.push(TrailingComment { offset, line, indent, column, width: text.width() });
        }
        self.wants_space = true;
        self.comment(text, old_column);
    }

    /// Aligns the trailing comments of neighbouring lines.
    fn finish(self) -> String {
        let mut aligned = String::with_capacity(self.text.len() + 1);
        let (mut rest, mut copied) = (self.trailing.as_slice(), 0);
        while !rest.is_empty() {
            let (count, column) = aligned_run(rest);
            for comment in &rest[..count] {
                aligned.push_str(&self.text[copied..comment.offset]);
                aligned.extend(std::iter::repeat_n(' ', column - comment.column));
                copied = comment.offset;
            }
            rest = &rest[count..];
        }
        aligned.push_str(&self.text[copied..]);
        aligned.extend((!self.text.is_empty()).then_some('\n'));
        aligned
    }
}

/// How many of the first comments share a column, and which.
fn aligned_run(comments: &[TrailingComment]) -> (usize, usize) {
    let first = &comments[0];
    let (mut least, mut most, mut widest) = (first.column, first.column, first.width);
    for (count, next) in comments.iter().enumerate().skip(1) {
        let column = most.max(next.column);
        (least, widest) = (least.min(next.column), widest.max(next.width));
        let is_neighbour = next.line == first.line + count && next.indent == first.indent;
        if !is_neighbour || column - least > MAX_PADDING || column + 1 + widest > WIDTH {
            return (count, most);
        }
        most = column;
    }
    (comments.len(), most)
}
