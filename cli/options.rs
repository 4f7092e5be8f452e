//! The command line's side of the table of options: each row that a command takes becomes one of its flags.

use std::ffi::OsString;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use clap::builder::{OsStringValueParser, StringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use cmm_job::Spelling;
use cmm_job::options::{AllOptions, Kind, TABLE, TableRow};

/// Which rows a command takes.
pub trait Selection {
    fn includes(row: &TableRow) -> bool;
}

/// All of them.
pub struct ForRun;

impl Selection for ForRun {
    fn includes(_: &TableRow) -> bool {
        true
    }
}

/// Those that leave a stored job as it is. `--columns` then only arranges its output.
pub struct ForResume;

impl Selection for ForResume {
    fn includes(row: &TableRow) -> bool {
        if row.is_of_job { matches!(row.name, "columns" | "only") } else { row.name != "checkpoint" }
    }
}

/// Those that name a server or a swarm.
pub struct ForServer;

impl Selection for ForServer {
    fn includes(row: &TableRow) -> bool {
        matches!(row.name, "server" | "creds" | "tls_ca" | "swarm" | "peer")
    }
}

/// The values of the flags that come from the table.
pub struct TableFlags<S>(AllOptions, PhantomData<S>);

/// An option's flag.
pub fn flag(row: &TableRow) -> String {
    Spelling::Flags.option(row.name)
}

fn argument(row: &'static TableRow) -> Arg {
    let help = match row.info.choices {
        [] => row.help.to_owned(),
        choices => format!("{}: {}", row.help, choices.join(", ")),
    };
    let argument =
        Arg::new(row.name).long(row.name.replace('_', "-")).help(help).help_heading(row.info.group.heading());
    // A value is read here too, so that the parser reports a bad one as it does any other mistake.
    let checked = move |value: OsString| (row.set)(&mut AllOptions::default(), &value).map(|()| value);
    let text = StringValueParser::new().map(OsString::from).try_map(checked);
    let with_value = argument.clone().value_name(row.info.value_name);
    match row.info.kind {
        Kind::Flag => argument.action(ArgAction::SetTrue),
        Kind::Value => {
            with_value.value_parser(text).allow_negative_numbers(true).allow_hyphen_values(row.info.takes_hyphens)
        }
        Kind::List => with_value.value_parser(text).action(ArgAction::Append),
        Kind::Text => with_value.value_parser(text),
        Kind::Path => {
            with_value.value_parser(OsStringValueParser::new().try_map(checked)).value_hint(clap::ValueHint::AnyPath)
        }
    }
}

impl<S: Selection> Args for TableFlags<S> {
    fn augment_args(command: Command) -> Command {
        command.args(TABLE.iter().filter(|row| S::includes(row)).map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<S: Selection> FromArgMatches for TableFlags<S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = TableFlags(AllOptions::default(), PhantomData);
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for row in TABLE.iter().filter(|row| S::includes(row)) {
            let value = match row.info.kind {
                Kind::Flag => matches.get_flag(row.name).then(|| "true".into()),
                _ => matches
                    .get_many::<OsString>(row.name)
                    .map(|values| values.cloned().collect::<Vec<_>>().join(",".as_ref())),
            };
            let Some(value) = value else { continue };
            (row.set)(&mut self.0, &value)
                .map_err(|cause| clap::Error::raw(clap::error::ErrorKind::InvalidValue, cause))?;
        }
        Ok(())
    }
}

impl<S> Deref for TableFlags<S> {
    type Target = AllOptions;

    fn deref(&self) -> &AllOptions {
        &self.0
    }
}

impl<S> DerefMut for TableFlags<S> {
    fn deref_mut(&mut self) -> &mut AllOptions {
        &mut self.0
    }
}
