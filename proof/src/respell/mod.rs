//! Writes a generated program in other words, which by `docs/language.md` mean the same.
//!
//! It uses nothing of the front end, so it also checks the lexer and the parser that the evaluator depends on.

mod brackets;
mod tokens;

use crate::Choices;

const ALSO_IN_CAPITALS: &[&str] =
    &["bool", "char", "int", "float", "void", "true", "false", "const", "procedure", "return", "if", "else", "while"];

const COMMENTS: &[&str] =
    &[" /* é */", " /**/", " /* /* // \" **/", " /* two\n   lines */", " // it's /* no block\n", "\n", "\t"];

/// Makes each kind of change never, sometimes or always, so that a fault outlasts the shrinking of its program.
pub fn respell(text: &str, choices: &mut Choices<'_>) -> String {
    let [capitals, synonyms, numbers] = [(); 3].map(|()| choices.pick(&[0, 50, 100]));
    let (comments, needless) = (choices.pick(&[0, 0, 1, 5]), choices.pick(&[70, 100, 100]));
    let mut written = String::from(if choices.chance(10) { "\u{feff}" } else { "" });
    let has_crlf = choices.chance(15);
    for token in brackets::drop_needless(tokens::split(text), needless, choices) {
        if choices.chance(comments) {
            written += choices.pick(COMMENTS);
        }
        written += &token.gap;
        match token.text {
            "log2" if choices.chance(synonyms) => written += "logII",
            "logX" if choices.chance(synonyms) => written += "log10",
            word if ALSO_IN_CAPITALS.contains(&word) && choices.chance(capitals) => written += &word.to_uppercase(),
            word if word.starts_with(|first: char| first.is_ascii_digit()) && choices.chance(numbers) => {
                written += &number(word, choices);
            }
            word => written += word,
        }
    }
    if has_crlf { written.replace('\n', "\r\n") } else { written }
}

fn number(text: &str, choices: &mut Choices<'_>) -> String {
    let digits = text.find(|next: char| !next.is_ascii_digit()).unwrap_or(text.len());
    match choices.below(4) {
        0 => text.to_uppercase(),
        1 => text.to_lowercase(),
        _ if digits > 3 => format!("{}_{}", &text[..digits - 3], &text[digits - 3..]),
        2 if !text.starts_with('0') => format!("0{text}"),
        _ => text.to_owned(),
    }
}
