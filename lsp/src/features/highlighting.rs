//! Semantic tokens: what each word is, so that editors without a grammar for C-- colour it too.

use std::ops::Range;
use std::sync::Arc;

use cmm_lang::editing::Token;
use tower_lsp::lsp_types::{self as lsp, Position, SemanticToken, SemanticTokens, SemanticTokensLegend};

use crate::file::File;
use crate::outline::Kind;
use crate::project::{Meaning, Project};

/// In the order of `CLASSES`.
#[derive(Clone, Copy)]
enum Class {
    Keyword,
    Type,
    Struct,
    Function,
    Variable,
    Parameter,
    Property,
    Namespace,
    Number,
    String,
    Comment,
}

const CLASSES: &str = "keyword type struct function variable parameter property namespace number string comment";

const MODIFIERS: &str = "declaration readonly defaultLibrary";
const DECLARATION: u32 = 1;
const READONLY: u32 = 2;
const STANDARD: u32 = 4;

pub fn legend() -> SemanticTokensLegend {
    SemanticTokensLegend {
        token_types: CLASSES.split(' ').map(Into::into).collect(),
        token_modifiers: MODIFIERS.split(' ').map(Into::into).collect(),
    }
}

pub fn tokens(project: &Project, file: &Arc<File>, range: Option<lsp::Range>) -> SemanticTokens {
    let (outline, text) = (file.outline(), &file.text);
    let wanted = range.map_or(0..text.content.len(), |range| text.offsets(range));
    let is_wanted = |place: &Range<usize>| place.start < wanted.end && wanted.start < place.end;
    let words = (0..outline.words.len()).filter(|&word| is_wanted(&outline.words[word].range()));
    let mut found: Vec<_> =
        words.filter_map(|word| Some((outline.words[word].range(), classify(project, file, word)?))).collect();
    // A token ends with its line.
    for comment in outline.comments.iter().filter(|comment| is_wanted(comment)) {
        let lines = (text.line(comment.start)..=text.line(comment.end)).map(|line| text.line_range(line));
        let parts = lines.map(|line| line.start.max(comment.start)..line.end.min(comment.end));
        found.extend(parts.filter(|part| !part.is_empty()).map(|part| (part, (Class::Comment, 0))));
    }
    found.sort_by_key(|(place, _)| place.start);

    let mut last = Position::default();
    let encode = |(place, (class, modifiers)): (Range<usize>, (Class, u32))| {
        let lsp::Range { start, end } = text.range(place);
        let previous = std::mem::replace(&mut last, start);
        SemanticToken {
            delta_line: start.line - previous.line,
            delta_start: start.character - if start.line == previous.line { previous.character } else { 0 },
            length: end.character - start.character,
            token_type: class as u32,
            token_modifiers_bitset: modifiers,
        }
    };
    SemanticTokens { result_id: None, data: found.into_iter().map(encode).collect() }
}

fn classify(project: &Project, file: &Arc<File>, word: usize) -> Option<(Class, u32)> {
    let outline = file.outline();
    Some(match outline.words[word].token {
        Token::Number => (Class::Number, 0),
        Token::Text | Token::Char => (Class::String, 0),
        Token::Scalar(_) | Token::Void => (Class::Type, STANDARD),
        Token::Range(_) => (Class::Variable, READONLY | STANDARD),
        token if token.is_keyword() => (Class::Keyword, 0),
        Token::Name if outline.token_before(word) == Some(Token::Dot) => (Class::Property, 0),
        Token::Name if outline.is_output_name(word) => (Class::Property, 0),
        _ => match project.meaning(file, word)? {
            Meaning::Function(_) => (Class::Function, STANDARD),
            Meaning::Module(_) => (Class::Namespace, STANDARD),
            Meaning::Symbol(definition) => {
                let (class, modifiers) = match definition.symbol().kind {
                    Kind::Variable | Kind::Input => (Class::Variable, 0),
                    Kind::Constant => (Class::Variable, READONLY),
                    Kind::Parameter => (Class::Parameter, 0),
                    Kind::Field => (Class::Property, 0),
                    Kind::Procedure => (Class::Function, 0),
                    Kind::Struct => (Class::Struct, 0),
                };
                let is_own = Arc::ptr_eq(&definition.file, file);
                let declaration = if is_own && definition.symbol().name == word { DECLARATION } else { 0 };
                (class, modifiers | declaration | if !is_own && definition.file.is_standard() { STANDARD } else { 0 })
            }
        },
    })
}
