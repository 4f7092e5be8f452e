//! How cells write numbers: decimal points or commas, marks between groups of digits, and Fortran's exponents.

use cmm_vm::Scalar;

use cmm_job::convert::BadNumber;
use cmm_job::parse;

use super::missing::is_missing;

/// The decimal marks.
pub const MARKS: [char; 2] = ['.', ','];

/// What may stand between groups of digits.
const SPACERS: [char; 8] = ['.', ',', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// The minus sign, and the dashes that word processors put in its place.
const MINUSES: [char; 4] = ['−', '–', '‐', '‑'];

/// Rewrites a cell with a decimal point and no grouping, if it is a number whose decimal mark is `mark`.
pub fn plain(cell: &str, mark: char) -> Option<String> {
    let text = cell.replace(MINUSES, "-");
    let (whole, fraction) = text.split_at(text.find(mark).unwrap_or(text.len()));
    let whole = match whole.chars().find(|character| SPACERS.contains(character)) {
        Some(spacer) if is_grouped(whole, spacer) => whole.replace(spacer, ""),
        Some(_) => return None,
        None => whole.to_owned(),
    };
    let plain = whole + &fraction.replacen(mark, ".", 1).replacen(['D', 'd'], "e", 1);
    (parse::value(&plain, Scalar::Double) != Err(BadNumber::Malformed)).then_some(plain)
}

/// Whether this is a whole number with `spacer` between groups of three digits.
pub fn is_grouped(text: &str, spacer: char) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    text.trim_start_matches(['+', '-']).split_once(spacer).is_some_and(|(first, rest)| {
        (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && is_digits(first)
            && rest.split(spacer).all(|group| group.len() == 3 && is_digits(group))
    })
}

/// Whether a cell is a value of some type, with either decimal mark.
pub fn is_number(cell: &str) -> bool {
    [Scalar::Long, Scalar::Bool].into_iter().any(|scalar| parse::value(cell, scalar).is_ok())
        || MARKS.into_iter().any(|mark| plain(cell, mark).is_some())
}

/// Whether a cell could be a name or a title. What may be meant as a value is none: `1.5kg`, `<0.1`, `***`, `n/a`.
pub fn is_word(cell: &str) -> bool {
    cell.chars().find(|character| character.is_alphanumeric()).is_some_and(char::is_alphabetic)
        && !is_placeholder(cell)
        && !is_number(cell)
}

/// Whether a cell could be a name or a unit, such as `EUR`, `%`, `[-]` or `1/s`.
pub fn is_unit(cell: &str) -> bool {
    is_word(cell.strip_prefix("1/").unwrap_or(cell))
        || (cell.contains(['%', '[', '$', '€', '£', '¥']) && !cell.contains(char::is_numeric))
}

/// Whether a cell stands where a value is missing or has gone wrong.
fn is_placeholder(cell: &str) -> bool {
    let letters: String = cell.chars().filter(|character| character.is_alphanumeric()).collect();
    let is_spreadsheet_error = cell.starts_with('#') && cell.ends_with(['!', '?']);
    is_missing(cell)
        || is_spreadsheet_error
        || ["", "na", "null", "none", "missing"].iter().any(|word| letters.eq_ignore_ascii_case(word))
}
