//! `cmmc run` and `cmmc resume`: from arguments to a job that is ready to go.

use cmm::internal::DriverError;
use cmm_job::options::ServerOptions;
use cmm_job::{Columns, Job, JobError, JobState, Output};
use cmm_runtime::checkpoint;

use super::client::Terminal;
use super::execute::Execution;
use crate::browsers::InviteFlags;
use crate::failure::{Failure, Result};
use crate::output::{Destination, Protected, Target, extension};
use crate::watchdog::Watchdog;
use crate::{args, input, program};

pub fn run(mut arguments: args::Run) -> Result<()> {
    let watchdog = Watchdog::start(arguments.options.run.timeout)?;
    arguments.find_program();
    let args::Run { options, output, summaries, invite, .. } = &arguments;
    let mut execution = Execution::new(options, output, summaries, invite, &watchdog)?;
    check_written_files(&arguments)?;
    execution.trace = arguments.trace.as_deref().map(Destination::open).transpose()?.map(Destination::private);
    let target = Target::open(output)?;

    let program = program::load_or_fetch(&arguments.program, &options.server)?;
    let width = options.job.columns.as_ref().filter(|columns| target.takes_as_width(&program.module, Some(columns)));
    execution.source = program.source;
    let mut job = Job::builder(program.module);
    (job.options, job.debug) = (options.job.clone(), arguments.debug);
    job.options.columns.take_if(|_| width.is_some());
    input::bind(&mut job, &arguments.assignments, &arguments.each, arguments.inputs.as_deref(), arguments.missing)?;
    let job = job.build()?;

    let mut terminal = Terminal::new(&job, target.start(&job, width)?, output, &watchdog);
    let state = execution.driver.begin(JobState::new(&job), Output::from_joined(&[]), &mut terminal)?;
    execution.unsaved_columns =
        options.job.columns.as_ref().filter(|_| job.columns() != state.job().columns()).or(width);
    drop(job);
    execution.run(state, terminal)
}

pub fn resume(args::Resume { file, mut options, output, summaries, debug, invite }: args::Resume) -> Result<()> {
    let watchdog = Watchdog::start(options.run.timeout)?;
    if let Some(path) = output.path() {
        let mut protected = server_files(&options.server, &invite);
        protected.add(&file, "the checkpoint");
        protected.check_output(path)?;
    }
    options.run.checkpoint = options.job.only.is_none().then(|| file.clone());
    let mut execution = Execution::new(&options, &output, &summaries, &invite, &watchdog)?;
    execution.unsaved_columns = options.job.columns.as_ref();
    let target = Target::open(&output)?;
    let state = match options.job.only {
        Some(microtask) => {
            let state = checkpoint::read(&file).map_err(|error| DriverError::Checkpoint(file, error))?.state;
            state.alone(microtask, debug || state.job().debugs())?
        }
        None => {
            watchdog.catch_signals(execution.advice().unwrap_or_default())?;
            execution.driver.resume()?
        }
    };
    let columns = new_columns(state.job(), options.job.columns.as_ref(), &target)?;
    let writer = target.start(state.job(), columns)?;
    let terminal = Terminal::new(state.job(), writer, &output, &watchdog);
    execution.run(state, terminal)
}

/// Refuses any file that the run would write in place of one that it needs. A checkpoint replaces no file.
fn check_written_files(arguments: &args::Run) -> Result<()> {
    let mut protected = server_files(&arguments.options.server, &arguments.invite);
    protected.add(&arguments.program.path, "the program");
    for (name, path) in input::files(arguments.assignments.iter().chain(&arguments.each)) {
        protected.add_input(path, format_args!("the file of the input `{name}`"));
    }
    if let Some(path) = &arguments.inputs {
        protected.add_input(path, "the file of --inputs");
    }
    if let Some(path) = &arguments.options.run.checkpoint {
        protected.add(path, "the checkpoint");
    }
    if let Some(path) = arguments.output.path() {
        protected.check_output(path)?;
    }
    if let Some(path) = &arguments.trace {
        protected.check("--trace", path)?;
        extension::check(path, "a trace", &["json"])?;
    }
    Ok(())
}

fn server_files(server: &ServerOptions, invite: &InviteFlags) -> Protected {
    let mut protected = Protected::default();
    for path in [&server.creds, &server.tls_ca].into_iter().flatten() {
        protected.add(path, "a file that the server needs");
    }
    for path in invite.files() {
        protected.add(path, "a file that HTTPS needs");
    }
    if let Some(path) = &server.swarm {
        protected.add(path, "the swarm's key");
    }
    protected
}

/// The columns of `cmmc resume`, if they are not those of the stored job.
fn new_columns<'a>(job: &Job, columns: Option<&'a Columns>, target: &Target) -> Result<Option<&'a Columns>> {
    match columns {
        None => Ok(None),
        Some(_) if target.takes_as_width(job.module(), columns) => Ok(columns),
        Some(_) if job.has_named_outputs() => Err(JobError::ColumnsOfNamedOutputs.into()),
        Some(columns) if !job.is_reduced() && !job.can_take(columns) => Err(Failure::refused(
            "--columns cannot name these columns now: the job has not checked that each microtask outputs whole rows",
        )
        .note("note: give their number instead")),
        Some(_) if !job.is_reduced() => Ok(columns),
        Some(columns) if job.columns() == Some(columns) => Ok(None),
        Some(_) => Err(Failure::refused("--columns cannot change: the job's rows are reduced as they come")),
    }
}
