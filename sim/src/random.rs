//! Seeded chance, with the same numbers on every machine.

use cmm_vm::mix;

/// What a series of numbers is for. Each has its own, so that a change to one thing leaves the others as they were.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    CumulativeCosts,
    Presence,
    Drops,
    Faults,
}

pub(crate) struct Random(u64);

impl Random {
    /// The series of the job or the provider with this number.
    pub fn new(seed: u64, purpose: Purpose, number: usize) -> Random {
        Random(mix(mix(mix(seed) ^ purpose as u64) ^ number as u64))
    }

    /// Above 0 and below 1.
    pub fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        ((mix(self.0) >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.unit()
    }

    pub fn happens(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    pub fn exponential(&mut self, mean: f64) -> f64 {
        -mean * libm::log(self.unit())
    }

    /// `sigma` is the standard deviation of its logarithm.
    pub fn lognormal(&mut self, mean: f64, sigma: f64) -> f64 {
        let normal = (-2.0 * libm::log(self.unit())).sqrt() * libm::cos(std::f64::consts::TAU * self.unit());
        mean * libm::exp(sigma * normal - sigma * sigma / 2.0)
    }
}
