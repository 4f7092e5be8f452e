//! `campaign`: checks many generated programs, and shrinks those that fail.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use cmm_proof::checker::{self, Checker};
use cmm_proof::properties::{self, Fate, Scope, Verdict};
use cmm_proof::{Case, Shrinker, hostile};
use cpu_time::ProcessTime;

/// The processor time after which a failing case is left as small as it has become.
const SHRINKING: Duration = Duration::from_secs(60);

const REPORT_EVERY: Duration = Duration::from_secs(30);

/// Tests the compiler and the engines against each other with generated programs.
#[derive(Parser)]
enum Command {
    /// Checks the programs with these numbers, and shrinks those that fail.
    Run {
        /// Such as 0..1000000.
        #[arg(value_parser = numbers)]
        numbers: Range<u64>,
        #[arg(long, default_value = "cpu")]
        scope: Scope,
        /// Stops at this many faults.
        #[arg(long, default_value_t = 1)]
        faults: u64,
        /// Leaves failing programs as they are.
        #[arg(long)]
        no_shrink: bool,
        /// Where failing programs are written.
        #[arg(long, default_value = "target/faults")]
        folder: PathBuf,
        /// Another build of this program, which is to do the checking.
        #[arg(long)]
        checker: Option<PathBuf>,
    },
    /// Checks one file in this very process, where a debugger can follow.
    Check {
        file: PathBuf,
        #[arg(long, default_value = "cpu-full")]
        scope: Scope,
    },
    /// Likewise the programs with these numbers, for tools that watch a process.
    Here {
        #[arg(value_parser = numbers)]
        numbers: Range<u64>,
        #[arg(long, default_value = "cpu")]
        scope: Scope,
    },
    /// Prints the program with this number.
    Show {
        number: u64,
        #[arg(long, default_value = "cpu")]
        scope: Scope,
    },
    /// Writes the first inputs of the fuzz targets that start from generated programs.
    Seed {
        /// Such as fuzz/corpus.
        folder: PathBuf,
    },
    #[command(hide = true)]
    Serve,
}

fn numbers(text: &str) -> Result<Range<u64>, &'static str> {
    let ends = text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    match ends {
        None => Err("write the first number and the one after the last, as in 0..1000"),
        Some(Range { start, end }) if start >= end => Err("it holds no program: the end must be above the start"),
        Some(numbers) => Ok(numbers),
    }
}

fn main() -> ExitCode {
    let clean = match Command::parse() {
        Command::Run { numbers, scope, faults, no_shrink, folder, checker } => checker
            .map_or_else(std::env::current_exe, Ok)
            .and_then(|checker| run(&checker, numbers, scope, faults, !no_shrink, &folder)),
        Command::Check { file, scope } => std::fs::read_to_string(file).map(|text| {
            let verdict = properties::check(&Case::parse(&text), scope);
            println!("{}", complaint(&verdict).unwrap_or_else(|| format!("{verdict:?}")));
            complaint(&verdict).is_none()
        }),
        Command::Here { mut numbers, scope } => Ok(numbers.all(|number| {
            let complaint = complaint(&properties::check(&Case::of_scope(number, scope), scope));
            complaint.inspect(|complaint| println!("{number}: {complaint}")).is_none()
        })),
        Command::Show { number, scope } => {
            print!("{}", Case::of_scope(number, scope));
            Ok(true)
        }
        Command::Seed { folder } => seed(&folder).map(|()| true),
        Command::Serve => checker::serve().map(|()| true),
    };
    clean.map(|clean| ExitCode::from(u8::from(!clean))).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}

fn seed(folder: &Path) -> io::Result<()> {
    let write = |target: &str, name: String, bytes: &[u8]| {
        std::fs::create_dir_all(folder.join(target))?;
        std::fs::write(folder.join(target).join(name), bytes)
    };
    let sources = (0..).map(|number| (number, Case::numbered(number).source));
    for (number, source) in sources.filter(|(_, source)| (500..1200).contains(&source.len())).take(16) {
        write("source", format!("generated-{number}.cmm"), source.as_bytes())?;
        write("modules", format!("generated-{number}.cmb"), &hostile::original(number as usize).to_bytes())?;
    }
    for (target, length) in [("mutations", 48), ("snapshots", 24), ("differential", 600)] {
        for number in 0..4 {
            let mut bytes = vec![0; length];
            fastrand::Rng::with_seed(number).fill(&mut bytes);
            write(target, format!("random-{number}"), &bytes)?;
        }
    }
    Ok(())
}

fn complaint(verdict: &Verdict) -> Option<String> {
    match verdict {
        Verdict::Passed { .. } | Verdict::NoKernel | Verdict::NoLanes => None,
        Verdict::Rejected(errors) => Some(format!("the program is refused:\n{errors}")),
        Verdict::Failed(fault) => Some(fault.to_string()),
    }
}

#[derive(Default)]
struct Tally {
    finished: u64,
    trapped: u64,
    undecided: u64,
    skipped: u64,
    faults: u64,
    steps: u64,
}

impl Tally {
    fn add(&mut self, verdict: &Verdict) {
        *match verdict {
            Verdict::Passed { fate: Fate::Finished, .. } => &mut self.finished,
            Verdict::Passed { fate: Fate::Trapped, .. } => &mut self.trapped,
            Verdict::Passed { fate: Fate::Undecided, .. } => &mut self.undecided,
            Verdict::NoKernel | Verdict::NoLanes => &mut self.skipped,
            Verdict::Rejected(_) | Verdict::Failed(_) => &mut self.faults,
        } += 1;
        if let Verdict::Passed { steps, .. } = verdict {
            self.steps += steps;
        }
    }

    fn report(&self, numbers: Range<u64>, scope: Scope, checker: &Checker) {
        let Tally { finished, trapped, undecided, skipped, faults, steps } = self;
        let seconds = (checker.time() + ProcessTime::now().as_duration()).as_secs_f64();
        println!(
            "{scope:?} {numbers:?}: {faults} faults, {} passed ({finished} finished, {trapped} trapped, {undecided} \
             undecided; {steps} steps), {skipped} skipped as unrunnable, {seconds:.1} s of CPU",
            finished + trapped + undecided,
        );
    }
}

fn run(
    checker: &Path,
    numbers: Range<u64>,
    scope: Scope,
    max_faults: u64,
    shrinks: bool,
    folder: &Path,
) -> io::Result<bool> {
    let mut checker = Checker::new(checker, scope);
    let (mut tally, mut reported, mut done) = (Tally::default(), Duration::ZERO, numbers.start..numbers.start);
    for number in numbers {
        let mut case = Case::of_scope(number, scope);
        let mut verdict = checker.check(&case)?;
        tally.add(&verdict);
        done.end += 1;
        if shrinks {
            shrink(&mut checker, &mut case, &mut verdict)?;
        }
        if let Some(complaint) = complaint(&verdict) {
            let file = folder.join(format!("{number}.cmm"));
            std::fs::create_dir_all(folder)?;
            std::fs::write(&file, case.to_string())?;
            println!("{}: {complaint}\n{}", file.display(), if shrinks { &case.source } else { "" });
            if tally.faults >= max_faults {
                break;
            }
        }
        if checker.time() > reported + REPORT_EVERY {
            reported = checker.time();
            tally.report(done.clone(), scope, &checker);
        }
    }
    tally.report(done, scope, &checker);
    Ok(tally.faults == 0)
}

/// Keeps to cases that break the same property.
fn shrink(checker: &mut Checker, case: &mut Case, verdict: &mut Verdict) -> io::Result<()> {
    let Verdict::Failed(fault) = verdict else { return Ok(()) };
    let (mut shrinker, deadline) = (Shrinker::new(case.clone()), checker.time() + SHRINKING);
    while let Some(candidate) = shrinker.candidate().filter(|_| checker.time() < deadline) {
        match checker.check(&candidate)? {
            Verdict::Failed(found) if found.property == fault.property => {
                *fault = found;
                shrinker.judge(true);
            }
            _ => shrinker.judge(false),
        }
    }
    case.clone_from(shrinker.best());
    Ok(())
}
