//! A worker process, as its provider sees it: messages go in and come out until it ends.

use std::io;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use cmm_protocol::discovery::Offer;
use cmm_protocol::{CloseReason, Message, WorkerUsage};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;

use super::cache::{CachedPart, PartCache};
use super::context::ProviderContext;
use super::machine;
use super::session::{JobWorker, SessionHost};
use super::shares::{ProcessShare, WorkerInput};
use crate::common::{lock, new_id};
use crate::pipe::{FromWorker, ToWorker, framed};

const COPY_BYTES: u64 = 256 << 10;

#[cfg(windows)]
const BELOW_NORMAL_PRIORITY_CLASS: u32 = 0x4000;
/// It keeps the console's Ctrl-C from a worker, which must live to hand its work back.
#[cfg(windows)]
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

#[derive(Default)]
struct PipeCounters {
    /// The bytes of the consumer's messages that have not been written to the process yet.
    backlog: AtomicU64,
    has_read: AtomicBool,
}

/// When it is dropped, the process is killed.
pub(super) struct WorkerProcess {
    provider: Arc<ProviderContext>,
    id: Option<u32>,
    share_id: u64,
    input: mpsc::UnboundedSender<WorkerInput>,
    counters: Arc<PipeCounters>,
    output: mpsc::Receiver<Result<FromWorker, CloseReason>>,
    task: AbortHandle,
}

impl SessionHost for ProviderContext {
    type Worker = WorkerProcess;

    fn offer(&self, decline_reason: Option<String>) -> Offer {
        Offer {
            session: new_id(),
            name: self.name.clone(),
            zone: self.config.zone.clone(),
            speed: self.speed(),
            memory: self.settings.memory,
            delay: Duration::ZERO,
            decline_reason,
        }
    }

    fn cache(&self) -> MutexGuard<'_, PartCache> {
        lock(&self.cache)
    }

    fn start_worker(self: &Arc<Self>, parts: Vec<Arc<CachedPart>>) -> Result<WorkerProcess, String> {
        WorkerProcess::start(self).inspect(|process| process.send_job(parts))
    }
}

impl WorkerProcess {
    pub fn start(provider: &Arc<ProviderContext>) -> Result<WorkerProcess, String> {
        let mut command = Command::from((provider.config.launcher)());
        #[cfg(windows)]
        command.creation_flags(BELOW_NORMAL_PRIORITY_CLASS | CREATE_NEW_PROCESS_GROUP);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        let mut child = child.map_err(|error| format!("its worker cannot be started: {error}"))?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are pipes");
        let ((input, inputs), (outputs, output)) = (mpsc::unbounded_channel(), mpsc::channel(1));
        let ((evict, evicted), counters) = (oneshot::channel(), Arc::<PipeCounters>::default());
        _ = input.send(WorkerInput::Message(ToWorker::Settings(provider.settings.clone())));
        let id = child.id();
        let share = ProcessShare { id, started: Instant::now(), input: input.clone(), evict, demand: 0, share: 1.0 };
        let share_id = provider.shares().add(share);
        let (max_bytes, own) = (provider.settings.memory.max(1 << 20), Arc::clone(&counters));
        let task = tokio::spawn(async move {
            let ended = async {
                // What a dying worker has said is still wanted, so a failure to write ends nothing.
                let writing = async {
                    _ = write(stdin, inputs, &own.backlog).await;
                    std::future::pending().await
                };
                let read = tokio::select! {
                    never = writing => never,
                    read = read(stdout, &outputs, max_bytes, &own.has_read) => read,
                };
                if let Some(error) = read.err().filter(|error| error.kind() != io::ErrorKind::UnexpectedEof) {
                    return CloseReason::Crashed(format!("its worker was ended: {error}"));
                }
                match child.wait().await {
                    Ok(status) => CloseReason::Crashed(format!("its worker died ({status})")),
                    Err(error) => CloseReason::Crashed(format!("its worker was lost: {error}")),
                }
            };
            let reason = tokio::select! {
                reason = ended => reason,
                Ok(reason) = evicted => reason,
            };
            drop(child);
            _ = outputs.send(Err(reason)).await;
        });
        Ok(WorkerProcess {
            provider: Arc::clone(provider),
            id,
            share_id,
            input,
            counters,
            output,
            task: task.abort_handle(),
        })
    }

    /// Sends the stored job that these parts make.
    pub fn send_job(&self, parts: Vec<Arc<CachedPart>>) {
        _ = self.input.send(WorkerInput::Job(parts));
    }

    pub fn is_alive(&self) -> bool {
        !self.task.is_finished()
    }

    /// Says how many threads it would keep busy.
    pub fn demand(&self, threads: usize) {
        self.provider.shares().demand(self.share_id, threads);
    }
}

impl JobWorker for WorkerProcess {
    fn send(&self, message: ToWorker) {
        self.counters.backlog.fetch_add(work_bytes(&message), Ordering::Relaxed);
        _ = self.input.send(WorkerInput::Message(message));
    }

    fn backlog(&self) -> u64 {
        self.counters.backlog.load(Ordering::Relaxed)
    }

    fn take_has_read(&self) -> bool {
        self.counters.has_read.swap(false, Ordering::Relaxed)
    }

    fn usage(&self) -> Option<WorkerUsage> {
        machine::usage_of(&[self.id?]).into_values().next()
    }

    async fn next(&mut self) -> Result<FromWorker, CloseReason> {
        loop {
            match self.output.recv().await.unwrap_or(Err(CloseReason::Left))? {
                FromWorker::Load(threads) => self.demand(threads as usize),
                FromWorker::Closing(reason) => return Err(reason),
                message => return Ok(message),
            }
        }
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        self.task.abort();
        self.provider.shares().remove(self.share_id);
    }
}

fn work_bytes(message: &ToWorker) -> u64 {
    if let ToWorker::Work(bytes) = message { bytes.len() as u64 } else { 0 }
}

async fn write(
    stdin: ChildStdin,
    mut inputs: mpsc::UnboundedReceiver<WorkerInput>,
    backlog: &AtomicU64,
) -> io::Result<()> {
    let mut pipe = BufWriter::new(stdin);
    while let Some(input) = inputs.recv().await {
        match input {
            WorkerInput::Message(message) => {
                let size = work_bytes(&message);
                pipe.write_all_buf(&mut framed(message, 0)).await?;
                backlog.fetch_sub(size, Ordering::Relaxed);
            }
            WorkerInput::Job(parts) => {
                let size = parts.iter().map(|part| part.id.size).sum();
                pipe.write_all_buf(&mut framed(ToWorker::Job(Bytes::new()), size)).await?;
                let mut bytes = Vec::new();
                for part in parts {
                    for offset in (0..part.id.size).step_by(COPY_BYTES as usize) {
                        bytes.resize((part.id.size - offset).min(COPY_BYTES) as usize, 0);
                        part.read_at(offset, &mut bytes)?;
                        pipe.write_all(&bytes).await?;
                    }
                }
            }
        }
        pipe.flush().await?;
    }
    Ok(())
}

async fn read(
    stdout: ChildStdout,
    outputs: &mpsc::Sender<Result<FromWorker, CloseReason>>,
    max_bytes: u64,
    has_read: &AtomicBool,
) -> io::Result<()> {
    let mut pipe = BufReader::new(stdout);
    // A message is taken only once there is a place for it, so a worker that is ahead of the network waits.
    while let Ok(place) = outputs.reserve().await {
        let length = pipe.read_u64_le().await?;
        if length > max_bytes {
            return Err(io::Error::other("its report is larger than the memory that the provider allows"));
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length as usize)?;
        while let missing @ 1.. = length - bytes.len() as u64 {
            if (&mut pipe).take(missing).read_buf(&mut bytes).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            has_read.store(true, Ordering::Relaxed);
        }
        place.send(Ok(FromWorker::decode(bytes.into()).ok_or(io::ErrorKind::InvalidData)?));
    }
    Ok(())
}
