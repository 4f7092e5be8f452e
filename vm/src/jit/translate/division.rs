//! Division by a positive constant, as a product with its reciprocal (Granlund and Montgomery, 1994).
//!
//! Cranelift has its own, which corrects a negative quotient only once it has it, and needs two particular registers
//! even for an `i32`. Here the correction comes from the dividend's sign, and is ready in time.

use cranelift_codegen::ir::{InstBuilder, Value, types};

use super::Translator;
use crate::Type;

/// The least `shift` from `least` on, with its factor, such that `x * factor >> shift` is the floor of `x / divisor`
/// for each natural `x` of so many bits with their sign, and one less than the quotient for each negative one.
fn reciprocal(divisor: u64, bits: u32, least: u32) -> (u128, u32) {
    let candidates = (least..u128::BITS).map(|shift| ((1 << shift) / u128::from(divisor) + 1, shift));
    let mut exact = candidates.filter(|&(factor, shift)| {
        let excess = factor * u128::from(divisor) - (1 << shift);
        excess <= 1 << (shift - (bits - 1))
    });
    exact.next().expect("the excess is at most the divisor, which is below 2 to the power of `bits - 1`")
}

impl Translator<'_> {
    /// The quotient, rounded toward zero. `divisor` is above 2, and no power of two.
    pub(super) fn multiply_by_reciprocal(&mut self, ty: Type, a: Value, divisor: u64) -> Value {
        let floor = if ty.is_wide() {
            let (factor, shift) = reciprocal(divisor, 64, 64);
            let wrapped = self.word(factor as u64);
            let mut high = self.b.ins().smulhi(a, wrapped);
            if i64::try_from(factor).is_err() {
                // Read as signed, the factor was too small by 2⁶⁴.
                high = self.b.ins().iadd(high, a);
            }
            self.b.ins().sshr_imm_u(high, i64::from(shift - 64))
        } else {
            // The factor is below 2³², so the product fits.
            let (factor, shift) = reciprocal(divisor, 32, 32);
            let wide = self.b.ins().sextend(types::I64, a);
            let product = self.b.ins().imul_imm_u(wide, factor as i64);
            let floor = self.b.ins().sshr_imm_u(product, i64::from(shift));
            self.b.ins().ireduce(types::I32, floor)
        };
        let sign = self.b.ins().sshr_imm_u(a, if ty.is_wide() { 63 } else { 31 });
        self.b.ins().isub(floor, sign)
    }
}

#[cfg(test)]
mod tests {
    use super::reciprocal;

    #[test]
    fn a_reciprocal_fits_its_width_and_is_exact_at_the_extremes() {
        for bits in [32, 64] {
            let greatest = (1i128 << (bits - 1)) - 1;
            let near_powers = (2..bits - 1).flat_map(|power| [(1 << power) - 1, (1 << power) + 1]);
            for divisor in (3..2000).chain(near_powers).chain([greatest - 1, greatest]) {
                let (factor, shift) = reciprocal(divisor as u64, bits, bits);
                assert!(factor < 1 << bits, "{divisor}");
                let last_multiple = greatest / divisor * divisor;
                let magnitudes = [0, 1, divisor - 1, divisor, last_multiple - 1, last_multiple, greatest];
                for x in magnitudes.into_iter().flat_map(|x| [x, -x]).chain([-greatest - 1]) {
                    assert_eq!(((x * factor as i128) >> shift) + i128::from(x < 0), x / divisor, "{x} / {divisor}");
                }
            }
        }
    }
}
