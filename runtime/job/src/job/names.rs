//! What a job's results and columns are called.

use std::collections::HashSet;

use cmm_vm::Scalar;

use super::Job;
use crate::error::JobError;
use crate::output::Columns;
use crate::reduce::{Reducer, ResultInfo, Role};

impl Job {
    /// Whether the program has named outputs or tallies. Its output is then [read by name](crate::named).
    pub fn has_named_outputs(&self) -> bool {
        !self.module().module().outputs.is_empty()
    }

    /// The results of a program with named outputs, each with the number in its keys, in the order of the outputs.
    pub fn results(&self) -> Vec<(u32, &ResultInfo)> {
        let all = self.reduction().map_or(&[][..], |reduction| reduction.results());
        let mut results: Vec<_> =
            (0..).zip(all).filter_map(|(number, result)| Some((number, result.as_ref()?))).collect();
        let outputs = &self.module().module().outputs;
        results.sort_by_cached_key(|(_, result)| outputs.iter().position(|output| output.name == result.source));
        results
    }

    /// The names and types of the varied inputs whose values come with the results.
    pub fn parameters(&self) -> Vec<(&str, Scalar)> {
        let inputs = self.leading_axes().iter().map(|axis| &self.module().inputs()[axis.input]);
        inputs.map(|input| (input.name.as_str(), input.ty.scalar())).collect()
    }

    /// The name of each column that the program outputs: as it was given, or else one that tells it apart.
    fn column_names(&self, width: usize) -> Vec<String> {
        match &self.0.options.columns {
            Some(Columns::Named(names)) => names.clone(),
            _ if width == 1 => vec!["value".into()],
            _ => (1..=width).map(|number| format!("column{number}")).collect(),
        }
    }

    /// The results of a reduced row, in its order except that a histogram comes before what falls below it. A column keeps
    /// its own name if each has one value.
    pub fn row_results(&self) -> Vec<ResultInfo> {
        let Some(reduction) = self.reduction() else { return Vec::new() };
        let keeps_names = reduction.result_width() == reduction.width();
        let mut results = Vec::new();
        for (name, reducers) in self.column_names(reduction.width()).iter().zip(reduction.groups()) {
            for result in reducers.iter().flat_map(|&reducer| ResultInfo::of_reducer(name, Scalar::Double, 0, reducer))
            {
                results.push(if keeps_names { ResultInfo { name: name.clone(), ..result } } else { result });
            }
        }
        results
    }

    /// The names for a row of the delivered output, if the columns are named.
    pub fn header(&self) -> Option<Vec<String>> {
        let Some(Columns::Named(names)) = &self.0.options.columns else { return None };
        let mut header: Vec<_> = self.parameters().into_iter().map(|(name, _)| name.to_owned()).collect();
        if self.reduction().is_none() {
            header.extend_from_slice(names);
        }
        for ResultInfo { name, source, role, .. } in self.row_results() {
            match role {
                Role::Statistic(Reducer::Hist(bins)) => {
                    header.push(format!("{source}_below"));
                    header.extend((0..bins.count()).map(|bin| format!("{name}_{bin}")));
                }
                Role::Below => {}
                _ => header.push(name),
            }
        }
        Some(header)
    }

    /// The number of the result that a program with named outputs feeds to the next round.
    pub(crate) fn fed_result(&self) -> Option<u32> {
        let name = &self.module().inputs()[self.0.rounds?.feed].name;
        match self.results().into_iter().filter(|(_, result)| result.source == *name).collect::<Vec<_>>()[..] {
            [(number, _)] => Some(number),
            _ => None,
        }
    }

    /// Refuses named results that could not be told apart, or that leave nothing to feed.
    pub(super) fn check_names(&self) -> Result<(), JobError> {
        if !self.has_named_outputs() {
            return Ok(());
        }
        let mut names: HashSet<_> = self.parameters().into_iter().map(|(name, _)| name.to_owned()).collect();
        for (_, result) in self.results() {
            let edges =
                matches!(result.role, Role::Statistic(Reducer::Hist(_))).then(|| format!("{}_edges", result.source));
            if let Some(twice) = edges.into_iter().chain([result.name.clone()]).find(|name| !names.insert(name.clone()))
            {
                return Err(JobError::NameTwice(twice));
            }
        }
        match &self.0.options.feed {
            Some(name) if self.0.rounds.is_some() && self.fed_result().is_none() => {
                Err(JobError::NothingToFeed(name.clone()))
            }
            _ => Ok(()),
        }
    }
}
