//! Providers and consumers behind slow lines. These count bytes; `bench/run -s links` has the times.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::large::{FOLD, MEGABYTE, write_input};
use super::namespaces::SlowLine;
use super::proxy::Proxy;
use super::rig::{Logged, Rig};
use crate::support::{Folder, wait_for};

const WITH_INPUT: &str = "xs=@xs.npy turns=1 --range 0..64";

fn line_with_input(rate: &str, megabytes: usize) -> SlowLine {
    let line = SlowLine::new(Folder::with_program(FOLD), rate);
    write_input(&line.folder, megabytes);
    line
}

#[track_caller]
fn assert_as_local(line: &SlowLine, job: Logged, words: &str) {
    let (ended, local) = (job.finish(), line.folder.cmmc(&format!("run p.cmm {words} --stats")));
    assert_eq!(ended.essence(), local.essence(), "{}", ended.err);
    assert!(!ended.err.contains("warning: large") && !line.server.log().contains("Slow Consumer"), "{}", ended.err);
}

fn check_input(rate: &str, megabytes: usize) {
    let line = line_with_input(rate, megabytes);
    let provider = line.provider(true, "--threads 1");
    assert_as_local(&line, line.job(false, &format!("{WITH_INPUT} --no-local")), WITH_INPUT);
    assert!(line.carried()[0] < megabytes * MEGABYTE * 115 / 100, "{:?}", line.carried());
    assert!(!provider.log().contains("lost"), "{}", provider.log());
}

#[test]
fn an_input_arrives_behind_1_mbit_and_crosses_once() {
    check_input("1mbit", 2);
}

#[test]
#[ignore = "slow"]
fn larger_inputs_arrive_behind_4_and_20_mbit() {
    check_input("4mbit", 10);
    check_input("20mbit", 60);
}

#[test]
fn a_transfer_goes_on_where_it_broke_off_also_in_a_zone() {
    let line = line_with_input("4mbit", 3);
    let _provider = line.provider(true, "--threads 1 --zone lab");
    let job = line.job(false, &format!("{WITH_INPUT} --no-local --zone lab"));
    wait_for("half of the input", || (line.carried()[0] > 3 * MEGABYTE / 2).then_some(()));
    line.interrupt();
    assert_as_local(&line, job, WITH_INPUT);
    assert!(line.carried()[0] < 4 * MEGABYTE, "{:?}", line.carried());
}

#[test]
fn a_consumer_behind_1_mbit_uploads_an_input_once_for_two_providers() {
    let line = line_with_input("1mbit", 1);
    let _providers = ["a", "b"].map(|name| line.provider(false, &format!("--threads 1 --name {name}")));
    assert_as_local(&line, line.job(true, &format!("{WITH_INPUT} --no-local --replicas 2")), WITH_INPUT);
    assert!(line.carried()[1] < MEGABYTE * 13 / 10, "{:?}", line.carried());
}

#[test]
fn a_consumer_behind_1_mbit_keeps_many_providers_while_it_sends_each_a_round_s_input() {
    let source = ">>long[] xs; for (int i; i < (xs[0] = 7 ? 4500 : 1); i++) { <<i + rangeLowerBound; }";
    let line = SlowLine::new(Folder::with_program(source), "1mbit");
    line.folder.write("xs.txt", "7\n".repeat(9000));
    let _providers: Vec<_> =
        (0..16).map(|name| line.provider(false, &format!("--threads 1 --engine interp --name p{name}"))).collect();
    let words = "xs=@xs.txt --range 0..2 --rounds 2 --feed xs";
    let job = line.job(true, &format!("{words} --no-local --replicas 16"));
    assert_as_local(&line, job, words);
    // The first input goes to three providers and to the store, and the second to all, once. Heartbeats and
    // acknowledgements are left out, as their number grows with the time that the machine takes.
    let bulk: usize = line.published_from_far().into_iter().filter(|bytes| *bytes > 1000).sum();
    assert_eq!(bulk / 36_000, 2 * (4 + 16), "{bulk}");
}

#[test]
fn results_overtake_a_snapshot_on_a_slow_uplink() {
    let source = "long[2000000] a; long x := rangeLowerBound;
        for (int turn; turn < 200; turn++) { for (int i; i < length(a); i++) { x := x * 31 + a[i] + 1; a[i] := x; } }
        <<x;";
    let line = SlowLine::new(Folder::with_program(source), "1mbit");
    let _provider = line.provider(true, "--threads 2 --cpu-limit 30");
    assert_as_local(&line, line.job(false, "--range 0..2 --no-local"), "--range 0..2");
    // A snapshot of 16 MB had begun to cross, and would have taken two minutes.
    assert!((MEGABYTE / 20..16 * MEGABYTE).contains(&line.carried()[1]), "{:?}", line.carried());
}

#[test]
fn rounds_do_not_wait_for_a_fed_array_to_cross_a_slow_line() {
    let source = ">>long[] xs; long x := length(xs) > 1 ? xs[rangeLowerBound] : rangeLowerBound;
        for (int i; i < 20000; i++) { x := (x * 31 + i) ^ ushr(x, 29); }
        for (int i; i < 250; i++) { <<x + i; }";
    let words = "xs=1 --range 0..2000 --rounds 8 --feed xs -o out.npy";
    let line = SlowLine::new(Folder::with_program(source), "1mbit");
    let _provider = line.provider(true, "--threads 1");
    line.job(false, &format!("{words} --threads 1")).finish().ok();
    let output = line.folder.bytes("out.npy");
    line.folder.cmmc(&format!("run p.cmm {words}")).ok();
    assert!(output == line.folder.bytes("out.npy"));
    // Not even one round's 4 MB have crossed.
    assert!(line.carried().iter().all(|bytes| *bytes < 4 * MEGABYTE), "{:?}", line.carried());
}

#[test]
fn the_progress_shows_an_input_on_its_way() {
    let rig = Rig::new(FOLD);
    let slow = Proxy::meddling(&rig, |message| {
        std::thread::sleep(Duration::from_millis(if message.subject.contains(".DIRECT.GET.") { 40 } else { 0 }));
        vec![message]
    });
    let _provider = rig.provider("a", &slow.server);
    let job = cmm::compile(FOLD).unwrap().job().input("xs", vec![1_i64; 300_000]).input("turns", 1).range(0..1);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let (own, server) = (Arc::clone(&seen), cmm::Server::new(&rig.url).no_local());
    let options = cmm::Options::new()
        .server(server)
        .on_progress(move |it| own.lock().unwrap().push([it.transferred, it.to_transfer]));
    job.build().unwrap().run(&options).unwrap();
    let seen = seen.lock().unwrap();
    assert!(seen.iter().any(|&[sent, all]| all / 100_000 == 24 && (500_000..all).contains(&sent)), "{seen:?}");
}
