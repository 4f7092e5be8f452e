//! What is shown for the name under the pointer.

use cmm_lang::editing::Token;
use cmm_lang::typed::RangeEnd;
use tower_lsp::lsp_types::{Hover, HoverContents};

use super::{Cursor, markdown, value, word_range};
use crate::outline::Kind;
use crate::project::{Definition, Meaning};

pub fn hover(cursor: &Cursor) -> Option<Hover> {
    let outline = cursor.file.outline();
    let word = outline.word_at(cursor.offset)?;
    let (code, prose) = match (outline.token(word)?, cursor.project.meaning(&cursor.file, word)) {
        (Token::Range(keyword), _) => {
            let prose = match keyword.end {
                RangeEnd::Lower => "The start of this microtask's piece of the range. With `--runs` it is 0.",
                RangeEnd::Upper => {
                    "The end of this microtask's piece of the range, which is excluded. With `--runs` it is the number of runs in the piece."
                }
            };
            (format!("{} {}", keyword.ty.name(), outline.spelling(word)), vec![prose.to_owned()])
        }
        (_, Some(Meaning::Symbol(definition))) => {
            let mut code = definition.outline().signature(definition.id);
            code.extend(value::shown(cursor.project, &definition).map(|value| format!(" := {value}")));
            (code, vec![definition.outline().documentation(definition.id), origin(cursor, &definition)])
        }
        (_, Some(Meaning::Function(function))) => (function.signature(), vec![function.documentation()]),
        (_, Some(Meaning::Module(file))) => {
            (format!("import {};", outline.spelling(word)), vec![file.outline().introduction()])
        }
        (_, None) => return None,
    };
    let parts: Vec<_> =
        [format!("```cmm\n{code}\n```")].into_iter().chain(prose).filter(|part| !part.is_empty()).collect();
    Some(Hover {
        contents: HoverContents::Markup(markdown(parts.join("\n\n"))),
        range: Some(word_range(&cursor.file, word)),
    })
}

fn origin(cursor: &Cursor, definition: &Definition) -> String {
    let (outline, symbol) = (definition.outline(), definition.symbol());
    let owner = outline.scopes[symbol.scope].owner.map_or("", |owner| outline.name(owner));
    let file = definition.file.name().replace('`', "'");
    match symbol.kind {
        Kind::Field => format!("A field of `{owner}`."),
        Kind::Parameter => format!("A parameter of `{owner}`."),
        Kind::Input => "An input of the program.".to_owned(),
        _ if definition.file.key == cursor.file.key => String::new(),
        _ if definition.file.is_standard() => format!("From the standard module `{}`.", file.trim_end_matches(".cmm")),
        _ => format!("From `{file}`."),
    }
}
