//! The executor's end: it runs a request, and gives the response.

use cmm_job::{DecodeError, Engine, Job};
use cmm_protocol::Message;
use cmm_protocol::codec::EncodedEnvelope;
use cmm_protocol::{Envelope, Instruction, ToConsumer, ToProvider, codec};
use cmm_runtime::{RunError, WorkUnitRunner};

use super::request::{RELEASE, WorkRequest};

/// Why a request has no response.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum RequestError {
    #[error("the job comes from release {0}, but this worker has release {RELEASE}")]
    Release(String),
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error(transparent)]
    Run(#[from] RunError),
}

/// Runs the requests of one job, on any number of threads at once.
pub struct RequestRunner {
    first_round: Job,
    runner: WorkUnitRunner,
}

impl RequestRunner {
    /// The engine must be one for the CPU.
    pub fn new(job: Job, engine: Engine) -> RequestRunner {
        RequestRunner { first_round: job, runner: WorkUnitRunner::new(engine) }
    }

    /// Gives the response for [`ExecutorHandle::respond`](super::ExecutorHandle::respond).
    pub fn run(&self, request: Vec<u8>) -> Result<Vec<u8>, RequestError> {
        const NO_REQUEST: DecodeError = DecodeError::Malformed("it is no request for work");
        let WorkRequest { release, round, input, instruction } =
            WorkRequest::decode(request.into()).ok_or(NO_REQUEST)?;
        if release != RELEASE {
            return Err(RequestError::Release(release));
        }
        let job = codec::job_in_round(&self.first_round, round, input)?;
        let message = codec::decode_to_provider(&instruction, &job)?;
        drop(instruction);
        let ToProvider::Instruct { worker, instruction: Instruction::WorkUnit(Some(unit)) } = message else {
            return Err(NO_REQUEST.into());
        };
        let message =
            ToConsumer::UnitReport { worker, unit: unit.id, report: self.runner.run(&job, unit)?, digest: None };
        Ok(EncodedEnvelope::new(&Envelope { round, message }).to_bytes())
    }
}
