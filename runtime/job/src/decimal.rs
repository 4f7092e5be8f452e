//! The one reader of decimal numbers as users write them, such as `1_000`, `1e9` or `-0.25`.

use std::borrow::Cow;

use crate::convert::BadNumber;

/// A number's text, taken apart.
pub(crate) struct Decimal {
    pub is_negative: bool,
    /// All digits before and after the point.
    pub digits: String,
    /// How many of them stand after the point.
    pub fraction_digits: usize,
    /// As it is written, but held to the range of this type.
    pub exponent: i32,
}

/// What to do with a fraction where an integer is wanted.
#[derive(PartialEq)]
pub(crate) enum Rounding {
    Refuse,
    TowardZero,
}

impl Decimal {
    pub fn read(text: &str) -> Option<Decimal> {
        let text = without_underscores(text);
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
        let (whole, fraction) = unsigned(mantissa).split_once('.').unwrap_or((unsigned(mantissa), ""));
        let digits = [whole, fraction].concat();
        let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        (are_digits(&digits) && are_digits(unsigned(exponent))).then(|| Decimal {
            is_negative: mantissa.starts_with('-'),
            digits,
            fraction_digits: fraction.len(),
            exponent: exponent.parse().unwrap_or(if exponent.starts_with('-') { i32::MIN } else { i32::MAX }),
        })
    }

    /// So many units, as an integer.
    pub fn times(&self, unit: i128, rounding: Rounding) -> Result<i128, BadNumber> {
        let significant = self.digits.trim_end_matches('0');
        if significant.is_empty() {
            return Ok(0);
        }
        let zeros = self.digits.len() - significant.len();
        let exponent = i64::from(self.exponent) + zeros as i64 - self.fraction_digits as i64;
        let too_long = if exponent < 0 { BadNumber::Fractional } else { BadNumber::OutOfRange };
        let magnitude: i128 = significant.parse().map_err(|_| too_long)?;
        let signed_unit = if self.is_negative { -unit } else { unit };
        let product = magnitude.checked_mul(signed_unit).ok_or(BadNumber::OutOfRange)?;
        let power = u32::try_from(exponent.unsigned_abs()).ok().and_then(|power| 10_i128.checked_pow(power));
        match power {
            _ if exponent >= 0 => power.and_then(|power| product.checked_mul(power)).ok_or(BadNumber::OutOfRange),
            _ if rounding == Rounding::TowardZero => Ok(power.map_or(0, |power| product / power)),
            Some(power) if product % power == 0 => Ok(product / power),
            _ => Err(BadNumber::Fractional),
        }
    }

    pub fn is_below_zero(&self) -> bool {
        self.is_negative && self.digits.bytes().any(|digit| digit != b'0')
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

/// Drops the underscores of a number, if each stands between two digits.
pub(crate) fn without_underscores(text: &str) -> Cow<'_, str> {
    let digit_at = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    let mut underscores = text.match_indices('_').map(|(index, _)| index).peekable();
    if underscores.peek().is_some() && underscores.all(|index| digit_at(index.wrapping_sub(1)) && digit_at(index + 1)) {
        text.replace('_', "").into()
    } else {
        text.into()
    }
}

/// Whether a number's text has only digits, with neither a point nor an exponent.
pub(crate) fn is_written_as_integer(text: &str) -> bool {
    text.trim_start_matches(['+', '-']).bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
}
