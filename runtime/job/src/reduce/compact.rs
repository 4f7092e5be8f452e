//! An exact sum that mostly takes 24 bytes, as a row may have a million of them.

use std::io;

use cmm_vm::summary::Total;

use super::cell::Cell;
use super::number::Number;
use super::regular::Values;
use super::sum::{Sum, UNIT_BITS, in_units};
use crate::codec::{DecodeError, Reader, Writer, require};

/// An `i128` that is aligned as a word is.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed(8))]
pub(super) struct Digits(i128);

#[derive(Clone, Debug)]
pub(super) enum CompactSum {
    /// Only integers have come.
    Whole(Digits),
    /// A floating sum of so many units, times 2 to this power.
    Scaled(Digits, u32),
    General(Box<Sum>),
}

use CompactSum::{General, Scaled, Whole};

/// The sum of two terms, each some digits and their shift, if it surely fits at the lower shift.
#[inline(always)]
fn quick_sum(a: (i128, u32), b: (i128, u32)) -> Option<(i128, u32)> {
    if b.0 == 0 {
        return Some(a);
    }
    let ((low, shift), (high, high_shift)) = if a.1 <= b.1 { (a, b) } else { (b, a) };
    let has_room = high.unsigned_abs().leading_zeros() > high_shift - shift;
    has_room.then(|| Some((low.checked_add(high << (high_shift - shift))?, shift)))?
}

impl CompactSum {
    pub const ZERO: CompactSum = Whole(Digits(0));

    /// What a total adds to the sum of its values, if anything.
    pub fn of_total(total: Total) -> Option<CompactSum> {
        match total {
            Total::Whole(digits) => Some(Whole(Digits(digits))),
            Total::Floating { digits, shift } => Some(Scaled(Digits(digits), shift)),
            Total::NotFinite(value) => {
                let mut sum = CompactSum::ZERO;
                sum.add_unbinned(Cell::Floating(value));
                Some(sum)
            }
            Total::Count(_) | Total::Squares { .. } | Total::InBin { .. } | Total::Extremes(_) | Total::Length(_) => {
                None
            }
        }
    }

    /// With `is_binned`, floating values are added more quickly, in a kilobyte of memory.
    #[inline(always)]
    pub fn add(&mut self, cell: Cell, is_binned: bool) {
        match (&mut *self, cell) {
            (Whole(sum), Cell::Whole(value)) => sum.0 = sum.0.wrapping_add(value.into()),
            _ if is_binned => self.general().add(cell),
            (Scaled(own, own_shift), Cell::Floating(value)) if value.is_finite() => {
                let (digits, shift) = in_units(value);
                match quick_sum((own.0, *own_shift), (digits.into(), shift)) {
                    Some(sum) => (own.0, *own_shift) = sum,
                    None => self.add_unbinned(cell),
                }
            }
            _ => self.add_unbinned(cell),
        }
    }

    /// Adds to one of many sums that each get few values. With `may_bin`, one that has outgrown its digits gets bins.
    #[inline(always)]
    pub fn add_to_cell(&mut self, cell: Cell, may_bin: bool) {
        /// The first value leaves this many bits below its own for later ones.
        const SLACK: u32 = 28;
        match (&mut *self, cell) {
            (Scaled(own, own_shift), Cell::Floating(value)) if value.is_finite() => {
                let (Digits(before), (digits, shift)) = (*own, in_units(value));
                let up = shift.wrapping_sub(*own_shift);
                match before.checked_add(i128::from(digits) * i128::from(1_i64 << (up % 64))) {
                    Some(sum) if up < 63 => *own = Digits(sum),
                    _ => self.add_rarely(cell, may_bin),
                }
            }
            (Whole(Digits(0)), Cell::Floating(value)) if value.is_normal() => {
                let (digits, shift) = in_units(value);
                *self = Scaled(Digits(i128::from(digits) << SLACK.min(shift)), shift.saturating_sub(SLACK));
            }
            (Whole(sum), Cell::Whole(value)) => sum.0 = sum.0.wrapping_add(value.into()),
            _ => self.add_rarely(cell, may_bin),
        }
    }

    #[inline(never)]
    fn add_rarely(&mut self, cell: Cell, may_bin: bool) {
        self.add(cell, may_bin && matches!(self, General(_)));
    }

    pub fn is_whole_zero(&self) -> bool {
        matches!(self, Whole(Digits(0)))
    }

    /// The nearest double to its digits, if that takes no more than one rounding.
    fn rounded_quickly(&self) -> Option<f64> {
        let &Scaled(Digits(digits), shift) = self else { return None };
        let exponent = u64::from(shift)
            .checked_sub(u64::from(UNIT_BITS) - 1023)
            .filter(|exponent| (1..2047).contains(exponent))?;
        Some(digits as f64 * f64::from_bits(exponent << 52))
    }

    pub fn to_number(&self) -> Number {
        match *self {
            Whole(Digits(whole)) => Number::Whole(whole),
            _ => self.rounded_quickly().map_or_else(|| Number::of_sum(self.to_sum()), Number::Floating),
        }
    }

    /// A single value with this sum, if one is easily found.
    pub fn to_cell(&self) -> Option<Cell> {
        match *self {
            Whole(Digits(whole)) => whole.try_into().ok().map(Cell::Whole),
            Scaled(digits, _) if { digits.0 }.unsigned_abs() < 1 << f64::MANTISSA_DIGITS => {
                self.rounded_quickly().filter(|value| value.is_finite()).map(Cell::Floating)
            }
            _ => None,
        }
    }

    fn add_unbinned(&mut self, cell: Cell) {
        let term = match cell {
            Cell::Whole(value) => Some((value, UNIT_BITS)),
            Cell::Floating(value) => value.is_finite().then(|| in_units(value)),
        };
        if term.and_then(|(digits, shift)| self.add_scaled(digits.into(), shift)).is_none() {
            self.general().add_unbinned(cell);
        }
    }

    /// Adds a column.
    pub fn add_all(&mut self, values: Values<'_>, is_binned: bool) {
        if is_binned {
            self.general().add_all(values);
        } else {
            values.for_each(|_, cell| self.add(cell, false));
        }
    }

    /// Adds a term of a floating sum, if the digits have room for it.
    fn add_scaled(&mut self, digits: i128, shift: u32) -> Option<()> {
        let (own, own_shift) = match *self {
            Whole(Digits(whole)) => (whole, UNIT_BITS),
            Scaled(Digits(own), own_shift) => (own, own_shift),
            General(_) => return None,
        };
        let terms = [(own, own_shift), (digits, shift)].into_iter().filter(|(digits, _)| *digits != 0);
        let terms = terms.map(|(digits, shift)| (digits >> digits.trailing_zeros(), shift + digits.trailing_zeros()));
        let lowest = terms.clone().map(|(_, shift)| shift).min().unwrap_or(0);
        let mut sum = 0_i128;
        for (digits, shift) in terms {
            let aligned = digits.checked_shl(shift - lowest).filter(|aligned| aligned >> (shift - lowest) == digits)?;
            sum = sum.checked_add(aligned)?;
        }
        *self = Scaled(Digits(sum), lowest);
        Some(())
    }

    pub fn merge(&mut self, other: CompactSum) {
        let fits = match (&mut *self, &other) {
            (Whole(sum), Whole(more)) => {
                sum.0 = sum.0.wrapping_add(more.0);
                Some(())
            }
            (Scaled(own, own_shift), &Scaled(more, shift))
                if let Some(sum) = quick_sum((own.0, *own_shift), (more.0, shift)) =>
            {
                (own.0, *own_shift) = sum;
                Some(())
            }
            (_, Whole(Digits(0))) => Some(()),
            (Whole(Digits(0)), &Scaled(more, shift)) => {
                *self = Scaled(more, shift);
                Some(())
            }
            (_, Whole(more)) => self.add_scaled(more.0, UNIT_BITS),
            (_, Scaled(more, shift)) => self.add_scaled(more.0, *shift),
            (_, General(_)) => None,
        };
        if fits.is_none() {
            self.general().merge(other.to_sum());
        }
    }

    #[inline(always)]
    fn general(&mut self) -> &mut Sum {
        if !matches!(self, General(_)) {
            *self = General(Box::new(self.to_sum()));
        }
        let General(sum) = self else { unreachable!("it has just been made so") };
        sum
    }

    pub fn to_sum(&self) -> Sum {
        match self {
            Whole(whole) => Sum::of_whole(whole.0),
            Scaled(digits, shift) => Sum::of_units(digits.0, *shift),
            General(sum) => Sum::clone(sum),
        }
    }

    /// Gives the sum so far, and starts again from zero. With `is_binned` the bins stay for the next values.
    pub fn take(&mut self, is_binned: bool) -> Sum {
        match self {
            General(sum) if is_binned => sum.take(),
            _ => std::mem::replace(self, CompactSum::ZERO).to_sum(),
        }
    }

    /// Writes it without the work of a [`Sum`], where it needs none. Equal sums give equal bytes.
    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        match *self {
            Whole(Digits(whole)) => writer.put((0_u8, whole)),
            Scaled(Digits(0), _) => writer.put((1_u8, 0_i128, 0_u32)),
            Scaled(Digits(digits), shift) => {
                writer.put((1_u8, digits >> digits.trailing_zeros(), shift + digits.trailing_zeros()))
            }
            General(ref sum) => match CompactSum::from(Sum::clone(sum)) {
                General(sum) => writer.put(2_u8).and_then(|()| sum.write(writer)),
                compact => compact.write(writer),
            },
        }
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<CompactSum, DecodeError> {
        Ok(match reader.choice(&[0, 1, 2])? {
            0 => Whole(Digits(reader.get()?)),
            1 => {
                let (digits, shift) = reader.get()?;
                require(shift <= 2 * UNIT_BITS + 64, "a sum is too large")?;
                Scaled(Digits(digits), shift)
            }
            _ => Sum::read(reader)?.into(),
        })
    }

    /// The bytes that it holds beside its own.
    pub fn heap_size(&self) -> usize {
        if let General(sum) = self { size_of::<Sum>() + sum.heap_size() } else { 0 }
    }
}

impl From<Sum> for CompactSum {
    fn from(sum: Sum) -> CompactSum {
        let scaled = || sum.to_units().and_then(|(digits, shift)| Some(Scaled(Digits(digits.try_into().ok()?), shift)));
        sum.whole().map(|whole| Whole(Digits(whole))).or_else(scaled).unwrap_or_else(|| General(Box::new(sum)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The spreads lie on both sides of what the digits hold.
    fn cells() -> impl Strategy<Value = Vec<Cell>> {
        let cell = |(lowest, spread): (i32, i32)| {
            prop_oneof![
                20 => (any::<i64>(), 0..spread).prop_map(move |(digits, exponent)| {
                    Cell::Floating(digits as f64 * 2_f64.powi(-500) * 2_f64.powi(500 + lowest + exponent))
                }),
                2 => any::<i64>().prop_map(Cell::Whole),
                1 => prop::sample::select(&[0.0, -0.0, 5e-324, f64::INFINITY][..]).prop_map(Cell::Floating),
            ]
        };
        (prop::sample::select(&[-1130, -60, 0, 400][..]), prop::sample::select(&[1, 60, 75, 120][..]))
            .prop_flat_map(move |range| prop::collection::vec(cell(range), 0..12))
    }

    proptest! {
        #[test]
        fn it_adds_and_merges_as_the_general_sum_does(first in cells(), second in cells()) {
            let (mut general, mut merged, mut in_cell) = (Sum::default(), CompactSum::ZERO, CompactSum::ZERO);
            for cells in [first, second] {
                let mut part = CompactSum::ZERO;
                for cell in cells {
                    general.add(cell);
                    part.add(cell, false);
                    in_cell.add_to_cell(cell, true);
                }
                merged.merge(part);
            }
            let essence = |mut sum: Sum| (sum.whole(), sum.to_units(), sum.take_quotient(1).to_bits());
            prop_assert_eq!(essence(CompactSum::from(general.clone()).to_sum()), essence(general.clone()));
            let bytes = |sum: &CompactSum| {
                let mut bytes = Vec::new();
                sum.write(&mut Writer::unversioned(&mut bytes)).unwrap();
                sum.to_number().output(&mut bytes);
                bytes
            };
            prop_assert_eq!(bytes(&in_cell), bytes(&General(Box::new(general.clone()))));
            prop_assert_eq!(essence(merged.to_sum()), essence(general));
        }
    }
}
