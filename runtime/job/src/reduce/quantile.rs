//! Exact quantiles in bounded memory.
//!
//! Doubles are ordered as integers, their *keys*. While there are few, all are kept. Otherwise they are only counted, in
//! bins that span the least and the greatest. That tells which bin holds the quantile, and the job is run in another
//! *pass*, which looks only at that *window*. Each pass narrows it thousands of times, so the second is nearly always the
//! last.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::{fmt, io};

use cmm_vm::{Scalar, Value};
use multiversion::multiversion;

use super::cell::Cell;
use super::regular::{BLOCK, Values};
use crate::codec::{DecodeError, Reader, Writer, require};
use crate::parse;
use crate::text::ParseError;

/// Bins get their memory so many at a time.
const PAGE: usize = 256;

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Probability(f64);

/// It is not NaN.
impl Eq for Probability {}

impl FromStr for Probability {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Probability, ParseError> {
        match parse::value(text.trim(), Scalar::Double) {
            Ok(Value::Double(value)) if (0.0..=1.0).contains(&value) => Ok(Probability(value.abs())),
            _ => Err(ParseError::new(text, "a probability from 0 to 1, such as 0.99")),
        }
    }
}

impl fmt::Display for Probability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A key that orders as the value does, with -0 below 0.
#[inline(always)]
fn key_of(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

fn value_of(key: i64) -> f64 {
    f64::from_bits((key ^ ((key >> 63) & i64::MAX)) as u64)
}

/// The keys, both included, that are known to hold a quantile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    low: i64,
    high: i64,
    /// How many values it is expected to hold.
    count: u64,
}

impl Window {
    pub(super) fn whole(count: u64) -> Window {
        Window { low: i64::MIN, high: i64::MAX, count }
    }
}

/// Names one quantile of a job: its combination, its position among the reducers of all columns or outputs, and its
/// element of an array.
pub(super) type QuantileId = (u64, u32, u32);

/// The windows that earlier passes have narrowed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Windows(pub(super) BTreeMap<QuantileId, Window>);

impl Windows {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn heap_size(&self) -> usize {
        self.0.len() * size_of::<(QuantileId, Window)>()
    }

    /// Takes narrower ones.
    pub fn extend(&mut self, narrower: Windows) {
        self.0.extend(narrower.0);
    }

    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.list(&self.0, |writer, (id, window)| writer.put((id, window.low, window.high, window.count)))
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Windows, DecodeError> {
        let window =
            |reader: &mut Reader<'_>| reader.get().map(|(id, low, high, count)| (id, Window { low, high, count }));
        Ok(Windows(reader.list(window)?.into_iter().collect()))
    }
}

/// The memory that one quantile may take.
#[derive(Clone, Copy, Debug)]
pub(super) struct Capacity {
    keys: usize,
    /// The binary logarithm of the number of bins.
    bin_bits: u32,
}

impl Capacity {
    /// For an element of an array, of which there may be many.
    pub const SMALL: Capacity = Capacity { keys: 1 << 13, bin_bits: 12 };

    /// For one of so many quantiles of scalars.
    pub fn shared_by(quantiles: usize) -> Capacity {
        let keys = ((1 << 22) / quantiles.max(1)).max(Capacity::SMALL.keys);
        Capacity { keys, bin_bits: if quantiles <= 16 { 18 } else { Capacity::SMALL.bin_bits } }
    }

    #[cfg(test)]
    pub const TINY: Capacity = Capacity { keys: 4, bin_bits: 8 };

    pub fn max_bytes(self) -> usize {
        8 * self.keys.max(1 << self.bin_bits)
    }
}

/// How many keys lie in each bin. The bins are the narrowest that span them all, whatever order they came in.
#[derive(Clone, Debug)]
struct Counts {
    least: i64,
    greatest: i64,
    /// A key's bin is the key without so many low bits. Its place is that modulo the number of bins, so bins stay where
    /// they are while the span grows.
    shift: u32,
    bin_bits: u32,
    pages: Vec<Option<Box<[u64; PAGE]>>>,
}

impl Counts {
    fn new(bin_bits: u32) -> Counts {
        Counts { least: i64::MAX, greatest: i64::MIN, shift: 0, bin_bits, pages: Vec::new() }
    }

    /// Makes the bins span these keys too.
    #[inline(always)]
    fn cover(&mut self, least: i64, greatest: i64) {
        if least < self.least || greatest > self.greatest {
            self.widen(least.min(self.least), greatest.max(self.greatest));
        }
    }

    #[cold]
    fn widen(&mut self, least: i64, greatest: i64) {
        let spans = |shift: &u32| (greatest >> shift).abs_diff(least >> shift) >> self.bin_bits == 0;
        let shift = (self.shift..64).find(spans).expect("two bins span all keys");
        if shift > self.shift || self.pages.is_empty() {
            let pages = vec![None; (1 << self.bin_bits) / PAGE];
            let narrower = std::mem::replace(self, Counts { least, greatest, shift, pages, ..*self });
            if !narrower.pages.is_empty() {
                self.add_all(&narrower);
            }
        }
        (self.least, self.greatest) = (least, greatest);
    }

    #[inline(always)]
    fn place(&self, bin: i64) -> (usize, usize) {
        let place = bin as usize & ((1 << self.bin_bits) - 1);
        (place / PAGE, place % PAGE)
    }

    /// Counts a key that the bins span.
    #[inline(always)]
    fn add(&mut self, key: i64, count: u64) {
        let (page, offset) = self.place(key >> self.shift);
        let page = self.pages[page].get_or_insert_with(|| Box::new([0; PAGE]));
        page[offset] = page[offset].wrapping_add(count);
    }

    /// The first bin and the counts of each page that has memory, in order.
    fn pages(&self) -> impl Iterator<Item = (i64, &[u64; PAGE])> {
        let (first, last) = (self.least >> self.shift, self.greatest >> self.shift);
        let starts = (first & !(PAGE as i64 - 1)..=last).step_by(PAGE).filter(|_| !self.pages.is_empty());
        starts.filter_map(|start| Some((start, &**self.pages[self.place(start).0].as_ref()?)))
    }

    /// The lowest key and the count of each bin that has any, in order.
    fn bins(&self) -> impl Iterator<Item = (i64, u64)> {
        let spanned = self.least >> self.shift..=self.greatest >> self.shift;
        let bins = self.pages().flat_map(|(start, page)| (start..=start + (PAGE as i64 - 1)).zip(page.iter().copied()));
        bins.filter(move |(bin, count)| *count > 0 && spanned.contains(bin))
            .map(|(bin, count)| (bin << self.shift, count))
    }

    fn merge(&mut self, other: &Counts) {
        // Bins that span the other's keys are at least as wide as its own.
        if other.least <= other.greatest {
            self.cover(other.least, other.greatest);
            self.add_all(other);
        }
    }

    /// Adds the counts of bins that are no wider than its own, and that its own span.
    fn add_all(&mut self, other: &Counts) {
        let (first, last, group) =
            (other.least >> other.shift, other.greatest >> other.shift, 1 << (self.shift - other.shift).min(8));
        for (start, page) in other.pages() {
            // The first and the last page may share their memory.
            if start < first || start + (PAGE as i64 - 1) > last {
                let bins =
                    (start..=start + (PAGE as i64 - 1)).zip(page).filter(|(bin, _)| (first..=last).contains(bin));
                bins.for_each(|(bin, &count)| self.add(bin << other.shift, count));
                continue;
            }
            let (number, offset) = self.place((start << other.shift) >> self.shift);
            let own = self.pages[number].get_or_insert_with(|| Box::new([0; PAGE]))[offset..].iter_mut();
            match group {
                1 => own.zip(page).for_each(|(own, more)| *own = own.wrapping_add(*more)),
                _ => own
                    .zip(page.chunks_exact(group))
                    .for_each(|(own, more)| *own = more.iter().fold(*own, |sum, more| sum.wrapping_add(*more))),
            }
        }
    }
}

#[derive(Clone, Debug)]
enum Inside {
    Keys(Vec<i64>),
    Counts(Counts),
}

/// What one pass has found of the values around a quantile.
#[derive(Clone, Debug)]
pub(super) struct Selection {
    window: Window,
    capacity: Capacity,
    /// Past so many it only counts.
    max_keys: usize,
    below: u64,
    inside: Inside,
    /// The least key above the window, as a quantile may lie between it and the last one inside.
    successor: i64,
    has_nan: bool,
    /// The quantile that it is for, and how many keys it has kept of that one and handed on.
    id: Option<QuantileId>,
    handed_on: usize,
    /// The least and the greatest key that it has counted of that one before, so that its bins need not widen again.
    span: Option<(i64, i64)>,
}

impl Selection {
    pub fn new(capacity: Capacity) -> Selection {
        let (window, inside) = (Window::whole(0), Inside::Keys(Vec::new()));
        Selection {
            window,
            capacity,
            below: 0,
            inside,
            successor: i64::MAX,
            has_nan: false,
            id: None,
            handed_on: 0,
            span: None,
            max_keys: capacity.keys,
        }
    }

    /// Makes an empty one look for this quantile. If more keys will come than can be kept, it starts counting as soon as
    /// that takes less work.
    pub fn aim(&mut self, id: QuantileId, window: Window) {
        let (handed_on, span) =
            if (self.id, self.window) == (Some(id), window) { (self.handed_on, self.span) } else { (0, None) };
        *self = Selection { window, id: Some(id), handed_on, span, ..Selection::new(self.capacity) };
        if window.count > self.capacity.keys as u64 || handed_on > self.capacity.keys {
            self.max_keys = self.max_keys.min(1 << (self.capacity.bin_bits - 1));
        }
    }

    /// Stops keeping keys, if it still does.
    fn counts(&mut self) -> &mut Counts {
        if let Inside::Keys(keys) = &mut self.inside {
            let (keys, mut counts) = (std::mem::take(keys), Counts::new(self.capacity.bin_bits));
            self.handed_on = self.handed_on.saturating_add(keys.len());
            self.span.inspect(|&(least, greatest)| counts.cover(least, greatest));
            count_keys(&keys, &mut counts);
            self.inside = Inside::Counts(counts);
        }
        let Inside::Counts(counts) = &mut self.inside else { unreachable!("it has just been made so") };
        counts
    }

    fn add_inside(&mut self, more: &[i64]) {
        match &mut self.inside {
            Inside::Keys(keys) if keys.len() + more.len() <= self.max_keys => keys.extend_from_slice(more),
            _ => count_keys(more, self.counts()),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, cell: Cell) {
        let value = cell.to_double();
        match key_of(value) {
            _ if value.is_nan() => self.has_nan = true,
            key if key < self.window.low => self.below = self.below.wrapping_add(1),
            key if key > self.window.high => self.successor = self.successor.min(key),
            key => match &mut self.inside {
                Inside::Counts(counts) => {
                    counts.cover(key, key);
                    counts.add(key, 1);
                }
                Inside::Keys(_) => self.add_inside(&[key]),
            },
        }
    }

    pub fn add_all(&mut self, values: Values<'_>) {
        let mut keys = [0; BLOCK];
        values.for_each_block(|doubles| {
            let keys = &mut keys[..doubles.len()];
            let Split { below, inside, successor, has_nan } = split(doubles, keys, self.window);
            if has_nan {
                return doubles.iter().for_each(|&value| self.add(Cell::Floating(f64::from_le_bytes(value))));
            }
            (self.below, self.successor) = (self.below.wrapping_add(below), self.successor.min(successor));
            if inside == keys.len() as u64 {
                self.add_inside(keys);
            } else if inside > 0 {
                let Window { low, high, .. } = self.window;
                keys.iter().filter(|key| (low..=high).contains(key)).for_each(|&key| self.add_inside(&[key]));
            }
        });
    }

    pub fn merge(&mut self, other: Selection) {
        self.below = self.below.saturating_add(other.below);
        self.successor = self.successor.min(other.successor);
        self.has_nan |= other.has_nan;
        match other.inside {
            Inside::Keys(keys) => self.add_inside(&keys),
            Inside::Counts(counts) => self.counts().merge(&counts),
        }
    }

    /// Gives what it has found so far. It must be aimed before it takes more.
    pub fn take(&mut self) -> Selection {
        let (kept, span) = match &self.inside {
            Inside::Keys(keys) => (keys.len(), self.span),
            Inside::Counts(counts) => (0, Some((counts.least, counts.greatest))),
        };
        let (id, window, handed_on) = (self.id, self.window, self.handed_on.saturating_add(kept));
        let emptied = Selection { id, window, handed_on, span, ..Selection::new(self.capacity) };
        std::mem::replace(self, emptied)
    }

    /// The quantile of so many values, as NumPy computes it by default, or else the window for the next pass.
    pub fn quantile(mut self, Probability(probability): Probability, count: u64) -> Result<f64, Window> {
        let position = count.saturating_sub(1) as f64 * probability;
        let rank = (position as u64).min(count.saturating_sub(1));
        // Only results that a provider has forged leave the rank outside the window.
        let (Some(rank), false) = (rank.checked_sub(self.below), self.has_nan) else { return Ok(f64::NAN) };
        let Some((low, high)) = self.neighbours(rank)? else { return Ok(f64::NAN) };
        let (low, high, fraction) = (value_of(low), value_of(high), position.fract());
        Ok(match high - low {
            _ if fraction == 0.0 || low == high => low,
            // NumPy's form gives NaN here.
            gap if gap.is_infinite() => low * (1.0 - fraction) + high * fraction,
            gap if fraction < 0.5 => low + gap * fraction,
            gap => high - gap * (1.0 - fraction),
        })
    }

    /// The key of this rank in the window, and the next.
    fn neighbours(&mut self, mut rank: u64) -> Result<Option<(i64, i64)>, Window> {
        let counts = match &mut self.inside {
            Inside::Keys(keys) if rank >= keys.len() as u64 => return Ok(None),
            Inside::Keys(keys) => {
                let (_, key, above) = keys.select_nth_unstable(rank as usize);
                return Ok(Some((*key, above.iter().copied().min().unwrap_or(self.successor))));
            }
            Inside::Counts(counts) => counts,
        };
        let mut bins = counts.bins();
        while let Some((key, count)) = bins.next() {
            match rank.checked_sub(count) {
                Some(rest) => rank = rest,
                None if counts.shift > 0 => {
                    return Err(Window { low: key, high: key | ((1 << counts.shift) - 1), count });
                }
                None if rank + 1 < count => return Ok(Some((key, key))),
                None => return Ok(Some((key, bins.next().map_or(self.successor, |(next, _)| next)))),
            }
        }
        Ok(None)
    }

    pub fn heap_size(&self) -> usize {
        size_of::<Selection>()
            + match &self.inside {
                Inside::Keys(keys) => size_of_val(keys.as_slice()),
                Inside::Counts(counts) => 8 * (counts.pages.len() + PAGE * counts.pages.iter().flatten().count()),
            }
    }

    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.put((self.window.low, self.window.high, self.below, self.successor, self.has_nan))?;
        match &self.inside {
            Inside::Keys(keys) => {
                writer.put(false)?;
                writer.list(keys, |writer, key| writer.put(key.to_le_bytes()))
            }
            Inside::Counts(counts) => {
                writer.put((true, counts.least, counts.greatest))?;
                let first = counts.least >> counts.shift;
                let bins = counts.bins().map(|(key, count)| ((key >> counts.shift).abs_diff(first), count));
                writer.list(bins.collect::<Vec<_>>(), Writer::put)
            }
        }
    }

    pub fn read(reader: &mut Reader<'_>, capacity: Capacity) -> Result<Selection, DecodeError> {
        let (low, high, below, successor, has_nan) = reader.get()?;
        let window = Window { low, high, count: 0 };
        let mut selection = Selection { window, below, successor, has_nan, ..Selection::new(capacity) };
        if !reader.get::<bool>()? {
            selection.add_inside(&reader.list(|reader| reader.get().map(i64::from_le_bytes))?);
            return Ok(selection);
        }
        let (counts, (least, greatest)) = (selection.counts(), reader.get()?);
        if least <= greatest {
            counts.cover(least, greatest);
        }
        reader.list(|reader| {
            let (offset, count) = reader.get()?;
            let bin =
                (least >> counts.shift).checked_add_unsigned(offset).filter(|bin| *bin <= greatest >> counts.shift);
            require(bin.is_some() && least <= greatest, "a quantile's bin lies outside its values")?;
            counts.add(bin.unwrap_or_default() << counts.shift, count);
            Ok(())
        })?;
        Ok(selection)
    }
}

/// How a block of values lies to a window.
struct Split {
    below: u64,
    inside: u64,
    successor: i64,
    has_nan: bool,
}

/// Also writes the values' keys.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn split(values: &[[u8; 8]], keys: &mut [i64], window: Window) -> Split {
    let (mut below, mut above, mut nans, mut successor) = (0, 0, 0_u64, i64::MAX);
    for (value, key) in values.iter().map(|value| f64::from_le_bytes(*value)).zip(&mut *keys) {
        *key = key_of(value);
        below += u64::from(*key < window.low);
        above += u64::from(*key > window.high);
        nans += u64::from(value.is_nan());
        successor = successor.min(if *key > window.high { *key } else { i64::MAX });
    }
    Split { below, inside: (keys.len() as u64).saturating_sub(below + above), successor, has_nan: nans > 0 }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn count_keys(keys: &[i64], counts: &mut Counts) {
    if let (Some(least), Some(greatest)) = (keys.iter().copied().min(), keys.iter().copied().max()) {
        counts.cover(least, greatest);
        keys.iter().for_each(|&key| counts.add(key, 1));
    }
}
