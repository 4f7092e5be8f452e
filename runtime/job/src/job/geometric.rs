//! The values of a range with logarithmic steps.
//!
//! They are worked out in long decimals and then read as an input's text is, so each is rounded once and no machine's
//! maths library has a say.

use std::cmp::Ordering;

use cmm_vm::{Scalar, Value};
use num_bigint::{BigUint, Sign};

use crate::convert::{BadNumber, Exact};
use crate::number::{Number, Range, aligned};
use crate::parse;

/// The most values in a range.
const MAX_VALUES: u64 = 10_000;

/// The significant digits that arithmetic keeps.
const WORKING_DIGITS: usize = 64;

/// Those that are still right after a root and [`MAX_VALUES`] products. Rounding to them makes a value such as 0.01
/// exact, though it is reached through roots.
const SURE_DIGITS: usize = 48;

/// The values `A`, `A·F`, `A·F²` and so on that lie in the range, packed. The error is a clause about the range.
pub(super) fn by_factor(range: &Range, factor: &Number, scalar: Scalar) -> Result<Vec<u8>, String> {
    let (sign, mut value, end) = ends(range)?;
    let step = Positive::of(factor)?;
    let forward = match step.compare(&Positive::one()) {
        direction if factor.is_positive() && direction.is_ne() => direction,
        _ => return Err("needs a factor that is above 0 and is not 1".into()),
    };
    if value.compare(&end) == forward {
        return Err(format!("runs backward for a factor of {factor}"));
    }
    // As everywhere, what is written as integers is not rounded for a floating type.
    let is_whole = [&range.start, &range.end, factor].into_iter().all(Number::is_written_as_integer);
    let mut texts = Vec::new();
    while value.compare(&end) == forward.reverse() || (range.inclusive && value.compare(&end).is_eq()) {
        if texts.len() as u64 == MAX_VALUES {
            return Err(format!("has more than {MAX_VALUES} values, the limit for logarithmic steps"));
        }
        texts.push(match is_whole {
            _ if texts.is_empty() => range.start.to_string(),
            true => format!("{sign}{}", value.scaled_to(0)),
            false => value.text(sign),
        });
        value = value.times(&step);
    }
    packed(&texts, scalar)
}

/// So many values with one ratio between neighbours, packed. The error is a clause about the range.
pub(super) fn by_count(range: &Range, count: &Number, scalar: Scalar) -> Result<Vec<u8>, String> {
    let (sign, mut value, end) = ends(range)?;
    let least = 1 + u64::from(range.inclusive);
    let count = parse::count_between(&count.to_string(), least, MAX_VALUES)
        .map_err(|_| format!("needs a whole number of values, from {least} to {MAX_VALUES}"))?;
    let steps = count - u64::from(range.inclusive);
    let ratio = end.over(&value).root(steps);
    let mut texts = vec![range.start.to_string()];
    for _ in 1..steps {
        value = value.times(&ratio);
        texts.push(value.rounded(SURE_DIGITS).text(sign));
    }
    texts.extend(range.inclusive.then(|| range.end.to_string()));
    packed(&texts, scalar)
}

/// The sign that both ends have, as it is written, and their sizes.
fn ends(range: &Range) -> Result<(&'static str, Positive, Positive), String> {
    let sign = match aligned([&range.start, &range.end]).0.map(|digits| digits.sign()) {
        [Sign::Plus, Sign::Plus] => "",
        [Sign::Minus, Sign::Minus] => "-",
        _ => return Err("touches or crosses 0, which logarithmic steps never reach".into()),
    };
    Ok((sign, Positive::of(&range.start)?, Positive::of(&range.end)?))
}

fn packed(texts: &[String], scalar: Scalar) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    for text in texts {
        let refuse = |why: String| {
            let shown = match parse::value(text, Scalar::Double) {
                Ok(Value::Double(number)) if number != 0.0 && text.contains('e') => format!("{number:?}"),
                _ => text.clone(),
            };
            format!("has the value {shown}, which {why}")
        };
        match parse::value(text, scalar) {
            Ok(value) if Exact::from(value) == Exact::Floating(0.0) => {
                return Err(refuse(format!("is too small for a {scalar}")));
            }
            Ok(value) => value.pack(&mut bytes),
            Err(BadNumber::Fractional) => {
                return Err(refuse("is not a whole number; give a whole factor, as in 1..=1024:x2, or a list".into()));
            }
            Err(why) => return Err(refuse(why.explain(scalar))),
        }
    }
    Ok(bytes)
}

/// The number `digits · 10^exponent`.
struct Positive {
    digits: BigUint,
    exponent: i32,
}

fn power_of_ten(exponent: u32) -> BigUint {
    BigUint::from(10_u8).pow(exponent)
}

impl Positive {
    fn one() -> Positive {
        Positive { digits: 1_u8.into(), exponent: 0 }
    }

    /// A number without its sign.
    fn of(number: &Number) -> Result<Positive, String> {
        let ([digits], exponent) = aligned([number]);
        let exact = Positive { digits: digits.into_parts().1, exponent };
        Some(exact.rounded(SURE_DIGITS))
            .filter(|short| short.compare(&exact).is_eq())
            .ok_or_else(|| format!("has a number with more than {SURE_DIGITS} significant digits"))
    }

    fn rounded(&self, digits: usize) -> Positive {
        let excess = self.digits.to_string().len().saturating_sub(digits) as u32;
        let unit = power_of_ten(excess);
        Positive { digits: (&self.digits + &unit / 2_u8) / unit, exponent: self.exponent + excess as i32 }
    }

    /// Its digits for an exponent that is not above its own.
    fn scaled_to(&self, exponent: i32) -> BigUint {
        &self.digits * power_of_ten(self.exponent.abs_diff(exponent))
    }

    fn compare(&self, other: &Positive) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        self.scaled_to(exponent).cmp(&other.scaled_to(exponent))
    }

    fn times(&self, other: &Positive) -> Positive {
        Positive { digits: &self.digits * &other.digits, exponent: self.exponent + other.exponent }
            .rounded(WORKING_DIGITS)
    }

    fn over(&self, other: &Positive) -> Positive {
        let exponent = self.exponent - 2 * WORKING_DIGITS as i32;
        Positive { digits: self.scaled_to(exponent) / &other.digits, exponent: exponent - other.exponent }
            .rounded(WORKING_DIGITS)
    }

    fn square_root(&self) -> Positive {
        let half = self.exponent.div_euclid(2) - WORKING_DIGITS as i32;
        Positive { digits: self.scaled_to(2 * half).sqrt(), exponent: half }.rounded(WORKING_DIGITS)
    }

    /// The power `1 / degree`, as a product of repeated square roots: one for each 1 in that fraction's binary digits.
    fn root(mut self, degree: u64) -> Positive {
        let (mut product, mut remainder) = (Positive::one(), 1);
        // Four binary digits are worth more than a decimal one.
        for _ in 0..4 * WORKING_DIGITS {
            self = self.square_root();
            remainder *= 2;
            if remainder >= degree {
                remainder -= degree;
                product = product.times(&self);
            }
        }
        product
    }

    fn text(&self, sign: &str) -> String {
        let digits = self.digits.to_string();
        let significant = digits.trim_end_matches('0');
        format!("{sign}{significant}e{}", self.exponent + (digits.len() - significant.len()) as i32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Each;

    fn values(text: &str, scalar: Scalar) -> Result<Vec<Value>, String> {
        let Each::List(_, bytes) = Each::parse(text, scalar)? else { panic!("{text} gives no list") };
        Ok(bytes.chunks(scalar.size()).map(|bytes| Value::unpack(scalar, bytes).unwrap()).collect())
    }

    fn list(text: &str, scalar: Scalar) -> Result<Vec<Value>, String> {
        Ok(text.split_whitespace().map(|word| parse::value(word, scalar).unwrap()).collect())
    }

    #[test]
    fn values_are_those_that_their_decimals_read_as() {
        for (range, scalar, expected) in [
            ("1e-3..=1e3:x10", Scalar::Double, "1e-3 1e-2 0.1 1 10 100 1000"),
            ("1e-3..1:X10", Scalar::Float, "1e-3 1e-2 0.1"),
            ("1..=2:x1.1", Scalar::Double, "1 1.1 1.21 1.331 1.4641 1.61051 1.771561 1.9487171"),
            ("1..=0.125:x0.5", Scalar::Double, "1 0.5 0.25 0.125"),
            ("-1..=-100:x10", Scalar::Int, "-1 -10 -100"),
            ("16..=100:x1.5", Scalar::Int, "16 24 36 54 81"),
            ("3..3:x2", Scalar::Int, ""),
            ("1..=1024:log6", Scalar::Int, "1 4 16 64 256 1024"),
            ("1..1e4:LOG4", Scalar::Long, "1 10 100 1000"),
            ("-0.3..=-0.003:log3", Scalar::Double, "-0.3 -0.03 -0.003"),
            ("0.1..=0.7:log2", Scalar::Double, "0.1 0.7"),
            ("5..=5:log3", Scalar::Int, "5 5 5"),
            ("1..=4:log5", Scalar::Double, "1 1.41421356237309504880 2 2.82842712474619009760 4"),
            ("1..=10:log4", Scalar::Float, "1 2.15443469003188372176 4.64158883361277889241 10"),
        ] {
            assert_eq!(values(range, scalar), list(expected, scalar), "{range}");
        }
    }

    /// Among these is 1e23, which lies halfway between two doubles, so that the least error would show.
    #[test]
    fn every_power_of_ten_is_exact_after_thousands_of_steps() {
        let powers: Vec<_> = (-300..=300).map(|exponent| format!("1e{exponent}")).collect();
        let expected = list(&powers.join(" "), Scalar::Double);
        assert_eq!(values("1e-300..=1e300:x10", Scalar::Double), expected);
        let fine = values("1e-300..=1e300:log9601", Scalar::Double);
        assert_eq!(fine.map(|values| values.into_iter().step_by(16).collect()), expected);
    }

    #[test]
    fn every_power_of_two_is_exact() {
        let longs: Vec<_> = (0..63).map(|power| Value::Long(1 << power)).collect();
        assert_eq!(values("1..=4611686018427387904:log63", Scalar::Long).as_ref(), Ok(&longs));
        assert_eq!(values("1..9e18:x2", Scalar::Long), Ok(longs));
        let halves = std::iter::successors(Some(1.0), |value| Some(value / 2.0)).take_while(|value| *value > 1e-300);
        assert_eq!(values("1..1e-300:x0.5", Scalar::Double), Ok(halves.map(Value::Double).collect()));
    }

    #[test]
    fn what_cannot_be_stepped_through_is_refused() {
        for (range, scalar, cause) in [
            ("1..=10:log3", Scalar::Int, "has the value 3.1622776601683795, which is not a whole number"),
            ("1..=10:x1.5", Scalar::Long, "has the value 1.5, which is not a whole number"),
            ("1..=1e10:x10", Scalar::Int, "does not fit an int"),
            ("1..=100000000:x3", Scalar::Float, "has the value 43046721, which is an integer that a float would round"),
            ("1..=1e39:x10", Scalar::Float, "too large for a float"),
            ("1e-50..=1:log3", Scalar::Float, "too small for a float"),
            ("1..=2:x2", Scalar::Bool, "neither `true` nor `false`"),
            ("0..=10:x2", Scalar::Double, "touches or crosses 0"),
            ("-1..=10:log5", Scalar::Double, "touches or crosses 0"),
            ("10..=1:x2", Scalar::Double, "runs backward"),
            ("1..=10:x0.5", Scalar::Double, "runs backward"),
            ("1..=10:x1.0", Scalar::Double, "needs a factor"),
            ("1..=10:x0", Scalar::Double, "needs a factor"),
            ("1..=10:x-2", Scalar::Double, "needs a factor"),
            ("1..=10:x1.0000001", Scalar::Double, "more than 10000 values"),
            ("1..=10:log10001", Scalar::Double, "from 2 to 10000"),
            ("1..=10:log1", Scalar::Double, "from 2 to 10000"),
            ("1..10:log2.5", Scalar::Double, "from 1 to 10000"),
            ("1..10:log", Scalar::Double, "`log` is not a step"),
            ("1..10:*2", Scalar::Double, "`*2` is not a step"),
            (&format!("1..10:x2.{}1", "0".repeat(70)), Scalar::Int, "more than 48 significant digits"),
        ] {
            let message = values(range, scalar).unwrap_err();
            assert!(message.contains(cause), "{range} gives {message}");
        }
    }
}
