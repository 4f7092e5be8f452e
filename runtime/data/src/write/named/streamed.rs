//! Named scalars that make rows as they come, so that they need not wait in memory for the job's end.

use std::io::{self, Write};

use cmm_job::named::{Entry, entries};
use cmm_job::{Item, Job, Output, Role};
use cmm_vm::Value;
use cmm_vm::output::Key;

use super::Selection;
use crate::write::rows::{RowFormat, Rows};
use crate::write::shape::OutputLayout;

pub struct StreamedTable {
    pub rows: Rows,
    job: Job,
    /// The numbers of the results that are its columns.
    columns: Vec<u32>,
    /// Those of the combination whose values are coming.
    parameters: Vec<Value>,
}

impl StreamedTable {
    /// There is one if the selected results are kept scalars that come in the order of a row.
    pub fn new(job: &Job, selection: &Selection, syntax: RowFormat) -> Option<StreamedTable> {
        let results: Vec<_> = job.results().into_iter().filter(|(_, result)| selection.has(result)).collect();
        let are_kept_scalars = results.iter().all(|(_, result)| result.role == Role::Values && result.rank == 0);
        if !are_kept_scalars || (results.len() > 1 && !job.module().module().outputs_form_rows) {
            return None;
        }
        let names = job.parameters().into_iter().map(|(name, _)| name.to_owned());
        let names = names.chain(results.iter().map(|(_, result)| result.name.clone())).collect();
        let mut parameters = Vec::new();
        job.combination(job.first_combination(), &mut parameters);
        let columns = results.iter().map(|(number, _)| *number).collect();
        Some(StreamedTable {
            rows: Rows::new(syntax, OutputLayout::named(names)),
            job: job.clone(),
            columns,
            parameters,
        })
    }

    pub fn add(&mut self, output: Output<'_>, out: &mut dyn Write) -> io::Result<()> {
        for entry in entries(output) {
            match entry {
                Entry::Pair(Key::Element(number, _), item, _) if self.columns.binary_search(&number).is_ok() => {
                    for &value in self.parameters.iter().filter(|_| number == self.columns[0]) {
                        self.rows.item(Item::Value(value));
                    }
                    self.rows.item(item);
                    self.rows.drain_if_full(out)?;
                }
                Entry::EndOfCombination(ended) => self.job.combination(ended.saturating_add(1), &mut self.parameters),
                _ => {}
            }
        }
        self.rows.drain(out)
    }
}
