//! Runs `cmmc` in a scratch folder.

use std::fs;
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

pub const CMMC: &str = env!("CARGO_BIN_EXE_cmmc");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The engines that a job can name, without `auto`.
pub const ENGINES: [&str; 4] = ["interp", "jit", "gpu-interp", "gpu"];

/// A loop that makes no calls and never ends.
pub const ENDLESS: &str = "long n;\nwhile (n >= 0) { n := (n + 1) % 1000; }\n<<n;\n";

/// Past this a process counts as hung. It is no measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(1200);

/// How a process ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ended {
    /// The exit status, or the signal's number negated.
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ended {
    /// Standard output, of a process that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}", self.err);
        self.out
    }

    /// Asserts the status, and that the message holds `cause`.
    #[track_caller]
    pub fn fails(&self, status: i32, cause: &str) {
        assert!(
            self.status == status && self.err.contains(cause),
            "expected {status} and {cause:?}, but got {self:#?}"
        );
    }

    /// What no engine, thread count or pause may change: the status, the output, the trap and the steps.
    pub fn essence(&self) -> Ended {
        let lines = || self.err.split_inclusive('\n');
        let trap = lines().skip_while(|line| !line.starts_with("error")).enumerate();
        let trap = trap.take_while(|(index, line)| *index == 0 || line.starts_with(' ')).map(|(_, line)| line);
        let steps = lines().next_back().filter(|line| line.starts_with("steps: "));
        Ended { err: trap.chain(steps).collect(), ..self.clone() }
    }

    /// The figure that `--stats` ends with.
    #[track_caller]
    pub fn steps(&self) -> u64 {
        let steps = self.err.lines().next_back().and_then(|line| line.strip_prefix("steps: ")?.parse().ok());
        steps.unwrap_or_else(|| panic!("no steps in {self:#?}"))
    }
}

/// A process that is killed if its test fails.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Running {
        Running(command.spawn().unwrap())
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.0.id())).status().unwrap().success());
    }

    /// Waits for the end, reading the pipes that the test has not taken.
    pub fn finish(mut self) -> Ended {
        fn drain(pipe: Option<impl Read + Send + 'static>) -> thread::JoinHandle<String> {
            thread::spawn(|| {
                let mut bytes = Vec::new();
                pipe.map(|mut pipe| pipe.read_to_end(&mut bytes).unwrap());
                String::from_utf8_lossy(&bytes).into_owned()
            })
        }
        drop(self.0.stdin.take());
        let (out, err) = (drain(self.0.stdout.take()), drain(self.0.stderr.take()));
        let status = wait_for("the process to end", || self.0.try_wait().unwrap());
        let status = status.code().or(status.signal().map(|signal| -signal)).unwrap();
        Ended { status, out: out.join().unwrap(), err: err.join().unwrap() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(result) = poll() {
            return result;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Repeats an attempt that needs enough time or work to succeed, with a factor for it that doubles each time.
pub fn with_growing_factor<T>(what: &str, mut attempt: impl FnMut(u64) -> Option<T>) -> T {
    let mut factors = (0..).map(|doublings| 1 << doublings);
    wait_for(what, || attempt(factors.next()?))
}

/// `cmmc` with these words, which are quoted as in a shell.
pub fn command_in(folder: &Path, words: &str) -> Command {
    let mut command = prepared(CMMC, folder);
    command.arg0("cmmc").args(shlex::split(words).unwrap());
    command
}

fn prepared(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    // Compiled kernels are kept from one run of the tests to the next, but apart from the user's.
    command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.current_dir(folder).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Tests that run in the background or under `nohup` would pass on that these are ignored.
    set_signals(&mut command, &[libc::SIGINT, libc::SIGHUP], libc::SIG_DFL);
    command
}

/// Has a process start with `SIG_DFL` or `SIG_IGN` for these signals.
#[allow(unsafe_code)]
pub fn set_signals(command: &mut Command, signals: &'static [i32], action: libc::sighandler_t) {
    // SAFETY: `signal` may be called between fork and exec, and neither action is code.
    unsafe {
        command.pre_exec(move || {
            signals.iter().for_each(|&signal| _ = libc::signal(signal, action));
            Ok(())
        });
    }
}

pub fn finish(command: &mut Command) -> Ended {
    Running::start(command).finish()
}

/// A scratch folder.
pub struct Folder(tempfile::TempDir);

impl Folder {
    /// One that holds `source` as `p.cmm`.
    pub fn with_program(source: &str) -> Folder {
        let folder = Folder(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        folder.write("p.cmm", source);
        folder
    }

    /// Adds a copy of the stored files of a format version. The originals are never written again.
    pub fn with_fixtures(self, version: &str) -> Folder {
        for entry in fs::read_dir(Path::new(ROOT).join("tests/fixtures").join(version)).unwrap().map(Result::unwrap) {
            self.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
        }
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// The names of its files, in order.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, words: &str) -> Command {
        command_in(self.0.path(), words)
    }

    /// Another program, to be run here.
    pub fn other(&self, program: &str) -> Command {
        prepared(program, self.0.path())
    }

    pub fn start(&self, words: &str) -> Running {
        Running::start(&mut self.command(words))
    }

    pub fn cmmc(&self, words: &str) -> Ended {
        self.start(words).finish()
    }

    /// Runs a shell script, in which `cmmc` is the program under test.
    pub fn shell(&self, script: &str) -> Ended {
        let script = format!("cmmc() {{ \"$0\" \"$@\"; }}\n{script}");
        finish(prepared("sh", self.0.path()).args(["-c", &script, CMMC]))
    }

    /// Each command with what it printed and its status, for a snapshot.
    pub fn transcript(&self, commands: &[&str]) -> String {
        let entry = |words: &&str| {
            let Ended { status, out, err } = self.cmmc(words);
            format!("$ cmmc {words}\n{out}{err}[{status}]\n")
        };
        commands.iter().map(entry).collect::<Vec<_>>().join("\n")
    }
}

/// Makes a module with a test for each engine, which calls the function of the same name with the engine's.
macro_rules! on_every_engine {
    ($test:ident) => {
        mod $test {
            crate::support::on_every_engine!($test: interp "interp", jit "jit", gpu_interp "gpu-interp", gpu "gpu", auto "auto");
        }
    };
    ($test:ident: $($name:ident $engine:literal),+) => {$(
        #[test]
        fn $name() {
            super::$test($engine);
        }
    )+};
}
pub(crate) use on_every_engine;
