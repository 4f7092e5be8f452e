//! The commands that messages advise: to go on after a pause, and to run the microtask that trapped.

use std::path::Path;

use cmm_cluster::without_secrets;
use cmm_runtime::{Columns, Job};

use crate::{args, network, output};

/// The options that a microtask is not run alone with, as they would write to the job's files or need all its output.
const LEFT_OUT: [&str; 8] =
    ["-o", "--output", "--checkpoint", "--pause-after", "--only", "--rounds", "--timeout", "--trace"];

/// The advice to give after a pause. It repeats the options that the checkpoint may not hold.
pub fn resume(path: &Path, output: &output::Options, execution: &args::Execution, columns: Option<&Columns>) -> String {
    let columns = columns.map(|columns| match columns {
        Columns::Count(count) => count.to_string(),
        Columns::Named(names) => names.join(","),
    });
    let network::Providers { server, no_local, zone, any_zone, replicas, min_speed, snapshot_every } =
        &execution.providers;
    let options = [
        ("-o", output.target.as_deref().map(as_argument)),
        ("--columns", columns),
        ("--engine", execution.engine.map(|engine| engine.to_string())),
        ("--threads", execution.threads.map(|threads| threads.to_string())),
        ("--device", execution.device.map(|device| device.to_string())),
        ("--server", server.server.as_deref().map(without_secrets)),
        ("--creds", server.creds.as_deref().map(as_argument)),
        ("--tls-ca", server.tls_ca.as_deref().map(as_argument)),
        ("--replicas", replicas.map(|replicas| replicas.to_string())),
        ("--min-speed", min_speed.map(|speed| speed.to_string())),
        ("--snapshot-every", snapshot_every.map(|time| format!("{}s", time.as_secs_f64()))),
    ];
    let mut words: Vec<_> = typed().take(1).chain(["resume".into(), as_argument(path)]).collect();
    words.extend(options.into_iter().filter_map(|(option, value)| Some([option.into(), value?])).flatten());
    words.extend(zone.as_ref().map(|zone| format!("--zone={}", zone.as_str())));
    words.extend(any_zone.then(|| "--any-zone".into()));
    words.extend(no_local.then(|| "--no-local".into()));
    words.extend(output.form_words());
    let hides_secrets = server.creds.is_none() && server.server.as_ref().is_some_and(|url| url.contains('@'));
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
    crate::launch::words().scan(false, |is_url, word| {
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
