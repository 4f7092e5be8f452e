//! Gathers a job's inputs and settings, and checks them against its module.

use std::collections::HashMap;
use std::sync::Arc;

use cmm_vm::bytecode::InputType;
use cmm_vm::{Instance, Limits, Scalar, Value, VerifiedModule};

use super::draws::Draws;
use super::each::{Axis, Each};
use super::pieces::{Cut, Pieces};
use super::rounds::Rounds;
use super::{Columns, Given, Job, JobError, Plan, Version};
use crate::number::{Number, Range, excerpt};
use crate::reduce::{Reducer, Reduction};

/// What is given for an input. It must have exactly the input's type.
#[derive(Clone, Debug, PartialEq)]
pub enum InputValue {
    /// One value.
    Scalar(Value),
    /// Elements of one type, [packed](Value::pack).
    Array(Scalar, Vec<u8>),
}

/// Makes a [`Job`].
#[derive(Clone, Debug)]
pub struct JobBuilder {
    pub(super) version: Version,
    module: Arc<VerifiedModule>,
    numbers: HashMap<String, usize>,
    given: Vec<Option<Given>>,
    axes: Vec<Axis>,
    pub(super) cut: Cut,
    seed: u64,
    common_random: bool,
    limits: Limits,
    columns: Option<Columns>,
    reducers: Vec<Reducer>,
    overall: bool,
    debug: bool,
    only: Option<u64>,
    rounds: Option<Rounds>,
}

impl JobBuilder {
    pub(super) fn new(module: Arc<VerifiedModule>) -> JobBuilder {
        JobBuilder {
            version: Version::NEWEST,
            numbers: module.inputs().iter().enumerate().map(|(number, input)| (input.name.clone(), number)).collect(),
            given: vec![None; module.inputs().len()],
            module,
            axes: Vec::new(),
            cut: Cut::default(),
            seed: 0,
            common_random: false,
            limits: Limits::default(),
            columns: None,
            reducers: Vec::new(),
            overall: false,
            debug: false,
            only: None,
            rounds: None,
        }
    }

    fn find(&self, name: &str) -> Result<(usize, InputType), JobError> {
        if let Some(&number) = self.numbers.get(name) {
            return Ok((number, self.module.inputs()[number].ty));
        }
        // Comparing excerpts keeps the cost of a distance bounded.
        let name = excerpt(name);
        let wanted = name.to_lowercase();
        let names = self.module.inputs().iter().map(|input| &input.name);
        let nearest = names.min_by_key(|other| strsim::osa_distance(&wanted, &excerpt(other).to_lowercase()));
        Err(JobError::UnknownInput { name, nearest: nearest.cloned() })
    }

    /// The type of an input.
    pub fn input_type(&self, name: &str) -> Result<InputType, JobError> {
        Ok(self.find(name)?.1)
    }

    /// Gives an input its value, in place of any given before.
    pub fn input(&mut self, name: &str, value: InputValue) -> Result<(), JobError> {
        let (number, expected) = self.find(name)?;
        let (given, value) = match value {
            InputValue::Scalar(value) => (InputType::Scalar(value.scalar()), Given::Scalar(value)),
            InputValue::Array(scalar, bytes) => (InputType::Array(scalar), Given::Array(Arc::new(bytes))),
        };
        if given != expected {
            return Err(JobError::WrongType { name: name.to_owned(), expected, given });
        }
        if matches!(self.given[number], Some(Given::Varied(_))) {
            return Err(JobError::GivenTwice(name.to_owned()));
        }
        self.given[number] = Some(value);
        Ok(())
    }

    /// Varies a scalar input that has not been given a value. The first such input varies slowest.
    pub fn each(&mut self, name: &str, values: Each) -> Result<(), JobError> {
        let axis = self.axis(name, values)?;
        axis.check_integers().map_err(|cause| JobError::Each { name: name.to_owned(), cause })?;
        self.vary(axis);
        Ok(())
    }

    /// The same for a stored job, which keeps its values even if they are rounded integers.
    pub(super) fn stored_each(&mut self, name: &str, values: Each) -> Result<(), JobError> {
        self.axis(name, values).map(|axis| self.vary(axis))
    }

    fn axis(&self, name: &str, values: Each) -> Result<Axis, JobError> {
        let refused = |cause| JobError::Each { name: name.to_owned(), cause };
        let (number, InputType::Scalar(scalar)) = self.find(name)? else {
            return Err(refused("it is an array".to_owned()));
        };
        if self.given[number].is_some() {
            return Err(JobError::GivenTwice(name.to_owned()));
        }
        Axis::new(number, scalar, values).map_err(refused)
    }

    fn vary(&mut self, axis: Axis) {
        self.given[axis.input] = Some(Given::Varied(self.axes.len()));
        self.axes.push(axis);
    }

    /// Splits the job into pieces of a range.
    pub fn range(&mut self, range: Range) -> &mut Self {
        self.cut.range = Some(range);
        self
    }

    /// Splits the job into pieces of so many runs.
    pub fn runs(&mut self, runs: u64) -> &mut Self {
        self.cut.runs = Some(runs);
        self
    }

    /// Sets the size of a piece, which is 1 otherwise.
    pub fn grain(&mut self, grain: Number) -> &mut Self {
        self.cut.grain = Some(grain);
        self
    }

    /// Lowers each upper bound of a whole range by one.
    pub fn inclusive_upper(&mut self, inclusive: bool) -> &mut Self {
        self.cut.inclusive_upper = inclusive;
        self
    }

    /// Sets the seed of `random`, which is 0 otherwise.
    pub fn seed(&mut self, seed: u64) -> &mut Self {
        self.seed = seed;
        self
    }

    /// Whether each combination draws what a separate job with those inputs would, and so all draw alike.
    pub fn common_random(&mut self, common: bool) -> &mut Self {
        self.common_random = common;
        self
    }

    /// Sets what each microtask may use.
    pub fn limits(&mut self, limits: Limits) -> &mut Self {
        self.limits = limits;
        self
    }

    /// Groups the output into rows.
    pub fn columns(&mut self, columns: Columns) -> &mut Self {
        self.columns = Some(columns);
        self
    }

    /// Folds each combination's rows into one, with one reducer for all columns or one for each. None means no folding.
    pub fn reduce(&mut self, reducers: Vec<Reducer>) -> &mut Self {
        self.reducers = reducers;
        self
    }

    /// Whether the reduction folds all combinations into one row. A row that it picks is led by its combination.
    pub fn overall(&mut self, overall: bool) -> &mut Self {
        self.overall = overall;
        self
    }

    /// Runs the job so many times. Each round's output becomes the array input `feed` of the next.
    pub fn rounds(&mut self, count: u64, feed: &str) -> Result<(), JobError> {
        match self.find(feed)? {
            _ if count == 0 => return Err(JobError::NoRounds),
            (_, ty @ InputType::Scalar(_)) => return Err(JobError::FeedIsScalar { name: feed.to_owned(), ty }),
            (feed, InputType::Array(_)) => self.rounds = Some(Rounds { count, feed }),
        }
        Ok(())
    }

    /// Runs only one microtask of the last round, exactly as in the whole job.
    pub fn only(&mut self, microtask: u64) -> &mut Self {
        self.only = Some(microtask);
        self
    }

    /// Whether the values of `debug(…)` are delivered.
    pub fn debug(&mut self, debug: bool) -> &mut Self {
        self.debug = debug;
        self
    }

    /// Checks the whole, and makes the job.
    pub fn build(self) -> Result<Job, JobError> {
        let JobBuilder { module, mut given, axes, cut, seed, limits, columns, reducers, .. } = self;
        let JobBuilder { version, common_random, overall, debug, only, rounds, .. } = self;
        rounds.iter().try_for_each(|rounds| rounds.claim_counter(&module, &mut given, version))?;
        let missing: Vec<_> = std::iter::zip(module.inputs(), &given)
            .filter(|(input, given)| input.default.is_none() && given.is_none())
            .map(|(input, _)| (input.name.clone(), input.ty))
            .collect();
        if !missing.is_empty() {
            return Err(JobError::MissingInputs(missing));
        }

        let pieces = Pieces::new(&cut, module.keywords(), version)?;
        let combinations = axes.iter().fold(1, |product: u64, axis| product.saturating_mul(axis.count));
        if i64::try_from(combinations.saturating_mul(pieces.count.max(1))).is_err() {
            return Err(JobError::TooManyMicrotasks);
        }

        let width = columns.as_ref().map(Columns::count);
        if width == Some(0) {
            return Err(JobError::NoColumns);
        }
        let reduction = Reduction::new(&reducers, width)?;

        if overall && reduction.is_none() {
            return Err(JobError::OverallWithoutReduction);
        }

        let draws = match version {
            Version::V1 => Draws::ByValue,
            Version::V2 if common_random => Draws::Common,
            Version::V2 => Draws::apart(&axes),
        };
        let instance = Arc::new(Instance::new(module, |input| given[input].as_ref()?.array().cloned(), limits, debug)?);
        Job::rebound(Plan {
            version,
            instance,
            given,
            axes,
            cut,
            pieces,
            combinations,
            seed,
            draws,
            columns,
            reduction,
            overall,
            debug,
            only,
            rounds,
            round: 0,
            fed: None,
            hash: Arc::default(),
        })
    }
}
