//! The named outputs of some consecutive microtasks, folded. They come as pairs of a [`Key`] and a value, and results
//! leave as such pairs. A pair that no compiler would write is dropped.

use std::convert::Infallible;
use std::io;

use cmm_vm::bytecode::rules::{MAX_RANK, MAX_TALLY_CELLS};
use cmm_vm::output::{Key, Record};
use cmm_vm::summary::{Summary, Total};
use cmm_vm::{Scalar, Value};

use super::cell::Cell;
use super::compact::CompactSum;
use super::finished::Finished;
use super::number::Number;
use super::plan::{MAX_COLUMNS, OutputPlan};
use super::quantile::Capacity;
use super::reducer::{Accumulator, NewRows, Reducer};
use super::reduction::{MAX_BINNED, Reduction};
use super::regular::Values;
use super::tally::Tally;
use crate::codec::{DecodeError, Reader, Writer, require};
use crate::results::JobFailure;

/// In a job with varied inputs, this key ends the values of each combination. Its value is the combination's number.
pub(crate) const END_OF_COMBINATION: i64 = -1;

/// The least and the greatest length that an axis has been given, if it has been given any.
type Extent = Option<(u32, u32)>;

fn join(a: Extent, b: Extent) -> Extent {
    a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))).or(a).or(b)
}

#[derive(Clone, Debug, Default)]
struct OutputFold {
    extents: [Extent; MAX_RANK],
    /// How many values each element has had, and the accumulators of one element after another.
    rows: Vec<u64>,
    accumulators: Vec<Accumulator>,
    tally: Tally,
}

/// A fold for each output.
#[derive(Clone, Debug)]
pub struct NamedFold {
    pub(super) reduction: Reduction,
    outputs: Vec<OutputFold>,
    is_empty: bool,
}

fn write_pair(key: Key, value: Number, stream: &mut Vec<u8>) {
    Record::Value(Value::Long(key.to_long())).write(stream);
    value.output(stream);
}

fn write_shape(result: u32, lengths: impl Iterator<Item = u32>, stream: &mut Vec<u8>) {
    (0..)
        .zip(lengths)
        .for_each(|(axis, length)| write_pair(Key::Axis(result, axis), Number::Whole(length.into()), stream));
}

impl OutputPlan {
    fn capacity(&self, reduction: &Reduction) -> Capacity {
        if self.output.rank == 0 { reduction.capacity() } else { Capacity::SMALL }
    }

    /// The most elements that it can have.
    fn max_elements(&self) -> usize {
        match self.output.is_tally {
            true => MAX_TALLY_CELLS as usize,
            false => MAX_COLUMNS / self.reducers.iter().map(|reducer| reducer.width()).max().unwrap_or(1),
        }
    }

    /// The number of each reducer's first result.
    fn results(&self) -> impl Iterator<Item = (u32, Reducer)> {
        self.reducers.iter().scan(self.first_result, |next, &reducer| {
            let count = if let Reducer::Hist(_) = reducer { 3 } else { 1 };
            Some((std::mem::replace(next, *next + count), reducer))
        })
    }
}

impl OutputFold {
    /// Gives it accumulators for so many elements, and tells whether it may have that many.
    #[cold]
    fn grow(&mut self, elements: usize, plan: &OutputPlan, reduction: &Reduction) -> bool {
        while self.rows.len() < elements && elements <= plan.max_elements() {
            self.rows.push(0);
            self.accumulators
                .extend(plan.reducers.iter().map(|&reducer| Accumulator::new(reducer, plan.capacity(reduction))));
        }
        self.rows.len() >= elements
    }

    /// Counts so many new values of an element, and gives its accumulators.
    #[inline(always)]
    fn element(
        &mut self,
        (plan, reduction): (&OutputPlan, &Reduction),
        element: usize,
        count: usize,
        combination: u64,
    ) -> Option<(&mut [Accumulator], NewRows)> {
        if element >= self.rows.len() && !self.grow(element + 1, plan, reduction) {
            return None;
        }
        let first = element * plan.reducers.len();
        let (accumulators, rows) =
            (&mut self.accumulators[first..first + plan.reducers.len()], &mut self.rows[element]);
        let new = NewRows { are_first: *rows == 0, picked: None, uses_bins: first < MAX_BINNED };
        *rows = rows.wrapping_add(count as u64);
        if new.are_first && reduction.has_quantiles() {
            for (accumulator, (result, _)) in accumulators.iter_mut().zip(plan.results()) {
                reduction.aim(accumulator, reduction.quantile_id(combination, result as usize, element));
            }
        }
        Some((accumulators, new))
    }

    /// Takes the length of an axis. A microtask that ends before it declares a tally gives that the lengths 0.
    fn note_length(&mut self, plan: &OutputPlan, axis: u32, length: Cell) {
        if let (true, Cell::Whole(length)) = (axis < plan.output.rank.into(), length)
            && (length > 0 || !plan.output.is_tally)
        {
            let extent = &mut self.extents[axis as usize];
            *extent = join(*extent, Some((length as u32, length as u32)));
        }
    }

    fn lengths(&self, plan: &OutputPlan) -> impl Iterator<Item = u32> + Clone + use<> {
        self.extents.into_iter().take(plan.output.rank.into()).map(|extent| extent.map_or(0, |(length, _)| length))
    }

    fn elements(&self, plan: &OutputPlan) -> usize {
        self.lengths(plan).fold(1, |count, length| count.saturating_mul(length as usize))
    }

    fn merge(&mut self, later: OutputFold, plan: &OutputPlan, reduction: &Reduction) {
        self.extents = std::array::from_fn(|axis| join(self.extents[axis], later.extents[axis]));
        self.tally.merge(later.tally);
        self.grow(later.rows.len(), plan, reduction);
        let mut pairs = self.accumulators.iter_mut().zip(later.accumulators);
        for (rows, more) in self.rows.iter_mut().zip(later.rows) {
            for (accumulator, later) in pairs.by_ref().take(plan.reducers.len()) {
                match (*rows, more) {
                    (_, 0) => {}
                    (0, _) => *accumulator = later,
                    _ => accumulator.merge(later, false),
                }
            }
            *rows = rows.saturating_add(more);
        }
    }

    fn take(&mut self) -> OutputFold {
        let (extents, tally) = (std::mem::take(&mut self.extents), self.tally.take());
        if self.accumulators.len() > MAX_BINNED {
            return OutputFold {
                extents,
                tally,
                rows: std::mem::take(&mut self.rows),
                accumulators: std::mem::take(&mut self.accumulators),
            };
        }
        let rows = self.rows.iter_mut().map(std::mem::take).collect();
        OutputFold { extents, tally, rows, accumulators: self.accumulators.iter_mut().map(Accumulator::take).collect() }
    }

    fn finish_tally(&mut self, plan: &OutputPlan, number: u32, stream: &mut Vec<u8>) {
        write_shape(number, self.lengths(plan), stream);
        let (elements, start) = (self.elements(plan), stream.len());
        let Ok(()) = self.tally.take().for_each(|cell, sum| {
            if (cell as usize) < elements {
                write_pair(Key::Element(number, cell), sum.to_number(), stream);
            }
            Ok::<(), Infallible>(())
        });
        // Cells that nothing was added to are left out, but a scalar has no shape to announce it.
        if plan.output.rank == 0 && stream.len() == start {
            write_pair(Key::Element(number, 0), zero_or_same(Number::Whole(0), plan), stream);
        }
    }

    fn finish_statistics(
        &mut self,
        plan: &OutputPlan,
        reduction: &Reduction,
        finished: &mut Finished<'_>,
    ) -> Result<(), JobFailure> {
        let (lengths, elements, width) = (self.lengths(plan), self.elements(plan), plan.reducers.len());
        self.grow(elements, plan, reduction);
        let has_rows = if plan.output.rank == 0 { self.rows[0] > 0 } else { self.extents[0].is_some() };
        if !has_rows && !plan.reducers.iter().all(|reducer| reducer.has_result_without_rows()) {
            return Err(JobFailure::NoValues { combination: finished.combination, name: plan.output.name.clone() });
        }
        for (position, (result, reducer)) in plan.results().enumerate() {
            let bins = if let Reducer::Hist(bins) = reducer { Some(bins.count() as u32) } else { None };
            write_shape(result, lengths.clone().chain(bins), finished.rows);
            for outside in (result + 1..=result + 2).filter(|_| bins.is_some()) {
                write_shape(outside, lengths.clone(), finished.rows);
            }
            for element in 0..elements {
                let mut keys = (0..).map(|at| match bins {
                    None => Key::Element(result, element as u32),
                    Some(_) if at == 0 => Key::Element(result + 1, element as u32),
                    Some(bins) if at > bins => Key::Element(result + 2, element as u32),
                    Some(bins) => Key::Element(result, element as u32 * bins + at - 1),
                });
                let ended = self.accumulators[element * width + position].finish(
                    reducer,
                    self.rows[element],
                    finished.version,
                    |number| {
                        let number = if reducer == Reducer::Sum { zero_or_same(number, plan) } else { number };
                        keys.next().into_iter().for_each(|key| write_pair(key, number, finished.rows));
                    },
                );
                finished.note(ended, reduction.quantile_id(finished.combination, result as usize, element))?;
            }
        }
        self.rows.fill(0);
        Ok(())
    }
}

/// A sum of no values has not learnt their type.
fn zero_or_same(sum: Number, plan: &OutputPlan) -> Number {
    match sum {
        Number::Whole(0) if !plan.output.scalar.slot_type().is_integer() => Number::Floating(0.0),
        _ => sum,
    }
}

impl NamedFold {
    pub(super) fn new(reduction: &Reduction) -> NamedFold {
        NamedFold {
            reduction: reduction.clone(),
            outputs: vec![OutputFold::default(); reduction.outputs().len()],
            is_empty: true,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Folds a pair, unless its output is one that is kept. The result is then the type of its value.
    #[inline(always)]
    fn fold_pair(&mut self, key: i64, value: Cell, combination: u64) -> Option<Scalar> {
        let key = Key::from_long(key);
        let (Key::Element(output, _) | Key::Axis(output, _)) = key;
        let (plan, fold) = (self.reduction.outputs().get(output as usize)?, &mut self.outputs[output as usize]);
        match key {
            Key::Element(_, cell) if plan.output.is_tally => fold.tally.add(cell, value),
            Key::Element(..) if plan.reducers.is_empty() => return Some(plan.output.scalar),
            Key::Element(_, element) => {
                let (accumulators, new) = fold.element((plan, &self.reduction), element as usize, 1, combination)?;
                accumulators.iter_mut().for_each(|accumulator| accumulator.add(value, new));
            }
            Key::Axis(..) if plan.is_kept() => return Some(Scalar::Int),
            Key::Axis(_, axis) => fold.note_length(plan, axis, value),
        }
        self.is_empty = false;
        None
    }

    pub(super) fn add(&mut self, pair: &[Cell], combination: u64, kept: &mut Vec<u8>) {
        if let &[Cell::Whole(key), value] = pair
            && let Some(scalar) = self.fold_pair(key, value, combination)
        {
            Record::Value(Value::Long(key)).write(kept);
            Record::Value(value.narrowed(scalar)).write(kept);
        }
    }

    pub(super) fn add_regular<'a>(&mut self, mut stream: &'a [u8], combination: u64, kept: &mut Vec<u8>) -> &'a [u8] {
        const LONG: u8 = Scalar::Long as u8;
        // The pairs between its start and that of `stream` are kept, and are copied together.
        let mut to_keep = stream;
        while let Some((&[LONG, ref key @ .., tag], rest)) = stream.split_first_chunk::<10>() {
            // An arm for each type gives each its own code.
            macro_rules! value {
                ($($scalar:ident)+) => {
                    match tag {
                        $(tag if tag == Scalar::$scalar as u8 => Value::unpack(Scalar::$scalar, rest).map(|value| (Cell::from(value), Scalar::$scalar.size())),)+
                        _ => None,
                    }
                };
            }
            let Some((value, size)) = value!(Double Int Long Float Bool Char) else { break };
            if self.fold_pair(i64::from_le_bytes(*key), value, combination).is_none() {
                if to_keep.len() > stream.len() {
                    kept.extend_from_slice(&to_keep[..to_keep.len() - stream.len()]);
                }
                to_keep = &rest[size..];
            }
            stream = &rest[size..];
        }
        kept.extend_from_slice(&to_keep[..to_keep.len() - stream.len()]);
        stream
    }

    /// Adds pairs in any order, so none may be of an output that is kept. One key may stand for all.
    pub(super) fn add_columns(&mut self, keys: Values<'_>, values: Values<'_>, combination: u64) {
        let Cell::Whole(first) = keys.get(0) else { return };
        let (Key::Element(output, _) | Key::Axis(output, _)) = Key::from_long(first);
        let mut done = 0;
        if let Some(plan) = self.reduction.outputs().get(output as usize).filter(|plan| !plan.is_kept()) {
            let fold = &mut self.outputs[output as usize];
            self.is_empty = false;
            match Key::from_long(first) {
                Key::Element(..) if plan.output.is_tally => done = fold.tally.add_all(output, keys, values),
                _ if keys.common_integer().is_none() => {}
                Key::Element(_, element) => {
                    let found = fold.element((plan, &self.reduction), element as usize, values.count(), combination);
                    if let Some((accumulators, new)) = found {
                        Accumulator::add_to_all(accumulators, values, new);
                    }
                    return;
                }
                Key::Axis(_, axis) if let Some(length) = values.common_integer() => {
                    return fold.note_length(plan, axis, Cell::Whole(length));
                }
                Key::Axis(..) => {}
            }
        }
        for row in done..values.count() {
            if let Cell::Whole(key) = keys.get(row.min(keys.count() - 1)) {
                self.fold_pair(key, values.get(row), combination);
            }
        }
    }

    pub(super) fn add_summary(&mut self, summary: &Summary, combination: u64) {
        for &(key, total) in &summary.totals {
            let (Key::Element(output, index) | Key::Axis(output, index)) = key;
            let (plan, fold) = (&self.reduction.outputs()[output as usize], &mut self.outputs[output as usize]);
            self.is_empty = false;
            if let Total::Length(length) = total {
                fold.note_length(plan, index, Cell::Whole(length.into()));
            } else if plan.output.is_tally {
                CompactSum::of_total(total).into_iter().for_each(|sum| fold.tally.add_sum(index, sum));
            } else {
                let count = if let Total::Count(count) = total { count as usize } else { 0 };
                if let Some((accumulators, new)) =
                    fold.element((plan, &self.reduction), index as usize, count, combination)
                {
                    accumulators.iter_mut().for_each(|accumulator| accumulator.add_total(total, new));
                }
            }
        }
    }

    pub(super) fn merge(&mut self, later: NamedFold) {
        self.is_empty &= later.is_empty;
        for ((fold, later), plan) in self.outputs.iter_mut().zip(later.outputs).zip(self.reduction.outputs()) {
            fold.merge(later, plan, &self.reduction);
        }
    }

    pub(super) fn take(&mut self) -> NamedFold {
        let outputs = self.outputs.iter_mut().map(OutputFold::take).collect();
        NamedFold { reduction: self.reduction.clone(), outputs, is_empty: std::mem::replace(&mut self.is_empty, true) }
    }

    /// Fails if no more values could give an output a result.
    pub(super) fn check(&self) -> Result<(), JobFailure> {
        for (fold, plan) in self.outputs.iter().zip(self.reduction.outputs()) {
            if fold.extents.iter().flatten().any(|(least, greatest)| least != greatest) {
                return Err(JobFailure::ShapesDiffer { name: plan.output.name.clone() });
            }
            if fold.elements(plan) > plan.max_elements() {
                return Err(JobFailure::TooManyElements { name: plan.output.name.clone(), limit: plan.max_elements() });
            }
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, finished: &mut Finished<'_>) -> Result<(), JobFailure> {
        self.check()?;
        for (number, (fold, plan)) in (0..).zip(self.outputs.iter_mut().zip(self.reduction.outputs())) {
            if plan.output.is_tally {
                fold.finish_tally(plan, number, finished.rows);
            } else if !plan.is_kept() {
                fold.finish_statistics(plan, &self.reduction, finished)?;
            }
            fold.extents = Default::default();
        }
        self.is_empty = true;
        Ok(())
    }

    pub(super) fn list_size(&self) -> usize {
        self.outputs.iter().map(|fold| fold.tally.list_size()).sum()
    }

    pub(super) fn heap_size(&self) -> usize {
        let accumulators = self.outputs.iter().flat_map(|fold| &fold.accumulators);
        let of_accumulators: usize =
            accumulators.map(|accumulator| size_of::<Accumulator>() + accumulator.heap_size()).sum();
        of_accumulators
            + self.outputs.iter().map(|fold| size_of::<OutputFold>() + fold.tally.heap_size()).sum::<usize>()
    }

    pub(super) fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        for fold in &self.outputs {
            writer.put(fold.extents)?;
            writer.list(&fold.rows, Writer::put)?;
            fold.accumulators.iter().try_for_each(|accumulator| accumulator.write(writer))?;
            fold.tally.write(writer)?;
        }
        Ok(())
    }

    pub(super) fn read(reader: &mut Reader<'_>, reduction: &Reduction) -> Result<NamedFold, DecodeError> {
        let mut outputs = Vec::new();
        for plan in reduction.outputs() {
            let (extents, rows) = (reader.get()?, reader.list(Reader::get)?);
            require(rows.len() <= plan.max_elements().min(MAX_COLUMNS), "an output has too many elements")?;
            let reducers = plan.reducers.iter().cycle().take(rows.len() * plan.reducers.len());
            let accumulators = reducers.map(|&reducer| Accumulator::read(reader, reducer, plan.capacity(reduction)));
            outputs.push(OutputFold {
                extents,
                rows,
                accumulators: accumulators.collect::<Result<_, _>>()?,
                tally: Tally::read(reader)?,
            });
        }
        Ok(NamedFold { reduction: reduction.clone(), outputs, is_empty: false })
    }
}
