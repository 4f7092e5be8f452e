//! The parameters of the call that is being typed.

use cmm_lang::editing::Token;
use tower_lsp::lsp_types::{Documentation, ParameterInformation, ParameterLabel, SignatureHelp, SignatureInformation};

use super::{Abilities, Cursor, markdown};
use crate::outline::Kind;
use crate::project::Meaning;

pub fn help(cursor: &Cursor, abilities: Abilities) -> Option<SignatureHelp> {
    let outline = cursor.file.outline();
    let last = outline.words_before(cursor.offset).checked_sub(1)?;
    let innermost = if outline.words[last].is_opener() { Some(last) } else { outline.words[last].parent() };
    let opener = std::iter::successors(innermost, |&opener| outline.words[opener].parent())
        .take_while(|&opener| outline.token(opener) != Some(Token::OpenBrace))
        .find(|&opener| {
            (outline.token_before(opener), outline.token(opener)) == (Some(Token::Name), Some(Token::OpenParen))
        })
        .filter(|&opener| outline.declared_at(opener - 1).is_none())?;

    let (head, parameters, documentation): (_, Vec<String>, _) =
        match cursor.project.meaning(&cursor.file, opener - 1)? {
            Meaning::Function(function) => {
                let parameters = function.parameters.split(", ").map(String::from).collect();
                (format!("{} {}", function.result, function.name), parameters, function.documentation())
            }
            Meaning::Symbol(callee) => {
                let head = match callee.symbol().kind {
                    Kind::Procedure => callee.outline().typed_name(callee.id),
                    Kind::Struct => callee.name().to_owned(),
                    _ => return None,
                };
                let parameters = callee.parts().map(|part| part.outline().typed_name(part.id)).collect();
                (head, parameters, callee.outline().documentation(callee.id))
            }
            Meaning::Module(_) => return None,
        };
    let commas =
        outline.words[opener..=last].iter().filter(|word| word.token == Token::Comma && word.parent() == Some(opener));
    let takes_any_number = parameters.last().is_some_and(|last| last.ends_with('…'));
    let active = Some(if takes_any_number { 0 } else { commas.count() as u32 });

    let label = format!("{head}({})", parameters.join(", "));
    let mut start = head.len() as u32 + 1;
    let describe = |parameter: String| {
        let end = start + parameter.encode_utf16().count() as u32;
        let offsets = [std::mem::replace(&mut start, end + 2), end];
        let label = if abilities.parameter_offsets {
            ParameterLabel::LabelOffsets(offsets)
        } else {
            ParameterLabel::Simple(parameter)
        };
        ParameterInformation { label, documentation: None }
    };
    let signature = SignatureInformation {
        label,
        documentation: (!documentation.is_empty()).then(|| Documentation::MarkupContent(markdown(documentation))),
        parameters: Some(parameters.into_iter().map(describe).collect()),
        active_parameter: active,
    };
    Some(SignatureHelp { signatures: vec![signature], active_signature: Some(0), active_parameter: active })
}
