//! Turns a round's output into the next round's input array, by the rules of inputs: each value must fit.

use cmm_vm::bytecode::rules::MAX_TALLY_CELLS;
use cmm_vm::output::{Key, Record};
use cmm_vm::{Scalar, Value};

use crate::convert::Exact;
use crate::job::Job;
use crate::named::{Entry, entries};
use crate::output::{Item, Output};
use crate::version::Version;

/// Why output cannot become an input array.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum FeedError {
    #[error("its element {index} would be {value}, which the type {scalar} cannot hold")]
    DoesNotFit { index: usize, value: String, scalar: Scalar },
    #[error("it holds a text, which only a char[] can take")]
    Text,
    #[error("it has {given} values, but the input keeps its shape, which has {wanted} elements")]
    OtherLength { given: usize, wanted: usize },
    #[error("its axis {axis} has the length {given}, but the input keeps its shape, which is {wanted:?}")]
    OtherShape { axis: u32, given: u64, wanted: Vec<u64> },
    #[error("it has more than {} values", i32::MAX)]
    TooLong,
    #[error("this machine is out of memory")]
    OutOfMemory,
}

/// Packs what a round's output feeds onto `elements`. What comes from `debug(…)` is put onto `aside`.
pub fn feed(job: &Job, output: Output<'_>, elements: &mut Vec<u8>, aside: &mut Vec<u8>) -> Result<(), FeedError> {
    let Some((_, scalar)) = job.feeds() else { return Ok(()) };
    match job.fed_result() {
        Some(result) => check_axes(output, job, result)
            .and_then(|()| pack(Output(&values_of(output, job, result)), scalar, job.version(), elements, aside)),
        None => pack(output, scalar, job.version(), elements, aside),
    }
}

/// Checks the whole of what a round has fed.
pub fn check_fed(job: &Job, elements: &[u8]) -> Result<(), FeedError> {
    let given = job.feeds().map_or(0, |(_, scalar)| elements.len() / scalar.size());
    match job.fed_shape().into_iter().map(|length| length as usize).reduce(usize::saturating_mul) {
        Some(wanted) if wanted != given => Err(FeedError::OtherLength { given, wanted }),
        _ => Ok(()),
    }
}

/// Arrays follow each other by row, so all their axes but the first must be the last ones of the input.
fn check_axes(output: Output<'_>, job: &Job, result: u32) -> Result<(), FeedError> {
    let rank = job.results().into_iter().find(|(number, _)| *number == result).map_or(0, |(_, info)| info.rank);
    let wanted = job.fed_shape();
    if rank < 2 || wanted.is_empty() {
        return Ok(());
    }
    for entry in entries(output) {
        if let Entry::Pair(Key::Axis(number, axis @ 1..), Item::Value(length), _) = entry
            && number == result
            && (wanted.len() + axis as usize).checked_sub(rank).and_then(|own| wanted.get(own))
                != Some(&length.to_bits())
        {
            return Err(FeedError::OtherShape { axis, given: length.to_bits(), wanted });
        }
    }
    Ok(())
}

/// The elements of one named result without their keys, and all that comes from `debug(…)`. A delivery has whole pairs,
/// and all of a tally.
fn values_of(output: Output<'_>, job: &Job, result: u32) -> Vec<u8> {
    let is_tally = job.module().module().outputs.get(result as usize).is_some_and(|output| output.is_tally);
    let (mut values, mut cells, mut filled) = (Vec::new(), 0_u64, 0);
    let fill = |values: &mut Vec<u8>, filled: &mut u64, end: u64| {
        (*filled..end.min(MAX_TALLY_CELLS.into())).for_each(|_| Record::Value(Value::Bool(false)).write(values));
        *filled = end;
    };
    for entry in entries(output) {
        match entry {
            Entry::Debug(bytes) => values.extend_from_slice(bytes),
            Entry::Pair(Key::Axis(number, axis), Item::Value(length), _) if number == result && is_tally => {
                if axis == 0 {
                    fill(&mut values, &mut filled, cells);
                    (cells, filled) = (1, 0);
                }
                cells = cells.saturating_mul(length.to_bits());
            }
            Entry::Pair(Key::Element(number, index), _, bytes) if number == result => {
                if is_tally {
                    fill(&mut values, &mut filled, index.into());
                    filled += 1;
                }
                values.extend_from_slice(bytes);
            }
            Entry::Pair(..) | Entry::EndOfCombination(_) => {}
        }
    }
    fill(&mut values, &mut filled, cells);
    values
}

fn pack(
    output: Output<'_>,
    scalar: Scalar,
    version: Version,
    elements: &mut Vec<u8>,
    aside: &mut Vec<u8>,
) -> Result<(), FeedError> {
    let mut rest = output.as_bytes();
    // The shortest records have two bytes.
    elements.try_reserve(rest.len().div_ceil(2) * scalar.size().max(2)).map_err(|_| FeedError::OutOfMemory)?;
    loop {
        rest = match scalar.size() {
            1 => copy_run::<2>(rest, scalar, elements),
            4 => copy_run::<5>(rest, scalar, elements),
            _ => copy_run::<9>(rest, scalar, elements),
        };
        let mut items = Output(rest).items();
        let Some(item) = items.next() else { break };
        let misfit = |value| FeedError::DoesNotFit { index: elements.len() / scalar.size(), value, scalar };
        match item {
            Item::Value(value) => {
                Exact::from(value).to_value_in(version, scalar).ok_or_else(|| misfit(value.to_string()))?.pack(elements)
            }
            Item::Wide(sum) => {
                Exact::Whole(sum).to_value_in(version, scalar).ok_or_else(|| misfit(sum.to_string()))?.pack(elements)
            }
            Item::Text(text) if scalar == Scalar::Char => elements.extend_from_slice(text),
            Item::Text(_) => return Err(FeedError::Text),
            _ => aside.extend_from_slice(&rest[..rest.len() - items.rest().len()]),
        }
        rest = items.rest();
    }
    i32::try_from(elements.len() / scalar.size()).map(drop).map_err(|_| FeedError::TooLong)
}

/// Packs the leading records that have the array's own type, and gives what follows them.
fn copy_run<'a, const RECORD: usize>(stream: &'a [u8], scalar: Scalar, elements: &mut Vec<u8>) -> &'a [u8] {
    let records = stream.as_chunks::<RECORD>().0;
    let count = records.iter().take_while(|record| record[0] == scalar as u8).count();
    let start = elements.len();
    elements.resize(start + count * (RECORD - 1), 0);
    for (element, record) in elements[start..].chunks_exact_mut(RECORD - 1).zip(records) {
        element.copy_from_slice(&record[1..]);
    }
    &stream[count * RECORD..]
}
