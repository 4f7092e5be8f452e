//! `fma` for engines without a fused instruction. Both functions round an inexact sum to odd, after which a second rounding
//! does no harm (Boldo and Melquiond, "Emulation of FMA and correctly rounded sums", 2008).

use cmm_vm::Type::{self, F64, I64};

use super::code::{Shorthand, Sink};
use super::helper::Helper;

/// Sets `sum` to the rounded sum of two locals, and `error` to what that lacks. All four differ.
fn two_sum(code: &mut Sink<'_>, [a, b]: [u32; 2], [sum, error]: [u32; 2]) {
    code.local_get(a).local_get(b).f64_add().local_tee(sum).local_get(a).f64_sub().local_set(error);
    code.local_get(a).local_get(sum).local_get(error).f64_sub().f64_sub();
    code.local_get(b).local_get(error).f64_sub().f64_add().local_set(error);
}

/// Pushes a sum with this error, rounded to odd. An error that is NaN, as that of an infinity is, leaves the sum as it is.
fn round_to_odd(code: &mut Sink<'_>, [sum, error]: [u32; 2], bits: u32) {
    code.local_get(sum).i64_reinterpret_f64().local_tee(bits);
    code.local_get(bits).local_get(error).i64_reinterpret_f64().i64_xor().i64_const(63).i64_shr_s().i64_add();
    code.i64_const(1).i64_or().local_get(bits);
    code.local_get(error).f64_abs().number(0.0).f64_gt().select().f64_reinterpret_i64();
}

pub(super) const F32_LOCALS: &[Type] = &[F64, F64, F64, F64, I64];

/// The product is exact in `f64`.
pub(super) fn of_f32(code: &mut Sink<'_>) {
    let [a, b, c, product, addend, sum, error, bits] = [0, 1, 2, 3, 4, 5, 6, 7];
    code.local_get(a).f64_promote_f32().local_get(b).f64_promote_f32().f64_mul().local_set(product);
    code.local_get(c).f64_promote_f32().local_set(addend);
    two_sum(code, [product, addend], [sum, error]);
    round_to_odd(code, [sum, error], bits);
    code.f32_demote_f64();
}

pub(super) const F64_LOCALS: &[Type] = &[F64, F64, F64, F64, F64, F64, F64, F64, F64, F64, I64];

/// Dekker's product is exact as long as nothing overflows or underflows. The scripts take the rare rest.
pub(super) fn of_f64(code: &mut Sink<'_>) {
    let [a, b, c, a_high, a_low, b_high, b_low, product, product_error, sum, sum_error, rest, rest_error, bits] =
        std::array::from_fn(|local| local as u32);
    code.local_get(a).local_get(b).f64_mul().local_set(product);
    code.local_get(product).f64_abs().number(2_f64.powi(-900)).f64_gt();
    for local in [a, b, c, product] {
        code.local_get(local).f64_abs().number(2_f64.powi(990)).f64_lt().i32_and();
    }
    for local in [a, b] {
        code.local_get(local).f64_abs().number(2_f64.powi(-960)).f64_gt().i32_and();
    }
    code.i32_eqz().then(|code| {
        code.local_get(a).number(0.0).f64_eq().local_get(b).number(0.0).f64_eq().i32_or();
        code.then(|code| code.local_get(product).local_get(c).f64_add().return_());
        code.local_get(a).local_get(b).local_get(c).call(Helper::ExactFma.index()).return_()
    });

    for [whole, high, low] in [[a, a_high, a_low], [b, b_high, b_low]] {
        code.local_get(whole).number(134_217_729.0).f64_mul().local_tee(high);
        code.local_get(high).local_get(whole).f64_sub().f64_sub().local_set(high);
        code.local_get(whole).local_get(high).f64_sub().local_set(low);
    }
    code.local_get(a_high).local_get(b_high).f64_mul().local_get(product).f64_sub();
    for [x, y] in [[a_high, b_low], [a_low, b_high], [a_low, b_low]] {
        code.local_get(x).local_get(y).f64_mul().f64_add();
    }
    code.local_set(product_error);
    two_sum(code, [c, product], [sum, sum_error]);
    two_sum(code, [sum_error, product_error], [rest, rest_error]);
    code.local_get(sum);
    round_to_odd(code, [rest, rest_error], bits);
    code.f64_add();
}
