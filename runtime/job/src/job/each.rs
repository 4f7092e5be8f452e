//! The values that a split gives to one scalar input, one after the other.

use cmm_vm::{Scalar, Value};
use num_bigint::{BigInt, Sign};

use super::geometric;
use crate::convert::BadNumber;
use crate::number::{Number, Range, aligned, nearest};
use crate::parse;
use crate::text::{ParseError, excerpt};

/// The values for one input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Each {
    /// Values of the input's type, [packed](Value::pack).
    List(Scalar, Vec<u8>),
    /// A range and its step, 1 if none is given. Each value is the nearest to the exact decimal `A + k·STEP`.
    Range(Range, Option<Number>),
}

impl Each {
    /// Reads a range for an input of this type: as [`Each::parse_range`] does, or with logarithmic steps, which give a
    /// list. Those are `A..B:xFACTOR` and `A..B:logCOUNT`. The error is a whole message.
    pub fn parse(text: &str, scalar: Scalar) -> Result<Each, String> {
        let Some((range, step)) = text.split_once(':').filter(|(_, step)| step.parse::<Number>().is_err()) else {
            return Each::parse_range(text).map_err(|error| error.to_string());
        };
        let range: Range = range.parse().map_err(|error: ParseError| error.to_string())?;
        let after = |prefix| step.trim().to_ascii_lowercase().strip_prefix(prefix)?.parse::<Number>().ok();
        let values = match (after("x"), after("log")) {
            (Some(factor), _) => geometric::by_factor(&range, &factor, scalar),
            (_, Some(count)) => geometric::by_count(&range, &count, scalar),
            _ => {
                let expected = "a step such as 0.25, a factor such as x10, or a number of values such as log25";
                return Err(ParseError::new(step, expected).to_string());
            }
        };
        values.map(|bytes| Each::List(scalar, bytes)).map_err(|cause| format!("the range {} {cause}", excerpt(text)))
    }

    /// Reads `A..B` or `A..B:STEP`, or the same with `..=`.
    pub fn parse_range(text: &str) -> Result<Each, ParseError> {
        Ok(match text.split_once(':') {
            Some((range, step)) => Each::Range(range.parse()?, Some(step.parse()?)),
            None => Each::Range(text.parse()?, None),
        })
    }
}

/// An input and the values that it takes.
#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub input: usize,
    pub scalar: Scalar,
    pub count: u64,
    pub each: Each,
    pub steps: RangeValues,
}

/// A range's values, as `(start + k·step) · 10^exponent`.
#[derive(Clone, Debug, Default)]
pub(super) struct RangeValues {
    pub start: BigInt,
    pub step: BigInt,
    pub exponent: i32,
    /// The start and the step, where every multiple that occurs fits 64 bits.
    small: Option<(i64, i64)>,
}

impl Axis {
    /// Checks the values against the input's type. The error is a clause that says what is wrong.
    pub fn new(input: usize, scalar: Scalar, each: Each) -> Result<Axis, String> {
        let (count, steps) = match &each {
            Each::List(given, bytes) if *given == scalar && bytes.len().is_multiple_of(scalar.size()) => {
                ((bytes.len() / scalar.size()) as u64, RangeValues::default())
            }
            Each::List(..) => return Err(format!("it needs values of the type {scalar}")),
            Each::Range(range, step) => RangeValues::new(scalar, range, step.as_ref().unwrap_or(&Number::from(1)))?,
        };
        Ok(Axis { input, scalar, count, each, steps })
    }

    /// Checks that a range whose start and step are written as integers has none that the input's type would round.
    pub fn check_integers(&self) -> Result<(), String> {
        let Each::Range(range, step) = &self.each else { return Ok(()) };
        if !range.start.is_written_as_integer() || !step.as_ref().is_none_or(Number::is_written_as_integer) {
            return Ok(());
        }
        // Of any two neighbours, one has the fewest trailing zero bits of all. So the value that needs the most
        // binary digits is among the two at either end.
        for index in (0..self.count.min(2)).chain(self.count.saturating_sub(2)..self.count) {
            let integer = (&self.steps.start + &self.steps.step * index).to_string();
            if let Err(why @ BadNumber::Inexact) = parse::value(&integer, self.scalar) {
                return Err(format!("{integer}, in the range {range}, {}", why.explain(self.scalar)));
            }
        }
        Ok(())
    }

    /// The value at a position below [`Axis::count`].
    pub fn value(&self, index: u64) -> Value {
        match &self.each {
            Each::List(_, bytes) => Value::unpack(self.scalar, &bytes[index as usize * self.scalar.size()..])
                .expect("the list holds whole values"),
            Each::Range(..) => self.steps.value(self.scalar, index),
        }
    }
}

impl RangeValues {
    fn new(scalar: Scalar, range: &Range, step: &Number) -> Result<(u64, RangeValues), String> {
        let ([start, end, stride], _) = aligned([&range.start, &range.end, step]);
        let distance = match stride.sign() {
            Sign::NoSign => return Err("the step is 0".to_owned()),
            Sign::Plus => end - start,
            Sign::Minus => start - end,
        };
        let (Some(distance), stride) = (distance.to_biguint(), stride.magnitude()) else {
            return Err(format!("the range {range} runs backward for a step of {step}"));
        };
        let count = (distance + stride - u8::from(!range.inclusive)) / stride;
        let count = i64::try_from(count).map_err(|_| format!("the range {range} has too many values"))?;

        let ([start, step], exponent) = aligned([&range.start, step]);
        let last = &start + &step * (count - 1).max(0);
        let fits = |digits: &BigInt| match scalar {
            Scalar::Bool => false,
            Scalar::Char => exponent == 0 && u8::try_from(digits).is_ok(),
            Scalar::Int => exponent == 0 && i32::try_from(digits).is_ok(),
            Scalar::Long => exponent == 0 && i64::try_from(digits).is_ok(),
            Scalar::Float => nearest::<f32>(digits, exponent).is_finite(),
            Scalar::Double => nearest::<f64>(digits, exponent).is_finite(),
        };
        if !fits(&start) || !fits(&last) {
            return Err(format!("the range {range} has values that its type, {scalar}, cannot hold"));
        }
        let small = i64::try_from(&last).and(i64::try_from(&start)).ok().zip(i64::try_from(&step).ok());
        Ok((count as u64, RangeValues { start, step, exponent, small }))
    }

    fn value(&self, scalar: Scalar, index: u64) -> Value {
        let small = self.small.map(|(start, step)| start.wrapping_add(step.wrapping_mul(index as i64)));
        let large = || &self.start + &self.step * index;
        // One division of exact operands rounds once, as reading the decimal would.
        let exact = |bits: u32, powers: u32| {
            let digits = small.filter(|digits| digits.unsigned_abs() >> bits == 0)?;
            let power = self.exponent.unsigned_abs();
            (power <= powers).then(|| (digits, 10_i64.pow(power)))
        };
        match scalar {
            Scalar::Float => Value::Float(
                exact(24, 10)
                    .map_or_else(|| nearest(&large(), self.exponent), |(digits, power)| digits as f32 / power as f32),
            ),
            Scalar::Double => Value::Double(
                exact(53, 18)
                    .map_or_else(|| nearest(&large(), self.exponent), |(digits, power)| digits as f64 / power as f64),
            ),
            _ => {
                let whole = small.unwrap_or_else(|| i64::try_from(large()).expect("both ends fit the type"));
                Value::from_bits(scalar, whole as u64)
            }
        }
    }
}
