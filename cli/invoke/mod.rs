//! Answers requests on `cmm.invoke`, in a provider's worker process.

mod inputs;

use std::sync::Arc;
use std::time::{Duration, Instant};

use cmm::internal::{Client, Driver, DriverError};
use cmm_cluster::ModuleId;
use cmm_cluster::worker::Invocation;
use cmm_compiler::CheckedProgram;
use cmm_data::read::Request;
use cmm_data::write::JsonReply;
use cmm_job::{Explain, Job, JobState, Output, Spelling};
use cmm_lang::{Colour, NoImports, Source};
use cmm_runtime::{CodeCache, Outcome, RunConfig, RunError};
use cmm_vm::VerifiedModule;

use crate::failure::{Failure, Result, Status};

/// How many programs are kept ready to run.
const MAX_PROGRAMS: usize = 32;

/// A message is cut to this many characters, or to what surely fits a reply.
const MAX_CHARACTERS: usize = 8000;

/// What a reply holds beside its output.
const FRAME_BYTES: usize = 64;

/// How long a request may take.
pub fn timeout_of(json: &[u8]) -> Duration {
    Request::read(json, None).map_or(Request::DEFAULT_TIMEOUT, |request| request.timeout())
}

#[derive(PartialEq)]
enum Key {
    Source(String),
    Id(ModuleId),
}

struct Program {
    key: Key,
    module: Arc<VerifiedModule>,
    source: Option<CheckedProgram>,
    /// The compiler's.
    warnings: String,
    code: CodeCache,
}

#[derive(Default)]
pub struct Invoker {
    /// The last used last.
    programs: Vec<Program>,
}

/// Gathers output for as long as it fits a reply.
struct Reply(JsonReply);

struct TooLarge;

impl Client for Reply {
    type Error = TooLarge;

    fn output(&mut self, output: Output<'_>) -> Result<(), TooLarge> {
        self.0.write(output).then_some(()).ok_or(TooLarge)
    }
}

impl Invoker {
    pub fn answer(&mut self, invocation: &Invocation<'_>) -> Vec<u8> {
        self.run(invocation).unwrap_or_else(|Failure { status, message }| {
            let message = shortened(message.trim_start_matches("error: "), invocation.max_reply_bytes);
            cmm_cluster::failure_reply(status as u8, &message)
        })
    }

    fn run(&mut self, invocation: &Invocation<'_>) -> Result<Vec<u8>> {
        let started = Instant::now();
        let mut request = Request::read(invocation.request, invocation.config.threads).map_err(Failure::refused)?;
        let timeout = request.timeout();
        let key = match (request.source.take(), &request.id) {
            (Some(source), None) => Key::Source(source),
            (None, Some(id)) => Key::Id(id.parse().map_err(Failure::refused)?),
            _ => return Err(Failure::refused("a request needs either `source` or `id`")),
        };
        let program = self.program(key, invocation)?;
        let mut job = Job::builder(Arc::clone(&program.module));
        job.options = request.options.job;
        inputs::bind(&mut job, request.inputs.as_deref(), request.each.as_deref())?;
        let job = job.build().map_err(Failure::refused)?;

        let mut options = request.options.run;
        options.timeout = Some(timeout.saturating_sub(invocation.waited + started.elapsed()));
        let base = RunConfig { code: Some(program.code.clone()), ..invocation.config.clone() };
        let mut driver = Driver::new(&options, &request.options.server, base);
        let max_bytes = invocation.max_reply_bytes;
        let warnings = match shortened(&program.warnings, max_bytes / 2) {
            text if text.is_empty() => text,
            text => format!(r#","warnings":{}"#, serde_json::Value::String(text)),
        };
        let room = max_bytes.saturating_sub(FRAME_BYTES + warnings.len());
        let mut reply = Reply(JsonReply::new(&job, room));
        let too_large = || {
            Failure::refused(format_args!(
                "the reply is too large: it may have {max_bytes} bytes at most; reduce the output or ask for less"
            ))
        };
        let report = driver.run(JobState::new(&job), &mut reply).map_err(|error| match error {
            DriverError::Client(TooLarge) => too_large(),
            DriverError::Run(RunError::Timeout(_)) => {
                Failure::new(Status::Unavailable, format_args!("the timeout of {timeout:?} ran out"))
            }
            DriverError::Run(RunError::OutOfMemory { microtask }) => Failure::new(
                Status::Unavailable,
                format_args!("microtask {microtask} needs more memory than the provider allows"),
            ),
            _ => Failure::with_status(error.status(), error.explain(Spelling::Keywords)),
        })?;
        // It is in the round that the run has ended in.
        let job = report.state.job();
        match report.outcome {
            Outcome::Trapped { microtask, trap } => {
                Err(Failure::new(Status::Trap, driver.describe_trap(job, microtask, &trap, program.source.as_ref())))
            }
            Outcome::Done | Outcome::Paused => {
                let rest = format!(r#","steps":{}{warnings}}}"#, report.stats.steps);
                Ok([br#"{"output":"#, reply.0.finish().ok_or_else(too_large)?.as_slice(), rest.as_bytes()].concat())
            }
        }
    }

    fn program(&mut self, key: Key, invocation: &Invocation<'_>) -> Result<&Program> {
        let program = match self.programs.iter().position(|program| program.key == key) {
            Some(found) => self.programs.remove(found),
            None => load(key, invocation)?,
        };
        if self.programs.len() >= MAX_PROGRAMS {
            self.programs.remove(0);
        }
        Ok(self.programs.push_mut(program))
    }
}

/// The start of a message, which surely fits a reply of so many bytes.
fn shortened(message: &str, reply_bytes: usize) -> String {
    // JSON may spell a character in six bytes.
    let count = MAX_CHARACTERS.min(reply_bytes.saturating_sub(FRAME_BYTES) / 6);
    message.trim_end().chars().take(count).collect()
}

fn load(key: Key, invocation: &Invocation<'_>) -> Result<Program> {
    let (module, source, warnings) = match &key {
        Key::Id(id) => {
            let bytes = invocation.module(*id).map_err(|(status, cause)| Failure::with_status(status, cause))?;
            (VerifiedModule::from_bytes(&bytes).map_err(Failure::refused)?, None, String::new())
        }
        Key::Source(text) => {
            let compiled =
                cmm_compiler::compile(Source::new("source", text.as_str()), &mut NoImports, Default::default())
                    .map_err(|errors| Failure {
                        status: Status::CompileError,
                        message: errors.render(Colour::Never),
                    })?;
            let module =
                VerifiedModule::new(compiled.module).map_err(|error| Failure::new(Status::CompileError, error))?;
            (module, Some(compiled.tree), compiled.warnings.render(Colour::Never))
        }
    };
    Ok(Program { key, module: Arc::new(module), source, warnings, code: CodeCache::default() })
}
