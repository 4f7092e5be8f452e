//! One provider passes a job's part on to another, also while it is still getting that itself.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use cmm_protocol::discovery::{Id, Opening};
use cmm_protocol::parts::PartId;
use cmm_protocol::{PartSource, StoredPart};
use futures_util::{StreamExt, stream};
use libp2p::PeerId;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::Node;
use super::wire::{CHUNK_BYTES, Wire};
use crate::provider::network::{Chunks, HeldParts};

/// A source that waits for its own bytes sends an empty frame this often. So if a provider freezes, only those that fetch
/// from it turn to the consumer, and not all that are behind them.
const KEEPALIVE_EVERY: Duration = Duration::from_secs(1);

/// A source that has sent nothing else for this long is given up.
const PATIENCE: Duration = Duration::from_secs(30);

/// How the consumer names a provider as a source.
pub(super) fn source(peer: PeerId, addresses: &[SocketAddr], session: Id) -> PartSource {
    PartSource::Provider { peer: peer.to_bytes(), addresses: addresses.into(), session }
}

/// Answers [`Opening::Part`].
pub(super) async fn give(
    mut held: watch::Receiver<HeldParts>,
    id: PartId,
    mut offset: u64,
    mut wire: Wire,
) -> Option<()> {
    while offset < id.size {
        let part = held.borrow_and_update().get(&id).cloned();
        let part = match part {
            Some(part) => Some(part.upgrade()?),
            None => None,
        };
        match part.filter(|part| part.held() > offset) {
            Some(part) => {
                let mut chunk = vec![0; (part.held() - offset).min(CHUNK_BYTES as u64) as usize];
                part.read_at(offset, &mut chunk).ok()?;
                offset += chunk.len() as u64;
                drop(part);
                wire.send(chunk.into()).await?;
            }
            None => match timeout(KEEPALIVE_EVERY, held.changed()).await {
                Ok(changed) => changed.ok()?,
                Err(_) => wire.send(Bytes::new()).await?,
            },
        }
    }
    wire.close().await;
    Some(())
}

/// Fetches the rest of a part from the provider that the consumer has named.
pub(super) fn fetch(node: Node, StoredPart { part, source, .. }: StoredPart, bytes: Range<u64>) -> Option<Chunks> {
    let PartSource::Provider { peer, addresses, session } = source else { return None };
    let peer = PeerId::from_bytes(&peer).ok()?;
    let opened = async move { node.open(peer, addresses, &Opening::Part { session, part, offset: bytes.start }).await };
    let chunks = move |wire: Option<Wire>| {
        stream::unfold((wire, bytes.start), move |(mut wire, offset)| async move {
            if offset >= bytes.end {
                return None;
            }
            Some(match next_chunk(wire.as_mut()).await.filter(|chunk| offset + chunk.len() as u64 <= part.size) {
                Some(chunk) => {
                    let end = offset + chunk.len() as u64;
                    (Some((offset, chunk)), (wire, end))
                }
                None => (None, (None, bytes.end)),
            })
        })
    };
    Some(stream::once(opened).flat_map(chunks).boxed())
}

async fn next_chunk(wire: Option<&mut Wire>) -> Option<Bytes> {
    let (wire, deadline) = (wire?, Instant::now() + PATIENCE);
    while Instant::now() < deadline {
        let chunk = wire.receive().await?;
        if !chunk.is_empty() {
            return Some(chunk);
        }
    }
    None
}
