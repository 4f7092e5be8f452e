//! Reads what users type, exactly: the values of inputs, and the counts, sizes, times and lists of options.

use std::collections::HashSet;
use std::num::{NonZeroU32, NonZeroUsize};
use std::str::FromStr;
use std::time::Duration;

use cmm_vm::{Scalar, Value};

use crate::convert::BadNumber;
use crate::decimal::{Decimal, Rounding, is_written_as_integer, without_underscores};
use crate::number::Number;
use crate::output::Columns;
use crate::reduce::Statistics;
use crate::text::{ParseError, excerpt};

const MAX_THREADS: u64 = 1024;
const MAX_REPLICAS: u64 = 100;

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
        _ => match Decimal::read(text) {
            Some(decimal) => decimal.times(1, Rounding::Refuse)?,
            // NaN and the infinities are numbers, though not whole ones.
            None if text.parse::<f64>().is_ok() => return Err(BadNumber::Fractional),
            None => return Err(BadNumber::Malformed),
        },
    };
    T::try_from(number).map_err(|_| BadNumber::OutOfRange)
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

/// Reads whether a flag is set.
pub fn flag(text: &str) -> Result<bool, String> {
    text.to_ascii_lowercase().parse().map_err(|_| "expected true or false".into())
}

/// Reads a seed. Sums of seeds wrap, so a negative one stands for its bits.
pub fn seed(text: &str) -> Result<u64, String> {
    integer::<i64>(text).map(|seed| seed as u64).or_else(|_| count(text))
}

/// Reads a number of threads.
pub fn threads(text: &str) -> Result<NonZeroUsize, String> {
    count_between(text, 1, MAX_THREADS).map(|count| NonZeroUsize::MIN.saturating_add(count as usize - 1))
}

/// Reads the number of an OpenCL device.
pub fn device(text: &str) -> Result<usize, String> {
    count_between(text, 0, u16::MAX.into()).map(|number| number as usize)
}

/// Reads how many providers must agree.
pub fn replicas(text: &str) -> Result<NonZeroU32, String> {
    count_between(text, 1, MAX_REPLICAS).map(|count| NonZeroU32::MIN.saturating_add(count as u32 - 1))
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
pub fn reducers(text: &str) -> Result<Vec<Statistics>, ParseError> {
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
    let number = Decimal::read(number.trim_end()).filter(|number| !number.is_below_zero())?;
    number.times(unit, Rounding::TowardZero).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::convert::BadNumber::*;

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
