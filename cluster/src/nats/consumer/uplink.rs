//! Keeps the bulk of all sessions together within what the consumer's own line carries.
//!
//! Each link's window suits its provider's line, but many such windows would fill this one for longer than heartbeats can
//! wait. So an echo follows each large frame, and its return shows that the frame has reached the server.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use async_nats::{Client, Subject};
use bytes::Bytes;
use cmm_protocol::{BULK_BYTES, Window};

use crate::nats::publish;

/// An echo that has not come by then has been lost with a connection.
const ECHO_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Uplink {
    /// The subject of the echoes.
    pub echo: Subject,
    window: Window,
    /// The size of each frame whose echo has not come, and when it left.
    sent: VecDeque<(usize, Instant)>,
    in_flight: usize,
}

impl Uplink {
    pub fn new(echo: Subject) -> Uplink {
        Uplink { echo, window: Window::default(), sent: VecDeque::new(), in_flight: 0 }
    }

    pub fn has_room(&self) -> bool {
        self.in_flight < self.window.bytes()
    }

    /// A frame of so many bytes has just been published.
    pub fn note_frame(&mut self, client: &Client, bytes: usize) {
        if bytes >= BULK_BYTES {
            publish(client, self.echo.clone(), None, Bytes::new());
            self.sent.push_back((bytes, Instant::now()));
            self.in_flight += bytes;
        }
    }

    pub fn handle_echo(&mut self) {
        if let Some((bytes, time)) = self.sent.pop_front() {
            self.in_flight -= bytes;
            self.window.note_arrival(bytes, time.elapsed());
        }
    }

    pub fn forget_lost_echoes(&mut self) {
        while self.sent.front().is_some_and(|(_, time)| time.elapsed() > ECHO_TIMEOUT) {
            self.handle_echo();
        }
    }
}
