//! The commands and their options.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use cmm_runtime::{Engine, Number, Range, Reducer};

use crate::commands::{fmt, lsp, provide, sim, status, test};
use crate::{input, network, number, output};

const MISTAKES: &str = "Finding mistakes";

const EXAMPLES: &str = "\
Examples:
  cmmc run samples/primes.cmm --range 0..1e7 --reduce count
  cmmc run samples/options.cmm --help
  cmmc check model.cmm
  cmmc build model.cmm -o model.cmb

Exit status:
  0 done, 1 compile error, 2 bad arguments or files, 3 trap, 4 no time, memory, device or server, 75 paused";

const RUN_EXAMPLES: &str = "\
Numbers may be written 1_000_000 or 1e9. SIZE takes K, M or G; TIME takes ms, s, m or h.

Examples:
  List a program's inputs      cmmc run model.cmm --help
  Count over a range           cmmc run samples/primes.cmm --range 0..1e7 --reduce count
  Read a table's column        cmmc run fit.cmm degree=3 xs=@table.csv:price weights=1,2,1
  Draw a picture               cmmc run shade.cmm --range 0..640000 --columns 800 -o shade.png
  Average for each value       cmmc run option.cmm --each strike=90..120:10 --runs 1e6 --reduce mean
  Find the best pair           cmmc run loss.cmm --each a=0..1:0.1 --each b=1,2,4 --reduce argmin --overall
  Iterate                      cmmc run step.cmm grid=@start.npy --rounds 200 --feed grid -o end.npy
  Stop and go on later         cmmc run search.cmm --range 0..1e12 --checkpoint search.ckpt -o found.txt
  Use other machines too       cmmc run search.cmm --range 0..1e12 --server nats://lab:4222
  Look into one microtask      cmmc run search.cmm --range 0..1e12 --only 4711 --debug";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  cmmc completions bash > ~/.local/share/bash-completion/completions/cmmc
  cmmc completions fish > ~/.config/fish/completions/cmmc.fish";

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
    #[command(after_help = "Example:\n  cmmc check model.cmm shapes.cmm")]
    Check {
        /// Sources or modules
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Compile a program to a module, which runs with any inputs and any split
    #[command(after_help = "Example:\n  cmmc build model.cmm -o model.cmb")]
    Build {
        #[command(flatten)]
        program: Program,
        /// The module to write
        #[arg(short, long, value_name = "OUT.cmb")]
        output: PathBuf,
    },
    /// Show a program's bytecode
    #[command(after_help = "Example:\n  cmmc disasm model.cmm --no-opt")]
    Disasm(Program),
    /// Show a checkpoint's job, progress and call stacks, or a module's inputs and size
    #[command(after_help = "Example:\n  cmmc inspect search.ckpt")]
    Inspect {
        /// A checkpoint or a module
        file: PathBuf,
    },
    /// List the OpenCL devices, with their numbers for --device
    Devices,
    /// Lend this machine to the jobs on a server
    Provide(provide::Arguments),
    /// Store a program's module on a server, and print the id that runs it
    #[command(mut_arg("server", |server| server.required(true)))]
    #[command(after_help = "Example:\n  cmmc submit model.cmm --server nats://lab:4222")]
    Submit {
        #[command(flatten)]
        program: Program,
        #[command(flatten)]
        server: network::Server,
    },
    /// List the providers and jobs on a server
    Status(status::Arguments),
    /// Simulate a fleet of providers with the real scheduler
    Sim(sim::Arguments),
    /// Work for the `cmmc provide` that has started this process
    #[command(hide = true)]
    Worker,
    /// Run programs against their `// args:` and `// out:` comments
    Test(test::Arguments),
    /// Lay sources out in the standard way
    Fmt(fmt::Arguments),
    /// Serve an editor over the Language Server Protocol, on standard input and output
    Lsp(lsp::Arguments),
    /// Write a shell's completions for cmmc to standard output
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Program {
    /// A .cmm source or a .cmb module; `cmmc run --server` also takes an id from `cmmc submit`
    #[arg(value_name = "PROGRAM")]
    pub path: PathBuf,
    /// Compile without the optimiser
    #[arg(long)]
    pub no_opt: bool,
    /// Trap at the first integer overflow, lossy narrowing, or NaN or infinity made from finite operands
    #[arg(long)]
    pub check_numbers: bool,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub program: Program,
    /// Inputs: n=3, xs=1,2,3, xs=@FILE (a table, JSON, .npy or .png), xs=@FILE:COLUMN, xs=@- (standard input)
    #[arg(value_name = "NAME=VALUE")]
    pub assignments: Vec<OsString>,
    /// Take inputs from a JSON object; NAME=VALUE and --each override it
    #[arg(long, value_name = "FILE.json")]
    pub inputs: Option<PathBuf>,
    #[command(flatten)]
    pub split: Split,
    #[command(flatten)]
    pub iteration: Iteration,
    #[command(flatten)]
    pub output: output::Options,
    /// Fold the rows into one: sum, mean, min, max or count, for all columns or for each; or argmin or argmax
    #[arg(long, value_name = "HOW", value_delimiter = ',', help_heading = "Output")]
    pub reduce: Vec<Reducer>,
    /// Make --reduce fold all combinations of --each into one row; with argmin or argmax the winner's values lead it
    #[arg(long, help_heading = "Output")]
    pub overall: bool,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub execution: Execution,
    /// Save the job here every 30 s and on Ctrl-C, and go on from it if it exists
    #[arg(long, value_name = "FILE", help_heading = "Execution")]
    pub checkpoint: Option<PathBuf>,
    /// Record what the microtasks cost, for `cmmc sim` to replay
    #[arg(long, value_name = "FILE", help_heading = "Execution")]
    pub trace: Option<PathBuf>,
    /// Run only microtask K (of the last round), exactly as in the whole job
    #[arg(long, value_name = "K", value_parser = number::count, allow_negative_numbers = true, help_heading = MISTAKES)]
    pub only: Option<u64>,
    /// Show the values of debug(…) on standard error
    #[arg(long, help_heading = MISTAKES)]
    pub debug: bool,
}

impl Run {
    /// Inputs may come before the program, where the parser has taken the first of them for it.
    pub fn find_program(&mut self) {
        let is_input = |word: &OsStr| input::assignment(word).is_some();
        if is_input(self.program.path.as_ref())
            && let Some(word) = self.assignments.iter_mut().find(|word| !is_input(word))
        {
            std::mem::swap(self.program.path.as_mut_os_string(), word);
        }
    }
}

#[derive(Args)]
pub struct Resume {
    /// The checkpoint
    pub file: PathBuf,
    #[command(flatten)]
    pub output: output::Options,
    #[command(flatten)]
    pub execution: Execution,
    /// Run only microtask K of the round that the job has come to, from its start, and leave the checkpoint as it is
    #[arg(long, value_name = "K", value_parser = number::count, allow_negative_numbers = true, help_heading = MISTAKES)]
    #[arg(conflicts_with = "pause_after")]
    pub only: Option<u64>,
    /// With --only, show the values of debug(…) on standard error
    #[arg(long, requires = "only", help_heading = MISTAKES)]
    pub debug: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Iteration")]
pub struct Iteration {
    /// Run the job N times and write the last round's output; an input named `round` gets each round's number
    #[arg(long, value_name = "N", value_parser = number::count, allow_negative_numbers = true, requires = "feed")]
    pub rounds: Option<u64>,
    /// The array input that each round's output becomes in the next
    #[arg(long, value_name = "NAME", requires = "rounds")]
    pub feed: Option<String>,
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
    /// The size of each piece of the range or runs [default: 1]
    #[arg(long, value_name = "G", allow_hyphen_values = true)]
    pub grain: Option<Number>,
    /// Lower each upper bound by one, for programs that take it as the last index
    #[arg(long)]
    pub inclusive_upper: bool,
    /// The seed of random(…)
    #[arg(long, value_name = "N", value_parser = number::seed, allow_hyphen_values = true, default_value = "0")]
    pub seed: u64,
    /// Give every combination of --each the same random numbers: those of a separate run with its inputs
    #[arg(long)]
    pub common_random: bool,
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
    #[arg(long, value_name = "N", value_parser = number::threads, allow_negative_numbers = true)]
    pub threads: Option<NonZeroUsize>,
    /// The OpenCL device, as `cmmc devices` numbers them
    #[arg(long, value_name = "N", value_parser = number::device, allow_negative_numbers = true)]
    pub device: Option<usize>,
    /// Give up after this long, with status 4
    #[arg(long, value_name = "TIME", value_parser = number::time, allow_hyphen_values = true)]
    pub timeout: Option<Duration>,
    /// Save the checkpoint and exit with status 75 once the job has taken this many more steps
    #[arg(long, value_name = "STEPS", value_parser = number::count, allow_negative_numbers = true)]
    pub pause_after: Option<u64>,
    /// Show what each engine and provider did, and the job's steps, on standard error
    #[arg(long)]
    pub stats: bool,
    /// List the lines and procedures that take the most steps, on standard error
    #[arg(long, help_heading = MISTAKES, conflicts_with = "server")]
    pub profile: bool,
    #[command(flatten)]
    pub providers: network::Providers,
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
