//! Go to definition, references, and the highlights of a name in its file.

use cmm_lang::editing::Token;
use tower_lsp::lsp_types::{DocumentHighlight, DocumentHighlightKind, Location};

use super::{Cursor, word_range};
use crate::outline::Outline;
use crate::project::{Definition, Meaning};
use crate::standard;

pub fn definition(cursor: &Cursor) -> Option<Location> {
    match cursor.subject()?.1 {
        Meaning::Symbol(definition) => Some(location(&definition)),
        Meaning::Module(file) => Some(file.location(0..0)),
        // Only the maths functions are written in C--.
        Meaning::Function(function) => {
            let procedure = format!("{}Double", function.name);
            let file = standard::file(cmm_stdlib::procedure_file(&procedure)?.name)?;
            Some(location(&Definition::new(&file, file.outline().export(&procedure)?)))
        }
    }
}

pub fn type_definition(cursor: &Cursor) -> Option<Location> {
    let (_, Meaning::Symbol(definition)) = cursor.subject()? else { return None };
    Some(location(&cursor.project.struct_of(&definition)?))
}

pub fn location(definition: &Definition) -> Location {
    definition.file.location(definition.outline().words[definition.symbol().name].range())
}

pub fn references(cursor: &Cursor, with_declaration: bool) -> Option<Vec<Location>> {
    let (word, meaning) = cursor.subject()?;
    let name = cursor.file.outline().spelling(word);
    let mut found = Vec::new();
    for file in cursor.project.files_to_search(&cursor.file, &meaning) {
        let uses = cursor.project.uses(&file, name, &meaning).into_iter();
        let wanted = uses.filter(|&word| with_declaration || file.outline().declared_at(word).is_none());
        found.extend(wanted.map(|word| Location::new(file.uri.clone(), word_range(&file, word))));
    }
    if matches!(&meaning, Meaning::Symbol(definition) if definition.file.is_standard()) {
        standard::write_files();
    }
    Some(found)
}

pub fn highlights(cursor: &Cursor) -> Option<Vec<DocumentHighlight>> {
    let (word, meaning) = cursor.subject()?;
    let outline = cursor.file.outline();
    let highlight = |word| {
        let kind = if is_written(outline, word) { DocumentHighlightKind::WRITE } else { DocumentHighlightKind::READ };
        DocumentHighlight { range: word_range(&cursor.file, word), kind: Some(kind) }
    };
    Some(cursor.project.uses(&cursor.file, outline.spelling(word), &meaning).into_iter().map(highlight).collect())
}

fn is_written(outline: &Outline, word: usize) -> bool {
    use Token::*;
    let after_index =
        outline.words.get(word + 1).filter(|next| next.token == OpenBracket).and_then(|next| next.partner());
    let next = outline.token(after_index.unwrap_or(word) + 1);
    matches!(next, Some(Assign | PlusAssign | MinusAssign | StarAssign | SlashAssign | PercentAssign))
        || matches!(next, Some(AmpersandAssign | BarAssign | CaretAssign | Increment | Decrement))
        || outline.token_before(word) == Some(Arrow)
        || outline.declared_at(word).is_some()
        || outline.is_read_as_input(word)
}
