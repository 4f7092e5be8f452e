//! Gathers all that decides a job's output.

use std::ops::{Range, RangeInclusive};

use cmm_runtime::{Columns, Each, InputValue, State};
use cmm_vm::Limits;
use cmm_vm::bytecode::InputType;

use crate::floating::in_standard_mode;
use crate::input::sealed::Exact;
use crate::{Error, Input, Job, Number, Program};

/// A way to fold a column, or to pick a row. The result does not depend on how the job was shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reducer {
    /// The exact sum: in 128 bits, or rounded once to `double` if any value is floating.
    Sum,
    /// The mean, as a `double`.
    Mean,
    /// The least value, or NaN if there is one.
    Min,
    /// The greatest value, or NaN if there is one.
    Max,
    /// The number of rows.
    Count,
    /// The first row with the least first column.
    Argmin,
    /// The first row with the greatest first column.
    Argmax,
}

/// `a..b` or `a..=b` of [`Number`]s. Floating ones make a decimal range.
pub trait Bounds: sealed::Spell {}

mod sealed {
    pub trait Spell {
        fn spell(&self) -> String;
    }
}

impl<T: Number> Bounds for Range<T> {}
impl<T: Number> sealed::Spell for Range<T> {
    fn spell(&self) -> String {
        format!("{}..{}", spell(self.start), spell(self.end))
    }
}

impl<T: Number> Bounds for RangeInclusive<T> {}
impl<T: Number> sealed::Spell for RangeInclusive<T> {
    fn spell(&self) -> String {
        format!("{}..={}", spell(*self.start()), spell(*self.end()))
    }
}

/// A split takes a number for a decimal one if it has a point that no exponent moves away.
fn spell(number: impl Number) -> String {
    match number.exact() {
        Exact::Floating(number) if number.fract() == 0.0 => format!("{number}.0"),
        other => other.to_string(),
    }
}

/// Makes a [`Job`]. Its methods mean what the options of `cmmc run` with those names do. The first mistake is reported
/// by [`build`](JobBuilder::build). A clone shares the inputs.
///
/// ```
/// use cmm::{Options, Reducer};
///
/// let program = cmm::compile(">>double[] xs; >>double scale; <<xs[rangeLowerBound] * scale;")?;
/// let job = program.job().input("xs", [1, 2, 3]).each("scale", [0.5, 2.0]).range(0..3);
/// let output = job.columns(1).reduce([Reducer::Sum]).build()?.run(&Options::new())?;
/// assert_eq!((output.columns(), output.to_vec::<f64>()?), (Some(2), vec![0.5, 3.0, 2.0, 12.0]));
/// # Ok::<(), cmm::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct JobBuilder {
    pub(crate) program: Program,
    pub(crate) job: cmm_runtime::JobBuilder,
    pub(crate) limits: Limits,
    mistake: Option<Mistake>,
}

/// An [`Error`] that can be cloned.
#[derive(Clone, Debug)]
enum Mistake {
    Refused(String),
    Unavailable(String),
}

impl JobBuilder {
    pub(crate) fn new(program: &Program) -> JobBuilder {
        let job = cmm_runtime::Job::builder(program.module().clone());
        JobBuilder { program: program.clone(), job, limits: Limits::default(), mistake: None }
    }

    fn attempt(mut self, change: impl FnOnce(&mut Self) -> Result<(), Error>) -> Self {
        if self.mistake.is_none() {
            self.mistake = change(&mut self).err().map(|error| match error {
                Error::Unavailable(cause) => Mistake::Unavailable(cause),
                other => Mistake::Refused(other.to_string()),
            });
        }
        self
    }

    fn set(mut self, change: impl FnOnce(&mut cmm_runtime::JobBuilder) -> &mut cmm_runtime::JobBuilder) -> Self {
        change(&mut self.job);
        self
    }

    /// Gives an input its value, which is copied.
    pub fn input(self, name: &str, value: impl Input) -> Self {
        self.attempt(|builder| builder.try_input(name, &value))
    }

    pub(crate) fn try_input(&mut self, name: &str, value: &(impl Input + ?Sized)) -> Result<(), Error> {
        let ty = self.job.input_type(name).map_err(Error::refused)?;
        let value = in_standard_mode(|| value.pack(ty)).map_err(|error| misfit(name, ty, error))?;
        self.job.input(name, value).map_err(Error::refused)
    }

    /// Runs the job for each of a list of values of a scalar input, or for those of a text such as `"0..1:0.1"`.
    /// Several give every combination, and the first varies slowest.
    pub fn each(self, name: &str, values: impl Input) -> Self {
        self.attempt(|builder| builder.try_each(name, &values))
    }

    pub(crate) fn try_each(&mut self, name: &str, values: &(impl Input + ?Sized)) -> Result<(), Error> {
        let ty = self.job.input_type(name).map_err(Error::refused)?;
        let each = || match values.text() {
            Some(text) => Each::parse_range(text).map_err(Error::refused),
            None => match values.pack(InputType::Array(ty.scalar()))? {
                InputValue::Array(scalar, bytes) => Ok(Each::List(scalar, bytes)),
                InputValue::Scalar(_) => unreachable!("an array is packed as one"),
            },
        };
        in_standard_mode(|| {
            self.job.each(name, each().map_err(|error| misfit(name, ty, error))?).map_err(Error::refused)
        })
    }

    /// Splits the job into pieces of a range.
    pub fn range(self, range: impl Bounds) -> Self {
        self.attempt(|builder| {
            in_standard_mode(|| range.spell()).parse().map(|range| _ = builder.job.range(range)).map_err(Error::refused)
        })
    }

    /// Splits the job into pieces of so many runs.
    pub fn runs(self, runs: u64) -> Self {
        self.set(|job| job.runs(runs))
    }

    /// Sets the size of a piece. The default is 1. Another grain changes the draws, and what a row covers.
    pub fn grain(self, grain: impl Number) -> Self {
        self.attempt(|builder| {
            in_standard_mode(|| spell(grain)).parse().map(|grain| _ = builder.job.grain(grain)).map_err(Error::refused)
        })
    }

    /// Lowers each upper bound of a whole range by one.
    pub fn inclusive_upper(self) -> Self {
        self.set(|job| job.inclusive_upper(true))
    }

    /// Seeds `random`. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        self.set(|job| job.seed(seed))
    }

    /// Gives every combination of [`each`](JobBuilder::each) the same random numbers: those of a separate job with its
    /// inputs.
    pub fn common_random(self) -> Self {
        self.set(|job| job.common_random(true))
    }

    /// Groups the output into rows of so many values.
    pub fn columns(self, columns: usize) -> Self {
        self.set(|job| job.columns(Columns::Count(columns)))
    }

    /// Folds the rows into one for each combination, with one reducer for all columns or one for each.
    pub fn reduce(self, reducers: impl IntoIterator<Item = Reducer>) -> Self {
        let reducers = reducers.into_iter().map(|reducer| match reducer {
            Reducer::Sum => cmm_runtime::Reducer::Sum,
            Reducer::Mean => cmm_runtime::Reducer::Mean,
            Reducer::Min => cmm_runtime::Reducer::Min,
            Reducer::Max => cmm_runtime::Reducer::Max,
            Reducer::Count => cmm_runtime::Reducer::Count,
            Reducer::Argmin => cmm_runtime::Reducer::Argmin,
            Reducer::Argmax => cmm_runtime::Reducer::Argmax,
        });
        self.set(|job| job.reduce(reducers.collect()))
    }

    /// Folds all combinations into one row.
    pub fn overall(self) -> Self {
        self.set(|job| job.overall(true))
    }

    /// Runs the job so many times. Each round's output becomes the array input `feed` of the next.
    pub fn rounds(self, rounds: u64, feed: &str) -> Self {
        self.attempt(|builder| builder.job.rounds(rounds, feed).map_err(Error::refused))
    }

    /// Runs one microtask alone, exactly as in the whole job.
    pub fn only(self, microtask: u64) -> Self {
        self.set(|job| job.only(microtask))
    }

    /// Makes a microtask trap past so many steps.
    pub fn max_steps(mut self, steps: u64) -> Self {
        self.limits.steps = steps;
        self
    }

    /// Makes a microtask trap past so many bytes of memory, beside the input arrays. The default is 4 GiB.
    pub fn max_memory(mut self, bytes: u64) -> Self {
        self.limits.memory = bytes;
        self
    }

    /// Makes a microtask trap past so many bytes of output.
    pub fn max_output(mut self, bytes: u64) -> Self {
        self.limits.output = bytes;
        self
    }

    /// Checks the whole, and makes the job.
    pub fn build(mut self) -> Result<Job, Error> {
        match self.mistake {
            Some(Mistake::Refused(cause)) => return Err(Error::Refused(cause)),
            Some(Mistake::Unavailable(cause)) => return Err(Error::Unavailable(cause)),
            None => self.job.limits(self.limits),
        };
        let job = in_standard_mode(|| self.job.build()).map_err(Error::refused)?;
        Ok(Job { program: self.program, state: State::new(&job), output: Vec::new(), has_streamed: false })
    }
}

fn misfit(name: &str, ty: InputType, error: Error) -> Error {
    match error {
        Error::Refused(cause) => Error::Refused(format!("the input `{name}` has the type {ty}, but {cause}")),
        other => other,
    }
}
