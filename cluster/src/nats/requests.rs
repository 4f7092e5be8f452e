//! Sends a request to one of the server's providers.

use async_nats::{Client, Request, RequestErrorKind};
use bytes::Bytes;

use super::subjects;
use crate::provider::failure_reply;

/// The reply, however long it takes. There is none if no provider listens.
pub(crate) async fn invoke(client: &Client, json: Bytes) -> Option<Bytes> {
    if json.len() > client.max_payload() {
        let cause = format!("the request is too large: the server carries {} bytes at most", client.max_payload());
        return Some(failure_reply(2, &cause).into());
    }
    match client.send_request(subjects::INVOKE, Request::new().payload(json).timeout(None)).await {
        Ok(reply) => Some(reply.payload),
        Err(error) if error.kind() == RequestErrorKind::NoResponders => None,
        Err(error) => Some(failure_reply(4, &format!("the server has not taken the request: {error}")).into()),
    }
}
