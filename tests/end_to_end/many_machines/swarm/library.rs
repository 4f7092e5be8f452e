//! A swarm from Rust.

use std::env;

use super::office::Office;

const PROGRAM: &str = "<<rangeLowerBound * 2;";

/// The test starts itself again on a machine of the office, where this is set.
const IS_INSIDE: &str = "CMM_TEST_IS_IN_OFFICE";

#[test]
fn the_library_runs_a_job_in_a_swarm_s_zone() {
    if env::var_os(IS_INSIDE).is_some() {
        let job = cmm::compile(PROGRAM).unwrap().job().range(0..1000).reduce([cmm::Reducer::Sum]).build().unwrap();
        let swarm = cmm::Swarm::new("office.key").no_local().zone("lab");
        assert_eq!(job.run(&cmm::Options::new().swarm(swarm)).unwrap().to_vec::<i64>().unwrap(), [999_000]);
        return;
    }
    let office = Office::new(PROGRAM);
    let (own, other) = (office.machine(), office.machine());
    let _provider = other.provider("lab", "--zone lab");
    let mut again = own.command(env::current_exe().unwrap().to_str().unwrap());
    let ended = again.args(["--exact", std::thread::current().name().unwrap()]).env(IS_INSIDE, "1").output().unwrap();
    assert!(String::from_utf8_lossy(&ended.stdout).contains("ok. 1 passed"), "{ended:?}");
}
