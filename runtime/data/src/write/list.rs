//! Output as one flat JSON list in memory.

use cmm_job::Output;

use super::OutputLayout;
use super::rows::{RowFormat, Rows};

/// Gathers output as one flat JSON list.
pub struct JsonList {
    rows: Rows,
    bytes: Vec<u8>,
}

impl Default for JsonList {
    fn default() -> Self {
        JsonList { rows: Rows::new(RowFormat::Json, OutputLayout::default()), bytes: Vec::new() }
    }
}

impl JsonList {
    /// Adds output, unless that would take the list past so many bytes; tells which.
    pub fn write(&mut self, output: Output<'_>, max_bytes: usize) -> bool {
        output.items().all(|item| {
            self.rows.item(item);
            self.gather();
            self.bytes.len() <= max_bytes
        })
    }

    /// The whole list.
    pub fn finish(mut self) -> Vec<u8> {
        self.rows.end();
        self.gather();
        self.bytes
    }

    /// The line breaks are only layout: those in texts are escaped.
    fn gather(&mut self) {
        self.bytes.extend(self.rows.bytes.drain(..).filter(|byte| *byte != b'\n'));
    }
}
