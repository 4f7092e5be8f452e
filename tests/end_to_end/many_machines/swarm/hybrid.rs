//! A swarm and a server in one run.

use super::super::rig::{CHURN, count};
use super::office::{Office, SWARM, names};

#[test]
fn a_job_uses_both_networks_and_a_provider_on_both_counts_once() {
    let office = Office::new(CHURN);
    let (own, near, far) = (office.routed_machine(0), office.routed_machine(0), office.routed_machine(1));
    let _server = far.serve("nats-server", &["-js", "-sd", "store"]);
    let server = format!("--server {}", far.ip);
    let both = format!("{SWARM} {server}");
    let _providers = [near.provider("near", ""), far.provider("far", &server), near.provider("twice", &both)];
    own.await_status(&both, |status| names(status) == ["far", "near", "twice"]);

    let words = "n=1000 --runs 20";
    let mut job = own.job(&format!("{words} {both} --replicas 4"));
    job.await_text("--replicas 4 needs that many providers, but");
    let status = own.await_status(&both, |status| status["jobs"][0]["providers"] == 3 && names(status).len() == 3);
    assert_eq!(status["jobs"].as_array().unwrap().len(), 1);
    assert!(status["providers"].as_array().unwrap().iter().all(|provider| provider["jobs"] == 1), "{status}");
    drop(job);
    let ended = own.job(&format!("{words} {both} --replicas 3")).finish();
    office.assert_as_local(&ended, words);
    assert_eq!(["near", "far", "twice"].map(|name| count(&ended, &format!("provider {name}"))), [20; 3]);

    let id = own.cmmc(&format!("submit p.cmm {both}")).ok();
    for network in [SWARM, &server, &both] {
        office.assert_as_local(&own.cmmc(&format!("run {id} {words} {network} --stats")), words);
    }
}

#[test]
fn one_missing_network_of_two_is_only_a_warning_and_a_late_server_is_used() {
    let office = Office::new(CHURN);
    let [own, other] = [(); 2].map(|()| office.machine());
    let mut job = own.job(&format!("n=5 --runs 3 {SWARM} --server {}", other.ip));
    job.await_text("the job goes on without the server");
    let server = other.serve("nats-server", &["-js", "-sd", "store"]);
    let provider = other.provider("late", &format!("--server {}", other.ip));
    office.assert_as_local(&job.finish(), "n=5 --runs 3");

    let both = format!("{SWARM} --server {}", other.ip);
    let is_warned = |words: &str, text: &str| {
        let ended = own.cmmc(&format!("{words} {both}"));
        assert!(ended.status == 0 && ended.err.starts_with("warning: ") && ended.err.contains(text), "{}", ended.err);
    };
    ["status", "submit p.cmm"].into_iter().for_each(|words| is_warned(words, "no member of the swarm"));
    drop((server, provider));
    for words in ["status".to_owned(), format!("run {}", "0".repeat(64))] {
        let neither = own.cmmc(&format!("{words} {both}"));
        ["cannot connect", "no member of the swarm"].into_iter().for_each(|cause| neither.fails(4, cause));
    }
    let _provider = other.provider("a", "");
    own.await_status("", |status| names(status) == ["a"]);
    ["status", "submit p.cmm"].into_iter().for_each(|words| is_warned(words, "cannot connect"));
    own.job(&format!("n=5 --runs 3 {SWARM} --server hub --creds missing")).finish().fails(2, "cannot read missing");

    // A wrong password does not pass by waiting.
    let _server = other.serve("nats-server", &["--user", "me", "--pass", "right"]);
    own.cmmc(&format!("submit p.cmm {both}")).fails(4, "the credentials are wrong");
    let ended = own.job(&format!("n=50000000 --runs 3 {both}")).finish();
    assert!(ended.status == 0 && ended.err.contains("without the server\n"), "{}", ended.err);
}
