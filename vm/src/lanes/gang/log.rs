//! Reads the entries of a gang's log.

use smallvec::SmallVec;

use crate::Scalar;
use crate::lanes::buffer::element;
use crate::lanes::context::Entry;
use crate::lanes::translate::Interface;
use crate::simd::context::{LINE, MAX_LANES};

/// Microtasks with more values than this are not gathered into a table.
const MAX_COLUMNS: usize = 128;

/// The lanes whose bits are set.
pub(super) fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The kind, the lanes and the values of the entry that a log starts with, which is taken off.
#[inline(always)]
pub(super) fn take_entry<'a>(log: &mut &'a [u8], interface: &Interface) -> Option<(Entry, u32, &'a [u8])> {
    let (header, rest) = log.split_first_chunk::<LINE>()?;
    let entry = Entry::from_code(element(header, 8, 0));
    let size = match entry {
        Entry::Start => 0,
        Entry::End => interface.mask_width.bytes(),
        Entry::Output(scalar) => scalar.size().max(4),
        Entry::Text(_) => 4,
    };
    let values;
    (values, *log) = rest.split_at(size * interface.lanes);
    Some((entry, element(header, 8, 1) as u32, values))
}

/// The entries of gangs that have each started in the same lowest lanes, output the same types in all of them, and ended.
pub(super) struct Run<'a> {
    pub log: &'a [u8],
    /// The bytes of one gang's entries, and its microtasks.
    stride: usize,
    rows: usize,
    /// Where the values of each output start among those bytes, and where the steps do.
    pub columns: SmallVec<[(Scalar, usize); 8]>,
    steps: usize,
}

impl<'a> Run<'a> {
    /// The longest that a log starts with.
    pub fn find(log: &'a [u8], interface: &Interface) -> Option<Run<'a>> {
        let (mut rest, mut columns, mut headers) = (log, SmallVec::new(), SmallVec::<[usize; 12]>::from_slice(&[0]));
        let (Entry::Start, mask, _) = take_entry(&mut rest, interface)? else { return None };
        let steps = loop {
            let header = log.len() - rest.len();
            headers.push(header);
            match take_entry(&mut rest, interface)? {
                (_, 0, _) => {}
                (Entry::Output(scalar), lanes, _) if lanes == mask && columns.len() < MAX_COLUMNS => {
                    columns.push((scalar, header + LINE));
                }
                (Entry::End, ..) => break header + LINE,
                _ => return None,
            }
        };
        let stride = log.len() - rest.len();
        let is_alike =
            |gang: &&[u8]| headers.iter().all(|at| gang[*at..].first_chunk::<16>() == log[*at..].first_chunk());
        let gangs = log.chunks_exact(stride).take_while(is_alike).count();
        Some(Run { log: &log[..gangs * stride], stride, rows: mask.count_ones() as usize, columns, steps })
    }

    pub fn microtasks(&self) -> usize {
        self.log.len() / self.stride * self.rows
    }

    /// For each gang, its microtasks' values of this size.
    pub fn values(&self, offset: usize, size: usize) -> impl Iterator<Item = &'a [u8]> + Clone {
        let bytes = self.rows * size;
        self.log.chunks_exact(self.stride).map(move |gang| &gang[offset..][..bytes])
    }

    /// The steps of all its microtasks, and a bound on those of each.
    pub fn steps(&self, interface: &Interface) -> (u64, u64) {
        // The counts of a lane between two suspensions fit 32 bits together, so the high halves of wide ones are zero.
        let mut sums = [0_u32; 2 * MAX_LANES];
        let mut all_bits = 0;
        for counts in self.values(self.steps, interface.mask_width.bytes()) {
            for (sum, count) in sums.iter_mut().zip(counts.as_chunks().0) {
                *sum = sum.wrapping_add(u32::from_le_bytes(*count));
                all_bits |= u32::from_le_bytes(*count);
            }
        }
        (sums.iter().map(|sum| u64::from(*sum)).sum(), all_bits.into())
    }
}
