//! Results as tables with headers. The parameters lead each row, and results whose rows match share a table.

use std::io::{self, Write};
use std::iter::repeat_n;

use cmm_job::named::{Collected, NamedResults};
use cmm_job::{Bins, Item, Reducer, ResultInfo, Role};
use cmm_vm::Value;

use crate::write::error::{WriteError, list};
use crate::write::rows::{RowFormat, Rows};
use crate::write::shape::OutputLayout;

/// What a row of a table stands for.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A value: a scalar, a text, or a list that is kept as it came.
    Values,
    /// An element of an array, after its index.
    Elements,
    /// A line of an array along its last axis.
    Lines,
    /// A bin, after its edges. What falls outside has the first and the last row.
    Bins(Bins),
}

impl Kind {
    /// That of a result whose values have one shape.
    fn of(result: &ResultInfo) -> Kind {
        match (result.role, result.rank) {
            (Role::Statistic(Reducer::Hist(bins)), 1) => Kind::Bins(bins),
            (_, 0) | (Role::Values, 1) => Kind::Values,
            (_, 1) => Kind::Elements,
            _ => Kind::Lines,
        }
    }
}

struct Table<'a> {
    kind: Kind,
    /// How many values each of its results has in each combination.
    counts: Vec<usize>,
    results: Vec<&'a Collected>,
}

fn tables(named: &NamedResults) -> Vec<Table<'_>> {
    let mut tables: Vec<Table<'_>> = Vec::new();
    for result in &named.results {
        let kind = if result.value_shape().is_some() { Kind::of(&result.info) } else { Kind::Elements };
        let counts = named.counts(result);
        let is_joined = |table: &&mut Table<'_>| match (table.kind, kind) {
            (Kind::Bins(_), _) => result.info.is_outside_bins() && table.results[0].info.source == result.info.source,
            _ if result.info.is_outside_bins() && result.info.rank == 0 => false,
            (Kind::Values, Kind::Values) => named.are_paired(table.results[0], result),
            (Kind::Elements, Kind::Elements) => {
                table.results[0].shapes == result.shapes && named.are_paired(table.results[0], result)
            }
            _ => false,
        };
        match tables.iter_mut().find(is_joined) {
            Some(table) => table.results.push(result),
            None => tables.push(Table { kind, counts, results: vec![result] }),
        }
    }
    tables
}

/// How many tables these results make at least.
pub fn least_count(results: &[&ResultInfo]) -> usize {
    let kinds: Vec<_> = results
        .iter()
        .filter(|result| !result.is_outside_bins() || result.rank > 0)
        .map(|result| Kind::of(result))
        .collect();
    let own = kinds.iter().filter(|kind| matches!(kind, Kind::Lines | Kind::Bins(_))).count();
    own + usize::from(kinds.contains(&Kind::Values)) + usize::from(kinds.contains(&Kind::Elements))
}

/// The refusal of a format that holds only one table.
pub fn several(results: &[&ResultInfo]) -> WriteError {
    let cause =
        format_args!("{} do not make one table, as they differ in shape or are not output together", list(results));
    WriteError::advised(cause, "pick one with --select NAME, or write all to an .npz, .json or .txt file")
}

pub fn check_single(named: &NamedResults) -> Result<(), WriteError> {
    match tables(named).len() {
        ..=1 => Ok(()),
        _ => Err(several(&named.results.iter().map(|result| &result.info).collect::<Vec<_>>())),
    }
}

/// Writes the tables with an empty line between them.
pub fn write(named: &NamedResults, syntax: RowFormat, out: &mut dyn Write) -> io::Result<()> {
    for (number, table) in tables(named).iter().enumerate() {
        out.write_all(if number > 0 { b"\n" } else { b"" })?;
        let parameters = named.job.parameters().into_iter().map(|(name, _)| name.to_owned());
        let mut rows = Rows::new(syntax, OutputLayout::named(parameters.chain(table.header()).collect()));
        table.write(named, &mut rows, out)?;
        rows.end();
        rows.drain(out)?;
    }
    Ok(())
}

impl Table<'_> {
    /// How many columns a result takes.
    fn width(&self, result: &Collected) -> usize {
        let last_axis = result.value_shape().and_then(|shape| shape.last().copied());
        if matches!(self.kind, Kind::Values | Kind::Lines) { last_axis.unwrap_or(1) } else { 1 }
    }

    fn header(&self) -> Vec<String> {
        let mut header = Vec::from_iter((self.kind == Kind::Elements).then(|| "index".into()));
        for result in &self.results {
            let name = &result.info.name;
            match self.kind {
                Kind::Bins(_) => return vec!["from".into(), "to".into(), name.clone()],
                Kind::Values | Kind::Lines if result.info.rank > 0 && !result.info.is_text() && result.values() > 0 => {
                    header.extend((0..self.width(result)).map(|index| format!("{name}_{index}")));
                }
                _ => header.push(name.clone()),
            }
        }
        header
    }

    fn write(&self, named: &NamedResults, rows: &mut Rows, out: &mut dyn Write) -> io::Result<()> {
        let mut columns: Vec<_> =
            self.results.iter().map(|result| (result.output().items(), self.width(result))).collect();
        let mut shapes = self.results[0].shapes.iter().flat_map(|(shape, count)| repeat_n(shape, *count));
        let edges: Vec<_> = match self.kind {
            Kind::Bins(bins) => [f64::NEG_INFINITY].into_iter().chain(bins.edges()).chain([f64::INFINITY]).collect(),
            _ => Vec::new(),
        };
        for (position, &count) in self.counts.iter().enumerate() {
            let parameters = named.parameter_values(position);
            for shape in shapes.by_ref().take(count) {
                let row_count = match self.kind {
                    Kind::Values => 1,
                    Kind::Elements => shape.iter().product(),
                    Kind::Lines => shape.iter().product::<usize>() / columns[0].1.max(1),
                    Kind::Bins(bins) => bins.count() + 2,
                };
                for row in 0..row_count {
                    parameters.iter().for_each(|&value| rows.item(Item::Value(value)));
                    let mut shown = &mut columns[..];
                    if self.kind == Kind::Elements {
                        rows.item(Item::Value(Value::Long(row as i64)));
                    } else if let Kind::Bins(_) = self.kind {
                        edges[row..row + 2].iter().for_each(|&edge| rows.item(Item::Value(Value::Double(edge))));
                        let source = if row == 0 {
                            1
                        } else if row + 1 == row_count {
                            2
                        } else {
                            0
                        };
                        shown = &mut shown[source..=source];
                    }
                    for (items, width) in shown {
                        items.take(*width).for_each(|item| rows.item(item));
                    }
                    rows.drain_if_full(out)?;
                }
            }
        }
        Ok(())
    }
}
