//! The exact sums of some values and of their squares. A variance from them is rounded once, so it stays right for
//! values that lie close together far from zero.

use std::io;

use cmm_vm::Scalar;
use cmm_vm::summary::Total;
use multiversion::multiversion;
use multiversion::target::target_cfg_f;
use num_bigint::{BigInt, Sign};

use super::cell::Cell;
use super::compact::CompactSum;
use super::regular::{BLOCK, Values};
use super::sum::{Places, Sum, UNIT_BITS, in_units, power_of_greatest, scaled_to_double};
use crate::codec::{DecodeError, Reader, Writer, require};

/// The square of a value between these, and what rounding takes from it, neither overflow nor underflow.
const SMALLEST: f64 = 1e-130;
const LARGEST: f64 = 1e130;

/// More than the sum of 2⁶⁴ squares of the largest double needs.
const MAX_BYTES: usize = 560;

/// What a variance is turned into.
#[derive(Clone, Copy)]
pub(super) enum Spread {
    Variance,
    Deviation,
    StandardError,
}

#[derive(Clone, Debug)]
pub(super) struct Moments {
    sum: CompactSum,
    squares: CompactSum,
    /// The squares that are no sum of two doubles or come from a device, in the square of a sum's unit.
    rare_squares: BigInt,
}

/// Whether [`square`] is exact for a value.
#[inline(always)]
fn is_ordinary(value: f64) -> bool {
    (SMALLEST..LARGEST).contains(&value.abs()) || value == 0.0
}

/// The rounded square and its error, by Dekker's product. Unlike `fma` it is fast on every processor.
#[inline(always)]
fn square(value: f64) -> (f64, f64) {
    let scaled = value * 134_217_729.0;
    let high = scaled - (scaled - value);
    let (low, rounded) = (value - high, value * value);
    (rounded, ((high * high - rounded) + 2.0 * high * low) + low * low)
}

/// The sum of a block and that of its squares, in one pass in vector registers. There are none if
/// a value has bits too far below the greatest, which takes a ratio of some 2²³.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn sums_of_block(block: &[[u8; 8]]) -> Option<([Places; 2], [Places; 3])> {
    let power = power_of_greatest(block);
    if !(1e-100..1e100).contains(&power) {
        return None;
    }
    let (mut high, mut high_squares) = (Places::below(power), Places::below(2.0 * power * power));
    let (mut low, mut middle_squares) = (high.next(), high_squares.next());
    let (mut low_squares, mut rests) = (middle_squares.next(), 0);
    for value in block.iter().map(|value| f64::from_le_bytes(*value)) {
        // A value so small that its square would underflow leaves a rest of its own.
        let (rounded, error) = match target_cfg_f!(target_feature = "fma") {
            true => (value * value, value.mul_add(value, -(value * value))),
            false => square(value),
        };
        rests |= low.take(high.take(value)).to_bits();
        rests |= middle_squares.take(high_squares.take(rounded)).to_bits();
        rests |= low_squares.take(middle_squares.take(error)).to_bits();
    }
    (f64::from_bits(rests) == 0.0).then_some(([high, low], [high_squares, middle_squares, low_squares]))
}

impl Moments {
    pub const MAX_UNBINNED_BYTES: usize = size_of::<Moments>() + 2 * Sum::MAX_UNBINNED_BYTES + MAX_BYTES;

    pub fn new() -> Moments {
        Moments { sum: CompactSum::ZERO, squares: CompactSum::ZERO, rare_squares: BigInt::ZERO }
    }

    #[inline(always)]
    pub fn add(&mut self, cell: Cell, is_binned: bool) {
        self.sum.add(cell, is_binned);
        self.add_square(cell, is_binned);
    }

    #[inline(always)]
    fn add_square(&mut self, cell: Cell, is_binned: bool) {
        match cell {
            Cell::Whole(value) => match value.checked_mul(value) {
                Some(square) => self.squares.add(Cell::Whole(square), is_binned),
                None => self.add_rare_square((value, UNIT_BITS)),
            },
            Cell::Floating(value) if is_ordinary(value) => {
                let (rounded, error) = square(value);
                self.squares.add(Cell::Floating(rounded), is_binned);
                self.squares.add(Cell::Floating(error), is_binned);
            }
            Cell::Floating(value) if value.is_finite() => self.add_rare_square(in_units(value)),
            // The sum tells of it.
            Cell::Floating(_) => {}
        }
    }

    #[cold]
    fn add_rare_square(&mut self, (digits, shift): (i64, u32)) {
        self.rare_squares += BigInt::from(i128::from(digits).pow(2)) << (2 * shift);
    }

    /// The values are added to `beside` too, which saves summing them twice.
    pub fn add_all(&mut self, values: Values<'_>, is_binned: bool, mut beside: Option<&mut CompactSum>) {
        if !is_binned || !values.is_floating() {
            beside.into_iter().chain([&mut self.sum]).for_each(|sum| sum.add_all(values, is_binned));
            return values.for_each(|_, cell| self.add_square(cell, is_binned));
        }
        values.for_each_block(|block| {
            let Some((sum, squares)) = sums_of_block(block) else {
                beside
                    .iter_mut()
                    .for_each(|sum| sum.add_all(Values::packed(Scalar::Double, block.as_flattened()), true));
                return self.add_wide_block(block);
            };
            for term in sum.into_iter().flat_map(Places::terms).map(Cell::Floating) {
                self.sum.add(term, true);
                beside.iter_mut().for_each(|sum| sum.add(term, true));
            }
            squares.into_iter().flat_map(Places::terms).for_each(|term| self.squares.add(Cell::Floating(term), true));
        });
    }

    /// Adds values that differ widely in size.
    fn add_wide_block(&mut self, block: &[[u8; 8]]) {
        let values = block.iter().map(|value| f64::from_le_bytes(*value));
        if !values.clone().fold(true, |all, value| all & is_ordinary(value)) {
            return values.for_each(|value| self.add(Cell::Floating(value), true));
        }
        let (mut squares, mut errors) = ([[0; 8]; BLOCK], [[0; 8]; BLOCK]);
        for ((rounded, error), places) in values.map(square).zip(squares.iter_mut().zip(&mut errors)) {
            (*places.0, *places.1) = (rounded.to_le_bytes(), error.to_le_bytes());
        }
        for terms in [squares, errors] {
            self.squares.add_all(Values::packed(Scalar::Double, terms[..block.len()].as_flattened()), true);
        }
        self.sum.add_all(Values::packed(Scalar::Double, block.as_flattened()), true);
    }

    pub fn add_total(&mut self, total: Total) {
        if let Total::Squares { digits, shift } = total {
            self.rare_squares += BigInt::from(digits) << shift;
        } else if let Some(sum) = CompactSum::of_total(total) {
            self.sum.merge(sum);
        }
    }

    pub fn merge(&mut self, other: Moments) {
        self.sum.merge(other.sum);
        self.squares.merge(other.squares);
        self.rare_squares += other.rare_squares;
    }

    /// Gives the sums so far, and starts again. It keeps its bins.
    pub fn take(&mut self) -> Moments {
        let (sum, squares) = (self.sum.take(true).into(), self.squares.take(true).into());
        Moments { sum, squares, rare_squares: std::mem::take(&mut self.rare_squares) }
    }

    /// The spread of so many values, with n − 1 for the degrees of freedom. It is NaN for one value, or if one is not
    /// finite.
    pub fn spread(&self, count: u64, spread: Spread) -> f64 {
        let (Some(sum), Some(squares), 2..) = (self.sum.to_sum().units(), self.squares.to_sum().units(), count) else {
            return f64::NAN;
        };
        // n Σx² − (Σx)², without the zeros that the sum ends in, which would only make the arithmetic slow.
        let zeros = sum.trailing_zeros().unwrap_or(0);
        let sum = sum >> zeros;
        let numerator = ((squares << UNIT_BITS) + &self.rare_squares) * count - ((&sum * &sum) << (2 * zeros));
        if numerator.sign() != Sign::Plus {
            return 0.0;
        }
        let mut denominator = BigInt::from(count) * (count - 1);
        if let Spread::StandardError = spread {
            denominator *= count;
        }
        // The quotient gets some 256 bits, so that its root has more than a double holds. The shift is even for the root.
        let shift = (256 + denominator.bits() as i64 - numerator.bits() as i64) & !1;
        let scaled = if shift >= 0 { &numerator << shift } else { &numerator >> -shift };
        let quotient = &scaled / &denominator;
        let is_exact = &quotient * &denominator == scaled && numerator.trailing_zeros().unwrap_or(0) as i64 >= -shift;
        let exponent = -2 * i64::from(UNIT_BITS) - shift;
        match spread {
            Spread::Variance => scaled_to_double(quotient, exponent, is_exact),
            Spread::Deviation | Spread::StandardError => {
                let root = quotient.sqrt();
                let is_exact = is_exact && &root * &root == quotient;
                scaled_to_double(root, exponent / 2, is_exact)
            }
        }
    }

    pub fn heap_size(&self) -> usize {
        size_of::<Moments>() + self.sum.heap_size() + self.squares.heap_size() + self.rare_squares.bits() as usize / 8
    }

    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        self.sum.to_sum().write(writer)?;
        // Threads and devices divide the squares between the two sums in different ways.
        if writer.is_for_comparison {
            let squares = self.squares.to_sum().units().map(|squares| (squares << UNIT_BITS) + &self.rare_squares);
            return writer.put(squares.map(|squares| squares.to_signed_bytes_le()));
        }
        self.squares.to_sum().write(writer)?;
        writer.put(self.rare_squares.to_signed_bytes_le())
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Moments, DecodeError> {
        let (sum, squares, rare): (_, _, &[u8]) = (Sum::read(reader)?.into(), Sum::read(reader)?.into(), reader.get()?);
        require(rare.len() <= MAX_BYTES, "a sum is too large")?;
        Ok(Moments { sum, squares, rare_squares: BigInt::from_signed_bytes_le(rare) })
    }
}
