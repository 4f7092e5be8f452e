//! A provider's worker process. It runs one job, or answers requests one at a time, and knows neither the server nor
//! its credentials: letters come on standard input and leave on standard output.

mod confine;
mod speed;

use std::io::{self, BufWriter, Read, Write};
use std::num::NonZeroUsize;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut};
use cmm_runtime::remote::Outpost;
use cmm_runtime::{Job, Options, Pace};
use serde::{Deserialize, Serialize};

use crate::ModuleId;
use crate::letter::{self, Farewell, Head, Letter, kind};

/// How often a job's outpost is looked after while it is young, and later. Its load is told at the second rate.
const EAGER_GLANCE: Duration = Duration::from_millis(2);
const GLANCE: Duration = Duration::from_millis(100);

/// What the provider's owner allows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Settings {
    pub engine: String,
    pub device: Option<usize>,
    pub threads: NonZeroUsize,
    pub memory: u64,
}

/// A request on `cmm.invoke`.
pub struct Invocation<'a> {
    /// Its JSON.
    pub request: &'a [u8],
    /// How the provider's owner wants it run.
    pub options: Options,
    /// How long it has waited for a worker.
    pub waited: Duration,
    /// The most bytes that the server carries in a reply.
    pub most_reply_bytes: usize,
    worker: &'a Worker,
}

impl Invocation<'_> {
    pub(crate) fn letter(request: &[u8], waited: Duration, most_reply_bytes: usize) -> Letter {
        let mut body = Vec::with_capacity(16 + request.len());
        body.put_u64_le(waited.as_nanos() as u64);
        body.put_u64_le(most_reply_bytes as u64);
        body.put_slice(request);
        Letter::new(kind::INVOKE, body)
    }

    /// The bytes of a submitted module, or an exit status and its cause.
    pub fn module(&self, id: ModuleId) -> Result<bytes::Bytes, (u8, String)> {
        self.worker.outbox.send(&Letter::new(kind::MODULE, id.to_string()));
        match self.worker.letters.recv() {
            Ok(Letter { kind: kind::MODULE, body }) => Ok(body),
            refusal => {
                Err(refusal.ok().and_then(|letter| letter.parse()).unwrap_or((4, "the provider has left".into())))
            }
        }
    }
}

/// The pipe to the provider. If that has gone, the process is about to end.
#[derive(Clone)]
struct Outbox(Arc<Mutex<BufWriter<Box<dyn Write + Send>>>>);

impl Outbox {
    fn send(&self, letter: &Letter) {
        self.write(letter.kind, letter.body.len() as u64, |pipe| pipe.write_all(&letter.body));
    }

    fn write(&self, kind: u8, length: u64, body: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let pipe = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        _ = pipe.write_all(&letter::head(kind, length)).and_then(|()| body(pipe)).and_then(|()| pipe.flush());
    }
}

struct Worker {
    letters: mpsc::Receiver<Letter>,
    outbox: Outbox,
    options: Options,
}

/// Works for the provider that has started this process. `invoke` gives the reply to a request. `exit` must end the
/// process, and is called on another thread as soon as the provider has gone.
pub fn serve(invoke: impl FnMut(Invocation<'_>) -> Vec<u8>, exit: fn() -> !) -> io::Result<()> {
    let settings: Settings = read_letter()?.parse().ok_or(io::ErrorKind::InvalidData)?;
    let outbox = Outbox(Arc::new(Mutex::new(BufWriter::new(Box::new(confine::confine(&settings)?)))));
    let (mut options, pace) = (Options::default(), Pace::default());
    options.exits_when_out_of_memory = true;
    options.engine = settings.engine.parse().map_err(io::Error::other)?;
    (options.device, options.threads, options.pace) = (settings.device, Some(settings.threads), Some(pace.clone()));
    // Letters are read only as fast as they are used, so that the rest do not count against the memory.
    let (sender, letters) = mpsc::sync_channel(1);
    std::thread::Builder::new().name("cmm letters".into()).spawn(move || {
        while let Ok(letter) = read_letter() {
            match letter.kind {
                kind::PACE => pace.set(letter.parse().unwrap_or(1.0)),
                _ => _ = sender.send(letter),
            }
        }
        exit()
    })?;
    let worker = Worker { letters, outbox, options };
    let farewell = worker.work(invoke).map_or_else(|cause| Farewell::Unfit(cause.to_string()), |()| Farewell::Leaving);
    worker.outbox.send(&Letter::json(kind::FAREWELL, &farewell));
    Ok(())
}

fn read_letter() -> io::Result<Letter> {
    let (mut pipe, mut head, mut body) = (io::stdin().lock(), Head::default(), Vec::new());
    pipe.read_exact(&mut head)?;
    let (kind, length) = letter::read_head(head);
    body.try_reserve_exact(usize::try_from(length).unwrap_or(usize::MAX))?;
    body.resize(length as usize, 0);
    pipe.read_exact(&mut body)?;
    Ok(Letter::new(kind, body))
}

impl Worker {
    fn work(&self, mut invoke: impl FnMut(Invocation<'_>) -> Vec<u8>) -> Result<(), Box<dyn std::error::Error>> {
        loop {
            let Letter { kind, mut body } = self.letters.recv()?;
            let answer = match kind {
                kind::SPEED => Letter::json(kind, &speed::measure(self.options.clone())?),
                kind::INVOKE => {
                    let (waited, most_reply_bytes) =
                        (Duration::from_nanos(body.try_get_u64_le()?), body.try_get_u64_le()? as usize);
                    let options = self.options.clone();
                    Letter::new(
                        kind,
                        invoke(Invocation { request: &body, options, waited, most_reply_bytes, worker: self }),
                    )
                }
                kind::JOB => {
                    let job = Job::from_bytes(&body)?;
                    drop(body);
                    return self.run(job);
                }
                _ => return Ok(()),
            };
            self.outbox.send(&answer);
        }
    }

    fn run(&self, job: Job) -> Result<(), Box<dyn std::error::Error>> {
        let outbox = self.outbox.clone();
        let mut outpost = Outpost::new(job, self.options.clone(), move |parcel| {
            outbox.write(kind::NEWS, parcel.size(), |pipe| parcel.write_to(pipe));
        });
        let (started, mut told, mut load, mut next_telling) = (Instant::now(), 0, 0, Instant::now());
        loop {
            match self.letters.recv_timeout(if started.elapsed() < GLANCE { EAGER_GLANCE } else { GLANCE }) {
                Ok(Letter { kind: kind::ORDER, body }) => outpost.obey(body)?,
                Err(RecvTimeoutError::Timeout) => {}
                Ok(_) | Err(RecvTimeoutError::Disconnected) => break,
            }
            load = outpost.glance().max(load);
            if load > told || Instant::now() >= next_telling {
                if std::mem::replace(&mut told, load) != load {
                    self.outbox.send(&Letter::json(kind::LOAD, &load));
                }
                (load, next_telling) = (0, Instant::now() + GLANCE);
            }
        }
        outpost.leave();
        Ok(())
    }
}
