//! Machines on two subnets. Each subnet is a bridge, and a router that passes no multicast joins them.

use std::cell::Cell;
use std::process::Command;

use serde_json::Value;

use super::super::namespaces::Namespace;
use super::super::rig::{HEEDLESS, Logged};
use crate::support::{CMMC, Ended, Folder, wait_for};

pub const SWARM: &str = "--swarm office.key";

pub struct Office {
    router: Namespace,
    pub folder: Folder,
    machines: Cell<u8>,
}

pub struct Machine<'a> {
    office: &'a Office,
    pub namespace: Namespace,
    number: u8,
    pub ip: String,
}

impl Office {
    pub fn new(program: &str) -> Office {
        let folder = Folder::with_program(program);
        folder.cmmc("swarm new office.key").ok();
        let router = Namespace::new(&folder);
        let script = "echo 1 >/proc/sys/net/ipv4/ip_forward
            for n in 0 1; do ip link add net$n up type bridge; ip address add 10.0.$n.1/24 dev net$n; done";
        router.shell(&folder, script);
        Office { router, folder, machines: Cell::new(1) }
    }

    /// A machine on the first subnet, with no route off it.
    pub fn machine(&self) -> Machine<'_> {
        self.plug_in(0)
    }

    /// A machine on either subnet, which reaches the other.
    pub fn routed_machine(&self, subnet: u8) -> Machine<'_> {
        let machine = self.plug_in(subnet);
        machine.shell(&format!("ip route add 10.0.0.0/16 via 10.0.{subnet}.1"));
        machine
    }

    fn plug_in(&self, subnet: u8) -> Machine<'_> {
        let (namespace, number) = (self.router.sibling(&self.folder), self.machines.get() + 1);
        self.machines.set(number);
        let cable =
            format!("ip link add port{number} up master net{subnet} type veth peer name line netns {}", namespace.id());
        self.router.shell(&self.folder, &cable);
        let machine = Machine { office: self, namespace, number, ip: format!("10.0.{subnet}.{number}") };
        machine.shell(&format!("ip link set lo up; ip address add {}/24 dev line; ip link set line up", machine.ip));
        machine
    }

    /// Asserts that a run has ended as `p.cmm` does with these words without providers.
    #[track_caller]
    pub fn assert_as_local(&self, ended: &Ended, words: &str) {
        let local = self.folder.cmmc(&format!("run p.cmm {words} --stats"));
        assert!(local.status != 2, "{}", local.err);
        assert_eq!(ended.essence(), local.essence(), "{words}\n{}", ended.err);
    }
}

impl Machine<'_> {
    pub fn shell(&self, script: &str) {
        self.namespace.shell(&self.office.folder, script);
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = self.namespace.command(&self.office.folder, program);
        command.env("XDG_DATA_HOME", self.office.folder.path(&format!("data{}", self.number)));
        command
    }

    /// Starts a program that says when it is ready.
    pub fn serve(&self, program: &str, arguments: &[&str]) -> Logged {
        let mut started = Logged::start(&self.office.folder, self.command(program).args(arguments));
        started.await_text("ready");
        started
    }

    /// Starts `cmmc` with these words, in the office's swarm unless they name a swarm or a server.
    pub fn start(&self, words: &str) -> Logged {
        let swarm = if words.contains("--swarm") || words.contains("--server") { "" } else { SWARM };
        Logged::start(&self.office.folder, self.command(CMMC).args(format!("{words} {swarm}").split_whitespace()))
    }

    pub fn cmmc(&self, words: &str) -> Ended {
        self.start(words).finish()
    }

    /// A provider with one thread that is ready.
    pub fn provider(&self, name: &str, options: &str) -> Logged {
        let engine = if options.contains("--engine") { "" } else { "--engine jit" };
        let mut provider = self.start(&format!("provide --name {name} --threads 1 {engine} {HEEDLESS} {options}"));
        provider.await_text("ready\n");
        provider
    }

    /// Starts `p.cmm` on providers alone.
    pub fn job(&self, words: &str) -> Logged {
        self.start(&format!("run p.cmm {words} --no-local --stats"))
    }

    /// The status, once it fits.
    pub fn await_status(&self, options: &str, fits: impl Fn(&Value) -> bool) -> Value {
        let status = || serde_json::from_str(&self.cmmc(&format!("status --json {options}")).out).ok();
        wait_for("a status", || status().filter(&fits))
    }

    /// Waits until these providers are at work.
    pub fn await_busy(&self, options: &str, wanted: &[&str]) {
        self.await_status(options, |status| {
            let providers = status["providers"].as_array().unwrap();
            wanted.iter().all(|name| providers.iter().any(|it| it["name"] == *name && it["load"] != 0))
        });
    }

    /// Drops all its packets without a word to either end, or passes them again.
    pub fn set_cut_off(&self, is_cut_off: bool) {
        let state = if is_cut_off { "nomaster" } else { "master net0" };
        self.office.router.shell(&self.office.folder, &format!("ip link set port{} {state}", self.number));
    }
}

/// The names of the providers in a status.
pub fn names(status: &Value) -> Vec<&str> {
    status["providers"].as_array().unwrap().iter().map(|provider| provider["name"].as_str().unwrap()).collect()
}

/// The first address that a provider has printed.
pub fn address(provider: &Logged) -> String {
    provider.log().lines().find_map(|line| line.strip_prefix("listens on ")).unwrap().to_owned()
}
