//! A job's results as arrays by name, as a Python dict, a JSON object or an `.npz` file holds them.

use cmm_vm::output::Record;
use cmm_vm::{Scalar, Value};

use super::collector::{Collected, NamedResults};
use crate::output::Output;
use crate::reduce::{Reducer, Role};

/// One array.
#[derive(Clone, Debug)]
pub struct NamedArray {
    /// That of a result or of a varied input, or one that is made from these.
    pub name: String,
    /// The length of each axis. A scalar has none.
    pub shape: Vec<usize>,
    /// The type of its elements if it has none. Otherwise they tell their own.
    pub scalar: Scalar,
    /// The elements, by row.
    pub records: Vec<u8>,
}

impl NamedArray {
    fn of(name: String, shape: Vec<usize>, scalar: Scalar, values: impl Iterator<Item = Value>) -> NamedArray {
        let mut records = Vec::new();
        values.for_each(|value| Record::Value(value).write(&mut records));
        NamedArray { name, shape, scalar, records }
    }

    /// The elements.
    pub fn output(&self) -> Output<'_> {
        Output(&self.records)
    }
}

impl NamedResults {
    /// Whether a reduced result has one value for each combination, along an axis of its own.
    pub fn is_sweep(&self) -> bool {
        !self.job.parameters().is_empty() && !self.job.is_overall()
    }

    /// How many values a result has in each combination.
    pub fn counts(&self, result: &Collected) -> Vec<usize> {
        (0..self.combinations.len().max(1)).map(|position| result.values_in(position)).collect()
    }

    /// Whether the values of two results belong together one by one: each has one in each combination, or both have as many
    /// and are output together.
    pub fn are_paired(&self, a: &Collected, b: &Collected) -> bool {
        let outputs = &self.job.module().module().outputs;
        let group = |result: &Collected| {
            outputs.iter().find(|output| output.name == result.info.source).map(|output| output.group)
        };
        let counts = self.counts(a);
        counts == self.counts(b) && (counts.iter().all(|count| *count == 1) || group(a) == group(b))
    }

    /// The values of the varied inputs in the combination at this position.
    pub fn parameter_values(&self, position: usize) -> Vec<Value> {
        let mut values = Vec::new();
        self.combinations.get(position).inspect(|&&combination| self.job.combination(combination, &mut values));
        values
    }

    /// The varied inputs, with each combination's values so many times.
    fn parameter_arrays(&self, prefix: &str, counts: &[usize]) -> Vec<NamedArray> {
        let shape = Vec::from_iter(self.is_sweep().then(|| counts.iter().take(self.combinations.len()).sum()));
        let array = |(position, (name, scalar)): (usize, (&str, Scalar))| {
            let mut values = Vec::new();
            let repeated = self.combinations.iter().zip(counts).flat_map(|(&combination, &count)| {
                self.job.combination(combination, &mut values);
                std::iter::repeat_n(values[position], count)
            });
            NamedArray::of(format!("{prefix}{name}"), shape.clone(), scalar, repeated)
        };
        self.job.parameters().into_iter().enumerate().map(array).collect()
    }

    /// The shape of the array that holds all values of a result, if these have one shape.
    pub fn array_shape(&self, result: &Collected) -> Option<Vec<usize>> {
        let values = (result.info.role == Role::Values || self.is_sweep()).then(|| result.values());
        Some(values.into_iter().chain(result.value_shape()?).collect())
    }

    /// The parameters, and then each result with what belongs to it.
    ///
    /// The first axis of a result runs over its values, unless it is reduced and has only one. The parameters have an
    /// element for each of these values. If the results differ in their numbers of values, they have one for each
    /// combination instead, and a result with other numbers gets parameters of its own, as `NAME.PARAMETER`.
    pub fn into_arrays(mut self) -> Vec<NamedArray> {
        let results = std::mem::take(&mut self.results);
        let first = results.first().map(|first| self.counts(first));
        let shared = first.filter(|first| results.iter().all(|other| self.counts(other) == *first));
        let shared = shared.unwrap_or_else(|| vec![1; self.combinations.len().max(1)]);
        let mut arrays = self.parameter_arrays("", &shared);
        for result in results {
            let (counts, name) = (self.counts(&result), result.info.name.clone());
            let mut companions = Vec::new();
            let shape = match self.array_shape(&result) {
                Some(shape) => shape,
                // Values of several shapes follow each other by row.
                None => {
                    let shapes = result.shapes.iter().flat_map(|(shape, count)| std::iter::repeat_n(shape, *count));
                    let lengths = shapes.clone().flatten().map(|&length| Value::Long(length as i64));
                    let shape = vec![result.values(), result.info.rank];
                    companions.push(NamedArray::of(format!("{name}.shape"), shape, Scalar::Long, lengths));
                    vec![shapes.map(|shape| shape.iter().product::<usize>()).sum()]
                }
            };
            if let Role::Statistic(Reducer::Hist(bins)) = result.info.role {
                let (name, edges) = (format!("{}_edges", result.info.source), bins.edges().map(Value::Double));
                companions.push(NamedArray::of(name, vec![bins.count() + 1], Scalar::Double, edges));
            }
            if counts != shared {
                companions.extend(self.parameter_arrays(&format!("{name}."), &counts));
            }
            arrays.push(NamedArray { name, shape, scalar: result.info.scalar, records: result.records });
            arrays.extend(companions);
        }
        arrays
    }
}
