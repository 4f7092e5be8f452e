//! The modes of working files, and checkpoints on file systems that lack locks or files without names.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::Folder;

const SQUARES: &str = "for (int i; i < 1000; i++) { <<i * i; }\n";

fn mode(folder: &Folder, name: &str) -> u32 {
    folder.path(name).metadata().unwrap().permissions().mode() & 0o7777
}

fn set_mode(folder: &Folder, name: &str, mode: u32) {
    fs::set_permissions(folder.path(name), Permissions::from_mode(mode)).unwrap();
}

fn check_modes() {
    let folder = Folder::with_program(SQUARES);
    folder.write("old.json", "");
    set_mode(&folder, "old.json", 0o644);
    folder.shell("umask 002; cmmc run p.cmm --checkpoint c --trace new.json -o out").ok();
    folder.shell("umask 002; cmmc run p.cmm --trace old.json").ok();
    assert_eq!(["c", "new.json", "old.json", "out"].map(|name| mode(&folder, name)), [0o600, 0o600, 0o600, 0o664]);

    let job = cmm::compile(SQUARES).unwrap().job().build().unwrap();
    job.run(&cmm::Options::new().checkpoint(folder.path("host"))).unwrap();
    assert_eq!(mode(&folder, "host"), 0o600);
}

#[test]
fn checkpoints_and_traces_are_their_owner_s_alone_but_output_follows_the_umask() {
    check_modes();
}

#[test]
fn a_save_narrows_the_mode_of_version_1_but_keeps_one_that_the_owner_has_chosen() {
    let folder = crate::stored_rules::fixtures();
    for (name, expected) in [("repeats.ckpt", 0o600), ("common.ckpt", 0o640)] {
        set_mode(&folder, name, 0o640);
        folder.cmmc(&format!("resume {name}")).ok();
        assert_eq!(mode(&folder, name), expected);
    }
}

#[cfg(target_os = "linux")]
mod failing_calls {
    use std::io::{Seek, SeekFrom, Write};

    use cmm_runtime::checkpoint::{self, Checkpoint};
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, ENOLCK, ENOSYS, EOPNOTSUPP, SYS_flock, SYS_linkat};

    use super::*;

    /// Runs `test` on a thread where, as in the processes that it starts, these system calls fail with `error`.
    #[allow(unsafe_code)]
    fn with_failing(calls: &[libc::c_long], error: i32, test: impl FnOnce() + Send) {
        let instruction = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
        // The number of the call is the first word that a filter sees.
        let mut filter = vec![instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
        for &call in calls {
            filter.push(instruction(BPF_JMP | BPF_JEQ, call as u32, 1));
            filter.push(instruction(BPF_RET, libc::SECCOMP_RET_ERRNO | error as u32, 0));
        }
        filter.push(instruction(BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
                // SAFETY: the kernel only copies the program, and the filter ends with this thread.
                let results = unsafe {
                    [
                        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize),
                        libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &raw const program),
                    ]
                };
                assert_eq!(results, [0, 0], "{}", std::io::Error::last_os_error());
                test();
            });
        });
    }

    #[test]
    fn a_checkpoint_works_without_locks_and_each_run_warns_once() {
        // File systems that lack locks mostly cannot name an unnamed file either.
        for (calls, error) in
            [(&[SYS_flock][..], ENOSYS), (&[SYS_flock, SYS_linkat], ENOLCK), (&[SYS_flock], EOPNOTSUPP)]
        {
            let folder = Folder::with_program(SQUARES);
            let unbroken = folder.cmmc("run p.cmm").ok();
            with_failing(calls, error, || {
                let first = folder.cmmc("run p.cmm --checkpoint c --pause-after 100");
                let second = folder.cmmc("run p.cmm --checkpoint c --pause-after 100");
                let last = folder.cmmc("resume c");
                for (ended, status) in [(&first, 75), (&second, 75), (&last, 0)] {
                    ended.fails(status, "warning: c: the checkpoint cannot be locked here, so two runs");
                    assert_eq!(ended.err.matches("warning").count(), 1, "{}", ended.err);
                }
                assert_eq!(last.out, unbroken);
            });
            assert_eq!(folder.names(), ["c", "p.cmm"]);
            assert_eq!(folder.cmmc("resume c").err, "");
        }
    }

    #[test]
    fn a_host_is_warned_that_its_checkpoint_has_no_lock() {
        let folder = Folder::with_program("");
        let job = cmm::compile("<<6 * 7;").unwrap().job().build().unwrap();
        with_failing(&[SYS_flock], ENOSYS, || {
            for _made_and_then_opened in 0..2 {
                let output = job.run(&cmm::Options::new().checkpoint(folder.path("c"))).unwrap();
                assert_eq!(output.to_vec::<i32>().unwrap(), [42]);
                assert!(matches!(output.warnings(), [warning] if warning.contains("not kept apart")), "{output:?}");
            }
        });
    }

    #[test]
    fn output_that_another_run_has_written_over_is_not_taken_for_the_job_s() {
        let folder = Folder::with_program("<<305419896;\n");
        folder.cmmc("run p.cmm --checkpoint c").ok();
        let place = folder.bytes("c").windows(4).rposition(|bytes| bytes == 305_419_896_i32.to_le_bytes()).unwrap();
        let (mut checkpoint, _) = Checkpoint::open(&folder.path("c")).unwrap();
        let mut other = fs::File::options().write(true).open(folder.path("c")).unwrap();
        other.seek(SeekFrom::Start(place as u64)).and_then(|_| other.write_all(&[0])).unwrap();
        assert!(matches!(checkpoint.replay().next_output(), Err(checkpoint::Error::Damaged("output"))));
    }

    #[test]
    fn the_modes_are_the_same_where_a_file_gets_its_name_by_a_copy() {
        with_failing(&[SYS_linkat], EOPNOTSUPP, check_modes);
    }
}
