//! After any events, the replicator's indices give what a walk over all workers and slots would.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{BufferLimits, Ledger, OutputPosition};

const PROVIDERS: usize = 6;
const WORKERS: usize = 16;

fn provider(key: usize) -> Arc<str> {
    (key * key / 3 % PROVIDERS).to_string().into()
}

fn speed(key: usize) -> u64 {
    10 << (key * key / 3 % PROVIDERS)
}

fn check(replicator: &Replicator<usize, ()>) {
    let replicas = replicator.replicas;
    let present: Vec<_> = (0..WORKERS).filter(|&key| replicator.workers.get(key).is_some()).collect();
    let count_of = |name: usize| present.iter().filter(|&&key| *provider(key) == name.to_string()).count();
    let fits = |&units: &usize| (0..PROVIDERS).map(|name| count_of(name).min(units)).sum::<usize>() >= units * replicas;
    assert_eq!(Some(replicator.slots.len()), (0..=WORKERS).rfind(fits));

    let speeds: BTreeSet<_> = present.iter().map(|&key| speed(key)).collect();
    let ceiling = speeds.into_iter().nth_back(replicas - 1).unwrap_or(0);
    let tasks = || replicator.slots.values().flat_map(|slot| &slot.task);
    for &key in &present {
        let starts: Vec<_> =
            tasks().filter(|task| task.runners.contains(&key)).map(|task| task.unit.span.start).collect();
        assert_eq!(starts, Vec::from_iter(replicator.current_microtask(key)));
    }
    for task in tasks() {
        let running: BTreeSet<_> = task.runners.iter().map(|&key| provider(key)).collect();
        assert!(running.len() == task.runners.len() && !running.iter().any(|name| task.votes.has_voted(name)));
        let is_new = |&&key: &&usize| !running.contains(&provider(key)) && !task.votes.has_voted(&provider(key));
        for &idle in present.iter().filter(|&&key| replicator.current_microtask(key).is_none()).filter(is_new) {
            let peers = task.runners.iter().filter(|&&key| speed(key) >= speed(idle).min(ceiling) / OVERTAKING).count();
            assert!(peers + task.votes.lead() >= replicas, "worker {idle} could have helped");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_worker_is_idle_that_a_task_could_use(
        replicas in 1..4_usize,
        events in prop::collection::vec((0..12, 0..WORKERS), 0..200),
    ) {
        let scheduler = &mut Scheduler::<Vec<OutputPosition>, ()>::new(Ledger::new(1000), BufferLimits::default());
        let mut replicator = Replicator::new(replicas, false);
        for (kind, key) in events {
            let task = replicator.workers.get(key).and_then(|worker| replicator.task(worker.slot?));
            match (kind, task.map(|task| task.unit.clone())) {
                (0..=1, _) => replicator.leave(scheduler, key, kind == 0),
                (2, _) => replicator.discard_votes(&provider(key)),
                (3..=5, _) => replicator.join(scheduler, key, &provider(key), speed(key)),
                (_, Some(unit)) => {
                    let report = WorkerReport { returned: vec![unit.span], ..WorkerReport::default() };
                    let digest = [u8::from(kind == 6); 32];
                    let vote = Vote { unit: unit.id, report, digest, next_unit_time: Duration::ZERO };
                    if let Some(agreed) = replicator.vote(scheduler, key, vote) {
                        scheduler.report(agreed.slot, agreed.report);
                    }
                }
                (_, None) => {}
            }
            for (slot, command) in scheduler.take_commands() {
                replicator.command(scheduler, slot, command);
            }
            replicator.assign_workers(scheduler);
            check(&replicator);
        }
    }
}
