//! Modules by their ids, and inputs that providers pass on.

use super::super::large::{FOLD, MEGABYTE, write_input};
use super::super::rig::CHURN;
use super::office::{Office, names};
use crate::support::wait_for;

#[test]
fn a_module_outlasts_its_submitter_any_one_holder_and_a_restart() {
    let office = Office::new(CHURN);
    let [submitter, own, a, b] = [(); 4].map(|()| office.machine());
    let first = a.provider("a", "");
    assert!(submitter.cmmc("submit p.cmm").err.contains("only one member holds the module"));
    let second = b.provider("b", "");
    let submitted = wait_for("two holders", || Some(submitter.cmmc("submit p.cmm")).filter(|it| it.err.is_empty()));
    let run = format!("run {} n=7 --runs 4 --no-local --stats", submitted.ok().trim());
    submitter.set_cut_off(true);
    drop(first);
    office.assert_as_local(&own.cmmc(&run), "n=7 --runs 4");
    drop(second);
    let _restarted = a.provider("a", "");
    office.assert_as_local(&own.cmmc(&run), "n=7 --runs 4");

    let unknown = "ab".repeat(32);
    own.cmmc(&format!("run {unknown}")).fails(2, &format!("the swarm has no module with the id {unknown}"));
    office.folder.shell("for file in data*/cmm/modules/*/*; do echo damage >>$file; done").ok();
    own.cmmc(&run).fails(2, "the swarm has no module");
}

#[test]
fn providers_pass_an_input_on_within_their_zone() {
    let office = Office::new(FOLD);
    write_input(&office.folder, 2);
    let (own, outside, lab) = (office.machine(), office.machine(), [(); 4].map(|()| office.machine()));
    let _outsider = outside.provider("outsider", "--zone shop");
    let _providers: Vec<_> =
        lab.iter().enumerate().map(|(n, it)| it.provider(&format!("p{n}"), "--zone lab")).collect();
    own.await_status("", |status| names(status).len() == 5);
    // With replicas all need it.
    let words = "xs=@xs.npy turns=1 --range 0..8";
    office.assert_as_local(&own.job(&format!("{words} --zone lab --replicas 4")).finish(), words);
    let megabytes = |bytes: usize| bytes / MEGABYTE;
    assert_eq!((megabytes(own.namespace.carried()[1]), megabytes(outside.namespace.carried()[0])), (2, 0));
    assert_eq!(lab.each_ref().map(|machine| megabytes(machine.namespace.carried()[0])), [2; 4]);

    let mut misspelt = own.job(&format!("{words} --zone Lab"));
    misspelt.await_text("no provider in the swarm serves the zone `Lab`; the nearest that one serves is `lab`");
}

#[test]
fn a_provider_whose_source_dies_or_cannot_be_reached_turns_to_the_consumer() {
    let office = Office::new(FOLD);
    write_input(&office.folder, 2);
    let [own, source, a, b] = [(); 4].map(|()| office.machine());
    own.shell("tc qdisc add dev line root tbf rate 2mbit burst 16k latency 200ms");
    b.shell(&format!("ip route add unreachable {}; ip route add unreachable {}", source.ip, a.ip));
    let first = source.provider("source", "");
    let words = "xs=@xs.npy turns=1 --range 0..8";
    let job = own.job(&format!("{words} --replicas 2"));
    wait_for("the transfer", || (source.namespace.carried()[0] > MEGABYTE / 5).then_some(()));
    let _second = a.provider("a", "");
    wait_for("the relay", || (source.namespace.carried()[1] > MEGABYTE / 5).then_some(()));
    let _third = b.provider("b", "");
    drop(first);
    own.shell("tc qdisc del dev line root");
    office.assert_as_local(&job.finish(), words);
}

#[test]
#[ignore = "slow"]
fn a_large_module_reaches_five_holders_over_a_slow_line() {
    let numbers: Vec<_> = (0..60_000).map(|number| format!("{number}.5")).collect();
    let office = Office::new(&format!("const double[] xs := {{{}}};\n<<xs[rangeLowerBound];", numbers.join(", ")));
    let (own, others) = (office.machine(), [(); 5].map(|()| office.machine()));
    let _providers: Vec<_> =
        others.iter().zip(0..).map(|(it, number)| it.provider(&format!("p{number}"), "")).collect();
    own.await_status("", |status| status["providers"].as_array().unwrap().len() == 5);
    own.shell("tc qdisc add dev line root tbf rate 1mbit burst 16k latency 400ms");
    let ended = own.cmmc("submit p.cmm");
    assert_eq!((ended.status, ended.err.as_str()), (0, ""));
}
