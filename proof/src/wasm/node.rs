//! The WebAssembly engine in a Node process.

use std::fs;
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};

use bytes::Bytes;
use cmm_wasm::{Engine, SCRIPTS};
use tempfile::TempDir;

/// Releases before 22 have relaxed SIMD only with this flag.
const RELAXED_SIMD: &str = "--experimental-wasm-relaxed-simd";

pub(super) struct Node {
    child: Child,
    _scripts: TempDir,
}

impl Node {
    pub fn start() -> io::Result<Node> {
        let scripts = tempfile::tempdir()?;
        let own = [("host.js", include_str!("host.js")), ("package.json", r#"{"type": "module"}"#)];
        SCRIPTS.iter().chain(&own).try_for_each(|(name, text)| fs::write(scripts.path().join(name), text))?;
        let knows_flag = Command::new("node").args([RELAXED_SIMD, "--eval", "0"]).output()?.status.success();
        let mut command = Command::new("node");
        command.args(knows_flag.then_some(RELAXED_SIMD)).arg(scripts.path().join("host.js"));
        Ok(Node { child: command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?, _scripts: scripts })
    }

    /// Sends a request that has no reply.
    pub fn send(&mut self, request: &[u8]) -> io::Result<()> {
        let pipe = self.child.stdin.as_mut().expect("it is piped");
        pipe.write_all(&[&(request.len() as u32).to_le_bytes(), request].concat())
    }

    fn ask(&mut self, request: &[u8]) -> io::Result<Vec<u8>> {
        self.send(request)?;
        let (pipe, mut length) = (self.child.stdout.as_mut().expect("it is piped"), [0; 4]);
        pipe.read_exact(&mut length)?;
        let mut reply = vec![0; u32::from_le_bytes(length) as usize];
        pipe.read_exact(&mut reply).map(|()| reply)
    }

    /// How many microtasks of the loaded program have ended in lanes.
    pub fn ended_in_lanes(&mut self) -> io::Result<u64> {
        Ok(self.ask(&[])?.iter().rfold(0, |count, byte| count << 8 | u64::from(*byte)))
    }
}

impl Engine for Node {
    async fn exchange(&mut self, request: Vec<u8>) -> Option<Bytes> {
        self.ask(&request).ok().map(Bytes::from)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        _ = self.child.wait();
    }
}
