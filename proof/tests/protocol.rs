//! The protocol's state machines on a fake clock, through loss, delay, stalls, crashes and lies.

use std::io;
use std::time::Duration;

use cmm_job::{Job, Output};
use cmm_proof::Choices;
use cmm_proof::cluster::{self, Cluster, Ending, Faults, Harm};
use cmm_protocol::RemoteOptions;
use cmm_runtime::{Outcome, RunConfig, Sink};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);

struct Bytes(Vec<u8>);

impl Sink for Bytes {
    fn output(&mut self, output: Output<'_>) -> io::Result<()> {
        self.0.extend(output.as_bytes());
        Ok(())
    }
}

/// Runs the cluster to its end, which must be that of a run on one machine.
fn assert_ends_as_alone(cluster: &mut Cluster<'_>, job: &Job, story: &str) {
    cluster.run_until(HOUR, |_| false);
    let mut output = Bytes(Vec::new());
    let alone = cmm_runtime::run(job, &RunConfig::default(), &mut output).unwrap();
    let ending = match alone.outcome {
        Outcome::Trapped { microtask, .. } => Ending::Trapped(microtask),
        _ => Ending::Done,
    };
    let consumer = &cluster.consumer;
    assert_eq!(
        (&consumer.ending, consumer.steps()),
        (&Some(ending), alone.stats.steps),
        "{story}: {:#?}",
        consumer.warnings
    );
    assert!(consumer.output == output.0 || !alone.state.job().is_last_round(), "{story}: the output differs");
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("CMM_SEEDS").map_or(150, |count| count.parse().expect("it is a number"))
}

/// For a minute anything may happen. With `lies`, the first provider lies all along, and replicas must outvote it.
/// The result is the warnings.
fn survive(seed: u64, lies: bool) -> Vec<String> {
    let mut choices = Choices::seeded(seed);
    let replicas = choices.pick(if lies { &[2, 2, 3] } else { &[1, 1, 2] });
    // A work unit is cut short only after millions of steps.
    let (microtasks, length) =
        if replicas > 1 && choices.chance(15) { (3, 500_000) } else { (1 + choices.below(40), 2000) };
    let job = cluster::job(microtasks, length, &mut choices);
    let count = replicas as u64 + u64::from(lies) + choices.below(3);
    let speeds: Vec<_> = (0..count).map(|_| length as u64 * choices.pick(&[5, 10, 20, 100])).collect();
    let faults = Faults {
        lost: choices.pick(&[0, 2, 20]),
        doubled: choices.pick(&[0, 100]),
        max_delay: Duration::from_millis(choices.pick(&[0, 30, 400])),
        forged: 0,
    };
    let story = format!("seed {seed}, {replicas} replicas, speeds {speeds:?}, {faults:?}");
    let options = RemoteOptions { replicas: replicas.try_into().unwrap(), ..RemoteOptions::default() };
    let mut cluster = Cluster::new(&job, options, &speeds, Choices::about(seed, "network"));
    cluster.network.faults = faults;
    cluster.providers[0].lies = if lies { choices.pick(&[10, 50, 100]) } else { 0 };
    cluster.providers[0].lies_only_in_results = choices.chance(50);

    // Three crashes in a row would rightly bar a provider from a microtask.
    let mut crashes = vec![0; speeds.len()];
    while cluster.now < 60 * SECOND && cluster.consumer.ending.is_none() {
        cluster.run_until(Duration::from_millis(20 + choices.below(4000)), |_| false);
        let (victim, freeze) = (choices.below(count) as usize, Harm::Freeze(choices.pick(&[1, 4, 12]) * SECOND));
        let harm = choices.pick(&[Harm::Vanish, Harm::Leave, Harm::Crash, Harm::Stall, freeze]);
        crashes[victim] += u32::from(harm == Harm::Crash);
        if harm != Harm::Crash || crashes[victim] < 3 {
            cluster.providers[victim].harm(harm, cluster.now);
        }
    }
    cluster.network.faults.lost = 0;
    assert_ends_as_alone(&mut cluster, &job, &story);
    let blames_the_honest =
        |warning: &&String| warning.contains("is dropped") && !(lies && warning.starts_with("provider 0 "));
    assert_eq!(cluster.consumer.warnings.iter().find(blames_the_honest), None, "{story}");
    cluster.consumer.warnings
}

fn count(warnings: &[String], words: &str) -> usize {
    warnings.iter().filter(|warning| warning.contains(words)).count()
}

#[test]
fn loss_delay_stalls_and_crashes_change_no_bit() {
    let warnings: Vec<_> = seeds().flat_map(|seed| survive(seed, false)).collect();
    assert!(count(&warnings, "no progress") > 10, "too few stalls were met");
}

#[test]
fn replicas_outvote_a_provider_that_flips_bits() {
    let warnings: Vec<_> = seeds().flat_map(|seed| survive(seed, true)).collect();
    let caught = ["makes no sense", "a wrong result"].map(|words| count(&warnings, words));
    assert!(caught.iter().all(|count| *count >= 20), "too few lies of one kind were met: {caught:?}");
}

/// A job that neither traps nor has rounds, on one provider that has been at work for a while. A second one is frozen.
fn under_way(microtasks: u64, length: i32) -> (Cluster<'static>, Job) {
    let job = cluster::job(microtasks, length, &mut Choices::from_bytes(&[99, 3]));
    let mut cluster = Cluster::new(&job, RemoteOptions::default(), &[10_000; 2], Choices::seeded(0));
    cluster.providers[1].harm(Harm::Freeze(HOUR), Duration::ZERO);
    cluster.run_until(5 * SECOND, |_| false);
    cluster.run_until(SECOND, |cluster| cluster.providers[0].is_busy());
    assert!(cluster.providers[0].is_busy() && cluster.consumer.ending.is_none());
    (cluster, job)
}

/// The seconds until a second provider has taken the first one's microtask over, and the warnings.
fn rescued_after(harm: Harm) -> (u64, Vec<String>) {
    let (mut cluster, job) = under_way(1, 50_000);
    let harmed = cluster.now;
    cluster.providers[0].harm(harm, harmed);
    cluster.providers[1].harm(Harm::Freeze(Duration::ZERO), harmed);
    cluster.run_until(HOUR, |cluster| cluster.providers[1].is_busy());
    let waited = cluster.now - harmed;
    assert_ends_as_alone(&mut cluster, &job, "");
    let wasted = cluster.providers.iter().map(|provider| provider.steps).sum::<u64>() - cluster.consumer.steps();
    assert!(wasted <= 3000, "{wasted} steps are more than those since the last snapshot");
    (waited.as_secs_f64().round() as u64, cluster.consumer.warnings)
}

#[test]
fn a_silent_provider_s_work_goes_on_from_its_last_snapshot_after_5_s() {
    assert_eq!(rescued_after(Harm::Freeze(HOUR)), (5, vec![]));
}

#[test]
fn a_provider_with_heartbeats_but_no_progress_loses_its_work_after_10_s() {
    let warning = "provider 0 has made no progress for 10s; its work goes on elsewhere";
    assert_eq!(rescued_after(Harm::Stall), (10, vec![warning.into()]));
}

#[test]
fn a_provider_whose_worker_stalls_before_it_has_begun_is_tried_again_after_2_minutes() {
    let job = cluster::job(4, 100, &mut Choices::from_bytes(&[99, 3]));
    let mut cluster = Cluster::new(&job, RemoteOptions::default(), &[10_000], Choices::seeded(0));
    cluster.providers[0].stalls_at_start = true;
    assert_ends_as_alone(&mut cluster, &job, "");
    assert_eq!(count(&cluster.consumer.warnings, "has made no progress for 120s"), 1);
}

#[test]
fn a_provider_stops_working_for_a_consumer_that_has_been_silent_for_10_s() {
    let (mut cluster, _) = under_way(1, 50_000);
    let frozen = cluster.now;
    cluster.consumer.is_frozen = true;
    cluster.run_until(HOUR, |cluster| !cluster.providers[0].is_serving());
    assert_eq!((cluster.now - frozen).as_secs_f64().round(), 10.0);
}

#[test]
fn a_lost_frame_costs_only_time() {
    let (mut cluster, job) = under_way(20, 2000);
    cluster.network.faults.lost = 1000;
    cluster.run_until(SECOND, |cluster| cluster.network.lost > 0);
    cluster.network.faults.lost = 0;
    assert_ends_as_alone(&mut cluster, &job, "");
    assert!(cluster.network.lost > 0);
}

#[test]
fn a_microtask_that_crashes_every_provider_ends_the_job() {
    let job = cluster::job(4, 100, &mut Choices::from_bytes(&[99, 3]));
    let mut cluster = Cluster::new(&job, RemoteOptions::default(), &[10_000; 2], Choices::seeded(0));
    cluster.providers.iter_mut().for_each(|provider| provider.crashes_at = Some(3));
    cluster.run_until(HOUR, |_| false);
    assert_eq!(cluster.consumer.ending, Some(Ending::Failed("microtask 3: on 0, its worker died, 3 times".into())));
}
