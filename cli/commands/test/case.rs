//! Runs one case in each of several ways, and says what is wrong with the first that fails.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::thread;

use cmm_job::quoted;

use super::expectation::Expectation;
use crate::failure::Status;

/// How much output past the expected is read. Then the pipe closes, which ends a program that prints for ever.
const SURPLUS: u64 = 4 << 10;

/// How much of the end of standard error is kept, at least.
const KEPT_MESSAGES: usize = 1 << 20;

/// The most lines of a run's messages that a report repeats.
const SHOWN_LINES: usize = 12;

/// An option and its value.
pub type Setting = (&'static str, String);

/// How each case is run. A run is a process of its own, so that a case means just what its command line does.
pub struct RunSettings {
    /// Options that a case may override.
    pub common: Vec<String>,
    /// For each run, the options that pick the engine. They override a case's own, and the verdict says so.
    pub ways: Vec<Vec<Setting>>,
}

struct ProcessOutput {
    status: ExitStatus,
    out: Vec<u8>,
    err: String,
}

impl RunSettings {
    /// A case that passes gives the warnings of its runs, so that no engine stands in for another unseen.
    pub fn check(&self, case: &Path) -> Result<Vec<String>, String> {
        let mut warnings = Vec::new();
        let expected = Expectation::of_file(case)?;
        let mut first: Option<(String, String)> = None;
        for way in &self.ways {
            let ended = self.run(case, &expected, way).map_err(|error| format!("cannot run it: {error}"))?;
            let overrides = way.iter().any(|setting| overridden(setting, &expected).is_some());
            let way = described(way, &expected);
            let with_way = if way.is_empty() { String::new() } else { format!("with {way}, ") };
            if let Some(fault) = ended.fault(case, &expected) {
                let with_way = if self.ways.len() > 1 || overrides { &with_way } else { "" };
                return Err(format!("{with_way}{fault}{}", indented(ended.messages())));
            }
            if expected.exit == Status::CompileError as u8 {
                break;
            }
            warnings.extend(overrides.then(|| format!("it has run with {way}")));
            warnings.extend(ended.warnings().map(|warning| format!("{with_way}{warning}")));
            let promised = indented(ended.promised());
            let (first_way, agreed) = first.get_or_insert_with(|| (way.clone(), promised.clone()));
            if *agreed != promised {
                return Err(format!("with {first_way}, it ends in{agreed}\n  but with {way}, in{promised}"));
            }
        }
        Ok(warnings)
    }

    fn run(&self, case: &Path, expected: &Expectation, way: &[Setting]) -> io::Result<ProcessOutput> {
        let here = Path::new(".");
        let mut child = crate::command_line::again()
            .current_dir(here.join(case.parent().unwrap_or(here)))
            .arg("run")
            .arg(program_word(case))
            .args(self.common.iter().chain(&expected.args))
            .args(way.iter().map(|(option, value)| format!("{option}={value}")))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
        let mut out = Vec::new();
        let err = thread::scope(|scope| {
            let err = thread::Builder::new().spawn_scoped(scope, || read_end(stderr))?;
            stdout.take(expected.out.len() as u64 + SURPLUS).read_to_end(&mut out)?;
            err.join().expect("reading does not panic")
        });
        Ok(ProcessOutput { status: child.wait()?, out, err: err? })
    }
}

/// The case's own value for an option, if it is another.
fn overridden<'a>((option, value): &Setting, expected: &'a Expectation) -> Option<&'a str> {
    expected.option(option).filter(|own| !own.eq_ignore_ascii_case(value))
}

fn described(way: &[Setting], expected: &Expectation) -> String {
    let describe = |setting @ (option, value): &Setting| match overridden(setting, expected) {
        Some(own) => format!("{option} {value} in place of its own {}", quoted(own)),
        None => format!("{option} {value}"),
    };
    way.iter().map(describe).collect::<Vec<_>>().join(" ")
}

/// The file's name, in a form that passes for neither an option nor an input.
fn program_word(case: &Path) -> PathBuf {
    let name = Path::new(case.file_name().unwrap_or_default());
    let bytes = name.as_os_str().as_encoded_bytes();
    if bytes.starts_with(b"-") || bytes.contains(&b'=') { Path::new(".").join(name) } else { name.into() }
}

fn read_end(mut stream: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    while stream.by_ref().take(KEPT_MESSAGES as u64).read_to_end(&mut bytes)? == KEPT_MESSAGES {
        bytes.drain(..bytes.len() - KEPT_MESSAGES);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn indented<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.flat_map(|line| ["\n    ", line]).collect()
}

impl ProcessOutput {
    fn fault(&self, case: &Path, expected: &Expectation) -> Option<String> {
        let was_cut_off = self.out.len() as u64 == expected.out.len() as u64 + SURPLUS;
        // A case may expect its own timeout, but not the one that stands guard over it.
        let has_timed_out = self.messages().next().is_some_and(|error| error.starts_with("error: the timeout of"));
        match self.status.code() {
            _ if has_timed_out && expected.option("--timeout").is_none() => return Some("it takes too long".into()),
            Some(status) if was_cut_off || status == i32::from(expected.exit) => {}
            Some(status) => return Some(format!("the exit status is {status}, but should be {}", expected.exit)),
            None => return Some(format!("it ended by {}", self.status)),
        }
        first_difference(&self.out, &expected.out).or_else(|| {
            let line = expected.line?;
            let place = format!("{}:{line}", case.file_name()?.display());
            let mut afterwards = self.err.split(&place).skip(1);
            let is_named = afterwards.any(|after| !after.starts_with(|next: char| next.is_ascii_digit()));
            (!is_named).then(|| format!("no message names line {line}"))
        })
    }

    /// The error, if there is one, with what explains it but without the statistics.
    fn messages(&self) -> impl Iterator<Item = &str> {
        let lines = self.err.lines().skip_while(|line| !line.starts_with("error")).enumerate();
        let is_part = |line: &str| line.starts_with(|first: char| first == ' ' || first.is_ascii_digit());
        lines.take_while(move |(index, line)| *index == 0 || is_part(line)).map(|(_, line)| line).take(SHOWN_LINES)
    }

    /// The warnings about the run. Those about the source go on with an excerpt of it.
    fn warnings(&self) -> impl Iterator<Item = &str> {
        let with_next = self.err.lines().zip(self.err.lines().skip(1).chain([""]));
        with_next.filter(|(_, next)| !next.starts_with(' ')).filter_map(|(line, _)| line.strip_prefix("warning: "))
    }

    /// What every engine must say alike: the trap, and the steps.
    fn promised(&self) -> impl Iterator<Item = &str> {
        let has_trapped = self.status.code() == Some(Status::Trap as i32);
        let steps = self.err.lines().next_back().filter(|line| line.starts_with("steps: "));
        self.messages().filter(move |_| has_trapped).chain(steps)
    }
}

fn first_difference(actual: &[u8], expected: &[u8]) -> Option<String> {
    let [mut actual, mut expected] = [actual, expected].map(|text| text.split_inclusive(|byte| *byte == b'\n'));
    let mut pairs = std::iter::repeat_with(|| (actual.next(), expected.next())).zip(1..);
    let (pair, number) = pairs.find(|((actual, expected), _)| actual != expected || actual.is_none())?;
    let shown = |line: &[u8]| quoted(line.strip_suffix(b"\n").unwrap_or(line));
    Some(match (pair.0.map(shown), pair.1.map(shown)) {
        (Some(actual), Some(expected)) => format!("output line {number} is {actual}, but should be {expected}"),
        (Some(actual), None) => format!("output line {number} is {actual}, but the output should have ended"),
        (None, Some(expected)) => format!("output line {number} is missing, but should be {expected}"),
        (None, None) => return None,
    })
}
