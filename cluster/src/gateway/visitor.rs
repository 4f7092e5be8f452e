//! One open page, from its connecting to its leaving: its trial, the jobs that it helps, and what it is told of them.

use std::net::{IpAddr, Ipv6Addr};
use std::pin::pin;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use cmm_job::Name;
use cmm_protocol::CloseReason;
use cmm_protocol::discovery::{Id, Offer};
use cmm_protocol::status::{ProviderStatus, RequestsStatus};
use hyper_tungstenite::HyperWebsocket;
use serde::Serialize;
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio::time::{interval, sleep, timeout};

use super::hosted::TabJob;
use super::jobs::{Attempts, Helping};
use super::site::Site;
use super::socket::{self, Tab};
use super::trial::{self, Fitness};
use crate::common::{lock, new_id};
use crate::provider::cache::{CachedPart, PartCache};
use crate::provider::session::{self, SessionHost};
use crate::status::Status;

/// A page is told this often how things stand, and its answers show that it is still there.
const TELL_EVERY: Duration = Duration::from_millis(500);

/// Changes are told sooner, but not more often than this.
const MIN_PAUSE: Duration = Duration::from_millis(50);

/// No engine takes more, whatever its tab claims.
const MAX_MEMORY: u64 = 2 << 30;

/// How long a page gets to hand its work back and to hear the last word, once the site closes.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Stage {
    #[default]
    Stopped,
    Checking,
    Waiting,
    Working,
    Unfit,
    Ended,
}

/// What a page is shown.
#[derive(Default)]
pub(super) struct Activity {
    pub stage: Stage,
    /// Why it cannot help, or could not help the last job.
    pub problem: Option<String>,
    /// The job that it helps, or has helped last, with the name of its program.
    pub job: Option<Id>,
    pub program: Option<String>,
    /// The microtasks of that job that have ended here.
    pub finished: u64,
    /// In all jobs.
    pub steps: u64,
    /// The workers that have work.
    pub busy: usize,
}

/// A tab that has passed its trial, as a provider.
pub(super) struct Visitor {
    pub site: Arc<Site>,
    pub tab: Tab,
    pub fitness: Fitness,
    pub activity: Arc<watch::Sender<Activity>>,
    name: Name,
}

/// All browsers at one address have one name, and so one vote. A host can have any address of its IPv6 network.
pub(super) fn name_of(address: IpAddr) -> Name {
    let place = match address.to_canonical() {
        IpAddr::V6(address) if !address.is_loopback() => {
            format!("{}/64", Ipv6Addr::from(address.to_bits() >> 64 << 64))
        }
        address => address.to_string(),
    };
    format!("browser {place}").parse().expect("an address is short")
}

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
    let visitor = Arc::new(Visitor { site: Arc::clone(site), tab, fitness, activity: Arc::clone(activity), name });
    site.add_visitor(&visitor);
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
            visitor.help(site.jobs.help(call, &mut attempts)).await;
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

impl Visitor {
    /// Keeps a session with a job, until that ends or the visitor is to leave it.
    async fn help(self: &Arc<Self>, helping: Helping<'_>) {
        let (leave, leaving) = watch::channel(());
        let job = Some(helping.call.announcement.job.clone());
        self.count(|activity| {
            if activity.job != job {
                (activity.job, activity.program, activity.finished) = (job, None, 0);
            }
        });
        let mut session = pin!(session::serve(Arc::clone(self), helping.call.clone(), leaving));
        let is_needed_elsewhere = async {
            let mut ticks = interval(Duration::from_secs(1));
            while !helping.should_move(self.fitness.speed) {
                ticks.tick().await;
            }
        };
        let reason = tokio::select! {
            reason = &mut session => Some(reason),
            _ = until_over(&self.site, &self.tab, wait_for_cores(&self.tab, false)) => None,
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
        self.activity.send_modify(|activity| {
            activity.busy = 0;
            if let Some(CloseReason::Unfit(cause) | CloseReason::Crashed(cause)) = reason {
                activity.problem = Some(cause);
            }
        });
    }

    /// Counts work, which the page hears of with its next news.
    pub fn count(&self, change: impl FnOnce(&mut Activity)) {
        self.activity.send_if_modified(|activity| {
            change(activity);
            false
        });
    }

    fn memory(&self) -> u64 {
        self.tab.wishes.borrow().memory.min(MAX_MEMORY)
    }

    pub fn status(&self) -> ProviderStatus {
        let activity = self.activity.borrow();
        ProviderStatus {
            name: self.name.clone(),
            zone: self.site.zone.clone(),
            threads: self.tab.wishes.borrow().cores.into(),
            speed: self.fitness.speed,
            load: activity.busy,
            jobs: matches!(activity.stage, Stage::Working).into(),
            requests: RequestsStatus::default(),
            engine: "wasm".parse().expect("it is a name"),
            memory: self.memory(),
            available: true,
            reason: None,
        }
    }
}

impl SessionHost for Visitor {
    type Worker = TabJob;

    fn offer(&self, decline_reason: Option<String>) -> Offer {
        let (name, zone) = (self.name.clone(), self.site.zone.clone());
        Offer {
            session: new_id(),
            name,
            zone,
            speed: self.fitness.speed,
            memory: self.memory(),
            delay: self.fitness.round_trip,
            decline_reason,
        }
    }

    fn cache(&self) -> MutexGuard<'_, PartCache> {
        lock(&self.site.cache)
    }

    fn start_worker(self: &Arc<Self>, parts: Vec<Arc<CachedPart>>) -> Result<TabJob, String> {
        Ok(TabJob::start(Arc::clone(self), parts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_of_one_host_have_one_name() {
        let name = |address: &str| name_of(address.parse().unwrap()).to_string();
        assert_eq!([name("192.0.2.7"), name("::ffff:192.0.2.7")], ["browser 192.0.2.7"; 2]);
        assert_eq!([name("2001:db8:0:1::5"), name("2001:db8:0:1:a:b:c:d")], ["browser 2001:db8:0:1::/64"; 2]);
    }
}
