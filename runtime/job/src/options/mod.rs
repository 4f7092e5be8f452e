//! The one table of options. The command line, Python, C and `cmm.invoke` take their options from it, so a row that is
//! added here appears in all of them.
//!
//! Each row is a field with its help text, the function that reads its value, and what interfaces need to know of it.

mod info;
mod range;
mod value;

use std::ffi::OsStr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use self::info::Group::*;
pub use self::info::{Group, Kind, OptionInfo, RemoteAccess};
pub use self::range::RangeOption;
pub(crate) use self::range::Size;
pub use self::value::Secret;
use self::value::{Argument, OptionValue, path, peers, text, zone};
use crate::engine::Engine;
use crate::error::JobError;
use crate::number::Number;
use crate::output::Columns;
use crate::parse;
use crate::reduce::{Reducer, Statistics};
use crate::text::quoted;

/// Declares a struct for each section, one that holds them all, and [`TABLE`].
macro_rules! options {
    ($(
        #[doc = $about:literal]
        $section:ident: $struct:ident, $access:expr, {$(
            #[doc = $help:literal]
            $name:ident: $type:ty = $parse:expr => $info:expr,
        )+}
    )+) => {
        $(
            #[doc = $about]
            #[derive(Clone, Debug, Default)]
            pub struct $struct {$(
                #[doc = $help]
                pub $name: $type,
            )+}

            impl $struct {
                /// These options, and `other`'s where these have not been given.
                pub fn or(self, other: $struct) -> $struct {
                    $struct {$(
                        $name: if self.$name.to_text().is_some() { self.$name } else { other.$name },
                    )+}
                }
            }
        )+

        /// A value for each option.
        #[derive(Clone, Debug, Default)]
        pub struct AllOptions {$(
            #[doc = $about]
            pub $section: $struct,
        )+}

        /// Every option, in the order in which help lists them.
        pub static TABLE: &[TableRow] = &[$($(
            TableRow {
                name: stringify!($name),
                is_of_job: matches!(stringify!($section).as_bytes(), b"job"),
                help: $help.trim_ascii(),
                info: $info.or_remote($access),
                set: |options, value| {
                    let value = $parse(Argument::read(value)?).map_err(|error| error.to_string())?;
                    options.$section.$name = value.into();
                    Ok(())
                },
                get: |options| options.$section.$name.to_text(),
            },
        )+)+];
    };
}

/// The options that lead to providers.
const A_NETWORK: &[&str] = &["server", "swarm"];

options! {
    /// All that decides a job's output, beside its program and inputs. A stored job keeps these.
    job: JobOptions, RemoteAccess::Allowed, {
        /// Cut A..B (B excluded) or A..=B into microtasks; a bound may come from an input, as in 0..n-1 or 0..xs_length
        range: Option<RangeOption> = RangeOption::from_str => Split.value("A..B").hyphens(),
        /// Cut N runs into microtasks
        runs: Option<u64> = parse::count => Split.value("N"),
        /// The size of each piece of the range or runs [default: 1]
        grain: Option<Number> = Number::from_str => Split.value("G").hyphens(),
        /// Lower each upper bound by one, for programs that take it as the last index
        inclusive_upper: bool = parse::flag => Split.flag(),
        /// The seed of random(…) [default: 0]
        seed: Option<u64> = parse::seed => Split.value("N").hyphens(),
        /// Give every combination of the varied inputs the same random numbers: those of a separate run with its inputs
        common_random: bool = parse::flag => Split.flag(),
        /// Run the job N times and give the last round's output; an input named `round` gets each round's number
        rounds: Option<u64> = parse::count => Iteration.value("N").needs(&["feed"]),
        /// The array input that each round's output becomes in the next
        feed: Option<String> = text => Iteration.text("NAME").needs(&["rounds"]),
        /// Put N values in each row, or one for each name, under a header; for a picture, its width in pixels
        columns: Option<Columns> = parse::columns => Output.value("N|NAME,…"),
        /// Fold the rows into one: one HOW for all columns, one for each, or NAME=HOW for named outputs; + joins reducers
        reduce: Vec<Statistics> = parse::reducers => Output.list("HOW").choices(Reducer::FORMS),
        /// Fold all combinations of the varied inputs into one row; with argmin or argmax the winner's values lead it
        overall: bool = parse::flag => Output.flag(),
        /// Trap past this many steps
        max_steps: Option<u64> = parse::count => Limits.value("N"),
        /// Trap past this much memory, beside the input arrays [default: 4G]
        max_memory: Option<u64> = parse::size => Limits.value("SIZE").hyphens().remote(RemoteAccess::Capped),
        /// Trap past this much output
        max_output: Option<u64> = parse::size => Limits.value("SIZE").hyphens().remote(RemoteAccess::Capped),
        /// Run only microtask K (of the last round), exactly as in the whole job
        only: Option<u64> = parse::count => Debugging.value("K"),
    }

    /// How this machine runs a job. Nothing here changes the job's output.
    run: RunOptions, RemoteAccess::Denied, {
        /// auto, interp, jit, gpu or gpu-interp; all give the same result [default: auto]
        engine: Option<Engine> = Engine::from_str => Execution.value("ENGINE"),
        /// The number of CPU threads [default: one for each core]
        threads: Option<NonZeroUsize> = parse::threads => Execution.value("N").remote(RemoteAccess::Capped),
        /// The OpenCL device, as `cmmc devices` numbers them
        device: Option<usize> = parse::device => Execution.value("N"),
        /// Give up after this long, with status 4
        timeout: Option<Duration> = parse::time => Execution.value("TIME").hyphens().remote(RemoteAccess::Capped),
        /// Save the job here every 30 s and on Ctrl-C, and go on from it if it exists
        checkpoint: Option<PathBuf> = path => Execution.path(),
        /// Save the checkpoint and exit with status 75 once the job has taken this many more steps
        pause_after: Option<u64> = parse::count => Execution.value("STEPS").needs(&["checkpoint"]),
    }

    /// Which other machines take part, and how. Nothing here changes the job's output.
    server: ServerOptions, RemoteAccess::Denied, {
        /// The NATS server, such as nats://host:4222 or tls://user:password@host; several may stand between commas
        server: Option<Secret> = Secret::from_str => Providers.text("URL"),
        /// A NATS credentials file, or a file with an NKey seed or with USER:PASSWORD
        creds: Option<PathBuf> = path => Providers.path().needs(&["server"]),
        /// Require TLS, and trust the certificates in this PEM file in place of the system's
        tls_ca: Option<PathBuf> = path => Providers.path().needs(&["server"]),
        /// The key of a swarm, from `cmmc swarm new`; its members find each other without a server
        swarm: Option<PathBuf> = path => Providers.path(),
        /// A member of the swarm that multicast does not reach, as HOST:PORT; any one leads to all the others
        peer: Vec<String> = peers => Providers.list("ADDRESS").needs(&["swarm"]),
        /// Leave all the work to providers
        no_local: bool = parse::flag => Providers.flag().needs(A_NETWORK),
        /// Send neither work nor data to a provider outside this zone [default: the checkpoint's]
        zone: Option<String> = zone => Providers.text("Z").needs(A_NETWORK),
        /// Let the job in a checkpoint leave its zone
        any_zone: bool = parse::flag => Providers.flag().needs(A_NETWORK),
        /// Take a result only once K providers have given the same bits [default: the checkpoint's, or 1]
        replicas: Option<NonZeroU32> = parse::replicas => Providers.value("K").needs(A_NETWORK),
        /// Leave out providers with fewer steps per second and thread, as `cmmc status` lists them
        min_speed: Option<u64> = parse::speed => Providers.value("X").needs(A_NETWORK),
        /// true lets providers keep the module and inputs for later jobs, false removes them when the run ends [default: false in a zone]
        keep_data: Option<bool> = parse::flag => Providers.value("BOOL").needs(A_NETWORK),
        /// Have providers save running microtasks this often [default: as often as their size allows]
        snapshot_every: Option<Duration> = parse::time => Providers.value("TIME").hyphens().needs(A_NETWORK),
    }
}

/// One option.
pub struct TableRow {
    /// Its name as a keyword, with `_` where the command line has `-`.
    pub name: &'static str,
    /// Whether it is one of the [`JobOptions`].
    pub is_of_job: bool,
    /// One line that says what it does.
    pub help: &'static str,
    /// What else an interface needs to know.
    pub info: OptionInfo,
    /// Reads a value as users type it. A flag takes `true` or `false`. The error says what was expected.
    pub set: fn(&mut AllOptions, &OsStr) -> Result<(), String>,
    /// The value as users would type it, if one has been given. A flag that is not set has none.
    pub get: fn(&AllOptions) -> Option<String>,
}

/// The option with this name.
pub fn find(name: &str) -> Option<&'static TableRow> {
    TABLE.iter().find(|row| row.name == name)
}

impl TableRow {
    /// Sets the option from a text. The error is a whole message, with the option's name as a keyword.
    pub fn set_keyword(&self, options: &mut AllOptions, text: &str) -> Result<(), String> {
        (self.set)(options, text.as_ref())
            .map_err(|cause| format!("`{}` cannot be {}: {cause}", self.name, quoted(text)))
    }
}

impl ServerOptions {
    /// Whether they name a server or a swarm.
    pub fn has_network(&self) -> bool {
        self.server.is_some() || self.swarm.is_some()
    }
}

impl AllOptions {
    /// Refuses an option that is given without one that it needs.
    pub fn check(&self) -> Result<(), JobError> {
        self.check_beside(false)
    }

    /// The same, for an interface that may have a way to providers of its own.
    pub fn check_beside(&self, has_providers: bool) -> Result<(), JobError> {
        let is_given = |row: &TableRow| (row.get)(self).is_some();
        for row in TABLE.iter().filter(|row| is_given(row)) {
            let needed = row.info.needs;
            let is_met = needed.is_empty() || (has_providers && needed == A_NETWORK);
            if !is_met && !needed.iter().filter_map(|name| find(name)).any(is_given) {
                return Err(JobError::OptionNeedsAnother { option: row.name, needed });
            }
        }
        Ok(())
    }
}
