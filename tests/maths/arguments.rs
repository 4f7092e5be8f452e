//! The arguments on which the functions are tried: special, hard and random ones.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_4, LN_2, SQRT_2};

use crate::calls::{Call, FUNCTIONS, Type, is_binary};

/// For each function and type: the special and hard calls, and this many random ones.
pub fn calls(random: usize) -> Vec<Call> {
    let mut draws = Draws(1);
    let mut calls = Vec::new();
    for function in FUNCTIONS {
        for kind in Type::BOTH {
            let mut pairs = special(function, kind);
            pairs.extend(hard(function, kind));
            pairs.extend((0..random).map(|_| draws.pair(function, kind)));
            calls.extend(pairs.into_iter().map(|(x, y)| Call::new(function, kind, x, y)));
        }
    }
    calls
}

fn special(function: &str, kind: Type) -> Vec<(f64, f64)> {
    let last_odd = 2f64.powi(kind.digits()) - 1.0;
    let mut sizes = vec![0.0, 0.5, 1.0, 2.0, 3.0, last_odd, last_odd + 1.0, f64::INFINITY, f64::NAN];
    sizes.extend([kind.value(1), 2f64.powi(kind.min_exponent()), 0.7 * kind.greatest(), kind.greatest()]);
    sizes.extend([step(kind, 1.0, -1), step(kind, 1.0, 1)]);
    let values: Vec<f64> = sizes.iter().flat_map(|&size| [size, -size]).collect();
    let seconds = if is_binary(function) { &values[..] } else { &[1.0] };
    values.iter().flat_map(|&x| seconds.iter().map(move |&y| (x, y))).collect()
}

/// The neighbours of each point where a function changes its method, cancels, overflows or underflows.
fn hard(function: &str, kind: Type) -> Vec<(f64, f64)> {
    let min_normal = 2f64.powi(kind.min_exponent());
    let limits = [kind.greatest(), min_normal, kind.value(1)];
    let alone = |points: &[f64]| points.iter().map(|&x| (x, 1.0)).collect::<Vec<_>>();
    let points = match function {
        "exp" => {
            let edges = [0.5 * LN_2, 1.5 * LN_2, 87.0, 105.0, 708.0, 746.0, LN_2 - kind.value(1).ln()];
            [alone(&edges), alone(&limits.map(|limit| limit.ln().abs()))].concat()
        }
        "expm1" | "sinh" | "cosh" => {
            let (overflow, digits) = (kind.greatest().ln(), f64::from(kind.digits()) * LN_2);
            alone(&[0.5 * LN_2, 1.0, 1.5 * LN_2, digits, digits + LN_2, 87.0, 708.0, 746.0, overflow, overflow + LN_2])
        }
        "log1p" => {
            let last_place = 2f64.powi(-kind.digits());
            alone(&[last_place, 1.0 - FRAC_1_SQRT_2, SQRT_2 - 1.0, 0.5, 1.0, 1.0 / last_place])
        }
        "cbrt" => alone(&[FRAC_1_SQRT_2, 1.0, SQRT_2, 2.0 * SQRT_2, 8.0, min_normal]),
        "log" | "log2" | "log10" => alone(&[FRAC_1_SQRT_2, 1.0, SQRT_2, min_normal, min_normal * FRAC_1_SQRT_2]),
        "sin" | "cos" | "tan" => {
            let eighths = (1..=16).chain((5..34).map(|power| 1 << power)).map(|n: i64| n as f64 * FRAC_PI_4);
            // The float and the double that come nearest to a multiple of pi / 2.
            let nearest = [16367173.0 * 2f64.powi(72), 6381956970095103.0 * 2f64.powi(797)];
            let others = [252.898208618164, 45.553093477052, 65536.0, 1073741824.0, 1e22, 3e38];
            alone(&eighths.chain(nearest).chain(others).collect::<Vec<_>>())
        }
        "asin" | "acos" => alone(&[0.5, 1f64.sin(), 1f64.cos(), 1.0]),
        "atan" => alone(&[0.5, 0.5f64.tan(), 1.0, 2.0]),
        "tanh" => alone(&[0.6875, 9.0, 19.0, 43.5, 354.0]),
        "atan2" => [1.0, kind.greatest() / 2.0, min_normal]
            .iter()
            .flat_map(|&size| {
                [0.5, 1.0, 2.0].into_iter().flat_map(move |slope| [(slope * size, size), (slope * size, -size)])
            })
            .collect(),
        _ => {
            let bases = [FRAC_1_SQRT_2, step(kind, 1.0, -3), step(kind, 1.0, 3), SQRT_2, 2.0, 10.0];
            let reaching = |x: f64, limit: f64| (x, exponent_for(function, kind.round(x), limit.ln()));
            bases.iter().flat_map(|&x| limits.map(|limit| reaching(x, limit))).collect()
        }
    };
    let around = |(x, y)| (-2..=2).map(move |by| step(kind, x, by)).flat_map(move |x| [(x, y), (-x, y)]);
    points.into_iter().flat_map(around).collect()
}

/// The value that many places above a positive one.
fn step(kind: Type, value: f64, places: i64) -> f64 {
    kind.value(kind.bits(value) + places)
}

/// The second argument with which `pow` or `nroot` takes x to the result with this logarithm.
fn exponent_for(function: &str, x: f64, logarithm: f64) -> f64 {
    if function == "pow" { logarithm / x.abs().ln() } else { x.abs().ln() / logarithm }
}

/// A linear congruential generator, so that every run tries the same arguments.
pub struct Draws(pub u64);

impl Draws {
    fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.0 >> 32
    }

    /// Any bit pattern, so every binade is as likely as any other.
    pub fn any(&mut self, kind: Type) -> f64 {
        kind.value((self.word() << 32 | self.word()) as i64)
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.word() << 32 | self.word()) as f64 / 2f64.powi(64)
    }

    fn pair(&mut self, function: &str, kind: Type) -> (f64, f64) {
        let reach = -kind.value(1).ln();
        let x = kind.round(match (self.word() % 4, function) {
            (0, _) => self.any(kind),
            (1, "exp" | "expm1" | "sinh" | "cosh") => self.between(-reach, reach),
            (2, "expm1" | "log1p" | "sinh") => self.between(-1.0, 1.0) * self.between(-8.0, 0.0).exp2(),
            (3, "log1p") => self.between(-1.0, 4.0),
            (1, "asin" | "acos" | "pow" | "nroot") => 1.0 - self.between(-f64::from(kind.digits()), 0.0).exp2(),
            (1, _) => self.between(-12.0, 34.0).exp2(),
            (_, "asin" | "acos") => self.between(-1.0, 1.0),
            (_, "log" | "log2" | "log10" | "pow" | "nroot") => self.between(0.5, 2.0),
            _ => self.between(-4.0, 4.0),
        });
        match (self.word() % 8, function) {
            (0, _) => (x, self.any(kind)),
            (1, "pow" | "nroot") => (-x, self.between(-20.0, 20.0).round()),
            (_, "pow" | "nroot") => (x.abs(), exponent_for(function, x, self.between(-reach, reach))),
            _ => (x, x * self.between(-3.0, 3.0)),
        }
    }
}
