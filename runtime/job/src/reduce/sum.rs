//! Exact sums of integers and doubles, which are the same in any order.

use std::io;

use multiversion::multiversion;
use num_bigint::{BigInt, Sign};

use super::cell::Cell;
use super::regular::Values;
use crate::codec::{DecodeError, Reader, Writer, require};

/// Every double is a whole multiple of 2⁻¹⁰⁷⁴, the unit of floating sums.
pub(super) const UNIT_BITS: u32 = 1074;
/// A bin takes the doubles of this many neighbouring exponents.
const BIN_BITS: u32 = 32;
/// More than the sum of 2⁶⁴ of the largest double needs.
const MAX_BYTES: usize = 280;

/// The kinds of stored sum. The last leaves out the zeros that units end in, of which a sum near 1 has a thousand.
const WHOLE: u8 = 0;
const FLOATING: u8 = 1;
const SHIFTED: u8 = 2;

/// A finite value as an integer, and the power of two that makes units of it.
#[inline(always)]
pub(super) fn in_units(value: f64) -> (i64, u32) {
    let bits = value.abs().to_bits();
    let shift = ((bits >> 52) as u32).saturating_sub(1);
    let significand = (bits - (u64::from(shift) << 52)) as i64;
    (if value.is_sign_negative() { -significand } else { significand }, shift)
}

/// The power of two that every value but NaN is less than twice of. It is not finite if one of them is infinite.
#[inline(always)]
pub(super) fn power_of_greatest(values: &[[u8; 8]]) -> f64 {
    // Unlike `max`, this is one instruction, and so many maxima at once fill some vector registers.
    let greater = |greatest: f64, other: f64| if other > greatest { other } else { greatest };
    let magnitude = |value: &[u8; 8]| f64::from_le_bytes(*value).abs();
    let ((groups, rest), mut greatest) = (values.as_chunks::<16>(), [0.0; 16]);
    for group in groups {
        greatest = std::array::from_fn(|lane| greater(greatest[lane], magnitude(&group[lane])));
    }
    let quarter: [f64; 4] =
        std::array::from_fn(|lane| (1..4).map(|part| greatest[4 * part + lane]).fold(greatest[lane], greater));
    let greatest = quarter.into_iter().chain(rest.iter().map(magnitude)).fold(0.0, greater);
    f64::from_bits(greatest.to_bits() & f64::INFINITY.to_bits())
}

/// Adds up the top 51 bits of two blocks of values at most.
///
/// Adding a large constant to a value rounds it to a multiple of that constant's last place, and the sum's bits then
/// count those places as an integer. Such counts add up exactly.
#[derive(Clone, Copy)]
pub(super) struct Places {
    rounder: f64,
    /// The sum of those bits, of which the constant's own are still to be taken off for each value.
    bits: u64,
    values: u64,
}

impl Places {
    /// For values below twice this power of two.
    #[inline(always)]
    pub fn below(power: f64) -> Places {
        Places { rounder: 6.0 * power, bits: 0, values: 0 }
    }

    #[inline(always)]
    fn place(self) -> f64 {
        self.rounder / 1.5 * f64::EPSILON
    }

    /// For what these leave.
    #[inline(always)]
    pub fn next(self) -> Places {
        Places::below(self.place() / 2.0)
    }

    /// Counts the places of a value, and gives the rest of it.
    #[inline(always)]
    pub fn take(&mut self, value: f64) -> f64 {
        let rounded = self.rounder + value;
        (self.bits, self.values) = (self.bits.wrapping_add(rounded.to_bits()), self.values + 1);
        value - (rounded - self.rounder)
    }

    /// Their sum in two parts, as a double does not hold the whole count.
    #[inline(always)]
    pub fn terms(self) -> [f64; 2] {
        let count = self.bits.wrapping_sub(self.rounder.to_bits().wrapping_mul(self.values)) as i64;
        [count & 0xFFFF, count & !0xFFFF].map(|part| part as f64 * self.place())
    }
}

/// Partial sums by exponent, so that adding a double is one integer addition. A term has 85 bits at most, so a bin
/// holds 2⁴² of them: far more than one stretch of output, after which the bins are emptied.
#[derive(Clone, Debug)]
struct Bins {
    sums: [i128; 64],
    used: u64,
}

impl Bins {
    /// Adds a value here if it is finite, and to `unbounded` if not.
    #[inline(always)]
    fn add(&mut self, value: f64, unbounded: &mut f64) {
        if !value.is_finite() {
            *unbounded += value;
            return;
        }
        let (signed, shift) = in_units(value);
        let bin = (shift / BIN_BITS) as usize;
        self.sums[bin] += i128::from(signed) * i128::from(1_i64 << (shift % BIN_BITS));
        self.used |= 1 << bin;
    }

    /// Adds at most [`BLOCK`](super::regular::BLOCK) values, mostly in vector registers. What is left below two sets of [`Places`], if anything,
    /// goes into the bins a value at a time.
    #[inline(always)]
    fn add_block(&mut self, values: &[[u8; 8]], unbounded: &mut f64) {
        let (power, values) = (power_of_greatest(values), values.iter().map(|value| f64::from_le_bytes(*value)));
        if !(1e-250..1e250).contains(&power) {
            return values.filter(|value| *value != 0.0).for_each(|value| self.add(value, unbounded));
        }
        let empty = [Places::below(power), Places::below(power).next()];
        let ([mut high, mut low], mut rests) = (empty, 0);
        for value in values.clone() {
            rests |= low.take(high.take(value)).to_bits();
        }
        let has_rests = f64::from_bits(rests) != 0.0;
        if has_rests && values.clone().any(f64::is_nan) {
            return self.add(f64::NAN, unbounded);
        }
        for term in [high.terms(), low.terms()].as_flattened() {
            self.add(*term, unbounded);
        }
        if has_rests {
            let [mut high, mut low] = empty;
            let rests = values.map(|value| low.take(high.take(value)));
            rests.filter(|rest| *rest != 0.0).for_each(|rest| self.add(rest, unbounded));
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sum {
    whole: i128,
    /// The sum of the infinities and NaNs, or 0; none until a floating value has come.
    unbounded: Option<f64>,
    /// The finite floating values that have left the bins, in units.
    units: BigInt,
    bins: Option<Box<Bins>>,
}

impl Sum {
    /// The most that a boxed one takes without bins.
    pub const MAX_UNBINNED_BYTES: usize = size_of::<Sum>() + MAX_BYTES;

    pub fn of_whole(whole: i128) -> Sum {
        Sum { whole, ..Sum::default() }
    }

    /// A floating sum of `digits` times 2 to the power `shift` units.
    pub fn of_units(digits: impl Into<BigInt>, shift: u32) -> Sum {
        Sum { unbounded: Some(0.0), units: digits.into() << shift, ..Sum::default() }
    }

    /// The arguments that [`Sum::of_units`] takes for it, with the fewest digits, if it is floating and finite.
    pub fn to_units(&self) -> Option<(BigInt, u32)> {
        let sum = self.clone().take();
        let units = (sum.unbounded == Some(0.0)).then(|| sum.units + (BigInt::from(sum.whole) << UNIT_BITS))?;
        let shift = units.trailing_zeros().unwrap_or(0) as u32;
        Some((units >> shift, shift))
    }

    /// Slower than [`Sum::add`], but without the kilobyte of the bins.
    pub fn add_unbinned(&mut self, cell: Cell) {
        match cell {
            Cell::Whole(_) => self.add(cell),
            Cell::Floating(value) if value.is_finite() => {
                let (digits, shift) = in_units(value);
                self.merge(Sum::of_units(digits, shift));
            }
            Cell::Floating(value) => *self.unbounded.get_or_insert(0.0) += value,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, cell: Cell) {
        match cell {
            Cell::Whole(value) => self.whole = self.whole.wrapping_add(value.into()),
            Cell::Floating(value) => {
                let (unbounded, bins) = self.floating();
                bins.add(value, unbounded);
            }
        }
    }

    /// Adds a column.
    pub fn add_all(&mut self, values: Values<'_>) {
        if values.is_floating() {
            let (unbounded, bins) = self.floating();
            add_floating(values, bins, unbounded);
        } else {
            self.whole = self.whole.wrapping_add(whole_sum(values));
        }
    }

    /// The sum in units, if it is finite.
    pub fn units(mut self) -> Option<BigInt> {
        let sum = self.take();
        (sum.unbounded.unwrap_or(0.0) == 0.0).then(|| sum.units + (BigInt::from(sum.whole) << UNIT_BITS))
    }

    #[inline]
    fn floating(&mut self) -> (&mut f64, &mut Bins) {
        let bins = self.bins.get_or_insert_with(|| Box::new(Bins { sums: [0; 64], used: 0 }));
        (self.unbounded.get_or_insert(0.0), bins)
    }

    /// Gives the sum so far, with nothing left in bins, and starts again from zero.
    pub fn take(&mut self) -> Sum {
        let mut bins = self.bins.take();
        let mut taken = std::mem::take(self);
        while let Some(bins) = bins.as_mut().filter(|bins| bins.used != 0) {
            let bin = bins.used.trailing_zeros();
            taken.units += BigInt::from(std::mem::take(&mut bins.sums[bin as usize])) << (bin * BIN_BITS);
            bins.used &= bins.used - 1;
        }
        self.bins = bins;
        taken
    }

    pub fn merge(&mut self, mut other: Sum) {
        let other = other.take();
        self.whole = self.whole.wrapping_add(other.whole);
        self.units += other.units;
        if let Some(unbounded) = other.unbounded {
            *self.unbounded.get_or_insert(0.0) += unbounded;
        }
    }

    /// The sum, if all its values are integers.
    pub fn whole(&self) -> Option<i128> {
        self.unbounded.is_none().then_some(self.whole)
    }

    /// Takes the sum, rounds it to a double, and divides that by `rows`.
    pub fn take_quotient(&mut self, rows: u64) -> f64 {
        let sum = self.take();
        match sum.unbounded {
            None => sum.whole as f64 / rows as f64,
            Some(unbounded) if unbounded != 0.0 => unbounded,
            Some(_) => {
                let units = sum.units + (BigInt::from(sum.whole) << UNIT_BITS);
                match rounded(&units, 0) {
                    total if total.is_finite() => total / rows as f64,
                    // The mean of finite values is finite even where their sum is not.
                    _ => rounded(&units, 64) / rows as f64 * (1_u128 << 64) as f64,
                }
            }
        }
    }

    /// The bytes that it holds beside its own.
    pub fn heap_size(&self) -> usize {
        self.units.bits() as usize / 8
    }

    /// Equal sums give equal bytes, which replicas compare.
    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        let no_units: &[u8] = &[];
        match (self.to_units(), self.unbounded) {
            (Some((digits, shift)), _) => writer.put((0_i128, SHIFTED, shift, digits.to_signed_bytes_le())),
            (None, None) => writer.put((self.whole, WHOLE, no_units)),
            // Processors differ in the NaN that infinity minus infinity gives.
            (None, Some(value)) => {
                writer.put((0_i128, FLOATING, if value.is_nan() { f64::NAN } else { value }, no_units))
            }
        }
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Sum, DecodeError> {
        let whole = reader.get()?;
        let (unbounded, shift): (_, u32) = match reader.get()? {
            WHOLE => (None, 0),
            FLOATING => (Some(reader.get()?), 0),
            SHIFTED => (Some(0.0), reader.get()?),
            _ => return Err(DecodeError::Malformed("an unknown kind of sum")),
        };
        let digits: &[u8] = reader.get()?;
        require(digits.len() + shift as usize / 8 <= MAX_BYTES, "a sum is too large")?;
        Ok(Sum { whole, unbounded, units: BigInt::from_signed_bytes_le(digits) << shift, bins: None })
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn add_floating(values: Values<'_>, bins: &mut Bins, unbounded: &mut f64) {
    values.for_each_block(
        #[inline(always)]
        |block| bins.add_block(block, unbounded),
    );
}

/// The sum of fewer than 2³¹ integers.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn whole_sum(values: Values<'_>) -> i128 {
    // The low sum wraps, and the sum of the high halves tells by how much.
    let (mut high, mut low) = (0_i64, 0_i64);
    values.for_each(
        #[inline(always)]
        |_, cell| {
            if let Cell::Whole(value) = cell {
                high = high.wrapping_add(value >> 32);
                low = low.wrapping_add(value);
            }
        },
    );
    (i128::from(high) << 32) + i128::from(low.wrapping_sub(high << 32))
}

/// The double nearest to `digits` times 2 to the power `exponent`. The digits are positive and have over 60 bits. If they
/// are not exact, the true value is a fraction more.
pub(super) fn scaled_to_double(digits: BigInt, exponent: i64, is_exact: bool) -> f64 {
    // One more bit, which is set for a fraction, keeps a value that is near a tie from looking like one.
    let (digits, shift) = ((digits << 1_u8) + u8::from(!is_exact), exponent - 1 + i64::from(UNIT_BITS));
    let Ok(dropped @ 1..) = u64::try_from(-shift) else { return rounded(&(digits << shift), 0) };
    if digits.bits() >= dropped + 53 {
        return rounded(&digits, dropped);
    }
    // The value is subnormal, so it is rounded to whole units.
    let units = u64::try_from(&digits >> dropped).expect("under 53 bits are left");
    let up = digits.bit(dropped - 1) && (units % 2 == 1 || digits.trailing_zeros() < Some(dropped - 1));
    f64::from_bits(units + u64::from(up))
}

/// The double nearest to so many units, ties to even. A sum too large for a double can be halved some times.
fn rounded(units: &BigInt, halvings: u64) -> f64 {
    let magnitude = units.magnitude();
    let shift = magnitude.bits().saturating_sub(53);
    let significand = u64::try_from(magnitude >> shift).expect("53 bits are left");
    let half = shift > 0 && magnitude.bit(shift - 1);
    let up = half && (significand % 2 == 1 || magnitude.trailing_zeros() < Some(shift - 1));
    // The significand's top bit, and any carry out of it, add to the exponent's field.
    let bits = (shift - halvings).min(2047) * (1 << 52) + significand + u64::from(up);
    let value = f64::from_bits(bits.min(f64::INFINITY.to_bits()));
    if units.sign() == Sign::Minus { -value } else { value }
}

#[cfg(test)]
mod tests {
    use cmm_vm::Scalar;
    use proptest::prelude::*;

    use super::*;

    fn sum(values: &[f64]) -> Sum {
        let mut sum = Sum::default();
        values.iter().for_each(|&value| sum.add(Cell::Floating(value)));
        sum
    }

    #[test]
    fn a_sum_is_rounded_once() {
        let tie = 2.0_f64.powi(-53);
        assert_eq!(sum(&[1e100, 1.0, -1e100, 0.5]).take_quotient(1), 1.5);
        assert_eq!(sum(&[1.0, tie]).take_quotient(1), 1.0);
        assert_eq!(sum(&[1.0, tie, 5e-324]).take_quotient(1), 1.0 + 2.0 * tie);
        assert_eq!(sum(&[f64::MAX, f64::MAX, -f64::MAX]).take_quotient(1), f64::MAX);
    }

    #[test]
    fn a_mean_survives_a_sum_that_overflows() {
        assert_eq!(sum(&[f64::MAX; 4]).take_quotient(1), f64::INFINITY);
        assert_eq!(sum(&[-f64::MAX; 4]).take_quotient(4), -f64::MAX);
    }

    #[test]
    fn infinities_and_nan_add_as_they_do_in_floating_arithmetic() {
        assert_eq!(sum(&[1.0, f64::NEG_INFINITY]).take_quotient(1), f64::NEG_INFINITY);
        assert!(sum(&[f64::INFINITY, 1.0, f64::NEG_INFINITY]).take_quotient(1).is_nan());
        assert!(sum(&[f64::NAN, 1.0]).take_quotient(1).is_nan());
    }

    #[test]
    fn a_nan_or_an_infinity_anywhere_in_a_column_decides_its_sum() {
        for (special, place) in
            [f64::NAN, f64::NEG_INFINITY].into_iter().flat_map(|value| [0, 17, 39].map(|at| (value, at)))
        {
            let (mut column, mut sum) = ([1.5_f64.to_le_bytes(); 40], Sum::default());
            column[place] = special.to_le_bytes();
            sum.add_all(Values::packed(Scalar::Double, column.as_flattened()));
            assert_eq!(sum.take_quotient(1).to_string(), special.to_string());
        }
    }

    #[test]
    fn integers_join_a_floating_sum_unrounded() {
        let mut mixed = sum(&[-(2.0_f64.powi(62))]);
        mixed.add(Cell::Whole((1 << 62) + 1));
        assert_eq!((mixed.whole(), mixed.take_quotient(1)), (None, 1.0));
    }

    fn finite() -> impl Strategy<Value = f64> {
        any::<u64>().prop_map(f64::from_bits).prop_filter("finite", |value| value.is_finite())
    }

    proptest! {
        #[test]
        fn two_values_add_as_the_processor_adds_them(a in finite(), near in 0..60_u64 << 52, negate: bool) {
            let b = f64::from_bits(a.abs().to_bits().saturating_sub(near)) * if negate { -1.0 } else { 1.0 };
            prop_assert_eq!(sum(&[a, b]).take_quotient(1), a + b);
        }

        #[test]
        fn a_column_adds_as_its_values_do(
            parts in prop::collection::vec((any::<i64>(), 0..1100_i32), 1..700),
            lowest in -1130..1000_i32,
            spread in prop::sample::select(&[1, 10, 40, 1100][..]),
        ) {
            let scaled = |&(digits, exponent): &(i64, i32)| digits as f64 * 2_f64.powi(-500) * 2_f64.powi(500 + lowest + exponent % spread);
            let (longs, doubles): (Vec<_>, Vec<_>) = parts.iter().map(|part| (part.0.to_le_bytes(), scaled(part).to_le_bytes())).unzip();
            for column in [Values::packed(Scalar::Long, longs.as_flattened()), Values::packed(Scalar::Double, doubles.as_flattened())] {
                let (mut single, mut bulk) = (Sum::default(), Sum::default());
                (0..parts.len()).for_each(|row| single.add(column.get(row)));
                bulk.add_all(column);
                let [single, bulk] = [single.take(), bulk.take()].map(|sum| (sum.whole, sum.units, format!("{:?}", sum.unbounded)));
                prop_assert_eq!(single, bulk);
            }
        }

        #[test]
        fn values_cancel_exactly_across_merged_sums(noise in prop::collection::vec(finite(), 0..40), kept in finite()) {
            let mut total = sum(&noise);
            total.add(Cell::Floating(kept));
            total.merge(sum(&noise.iter().rev().map(|value| -value).collect::<Vec<_>>()));
            prop_assert_eq!(total.take_quotient(1), kept);
        }
    }
}
