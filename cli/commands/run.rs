//! `cmmc run` and `cmmc resume`: from arguments to a job that is ready to go.

use std::ffi::OsStr;
use std::path::Path;

use cmm_runtime::checkpoint::Checkpoint;
use cmm_runtime::{Columns, Job};

use super::execute::{Launch, checkpoint_failure};
use super::refuse_overwriting;
use crate::failure::{Failure, Result};
use crate::output::{Shape, Target};
use crate::watchdog::Watchdog;
use crate::{args, console, input, program};

pub fn run(mut arguments: args::Run) -> Result<()> {
    let watchdog = Watchdog::start(arguments.execution.timeout)?;
    find_program(&mut arguments);
    let args::Run { program, output, execution, checkpoint, .. } = &arguments;
    refuse_overwriting(output.target.as_deref(), &program.path, "the program")?;
    match checkpoint {
        Some(path) => refuse_overwriting(output.target.as_deref(), path, "the checkpoint")?,
        None if execution.pause_after.is_some() => {
            return Err(Failure::refused("--pause-after needs --checkpoint FILE, to save the job in"));
        }
        None => {}
    }
    let target = Target::open(output)?;
    let job = job(&arguments)?;
    let launch = Launch { writer: target.writer(Shape::from(&job)), execution, watchdog: &watchdog };
    let Some(path) = checkpoint else { return launch.run(&job) };

    let advice = resume_command(path, output, execution, None);
    if path.symlink_metadata().is_err() {
        let checkpoint = Checkpoint::create(path, &job).map_err(|error| checkpoint_failure(path, error))?;
        return launch.run_saving(&job, None, checkpoint, path, advice);
    }
    let (checkpoint, stored) = Checkpoint::open(path).map_err(|error| checkpoint_failure(path, error))?;
    if stored.job.hash() != job.hash() || (job.is_reduced() && stored.job.row_width() != job.row_width()) {
        return Err(Failure::refused(format_args!(
            "{}: this is the checkpoint of another job: its source, inputs, split, seed or reduction differ",
            path.display()
        ))
        .note("note: `cmmc inspect` shows that job; to start this one, name another file or remove that one"));
    }
    if stored.job.instance().limits() != job.instance().limits() {
        console::tell(format!("warning: the job goes on with the limits that {} holds\n", path.display()));
    }
    let columns = output.columns.as_ref().filter(|_| Shape::from(&job) != Shape::from(&stored.job));
    drop(job);
    launch.run_saving(
        &stored.job,
        Some(stored.state),
        checkpoint,
        path,
        resume_command(path, output, execution, columns),
    )
}

pub fn resume(args::Resume { file, output, execution }: &args::Resume) -> Result<()> {
    let watchdog = Watchdog::start(execution.timeout)?;
    refuse_overwriting(output.target.as_deref(), file, "the checkpoint")?;
    let target = Target::open(output)?;
    let advice = resume_command(file, output, execution, output.columns.as_ref());
    watchdog.catch_signals(advice.clone())?;
    let (checkpoint, stored) = Checkpoint::open(file).map_err(|error| checkpoint_failure(file, error))?;
    let shape = match &output.columns {
        None => Shape::from(&stored.job),
        Some(columns) if !stored.job.is_reduced() => Shape::from(columns),
        Some(columns) if stored.job.columns() == Some(columns) => Shape::from(&stored.job),
        Some(_) => return Err(Failure::refused("--columns cannot change: the job's rows are reduced as they come")),
    };
    let launch = Launch { writer: target.writer(shape), execution, watchdog: &watchdog };
    launch.run_saving(&stored.job, Some(stored.state), checkpoint, file, advice)
}

/// Inputs may come before the program, where the parser has taken the first of them for it.
fn find_program(args::Run { program, assignments, .. }: &mut args::Run) {
    let is_input = |word: &OsStr| input::assignment(word).is_some();
    if is_input(program.path.as_ref())
        && let Some(word) = assignments.iter_mut().find(|word| !is_input(word))
    {
        std::mem::swap(program.path.as_mut_os_string(), word);
    }
}

fn job(arguments: &args::Run) -> Result<Job> {
    let args::Run { split, limits, .. } = arguments;
    let mut job = Job::builder(program::load(&arguments.program)?);
    input::bind(&mut job, &arguments.assignments, &split.each, arguments.inputs.as_deref())?;

    let mut chosen = cmm_vm::Limits::default();
    chosen.steps = limits.max_steps.unwrap_or(chosen.steps);
    chosen.memory = limits.max_memory.unwrap_or(chosen.memory);
    chosen.output = limits.max_output.unwrap_or(chosen.output);
    job.limits(chosen).seed(split.seed).inclusive_upper(split.inclusive_upper).debug(arguments.debug);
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
    if !arguments.reduce.is_empty() {
        job.reduce(arguments.reduce.clone());
    }
    job.build().map_err(Failure::refused)
}

/// The advice to give after a pause. It repeats the options that the checkpoint does not hold.
fn resume_command(
    path: &Path,
    output: &crate::output::Options,
    execution: &args::Execution,
    columns: Option<&Columns>,
) -> String {
    let path_word = |path: &Path| match path.to_string_lossy() {
        text if text.len() > 1 && text.starts_with('-') => format!("./{text}"),
        text => text.into_owned(),
    };
    let columns = columns.map(|columns| match columns {
        Columns::Count(count) => count.to_string(),
        Columns::Named(names) => names.join(","),
    });
    let options = [
        ("-o", output.target.as_deref().map(path_word)),
        ("--columns", columns),
        ("--engine", execution.engine.map(|engine| engine.to_string())),
        ("--threads", execution.threads.map(|threads| threads.to_string())),
        ("--device", execution.device.map(|device| device.to_string())),
    ];
    let cmmc = std::env::args_os().next().map_or("cmmc".into(), |name| name.to_string_lossy().into_owned());
    let mut words = vec![cmmc, "resume".into(), path_word(path)];
    words.extend(options.into_iter().filter_map(|(option, value)| Some([option.into(), value?])).flatten());
    words.extend(output.form_words());
    let command = shlex::try_join(words.iter().map(String::as_str)).expect("arguments hold no zero byte");
    format!("to go on, run: {command}")
}
