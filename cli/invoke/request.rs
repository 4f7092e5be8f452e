//! A request on `cmm.invoke`. Its members mean what the options of `cmmc run` do, and are read by the same code.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use cmm::internal::without_flags;
use cmm_runtime::{Columns, Job};
use cmm_vm::{Limits, VerifiedModule};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::failure::{Failure, Result, quoted};
use crate::{input, number};

/// Nobody tells a provider that a caller has gone, so no request may run for long.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request<'a> {
    pub source: Option<String>,
    pub id: Option<String>,
    #[serde(borrow)]
    inputs: Option<&'a RawValue>,
    range: Option<&'a RawValue>,
    runs: Option<&'a RawValue>,
    each: Option<&'a RawValue>,
    grain: Option<&'a RawValue>,
    seed: Option<&'a RawValue>,
    common_random: Option<&'a RawValue>,
    columns: Option<&'a RawValue>,
    reduce: Option<&'a RawValue>,
    max_steps: Option<&'a RawValue>,
    timeout: Option<&'a RawValue>,
}

impl Request<'_> {
    pub fn read(json: &[u8]) -> Result<Request<'_>> {
        // A list would be read as the members in their order.
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(Failure::refused("bad request: expected a JSON object with `source` or `id`"));
        }
        serde_json::from_slice(json).map_err(|error| Failure::refused(format_args!("bad request: {error}")))
    }

    pub fn timeout(&self) -> Result<Duration> {
        match member("timeout", self.timeout, number::time)?.unwrap_or(DEFAULT_TIMEOUT) {
            timeout if timeout <= MOST_TIMEOUT => Ok(timeout),
            _ => Err(Failure::refused("`timeout` can be one hour at most; `cmmc run --server` has no such limit")),
        }
    }

    pub fn job(&self, module: &Arc<VerifiedModule>) -> Result<Job> {
        let mut job = Job::builder(Arc::clone(module));
        input::request::bind(&mut job, self.inputs, self.each)?;
        member("range", self.range, str::parse)?.map(|range| job.range(range));
        member("runs", self.runs, number::count)?.map(|runs| job.runs(runs));
        member("grain", self.grain, str::parse)?.map(|grain| job.grain(grain));
        member("seed", self.seed, number::seed)?.map(|seed| job.seed(seed));
        member("common_random", self.common_random, str::parse)?.map(|common| job.common_random(common));
        self.columns()?.map(|columns| job.columns(columns));
        member("reduce", self.reduce, number::reducers)?.map(|reducers| job.reduce(reducers));
        let mut limits = Limits::default();
        limits.steps = member("max_steps", self.max_steps, number::count)?.unwrap_or(limits.steps);
        job.limits(limits);
        job.build().map_err(|error| Failure::refused(without_flags(error)))
    }

    fn columns(&self) -> Result<Option<Columns>> {
        let Some(json) = self.columns else { return Ok(None) };
        if let Some(names) = texts(json) {
            return Ok(Some(Columns::Named(names)));
        }
        if !json.get().starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit()) {
            let cause = "expected one number, which is the width of a row, or names that are texts";
            return Err(Failure::refused(format_args!("`columns` cannot be {}: {cause}", quoted(json.get()))));
        }
        member("columns", self.columns, number::columns)
    }
}

fn texts(json: &RawValue) -> Option<Vec<String>> {
    serde_json::from_str(json.get()).ok()
}

/// Reads a member as it would be typed: a number as it is written, a text as itself, and texts between commas.
fn member<T, E: Display>(
    name: &str,
    json: Option<&RawValue>,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>> {
    let Some(json) = json else { return Ok(None) };
    let text = serde_json::from_str(json.get()).ok().or_else(|| Some(texts(json)?.join(",")));
    let refuse = |cause| Failure::refused(format_args!("`{name}` cannot be {}: {cause}", quoted(json.get())));
    parse(text.as_deref().unwrap_or(json.get())).map(Some).map_err(refuse)
}
