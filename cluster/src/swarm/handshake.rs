//! How a connection is made: TCP, libp2p's private network, Noise and Yamux, in that order.
//!
//! All members use the same layers, so these are stacked without negotiating each, which saves two round trips. No release
//! may change this exchange: it must get two releases far enough to tell each other of a mismatch.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{AsyncReadExt, AsyncWriteExt, FutureExt};
use libp2p::core::Endpoint;
use libp2p::core::muxing::StreamMuxerBox;
use libp2p::core::transport::{DialOpts, ListenerId, PortUse, TransportError, TransportEvent};
use libp2p::core::upgrade::{InboundConnectionUpgrade, OutboundConnectionUpgrade};
use libp2p::identity::Keypair;
use libp2p::multiaddr::Protocol;
use libp2p::pnet::{PnetConfig, PreSharedKey};
use libp2p::{Multiaddr, PeerId, Transport, noise, tcp, yamux};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::key::SwarmKey;

/// Each end sends this under the swarm's key. Without it, another key would show only as a handshake that never ends.
const GREETING: &[u8; 8] = b"cmmswarm";

const TIMEOUT: Duration = Duration::from_secs(8);

/// Past so many incoming handshakes, the oldest is dropped. So idle connections neither use up the process's files nor keep
/// a member out.
const MAX_INCOMING: usize = 128;

/// Why there is no connection.
#[derive(Debug, thiserror::Error)]
pub(super) enum ConnectError {
    #[error("it has another key")]
    OtherKey,
    #[error("another member is at that address")]
    OtherMember,
    #[error(transparent)]
    Io(#[from] io::Error),
}

type Connecting = BoxFuture<'static, Result<(PeerId, StreamMuxerBox), ConnectError>>;

#[derive(Clone)]
struct Layers {
    private: PnetConfig,
    noise: noise::Config,
}

impl Layers {
    async fn stack(
        self,
        socket: tcp::tokio::TcpStream,
        role: Endpoint,
    ) -> Result<(PeerId, StreamMuxerBox), ConnectError> {
        let mut socket = self.private.handshake(socket).await.map_err(io::Error::other)?;
        let mut greeting = [0; GREETING.len()];
        socket.write_all(GREETING).await?;
        socket.flush().await?;
        socket.read_exact(&mut greeting).await?;
        if greeting != *GREETING {
            return Err(ConnectError::OtherKey);
        }
        let (peer, muxer) = if role.is_dialer() {
            let (peer, socket) = self.noise.upgrade_outbound(socket, "").await.map_err(io::Error::other)?;
            (peer, yamux::Config::default().upgrade_outbound(socket, "").await?)
        } else {
            let (peer, socket) = self.noise.upgrade_inbound(socket, "").await.map_err(io::Error::other)?;
            (peer, yamux::Config::default().upgrade_inbound(socket, "").await?)
        };
        Ok((peer, StreamMuxerBox::new(muxer)))
    }

    fn connect(
        &self,
        socket: impl Future<Output = io::Result<tcp::tokio::TcpStream>> + Send + 'static,
        role: Endpoint,
    ) -> Connecting {
        let layers = self.clone();
        let connecting = timeout(TIMEOUT, async move { layers.stack(socket.await?, role).await });
        connecting.map(|ended| ended.unwrap_or_else(|_| Err(io::Error::from(io::ErrorKind::TimedOut).into()))).boxed()
    }
}

/// TCP between the holders of one key.
pub(super) struct PrivateTcp {
    tcp: tcp::tokio::Transport,
    layers: Layers,
    /// The oldest first. Dropping one ends its handshake.
    incoming: VecDeque<oneshot::Sender<()>>,
}

impl PrivateTcp {
    pub fn new(key: &SwarmKey, identity: &Keypair) -> PrivateTcp {
        // The private network only hides the bytes. The prologue makes Noise, which also protects them, fail without the key.
        let noise = noise::Config::new(identity).expect("an Ed25519 key can sign");
        let layers = Layers {
            private: PnetConfig::new(PreSharedKey::new(key.derive("cmm swarm 1: private network"))),
            noise: noise.with_prologue(key.derive("cmm swarm 1: Noise prologue").into()),
        };
        PrivateTcp {
            tcp: tcp::tokio::Transport::new(tcp::Config::new().nodelay(true)),
            layers,
            incoming: VecDeque::new(),
        }
    }

    fn accept(&mut self, socket: <tcp::tokio::Transport as Transport>::ListenerUpgrade) -> Connecting {
        self.incoming.retain(|handshake| !handshake.is_closed());
        if self.incoming.len() >= MAX_INCOMING {
            self.incoming.pop_front();
        }
        let (place, evicted) = oneshot::channel();
        self.incoming.push_back(place);
        let connecting = self.layers.connect(socket, Endpoint::Listener);
        async move {
            tokio::select! {
                connected = connecting => connected,
                _ = evicted => Err(io::Error::from(io::ErrorKind::ConnectionAborted).into()),
            }
        }
        .boxed()
    }
}

impl Transport for PrivateTcp {
    type Output = (PeerId, StreamMuxerBox);
    type Error = ConnectError;
    type ListenerUpgrade = Connecting;
    type Dial = Connecting;

    fn listen_on(&mut self, id: ListenerId, address: Multiaddr) -> Result<(), TransportError<ConnectError>> {
        self.tcp.listen_on(id, address).map_err(|error| error.map(ConnectError::Io))
    }

    fn remove_listener(&mut self, id: ListenerId) -> bool {
        self.tcp.remove_listener(id)
    }

    fn dial(&mut self, address: Multiaddr, options: DialOpts) -> Result<Connecting, TransportError<ConnectError>> {
        let wanted = address.iter().find_map(|part| if let Protocol::P2p(peer) = part { Some(peer) } else { None });
        // From their listening ports, two members that dial each other at once would get one connection with two dialers.
        let socket = self.tcp.dial(address, DialOpts { port_use: PortUse::New, ..options });
        let connecting = self.layers.connect(socket.map_err(|error| error.map(ConnectError::Io))?, Endpoint::Dialer);
        // Many machines have the same address on a containers' bridge. libp2p would take the first that answers there, find
        // that it is another, and not wait for the peer's other addresses.
        let check = move |(peer, muxer)| match wanted {
            Some(wanted) if wanted != peer => Err(ConnectError::OtherMember),
            _ => Ok((peer, muxer)),
        };
        Ok(connecting.map(move |connected| connected.and_then(check)).boxed())
    }

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<TransportEvent<Connecting, ConnectError>> {
        let event = std::task::ready!(Pin::new(&mut self.tcp).poll(context));
        Poll::Ready(event.map_upgrade(|socket| self.accept(socket)).map_err(ConnectError::Io))
    }
}
