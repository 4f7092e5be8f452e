//! Matches the items of the option `reduce` with a program's columns or named outputs, and names the results.

use std::collections::HashSet;

use cmm_vm::Scalar;
use cmm_vm::bytecode::{Module, NamedOutput};

use super::reducer::Reducer;
use super::statistics::Statistics;
use crate::error::{JobError, ReduceError};
use crate::output::Columns;
use crate::text::excerpt;

/// The most columns in a reduced row, values in its result, and elements in a reduced array. Every worker keeps an
/// accumulator for each.
pub(super) const MAX_COLUMNS: usize = 1 << 20;

/// What a result is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The values of an output, as they came.
    Values,
    /// The cells of a tally.
    Tally,
    /// What a reducer has made of an output, element by element. A histogram has its bins as one more axis.
    Statistic(Reducer),
    /// The values below the bins of a histogram, which is the result before this one.
    Below,
    /// Those above them.
    Above,
}

/// One thing that a job gives by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResultInfo {
    /// Such as `price_mean`.
    pub name: String,
    /// The output or the column that it comes from, such as `price`.
    pub source: String,
    /// What it is of that.
    pub role: Role,
    /// The type of its elements. An integer may also be [wide](crate::Item::Wide).
    pub scalar: Scalar,
    /// The axes of one value.
    pub rank: usize,
}

impl ResultInfo {
    /// The results of one reducer.
    pub(crate) fn of_reducer(source: &str, scalar: Scalar, rank: usize, reducer: Reducer) -> Vec<ResultInfo> {
        let result = |suffix: &str, role, rank| ResultInfo {
            name: format!("{source}_{suffix}"),
            source: source.to_owned(),
            role,
            scalar: reducer.result_type(scalar),
            rank,
        };
        match reducer {
            Reducer::Hist(_) => vec![
                result("hist", Role::Statistic(reducer), rank + 1),
                result("below", Role::Below, rank),
                result("above", Role::Above, rank),
            ],
            _ => vec![result(&reducer.suffix(), Role::Statistic(reducer), rank)],
        }
    }

    /// Whether it only goes with a histogram.
    pub fn is_outside_bins(&self) -> bool {
        matches!(self.role, Role::Below | Role::Above)
    }

    /// Whether each value is a text.
    pub fn is_text(&self) -> bool {
        (self.scalar, self.rank) == (Scalar::Char, 1)
    }
}

/// What becomes of one named output.
#[derive(Clone, Debug)]
pub(super) struct OutputPlan {
    pub output: NamedOutput,
    /// There are none for a tally, and for values that are kept as they come.
    pub reducers: Vec<Reducer>,
    /// The number of the first reducer's first result.
    pub first_result: u32,
}

impl OutputPlan {
    pub fn is_kept(&self) -> bool {
        self.reducers.is_empty() && !self.output.is_tally
    }
}

/// What a job folds.
#[derive(Clone, Debug)]
pub(super) enum Plan {
    /// Rows of so many columns. `groups` has the reducers of each column, or one list for all. If a row is picked, it is
    /// by the column `leader`.
    Rows {
        width: usize,
        groups: Vec<Vec<Reducer>>,
        leader: usize,
    },
    Named(Vec<OutputPlan>),
}

/// The results of a program with named outputs, by the number that their keys have. The first are those of the outputs
/// themselves, of which a reduced one has none.
pub(super) type Results = Vec<Option<ResultInfo>>;

impl Plan {
    pub fn of_rows(written: &[Statistics], columns: Option<&Columns>) -> Result<Plan, JobError> {
        let groups: Vec<_> = match columns {
            _ if written.iter().all(|item| item.name.is_none()) => {
                written.iter().map(|item| item.reducers.clone()).collect()
            }
            Some(Columns::Named(names)) => {
                let groups = by_name(written, names.iter().map(String::as_str).collect())?;
                match groups.iter().position(Vec::is_empty) {
                    Some(bare) => return Err(ReduceError::ColumnWithoutReducer(excerpt(&names[bare])).into()),
                    None => groups,
                }
            }
            _ => return Err(ReduceError::NoNames.into()),
        };
        let width = columns.map_or(groups.len(), Columns::count);
        let values = |group: &Vec<Reducer>| group.iter().map(|reducer| reducer.width()).sum::<usize>();
        let result_width = if let [for_all] = &groups[..] {
            values(for_all).saturating_mul(width)
        } else {
            groups.iter().map(values).sum()
        };
        match &groups[..] {
            _ if result_width > MAX_COLUMNS => Err(JobError::TooManyColumns(MAX_COLUMNS)),
            [alone] if alone.len() == 1 => Ok(Plan::Rows { width, groups, leader: 0 }),
            _ if picks_a_row(written) => Err(JobError::RowReducerNotAlone),
            [_, _, ..] if groups.len() != width => {
                Err(JobError::ReducersAndColumns { reducers: groups.len(), columns: width })
            }
            _ => groups.iter().try_for_each(|group| check_distinct(group)).map(|()| Plan::Rows {
                width,
                groups,
                leader: 0,
            }),
        }
    }

    pub fn of_named(written: &[Statistics], module: &Module) -> Result<(Plan, Results), JobError> {
        let outputs = &module.outputs;
        let groups = by_name(written, outputs.iter().map(|output| output.name.as_str()).collect())?;
        if picks_a_row(written) {
            return Plan::of_picked_row(written, module, &groups);
        }
        let (mut plans, mut results) = (Vec::new(), vec![None; outputs.len()]);
        for (number, (output, mut reducers)) in outputs.iter().zip(groups).enumerate() {
            // Reducers for all pass over what cannot have any.
            let is_named = written.iter().any(|item| item.name.as_ref() == Some(&output.name));
            match output {
                _ if output.is_tally && is_named => return Err(ReduceError::Tally(output.name.clone()).into()),
                _ if output.is_text() && is_named => return Err(ReduceError::Text(output.name.clone()).into()),
                _ if output.is_tally || output.is_text() => reducers.clear(),
                _ => check_distinct(&reducers)?,
            }
            let first_result = results.len() as u32;
            for &reducer in &reducers {
                let more = ResultInfo::of_reducer(&output.name, output.scalar, output.rank.into(), reducer);
                results.extend(more.into_iter().map(Some));
            }
            if reducers.is_empty() {
                let (role, scalar) = match output.is_tally {
                    true => (Role::Tally, Reducer::Sum.result_type(output.scalar)),
                    false => (Role::Values, output.scalar),
                };
                results[number] = Some(own_result(output, role, scalar));
            }
            plans.push(OutputPlan { output: output.clone(), reducers, first_result });
        }
        if !written.is_empty() && plans.iter().all(|plan| plan.reducers.is_empty()) {
            return Err(ReduceError::NothingToReduce.into());
        }
        Ok((Plan::Named(plans), results))
    }

    /// Outputs that always come together are rows, in which each value follows its key.
    fn of_picked_row(
        written: &[Statistics],
        module: &Module,
        groups: &[Vec<Reducer>],
    ) -> Result<(Plan, Results), JobError> {
        let [Statistics { reducers, .. }] = written else { return Err(JobError::RowReducerNotAlone) };
        let &[reducer] = &reducers[..] else { return Err(JobError::RowReducerNotAlone) };
        if !module.outputs_form_rows || module.outputs.iter().any(|output| output.is_tally) {
            return Err(ReduceError::NoRowsToPick.into());
        }
        let leader = 2 * groups.iter().take_while(|group| group.is_empty()).count() + 1;
        let result = |output: &NamedOutput| {
            Some(own_result(output, Role::Statistic(reducer), reducer.result_type(output.scalar)))
        };
        let plan = Plan::Rows { width: 2 * module.outputs.len(), groups: vec![vec![reducer]], leader };
        Ok((plan, module.outputs.iter().map(result).collect()))
    }
}

fn own_result(output: &NamedOutput, role: Role, scalar: Scalar) -> ResultInfo {
    ResultInfo { name: output.name.clone(), source: output.name.clone(), role, scalar, rank: output.rank.into() }
}

fn picks_a_row(written: &[Statistics]) -> bool {
    written.iter().flat_map(|item| &item.reducers).any(|reducer| reducer.picked_side().is_some())
}

/// Results are named by their reducers, so a column cannot have one twice.
fn check_distinct(reducers: &[Reducer]) -> Result<(), JobError> {
    let mut seen = HashSet::new();
    match reducers.iter().map(|reducer| reducer.suffix()).find(|suffix| !seen.insert(suffix.clone())) {
        Some(twice) => Err(ReduceError::ReducerTwice(twice).into()),
        None => Ok(()),
    }
}

/// The reducers of each name: those that are given for it, or else those that are given without a name.
fn by_name(written: &[Statistics], names: Vec<&str>) -> Result<Vec<Vec<Reducer>>, JobError> {
    let mut for_all = written.iter().filter(|item| item.name.is_none());
    let (for_all, None) = (for_all.next(), for_all.next()) else {
        return Err(ReduceError::NeedsNames(excerpt(names[0])).into());
    };
    let mut groups = vec![None; names.len()];
    for (name, reducers) in written.iter().filter_map(|item| Some((item.name.as_ref()?, &item.reducers))) {
        let Some(position) = names.iter().position(|known| known == name) else {
            let known = excerpt(&names.join(", "));
            return Err(ReduceError::UnknownName { name: excerpt(name), known }.into());
        };
        if groups[position].replace(reducers).is_some() {
            return Err(ReduceError::NameTwice(excerpt(name)).into());
        }
    }
    Ok(groups.into_iter().map(|own| own.or(for_all.map(|item| &item.reducers)).cloned().unwrap_or_default()).collect())
}
