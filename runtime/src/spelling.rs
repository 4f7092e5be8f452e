//! Reads what users type, exactly: the values of inputs, and the counts, sizes, times and lists of options.

use std::borrow::Cow;
use std::collections::HashSet;
use std::num::{NonZeroU32, NonZeroUsize};
use std::str::FromStr;
use std::time::Duration;

use cmm_vm::{Scalar, Value};

use crate::number::{excerpt, is_written_as_integer};
use crate::{Columns, Number, ParseError, Reducer};

const MOST_THREADS: u64 = 1024;
const MOST_REPLICAS: u64 = 100;

/// Why a text is not the number that was wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`explain` does")]
pub enum BadNumber {
    Malformed,
    Fractional,
    OutOfRange,
    Inexact,
}

impl BadNumber {
    /// The end of a sentence that starts with the text.
    pub fn explain(self, scalar: Scalar) -> String {
        match (self, scalar) {
            (_, Scalar::Bool) => "is neither `true` nor `false`".into(),
            (BadNumber::Malformed, _) => "is not a number".into(),
            (BadNumber::Fractional, _) => "is not a whole number".into(),
            (BadNumber::Inexact, _) => format!(
                "is an integer that a {scalar} would round: use a wider type, or make it a floating number, \
                 with a decimal point"
            ),
            (_, Scalar::Char) => "does not fit a char (0 to 255)".into(),
            (_, Scalar::Int) => format!("does not fit an int ({} to {})", i32::MIN, i32::MAX),
            (_, Scalar::Long) => format!("does not fit a long ({} to {})", i64::MIN, i64::MAX),
            (_, Scalar::Float | Scalar::Double) => format!("is too large for a {scalar}"),
        }
    }
}

/// Reads a value in its own type. It is rounded once at most, and only if it has a point or an exponent. A `char` is
/// given by its code.
pub fn value(text: &str, scalar: Scalar) -> Result<Value, BadNumber> {
    Ok(match scalar {
        Scalar::Bool if text.eq_ignore_ascii_case("true") => Value::Bool(true),
        Scalar::Bool if text.eq_ignore_ascii_case("false") => Value::Bool(false),
        Scalar::Bool => return Err(BadNumber::Malformed),
        Scalar::Char => Value::Char(integer(text)?),
        // As in the language, a hexadecimal number is a bit pattern.
        Scalar::Int if text.starts_with("0x") => Value::Int(integer::<u32>(text)? as i32),
        Scalar::Long if text.starts_with("0x") => Value::Long(integer::<u64>(text)? as i64),
        Scalar::Int => Value::Int(integer(text)?),
        Scalar::Long => Value::Long(integer(text)?),
        Scalar::Float => Value::Float(floating(text, f32::MANTISSA_DIGITS)?),
        Scalar::Double => Value::Double(floating(text, f64::MANTISSA_DIGITS)?),
    })
}

/// Reads an array's element. That differs from a lone value only in that a `bool` may also be 0 or 1.
pub fn element(text: &str, scalar: Scalar) -> Result<Value, BadNumber> {
    match (scalar, text) {
        (Scalar::Bool, "0" | "1") => Ok(Value::Bool(text == "1")),
        _ => value(text, scalar),
    }
}

/// An integer in a type that holds it exactly. A `bool` holds 0 and 1.
#[inline]
pub fn whole(integer: i128, scalar: Scalar) -> Result<Value, BadNumber> {
    let value = match scalar {
        Scalar::Bool => matches!(integer, 0 | 1).then_some(Value::Bool(integer == 1)),
        Scalar::Char => integer.try_into().ok().map(Value::Char),
        Scalar::Int => integer.try_into().ok().map(Value::Int),
        Scalar::Long => integer.try_into().ok().map(Value::Long),
        Scalar::Float if fits_mantissa(integer, f32::MANTISSA_DIGITS) => Some(Value::Float(integer as f32)),
        Scalar::Double if fits_mantissa(integer, f64::MANTISSA_DIGITS) => Some(Value::Double(integer as f64)),
        Scalar::Float | Scalar::Double => return Err(BadNumber::Inexact),
    };
    value.ok_or(BadNumber::OutOfRange)
}

/// Whether a floating type with so many binary digits holds an integer exactly.
#[inline]
pub fn fits_mantissa(integer: i128, digits: u32) -> bool {
    let magnitude = integer.unsigned_abs();
    magnitude.leading_zeros() + magnitude.trailing_zeros() + digits >= u128::BITS
}

fn floating<F: FromStr + Copy + Into<f64>>(text: &str, mantissa_digits: u32) -> Result<F, BadNumber> {
    let number: F = text.parse().or_else(|_| without_underscores(text).parse()).map_err(|_| BadNumber::Malformed)?;
    let magnitude = number.into().abs();
    if magnitude.is_infinite() && text.bytes().any(|byte| byte.is_ascii_digit()) {
        return Err(BadNumber::OutOfRange);
    }
    // Every integer below this is exact, which spares most numbers the comparison of their digits.
    let may_be_rounded = magnitude >= (1_u64 << mantissa_digits) as f64 && is_written_as_integer(text);
    if may_be_rounded && without_underscores(text).trim_start_matches(['+', '-', '0']) != format!("{magnitude:.0}") {
        return Err(BadNumber::Inexact);
    }
    Ok(number)
}

fn integer<T: TryFrom<i128>>(text: &str) -> Result<T, BadNumber> {
    let number = match (text.parse::<i64>(), text.strip_prefix("0x")) {
        (Ok(plain), _) => plain.into(),
        (_, Some(digits)) if !digits.starts_with(['+', '-']) => {
            i128::from_str_radix(&digits.replace('_', ""), 16).map_err(|_| BadNumber::Malformed)?
        }
        _ => Decimal::read(text)?.times(1, Rounding::Refuse)?,
    };
    T::try_from(number).map_err(|_| BadNumber::OutOfRange)
}

/// Drops each underscore that stands between two digits.
fn without_underscores(text: &str) -> Cow<'_, str> {
    let digit_at = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    let mut underscores = text.match_indices('_').map(|(index, _)| index).peekable();
    if underscores.peek().is_some() && underscores.all(|index| digit_at(index.wrapping_sub(1)) && digit_at(index + 1)) {
        text.replace('_', "").into()
    } else {
        text.into()
    }
}

/// `digits` times ten to the `exponent`, where `digits` does not end in a zero.
struct Decimal {
    digits: i128,
    exponent: i64,
}

#[derive(PartialEq)]
enum Rounding {
    Refuse,
    TowardZero,
}

impl Decimal {
    fn read(text: &str) -> Result<Decimal, BadNumber> {
        let text = without_underscores(text);
        match text.parse::<f64>() {
            Err(_) => return Err(BadNumber::Malformed),
            Ok(_) if !text.bytes().any(|byte| byte.is_ascii_digit()) => return Err(BadNumber::Fractional),
            Ok(_) => {}
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
        let saturated = if exponent.starts_with('-') { i32::MIN } else { i32::MAX };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole.trim_start_matches(['+', '-']), fraction].concat();
        let significant = all.trim_end_matches('0');
        if significant.is_empty() {
            return Ok(Decimal { digits: 0, exponent: 0 });
        }
        let shift = (all.len() - significant.len()) as i64 - fraction.len() as i64;
        let exponent = i64::from(exponent.parse().unwrap_or(saturated)) + shift;
        let too_long = if exponent < 0 { BadNumber::Fractional } else { BadNumber::OutOfRange };
        let digits: i128 = significant.parse().map_err(|_| too_long)?;
        Ok(Decimal { digits: if whole.starts_with('-') { -digits } else { digits }, exponent })
    }

    fn times(&self, unit: i128, rounding: Rounding) -> Result<i128, BadNumber> {
        let product = self.digits.checked_mul(unit).ok_or(BadNumber::OutOfRange)?;
        let power = u32::try_from(self.exponent.unsigned_abs()).ok().and_then(|power| 10i128.checked_pow(power));
        match power {
            _ if self.exponent >= 0 => power.and_then(|power| product.checked_mul(power)).ok_or(BadNumber::OutOfRange),
            _ if rounding == Rounding::TowardZero => Ok(power.map_or(0, |power| product / power)),
            Some(power) if product % power == 0 => Ok(product / power),
            _ => Err(BadNumber::Fractional),
        }
    }
}

/// Reads an option's whole number from `least` to `most`.
pub fn count_between(text: &str, least: u64, most: u64) -> Result<u64, String> {
    let count = integer(text).ok().filter(|count| (least..=most).contains(count));
    count.ok_or_else(|| format!("expected a whole number from {least} to {most}, such as 12, 1_000 or 1e3"))
}

/// Reads an option's whole number.
pub fn count(text: &str) -> Result<u64, String> {
    count_between(text, 0, u64::MAX)
}

/// Reads a seed. Sums of seeds wrap, so a negative one stands for its bits.
pub fn seed(text: &str) -> Result<u64, String> {
    integer::<i64>(text).map(|seed| seed as u64).or_else(|_| count(text))
}

/// Reads a number of threads.
pub fn threads(text: &str) -> Result<NonZeroUsize, String> {
    count_between(text, 1, MOST_THREADS).map(|count| NonZeroUsize::MIN.saturating_add(count as usize - 1))
}

/// Reads the number of an OpenCL device.
pub fn device(text: &str) -> Result<usize, String> {
    count_between(text, 0, u16::MAX.into()).map(|number| number as usize)
}

/// Reads how many providers must agree.
pub fn replicas(text: &str) -> Result<NonZeroU32, String> {
    count_between(text, 1, MOST_REPLICAS).map(|count| NonZeroU32::MIN.saturating_add(count as u32 - 1))
}

/// Reads steps per second.
pub fn speed(text: &str) -> Result<u64, String> {
    match value(text, Scalar::Double) {
        Ok(Value::Double(speed)) if speed >= 0.0 => Ok(speed as u64),
        _ => Err("expected steps per second, such as 2e9".into()),
    }
}

/// Reads a number of columns, or their names between commas. A list of numbers is more likely meant as a shape, and as
/// a header it would pass for a row of values.
pub fn columns(text: &str) -> Result<Columns, String> {
    if text.parse::<Number>().is_ok() {
        return count_between(text, 1, i32::MAX as u64).map(|count| Columns::Count(count as usize));
    }
    let names: Vec<_> = text.split(',').map(str::trim).collect();
    if names.iter().all(|name| name.parse::<Number>().is_ok()) {
        return Err("expected one number, which is the width of a row, or names that are not all numbers".into());
    }
    let mut seen = HashSet::new();
    match names.iter().find(|name| name.is_empty() || !seen.insert(**name)) {
        Some(&"") => Err("a column's name is empty".into()),
        Some(name) => Err(format!("two columns are named `{}`", excerpt(name))),
        None => Ok(Columns::Named(names.into_iter().map(Into::into).collect())),
    }
}

/// Reads reducers between commas.
pub fn reducers(text: &str) -> Result<Vec<Reducer>, ParseError> {
    text.split(',').map(str::parse).collect()
}

/// Reads a number of bytes.
pub fn size(text: &str) -> Result<u64, String> {
    let lower = text.to_ascii_lowercase();
    let bare = lower.strip_suffix("ib").or(lower.strip_suffix('b')).unwrap_or(&lower);
    with_unit(bare, &[("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30), ("t", 1 << 40), ("", 1)])
        .and_then(|bytes| u64::try_from(bytes).ok())
        .ok_or_else(|| "expected a size below 2^64 bytes, such as 4096, 64K, 1.5M or 4G".into())
}

/// Reads a length of time. A bare number counts seconds.
pub fn time(text: &str) -> Result<Duration, String> {
    const SECOND: i128 = 1_000_000_000;
    with_unit(text, &[("ms", SECOND / 1000), ("s", SECOND), ("m", 60 * SECOND), ("h", 3600 * SECOND), ("", SECOND)])
        .and_then(|nanoseconds| u64::try_from(nanoseconds).ok())
        .map(Duration::from_nanos)
        .ok_or_else(|| "expected a time below 500 years, such as 500ms, 30s, 1.5m or 2h".into())
}

fn with_unit(text: &str, units: &[(&str, i128)]) -> Option<i128> {
    let (number, unit) = units.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit)))?;
    let number = Decimal::read(number.trim_end()).ok().filter(|number| number.digits >= 0)?;
    number.times(unit, Rounding::TowardZero).ok()
}

#[cfg(test)]
mod tests {
    use super::BadNumber::*;
    use super::*;

    #[test]
    fn whole_numbers_are_exact_in_every_spelling() {
        for (text, expected) in [
            ("1_000_000", 1_000_000),
            ("1e9", 1_000_000_000),
            ("-2.50e1", -25),
            ("+3.000", 3),
            ("0e99999999999", 0),
            ("9.007199254740993e15", 9_007_199_254_740_993),
            ("-9223372036854775808", i64::MIN),
            ("0xFFFF_FFFF_FFFF_FFFF", -1),
        ] {
            assert_eq!(value(text, Scalar::Long), Ok(Value::Long(expected)), "{text}");
        }
    }

    #[test]
    fn what_is_not_an_int_is_told_apart() {
        for (texts, why) in [
            (&["", "_1", "1_", "1__0", "e", "1e", "--1", "0x", "0x-1", "1 2", "٣"][..], Malformed),
            (&["1.5", "1e-1", "1e-99999999999", "NaN", "inf"], Fractional),
            (&["2147483648", "1e10", "1e99999999999", "0x100000000"], OutOfRange),
        ] {
            for text in texts {
                assert_eq!(value(text, Scalar::Int), Err(why), "{text}");
            }
        }
    }

    #[test]
    fn a_float_is_rounded_once() {
        // Through a double this becomes the midpoint of two floats, and then the lower one.
        assert_eq!(value("1.00000005960464477539062500001", Scalar::Float), Ok(Value::Float(1.000_000_1)));
        assert_eq!(value("1e39", Scalar::Float), Err(OutOfRange));
        assert_eq!(value("-inf", Scalar::Float), Ok(Value::Float(f32::NEG_INFINITY)));
    }

    #[test]
    fn an_integer_goes_into_a_floating_type_only_unchanged() {
        for text in ["16777217", "-20_191_101", "+020191101", "340282346638528859811704183484516925441"] {
            assert_eq!(value(text, Scalar::Float), Err(Inexact), "{text}");
        }
        for (text, expected) in [
            ("16777216", 16_777_216.0),
            ("-0_16777218", -16_777_218.0),
            ("340282346638528859811704183484516925440", f32::MAX),
            ("16777217.0", 16_777_216.0),
            ("1e11", 1e11),
        ] {
            assert_eq!(value(text, Scalar::Float), Ok(Value::Float(expected)), "{text}");
        }
        assert_eq!(value("20191101", Scalar::Double), Ok(Value::Double(20_191_101.0)));
        assert_eq!(value("9007199254740993", Scalar::Double), Err(Inexact));
        assert_eq!(whole(i128::MAX, Scalar::Double), Err(Inexact));
        assert_eq!(whole(i128::MIN, Scalar::Float), Ok(Value::Float(-2_f32.powi(127))));
    }

    #[test]
    fn sizes_and_times_take_units() {
        assert_eq!(["1.5K", "2m", "4GiB", "1e3"].map(size), [1536, 2 << 20, 4 << 30, 1000].map(Ok));
        assert!(["-1", "G", "1e30G", "1X"].iter().all(|text| size(text).is_err()));
        assert_eq!(
            ["5ms", "0.5s", "2m", "1h", "3"].map(time),
            [5, 500, 120_000, 3_600_000, 3000].map(|ms| Ok(Duration::from_millis(ms)))
        );
        assert!(["-1s", "s", "1e30h", "NaN"].iter().all(|text| time(text).is_err()));
    }
}
