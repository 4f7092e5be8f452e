//! Named outputs and additions to tallies that may be folded in any order. They are kept by name, and not sorted by
//! microtask, until the microtasks that they are of have been delivered.

use bytemuck::{Pod, Zeroable};

use super::log::lanes_of;
use crate::lanes::buffer::element;
use crate::output::Key;
use crate::simd::context::MAX_LANES;
use crate::{Scalar, Value};

/// A [key](Key) and its value.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Pair {
    /// The low bits of its microtask's number in the gang, and of a count that tells the order of that microtask's pairs.
    pub task: u32,
    pub order: u32,
    pub key: i64,
    /// The bits of a `long` or of a `double`, which hold every value.
    value: u64,
}

// SAFETY: it has only integers, and no padding.
unsafe impl Zeroable for Pair {}
// SAFETY: as above.
unsafe impl Pod for Pair {}

/// The pairs of one output, or of one of its axes.
pub struct PairColumn {
    name: i64,
    scalar: Scalar,
    pairs: Vec<Pair>,
    /// So many at the start are of the microtasks that are being delivered.
    ready: usize,
}

impl PairColumn {
    /// The bytes of a pair.
    pub const STRIDE: usize = size_of::<Pair>();
    /// Where its key starts among those.
    pub const KEY: usize = std::mem::offset_of!(Pair, key);
    /// Where its value does.
    pub const VALUE: usize = std::mem::offset_of!(Pair, value);

    /// Whether the values are of `long` or of `double`.
    pub fn scalar(&self) -> Scalar {
        if self.scalar.slot_type().is_integer() { Scalar::Long } else { Scalar::Double }
    }

    /// The pairs that are being delivered.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.pairs[..self.ready])
    }

    /// The value as it was output.
    fn value(&self, pair: &Pair) -> Value {
        match self.scalar {
            Scalar::Float => Value::Float(f64::from_bits(pair.value) as f32),
            scalar => Value::from_bits(scalar, pair.value),
        }
    }
}

#[derive(Default)]
pub(super) struct Pairs {
    pub columns: Vec<PairColumn>,
    /// How many there are in all columns.
    pub count: usize,
    order: u32,
    /// The column that was added to last. The next is mostly the one after it.
    last: usize,
}

impl Pairs {
    /// Adds a pair for each lane of the mask, which has at least one. `tasks` are the lanes' microtasks.
    #[inline]
    pub fn add(&mut self, mask: u32, keys: &[u8], scalar: Scalar, values: &[u8], tasks: &[usize; MAX_LANES]) {
        let name = match Key::from_long(element(keys, 8, mask.trailing_zeros() as usize) as i64) {
            Key::Element(output, _) => Key::Element(output, 0).to_long(),
            axis => axis.to_long(),
        };
        let mut places = (self.last..self.columns.len()).chain(0..self.last);
        let found = places.find(|&at| (self.columns[at].name, self.columns[at].scalar) == (name, scalar));
        self.last = found.unwrap_or_else(|| {
            self.columns.push(PairColumn { name, scalar, pairs: Vec::new(), ready: 0 });
            self.columns.len() - 1
        });
        let (pairs, order, count) = (&mut self.columns[self.last].pairs, self.order, mask.count_ones() as usize);
        (self.order, self.count) = (order.wrapping_add(1), self.count + count);

        let keys = keys.as_chunks::<8>().0;
        let mut lanes = lanes_of(mask);
        // A range tells the vector how many will come, and an arm for each type gives each a loop of its own.
        macro_rules! extend {
            ($size:literal, $widen:expr) => {{
                let values = values.as_chunks::<$size>().0;
                pairs.extend((0..count).map(|_| {
                    let lane = lanes.next().unwrap_or(0) % MAX_LANES;
                    Pair {
                        task: tasks[lane] as u32,
                        order,
                        key: i64::from_le_bytes(keys[lane]),
                        value: $widen(values[lane]),
                    }
                }))
            }};
        }
        match scalar {
            Scalar::Long | Scalar::Double => extend!(8, u64::from_le_bytes),
            Scalar::Float => extend!(4, |bytes| f64::from(f32::from_le_bytes(bytes)).to_bits()),
            Scalar::Int | Scalar::Bool => extend!(4, |bytes| i64::from(i32::from_le_bytes(bytes)) as u64),
            Scalar::Char => extend!(4, |bytes: [u8; 4]| u64::from(bytes[0])),
        }
    }

    /// Puts the pairs of the microtasks before this one at the start of their columns.
    pub fn separate(&mut self, end: usize) {
        let is_ready = |pair: &Pair| (pair.task.wrapping_sub(end as u32) as i32) < 0;
        for PairColumn { pairs, ready, .. } in &mut self.columns {
            *ready = pairs.iter().position(|pair| !is_ready(pair)).unwrap_or(pairs.len());
            for at in *ready..pairs.len() {
                pairs.swap(*ready, at);
                *ready += usize::from(is_ready(&pairs[*ready]));
            }
        }
    }

    /// Drops those that have been separated.
    pub fn drop_ready(&mut self) {
        for PairColumn { pairs, ready, .. } in &mut self.columns {
            self.count -= *ready;
            pairs.drain(..std::mem::take(ready));
        }
    }

    /// All of them, with their values, in the order in which they came.
    pub fn in_order(&self) -> Vec<(Pair, Value)> {
        let with_values =
            self.columns.iter().flat_map(|column| column.pairs.iter().map(|pair| (*pair, column.value(pair))));
        let mut all: Vec<_> = with_values.collect();
        all.sort_by_key(|(pair, _)| pair.order.wrapping_sub(self.order));
        all
    }

    pub fn clear(&mut self) {
        self.columns.iter_mut().for_each(|column| column.pairs.clear());
        self.count = 0;
    }
}
