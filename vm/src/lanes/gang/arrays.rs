//! The memory of a gang's arrays: room for those that each lane owns, and the addresses of those that all share.

use crate::ir::Source;
use crate::lanes::NoLanes;
use crate::lanes::buffer::Buffer;
use crate::lanes::code::Compiled;
use crate::lanes::inline::{ArrayId, Storage};
use crate::lanes::rows::Rows;
use crate::lanes::translate::Elements;
use crate::state::Array;
use crate::state::State;

/// The most that the lanes' own arrays take together. Far below this, the caches make scalar code the faster.
pub(super) const MAX_BYTES: u64 = 32 << 20;

struct Interleaved {
    /// It starts with the spare element.
    buffer: Buffer,
    capacity: u32,
}

pub(super) struct Arrays {
    interleaved: Vec<Option<Interleaved>>,
    /// Copies of the shared arrays that are too short for a gather of four bytes.
    padded: Vec<Buffer>,
    /// The capacities that the arrays had for another number of lanes.
    earlier: Vec<u32>,
}

/// An array as the set-up has left it, if it existed then.
pub(super) fn initial<'a>(code: &Compiled, setup: &'a State, array: ArrayId) -> Option<&'a Array> {
    let known = &code.program.arrays[array];
    (known.frame == 0).then(|| &setup.arrays[setup.array_index(&code.module, setup.top(), known.name)])
}

/// The bytes and the length.
pub(super) fn elements<'a>(code: &Compiled, setup: &'a State, elements: Elements) -> (&'a [u8], u32) {
    match elements {
        Elements::Source(source) => setup.instance.source(source),
        Elements::Initial(array) => {
            initial(code, setup, array).map_or((&[], 0), |array| (array.bytes(&setup.instance), array.length))
        }
    }
}

impl Arrays {
    pub fn new(code: &Compiled) -> Arrays {
        Arrays {
            interleaved: code.program.arrays.iter().map(|_| None).collect(),
            padded: Vec::new(),
            earlier: vec![0; code.program.arrays.len()],
        }
    }

    /// The next binding makes the rows anew, for another number of lanes.
    pub fn drop_rows(&mut self) {
        self.earlier =
            self.interleaved.iter_mut().map(|array| array.take().map_or(0, |array| array.capacity)).collect();
    }

    /// Makes room for what the set-up has left.
    pub fn bind(&mut self, code: &Compiled, setup: &State) -> Result<(), NoLanes> {
        self.padded.clear();
        for (array, known) in code.program.arrays.iter().enumerate() {
            let (length, source) = initial(code, setup, array).map_or((0, None), |array| (array.length, array.source));
            match known.storage {
                Storage::View(later) if source != Some(later) && length > 0 => return Err(NoLanes::ReplacedArray),
                Storage::Interleaved if self.interleaved[array].is_none() || length > self.capacity(array) => {
                    let earlier = self.earlier[array].max(length);
                    self.grow(code, setup, array, earlier.into())
                        .or_else(|_| self.grow(code, setup, array, length.into()))?;
                }
                _ => {}
            }
        }
        self.fits(code, setup, |array| self.capacity(array).into()).then_some(()).ok_or(NoLanes::ArraysTooLarge)
    }

    /// Whether arrays of these capacities are small enough for a gang, and can never bring a microtask to its limit.
    fn fits(&self, code: &Compiled, setup: &State, capacity: impl Fn(ArrayId) -> u64) -> bool {
        let (mut microtask, mut gang) = (setup.memory + code.program.call_bytes, 0);
        for (array, known) in code.program.arrays.iter().enumerate() {
            let already = initial(code, setup, array).map_or(0, Array::size);
            let size = match known.storage {
                Storage::Fixed => 0,
                Storage::View(source) => setup.instance.source(source).0.len() as u64,
                Storage::Interleaved => {
                    gang +=
                        (capacity(array) + 1) * Rows::new(&known.layout, code.interface.lanes).element_bytes() as u64;
                    capacity(array) * u64::from(known.layout.stride())
                }
            };
            microtask += size.saturating_sub(already);
        }
        microtask <= setup.memory_limit && gang <= MAX_BYTES
    }

    /// Gives an interleaved array room for so many elements at least. Its contents are lost.
    pub fn grow(&mut self, code: &Compiled, setup: &State, array: ArrayId, wanted: u64) -> Result<(), NoLanes> {
        // Each growth starts the gang's microtasks again, so there should be few.
        let ample = wanted.max(4 * u64::from(self.capacity(array)));
        let fits = |capacity: &u64| {
            self.fits(code, setup, |other| if other == array { *capacity } else { self.capacity(other).into() })
        };
        let halfway = |capacity: &u64| (*capacity > wanted).then(|| wanted.midpoint(*capacity));
        let capacity = std::iter::successors(Some(ample), halfway).find(fits).ok_or(NoLanes::ArraysTooLarge)?;
        let rows = Rows::new(&code.program.arrays[array].layout, code.interface.lanes);
        let buffer = Buffer::new((capacity as usize + 1) * rows.element_bytes())?;
        self.interleaved[array] = Some(Interleaved { buffer, capacity: capacity as u32 });
        Ok(())
    }

    pub fn capacity(&self, array: ArrayId) -> u32 {
        self.interleaved[array].as_ref().map_or(0, |array| array.capacity)
    }

    pub fn rows_address(&self, array: ArrayId) -> u64 {
        self.interleaved[array].as_ref().map_or(0, |array| array.buffer.address())
    }

    /// The address holds until the next binding, if the set-up stays as it is.
    pub fn address(&mut self, code: &Compiled, setup: &State, which: Elements) -> Result<u64, NoLanes> {
        let (bytes, _) = elements(code, setup, which);
        // Gathers take distances of 31 bits.
        if i32::try_from(bytes.len()).is_err() {
            return Err(NoLanes::ArraysTooLarge);
        }
        if !(1..4).contains(&bytes.len()) {
            return Ok(bytes.as_ptr().expose_provenance() as u64);
        }
        let mut copy = Buffer::new(4)?;
        copy.bytes_mut()[..bytes.len()].copy_from_slice(bytes);
        Ok(self.padded.push_mut(copy).address())
    }

    /// Sets the first elements of a lane's own array, which has room for them.
    pub fn write(&mut self, code: &Compiled, array: ArrayId, lane: usize, bytes: &[u8]) {
        let (layout, owned) =
            (&code.program.arrays[array].layout, self.interleaved[array].as_mut().expect("it is bound"));
        let rows = Rows::new(layout, code.interface.lanes);
        let all_lanes = owned.buffer.bytes_mut().chunks_exact_mut(rows.element_bytes()).skip(1);
        for (element, all_lanes) in bytes.chunks_exact(layout.stride() as usize).zip(all_lanes) {
            for (field, &offset) in layout.fields().iter().zip(layout.offsets()) {
                let value = &mut all_lanes[rows.offset(offset) + lane * field.size().max(4)..][..field.size().max(4)];
                value.fill(0);
                value[..field.size()].copy_from_slice(&element[offset as usize..][..field.size()]);
            }
        }
    }

    /// Appends the first elements of a lane's array, packed as its layout says.
    pub fn read(
        &self,
        code: &Compiled,
        setup: &State,
        array: ArrayId,
        lane: usize,
        length: usize,
        bytes: &mut Vec<u8>,
    ) {
        let (known, start) = (&code.program.arrays[array], bytes.len());
        let stride = known.layout.stride() as usize;
        let shared = |source: Option<Source>| source.map_or(Elements::Initial(array), Elements::Source);
        let owned = match (known.storage, &self.interleaved[array]) {
            (Storage::View(source), _) => {
                return bytes.extend(&elements(code, setup, shared(Some(source))).0[..length * stride]);
            }
            (_, None) => return bytes.extend(&elements(code, setup, shared(None)).0[..length * stride]),
            (_, Some(owned)) => owned,
        };
        bytes.resize(start + length * stride, 0);
        let rows = Rows::new(&known.layout, code.interface.lanes);
        let all_lanes = owned.buffer.bytes().chunks_exact(rows.element_bytes()).skip(1);
        for (element, all_lanes) in bytes[start..].chunks_exact_mut(stride).zip(all_lanes) {
            for (field, &offset) in known.layout.fields().iter().zip(known.layout.offsets()) {
                let value = &all_lanes[rows.offset(offset) + lane * field.size().max(4)..][..field.size()];
                element[offset as usize..][..field.size()].copy_from_slice(value);
            }
        }
    }
}
