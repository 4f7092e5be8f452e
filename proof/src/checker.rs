//! Checks cases in a child process, so that a crash or a hang is a fault like any other, and can be shrunk.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bincode::config::standard;
use cpu_time::ProcessTime;

use crate::Case;
use crate::properties::Fault;
use crate::properties::{self, Scope, Verdict};

/// A case that takes more processor time hangs. The clock on the wall says nothing on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(120);
const PATIENCE_WITH_KERNELS: Duration = Duration::from_secs(1200);

/// A child is replaced after so many cases, since OpenCL drivers never give back all that a build took.
const CASES_PER_CHILD: u64 = 200;

/// Hands cases to `campaign serve`.
pub struct Checker {
    campaign: PathBuf,
    scope: Scope,
    server: Option<Server>,
    /// Of the children that have been replaced.
    earlier_time: Duration,
}

struct Server {
    child: Child,
    answers: BufReader<ChildStdout>,
    errors: File,
    time: Duration,
    cases: u64,
}

impl Checker {
    /// `campaign` is the path of this crate's program.
    pub fn new(campaign: impl Into<PathBuf>, scope: Scope) -> Checker {
        Checker { campaign: campaign.into(), scope, server: None, earlier_time: Duration::ZERO }
    }

    /// The processor time that the checks have taken.
    pub fn time(&self) -> Duration {
        self.earlier_time + self.server.as_ref().map_or(Duration::ZERO, |server| server.time)
    }

    /// Checks one case.
    pub fn check(&mut self, case: &Case) -> io::Result<Verdict> {
        let mut server = self.server.take().map_or_else(|| self.start(), Ok)?;
        let question = bincode::encode_to_vec((case, self.scope), standard()).map_err(io::Error::other)?;
        server.child.stdin.as_mut().expect("it is piped").write_all(&question)?;
        let Ok((verdict, time)) = bincode::decode_from_std_read(&mut server.answers, standard()) else {
            let mut last_words = format!("{}\n", server.child.wait()?);
            server.errors.rewind()?;
            server.errors.read_to_string(&mut last_words)?;
            self.earlier_time += server.time;
            return Ok(Verdict::Failed(Fault::new("nothing crashes or hangs", last_words)));
        };
        (server.time, server.cases) = (time, server.cases + 1);
        if uses_kernels(self.scope) && server.cases == CASES_PER_CHILD {
            self.earlier_time += time;
        } else {
            self.server = Some(server);
        }
        Ok(verdict)
    }

    fn start(&self) -> io::Result<Server> {
        let errors = tempfile::tempfile()?;
        let mut command = Command::new(&self.campaign);
        let mut child =
            command.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?).spawn()?;
        let answers = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Server { child, answers, errors, time: Duration::ZERO, cases: 0 })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}

fn uses_kernels(scope: Scope) -> bool {
    matches!(scope, Scope::GpuInterp | Scope::Gpu)
}

/// The child's side: answers until its input ends.
pub fn serve() -> io::Result<()> {
    static DEADLINE_MS: AtomicU64 = AtomicU64::new(u64::MAX);
    let report = std::panic::take_hook();
    // A panic on one of the runtime's threads must end the case too.
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(Duration::from_millis(250));
            let now = ProcessTime::now().as_duration().as_millis() as u64;
            assert!(now < DEADLINE_MS.load(Ordering::Relaxed), "the case hangs");
        }
    });

    let (mut questions, mut answers) = (io::stdin().lock(), io::stdout().lock());
    while let Ok((case, scope)) = bincode::decode_from_std_read::<(Case, Scope), _, _>(&mut questions, standard()) {
        let wait_budget = if uses_kernels(scope) { PATIENCE_WITH_KERNELS } else { PATIENCE };
        DEADLINE_MS.store((ProcessTime::now().as_duration() + wait_budget).as_millis() as u64, Ordering::Relaxed);
        let answer = (properties::check(&case, scope), ProcessTime::now().as_duration());
        answers.write_all(&bincode::encode_to_vec(answer, standard()).map_err(io::Error::other)?)?;
        answers.flush()?;
    }
    Ok(())
}
