//! `cmmc sim` and `cmmc run --trace`. Times here are simulated, so they are exact.

use std::fs;

use serde_json::Value;

use crate::support::{Folder, ROOT, with_growing_factor};

fn folder(scenario: &str) -> Folder {
    let folder = Folder::with_program("");
    folder.write("s.toml", scenario);
    folder
}

#[track_caller]
fn report(folder: &Folder, words: &str) -> Value {
    serde_json::from_str(&folder.cmmc(&format!("sim --json {words}")).ok()).unwrap()
}

const FREE_MESSAGES: &str = "consumer_message_time = 0\nserver_message_time = 0\n";
const COSTLY_MESSAGES: &str = "# The default message_time holds.";

/// A scenario of these groups and jobs. Unless it says otherwise, providers have one core of 1,000 steps a second, and
/// messages take no time.
fn scenario(groups: &[&str], jobs: &[&str], rest: &str) -> String {
    let group = |keys: &&str| {
        let usual = ["count = 1", "cores = 1", "speed = 1000"].into_iter().filter(|usual| !keys.contains(&usual[..7]));
        format!("{{ {} }}", usual.chain(Some(*keys).filter(|keys| !keys.is_empty())).collect::<Vec<_>>().join(", "))
    };
    let groups: Vec<_> = groups.iter().map(group).collect();
    let costs = if rest.contains("message_time") { "" } else { FREE_MESSAGES };
    format!("providers = [{}]\njobs = [{{ {} }}]\n{rest}\n{costs}", groups.join(", "), jobs.join(" }, { "))
}

#[track_caller]
fn simulated(groups: &[&str], jobs: &[&str], rest: &str) -> Value {
    report(&folder(&scenario(groups, jobs, rest)), "s.toml")
}

#[track_caller]
fn assert_near(report: &Value, pointer: &str, expected: f64) {
    let found = report.pointer(pointer).and_then(Value::as_f64).unwrap();
    assert!((found - expected).abs() <= 1e-3 * expected, "{pointer} is {found}, not {expected}");
}

fn sample(name: &str, words: &str) -> Value {
    report(&folder(""), &format!("{ROOT}/samples/fleets/{name}.toml {words}"))
}

fn time(report: &Value) -> f64 {
    report["completion_s"].as_f64().unwrap()
}

#[test]
fn the_least_scenario_ends_at_its_bound() {
    let folder = folder(
        "seed = 1\n[[providers]]\ncount = 4\ncores = 1\nspeed = 1e9\n[[jobs]]\nmicrotasks = 1000\nsteps = 1e8\n",
    );
    let report = report(&folder, "s.toml");
    assert_near(&report, "/completion_s", 25.01);
    assert_eq!(["lower_bound_s", "lost_steps", "migrations"].map(|key| &report[key]), [25.0, 0.0, 0.0]);
    insta::assert_snapshot!(folder.cmmc("sim s.toml").ok());
}

#[test]
fn work_takes_the_time_that_paper_gives() {
    const ONE: &str = "microtasks = 1, steps = 10000";
    const MANY: &str = "microtasks = 1200, steps = 10";
    const WHOLE: &str = "scheduler.small_spans = false";
    for (groups, jobs, rest, completion, bound) in [
        (&["cores = 8"][..], &[ONE][..], "", 10.0, 10.0),
        (&["", "speed = 3000"], &[MANY], "", 3.0, 3.0),
        (&["", "speed = 3000"], &[MANY], WHOLE, 3.0, 3.0),
        (&["", "speed = 3000"], &[MANY], &format!("{WHOLE}\nscheduler.by_speed = false"), 6.0, 3.0),
        // Two seconds alone, and the other ten together.
        (&["", "joins = 2"], &[MANY], "", 7.0, 6.0),
        (&["cpu_limit = 25"], &[ONE], "", 40.0, 40.0),
        (&["cores = 4, memory = \"10M\""], &[&format!("{MANY}, memory = \"4M\"")], "", 6.0, 3.0),
        (&["zone = \"lab\"", "count = 3"], &[&format!("{MANY}, zone = \"lab\"")], "", 12.0, 3.0),
        (&["count = 2"], &[&format!("{MANY}, replicas = 2")], "", 12.0, 6.0),
        (&["count = 4"], &[&format!("{ONE}, rounds = 3, starts = 5")], "", 35.0, 10.0),
        (&[""], &["microtasks = 4, steps = [1000, 3000]"], "", 8.0, 8.0),
        (&["speed = 3e9, away = \"inf\""], &["microtasks = 999, steps = 1e7, starts = 1e9"], "", 1e9, 3.33),
    ] {
        let report = simulated(groups, jobs, rest);
        assert_near(&report, "/completion_s", completion);
        assert_near(&report, "/lower_bound_s", bound);
        assert_near(&report, "/lost_steps", 0.0);
    }
    let shared = simulated(&[""], &[ONE, "microtasks = 1, steps = 2000"], "");
    assert_near(&shared, "/jobs/0/completion_s", 12.0);
    assert_near(&shared, "/jobs/1/completion_s", 4.0);
}

#[test]
fn a_provider_that_leaves_costs_what_paper_gives() {
    // The last snapshot is of 4 s. A death is noticed after 0.05 s, and a silence after 5 s.
    for (how, rest, completion, lost, migrations) in [
        ("trace = [{ leaves = 4.1, warned = true }]", "", 10.0, 0.0, 1.0),
        ("trace = [{ leaves = 4.1, warned = true }]", "scheduler.reactive = false", 10.1, 100.0, 1.0),
        ("trace = [{ leaves = 4.1 }]", "", 10.15, 100.0, 1.0),
        ("trace = [{ leaves = 4.1 }], silent = 1", "", 15.1, 100.0, 1.0),
        ("trace = [{ leaves = 4.1 }]", "scheduler.proactive = false", 14.15, 4100.0, 0.0),
    ] {
        let report = simulated(&[how, ""], &["microtasks = 1, steps = 10000"], rest);
        assert_near(&report, "/completion_s", completion);
        assert_near(&report, "/lost_steps", lost);
        assert_near(&report, "/migrations", migrations);
    }
    let back =
        simulated(&["trace = [{ leaves = 4, returns = 7, warned = true }]"], &["microtasks = 1, steps = 10000"], "");
    assert_near(&back, "/completion_s", 13.0);
    assert_near(&back, "/groups/0/use", 10.0 / 13.0);
    folder(&scenario(&["trace = [{ leaves = 4 }]"], &["microtasks = 1, steps = 10000"], ""))
        .cmmc("sim s.toml")
        .fails(4, "does not end");
    let hopeless = scenario(
        &["leaves_every = 0.5"],
        &["microtasks = 1, steps = 10000"],
        "scheduler = { reactive = false, proactive = false }",
    );
    folder(&hopeless).cmmc("sim s.toml").fails(4, "leave before their work is saved");
}

#[test]
fn transfers_share_links_as_paper_gives() {
    let links = "links = [
        { from = \"home\", to = \"hub\", bandwidth = 1e7 },
        { from = \"hub\", to = \"narrow\", bandwidth = \"8Mbit\" },
        { from = \"hub\", to = \"far\", latency = \"100ms\" },
    ]";
    let job = ["microtasks = 4, steps = 1000, input = 9e7"];
    // Four copies of the input share the first link.
    let shared = simulated(&["count = 4, site = \"hub\""], &job, links);
    assert_near(&shared, "/completion_s", 36.0 + 1.0);
    assert_near(&shared, "/links/0/bytes", 36e7);
    assert_near(&shared, "/links/1/bytes", 0.0);
    // The narrow link takes only a tenth of the first, and leaves the rest to the other provider.
    assert_near(&simulated(&["site = \"hub\"", "site = \"narrow\""], &job, links), "/completion_s", 10.0 + 4.0);
    // The announcement, the offer, the job, the seat, the order and the result.
    assert_near(&simulated(&["site = \"far\""], &["microtasks = 1, steps = 1000"], links), "/completion_s", 1.6);
    assert_near(
        &simulated(&["site = \"narrow\""], &["microtasks = 1, steps = 1000, output = 5e6"], links),
        "/completion_s",
        6.0,
    );
}

#[test]
fn a_narrow_link_costs_what_paper_gives() {
    let link = |bandwidth: &str| format!("links = [{{ from = \"home\", to = \"a\", bandwidth = {bandwidth} }}]");
    // Both get 1 MB of their input in 2 s. Then the one that stays has the link to itself.
    let groups = ["site = \"a\", trace = [{ leaves = 2 }]", "site = \"a\""];
    let left = simulated(&groups, &["microtasks = 1, steps = 1000, input = 1e7"], &link("1e6"));
    assert_near(&left, "/completion_s", 2.0 + 9.0 + 1.0);
    assert_near(&left, "/links/0/bytes", 11e6);
    // Work goes on beside the first snapshot's 10 s, and the second is due only after twenty times that.
    let saving = simulated(&["site = \"a\""], &["microtasks = 1, steps = 30000, snapshot = 1e7"], &link("1e6"));
    assert_near(&saving, "/completion_s", 30.0);
    assert_near(&saving, "/links/0/bytes", 1e7 + 30.0 * 4.0 * 200.0);
    // The first job ends while an overtaken provider still sends, which then no longer takes the link.
    let groups = ["speed = 1e9", "speed = 1e9, joins = 0.02", "speed = 4e8, site = \"a\", zone = \"z\""];
    let jobs = [
        "microtasks = 1, steps = 1e7, replicas = 2, output = 1e7",
        "microtasks = 1, steps = 1, output = 1e6, zone = \"z\", starts = 1",
    ];
    assert_near(&simulated(&groups, &jobs, &link("1e6")), "/completion_s", 1.0 + 1.0);
    // Small reports cannot pass faster than large ones.
    let chatty =
        simulated(&["count = 20, site = \"a\""], &["microtasks = 2000, steps = 250, output = 1500"], &link("1e4"));
    assert!(time(&chatty) > 2000.0 * 1500.0 / 1e4, "{chatty}");
    let [bytes, bits] = ["\"1MBps\"", "\"1Mbps\""]
        .map(|rate| simulated(&["site = \"a\""], &["microtasks = 1, steps = 1000, input = \"10M\""], &link(rate)));
    assert_near(&bytes, "/completion_s", 10.0 + 1.0);
    assert_near(&bits, "/completion_s", 10.0 * 1.048_576 * 8.0 + 1.0);
}

#[test]
fn replicas_keep_a_large_fleet_busy_and_do_not_wait_for_the_slow() {
    let large = simulated(&["count = 3000, speed = 1e9"], &["microtasks = 30000, steps = 1e8, replicas = 3"], "");
    assert!(time(&large) < 1.2 * 3.0, "{large}");
    let groups = ["count = 2, speed = 1e7", "count = 2, speed = 1e9, joins = 1"];
    let unequal = simulated(&groups, &["microtasks = 1, steps = 2e9, replicas = 2"], "");
    assert!(time(&unequal) < 1.0 + 2.0 + 0.1, "{unequal}");
    // One fast provider cannot end a leg alone, so it does not race for one.
    let groups = ["count = 20, speed = 1e9", "cores = 8, speed = 3e9"];
    assert_near(&simulated(&groups, &["microtasks = 200, steps = 3e8, replicas = 2"], ""), "/lost_steps", 0.0);
}

/// Each comes back at once, beside its old connection, which is missed only after five seconds.
#[test]
fn replicas_do_not_seek_out_the_dead_workers_of_providers_that_have_come_back() {
    let job = "microtasks = 30000, steps = { distribution = 'exponential', mean = 3e8 }, replicas = 2";
    let report = simulated(&["count = 300, speed = 1e9, leaves_every = '5m', silent = 1"], &[job], "seeds = 1");
    assert!(time(&report) < 1.15 * 60.0, "{report}");
}

#[test]
fn providers_that_stall_crash_or_lie_cost_time_but_the_job_ends() {
    let run = |faulty: &str, job: &str| {
        simulated(
            &["count = 2", &format!("count = 2, {faulty}")],
            &[&format!("microtasks = 20, steps = 1000{job}")],
            "",
        )
    };
    let lost = |report: &Value| report["lost_steps"].as_f64().unwrap();
    let sound = run("away = 0", "");
    assert!(time(&sound) < 5.1 && lost(&sound) == 0.0, "{sound}");
    // A stall is noticed after 10 s, and a crash at once.
    assert!((10.0..25.0).contains(&time(&run("stall_rate = 0.95", ""))));
    let crashing = run("crash_rate = 0.5", "");
    assert!(time(&crashing) < 10.0 && lost(&crashing) > 0.0, "{crashing}");
    // The liars are dropped, so the two others run all 20 s of work each.
    assert!(time(&run("away = 0", ", replicas = 2")) < 12.0);
    assert!((20.0..25.0).contains(&time(&run("lie_rate = 1", ", replicas = 2"))));
}

#[test]
fn the_last_long_microtasks_take_turns() {
    let report = simulated(&["count = 16"], &["microtasks = 17, steps = 60000"], "");
    assert!(time(&report) < 1.05 * 60.0 * 17.0 / 16.0, "{report}");
}

#[test]
fn a_seed_gives_one_report_and_another_another() {
    let groups = ["count = 9, cores = 2, leaves_every = 5, away = 1, drop_rate = 0.2, joins = [0, 3], site = \"a\""];
    let jobs = [
        "microtasks = 300, steps = { distribution = \"lognormal\", mean = 500, sigma = 1 }, snapshot = \"2M\", output = \"9K\"",
    ];
    let jobs = [jobs[0], &format!("{}, replicas = 2, rounds = 2", jobs[0])];
    let run = |seed: &str| {
        let folder = folder(&scenario(
            &groups,
            &jobs,
            &format!("{seed}\nlinks = [{{ from = \"home\", to = \"a\", bandwidth = \"50M\", latency = 0.01 }}]"),
        ));
        (folder.cmmc("sim s.toml --json -o t.svg").ok(), folder.text("t.svg"))
    };
    let [first, again, next] = ["seed = 1", "seed = 1", "seed = 2\nseeds = 1"].map(run);
    assert!(first == again && first.1 != next.1);
    let runs = |(json, _): (String, String)| serde_json::from_str::<Value>(&json).unwrap()["runs"].take();
    assert_eq!(runs(first)[1], runs(next)[0]);
}

#[test]
fn the_samples_meet_their_targets() {
    let unequal = ["", "--without by_speed", "--without small_spans", "--without by_speed,small_spans"]
        .map(|words| sample("unequal", words));
    assert!(time(&unequal[0]) <= 1.10 * unequal[0]["lower_bound_s"].as_f64().unwrap());
    assert!(unequal.iter().map(time).is_sorted());
    let calm = time(&sample("drops-0", ""));
    for (name, most) in [("drops-10", 1.05), ("drops-30", 1.15)] {
        assert!(
            time(&sample(name, "")) <= most * calm && time(&sample(name, "--without reactive,proactive")) > most * calm
        );
    }
    let to_the_cloud = |name| sample(name, "")["links"][1]["bytes"].as_f64().unwrap();
    assert!(to_the_cloud("zone") == 0.0 && to_the_cloud("no-zone") > 0.0);
}

#[test]
fn ten_thousand_providers_on_a_hundred_sites_finish_a_job() {
    let sample = fs::read_to_string(format!("{ROOT}/samples/fleets/ten-thousand.toml")).unwrap();
    let report = report(&folder(&sample.replace("2_000_000", "100_000")), "s.toml");
    let links = report["links"].as_array().unwrap();
    assert!(links.len() == 101 && links.iter().all(|link| link["bytes"].as_f64() > Some(1e7)));
}

#[test]
fn a_timeline_has_a_row_for_each_provider_and_names_stay_text() {
    let groups = ["count = 2, name = \"<a> & \\u001b\", trace = [{ leaves = 1, returns = 2 }]"];
    let folder = folder(&scenario(&groups, &["microtasks = 90, steps = 100"], ""));
    assert!(!folder.cmmc("sim s.toml -o t.svg").ok().contains('\u{1b}'));
    let picture = folder.text("t.svg");
    let rows: Vec<_> = picture.lines().filter(|line| line.starts_with("<g><title>&lt;a&gt; &amp;  ")).collect();
    assert_eq!(rows.iter().map(|row| row.matches("<rect").count()).collect::<Vec<_>>(), [3, 1], "{picture}");
}

#[test]
fn absences_come_from_a_table_as_people_save_it() {
    let folder = folder(&scenario(&["count = 2, trace = \"away.csv\""], &["microtasks = 1200, steps = 10"], ""));
    for table in [
        "provider,leaves,returns,warned\n1,2.5,inf,1\n",
        "\u{feff}Outages\r\nLeaves;Warned;Provider;Returns\r\n\r\n2,5;1;1;inf\r\n",
    ] {
        folder.write("away.csv", table);
        assert_near(&report(&folder, "s.toml"), "/completion_s", 9.5);
    }
    folder.write("away.csv", "provider,leaves,returns,warned\n2,1,2,0\n");
    folder.cmmc("sim s.toml").fails(2, "s.toml:1: away.csv: row 1 of numbers: there is no provider 2");
    for (row, cause) in [("0,1,nan,0", "write `inf`"), ("0,1,2,nan", "`warned` must be 0 or 1")] {
        folder.write("away.csv", format!("provider,leaves,returns,warned\n{row}\n"));
        folder.cmmc("sim s.toml").fails(2, cause);
    }
}

/// The steps and the trace of a job that lasts long enough for a snapshot of its 9,000 `long`s to be sampled.
fn traced(folder: &Folder, words: &str) -> (u64, Value) {
    with_growing_factor("a sampled snapshot", |factor| {
        let steps =
            folder.cmmc(&format!("run p.cmm n={} {words} --trace t.json --stats", 100_000_000 * factor)).steps();
        let trace: Value = serde_json::from_str(&folder.text("t.json")).unwrap();
        (trace["snapshot_bytes"].as_u64().unwrap() > 9000 * 8).then_some((steps, trace))
    })
}

#[test]
fn a_trace_holds_a_job_s_steps_and_sizes() {
    let folder = folder("providers = [{ count = 2, cores = 1, speed = 1e8 }]\njobs = [{ trace = \"t.json\" }]\n");
    folder.write("p.cmm", ">>long[] xs;\n>>long n := 9;\nlong[9000] a;\nfor (long i; i < (rangeLowerBound = 700 ? n : 9); i++) { a[i % 9000] += i + xs[0]; }\n<<a[8];\n");
    folder.write("xs.txt", "1\n".repeat(5000));
    let (steps, trace) = traced(&folder, "xs=@xs.txt --range 0..1000");
    let total = |part: usize| {
        trace["stretches"].as_array().unwrap().iter().map(|stretch| stretch[part].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!([total(0), total(1), total(2)], [1000, steps, 9000]);
    assert_eq!(trace["input_bytes"].as_u64().unwrap() / 10_000, 4);
    assert_eq!(trace["snapshot_bytes"].as_u64().unwrap() / 1000, 72);
    // The one long microtask is known as one, so a second provider is of little use.
    let replayed = report(&folder, "s.toml");
    assert_near(&replayed, "/steps", steps as f64);
    assert!(replayed["lower_bound_s"].as_f64().unwrap() > 0.85 * steps as f64 / 1e8, "{trace}");
    for words in [
        "xs=1 --trace p.cmm",
        "xs=@xs.txt:1 --trace ./xs.txt",
        "--inputs t.json --trace t.json",
        "xs=1 --server 127.0.0.1:1 --creds xs.txt --trace xs.txt",
        "xs=1 --server 127.0.0.1:1 --tls-ca xs.txt -o xs.txt",
    ] {
        folder.cmmc(&format!("run p.cmm --runs 1 {words}")).fails(2, "would overwrite");
    }

    folder.write("t.json", fs::read(format!("{ROOT}/tests/fixtures/v1/trace.json")).unwrap());
    assert_near(&report(&folder, "s.toml"), "/steps", 6e8);
    folder.write("t.json", "{\"version\": 2}");
    folder.cmmc("sim s.toml").fails(2, "s.toml:2: t.json: it has format version 2");
}

#[test]
fn a_trace_has_the_snapshots_of_later_rounds() {
    let folder = Folder::with_program(
        ">>long[] xs;\n>>long n;\nlong[9000] a;\nfor (long i; i < xs[0]; i++) { a[i % 9000] += i; }\n<<n + a[8] % 2;\n",
    );
    let (_, trace) = traced(&folder, "xs=0 --runs 1 --rounds 2 --feed xs");
    assert_eq!(trace["snapshot_bytes"].as_u64().unwrap() / 1000, 72, "{trace}");
}

#[test]
fn a_wrong_scenario_is_refused_with_its_line() {
    const SOUND: &str =
        "seed = 1\n[[providers]]\ncount = 4\ncores = 1\nspeed = 1e9\n\n[[jobs]]\nmicrotasks = 1000\nsteps = 1e8\n";
    let changes = [
        ("count = 4", "count = 0"),
        ("count = 4", "count = 1e9"),
        ("count = 4", "cuont = 4"),
        ("count = 4", "count = 4\ncount = 5"),
        ("speed = 1e9", "speed = nan"),
        ("speed = 1e9", "speed = 1,5"),
        ("speed = 1e9\n", ""),
        ("speed = 1e9", "speed = 1e9\ndrop_rate = 10"),
        ("speed = 1e9", "speed = 1e9\ntrace = [\n{ leaves = 5 },\n{ provider = 4, leaves = 5 },\n]"),
        ("[[jobs]]", "[jobs]"),
        ("[[jobs]]\nmicrotasks = 1000\nsteps = 1e8\n", ""),
        ("steps = 1e8", "steps = { distribution = \"normal\", mean = 9 }"),
        ("steps = 1e8", "steps = 1e16"),
        ("steps = 1e8", "steps = 1e8\nzone = \"lab\""),
        ("steps = 1e8", "steps = 1e8\nreplicas = 5"),
        ("speed = 1e9\n\n[[jobs]]", "speed = 1e9\nmemory = \"1G\"\n[[jobs]]\nmemory = \"2G\""),
        ("microtasks = 1000\nsteps = 1e8", "microtasks = 1e12\nsteps = 1\noutput = \"1M\""),
        ("steps = 1e8", "trace = \"none.json\""),
        ("steps = 1e8", "steps = 1e8\n[[links]]\nfrom = \"a\"\nto = \"b\"\nbandwidth = \"100Mb/s\""),
        ("steps = 1e8", "steps = 1e8\n[[links]]\nfrom = \"a\"\nto = \"b\"\nbandwidth = \"100MBPS\""),
        ("steps = 1e8", "steps = 1e8\nsite = \"a\"\n[[links]]\nfrom = \"home\"\nto = \"b\""),
    ];
    let message = |(old, new): (&str, &str)| {
        let ended = folder(&SOUND.replace(old, new)).cmmc("sim s.toml");
        ended.fails(2, "s.toml:");
        ended.err
    };
    insta::assert_snapshot!(changes.map(message).concat());
    let saved_on_windows = folder(&format!("\u{feff}{}", SOUND.replace('\n', "\r\n")));
    assert_eq!(report(&saved_on_windows, "s.toml"), report(&folder(SOUND), "s.toml"));
}

fn behind(bandwidth: &str) -> String {
    format!("links = [{{ from = \"home\", to = \"far\", bandwidth = \"{bandwidth}\", latency = \"10ms\" }}]")
}

#[test]
fn an_input_takes_what_a_slow_line_allows() {
    let report = simulated(&["site = \"far\""], &["microtasks = 1, steps = 1, input = 1e7"], &behind("4Mbit"));
    assert!((20.0..20.2).contains(&time(&report)), "{report}");
}

#[test]
fn results_do_not_wait_behind_snapshots_on_a_slow_line() {
    let run = |steps: u32, rules: &str| {
        let job = format!("microtasks = 2, steps = {steps}, snapshot = 16e6");
        simulated(&["cores = 2, site = \"far\""], &[&job], &format!("{}\n{rules}", behind("4Mbit")))
    };
    for steps in [4700, 3_000_000] {
        let [with, without] = ["", "scheduler = { proactive = false }"].map(|rules| run(steps, rules));
        assert!(time(&with) < 1.01 * time(&without), "{with} {without}");
        // Each worker saves once at the start, and then after twenty times the 32 s that this took.
        let snapshots = with["bytes"].as_f64().unwrap() / 16e6;
        assert!(if steps < 5000 { snapshots < 1.0 } else { (8.0..12.0).contains(&snapshots) }, "{snapshots}");
    }
}

#[test]
fn messages_take_the_consumer_and_the_server_time_and_one_of_each_leads_ten_thousand_providers() {
    let slow = simulated(&[""], &["microtasks = 1, steps = 1"], "server_message_time = 1e-2");
    // The round, the worker, its span and the results each take a message, in a server that heartbeats keep busy too.
    assert!((0.04..0.06).contains(&time(&slow)), "{slow}");

    let fleet = simulated(&["count = 10000"], &["microtasks = 1e7, steps = 120"], COSTLY_MESSAGES);
    let loads = ["consumer_load", "server_load"].map(|key| fleet[key].as_f64().unwrap());
    assert!(time(&fleet) < 1.15 * 120.0 && (0.1..0.9).contains(&loads[1]) && loads[0] < loads[1], "{fleet}");
}
