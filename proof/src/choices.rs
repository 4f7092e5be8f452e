//! A source of decisions: a seed, or a fuzzer's bytes.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

/// Decisions, read from bytes while they last and then drawn at random.
pub struct Choices<'a> {
    bytes: &'a [u8],
    rng: Rng,
}

impl<'a> Choices<'a> {
    /// Decisions that follow from a number.
    pub fn seeded(seed: u64) -> Self {
        Choices::about(seed, "")
    }

    /// Decisions on one topic, which stay the same however many are made on others.
    pub fn about(seed: u64, topic: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (seed, topic).hash(&mut hasher);
        Choices { bytes: &[], rng: Rng::with_seed(hasher.finish()) }
    }

    /// Most decisions take one byte, so that a changed byte changes one decision.
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Choices { bytes, rng: Rng::with_seed(0) }
    }

    /// A number below `bound`, or 0 if there is none.
    pub fn below(&mut self, bound: u64) -> u64 {
        if bound <= 1 {
            return 0;
        }
        match self.bytes.split_off(..(bound - 1).ilog2() as usize / 8 + 1) {
            Some(bytes) => bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)) % bound,
            None => self.rng.u64(..bound),
        }
    }

    /// Any 64 bits.
    pub fn bits(&mut self) -> u64 {
        self.below(u64::MAX)
    }

    /// A number from `low` to `high`, both included.
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        low + self.below((high - low + 1).max(0) as u64) as i64
    }

    /// True so many times in a hundred.
    pub fn chance(&mut self, percent: u64) -> bool {
        percent > 0 && self.below(100) < percent
    }

    /// One of the options, if there are any.
    pub fn among<T: Clone>(&mut self, options: &[T]) -> Option<T> {
        options.get(self.below(options.len() as u64) as usize).cloned()
    }

    /// One of the options, of which there is at least one.
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        self.among(options).expect("there is an option")
    }

    /// One of the options, as often as its weight says.
    pub fn weighted<T: Copy>(&mut self, options: &[(u64, T)]) -> T {
        let mut point = self.below(options.iter().map(|(weight, _)| weight).sum());
        for &(weight, option) in options {
            match point.checked_sub(weight) {
                Some(rest) => point = rest,
                None => return option,
            }
        }
        unreachable!("the point is below the sum of the weights")
    }

    /// An integer of so many bits, with the extremes and the neighbours of powers of two far more often than their share.
    pub fn integer(&mut self, width: u32) -> i64 {
        let value = match self.below(10) {
            0..=3 => self.between(-3, 12),
            4 => self.between(-1000, 1000),
            5 => (1i64 << (width - 1)).wrapping_add(self.between(-2, 1)),
            6 => (self.pick(&[1i64, -1]) << self.below(width.into())).wrapping_add(self.between(-1, 1)),
            _ => self.bits() as i64,
        };
        value << (64 - width) >> (64 - width)
    }

    /// A number that a `float` (or, if `wide`, a `double`) holds; `special` times in a hundred, one at an edge.
    pub fn floating(&mut self, wide: bool, special: u64) -> f64 {
        let (least, normal, most) = match wide {
            true => (f64::from_bits(1), f64::MIN_POSITIVE, f64::MAX),
            false => (f32::from_bits(1).into(), f32::MIN_POSITIVE.into(), f32::MAX.into()),
        };
        let magnitude = if self.chance(special) {
            let power = 2f64.powi(self.pick(&[8, 23, 24, 31, 32, 52, 53, 63, 64]));
            let below_half = if wide { 0.5f64.next_down() } else { 0.5f32.next_down().into() };
            let (nan, infinite) = (f64::NAN, f64::INFINITY);
            self.pick(&[
                0.0,
                0.0,
                nan,
                nan,
                infinite,
                least,
                normal,
                normal / 3.0,
                most,
                power,
                power - 0.5,
                below_half,
            ])
        } else if self.chance(30) {
            self.below(9) as f64 / 2.0
        } else {
            self.below(30_000) as f64 / self.pick(&[7.0, 1000.0, 9973.0, 9973.0])
        };
        let value = if self.chance(35) { -magnitude } else { magnitude };
        if wide { value } else { (value as f32).into() }
    }
}
