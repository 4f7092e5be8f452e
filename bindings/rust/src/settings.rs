//! A job and its options, as hosts in other languages put them together: by name, from text.

use std::fmt::Display;

use cmm_runtime::remote::Courier;
use cmm_runtime::spelling;

use crate::floating::in_standard_mode;
use crate::{Error, Input, Job, JobBuilder, Options, Program, Server};

/// Unlike a [`JobBuilder`], it refuses each mistake at once, and is then unchanged.
#[derive(Clone)]
pub struct Draft {
    job: JobBuilder,
    options: Options,
    rounds: Option<u64>,
    feed: Option<String>,
    server: Server,
    /// The first option that means nothing without a server.
    needs_server: Option<String>,
}

impl Draft {
    /// A job of one microtask, with no inputs given.
    pub fn new(program: &Program) -> Draft {
        let (rounds, feed, server, needs_server) = Default::default();
        Draft { job: program.job(), options: Options::new(), rounds, feed, server, needs_server }
    }

    /// As [`JobBuilder::input`].
    pub fn input(&mut self, name: &str, value: &(impl Input + ?Sized)) -> Result<(), Error> {
        self.job.try_input(name, value)
    }

    /// As [`JobBuilder::each`].
    pub fn each(&mut self, name: &str, values: &(impl Input + ?Sized)) -> Result<(), Error> {
        self.job.try_each(name, values)
    }

    /// Sets an option of `cmmc run`, named without its dashes and with `_` for `-`. A flag takes `true` or `false`.
    /// The result is false if there is no such option.
    pub fn set(&mut self, name: &str, text: &str) -> Result<bool, Error> {
        let known = in_standard_mode(|| {
            Ok(self.set_for_job(name, text)? || self.set_for_run(name, text)? || self.set_for_server(name, text)?)
        });
        known.map_err(|cause: String| {
            Error::Refused(format!("`{name}` cannot be `{:.60}`: {cause}", text.escape_debug().to_string()))
        })
    }

    fn set_for_job(&mut self, name: &str, text: &str) -> Result<bool, String> {
        let JobBuilder { job, limits, .. } = &mut self.job;
        match name {
            "range" => _ = job.range(text.parse().map_err(said)?),
            "runs" => _ = job.runs(spelling::count(text)?),
            "grain" => _ = job.grain(text.parse().map_err(said)?),
            "inclusive_upper" => _ = job.inclusive_upper(flag(text)?),
            "seed" => _ = job.seed(spelling::seed(text)?),
            "common_random" => _ = job.common_random(flag(text)?),
            "columns" => _ = job.columns(spelling::columns(text)?),
            "reduce" => _ = job.reduce(spelling::reducers(text).map_err(said)?),
            "overall" => _ = job.overall(flag(text)?),
            "only" => _ = job.only(spelling::count(text)?),
            "rounds" => self.rounds = Some(spelling::count(text)?),
            "feed" => self.feed = Some(text.to_owned()),
            "max_steps" => limits.steps = spelling::count(text)?,
            "max_memory" => limits.memory = spelling::size(text)?,
            "max_output" => limits.output = spelling::size(text)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn set_for_run(&mut self, name: &str, text: &str) -> Result<bool, String> {
        let Options { run, checkpoint, server, .. } = &mut self.options;
        match name {
            "engine" => run.engine = text.parse().map_err(said)?,
            "threads" => run.threads = Some(spelling::threads(text)?),
            "device" => run.device = Some(spelling::device(text)?),
            "timeout" => run.timeout = Some(spelling::time(text)?),
            "pause_after" => run.pause_after = Some(spelling::count(text)?),
            "checkpoint" => *checkpoint = Some(text.into()),
            "server" => *server = Some(Server::new(text)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn set_for_server(&mut self, name: &str, text: &str) -> Result<bool, String> {
        let server = &mut self.server;
        match name {
            "creds" => server.creds = Some(text.into()),
            "tls_ca" => server.tls_ca = Some(text.into()),
            "zone" => server.placement.zone = Some(text.into()),
            "min_speed" => server.min_speed = spelling::speed(text)?,
            "replicas" => server.placement.replicas = Some(spelling::replicas(text)?),
            "snapshot_every" => server.terms.snapshot_every = Some(spelling::time(text)?),
            // An executor takes it too, so `finish` checks it apart.
            "any_zone" => {
                server.placement.any_zone = flag(text)?;
                return Ok(true);
            }
            "no_local" => {
                server.terms.local = !flag(text)?;
                if server.terms.local {
                    return Ok(true);
                }
            }
            _ => return Ok(false),
        }
        self.needs_server.get_or_insert_with(|| name.to_owned());
        Ok(true)
    }

    /// Leaves all the work to a courier, which must be the only other place.
    pub fn send_out(&mut self, courier: &Courier) -> Result<(), Error> {
        let Options { run, server, .. } = &mut self.options;
        if server.is_some() || run.engine.is_gpu() || run.device.is_some() {
            return Err(Error::Refused(
                "an executor uses CPUs, and cannot be combined with a server or a device".into(),
            ));
        }
        run.fleet = Some(courier.fleet());
        Ok(())
    }

    /// Whether the job is kept in a file, so that a pause loses nothing.
    pub fn is_saved(&self) -> bool {
        self.options.checkpoint.is_some()
    }

    /// The program.
    pub fn program(&self) -> &Program {
        &self.job.program
    }

    /// Checks the whole.
    pub fn finish(self) -> Result<(Job, Options), Error> {
        let Draft { job, mut options, rounds, feed, server, needs_server } = self;
        let lacking = |name: &str, other: &str| Err(Error::Refused(format!("`{name}` needs `{other}`")));
        options.any_zone = server.placement.any_zone;
        if options.any_zone && options.server.is_none() && options.run.fleet.is_none() {
            return lacking("any_zone", "server");
        }
        options.server = match (options.server.take(), needs_server) {
            (None, Some(name)) => return lacking(&name, "server"),
            (named, _) => named.map(|named| Server { url: named.url, ..server }),
        };
        if options.run.pause_after.is_some() && options.checkpoint.is_none() {
            return lacking("pause_after", "checkpoint");
        }
        let job = match (rounds, feed) {
            (Some(rounds), Some(feed)) => job.rounds(rounds, &feed),
            (Some(_), None) => return lacking("rounds", "feed"),
            (None, Some(_)) => return lacking("feed", "rounds"),
            (None, None) => job,
        };
        Ok((job.build()?, options))
    }
}

fn said(error: impl Display) -> String {
    error.to_string()
}

fn flag(text: &str) -> Result<bool, String> {
    text.to_ascii_lowercase().parse().map_err(|_| "expected true or false".into())
}
