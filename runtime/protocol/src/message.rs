//! The bytes of a message that may carry a large body, such as a snapshot or an input array.

use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// An enum whose large field is marked `#[serde(skip)]`. That body follows the serialised rest, and is never copied.
pub trait Message: Serialize + DeserializeOwned {
    /// The body, if this variant has one.
    fn body_mut(&mut self) -> Option<&mut Bytes>;

    /// Its bytes: the head, and then the body.
    fn encode(mut self) -> Chain<Bytes, Bytes> {
        let body = self.body_mut().map(std::mem::take).unwrap_or_default();
        Bytes::from(postcard::to_stdvec(&self).expect("writing to a Vec does not fail")).chain(body)
    }

    /// Reads what [`Message::encode`] gave. The bytes need not be trusted.
    fn decode(bytes: Bytes) -> Option<Self> {
        let (mut message, rest) = postcard::take_from_bytes::<Self>(&bytes).ok()?;
        match message.body_mut() {
            Some(body) => *body = bytes.slice_ref(rest),
            None if rest.is_empty() => {}
            None => return None,
        }
        Some(message)
    }
}
