//! A provider's worker process. It runs one job, or answers requests one at a time, and knows neither the server nor
//! its credentials: messages come on standard input and leave on standard output.

mod confine;
pub(crate) mod speed;

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use cmm_job::Job;
use cmm_protocol::codec::EncodedEnvelope;
use cmm_protocol::{CloseReason, Message};
use cmm_runtime::{HostedJob, RunConfig};

use crate::common::lock;
use crate::module_id::ModuleId;
use crate::pipe::{FromWorker, ToWorker, framed};

/// How often a hosted job is polled while it is young, and later. Its load is reported at the second rate.
const EARLY_POLL: Duration = Duration::from_millis(2);
const POLL: Duration = Duration::from_millis(100);

/// A request on `cmm.invoke`.
pub struct Invocation<'a> {
    /// Its JSON.
    pub request: &'a [u8],
    /// How the provider's owner wants it run.
    pub config: &'a RunConfig,
    /// How long it has waited for a worker.
    pub waited: Duration,
    /// The most bytes that the server carries in a reply.
    pub max_reply_bytes: usize,
    worker: &'a Worker,
}

impl Invocation<'_> {
    /// The bytes of a submitted module, or an exit status and its cause.
    pub fn module(&self, id: ModuleId) -> Result<Bytes, (u8, String)> {
        self.worker.output.send(FromWorker::NeedModule(id.0.into()));
        match self.worker.input.recv() {
            Ok(ToWorker::Module(bytes)) => Ok(bytes),
            Ok(ToWorker::NoModule(status, cause)) => Err((status, cause)),
            _ => Err((4, "the provider has left".into())),
        }
    }
}

/// The pipe to the provider. Its errors are ignored: if the provider has gone, the process is about to end.
#[derive(Clone)]
struct OutputPipe(Arc<Mutex<BufWriter<File>>>);

impl OutputPipe {
    fn send(&self, message: FromWorker) {
        self.send_with_body(message, 0, |_| Ok(()));
    }

    /// Sends a message whose body, of this size, is written straight to the pipe.
    fn send_with_body(
        &self,
        message: FromWorker,
        size: usize,
        write_body: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) {
        let pipe = &mut *lock(&self.0);
        let head = io::copy(&mut framed(message, size as u64).reader(), pipe);
        _ = head.and_then(|_| write_body(pipe)).and_then(|()| pipe.flush());
    }
}

struct Worker {
    input: mpsc::Receiver<ToWorker>,
    output: OutputPipe,
    config: RunConfig,
}

/// Works for the provider that has started this process, which adds its owner's settings to `config`. `invoke` gives the
/// reply to a request. `exit` must end the process, and is called on another thread as soon as the provider has gone.
pub fn serve(config: RunConfig, invoke: impl FnMut(Invocation<'_>) -> Vec<u8>, exit: fn() -> !) -> io::Result<()> {
    let settings = match read_message() {
        Ok(ToWorker::Settings(settings)) => settings,
        // The provider has found that it does not need this worker after all.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
        other => return Err(other.err().unwrap_or(io::ErrorKind::InvalidData.into())),
    };
    let output = OutputPipe(Arc::new(Mutex::new(BufWriter::new(confine::take_output_pipe()?))));
    for line in confine::confine(&settings) {
        output.send(FromWorker::Unconfined(line));
    }
    let engine = settings.engine.parse().map_err(io::Error::other)?;
    let config = RunConfig { engine, device: settings.device, threads: Some(settings.threads), ..config };
    // Messages are read only as fast as they are used, so that the rest do not count against the memory.
    let ((sender, input), duty_cycle) = (mpsc::sync_channel(1), config.duty_cycle.clone());
    std::thread::Builder::new().name("cmm input".into()).spawn(move || {
        while let Ok(message) = read_message() {
            match message {
                ToWorker::DutyCycle(share) => duty_cycle.set(share),
                other => _ = sender.send(other),
            }
        }
        exit()
    })?;
    let worker = Worker { input, output, config };
    let reason = worker.work(invoke).map_or_else(|cause| CloseReason::Unfit(cause.to_string()), |()| CloseReason::Left);
    worker.output.send(FromWorker::Closing(reason));
    Ok(())
}

fn read_message() -> io::Result<ToWorker> {
    let (mut pipe, mut length, mut bytes) = (io::stdin().lock(), [0; 8], Vec::new());
    pipe.read_exact(&mut length)?;
    let length = usize::try_from(u64::from_le_bytes(length)).unwrap_or(usize::MAX);
    bytes.try_reserve_exact(length)?;
    bytes.resize(length, 0);
    pipe.read_exact(&mut bytes)?;
    ToWorker::decode(bytes.into()).ok_or(io::ErrorKind::InvalidData.into())
}

impl Worker {
    fn work(&self, mut invoke: impl FnMut(Invocation<'_>) -> Vec<u8>) -> Result<(), Box<dyn Error>> {
        loop {
            let reply = match self.input.recv()? {
                ToWorker::MeasureSpeed => FromWorker::Speed(speed::measure(self.config.clone())?),
                ToWorker::Invoke { waited, max_reply_bytes, request } => {
                    let invocation =
                        Invocation { request: &request, config: &self.config, waited, max_reply_bytes, worker: self };
                    FromWorker::Reply(invoke(invocation).into())
                }
                ToWorker::Job(bytes) => {
                    let job = Job::from_bytes(&bytes)?;
                    drop(bytes);
                    return self.host(job);
                }
                _ => return Ok(()),
            };
            self.output.send(reply);
        }
    }

    fn host(&self, job: Job) -> Result<(), Box<dyn Error>> {
        let output = self.output.clone();
        let mut hosted = HostedJob::new(job, self.config.clone(), move |envelope| {
            let encoded = EncodedEnvelope::new(&envelope);
            let kind = if envelope.message.is_background() { FromWorker::BackgroundWork } else { FromWorker::Work };
            output.send_with_body(kind(Bytes::new()), encoded.size(), |pipe| encoded.write_to(pipe));
        });
        let (started, mut reported_load, mut load, mut next_report) = (Instant::now(), 0, 0, Instant::now());
        loop {
            match self.input.recv_timeout(if started.elapsed() < POLL { EARLY_POLL } else { POLL }) {
                Ok(ToWorker::Work(bytes)) => hosted.receive(bytes)?,
                Err(RecvTimeoutError::Timeout) => {}
                Ok(_) | Err(RecvTimeoutError::Disconnected) => break,
            }
            load = hosted.poll().max(load);
            if load > reported_load || Instant::now() >= next_report {
                if std::mem::replace(&mut reported_load, load) != load {
                    self.output.send(FromWorker::Load(load));
                }
                (load, next_report) = (0, Instant::now() + POLL);
            }
        }
        hosted.leave();
        Ok(())
    }
}
