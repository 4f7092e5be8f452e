//! Requests as on `cmm.invoke`, which a gateway sends to one of the swarm's providers.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use cmm_protocol::discovery::Opening;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::wire::Wire;
use crate::provider::network::{Incoming, MAX_REQUEST_BYTES, Request};

/// While a provider works it sends an empty frame this often, so each end notices if the other has gone.
const KEEPALIVE_EVERY: Duration = Duration::from_secs(2);

/// Answers [`Opening::Invoke`].
pub(super) async fn answer(provider: mpsc::Sender<Incoming>, mut wire: Wire) -> Option<()> {
    let size = wire.receive().await?;
    let json = wire.receive_body(&size, MAX_REQUEST_BYTES).await?;
    let (request, reply) = Request::with_reply(json);
    let mut reply = pin!(reply);
    provider.send(Incoming::Request(request)).await.ok()?;
    let reply = loop {
        wire.send(Bytes::new()).await?;
        if let Ok(reply) = timeout(KEEPALIVE_EVERY, &mut reply).await {
            break reply?;
        }
    };
    wire.send_body(&reply).await?;
    wire.close().await;
    Some(())
}

impl super::Node {
    /// The reply of some provider. There is none if none takes the request, or each that does is lost.
    pub async fn invoke(&self, json: &[u8]) -> Option<Bytes> {
        use futures_util::{StreamExt, stream};

        // Those that are connected are tried in an order of chance, so that requests spread.
        let mut known: Vec<_> = self.view.borrow().members.keys().copied().collect();
        known.sort_by_cached_key(|_| crate::common::random_bytes::<8>());
        let (mut members, mut tried) = (pin!(stream::iter(known).chain(self.search())), Vec::new());
        while let Some(peer) = members.next().await {
            if !tried.contains(&peer)
                && let Some(reply) = self.invoke_at(peer, json).await
            {
                return Some(reply);
            }
            tried.push(peer);
        }
        None
    }

    async fn invoke_at(&self, peer: libp2p::PeerId, json: &[u8]) -> Option<Bytes> {
        let mut wire = self.open(peer, Vec::new(), &Opening::Invoke).await?;
        wire.send_body(json).await?;
        loop {
            let frame = wire.receive().await?;
            if !frame.is_empty() {
                return wire.receive_body(&frame, MAX_REQUEST_BYTES).await;
            }
        }
    }
}
