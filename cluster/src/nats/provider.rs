//! A provider's side of a server: it hears of jobs and requests there, and carries its sessions.

use std::ops::Range;
use std::sync::Arc;

use async_nats::{Client, Event, Message, Subscriber};
use bytes::Bytes;
use cmm_job::Name;
use cmm_protocol::StoredPart;
use cmm_protocol::discovery::{Announcement, Id, Offer};
use cmm_protocol::status::StatusReply;
use futures_util::future::{BoxFuture, ready};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::watch;

use super::chunks::{ChunkRequests, Line};
use super::subjects::{self, ZoneSubjects};
use super::{LinkSubjects, Server, confirm, is_unheard, lasting_problem, publish, reply, subscribe};
use crate::common::{new_id, to_json};
use crate::error::Error;
use crate::log::LogLine;
use crate::provider::network::{Call, Caller, Channel, Chunks, Incoming, Outlet, ProviderAccess, Request};

/// Subscribes to all that a provider needs, and passes that on from then on.
pub(crate) async fn start(Server { client, mut events }: Server, access: ProviderAccess) -> Result<(), Error> {
    let zones: Vec<_> = [None].into_iter().chain(access.zone.clone().map(Some)).collect();
    let mut announcements = stream::SelectAll::new();
    for zone in zones.clone() {
        let subjects = ZoneSubjects::new(zone.as_ref());
        // Credentials may allow only another name, which is better heard now than at the first job.
        subscribe(&client, subjects.to_provider(&access.name, &new_id())).await?;
        announcements.push(subscribe(&client, subjects.jobs()).await?.map(move |message| (zone.clone(), message)));
    }
    let mut status_requests = subscribe(&client, subjects::STATUS.into()).await?;
    let (line, lost) = (Arc::default(), watch::Sender::new(()));
    let mut listener = Listener { client, access, zones, line, lost, requests: None, last_problem: None };
    listener.follow_provider().await;
    confirm(&listener.client, &mut events).await?;
    tokio::spawn(async move {
        loop {
            let incoming = tokio::select! {
                Some(message) = next(&mut listener.requests) => listener.request(message),
                Some((zone, message)) = announcements.next() => listener.call(zone, &message),
                Some(message) = status_requests.next() => Some(listener.status(message)),
                Some(event) = events.recv() => {
                    listener.handle_server_event(event);
                    None
                }
                changed = listener.access.is_open.changed() => match changed {
                    Ok(()) => {
                        listener.follow_provider().await;
                        None
                    }
                    Err(_) => return,
                },
            };
            if let Some(incoming) = incoming {
                _ = listener.access.incoming.send(incoming).await;
            }
        }
    });
    Ok(())
}

async fn next(subscriber: &mut Option<Subscriber>) -> Option<Message> {
    subscriber.as_mut()?.next().await
}

struct Listener {
    client: Client,
    access: ProviderAccess,
    /// None for the jobs without a zone, and the provider's own.
    zones: Vec<Option<Name>>,
    /// All sessions fetch from the store over it.
    line: Arc<Line>,
    /// It changes whenever the server is lost.
    lost: watch::Sender<()>,
    /// None while the provider takes no work.
    requests: Option<Subscriber>,
    /// The last that has been logged.
    last_problem: Option<String>,
}

impl Listener {
    /// Takes requests and asks for jobs, or stops taking requests, as the provider has last said.
    async fn follow_provider(&mut self) {
        if !*self.access.is_open.borrow_and_update() {
            self.requests = None;
            return;
        }
        if self.requests.is_none() && self.access.takes_requests {
            self.requests = self.client.queue_subscribe(subjects::INVOKE, subjects::INVOKE_GROUP.into()).await.ok();
        }
        self.ask_for_jobs();
    }

    fn ask_for_jobs(&self) {
        for zone in &self.zones {
            publish(&self.client, ZoneSubjects::new(zone.as_ref()).hello(), None, Bytes::new());
        }
    }

    fn call(&self, zone: Option<Name>, message: &Message) -> Option<Incoming> {
        let announcement: Announcement = serde_json::from_slice(&message.payload).ok()?;
        let caller = ServerCaller {
            client: self.client.clone(),
            zone: ZoneSubjects::new(zone.as_ref()),
            job: announcement.job.clone(),
            line: Arc::clone(&self.line),
            lost: self.lost.clone(),
        };
        Some(Incoming::Call(Call { announcement, zone, status: None, caller: Arc::new(caller) }))
    }

    fn request(&self, message: Message) -> Option<Incoming> {
        message.reply.as_ref()?;
        let client = self.client.clone();
        Some(Incoming::Request(Request {
            json: message.payload.clone(),
            max_reply_bytes: client.max_payload(),
            reply: Box::new(move |payload| reply(&client, &message, payload)),
            abandoned: until_changed(&self.lost),
        }))
    }

    fn status(&self, request: Message) -> Incoming {
        let client = self.client.clone();
        Incoming::Status(Box::new(move |providers| {
            for provider in providers {
                reply(&client, &request, to_json(&StatusReply::Provider(provider)));
            }
        }))
    }

    fn handle_server_event(&mut self, event: Event) {
        match event {
            Event::Connected => {
                self.last_problem = None;
                self.ask_for_jobs();
            }
            Event::Disconnected => {
                (self.access.log)(LogLine::Warning("the server is lost; the provider goes on when it is back".into()));
                self.lost.send_replace(());
            }
            other => {
                if let Some(problem) = lasting_problem(&other).filter(|new| self.last_problem.as_ref() != Some(new)) {
                    (self.access.log)(LogLine::Warning(self.last_problem.insert(problem).clone()));
                }
            }
        }
    }
}

fn until_changed(signal: &watch::Sender<()>) -> BoxFuture<'static, ()> {
    // The clone keeps the signal from being closed, which would count as a change.
    let signal = signal.clone();
    let mut receiver = signal.subscribe();
    async move {
        _ = receiver.changed().await;
        drop(signal);
    }
    .boxed()
}

struct ServerCaller {
    client: Client,
    zone: ZoneSubjects,
    job: Id,
    line: Arc<Line>,
    lost: watch::Sender<()>,
}

impl Caller for ServerCaller {
    fn offer(&self, offer: Offer) -> BoxFuture<'_, Option<Channel>> {
        let ServerCaller { client, zone, job, line, lost } = self;
        async move {
            let subjects = LinkSubjects {
                own: zone.to_provider(&offer.name, &offer.session).into(),
                other: zone.to_consumer(job, Some((&offer.name, &offer.session))).into(),
            };
            let messages = subscribe(client, subjects.own.to_string()).await.ok()?;
            publish(client, zone.offer(job, Some(&offer.name)), Some(&subjects.own), to_json(&offer));
            let frames = messages.take_while(|message| ready(!is_unheard(message))).map(|message| message.payload);
            Some(Channel {
                ends: subjects.ends(client),
                frames: frames.take_until(until_changed(lost)).boxed(),
                outlet: Box::new(ServerOutlet {
                    client: client.clone(),
                    subjects,
                    bucket: zone.bucket(),
                    line: Arc::clone(line),
                }),
                held_parts: watch::Sender::default(),
            })
        }
        .boxed()
    }
}

struct ServerOutlet {
    client: Client,
    subjects: LinkSubjects,
    bucket: String,
    line: Arc<Line>,
}

impl Outlet for ServerOutlet {
    fn send(&self, frame: Bytes) {
        self.subjects.send(&self.client, frame);
    }

    fn close(&self, last_frame: Bytes) {
        self.subjects.send_last(&self.client, last_frame);
    }

    fn fetch(&self, stored: StoredPart, bytes: Range<u64>) -> Option<Chunks> {
        let requests = ChunkRequests::get(&self.client, &self.line, &self.bucket, stored, bytes)?;
        Some(stream::unfold(requests, async |mut requests| Some((requests.next().await?.ok(), requests))).boxed())
    }
}
