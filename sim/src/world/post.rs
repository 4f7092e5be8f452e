//! What a consumer and a provider send each other, and how it crosses the network.

use std::collections::VecDeque;

use cmm_runtime::scheduler::pacing::MOST_QUEUED;
use cmm_runtime::scheduler::{self, Payload};

use super::{Event, VisitId, World};
use crate::network::{Goal, RouteId};

/// About what an order or a report takes beside its output and snapshots, with its subjects and its frame.
const HEAD_BYTES: f64 = 200.0;

/// What a worker process can write while its provider does not read.
const UNREAD_BYTES: f64 = 65536.0;

/// Results, of which only the size matters.
#[derive(Clone)]
pub(super) struct Bytes(pub f64);

impl Payload for Bytes {
    fn size(&self) -> usize {
        // The scheduler adds sizes up, and compares them only with bounds far below this.
        self.0.min((1_u64 << 40) as f64) as usize
    }

    fn append(&mut self, next: Bytes) {
        self.0 += next.0;
    }
}

/// A snapshot is the steps that its microtask has taken.
pub(super) type Command = scheduler::Command<f64>;
pub(super) type Leg = scheduler::Leg<f64>;
pub(super) type Report = scheduler::Report<Bytes, f64>;

/// One thread of a worker process, from its joining to its leaving.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SeatId {
    pub visit: VisitId,
    pub core: u32,
    /// How many have had this core before.
    pub life: u32,
}

pub(super) enum Message {
    /// To a provider: the job, or a later round's input.
    Round(u64),
    Command(SeatId, Command),
    Leg(SeatId, Option<Leg>),
    /// To a consumer.
    Joined(SeatId, u64),
    Report(SeatId, Box<Report>),
    Verdict(SeatId, u64, Box<Report>),
    Notice(SeatId),
    Left(SeatId),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Direction {
    Down,
    Up,
}

/// One direction of a session. Its messages go in order, so one that is large holds the others up.
pub(super) struct Pipe {
    route: RouteId,
    /// The first is on its way, as the transfer with this goal.
    queue: VecDeque<(Message, f64)>,
    goal: Option<Goal>,
    queued: f64,
    /// Of those, the bytes that came while it was full.
    unread: f64,
}

impl Pipe {
    pub fn new(route: RouteId) -> Pipe {
        Pipe { route, queue: VecDeque::new(), goal: None, queued: 0.0, unread: 0.0 }
    }

    pub fn route(&self) -> RouteId {
        self.route
    }

    /// Whether a worker that writes a report of so many bytes has to wait for [room](Pipe::has_room).
    pub fn holds_up(&mut self, bytes: f64) -> bool {
        self.unread = if self.queued > MOST_QUEUED as f64 { self.unread + bytes + HEAD_BYTES } else { 0.0 };
        self.unread > UNREAD_BYTES
    }

    fn has_room(&self) -> bool {
        self.queued - self.queue.front().map_or(self.queued, |(_, bytes)| *bytes) <= MOST_QUEUED as f64
    }
}

impl World<'_> {
    /// Sends a message that carries so many bytes of input, output or snapshots.
    pub(super) fn send(&mut self, id: VisitId, direction: Direction, message: Message, bytes: f64) {
        let pipe = &mut self.visits[id].pipes[direction as usize];
        let bytes = bytes + HEAD_BYTES;
        if pipe.queue.is_empty() && self.network.waves_through(pipe.route, bytes, self.now) {
            return self.launch(id, direction, message, bytes);
        }
        pipe.queue.push_back((message, bytes));
        pipe.queued += bytes;
        if pipe.queue.len() == 1 {
            self.pump(id, direction);
        }
    }

    /// The network has carried a pipe's first message.
    pub(super) fn carried(&mut self, id: VisitId, direction: Direction) {
        self.hand_over(id, direction);
        self.pump(id, direction);
        let pipe = &mut self.visits[id].pipes[direction as usize];
        if direction == Direction::Up && pipe.has_room() {
            pipe.unread = 0.0;
            self.unblock(id);
        }
    }

    /// Loses all that has not left yet.
    pub(super) fn cut(&mut self, id: VisitId, direction: Direction) {
        let visit = &mut self.visits[id];
        let route = visit.pipes[direction as usize].route;
        let pipe = std::mem::replace(&mut visit.pipes[direction as usize], Pipe::new(route));
        if let (Some(goal), Some((_, bytes))) = (pipe.goal, pipe.queue.front()) {
            let sent = (bytes - self.network.cancel(route, goal, (id, direction), self.now)).max(0.0);
            self.network.count(route, sent);
            self.tally.groups[visit.group].bytes += sent;
        }
    }

    fn pump(&mut self, id: VisitId, direction: Direction) {
        while let Pipe { route, queue, goal, .. } = &mut self.visits[id].pipes[direction as usize]
            && let Some(&(_, bytes)) = queue.front()
        {
            if !self.network.waves_through(*route, bytes, self.now) {
                *goal = Some(self.network.begin(*route, bytes, (id, direction), self.now));
                return;
            }
            self.hand_over(id, direction);
        }
    }

    fn hand_over(&mut self, id: VisitId, direction: Direction) {
        let pipe = &mut self.visits[id].pipes[direction as usize];
        let Some((message, bytes)) = pipe.queue.pop_front() else { return };
        pipe.goal = None;
        pipe.queued = if pipe.queue.is_empty() { 0.0 } else { pipe.queued - bytes };
        self.launch(id, direction, message, bytes);
    }

    /// A message's last byte has left.
    fn launch(&mut self, id: VisitId, direction: Direction, message: Message, bytes: f64) {
        let visit = &self.visits[id];
        let pipe = &visit.pipes[direction as usize];
        self.network.count(pipe.route, bytes);
        self.tally.groups[visit.group].bytes += bytes;
        self.tally.messages += 1;
        let latency = self.network.latency(pipe.route);
        self.after(latency, Event::Arrival(id, message));
    }
}
