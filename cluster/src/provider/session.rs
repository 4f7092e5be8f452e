//! One visit to a job: the offer, gathering the job's parts, and then carrying letters for its worker process.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cmm_runtime::private::temporary_file;
use cmm_runtime::scheduler::pacing::{MOST_QUEUED, has_room_for};
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;

use super::cache::Part;
use super::leaving::Leaving;
use super::process::{Input, Process};
use super::{Call, Provider};
use crate::letter::{Farewell, Letter, MOST_PARTS, Need, PartId, Stored, kind};
use crate::notices::{Announcement, to_json};
use crate::server::{Channel, post, subscribe};
use crate::store;
use crate::subjects::{Id, Zone};

const TICK: Duration = Duration::from_millis(100);

/// How long a consumer may be silent: after an offer, and while it is served. One whose connection has closed is
/// noticed at once.
const OFFER_PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(10);

/// Beside its parts, the most bytes in a consumer's letters.
const SMALL_LETTERS: u64 = 1 << 20;

enum Stage {
    Offered,
    Gathering(Gathering),
    Working(Process),
    /// The farewell is on its way.
    Parted(Farewell),
}

struct Gathering {
    list: Vec<PartId>,
    parts: HashMap<PartId, Arc<Part>>,
    /// The parts that the store has been asked for.
    fetched: HashSet<PartId>,
    /// Those that have come before the job is whole.
    orders: Vec<Letter>,
}

struct Session {
    provider: Arc<Provider>,
    zone: Zone,
    channel: Channel,
    stage: Stage,
    fetches: JoinSet<(PartId, Option<File>)>,
    leaving: Option<Leaving>,
}

/// Serves a job until either side ends the session. The result is the provider's reason, if it was the one.
pub(super) async fn serve(
    provider: Arc<Provider>,
    zone: Zone,
    announcement: Announcement,
    mut calls: watch::Receiver<Call>,
) -> Option<Farewell> {
    let Provider { client, name, .. } = &*provider;
    let (id, job) = (Id::new(client), &announcement.job);
    let (to, from) = (zone.to_consumer(job, Some((name, &id))), zone.to_provider(name, &id));
    let mut frames = subscribe(client, from.clone()).await.ok()?;
    let channel = Channel::new(client, to, from, provider.settings.memory.saturating_add(SMALL_LETTERS));
    post(client, zone.offer(job, Some(name)), Some(&channel.from), to_json(&provider.offer(id, None)));
    let mut session =
        Session { provider, zone, channel, stage: Stage::Offered, fetches: JoinSet::new(), leaving: None };
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while !session.has_ended(Instant::now()) {
        let has_room = session.channel.link.queued() < MOST_QUEUED;
        tokio::select! {
            Some(message) = frames.next() => {
                session.channel.receive(message, Instant::now());
                while let Some(letter) = session.channel.link.letter() {
                    session.read(letter).unwrap_or_else(|cause| session.part(Farewell::Unfit(cause)));
                }
            }
            heard = session.stage.next(), if has_room => session.pass_on(heard),
            Some(Ok((part, file))) = session.fetches.join_next() => {
                session.fetched(part, file).unwrap_or_else(|cause| session.part(Farewell::Unfit(cause)));
            }
            changed = calls.changed() => match changed.map(|()| *calls.borrow()) {
                Ok(Call::Leave) if !matches!(session.stage, Stage::Offered) => session.leave(),
                _ => break,
            },
            _ = ticks.tick() => session.watch_leaving(),
        }
        session.channel.flush(Instant::now());
    }
    session.channel.close();
    if let Stage::Parted(farewell) = session.stage { Some(farewell) } else { None }
}

impl Stage {
    async fn next(&mut self) -> Result<Letter, Farewell> {
        match self {
            Stage::Working(process) => process.next().await,
            _ => std::future::pending().await,
        }
    }
}

impl Session {
    fn has_ended(&self, now: Instant) -> bool {
        let patience = match self.stage {
            Stage::Offered => OFFER_PATIENCE,
            _ => PATIENCE,
        };
        let is_overdue = self.leaving.as_ref().is_some_and(|leaving| leaving.is_overdue(now));
        self.channel.has_ended(patience, now) || is_overdue && cmm_runtime::remote::workers_time_out()
    }

    /// Acts on a letter of the consumer. The error is why the job cannot be served.
    fn read(&mut self, letter: Letter) -> Result<(), String> {
        let most_bytes = self.provider.settings.memory.saturating_add(SMALL_LETTERS);
        match (&mut self.stage, letter.kind) {
            (_, kind::TOO_LARGE) => self.part(Farewell::Crashed(
                "a snapshot or a round's input is larger than the memory that the provider allows".into(),
            )),
            (Stage::Offered, kind::JOB) => return self.gather(letter.parse().ok_or("its list of parts is malformed")?),
            (Stage::Gathering(gathering), kind::PART) => {
                let id = PartId::of(&letter.body);
                if gathering.list.contains(&id) {
                    let file = temporary_file().and_then(|mut file| file.write_all(&letter.body).map(|()| file));
                    return self.keep(id, file.map_err(|error| format!("its data cannot be kept: {error}"))?);
                }
            }
            (Stage::Gathering(gathering), kind::STORED) => {
                let Stored { part, object } = letter.parse().ok_or("a letter is malformed")?;
                if gathering.list.contains(&part) && gathering.fetched.insert(part) {
                    let (client, bucket) = (self.provider.client.clone(), self.zone.bucket());
                    let mut file = temporary_file().map_err(|error| format!("its data cannot be kept: {error}"))?;
                    self.fetches.spawn(async move {
                        let hash = store::get(&client, &bucket, &object, part.size, &mut file).await;
                        (part, hash.is_ok_and(|hash| hash == Some(part.hash.into())).then_some(file))
                    });
                }
            }
            (Stage::Gathering(gathering), kind::ORDER) if gathering.orders.is_empty() => gathering.orders.push(letter),
            (Stage::Working(process), kind::ORDER) if process.backlog() > most_bytes => {
                self.part(Farewell::Crashed("its worker takes no orders".into()));
            }
            (Stage::Working(process), kind::ORDER) => process.send(Input::Letter(letter)),
            _ => {}
        }
        Ok(())
    }

    fn gather(&mut self, list: Vec<PartId>) -> Result<(), String> {
        let (size, memory) =
            (list.iter().map(|part| part.size).fold(0, u64::saturating_add), self.provider.settings.memory);
        if list.len() > MOST_PARTS {
            return Err("it has too many parts".into());
        }
        if !has_room_for(size, memory) {
            return Err(format!(
                "its module and inputs have {size} bytes, over half of the {memory} that the provider allows"
            ));
        }
        let (mut parts, mut lacking) = (HashMap::new(), Vec::new());
        for &id in &list {
            match self.provider.cache().get(&self.zone.bucket(), id) {
                Some(part) => _ = parts.insert(id, part),
                None => lacking.push(id),
            }
        }
        self.channel.link.send(Letter::json(kind::NEED, &Need { parts: lacking, direct: false }));
        self.stage = Stage::Gathering(Gathering { list, parts, fetched: HashSet::new(), orders: Vec::new() });
        self.start_if_whole()
    }

    fn fetched(&mut self, part: PartId, file: Option<File>) -> Result<(), String> {
        match file {
            Some(file) => return self.keep(part, file),
            // The store may be out of this provider's reach, as across a leaf node.
            None => self.channel.link.send(Letter::json(kind::NEED, &Need { parts: vec![part], direct: true })),
        }
        Ok(())
    }

    fn keep(&mut self, id: PartId, file: File) -> Result<(), String> {
        if let Stage::Gathering(gathering) = &mut self.stage {
            gathering.parts.insert(id, self.provider.cache().insert(&self.zone.bucket(), id, file));
        }
        self.start_if_whole()
    }

    fn start_if_whole(&mut self) -> Result<(), String> {
        let Stage::Gathering(Gathering { list, parts, orders, .. }) = &mut self.stage else { return Ok(()) };
        let Some(parts) = list.iter().map(|id| parts.get(id).cloned()).collect() else { return Ok(()) };
        let process = Process::start(&self.provider)?;
        process.send(Input::Job(parts));
        orders.drain(..).for_each(|order| process.send(Input::Letter(order)));
        self.stage = Stage::Working(process);
        Ok(())
    }

    fn pass_on(&mut self, heard: Result<Letter, Farewell>) {
        self.leaving.iter_mut().for_each(|leaving| leaving.note_movement(Instant::now()));
        match heard {
            Ok(letter) => self.channel.link.send(Letter::new(kind::NEWS, letter.body)),
            // What ends a worker now, such as the signal that the provider got, is no fault of the job.
            Err(_) if self.leaving.is_some() => self.part(Farewell::Leaving),
            Err(farewell) => self.part(farewell),
        }
    }

    fn leave(&mut self) {
        self.leaving = Some(Leaving::new(Instant::now()));
        match &self.stage {
            Stage::Working(process) => process.send(Input::Letter(Letter::new(kind::LEAVE, ""))),
            _ => self.part(Farewell::Leaving),
        }
    }

    /// Notes that work is on its way back, which may take as long as it needs.
    fn watch_leaving(&mut self) {
        let process = if let Stage::Working(process) = &self.stage { Some(process) } else { None };
        let has_moved = self.channel.link.take_stirred() | process.is_some_and(Process::is_speaking);
        let Some(leaving) = &mut self.leaving else { return };
        if has_moved {
            leaving.note_movement(Instant::now());
        } else if let Some(usage) = process.and_then(Process::usage) {
            leaving.note_worker(usage, Instant::now());
        }
    }

    /// Ends the worker. The session lasts until the consumer has heard why, and closes it.
    fn part(&mut self, farewell: Farewell) {
        if !matches!(self.stage, Stage::Parted(_)) {
            self.fetches.abort_all();
            self.channel.link.send(Letter::json(kind::FAREWELL, &farewell));
            self.stage = Stage::Parted(farewell);
        }
    }
}
