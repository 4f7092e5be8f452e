//! The advice to use a larger grain.

use std::fs::File;

use crate::support::{Folder, Running, wait_for};

#[test]
fn a_long_job_that_outputs_a_histogram_for_each_run_is_told_a_grain_once() {
    let folder = Folder::with_program(
        "int[100] bins;\nfor (int i := rangeLowerBound; i < rangeUpperBound; i++) { bins[random(100)]++; }\n<<bins;\n",
    );
    // The interpreter is slow enough for the advice on any machine.
    let mut command = folder.command("run p.cmm --runs 1e15 --columns 100 --reduce sum --engine interp --threads 1");
    let running = Running::start(command.args(["--checkpoint", "c"]).stderr(File::create(folder.path("log")).unwrap()));
    wait_for("the advice", || folder.text("log").ends_with('\n').then_some(()));
    running.signal("INT");
    assert_eq!(running.finish().status, 75);
    let log = folder.text("log");
    assert!(log.contains("--grain 1000 would be faster, but it changes the results"), "{log}");
    assert_eq!(log.matches("warning").count(), 1, "{log}");
}
