//! Forged messages from the network.

use std::time::Duration;

use cmm_data::read::Request;
use cmm_protocol::RemoteOptions;
use cmm_protocol::discovery::{Announcement, Offer, Opening};
use cmm_protocol::status::StatusReply;

use crate::Choices;
use crate::cluster::{self, Cluster, Ending, Faults};

/// The bytes steer a whole run, in which frames are forged in both directions. Those carry every message of a session:
/// the job's parts, commands, work units, reports and snapshots. No machine may panic, whatever becomes of the job.
pub fn session(bytes: &[u8]) -> bool {
    let mut choices = Choices::from_bytes(bytes);
    let job = cluster::job(1 + choices.below(12), 40, &mut choices);
    let options =
        RemoteOptions { replicas: choices.pick(&[1, 1, 2]).try_into().expect("it is not 0"), ..Default::default() };
    let forged = choices.pick(&[5, 30, 150]);
    let mut cluster = Cluster::new(&job, options, &[3000, 1000], choices);
    cluster.network.faults = Faults { forged, ..Faults::default() };
    cluster.run_until(Duration::from_secs(8), |_| false);
    cluster.consumer.warnings.iter().for_each(|warning| assert_printable(warning));
    cluster.consumer.ending == Some(Ending::Done)
}

/// The bytes are a message that is sent outside any session: an announcement, an offer, an answer about a machine's
/// status, the first frame of a swarm's stream, or a request on `cmm.invoke`. Names from these go into subjects and onto terminals.
pub fn json_message(bytes: &[u8]) -> bool {
    let mut names = Vec::new();
    let (mut announcement, mut offer) =
        (serde_json::from_slice::<Announcement>(bytes).ok(), serde_json::from_slice::<Offer>(bytes).ok());
    let opening = serde_json::from_slice(bytes);
    let is_opening = opening.is_ok();
    match opening {
        Ok(Opening::Announce(announced)) => {
            announced.zone.iter().chain([&announced.status.id]).for_each(|name| assert_printable(name.as_str()));
            announcement = Some(announced.announcement);
        }
        Ok(Opening::Offer(offered)) => offer = Some(offered),
        Ok(Opening::Part { session, .. }) => names.push(session.to_string()),
        Ok(Opening::Status | Opening::PutModule(_) | Opening::GetModule(_) | Opening::Invoke) | Err(_) => {}
    }
    if let Some(announcement) = announcement {
        announcement.versions.decline_reason();
        names.push(announcement.job.to_string());
    }
    if let Some(offer) = offer {
        offer.suits(&RemoteOptions::default());
        names.push(offer.session.to_string());
        assert_printable(offer.name.as_str());
    }
    let status = serde_json::from_slice(bytes);
    match &status {
        Ok(StatusReply::Provider(provider)) => assert_printable(&format!("{}{}", provider.name, provider.engine)),
        Ok(StatusReply::Job(job)) => assert_printable(job.id.as_str()),
        Err(_) => {}
    }
    for name in &names {
        assert!(
            !name.is_empty() && !name.contains(['.', '*', '>', ' ', '\r', '\n']),
            "{name:?} is no token of a subject"
        );
    }
    let request = Request::read(bytes, Some(std::num::NonZeroUsize::MIN));
    if let Ok(Request { options, .. }) = &request {
        let names_a_place =
            options.run.checkpoint.is_some() || options.run.device.is_some() || options.server.has_network();
        assert!(options.run.threads.is_none_or(|threads| threads.get() == 1));
        assert!(!names_a_place && options.run.timeout.is_none_or(|timeout| timeout.as_secs() <= 3600));
    }
    !names.is_empty() || is_opening || status.is_ok() || request.is_ok()
}

fn assert_printable(text: &str) {
    assert!(!text.contains(char::is_control), "a stranger's control codes reach the terminal: {text:?}");
}
