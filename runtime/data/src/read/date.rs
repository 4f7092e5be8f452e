//! Reads the ISO dates of a column as days since 1970.

use cmm_job::convert::Exact;
use cmm_job::quoted;
use cmm_vm::{Scalar, Value};
use time::format_description::well_known::Rfc3339;
use time::{Duration, Month, OffsetDateTime};

use super::array::ReadError;

/// Whether a cell starts as an ISO date does. No number starts so.
pub fn is_date(cell: &str) -> bool {
    starts_like(cell, "0000-00-00")
}

/// Whether a cell that is no number is likely a date in another form, such as `01/02/2020` or `2 Jan 2020`.
pub fn is_other_date(cell: &str) -> bool {
    let mut months = (0..12).map(|later| Month::January.nth_next(later).to_string());
    let is_named = |month: String| {
        cell.split(|part: char| !part.is_alphabetic()).any(|word| word.len() >= 3 && month.starts_with(word))
    };
    if cell.contains(char::is_numeric) && months.any(is_named) {
        return true;
    }
    let day = cell.split([' ', 'T']).next().unwrap_or_default();
    let parts: Vec<_> = day.split(['/', '.', '-']).collect();
    let lengths: Vec<_> = parts.iter().map(|part| part.len()).collect();
    parts.iter().all(|part| part.bytes().all(|byte| byte.is_ascii_digit()))
        && (matches!(lengths[..], [1 | 2, 1 | 2, 2 | 4] | [4, 1 | 2, 1 | 2]) || starts_like(day, "0000-00"))
}

/// In the pattern, `0` stands for any digit.
fn starts_like(text: &str, pattern: &str) -> bool {
    let matches = |(byte, wanted): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
    text.len() >= pattern.len() && text.bytes().zip(pattern.bytes()).all(matches)
}

/// The kinds of values that have no common scale.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    Local,
    Zoned,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Kind::Number => "a number",
            Kind::Local => "a date without a time zone",
            Kind::Zoned => "a date with a time zone",
        }
    }
}

/// Reads the dates of one column, and checks that all its values are of one kind.
#[derive(Default)]
pub struct Dates {
    /// The kind and the line of the first value.
    first: Option<(Kind, u64)>,
}

impl Dates {
    /// Reads a cell that [starts as a date](is_date).
    pub fn read(&mut self, cell: &str, line: u64, scalar: Scalar) -> Result<Value, ReadError> {
        let refuse = |cause: String| ReadError::at(line, format!("{} {cause}", quoted(cell)));
        let (moment, kind) = parse(cell).map_err(refuse)?;
        self.check(kind, cell, line)?;
        let since = moment - OffsetDateTime::UNIX_EPOCH;
        let days = match since.whole_days() {
            days if since == Duration::days(days) => Exact::Whole(days.into()),
            _ if scalar == Scalar::Double => Exact::Floating(since.as_seconds_f64() / Duration::DAY.as_seconds_f64()),
            _ => {
                let zone = if kind == Kind::Zoned { " in UTC" } else { "" };
                let cause = format!("is not midnight{zone}, and the type {scalar} would round its fraction of a day");
                return Err(refuse(cause + "; read the column into a double[]"));
            }
        };
        days.to_value(scalar).map_err(|why| refuse(format!("is day {days}, which {}", why.explain(scalar))))
    }

    /// Takes note of a cell that was read as a number. NaN may also stand for a date.
    pub fn note_number(&mut self, cell: &str, line: u64, value: Value) -> Result<(), ReadError> {
        match Exact::from(value) {
            Exact::Floating(number) if number.is_nan() => Ok(()),
            _ => self.check(Kind::Number, cell, line),
        }
    }

    fn check(&mut self, kind: Kind, cell: &str, line: u64) -> Result<(), ReadError> {
        let (first, first_line) = *self.first.get_or_insert((kind, line));
        if kind == first {
            return Ok(());
        }
        let cause = format!("{} is {}, but line {first_line} has {}", quoted(cell), kind.name(), first.name());
        Err(ReadError::at(line, cause + "; a column cannot mix them"))
    }
}

/// Completes the cell to RFC 3339, which has all of the time and the zone, and has the library read that.
fn parse(cell: &str) -> Result<(OffsetDateTime, Kind), String> {
    let malformed = || "is not an ISO date, such as 2020-01-31, 2020-01-31 14:30 or 2020-01-31T14:30:00Z".to_owned();
    let (date, rest) = cell.split_at("0000-00-00".len());
    let rest = if rest.is_empty() { "00:00" } else { rest.strip_prefix([' ', 'T', 't']).ok_or_else(malformed)? };
    let (time, zone) = rest.split_at(rest.find(['+', '-', 'Z', 'z', 'U', ' ']).unwrap_or(rest.len()));
    let seconds = if time.len() == "00:00".len() { ":00" } else { "" };
    let offset = match zone.trim_start() {
        "" | "UTC" => "Z".to_owned(),
        hours if hours.len() == "+00".len() => format!("{hours}:00"),
        both if both.len() == "+0000".len() && both.is_ascii() => format!("{}:{}", &both[..3], &both[3..]),
        zone => zone.to_owned(),
    };
    match OffsetDateTime::parse(&format!("{date}T{time}{seconds}{offset}"), &Rfc3339) {
        Ok(moment) => Ok((moment, if zone.is_empty() { Kind::Local } else { Kind::Zoned })),
        Err(_) if OffsetDateTime::parse(&format!("{date}T00:00:00Z"), &Rfc3339).is_err() => {
            Err("is no day of the calendar; an ISO date has the year, the month and then the day".into())
        }
        Err(_) => Err(malformed()),
    }
}
