//! Members find each other, come, go and are cut off, and jobs end with the local output all the same.

use super::super::rig::{CHURN, LONG, SLOW, count};
use super::office::{Office, address, names};
use crate::support::wait_for;

/// On [`SLOW`] providers this takes longer than any test waits, and on one at full speed a second.
const MANY: &str = "n=4e6 --range 0..200";
const CRAWLING: &str = "--cpu-limit 1 --engine interp";

#[test]
fn five_providers_are_found_with_nothing_but_the_key_and_a_later_one_joins_the_job() {
    let office = Office::new(CHURN);
    let (own, others) = (office.machine(), [(); 6].map(|()| office.machine()));
    let first = ["a", "b", "c", "d", "e"];
    let providers: Vec<_> = first.iter().zip(&others).map(|(name, it)| it.provider(name, CRAWLING)).collect();
    assert_eq!(address(&providers[0]).split_once(':').unwrap().0, others[0].ip);
    let job = own.job(MANY);
    own.await_busy("", &first);
    let status = own.await_status("", |status| status["jobs"][0]["providers"] == 5);
    assert_eq!((names(&status), status["jobs"].as_array().unwrap().len()), (first.to_vec(), 1));
    let sockets = std::fs::read_to_string(format!("/proc/{}/net/tcp", job.id())).unwrap();
    assert!(sockets.contains(" 01 ") && !sockets.contains(" 0A "), "a consumer only dials out:\n{sockets}");

    let _late = others[5].provider("late", "");
    let ended = job.finish();
    office.assert_as_local(&ended, MANY);
    assert!(count(&ended, "provider late") > 0 && !ended.err.contains("warning"), "{}", ended.err);
    own.await_status("", |status| status["jobs"].as_array().unwrap().is_empty());
}

#[test]
fn kills_freezes_and_a_split_that_heals_change_no_bit() {
    let office = Office::new(CHURN);
    let [own, a, b, c] = [(); 4].map(|()| office.machine());
    let (killed, frozen, _cut) = (a.provider("a", CRAWLING), b.provider("b", CRAWLING), c.provider("c", CRAWLING));
    let job = own.job(MANY);
    own.await_busy("", &["a", "b", "c"]);
    killed.signal("KILL");
    frozen.signal("STOP");
    c.set_cut_off(true);
    let mut job = job;
    job.await_text("there is no provider that fits the job");
    // Both halves give each other up before the network heals.
    c.await_status("", |status| names(status) == ["c"] && status["providers"][0]["jobs"] == 0);
    frozen.signal("CONT");
    c.set_cut_off(false);
    own.await_status("", |status| status["jobs"][0]["providers"] == 2);
    own.await_busy("", &["b", "c"]);
    let _rescuer = a.provider("rescuer", "");
    office.assert_as_local(&job.finish(), MANY);
}

#[test]
fn one_peer_leads_to_everyone_on_another_subnet_and_may_die() {
    let office = Office::new(CHURN);
    let (own, far) = (office.routed_machine(0), [(); 3].map(|()| office.routed_machine(1)));
    own.cmmc("status").fails(4, "blocks multicast, give --peer");
    // It may name itself, as when all machines have one command line.
    let seed = format!("--peer {}:4711", far[0].ip);
    let first = far[0].provider("first", &format!("{CRAWLING} --listen 4711 {seed}"));
    far[0].cmmc("provide --listen 4711").fails(4, "cannot listen on 0.0.0.0:4711");
    let second = far[1].provider("second", CRAWLING);
    own.await_status(&seed, |status| names(status) == ["first", "second"]);
    let job = own.job(&format!("{MANY} {seed}"));
    own.await_busy(&seed, &["first", "second"]);
    assert!(!first.log().contains("warning"), "{}", first.log());
    first.signal("KILL");
    // Only the DHT can tell the consumer of this one.
    let _third = far[2].provider("third", &format!("--peer {}", address(&second)));
    let ended = job.finish();
    office.assert_as_local(&ended, MANY);
    assert!(count(&ended, "provider third") > 0, "{}", ended.err);
    own.job(&format!("{MANY} {seed}")).finish().fails(4, &format!("{}:4711 cannot be reached", far[0].ip));
}

/// It needs a release build, as unoptimised handshakes between so many members use up two cores.
#[test]
#[ignore = "slow"]
fn one_peer_leads_to_more_members_than_a_lookup_gives() {
    let office = Office::new(CHURN);
    let (own, far) = (office.routed_machine(0), office.routed_machine(1));
    let providers: Vec<_> = (0..60).map(|number| far.provider(&format!("p{number}"), "--engine interp")).collect();
    own.await_status(&format!("--peer {}", address(&providers[17])), |status| names(status).len() == 60);
}

#[test]
fn a_microtask_moves_off_a_provider_that_leaves_and_through_a_checkpoint() {
    let office = Office::new(CHURN);
    let [own, other] = [(); 2].map(|()| office.machine());
    let leaver = other.provider("leaver", SLOW);
    let job = own.job(&format!("{LONG} --snapshot-every 1h --checkpoint c"));
    own.await_busy("", &["leaver"]);
    leaver.signal("TERM");
    assert_eq!(leaver.finish().status, 0);
    job.signal("TERM");
    job.finish().fails(75, "resume c --swarm office.key --no-local");
    let key = office.folder.text("office.key");
    let digits = key.trim_end().rsplit(':').next().unwrap();
    assert!(!String::from_utf8_lossy(&office.folder.bytes("c")).contains(digits));
    assert!(office.folder.cmmc("inspect c").ok().contains("at p.cmm:"), "only the leaver can have sent the snapshot");

    let _rescuer = other.provider("rescuer", "");
    let ended = own.cmmc("resume c --no-local --stats");
    office.assert_as_local(&ended, LONG);
    assert_eq!(count(&ended, "provider rescuer"), 1);
}

#[test]
fn a_run_that_finds_nobody_says_what_to_try_and_waits() {
    let office = Office::new(CHURN);
    let own = office.machine();
    let mut job = own.job("n=5 --runs 3");
    job.await_text("no member of the swarm has been found: start `cmmc provide --swarm`");
    // Without a network, loopback and a named peer still do.
    let provider = own.provider("here", "--listen 127.0.0.1");
    let ended =
        own.job(&format!("n=5 --runs 3 --peer {}", address(&provider).replace("127.0.0.1", "localhost"))).finish();
    office.assert_as_local(&ended, "n=5 --runs 3");
    assert!(!job.has_ended());
    let _provider = own.provider("beside", "");
    wait_for("the job", || job.has_ended().then_some(()));
    office.assert_as_local(&job.finish(), "n=5 --runs 3");
}

#[test]
fn members_are_found_beside_containers_bridges_and_after_their_peer_has_started_again() {
    let office = Office::new(CHURN);
    let (own, far) = (office.routed_machine(0), office.routed_machine(1));
    let bridges =
        "for n in $(seq 17 36); do ip link add br$n up type bridge; ip address add 172.$n.0.1/16 dev br$n; done";
    [&own, &far].into_iter().for_each(|machine| machine.shell(bridges));
    let hub = own.provider("hub", "--listen 4711");
    let peer = format!("--peer {}:4711", own.ip);
    let _far = far.provider("far", &format!("--listen 4711,[::]:4711 {peer}"));
    let finds = |wanted: [&str; 2]| {
        own.await_status(&peer, |status| names(status) == wanted);
        own.job(&format!("n=5 --runs 3 --replicas 2 {peer}")).finish().ok();
    };
    finds(["far", "hub"]);
    drop(hub);
    let _hub = own.provider("new", "--listen 4711");
    finds(["far", "new"]);
}
