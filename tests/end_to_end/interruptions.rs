//! Signals, kills and timeouts, with a checkpoint and without.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use crate::support::{ENDLESS, Folder, Running, on_every_engine, set_signals, wait_for, with_growing_factor};

/// Shows that it has reached its loop, which has no calls and no end.
const ANNOUNCED: &str = "debug(\"looping\");\n<<\"looping\";\nlong n;\nwhile (n >= 0) { n := (n + 1) % 1000; }\n<<n;\n";

/// Reads up to the line that says so, and leaves the rest in the pipe.
fn await_loop(pipe: &mut impl Read) {
    assert!(BufReader::with_capacity(1, pipe).lines().any(|line| line.unwrap().ends_with("looping")));
}

fn output_appears_while_the_job_runs_and_ctrl_c_ends_it(engine: &str) {
    let folder = Folder::with_program(ANNOUNCED);
    let mut running = folder.start(&format!("run p.cmm --engine {engine}"));
    await_loop(running.0.stdout.as_mut().unwrap());
    running.signal("TERM");
    assert_eq!(running.finish().status, -15);
}
on_every_engine!(output_appears_while_the_job_runs_and_ctrl_c_ends_it);

#[test]
fn a_killed_run_leaves_no_file() {
    let folder = Folder::with_program(ANNOUNCED);
    for signal in ["TERM", "KILL"] {
        let mut running = folder.start("run p.cmm --debug -o out");
        await_loop(running.0.stderr.as_mut().unwrap());
        running.signal(signal);
        assert!(running.finish().status < 0);
        assert_eq!(folder.names(), ["p.cmm"]);
    }
}

#[test]
fn a_timeout_ends_a_process_that_waits_on_a_pipe() {
    let folder = Folder::with_program(">>int[] xs;\nwhile (true) { <<1; debug(2); }\n");
    for words in ["xs=@-", "xs=1", "xs=1 --debug -o /dev/null"] {
        let mut running =
            Running::start(folder.command(&format!("run p.cmm --timeout 200ms {words}")).stdin(Stdio::piped()));
        // The pipes stay open, and nothing reads or writes them.
        assert_eq!(wait_for("the timeout", || running.0.try_wait().unwrap()).code(), Some(4), "{words}");
    }
}

#[test]
fn a_checkpoint_that_is_removed_or_replaced_during_the_run_loses_no_work() {
    let folder = Folder::with_program(ANNOUNCED);
    let interrupt_after = |meddle: &dyn Fn()| {
        let mut running = folder.start("run p.cmm --debug --checkpoint c");
        await_loop(running.0.stderr.as_mut().unwrap());
        folder.remove("c");
        meddle();
        running.signal("TERM");
        running.finish()
    };
    interrupt_after(&|| {}).fails(75, "cmmc resume c");
    assert!(folder.cmmc("inspect c").ok().contains("p.cmm:4"));
    assert_eq!(folder.path("c").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    folder.remove("c");
    let ended = interrupt_after(&|| folder.write("c", "another file"));
    let rescued = folder.names().remove(1);
    ended.fails(2, &format!("the job is saved in {rescued}"));
    assert_eq!(folder.text("c"), "another file");
    assert!(folder.cmmc(&format!("inspect {rescued}")).ok().contains("p.cmm:4"));
}

fn a_signal_saves_a_loop_without_calls(engine: &str) {
    let folder = Folder::with_program(ANNOUNCED);
    for signal in ["INT", "TERM"] {
        let mut running =
            folder.start(&format!("run p.cmm --debug --stats --checkpoint 'my job' -o 'a&b.csv' --engine {engine}"));
        await_loop(running.0.stderr.as_mut().unwrap());
        running.signal(signal);
        let ended = running.finish();
        ended.fails(75, &format!("cmmc resume 'my job' -o 'a&b.csv' --engine {engine}\n"));
        assert_eq!(folder.names(), ["my job", "p.cmm"]);
        let inspected = folder.cmmc("inspect 'my job'").ok();
        assert!(
            inspected.contains(&format!("steps: {}\n", ended.steps())) && inspected.contains("at p.cmm:4"),
            "{inspected}"
        );
        folder.remove("my job");
    }
}
on_every_engine!(a_signal_saves_a_loop_without_calls);

#[test]
fn the_signals_of_terminals_and_batch_systems_save_a_job() {
    let folder = Folder::with_program(ANNOUNCED);
    for signal in ["HUP", "USR1", "USR2", "XCPU"] {
        let mut running = folder.start("run p.cmm --debug --checkpoint c --engine interp");
        await_loop(running.0.stderr.as_mut().unwrap());
        running.signal(signal);
        running.finish().fails(75, "cmmc resume c");
        assert!(folder.cmmc("inspect c").ok().contains("at p.cmm:4"), "{signal}");
        folder.remove("c");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_that_was_ignored_at_the_start_stays_ignored() {
    use libc::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXCPU};
    const IGNORED: &[i32] = &[SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXCPU];

    let folder = Folder::with_program(ANNOUNCED);
    let mut command = folder.command("run p.cmm --debug --checkpoint c --engine interp");
    set_signals(&mut command, IGNORED, libc::SIG_IGN);
    let mut running = Running::start(&mut command);
    await_loop(running.0.stderr.as_mut().unwrap());
    // Sending them would prove nothing, as the process may take any time to act.
    let status = std::fs::read_to_string(format!("/proc/{}/status", running.0.id())).unwrap();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    assert!(IGNORED.iter().all(|signal| mask.unwrap() >> (signal - 1) & 1 == 1), "{status}");
    running.signal("USR2");
    running.finish().fails(75, "cmmc resume c");
}

#[test]
#[allow(unsafe_code)]
fn closing_the_terminal_saves_a_job_though_nothing_can_be_written_there() {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::os::unix::process::CommandExt;

    let open = |path: &str| File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap();
    let mut window = open("/dev/ptmx");
    // SAFETY: the descriptor is open, and no other test calls `ptsname`, whose result is a text once it is unlocked.
    let terminal = open(unsafe {
        assert_eq!([libc::grantpt(window.as_raw_fd()), libc::unlockpt(window.as_raw_fd())], [0, 0]);
        std::ffi::CStr::from_ptr(libc::ptsname(window.as_raw_fd())).to_str().unwrap()
    });
    let folder = Folder::with_program(ENDLESS);
    let mut command = folder.command("run p.cmm --checkpoint c --engine interp --stats");
    command.env("TERM", "xterm").stdout(terminal.try_clone().unwrap()).stderr(terminal);
    // SAFETY: both calls may be made between fork and exec.
    unsafe {
        command.pre_exec(|| match libc::setsid() < 0 || libc::ioctl(2, libc::TIOCSCTTY as _, 0) < 0 {
            true => Err(std::io::Error::last_os_error()),
            false => Ok(()),
        });
    }
    let running = Running::start(&mut command);
    drop(command);
    // The first thing that it shows is the progress bar.
    window.read_exact(&mut [0]).unwrap();
    drop(window);
    assert_eq!(running.finish().status, 75);
    assert!(folder.cmmc("inspect c").ok().contains("at p.cmm:2"));
}

#[test]
fn a_timeout_saves_the_job() {
    let folder = Folder::with_program(ENDLESS);
    let ended = with_growing_factor("the loop to start within the timeout", |factor| {
        let ended = folder.cmmc(&format!("run p.cmm --checkpoint c --timeout {}ms", 200 * factor));
        assert_eq!(ended.status, 4, "{}", ended.err);
        folder.cmmc("inspect c").out.contains("at p.cmm:2").then_some(ended)
    });
    ended.fails(4, "cmmc resume c");
}

#[test]
fn a_signal_ends_the_writing_of_a_finished_job_which_can_be_repeated() {
    let folder = Folder::with_program("<<\"looping\";\nfor (int i; i < 500000; i++) { <<1; }\n");
    let mut running = folder.start("run p.cmm --checkpoint c");
    await_loop(running.0.stdout.as_mut().unwrap());
    running.signal("TERM");
    assert_eq!(wait_for("the signal", || running.0.try_wait().unwrap()).code(), Some(75));
    assert_eq!(folder.cmmc("resume c").ok().lines().count(), 500_001);
}

/// Each microtask has a megabyte of state, so that much of a short run is spent saving.
const BULKY: &str = "\
int[250000] a;
int x := rangeLowerBound;
for (int i; i < 4 * length(a); i++) {
    x := x * 1103515245 + 12345;
    a[i % length(a)] += x;
    if (i % 1000 = 0) { <<a[ushr(x, 1) % length(a)]; }
}
";

/// Repeats one command, which pauses soon, and kills most of its runs at some moment of their life.
fn survive_kills(kills: u32) {
    let folder = Folder::with_program(BULKY);
    let unbroken = folder.cmmc("run p.cmm --range 0..6 --stats -o expected");
    let words = format!("run p.cmm --range 0..6 --stats -o out --checkpoint c --pause-after {}", unbroken.steps() / 5);
    let mut random = 1u32;
    let (mut killed, mut finished) = (0, 0);
    let mut lifetime = Duration::MAX;
    while killed < kills || finished == 0 {
        random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let started = Instant::now();
        let mut running = folder.start(&words);
        if lifetime < Duration::MAX && random >> 8 & 3 != 0 {
            thread::sleep(lifetime.mul_f64(f64::from(random) / f64::from(u32::MAX)));
            running.0.kill().unwrap();
        }
        let ended = running.finish();
        match ended.status {
            -9 => killed += 1,
            75 => lifetime = started.elapsed(),
            _ => {
                assert_eq!(ended.essence(), unbroken.essence());
                assert!(folder.bytes("out") == folder.bytes("expected"));
                finished += 1;
                ["c", "out"].into_iter().for_each(|name| folder.remove(name));
            }
        }
    }
}

#[test]
fn after_dozens_of_kills_no_value_is_lost_or_doubled() {
    survive_kills(36);
}

#[test]
#[ignore = "slow"]
fn after_hundreds_of_kills_no_value_is_lost_or_doubled() {
    survive_kills(600);
}
