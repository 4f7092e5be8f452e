//! Drives a [`ProviderSession`] with the server, the cache of parts and a worker process.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cmm_protocol::discovery::Announcement;
use cmm_protocol::parts::PartId;
use cmm_protocol::{CloseReason, ProviderAction, ProviderLimits, ProviderSession};
use cmm_runtime::private::temporary_file;
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;

use super::cache::CachedPart;
use super::context::{ProviderContext, Shutdown};
use super::process::WorkerProcess;
use crate::pipe::{FromWorker, ToWorker};
use crate::server::{LinkSubjects, is_unheard, publish, subscribe, to_json, workers_may_stall};
use crate::store;
use crate::subjects::{self, ZoneSubjects};

/// How often the session's timeouts are handled, and a worker that hands its work back is looked at.
const TICK: Duration = Duration::from_millis(100);

struct SessionDriver {
    provider: Arc<ProviderContext>,
    bucket: String,
    limits: ProviderLimits,
    session: ProviderSession,
    /// Those that are here, until the worker process has started.
    parts: HashMap<PartId, Arc<CachedPart>>,
    fetches: JoinSet<(PartId, Option<File>)>,
    process: Option<WorkerProcess>,
}

/// Serves a job until either side ends the session. The result is the provider's reason, if it was the one.
pub(super) async fn serve(
    provider: Arc<ProviderContext>,
    zone: ZoneSubjects,
    Announcement { job, .. }: Announcement,
    mut shutdown: watch::Receiver<Shutdown>,
) -> Option<CloseReason> {
    let (ProviderContext { client, name, settings, .. }, started) = (&*provider, Instant::now());
    let id = subjects::new_id(client);
    let subjects = LinkSubjects {
        own: zone.to_provider(name, &id).into(),
        other: zone.to_consumer(&job, Some((name, &id))).into(),
    };
    let mut frames = subscribe(client, subjects.own.to_string()).await.ok()?;
    publish(client, zone.offer(&job, Some(name)), Some(&subjects.own), to_json(&provider.offer(id, None)));
    let limits = ProviderLimits { memory: settings.memory, worker_may_stall: workers_may_stall() };
    let mut driver = SessionDriver {
        provider: Arc::clone(&provider),
        bucket: zone.bucket(),
        limits,
        session: ProviderSession::new(subjects.link(client, limits.max_message_bytes(), started.elapsed()), limits),
        parts: HashMap::new(),
        fetches: JoinSet::new(),
        process: None,
    };
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while !driver.session.has_ended(started.elapsed()) {
        tokio::select! {
            Some(message) = frames.next() => match is_unheard(&message) {
                true => break,
                false => driver.session.handle_frame(message.payload, started.elapsed()),
            },
            Some(message) = next(&mut driver.process), if driver.session.has_room() => match message {
                Ok(FromWorker::Work(bytes)) => driver.session.handle_worker_message(bytes, started.elapsed()),
                Ok(_) => {}
                Err(reason) => driver.session.handle_worker_end(reason, started.elapsed()),
            },
            Some(Ok((part, file))) = driver.fetches.join_next() => match file {
                Some(file) => driver.keep(part, file),
                None => driver.session.handle_failed_fetch(part),
            },
            changed = shutdown.changed() => match changed.map(|()| *shutdown.borrow()) {
                Ok(Shutdown::Leave) => driver.session.leave(started.elapsed()),
                Ok(Shutdown::Drop) | Err(_) => break,
            },
            _ = ticks.tick() => driver.watch_drain(started.elapsed()),
        }
        while let Some(action) = driver.session.poll_action() {
            if let Err(reason) = driver.carry_out(action) {
                driver.session.close(reason);
            }
        }
        subjects.send(client, || driver.session.poll_transmit(started.elapsed()));
    }
    let (last_frame, reason) = driver.session.finish(started.elapsed());
    subjects.send_last(client, last_frame);
    reason
}

async fn next(process: &mut Option<WorkerProcess>) -> Option<Result<FromWorker, CloseReason>> {
    Some(process.as_mut()?.next().await)
}

impl SessionDriver {
    fn carry_out(&mut self, action: ProviderAction) -> Result<(), CloseReason> {
        let unwritable = |error: io::Error| CloseReason::Unfit(format!("its data cannot be kept: {error}"));
        match (action, &self.process) {
            (ProviderAction::FindParts(ids), _) => {
                let mut cache = self.provider.cache();
                self.parts = ids.into_iter().filter_map(|id| Some((id, cache.get(&self.bucket, id)?))).collect();
                self.session.request_missing_parts(|id| self.parts.contains_key(id));
            }
            (ProviderAction::SavePart(part, bytes), _) => {
                let mut file = temporary_file().map_err(unwritable)?;
                file.write_all(&bytes).map_err(unwritable)?;
                self.keep(part, file);
            }
            (ProviderAction::FetchPart { part, object }, _) => {
                let (client, bucket) = (self.provider.client.clone(), self.bucket.clone());
                let mut file = temporary_file().map_err(unwritable)?;
                self.fetches.spawn(async move {
                    let hash = store::get(&client, &bucket, &object, part.size, &mut file).await;
                    (part, hash.is_ok_and(|hash| hash == Some(part.hash.into())).then_some(file))
                });
            }
            (ProviderAction::StartWorker(ids), _) => {
                let process = WorkerProcess::start(&self.provider).map_err(CloseReason::Unfit)?;
                let parts = std::mem::take(&mut self.parts);
                process.send_job(ids.iter().map(|id| Arc::clone(&parts[id])).collect());
                self.process = Some(process);
            }
            (ProviderAction::SendToWorker(_), Some(process)) if process.backlog() > self.limits.max_message_bytes() => {
                return Err(CloseReason::Crashed("its worker takes no messages".into()));
            }
            (ProviderAction::SendToWorker(bytes), Some(process)) => process.send(ToWorker::Work(bytes)),
            (ProviderAction::DrainWorker, Some(process)) => process.send(ToWorker::Leave),
            (ProviderAction::SendToWorker(_) | ProviderAction::DrainWorker, None) => {}
            (ProviderAction::StopWorker, _) => {
                self.fetches.abort_all();
                self.parts.clear();
                self.process = None;
            }
        }
        Ok(())
    }

    fn keep(&mut self, part: PartId, file: File) {
        let cached = self.provider.cache().insert(&self.bucket, part, file);
        if self.process.is_none() {
            self.parts.insert(part, cached);
        }
        self.session.add_part(part);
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
