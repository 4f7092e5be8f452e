//! One open page, from its connecting to its leaving: its trial, the jobs that it helps, and what it is told of them.

use std::pin::pin;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use cmm_job::Name;
use cmm_protocol::CloseReason;
use cmm_protocol::discovery::Offer;
use hyper_tungstenite::HyperWebsocket;
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio::time::{interval, sleep, timeout};

use super::hosted::TabJob;
use super::jobs::{Attempts, Helping};
use super::site::Site;
use super::socket::{self, Tab};
use super::trial;
use super::visitor::{Activity, Stage, Visitor};
use crate::common::{lock, new_id};
use crate::provider::cache::{CachedPart, PartCache};
use crate::provider::session::{self, SessionHost};
use crate::status::Status;

/// A page is told this often how things stand, and its answers show that it is still there.
const TELL_EVERY: Duration = Duration::from_millis(500);

/// Changes are told sooner, but not more often than this.
const MIN_PAUSE: Duration = Duration::from_millis(50);

/// How long a page gets to hand its work back and to hear the last word, once the site closes.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(3);

/// Serves a page until it goes, or the site closes.
pub(super) async fn serve(site: Arc<Site>, name: Name, upgrade: HyperWebsocket) {
    let Ok(socket) = upgrade.await else { return };
    let ((texts, queued_texts), activity) = (mpsc::channel(2), Arc::new(watch::Sender::default()));
    let (tab, carrying) = socket::open(socket, queued_texts, Arc::clone(&site.reply_bytes));
    let mut is_closing = site.is_closing.subscribe();
    let attending = async {
        tokio::select! {
            _ = attend(&site, name, tab, &activity) => {}
            () = keep_told(&site, &activity, &texts) => {}
        }
        // A gateway may come back, and then the page goes on.
        if site.program.is_some() {
            activity.send_modify(|activity| activity.stage = Stage::Ended);
            let text = news(&site, &site.status.borrow(), &activity.borrow(), Duration::ZERO);
            _ = texts.send(text).await;
        }
        drop(texts);
    };
    let too_late = async {
        _ = is_closing.wait_for(|is_closing| *is_closing).await;
        sleep(CLOSING_TIMEOUT).await;
    };
    tokio::select! {
        _ = async { tokio::join!(carrying, attending) } => {}
        () = too_late => {}
    }
}

/// It ends once the tab has gone or the site closes, and its work has been handed back.
async fn attend(site: &Arc<Site>, name: Name, tab: Tab, activity: &Arc<watch::Sender<Activity>>) -> Option<()> {
    let show = |stage| activity.send_modify(|activity| activity.stage = stage);
    until_over(site, &tab, wait_for_cores(&tab, true)).await?;
    show(Stage::Checking);
    let fitness = match until_over(site, &tab, trial::hold(&tab)).await? {
        Ok(fitness) => fitness,
        Err(cause) => {
            activity.send_modify(|activity| (activity.stage, activity.problem) = (Stage::Unfit, Some(cause)));
            return until_over(site, &tab, std::future::pending()).await;
        }
    };
    let visitor = Arc::new(Visitor { tab, fitness, activity: Arc::clone(activity), name, zone: site.zone.clone() });
    site.add_visitor(&visitor);
    let provider = Arc::new(TabProvider { site: Arc::clone(site), visitor: Arc::clone(&visitor) });
    let (tab, mut attempts) = (&visitor.tab, Attempts::default());
    loop {
        if tab.wishes.borrow().cores == 0 {
            show(Stage::Stopped);
            until_over(site, tab, wait_for_cores(tab, true)).await?;
            attempts = Attempts::default();
        }
        show(Stage::Waiting);
        let next = async {
            tokio::select! {
                call = site.jobs.next_call(fitness.speed, &attempts) => Some(call),
                () = wait_for_cores(tab, false) => None,
            }
        };
        if let Some(call) = until_over(site, tab, next).await? {
            provider.help(site.jobs.help(call, &mut attempts)).await;
        }
    }
}

/// It never ends if the tab has gone.
async fn wait_for_cores(tab: &Tab, has_some: bool) {
    if tab.wishes.clone().wait_for(|wishes| (wishes.cores > 0) == has_some).await.is_err() {
        std::future::pending().await
    }
}

/// The result of some work, unless the tab goes or the site closes first.
async fn until_over<T>(site: &Site, tab: &Tab, work: impl Future<Output = T>) -> Option<T> {
    let (mut is_closing, mut wishes) = (site.is_closing.subscribe(), tab.wishes.clone());
    tokio::select! {
        biased;
        _ = is_closing.wait_for(|is_closing| *is_closing) => None,
        _ = wishes.wait_for(|_| false) => None,
        result = work => Some(result),
    }
}

async fn keep_told(site: &Site, activity: &watch::Sender<Activity>, texts: &mpsc::Sender<String>) {
    let (status, mut changes) = (site.status.subscribe(), activity.subscribe());
    let started = Instant::now();
    loop {
        let text = news(site, &status.borrow(), &changes.borrow_and_update(), started.elapsed());
        _ = texts.try_send(text);
        sleep(MIN_PAUSE).await;
        _ = timeout(TELL_EVERY - MIN_PAUSE, changes.changed()).await;
    }
}

/// `web/help.js` has this as the type `News`.
fn news(site: &Site, status: &Status, activity: &Activity, time: Duration) -> String {
    let Activity { stage, problem, job, program, finished, steps, busy } = activity;
    let open_jobs = || status.jobs.iter().filter(|job| job.zone.is_none() || job.zone == site.zone);
    let own = open_jobs().find(|known| job.as_ref().is_some_and(|id| id.to_string() == known.id.as_str()));
    let shown = own.or(open_jobs().next().filter(|_| site.program.is_some()));
    let done = shown.map(|job| job.round as f64 * job.microtasks as f64 + job.finished as f64);
    json!({
        "stage": stage,
        "problem": problem,
        "program": site.program.as_ref().or(program.as_ref().filter(|_| own.is_some())),
        "jobs": open_jobs().count(),
        "progress": shown.zip(done).map(|(job, done)| done / (job.rounds as f64 * job.microtasks as f64).max(1.0)),
        "share": done.filter(|done| own.is_some() && *done > 0.0).map(|done| (*finished as f64 / done).min(1.0)),
        "busy": busy,
        "steps": steps,
        "seconds": time.as_secs_f64(),
    })
    .to_string()
}

/// A visitor with its site, which is all that a session needs.
struct TabProvider {
    site: Arc<Site>,
    visitor: Arc<Visitor>,
}

impl TabProvider {
    /// Keeps a session with a job, until that ends or the visitor is to leave it.
    async fn help(self: &Arc<Self>, helping: Helping<'_>) {
        let (leave, leaving) = watch::channel(());
        let job = Some(helping.call.announcement.job.clone());
        self.visitor.count(|activity| {
            if activity.job != job {
                (activity.job, activity.program, activity.finished) = (job, None, 0);
            }
        });
        let mut session = pin!(session::serve(Arc::clone(self), helping.call.clone(), leaving));
        let is_needed_elsewhere = async {
            let mut ticks = interval(Duration::from_secs(1));
            while !helping.should_move(self.visitor.fitness.speed) {
                ticks.tick().await;
            }
        };
        let reason = tokio::select! {
            reason = &mut session => Some(reason),
            _ = until_over(&self.site, &self.visitor.tab, wait_for_cores(&self.visitor.tab, false)) => None,
            () = is_needed_elsewhere => None,
        };
        let reason = match reason {
            Some(reason) => reason,
            None => {
                drop(helping);
                leave.send_replace(());
                session.await
            }
        };
        self.visitor.activity.send_modify(|activity| {
            activity.busy = 0;
            if let Some(CloseReason::Unfit(cause) | CloseReason::Crashed(cause)) = reason {
                activity.problem = Some(cause);
            }
        });
    }
}

impl SessionHost for TabProvider {
    type Worker = TabJob;

    fn offer(&self, decline_reason: Option<String>) -> Offer {
        let (name, zone) = (self.visitor.name.clone(), self.site.zone.clone());
        Offer {
            session: new_id(),
            name,
            zone,
            speed: self.visitor.fitness.speed,
            memory: self.visitor.memory(),
            delay: self.visitor.fitness.round_trip,
            decline_reason,
        }
    }

    fn cache(&self) -> MutexGuard<'_, PartCache> {
        lock(&self.site.cache)
    }

    fn start_worker(self: &Arc<Self>, parts: Vec<Arc<CachedPart>>) -> Result<TabJob, String> {
        Ok(TabJob::start(Arc::clone(&self.site), Arc::clone(&self.visitor), parts))
    }
}
