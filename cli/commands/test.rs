//! `cmmc test`: finds the cases, runs them side by side, and reports those that fail.

mod case;
mod expectation;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use cmm_job::{Engine, parse};
use walkdir::{DirEntry, WalkDir};

use self::case::{RunSettings, Setting};
use crate::console;
use crate::failure::{Failure, Result, Status};

const FORMAT: &str = "\
A case is a program whose first comments say what must happen:
  // args: n=3 --range 0..4    the words after the file in `cmmc run`
  // out: 1.5                  one line of the output; together they are all of it
  // exit: 3                   the exit status, if it is not 0
  // line: 12                  the line that a compile error or a trap must name

Examples:
  cmmc test tests/
  cmmc test model_test.cmm --engine all

The exit status is 1 if a case fails.";

#[derive(clap::Args)]
#[command(after_help = FORMAT)]
pub struct Arguments {
    /// Cases, or folders to search for them; what lies under a folder named `parts` is only imported
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// auto, interp, jit, gpu, gpu-interp or all; several must also agree on the trap and the steps [default: the
    /// case's own, or auto]
    #[arg(long, value_name = "ENGINE,…", value_delimiter = ',', value_parser = engines)]
    engine: Vec<Engines>,
    /// Run on each of these numbers of CPU threads [default: one for each core]
    #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = threads)]
    threads: Vec<u64>,
    /// The OpenCL device for --engine gpu and gpu-interp, as `cmmc devices` numbers them
    #[arg(long, value_name = "N", value_parser = parse::count)]
    device: Option<u64>,
    /// Compile without the optimiser
    #[arg(long)]
    no_opt: bool,
    /// Fail a run that takes longer than this
    #[arg(long, value_name = "TIME", value_parser = parse::time, default_value = "60s")]
    timeout: std::time::Duration,
}

/// What one word of `--engine` stands for.
#[derive(Clone)]
struct Engines(Vec<Engine>);

fn engines(word: &str) -> Result<Engines, String> {
    if word.eq_ignore_ascii_case("all") {
        return Ok(Engines(vec![Engine::Interp, Engine::Jit, Engine::GpuInterp, Engine::Gpu]));
    }
    word.parse().map(|engine| Engines(vec![engine])).map_err(|error| format!("{error}, or all"))
}

fn threads(word: &str) -> Result<u64, String> {
    parse::count_between(word, 1, 1024)
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut cases = Vec::new();
    for path in &arguments.paths {
        cases.extend(cases_at(path)?);
    }
    let plan = plan(arguments);
    let mut failed = 0;
    check_in_order(&plan, &cases, |case, result| match result {
        Ok(warnings) => {
            warnings.iter().for_each(|warning| console::tell(format!("warning: {}: {warning}\n", case.display())));
            Ok(())
        }
        Err(fault) => {
            failed += 1;
            console::print(format_args!("FAIL {}: {fault}\n", case.display()))
        }
    })
    .and_then(|()| console::print(format_args!("{} passed, {failed} failed\n", cases.len() - failed)))
    // A closed pipe must not turn a failed case into success.
    .or_else(|failure| if failure.status == Status::Done { Ok(()) } else { Err(failure) })?;
    if failed == 0 { Ok(()) } else { Err(Failure::silent(Status::CompileError)) }
}

fn cases_at(path: &Path) -> Result<Vec<PathBuf>> {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().as_encoded_bytes();
        entry.depth() == 0 || !(name == b"parts" || name.starts_with(b"."))
    };
    let mut cases = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_searched) {
        let entry = entry.map_err(|error| {
            let place = error.path().unwrap_or(path).to_owned();
            Failure::reading(&place, &error.into_io_error().unwrap_or(std::io::ErrorKind::Other.into()))
        })?;
        let is_source = entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cmm"));
        if entry.path().is_file() && (is_source || entry.depth() == 0) {
            cases.push(entry.into_path());
        }
    }
    if cases.is_empty() {
        return Err(Failure::refused(format_args!("{} holds no .cmm file to test", path.display())));
    }
    Ok(cases)
}

fn plan(arguments: &Arguments) -> RunSettings {
    let named = arguments.engine.iter().flat_map(|engines| &engines.0).copied().map(Some);
    let mut ways = Vec::new();
    // With no engine named, each case has its own.
    for engine in named.chain(arguments.engine.is_empty().then_some(None)) {
        let way = |setting: Option<Setting>| {
            engine.map(|engine| ("--engine", engine.to_string())).into_iter().chain(setting).collect()
        };
        if matches!(engine, Some(Engine::Gpu | Engine::GpuInterp)) {
            ways.push(way(arguments.device.map(|device| ("--device", device.to_string()))));
        } else if arguments.threads.is_empty() {
            ways.push(way(None));
        } else {
            ways.extend(arguments.threads.iter().map(|threads| way(Some(("--threads", threads.to_string())))));
        }
    }
    let mut common = vec![format!("--timeout={}ms", arguments.timeout.as_millis()), "--stats".into()];
    common.extend(arguments.no_opt.then(|| "--no-opt".into()));
    RunSettings { common, ways }
}

/// Checks a case on each core, and reports the verdicts in the order of the cases.
fn check_in_order(
    plan: &RunSettings,
    cases: &[PathBuf],
    mut report: impl FnMut(&Path, Result<Vec<String>, String>) -> Result<()>,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    thread::scope(|scope| {
        let (sender, verdicts) = mpsc::channel();
        for _ in 0..thread::available_parallelism().map_or(1, NonZeroUsize::get).min(cases.len()) {
            let (sender, next) = (sender.clone(), &next);
            let work = move || {
                let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                let mut numbers = numbers.take_while(|number| *number < cases.len());
                let _ = numbers.try_for_each(|number| sender.send((number, plan.check(&cases[number]))));
            };
            thread::Builder::new()
                .spawn_scoped(scope, work)
                .map_err(|error| Failure::new(Status::Unavailable, format_args!("cannot start a thread: {error}")))?;
        }
        drop(sender);
        let (mut waiting, mut due) = (BTreeMap::new(), 0);
        for (number, result) in verdicts {
            waiting.insert(number, result);
            while let Some(result) = waiting.remove(&due) {
                report(&cases[due], result)?;
                due += 1;
            }
        }
        Ok(())
    })
}
