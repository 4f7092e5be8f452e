//! The formatter. It writes every token and comment of a file again, in order, and chooses only the space between them.

mod comments;
mod expressions;
mod printer;
mod statements;
mod writer;

use crate::diagnostic::Diagnostic;
use crate::limits::MAX_SOURCE_BYTES;
use crate::reports::{Diagnostics, Reports};
use crate::source::{Role, Source, SourceFile};
use crate::span::{FileId, Span};
use crate::syntax::{self, ast::Ast};
use writer::Writer;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Walks the syntax tree, which tells it what each next token is.
struct Formatter<'a> {
    ast: &'a Ast,
    out: Writer<'a>,
}

/// The text of `source` in the one style of C--, or its syntax errors. Imports are not read, and types not checked.
///
/// A byte-order mark is kept, and all lines end as the first one does.
///
/// ```
/// use cmm_lang::{Source, format};
///
/// assert_eq!(format(Source::new("a.cmm", "int a:=1 ;<< a;")).unwrap(), "int a := 1;\n<<a;\n");
/// ```
pub fn format(source: Source) -> Result<String, Diagnostics> {
    let (file, unreadable) = SourceFile::decode(FileId::default(), source.name, &source.bytes, Role::Main);
    let refuse = |errors: Vec<Diagnostic>| {
        let mut reports = Reports::default();
        for error in errors {
            reports.error(error);
        }
        reports.finish(std::slice::from_ref(&file))
    };
    let text = file.text();
    let (ast, mut errors) = syntax::parse(FileId::default(), text);
    if let Some(error) = unreadable {
        errors = vec![error];
    }
    if !errors.is_empty() {
        return Err(refuse(errors));
    }

    let mut formatter = Formatter { ast: &ast, out: Writer::new(text) };
    formatter.statements(&ast.top);
    let mark = if source.bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK } else { "" };
    let is_crlf = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    printer::print(&formatter.out.finish())
        .map(|lines| mark.to_owned() + &if is_crlf { lines.replace('\n', "\r\n") } else { lines })
        .filter(|formatted| formatted.len() <= MAX_SOURCE_BYTES)
        .ok_or_else(|| {
            let message = format!("formatted, the file would be larger than {} MiB", MAX_SOURCE_BYTES >> 20);
            refuse(vec![Diagnostic::error(Span::default(), message)])
        })
}
