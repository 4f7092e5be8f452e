//! A run's sessions with the providers on one network, whichever that is.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytes::Bytes;
use cmm_job::Name;
use cmm_protocol::discovery::{Id, Offer};
use cmm_protocol::parts::{PartId, check_size};
use cmm_protocol::status::JobStatus;
use cmm_protocol::{CloseReason, ConsumerEvent, ConsumerMessage, ConsumerSession, PartRequest, ProviderInfo, codec};
use cmm_runtime::{Outgoing, Progress, Transport};
use tokio::sync::mpsc;

use super::AnnouncedJob;
use crate::common::{LinkEnds, workers_may_stall};

/// How often the sessions' timeouts are handled.
const TICK: Duration = Duration::from_millis(100);

/// The same while heartbeats are due sooner than that, as they are only in a small fleet.
const QUICK_TICK: Duration = Duration::from_millis(20);

/// The most sessions at once, and the most ended ones and warnings that are remembered.
const MAX_SESSIONS: usize = 20_000;
const MAX_WARNINGS: usize = 100;

/// No provider is believed that its workers are further away.
const MAX_DELAY: Duration = Duration::from_secs(2);

/// What sessions need of a network.
pub(crate) trait Carrier {
    /// The way to one session's provider.
    type Route;

    fn send(&mut self, route: &Self::Route, frame: Bytes);

    /// Sends the frame that ends a session.
    fn close(&mut self, route: Self::Route, last_frame: Bytes);

    /// Sends a part to the provider that has asked for it, or says where to fetch it.
    fn answer(&mut self, route: &Self::Route, request: PartRequest, session: &mut ConsumerSession);

    /// Whether the line that all sessions share has room for bulk.
    fn has_room(&self) -> bool {
        true
    }
}

/// A session, with its route and what its provider has offered.
struct OpenSession<R> {
    session: ConsumerSession,
    route: R,
    name: Name,
    speed: u64,
    delay: Duration,
    /// Whether it is among those that wait for the line.
    is_waiting: bool,
}

pub(crate) struct Sessions<C: Carrier> {
    pub carrier: C,
    pub job: Arc<AnnouncedJob>,
    pub transport: Transport,
    /// The driver waits on this, and gives what comes to [`Sessions::carry_out`].
    pub outgoing: mpsc::UnboundedReceiver<Outgoing>,
    part_ids: Arc<[PartId]>,
    max_message_bytes: u64,
    /// The sessions' times count from here.
    started: Instant,
    /// By the numbers of their connections.
    open: BTreeMap<u64, OpenSession<C::Route>>,
    next_number: u64,
    /// Those that wait for the line, in turn.
    waiting: VecDeque<u64>,
    /// The sessions that have been offered, so that an offer that comes twice opens none again.
    offered: HashSet<Id>,
    warned: HashSet<String>,
}

impl<C: Carrier> Sessions<C> {
    pub fn new(
        carrier: C,
        job: Arc<AnnouncedJob>,
        transport: Transport,
        outgoing: mpsc::UnboundedReceiver<Outgoing>,
    ) -> Self {
        Sessions {
            carrier,
            part_ids: job.parts.iter().map(|(id, _)| *id).collect(),
            // A report holds a snapshot and a text of one microtask at most, or those of a device's lanes.
            max_message_bytes: transport.job().limits().memory.saturating_mul(2).saturating_add(4 << 30),
            job,
            transport,
            outgoing,
            started: Instant::now(),
            open: BTreeMap::new(),
            next_number: 0,
            waiting: VecDeque::new(),
            offered: HashSet::new(),
            warned: HashSet::new(),
        }
    }

    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }

    /// Opens a session if the offer suits the run. `route` is then given the session's number.
    pub fn handle_offer(&mut self, offer: Offer, ends: &LinkEnds, route: impl FnOnce(&mut C, u64) -> C::Route) {
        if !offer.suits(&self.job.options) || !self.transport.accepts(&offer.name.to_string()) {
            return;
        }
        self.job.has_had_offer.store(true, Ordering::Relaxed);
        let Offer { session: id, name, speed, memory, delay, decline_reason, .. } = offer;
        if let Some(reason) = decline_reason {
            return self.warn_once(format!("provider {name} declines: {:.200}", reason.escape_debug().to_string()));
        }
        if let Err(cause) = check_size(&self.part_ids, memory) {
            return self.warn_once(format!("provider {name} cannot run the job: {cause}"));
        }
        if self.offered.len() >= MAX_SESSIONS {
            self.offered.clear();
        }
        if self.open.len() >= MAX_SESSIONS || !self.offered.insert(id) {
            return;
        }
        let (now, number) = (self.now(), self.next_number);
        let link = ends.link(self.max_message_bytes, now);
        let session = ConsumerSession::new(link, Arc::clone(&self.part_ids), self.job.options.removes_data, now);
        self.next_number += 1;
        let route = route(&mut self.carrier, number);
        self.open.insert(
            number,
            OpenSession { session, route, name, speed, delay: delay.min(MAX_DELAY), is_waiting: false },
        );
        self.flush(number);
    }

    pub fn handle_frame(&mut self, number: u64, frame: Bytes) {
        if let Some(open) = self.open.get_mut(&number) {
            open.session.handle_frame(frame, self.started.elapsed());
        }
        self.drive(number);
    }

    /// Handles the timeouts. The result is when to call it again.
    pub fn tick(&mut self) -> Duration {
        let (now, count) = (self.now(), self.open.len());
        let transfers = self.open.values().filter_map(|open| open.session.transfer());
        self.transport.set_transfer(transfers.fold([0, 0], |sum, [sent, total]| [sum[0] + sent, sum[1] + total]));
        self.give_turns();
        self.transport.handle_timeout();
        let intervals = self.transport.heartbeat_intervals(self.open.keys().copied());
        let mut due = Vec::new();
        for ((&number, open), &interval) in self.open.iter_mut().zip(&intervals) {
            open.session.set_heartbeat_interval(interval, count);
            if open.session.poll_timeout() <= now {
                open.session.handle_timeout(now);
                due.push(number);
            }
        }
        due.into_iter().for_each(|number| self.drive(number));
        if intervals.iter().any(|interval| *interval < TICK) { QUICK_TICK } else { TICK }
    }

    /// Acts on a session's events, and sends its frames.
    fn drive(&mut self, number: u64) {
        while let Some(open) = self.open.get_mut(&number)
            && let Some(event) = open.session.poll_event()
        {
            match event {
                ConsumerEvent::Connected { round_trip } => {
                    let info = ProviderInfo {
                        name: open.name.to_string().into(),
                        speed: open.speed,
                        round_trip: round_trip + open.delay,
                        only_work_units: false,
                        may_stall: workers_may_stall(),
                    };
                    if !self.transport.connect(number, info) {
                        self.close(number, CloseReason::Left);
                    }
                }
                ConsumerEvent::PartWanted(request) => self.carrier.answer(&open.route, request, &mut open.session),
                ConsumerEvent::Work(bytes) => self.transport.receive_bytes(number, &bytes),
                ConsumerEvent::Transfer => self.transport.note_transfer(number),
                ConsumerEvent::Malformed => self.transport.reject(number, "a message of an unknown kind"),
                ConsumerEvent::Closed(reason) => self.close(number, reason),
            }
        }
        // The run's answer, if it has one, carries the ack.
        while let Ok(outgoing) = self.outgoing.try_recv() {
            self.carry_out(outgoing);
        }
        self.flush(number);
    }

    pub fn carry_out(&mut self, outgoing: Outgoing) {
        match outgoing {
            Outgoing::Message(number, message) => {
                if let Some(open) = self.open.get_mut(&number) {
                    open.session.send(ConsumerMessage::Work(codec::encode_to_provider(&message).into()));
                    self.flush(number);
                }
            }
            Outgoing::Close(number) => self.close(number, CloseReason::Left),
        }
    }

    fn flush(&mut self, number: u64) {
        let Some(OpenSession { session, route, is_waiting, .. }) = self.open.get_mut(&number) else { return };
        while let Some(frame) = session.poll_transmit(!*is_waiting && self.carrier.has_room(), self.started.elapsed()) {
            self.carrier.send(route, frame);
        }
        if session.has_queued() && !self.carrier.has_room() && !std::mem::replace(is_waiting, true) {
            self.waiting.push_back(number);
        }
    }

    /// Lets sessions that wait for the line send, while it has room.
    pub fn give_turns(&mut self) {
        while self.carrier.has_room()
            && let Some(number) = self.waiting.pop_front()
        {
            self.open.entry(number).and_modify(|open| open.is_waiting = false);
            self.flush(number);
        }
    }

    /// Sends a message to each provider that waits for a part to be stored.
    pub fn tell_those_waiting_for(&mut self, part: PartId, message: impl Fn() -> ConsumerMessage) {
        let mut told = Vec::new();
        for (&number, open) in self.open.iter_mut().filter(|(_, open)| open.session.wants_stored(part)) {
            open.session.send(message());
            told.push(number);
        }
        told.into_iter().for_each(|number| self.flush(number));
    }

    pub fn close(&mut self, number: u64, reason: CloseReason) {
        if let Some(OpenSession { session, route, .. }) = self.open.remove(&number) {
            self.carrier.close(route, session.close(false, self.started.elapsed()));
            self.transport.disconnect(number, reason);
        }
    }

    /// Ends all sessions, and tells their providers whether the run has ended too.
    pub fn close_all(&mut self, has_run_ended: bool) {
        for (number, OpenSession { session, route, .. }) in std::mem::take(&mut self.open) {
            self.carrier.close(route, session.close(has_run_ended, self.started.elapsed()));
            self.transport.disconnect(number, CloseReason::Left);
        }
    }

    pub fn status(&self) -> JobStatus {
        let Progress { round, rounds, finished, microtasks, .. } = self.transport.progress();
        JobStatus {
            id: self.job.id.to_string().parse().expect("an id is short and not empty"),
            zone: self.job.options.zone.clone(),
            round,
            rounds,
            finished,
            microtasks,
            providers: self.transport.providers(),
        }
    }

    pub fn warn_once(&mut self, text: String) {
        if self.warned.len() < MAX_WARNINGS && self.warned.insert(text.clone()) {
            self.transport.warn(text);
        }
    }
}
