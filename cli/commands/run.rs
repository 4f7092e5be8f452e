//! `cmmc run` and `cmmc resume`: from arguments to a job that is ready to go.

use std::path::Path;

use cmm_runtime::checkpoint::{self, Checkpoint};
use cmm_runtime::{Job, Sameness, State};

use super::execute::Launch;
use super::receiver::checkpoint_failure;
use crate::failure::{Failure, Result};
use crate::output::{Protected, Shape, Target, extension};
use crate::watchdog::Watchdog;
use crate::{advice, args, console, input, output, program};

pub fn run(mut arguments: args::Run) -> Result<()> {
    let watchdog = Watchdog::start(arguments.execution.timeout)?;
    arguments.find_program();
    let args::Run { output, execution, checkpoint, .. } = &arguments;
    if checkpoint.is_none() && execution.pause_after.is_some() {
        return Err(Failure::refused("--pause-after needs --checkpoint FILE, to save the job in"));
    }
    check_written_files(&arguments)?;
    let trace =
        arguments.trace.as_deref().map(output::Destination::open).transpose()?.map(output::Destination::private);
    let target = Target::open(output)?;
    let job = job(&arguments)?;
    let launch = Launch::new(target.start(Shape::from(&job))?, output, execution, &watchdog)?.tracing(trace);
    let Some(path) = checkpoint else { return launch.run(&job) };

    if path.symlink_metadata().is_err() {
        let checkpoint = Checkpoint::create(path, &job).map_err(|error| checkpoint_failure(path, error))?;
        return launch.run_saving(State::new(&job), checkpoint, path, &advice::resume(path, output, execution, None));
    }
    let (checkpoint, stored) = Checkpoint::open(path).map_err(|error| checkpoint_failure(path, error))?;
    compare(&job, &stored.job, path)?;
    let columns = output.columns.as_ref().filter(|_| job.columns() != stored.job.columns());
    drop(job);
    launch.continuing(path).run_saving(
        stored.state,
        checkpoint,
        path,
        &advice::resume(path, output, execution, columns),
    )
}

/// Refuses any file that the run would write in place of one that it needs. A checkpoint replaces no file.
fn check_written_files(arguments: &args::Run) -> Result<()> {
    let mut protected = server_files(&arguments.execution);
    protected.add(&arguments.program.path, "the program");
    for (name, path) in input::files(arguments.assignments.iter().chain(&arguments.split.each)) {
        protected.add_input(path, format_args!("the file of the input `{name}`"));
    }
    if let Some(path) = &arguments.inputs {
        protected.add_input(path, "the file of --inputs");
    }
    if let Some(path) = &arguments.checkpoint {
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

fn server_files(execution: &args::Execution) -> Protected {
    let (server, mut protected) = (&execution.providers.server, Protected::default());
    for path in [&server.creds, &server.tls_ca].into_iter().flatten() {
        protected.add(path, "a file that the server needs");
    }
    protected
}

/// Refuses the checkpoint of another job, and warns of the options that a checkpoint of this one overrules.
fn compare(job: &Job, stored: &Job, path: &Path) -> Result<()> {
    let path = path.display();
    match stored.compare_with(job) {
        Sameness::Same => {}
        Sameness::EarlierRules(kept) => {
            console::tell(format!("warning: the job goes on with {kept}, as an earlier release began it in {path}\n"));
        }
        Sameness::Different => {
            let cause = "its source, inputs, split, seed, draws, columns, reduction or rounds differ";
            return Err(Failure::refused(format_args!("{path}: this is the checkpoint of another job: {cause}"))
                .note("note: `cmmc inspect` shows that job; to start this one, name another file or remove that one"));
        }
    }
    if stored.limits() != job.limits() {
        console::tell(format!(
            "warning: the job goes on with the limits that {path} holds; for others, start it anew with another file\n"
        ));
    }
    let switches = |job: &Job| [job.debugs(), job.module().module().checks_numbers];
    for ((option, held), wanted) in ["--debug", "--check-numbers"].into_iter().zip(switches(stored)).zip(switches(job))
    {
        if held != wanted {
            let with = if held { "with" } else { "without" };
            console::tell(format!("warning: the job goes on {with} {option}, as {path} holds it\n"));
        }
    }
    Ok(())
}

pub fn resume(args::Resume { file, output, execution, only, debug }: &args::Resume) -> Result<()> {
    let watchdog = Watchdog::start(execution.timeout)?;
    if let Some(path) = output.path() {
        let mut protected = server_files(execution);
        protected.add(file, "the checkpoint");
        protected.check_output(path)?;
    }
    let target = Target::open(output)?;
    let launch = |job: &Job| Launch::new(target.start(shape(job, output)?)?, output, execution, &watchdog);
    if let Some(microtask) = *only {
        let state = checkpoint::read(file).map_err(|error| checkpoint_failure(file, error))?.state;
        let alone = state.alone(microtask, *debug || state.job().debugs()).map_err(Failure::refused)?;
        return launch(alone.job())?.run_from(alone);
    }
    let advice = advice::resume(file, output, execution, output.columns.as_ref());
    watchdog.catch_signals(advice.clone())?;
    let (checkpoint, stored) = Checkpoint::open(file).map_err(|error| checkpoint_failure(file, error))?;
    launch(&stored.job)?.run_saving(stored.state, checkpoint, file, &advice)
}

/// The shape of a stored job's output, under the options of `cmmc resume`.
fn shape(job: &Job, output: &output::Options) -> Result<Shape> {
    match &output.columns {
        None => Ok(Shape::from(job)),
        Some(columns) if !job.is_reduced() && !job.can_take(columns) => Err(Failure::refused(
            "--columns cannot name these columns now: the job has not checked that each microtask outputs whole rows",
        )
        .note("note: give their number instead")),
        Some(columns) if !job.is_reduced() => Ok(Shape { picture: Shape::from(job).picture, ..Shape::from(columns) }),
        Some(columns) if job.columns() == Some(columns) => Ok(Shape::from(job)),
        Some(_) => Err(Failure::refused("--columns cannot change: the job's rows are reduced as they come")),
    }
}

fn job(arguments: &args::Run) -> Result<Job> {
    let args::Run { split, iteration, limits, .. } = arguments;
    let mut job = Job::builder(program::load_or_fetch(&arguments.program, &arguments.execution.providers.server)?);
    if let (Some(count), Some(feed)) = (iteration.rounds, &iteration.feed) {
        job.rounds(count, feed).map_err(Failure::refused)?;
    }
    input::bind(&mut job, &arguments.assignments, &split.each, arguments.inputs.as_deref())?;

    let mut chosen = cmm_vm::Limits::default();
    chosen.steps = limits.max_steps.unwrap_or(chosen.steps);
    chosen.memory = limits.max_memory.unwrap_or(chosen.memory);
    chosen.output = limits.max_output.unwrap_or(chosen.output);
    job.limits(chosen).seed(split.seed).inclusive_upper(split.inclusive_upper).debug(arguments.debug);
    job.common_random(split.common_random);
    if let Some(range) = &split.range {
        job.range(range.clone());
    }
    if let Some(runs) = split.runs {
        job.runs(runs);
    }
    if let Some(grain) = &split.grain {
        job.grain(grain.clone());
    }
    if let Some(columns) = &arguments.output.columns {
        job.columns(columns.clone());
    }
    if let Some(microtask) = arguments.only {
        job.only(microtask);
    }
    job.reduce(arguments.reduce.clone()).overall(arguments.overall);
    job.build().map_err(Failure::refused)
}
