//! The server and the swarm that options name, of which there may be either or both.

use std::time::Duration;

use async_nats::Client;
use cmm_job::options::ServerOptions;
use futures_util::future::OptionFuture;
use tokio::time::timeout;

use crate::error::Error;
use crate::module_id::{MAX_MODULE_BYTES, ModuleId};
use crate::nats::{self, Server, ServerAddress};
use crate::provider::network::ProviderAccess;
use crate::status::Status;
use crate::swarm::{Node, Role, SwarmAddress};

/// How long a provider that leaves waits for its last messages to go out.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(300);

/// Where other machines are met. Each of its methods connects anew, and fails within seconds if it cannot.
pub struct Network {
    pub(crate) server: Option<ServerAddress>,
    pub(crate) swarm: Option<SwarmAddress>,
}

/// A module that has been stored.
#[non_exhaustive]
pub struct Submitted {
    /// What runs it.
    pub id: ModuleId,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl Network {
    /// That of the options `server` and `swarm`, and those that go with them.
    pub fn new(options: &ServerOptions) -> Network {
        let ServerOptions { server, creds, tls_ca, swarm, peer, .. } = options.clone();
        Network {
            server: server.map(|url| ServerAddress { url: url.0, credentials: creds, tls_roots: tls_ca }),
            swarm: swarm.map(|key| SwarmAddress { key, peers: peer }),
        }
    }

    pub(crate) async fn connect(&self, role: Role) -> Result<Connections, Error> {
        let swarm = OptionFuture::from(self.swarm.as_ref().map(|swarm| swarm.join(role))).await.transpose()?;
        let server = OptionFuture::from(self.server.as_ref().map(ServerAddress::connect)).await.transpose()?;
        Ok(Connections { server, swarm })
    }

    /// Asks all providers and consumers how they stand. The texts are warnings.
    pub fn status(&self) -> Result<(Status, Vec<String>), Error> {
        let on_server = async |mut server: Server| server.status().await;
        let (answers, warnings) = self.on_each(on_server, async |swarm| swarm.status().await)?;
        let mut status = Status::default();
        answers.into_iter().for_each(|answer| status.merge(answer));
        Ok((status, warnings))
    }

    /// Stores a module's bytes for good.
    pub fn submit(&self, module: &[u8]) -> Result<Submitted, Error> {
        let id = ModuleId(blake3::hash(module));
        let on_server = async |mut server: Server| server.submit(id, module).await.map(|()| None);
        let (own_warnings, mut warnings) = self.on_each(on_server, async |swarm| swarm.submit(id, module).await)?;
        warnings.extend(own_warnings.into_iter().flatten());
        Ok(Submitted { id, warnings })
    }

    /// Gives the results of the networks, and warnings. If only one of two is unavailable, that is one of the warnings.
    fn on_each<T>(
        &self,
        on_server: impl AsyncFnOnce(Server) -> Result<T, Error>,
        in_swarm: impl AsyncFnOnce(&Node) -> Result<T, Error>,
    ) -> Result<(Vec<T>, Vec<String>), Error> {
        let mut warnings = Vec::new();
        let on_server = self.server.as_ref().map(|server| async move { on_server(server.connect().await?).await });
        let in_swarm = self.swarm.as_ref().map(|swarm| async {
            let node = swarm.join(Role::Consumer).await?;
            in_swarm(&node).await.inspect(|_| warnings = node.warnings())
        });
        let both = async { tokio::join!(OptionFuture::from(on_server), OptionFuture::from(in_swarm)) };
        let (mut results, mut errors) = (Vec::new(), Vec::new());
        for result in <[_; 2]>::from(new_runtime()?.block_on(both)).into_iter().flatten() {
            match result {
                Ok(result) => results.push(result),
                Err(error) if error.may_pass() => errors.push(error),
                Err(error) => return Err(error),
            }
        }
        if results.is_empty() {
            let error = errors.into_iter().reduce(|server, swarm| Error::BothNetworks(server.into(), swarm.into()));
            return error.map_or(Ok((results, warnings)), Err);
        }
        warnings.extend(errors.iter().map(Error::to_string));
        Ok((results, warnings))
    }

    /// The bytes that were submitted with this id.
    pub fn module(&self, id: ModuleId) -> Result<Vec<u8>, Error> {
        let on_server = async |server: &ServerAddress| server.connect().await?.module(id).await;
        let in_swarm =
            async |swarm: &SwarmAddress| swarm.join(Role::Consumer).await?.module(id, MAX_MODULE_BYTES).await;
        new_runtime()?.block_on(first_found(self.server.as_ref().map(on_server), self.swarm.as_ref().map(in_swarm), id))
    }
}

/// The module from whichever network gives it first. If neither does, the error is the one that says more, or both
/// if neither network is there.
async fn first_found(
    on_server: Option<impl Future<Output = Result<Vec<u8>, Error>>>,
    in_swarm: Option<impl Future<Output = Result<Vec<u8>, Error>>>,
    id: ModuleId,
) -> Result<Vec<u8>, Error> {
    let (on_server, in_swarm) = match (on_server, in_swarm) {
        (Some(on_server), Some(in_swarm)) => (on_server, in_swarm),
        (Some(on_server), None) => return on_server.await,
        (None, Some(in_swarm)) => return in_swarm.await,
        (None, None) => return Err(Error::UnknownModule("this machine", id)),
    };
    tokio::pin!(on_server, in_swarm);
    let (first, second) = tokio::select! {
        first = &mut on_server => match first {
            Ok(module) => return Ok(module),
            Err(first) => (first, in_swarm.await),
        },
        first = &mut in_swarm => match first {
            Ok(module) => return Ok(module),
            Err(first) => (first, on_server.await),
        },
    };
    second.map_err(|second| match (first, second) {
        (Error::UnknownModule(..), Error::UnknownModule(..)) => Error::UnknownModule("the server, like the swarm,", id),
        (Error::UnknownModule(..), other) | (other, Error::UnknownModule(..)) => other,
        (first, second) if first.may_pass() && second.may_pass() => Error::BothNetworks(first.into(), second.into()),
        (passing, other) if passing.may_pass() => other,
        (other, _) => other,
    })
}

/// The networks that have been connected to.
pub(crate) struct Connections {
    server: Option<Server>,
    swarm: Option<Node>,
}

impl Connections {
    pub fn handles(&self) -> NetworkHandles {
        NetworkHandles { server: self.server.as_ref().map(|server| server.client.clone()), swarm: self.swarm.clone() }
    }

    /// From now on, what comes for a provider is passed on to it.
    pub async fn provide(self, access: ProviderAccess) -> Result<(), Error> {
        if let Some(server) = self.server {
            nats::provider::start(server, access.clone()).await?;
        }
        if let Some(swarm) = self.swarm {
            swarm.provide(access).await;
        }
        Ok(())
    }
}

/// The same networks, for any task to use.
#[derive(Clone)]
pub(crate) struct NetworkHandles {
    server: Option<Client>,
    swarm: Option<Node>,
}

impl NetworkHandles {
    /// The bytes that were submitted with this id.
    pub async fn module(&self, id: ModuleId, max_bytes: u64) -> Result<Vec<u8>, Error> {
        let on_server = self.server.as_ref().map(|client| nats::store::module(client, id, max_bytes));
        first_found(on_server, self.swarm.as_ref().map(|swarm| swarm.module(id, max_bytes)), id).await
    }

    /// How all providers and consumers stand, as far as they answer.
    pub async fn status(&self) -> Status {
        let (on_server, in_swarm) = tokio::join!(
            OptionFuture::from(self.server.as_ref().map(nats::status::gather)),
            OptionFuture::from(self.swarm.as_ref().map(Node::status)),
        );
        let mut status = Status::default();
        [on_server, in_swarm].into_iter().flatten().flatten().for_each(|more| status.merge(more));
        status
    }

    /// The reply of a provider to a request. There is none if no provider takes it.
    pub async fn invoke(&self, json: bytes::Bytes) -> Option<bytes::Bytes> {
        if let Some(swarm) = &self.swarm
            && let Some(reply) = swarm.invoke(&json).await
        {
            return Some(reply);
        }
        nats::requests::invoke(self.server.as_ref()?, json).await
    }

    /// Waits a moment for what has been sent to go out.
    pub async fn flush(&self) {
        let on_server = OptionFuture::from(self.server.as_ref().map(Client::flush));
        let in_swarm = OptionFuture::from(self.swarm.as_ref().map(Node::leave));
        _ = timeout(FLUSH_TIMEOUT, async { tokio::join!(on_server, in_swarm) }).await;
    }
}

/// Runs tasks on the calling thread. It does not wait for those that are left, such as the lookup of a name.
pub(crate) struct Runtime(Option<tokio::runtime::Runtime>);

pub(crate) fn new_runtime() -> Result<Runtime, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    Ok(Runtime(Some(runtime.map_err(|cause| Error::System { what: "the network cannot be used", cause })?)))
}

impl Runtime {
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("it is there until it is dropped").block_on(work)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
