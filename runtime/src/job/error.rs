//! Why a job is refused before it runs.

use cmm_vm::BindError;
use cmm_vm::bytecode::{InputType, Keyword};

/// Why a job cannot be made. On the command line each has the exit status 2.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum JobError {
    #[error("the program has no input `{name}`{}", hint(.nearest))]
    UnknownInput { name: String, nearest: Option<String> },
    #[error("{}", missing(.0))]
    MissingInputs(Vec<(String, InputType)>),
    #[error("the input `{name}` has the type {expected}, but was given a value of the type {given}")]
    WrongType { name: String, expected: InputType, given: InputType },
    #[error(transparent)]
    Array(#[from] BindError),
    #[error("the input `{0}` is given more than once: it can have one value or one --each")]
    GivenTwice(String),
    #[error("--each cannot vary `{name}`: {cause}")]
    Each { name: String, cause: String },
    #[error("the program uses {0}, so it needs --range or --runs")]
    NeedsSplit(Keyword),
    #[error("--range and --runs cannot be used together")]
    RangeAndRuns,
    #[error("--grain needs --range or --runs")]
    GrainWithoutSplit,
    #[error("--inclusive-upper needs a --range of whole numbers")]
    InclusiveUpperWithoutRange,
    #[error("the grain {grain} {cause}")]
    Grain { grain: String, cause: &'static str },
    #[error("the range {range} {cause}")]
    Range { range: String, cause: &'static str },
    #[error("{keyword} cannot hold {value}, which this split would give it: use {}", wider(*.keyword))]
    DoesNotFit { keyword: Keyword, value: String },
    #[error("the split makes more than 9223372036854775807 microtasks")]
    TooManyMicrotasks,
    #[error("there must be at least one column")]
    NoColumns,
    #[error("a reduction can have at most {0} columns")]
    TooManyColumns(usize),
    #[error("--reduce names {reducers} reductions for {columns} columns: give one for all, or one for each")]
    ReducersAndColumns { reducers: usize, columns: usize },
    #[error("argmin and argmax keep a whole row, so they must stand alone in --reduce")]
    RowReducerNotAlone,
    #[error("--overall needs --reduce, to say how the rows are folded")]
    OverallWithoutReduction,
    #[error("there is no microtask {microtask}: the job has {microtasks}, numbered from 0")]
    NoSuchMicrotask { microtask: u64, microtasks: u64 },
    #[error("there must be at least one round")]
    NoRounds,
    #[error("--feed needs an array input, but `{name}` has the type {ty}")]
    FeedIsScalar { name: String, ty: InputType },
    #[error("the input `round` cannot be given: --rounds sets it to each round's number")]
    RoundGiven,
    #[error("--rounds sets the input `round` to the numbers up to {last}, which its type, {ty}, cannot hold")]
    RoundDoesNotFit { ty: InputType, last: u64 },
}

fn hint(nearest: &Option<String>) -> String {
    nearest.as_ref().map_or("; it takes none".to_owned(), |name| format!("; the nearest is `{name}`"))
}

fn missing(inputs: &[(String, InputType)]) -> String {
    const SHOWN: usize = 20;
    let mut names: Vec<_> = inputs.iter().take(SHOWN).map(|(name, ty)| format!("`{name}` ({ty})")).collect();
    if inputs.len() > SHOWN {
        names.push(format!("and {} more", inputs.len() - SHOWN));
    }
    match inputs {
        [(name, _)] => format!("the input {} is missing: give it as {name}=VALUE", names[0]),
        _ => format!("the inputs {} are missing: give each as NAME=VALUE", names.join(", ")),
    }
}

fn wider(keyword: Keyword) -> Keyword {
    Keyword { ty: if keyword.ty == cmm_vm::Type::F32 { cmm_vm::Type::F64 } else { cmm_vm::Type::I64 }, ..keyword }
}
