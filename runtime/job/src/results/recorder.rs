//! Turns what engines write into chunks of results, folding it on the worker if the job is reduced.

use std::ops::Range;
use std::sync::Arc;

use cmm_scheduler::{OutputPosition, PartialTask, ResultChunk, WorkerReport};
use cmm_vm::output::{Record, Records};
use cmm_vm::snapshot::Snapshot;
use cmm_vm::summary::Summary;
use cmm_vm::{Scalar, Trap};

use super::collector::write_row;
use super::packed_buffer::PackedBuffer;
use super::parts::{JobFailure, ResultPart, Results};
use crate::job::Job;
use crate::output::write_microtask;
use crate::packed::{first_scalar, pack_columns, pack_records};
use crate::reduce::{Cell, Finished, Fold, Values, Windows};

/// How far the output of one microtask has been recorded.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutputCursor {
    /// What the engine has written so far.
    pub written: OutputPosition,
    /// The bytes that the scheduler had before this worker began. They are left out.
    received: u64,
    /// The place in its row of the next value.
    column: usize,
    /// Whether its debug records have been given its number.
    announced: bool,
}

impl OutputCursor {
    pub fn new(microtask: u64) -> OutputCursor {
        OutputCursor { written: OutputPosition::start_of(microtask), ..OutputCursor::default() }
    }

    pub fn of_partial(job: &Job, partial: &PartialTask<Snapshot>) -> OutputCursor {
        let mut cursor =
            OutputCursor { received: partial.received.offset, ..OutputCursor::new(partial.received.microtask) };
        if let Some(resume_point) = &partial.resume_point {
            let width = job.microtask_row_width();
            cursor.written = resume_point.position;
            cursor.column = (resume_point.snapshot.progress().values % width as u64) as usize;
        }
        cursor
    }

    fn position(&self) -> OutputPosition {
        OutputPosition { offset: self.written.offset.max(self.received), ..self.written }
    }
}

/// The reduction of the open chunk.
struct OpenFold {
    fold: Fold,
    /// The values of the current row that lie in the chunk.
    row: Vec<Cell>,
    /// The offset of the first of them in its microtask's stream.
    row_offset: u64,
    rows: Vec<u8>,
    narrowed: Windows,
    /// The combination that `row` is of.
    combination: u64,
    /// The microtasks that the current fold is of, once they are known.
    extent: Range<u64>,
}

/// Whether values are kept without their tags.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Packing {
    Off,
    /// They will be, in the type of the first.
    Ready,
    /// They are, until one has another type.
    Of(Scalar),
}

/// Records the output of one microtask after another. A gap between them starts a new chunk.
pub struct ResultRecorder {
    job: Job,
    /// Each microtask must output whole rows of so many values.
    width: usize,
    cursor: OutputCursor,
    /// The open chunk.
    from: OutputPosition,
    results: Results,
    /// The chunk's output is `packed`, and then `stream`.
    packed: PackedBuffer,
    packing: Packing,
    stream: Vec<u8>,
    folding: Option<OpenFold>,
    chunks: Vec<ResultChunk<Results>>,
    /// The bytes of all that is in `chunks`.
    closed_size: usize,
    /// Nothing is recorded after a failure, until it has been reported.
    failed: Option<u64>,
}

impl ResultRecorder {
    pub fn new(job: &Job) -> ResultRecorder {
        let folding = |fold| OpenFold {
            fold,
            row: Vec::new(),
            row_offset: 0,
            rows: Vec::new(),
            narrowed: Windows::default(),
            combination: 0,
            extent: 0..0,
        };
        ResultRecorder {
            job: job.clone(),
            width: job.microtask_row_width(),
            cursor: OutputCursor::default(),
            from: OutputPosition::default(),
            results: Results::default(),
            packed: PackedBuffer::default(),
            packing: Packing::Off,
            stream: Vec::new(),
            folding: job.reduction().map(Fold::new).map(folding),
            chunks: Vec::new(),
            closed_size: 0,
            failed: None,
        }
    }

    /// Has a new recorder keep values [packed](crate::packed) for as long as they have one type, if they are the job's
    /// output as they stand.
    pub fn pack(&mut self) {
        if self.folding.is_none() && self.job.is_last_round() && !self.job.debugs() {
            self.packing = Packing::Ready;
        }
    }

    pub fn cursor(&self) -> OutputCursor {
        self.cursor
    }

    /// The microtask that has failed since the last report, if one has.
    pub fn failed(&self) -> Option<u64> {
        self.failed
    }

    /// About how many bytes the next report holds.
    pub fn size(&self) -> usize {
        self.closed_size + self.results.size + self.gathered()
    }

    /// About how many bytes the open fold adds to that.
    pub fn fold_size(&self) -> usize {
        self.folding.as_ref().map_or(0, |folding| folding.fold.heap_size())
    }

    /// The bytes of output in the open chunk. Unlike [`ResultRecorder::size`], they are the same on every machine.
    pub fn gathered(&self) -> usize {
        self.packed.0.len() + self.stream.len() + self.folding.as_ref().map_or(0, |folding| folding.rows.len())
    }

    /// Goes to a microtask. Between two reports it must not go backward.
    #[inline]
    pub fn seek(&mut self, cursor: OutputCursor) {
        if cursor.position() != self.cursor.position() {
            self.close_chunk();
            self.from = cursor.position();
            if let Some(folding) = &mut self.folding {
                folding.extent = 0..0;
            }
        }
        self.cursor = cursor;
    }

    /// Records more of the current microtask's stream. Unless the job is debugged, that may run on through later
    /// microtasks of the same combination, which [`ResultRecorder::finish`] must count next.
    #[inline]
    pub fn output(&mut self, mut bytes: &[u8]) {
        if self.failed.is_some() || bytes.is_empty() {
            return;
        }
        if self.cursor.written.offset < self.cursor.received {
            bytes = self.skip_received(bytes);
        }
        self.cursor.written.offset = self.cursor.written.offset.saturating_add(bytes.len() as u64);
        if !self.cursor.announced && self.job.instance().debug() {
            bytes = self.announce(bytes);
        }
        self.keep(bytes);
    }

    #[inline]
    fn keep(&mut self, bytes: &[u8]) {
        match self.folding {
            None => {
                let bytes = if self.packing == Packing::Off { bytes } else { self.pack_start(bytes) };
                self.stream.extend_from_slice(bytes);
                if self.width > 1 {
                    let values = Records::new(bytes).filter(|record| is_output(*record)).count();
                    self.cursor.column = (self.cursor.column + values) % self.width;
                }
            }
            Some(_) => self.fold(bytes),
        }
    }

    /// Packs the values that a stream starts with, and gives the rest, after which nothing more is packed.
    fn pack_start<'a>(&mut self, mut bytes: &'a [u8]) -> &'a [u8] {
        if let Some(scalar) = first_scalar(bytes).filter(|scalar| self.begin_packing(*scalar)) {
            let before = self.packed.0.len();
            bytes = pack_records(scalar, bytes, &mut self.packed.0);
            self.cursor.column = (self.cursor.column + (self.packed.0.len() - before) / scalar.size()) % self.width;
        }
        if !bytes.is_empty() {
            self.flush();
            self.packing = Packing::Off;
        }
        bytes
    }

    /// Tells whether values of this type can be packed next.
    fn begin_packing(&mut self, scalar: Scalar) -> bool {
        if self.packing == Packing::Ready {
            self.packing = Packing::Of(scalar);
        }
        if self.packed.0.capacity() == 0 {
            self.packed = PackedBuffer::new();
        }
        self.packing == Packing::Of(scalar)
    }

    /// Packs a table that has whole rows for each microtask, from the start of the current microtask on, and tells
    /// whether it could. [`ResultRecorder::finish`] must then count its microtasks next.
    pub fn pack_table(&mut self, columns: &[(Scalar, &[u8])]) -> bool {
        let packs = self.packing != Packing::Off && columns.iter().all(|(scalar, _)| self.begin_packing(*scalar));
        if packs {
            pack_columns(columns, &mut self.packed.0);
        }
        packs
    }

    /// Puts the microtask's number just before its first debug record, wherever the engine has cut the stream, and
    /// gives what is still to be recorded.
    #[cold]
    fn announce<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let (mut records, mut rest) = (Records::new(bytes), bytes);
        while records.next().is_some_and(is_output) {
            rest = records.rest();
        }
        self.keep(&bytes[..bytes.len() - rest.len()]);
        if rest.is_empty() || self.failed.is_some() {
            return &[];
        }
        self.cursor.announced = true;
        write_microtask(self.cursor.written.microtask, &mut self.stream);
        rest
    }

    #[cold]
    fn skip_received<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let mut records = Records::new(bytes);
        let skipped = |records: &Records<'_>| (bytes.len() - records.rest().len()) as u64;
        while skipped(&records) < self.cursor.received - self.cursor.written.offset {
            let Some(record) = records.next() else { break };
            self.cursor.column = (self.cursor.column + usize::from(is_output(record))) % self.width;
        }
        self.cursor.written.offset = self.cursor.written.offset.saturating_add(skipped(&records));
        records.rest()
    }

    fn fold(&mut self, bytes: &[u8]) {
        let Some(OpenFold { fold, row, row_offset, combination, .. }) = &mut self.folding else { return };
        *combination = self.cursor.written.microtask / self.job.pieces();
        let (width, combination) = (fold.width(), *combination);
        let (mut records, mut may_be_regular) = (Records::new(bytes), true);
        loop {
            if self.cursor.column == 0 && std::mem::take(&mut may_be_regular) {
                records = Records::new(fold.add_regular(records.rest(), combination, &mut self.stream));
            }
            if row.is_empty() {
                *row_offset = self.cursor.written.offset - records.rest().len() as u64;
            }
            let Some(record) = records.next() else { return };
            match record {
                Record::Value(value) if width == 1 => fold.add(&[value.into()], combination, &mut self.stream),
                Record::Value(value) => {
                    row.push(value.into());
                    self.cursor.column += 1;
                    if self.cursor.column == width {
                        if row.len() == width {
                            fold.add(row, combination, &mut self.stream);
                        } else {
                            self.results.push(ResultPart::Loose(std::mem::take(row), combination));
                        }
                        row.clear();
                        self.cursor.column = 0;
                    }
                }
                Record::Text(_) => return self.fail(JobFailure::Text),
                debug => debug.write(&mut self.stream),
            }
        }
    }

    /// Folds a table that has whole rows of the reduction for each microtask, one row of all microtasks at a time,
    /// from the start of the current microtask on.
    /// [`ResultRecorder::finish`] must count its microtasks next.
    pub fn fold_table(&mut self, columns: &[(Scalar, &[u8])]) {
        if let Some(OpenFold { fold, combination, .. }) = &mut self.folding {
            *combination = self.cursor.written.microtask / self.job.pieces();
            if let [(scalar, bytes)] = *columns {
                return fold.add_columns(&[Values::packed(scalar, bytes)], *combination);
            }
            let columns: Vec<_> = columns.iter().map(|&(scalar, bytes)| Values::packed(scalar, bytes)).collect();
            columns.chunks(fold.width()).for_each(|row| fold.add_columns(row, *combination));
        }
    }

    /// The same for rows of the reduction that take `stride` bytes each, with the type and the offset of each value. No
    /// offset is 0.
    pub fn fold_rows<const N: usize>(&mut self, rows: &[u8], stride: usize, places: [(Scalar, usize); N]) {
        if let Some(OpenFold { fold, combination, .. }) = &mut self.folding {
            *combination = self.cursor.written.microtask / self.job.pieces();
            fold.add_columns(
                &places.map(|(scalar, offset)| Values::in_rows(scalar, rows, stride, offset)),
                *combination,
            );
        }
    }

    /// Records whole microtasks of one combination, from the current one on, by a device's summary of them.
    pub fn fold_summary(&mut self, summary: &Summary) {
        if let Some(OpenFold { fold, combination, .. }) = &mut self.folding {
            *combination = self.cursor.written.microtask / self.job.pieces();
            fold.add_summary(summary, *combination);
        }
        self.finish(summary.microtasks.into(), summary.steps);
    }

    /// Ends the current microtask and those after it, `count` in all, which took so many steps together. They are of
    /// one combination, and only the last can have left part of a row.
    #[inline]
    pub fn finish(&mut self, count: u64, steps: u64) {
        if self.failed.is_some() || count == 0 {
            return;
        }
        let last = self.cursor.written.microtask + count - 1;
        self.cursor.written.microtask = last;
        self.results.steps = self.results.steps.saturating_add(steps);
        if self.cursor.column > 0 {
            return self.fail(JobFailure::PartialRow { microtask: last, values: self.cursor.column });
        }
        if let Some(folding) = &mut self.folding {
            if folding.extent.end <= last {
                folding.extent = self.job.folded_with(last);
            }
            if folding.extent.end == last + 1 {
                let combination = last / self.job.pieces();
                if self.from > OutputPosition::start_of(folding.extent.start) || self.job.can_keep_folds() {
                    self.flush();
                    self.results.push(ResultPart::Close(combination));
                } else {
                    let OpenFold { fold, rows, narrowed, .. } = folding;
                    let finished = &mut Finished { combination, version: self.job.version(), rows, narrowed };
                    if let Err(failure) = write_row(&self.job, fold, finished, &mut self.stream) {
                        return self.fail(failure);
                    }
                }
            }
        }
        self.cursor = OutputCursor::new(last + 1);
    }

    /// Ends the current microtask in a trap, after so many steps in all.
    pub fn trap(&mut self, trap: Box<Trap>, steps: u64) {
        if self.failed.is_none() {
            self.results.steps = self.results.steps.saturating_add(steps);
            self.fail(JobFailure::Trap { microtask: self.cursor.written.microtask, trap });
        }
    }

    #[cold]
    fn fail(&mut self, failure: JobFailure) {
        let microtask = self.cursor.written.microtask;
        self.flush();
        self.results.push(ResultPart::JobFailure(failure));
        self.cursor = OutputCursor::new(microtask + 1);
        self.close_chunk();
        self.failed = Some(microtask);
    }

    /// Moves what has been gathered into the chunk's results.
    fn flush(&mut self) {
        if let (Packing::Of(scalar), false) = (self.packing, self.packed.0.is_empty()) {
            self.results.push(ResultPart::Packed(scalar, Arc::new(self.packed.take())));
        }
        if !self.stream.is_empty() {
            self.results.push(ResultPart::Stream(self.stream.as_slice().into()));
            self.stream.clear();
            // One huge text must not keep its memory for the rest of the job.
            self.stream.shrink_to(1 << 20);
        }
        let Some(OpenFold { fold, row, rows, narrowed, combination, .. }) = &mut self.folding else { return };
        if !rows.is_empty() {
            self.results.push(ResultPart::Rows(rows.as_slice().into()));
            rows.clear();
        }
        if !narrowed.is_empty() {
            self.results.push(ResultPart::Narrowed(std::mem::take(narrowed)));
        }
        if !fold.is_empty() {
            self.results.push(ResultPart::Fold(fold.take()));
        }
        if !row.is_empty() {
            self.results.push(ResultPart::Loose(std::mem::take(row), *combination));
        }
    }

    fn close_chunk(&mut self) {
        let (from, to) = (self.from, self.cursor.position());
        if from < to {
            self.flush();
            self.closed_size += self.results.size;
            self.chunks.push(ResultChunk { from, to, results: std::mem::take(&mut self.results) });
        }
        self.from = to;
    }

    /// Puts all that has been recorded into a report.
    pub fn report(&mut self, report: &mut WorkerReport<Results, Snapshot>) {
        self.close_chunk();
        self.closed_size = 0;
        report.chunks.append(&mut self.chunks);
        report.failed = report.failed.or(self.failed.take());
    }

    /// The same, but for a reduced row that has only begun. A row that is cut by a report waits value by value until
    /// the collector folds it, and many wide ones would fill the memory. [`ResultRecorder::report`] must follow before
    /// the microtask is saved or handed back. If it is cancelled instead, the scheduler drops the row when that comes.
    pub fn report_whole_rows(&mut self, report: &mut WorkerReport<Results, Snapshot>) {
        // The chunk must be able to end where the row starts. It cannot if the row's first values count as received, as
        // they do once a lane has handed them on, or if debug records may lie within the row.
        let may_hold = |folding: &OpenFold| {
            folding.row.len() == self.cursor.column
                && folding.row_offset >= self.cursor.received
                && !self.job.instance().debug()
        };
        let Some(folding) = self.folding.as_mut().filter(|folding| !folding.row.is_empty() && may_hold(folding)) else {
            return self.report(report);
        };
        let (row, cursor) = (std::mem::take(&mut folding.row), self.cursor);
        self.cursor.written.offset = folding.row_offset;
        self.report(report);
        self.cursor = cursor;
        if let Some(folding) = &mut self.folding {
            folding.row = row;
        }
    }
}

fn is_output(record: Record<'_>) -> bool {
    matches!(record, Record::Value(_) | Record::Text(_))
}
