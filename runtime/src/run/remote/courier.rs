//! Hands a run's [legs](super::leg::Leg) out as errands, to whatever can call a function somewhere and bring its result
//! back, such as a pool of processes.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use super::court::{self, Panel};
use super::errand;
use super::fleet::{Event, Fleet, Terms};
use super::foreman::{Seat, Session};
use super::wire::{News, Order, read_news, read_report};
use crate::DecodeError;
use crate::run::hub::{Hub, Report};
use crate::scheduler::Request;

enum Post {
    /// The fleet has events.
    Wake,
    Answer(u64, Vec<u8>),
    Close,
}

/// Takes what comes back for a [`Courier`], on any thread.
#[derive(Clone)]
pub struct Letterbox(mpsc::Sender<Post>);

impl Letterbox {
    /// Gives what an [`ErrandRunner`](super::ErrandRunner) has made of the errand with this number.
    pub fn answer(&self, number: u64, bytes: Vec<u8>) {
        _ = self.0.send(Post::Answer(number, bytes));
    }

    /// Says that the run is over.
    pub fn close(&self) {
        _ = self.0.send(Post::Close);
    }
}

/// Gives out the errands of one run, which does no work of its own.
///
/// Nobody says how many can run at once. So one more is let out for each that has not had to queue for long.
pub struct Courier {
    fleet: Fleet,
    post: mpsc::Receiver<Post>,
    round: Option<(Arc<Hub>, Panel)>,
    seats: u64,
    most_seats: u64,
    /// The errands that are out, by their numbers.
    out: BTreeMap<u64, (Seat, Instant)>,
}

const SESSION: Session = Session(0);

fn terms() -> Terms {
    Terms { local: false, ..Terms::default() }
}

impl Courier {
    /// It begins with so many errands at once, and never has more than `most`.
    pub fn new(first: u64, most: u64) -> (Courier, Letterbox) {
        let (sender, post) = mpsc::channel();
        let waker = sender.clone();
        let fleet = Fleet::new(terms(), Box::new(move || _ = waker.send(Post::Wake)));
        let courier =
            Courier { fleet, post, round: None, seats: first.min(most), most_seats: most, out: BTreeMap::new() };
        (courier, Letterbox(sender))
    }

    /// What the run must be given.
    pub fn fleet(&self) -> Fleet {
        self.fleet.clone()
    }

    /// Waits for the next errands, each with a number. There are none once the letterbox is closed.
    pub fn errands(&mut self) -> Result<Vec<(u64, Vec<u8>)>, DecodeError> {
        loop {
            match self.post.recv() {
                Ok(Post::Wake) => {}
                Ok(Post::Answer(number, bytes)) => self.hear(number, &bytes)?,
                Ok(Post::Close) | Err(_) => return Ok(Vec::new()),
            }
            for event in self.fleet.take() {
                match (event, &mut self.round) {
                    (Event::Round(hub), _) => self.begin(hub),
                    (Event::Command(id, command), Some((_, panel))) => panel.command(id, command),
                    _ => {}
                }
            }
            let Some((hub, panel)) = &mut self.round else { continue };
            panel.staff();
            let mut errands = Vec::new();
            for request in std::mem::take(&mut panel.requests) {
                // An errand cannot be called back. It is short, and its answer is then ignored.
                if let Request::Order(seat, Some(leg)) = request {
                    self.out.insert(leg.case, (seat, Instant::now()));
                    errands.push((leg.case, errand::write(&hub.job, &Order::Leg { seat: seat.1, leg: Some(leg) })));
                }
            }
            if !errands.is_empty() {
                return Ok(errands);
            }
        }
    }

    fn begin(&mut self, hub: Arc<Hub>) {
        let mut panel = court::panel(&hub, &self.fleet, terms(), self.round.take().map(|(_, panel)| panel));
        let name = Arc::from(NAME);
        (0..self.seats).for_each(|seat| panel.join((SESSION, seat), &name, 0));
        self.round = Some((hub, panel));
    }

    fn hear(&mut self, number: u64, bytes: &[u8]) -> Result<(), DecodeError> {
        let were_all_out = self.out.len() as u64 >= self.seats;
        let (Some((seat, sent)), Some((hub, panel))) = (self.out.remove(&number), &mut self.round) else {
            return Ok(());
        };
        let (round, News::Verdict { case, steps, busy, report, .. }) = read_news(bytes)? else {
            return Err(DecodeError::Malformed("it is no answer to an errand"));
        };
        if round == hub.job.round() {
            panel.vote(seat, case, Report { steps, busy, ..read_report(report, &hub.job)? });
            if were_all_out && self.seats < self.most_seats && sent.elapsed() < busy * 3 / 2 {
                panel.join((SESSION, self.seats), &Arc::from(NAME), 0);
                self.seats += 1;
            }
        }
        Ok(())
    }
}

/// What the run's statistics call all who run its errands.
const NAME: &str = "executor";

/// A round that nobody has taken would keep its fleet alive, and that the round.
impl Drop for Courier {
    fn drop(&mut self) {
        self.fleet.take();
    }
}
