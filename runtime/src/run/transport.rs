//! How a transport, on its own thread, reaches a run's dispatcher.

use std::sync::Arc;
use std::time::Duration;

use cmm_job::results::Results;
use cmm_job::{DecodeError, Job};
use cmm_protocol::{CloseReason, ConnectionId, Envelope, ProviderInfo, codec};
use cmm_vm::snapshot::Snapshot;

use super::context::RunContext;
use crate::error::RunError;
use crate::sink::Progress;
use crate::warning::Warning;

/// One way from a run to providers. Its owner numbers its connections, and uses no number twice.
#[derive(Clone)]
pub struct Transport {
    context: Arc<RunContext>,
    index: usize,
}

impl Transport {
    pub(super) fn new(context: Arc<RunContext>, index: usize) -> Transport {
        Transport { context, index }
    }

    fn id(&self, number: u64) -> ConnectionId {
        ConnectionId { transport: self.index, number }
    }

    /// The job, in the round that the run is in.
    pub fn job(&self) -> Job {
        self.context.read().job.clone()
    }

    /// Whether a provider of this name may work for the run now.
    pub fn accepts(&self, name: &str) -> bool {
        self.context.with(|state, now| state.dispatcher.accepts(name, now))
    }

    /// A provider has connected. The result is false if it is not accepted.
    pub fn connect(&self, connection: u64, info: ProviderInfo) -> bool {
        self.context.with(|state, now| {
            let is_accepted = state.dispatcher.accepts(&info.name, now);
            if is_accepted {
                state.dispatcher.connect(self.id(connection), info, now);
            }
            is_accepted
        })
    }

    /// Takes the next message of a connection.
    pub fn receive(&self, connection: u64, envelope: Envelope<Results, Snapshot>) {
        self.context.with(|state, now| state.dispatcher.handle_message(self.id(connection), envelope, now));
    }

    /// The same for its bytes. A provider whose bytes make no sense is dropped.
    pub fn receive_bytes(&self, connection: u64, bytes: &[u8]) {
        // Checking a snapshot takes time, which must not hold up this machine's workers.
        match codec::decode_envelope(bytes, &self.job()) {
            Ok(Some(envelope)) => self.receive(connection, envelope),
            Ok(None) => {}
            Err(DecodeError::Malformed(cause)) => self.reject(connection, cause),
            Err(other) => self.reject(connection, &other.to_string()),
        }
    }

    /// Drops the provider of a connection that has carried what makes no sense, for this reason.
    pub fn reject(&self, connection: u64, cause: &str) {
        self.context.with(|state, now| state.dispatcher.handle_malformed(self.id(connection), cause, now));
    }

    /// Part of a large message has crossed a connection.
    pub fn note_transfer(&self, connection: u64) {
        self.context.with(|state, now| state.dispatcher.note_transfer(self.id(connection), now));
    }

    /// Has the dispatcher look at its timeouts. The coordinator does so too, but not while it waits to write output.
    pub fn handle_timeout(&self) {
        self.context.with(|state, now| state.dispatcher.handle_timeout(now));
    }

    /// A connection has ended.
    pub fn disconnect(&self, connection: u64, reason: CloseReason) {
        self.context.with(|state, now| state.dispatcher.disconnect(self.id(connection), reason, now));
    }

    /// How long each of these connections may go without a heartbeat from here.
    pub fn heartbeat_intervals(&self, connections: impl Iterator<Item = u64>) -> Vec<Duration> {
        let state = self.context.read();
        connections.map(|number| state.dispatcher.heartbeat_interval(self.id(number))).collect()
    }

    /// How far the run has come. Its steps are those of providers.
    pub fn progress(&self) -> Progress {
        let state = self.context.read();
        state.progress(state.finished(), state.dispatcher.remote_steps())
    }

    /// Says how many bytes of the job have come to the providers that are still getting it, and how many they need.
    pub fn set_transfer(&self, bytes: [u64; 2]) {
        self.context.with(|state, _| state.transfers.insert(self.index, bytes));
    }

    /// How many providers are connected, on all transports together.
    pub fn providers(&self) -> usize {
        self.context.read().dispatcher.connections()
    }

    /// Ends the run, as the providers that it depends on cannot be reached.
    pub fn fail(&self, cause: String) {
        self.context.monitor.fail(RunError::Unreachable(cause));
    }

    /// Tells the run's user something.
    pub fn warn(&self, message: String) {
        self.context.monitor.warn(Warning::Other(message));
    }
}
