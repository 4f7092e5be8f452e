//! The buffer that holds every lane's words: how it is divided, and how the host reads and writes parts of it.

use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES};

use crate::build::BuiltKernels;
use crate::opencl::{Argument, Buffer};
use crate::{Error, words};

/// Interleaved lanes lie in tiles of up to this many, whose words at one address fill a GPU's cache line.
const TILE: u32 = 32;

/// The most words that one work-group of the transfer kernel moves, and that one launch of it moves.
const PIECE_WORDS: u32 = 4096;
const BATCH_WORDS: u32 = 1 << 22;

/// The words of a lane: those up to the end of its stack, and those of its heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct LaneCapacity {
    pub stack: u64,
    pub heap: u64,
}

impl LaneCapacity {
    pub fn total(self) -> u64 {
        self.stack + self.heap
    }

    pub fn holds(self, need: LaneCapacity) -> bool {
        self.stack >= need.stack && self.heap >= need.heap
    }

    /// A room of `most` words at most that holds `need`, which is no more than that. What was too small at least
    /// doubles, so that lanes are laid out again only a few times.
    pub fn grown(self, need: LaneCapacity, most: u64) -> LaneCapacity {
        let grow = |have: u64, need: u64| if need <= have { have } else { (2 * have).max(need + need / 4) };
        let stack = grow(self.stack, need.stack).min(need.stack + (most - need.total()) / 2);
        let wanted = LaneCapacity { stack: grow(self.stack, need.stack), heap: grow(self.heap, need.heap) };
        if wanted.total() <= most { wanted } else { LaneCapacity { stack, heap: most - stack } }
    }
}

/// Some words of a lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub lane: u32,
    pub start: u32,
    pub words: u32,
}

pub(super) struct Arena {
    pub buffer: Buffer,
    pub room: LaneCapacity,
    pub lanes: u32,
    /// The logarithm of the lanes in a tile.
    pub shift: u32,
}

impl Arena {
    /// An arena of `lanes` lanes, or fewer if the device's memory is taken; none if it has no room for one.
    pub fn new(built: &BuiltKernels, room: LaneCapacity, mut lanes: u32) -> Result<Option<Arena>, Error> {
        while lanes > 0 {
            let shift = if built.transfer.is_some() { lanes.min(TILE).ilog2() } else { 0 };
            lanes = lanes >> shift << shift;
            match built.connection.buffer(lanes as usize * words::size(room.total() as u32)) {
                Ok(buffer) => return Ok(Some(Arena { buffer, room, lanes, shift })),
                Err(Error::OpenCl(CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY)) => {
                    lanes /= 2;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// An arena without lanes, which frees the memory of the one that it replaces.
    pub fn empty(built: &BuiltKernels) -> Result<Arena, Error> {
        Ok(Arena { buffer: built.connection.buffer(0)?, room: LaneCapacity::default(), lanes: 0, shift: 0 })
    }

    /// The bytes of these stretches, one after the other.
    pub fn read(&self, built: &BuiltKernels, stretches: &[Stretch]) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; stretches.iter().map(|stretch| words::size(stretch.words)).sum()];
        let mut rest = &mut bytes[..];
        for batch in self.batches(stretches) {
            let part = rest.split_off_mut(..batch_size(&batch)).expect("the batches make up the stretches");
            if self.shift == 0 {
                built.connection.read(&self.buffer, self.offset(batch[0]), part)?;
            } else {
                let packed = built.connection.buffer(part.len())?;
                self.transfer(built, &batch, &packed, false)?;
                built.connection.read(&packed, 0, part)?;
            }
        }
        Ok(bytes)
    }

    /// The reverse of [`Arena::read`].
    pub fn write(&mut self, built: &BuiltKernels, stretches: &[Stretch], mut bytes: &[u8]) -> Result<(), Error> {
        for batch in self.batches(stretches) {
            let part = bytes.split_off(..batch_size(&batch)).expect("the batches make up the stretches");
            if self.shift == 0 {
                let offset = self.offset(batch[0]);
                built.connection.write(&mut self.buffer, offset, part)?;
            } else {
                self.transfer(built, &batch, &built.connection.buffer_with(part)?, true)?;
            }
        }
        Ok(())
    }

    /// Where a stretch starts in the buffer if lanes are not interleaved.
    fn offset(&self, stretch: Stretch) -> usize {
        stretch.lane as usize * words::size(self.room.total() as u32) + words::size(stretch.start)
    }

    /// Groups the stretches into what one transfer moves: one of them, or pieces of many if lanes are interleaved.
    fn batches(&self, stretches: &[Stretch]) -> Vec<Vec<Stretch>> {
        if self.shift == 0 {
            return stretches.iter().map(|stretch| vec![*stretch]).collect();
        }
        let mut batches: Vec<Vec<Stretch>> = Vec::new();
        let mut left = 0;
        for stretch in stretches {
            for done in (0..stretch.words).step_by(PIECE_WORDS as usize) {
                let words = PIECE_WORDS.min(stretch.words - done);
                if words > left {
                    batches.push(Vec::new());
                    left = BATCH_WORDS;
                }
                left -= words;
                batches.last_mut().expect("one was pushed").push(Stretch {
                    start: stretch.start + done,
                    words,
                    ..*stretch
                });
            }
        }
        batches
    }

    fn transfer(
        &self,
        built: &BuiltKernels,
        batch: &[Stretch],
        packed: &Buffer,
        into_lanes: bool,
    ) -> Result<(), Error> {
        let mut end = 0;
        let table = words::pack(batch.iter().flat_map(|piece| {
            end += piece.words;
            [piece.lane, piece.start, piece.words, end - piece.words]
        }));
        let table = built.connection.buffer_with(&table)?;
        let kernel = built.transfer.as_ref().expect("only a program with that kernel has its lanes interleaved");
        let buffers = [&self.buffer, &table, packed].map(Argument::Buffer);
        let numbers = [self.shift, self.room.total() as u32, into_lanes.into()].map(Argument::Word);
        let group = built.connection.largest_group(kernel)?.min(TILE as usize);
        built.connection.launch(kernel, &[buffers, numbers].concat(), batch.len(), group).map(drop)
    }
}

fn batch_size(batch: &[Stretch]) -> usize {
    batch.iter().map(|stretch| words::size(stretch.words)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_room_doubles_where_it_is_short() {
        let room = LaneCapacity { stack: 100, heap: 100 };
        assert_eq!(room.grown(LaneCapacity { stack: 50, heap: 101 }, 1000), LaneCapacity { stack: 100, heap: 200 });
        assert_eq!(room.grown(LaneCapacity { stack: 400, heap: 0 }, 1000), LaneCapacity { stack: 500, heap: 100 });
    }

    #[test]
    fn a_room_at_the_limit_gives_up_what_it_does_not_need() {
        let need = LaneCapacity { stack: 10, heap: 980 };
        assert_eq!(LaneCapacity { stack: 900, heap: 100 }.grown(need, 1000), LaneCapacity { stack: 15, heap: 985 });
    }
}
