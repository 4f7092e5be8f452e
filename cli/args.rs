//! The commands and their options.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use cmm_runtime::{Engine, Number, Range, Reducer};

use crate::commands::{fmt, lsp, test};
use crate::{number, output};

const MAX_THREADS: u64 = 1024;

const EXAMPLES: &str = "\
Examples:
  cmmc run samples/primes.cmm --range 0..1e7 --reduce count
  cmmc check model.cmm
  cmmc build model.cmm -o model.cmb

Exit status:
  0 done, 1 compile error, 2 bad arguments or files, 3 trap, 4 out of time, memory or devices, 75 paused";

const RUN_EXAMPLES: &str = "\
Numbers may be written 1_000_000 or 1e9. SIZE takes K, M or G; TIME takes ms, s, m or h.

Examples:
  cmmc run samples/primes.cmm --range 0..1e7 --reduce count
  cmmc run samples/mandelbrot.cmm size=800 --range 0..640000 --columns 800 -o set.csv
  cmmc run samples/options.cmm --each strike=90..120:10 --runs 1e6 --reduce mean
  cmmc run fit.cmm degree=3 xs=@table.csv weights=1,2,1
  cmmc run search.cmm --range 0..1e12 --checkpoint search.ckpt -o found.txt";

/// Compiles and runs C-- programs, with the same bits on every engine.
#[derive(Parser)]
#[command(name = "cmmc", version = version(), after_help = EXAMPLES, args_override_self = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a program
    #[command(after_help = RUN_EXAMPLES)]
    Run(Box<Run>),
    /// Go on with the job in a checkpoint, on any engine
    #[command(after_help = "Example:\n  cmmc resume search.ckpt --engine gpu -o found.txt")]
    Resume(Box<Resume>),
    /// Report the errors and warnings of programs without running them
    Check {
        /// Sources or modules
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Compile a program to a module, which runs with any inputs and any split
    Build {
        #[command(flatten)]
        program: Program,
        /// The module to write
        #[arg(short, long, value_name = "OUT.cmb")]
        output: PathBuf,
    },
    /// Show a program's bytecode
    Disasm(Program),
    /// Show a checkpoint's job, progress and call stacks, or a module's inputs and size
    Inspect {
        /// A checkpoint or a module
        file: PathBuf,
    },
    /// List the OpenCL devices, with their numbers for --device
    Devices,
    /// Run programs against their `// args:` and `// out:` comments
    Test(test::Arguments),
    /// Lay sources out in the standard way
    Fmt(fmt::Arguments),
    /// Serve an editor over the Language Server Protocol, on standard input and output
    Lsp(lsp::Arguments),
}

#[derive(Args)]
pub struct Program {
    /// A .cmm source or a .cmb module
    #[arg(value_name = "PROGRAM")]
    pub path: PathBuf,
    /// Compile without the optimiser
    #[arg(long)]
    pub no_opt: bool,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub program: Program,
    /// Inputs: n=3, xs=1,2,3, xs=@FILE for a table or a JSON list, xs=@- for standard input
    #[arg(value_name = "NAME=VALUE")]
    pub assignments: Vec<OsString>,
    /// Take inputs from a JSON object; NAME=VALUE and --each override it
    #[arg(long, value_name = "FILE.json")]
    pub inputs: Option<PathBuf>,
    /// Show the values of debug(…) on standard error
    #[arg(long)]
    pub debug: bool,
    #[command(flatten)]
    pub split: Split,
    #[command(flatten)]
    pub output: output::Options,
    /// Fold the rows into one: sum, mean, min, max or count, for all columns or for each; or argmin or argmax
    #[arg(long, value_name = "HOW", value_delimiter = ',', help_heading = "Output")]
    pub reduce: Vec<Reducer>,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub execution: Execution,
    /// Save the job here every 30 s and on Ctrl-C, and go on from it if it exists
    #[arg(long, value_name = "FILE", help_heading = "Execution")]
    pub checkpoint: Option<PathBuf>,
}

#[derive(Args)]
pub struct Resume {
    /// The checkpoint
    pub file: PathBuf,
    #[command(flatten)]
    pub output: output::Options,
    #[command(flatten)]
    pub execution: Execution,
}

#[derive(Args)]
#[command(next_help_heading = "Split")]
pub struct Split {
    /// Cut A..B (B excluded) or A..=B into microtasks
    #[arg(long, value_name = "A..B", allow_hyphen_values = true, conflicts_with = "runs")]
    pub range: Option<Range>,
    /// Cut N runs into microtasks
    #[arg(long, value_name = "N", value_parser = number::count, allow_negative_numbers = true)]
    pub runs: Option<u64>,
    /// Run for each value of an input: 1,2,3 or @FILE or A..B or A..B:STEP; several give every combination
    #[arg(long, value_name = "NAME=VALUES")]
    pub each: Vec<OsString>,
    /// The size of each piece of the range or runs [default: the least that makes at most 2^20 pieces]
    #[arg(long, value_name = "G", allow_hyphen_values = true)]
    pub grain: Option<Number>,
    /// Lower each upper bound by one, for programs that take it as the last index
    #[arg(long)]
    pub inclusive_upper: bool,
    /// The seed of random(…)
    #[arg(long, value_name = "N", value_parser = number::seed, allow_hyphen_values = true, default_value = "0")]
    pub seed: u64,
}

#[derive(Args)]
#[command(next_help_heading = "Limits for each microtask")]
pub struct Limits {
    /// Trap past this many steps
    #[arg(long, value_name = "N", value_parser = number::count, allow_negative_numbers = true)]
    pub max_steps: Option<u64>,
    /// Trap past this much memory, beside the input arrays [default: 4G]
    #[arg(long, value_name = "SIZE", value_parser = number::size, allow_hyphen_values = true)]
    pub max_memory: Option<u64>,
    /// Trap past this much output
    #[arg(long, value_name = "SIZE", value_parser = number::size, allow_hyphen_values = true)]
    pub max_output: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "Execution")]
pub struct Execution {
    /// auto, interp, jit, gpu or gpu-interp; all give the same result [default: auto]
    #[arg(long)]
    pub engine: Option<Engine>,
    /// The number of CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = threads, allow_negative_numbers = true)]
    pub threads: Option<NonZeroUsize>,
    /// The OpenCL device, as `cmmc devices` numbers them
    #[arg(long, value_name = "N", value_parser = device, allow_negative_numbers = true)]
    pub device: Option<usize>,
    /// Give up after this long, with status 4
    #[arg(long, value_name = "TIME", value_parser = number::time, allow_hyphen_values = true)]
    pub timeout: Option<Duration>,
    /// Save the checkpoint and exit with status 75 once the job has taken this many more steps
    #[arg(long, value_name = "STEPS", value_parser = number::count, allow_negative_numbers = true)]
    pub pause_after: Option<u64>,
    /// Show what each engine did, and the job's steps, on standard error
    #[arg(long)]
    pub stats: bool,
}

fn version() -> &'static str {
    format!(
        "{}\nformats: module {}, snapshot {}, checkpoint {}",
        env!("CARGO_PKG_VERSION"),
        cmm_vm::bytecode::FORMAT_VERSION,
        cmm_vm::snapshot::SNAPSHOT_VERSION,
        cmm_runtime::checkpoint::FORMAT_VERSION,
    )
    .leak()
}

fn threads(text: &str) -> Result<NonZeroUsize, String> {
    number::count_between(text, 1, MAX_THREADS).map(|count| NonZeroUsize::MIN.saturating_add(count as usize - 1))
}

fn device(text: &str) -> Result<usize, String> {
    number::count_between(text, 0, u16::MAX.into()).map(|number| number as usize)
}
