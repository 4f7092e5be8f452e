//! The commands that messages advise: to go on after a pause, and to run the microtask that trapped.

use std::path::Path;

use cmm_runtime::{Columns, Job};

use crate::{args, output};

/// The options that a microtask is not run alone with, as they would write to the job's files or need all its output.
const LEFT_OUT: [&str; 7] = ["-o", "--output", "--checkpoint", "--pause-after", "--only", "--rounds", "--timeout"];

/// The advice to give after a pause. It repeats the options that the checkpoint does not hold.
pub fn resume(path: &Path, output: &output::Options, execution: &args::Execution, columns: Option<&Columns>) -> String {
    let columns = columns.map(|columns| match columns {
        Columns::Count(count) => count.to_string(),
        Columns::Named(names) => names.join(","),
    });
    let options = [
        ("-o", output.target.as_deref().map(as_argument)),
        ("--columns", columns),
        ("--engine", execution.engine.map(|engine| engine.to_string())),
        ("--threads", execution.threads.map(|threads| threads.to_string())),
        ("--device", execution.device.map(|device| device.to_string())),
    ];
    let mut words: Vec<_> = typed().take(1).chain(["resume".into(), as_argument(path)]).collect();
    words.extend(options.into_iter().filter_map(|(option, value)| Some([option.into(), value?])).flatten());
    words.extend(output.form_words());
    format!("to go on, run: {}", command(&words))
}

/// The advice to give after a trap in this round of the job: the command as it was typed, for that microtask.
pub fn alone(job: &Job, microtask: u64, output: &output::Options) -> String {
    let form = output.form_words();
    let left_out: Vec<_> =
        form.iter().map(String::as_str).filter(|word| word.starts_with("--")).chain(LEFT_OUT).collect();
    let (mut typed, mut words) = (typed(), Vec::new());
    while let Some(word) = typed.next().filter(|word| word != "--") {
        let option = word.split_once('=').map_or(word.as_str(), |(option, _)| option);
        if left_out.contains(&word.as_str()) {
            typed.next();
        } else if !left_out.contains(&option) && !word.starts_with("-o") {
            words.push(word);
        }
    }
    if words.iter().any(|word| word == "--feed" || word.starts_with("--feed=")) {
        words.extend(["--rounds".into(), (job.round() + 1).to_string()]);
    }
    words.extend(["--only".into(), microtask.to_string()]);
    let mut positional = typed.peekable();
    words.extend(positional.peek().map(|_| "--".into()));
    words.extend(positional);
    format!("to run it alone: {}", command(&words))
}

/// A path as it must be typed.
pub fn path_word(path: &Path) -> String {
    command(&[as_argument(path)])
}

fn typed() -> impl Iterator<Item = String> {
    std::env::args_os().map(|word| word.to_string_lossy().into_owned())
}

fn as_argument(path: &Path) -> String {
    match path.to_string_lossy() {
        text if text.len() > 1 && text.starts_with('-') => format!("./{text}"),
        text => text.into_owned(),
    }
}

fn command(words: &[String]) -> String {
    let shown = words.iter().enumerate().map(|(index, word)| {
        // The library also quotes `n=1,2`, as it could be an assignment. After the first word it cannot.
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"=,_-./:@+".contains(&byte);
        match index > 0 && !word.is_empty() && !word.starts_with('=') && word.bytes().all(is_plain) {
            true => word.into(),
            false => shlex::try_quote(word).expect("arguments hold no zero byte"),
        }
    });
    shown.collect::<Vec<_>>().join(" ")
}
