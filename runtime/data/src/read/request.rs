//! A request on `cmm.invoke`: a program, its inputs, and those options of the table that remote callers may give.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::time::Duration;

use cmm_job::options::{self, AllOptions, RemoteAccess, TABLE};
use cmm_job::{Columns, quoted};
use serde_json::value::RawValue;

use super::json::Document;

const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

/// What a caller asks for.
#[derive(Default)]
#[allow(missing_docs, reason = "each field is the member with its name")]
pub struct Request {
    pub source: Option<String>,
    pub id: Option<String>,
    pub inputs: Option<Box<RawValue>>,
    pub each: Option<Box<RawValue>>,
    pub options: AllOptions,
}

impl Request {
    /// Nobody tells a provider that a caller has gone, so no request may run for long.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// The bytes need not be trusted. The error is a whole message.
    pub fn read(json: &[u8], max_threads: Option<NonZeroUsize>) -> Result<Request, String> {
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(bad("expected a JSON object with `source` or `id`"));
        }
        let document = Document::read(json).map_err(bad)?;
        let (mut request, mut names) = (Request::default(), HashSet::new());
        for (name, json) in document.members().map_err(|error| bad(error.cause()))? {
            let text = || serde_json::from_str(json.get()).map_err(|_| bad(format_args!("`{name}` must be a text")));
            match name.as_str() {
                _ if !names.insert(name.clone()) => return Err(bad(format_args!("{} is given twice", quoted(&name)))),
                "source" => request.source = text()?,
                "id" => request.id = text()?,
                "inputs" => request.inputs = (json.get() != "null").then(|| json.to_owned()),
                "each" => request.each = (json.get() != "null").then(|| json.to_owned()),
                _ => request.set_option(&name, json)?,
            }
        }
        request.options.check().map_err(|error| error.to_string())?;
        request.cap(max_threads)?;
        Ok(request)
    }

    /// Holds each option that the table marks as capped to what the provider allows.
    fn cap(&mut self, max_threads: Option<NonZeroUsize>) -> Result<(), String> {
        for row in TABLE.iter().filter(|row| row.info.remote_access() == RemoteAccess::Capped) {
            match row.name {
                _ if (row.get)(&self.options).is_none() => {}
                "threads" => self.options.run.threads = self.options.run.threads.min(max_threads),
                "timeout" if self.timeout() > MAX_TIMEOUT => {
                    return Err("`timeout` can be one hour at most; `cmmc run --server` has no such limit".into());
                }
                // The worker process's own limit holds memory, and the size of a reply holds output. To lower these
                // limits would make up a trap that the job does not have elsewhere.
                "timeout" | "max_memory" | "max_output" => {}
                name => return Err(format!("a request cannot give `{name}`, as this provider cannot limit it")),
            }
        }
        Ok(())
    }

    /// How long it may take.
    pub fn timeout(&self) -> Duration {
        self.options.run.timeout.unwrap_or(Request::DEFAULT_TIMEOUT)
    }

    /// Reads a member as it would be typed: a number as it is written, a text as itself, and texts between commas.
    fn set_option(&mut self, name: &str, json: &RawValue) -> Result<(), String> {
        let row = options::find(name).ok_or_else(|| unknown(name))?;
        if row.info.remote_access() == RemoteAccess::Denied {
            return Err(format!(
                "a request cannot give `{name}`: the provider's owner decides on files, servers and devices"
            ));
        }
        let (json, texts) = (json.get(), serde_json::from_str::<Vec<String>>(json.get()).ok());
        match (name, texts) {
            _ if json == "null" => {}
            // A list can hold names that a text between commas could not.
            ("columns", Some(names)) => self.options.job.columns = Some(Columns::Named(names)),
            ("columns", None)
                if !json.starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit()) =>
            {
                let cause = "expected one number, which is the width of a row, or names that are texts";
                return Err(format!("`columns` cannot be {}: {cause}", quoted(json)));
            }
            (_, texts) => {
                let text = texts.map(|texts| texts.join(",")).or_else(|| serde_json::from_str(json).ok());
                row.set_keyword(&mut self.options, text.as_deref().unwrap_or(json))?;
            }
        }
        Ok(())
    }
}

fn bad(cause: impl std::fmt::Display) -> String {
    format!("bad request: {cause}")
}

fn unknown(name: &str) -> String {
    let allowed = TABLE.iter().filter(|row| row.info.remote_access() != RemoteAccess::Denied);
    let names: Vec<_> = ["source", "id", "inputs", "each"].into_iter().chain(allowed.map(|row| row.name)).collect();
    bad(format_args!("unknown field {}, expected one of `{}`", quoted(name), names.join("`, `")))
}
