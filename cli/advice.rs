//! The commands that messages advise: to go on after a pause, and to run the microtask that trapped.

use std::path::Path;

use cmm_cluster::without_secrets;
use cmm_job::options::{AllOptions, Kind, Secret, TABLE};
use cmm_job::{Columns, Job};

use crate::options::flag;
use crate::output;

/// The options that a microtask is not run alone with, as they would write to the job's files or need all its output.
const LEFT_OUT: [&str; 8] =
    ["-o", "--output", "--checkpoint", "--pause-after", "--only", "--rounds", "--timeout", "--trace"];

/// The advice to give after a pause. It repeats the options that the checkpoint may not hold.
pub fn resume(
    path: &Path,
    output: &output::Options,
    options: &AllOptions,
    columns: Option<&Columns>,
    invites: bool,
) -> String {
    let mut repeated = AllOptions { run: options.run.clone(), server: options.server.clone(), ..AllOptions::default() };
    repeated.job.columns = columns.cloned();
    (repeated.run.checkpoint, repeated.run.timeout, repeated.run.pause_after) = (None, None, None);
    repeated.server.server = options.server.server.as_ref().map(|url| Secret(without_secrets(&url.0)));

    let mut words: Vec<_> = typed().take(1).chain(["resume".into(), as_argument(path)]).collect();
    words.extend(output.target.iter().flat_map(|target| ["-o".into(), as_argument(target)]));
    for row in TABLE {
        match ((row.get)(&repeated), row.info.kind) {
            (None, _) => {}
            (Some(_), Kind::Flag) => words.push(flag(row)),
            (Some(value), _) if value.starts_with('-') => words.push(format!("{}={value}", flag(row))),
            (Some(value), _) => words.extend([flag(row), value]),
        }
    }
    words.extend(output.form_words());
    words.extend(invites.then(|| "--invite".into()));
    let hides_secrets =
        options.server.creds.is_none() && options.server.server.as_ref().is_some_and(|url| url.0.contains('@'));
    let note = if hides_secrets { "\nnote: put the credentials back into the URL" } else { "" };
    format!("to go on, run: {}{note}", command(&words))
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

/// The same for a job that went on from a checkpoint, whose code, grain and draws the typed command may not give.
pub fn alone_from(checkpoint: &Path, microtask: u64) -> String {
    let rest = ["resume".into(), as_argument(checkpoint), "--only".into(), microtask.to_string()];
    format!("to run it alone: {}", command(&typed().take(1).chain(rest).collect::<Vec<_>>()))
}

/// A path as it must be typed.
pub fn path_word(path: &Path) -> String {
    command(&[as_argument(path)])
}

/// The command line, without the secrets in a server's URL.
fn typed() -> impl Iterator<Item = String> {
    crate::command_line::words().scan(false, |is_url, word| {
        let word = word.to_string_lossy();
        Some(match (std::mem::replace(is_url, word == "--server"), word.strip_prefix("--server=")) {
            (true, _) => without_secrets(&word),
            (false, Some(url)) => format!("--server={}", without_secrets(url)),
            (false, None) => word.into_owned(),
        })
    })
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
