//! One run on several transports.

use std::convert::Infallible;
use std::thread;

use cmm::internal::{Client, Driver};
use cmm_cluster::executor::{ExecutorBridge, RequestRunner};
use cmm_job::options::{self, AllOptions};
use cmm_job::{Engine, Item, Job, JobState, Output};
use cmm_runtime::RunConfig;
use cmm_vm::{Value, VerifiedModule};

use super::rig::Rig;

const SOURCE: &str = "long sum; for (int i; i < 2000000; i++) { sum += (i ^ rangeLowerBound) % 7; } <<sum;";

#[derive(Default)]
struct Values(Vec<Value>);

impl Client for Values {
    type Error = Infallible;

    fn output(&mut self, output: Output<'_>) -> Result<(), Infallible> {
        self.0.extend(output.items().filter_map(|item| if let Item::Value(value) = item { Some(value) } else { None }));
        Ok(())
    }
}

#[test]
fn a_server_an_executor_and_the_own_cores_share_one_job() {
    let rig = Rig::new("");
    let _provider = rig.provider("a", "--threads 1");
    let mut all = AllOptions::default();
    for (name, text) in [("range", "0..1e9"), ("threads", "1"), ("server", &rig.url)] {
        options::find(name).unwrap().set_keyword(&mut all, text).unwrap();
    }
    let program = cmm::compile(SOURCE).unwrap();
    let mut job = Job::builder(VerifiedModule::from_bytes(&program.to_bytes()).unwrap().into());
    job.options = all.job;
    let job = job.build().unwrap();

    // The job is paused after ever longer times, until each of the three has had its share.
    let (mut state, mut values) = (JobState::new(&job), Values::default());
    for seconds in [2, 4, 8, 16, 32] {
        let (mut bridge, executor) = ExecutorBridge::new(1, 1);
        let (runner, responses) = (RequestRunner::new(job.clone(), Engine::Auto), executor.clone());
        let carrier = thread::spawn(move || {
            while let requests @ [_, ..] = bridge.requests().unwrap().as_slice() {
                requests
                    .iter()
                    .for_each(|(number, request)| responses.respond(*number, runner.run(request.clone()).unwrap()));
            }
        });
        let mut driver = Driver::new(&all.run, &all.server, RunConfig::default());
        driver.executor = Some(executor.clone());
        let control = driver.config.control.clone();
        thread::spawn(move || {
            thread::sleep(std::time::Duration::from_secs(seconds));
            control.pause();
        });
        let report = driver.run(state, &mut values).unwrap();
        executor.close();
        carrier.join().unwrap();
        let has_worked = |name| report.stats.providers.get(name).is_some_and(|microtasks| *microtasks > 0);
        if has_worked("a") && has_worked("executor") && report.stats.engines.iter().any(|engine| engine.microtasks > 0)
        {
            let alone = program.job().range(0..values.0.len()).build().unwrap().run(&cmm::Options::new()).unwrap();
            assert!(!values.0.is_empty() && alone.to_vec().unwrap().into_iter().map(Value::Long).eq(values.0));
            return;
        }
        state = report.state;
    }
    panic!("one of the three never worked");
}
