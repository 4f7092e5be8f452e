//! Output as JSON on one line in memory.

use std::io::Cursor;

use cmm_job::named::NamedCollector;
use cmm_job::{Job, Output};

use super::named::write_object;
use super::rows::{RowFormat, Rows};
use super::shape::OutputLayout;

/// A named value takes at most 18 bytes of output, and at least two of JSON.
const OUTPUT_PER_JSON_BYTE: usize = 16;

/// Gathers output as one flat list, or as an object if it has names, for as long as that fits so many bytes.
pub struct JsonReply {
    form: Form,
    max_bytes: usize,
}

enum Form {
    List(Rows, Vec<u8>),
    /// With the bytes that it has been given.
    Object(NamedCollector, usize),
}

impl JsonReply {
    /// For the output of this job.
    pub fn new(job: &Job, max_bytes: usize) -> JsonReply {
        let form = match job.has_named_outputs() {
            true => Form::Object(NamedCollector::new(job, |_| true), 0),
            false => Form::List(Rows::new(RowFormat::Json, OutputLayout::default()), Vec::new()),
        };
        JsonReply { form, max_bytes }
    }

    /// Adds output, unless that would take too many bytes; tells which.
    pub fn write(&mut self, output: Output<'_>) -> bool {
        match &mut self.form {
            Form::List(rows, bytes) => output.items().all(|item| {
                rows.item(item);
                gather(rows, bytes);
                bytes.len() <= self.max_bytes
            }),
            Form::Object(collector, given) => {
                *given += output.as_bytes().len();
                *given / OUTPUT_PER_JSON_BYTE <= self.max_bytes && collector.add(output).is_ok()
            }
        }
    }

    /// The whole, if it fits.
    pub fn finish(self) -> Option<Vec<u8>> {
        match self.form {
            Form::List(mut rows, mut bytes) => {
                rows.end();
                gather(&mut rows, &mut bytes);
                Some(bytes)
            }
            Form::Object(collector, _) => {
                let mut room = Cursor::new(vec![0; self.max_bytes].into_boxed_slice());
                write_object(&collector.finish().ok()?.into_arrays(), "", &mut room).ok()?;
                Some(room.get_ref()[..room.position() as usize].to_vec())
            }
        }
    }
}

/// The line breaks are only layout: those in texts are escaped.
fn gather(rows: &mut Rows, bytes: &mut Vec<u8>) {
    bytes.extend(rows.bytes.drain(..).filter(|byte| *byte != b'\n'));
}
