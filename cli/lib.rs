//! The whole of `cmmc`, as a library so that the Python package can hold it too. It has no other interface.

#![doc(hidden)]

mod advice;
mod allocator;
mod args;
mod browsers;
mod command_line;
mod commands;
mod console;
mod debug;
mod failure;
mod input;
mod invoke;
mod network;
mod options;
mod output;
mod program;
mod progress;
mod signals;
mod summary;
mod watchdog;

use std::io::{self, Write};

use clap::Parser;
use clap::error::ErrorKind;

use crate::args::{Arguments, Command};
use crate::failure::{Failure, Result, Status};

pub use crate::command_line::CommandLine;

/// Carries the command out, and ends the process.
pub fn main(command_line: CommandLine) -> ! {
    allocator::exit_when_out_of_memory();
    command_line.install();
    cmm_gpu::build_kernels_in(|| {
        let mut command = command_line::again();
        command.arg("build-kernel");
        command
    });
    watchdog::survive_file_size_limit();
    let status = match Arguments::try_parse_from(command_line::words())
        .map_or_else(show_usage, |arguments| dispatch(arguments.command))
    {
        Ok(()) => Status::Done,
        Err(failure) => {
            console::tell(network::scrubbed(&failure.message).unwrap_or(failure.message));
            failure.status
        }
    };
    watchdog::exit(status)
}

fn dispatch(command: Command) -> Result<()> {
    match command {
        Command::Run(arguments) => commands::run(*arguments),
        Command::Resume(arguments) => commands::resume(*arguments),
        Command::Check { files } => commands::check(&files),
        Command::Build { program, output } => commands::build(&program, &output),
        Command::Disasm(program) => console::print(program::load(&program)?.module()),
        Command::Inspect { file } => commands::inspect(&file),
        Command::Devices(arguments) => commands::devices::run(arguments),
        Command::UsedDevices { engine, device } => commands::devices::tell_use(engine, device),
        Command::BuildKernel => cmm_gpu::serve_build(|| watchdog::exit(Status::Done)).map_err(Failure::refused),
        Command::Provide(arguments) => commands::provide::run(arguments),
        Command::Gateway(arguments) => commands::gateway::run(arguments),
        Command::Swarm(args::Swarm::New { key }) => commands::new_swarm(&key),
        Command::Submit { program, network } => commands::submit(&program, &network),
        Command::Status(arguments) => commands::status::run(&arguments),
        Command::Sim(arguments) => commands::sim::run(&arguments),
        Command::Worker { devices } => commands::provide::work(devices),
        Command::Test(arguments) => commands::test::run(&arguments),
        Command::Fmt(arguments) => commands::fmt::run(&arguments),
        Command::Lsp(arguments) => commands::lsp::run(&arguments),
        Command::Completions { shell } => commands::completions(shell),
    }
}

/// clap delivers help and the version as errors too.
fn show_usage(message: clap::Error) -> Result<()> {
    if message.kind() == ErrorKind::DisplayHelp
        && let Some(run) = commands::help::asked_about()
    {
        return commands::help::describe(&run);
    }
    if let Some(message) = network::scrubbed(&message.to_string()).filter(|_| message.use_stderr()) {
        return Err(Failure { status: Status::Refused, message });
    }
    let printed = message.print().and_then(|()| io::stdout().flush());
    if message.use_stderr() {
        return Err(Failure::silent(Status::Refused));
    }
    printed.map_err(|error| Failure::writing("standard output", &error))
}
