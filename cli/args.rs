//! The commands and their options.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use cmm_data::read::Missing;
use cmm_job::options::Group;

use crate::browsers::InviteFlags;
use crate::commands::{devices, fmt, gateway, lsp, provide, sim, status, test};
use crate::options::{ForResume, ForRun, TableFlags};
use crate::{input, network, output};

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
  Split by an input's size     cmmc run filter.cmm img=@photo.jpg --range 0..img_height -o out.png
  Draw a picture               cmmc run shade.cmm --range 0..640000 --columns 800 -o shade.png
  Average for each value       cmmc run option.cmm --each strike=90..120:10 --runs 1e6 --reduce mean
  Find the best pair           cmmc run loss.cmm --each a=0..1:0.1 --each b=1,2,4 --reduce argmin --overall
  Iterate                      cmmc run step.cmm grid=@start.npy --rounds 200 --feed grid -o end.npy
  Stop and go on later         cmmc run search.cmm --range 0..1e12 --checkpoint search.ckpt -o found.txt
  Use other machines too       cmmc run search.cmm --range 0..1e12 --swarm office.key
  Let phones and browsers help cmmc run search.cmm --range 0..1e12 --invite
  Look into one microtask      cmmc run search.cmm --range 0..1e12 --only 4711 --debug";

const RESUME_ONLY: &str =
    "Run only microtask K of the round that the job has come to, from its start, and leave the checkpoint as it is";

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
        program: ProgramArgs,
        /// The module to write
        #[arg(short, long, value_name = "OUT.cmb")]
        output: PathBuf,
    },
    /// Show a program's bytecode
    #[command(after_help = "Example:\n  cmmc disasm model.cmm --no-opt")]
    Disasm(ProgramArgs),
    /// Show a checkpoint's job, progress and call stacks, or a module's inputs and size
    #[command(after_help = "Example:\n  cmmc inspect search.ckpt")]
    Inspect {
        /// A checkpoint or a module
        file: PathBuf,
    },
    /// List the OpenCL devices, with their numbers for --device, or check them against the CPU
    Devices(devices::Arguments),
    /// Make the key of a swarm, whose machines find each other without a server
    #[command(subcommand)]
    Swarm(Swarm),
    /// Lend this machine to the jobs in a swarm or on a server
    Provide(provide::Arguments),
    /// Serve a page whose visitors help a swarm or a server, a view of the fleet, and requests over HTTP
    Gateway(gateway::Arguments),
    /// Store a program's module in a swarm or on a server, and print the id that runs it
    #[command(after_help = "Example:\n  cmmc submit model.cmm --swarm office.key")]
    Submit {
        #[command(flatten)]
        program: ProgramArgs,
        #[command(flatten)]
        network: network::Flags,
    },
    /// List the providers and jobs in a swarm or on a server
    Status(status::Arguments),
    /// Simulate a fleet of providers with the real scheduler
    Sim(sim::Arguments),
    /// Work for the `cmmc provide` that has started this process
    #[command(hide = true)]
    Worker {
        #[arg(long)]
        devices: bool,
    },
    /// Say which devices the `cmmc provide` that has started this process uses
    #[command(hide = true)]
    UsedDevices { engine: cmm_job::Engine, device: Option<usize> },
    /// Build a kernel for the process that has started this one
    #[command(hide = true)]
    BuildKernel,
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

#[derive(Subcommand)]
pub enum Swarm {
    /// Write a new key, to be copied to each machine of the swarm
    #[command(after_help = "Example:\n  cmmc swarm new office.key")]
    New {
        /// The file to make, which only its owner can read
        #[arg(value_name = "FILE")]
        key: PathBuf,
    },
}

#[derive(Args)]
pub struct ProgramArgs {
    /// A .cmm source or a .cmb module; with --swarm or --server, `cmmc run` also takes an id from `cmmc submit`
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
    pub program: ProgramArgs,
    /// Inputs: n=3, xs=1,2,3, xs=@FILE (a table, JSON, .npy, PNG or JPEG), xs=@FILE:NAME (a column, or an array of an .npz), xs=@- (standard input)
    #[arg(value_name = "NAME=VALUE")]
    pub assignments: Vec<OsString>,
    /// Take inputs from a JSON object; NAME=VALUE and --each override it
    #[arg(long, value_name = "FILE.json")]
    pub inputs: Option<PathBuf>,
    /// What a missing value in a table or a JSON list is, such as an empty cell, NA or null: an error, or NaN
    #[arg(long, value_name = "error|nan", default_value = "error", ignore_case = true, hide_possible_values = true)]
    pub missing: Missing,
    /// Run for each value of an input: 1,2,3, @FILE, A..B, A..B:STEP, A..B:xFACTOR or A..=B:logCOUNT; several give every combination
    #[arg(long, value_name = "NAME=VALUES", help_heading = Group::Split.heading())]
    pub each: Vec<OsString>,
    #[command(flatten)]
    pub options: TableFlags<ForRun>,
    #[command(flatten)]
    pub output: output::Options,
    #[command(flatten)]
    pub summaries: Summaries,
    /// Record what the microtasks cost, for `cmmc sim` to replay
    #[arg(long, value_name = "FILE", help_heading = Group::Execution.heading())]
    pub trace: Option<PathBuf>,
    /// Show the values of debug(…) on standard error
    #[arg(long, help_heading = Group::Debugging.heading())]
    pub debug: bool,
    #[command(flatten)]
    pub invite: InviteFlags,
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
#[command(mut_arg("only", |only| only.help(RESUME_ONLY).conflicts_with("pause_after")))]
pub struct Resume {
    /// The checkpoint
    pub file: PathBuf,
    #[command(flatten)]
    pub options: TableFlags<ForResume>,
    #[command(flatten)]
    pub output: output::Options,
    #[command(flatten)]
    pub summaries: Summaries,
    /// With --only, show the values of debug(…) on standard error
    #[arg(long, requires = "only", help_heading = Group::Debugging.heading())]
    pub debug: bool,
    #[command(flatten)]
    pub invite: InviteFlags,
}

/// What to show when a run ends.
#[derive(Args)]
pub struct Summaries {
    /// Show what each engine and provider did, and the job's steps, on standard error
    #[arg(long, help_heading = Group::Execution.heading())]
    pub stats: bool,
    /// List the lines and procedures that take the most steps, on standard error
    #[arg(long, help_heading = Group::Debugging.heading(), conflicts_with_all = ["server", "swarm"])]
    pub profile: bool,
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
