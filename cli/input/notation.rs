//! How a table writes its numbers: decimal points or commas, and marks between groups of digits.

use std::borrow::Cow;

use cmm_vm::{Scalar, Value};

use super::array::ReadError;
use super::separator::Separator;
use crate::failure::quoted;
use crate::number::{self, BadNumber};

const MARKS: [char; 2] = ['.', ','];
const POINT: usize = 0;
const COMMA: usize = 1;

/// What stands between groups of digits and can be nothing else.
const SPACERS: [char; 5] = ['\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// The minus sign, and the dashes that word processors put in its place.
const MINUSES: [char; 4] = ['−', '–', '‐', '‑'];

/// Whether a cell is meant as a value, readable or not. A row that holds such a cell is never taken for a title.
pub fn resembles_number(text: &str) -> bool {
    let text = text.trim();
    let unsigned = text.trim_matches(is_sign);
    let is_decoration = |character| ".,_ %$€£¥()．，－".contains(character) || SPACERS.contains(&character);
    let is_decorated = unsigned.contains(char::is_numeric)
        && unsigned.chars().all(|character| character.is_numeric() || is_decoration(character));
    let is_spreadsheet_error = text == "#N/A" || (text.starts_with('#') && text.ends_with(['!', '?']));
    is_decorated
        || is_spreadsheet_error
        || unsigned.replace(',', ".").parse::<f64>().is_ok()
        || unsigned.strip_prefix("0x").is_some_and(|digits| u64::from_str_radix(digits, 16).is_ok())
        || ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn is_sign(character: char) -> bool {
    matches!(character, '+' | '-') || MINUSES.contains(&character)
}

/// Whether a cell that is no number may still be meant as one: `1.5kg`, `<0.1`, `∞`, or a dash for a missing value.
pub fn starts_like_number(text: &str) -> bool {
    let rest = text.trim_start_matches(|character| is_sign(character) || "<>≤≥=~≈±.,($€£¥ ".contains(character));
    rest.starts_with(|character: char| character.is_numeric() || character == '∞')
        || ["-", "–", "—", "?"].contains(&text)
}

/// Whether a text is one number in the notation of any region.
pub fn is_one_number(text: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.trim_start_matches(is_sign);
    let mantissa = unsigned.split(['e', 'E']).next().unwrap_or(unsigned);
    MARKS.into_iter().any(|mark| {
        let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, "0"));
        let mut spacers = MARKS.into_iter().chain(SPACERS).chain([' ']);
        is_digits(fraction) && (is_digits(whole) || spacers.any(|spacer| is_grouped(whole, spacer)))
    })
}

/// Whether a cell is what people and programs write for a missing value.
pub fn is_placeholder(text: &str) -> bool {
    ["na", "n/a", "#n/a", "null", "none"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// What the cells so far have shown of one mark.
#[derive(Default)]
struct Evidence {
    /// A line on which it can only be the decimal mark.
    decimal: Option<u64>,
    /// The first cell like `1.234`, where it was read as the decimal mark but could also mark thousands.
    doubtful: Option<(u64, String)>,
}

/// The notation of one table.
pub struct Notation {
    separator: Separator,
    evidence: [Evidence; 2],
    /// Where commas are no decimal marks: the first cell like `1,234`, which was read as grouped digits.
    grouped: Option<(u64, String)>,
}

impl Notation {
    pub fn new(separator: Separator) -> Notation {
        Notation { separator, evidence: Default::default(), grouped: None }
    }

    fn allows_decimal_comma(&self) -> bool {
        matches!(self.separator, Separator::Semicolon | Separator::Tab)
    }

    /// Reads a cell that must be a number.
    pub fn value(&mut self, cell: &str, line: u64, scalar: Scalar) -> Result<Value, ReadError> {
        number::element(&self.plain(cell, line)?, scalar).map_err(|why| {
            let advice = match why {
                _ if is_placeholder(cell) || !cell.contains(char::is_alphanumeric) => "; write NaN for a missing value",
                BadNumber::Malformed if cell.contains(['%', '$', '€', '£', '¥', '(']) => {
                    "; save plain numbers, without units or accounting formats"
                }
                _ => "",
            };
            ReadError::Line { line, cause: format!("{} {}{advice}", quoted(cell), why.explain(scalar)) }
        })
    }

    /// Rewrites a cell with a decimal point and no grouping. What is no number stays none.
    fn plain<'a>(&mut self, cell: &'a str, line: u64) -> Result<Cow<'a, str>, ReadError> {
        let (mut points, mut unusual) = (0, false);
        for byte in cell.bytes() {
            points += usize::from(byte == b'.');
            unusual |= matches!(byte, b',' | b' ' | b'\'' | 0x80..);
        }
        if !unusual && points <= 1 {
            if points == 1 {
                self.note_lone_mark(POINT, cell, line);
            }
            return Ok(cell.into());
        }

        let text = cell.trim().replace(MINUSES, "-");
        if !self.allows_decimal_comma() && text.matches(',').count() == 1 && is_grouped(&text, ',') {
            self.grouped.get_or_insert_with(|| (line, text.clone()));
            return Ok(text.replace(',', "").into());
        }
        let last_mark = text.rfind(MARKS).map(|at| (at, usize::from(text[at..].starts_with(','))));
        // A mark that comes twice cannot be the decimal one.
        let decimal = last_mark.filter(|&(at, mark)| !text[..at].contains(MARKS[mark]));
        let (whole, fraction) = text.split_at(decimal.map_or(text.len(), |(at, _)| at));
        let spacer = whole.chars().find(|character| {
            MARKS.contains(character)
                || SPACERS.contains(character)
                || (*character == ' ' && self.allows_decimal_comma())
        });
        if spacer.is_some_and(|spacer| !is_grouped(whole, spacer)) {
            return Ok(cell.into());
        }
        if decimal.is_some_and(|(_, mark)| mark == COMMA) && !self.allows_decimal_comma() && resembles_number(cell) {
            let cause = format!(
                "{} is ambiguous: a comma is a decimal mark only where `;` or tabs separate the cells; \
                 write decimal points, or put a first line `sep=;` above a single column",
                quoted(cell)
            );
            return Err(ReadError::Line { line, cause });
        }
        let grouping_mark = MARKS.iter().position(|mark| Some(*mark) == spacer);
        match (decimal, grouping_mark) {
            (_, Some(grouping)) => _ = self.evidence[1 - grouping].decimal.get_or_insert(line),
            (Some((_, mark)), None) => self.note_lone_mark(mark, &text, line),
            (None, None) => {}
        }
        let whole = whole.chars().filter(|character| Some(*character) != spacer);
        Ok(whole.chain(fraction.chars().map(|character| if character == ',' { '.' } else { character })).collect())
    }

    fn note_lone_mark(&mut self, mark: usize, text: &str, line: u64) {
        let evidence = &mut self.evidence[mark];
        if evidence.decimal.is_some() && evidence.doubtful.is_some() {
            return;
        }
        if is_grouped(text, MARKS[mark]) {
            evidence.doubtful.get_or_insert_with(|| (line, text.to_owned()));
        } else {
            evidence.decimal.get_or_insert(line);
        }
    }

    /// Checks that the table as a whole bears out the reading of each doubtful cell.
    pub fn finish(self) -> Result<(), ReadError> {
        let Evidence { decimal, doubtful } = &self.evidence[POINT];
        if let Some((line, text)) = self.grouped.as_ref().filter(|_| decimal.is_none() && doubtful.is_none()) {
            let cause = format!(
                "{} is ambiguous: `,` may mark decimals or thousands, and no other number shows which; \
                 save the table without thousands marks and with `.` as the decimal mark",
                quoted(text)
            );
            return Err(ReadError::Line { line: *line, cause });
        }
        let usual = if self.separator == Separator::Semicolon { COMMA } else { POINT };
        for mark in [POINT, COMMA] {
            let (this, other) = (&self.evidence[mark], &self.evidence[1 - mark]);
            let Some((line, text)) = &this.doubtful else { continue };
            let reason = match other.decimal {
                Some(other_line) => format!("line {other_line} has `{}` as its decimal mark", MARKS[1 - mark]),
                None if this.decimal.is_none() && mark != usual => "no other number shows which".into(),
                None => continue,
            };
            let cause = format!(
                "{} is ambiguous: `{}` may mark decimals or thousands, and {reason}; \
                 save the table without thousands marks and with `{}` as the decimal mark",
                quoted(text),
                MARKS[mark],
                MARKS[usual],
            );
            return Err(ReadError::Line { line: *line, cause });
        }
        Ok(())
    }
}

/// Whether this is a whole number with `spacer` between groups of three digits.
fn is_grouped(text: &str, spacer: char) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    text.trim_start_matches(['+', '-']).split_once(spacer).is_some_and(|(first, rest)| {
        (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && is_digits(first)
            && rest.split(spacer).all(|group| group.len() == 3 && is_digits(group))
    })
}
