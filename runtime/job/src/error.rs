//! Why a job is refused before it runs.

use std::fmt;

use cmm_vm::BindError;
use cmm_vm::bytecode::{InputType, Keyword};

use crate::input_shape::InputShape;
use crate::spelling::{Explain, Spelling};

/// Why a job cannot be made. On the command line each has the exit status 2.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum JobError {
    UnknownInput { name: String, nearest: Option<String> },
    MissingInputs(Vec<(String, String)>),
    WrongType { name: String, expected: InputType, given: InputType },
    WrongShape { name: String, shape: InputShape, count: usize },
    Array(BindError),
    GivenTwice(String),
    Each { name: String, cause: String },
    OptionNeedsAnother { option: &'static str, needed: &'static [&'static str] },
    NeedsSplit(Keyword),
    RangeAndRuns,
    GrainWithoutSplit,
    DecimalRangeWithoutGrain(String),
    InclusiveUpperWithoutRange,
    Grain { grain: String, cause: &'static str },
    Range { range: String, cause: &'static str },
    Size { size: String, cause: SizeError },
    DoesNotFit { keyword: Keyword, value: String },
    TooManyMicrotasks,
    NoColumns,
    TooManyColumns(usize),
    ReducersAndColumns { reducers: usize, columns: usize },
    RowReducerNotAlone,
    OverallWithoutReduction,
    Reduce(ReduceError),
    ColumnsOfNamedOutputs,
    NameTwice(String),
    WrongRank { name: String, rank: usize, cause: String },
    NothingToFeed(String),
    NoSuchMicrotask { microtask: u64, microtasks: u64 },
    NoRounds,
    FeedIsScalar { name: String, ty: InputType },
    RoundGiven,
    RoundDoesNotFit { ty: InputType, last: u64 },
}

/// Why an input gives no bound of a range.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum SizeError {
    Varied,
    Round,
    Fed(String),
    Other(String),
}

impl Explain for SizeError {
    fn explain(&self, spelling: Spelling) -> String {
        let option = |name| spelling.option(name);
        match self {
            SizeError::Varied => format!("{} varies it, and all combinations have one range", option("each")),
            SizeError::Round => format!("{} changes it, and all rounds have one range", option("rounds")),
            SizeError::Fed(name) => format!("{} replaces `{name}`, and all rounds have one range", option("feed")),
            SizeError::Other(cause) => cause.clone(),
        }
    }
}

impl Explain for JobError {
    fn explain(&self, spelling: Spelling) -> String {
        use JobError::*;
        let option = |name| spelling.option(name);
        let a_split = || format!("{} or {}", option("range"), option("runs"));
        match self {
            UnknownInput { name, nearest: None } => format!("the program has no input `{name}`; it takes none"),
            UnknownInput { name, nearest: Some(nearest) } => {
                format!("the program has no input `{name}`; the nearest is `{nearest}`")
            }
            MissingInputs(inputs) => explain_missing(inputs, spelling),
            WrongType { name, expected, given } => {
                format!("the input `{name}` has the type {expected}, but was given a value of the type {given}")
            }
            WrongShape { name, shape, count } => {
                format!("the input `{name}` was given {count} elements, but the shape of {}", shape.describe())
            }
            Array(error) => error.to_string(),
            GivenTwice(name) => {
                format!("the input `{name}` is given more than once: it can have one value or one {}", option("each"))
            }
            Each { name, cause } => format!("{} cannot vary `{name}`: {cause}", option("each")),
            OptionNeedsAnother { option: name, needed } => {
                format!(
                    "{} needs {}",
                    option(name),
                    needed.iter().map(|name| option(name)).collect::<Vec<_>>().join(" or ")
                )
            }
            NeedsSplit(keyword) => format!("the program uses {keyword}, so it needs {}", a_split()),
            RangeAndRuns => format!("{} and {} cannot be used together", option("range"), option("runs")),
            GrainWithoutSplit => format!("{} needs {}", option("grain"), a_split()),
            DecimalRangeWithoutGrain(range) => {
                format!("the range {range} is decimal, so it needs a {}", option("grain"))
            }
            InclusiveUpperWithoutRange => {
                format!("{} needs a {} of whole numbers", option("inclusive_upper"), option("range"))
            }
            Grain { grain, cause } => format!("the grain {grain} {cause}"),
            Range { range, cause } => format!("the range {range} {cause}"),
            Size { size, cause } => format!("{} cannot use `{size}`: {}", option("range"), cause.explain(spelling)),
            DoesNotFit { keyword, value } => {
                format!("{keyword} cannot hold {value}, which this split would give it: use {}", wider(*keyword))
            }
            TooManyMicrotasks => format!("the split makes more than {} microtasks", i64::MAX),
            NoColumns => "there must be at least one column".into(),
            TooManyColumns(max) => format!("a reduction can have at most {max} columns"),
            ReducersAndColumns { reducers, columns } => format!(
                "{} names {reducers} reductions for {columns} columns: give one for all, or one for each",
                option("reduce")
            ),
            RowReducerNotAlone => {
                format!("argmin and argmax keep a whole row, so they must stand alone in {}", option("reduce"))
            }
            OverallWithoutReduction => {
                format!("{} needs {}, to say how the rows are folded", option("overall"), option("reduce"))
            }
            Reduce(error) => error.explain(spelling),
            ColumnsOfNamedOutputs => format!("the program names its outputs, so it takes no {}", option("columns")),
            NameTwice(name) => {
                format!(
                    "`{name}` would name two results, or a result and an input that {} varies: rename the output",
                    option("each")
                )
            }
            WrongRank { name, rank, cause } => format!("the input `{name}` has {rank} dimensions, but {cause}"),
            NothingToFeed(name) => format!(
                "the program names its outputs, so {} needs one that is called `{name}`, with one reducer at most",
                option("feed")
            ),
            NoSuchMicrotask { microtask, microtasks } => {
                format!("there is no microtask {microtask}: the job has {microtasks}, numbered from 0")
            }
            NoRounds => "there must be at least one round".into(),
            FeedIsScalar { name, ty } => {
                format!("{} needs an array input, but `{name}` has the type {ty}", option("feed"))
            }
            RoundGiven => {
                format!("the input `round` cannot be given: {} sets it to each round's number", option("rounds"))
            }
            RoundDoesNotFit { ty, last } => format!(
                "{} sets the input `round` to the numbers up to {last}, which its type, {ty}, cannot hold",
                option("rounds")
            ),
        }
    }
}

/// Why the option `reduce` does not fit a program.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum ReduceError {
    NoNames,
    NeedsNames(String),
    UnknownName { name: String, known: String },
    NameTwice(String),
    ReducerTwice(String),
    ColumnWithoutReducer(String),
    Tally(String),
    Text(String),
    NothingToReduce,
    NoRowsToPick,
    OverallWithKeptValues,
}

impl Explain for ReduceError {
    fn explain(&self, spelling: Spelling) -> String {
        use ReduceError::*;
        let [reduce, columns, overall] = ["reduce", "columns", "overall"].map(|name| spelling.option(name));
        match self {
            NoNames => format!("{reduce} uses a name, but neither the program's outputs nor {columns} give any"),
            NeedsNames(name) => format!("say in {reduce} what each reducer is for, as in {name}=mean"),
            UnknownName { name, known } => format!("{reduce} names `{name}`, but there are only: {known}"),
            NameTwice(name) => format!("{reduce} names `{name}` twice: join its reducers, as in {name}=mean+stderr"),
            ReducerTwice(reducer) => format!("{reduce} gives one column or output `{reducer}` twice"),
            ColumnWithoutReducer(name) => format!("{reduce} gives the column `{name}` no reducer"),
            Tally(name) => format!("`{name}` is a tally, whose cells are sums already, so leave it out of {reduce}"),
            Text(name) => format!("`{name}` is a text, which {reduce} cannot fold"),
            NothingToReduce => format!("the program outputs only tallies or texts, so {reduce} has nothing to fold"),
            NoRowsToPick => "argmin and argmax pick a row, so the program must output all its names as scalars in one \
                statement, and have no tally"
                .into(),
            OverallWithKeptValues => format!("{overall} needs {reduce} to fold every output"),
        }
    }
}

impl From<ReduceError> for JobError {
    fn from(error: ReduceError) -> JobError {
        JobError::Reduce(error)
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.explain(Spelling::default()))
    }
}

impl std::error::Error for JobError {}

impl From<BindError> for JobError {
    fn from(error: BindError) -> JobError {
        JobError::Array(error)
    }
}

fn explain_missing(inputs: &[(String, String)], spelling: Spelling) -> String {
    const MAX_SHOWN: usize = 20;
    let mut names: Vec<_> = inputs.iter().take(MAX_SHOWN).map(|(name, ty)| format!("`{name}` ({ty})")).collect();
    if inputs.len() > MAX_SHOWN {
        names.push(format!("and {} more", inputs.len() - MAX_SHOWN));
    }
    let (cause, how_to_type) = match inputs {
        [(name, _)] => (format!("the input {} is missing", names[0]), format!("give it as {name}=VALUE")),
        _ => (format!("the inputs {} are missing", names.join(", ")), "give each as NAME=VALUE".to_owned()),
    };
    if spelling == Spelling::Flags { format!("{cause}: {how_to_type}") } else { cause }
}

fn wider(keyword: Keyword) -> Keyword {
    Keyword { ty: if keyword.ty == cmm_vm::Type::F32 { cmm_vm::Type::F64 } else { cmm_vm::Type::I64 }, ..keyword }
}
