//! Plain streams between connected members, as a behaviour of libp2p.
//!
//! `libp2p-stream` does the same, but drops a stream that comes while another waits to be accepted, and so most of a
//! fleet's offers.

use std::collections::VecDeque;
use std::task::{Context, Poll};

use libp2p::core::Endpoint;
use libp2p::core::transport::PortUse;
use libp2p::core::upgrade::ReadyUpgrade;
use libp2p::swarm::handler::{ConnectionEvent, FullyNegotiatedInbound, FullyNegotiatedOutbound};
use libp2p::swarm::{
    ConnectionDenied, ConnectionHandler, ConnectionHandlerEvent, ConnectionId, FromSwarm, NetworkBehaviour,
    NotifyHandler, SubstreamProtocol, ToSwarm,
};
use libp2p::{Multiaddr, PeerId, Stream, StreamProtocol};
use tokio::sync::oneshot;

const PROTOCOL: StreamProtocol = StreamProtocol::new("/cmm/stream/1");

/// Takes a stream once it is open. It is dropped if there will be none.
pub(super) type StreamReply = oneshot::Sender<Stream>;

/// Its events are the streams that others have opened.
#[derive(Default)]
pub(super) struct Streams(VecDeque<ToSwarm<(PeerId, Stream), StreamReply>>);

impl Streams {
    pub fn open(&mut self, peer_id: PeerId, reply: StreamReply) {
        self.0.push_back(ToSwarm::NotifyHandler { peer_id, handler: NotifyHandler::Any, event: reply });
    }
}

impl NetworkBehaviour for Streams {
    type ConnectionHandler = Handler;
    type ToSwarm = (PeerId, Stream);

    fn handle_established_inbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: &Multiaddr,
    ) -> Result<Handler, ConnectionDenied> {
        Ok(Handler::default())
    }

    fn handle_established_outbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: Endpoint,
        _: PortUse,
    ) -> Result<Handler, ConnectionDenied> {
        Ok(Handler::default())
    }

    fn on_swarm_event(&mut self, _: FromSwarm<'_>) {}

    fn on_connection_handler_event(&mut self, peer: PeerId, _: ConnectionId, stream: Stream) {
        self.0.push_back(ToSwarm::GenerateEvent((peer, stream)));
    }

    fn poll(&mut self, _: &mut Context<'_>) -> Poll<ToSwarm<(PeerId, Stream), StreamReply>> {
        self.0.pop_front().map_or(Poll::Pending, Poll::Ready)
    }
}

type Upgrade = ReadyUpgrade<StreamProtocol>;

/// The same for one connection.
#[derive(Default)]
pub(super) struct Handler(VecDeque<ConnectionHandlerEvent<Upgrade, StreamReply, Stream>>);

impl ConnectionHandler for Handler {
    type FromBehaviour = StreamReply;
    type ToBehaviour = Stream;
    type InboundProtocol = Upgrade;
    type OutboundProtocol = Upgrade;
    type InboundOpenInfo = ();
    type OutboundOpenInfo = StreamReply;

    fn listen_protocol(&self) -> SubstreamProtocol<Upgrade> {
        SubstreamProtocol::new(ReadyUpgrade::new(PROTOCOL), ())
    }

    fn poll(&mut self, _: &mut Context<'_>) -> Poll<ConnectionHandlerEvent<Upgrade, StreamReply, Stream>> {
        self.0.pop_front().map_or(Poll::Pending, Poll::Ready)
    }

    fn on_behaviour_event(&mut self, reply: StreamReply) {
        let protocol = SubstreamProtocol::new(ReadyUpgrade::new(PROTOCOL), reply);
        self.0.push_back(ConnectionHandlerEvent::OutboundSubstreamRequest { protocol });
    }

    fn on_connection_event(&mut self, event: ConnectionEvent<'_, Upgrade, Upgrade, (), StreamReply>) {
        match event {
            ConnectionEvent::FullyNegotiatedInbound(FullyNegotiatedInbound { protocol: stream, .. }) => {
                self.0.push_back(ConnectionHandlerEvent::NotifyBehaviour(stream));
            }
            ConnectionEvent::FullyNegotiatedOutbound(FullyNegotiatedOutbound { protocol: stream, info: reply }) => {
                _ = reply.send(stream);
            }
            _ => {}
        }
    }
}
