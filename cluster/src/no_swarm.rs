//! Takes the place of the swarm in a build without it.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use crate::consumer::RunAccess;
use crate::error::Error;
use crate::module_id::ModuleId;
use crate::provider::network::ProviderAccess;
use crate::status::Status;

/// Fails, as this build has no swarm.
pub fn create_key(_: &Path) -> Result<(), Error> {
    Err(Error::NoSwarm)
}

#[expect(dead_code, reason = "only a swarm reads them")]
pub(crate) struct SwarmAddress {
    pub key: PathBuf,
    pub peers: Vec<String>,
}

#[expect(dead_code, reason = "only a swarm reads them")]
pub(crate) enum Role {
    Consumer,
    Provider(Vec<SocketAddr>),
}

impl SwarmAddress {
    pub async fn join(&self, _: Role) -> Result<Node, Error> {
        Err(Error::NoSwarm)
    }
}

#[derive(Clone)]
pub(crate) struct Node(Infallible);

impl Node {
    pub async fn consume(self, _: RunAccess, _: bool) -> Vec<String> {
        match self.0 {}
    }

    pub async fn provide(self, _: ProviderAccess) {
        match self.0 {}
    }

    pub async fn status(&self) -> Result<Status, Error> {
        match self.0 {}
    }

    pub async fn submit(&self, _: ModuleId, _: &[u8]) -> Result<Option<String>, Error> {
        match self.0 {}
    }

    pub async fn module(&self, _: ModuleId, _: u64) -> Result<Vec<u8>, Error> {
        match self.0 {}
    }

    pub async fn invoke(&self, _: &[u8]) -> Option<bytes::Bytes> {
        match self.0 {}
    }

    pub fn warnings(&self) -> Vec<String> {
        match self.0 {}
    }

    pub async fn leave(&self) {
        match self.0 {}
    }
}
