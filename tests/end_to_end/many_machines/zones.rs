//! A stored job keeps its zone and replicas.

use cmm::internal::JobSpec;
use cmm::{Error, Job, Options, Server};
use cmm_cluster::executor::{ExecutorBridge, ExecutorHandle};

use super::proxy::Proxy;
use super::rig::{CHURN, Rig, count};
use crate::stored_rules::{assert_as_then, fixtures};
use crate::support::wait_for;

const WORDS: &str = "n=1000 --range 0..20";

/// Pauses a job with these options before any provider is there.
fn paused(options: &str) -> Rig {
    let rig = Rig::new(CHURN);
    rig.cmmc(&format!("run p.cmm {WORDS} --checkpoint c --pause-after 100 {options}")).fails(75, "paused");
    rig
}

/// What `cmmc inspect` shows of the zone and the replicas.
fn kept(rig: &Rig) -> String {
    let shown = rig.folder.cmmc("inspect c").ok();
    shown.split_inclusive('\n').filter(|line| line.starts_with("zone:") || line.starts_with("replicas:")).collect()
}

#[test]
fn nothing_of_a_zoned_checkpoint_goes_outside_its_zone() {
    let rig = paused("--zone lab");
    rig.folder.cmmc("resume c --pause-after 100").fails(75, "paused");
    assert_eq!(kept(&rig), "zone: lab\n");
    let (stored, outside) = (rig.folder.bytes("c"), Proxy::watching(&rig));
    let _providers = [rig.provider("outsider", &outside.server), rig.provider("insider", "--zone lab")];
    let before = outside.received();
    for words in ["resume c", "resume c --zone lab", "resume c --only 7", &format!("run p.cmm {WORDS} --checkpoint c")]
    {
        rig.folder.write("c", &stored);
        let ended = rig.cmmc(&format!("{words} --no-local --stats"));
        assert!(ended.status == 0 && count(&ended, "provider insider") > 0, "{words}: {}", ended.err);
    }
    // This is shorter than any announcement.
    assert!(outside.received() - before < 100, "{} bytes", outside.received() - before);
}

#[test]
fn only_any_zone_lets_a_job_leave_its_zone() {
    let rig = paused("--zone lab");
    let stored = rig.folder.bytes("c");
    rig.cmmc("resume c --zone cloud").fails(2, "kept to the zone `lab`, and leaving that takes --any-zone");
    assert!(rig.folder.bytes("c") == stored);

    rig.cmmc("resume c --any-zone --pause-after 100").fails(75, " --any-zone\n");
    assert_eq!(kept(&rig), "zone: lab\n", "the leave holds for one run");
    rig.cmmc("resume c --any-zone --zone cloud --pause-after 100").fails(75, "paused");
    assert_eq!(kept(&rig), "zone: cloud\n");

    let _outsider = rig.provider("outsider", "");
    rig.assert_as_local(&rig.cmmc("resume c --any-zone --no-local --stats"), WORDS);
}

#[test]
fn a_checkpoint_keeps_its_replicas_and_takes_a_zone_that_it_is_given_later() {
    let rig = paused("--replicas 2");
    assert_eq!(kept(&rig), "replicas: 2\n");
    let mut job = rig.start("resume c --no-local --zone lab");
    job.await_text("--replicas 2 needs that many providers");
    job.signal("TERM");
    job.finish().fails(75, "paused");
    assert_eq!(kept(&rig), "zone: lab\nreplicas: 2\n");
    rig.cmmc("resume c --replicas 1 --pause-after 100").fails(75, "paused");
    assert_eq!(kept(&rig), "zone: lab\n");
}

#[test]
fn a_checkpoint_of_version_1_goes_to_a_server_only_when_told_where() {
    let rig = Rig::with(fixtures(), "-js -sd store");
    rig.folder.cmmc("resume repeats.ckpt --pause-after 100").fails(75, "paused");
    let again = "run draws.cmm --each k=50,50,70,50 --runs 2 --seed 3 --columns 3 --checkpoint repeats.ckpt";
    for words in ["resume repeats.ckpt", "resume repeats.ckpt --only 1", again] {
        rig.cmmc(words).fails(2, "using providers needs --zone or --any-zone");
    }
    let job = Job::from_bytes(&rig.folder.bytes("repeats.ckpt")).unwrap();
    let refused = job.run(&Options::new().server(Server::new(&rig.url))).unwrap_err().to_string();
    assert!(refused.ends_with("using providers needs `zone` or `any_zone`"), "{refused}");
    job.run(&Options::new().server(Server::new(&rig.url).any_zone())).unwrap();

    let _insider = rig.provider("insider", "--zone lab");
    assert_as_then(&rig.folder, "repeats", &rig.cmmc("resume repeats.ckpt --zone lab --no-local --stats"));
}

#[test]
fn a_stored_file_of_version_2_shows_its_zone_and_replicas() {
    let shown = fixtures().cmmc("inspect common.ckpt").ok();
    assert!(shown.contains("\nzone: lab\nreplicas: 2\n"), "{shown}");
}

#[test]
fn a_host_s_paused_job_keeps_its_zone_and_replicas_in_its_bytes() {
    let rig = Rig::new(CHURN);
    let job = cmm::compile(CHURN).unwrap().job().input("n", 1000).range(0..20).build().unwrap();
    let server = Server::new(&rig.url);
    let pause = |job: &Job, options: Options| match job.run(&options.pause_after(100)) {
        Err(Error::Paused(paused)) => Job::from_bytes(&paused.to_bytes()).unwrap(),
        other => panic!("{other:?}"),
    };
    let zoned = pause(&job, Options::new().server(server.clone().zone("lab").replicas(2)));
    let later = pause(&pause(&zoned, Options::new()), Options::new().server(server.clone()));
    rig.folder.write("c", later.to_bytes());
    assert_eq!(kept(&rig), "zone: lab\nreplicas: 2\n");

    let outside = Proxy::watching(&rig);
    let _providers =
        [rig.provider("outsider", &outside.server), rig.provider("a", "--zone lab"), rig.provider("b", "--zone lab")];
    let before = outside.received();
    let output = job.run(&Options::new().server(server.no_local()).checkpoint(rig.folder.path("c"))).unwrap();
    assert!(outside.received() - before < 100, "{} bytes", outside.received() - before);
    assert_eq!(output.to_vec::<i64>().unwrap(), job.run(&Options::new()).unwrap().to_vec::<i64>().unwrap());
}

/// Python and C set their options through a `JobSpec`.
#[test]
fn hosts_in_other_languages_leave_a_zone_only_with_any_zone() {
    let rig = paused("--zone lab");
    let run = |options: &[(&str, &str)], executor: Option<&ExecutorHandle>| {
        let mut spec = JobSpec::new(&cmm::load(rig.folder.path("p.cmm"))?);
        spec.input("n", &1000)?;
        for (name, text) in
            [("range", "0..20"), ("checkpoint", rig.folder.path("c").to_str().unwrap())].iter().chain(options)
        {
            assert!(spec.set(name, text)?);
        }
        if let Some(executor) = executor {
            assert!(spec.set("no_local", "true")?);
            spec.use_executor(executor.clone());
        }
        let (job, options) = spec.finish()?;
        job.build()?.run(&options)
    };
    let refusal = "the job is kept to the zone `lab`, and leaving that takes `any_zone`";
    let elsewhere = [("server", rig.url.as_str()), ("zone", "cloud"), ("any_zone", "true")];
    assert_eq!(run(&elsewhere[..2], None).unwrap_err().to_string(), refusal);
    let (_, executor) = ExecutorBridge::new(1, 1);
    assert_eq!(run(&[], Some(&executor)).unwrap_err().to_string(), refusal);
    let on_an_executor = run(&[("any_zone", "true"), ("timeout", "1ms")], Some(&executor));
    assert!(matches!(on_an_executor, Err(Error::Timeout)), "{on_an_executor:?}");
    assert_eq!(run(&elsewhere[2..], None).unwrap_err().to_string(), "`any_zone` needs `server` or `swarm`");
    run(&elsewhere, None).unwrap();
    assert_eq!(kept(&rig), "zone: cloud\n");
}

#[test]
fn a_zone_that_no_provider_serves_is_named_with_the_nearest_even_by_a_short_job() {
    let rig = Rig::new("<<1;");
    rig.cmmc("run p.cmm --zone lab").fails(0, "serves the zone `lab`; none of them is in any zone\n");
    let _providers = [rig.provider("a", "--zone lab"), rig.provider("b", "--zone office")];
    let warning = "warning: no provider on the server serves the zone `lba`; the nearest that one serves is `lab`\n";
    wait_for("both to answer", || (rig.cmmc("run p.cmm --zone lba").err == warning).then_some(()));
    wait_for("a run that has no warning", || rig.cmmc("run p.cmm --zone lab").err.is_empty().then_some(()));
    rig.job("--zone lba").await_text("serves the zone `lba`");
}
