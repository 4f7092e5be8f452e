//! A run's own page. Its visitors are providers in the run's process, so their sessions' frames cross through queues.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use cmm_job::Job;
use cmm_protocol::discovery::Offer;
use cmm_protocol::parts::PartId;
use cmm_protocol::{CloseReason, ConsumerSession, PartRequest, StoredPart};
use futures_util::future::{BoxFuture, ready};
use futures_util::stream::{self, BoxStream, SelectAll};
use futures_util::{FutureExt, StreamExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::time::{interval, sleep, timeout};

use super::http;
use super::listener::Listener;
use super::loaded::program_name;
use super::site::Site;
use super::tokens::Tokens;
use crate::common::LinkEnds;
use crate::consumer::{Carrier, RunAccess, Sessions};
use crate::error::Error;
use crate::provider::network::{Call, Caller, Channel, Chunks, Outlet};
use crate::status::Status;

const MAX_FRAME_BYTES: usize = 1 << 20;

/// The job calls this often, for visitors that it has sent away, and says how far it has come.
const CALL_EVERY: Duration = Duration::from_millis(500);

/// How long the end of a run waits for its pages to hear of that.
const CLOSING_TIMEOUT: Duration = Duration::from_millis(300);

/// A page whose visitors help one run.
pub struct Invitation {
    listener: Listener,
    tokens: Tokens,
    program: String,
}

impl Invitation {
    /// One with a new token.
    pub fn new(listener: Listener, job: &Job) -> Invitation {
        Invitation { listener, tokens: Tokens::random(), program: program_name(job) }
    }

    /// What opens the page.
    pub fn link(&self) -> String {
        format!("{}/{}/", self.listener.origin(), self.tokens.help)
    }

    /// Whether that works only on this machine.
    pub fn is_loopback(&self) -> bool {
        self.listener.is_loopback()
    }

    /// Gives the work of serving a run until it ends.
    pub(crate) fn start(self, access: RunAccess) -> Result<impl Future<Output = Vec<String>>, Error> {
        let mut site = Site::new(self.tokens);
        site.program = Some(self.program);
        let site = Arc::new(site);
        let pages = http::start(self.listener, Arc::clone(&site));
        let pages = tokio::spawn(pages.map_err(|cause| Error::System { what: "the page cannot be served", cause })?);
        Ok(async move {
            consume(&site, access).await;
            site.is_closing.send_replace(true);
            _ = timeout(CLOSING_TIMEOUT, pages).await;
            Vec::new()
        })
    }
}

/// The consumer's ends of a new session's queues.
struct NewSession {
    offer: Offer,
    to_provider: UnboundedSender<Bytes>,
    from_provider: BoxStream<'static, Bytes>,
}

fn frames(mut queue: UnboundedReceiver<Bytes>) -> BoxStream<'static, Bytes> {
    stream::poll_fn(move |context| queue.poll_recv(context)).boxed()
}

impl Caller for UnboundedSender<NewSession> {
    fn offer(&self, offer: Offer) -> BoxFuture<'_, Option<Channel>> {
        let ((to_provider, from_consumer), (to_consumer, from_provider)) = (unbounded_channel(), unbounded_channel());
        let sent = self.send(NewSession { offer, to_provider, from_provider: frames(from_provider) });
        let channel = Channel {
            ends: LinkEnds::of_provider(MAX_FRAME_BYTES),
            frames: frames(from_consumer),
            outlet: Box::new(to_consumer),
            held_parts: watch::Sender::default(),
        };
        ready(sent.ok().map(|()| channel)).boxed()
    }
}

impl Outlet for UnboundedSender<Bytes> {
    fn send(&self, frame: Bytes) {
        _ = UnboundedSender::send(self, frame);
    }

    fn close(&self, last_frame: Bytes) {
        Outlet::send(self, last_frame);
    }

    fn fetch(&self, _: StoredPart, _: Range<u64>) -> Option<Chunks> {
        None
    }
}

struct QueueCarrier {
    parts: HashMap<PartId, Bytes>,
    /// Each gives its session's frames, and then `None`.
    frames: SelectAll<BoxStream<'static, (u64, Option<Bytes>)>>,
}

impl Carrier for QueueCarrier {
    type Route = UnboundedSender<Bytes>;

    fn send(&mut self, route: &Self::Route, frame: Bytes) {
        _ = route.send(frame);
    }

    fn close(&mut self, route: Self::Route, last_frame: Bytes) {
        _ = route.send(last_frame);
    }

    fn answer(&mut self, _: &Self::Route, request: PartRequest, session: &mut ConsumerSession) {
        if let Some(bytes) = self.parts.get(&request.part) {
            session.send_part(request, bytes);
        }
    }
}

async fn consume(site: &Site, RunAccess { job, transport, outgoing, mut stopped }: RunAccess) {
    let (caller, mut new_sessions) = unbounded_channel::<NewSession>();
    let call = Call { announcement: job.announcement(), zone: None, status: None, caller: Arc::new(caller) };
    let carrier = QueueCarrier { parts: job.parts.iter().cloned().collect(), frames: SelectAll::new() };
    let mut sessions = Sessions::new(carrier, job, transport, outgoing);
    let (mut tick, mut calls) = (std::pin::pin!(sleep(Duration::ZERO)), interval(CALL_EVERY));
    let show = |sessions: &Sessions<QueueCarrier>| {
        site.status.send_replace(Arc::new(Status { providers: Vec::new(), jobs: vec![sessions.status()] }));
    };
    loop {
        tokio::select! {
            _ = stopped.changed() => {
                show(&sessions);
                return sessions.close_all(true);
            }
            Some(outgoing) = sessions.outgoing.recv() => sessions.carry_out(outgoing),
            Some((number, frame)) = sessions.carrier.frames.next() => match frame {
                Some(frame) => sessions.handle_frame(number, frame),
                None => sessions.close(number, CloseReason::Left),
            },
            Some(NewSession { offer, to_provider, from_provider }) = new_sessions.recv() => {
                sessions.handle_offer(offer, &LinkEnds::of_consumer(MAX_FRAME_BYTES), |carrier, number| {
                    let frames = from_provider.map(Some).chain(stream::iter([None]));
                    carrier.frames.push(frames.map(move |frame| (number, frame)).boxed());
                    to_provider
                });
            }
            _ = calls.tick() => {
                site.jobs.note(call.clone());
                show(&sessions);
            }
            () = &mut tick => tick.set(sleep(sessions.tick())),
        }
    }
}
