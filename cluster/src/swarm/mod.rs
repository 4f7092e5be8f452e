//! A swarm: machines with one key that find each other without a server. libp2p does the finding, the encryption and the
//! multiplexing. `docs/swarm.md` is the manual.
//!
//! A [`Node`] is this process's place in the swarm. Its task, in `driver`, keeps the connections. All else talks over
//! streams, each of which starts with a [request](Opening).

mod consumer;
mod crawl;
mod driver;
mod handshake;
mod key;
mod members;
mod modules;
mod provider;
mod relay_tree;
mod requests;
mod search;
mod sharing;
mod streams;
mod view;
mod wire;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use cmm_protocol::discovery::Opening;
use libp2p::PeerId;
use tokio::sync::{Mutex, mpsc, oneshot, watch};

pub(crate) use self::driver::Role;
use self::driver::{Command, Driver, Inbound};
use self::key::SwarmKey;
pub use self::key::create_key;
use self::modules::ModuleFolder;
use self::view::View;
use self::wire::Wire;
use crate::error::Error;

/// So many streams may wait to be accepted. Further ones are dropped, and their senders try again.
const MAX_WAITING_STREAMS: usize = 1024;

/// Which swarm to join.
pub(crate) struct SwarmAddress {
    /// The file with its key.
    pub key: PathBuf,
    /// Members that multicast does not reach, each as `HOST:PORT`.
    pub peers: Vec<String>,
}

/// This process as a member of a swarm. It leaves when the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Node {
    commands: mpsc::UnboundedSender<Command>,
    inbound: Arc<Mutex<mpsc::Receiver<Inbound>>>,
    view: watch::Receiver<View>,
    /// Only a provider holds modules.
    modules: Option<ModuleFolder>,
    /// What the user should know of the key's file.
    key_warning: Option<String>,
}

impl SwarmAddress {
    /// Begins to look for the other members.
    pub async fn join(&self, role: Role) -> Result<Node, Error> {
        let (key, key_warning) = SwarmKey::read(&self.key)?;
        let (commands, received_commands) = mpsc::unbounded_channel();
        let (accepted, inbound) = mpsc::channel(MAX_WAITING_STREAMS);
        let driver = Driver::new(&key, &role, &self.peers, accepted)?;
        let view = driver.view();
        tokio::spawn(driver.run(received_commands));
        let modules = matches!(role, Role::Provider(_)).then(|| ModuleFolder::of(&key));
        Ok(Node { commands, inbound: Arc::new(Mutex::new(inbound)), view, modules, key_warning })
    }
}

impl Node {
    /// Opens a stream to a member that is connected, or that these addresses may reach.
    async fn open(&self, peer: PeerId, addresses: Vec<SocketAddr>, opening: &Opening) -> Option<Wire> {
        let (reply, stream) = oneshot::channel();
        self.commands.send(Command::Open { peer, addresses, reply }).ok()?;
        let mut wire = Wire::new(stream.await.ok()?);
        wire.send_json(opening).await?;
        Some(wire)
    }

    /// Nothing is lost if this is dropped unfinished.
    async fn accept(&self) -> Option<Inbound> {
        self.inbound.lock().await.recv().await
    }

    fn command(&self, command: Command) {
        _ = self.commands.send(command);
    }

    /// Closes all connections, once what has been written to them is out.
    pub async fn leave(&self) {
        self.command(Command::Leave);
        self.commands.closed().await;
    }
}
