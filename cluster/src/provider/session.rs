//! Drives a [`ProviderSession`] with a network's channel, the cache of parts, and a worker process or a browser.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use cmm_protocol::discovery::{Id, Offer};
use cmm_protocol::parts::PartId;
use cmm_protocol::{CloseReason, ProviderAction, ProviderLimits, ProviderSession, WorkerUsage};
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::time::MissedTickBehavior;

use super::cache::{CachedPart, PartCache, Scope};
use super::network::{Call, Channel, Chunks, HeldParts, Outlet};
use crate::common::workers_may_stall;
use crate::pipe::{FromWorker, ToWorker};

/// How often the session's timeouts are handled, and a worker that hands its work back is looked at.
const TICK: Duration = Duration::from_millis(100);

/// Who serves a session.
pub(crate) trait SessionHost: Send + Sync {
    type Worker: JobWorker;

    /// The offer of a new session.
    fn offer(&self, decline_reason: Option<String>) -> Offer;

    fn cache(&self) -> MutexGuard<'_, PartCache>;

    /// Starts work on the stored job that these parts make, or says why it cannot.
    fn start_worker(self: &Arc<Self>, parts: Vec<Arc<CachedPart>>) -> Result<Self::Worker, String>;
}

/// What works on one job. It stops when it is dropped.
pub(crate) trait JobWorker: Send {
    /// It takes [`ToWorker::Work`] and [`ToWorker::Leave`].
    fn send(&self, message: ToWorker);

    /// Its next message, or why there will be none. Nothing is lost if this is dropped unfinished.
    fn next(&mut self) -> impl Future<Output = Result<FromWorker, CloseReason>> + Send;

    /// The bytes of the consumer's messages that it has not taken yet.
    fn backlog(&self) -> u64;

    /// Whether part of a message has come from it since the last call.
    fn take_has_read(&self) -> bool;

    /// What it has used of the machine, if that is known.
    fn usage(&self) -> Option<WorkerUsage>;
}

struct SessionDriver<H: SessionHost> {
    provider: Arc<H>,
    job: Id,
    scope: Scope,
    limits: ProviderLimits,
    session: ProviderSession,
    /// Those that are here or begun, until the worker process has started.
    parts: HashMap<PartId, Arc<CachedPart>>,
    held_parts: watch::Sender<HeldParts>,
    outlet: Box<dyn Outlet>,
    fetch: Option<(PartId, Chunks)>,
    process: Option<H::Worker>,
}

/// Serves a job until either side ends the session. The result is the provider's reason, if it was the one.
pub(crate) async fn serve(
    provider: Arc<impl SessionHost>,
    Call { announcement, zone, caller, .. }: Call,
    mut leaving: watch::Receiver<()>,
) -> Option<CloseReason> {
    let offer = provider.offer(announcement.versions.decline_reason());
    let (declines, memory) = (offer.decline_reason.is_some(), offer.memory);
    let Channel { ends, mut frames, outlet, held_parts } = caller.offer(offer).await.filter(|_| !declines)?;
    let (started, limits) = (Instant::now(), ProviderLimits { memory, worker_may_stall: workers_may_stall() });
    let mut driver = SessionDriver {
        provider: Arc::clone(&provider),
        job: announcement.job,
        scope: Scope { zone, job: None },
        limits,
        session: ProviderSession::new(ends.link(limits.max_message_bytes(), started.elapsed()), limits),
        parts: HashMap::new(),
        held_parts,
        outlet,
        fetch: None,
        process: None,
    };
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while !driver.session.has_ended(started.elapsed()) {
        tokio::select! {
            frame = frames.next() => match frame {
                Some(frame) => driver.session.handle_frame(frame, started.elapsed()),
                None => break,
            },
            Some(message) = next(&mut driver.process), if driver.session.has_room() => match message {
                Ok(FromWorker::Work(bytes)) => driver.session.handle_worker_message(bytes, false, started.elapsed()),
                Ok(FromWorker::BackgroundWork(bytes)) => driver.session.handle_worker_message(bytes, true, started.elapsed()),
                Ok(_) => {}
                Err(reason) => driver.session.handle_worker_end(reason, started.elapsed()),
            },
            Some((part, chunk)) = next_chunk(&mut driver.fetch) => match chunk {
                Some((offset, bytes)) => driver.session.handle_piece(part, offset, bytes, started.elapsed()),
                None => {
                    driver.fetch = None;
                    driver.session.handle_failed_fetch(part);
                }
            },
            Ok(()) = leaving.changed() => driver.session.leave(started.elapsed()),
            _ = ticks.tick() => driver.watch_drain(started.elapsed()),
        }
        while let Some(action) = driver.session.poll_action() {
            if let Err(reason) = driver.carry_out(action) {
                driver.session.close(reason);
            }
        }
        while let Some(frame) = driver.session.poll_transmit(started.elapsed()) {
            driver.outlet.send(frame);
        }
    }
    driver.put_parts_away();
    provider.cache().release(&driver.scope, driver.session.has_job_ended(), Instant::now());
    let (last_frame, reason) = driver.session.finish(started.elapsed());
    driver.outlet.close(last_frame);
    reason
}

async fn next(process: &mut Option<impl JobWorker>) -> Option<Result<FromWorker, CloseReason>> {
    Some(process.as_mut()?.next().await)
}

/// The offset and the bytes of the next chunk that is being fetched, unless that fails.
async fn next_chunk(fetch: &mut Option<(PartId, Chunks)>) -> Option<(PartId, Option<(u64, Bytes)>)> {
    let (part, chunks) = fetch.as_mut()?;
    Some((*part, chunks.next().await?))
}

impl<H: SessionHost> SessionDriver<H> {
    fn carry_out(&mut self, action: ProviderAction) -> Result<(), CloseReason> {
        let unwritable = |error: io::Error| CloseReason::Unfit(format!("its data cannot be kept: {error}"));
        match (action, &self.process) {
            (ProviderAction::FindParts { parts, removes_data }, _) => {
                self.scope.job = removes_data.then(|| self.job.clone());
                let mut cache = self.provider.cache();
                for id in parts {
                    if let Entry::Vacant(place) = self.parts.entry(id)
                        && let Some(part) = cache.find(&self.scope, id)
                    {
                        self.held_parts.send_modify(|held| _ = held.insert(id, Arc::downgrade(&part)));
                        place.insert(part);
                    }
                }
                self.session.request_missing_parts(|id| self.parts.get(id).map_or(0, |part| part.held()));
            }
            (ProviderAction::AppendToPart(part, bytes), _) => self.append(part, &bytes).map_err(unwritable)?,
            (ProviderAction::Fetch(stored, range), _) => {
                let part = stored.part;
                self.fetch = self.outlet.fetch(stored, range).map(|chunks| (part, chunks.fuse().boxed()));
                if self.fetch.is_none() {
                    self.session.handle_failed_fetch(part);
                }
            }
            (ProviderAction::StartWorker(ids), _) => {
                let parts = ids.iter().map(|id| Arc::clone(&self.parts[id])).collect();
                self.process = Some(self.provider.start_worker(parts).map_err(CloseReason::Unfit)?);
                (self.parts, self.fetch) = (HashMap::new(), None);
            }
            (ProviderAction::SendToWorker(_), Some(process)) if process.backlog() > self.limits.max_message_bytes() => {
                return Err(CloseReason::Crashed("its worker takes no messages".into()));
            }
            (ProviderAction::SendToWorker(bytes), Some(process)) => process.send(ToWorker::Work(bytes)),
            (ProviderAction::DrainWorker, Some(process)) => process.send(ToWorker::Leave),
            (ProviderAction::SendToWorker(_) | ProviderAction::DrainWorker, None) => {}
            (ProviderAction::StopWorker, _) => {
                self.put_parts_away();
                self.process = None;
            }
        }
        Ok(())
    }

    fn append(&mut self, id: PartId, bytes: &[u8]) -> io::Result<()> {
        let mut cache = self.provider.cache();
        let part = match self.parts.entry(id) {
            Entry::Occupied(begun) => begun.into_mut(),
            Entry::Vacant(place) => place.insert(cache.begin(id)?),
        };
        if let Err(error) = cache.append(part, bytes) {
            // What does not fit would only keep the disk full.
            self.parts.remove(&id);
            return Err(error);
        }
        self.held_parts.send_modify(|held| _ = held.insert(id, Arc::downgrade(part)));
        if part.held() == id.size {
            let has_right_hash = part.has_right_hash();
            if has_right_hash {
                cache.insert(&self.scope, Arc::clone(part));
            } else {
                self.parts.remove(&id);
            }
            self.session.finish_part(id, has_right_hash);
        }
        Ok(())
    }

    /// Ends the transfer, and leaves what it has begun for the next session.
    fn put_parts_away(&mut self) {
        self.fetch = None;
        let begun = self.parts.drain().map(|(_, part)| part).filter(|part| part.held() < part.id.size);
        begun.for_each(|part| self.provider.cache().insert(&self.scope, part));
    }

    /// Tells the session that work is on its way back, which may take as long as it needs.
    fn watch_drain(&mut self, now: Duration) {
        let Some(process) = &self.process else { return };
        if process.take_has_read() {
            self.session.note_movement(now);
        } else if self.session.is_draining()
            && let Some(usage) = process.usage()
        {
            self.session.note_worker_usage(usage, now);
        }
    }
}
