//! A worker process, as its provider sees it: letters go in and come out until it ends.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;

use super::Provider;
use super::cache::Part;
use super::machine::{self, Usage};
use super::shares::Tenant;
use crate::letter::{self, Farewell, Head, Letter, kind};

const COPY_BYTES: u64 = 256 << 10;

pub(super) enum Input {
    Letter(Letter),
    /// The stored job that these make.
    Job(Vec<Arc<Part>>),
}

#[derive(Default)]
struct Traffic {
    backlog: AtomicU64,
    has_spoken: AtomicBool,
}

/// When it is dropped, the process is killed.
pub(super) struct Process {
    provider: Arc<Provider>,
    id: Option<u32>,
    tenancy: u64,
    input: mpsc::UnboundedSender<Input>,
    traffic: Arc<Traffic>,
    output: mpsc::Receiver<Result<Letter, Farewell>>,
    task: AbortHandle,
}

impl Process {
    pub fn start(provider: &Arc<Provider>) -> Result<Process, String> {
        let mut command = Command::from((provider.provision.launcher)());
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        let mut child = child.map_err(|error| format!("its worker cannot be started: {error}"))?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are pipes");
        let ((input, inputs), (outputs, output)) = (mpsc::unbounded_channel(), mpsc::channel(1));
        let ((evict, evicted), traffic) = (oneshot::channel(), Arc::<Traffic>::default());
        _ = input.send(Input::Letter(Letter::json(kind::SETTINGS, &provider.settings)));
        let id = child.id();
        let tenancy = provider.shares().add(Tenant { process: id, input: input.clone(), evict, demand: 0, share: 1.0 });
        let (most_bytes, own) = (provider.settings.memory.max(1 << 20), Arc::clone(&traffic));
        let task = tokio::spawn(async move {
            let ended = async {
                // What a dying worker has said is still wanted, so a failure to write ends nothing.
                let writing = async {
                    _ = write(stdin, inputs, &own.backlog).await;
                    std::future::pending().await
                };
                let read = tokio::select! {
                    never = writing => never,
                    read = read(stdout, &outputs, most_bytes, &own.has_spoken) => read,
                };
                if let Some(error) = read.err().filter(|error| error.kind() != io::ErrorKind::UnexpectedEof) {
                    return Farewell::Crashed(format!("its worker was ended: {error}"));
                }
                match child.wait().await {
                    Ok(status) => Farewell::Crashed(format!("its worker died ({status})")),
                    Err(error) => Farewell::Crashed(format!("its worker was lost: {error}")),
                }
            };
            let farewell = tokio::select! {
                farewell = ended => farewell,
                Ok(farewell) = evicted => farewell,
            };
            drop(child);
            _ = outputs.send(Err(farewell)).await;
        });
        Ok(Process { provider: Arc::clone(provider), id, tenancy, input, traffic, output, task: task.abort_handle() })
    }

    pub fn send(&self, input: Input) {
        if let Input::Letter(Letter { kind: kind::ORDER, body }) = &input {
            self.traffic.backlog.fetch_add(body.len() as u64, Ordering::Relaxed);
        }
        _ = self.input.send(input);
    }

    /// The bytes of the orders that it has not taken yet.
    pub fn backlog(&self) -> u64 {
        self.traffic.backlog.load(Ordering::Relaxed)
    }

    /// Whether part of a letter has come from it since the last call.
    pub fn is_speaking(&self) -> bool {
        self.traffic.has_spoken.swap(false, Ordering::Relaxed)
    }

    pub fn usage(&self) -> Option<Usage> {
        machine::usage_of(self.id?)
    }

    pub fn is_alive(&self) -> bool {
        !self.task.is_finished()
    }

    /// Says how many threads it would keep busy.
    pub fn demand(&self, threads: usize) {
        self.provider.shares().demand(self.tenancy, threads);
    }

    /// Its next letter, or why there will be none. Nothing is lost if this is dropped unfinished.
    pub async fn next(&mut self) -> Result<Letter, Farewell> {
        loop {
            let letter = self.output.recv().await.unwrap_or(Err(Farewell::Leaving))?;
            match letter.kind {
                kind::LOAD => self.demand(letter.parse().unwrap_or(0)),
                kind::FAREWELL => return Err(letter.parse().unwrap_or(Farewell::Leaving)),
                _ => return Ok(letter),
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.task.abort();
        self.provider.shares().remove(self.tenancy);
    }
}

async fn write(stdin: ChildStdin, mut inputs: mpsc::UnboundedReceiver<Input>, backlog: &AtomicU64) -> io::Result<()> {
    let mut pipe = BufWriter::new(stdin);
    while let Some(input) = inputs.recv().await {
        match input {
            Input::Letter(Letter { kind, body }) => {
                pipe.write_all(&letter::head(kind, body.len() as u64)).await?;
                pipe.write_all(&body).await?;
                backlog.fetch_sub(if kind == kind::ORDER { body.len() as u64 } else { 0 }, Ordering::Relaxed);
            }
            Input::Job(parts) => {
                pipe.write_all(&letter::head(kind::JOB, parts.iter().map(|part| part.id.size).sum())).await?;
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
    outputs: &mpsc::Sender<Result<Letter, Farewell>>,
    most_bytes: u64,
    has_spoken: &AtomicBool,
) -> io::Result<()> {
    let mut pipe = BufReader::new(stdout);
    // A letter is taken only once there is a place for it, so a worker that is ahead of the network waits.
    while let Ok(place) = outputs.reserve().await {
        let mut head = Head::default();
        pipe.read_exact(&mut head).await?;
        let (kind, length) = letter::read_head(head);
        if length > most_bytes {
            return Err(io::Error::other("its report is larger than the memory that the provider allows"));
        }
        let mut body = Vec::new();
        body.try_reserve_exact(length as usize)?;
        while let missing @ 1.. = length - body.len() as u64 {
            if (&mut pipe).take(missing).read_buf(&mut body).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            has_spoken.store(true, Ordering::Relaxed);
        }
        place.send(Ok(Letter::new(kind, body)));
    }
    Ok(())
}
