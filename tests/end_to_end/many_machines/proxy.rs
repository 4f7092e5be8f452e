//! Stands between clients and a server, to watch what crosses and to meddle with it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use cmm_protocol::{FrameHead, FrameKind, Message, ProviderMessage};

use super::rig::Rig;

/// What a client has published.
#[derive(Clone)]
pub struct Published {
    pub subject: String,
    /// Its line, without the length at the end.
    line: String,
    pub payload: Vec<u8>,
}

impl Published {
    /// Changes the contents of a frame of a link, and mends its checksum.
    pub fn forge(&mut self, change: impl FnOnce(&mut [u8])) {
        let (body, checksum) = self.payload.split_last_chunk_mut().unwrap();
        change(body);
        let mut hasher = crc32fast::Hasher::new_with_initial(crc32fast::hash(self.subject.as_bytes()));
        hasher.update(body);
        *checksum = hasher.finalize().to_le_bytes();
    }

    /// The same message on another subject.
    pub fn sent_to(self, subject: &str) -> Published {
        Published { line: self.line.replacen(&self.subject, subject, 1), subject: subject.into(), ..self }
    }

    /// If it is a frame with a whole message from a provider's worker to a consumer: where that message starts.
    pub fn work_start(&self) -> Option<usize> {
        let (head, message) = FrameHead::read(&self.payload).filter(|_| self.subject.contains(".job."))?;
        let decoded = ProviderMessage::decode(message.to_vec().into()).filter(|_| head.kind == FrameKind::LastSegment);
        let Some(ProviderMessage::Work(work)) = decoded else { return None };
        Some(self.payload.len() - work.len())
    }
}

#[derive(Default)]
struct Counts {
    up: AtomicUsize,
    down: AtomicUsize,
}

pub struct Proxy {
    /// The option that leads a command through it.
    pub server: String,
    counts: Arc<Counts>,
}

impl Proxy {
    pub fn watching(rig: &Rig) -> Proxy {
        Proxy::meddling(rig, |message| vec![message])
    }

    /// Each connection has a copy of `meddle`, which says what the server gets in place of a message.
    pub fn meddling(rig: &Rig, meddle: impl FnMut(Published) -> Vec<Published> + Clone + Send + 'static) -> Proxy {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), rig.port);
        let proxy = Proxy { server: format!("--server {}", listener.local_addr().unwrap()), counts: Arc::default() };
        let counts = Arc::clone(&proxy.counts);
        thread::spawn(move || {
            for client in listener.incoming() {
                let ends = Arc::new([client.unwrap(), TcpStream::connect(("127.0.0.1", port)).unwrap()]);
                ends.iter().for_each(|end| end.set_nodelay(true).unwrap());
                for meddle in [Some(meddle.clone()), None] {
                    let (ends, counts) = (Arc::clone(&ends), Arc::clone(&counts));
                    thread::spawn(move || {
                        _ = match meddle {
                            Some(meddle) => upwards(&ends[0], &ends[1], &counts.up, meddle),
                            None => downwards(&ends[1], &ends[0], &counts.down),
                        };
                        ends.iter().for_each(|end| _ = end.shutdown(Shutdown::Both));
                    });
                }
            }
        });
        proxy
    }

    /// The bytes that its clients have published.
    pub fn sent(&self) -> usize {
        self.counts.up.load(Ordering::Relaxed)
    }

    /// The bytes that have gone to them, without the pings, whose number depends on the time.
    pub fn received(&self) -> usize {
        self.counts.down.load(Ordering::Relaxed)
    }
}

fn upwards(
    client: &TcpStream,
    mut server: &TcpStream,
    count: &AtomicUsize,
    mut meddle: impl FnMut(Published) -> Vec<Published>,
) -> io::Result<()> {
    let (mut client, mut line) = (BufReader::new(client), String::new());
    while client.read_line(&mut line)? > 0 {
        if line.starts_with("PUB ") || line.starts_with("HPUB ") {
            let (start, length) = line.trim_end().rsplit_once(' ').unwrap();
            let mut payload = vec![0; length.parse().unwrap()];
            client.read_exact(&mut payload)?;
            client.read_exact(&mut [0; 2])?;
            count.fetch_add(payload.len(), Ordering::Relaxed);
            let subject = start.split(' ').nth(1).unwrap().to_owned();
            for Published { line, payload, .. } in meddle(Published { subject, line: start.into(), payload }) {
                server.write_all(&[format!("{line} {}\r\n", payload.len()).as_bytes(), &payload, b"\r\n"].concat())?;
            }
        } else {
            server.write_all(line.as_bytes())?;
        }
        line.clear();
    }
    Ok(())
}

fn downwards(mut server: &TcpStream, mut client: &TcpStream, count: &AtomicUsize) -> io::Result<()> {
    let mut bytes = vec![0; 1 << 16];
    while let length @ 1.. = server.read(&mut bytes)? {
        let is_ping = bytes[..length].chunks(6).all(|line| line == b"PING\r\n" || line == b"PONG\r\n");
        count.fetch_add(if is_ping { 0 } else { length }, Ordering::Relaxed);
        client.write_all(&bytes[..length])?;
    }
    Ok(())
}
