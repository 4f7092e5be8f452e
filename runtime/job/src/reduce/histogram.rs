//! Counts values in bins of one width, and those that fall outside.

use std::str::FromStr;
use std::{fmt, io};

use cmm_vm::{Scalar, Value};

use super::cell::Cell;
use crate::codec::{DecodeError, Reader, Writer, require};
use crate::number::split_range;
use crate::parse;
use crate::text::ParseError;

const MAX_BINS: u64 = 1_000_000;

/// The bins of a histogram, as `A..B:COUNT` gives them. Each has its lower edge, and after `A..=B` the last has `B` too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bins {
    start: f64,
    end: f64,
    count: u32,
    includes_end: bool,
}

/// The ends are finite.
impl Eq for Bins {}

impl Bins {
    /// How many there are.
    pub fn count(self) -> usize {
        self.count as usize
    }

    /// The edges, from the lowest. The ends are taken as decimals, so that 0.003 starts the fourth bin of `0..0.15:150`.
    pub fn edges(self) -> impl Iterator<Item = f64> {
        let count = f64::from(self.count);
        let mut powers_of_ten = std::iter::successors(Some(1.0), |scale| Some(scale * 10.0)).take(16);
        let whole = |scale: f64| {
            Some([self.start, self.end].map(|end| (end * scale).round()))
                .filter(|ends| ends.map(|end| end / scale) == [self.start, self.end])
        };
        let scaled = powers_of_ten.find_map(|scale| Some((whole(scale)?, scale)));
        let ([start, end], scale) = scaled.unwrap_or(([self.start, self.end], 1.0));
        let inner = (1..self.count).map(f64::from).map(move |at| (start * (count - at) + end * at) / (count * scale));
        std::iter::once(self.start).chain(inner).chain([self.end])
    }

    /// The least value of each bin, and the least above them all.
    pub(super) fn lower_edges(self) -> Vec<f64> {
        let above = if self.includes_end { self.end.next_up() } else { self.end };
        self.edges().take(self.count()).chain([above]).collect()
    }
}

impl FromStr for Bins {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Bins, ParseError> {
        let malformed = || ParseError::new(text, "a range and a number of bins, such as 0..10:50");
        let (range, count) = text.rsplit_once(':').ok_or_else(malformed)?;
        let (start, end, includes_end) = split_range(range).map_err(|_| malformed())?;
        let number = |text: &str| match parse::value(text.trim(), Scalar::Double) {
            Ok(Value::Double(value)) if value.is_finite() => Ok(value),
            _ => Err(ParseError::new(text, "a finite number")),
        };
        let count = parse::count_between(count.trim(), 1, MAX_BINS)
            .map_err(|_| ParseError::new(count, &format!("a number of bins from 1 to {MAX_BINS}")))?;
        let bins = Bins { start: number(start)?, end: number(end)?, count: count as u32, includes_end };
        if !bins.edges().is_sorted_by(|low, high| low < high && (high - low).is_finite()) {
            return Err(ParseError::new(text, "a rising range whose edges a double can tell apart"));
        }
        Ok(bins)
    }
}

impl fmt::Display for Bins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}..{}{:?}:{}", self.start, if self.includes_end { "=" } else { "" }, self.end, self.count)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Histogram {
    bins: Bins,
    /// The values below the bins, in each of them, and above them.
    counts: Vec<u64>,
    has_nan: bool,
    /// They are worked out for the first value, as one that is only merged has no use for them.
    edges: Vec<f64>,
    bins_per_unit: f64,
}

impl Histogram {
    pub fn new(bins: Bins) -> Histogram {
        let bins_per_unit = f64::from(bins.count) / (bins.end - bins.start);
        Histogram { bins, counts: vec![0; bins.count() + 2], has_nan: false, edges: Vec::new(), bins_per_unit }
    }

    #[inline(always)]
    pub fn add(&mut self, cell: Cell) {
        let (value, Bins { start, end, count, includes_end }) = (cell.to_double(), self.bins);
        let last = count as usize - 1;
        let position = if value >= start && value < end {
            if self.edges.is_empty() {
                self.edges = self.bins.edges().collect();
            }
            // The product is rounded, so the edges decide.
            let mut bin = (((value - start) * self.bins_per_unit) as usize).min(last);
            while value < self.edges[bin] {
                bin -= 1;
            }
            while value >= self.edges[bin + 1] {
                bin += 1;
            }
            bin + 1
        } else if value < start {
            0
        } else {
            self.has_nan |= value.is_nan();
            if includes_end && value == end { last + 1 } else { last + 2 }
        };
        self.counts[position] = self.counts[position].wrapping_add(1);
    }

    /// Counts values that have reached so many of the [lower edges](Bins::lower_edges), or NaNs, which reach more.
    pub fn add_count(&mut self, edges: usize, more: u64) {
        match self.counts.get_mut(edges) {
            Some(count) => *count = count.wrapping_add(more),
            None => self.has_nan = true,
        }
    }

    pub fn merge(&mut self, other: &Histogram) {
        self.has_nan |= other.has_nan;
        self.counts.iter_mut().zip(&other.counts).for_each(|(count, more)| *count = count.saturating_add(*more));
    }

    /// Gives the counts so far, and starts again.
    pub fn take(&mut self) -> Histogram {
        let counts = std::mem::replace(&mut self.counts, vec![0; self.bins.count() + 2]);
        Histogram { counts, has_nan: std::mem::take(&mut self.has_nan), edges: Vec::new(), ..*self }
    }

    /// Those below the bins, in each and above them, unless a value was NaN, which lies in none of these.
    pub fn counts(&self) -> Option<&[u64]> {
        (!self.has_nan).then_some(&self.counts)
    }

    pub fn heap_size(bins: Bins) -> usize {
        size_of::<Histogram>() + 8 * (bins.count() + 2)
    }

    pub fn bins(&self) -> Bins {
        self.bins
    }

    pub fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.put(self.has_nan)?;
        // After a NaN the counts mean nothing, and engines differ in where they have counted it.
        let is_void = self.has_nan && writer.is_for_comparison;
        writer.list(if is_void { &[][..] } else { &self.counts }, Writer::put)
    }

    pub fn read(reader: &mut Reader<'_>, bins: Bins) -> Result<Histogram, DecodeError> {
        let (has_nan, counts) = (reader.get()?, reader.list(Reader::get)?);
        require(counts.len() == bins.count() + 2, "a histogram has other bins than its job")?;
        Ok(Histogram { counts, has_nan, ..Histogram::new(bins) })
    }
}
