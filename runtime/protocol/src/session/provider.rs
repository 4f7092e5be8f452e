//! The provider's end of a session. It opens nothing that a consumer sends: that is left to a worker process, which has
//! the [`WorkerHost`](crate::WorkerHost).

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;

use super::download::Download;
use super::drain::{DrainTimer, WorkerUsage};
use super::messages::{ConsumerMessage, PartRequest, ProviderMessage, StoredPart};
use crate::link::{Link, TooLarge};
use crate::message::Message;
use crate::parts::{MAX_PARTS, PartId, check_size};
use crate::timing::{HEARTBEAT_EVERY, MAX_PACE, MAX_QUEUED, added_patience};
use crate::work::CloseReason;

/// How long a consumer may be silent: after an offer, and while it is served.
const OFFER_TIMEOUT: Duration = Duration::from_secs(3);
const CONSUMER_TIMEOUT: Duration = Duration::from_secs(10);

/// What a provider allows a session.
#[derive(Clone, Copy, Debug)]
pub struct ProviderLimits {
    /// The bytes of memory for all its jobs.
    pub memory: u64,
    /// Whether a provider that leaves gives up on a worker that does not hand its work back.
    pub worker_may_stall: bool,
}

impl ProviderLimits {
    /// The largest message that the session's link should take.
    pub fn max_message_bytes(self) -> u64 {
        self.memory.saturating_add(1 << 20)
    }
}

/// What a session needs its driver to do.
#[derive(Debug)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum ProviderAction {
    /// Look for these parts in the cache, and tell [`ProviderSession::request_missing_parts`] how much is there. With
    /// `removes_data`, what comes now is to go when the job [has ended](ProviderSession::has_job_ended).
    FindParts { parts: Vec<PartId>, removes_data: bool },
    /// Add these bytes to a part. Once it is whole, check its hash and call [`ProviderSession::finish_part`].
    AppendToPart(PartId, Bytes),
    /// Fetch these bytes of a part from its source, in place of any others. Call [`ProviderSession::handle_piece`] for each
    /// chunk, or [`ProviderSession::handle_failed_fetch`].
    Fetch(StoredPart, Range<u64>),
    /// Start a worker process on the job that these parts make.
    StartWorker(Vec<PartId>),
    /// Give the worker process an encoded [`ToProvider`](crate::ToProvider).
    SendToWorker(Bytes),
    /// Have the worker process hand its work back and end.
    DrainWorker,
    /// End the worker process and all fetches.
    StopWorker,
}

enum Stage {
    Offered,
    Receiving(PendingParts),
    Working,
    /// The reason is on its way to the consumer.
    Closing(CloseReason),
}

struct PendingParts {
    parts: Vec<PartId>,
    download: Download,
    /// When the consumer may be told again how far that has come.
    next_progress: Duration,
    /// The message that starts the round, if that has come before the job is whole. Nothing else can come unanswered.
    start: Option<Bytes>,
}

/// Gathers a job's parts, and then carries messages between its consumer and a worker process.
pub struct ProviderSession {
    link: Link,
    limits: ProviderLimits,
    stage: Stage,
    drain: Option<DrainTimer>,
    is_abandoned: bool,
    actions: VecDeque<ProviderAction>,
}

impl ProviderSession {
    /// A session that has just been offered to a consumer.
    pub fn new(mut link: Link, limits: ProviderLimits) -> ProviderSession {
        link.timeout = OFFER_TIMEOUT;
        ProviderSession {
            link,
            limits,
            stage: Stage::Offered,
            drain: None,
            is_abandoned: false,
            actions: VecDeque::new(),
        }
    }

    /// Takes a frame from the network.
    pub fn handle_frame(&mut self, frame: Bytes, now: Duration) {
        self.link.handle_frame(frame, now);
        if self.link.take_transferred() {
            self.note_movement(now);
        }
        while let Some(message) = self.link.poll_message() {
            match message.map(ConsumerMessage::decode) {
                Ok(Some(message)) => self.handle_message(message, now),
                Ok(None) => self.close(CloseReason::Unfit("a message is malformed".into())),
                Err(TooLarge) => self.close(CloseReason::Crashed(
                    "a snapshot or a round's input is larger than the memory that the provider allows".into(),
                )),
            }
        }
    }

    fn handle_message(&mut self, message: ConsumerMessage, now: Duration) {
        match (&mut self.stage, message) {
            (Stage::Offered, ConsumerMessage::JobParts { parts, removes_data }) => {
                self.start_receiving(parts, removes_data)
            }
            (_, ConsumerMessage::HeartbeatEvery(pace)) => {
                self.link.heartbeat_every = pace.clamp(HEARTBEAT_EVERY, MAX_PACE);
                self.link.timeout = CONSUMER_TIMEOUT + added_patience(self.link.heartbeat_every, HEARTBEAT_EVERY);
            }
            (_, ConsumerMessage::Piece { part, offset, bytes }) => self.handle_piece(part, offset, bytes, now),
            (Stage::Receiving(pending), ConsumerMessage::PartStored(stored)) => pending.download.note_stored(stored),
            (_, ConsumerMessage::UploadFailed(part)) => self.handle_failed_fetch(part),
            (Stage::Receiving(pending), ConsumerMessage::Work(bytes)) => _ = pending.start.get_or_insert(bytes),
            (Stage::Working, ConsumerMessage::Work(bytes)) => {
                self.actions.push_back(ProviderAction::SendToWorker(bytes))
            }
            _ => {}
        }
    }

    fn start_receiving(&mut self, parts: Vec<PartId>, removes_data: bool) {
        self.link.timeout = CONSUMER_TIMEOUT;
        if parts.len() > MAX_PARTS || parts.iter().any(|part| part.size == 0) {
            return self.close(CloseReason::Unfit("it has too many parts, or an empty one".into()));
        }
        if let Err(cause) = check_size(&parts, self.limits.memory) {
            return self.close(CloseReason::Unfit(cause));
        }
        self.actions.push_back(ProviderAction::FindParts { parts: parts.clone(), removes_data });
        let (download, next_progress) = Default::default();
        self.stage = Stage::Receiving(PendingParts { parts, download, next_progress, start: None });
    }

    /// Asks the consumer for the rest of each part, of which the driver holds so many bytes.
    pub fn request_missing_parts(&mut self, held: impl Fn(&PartId) -> u64) {
        let Stage::Receiving(PendingParts { parts, download, .. }) = &mut self.stage else { return };
        let requests = parts.iter().filter_map(|part| download.add(*part, held(part))).collect();
        self.send(ProviderMessage::NeedParts(requests));
        self.start_if_whole();
    }

    /// Some bytes of a part have come, from the store or from the consumer.
    pub fn handle_piece(&mut self, part: PartId, offset: u64, bytes: Bytes, now: Duration) {
        let Stage::Receiving(pending) = &mut self.stage else { return };
        let Some(new) = pending.download.take_piece(part, offset, bytes) else { return };
        self.actions.push_back(ProviderAction::AppendToPart(part, new));
        if now >= pending.next_progress {
            pending.next_progress = now + self.link.heartbeat_every;
            let lacking = pending.download.missing_bytes();
            self.send(ProviderMessage::Lacking(lacking));
        }
    }

    /// The driver has all of a part. If its hash is wrong, the driver has dropped it.
    pub fn finish_part(&mut self, part: PartId, has_right_hash: bool) {
        let Stage::Receiving(PendingParts { download, .. }) = &mut self.stage else { return };
        if has_right_hash {
            download.remove(part);
            self.start_if_whole();
        } else if let Some(request) = download.restart(part) {
            self.request(request);
        } else {
            self.close(CloseReason::Unfit("a part of it does not match its hash".into()));
        }
    }

    /// The source may be out of this provider's reach, so the consumer is asked to send the rest of the part itself.
    pub fn handle_failed_fetch(&mut self, part: PartId) {
        if let Stage::Receiving(pending) = &mut self.stage
            && let Some(request) = pending.download.turn_to_consumer(part)
        {
            self.request(request);
        }
    }

    fn request(&mut self, request: PartRequest) {
        self.send(ProviderMessage::NeedParts(vec![request]));
    }

    fn send(&mut self, message: ProviderMessage) {
        self.link.send(message.encode(), false);
    }

    fn start_if_whole(&mut self) {
        if let Stage::Receiving(pending) = &mut self.stage
            && pending.download.is_whole()
        {
            self.actions.push_back(ProviderAction::StartWorker(std::mem::take(&mut pending.parts)));
            self.actions.extend(pending.start.take().map(ProviderAction::SendToWorker));
            self.stage = Stage::Working;
            self.send(ProviderMessage::Ready);
        }
    }

    /// Whether the link has room for more of the worker process's messages. While it has none, they should wait.
    pub fn has_room(&self) -> bool {
        let [ordinary, background] = self.link.queued_bytes();
        ordinary < MAX_QUEUED && background as u64 <= self.limits.memory / 2
    }

    /// The worker process has given an encoded [`Envelope`](crate::Envelope).
    pub fn handle_worker_message(&mut self, bytes: Bytes, is_background: bool, now: Duration) {
        self.note_movement(now);
        self.link.send(ProviderMessage::Work(bytes).encode(), is_background);
    }

    /// The worker process has ended.
    pub fn handle_worker_end(&mut self, reason: CloseReason, now: Duration) {
        self.note_movement(now);
        // What ends the worker of a provider that is leaving, such as the same signal, is no fault of the job.
        self.close(if self.drain.is_some() { CloseReason::Left } else { reason });
    }

    /// The provider is leaving, so the job's work is to be handed back.
    pub fn leave(&mut self, now: Duration) {
        self.drain = Some(DrainTimer::new(now));
        match self.stage {
            Stage::Offered => self.is_abandoned = true,
            Stage::Working => self.actions.push_back(ProviderAction::DrainWorker),
            Stage::Receiving(_) | Stage::Closing(_) => self.close(CloseReason::Left),
        }
    }

    /// Whether it waits for work to be handed back. The driver should then tell it of the worker process's activity.
    pub fn is_draining(&self) -> bool {
        self.drain.is_some()
    }

    /// Some bytes have come from the worker process, or have crossed the link.
    pub fn note_movement(&mut self, now: Duration) {
        if let Some(drain) = &mut self.drain {
            drain.note_movement(now);
        }
    }

    /// The worker process has used so much by now.
    pub fn note_worker_usage(&mut self, usage: WorkerUsage, now: Duration) {
        if let Some(drain) = &mut self.drain {
            drain.note_usage(usage, now);
        }
    }

    /// Stops the work. The session lasts until the consumer has heard why, and closes it.
    pub fn close(&mut self, reason: CloseReason) {
        if !matches!(self.stage, Stage::Closing(_)) {
            self.actions.clear();
            self.actions.push_back(ProviderAction::StopWorker);
            self.send(ProviderMessage::Closing(reason.clone()));
            self.stage = Stage::Closing(reason);
        }
    }

    /// The next thing for the driver to do.
    pub fn poll_action(&mut self) -> Option<ProviderAction> {
        let Stage::Receiving(pending) = &mut self.stage else { return self.actions.pop_front() };
        self.actions
            .pop_front()
            .or_else(|| pending.download.next_fetch().map(|(part, range)| ProviderAction::Fetch(part, range)))
    }

    /// The next frame that is due.
    pub fn poll_transmit(&mut self, now: Duration) -> Option<Bytes> {
        self.link.poll_transmit(now)
    }

    fn drain_deadline(&self) -> Duration {
        self.drain.as_ref().filter(|_| self.limits.worker_may_stall).map_or(Duration::MAX, DrainTimer::deadline)
    }

    /// Whether the driver should [finish](ProviderSession::finish) the session.
    pub fn has_ended(&self, now: Duration) -> bool {
        self.is_abandoned || self.link.has_ended(now) || now >= self.drain_deadline()
    }

    /// Whether the consumer has said that the job's run is over.
    pub fn has_job_ended(&self) -> bool {
        self.link.is_finished()
    }

    /// The frame that ends the session, and the provider's reason if it was the one to stop.
    pub fn finish(self, now: Duration) -> (Bytes, Option<CloseReason>) {
        (self.link.close(false, now), if let Stage::Closing(reason) = self.stage { Some(reason) } else { None })
    }
}
