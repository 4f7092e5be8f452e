//! A tab as a provider, and what it is doing.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use cmm_job::Name;
use cmm_protocol::discovery::Id;
use cmm_protocol::status::{ProviderStatus, RequestsStatus};
use serde::Serialize;
use tokio::sync::watch;

use super::socket::Tab;
use super::trial::Fitness;

/// No engine takes more, whatever its tab claims.
const MAX_MEMORY: u64 = 2 << 30;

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
    pub tab: Tab,
    pub fitness: Fitness,
    pub activity: Arc<watch::Sender<Activity>>,
    pub name: Name,
    /// That of its gateway.
    pub zone: Option<Name>,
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

impl Visitor {
    /// Counts work, which the page hears of with its next news.
    pub fn count(&self, change: impl FnOnce(&mut Activity)) {
        self.activity.send_if_modified(|activity| {
            change(activity);
            false
        });
    }

    pub fn memory(&self) -> u64 {
        self.tab.wishes.borrow().memory.min(MAX_MEMORY)
    }

    pub fn status(&self) -> ProviderStatus {
        let activity = self.activity.borrow();
        ProviderStatus {
            name: self.name.clone(),
            zone: self.zone.clone(),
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
