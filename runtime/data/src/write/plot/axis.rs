//! A linear or logarithmic axis. The library's own would give a range below 10⁻¹⁶ no ticks.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

/// Values beyond this are drawn at the edge, so that no distance overflows.
const LIMIT: f64 = 1e300;

/// A scale is logarithmic if the greatest value is so many times the median, as a linear one would show only the peak.
const LOG_RATIO: f64 = 100.0;

#[derive(Clone, Debug)]
pub struct Axis {
    pub label: String,
    /// The values at the left or lower end, and at the other. Either may be the greater.
    pub start: f64,
    pub end: f64,
    pub is_log: bool,
    /// Whether only whole numbers get ticks.
    pub is_whole: bool,
}

impl Axis {
    /// An axis from the least finite value to the greatest. On a logarithmic one, only positive values count.
    pub fn spanning(label: &str, values: impl Iterator<Item = f64>, is_log: bool) -> Axis {
        let (mut least, mut greatest, mut is_whole) = (f64::INFINITY, f64::NEG_INFINITY, true);
        for value in values.filter(|value| value.is_finite() && (!is_log || *value > 0.0)) {
            (least, greatest) = (least.min(value), greatest.max(value));
            is_whole &= value.fract() == 0.0;
        }
        let (mut start, mut end) =
            if least <= greatest { (least.clamp(-LIMIT, LIMIT), greatest.clamp(-LIMIT, LIMIT)) } else { (1.0, 1.0) };
        let size = start.abs().max(end.abs());
        if end - start <= (size * 1e-13).max(1.0 / LIMIT) {
            let margin = if size > 1.0 / LIMIT {
                size / 2.0
            } else if is_log {
                start / 2.0
            } else {
                1.0
            };
            (start, end, is_whole) = (start - margin, end + margin, false);
        }
        Axis { label: label.into(), start, end, is_log, is_whole }
    }

    /// The same, longer at each end by a share of its length.
    pub fn padded(self, share: f64) -> Axis {
        Axis { start: self.value_at(-share), end: self.value_at(1.0 + share), ..self }
    }

    fn scaled(&self, value: f64) -> f64 {
        if self.is_log { value.log10() } else { value }
    }

    /// How far a value lies from the start, as a share of the whole length.
    pub fn share(&self, value: f64) -> f64 {
        (self.scaled(value) - self.scaled(self.start)) / (self.scaled(self.end) - self.scaled(self.start))
    }

    fn value_at(&self, share: f64) -> f64 {
        let scaled = self.scaled(self.start) + share * (self.scaled(self.end) - self.scaled(self.start));
        if self.is_log { 10f64.powf(scaled.clamp(-320.0, 308.0)) } else { scaled }
    }

    /// The characters in the longest label of a tick.
    pub fn label_length(&self) -> u32 {
        self.ticks(10).into_iter().map(|tick| shortest(tick).len() as u32).max().unwrap_or(0)
    }

    /// About so many round values.
    fn ticks(&self, count: usize) -> Vec<f64> {
        let (low, high) = (self.start.min(self.end), self.start.max(self.end));
        if self.is_log && high / low >= 10.0 {
            let (first, last) = (low.log10().floor() as i32, high.log10().ceil() as i32);
            let stride = ((last - first) as usize).div_ceil(count);
            let digits = if (last - first) as usize * 3 <= count + 3 { &[1, 2, 5][..] } else { &[1] };
            let powers = (first..=last).filter(|power| power % stride as i32 == 0);
            let ticks = powers.flat_map(|power| digits.iter().map(move |&digit| decimal(digit, power)));
            return ticks.filter(|tick| (low..=high).contains(tick)).collect();
        }
        let least_step = ((high - low) / count as f64).max(if self.is_whole { 1.0 } else { 0.0 });
        let power = least_step.log10().floor() as i32;
        let digit = [1, 2, 5].into_iter().find(|&digit| decimal(digit, power) >= least_step).unwrap_or(10);
        let step = decimal(digit, power);
        let multiples = ((low / step).ceil() as i64..=(high / step).floor() as i64).take(2 * count);
        multiples.map(|multiple| decimal(multiple.saturating_mul(digit), power)).collect()
    }
}

pub fn suits_logarithms(values: &[f64]) -> bool {
    let mut positive: Vec<_> = values.iter().copied().filter(|value| *value > 0.0 && value.is_finite()).collect();
    if positive.is_empty() || values.iter().any(|value| *value < 0.0) {
        return false;
    }
    let (greatest, middle) = (positive.iter().copied().fold(0.0, f64::max), positive.len() / 2);
    greatest > LOG_RATIO * *positive.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// The double nearest to `digits` · 10^`power`, which is shown without the noise that a product would have.
fn decimal(digits: i64, power: i32) -> f64 {
    format!("{digits}e{power}").parse().expect("this is a number")
}

/// A number in the fewest digits that give it back.
pub fn shortest(value: f64) -> String {
    if value == 0.0 || (1e-4..1e6).contains(&value.abs()) {
        return format!("{}", value + 0.0);
    }
    [format!("{value}"), format!("{value:e}")].into_iter().min_by_key(String::len).unwrap_or_default()
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        first + (self.share(*value).clamp(0.0, 1.0) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks(hint.max_num_points().max(2)) }
    }

    fn range(&self) -> Range<f64> {
        self.start..self.end
    }
}

impl ValueFormatter<f64> for Axis {
    fn format(value: &f64) -> String {
        shortest(*value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: [f64; 2], is_log: bool) -> String {
        let ticks = Axis::spanning("", values.into_iter(), is_log).ticks(6);
        ticks.into_iter().map(shortest).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_at_any_scale() {
        assert_eq!(labels([0.05, 0.61], false), "0.1 0.2 0.3 0.4 0.5 0.6");
        assert_eq!(labels([1e-20, 3.1e-20], false), "1e-20 1.5e-20 2e-20 2.5e-20 3e-20");
        assert_eq!(labels([1e9, 1e9 + 2.0], false), "1e9 1000000001 1000000002");
        assert_eq!(labels([1e-3, 1e3], true), "0.001 0.01 0.1 1 10 100 1000");
        assert_eq!(labels([f64::MIN, f64::MAX], false), "-1e300 -5e299 0 5e299 1e300");
        assert_eq!(labels([f64::NAN, f64::INFINITY], false), "0.6 0.8 1 1.2 1.4");
    }
}
