//! Kernels come from the cache or the device's compiler, or else the interpreter stands in and says why.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cmm_gpu::{Fallback, KernelKind, Options};

use crate::support::*;

const SMALL: &str = "<<rangeLowerBound * 3;";

fn cached_in(folder: &Path) -> Options {
    let mut options = options(KernelKind::Compiled);
    options.cache = Some(folder.to_owned());
    options
}

fn only_file(folder: &Path) -> PathBuf {
    let files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    <[PathBuf; 1]>::try_from(files).map(|[file]| file).unwrap()
}

#[test]
fn the_cache_is_filled_by_two_at_once_then_used_and_mended() {
    let folder = tempfile::tempdir().unwrap();
    let run = || drop(Job::of(SMALL).check(&cached_in(folder.path()), 0..3));
    std::thread::scope(|scope| [scope.spawn(run), scope.spawn(run)].map(|thread| thread.join().unwrap()));
    let entry = only_file(folder.path());

    let written = || fs::metadata(&entry).unwrap().modified().unwrap();
    let before = written();
    run();
    assert_eq!(written(), before);

    let mut damaged = fs::read(&entry).unwrap();
    *damaged.last_mut().unwrap() ^= 1;
    fs::write(&entry, &damaged).unwrap();
    run();
    assert!(fs::read(only_file(folder.path())).unwrap() != damaged);

    // The checksum is right here, but the driver cannot use what follows it.
    let key = blake3::Hash::from_hex(entry.file_stem().unwrap().as_encoded_bytes()).unwrap();
    let foreign = [blake3::keyed_hash(key.as_bytes(), &[b'?'; 64]).as_bytes().as_slice(), &[b'?'; 64]].concat();
    fs::write(&entry, &foreign).unwrap();
    run();
    assert!(fs::read(only_file(folder.path())).unwrap() != foreign);
}

#[test]
fn a_cache_that_cannot_be_written_is_no_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    Job::of(SMALL).check(&cached_in(&file.path().join("kernels")), 0..3);
}

/// Checks that the job runs on the interpreter although it was to be compiled, and gives the reason.
fn fallback(job: &Job, options: &Options) -> Fallback {
    let mut executor = job.executor(options);
    assert_eq!(executor.kernel(), KernelKind::Interpreter);
    job.submit(&mut executor, 0..2);
    let mut outcomes = Outcomes::new();
    finish(&mut executor, &mut outcomes);
    assert_eq!(outcomes.len(), 2);
    job.assert_all_expected(&outcomes);
    executor.fallback().cloned().unwrap()
}

#[test]
fn a_recursive_module_runs_on_the_interpreter() {
    assert_eq!(fallback(&Job::of(RECURSION), &options(KernelKind::Compiled)), Fallback::Recursive);
}

#[test]
fn a_build_that_takes_too_long_gives_way_and_still_fills_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    let mut options = cached_in(folder.path());
    options.build_timeout = Duration::ZERO;
    assert_eq!(fallback(&Job::of(SMALL), &options), Fallback::BuildTimeout(Duration::ZERO));
    let is_filled = || fs::read_dir(folder.path()).unwrap().count() == 2;
    assert!((0..60_000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        is_filled()
    }));
}

/// The test runs itself again where the first library with the loader's name is an empty file.
#[test]
#[cfg(target_os = "linux")]
fn a_missing_loader_is_named_as_the_cause() {
    const INNER: &str = "CMM_TEST_WITHOUT_LOADER";
    if std::env::var_os(INNER).is_some() {
        return assert_eq!(cmm_gpu::devices().unwrap_err(), cmm_gpu::Error::NoLoader);
    }
    let folder = tempfile::tempdir().unwrap();
    ["libOpenCL.so", "libOpenCL.so.1"].iter().for_each(|name| fs::write(folder.path().join(name), "").unwrap());
    let mut inner = std::process::Command::new(std::env::current_exe().unwrap());
    let inner = inner.arg("a_missing_loader").env(INNER, "1").env("LD_LIBRARY_PATH", folder.path()).output().unwrap();
    assert!(String::from_utf8_lossy(&inner.stdout).contains("ok. 1 passed"), "{inner:?}");
}
