//! A process of its own, so that no other test's memory counts.

#![cfg(target_os = "linux")]

use cmm::{Engine, Options};

/// The process's resident bytes, and those that it has mapped for machine code.
fn memory() -> [u64; 2] {
    let read = |name| std::fs::read_to_string(format!("/proc/self/{name}")).unwrap();
    let status = read("status");
    let resident =
        status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    let size = |line: &str| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        Some(u64::from_str_radix(end, 16).ok()? - u64::from_str_radix(start, 16).ok()?)
    };
    [resident.unwrap() << 10, read("maps").lines().filter(|line| line.contains(" r-xp ")).filter_map(size).sum()]
}

fn assert_flat_over(cycles: i32) {
    let cycle = |number: i32| {
        let job = cmm::compile(&format!("<<rangeLowerBound + {number};")).unwrap().job().range(0..2).build().unwrap();
        assert_eq!(
            job.run(&Options::new().engine(Engine::Jit)).unwrap().to_vec::<i32>().unwrap(),
            [number, number + 1]
        );
    };
    (0..500).for_each(cycle);
    let before = memory();
    (0..cycles).for_each(cycle);
    // A page of code in each cycle would make 4 MB in a thousand.
    let grown = std::iter::zip(memory(), before).map(|(after, before)| after.saturating_sub(before));
    assert!(grown.max() < Some(1 << 20), "from {before:?} to {:?}", memory());
}

#[test]
fn a_thousand_cycles_of_compile_run_and_drop_leave_memory_flat() {
    assert_flat_over(1000);
}

#[test]
#[ignore = "slow"]
fn ten_thousand_cycles_of_compile_run_and_drop_leave_memory_flat() {
    assert_flat_over(10_000);
}
