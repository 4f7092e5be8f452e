//! Network namespaces, and two of them with a slow line between.

use std::fs;
use std::process::Command;

use super::rig::Logged;
use crate::support::{CMMC, Folder, finish};

const SERVER: &str = "--server 10.0.0.1";

/// A namespace lasts as long as the process that has made it.
pub struct Namespace(Logged);

impl Namespace {
    /// One in which the tests' user is root.
    pub fn new(folder: &Folder) -> Namespace {
        Namespace::start(folder, folder.other("unshare").args(["--map-root-user", "--net"]))
    }

    /// Another, which can be joined to this one.
    pub fn sibling(&self, folder: &Folder) -> Namespace {
        Namespace::start(folder, self.command(folder, "unshare").arg("--net"))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// The bytes that have come in over its interface `line`, and those that have left.
    pub fn carried(&self) -> [usize; 2] {
        let table = fs::read_to_string(format!("/proc/{}/net/dev", self.id())).unwrap();
        let counts: Vec<_> = table.split_once("line:").unwrap().1.split_whitespace().collect();
        [0, 8].map(|column| counts[column].parse().unwrap())
    }

    fn start(folder: &Folder, command: &mut Command) -> Namespace {
        let mut holder = Logged::start(folder, command.args(["sh", "-c", "echo made >&2; exec sleep infinity"]));
        holder.await_text("made");
        Namespace(holder)
    }

    pub fn command(&self, folder: &Folder, program: &str) -> Command {
        let mut command = folder.other("nsenter");
        command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
        command.args(["--target", &self.0.id().to_string(), "--user", "--net", "--preserve-credentials", program]);
        command
    }

    pub fn shell(&self, folder: &Folder, script: &str) {
        finish(self.command(folder, "sh").args(["-ec", script])).ok();
    }
}

/// The server and the consumer are at the near end.
pub struct SlowLine {
    pub server: Logged,
    near: Namespace,
    far: Namespace,
    pub folder: Folder,
}

impl SlowLine {
    /// `rate` holds each way, as in `4mbit`. The line buffers as much as a home router does.
    pub fn new(folder: Folder, rate: &str) -> SlowLine {
        let near = Namespace::new(&folder);
        let far = near.sibling(&folder);
        near.shell(&folder, &format!("ip link add name line type veth peer name line netns {}", far.id()));
        for (end, number) in [(&near, 1), (&far, 2)] {
            let script = format!(
                "ip link set lo up; ip address add 10.0.0.{number}/24 dev line; ip link set line up
                tc qdisc add dev line root tbf rate {rate} burst 16k latency 2s"
            );
            end.shell(&folder, &script);
        }
        let words = ["-js", "-sd", "store", "--trace", "--max_traced_msg_len", "1"];
        let mut server = Logged::start(&folder, near.command(&folder, "nats-server").args(words));
        server.await_text("Server is ready");
        SlowLine { server, near, far, folder }
    }

    fn start(&self, end: &Namespace, words: &str) -> Logged {
        Logged::start(
            &self.folder,
            end.command(&self.folder, CMMC).args(format!("{words} {SERVER}").split_whitespace()),
        )
    }

    /// A provider that is ready, at the far end or the near one.
    pub fn provider(&self, is_far: bool, options: &str) -> Logged {
        let mut provider = self.start(if is_far { &self.far } else { &self.near }, &format!("provide {options}"));
        provider.await_text("ready\n");
        provider
    }

    pub fn job(&self, is_far: bool, words: &str) -> Logged {
        self.start(if is_far { &self.far } else { &self.near }, &format!("run p.cmm {words} --stats"))
    }

    /// Cuts the line for longer than a consumer waits for a provider.
    pub fn interrupt(&self) {
        self.far.shell(&self.folder, "ip link set line down; sleep 6; ip link set line up");
    }

    /// The size of each message that the far end has published.
    pub fn published_from_far(&self) -> Vec<usize> {
        let log = self.server.log();
        let lines = log.lines().filter(|line| line.contains("10.0.0.2:") && line.contains("PUB "));
        lines.filter_map(|line| line.strip_suffix(']')?.rsplit(' ').next()?.parse().ok()).collect()
    }

    /// The bytes that have come to the far end, and those that have left it.
    pub fn carried(&self) -> [usize; 2] {
        self.far.carried()
    }
}
