//! A run's transport over NATS.

mod parts;
mod uplink;
mod uploads;

use std::collections::BTreeMap;
use std::time::Duration;

use async_nats::{Client, Event, Message, Subject, Subscriber};
use bytes::Bytes;
use cmm_protocol::discovery::Offer;
use cmm_protocol::parts::PartId;
use cmm_protocol::status::StatusReply;
use cmm_protocol::{CloseReason, ConsumerMessage, ConsumerSession, PartRequest, StoredPart, timing};
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use self::parts::JobParts;
use self::uplink::Uplink;
use super::subjects::{self, ZoneSubjects};
use super::{
    Events, LinkSubjects, Server, StoreError, confirm, is_unheard, lasting_problem, publish, reply, status, subscribe,
};
use crate::common::{new_id, to_json};
use crate::consumer::{Carrier, RunAccess, Sessions, ZoneCheck};
use crate::error::Error;

/// A job in a zone that has had no offer for this long asks whether any provider serves that zone.
const OFFER_PATIENCE: Duration = Duration::from_millis(200);

/// How long the end of a run waits for the server to take its last messages.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Announces the job. The future that it gives serves the run, and gives the warnings that have come too late for that.
pub(crate) async fn start(
    Server { client, mut events }: Server,
    RunAccess { job, transport, outgoing, stopped }: RunAccess,
) -> Result<impl Future<Output = Vec<String>>, Error> {
    let (zone, echo) = (ZoneSubjects::new(job.options.zone.as_ref()), subjects::echo(&new_id()));
    let subscriptions = Subscriptions {
        frames: subscribe(&client, zone.to_consumer(&job.id, None)).await?,
        offers: subscribe(&client, zone.offer(&job.id, None)).await?,
        hellos: subscribe(&client, zone.hello()).await?,
        echoes: subscribe(&client, echo.clone()).await?,
        status: subscribe(&client, subjects::STATUS.into()).await?,
    };
    let carrier = ServerCarrier {
        client: client.clone(),
        parts: JobParts::new(&client, &zone, &job),
        uplink: Uplink::new(echo.into()),
        numbers: BTreeMap::new(),
    };
    let mut consumer = Consumer {
        sessions: Sessions::new(carrier, job, transport, outgoing),
        client,
        zone,
        last_announcement: Duration::ZERO,
        is_announcement_wanted: false,
        zone_check: ZoneCheck::default(),
    };
    consumer.announce();
    confirm(&consumer.client, &mut events).await?;
    Ok(consumer.serve(subscriptions, events, stopped))
}

struct Subscriptions {
    frames: Subscriber,
    offers: Subscriber,
    hellos: Subscriber,
    echoes: Subscriber,
    status: Subscriber,
}

struct ServerCarrier {
    client: Client,
    parts: JobParts,
    uplink: Uplink,
    /// The numbers of the sessions, by the subjects that their frames come on.
    numbers: BTreeMap<Subject, u64>,
}

impl Carrier for ServerCarrier {
    type Route = LinkSubjects;

    fn send(&mut self, subjects: &LinkSubjects, frame: Bytes) {
        let bytes = frame.len();
        subjects.send(&self.client, frame);
        self.uplink.note_frame(&self.client, bytes);
    }

    fn close(&mut self, subjects: LinkSubjects, last_frame: Bytes) {
        self.numbers.remove(&subjects.own);
        subjects.send_last(&self.client, last_frame);
    }

    fn answer(&mut self, _: &LinkSubjects, request: PartRequest, session: &mut ConsumerSession) {
        self.parts.answer(request, session);
    }

    fn has_room(&self) -> bool {
        self.uplink.has_room()
    }
}

struct Consumer {
    sessions: Sessions<ServerCarrier>,
    client: Client,
    zone: ZoneSubjects,
    last_announcement: Duration,
    /// Whether a provider may have missed that one.
    is_announcement_wanted: bool,
    zone_check: ZoneCheck,
}

impl Consumer {
    async fn serve(
        mut self,
        mut subscriptions: Subscriptions,
        mut events: Events,
        mut stopped: watch::Receiver<()>,
    ) -> Vec<String> {
        let mut tick = std::pin::pin!(sleep(Duration::ZERO));
        loop {
            tokio::select! {
                _ = stopped.changed() => break,
                Some(outgoing) = self.sessions.outgoing.recv() => self.sessions.carry_out(outgoing),
                () = &mut tick => {
                    let pause = self.tick();
                    tick.set(sleep(pause));
                }
                Some(message) = subscriptions.frames.next() => self.handle_frame(message),
                Some(message) = subscriptions.offers.next() => self.handle_offer(&message),
                Some(_) = subscriptions.hellos.next() => self.is_announcement_wanted = true,
                Some(_) = subscriptions.echoes.next() => {
                    self.sessions.carrier.uplink.handle_echo();
                    self.sessions.give_turns();
                }
                Some(request) = subscriptions.status.next() => {
                    reply(&self.client, &request, to_json(&StatusReply::Job(self.sessions.status())));
                }
                Some((part, result)) = self.sessions.carrier.parts.next_upload() => self.handle_upload(part, result),
                Some(warning) = self.zone_check.warning() => self.sessions.warn_once(warning),
                Some(event) = events.recv() => self.handle_server_event(event),
            }
        }
        drop(subscriptions);
        self.sessions.close_all(true);
        self.check_zone();
        let (is_deleted, _, of_zone) = tokio::join!(
            self.sessions.carrier.parts.delete(),
            timeout(FLUSH_TIMEOUT, self.client.flush()),
            self.zone_check.warning()
        );
        let left = format!("the job's inputs may stay in the server's bucket {} until they expire", self.zone.bucket());
        of_zone.into_iter().chain((!is_deleted).then_some(left)).collect()
    }

    fn check_zone(&mut self) {
        self.zone_check
            .start(&self.sessions.job, "on the server", |zone| status::other_zones(self.client.clone(), zone));
    }

    fn announce(&mut self) {
        publish(&self.client, self.zone.jobs(), None, to_json(&self.sessions.job.announcement()));
        (self.last_announcement, self.is_announcement_wanted) = (self.sessions.now(), false);
    }

    /// The result is when to call it again.
    fn tick(&mut self) -> Duration {
        let (now, count) = (self.sessions.now(), self.sessions.len());
        let interval =
            if self.is_announcement_wanted { timing::pace(count) } else { timing::announcement_interval(count) };
        if now >= self.last_announcement + interval {
            self.announce();
        }
        if now >= OFFER_PATIENCE {
            self.check_zone();
        }
        self.sessions.carrier.uplink.forget_lost_echoes();
        self.sessions.tick()
    }

    fn handle_offer(&mut self, message: &Message) {
        let Ok(offer) = serde_json::from_slice::<Offer>(&message.payload) else { return };
        let job = &self.sessions.job.id;
        let subjects = LinkSubjects {
            own: self.zone.to_consumer(job, Some((&offer.name, &offer.session))).into(),
            other: self.zone.to_provider(&offer.name, &offer.session).into(),
        };
        // The server's rights go by the subject, so the name must be the one in it.
        let is_genuine = *message.subject == self.zone.offer(job, Some(&offer.name));
        if is_genuine && !self.sessions.carrier.numbers.contains_key(&subjects.own) {
            self.sessions.handle_offer(offer, &subjects.ends(&self.client), |carrier, number| {
                carrier.numbers.insert(subjects.own.clone(), number);
                subjects
            });
        }
    }

    fn handle_frame(&mut self, message: Message) {
        match self.sessions.carrier.numbers.get(&message.subject) {
            Some(&number) if is_unheard(&message) => self.sessions.close(number, CloseReason::Left),
            Some(&number) => self.sessions.handle_frame(number, message.payload),
            None => {}
        }
    }

    /// Tells those who wait for a part how far its upload has come.
    fn handle_upload(&mut self, part: PartId, uploaded: Result<StoredPart, StoreError>) {
        if let Err(error) = &uploaded {
            self.sessions.warn_once(format!("large inputs go from here to each provider, as {error}"));
        }
        self.sessions.tell_those_waiting_for(part, || match &uploaded {
            Ok(stored) => ConsumerMessage::PartStored(stored.clone()),
            Err(_) => ConsumerMessage::UploadFailed(part),
        });
    }

    fn handle_server_event(&mut self, event: Event) {
        match event {
            Event::Connected => self.is_announcement_wanted = true,
            Event::Disconnected => {
                self.sessions.transport.warn("the server is lost; providers go on when it is back".into());
                self.sessions.close_all(false);
            }
            other => {
                if let Some(problem) = lasting_problem(&other) {
                    self.sessions.warn_once(problem);
                }
            }
        }
    }
}
