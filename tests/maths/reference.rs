//! The true value of a call, from an arbitrary-precision library, and a result's distance from it.

use astro_float_num::{BigFloat, Consts, RoundingMode};

use crate::calls::Call;

const PRECISION: usize = 192;
/// Asking for correct rounding would never end on a result that is exact.
const MODE: RoundingMode = RoundingMode::None;

pub struct Reference(Consts);

impl Reference {
    pub fn new() -> Reference {
        Reference(Consts::new().unwrap())
    }

    /// The error of a result in units in the last place, for a call with no special value.
    pub fn ulps(&mut self, call: &Call, result: f64) -> f64 {
        let truth = self.value(call);
        if result.is_nan() || (!truth.is_zero() && truth.is_negative() != result.is_sign_negative()) {
            return f64::INFINITY;
        }
        // Infinity counts as the power of two after the greatest value, and so does all beyond it.
        let overflow = scaled(big(1.0), 2 - call.kind.min_exponent());
        let truth = truth.abs().min(&overflow);
        let result = if result.is_infinite() { overflow } else { big(result.abs()) };
        let binade = if truth.is_zero() { i32::MIN } else { truth.exponent().unwrap() - 1 };
        let last_place = binade.max(call.kind.min_exponent()) + 1 - call.kind.digits();
        approximate(&scaled(result.sub(&truth, PRECISION, MODE), -last_place))
    }

    fn value(&mut self, call: &Call) -> BigFloat {
        let (x, y, constants) = (big(call.x), big(call.y), &mut self.0);
        match call.function {
            "exp" => self.exp(&x),
            "log" => x.ln(PRECISION, MODE, constants),
            "log2" => x.log2(PRECISION, MODE, constants),
            "log10" => x.log10(PRECISION, MODE, constants),
            "sin" => x.sin(PRECISION, MODE, constants),
            "cos" => x.cos(PRECISION, MODE, constants),
            "tan" => x.tan(PRECISION, MODE, constants),
            "asin" => x.asin(PRECISION, MODE, constants),
            "acos" => x.acos(PRECISION, MODE, constants),
            "atan" => x.atan(PRECISION, MODE, constants),
            "tanh" => big(call.x.clamp(-100.0, 100.0)).tanh(PRECISION, MODE, constants),
            // The first term of the series, where 1 + x would need more bits than there are.
            "expm1" | "log1p" | "sinh" if call.x.abs() < 1e-30 => x,
            "expm1" => self.exp(&x).sub(&big(1.0), PRECISION, MODE),
            "log1p" => x.add(&big(1.0), PRECISION, MODE).ln(PRECISION, MODE, constants),
            "sinh" => scaled(self.exp(&x).sub(&self.exp(&x.neg()), PRECISION, MODE), -1),
            "cosh" => scaled(self.exp(&x).add(&self.exp(&x.neg()), PRECISION, MODE), -1),
            "cbrt" => x.cbrt(PRECISION, MODE),
            "atan2" => {
                let angle = x.div(&y, PRECISION, MODE).atan(PRECISION, MODE, constants);
                let half_turns = if call.y < 0.0 { call.x.signum() } else { 0.0 };
                angle.add(&constants.pi(PRECISION, MODE).mul(&big(half_turns), PRECISION, MODE), PRECISION, MODE)
            }
            "pow" | "nroot" => {
                let exponent = if call.function == "pow" { y } else { y.reciprocal(PRECISION, MODE) };
                let logarithm = x.abs().ln(PRECISION, MODE, constants);
                let size = self.exp(&logarithm.mul(&exponent, PRECISION, MODE));
                if call.x < 0.0 && is_odd(call.y) { size.neg() } else { size }
            }
            other => panic!("no reference for {other}"),
        }
    }

    /// Far beyond the range of a double, the argument's size no longer matters.
    fn exp(&mut self, x: &BigFloat) -> BigFloat {
        x.clamp(&big(-2000.0), &big(2000.0)).exp(PRECISION, MODE, &mut self.0)
    }
}

/// The result where it is a matter of convention: an argument is zero, infinite, NaN or outside the domain. It comes
/// from the host's C library, which follows C99.
pub fn special_value(call: &Call) -> Option<f64> {
    let Call { function, x, y, .. } = *call;
    let result = match function {
        "exp" => x.exp(),
        "log" => x.ln(),
        "log2" => x.log2(),
        "log10" => x.log10(),
        "sin" => x.sin(),
        "cos" => x.cos(),
        "tan" => x.tan(),
        "asin" => x.asin(),
        "acos" => x.acos(),
        "atan" => x.atan(),
        "tanh" => x.tanh(),
        "sinh" => x.sinh(),
        "cosh" => x.cosh(),
        "expm1" => x.exp_m1(),
        "log1p" => x.ln_1p(),
        "cbrt" => x.cbrt(),
        "atan2" => x.atan2(y),
        "pow" => x.powf(y),
        "nroot" if x.is_nan() || y == 0.0 || (x < 0.0 && !is_odd(y)) || y.is_nan() => f64::NAN,
        "nroot" => x.abs().powf(1.0 / y).copysign(if is_odd(y) { x } else { 1.0 }),
        other => panic!("no special values for {other}"),
    };
    let is_special = |value: f64| value == 0.0 || !value.is_finite();
    let is_pole = function == "log1p" && x == -1.0;
    (is_special(x) || is_special(y) || is_pole || result.is_nan()).then_some(call.kind.round(result))
}

fn is_odd(n: f64) -> bool {
    (n % 2.0).abs() == 1.0
}

fn big(value: f64) -> BigFloat {
    // The library reads subnormal numbers at half their value, so they are handed over as normal ones.
    let shift = if value.is_subnormal() { 64 } else { 0 };
    scaled(BigFloat::from_f64(value * 2f64.powi(shift), PRECISION), -shift)
}

fn scaled(mut value: BigFloat, power_of_two: i32) -> BigFloat {
    value.set_exponent(value.exponent().unwrap() + power_of_two);
    value
}

/// The magnitude, as an `f64`.
fn approximate(value: &BigFloat) -> f64 {
    if value.is_zero() {
        return 0.0;
    }
    let (words, _, _, exponent, _) = value.as_raw_parts().unwrap();
    *words.last().unwrap() as f64 * 2f64.powi(exponent - astro_float_num::WORD_BIT_SIZE as i32)
}
