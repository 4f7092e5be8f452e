//! Turns diagnostics into text, showing a bounded and harmless part of each source line.

use std::ops::Range;

use codespan_reporting::diagnostic::{self as report, Label};
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::{self, termcolor::Buffer};

use crate::diagnostic::{Diagnostic, Severity};
use crate::limits::MAX_COLUMNS;
use crate::source::SourceFile;
use crate::span::Span;

/// Whether rendered messages carry terminal colour codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    /// Plain text.
    Never,
    /// ANSI codes.
    Always,
}

const ELLIPSIS: char = '…';

pub(crate) fn render(diagnostics: &[Diagnostic], files: &[SourceFile], colour: Colour) -> String {
    let mut buffer = match colour {
        Colour::Never => Buffer::no_color(),
        Colour::Always => Buffer::ansi(),
    };
    for diagnostic in diagnostics {
        let mut excerpts = Excerpts(vec![Excerpt::new(files, diagnostic.span)]);
        let mut labels = vec![Label::primary(0, excerpts.0[0].marked.clone()).with_message(tame(&diagnostic.label))];
        if let Some((span, label)) = diagnostic.related {
            excerpts.0.push(Excerpt::new(files, span));
            labels.push(Label::secondary(1, excerpts.0[1].marked.clone()).with_message(label));
        }
        let severity = match diagnostic.severity {
            Severity::Error => report::Severity::Error,
            Severity::Warning => report::Severity::Warning,
        };
        let report = report::Diagnostic::new(severity)
            .with_message(tame(&diagnostic.message))
            .with_labels(labels)
            .with_notes(diagnostic.help.iter().map(|help| format!("help: {}", tame(help))).collect());
        term::emit_to_write_style(&mut buffer, &term::Config::default(), &excerpts, &report)
            .expect("the labels lie within their excerpts, and memory takes any write");
    }
    String::from_utf8_lossy(buffer.as_slice()).into_owned()
}

/// Keeps a source's control characters away from the terminal. A tab is one column, as it is in `FILE:LINE:COLUMN`.
fn printable(character: char) -> char {
    match character {
        '\t' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}

/// Bounds a message, which may quote names and paths of any length.
fn tame(message: &str) -> String {
    let mut characters = message.chars();
    let mut text: String = characters.by_ref().take(2 * MAX_COLUMNS).map(printable).collect();
    text.extend(characters.next().map(|_| ELLIPSIS));
    text
}

/// The part of a line that is shown around the start of a span.
struct Excerpt {
    file_name: String,
    line: usize,
    column: usize,
    text: String,
    marked: Range<usize>,
}

impl Excerpt {
    fn new(files: &[SourceFile], span: Span) -> Self {
        let file = &files[span.file.0 as usize];
        let line = file.line_range(span.start);
        let (start, end) = ((span.start as usize).min(line.end), (span.end as usize).min(line.end));
        let before = file.text()[line.start..start].chars().count();
        let width = before + file.text()[start..line.end].chars().count();
        let skipped = before.saturating_sub(MAX_COLUMNS / 2).min(width.saturating_sub(MAX_COLUMNS));

        let mut text = String::new();
        let mut marked = 0..0;
        for (column, (offset, character)) in
            file.text()[line.clone()].char_indices().enumerate().skip(skipped).take(MAX_COLUMNS)
        {
            let is_cut =
                (column == skipped && skipped > 0) || (column + 1 == skipped + MAX_COLUMNS && column + 1 < width);
            text.push(if is_cut { ELLIPSIS } else { printable(character) });
            if line.start + offset < start {
                marked.start = text.len();
            }
            if line.start + offset < end {
                marked.end = text.len();
            }
        }
        Self { file_name: tame(file.name()), line: file.line(span.start) as usize, column: before + 1, text, marked }
    }
}

/// Presents each excerpt as a file of one line, numbered as in its real file.
struct Excerpts(Vec<Excerpt>);

impl<'a> Files<'a> for Excerpts {
    type FileId = usize;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, id: usize) -> Result<&'a str, Error> {
        Ok(&self.0[id].file_name)
    }

    fn source(&'a self, id: usize) -> Result<&'a str, Error> {
        Ok(&self.0[id].text)
    }

    fn line_index(&self, _id: usize, _byte: usize) -> Result<usize, Error> {
        Ok(0)
    }

    fn line_number(&self, id: usize, _line: usize) -> Result<usize, Error> {
        Ok(self.0[id].line)
    }

    fn column_number(&self, id: usize, _line: usize, _byte: usize) -> Result<usize, Error> {
        Ok(self.0[id].column)
    }

    fn line_range(&self, id: usize, _line: usize) -> Result<Range<usize>, Error> {
        Ok(0..self.0[id].text.len())
    }
}
