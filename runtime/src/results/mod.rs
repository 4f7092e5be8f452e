//! What consecutive microtasks have given, on its way from a worker to the sink: a [`Recorder`] makes it from an
//! engine's output, the scheduler puts it in order, and the [`Collector`] turns it into the job's output.

mod collector;
mod encode;
mod feed;
mod recorder;

use std::collections::LinkedList;
use std::sync::Arc;

use cmm_vm::Trap;

pub(crate) use collector::{Collector, Delivery};
pub use feed::FeedError;
pub(crate) use feed::{convert_whole, feed};
pub(crate) use recorder::{Cursor, Recorder};

use crate::reduce::{Cell, Fold};
use crate::scheduler::Payload;

/// Why a job ends early. Like its output, this follows from the job alone.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    Trap {
        microtask: u64,
        trap: Box<Trap>,
    },
    /// A text was to be reduced.
    Text,
    /// A microtask ended with so many values of a row.
    PartialRow {
        microtask: u64,
        values: usize,
    },
    /// The reduction of this combination needs a row, and had none.
    NoRows {
        combination: u64,
    },
}

#[derive(Clone, Debug)]
enum Part {
    /// Output that is not reduced: all of it, or the debug records of a reduced job.
    Stream(Arc<[u8]>),
    /// The results of whole combinations.
    Rows(Arc<[u8]>),
    /// Rows of a combination that reaches beyond the piece.
    Fold(Fold),
    /// Values of a row that reaches beyond the piece, and its combination.
    Loose(Vec<Cell>, u64),
    /// The end, in this combination, of a fold that began before the piece.
    Close(u64),
    Failure(Failure),
}

impl Part {
    fn size(&self) -> usize {
        const OVERHEAD: usize = size_of::<Part>() + 128;
        OVERHEAD
            + match self {
                Part::Stream(bytes) | Part::Rows(bytes) => bytes.len(),
                Part::Fold(fold) => fold.heap_size(),
                Part::Loose(cells, _) => size_of_val(cells.as_slice()),
                Part::Close(_) | Part::Failure(_) => 0,
            }
    }
}

/// The results of a piece of the job.
#[derive(Clone, Debug, Default)]
pub(crate) struct Results {
    /// Pieces are joined at both ends, which a linked list does without moving either.
    parts: LinkedList<Part>,
    size: usize,
    /// All the steps of the microtasks that end in it.
    steps: u64,
}

impl Results {
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The bytes of their values and finished rows.
    pub fn output_bytes(&self) -> u64 {
        self.parts
            .iter()
            .map(|part| if let Part::Stream(bytes) | Part::Rows(bytes) = part { bytes.len() as u64 } else { 0 })
            .sum()
    }

    /// Whether they end with a text that was to be reduced.
    pub fn ends_in_text(&self) -> bool {
        matches!(self.parts.back(), Some(Part::Failure(Failure::Text)))
    }

    fn push(&mut self, part: Part) {
        match (self.parts.back_mut(), part) {
            (Some(Part::Fold(last)), Part::Fold(next)) => {
                self.size -= last.heap_size();
                last.merge(next);
                self.size += last.heap_size();
            }
            (_, part) => {
                self.size += part.size();
                self.parts.push_back(part);
            }
        }
    }
}

impl Payload for Results {
    fn size(&self) -> usize {
        self.size
    }

    fn append(&mut self, mut next: Results) {
        self.steps = self.steps.saturating_add(next.steps);
        if let Some(first) = next.parts.pop_front() {
            self.size += next.size - first.size();
            self.push(first);
            self.parts.append(&mut next.parts);
        }
    }
}
