//! What the values of varied inputs add to a microtask's seed, so that repeated values draw apart.

use std::sync::Arc;

use cmm_vm::Value;

use super::each::{Axis, Each};
use crate::number::nearest;

/// What each earlier occurrence adds to a value in a seed: the increment of SplitMix64.
const REPEAT_STEP: u64 = 0x9E37_79B9_7F4A_7C15;

/// How a combination enters the seeds of its microtasks.
#[derive(Clone, Debug)]
pub(super) enum Draws {
    /// By its values alone. That serves where no value repeats, and it is the rule of version 1.
    ByValue,
    /// By its values, and by how often each has stood earlier in its axis. There is an entry for each axis.
    Apart(Arc<[Repeats]>),
    /// Not at all.
    Common,
}

impl Draws {
    /// The rule by which no two combinations draw alike.
    pub fn apart(axes: &[Axis]) -> Draws {
        let repeats: Vec<_> = axes.iter().map(Repeats::of).collect();
        if repeats.iter().all(|axis| matches!(axis, Repeats::None)) {
            Draws::ByValue
        } else {
            Draws::Apart(repeats.into())
        }
    }
}

/// Where an axis has the same value more than once.
#[derive(Debug)]
pub(super) enum Repeats {
    None,
    /// For each position of a list, how often its value has stood earlier.
    Listed(Vec<u64>),
    /// A range's step is so fine that neighbours may round to the same floating value.
    Rounded,
}

impl Repeats {
    fn of(axis: &Axis) -> Repeats {
        match axis.each {
            _ if axis.count < 2 => Repeats::None,
            Each::List(..) => Repeats::of_list(axis),
            Each::Range(..) => Repeats::of_range(axis),
        }
    }

    fn of_list(axis: &Axis) -> Repeats {
        let bits = |position| widened(axis.value(position));
        let mut sorted: Vec<_> = (0..axis.count).map(|position| (bits(position), position)).collect();
        sorted.sort_unstable();
        if sorted.windows(2).all(|pair| pair[0].0 != pair[1].0) {
            return Repeats::None;
        }
        let mut earlier = vec![0; sorted.len()];
        for equals in sorted.chunk_by(|a, b| a.0 == b.0) {
            for (count, &(_, position)) in equals.iter().enumerate() {
                earlier[position as usize] = count as u64;
            }
        }
        Repeats::Listed(earlier)
    }

    /// A range can be too long to search. Its values differ if the step is wider than the gaps between floating values,
    /// which are widest at one of its ends. The job's hash depends on this test, so it must never change.
    fn of_range(axis: &Axis) -> Repeats {
        let gap = |position| match axis.value(position) {
            Value::Float(value) => f64::from(value.abs().next_up() - value.abs()),
            Value::Double(value) => value.abs().next_up() - value.abs(),
            _ => 0.0,
        };
        let step = nearest::<f64>(&axis.steps.step, axis.steps.exponent).abs();
        if step > gap(0).max(gap(axis.count - 1)) { Repeats::None } else { Repeats::Rounded }
    }

    /// What the value at a position of `axis` counts as in a seed.
    pub fn seed_term(&self, axis: &Axis, position: u64) -> u64 {
        let bits = widened(axis.value(position));
        let earlier = match self {
            Repeats::None => 0,
            Repeats::Listed(earlier) => earlier[position as usize],
            Repeats::Rounded => position - first_position(axis, bits, position),
        };
        bits.wrapping_add(earlier.wrapping_mul(REPEAT_STEP))
    }
}

/// Where a range first has the value that it has at `position`. It is monotonic, so equal values stand together.
fn first_position(axis: &Axis, bits: u64, position: u64) -> u64 {
    let (mut low, mut high) = (0, position);
    while low < high {
        let middle = low.midpoint(high);
        if widened(axis.value(middle)) == bits {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    low
}

/// What a value counts as in a seed the first time that it stands in its axis.
pub(super) fn widened(value: Value) -> u64 {
    match value {
        Value::Int(value) => i64::from(value) as u64,
        Value::Float(value) => Value::Double(value.into()).to_bits(),
        other => other.to_bits(),
    }
}
